import csv
import io

import pytest


@pytest.fixture
def folder(examples):
    return examples / "traces"


def test_a_simulated_campaign_is_counted(cli, folder, tmp_path):
    out = tmp_path / "paths.txt.gz"
    truth = cli(
        "simulate", "campaign", folder / "network.txt", "--targets", "20%", "--out", out, "--format", "json"
    ).json
    assert truth["truth"] | {"links": 0} == {"nodes": 2000, "links": 0, "sources": 10, "targets": 400, "traces": 4000}
    found = cli("census", out, "--more-sources", 5, "--more-targets", 100, "--format", "json").json
    assert (found["sources"], found["targets"]) == (10, 400)
    assert found["nodes"]["seen"] < found["nodes"]["total"]["low"] <= 2000 <= found["nodes"]["total"]["high"]
    assert found["links"]["seen"] < found["forecast"]["links"]["value"] < found["links"]["total"]["value"]
    assert found["target_forecast"]["nodes"]["value"] > found["nodes"]["seen"]


def test_a_campaign_follows_weights(cli, tmp_path):
    (tmp_path / "graph.txt").write_text("a b 1\nb c 1\na c 5\n")
    for seed in range(4):
        cli(
            "simulate",
            "campaign",
            tmp_path / "graph.txt",
            "--sources",
            1,
            "--targets",
            2,
            "--seed",
            seed,
            "--out",
            tmp_path / "out",
        )
        assert set((tmp_path / "out").read_text().split()) <= {"a|b", "b|a", "b|c", "c|b", "a|b|c", "c|b|a"}


def test_hops_of_an_mtr_report(cli, folder):
    hops = cli("hops", folder / "mtr.txt", "--format", "json").json["paths"][0]["hops"]
    expected = ["ok", "ok", "rate-limited", "silent", "ok", "loss-begins", *["loss-carried"] * 3]
    assert [hop["finding"] for hop in hops] == expected
    assert hops[-1]["loss"]["low"] < 0.12 < hops[-1]["loss"]["high"]
    assert cli("hops", folder / "mtr.txt").out.startswith("Loss begins at hop 6 (198.51.100.25")
    table = list(csv.DictReader(io.StringIO(cli("hops", folder / "mtr.txt", "--format", "csv").out)))
    assert [row["finding"] for row in table] == expected


@pytest.mark.parametrize("command", ["census", "hops"])
@pytest.mark.parametrize("format", ["text", "json", "csv", "prometheus", "html"])
def test_every_output_format(cli, folder, command, format):
    run = cli(command, folder / "traceroute.txt", "--per", "day", "--format", format)
    assert run.status == 0 and "2025-03-04" in run.out


def test_traces_feed_loss_and_delay(cli, folder):
    assert cli("loss", folder / "traceroute.txt", "--format", "json").json["paths"][0]["sent"] == 288
    assert (
        cli("delay", folder / "traceroute.txt", "--format", "json").json["paths"][0]["changes"][0]["time"] == 1741068000
    )


def test_the_report_picks_the_sections_that_fit(cli, folder):
    files = [folder / name for name in ("mtr.txt", "campaign.txt")]
    sections = cli("report", *files, "--format", "json").json["sections"]
    assert [(section["kind"], section["inputs"]) for section in sections] == [
        ("hops", [str(files[0])]),
        ("census", [str(files[1])]),
    ]


def test_names_stay_text_in_the_drawing(cli, tmp_path):
    (tmp_path / "paths.txt").write_text("s|<b>a</b>|t\n" * 3)
    page = cli("hops", tmp_path / "paths.txt", "--format", "html").out
    assert "&lt;b&gt;a" in page and "<b>a</b>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("census", "campaign.txt", "--more-sources", "-1"), "whole number"),
        (("census", "campaign.txt", "--source-from", "x"), "names its own sources"),
        (("census", "traceroute.txt", "--source-from", "("), "not a regular expression"),
        (("census", "traceroute.txt", "--from", "2030-01-01"), "no trace lies between"),
        (("simulate", "campaign", "network.txt", "--targets", "5000", "--out", "-"), "not 5,000"),
        (("simulate", "campaign", "network.txt", "--sources", "0", "--out", "-"), "less than one"),
    ],
)
def test_bad_options(cli, folder, arguments, message):
    run = cli(*(folder / word if word.endswith(".txt") else word for word in arguments))
    assert run.status == 2 and message in run.err
