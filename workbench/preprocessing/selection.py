"""Univariate feature selection by the χ² statistic."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, square_elements
from workbench.core.estimator import FeatureList, InputRequirements
from workbench.core.options import option
from workbench.core.rank_transform import subtract_first_row
from workbench.preprocessing.base import BlockTransformer, FeatureStep, FitContext


@dataclass(frozen=True, kw_only=True)
class FeatureSelection(FeatureStep):
    """Selection of the features with the highest χ² scores against the classes."""

    name: ClassVar[str] = "selection"
    order: ClassVar[int] = 60
    select: int | None = option(
        None,
        "Feature selection: keep this many features, by their χ² scores on the training set.",
        at_least=1,
        log_axis=True,
        advanced=True,
    )

    def is_supervised(self, requirements: InputRequirements) -> bool:
        return self.select is not None

    def fit_transformer(
        self, blocks: list[Matrix], features: list[FeatureList], context: FitContext
    ) -> FeatureSelector | None:
        if not context.target:
            return None
        scores = np.concatenate([_score_features(block, context.target.indicator_matrix) for block in blocks])
        is_selected = np.zeros(len(scores), bool)
        is_selected[np.argsort(-scores, kind="stable")[: self.select]] = True
        block_offsets = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int)
        block_masks = np.split(is_selected, block_offsets)
        return FeatureSelector(tuple(map(np.flatnonzero, block_masks)))


@dataclass(frozen=True, eq=False)
class FeatureSelector(BlockTransformer, tag="selected"):
    """A transformer that retains the selected columns of each block."""

    selected_indices: tuple[Array, ...]  # one array per block

    def transform(self, blocks: list[Matrix]) -> list[Matrix]:
        return [block[:, indices] for block, indices in zip(blocks, self.selected_indices, strict=True)]

    def get_features_out(self, blocks: list[FeatureList]) -> list[FeatureList]:
        return [block.take(indices) for block, indices in zip(blocks, self.selected_indices, strict=True)]


def _score_features(X: Matrix, label_indicator: Matrix) -> Array:
    """Return the χ² statistic of each column of `X` against `label_indicator`, of shape (n_samples, n_classes).

    For a binary column it is Pearson's statistic. Unlike scikit-learn's `chi2`, it is invariant to a column's scale.
    """
    shifted = subtract_first_row(X)[0]
    means = np.asarray(shifted.mean(axis=0))
    variances = np.asarray(square_elements(shifted).mean(axis=0)) - means**2
    return compute_chi2_scores(label_indicator.T @ shifted, label_indicator.sum(axis=0), means, variances)


def compute_chi2_scores(class_sums: Matrix, class_counts: Array, means: Array, variances: Array) -> Array:
    """Return the χ² statistic of each feature, or 0 for a feature whose variance is 0.

    `class_sums` has shape (n_classes, n_features), and `class_counts` holds the size or total weight of each class.
    `means` and `variances` describe one row under the null hypothesis; for Poisson counts they are equal.
    """
    inverse_counts = 1 / np.where(class_counts > 0, class_counts, np.inf)
    # The sum of (observed - expected)² / count is expanded, so that a sparse `class_sums` stays sparse.
    observed_term = inverse_counts @ class_sums**2
    cross_term = means * class_sums.sum(axis=0)
    expected_term = means**2 * class_counts.sum()
    return np.asarray((observed_term - 2 * cross_term + expected_term) / np.where(variances > 0, variances, np.inf))
