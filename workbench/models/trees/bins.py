"""Feature binning. Bin indices are invariant to units, and are exact in XGBoost's float32."""

from dataclasses import dataclass

import numpy as np
import scipy

from workbench.core.arrays import Array, Matrix, hstack, is_sparse, replace_sparse_data, to_csr, to_dense
from workbench.core.estimator import MAX_LOW_CARDINALITY, FeatureKind, TrainingSet
from workbench.core.rank_transform import compute_midpoints
from workbench.core.serialization import Stored
from workbench.models.sparsity import drop_stored_zeros, drop_training_zeros
from workbench.preprocessing.selection import compute_chi2_scores

_MAX_DENSE_COLUMNS = 200  # a sparse matrix up to this width is treated as dense
_MAX_SPARSE_COLUMNS = 500  # the cost of each tree node grows with the column count
_MAX_SPARSE_BIN = 8


@dataclass(frozen=True, eq=False)
class FeatureBinner(Stored, tag="bins"):
    """A map to categorical, numeric and sparse bin columns, in that order. XGBoost treats sparse zeros as missing."""

    categorical_indices: Array
    numeric_indices: Array
    bin_edges: tuple[Array, ...]  # for each numeric column
    sparse_indices: Array
    sparse_bin_widths: Array
    ignores_stored_zeros: bool = False  # False in formats 1 to 3, where a stored zero was a value

    @classmethod
    def fit(cls, training_set: TrainingSet, max_bins: int) -> FeatureBinner:
        """Return a binner for the features of `training_set`, with up to `max_bins` bins per numeric column."""
        training_set = drop_training_zeros(training_set)
        X = training_set.X
        n_samples, n_features = X.shape
        kinds = training_set.features.kinds
        is_sparse_column = np.zeros(n_features, bool)
        sparse_indices = np.flatnonzero(is_sparse_column)
        bin_widths = np.empty(0)
        if is_sparse(X) and n_features > _MAX_DENSE_COLUMNS:
            nonzero_counts = np.bincount(X.indices, minlength=n_features)
            is_category = np.isin(kinds, (FeatureKind.ORDINAL, FeatureKind.TARGET_ENCODED))
            is_sparse_column = (nonzero_counts < n_samples / 2) & ~is_category
            is_sparse_column[np.flatnonzero(kinds == FeatureKind.NUMERIC)[:_MAX_DENSE_COLUMNS]] = False
            candidates = np.flatnonzero(is_sparse_column & (nonzero_counts > 0))
            ranking = np.argsort(-_compute_presence_chi2(training_set)[candidates], kind="stable")
            sparse_indices = np.sort(candidates[ranking[:_MAX_SPARSE_COLUMNS]])
            absolute_sums = np.bincount(X.indices, np.abs(np.nan_to_num(X.data)), n_features)
            bin_widths = absolute_sums[sparse_indices] / nonzero_counts[sparse_indices] / 2
        categorical_indices = np.flatnonzero(kinds == FeatureKind.ORDINAL)
        numeric_indices = np.flatnonzero((kinds != FeatureKind.ORDINAL) & ~is_sparse_column)
        if (kinds == FeatureKind.TARGET_ENCODED).any():
            is_low_cardinality = to_dense(X[:, categorical_indices]).max(axis=0) < MAX_LOW_CARDINALITY
            categorical_indices = categorical_indices[is_low_cardinality]
        edges = tuple(_compute_bin_edges(column, max_bins) for column in to_dense(X[:, numeric_indices]).T)
        return cls(categorical_indices, numeric_indices, edges, sparse_indices, bin_widths, ignores_stored_zeros=True)

    @property
    def feature_types(self) -> list[str]:
        """XGBoost's type of each output column: "c" for categorical and "q" for quantitative."""
        return ["c"] * len(self.categorical_indices) + ["q"] * (len(self.numeric_indices) + len(self.sparse_indices))

    @property
    def feature_indices(self) -> Array:
        """The index of the input feature of each output column."""
        return np.concatenate([self.categorical_indices, self.numeric_indices, self.sparse_indices])

    def transform(self, X: Matrix) -> Matrix:
        """Return the bin indices of `X`. They start at 1, so that a sparse result stores all of them."""
        n_categorical = len(self.categorical_indices)
        X_dense = to_dense(X[:, np.append(self.categorical_indices, self.numeric_indices)])
        dense_bins = np.empty(X_dense.shape, np.float32)
        dense_bins[:, :n_categorical] = X_dense[:, :n_categorical] + 2  # category codes start at -1
        for column_index, edges in enumerate(self.bin_edges, n_categorical):
            dense_bins[:, column_index] = np.searchsorted(edges, X_dense[:, column_index].copy()) + 1
        dense_bins[np.isnan(X_dense)] = np.nan
        if not len(self.sparse_indices):
            return dense_bins
        X_sparse = to_csr(X[:, self.sparse_indices])
        if self.ignores_stored_zeros:
            X_sparse = drop_stored_zeros(X_sparse)
        magnitudes = np.ceil(np.abs(X_sparse.data) / self.sparse_bin_widths[X_sparse.indices] - 1e-9)
        signed_bins = np.copysign(magnitudes.clip(max=_MAX_SPARSE_BIN), X_sparse.data).astype(np.float32)
        sparse_bins = replace_sparse_data(X_sparse, signed_bins)
        return scipy.sparse.csr_matrix(hstack([dense_bins, sparse_bins]))  # XGBoost cannot predict from a csr_array


def _compute_bin_edges(column: Array, max_bins: int) -> Array:
    """Return midpoints between the distinct values of `column`, thinned to quantiles if there are over `max_bins`."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    edge_indices = np.arange(len(values) - 1)
    if len(values) > max_bins:
        capped_counts = np.minimum(counts, counts.sum() // max_bins + 1)  # so that a frequent value takes one bin
        edge_indices = np.flatnonzero(np.diff(capped_counts.cumsum() * (max_bins - 1) // capped_counts.sum()))
    return compute_midpoints(values[edge_indices], values[edge_indices + 1])


def _compute_presence_chi2(training_set: TrainingSet) -> Array:
    """Return the χ² statistic between the class and the presence of each sparse feature."""
    n_samples = len(training_set.y)
    class_indicator = scipy.sparse.csr_array(
        (training_set.sample_weight, (training_set.y, np.arange(n_samples))), (training_set.n_classes, n_samples)
    )
    presence_counts = class_indicator @ replace_sparse_data(training_set.X, np.ones(training_set.X.nnz))
    means = presence_counts.sum(axis=0) / training_set.sample_weight.sum()
    return compute_chi2_scores(presence_counts, training_set.class_counts, means, variances=means)
