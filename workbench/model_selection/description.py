"""Descriptions of a run's splits: messages, a diagram, and the clusters of correlated test rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from workbench.core.arrays import Array
from workbench.core.dataset import CLAMPED_DATES_KEY, Dataset
from workbench.core.issues import RunWarning
from workbench.model_selection.base import NEAR_DUPLICATES, Splitter, TrainTestIndices
from workbench.model_selection.duplicates import count_duplicate_rows, detect_duplication
from workbench.model_selection.near_duplicates import find_near_duplicates
from workbench.model_selection.split_input import get_dataset_times, get_group_codes, resolve_duplicate_grouping

_DIAGRAM_LENGTH = 36  # so that the diagram fits in 80 columns
_MAX_TIME_BLOCKS = 30


def describe_splits(
    dataset: Dataset, splitter: Splitter, splits: Sequence[TrainTestIndices], is_group_inferred: bool
) -> Iterator[RunWarning]:
    """Yield messages on how `splits` treat the groups, times and duplicates of `dataset`.

    `is_group_inferred` is whether the group column was detected instead of set by the user.
    """
    if not splitter.is_out_of_sample:
        return
    yield from _describe_grouping(dataset, splitter, splits, is_group_inferred)
    yield from _describe_time_order(dataset, splitter)
    if splitter.is_random:
        yield from _describe_duplicate_grouping(dataset, splitter)


def _describe_grouping(
    dataset: Dataset, splitter: Splitter, splits: Sequence[TrainTestIndices], is_group_inferred: bool
) -> Iterator[RunWarning]:
    group_codes = get_group_codes(dataset, splitter.group_pattern)
    if not dataset.groups or group_codes is None:
        return
    column_name = dataset.groups.name
    groups_text = f"{len(np.unique(group_codes)):,} {dataset.group_unit}s"
    overlap_count = max(len(np.intersect1d(group_codes[split.train], group_codes[split.test])) for split in splits)
    if overlap_count:
        yield RunWarning(
            f"{overlap_count:,} of the {groups_text} in '{column_name}' are on both sides of the predefined split."
        )
    else:
        options = {"split.group": column_name} if is_group_inferred else {}
        yield RunWarning(f"Grouped by '{column_name}': {groups_text}, none on both sides.", options, is_applied=True)


def _describe_time_order(dataset: Dataset, splitter: Splitter) -> Iterator[RunWarning]:
    if not dataset.times or not splitter.selects_test_rows:
        return
    text = f"Split by '{dataset.times.names[0]}': every fit trains on the past and tests on later rows"
    if splitter.gap:
        unit = " rows" if isinstance(splitter.gap, int) else ""
        text += f", with a gap of {splitter.gap}{unit}"
    yield RunWarning(f"{text}.", is_applied=True)
    if CLAMPED_DATES_KEY in dataset.metadata:
        yield RunWarning(f"{dataset.metadata[CLAMPED_DATES_KEY]}.", is_applied=True)


def _describe_duplicate_grouping(dataset: Dataset, splitter: Splitter) -> Iterator[RunWarning]:
    if splitter.group_copies == NEAR_DUPLICATES:
        duplicate_count = len(dataset) - len(np.unique(find_near_duplicates(dataset)))
        text = f"Duplicates and near-duplicates are kept on the same side of each split: {duplicate_count:,}."
        yield RunWarning(text, is_applied=True)
    elif resolve_duplicate_grouping(dataset, splitter) and not detect_duplication(dataset):
        duplicate_count = count_duplicate_rows(dataset)
        if duplicate_count:
            text = f"Duplicate {dataset.row_unit} are kept on the same side of each split: {duplicate_count:,}."
            yield RunWarning(text, is_applied=True)


def build_split_diagram(dataset: Dataset, splitter: Splitter, split: TrainTestIndices) -> Array:
    """Return 0 (unused), 1 (training) or 2 (test) for evenly spaced rows, in order of time, group or position."""
    sort_keys = get_dataset_times(dataset)
    if sort_keys is None:
        sort_keys = get_group_codes(dataset, splitter.group_pattern)
    row_indices = np.unique(np.linspace(0, len(dataset) - 1, _DIAGRAM_LENGTH).astype(int))
    if sort_keys is not None:
        row_indices = np.argsort(sort_keys, kind="stable")[row_indices]
    assignments = np.zeros(len(dataset), np.int8)
    assignments[split.train] = 1
    assignments[split.test] = 2
    return np.take(assignments, row_indices)


def compute_cluster_ids(dataset: Dataset, splitter: Splitter, test_indices: Array) -> Array | None:
    """Return a cluster id for each of `test_indices`, or None if the rows are independent.

    A cluster is a group, a time block or a set of duplicates. Its errors are correlated, so a bootstrap must resample
    it as a unit.
    """
    group_codes = get_group_codes(dataset, splitter.group_pattern)
    if group_codes is not None:
        return np.asarray(group_codes[test_indices])
    times = get_dataset_times(dataset)
    if times is not None:
        block_size = max(round(len(test_indices) ** 0.5), len(test_indices) // _MAX_TIME_BLOCKS)
        time_ranks = np.searchsorted(np.sort(times[test_indices]), times[test_indices])
        # The offset keeps the ids of disjoint test sets distinct.
        return np.asarray(test_indices.min() + time_ranks // block_size * len(dataset))
    if splitter.group_copies == NEAR_DUPLICATES:
        return np.asarray(find_near_duplicates(dataset)[test_indices])
    return dataset.first_duplicate_indices[test_indices] if detect_duplication(dataset) else None
