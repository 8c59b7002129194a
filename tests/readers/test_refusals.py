"""What cannot be used is refused for the true reason."""

import json

import pytest

import pathsure


@pytest.mark.parametrize(
    "record",
    [
        {"prb_id": 1, "type": "ping", "rcvd": 1, "result": [{"rtt": 1.5}]},
        {"prb_id": 1, "type": "traceroute", "result": [{"hop": 1, "result": [{"x": "*"}]}]},
    ],
)
def test_json_under_a_comment_is_no_table(tmp_path, record):
    (tmp_path / "log").write_text("# measurement 1001\n" + f"{json.dumps(record)}\n" * 5)
    with pytest.raises(pathsure.InputError, match=r"1\b.*not valid JSON"):
        pathsure.read(tmp_path / "log")
    with pytest.raises(pathsure.InputError, match=r"holds .*atlas"):
        pathsure.read(tmp_path / "log", kind="peer-files")


def test_a_ping_that_printed_nothing(read):
    with pytest.raises(pathsure.InputError, match="holds no probes"):
        read("Start time: 1716937887496\nEnd time: 1716937887558\n")
