"""Evaluation on the training set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.model_selection.base import SplitInput, Splitter, TrainTestIndices


@dataclass(frozen=True, kw_only=True)
class ResubstitutionSplitter(Splitter):
    """Resubstitution: the test rows are the training rows."""

    name: ClassVar[str] = "none"
    selects_test_rows: ClassVar[bool] = False
    is_out_of_sample: ClassVar[bool] = False

    @property
    def test_set_description(self) -> str:
        return "its training rows"

    def split_rows(self, split_input: SplitInput, rng: np.random.Generator) -> Iterator[TrainTestIndices]:
        note = "Tested on the training rows, so the scores do not estimate performance on new rows."
        yield TrainTestIndices(split_input.row_indices, split_input.row_indices, notes=(note,))
