"""Computation of the column profiles of a model's training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock
from workbench.datasets.schema.name_heuristics import split_column_name
from workbench.experiments.inference.profile import (
    QUANTILE_LEVELS,
    ColumnProfile,
    Profile,
    compute_bin_fractions,
    compute_missing_mask,
    get_numeric_values,
    get_ordered_values,
    iter_dense_columns,
)
from workbench.experiments.runner.periods import has_time_word, is_period_column

_MAX_CATEGORIES = 50
_TIME_MARGIN_SPANS = 50  # a column that follows time is far out of range only beyond this many training spans
_MIN_ORDERED_FRACTION = 0.95
_MIN_CALENDAR_VALUE = 1900  # years and timestamps are at least this
_MAX_CYCLE_VALUE = 53  # months, days and week numbers are at most this
_MAX_CYCLE_NAME_WORDS = 2
_MIN_UNIFORM_SPREAD = 0.3  # the interquartile range over the range: 0.5 for a time index, less for a duration


def build_profile(columns: Sequence[Column], times: Array | None) -> Profile:
    """Return the profile of each dense column of the training rows `columns`. `times` has each row's time, if any."""
    time_order = None if times is None else np.argsort(times, kind="stable")
    return {column.names[0]: _profile_column(column, time_order) for column in iter_dense_columns(columns)}


def _profile_column(column: Column, time_order: Array | None) -> ColumnProfile:
    """Return the profile of the single column `column`. `time_order` sorts the rows by time, if they have one."""
    missing_mask = compute_missing_mask(column)
    missing_fraction = float(missing_mask.mean())
    if missing_mask.all():
        return ColumnProfile(missing_fraction=missing_fraction)
    value_count = int((~missing_mask).sum())
    if isinstance(column, CategoricalColumn):
        counts = np.bincount(column.codes[~missing_mask])
        frequent_codes = np.argsort(-counts, kind="stable")[: min(_MAX_CATEGORIES, np.count_nonzero(counts))]
        fractions = {column.categories[code]: float(counts[code] / len(missing_mask)) for code in frequent_codes}
        return ColumnProfile(
            missing_fraction=missing_fraction,
            unseen_fraction=float((counts == 1).sum() / len(missing_mask)),  # the Good-Turing estimate
            category_fractions=fractions,
            is_period=is_period_column(column.name, fractions),
            value_count=value_count,
        )
    sorted_values = np.sort(get_ordered_values(column)[~missing_mask])
    quantiles = _compute_quantiles(sorted_values)
    profile = ColumnProfile(
        missing_fraction=missing_fraction,
        quantiles=quantiles,
        is_period=isinstance(column, DatetimeColumn),
        value_count=value_count,
        bin_fractions=tuple(compute_bin_fractions(sorted_values, np.unique(quantiles)).tolist()),
    )
    if not isinstance(column, NumericBlock):
        return profile
    name = column.names[0]
    follows_row_order = _follows_row_order(get_numeric_values(column), time_order)
    return replace(
        profile,
        bounds=_compute_bounds(sorted_values, follows_row_order or has_time_word(name)),
        is_period=follows_row_order or _is_calendar_column(name, sorted_values),
        nonzero_quantiles=_compute_quantiles(sorted_values[sorted_values != 0]),
    )


def _compute_quantiles(sorted_values: Array) -> tuple[float, ...]:
    """Return the quantiles of `sorted_values` at `QUANTILE_LEVELS`, or none if it is empty."""
    if not len(sorted_values):
        return ()
    return tuple(sorted_values[(QUANTILE_LEVELS * len(sorted_values)).astype(int)].tolist())


def _compute_bounds(sorted_values: Array, is_time_like: bool) -> tuple[float, float]:
    """Return the outlier bounds of `sorted_values`: their central 98% range, extended by its width on each side."""
    minimum = float(sorted_values[0])
    maximum = float(sorted_values[-1])
    if is_time_like:
        margin = max(_TIME_MARGIN_SPANS * (maximum - minimum), abs(maximum))
        return minimum - margin, maximum + margin
    tail_count = len(sorted_values) // 100
    low = float(sorted_values[tail_count])
    high = float(sorted_values[-1 - tail_count])
    return min(minimum, low - (high - low)), max(maximum, high + (high - low))


def _is_calendar_column(name: str, sorted_values: Array) -> bool:
    """Return whether `name` and `sorted_values` denote a position in time, rather than a duration or a rate."""
    words = split_column_name(name)
    if not has_time_word(name) or "per" in words:
        return False
    minimum, lower_quartile, upper_quartile, maximum = np.quantile(sorted_values, [0, 0.25, 0.75, 1])
    is_cycle = len(words) <= _MAX_CYCLE_NAME_WORDS and maximum <= _MAX_CYCLE_VALUE
    is_uniform = upper_quartile - lower_quartile >= _MIN_UNIFORM_SPREAD * (maximum - minimum)
    return bool(is_cycle or is_uniform or minimum >= _MIN_CALENDAR_VALUE)


def _follows_row_order(values: Array, time_order: Array | None) -> bool:
    """Return whether `values` are monotonic in row order or in `time_order`."""
    return _is_monotonic(values) or (time_order is not None and _is_monotonic(values[time_order]))


def _is_monotonic(values: Array) -> bool:
    """Return whether at least `_MIN_ORDERED_FRACTION` of the nonzero differences of `values` have the same sign."""
    differences = np.diff(values)
    increase_count = int((differences > 0).sum())
    decrease_count = int((differences < 0).sum())
    change_count = increase_count + decrease_count
    return change_count > 0 and max(increase_count, decrease_count) >= _MIN_ORDERED_FRACTION * change_count
