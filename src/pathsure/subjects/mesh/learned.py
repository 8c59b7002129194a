"""A model of all paths from their history alone, where the topology is not known.

Each path is its mean, plus an effect of its source and one of its target, plus a few learned patterns, plus
variation of its own. Those effects and patterns then play the part of links.
"""

import numpy as np
from scipy.sparse import csr_array, hstack

from pathsure.data.routing import Measurements, Pairs, Routing
from pathsure.errors import InputError
from pathsure.subjects.mesh.algebra import gram, square_root
from pathsure.subjects.mesh.dynamics import Dynamics, lag_correlation, memory_of, trust_in
from pathsure.subjects.mesh.model import Model
from pathsure.subjects.mesh.observed import additive

FEWEST_TIMES = 6
MOST_SITES = 2000
BASIS = "the covariance learned from history"
_MOST_CELLS = 10_000_000  # paths × patterns


def learn_model(history: Measurements, noise: float | None = None) -> Model:
    history = history.keep_paths(np.flatnonzero(np.isfinite(history.values).any(axis=0)))
    paths, values = history.paths, additive(history.values, history.quantity)
    if len(values) < 2 or len(paths.names) > MOST_SITES:
        raise InputError(
            history.name,
            f"without a topology, history must hold at least {FEWEST_TIMES} times of at most {MOST_SITES:,} sites",
        )
    means, seen = np.nanmean(values, axis=0), np.isfinite(values)
    deviations = np.where(seen, values - means, 0)
    sites = _site_effects(paths)
    ridge = np.linalg.inv(gram(sites) + 1e-3 * np.eye(sites.shape[1]))
    for _ in range(1 if seen.all() else 4):
        effects = deviations @ sites @ ridge
        deviations = np.where(seen, deviations, effects @ sites.T)
    patterns, own = _patterns(deviations - effects @ sites.T, seen)
    own = own + 1e-14 * (np.mean(means**2) or 1.0)
    scores = np.hstack([effects, (deviations - effects @ sites.T) @ patterns])
    correlation = lag_correlation(scores, 0.0)
    samples = max(1.0, (len(values) - 1) * (1 - correlation**2) / (1 + correlation**2))
    matrix = csr_array(hstack([sites, csr_array(patterns)], format="csr"))
    nodes = np.arange(len(paths.names))
    ends = np.concatenate([nodes, nodes, np.zeros(patterns.shape[1], dtype=int)])
    routing = Routing(matrix, paths, Pairs(paths.names, ends, ends), BASIS, notes=history.notes)
    root = square_root(_covariance(scores, len(nodes), samples) + own.mean() * 1e-6 * np.eye(len(ends)))
    dynamics = Dynamics(root, 0.0, memory_of(history.times, correlation), samples)
    return Model(routing, dynamics, np.zeros(len(ends)), means, own + (noise or 0.0))


def _site_effects(paths: Pairs) -> csr_array:
    columns = np.column_stack([paths.sources, paths.targets + len(paths.names)]).ravel()
    return csr_array(
        (np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)), shape=(len(paths), 2 * len(paths.names))
    )


def _patterns(residuals: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As many principal components as help on later times, and each path's variance beyond them."""
    times, paths = residuals.shape
    cut = max(1, 3 * times // 4)
    later, early = residuals[cut:], _components(residuals[:cut])
    most = min(early.shape[1], _MOST_CELLS // paths, paths // 2)
    along = np.mean((later @ early[:, :most]) ** 2, axis=0) + 1e-300
    rest = (np.sum(later**2) / len(later) - np.append(0, np.cumsum(along))).clip(1e-12 * along.sum() + 1e-300) / (
        paths - np.arange(most + 1)
    )
    # The Gaussian likelihood of the later times, less a price for each pattern.
    count = int(
        np.argmin(np.append(0, np.cumsum(np.log(along) + 0.01 * paths)) + (paths - np.arange(most + 1)) * np.log(rest))
    )
    patterns = _components(residuals)[:, :count]
    squares = ((residuals - residuals @ patterns @ patterns.T) ** 2 * seen).sum(axis=0)
    pooled = squares.sum() / seen.sum()
    own = (squares + 3 * pooled) / (seen.sum(axis=0) + 3)
    return patterns, own * max(1.0, rest[count] / (pooled + 1e-300))


def _components(rows: np.ndarray) -> np.ndarray:
    if len(rows) > rows.shape[1]:
        return np.linalg.svd(rows, full_matrices=False)[2].T
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = np.flatnonzero(values > 1e-10 * values[-1])[::-1]
    return rows.T @ (vectors[:, kept] / np.sqrt(values[kept]))


def _covariance(scores: np.ndarray, sites: int, samples: float) -> np.ndarray:
    """The sample covariance, shrunk towards one in which only a site's two effects go together."""
    sample = scores.T @ scores / (len(scores) - 1)
    variances = sample.diagonal() + 1e-300
    correlations = sample / np.outer(np.sqrt(variances), np.sqrt(variances))
    target, out = np.eye(len(sample)), np.arange(sites)
    target[out, out + sites] = target[out + sites, out] = correlations[out, out + sites].mean()
    trust = trust_in(correlations - target, samples)
    for side in (out, out + sites):  # a site that was quiet for a few times need not stay so
        variances[side] = (samples * variances[side] + 2 * variances[side].mean()) / (samples + 2)
    return (target + trust * (correlations - target)) * np.outer(np.sqrt(variances), np.sqrt(variances))
