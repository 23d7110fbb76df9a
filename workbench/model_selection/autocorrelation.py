"""The lag-1 autocorrelation of the class in time order, which makes a random split overestimate scores."""

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import SECONDS_PER_DAY, DatetimeColumn, NumericBlock
from workbench.core.dataset import Dataset
from workbench.model_selection.split_input import get_group_codes, get_time_values

_MIN_AUTOCORRELATION = 0.2
_MIN_Z_SCORE = 5
_MIN_MINORITY_ROWS = 20
_MIN_DISTINCT_TIMES = 6
_MAX_ROWS = 50_000
_MAX_CLASSES = 20
_MIN_CYCLES = 2
_MIN_ROWS_PER_PHASE = 10


def is_class_autocorrelated(dataset: Dataset, column: DatetimeColumn | NumericBlock, group_pattern: str | None) -> bool:
    """Return whether rows that are adjacent in `column` share their class far beyond chance.

    Calendar cycles are removed first, because a class that depends on the hour or weekday is predictable for new rows.
    Duplicates and pairs within one group are skipped, because a random split keeps those on one side.
    """
    times = get_time_values(column)
    row_indices = _sort_rows_by_time(times)
    if len(np.unique(times[row_indices])) < _MIN_DISTINCT_TIMES:
        return False
    frequent_classes = np.argsort(-dataset.labels.get_class_counts(), kind="stable")[:_MAX_CLASSES]
    indicators = dataset.labels.indicator_matrix[row_indices][:, frequent_classes].toarray().astype(float)
    variance = indicators.var(axis=0).sum()
    if variance * len(row_indices) / 2 < _MIN_MINORITY_ROWS:
        return False

    residuals = indicators - indicators.mean(axis=0)
    if isinstance(column, DatetimeColumn):
        residuals = _remove_calendar_cycles(residuals, column.take(row_indices))
    products = (residuals[1:] * residuals[:-1]).sum(axis=1)
    for group_codes in (get_group_codes(dataset, group_pattern), dataset.first_duplicate_indices):
        if group_codes is not None:
            products[np.diff(group_codes[row_indices]) == 0] = 0
    threshold = max(_MIN_AUTOCORRELATION, _MIN_Z_SCORE / np.sqrt(len(products)))
    return bool(products.mean() / variance > threshold)


def _sort_rows_by_time(times: Array) -> Array:
    """Return the indices of the latest rows in order of `times`. Shuffle ties, as files may be sorted by class."""
    row_indices = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(times)))
    return np.asarray(row_indices[np.argsort(times[row_indices], kind="stable")][-_MAX_ROWS:])


def _remove_calendar_cycles(residuals: Array, dates: DatetimeColumn) -> Array:
    """Subtract from `residuals` their mean in each phase of every calendar cycle that `dates` cover repeatedly."""
    timestamps = dates.to_datetime_series().dt
    weekday = timestamps.weekday().cast(pl.Int64)
    cycles = [
        (SECONDS_PER_DAY, timestamps.hour()),
        (7 * SECONDS_PER_DAY, weekday),
        (7 * SECONDS_PER_DAY, weekday * 24 + timestamps.hour()),
        (31 * SECONDS_PER_DAY, timestamps.day()),
        (360 * SECONDS_PER_DAY, timestamps.month()),
    ]
    for period_seconds, phases in cycles:
        _, phase_codes, row_counts = np.unique(phases.to_numpy(), return_inverse=True, return_counts=True)
        if np.ptp(dates.seconds) < _MIN_CYCLES * period_seconds or row_counts.mean() < _MIN_ROWS_PER_PHASE:
            continue
        sums = np.column_stack([np.bincount(phase_codes, weights=values) for values in residuals.T])
        residuals = residuals - (sums / row_counts[:, None])[phase_codes]
    return residuals
