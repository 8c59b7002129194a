"""The graph commands beside NetworKit and igraph. benchmarks/crawl.py runs the largest case."""

import gzip
import shutil

import igraph
import networkit
import numpy as np
import polars as pl

import pathsure
from benchmarks import harness
from benchmarks.harness import SHARED, Row, in_process, python
from pathsure.processes.crawl import Crawl
from pathsure.subjects.structure.cliques import count_cliques
from pathsure.subjects.structure.trawl import trawl

TITLE = "Graph structure"
METHOD = """The generated crawl has 2 million pages and 16 million links, with shuffled ids and rows. Commands are whole
processes that read a text file; the peers only label components. NetworKit searches on every core (SPSP); it is timed
on 32 sources of the generated crawl and 200 of cnr-2000, and scaled to 1,000, without its loading."""

PEERS = {
    "NetworKit": """
import sys, networkit as nk
graph = nk.graphio.EdgeListReader("\\t", 0, directed=True).read(sys.argv[1])
nk.components.StronglyConnectedComponents(graph).run()
nk.components.WeaklyConnectedComponents(graph).run()
""",
    "igraph": """
import sys, igraph
graph = igraph.Graph.Read_Edgelist(sys.argv[1], directed=True)
graph.connected_components("strong"), graph.connected_components("weak")
""",
}


def rows(scratch):
    graph, file = Crawl(2_000_000, 8).graph(), scratch / "crawl.txt"
    sparse_ids = np.random.default_rng(0).choice(1 << 40, graph.nodes, replace=False)
    write(file, sparse_ids[graph.sources()], sparse_ids[graph.targets])
    yield Row("`graph bowtie`, the generated crawl with 40-bit ids", harness.pathsure("graph", "bowtie", file))
    write(file, graph.sources(), graph.targets)
    yield bowtie("the generated crawl", file, targeted=True)
    ours, theirs = harness.pathsure("graph", "distances", file, repeats=1), searches(graph, 32)
    yield against("`graph distances`, 1,000 sources, the generated crawl", ours, "NetworKit", theirs, 30)
    yield Row("`graph store`, the generated crawl", harness.pathsure("graph", "store", file, "--out", scratch / "s"))
    yield Row("`graph bowtie`, that stored crawl", harness.pathsure("graph", "bowtie", scratch / "s"))
    yield Row("`graph jellyfish`, that stored crawl", harness.pathsure("graph", "jellyfish", scratch / "s", repeats=1))
    yield from generators()
    if SHARED.is_dir():
        yield from real(scratch)


def write(file, sources, targets):
    links = pl.DataFrame({"source": sources, "target": targets})
    links.sample(fraction=1, shuffle=True, seed=0).write_csv(file, separator="\t", include_header=False)


def against(job, ours, peer, theirs, times):
    return Row(job, ours, peer, theirs, f"{times}×", theirs.seconds >= times * ours.seconds)


def bowtie(name, file, targeted=False):
    ours = harness.pathsure("graph", "bowtie", file, repeats=3)
    peer, theirs = min(((peer, python(code, file)) for peer, code in PEERS.items()), key=lambda run: run[1].seconds)
    if not targeted:
        return Row(f"`graph bowtie`, {name}", ours, peer, theirs)
    met = theirs.seconds >= 4 * ours.seconds and theirs.mebibytes >= 2 * ours.mebibytes
    return Row(f"`graph bowtie`, {name}", ours, f"{peer}, the faster of two", theirs, "4×, half the memory", met)


def searches(graph, sources):
    ends = graph.sources().astype(np.uint64), graph.targets.astype(np.uint64)
    peer = networkit.GraphFromCoo(ends, n=graph.nodes, directed=True)
    # Evenly through the order of reach, so that the few sources are a fair sample of the work.
    parts = np.array(pathsure.graph.bowtie(graph, each_node=True).parts.columns["part"])
    order = np.lexsort((np.random.default_rng(0).random(graph.nodes), parts))
    starts = np.random.default_rng(0).permutation(order[(np.arange(sources) * 2 + 1) * graph.nodes // (2 * sources)])
    return in_process(lambda: networkit.distance.SPSP(peer, starts.tolist()).run(), repeats=1).scaled(1000 / sources)


def generators():
    simulate, nodes = pathsure.simulate, 1_000_000
    for name, ours, theirs in (
        ("G(n,p)", simulate.gnp, lambda: igraph.Graph.Erdos_Renyi(nodes, 7 / nodes, directed=True)),
        ("preferential attachment", simulate.preferential, lambda: igraph.Graph.Barabasi(nodes, 7)),
        ("copying", simulate.copying, None),
        ("trade-off tree", simulate.trade_off, None),
    ):
        cost = in_process(lambda ours=ours: ours(nodes), repeats=2)
        yield Row(f"{name}, a million nodes, library", cost, *(("igraph", in_process(theirs, 1)) if theirs else ()))


def real(scratch):
    web, file = SHARED / "web", scratch / "cnr-2000.txt"
    with gzip.open(web / "cnr-2000/cnr-2000.arcs.tsv.gz") as packed, file.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    graph = pathsure.read(file)
    yield bowtie("cnr-2000", file)
    peer = igraph.Graph.Read_Edgelist(str(file))
    theirs = in_process(lambda: (peer.connected_components("strong"), peer.connected_components("weak")))
    yield Row("bow-tie, cnr-2000, library", in_process(lambda: pathsure.graph.bowtie(graph)), "igraph", theirs)
    ours = in_process(lambda: pathsure.graph.distances(graph))
    yield against("distances, 1,000 sources, cnr-2000, library", ours, "NetworKit", searches(graph, 200), 5)
    yield Row("3x3 cores of cnr-2000, not cleaned: count and mark, library", in_process(lambda: trawl(graph), 1))
    yield Row("`graph communities`, 3x3, cnr-2000", harness.pathsure("graph", "communities", file, repeats=1))
    yield Row("`graph summary`, cnr-2000", harness.pathsure("graph", "summary", file, repeats=1))
    blogs = pathsure.read(web / "polblogs.gml.gz").undirected().without_self_loops()
    peer = igraph.Graph(np.column_stack([blogs.sources(), blogs.targets])).simplify()
    theirs = in_process(lambda: len(peer.cliques(4, 4)), 1)
    yield Row("cliques of 4, polblogs, library", in_process(lambda: count_cliques(blogs, 4)), "igraph, listing", theirs)
    small = pathsure.read(web / "p2p-Gnutella04.txt.gz")
    write(file, small.sources(), small.targets)
    yield bowtie("Gnutella (39,994 links), where start-up is nearly all", file)
    yield Row("`graph slices`, Hollins (23,875 links)", harness.pathsure("graph", "slices", web / "hollins.dat.gz"))
    for command in ("summary", "distances", "jellyfish", "slices", "communities"):
        yield Row(f"`graph {command}`, EPA (8,965 links)", harness.pathsure("graph", command, web / "epa"))
