"""Fitted linear models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, replace_sparse_data, to_csr, to_dense
from workbench.core.estimator import ContributionRequest, Contributions, FittedModel, ScoreType


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLinear(FittedModel, tag="linear"):
    """A model whose scores are `X @ coef + intercept`."""

    coef: Array  # (n_features,) or (n_features, n_classes)
    intercept: Array

    def transform_features(self, X: Matrix) -> Matrix:
        """Return the matrix that `coef` multiplies, which is `X` unless a subclass transforms it."""
        return X

    def decision_function(self, X: Matrix) -> Array:
        return np.asarray(self.transform_features(X) @ self.coef + self.intercept)

    def compute_contributions(self, row: Matrix) -> Contributions:
        feature_values = to_dense(self.transform_features(row))[0]
        return Contributions((feature_values * self.coef.T).T, self.intercept)

    def compute_input_contributions(self, request: ContributionRequest) -> Array:
        coef = self.coef.reshape(len(self.coef), -1)
        X = self.transform_features(request.X)
        if is_sparse(X):
            X = to_csr(X)
            entry_rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
            entry_coef = np.zeros(X.nnz)
            for output_coef, weights in zip(coef.T, request.output_weights.T, strict=True):
                entry_coef += output_coef[X.indices] * weights[entry_rows]
            terms = replace_sparse_data(X, X.data * entry_coef)
        else:
            terms = X * (request.output_weights @ coef.T)
        baseline_means = np.asarray(self.transform_features(request.X_baseline).mean(axis=0))
        baseline_terms = (coef.T * baseline_means) @ request.feature_sources
        return np.asarray(to_dense(terms @ request.feature_sources) - request.output_weights @ baseline_terms)

    def get_feature_importances(self, n_features: int) -> Array:
        return self.coef


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLogistic(FittedLinear, tag="log-odds"):
    """A linear model whose scores are logits."""

    score_type: ClassVar[ScoreType] = "log-odds"


def sum_loss_curves(loss_curves: Sequence[list[float]]) -> Array:
    """Return the elementwise sum of `loss_curves`, padding each shorter curve with its last value."""
    length = max(map(len, loss_curves))
    padded_curves = [curve + curve[-1:] * (length - len(curve)) for curve in loss_curves]
    return np.asarray(np.sum(padded_curves, axis=0), float)
