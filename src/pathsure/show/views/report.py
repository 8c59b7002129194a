"""The report: the findings that matter most, then every section."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pathsure.show.view import Block, Table, View, describe, view_of
from pathsure.show.words import listing, plural
from pathsure.subjects.report import Report, Section

_URGENCY = ("bad", "unsure", "good", "info")
_OPEN_SECTIONS = 6
_MAX_SECTIONS = 200


@describe.register
def _report(report: Report) -> View:
    views = sorted(map(_section, report.sections), key=lambda view: _URGENCY.index(view.status))
    skipped = Table("Skipped files", ("File", "Why"), [(entry.input, entry.reason) for entry in report.skipped])
    first = views[0]
    if len(views) == 1:
        return replace(first, blocks=[*first.blocks, skipped])
    files = len({name for section in report.sections for name in section.inputs})
    return View(f"Report on {plural(files, 'file')}", first.answer, [*_sections(views), skipped], first.status)


def _section(section: Section) -> View:
    view = view_of(section.result)
    return replace(view, title=f"{view.title}: {listing([Path(name).name for name in section.inputs], 2)}")


def _sections(views: list[View]) -> Iterator[Block]:
    if len(views) > 2:
        yield Table("Findings, the most pressing first", ("About", "Answer"), [(v.title, v.answer) for v in views])
    for index, view in enumerate(views[:_MAX_SECTIONS]):
        yield replace(view, page_only=index >= _OPEN_SECTIONS)
