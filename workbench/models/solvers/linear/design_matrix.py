"""The design matrix of the linear solvers."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from workbench.core.arrays import (
    Array,
    Matrix,
    compute_squared_norms,
    is_sparse,
    iter_row_batches,
    scale_rows,
    slice_rows,
    to_csr,
    to_dense,
    vstack_batches,
)
from workbench.core.progress import Progress
from workbench.core.system.limits import check_dense_size

MAX_NARROW_COLUMNS = 1_000  # up to this width, the Hessian is cheap enough to factorize
_NARROW_COLUMNS_FOR_FEW_ROWS = 300  # with more columns than this and than rows, passes over the rows are cheaper
_ALWAYS_NARROW_COLUMNS = 100
_ENTRIES_PER_BLOCK = 1_500_000
_N_PERMUTATIONS = 16
_PERMUTATION_RUN_LENGTH = 8


class DesignMatrix:
    """A feature matrix with an optional last column of ones, partitioned into row blocks for parallel products.

    The partition depends only on the data, so results are identical for any number of threads.
    """

    def __init__(self, X: Matrix, intercept: bool, free_intercept: bool = False, keep_dense: bool = False) -> None:
        """Wrap `X`. With `free_intercept`, the intercept is not penalized.

        With `keep_dense`, a mostly nonzero `X` stays dense at any width, which is faster for Newton's method.
        """
        n_samples, n_features = X.shape
        density = X.nnz / (n_samples * n_features) if is_sparse(X) else 1
        max_narrow_columns = _ALWAYS_NARROW_COLUMNS
        if density > 0.05:
            max_narrow_columns = np.clip(n_samples, _NARROW_COLUMNS_FOR_FEW_ROWS, MAX_NARROW_COLUMNS)
        self.is_narrow = bool(n_features <= max_narrow_columns)
        self.has_intercept = intercept
        self.penalty_mask = np.ones(n_features + intercept)
        self.center = np.zeros(n_features)
        # On uncentered data the coefficients can substitute for a free intercept, so its squared gradient counts more
        # in the suboptimality bound.
        self.intercept_leverage = 1.0
        stays_dense = keep_dense and not is_sparse(X) and np.count_nonzero(X[:100]) > X[:100].size / 2
        self.is_dense = self.is_narrow or stays_dense
        if self.is_dense:
            check_dense_size(n_samples, n_features, "the training features")
        X = to_dense(X) if self.is_dense else to_csr(X)
        if intercept and free_intercept:
            self.penalty_mask[-1] = 0
            if self.is_dense:  # centering gives an equivalent problem that is much better conditioned
                self.center = X.mean(axis=0)
            else:
                self.intercept_leverage += float(((np.ones(n_samples) @ X / n_samples) ** 2).sum())
        self.X = _append_ones_column(X, self.center) if intercept else X
        work_per_entry = max(1, n_features / 200) if self.is_narrow else 1  # `compute_gram` is quadratic in the width
        self.row_slices = partition_rows(n_samples, self.X.size * work_per_entry)
        self._blocks = [slice_rows(self.X, rows) for rows in self.row_slices]

    def multiply(self, coef: Array, progress: Progress) -> Array:
        """Return `X @ coef`."""
        cast_coef = self._cast_to_block_dtype(coef)

        def multiply_block(block: Matrix) -> Array:
            # BLAS is up to twice as fast when the short class axis indexes the rows of its result.
            return np.asarray((cast_coef.T @ block.T).T if self.is_dense else block @ coef)

        return np.concatenate(progress.map_parallel(multiply_block, self._blocks), dtype=float)

    def multiply_transposed(self, values: Array, progress: Progress) -> Array:
        """Return `X.T @ values`."""
        values = self._cast_to_block_dtype(values)
        return self.sum_over_blocks(lambda block, rows: (values[rows].T @ block).T, progress)

    def _cast_to_block_dtype(self, values: Array) -> Array:
        return values.astype(np.float32) if self._blocks[0].dtype == np.float32 else values

    def to_float32(self, progress: Progress) -> DesignMatrix:
        """Return a copy with float32 blocks, whose dense products take a third of the time."""
        result = copy(self)
        result._blocks = progress.map_parallel(lambda block: block.astype(np.float32), self._blocks)
        return result

    def compute_gram(self, weights: Array, progress: Progress) -> Array:
        """Return `X.T @ diag(weights) @ X`, for a dense design."""

        def compute_block_gram(block: Matrix, rows: slice) -> Array:
            nonzero_indices = np.flatnonzero(weights[rows])
            if len(nonzero_indices) < len(block):
                block = block[nonzero_indices]
            scaled_block = scale_rows(block, np.sqrt(weights[rows][nonzero_indices]))
            return np.asarray(scaled_block.T @ scaled_block)

        return self.sum_over_blocks(compute_block_gram, progress)

    def sum_over_blocks(self, function: Callable[[Matrix, slice], Array], progress: Progress) -> Array:
        """Return the sum of `function(block, row_slice)` over the row blocks, computed in parallel."""
        arguments = zip(self._blocks, self.row_slices, strict=True)
        first, *others = progress.map_parallel(lambda pair: function(*pair), arguments)
        return sum(others, first)

    @cached_property
    def squared_norms(self) -> Array:
        """Each row's squared norm, with a positive lower bound so that it can be a divisor."""
        return np.asarray(np.maximum(compute_squared_norms(self.X), 1e-300))

    @cached_property
    def row_permutations(self) -> Array:
        """Random permutations of the rows that keep short runs together, for memory locality."""
        n_samples = self.X.shape[0]
        run_starts = np.arange(0, n_samples, _PERMUTATION_RUN_LENGTH, dtype=np.uint32)
        shuffled_starts = np.random.default_rng(0).permuted(np.tile(run_starts, (_N_PERMUTATIONS, 1)), axis=1)
        indices = (shuffled_starts[:, :, None] + np.arange(_PERMUTATION_RUN_LENGTH, dtype=np.uint32)).ravel()
        return np.reshape(indices[indices < n_samples], (_N_PERMUTATIONS, n_samples))

    def split_intercept(self, coef: Array) -> tuple[Array, Array]:
        """Return `(coef, intercept)` for the original, uncentered features from a solver's `coef`."""
        if not self.has_intercept:
            return coef, np.zeros(coef.shape[1:])
        return coef[:-1], np.asarray(coef[-1] - self.center @ coef[:-1])


def _append_ones_column(X: Matrix, center: Array) -> Matrix:
    """Return `X` with a last column of ones. A dense `X` also has `center` subtracted."""
    n_samples, n_features = X.shape
    if not is_sparse(X):
        result = np.empty((n_samples, n_features + 1), order="F" if np.isfortran(X) else "C")
        np.subtract(X, center, out=result[:, :-1])
        result[:, -1] = 1
        return result

    def append_to_batch(batch: Matrix) -> Matrix:
        row_ends = batch.indptr[1:]
        data = np.insert(batch.data, row_ends, 1)
        indices = np.insert(batch.indices, row_ends, n_features)
        indptr = batch.indptr + np.arange(len(batch.indptr), dtype=np.int32)
        return scipy.sparse.csr_array((data, indices, indptr), (len(row_ends), n_features + 1))

    batches = map(append_to_batch, iter_row_batches(X, 5_000))  # hstack would need three times the memory
    return vstack_batches(batches, X.nnz + n_samples, n_features + 1, float)


def partition_rows(n_samples: int, work: float) -> list[slice]:
    """Return row slices that are each worth a thread, for a total of `work` matrix entries."""
    n_blocks = max(1, min(int(work // _ENTRIES_PER_BLOCK) // 2 * 2, n_samples))
    return [slice(start, stop) for start, stop in pairwise(np.linspace(0, n_samples, n_blocks + 1).astype(int))]
