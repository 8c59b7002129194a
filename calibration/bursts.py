"""False alarms and detection of bursts, and the shuffle test of growth."""

from collections.abc import Callable, Iterator

import numpy as np

import pathsure
from calibration.harness import Row, coverage_row

TITLE = "Bursts"
METHOD = """A burst is clear when its `chance` is under 5%. In a steady stream, that is a false alarm.
A planted burst counts as found when a clear burst and it share over half of the time that either covers."""

RUNS = 1000
STEADY: dict[str, Callable[[np.random.Generator], pathsure.Result]] = {
    "10,000 Poisson events": lambda rng: pathsure.bursts(rng.exponential(1, 10_000).cumsum()),
    "the same, 5 to a tick of the clock": lambda rng: pathsure.bursts(rng.exponential(0.2, 10_000).cumsum() // 1),
    "200 batches of 500, 1% hits": lambda rng: pathsure.bursts(hits=rng.binomial(500, 0.01, 200), totals=[500] * 200),
    "200 counts of mean 3": lambda rng: pathsure.bursts(hits=rng.poisson(3, 200)),
    "2,000 texts of 100 terms": lambda rng: pathsure.bursts(
        rng.integers(40, size=2000), texts=[f"term{term}" for term in rng.integers(100, size=2000)]
    ),
}


def clear(result: pathsure.Result) -> list:
    return [burst for burst in result.bursts if burst.chance < 0.05 and burst.level == 1]


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for case, run in STEADY.items():
        results = [run(rng) for _ in range(RUNS)]
        alarms, weak = (np.mean([len(part(result)) > 0 for result in results]) for part in (clear, lambda r: r.bursts))
        measured = f"clear in {alarms:.1%} of {RUNS:,}; any in {weak:.1%}"
        yield Row("false bursts", case, measured, "≤ 5% clear", bool(alarms <= 0.05))
    for length, ratio in ((25, 4), (50, 4), (100, 2), (200, 2)):
        found = []
        for seed in range(RUNS // 3):
            made = pathsure.simulate.bursts(length=length, ratio=ratio, seed=seed)
            bursts = clear(pathsure.bursts(made.data))
            found += [any(overlap(burst, true) > 0.5 for burst in bursts) for true in made.truth["bursts"]]
        yield Row("planted bursts", f"{length} of 5,000 events at {ratio}×", f"finds {np.mean(found):.0%}")
    yield from growth_rows()


def overlap(burst, true: dict) -> float:
    (first, late), (early, last) = sorted([burst.start, true["start"]]), sorted([burst.end, true["end"]])
    return (early - late) / (last - first)


def growth_rows() -> Iterator[Row]:
    runs, case = 400, "6 communities, 1,500 links at random times"
    graphs = (pathsure.simulate.growth(groups=6, links=1500, bursting=0, seed=seed).data for seed in range(runs))
    studies = [pathsure.graph.bursts(graph, undirected=True, seed=seed) for seed, graph in enumerate(graphs)]
    rejected = np.mean([study.giant.p_value <= 0.05 for study in studies])
    yield Row("shuffle test at 0.05", case, f"rejects {rejected:.1%} of {runs}")
    yield from shuffled_ranges(case, studies, "growth", ("giant", "community_growth"))
    graphs = (pathsure.simulate.growth(groups=6, links=1500, bursting=0, seed=seed).data for seed in range(runs // 4))
    directed = [pathsure.graph.bursts(graph, shuffles=39, seed=seed) for seed, graph in enumerate(graphs)]
    yield from shuffled_ranges(f"{case}, directed, 39 shuffles", directed, "strong_growth", ("strong_giant",))
    alarms = np.mean([bool(clear(study)) for study in studies])
    yield Row("false community bursts", case, f"clear in {alarms:.1%} of {runs}", "≤ 5% clear", bool(alarms <= 0.05))


def shuffled_ranges(case: str, studies: list, table: str, curves: tuple[str, ...]) -> Iterator[Row]:
    """Where times are random, the real curve is one more shuffled copy, and the copies' range should hold it."""
    for name in curves:
        compared = [getattr(study, name) for study in studies]
        ranges, real = [curve.shuffled_half_time for curve in compared], [curve.half_time for curve in compared]
        yield coverage_row(f"shuffled range of the half-time of `{name}`", case, ranges, real, 0.9)
    tables = [getattr(study, table).columns for study in studies]
    for name in (name.removesuffix("_shuffled") for name in tables[0] if name.endswith("_shuffled")):
        real = np.concatenate([columns[name] for columns in tables])
        low, high = (np.concatenate([getattr(c[f"{name}_shuffled"], end) for c in tables]) for end in ("low", "high"))
        held = float(np.mean(((low <= real) & (real <= high))[low < high]))
        measured = f"covers {held:.1%} of the times when the copies differ"
        yield Row(f"shuffled range of `{table}.{name}`", case, measured, "≥ 93%", held >= 0.93)
