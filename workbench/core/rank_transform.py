"""Column transforms and statistics that stay accurate under any change of scale or offset."""

from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, replace_sparse_data, to_csr, to_dense

_STEP_SAMPLE_SIZE = 64


@dataclass(frozen=True, eq=False)
class RankMatrix:
    """A column-major matrix of each value's dense rank within its column."""

    ranks: Matrix
    unique_values: Array  # each column's sorted distinct values, concatenated
    column_offsets: Array  # the start of each column in `unique_values`
    zero_ranks: Array  # for a sparse matrix, the rank of 0 in each column

    @classmethod
    def from_matrix(cls, X: Matrix) -> RankMatrix:
        """Rank the values in each column of `X`, of shape (n_samples, n_features)."""
        return cls._from_sparse(X) if is_sparse(X) else cls._from_dense(X)

    @classmethod
    def _from_dense(cls, X: Array) -> RankMatrix:
        ranks = np.empty(X.shape, np.int32, "F")
        values_by_column = []
        for column_index, values in enumerate(np.ascontiguousarray(X.T)):
            unique_values, ranks[:, column_index] = np.unique(values, return_inverse=True)
            values_by_column.append(unique_values)
        column_offsets = np.cumsum([0, *map(len, values_by_column[:-1])])
        return cls(ranks, np.concatenate(values_by_column), column_offsets, np.empty(0, np.int32))

    @classmethod
    def _from_sparse(cls, X: Matrix) -> RankMatrix:
        n_features = X.shape[1]
        # One zero is appended for each column, so that its implicit zeros have a rank.
        values, value_indices = np.unique(np.append(X.data, np.zeros(n_features)), return_inverse=True)
        column_indices = np.append(X.indices, np.arange(n_features))
        # An integer key for each (column, value) pair sorts faster than the pairs.
        keys, key_indices = np.unique(column_indices * len(values) + value_indices, return_inverse=True)
        column_offsets = np.searchsorted(keys, np.arange(n_features) * len(values))
        all_ranks = (key_indices - column_offsets[column_indices]).astype(np.int32)
        stored_ranks, zero_ranks = np.split(all_ranks, [X.nnz])
        ranks = replace_sparse_data(to_csr(X), stored_ranks).tocsc()
        return cls(ranks, values[keys % len(values)], column_offsets, zero_ranks)

    def compute_thresholds(self, column_indices: Array, lower_ranks: Array, upper_ranks: Array) -> Array:
        """Return the midpoints between the values at `lower_ranks` and `upper_ranks` in `column_indices`."""
        offsets = self.column_offsets[column_indices]
        return compute_midpoints(self.unique_values[offsets + lower_ranks], self.unique_values[offsets + upper_ranks])


def compute_midpoints(low: Array, high: Array) -> Array:
    """Return split thresholds halfway between `low` and `high`.

    Each is raised by a few ulps, so that a value exactly halfway is below it whatever the rounding of its unit.
    """
    midpoints = (low + high) / 2
    thresholds = midpoints + np.minimum(2e-15 * np.abs(midpoints), (high - low) / 1000)
    return np.where(thresholds < high, thresholds, low)


def subtract_first_row(X: Matrix) -> tuple[Matrix, Array]:
    """Return `X` minus its first row, and the subtracted offsets, to avoid cancellation in sums of squares.

    A sparse column with implicit zeros has offset 0, which preserves the sparsity pattern.
    """
    offsets = to_dense(X[:1])[0]
    if not is_sparse(X):
        return X - offsets, offsets
    is_dense_column = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    offsets = np.where(is_dense_column, offsets, 0)
    return replace_sparse_data(X, X.data - offsets[X.indices]), offsets


def compute_rounding_variances(X: Matrix, min_variances: Array) -> Array:
    """Return h²/12 for each column of `X`, where h is the mean step between its distinct values.

    The result is 0 for a column where it provably does not exceed `min_variances`.
    """
    ranges = to_dense(X.max(axis=0)) - to_dense(X.min(axis=0))
    upper_bounds = (ranges / _count_value_steps(X[:_STEP_SAMPLE_SIZE])) ** 2 / 12  # a sample has no more steps than X
    candidate_indices = np.flatnonzero(upper_bounds > min_variances)
    variances = np.zeros(len(ranges))
    if len(candidate_indices):
        mean_steps = ranges[candidate_indices] / _count_value_steps(X[:, candidate_indices])
        variances[candidate_indices] = mean_steps**2 / 12
    return variances


def _count_value_steps(X: Matrix) -> Array:
    """Return the number of distinct values minus 1 for each column of `X`, or 1 for a constant column."""
    if is_sparse(X):
        rank_matrix = RankMatrix.from_matrix(X)
        unique_counts = np.diff(rank_matrix.column_offsets, append=len(rank_matrix.unique_values))
        has_no_zero = X.count_nonzero(axis=0) == X.shape[0]  # `RankMatrix` adds a zero to every column
        step_counts = unique_counts - 1 - has_no_zero
    else:
        step_counts = np.count_nonzero(np.diff(np.sort(X.T)), axis=1)
    return np.asarray(np.maximum(step_counts, 1))
