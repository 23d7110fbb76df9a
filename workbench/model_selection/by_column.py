"""Splits that are defined by a column of the dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.model_selection.base import SplitInput, Splitter, TrainTestIndices


@dataclass(frozen=True, kw_only=True)
class ColumnSplitter(Splitter):
    """Predefined folds, or `train` and `test` rows, from a column."""

    name: ClassVar[str] = "column"
    implied_by_keys: ClassVar[tuple[str, ...]] = ("split.column",)
    selects_test_rows: ClassVar[bool] = False
    column: str | None = option(None, "A column that gives each row's fold, or `train` and `test`.", advanced=True)
    fallback: Splitter | None = None  # for the inner split of a training set that has only one fold

    @property
    def is_resampled(self) -> bool:
        return True

    @property
    def test_set_description(self) -> str:
        return f"the folds in '{self.column}'"

    def build_inner_splitter(self, fold_count: int, holdout_size: int | str | None = None) -> Splitter:
        return ColumnSplitter(fallback=super().build_inner_splitter(fold_count, holdout_size))

    def split_rows(self, split_input: SplitInput, rng: np.random.Generator) -> Iterator[TrainTestIndices]:
        fold_column = split_input.folds
        if not fold_column:
            raise InputError("must name the column that defines the folds", "split.column")
        row_indices = split_input.row_indices
        fold_codes = fold_column.codes[row_indices]
        name_by_code = {code: fold_column.categories[code].casefold() for code in np.unique(fold_codes).tolist()}
        test_codes = [code for code, name in name_by_code.items() if not name.startswith("train")]
        if len(test_codes) < len(name_by_code):  # validation rows are tested only if there are no `test` rows
            test_codes = [code for code in test_codes if name_by_code[code].startswith("test")] or test_codes

        if len(name_by_code) >= 2 and test_codes:
            for fold, code in enumerate(test_codes, 1):
                yield TrainTestIndices(row_indices[fold_codes != code], row_indices[fold_codes == code], fold=fold)
        elif self.fallback:
            yield from self.fallback.split_rows(split_input, rng)
        else:
            raise InputError(f"'{fold_column.name}' does not define both training and test rows", "split.column")
