"""The class-conditional distributions of naive Bayes. Each one models a subset of the features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.core.arrays import Array, Matrix, iter_row_batches, safe_log, to_dense
from workbench.core.estimator import TrainingSet
from workbench.core.rank_transform import compute_rounding_variances, subtract_first_row
from workbench.core.serialization import Stored

_MAX_BATCH_ENTRIES = 2**15  # fits in the CPU cache


@dataclass(frozen=True, eq=False)
class DiscreteLikelihood(Stored):
    """Probabilities stored as counts and totals, so that they can be displayed as fractions."""

    column_indices: Array
    counts: Array  # (n_columns, n_classes)
    totals: Array  # (n_classes,)

    @property
    def probabilities(self) -> Array:
        return np.asarray(self.counts / self.totals)

    def get_class_statistics(self) -> Array:
        """Return each feature's log probability in each class, of shape (n_columns, n_classes)."""
        return safe_log(self.probabilities)


@dataclass(frozen=True, eq=False)
class MultinomialLikelihood(DiscreteLikelihood, tag="multinomial"):
    """A multinomial distribution over count features."""

    @classmethod
    def fit(cls, training_set: TrainingSet, column_indices: Array, alpha: float) -> Self:
        """Estimate the distribution of the features at `column_indices`, with pseudo-count `alpha`."""
        counts = _select_columns(training_set.X, column_indices).T @ training_set.weighted_one_hot + alpha
        counts[:, counts.sum(axis=0) == 0] = 1  # a class with no observations and no pseudo-count is uniform
        return cls(column_indices, counts, counts.sum(axis=0))

    def compute_log_likelihood(self, X: Matrix) -> Array:
        """Return log P(row | class), of shape (n_samples, n_classes)."""
        return _sum_log_probabilities(_select_columns(X, self.column_indices), self.probabilities)

    def compute_feature_log_likelihoods(self, row: Array) -> Array:
        """Return each feature's term of the log likelihood of `row`, of shape (n_columns, n_classes)."""
        counts = row[self.column_indices, None]
        return np.asarray(counts * np.where(counts > 0, safe_log(self.probabilities), 0))


@dataclass(frozen=True, eq=False)
class BernoulliLikelihood(DiscreteLikelihood, tag="bernoulli"):
    """Independent Bernoulli distributions of whether each feature is positive."""

    @classmethod
    def fit(cls, training_set: TrainingSet, column_indices: Array, alpha: float) -> Self:
        """Estimate the distribution of the features at `column_indices`, with pseudo-count `alpha`."""
        counts = (_select_columns(training_set.X, column_indices) > 0).T @ training_set.weighted_one_hot
        totals = training_set.class_counts
        counts = np.where(np.isclose(counts, totals, rtol=1e-12, atol=0), totals, counts)  # removes rounding error
        return cls(column_indices, counts + alpha, totals + 2 * alpha)

    def compute_log_likelihood(self, X: Matrix) -> Array:
        """Return log P(row | class), of shape (n_samples, n_classes)."""
        presence = (_select_columns(X, self.column_indices) > 0).astype(float)
        # The sum over absent features is the sum over all minus the sum over present ones, which keeps X sparse.
        absence_probabilities = (self.totals - self.counts) / self.totals
        absence_logs = np.log(np.where(absence_probabilities > 0, absence_probabilities, 1))
        is_required = (absence_probabilities == 0).astype(float)
        lacks_required_feature = is_required.sum(axis=0) > presence @ is_required
        absence_term = np.where(lacks_required_feature, -np.inf, absence_logs.sum(axis=0) - presence @ absence_logs)
        return np.asarray(_sum_log_probabilities(presence, self.probabilities) + absence_term)

    def compute_feature_log_likelihoods(self, row: Array) -> Array:
        """Return each feature's term of the log likelihood of `row`, of shape (n_columns, n_classes)."""
        counts = np.where(row[self.column_indices, None] > 0, self.counts, self.totals - self.counts)
        return safe_log(counts / self.totals)


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(Stored, tag="gaussian"):
    """Independent normal distributions of numeric features."""

    column_indices: Array
    means: Array  # (n_columns, n_classes)
    variances: Array

    @classmethod
    def fit(cls, training_set: TrainingSet, column_indices: Array) -> Self:
        """Estimate the means and variances of the features at `column_indices`, omitting constant features."""
        X = _select_columns(training_set.X, column_indices)
        averaging_weights = training_set.weighted_one_hot / training_set.class_counts
        X_shifted, origins = subtract_first_row(X)
        means = X_shifted.T @ averaging_weights
        X_shifted *= X_shifted  # in place, to save memory
        mean_squares = X_shifted.T @ averaging_weights
        total_variances = mean_squares.mean(axis=1) - means.mean(axis=1) ** 2
        is_variable = total_variances > (1e-14 * origins) ** 2
        # A value that is rounded to a multiple of h has a quantization variance of h²/12, which is the lower bound.
        variances = mean_squares - means**2
        variances = np.maximum(variances, compute_rounding_variances(X, variances.min(axis=1))[:, None])
        return cls(column_indices[is_variable], (means + origins[:, None])[is_variable], variances[is_variable])

    def compute_log_likelihood(self, X: Matrix) -> Array:
        """Return log P(row | class), of shape (n_samples, n_classes)."""
        batch_size = max(1, _MAX_BATCH_ENTRIES // max(1, len(self.column_indices)))
        batches = iter_row_batches(_select_columns(X, self.column_indices), batch_size)
        squared_distances = np.vstack([self._compute_squared_distances(to_dense(batch)) for batch in batches])
        return np.asarray(-0.5 * (squared_distances + np.log(2 * np.pi * self.variances).sum(axis=0)))

    def compute_feature_log_likelihoods(self, row: Array) -> Array:
        """Return each feature's term of the log likelihood of `row`, of shape (n_columns, n_classes)."""
        squared_distances = (row[self.column_indices, None] - self.means) ** 2 / self.variances
        return np.asarray(-0.5 * (squared_distances + np.log(2 * np.pi * self.variances)))

    def get_class_statistics(self) -> Array:
        """Return each feature's mean in each class, in pooled standard deviations."""
        return np.asarray(self.means / np.sqrt(self.variances.mean(axis=1, keepdims=True)))

    def _compute_squared_distances(self, X: Array) -> Array:
        """Return the squared Mahalanobis distance from each row of `X` to each class mean."""
        class_parameters = zip(self.means.T, self.variances.T, strict=True)
        return np.column_stack([(X - means) ** 2 @ (1 / variances) for means, variances in class_parameters])


Likelihood = MultinomialLikelihood | BernoulliLikelihood | GaussianLikelihood


def _select_columns(X: Matrix, column_indices: Array) -> Matrix:
    return X if len(column_indices) == X.shape[1] else X[:, column_indices]


def _sum_log_probabilities(counts: Matrix, probabilities: Array) -> Array:
    """Return `counts @ log(probabilities)`, with 0 · log 0 defined as 0."""
    log_likelihood = np.asarray(counts @ np.log(np.where(probabilities > 0, probabilities, 1)))
    if not probabilities.all():
        log_likelihood[counts @ (probabilities == 0).astype(float) > 0] = -np.inf
    return log_likelihood
