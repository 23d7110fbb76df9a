"""The distance between a column of new rows and its training profile."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock
from workbench.experiments.inference.profile import (
    ColumnProfile,
    compute_bin_fractions,
    compute_missing_mask,
    get_ordered_values,
)

_KS_CRITICAL_VALUE = 1.95  # for a significance level of 0.001
# The mean of a total variation distance under the null hypothesis is at most this times the sum of sqrt(fraction).
_TOTAL_VARIATION_MEAN = 1 / math.sqrt(2 * math.pi)
_TOTAL_VARIATION_MARGIN = 1.3


@dataclass(frozen=True, eq=False)
class Histograms:
    """The fractions of the training values and of the new values in each bin. Missing values are excluded."""

    kind: Literal["number", "date", "length", "category"]
    training: Array
    new: Array
    standard_error: float  # sqrt(1/n + 1/m), for the two numbers of values
    edges: tuple[float, ...] = ()  # the bins are: below edge 0, equal to edge 0, between edges 0 and 1, and so on
    categories: tuple[str, ...] = ()  # a final bin has all other categories

    @property
    def distance(self) -> float:
        """The total variation distance for categories, and otherwise the Kolmogorov-Smirnov distance at the edges."""
        differences = self.new - self.training
        if self.kind == "category":
            return float(np.abs(differences).sum() / 2)
        return float(np.abs(differences.cumsum()).max())

    @property
    def critical_distance(self) -> float:
        """The distance that two samples of one distribution rarely exceed."""
        if self.kind != "category":
            return _KS_CRITICAL_VALUE * self.standard_error
        expected_distance = _TOTAL_VARIATION_MEAN * float(np.sqrt(self.training).sum())
        return (expected_distance + _TOTAL_VARIATION_MARGIN) * self.standard_error


def build_histograms(column: Column, profile: ColumnProfile) -> Histograms | None:
    """Return the single column `column` in the bins of `profile`, or None if either has no distribution."""
    value_mask = ~compute_missing_mask(column)
    value_count = int(value_mask.sum())
    if not value_count or not profile.value_count:
        return None
    if isinstance(column, CategoricalColumn) != bool(profile.category_fractions):  # parsed as another type
        return None
    if isinstance(column, CategoricalColumn):
        counts = np.bincount(column.codes[value_mask], minlength=len(column.categories))
        fraction_by_category = dict(zip(column.categories, (counts / value_count).tolist(), strict=True))
        fractions = [fraction_by_category.get(category, 0.0) for category in profile.category_fractions]
        return build_category_histograms(np.array(fractions), value_count, profile)
    kind: Literal["number", "date", "length"] = "length"
    if isinstance(column, NumericBlock | DatetimeColumn):
        kind = "number" if isinstance(column, NumericBlock) else "date"
    edges = np.unique(profile.quantiles)
    new_fractions = compute_bin_fractions(np.sort(get_ordered_values(column)[value_mask]), edges)
    standard_error = math.sqrt(1 / value_count + 1 / profile.value_count)
    return Histograms(kind, np.array(profile.bin_fractions), new_fractions, standard_error, tuple(edges.tolist()))


def build_category_histograms(fractions: Array, value_count: int, profile: ColumnProfile) -> Histograms:
    """Return the histograms for `value_count` new values, which have `fractions` in the categories of `profile`."""
    training_fractions = np.array(list(profile.category_fractions.values())) / (1 - (profile.missing_fraction or 0))
    return Histograms(
        "category",
        training=np.append(training_fractions, max(1 - training_fractions.sum(), 0)),
        new=np.append(fractions, max(1 - fractions.sum(), 0)),
        standard_error=math.sqrt(1 / value_count + 1 / profile.value_count),
        categories=tuple(profile.category_fractions),
    )
