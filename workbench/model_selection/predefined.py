"""The split that a dataset's source defines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.errors import InputError
from workbench.model_selection.base import SplitInput, Splitter, TrainTestIndices


@dataclass(frozen=True, kw_only=True)
class PredefinedSplitter(Splitter):
    """The dataset's predefined training and test sets."""

    name: ClassVar[str] = "given"
    implied_by_keys: ClassVar[tuple[str, ...]] = ("data.test",)
    selects_test_rows: ClassVar[bool] = False

    @property
    def test_set_description(self) -> str:
        return "its own test set"

    def split_rows(self, split_input: SplitInput, rng: np.random.Generator) -> Iterator[TrainTestIndices]:
        row_indices = split_input.row_indices
        is_test = np.zeros(len(row_indices), bool) if split_input.is_test is None else split_input.is_test[row_indices]
        if is_test.all() or not is_test.any():
            missing_set = "training" if is_test.any() else "test"
            raise InputError(f"this data has no predefined {missing_set} set; use kfold or holdout", "split.kind")
        yield TrainTestIndices(row_indices[~is_test], row_indices[is_test])
