"""Verdicts on probes."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from pathsure.api.probing import Options, Paths, each_path, grouped_notes, in_windows, load_paths, window_of
from pathsure.data.probes import Probes
from pathsure.data.windows import Window
from pathsure.errors import UsageError, require_choice, require_confidence
from pathsure.readers.window import When, parse_bound
from pathsure.show.words import listing
from pathsure.subjects.sla.check import SCOPES, CheckResult, check_path, worst
from pathsure.subjects.sla.compare import CompareResult, compare_paths
from pathsure.subjects.sla.limits import DelayLimits, parse_limits


def check(
    data: Any,
    *,
    max_loss: str | float | None = None,
    max_delay: DelayLimits = None,
    scope: str = "both",
    confidence: float = 0.95,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> CheckResult:
    """`pass`, `undecided` or `fail` for each path, against limits such as `"1%"` and `"p95=80ms"`.

    With `scope="both"` a path fails when it surely broke a limit while measured, and passes when it is surely within
    all limits both while measured and in the long run. `data` and the time options are as in `loss`.
    """
    require_choice("scope", scope, SCOPES)
    require_confidence(confidence)
    if not (limits := parse_limits(max_loss, max_delay)):
        raise UsageError("give a limit to check: --max-loss 1%, --max-delay p95=80ms, or both")
    analyse = partial(check_path, limits=limits, scope=scope, confidence=confidence)
    found = each_path(data, analyse, scheduler=scheduler, **options)
    verdict, notes = worst(path.verdict for path in found.items), [*found.notes, *grouped_notes(found.items)]
    if found.broken and verdict == "pass":
        verdict = "undecided"
        notes.insert(0, "Some logs could not be read, so the whole cannot pass.")
    return CheckResult(
        verdict=verdict, scope=scope, confidence=confidence, paths=tuple(found.items), notes=tuple(notes)
    )


def compare(
    before: Any, after: Any = None, *, at: When = None, confidence: float = 0.95, **options: Unpack[Options]
) -> CompareResult:
    """Whether long-run loss and median delay changed, between two inputs or within one at the time `at`.

    Paths are paired by name, unless each side has just one. With `per`, each window after is set against all before.
    """
    require_confidence(confidence)
    if (after is None) == (at is None):
        raise UsageError("give either a second input, or --at with the time of the change")
    per = replace(window_of(options), start=None, end=None)
    whole: Options = {**options, "per": None}
    old = load_paths(before, **whole)
    if at is None:
        new = load_paths(after, **whole)
    else:
        change = parse_bound(at, "--at", options.get("timezone"), options.get("date_order"))
        old, new = (in_windows(old, Window(*ends, zone=per.zone)) for ends in ((None, change), (change, None)))
    pairs, unpaired = _paired(old, in_windows(new, per))
    notes = [*old.notes, *new.notes, *(note for pair in pairs for side in pair for note in side.notes)]
    if unpaired:
        notes.append(f"Only one side has {listing(unpaired)}.")
    return compare_paths(pairs, confidence, list(dict.fromkeys(notes)))


def _paired(old: Paths[Probes], new: Paths[Probes]) -> tuple[list[tuple[Probes, Probes]], list[str]]:
    """The pairs, and the names that lack a partner."""
    before, names_after = {probes.path: probes for probes in old.items}, {probes.path for probes in new.items}
    if len(before) == len(names_after) == 1:
        return [(old.items[0], probes) for probes in new.items], []
    if not names_after & before.keys():
        sides = f"before has {listing(list(before))}; after has {listing(sorted(names_after))}"
        raise UsageError(f"the two inputs share no path: {sides}")
    return [(before[probes.path], probes) for probes in new.items if probes.path in before], sorted(
        names_after ^ before.keys()
    )
