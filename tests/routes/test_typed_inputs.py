import networkx as nx
import pytest

import pathsure
from pathsure.errors import InputError
from pathsure.readers.path_names import match_names
from pathsure.readers.snapshots import load_snapshots

LINKS = "a b 1\nb c 1\na c 5\n"


def folder(place, files):
    for name, text in files.items():
        (place / name).write_text(text)
    return place


@pytest.mark.parametrize("line", ["a,x,c", "a; x; c", "a->x->c", "a → x → c", "a > x > c", "a x c"])
def test_a_path_with_an_unknown_node_is_not_taken_for_one_node(tmp_path, line):
    folder(tmp_path, {"day1.txt": LINKS, "paths.txt": f"sep=,\npath\n{line.replace('x', 'b')}\n{line}\nb\n,,\n"})
    result = pathsure.routes.forecast(tmp_path, tmp_path / "paths.txt")
    assert [path.status for path in result.paths] == ["optimal", "broken", "optimal"]


def test_names_keep_their_own_commas_spaces_and_spelling():
    names = ["Acme, Inc.", "New York", "2001:DB8::1"]
    rows = [["Other, Inc."], ["New", "York", "Acme,", "Inc."], ["2001:db8::1", "New York"]]
    assert match_names(rows, names) == [["Other, Inc."], ["New York", "Acme, Inc."], ["2001:DB8::1", "New York"]]


@pytest.mark.parametrize(
    "days", [("31-12-23", "01-01-24", "02-01-24"), ("23-12-31", "24-01-01", "24-01-02"), ("31122023", "01012024")]
)
def test_short_dates_sort_by_time(tmp_path, days):
    names = tuple(f"links-{day}.txt" for day in days)
    assert load_snapshots(folder(tmp_path, dict.fromkeys(names, LINKS))).labels == names


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"01-02-24.txt": LINKS, "02-01-24.txt": LINKS}, "--keep-order"),
        ({"day1.txt": LINKS, "day2.txt": LINKS + "c d x\n"}, "day2.txt, line 4"),
        ({"all.csv": "date,source,target\n2024-01-01,a,b\n2024-01-02,a,c\n"}, "several times"),
    ],
)
def test_a_series_with_no_sure_present_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        load_snapshots(folder(tmp_path, files))


def test_a_link_named_like_the_header_is_kept(tmp_path):
    assert len(load_snapshots(folder(tmp_path, {"1.csv": "a,b,cost\na,b,1\nb,c,1\n"})).sources) == 2


def test_graphs_in_memory():
    graph = nx.path_graph(3)
    assert len(load_snapshots(graph)) == 1
    assert load_snapshots({"2024-02-01": graph, "2024-01-01": graph}).labels == ("2024-01-01", "2024-02-01")
