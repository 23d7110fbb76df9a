"""Oversampling and class weights for imbalanced classes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.options import option
from workbench.preprocessing.base import FeatureStep


@dataclass(frozen=True, kw_only=True)
class Rebalancing(FeatureStep):
    """Class rebalancing, which changes the training rows or their weights but not their features."""

    name: ClassVar[str] = "balance"
    order: ClassVar[int] = 90
    oversample: bool = option(False, "Oversample: repeat minority-class training rows until the classes are balanced.")
    class_weights: bool = option(False, "Weight training rows so that all classes have equal weight.", advanced=True)


def draw_oversampled_indices(y: Array, rng: np.random.Generator) -> Array:
    """Return every row index of `y`, then minority rows repeated as evenly as possible until classes are balanced."""
    majority_count = np.bincount(y).max()
    index_blocks = [np.arange(len(y))]
    for class_index in np.unique(y):
        row_indices = np.flatnonzero(y == class_index)
        index_blocks.append(np.resize(rng.permutation(row_indices), majority_count - len(row_indices)))
    return np.concatenate(index_blocks)


def compute_balanced_weights(y: Array, sample_weight: Array) -> Array:
    """Return `sample_weight` rescaled so that all classes in `y` have equal total weight. The sum is unchanged."""
    class_totals = np.bincount(y, sample_weight)
    scale_factors = sample_weight.sum() / (np.count_nonzero(class_totals) * class_totals[y])
    return np.asarray(sample_weight * scale_factors)
