"""Every `console` and `python` block in the docs runs. A command that ends in `# exits N` must exit with N."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pathsure.cli.main import COMMANDS, GROUPS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(console|python)\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
            continue
        for line in re.findall(r"(?m)^\$ (.*)", text.replace("\\\n", " ")):
            expected = re.search(r"# exits (\d)", line)
            if line.startswith("pathsure ") and not re.search(r"[|<>*]", line):
                run = cli(*shlex.split(line, comments=True)[1:])
                status, errors = run.status, run.err
            else:
                done = subprocess.run(line, shell=True, capture_output=True, text=True)
                status, errors = done.returncode, done.stderr
            assert status == (int(expected[1]) if expected else 0), f"{line}\n{errors}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_help_lists_every_command(cli):
    words = cli("--help").out.split()
    assert [name for name in (*COMMANDS, *GROUPS) if name not in words] == []
