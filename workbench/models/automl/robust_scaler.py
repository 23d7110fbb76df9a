"""Outlier-robust feature scaling for the kernel and neural network members."""

from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array, Matrix, to_dense
from workbench.core.estimator import FeatureKind, TrainingSet
from workbench.core.serialization import Stored
from workbench.preprocessing.scaling import compute_mean_and_std


@dataclass(frozen=True, eq=False)
class AsinhScaler(Stored, tag="standard"):
    """Standardization followed by an arcsinh, which compresses outliers. Binary features keep a scale of 1."""

    means: Array
    scales: Array  # infinite for a constant feature, which maps it to 0

    @classmethod
    def fit(cls, training_set: TrainingSet) -> AsinhScaler:
        X = to_dense(training_set.X)
        means, stds = compute_mean_and_std(X)
        is_binary = np.isin(training_set.features.kinds, (FeatureKind.BINARY, FeatureKind.ONE_HOT))
        scales = np.where(is_binary, 1, stds)
        is_variable = scales > 1e-12 * np.abs(X).max(axis=0)
        return cls(means, np.where(is_variable, scales, np.inf))

    def transform(self, X: Matrix) -> Array:
        return np.asarray(2 * np.arcsinh((to_dense(X) - self.means) / self.scales / 2), np.float32)
