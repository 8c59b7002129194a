from typing import Annotated, Any

import pathsure
from pathsure.cli import growth
from pathsure.cli.command import command
from pathsure.cli.options import DATES, Confidence, Files, InputFormat, Seed, Undirected
from pathsure.cli.parameters import Group, Option

app = Group("The shape of a crawl, an AS graph or an overlay.")

Names = Annotated[str | None, Option(metavar="FILE", help="A table of each node's URL or name.")]
Core = Annotated[str, Option(metavar="IxJ", help="Cores of I fans that all link to the same J centers.")]
Eigenvalues = Annotated[int, Option(metavar="K", help="Also give the K largest adjacency eigenvalues.")]

READING: dict[str, Any] = {"names": Names, "undirected": Undirected, "input_format": InputFormat}


@command(app, example="pathsure graph summary crawl.txt --out shape.html", options=READING)
def summary(
    files: Files, eigenvalues: Eigenvalues = 0, confidence: Confidence = 0.95, seed: Seed = 0, **reading: Any
) -> "pathsure.Result":
    """The headline of each analysis, and whether degrees and sizes follow power laws."""
    return pathsure.graph.summary(files, eigenvalues=eigenvalues, confidence=confidence, seed=seed, **reading)


@command(app, example="pathsure graph bowtie crawl.txt --each-node --out parts.csv", options=READING)
def bowtie(
    files: Files, each_node: Annotated[bool, Option(help="Also give each node's part.")] = False, **reading: Any
) -> "pathsure.Result":
    """Strong and weak components, and the core with its IN, OUT, tubes and tendrils."""
    return pathsure.graph.bowtie(files, each_node=each_node, **reading)


@command(app, example="pathsure graph distances crawl.txt --sources 1000 --core", options=READING)
def distances(
    files: Files,
    sources: Annotated[int, Option(help="How many random nodes to search from.")] = 1000,
    backward: Annotated[bool, Option(help="Follow links against their direction.")] = False,
    core: Annotated[bool, Option(help="Keep to the largest strong component.")] = False,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    **reading: Any,
) -> "pathsure.Result":
    """The share of pairs that a path joins, and how far apart they are."""
    return pathsure.graph.distances(
        files, sources=sources, backward=backward, core=core, confidence=confidence, seed=seed, **reading
    )


@command(app, example="pathsure graph jellyfish 20240101.as-rel.txt.bz2", options=READING)
def jellyfish(files: Files, **reading: Any) -> "pathsure.Result":
    """A clique of the best-linked nodes, the shells around it, and the legs."""
    return pathsure.graph.jellyfish(files, **reading)


@command(app, example="pathsure graph slices links.txt --names urls.txt --by domain", options=READING)
def slices(
    files: Files,
    by: Annotated[
        str, Option(metavar="CUT", help="host, domain, tld, keyword=WORD[,WORD...], labels=FILE or attribute=NAME.")
    ] = "host",
    core: Core = "3x3",
    top: Annotated[int, Option(help="Describe this many of the largest slices in full.")] = 20,
    eigenvalues: Eigenvalues = 0,
    collapse: Annotated[
        str | None, Option(metavar="FILE", help="Write the graph that has a node for each slice.")
    ] = None,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    **reading: Any,
) -> "pathsure.Result":
    """Each host, domain or topic beside the whole graph and beside chance, and the backbone between them."""
    return pathsure.graph.slices(
        files,
        by=by,
        core=core,
        top=top,
        eigenvalues=eigenvalues,
        collapse=collapse,
        confidence=confidence,
        seed=seed,
        **reading,
    )


@command(app, example="pathsure graph communities polblogs.gml --core 3x3", options=READING)
def communities(
    files: Files,
    core: Core = "3x3",
    clique: Annotated[int, Option(metavar="K", help="Count the cliques of K nodes.")] = 4,
    clean: Annotated[bool, Option(help="First remove links within sites, mirrors and too-popular pages.")] = True,
    max_in_degree: Annotated[
        int | None, Option(help="More in-links make a page too popular. Default: √links, at least 100.")
    ] = None,
    random_graphs: Annotated[
        int | None, Option(help="How many to compare with; 0 for none. Default: 4 to 30, by size.")
    ] = None,
    confidence: Confidence = 0.95,
    seed: Seed = 0,
    **reading: Any,
) -> "pathsure.Result":
    """Communities grown from dense cores, and how many cores and cliques chance would give."""
    return pathsure.graph.communities(
        files,
        core=core,
        clique=clique,
        clean=clean,
        max_in_degree=max_in_degree,
        random_graphs=random_graphs,
        confidence=confidence,
        seed=seed,
        **reading,
    )


@command(app, example="pathsure graph store crawl.txt.gz --out crawl", options=READING | DATES)
def store(
    files: Files, out: Annotated[str, Option(metavar="FOLDER", help="The folder to write.")], **reading: Any
) -> "pathsure.Result":
    """Write a memory-mapped form that every graph command opens at once."""
    return pathsure.graph.store(files, out, **reading)


app.commands.update(growth.app.commands)
