from typing import Annotated

import pathsure
from pathsure.cli.command import command
from pathsure.cli.options import DataOut, Seed
from pathsure.cli.parameters import Group, Option

app = Group()

Nodes = Annotated[int, Option(help="How many nodes to make.")]
LinksPerNode = Annotated[int, Option(help="The links that each new node makes.")]


@command(app, example="pathsure simulate gnp --nodes 10000 --mean-degree 7 --out random.txt")
def gnp(
    out: DataOut,
    nodes: Nodes = 10_000,
    mean_degree: Annotated[float | None, Option(help="Links out of a node, on average. Default: 7.")] = None,
    p: Annotated[float | None, Option(help="The chance of each link, in place of --mean-degree.")] = None,
    undirected: Annotated[bool, Option(help="Each link works both ways.")] = False,
    seed: Seed = 0,
) -> "pathsure.Result":
    """A random graph, G(n,p)."""
    return pathsure.simulate.gnp(nodes, mean_degree=mean_degree, p=p, undirected=undirected, seed=seed, out=out)


@command(app, example="pathsure simulate preferential --nodes 10000 --links-per-node 3 --out grown.txt")
def preferential(
    out: DataOut, nodes: Nodes = 10_000, links_per_node: LinksPerNode = 7, seed: Seed = 0
) -> "pathsure.Result":
    """A graph grown by preferential attachment."""
    return pathsure.simulate.preferential(nodes, links_per_node=links_per_node, seed=seed, out=out)


@command(app, example="pathsure simulate copying --nodes 10000 --uniform-share 0.2 --out web.txt")
def copying(
    out: DataOut,
    nodes: Nodes = 10_000,
    links_per_node: LinksPerNode = 7,
    uniform_share: Annotated[float, Option(help="The share of links that go to a page at random.")] = 1 / 11,
    node_deletion: Annotated[float, Option(help="Pages deleted for each page made.")] = 0.0,
    link_deletion: Annotated[float, Option(help="Links deleted for each link made.")] = 0.0,
    seed: Seed = 0,
) -> "pathsure.Result":
    """A web in which new pages copy the links of old ones."""
    return pathsure.simulate.copying(
        nodes,
        links_per_node=links_per_node,
        uniform_share=uniform_share,
        node_deletion=node_deletion,
        link_deletion=link_deletion,
        seed=seed,
        out=out,
    )


@command(app, example="pathsure simulate trade-off --nodes 10000 --alpha 10 --out tree.txt")
def trade_off(
    out: DataOut,
    nodes: Nodes = 10_000,
    alpha: Annotated[float, Option(help="The weight of a link's length against hops to the root.")] = 10.0,
    seed: Seed = 0,
) -> "pathsure.Result":
    """A tree whose nodes trade a short link against a central place."""
    return pathsure.simulate.trade_off(nodes, alpha=alpha, seed=seed, out=out)
