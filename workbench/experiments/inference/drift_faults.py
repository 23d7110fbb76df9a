"""Detection of faults that can leave the values inside the training range: a changed unit, and swapped columns."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import Column, NumericBlock
from workbench.experiments.inference.drift_distance import Histograms, build_histograms
from workbench.experiments.inference.profile import QUANTILE_LEVELS, ColumnProfile, Profile, get_numeric_values

_MIN_NONZERO_VALUES = 10
_QUANTILE_TOLERANCE = 0.01  # relative, so that rounding after a conversion does not separate tied values
# A population can shift by a small factor, so such a factor is a fault only if the distributions barely overlap.
_MIN_SMALL_FACTOR = 2
_MIN_SEPARATED_DISTANCE = 0.75
_MIN_DISTINCT_QUANTILES = 5
_MIN_LARGE_FACTOR = 8
_MIN_LARGE_FACTOR_DISTANCE = 0.35
_MIN_EXTREME_FACTOR = 20  # a fault even if the shape of the distribution has also changed
_MIN_STANDARD_ERRORS = 2
_MAX_RESIDUAL_RATIO = 1 / 3  # undoing a factor must reduce the distance to this fraction
_MAX_SWAP_RESIDUAL_RATIO = 1 / 2  # higher, since two columns must meet it, and both may also have shifted
_MIN_SWAP_DISTANCE = 0.35  # columns of one scale that drift in time can cross each other at smaller distances
_MAX_SWAP_CANDIDATES = 30


def find_scale_factor(column: Column, profile: ColumnProfile) -> float | None:
    """Return the factor by which `column` is a multiple of the distribution in `profile`, or None if it is not one.

    Zeros are ignored, since they are the same in every unit.
    """
    if not isinstance(column, NumericBlock) or not profile.nonzero_quantiles or profile.is_period:
        return None
    values = get_numeric_values(column)
    values = np.sort(values[np.abs(values) > 0])
    if len(values) < _MIN_NONZERO_VALUES:
        return None
    quantiles = np.array(profile.nonzero_quantiles)
    distance = _compute_quantile_distance(values, quantiles)
    if distance < max(_MIN_LARGE_FACTOR_DISTANCE, _MIN_STANDARD_ERRORS / math.sqrt(len(values))):
        return None
    median_ratio = float(np.median(np.abs(values)) / np.median(np.abs(quantiles)))
    if distance >= _MIN_SEPARATED_DISTANCE and max(median_ratio, 1 / median_ratio) >= _MIN_EXTREME_FACTOR:
        return median_ratio
    ratios = values[(QUANTILE_LEVELS * len(values)).astype(int)] / quantiles
    residual_by_factor = {
        factor: _compute_quantile_distance(values, factor * quantiles) for factor in ratios[ratios > 0].tolist()
    }
    if not residual_by_factor:
        return None
    factor = min(residual_by_factor, key=residual_by_factor.__getitem__)
    if residual_by_factor[factor] > _MAX_RESIDUAL_RATIO * distance:
        return None
    magnitude = max(factor, 1 / factor)
    is_separated = distance >= _MIN_SEPARATED_DISTANCE and len(set(quantiles)) >= _MIN_DISTINCT_QUANTILES
    return factor if magnitude >= (_MIN_SMALL_FACTOR if is_separated else _MIN_LARGE_FACTOR) else None


def find_swapped_columns(
    columns: Mapping[str, Column], histograms: Mapping[str, Histograms], profile: Profile
) -> dict[str, str]:
    """Return the name of its counterpart for each of two `columns` that match each other's `profile`, not their own."""
    distances = {
        name: pair.distance
        for name, pair in histograms.items()
        if pair.kind != "date" and pair.distance > max(_MIN_SWAP_DISTANCE, pair.critical_distance)
    }
    candidates = sorted(distances, key=distances.__getitem__, reverse=True)[:_MAX_SWAP_CANDIDATES]

    def matches_profile(name: str, other_name: str) -> bool:
        cross_histograms = build_histograms(columns[name], profile[other_name])
        return cross_histograms is not None and cross_histograms.distance <= _MAX_SWAP_RESIDUAL_RATIO * distances[name]

    counterparts: dict[str, str] = {}
    for first, second in combinations(candidates, 2):
        is_comparable = histograms[first].kind == histograms[second].kind
        if is_comparable and matches_profile(first, second) and matches_profile(second, first):
            counterparts.setdefault(first, second)
            counterparts.setdefault(second, first)
    return counterparts


def _compute_quantile_distance(sorted_values: Array, quantiles: Array) -> float:
    """Return a lower bound on the Kolmogorov-Smirnov distance of `sorted_values` from the distribution `quantiles`."""
    margins = _QUANTILE_TOLERANCE * np.abs(quantiles)
    fractions_below = np.searchsorted(sorted_values, quantiles - margins, "left") / len(sorted_values)
    fractions_up_to = np.searchsorted(sorted_values, quantiles + margins, "right") / len(sorted_values)
    return float(max((fractions_below - QUANTILE_LEVELS).max(), (QUANTILE_LEVELS - fractions_up_to).max(), 0))
