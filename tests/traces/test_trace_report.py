import pathsure
from pathsure.show.view import view_of

TARGET = "203.0.113.80"


def mtr(source, at_router, at_target):
    rows = [("192.0.2.1", 0), ("198.51.100.1", at_router), ("198.51.100.9", at_router), (TARGET, at_target)]
    lines = [f"  {hop}.|-- {name} {loss:.1f}% 200 9.0 9.0 8.0 10.0 0.5" for hop, (name, loss) in enumerate(rows, 1)]
    return "\n".join([f"HOST: {source} Loss% Snt Last Avg Best Wrst StDev", *lines, ""])


def ping(lose_every=1000):
    replies = (
        f"64 bytes from {TARGET}: icmp_seq={n} ttl=60 time=9.{n % 7} ms" for n in range(1, 402) if n % lose_every
    )
    return "\n".join([f"PING example.org ({TARGET}) 56(84) bytes of data.", *replies, ""])


def hops_section(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return next(section for section in pathsure.report(folder).sections if section.kind == "hops")


def test_ping_that_shares_the_loss_makes_it_a_problem(tmp_path):
    assert view_of(hops_section(tmp_path, {"mtr.txt": mtr("a", 0, 20)}).result).status == "unsure"
    section = hops_section(tmp_path, {"ping.log": ping(5)})
    assert section.inputs[1].endswith("ping.log") and section.result.paths[0].ping.sent == 401
    assert view_of(section.result).status == "bad"


def test_ping_without_the_loss_casts_doubt_on_it(tmp_path):
    section = hops_section(tmp_path, {"mtr.txt": mtr("a", 20, 20), "ping.log": ping()})
    assert "ping lost only 0%" in section.answer and view_of(section.result).status == "unsure"


def test_with_two_sources_a_ping_goes_by_its_file_name_or_nowhere(tmp_path):
    section = hops_section(tmp_path, {"a.txt": mtr("x", 0, 0), "b.txt": mtr("y", 0, 0), "c.log": ping()})
    assert len(section.inputs) == 2 and not any(path.ping for path in section.result.paths)
    section = hops_section(tmp_path, {"b.log": ping(5)})
    assert [path.ping and round(path.ping.loss.value, 1) for path in section.result.paths] == [None, 0.2]


def test_paths_beside_snapshots_get_no_census(tmp_path):
    for day in range(3):
        (tmp_path / f"day{day}.txt").write_text("1 2\n2 3\n3 4\n4 5\n")
    (tmp_path / "paths.txt").write_text("a1|a2|a3|a4\na2|a3|a4\n")
    assert "census" not in [section.kind for section in pathsure.report(tmp_path).sections]


def test_totals_give_no_count_of_episodes(examples):
    assert "episode" not in view_of(pathsure.loss(examples / "traces/mtr.txt")).answer
