"""The report: the findings that matter most, then every section."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pathsure.show.view import Block, Table, View, describe, view_of
from pathsure.show.words import listing, plural
from pathsure.subjects.report import Report, Section

_URGENCY = ("bad", "unsure", "good", "info")
_OPEN_SECTIONS = 4
_MAX_SECTIONS = 300


@describe.register
def _report(report: Report) -> View:
    views = _without_repeated_notes(sorted(map(_section, report.sections), key=lambda v: _URGENCY.index(v.status)))
    skipped = Table("Skipped files", ("file", "why"), [(entry.input, entry.reason) for entry in report.skipped])
    first, *others = views
    files = len({name for section in report.sections for name in section.inputs})
    if len({section.inputs for section in report.sections}) == 1:
        # The report's own answer is the first section's, so that section goes straight on from it.
        blocks: list[Block] = [replace(first, title="", answer=""), *others, skipped]
        return View(first.title, first.answer, blocks, first.status)
    return View(f"Report on {plural(files, 'file')}", first.answer, [*_sections(views), skipped], first.status)


def _section(section: Section) -> View:
    view = view_of(section.result)
    return replace(view, title=f"{view.title}: {listing([Path(name).name for name in section.inputs], 2)}")


def _without_repeated_notes(views: list[View]) -> list[View]:
    """Sections on the same files share the readers' notes."""
    said: set[tuple[str, str]] = set()
    fresh = []
    for view in views:
        files = view.title.partition(": ")[2]
        fresh.append(replace(view, notes=[note for note in view.notes if (files, note) not in said]))
        said.update((files, note) for note in view.notes)
    return fresh


def _sections(views: list[View]) -> Iterator[Block]:
    yield Table("Findings, the most pressing first", ("about", "answer"), [(v.title, v.answer) for v in views])
    for index, view in enumerate(views[:_MAX_SECTIONS]):
        yield replace(view, page_only=index >= _OPEN_SECTIONS)
