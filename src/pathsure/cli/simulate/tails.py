from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()

Size = Annotated[int, Option(help="How many values.")]
Alpha = Annotated[float, Option(help="The exponent of the density.")]
Words = Annotated[int, Option(help="The length of the text.")]
Text = Annotated[bool, Option(help="Write the text itself, in place of each word's count.")]


@command(app, example="pathsure simulate pareto --alpha 2.5 --out sizes.txt")
def pareto(
    out: DataOut,
    size: Size = 10_000,
    alpha: Alpha = 2.5,
    xmin: Annotated[float, Option(help="The smallest value.")] = 1.0,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Values from a continuous power law."""
    return pathsure.simulate.pareto(**locals())


@command(app, example="pathsure simulate zipf --alpha 2.1 --out degrees.txt")
def zipf(
    out: DataOut,
    size: Size = 10_000,
    alpha: Alpha = 2.5,
    xmin: Annotated[int, Option(help="The smallest value.")] = 1,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Whole numbers from a discrete power law."""
    return pathsure.simulate.zipf(**locals())


@command(app, example="pathsure simulate multiplicative --floor --out sizes.txt")
def multiplicative(
    out: DataOut,
    size: Size = 10_000,
    steps: Annotated[int, Option(help="How many times each size is multiplied.")] = 400,
    drift: Annotated[float, Option(help="The mean of each factor's log.")] = -0.02,
    volatility: Annotated[float, Option(help="The standard deviation of each factor's log.")] = 0.2,
    floor: Annotated[bool, Option(help="Let no size fall below 1, which gives a power law.")] = False,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Multiplicative growth: a lognormal, or with a floor, a power law."""
    return pathsure.simulate.multiplicative(**locals())


@command(app, example="pathsure simulate simon --new-share 0.1 --out counts.txt")
def simon(
    out: DataOut,
    words: Words = 100_000,
    new_share: Annotated[float, Option(help="The chance that a word is new.")] = 0.1,
    text: Text = False,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Simon's book, in which common words get commoner."""
    return pathsure.simulate.simon(**locals())


@command(app, example="pathsure simulate mandelbrot --text --out book.txt")
def mandelbrot(
    out: DataOut,
    words: Words = 100_000,
    vocabulary: Annotated[int, Option(help="How many words the language has.")] = 100_000,
    offset: Annotated[float, Option(help="Word j costs ln(j + offset).")] = 1.0,
    text: Text = False,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Mandelbrot's language, which carries the most information for its cost."""
    return pathsure.simulate.mandelbrot(**locals())


@command(app, example="pathsure simulate monkeys --keys 2 --out counts.txt")
def monkeys(
    out: DataOut,
    words: Words = 100_000,
    keys: Annotated[int, Option(help="How many letters the typewriter has.")] = 2,
    space_share: Annotated[float, Option(help="The chance of hitting the space bar.")] = 0.2,
    text: Text = False,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Monkeys at typewriters."""
    return pathsure.simulate.monkeys(**locals())
