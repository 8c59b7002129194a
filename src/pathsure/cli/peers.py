from typing import Annotated, Any, Literal

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DATES, Confidence, Seed
from pathsure.cli.parameters import Group, Option

app = Group("Find the peers worth connecting to by asking each only a few questions.")

SharedFiles = Annotated[str, Option(metavar="FILE", help="A peer, then the name of a file that it shares.")]
Features = Annotated[int, Option(help="How many tokens to ask each stranger about.")]


@command(app, example="pathsure peers choose --files files.tsv --labels labels.tsv --save-model model.json")
def choose(
    files: SharedFiles,
    labels: Annotated[str, Option(metavar="FILE", help="A known peer, then 1 if it proved good and 0 if not.")],
    features: Features = 5,
    selection: Annotated[
        Literal["auto", "forward", "mi", "mrmr", "random"],
        Option(help="Infer the queries behind the labels; forward fitting; mutual information; that less redundancy."),
    ] = "auto",
    classifier: Annotated[
        Literal["svm", "bayes"] | None, Option(help="For every selection but auto. Default: svm.")
    ] = None,
    queries: Annotated[
        str | None, Option(metavar="FILE", help="The node's own queries, for auto: one a line, or a peer then a query.")
    ] = None,
    node: Annotated[
        str | None, Option(metavar="PEER", help="Whose queries, if --queries holds several peers'.")
    ] = None,
    save_model: Annotated[str | None, Option(metavar="FILE", help="Write the model here, as JSON.")] = None,
    seed: Seed = 0,
) -> "pathsure.Result":
    """Learn which questions to ask, and rank the unlabelled peers by the chance that they are good."""
    return pathsure.peers.choose(
        files,
        labels,
        features=features,
        selection=selection,
        classifier=classifier,
        queries=queries,
        node=node,
        save_model=save_model,
        seed=seed,
    )


@command(app, example="pathsure peers score --files strangers.tsv --model model.json")
def score(
    files: SharedFiles, model: Annotated[str, Option(metavar="FILE", help="From choose --save-model.")]
) -> "pathsure.Result":
    """Rank peers with a saved model."""
    return pathsure.peers.score(files, model)


@command(app, example="pathsure peers evaluate --files files.tsv --queries queries.tsv --out peers.html", options=DATES)
def evaluate(
    files: SharedFiles,
    queries: Annotated[str, Option(metavar="FILE", help="A peer, a query, and optionally its time.")],
    labelled: Annotated[int | None, Option(help="How many peers each node labels. Default: 100.")] = None,
    features: Features = 5,
    selection: Annotated[
        str | None, Option(metavar="LIST", help="Some of auto,forward,mi,mrmr,random. Default: all.")
    ] = None,
    classifier: Annotated[str | None, Option(metavar="LIST", help="Some of svm,bayes. Default: both.")] = None,
    training_sizes: Annotated[
        str | None, Option(metavar="LIST", help="Numbers of labelled peers to try. Default: 25,50,100,200,350.")
    ] = None,
    feature_counts: Annotated[
        str | None, Option(metavar="LIST", help="Numbers of features to try. Default: 1,2,3,5,8,12,16.")
    ] = None,
    nodes: Annotated[int | None, Option(help="Evaluate a random sample of this many nodes. Default: all.")] = None,
    node: Annotated[list[str] | None, Option(metavar="PEER", help="Evaluate this node. Repeatable.")] = None,
    trials: Annotated[
        int | None, Option(help="Trials for each node. Default: 1 to 5, or 30 for a single node.")
    ] = None,
    min_good: Annotated[int, Option(help="Accuracy counts trials with at least this many good labels.")] = 3,
    neighbours: Annotated[int, Option(help="How many neighbours a node keeps for its later queries.")] = 10,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    **dates: Any,
) -> "pathsure.Result":
    """Measure each method on a whole network: accuracy, later queries answered, and messages spent."""
    return pathsure.peers.evaluate(
        files,
        queries,
        labelled=labelled,
        features=features,
        selection=_words(selection),
        classifier=_words(classifier),
        training_sizes=_numbers("--training-sizes", training_sizes),
        feature_counts=_numbers("--feature-counts", feature_counts),
        nodes=nodes,
        node=node or None,
        trials=trials,
        min_good=min_good,
        neighbours=neighbours,
        confidence=confidence,
        seed=seed,
        **dates,
    )


def _words(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _numbers(option: str, text: str | None) -> list[int] | None:
    if (words := _words(text)) is None:
        return None
    if not all(word.isdecimal() for word in words):
        raise pathsure.UsageError(f"{option} is {text!r}; give whole numbers such as 5,10,20")
    return [int(word) for word in words]
