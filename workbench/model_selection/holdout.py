"""The holdout split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.model_selection.base import SplitInput, Splitter, TrainTestIndices, parse_size, resolve_row_count
from workbench.model_selection.time_series import split_time_series


@dataclass(frozen=True, kw_only=True)
class HoldoutSplitter(Splitter):
    """One test set of random rows, or of the latest rows, which stays the same as the training set grows."""

    name: ClassVar[str] = "holdout"
    implied_by_keys: ClassVar[tuple[str, ...]] = ("split.test_size",)
    test_size: int | str = option("20%", "The size of the test set, in rows or as a percentage.", parser=parse_size)

    @property
    def test_set_description(self) -> str:
        return f"{self.test_size} held out"

    def split_rows(self, split_input: SplitInput, rng: np.random.Generator) -> Iterator[TrainTestIndices]:
        row_count = len(split_input.row_indices)
        test_count = resolve_row_count(self.test_size, row_count)
        notes: tuple[str, ...] = ()
        if test_count >= row_count:
            if not self.shrink:
                message = f"testing on {test_count:,} of {row_count:,} rows leaves none to train on"
                raise InputError(message, "split.test_size")
            notes = (
                f"The data is too small to test on {test_count:,} rows; {row_count // 2:,}, half of it, were used.",
            )
            test_count = row_count // 2

        if split_input.times is not None:
            for split in split_time_series(split_input, [row_count - test_count], rng):
                yield replace(split, notes=notes)
        elif split_input.groups is None:
            shuffled_indices = self.shuffle_rows(split_input.row_indices, split_input, rng)
            yield TrainTestIndices(shuffled_indices[test_count:], shuffled_indices[:test_count], notes=notes)
        else:
            is_test = self._select_test_groups(split_input, split_input.groups, test_count, rng)
            if is_test.sum() != test_count and isinstance(self.test_size, int):
                notes += (f"To keep groups intact, the test set has {is_test.sum():,} rows, not {test_count:,}.",)
            yield TrainTestIndices(split_input.row_indices[~is_test], split_input.row_indices[is_test], notes=notes)

    def _select_test_groups(
        self, split_input: SplitInput, groups: Array, test_count: int, rng: np.random.Generator
    ) -> Array:
        """Return a mask over `split_input.row_indices` that selects random `groups` with about `test_count` rows."""
        row_indices = split_input.row_indices
        group_ids, first_positions, group_sizes = np.unique(groups[row_indices], return_index=True, return_counts=True)
        if len(group_ids) < 2:
            raise InputError("all the rows are in one group, so none can be held out", "split.group")
        shuffled_ids = groups[self.shuffle_rows(row_indices[first_positions], split_input, rng)]
        shuffled_sizes = group_sizes[np.searchsorted(group_ids, shuffled_ids)]
        test_ids = shuffled_ids[_pack_groups(shuffled_sizes, test_count)]
        return np.isin(groups[row_indices], test_ids)


def _pack_groups(group_sizes: Array, capacity: int) -> list[int]:
    """Return the indices of the groups that a greedy pass fits into `capacity` rows, or else of the smallest group."""
    selected_indices = []
    for index, size in enumerate(group_sizes.tolist()):
        if size <= capacity:
            selected_indices.append(index)
            capacity -= size
    return selected_indices or [int(group_sizes.argmin())]
