"""Forward-chaining splits, which train on earlier rows and test on later rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import InputError
from workbench.model_selection.base import SplitInput, TrainTestIndices


def split_time_series(
    split_input: SplitInput, boundaries: Sequence[int], rng: np.random.Generator
) -> Iterator[TrainTestIndices]:
    """Yield one split for each test period, trained on the rows before it.

    `boundaries` are the positions, in time order, at which the test periods start. Rows with equal times stay on the
    same side.
    """
    assert split_input.times is not None
    time_order = np.argsort(split_input.times[split_input.row_indices], kind="stable")
    row_indices = split_input.row_indices[time_order]
    times = split_input.times[row_indices]
    gap = split_input.gap
    min_test_start = np.searchsorted(times, times[0], "right")
    test_starts = np.unique(np.maximum(np.searchsorted(times, times[list(boundaries)]), min_test_start))

    index_pairs = []
    for test_start, test_end in pairwise([*test_starts.tolist(), len(row_indices)]):
        if test_start == test_end:
            continue
        cutoff_time = times[test_start] - gap if isinstance(gap, float) else times[max(test_start - gap, 0)]
        train_indices = row_indices[: np.searchsorted(times, cutoff_time)]
        test_indices = row_indices[test_start:test_end]
        if split_input.groups is not None:
            train_indices, test_indices = _remove_group_overlap(train_indices, test_indices, split_input.groups, rng)
        if len(train_indices) and len(test_indices):
            index_pairs.append((train_indices, test_indices))

    if not index_pairs:
        raise InputError("no rows are left to train on before the test rows", "split.gap" if gap else "split.time")
    notes: tuple[str, ...] = ()
    if len(index_pairs) < len(boundaries):
        notes = (f"The times allow only {len(index_pairs)} of the {len(boundaries)} folds.",)
    for fold, (train_indices, test_indices) in enumerate(index_pairs, 1):
        yield TrainTestIndices(train_indices, test_indices, fold=fold, notes=notes)


def _remove_group_overlap(
    train_indices: Array, test_indices: Array, groups: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return `train_indices` and `test_indices` with no group in both.

    A group that is in both is removed from the training set. If that would remove most training rows, a random half of
    those groups is removed from the test set instead.
    """
    overlapping_groups = rng.permutation(np.intersect1d(groups[train_indices], groups[test_indices]))
    if np.isin(groups[train_indices], overlapping_groups).sum() > len(train_indices) / 2:
        training_groups = overlapping_groups[: len(overlapping_groups) // 2]
        test_indices = test_indices[~np.isin(groups[test_indices], training_groups)]
    return train_indices[~np.isin(groups[train_indices], groups[test_indices])], test_indices
