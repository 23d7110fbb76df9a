"""Standardization of features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, replace_sparse_data, square_elements
from workbench.core.estimator import FeatureKind, FeatureList, InputRequirements
from workbench.core.options import option
from workbench.core.rank_transform import subtract_first_row
from workbench.core.serialization import Stored
from workbench.preprocessing.base import BlockTransformer, FeatureStep, FitContext


@dataclass(frozen=True, kw_only=True)
class Scaling(FeatureStep):
    """Standardization to zero mean and unit variance."""

    name: ClassVar[str] = "scaling"
    order: ClassVar[int] = 50
    scale: str = option(
        "auto",
        "Standardization: `auto` scales a table's numeric columns, for models that need it; `weighted` does so with "
        "the row weights; `standard` scales every feature.",
        choices=("auto", "weighted", "standard", "none"),
    )

    def is_supervised(self, requirements: InputRequirements) -> bool:
        return self.scale == "weighted"  # only a supervised step's context has `sample_weight`

    def fit_transformer(
        self, blocks: list[Matrix], features: list[FeatureList], context: FitContext
    ) -> BlockScaler | None:
        if self.scale == "none" or (self.scale != "standard" and not context.requirements.scaling):
            return None
        # A model of term counts needs its counts and indicators unscaled.
        should_scale_all = self.scale == "standard" and not context.requirements.term_counts
        scalers = []
        for block, block_features in zip(blocks, features, strict=True):
            if should_scale_all:
                feature_mask = block_features.kinds != FeatureKind.ORDINAL
            else:
                feature_mask = (block_features.kinds == FeatureKind.NUMERIC) & (not is_sparse(block))
            scaler = StandardScaler.fit(block, feature_mask, context.sample_weight) if feature_mask.any() else None
            scalers.append(scaler)
        return BlockScaler(tuple(scalers))


@dataclass(frozen=True, eq=False)
class BlockScaler(BlockTransformer, tag="scaled"):
    """A transformer with one scaler per block, or None for a block that is not scaled."""

    scalers: tuple[StandardScaler | None, ...]

    def transform(self, blocks: list[Matrix]) -> list[Matrix]:
        return [scaler.transform(X) if scaler else X for scaler, X in zip(self.scalers, blocks, strict=True)]


@dataclass(frozen=True, eq=False)
class StandardScaler(Stored, tag="scaler"):
    """A scaler to zero mean and unit variance. Sparse features are not centered, which would make them dense."""

    means: Array
    scales: Array

    @classmethod
    def fit(cls, X: Matrix, feature_mask: Array, sample_weight: Array | None = None) -> StandardScaler:
        """Return a scaler for the columns of `X` in `feature_mask`, which leaves the other columns unchanged."""
        means, stds = compute_mean_and_std(X, sample_weight)
        has_variance = stds > 1e-14 * np.abs(means)  # a smaller deviation is rounding error
        return cls(np.where(feature_mask, means, 0), np.where(feature_mask & has_variance, stds, 1))

    def transform(self, X: Matrix) -> Matrix:
        if is_sparse(X):
            return replace_sparse_data(X, X.data / self.scales[X.indices])
        return (X - self.means) / self.scales


def compute_mean_and_std(X: Matrix, sample_weight: Array | None = None) -> tuple[Array, Array]:
    """Return the mean and standard deviation of each column of `X`. `sample_weight` applies only to a dense `X`."""
    shifted, origins = subtract_first_row(X)
    means = np.asarray(shifted.mean(axis=0))
    if is_sparse(X):
        mean_squares = np.asarray(square_elements(shifted).mean(axis=0))
        stds = np.sqrt(np.maximum(mean_squares - means**2, 0))
    elif sample_weight is None:
        stds = shifted.std(axis=0)
    else:
        means = np.average(shifted, axis=0, weights=sample_weight)
        stds = np.sqrt(np.average((shifted - means) ** 2, axis=0, weights=sample_weight))
    return means + origins, stds
