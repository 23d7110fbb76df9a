"""Construction of a `SplitInput` from a dataset: strata, groups, times and the gap."""

import re
from functools import lru_cache

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import DatetimeColumn, NumericBlock
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.target import Target
from workbench.model_selection.base import NEAR_DUPLICATES, SECONDS_PER_UNIT, SplitInput, Splitter
from workbench.model_selection.duplicates import (
    count_duplicate_rows,
    detect_duplication,
    has_excess_duplicates,
    has_high_cardinality_features,
)
from workbench.model_selection.near_duplicates import find_connected_components, find_near_duplicates


def build_split_input(dataset: Dataset, target: Target, splitter: Splitter) -> SplitInput:
    """Return the input of `splitter`: the rows of `dataset` that have a class in `target` and a positive weight."""
    is_usable = target.codes >= 0
    if dataset.sample_weight is not None:
        is_usable &= dataset.sample_weight > 0
    labels = dataset.labels
    return SplitInput(
        row_indices=np.flatnonzero(is_usable),
        classes=target.classes if labels.is_multilabel else labels.classes,
        strata=target.codes if labels.is_multilabel else labels.indicator_matrix.indices,
        is_test=dataset.is_test,
        groups=_compute_split_groups(dataset, splitter.group_pattern, resolve_duplicate_grouping(dataset, splitter)),
        times=get_dataset_times(dataset),
        gap=_resolve_gap(dataset, splitter.gap),
        folds=dataset.folds,
    )


def resolve_duplicate_grouping(dataset: Dataset, splitter: Splitter) -> bool | str:
    """Return the effective split.group_copies. The default is True if `dataset` has duplicates beyond chance."""
    if splitter.group_copies is not None:
        return splitter.group_copies
    if dataset.is_synthetic or splitter.time or not count_duplicate_rows(dataset):
        return False
    return has_high_cardinality_features(dataset) or has_excess_duplicates(dataset) or bool(detect_duplication(dataset))


def get_time_values(column: DatetimeColumn | NumericBlock) -> Array:
    """Return the values of a time `column`, of shape (n_samples,), with NaN for missing values."""
    if isinstance(column, DatetimeColumn):
        return column.seconds
    return np.asarray(column.values[:, 0])


def get_dataset_times(dataset: Dataset) -> Array | None:
    """Return the values of the time column of `dataset`, or None if it has none."""
    return None if dataset.times is None else get_time_values(dataset.times)


@lru_cache(maxsize=4)
def get_group_codes(dataset: Dataset, pattern: str | None) -> Array | None:
    """Return each row's group code, or None if `dataset` has no group column.

    The regular expression `pattern` extracts the group from each value. A row with a missing value is its own group.
    """
    group_column = dataset.groups
    if not group_column:
        return None
    codes = group_column.codes
    if pattern:
        _, code_by_category = np.unique(_extract_group_names(group_column.categories, pattern), return_inverse=True)
        codes = np.append(code_by_category, -1)[codes]
    singleton_codes = len(group_column.categories) + np.arange(len(codes))
    return np.where(codes < 0, singleton_codes, codes)


def _extract_group_names(values: tuple[str, ...], pattern: str) -> list[str]:
    """Return the first capture group of `pattern`, or else the full match, in each of `values`."""
    matches = [re.search(pattern, value) for value in values]
    unmatched_values = [value for value, match in zip(values, matches, strict=True) if not match]
    if unmatched_values:
        message = f"'{pattern}' matches nothing in {format_truncated_list(unmatched_values, 3)}"
        raise InputError(message, "split.group_pattern")
    return [match[1 if match.lastindex else 0] or "" for match in matches if match]


@lru_cache(maxsize=4)
def _compute_split_groups(dataset: Dataset, pattern: str | None, duplicate_grouping: bool | str) -> Array | None:
    """Return codes that are equal for rows that must be on the same side of a split: groups and duplicates."""
    group_codes = get_group_codes(dataset, pattern)
    if not duplicate_grouping:
        return group_codes
    if duplicate_grouping == NEAR_DUPLICATES:
        cluster_ids = find_near_duplicates(dataset)
        first_indices = np.unique(cluster_ids, return_index=True)[1][cluster_ids]
    else:
        first_indices = dataset.first_duplicate_indices
    if group_codes is None:
        return first_indices
    # Groups that have a duplicate in common are merged.
    component_ids = find_connected_components(group_codes, group_codes[first_indices], int(group_codes.max()) + 1)
    return np.asarray(component_ids[group_codes])


def _resolve_gap(dataset: Dataset, gap: int | str | None) -> int | float:
    """Return `gap` as a row count (int), or as seconds (float) if it is a duration such as `7d`."""
    if not isinstance(gap, str):
        return gap or 0
    if not isinstance(dataset.times, DatetimeColumn):
        message = f"the duration {gap} needs a date column; name it in data.dates, or give a row count"
        raise InputError(message, "split.gap")
    number_text = gap.rstrip("".join(SECONDS_PER_UNIT))
    unit = gap.removeprefix(number_text)
    return float(number_text) * SECONDS_PER_UNIT[unit]
