"""The report's sections on streams of events."""

from collections.abc import Iterator

from pathsure.api.bursts import KINDS, bursts
from pathsure.api.sections.pile import Finding, Pile


def findings(pile: Pile) -> Iterator[Finding]:
    for item in pile.of_kind(*KINDS):
        with pile.attempt(item):
            yield Finding("bursts", [item], bursts(pile.read(item), timezone=pile.window["timezone"]))
