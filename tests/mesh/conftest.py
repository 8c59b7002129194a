import pytest

from pathsure import mesh, simulate


@pytest.fixture(scope="session")
def world():
    """A backbone of 10 nodes, with history and later values of all its paths."""
    return simulate.mesh(nodes=10, times=60, history_times=100, spikes=0, seed=3).data


@pytest.fixture(scope="session")
def routing(world):
    return world["routing"]


@pytest.fixture(scope="session")
def nine(world):
    return world["measured"].keep_paths(mesh.select(topology=world["routing"], paths=9).chosen)
