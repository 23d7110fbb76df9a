"""Inference of `split.time`: the time column in which the class is autocorrelated."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import DatetimeColumn, NumericBlock, Role
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.core.issues import RunWarning
from workbench.core.target import EACH_CLASS_VS_REST, Target
from workbench.datasets.schema.name_heuristics import is_date_name, split_column_name
from workbench.datasets.schema.role_overrides import SchemaOptions
from workbench.datasets.schema.row_times import INVALID_DATES_KEY
from workbench.experiments.config.config import Config
from workbench.experiments.runner.time_candidates import TimeCandidate, is_birth_name, iter_derived_times
from workbench.model_selection.autocorrelation import is_class_autocorrelated
from workbench.model_selection.base import Splitter
from workbench.model_selection.split_input import build_split_input, get_time_values

_TIME_NAMES = frozenset({"year", "time", "timestamp", "week", "period", "step", "epoch"})
_UNIX_SECONDS_RANGE = (6e8, 2.6e9)  # about 1989 to 2052


def is_time_name(name: str) -> bool:
    """Return whether a numeric column called `name` may hold times."""
    return is_date_name(name) or " ".join(split_column_name(name)) in _TIME_NAMES


def apply_default_time(config: Config, dataset: Dataset) -> Config:
    """Return `config` with `split.time` set if the class of `dataset` is autocorrelated, and otherwise unchanged.

    A time column is not a feature, so the caller must load the returned config's data again.
    """
    if config.requests_random_split or not config.data.supports_roles or not config.split.is_random:
        return config
    time = _find_autocorrelated_time(dataset, config.split.group_pattern)
    if time is None or not _can_split_by_time(config, dataset, time.column):
        return config
    name = time.options["split.time"]

    def set_time(candidate: Config) -> Config:
        data = replace(candidate.data, roles=(*candidate.data.roles, (Role.TIME, name)))
        if isinstance(data, SchemaOptions) and not data.invalid_dates:
            data = replace(data, invalid_dates=time.options.get(INVALID_DATES_KEY))
        return replace(candidate, data=data, split=replace(candidate.split, time=name), is_time_inferred=True)

    return replace(set_time(config), candidates=tuple(map(set_time, config.candidates)))


def describe_autocorrelation(config: Config, dataset: Dataset) -> Iterator[RunWarning]:
    """Yield the reason for an inferred split by time, or a warning if autocorrelated rows are split at random."""
    if config.is_time_inferred:
        text = "The class is autocorrelated in time; split.time=none splits at random."
        yield RunWarning(text, is_applied=True)
        return
    if not config.split.is_random or not config.data.supports_roles:
        return
    time = _find_autocorrelated_time(dataset, config.split.group_pattern)
    if time is None:
        return
    text = f"The class is autocorrelated in '{time.column.names[0]}', so a random split may overestimate the scores."
    yield RunWarning(text, time.options if _can_split_by_time(config, dataset, time.column) else {})


@lru_cache(maxsize=4)
def _find_autocorrelated_time(dataset: Dataset, group_pattern: str | None) -> TimeCandidate | None:
    """Return the first time in whose order the class is autocorrelated, preferring one with no missing value."""
    # A date from several columns precedes its own year column, which may be sorted.
    times = [*iter_derived_times(dataset), *map(TimeCandidate.from_column, _iter_time_columns(dataset))]
    times.sort(
        key=lambda time: (bool(np.isnan(get_time_values(time.column)).any()), time.column not in dataset.columns)
    )
    for time in times:
        # As dates, Unix times have their calendar cycles removed.
        if is_class_autocorrelated(dataset, _convert_unix_times(time.column) or time.column, group_pattern):
            return time
    return None


def _iter_time_columns(dataset: Dataset) -> Iterator[DatetimeColumn | NumericBlock]:
    """Yield dates other than birth dates, and numbers with a time-like name that are sorted or are Unix times.

    Other unsorted numbers may be durations.
    """
    for column in dataset.columns:
        if isinstance(column, DatetimeColumn) and not is_birth_name(column.name):
            yield column
        if not isinstance(column, NumericBlock) or is_sparse(column.values):
            continue
        # These two vectorized filters avoid parsing every name of a wide table.
        may_be_sorted = _is_sorted(column.values[:100])
        may_be_unix_time = (column.values[:100] >= _UNIX_SECONDS_RANGE[0]).any(axis=0)
        for index in np.flatnonzero(may_be_sorted | may_be_unix_time):
            name = column.names[index]
            if not is_time_name(name):
                continue
            times = NumericBlock((name,), column.values[:, [index]])
            is_unix_time = not is_birth_name(name) and _convert_unix_times(times) is not None
            if is_unix_time or _is_sorted(times.values).all():
                yield times


def _is_sorted(values: Array) -> Array:
    """Return whether each column of the 2-D array `values` is in ascending or descending order."""
    steps = np.diff(values, axis=0)
    return np.asarray((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))


def _convert_unix_times(column: DatetimeColumn | NumericBlock) -> DatetimeColumn | None:
    """Return `column` as dates if all its values are plausible Unix times in seconds or milliseconds."""
    if isinstance(column, DatetimeColumn):
        return None
    min_seconds, max_seconds = _UNIX_SECONDS_RANGE
    for units_per_second in (1, 1000):
        seconds = get_time_values(column) / units_per_second
        if not ((seconds < min_seconds) | (seconds > max_seconds)).any():
            return DatetimeColumn(column.names[0], seconds)
    return None


def _can_split_by_time(config: Config, dataset: Dataset, column: DatetimeColumn | NumericBlock) -> bool:
    """Return whether a split by `column` leaves a feature, and has a fold with several classes on both sides."""
    feature_count = sum(len(feature.names) for feature in dataset.columns)
    if feature_count < 2 or np.isnan(get_time_values(column)).any():
        return False
    positive = None if config.data.positive == EACH_CLASS_VS_REST else config.data.positive
    target = Target.from_labels(dataset.labels, positive)
    try:
        splitter: Splitter = replace(config.split, time=column.names[0])
        split_input = build_split_input(replace(dataset, times=column), target, splitter)
        splits = splitter.generate_splits(split_input, config.seed)
    except InputError:  # for example, split.repeats is above 1, or the groups leave no training rows
        return False
    if target.is_multilabel:
        return True
    return any(np.ptp(target.codes[split.train]) > 0 and np.ptp(target.codes[split.test]) > 0 for split in splits)
