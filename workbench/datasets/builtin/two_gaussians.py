"""Synthetic data from two concentric Gaussians."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, Column, NumericBlock
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.datasets.base import SyntheticReader


@dataclass(frozen=True, eq=False)
class IsotropicGaussians(Stored, tag="round-gaussians"):
    """Two equally likely classes, each a zero-mean isotropic Gaussian in two dimensions."""

    variances: Array

    def compute_log_joint(self, columns: Sequence[Column]) -> Array:
        (points,) = columns
        assert isinstance(points, NumericBlock)
        return self._compute_radial_log_joint(np.nansum(points.values**2, axis=1))

    def _compute_radial_log_joint(self, squared_radii: Array) -> Array:
        return np.asarray(-squared_radii[:, None] / (2 * self.variances) - np.log(4 * np.pi * self.variances))

    def compute_bayes_error(self) -> float:
        """Return the error rate of the optimal decision boundary, which is a circle.

        A point of a class with variance σ² lies outside radius r with probability exp(−r²/2σ²).
        """
        inner_variance, outer_variance = sorted(self.variances)
        if inner_variance == outer_variance:
            return 0.5
        squared_radius = 2 * math.log(outer_variance / inner_variance) / (1 / inner_variance - 1 / outer_variance)
        inner_tail = math.exp(-squared_radius / (2 * inner_variance))
        outer_tail = math.exp(-squared_radius / (2 * outer_variance))
        return (inner_tail + 1 - outer_tail) / 2

    def compute_bayes_log_loss(self) -> float:
        squared_radii = np.geomspace(1e-9 * self.variances.min(), 100 * self.variances.max(), 5_000)
        log_joint = self._compute_radial_log_joint(squared_radii)
        log_losses = np.logaddexp.reduce(log_joint, axis=1, keepdims=True) - log_joint
        integrand = (np.exp(log_joint) * log_losses).sum(axis=1)
        return float(np.pi * np.trapezoid(integrand, squared_radii) / math.log(2))


@dataclass(frozen=True, kw_only=True)
class TwoGaussians(SyntheticReader):
    """Two Gaussians in two dimensions, with the same mean and different variances."""

    name: ClassVar[str] = "two-gaussians"
    variance0: float = option(1.0, "The variance of class 0.", above=0)
    variance1: float = option(16.0, "The variance of class 1.", above=0)

    def read(self, progress: Progress) -> Dataset:
        rng = np.random.default_rng(self.draw)
        variances = np.array([self.variance0, self.variance1])
        y = rng.integers(2, size=self.size, dtype=np.int32)
        X = rng.normal(size=(self.size, 2)) * np.sqrt(variances)[y, None]
        return Dataset(
            columns=(NumericBlock(("X1", "X2"), X),),
            labels=Labels.from_categories(CategoricalColumn("Y", ("0", "1"), y)),
            ids=build_row_number_ids(self.size),
            is_synthetic=True,
            true_distribution=IsotropicGaussians(variances),
        )
