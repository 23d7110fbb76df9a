"""Exact nearest-neighbor search. The nearest row x to a query q maximizes the score q·x − ½‖x‖²."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from workbench.core.arrays import (
    Array,
    Matrix,
    compute_digest,
    compute_squared_norms,
    estimate_median_point,
    hash_rows,
    is_sparse,
    normalize_rows,
    to_csr,
    to_dense,
)
from workbench.core.progress import Progress
from workbench.core.serialization import Stored

_MAX_CACHED_NEIGHBORS = 30_000_000
_MIN_FLOAT32_FEATURES = 100  # from this width, the matrix products dominate the search time
_FLOAT32_ERROR = 2 * np.finfo(np.float32).eps
_EXTRA_CANDIDATES = 6
_MIN_TILE_ROWS = 256  # the products of a tile with a batch of queries fit in the CPU cache


@dataclass(frozen=True, eq=False)
class NeighborIndex(Stored, tag="index"):
    """A brute-force index over the rows of `X`, by cosine similarity or Euclidean distance."""

    is_shared: ClassVar[bool] = True

    X: Matrix
    is_cosine: bool

    def precompute(self, progress: Progress) -> None:
        """Fill the cached properties, so that concurrent searches do not each compute them."""
        _ = self._search_matrix
        progress.map_parallel(partial(getattr, self), ["_offsets_and_tolerance", "_float32_matrix"])

    def find_neighbors(self, queries: Matrix, k: int) -> Array:
        """Return the indices of each query's `k` nearest rows, nearest first. Ties go to the lower index."""
        if queries.shape[1] != self.X.shape[1]:  # the kernels do not check bounds
            raise ValueError(f"queries have {queries.shape[1]} features, but the index has {self.X.shape[1]}")
        cache_key = compute_digest(queries if is_sparse(queries) else hash_rows(queries))
        neighbors = self._neighbor_cache.get(cache_key)
        if neighbors is None or neighbors.shape[1] < k:
            neighbors = self._search_neighbors(self._preprocess_rows(queries), k)
            if len(self._neighbor_cache) * neighbors.size < _MAX_CACHED_NEIGHBORS:
                self._neighbor_cache[cache_key] = neighbors
        return neighbors[:, :k]

    def compute_proximity(self, query: Matrix, row_indices: Array) -> Array:
        """Return the cosine similarity, or the distance, between `query` and each row at `row_indices`."""
        rows = to_dense(self._preprocess_rows(self.X[row_indices]))
        vector = to_dense(self._preprocess_rows(query))[0]
        return np.asarray(rows @ vector if self.is_cosine else np.linalg.norm(rows - vector, axis=1))

    def _search_neighbors(self, queries: Matrix, k: int) -> Array:
        X = self._search_matrix
        offsets, tolerance = self._offsets_and_tolerance
        n_candidates = k + _EXTRA_CANDIDATES
        if self._float32_matrix is None or n_candidates > len(X):
            return _find_top_k(queries, X, offsets, tolerance, k)[1]

        # float32 is twice as fast. Where its error leaves the order uncertain, the search is repeated in float64.
        queries = to_dense(queries)
        max_squared_norm = 1.0 if self.is_cosine else -2 * offsets.min()
        with np.errstate(all="ignore"):
            scores, neighbors = _find_top_k(
                queries.astype(np.float32), self._float32_matrix, offsets, 0.0, n_candidates
            )
            magnitudes = np.sqrt(X.shape[1] * max_squared_norm * compute_squared_norms(queries))
            error_bounds = _FLOAT32_ERROR * magnitudes + tolerance + 1e-30
            is_order_certain = (-np.diff(scores[:, : k + 1]) > error_bounds[:, None]).all(axis=1)
            has_all_neighbors = (scores[:, k - 1] - scores[:, -1] > error_bounds) & np.isfinite(scores).all(axis=1)
        for query_index in np.flatnonzero(has_all_neighbors & ~is_order_certain):
            candidates = np.sort(neighbors[query_index])
            _, ranking = _find_top_k(queries[[query_index]], X[candidates], offsets[candidates], tolerance, k)
            neighbors[query_index, :k] = candidates[ranking[0]]
        if not has_all_neighbors.all():
            neighbors[~has_all_neighbors, :k] = _find_top_k(queries[~has_all_neighbors], X, offsets, tolerance, k)[1]
        return neighbors[:, :k]

    def _preprocess_rows(self, X: Matrix) -> Matrix:
        """Return `X` normalized for cosine similarity, or centered for Euclidean distance."""
        if self.is_cosine:
            return normalize_rows(X)
        return X if self._center is None else X - self._center

    @cached_property
    def _center(self) -> Array | None:
        """The point to subtract from data that is far from the origin, where rounding would hide distances."""
        if is_sparse(self.X):
            return None
        sample = self.X[:: len(self.X) // 15 + 1]
        center = estimate_median_point(sample)
        return center if 2 * center @ center > np.median(compute_squared_norms(sample)) else None

    @cached_property
    def _search_matrix(self) -> Matrix:
        """The preprocessed rows, transposed into an inverted index if they are sparse."""
        X = self._preprocess_rows(self.X)
        return to_csr(X.T) if is_sparse(X) else X

    @cached_property
    def _offsets_and_tolerance(self) -> tuple[Array, float]:
        """Each row's −½‖x‖², and the score difference below which two rows are tied."""
        X = self.X if is_sparse(self.X) else self._search_matrix  # a sparse search matrix is transposed
        offsets = np.zeros(X.shape[0]) if self.is_cosine else -0.5 * compute_squared_norms(X)
        return offsets, 1e-12 * (float(np.median(-offsets)) or 1)

    @cached_property
    @np.errstate(over="ignore")
    def _float32_matrix(self) -> Array | None:
        if is_sparse(self.X) or self.X.shape[1] < _MIN_FLOAT32_FEATURES:
            return None
        return np.asarray(self._search_matrix.astype(np.float32))

    @cached_property
    def _neighbor_cache(self) -> dict[str, Array]:
        return {}


def _find_top_k(queries: Matrix, X: Matrix, offsets: Array, tolerance: float, k: int) -> tuple[Array, Array]:
    """Return the `k` largest of `queries @ X.T + offsets` per query, and their indices. A sparse `X` is transposed."""
    from workbench.models.solvers.kernels import find_nearest_dense, find_nearest_sparse, get_csr_arrays

    top_scores = np.full((queries.shape[0], k), -np.inf)
    top_indices = np.zeros((queries.shape[0], k), np.int32)
    if is_sparse(X):
        query_arrays = get_csr_arrays(to_csr(queries))
        find_nearest_sparse(query_arrays, get_csr_arrays(X), offsets, tolerance, top_scores, top_indices)
    else:
        queries = to_dense(queries)
        tile_size = max(_MIN_TILE_ROWS, 2 * X.shape[1])
        for start in range(0, len(X), tile_size):
            tile = slice(start, start + tile_size)
            find_nearest_dense(queries @ X[tile].T, offsets[tile], start, tolerance, top_scores, top_indices)
    return top_scores, top_indices
