"""Products of a tall sparse matrix that stay in link space: nothing here is paths × paths."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from pathsure.data.routing import Crossings

_DENSE_CELLS = 400_000
KERNEL_FROM = 2_000_000  # entries or cells; below this, SciPy is done before Numba has loaded
_ZERO = 1e-12  # eigenvalues of a Gram matrix below this share of the largest are rounding


def assemble(offsets: np.ndarray, columns: np.ndarray, entries: np.ndarray, width: int) -> Crossings:
    """A matrix from its compressed rows."""
    shape = len(offsets) - 1, width
    if shape[0] * width > _DENSE_CELLS:
        from scipy.sparse import csr_array

        return csr_array((entries, columns, offsets.astype(np.int32)), shape=shape)
    matrix = np.zeros(shape)
    matrix[np.repeat(np.arange(shape[0]), np.diff(offsets)), columns] = entries
    return matrix


def dense_row(rows: Crossings, index: int) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return rows[index]
    row, part = np.zeros(rows.shape[1]), slice(rows.indptr[index], rows.indptr[index + 1])
    row[rows.indices[part]] = rows.data[part]  # many times quicker than SciPy's indexing
    return row


def gram(rows: Crossings) -> np.ndarray:
    """rows′ · rows"""
    if isinstance(rows, np.ndarray):
        return rows.T @ rows
    if rows.nnz < KERNEL_FROM:
        return (rows.T @ rows).toarray()
    from pathsure.subjects.mesh.kernels import add_outer_products

    half = np.zeros((rows.shape[1], rows.shape[1]))
    add_outer_products(*_arrays(rows), half)
    return half + half.T


def row_variances(rows: Crossings, covariance: np.ndarray) -> np.ndarray:
    """The diagonal of rows · covariance · rows′."""
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows @ covariance, rows).clip(0)
    if rows.shape[0] * rows.shape[1] < KERNEL_FROM:
        return np.einsum("ij,ij->i", rows @ covariance, rows.toarray()).clip(0)
    from pathsure.subjects.mesh.kernels import quadratic_forms

    return quadratic_forms(*_arrays(rows), np.ascontiguousarray(covariance)).clip(0)


def nonzero(eigenvalues: np.ndarray) -> np.ndarray:
    return eigenvalues > _ZERO * eigenvalues.max(initial=0)


def row_space(rows: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The singular values above zero, largest first, and their right singular vectors as columns."""
    wide = rows.shape[0] < rows.shape[1]
    values, vectors = np.linalg.eigh((rows @ rows.T).toarray() if wide else gram(rows))
    kept = np.flatnonzero(nonzero(values))[::-1]
    singular, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return singular, rows.T @ vectors / singular if wide else vectors


def square_root(covariance: np.ndarray) -> np.ndarray:
    """A matrix S with S · S′ = covariance; negative eigenvalues count as zero."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))


def _arrays(rows: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data
