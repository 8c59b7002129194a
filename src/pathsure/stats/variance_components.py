"""The variances of independent sources, from samples of a few sums of them."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

_STEP = 0.7


def fit_variances(
    mixing: np.ndarray,
    samples: np.ndarray,
    prior: np.ndarray,
    pull: float | np.ndarray,
    *,
    tail: float | None = None,
    known: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
    rounds: int = 20,
) -> tuple[np.ndarray, np.ndarray]:
    """Variances v for which the rows of `samples` have covariance ``mixing · diag(v) · mixing′ + known``.

    Log variances are drawn towards a multiple of `prior`. `pull` is the weight of that guess, where 1 is the weight
    of a source that is seen on its own. Also returns that weight for each source, from 0 to 1.
    `tail` is the degrees of freedom of Student's t, which keeps spikes from setting a source's usual variance.
    """
    scale = max(np.mean(samples**2), 1e-30) / np.mean(mixing**2 @ prior)
    variances = scale * prior if start is None else start
    for _ in range(rounds):
        _, seen, surprise = evidence(mixing, samples, variances, tail=tail, known=known)
        weights = seen**2
        centre = prior * np.exp(np.average(np.log(variances / prior), weights=weights + 1e-300))
        step = (weights * surprise + pull * np.log(centre / variances)) / ((seen + weights) / 2 + pull)
        variances = variances * np.exp(_STEP * step.clip(-3, 3))
    return variances, weights


def evidence(
    mixing: np.ndarray,
    samples: np.ndarray,
    variances: np.ndarray,
    *,
    tail: float | None,
    known: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mixing, whitened; the share of each source that shows; and the log of its size over the size expected."""
    scaled = mixing * np.sqrt(variances)
    covariance = scaled @ scaled.T + known
    covariance[np.diag_indices_from(covariance)] += 1e-11 * covariance.diagonal().mean()
    lower = cholesky(covariance, lower=True, check_finite=False)
    white, white_samples = (
        solve_triangular(lower, part, lower=True, check_finite=False) for part in (mixing, samples.T)
    )
    precision = np.einsum("ij,ij->j", white, white).clip(1e-300)
    squares = (white_samples.T @ white) ** 2 / precision
    ratio = squares.mean(axis=0) if tail is None else np.average(squares, axis=0, weights=1 / (tail + squares))
    return white, variances * precision, np.log(ratio.clip(1e-6))
