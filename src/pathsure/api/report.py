"""A report on any mix of files."""

from importlib import import_module
from pathlib import Path
from typing import Any

from pathsure.api.sections.pile import Finding, Item, Pile
from pathsure.errors import InputError, UsageError, require_confidence, require_count
from pathsure.output import refuse_overwriting, whole_file
from pathsure.progress import track
from pathsure.readers.format import Match
from pathsure.readers.source import Location, Locations, Source, sources
from pathsure.readers.table import best_match, formats, is_document, recognise
from pathsure.show.view import view_of
from pathsure.subjects.report import Report, Section, Skipped

# Each module of api.sections, in order, with the kinds of input that wake it. Its `findings(pile)` yields sections.
AREAS = {
    "probes": {"probes", "traces"},
    "traces": {"traces"},
    "routes": {"graph", "traces"},
    "mesh": {"graph", "measurements", "matrix"},
    "traffic": {"matrix"},
    "peers": {"peer-files", "peer-queries", "peer-labels"},
    "graph": {"graph"},
    "tails": {"values", "histogram", "words"},
    "bursts": {"events", "batches", "dated-text"},
}


def report(
    files: Locations,
    *,
    out: Location | None = None,
    max_loss: str | float | None = None,
    max_delay: Any = None,
    undirected: bool = False,
    confidence: float = 0.95,
    seed: int = 0,
    input_format: str | None = None,
    scheduler: str | None = None,
    **window: Any,
) -> Report:
    """Recognise each file, run the analyses that fit it, and write the page to `out` if that is given.

    `max_loss` and `max_delay` add an SLA verdict, as in `check`. `window` takes the time options of `loss`.
    """
    require_confidence(confidence)
    require_count("seed", seed, 0)
    window = dict.fromkeys(("from_", "to", "per", "timezone", "date_order", "interval")) | window
    pile = Pile([], confidence, seed, window, {"max_loss": max_loss, "max_delay": max_delay}, scheduler, input_format)
    found = sources(files)
    refuse_overwriting(out, [source.path for source in found if not is_document(source)])
    for source in track(found, "Recognising"):
        try:
            pile.items.append(_recognised(source, pile))
            source.release()
        except InputError as error:
            pile.skipped.append(Skipped(input=source.name, reason=error.reason))
    recognised = list(pile.items)
    pile.two_way.update(pile.of_kind("graph") if undirected else ())
    if undirected and not pile.two_way:
        raise UsageError("--undirected applies to graphs, and there is none")
    findings: list[Finding] = []
    for area, kinds in AREAS.items():
        if pile.of_kind(*kinds):
            findings += import_module(f"pathsure.api.sections.{area}").findings(pile)
    skipped = _unused(recognised, findings, pile.skipped)
    if not findings:
        others = f" (and {len(skipped) - 1:,} more files gave nothing)" if len(skipped) > 1 else ""
        raise InputError(skipped[0].input, skipped[0].reason + others)
    if (max_loss or max_delay) and not any(finding.kind == "check" for finding in findings):
        raise UsageError("--max-loss and --max-delay apply to logs of probes, and there is none; try `pathsure check`")
    said = {note for finding in findings for note in finding.result.notes}
    notes = tuple(note for item in recognised for note in item.source.notes if note not in said)
    result = Report(sections=tuple(map(_section, findings)), skipped=skipped, notes=notes)
    if out is not None:
        with whole_file(out) as page:
            page.write(result.render("html").encode(errors="backslashreplace"))
    return result


def _recognised(source: Source, pile: Pile) -> Item:
    input_format = pile.input_format
    row, match = (None, Match.SURE) if input_format or is_document(source) else best_match(source)
    row = row or recognise(source, input_format=input_format)
    if match < Match.LIKELY:  # almost any text could be read as something
        pile.unclear.append(Item(source, row))
        names = ", ".join(other.name for other in formats() if other.recognise(source))
        raise source.error(f"is not clearly in any one format; name it with --input-format and one of: {names}")
    return Item(source, row)


def _unused(recognised: list[Item], findings: list[Finding], skipped: list[Skipped]) -> tuple[Skipped, ...]:
    """Every file that is in no section, once, with the first reason given."""
    used = {item.source.name for finding in findings for item in finding.items}
    leftover = [
        Skipped(input=item.source.name, reason=f"holds {item.format.kind}, which gives no answer on its own")
        for item in recognised
    ]
    first = {entry.input: entry for entry in reversed(skipped + leftover) if entry.input not in used}
    return tuple(sorted(first.values(), key=lambda entry: Path(entry.input)))


def _section(finding: Finding) -> Section:
    inputs = tuple(item.source.name for item in finding.items)
    return Section(kind=finding.kind, inputs=inputs, answer=view_of(finding.result).answer, result=finding.result)
