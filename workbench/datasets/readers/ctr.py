"""The reader for click-through data from KDD Cup 2012: the course's processed files, or raw pipe-delimited rows."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, Column, NumericBlock
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.datasets.base import Reader
from workbench.datasets.files import read_head, read_text

_RAW_ROW_PATTERN = re.compile(r"\s*[01] *(\| *-?\d+ *){5}\|[\d, ]*\d *,")
_RAW_FIELD_COUNT = 7
_SCALAR_FEATURES = ("depth", "position", "gender", "age")
_TEST_FILES = ("test_label.txt", "test.txt")
TRAINING_FILES = {"plain": "train.txt", "oversampled": "oversampled_train.txt"}


@dataclass(frozen=True, kw_only=True)
class CtrReader(Reader):
    """A directory with train.txt, test.txt and test_label.txt, or one file of raw rows."""

    name: ClassVar[str] = "ctr"
    training: str = option(
        "plain", "train.txt, or the course's corrupt oversampled_train.txt.", choices=tuple(TRAINING_FILES)
    )

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return (path / "test_label.txt").is_file() or bool(_RAW_ROW_PATTERN.match(read_head(path)))

    def get_paths(self) -> list[Path]:
        path = self.path
        if not path.is_dir():
            return [path]
        training_file = TRAINING_FILES[self.training]
        if self.training == "oversampled" and not (path / training_file).exists():
            hint = "put it there, or set features.oversample on the plain file"
            raise InputError(f"{training_file} is not in {path}; {hint}", "data.training")
        return [path / name for name in dict.fromkeys([training_file, TRAINING_FILES["plain"], *_TEST_FILES])]

    def has_test_set(self) -> bool:
        return self.path.is_dir()

    def read(self, progress: Progress) -> Dataset:
        path = self.path
        if path.is_dir():
            train_rows = _read_fields(path / TRAINING_FILES[self.training], progress)
            rows = pl.concat([train_rows, _read_test_rows(path, train_rows.columns, progress)])
            is_test = np.arange(len(rows)) >= len(train_rows)
        else:
            rows = train_rows = _read_fields(path, progress)
            is_test = None
        notes: tuple[str, ...] = ()
        is_raw_format = rows.dtypes[-1] == pl.String
        if is_raw_format:
            values = rows[:, :-1].to_numpy().astype(float)
            columns = _build_raw_columns(values, rows.to_series(-1))
        else:
            values = rows.to_numpy().astype(float)
            columns = build_processed_columns(values[:, 1:])
            if self.training == "oversampled" and path.is_dir():
                notes = self._check_oversampled_rows(train_rows, progress)
        return build_click_dataset(values[:, 0], columns, is_test, notes)

    def _check_oversampled_rows(self, oversampled_rows: pl.DataFrame, progress: Progress) -> tuple[str, ...]:
        """Return a note if `oversampled_rows` are not all copies of rows in train.txt with binary word columns."""
        plain_rows = _read_fields(self.path / "train.txt", progress)
        match_count = 0
        if plain_rows.width == oversampled_rows.width:
            match_count = len(oversampled_rows.join(plain_rows, plain_rows.columns, "semi"))
        max_word_value = oversampled_rows[:, 1 + len(_SCALAR_FEATURES) :].to_numpy().max(initial=0)
        if max_word_value <= 1 and match_count == len(oversampled_rows):
            return ()
        note = (
            f"oversampled_train.txt is corrupt: its 0/1 word columns hold values up to {max_word_value:g}, and "
            f"{match_count:,} of its {len(oversampled_rows):,} rows occur in train.txt. "
            "Set features.oversample on the plain file instead."
        )
        return (note,)


def build_click_dataset(
    y: Array, columns: tuple[Column, ...], is_test: Array | None, notes: tuple[str, ...], is_synthetic: bool = False
) -> Dataset:
    """Return a dataset of `columns` whose class is `y`, which is 1 for a click and otherwise 0."""
    if not np.isin(y, (0, 1)).all():
        raise InputError("the first field of each row, the click label, must be 0 or 1", "data.source")
    labels = Labels.from_categories(CategoricalColumn("clicked", ("0", "1"), y.astype(np.int32)))
    ids = build_row_number_ids(len(y))
    return Dataset(columns=columns, labels=labels, ids=ids, is_test=is_test, notes=notes, is_synthetic=is_synthetic)


def build_processed_columns(X: Array) -> tuple[Column, ...]:
    """Return `X` as one block, named as in the processed files: the scalar features, then numbered words."""
    n_features = X.shape[1]
    names = (*_SCALAR_FEATURES, *(f"word{number}" for number in range(1, n_features)))
    return (NumericBlock(names[:n_features], np.ascontiguousarray(X)),)


def _build_raw_columns(values: Array, token_lists: pl.Series) -> tuple[Column, ...]:
    """Return the scalar features in the raw `values`, without the user id, and indicators of `token_lists`."""
    scalars = values[:, [1, 2, 4, 5]]
    gender_and_age = scalars[:, 2:]
    gender_and_age[gender_and_age == 0] = np.nan  # 0 means unknown
    tokens = Labels.from_tag_lists("tokens", token_lists.str.extract_all(r"\d+"))
    token_names = tuple(f"token{token}" for token in tokens.classes)
    return NumericBlock(_SCALAR_FEATURES, scalars), NumericBlock(token_names, tokens.indicator_matrix.astype(float))


def _read_test_rows(directory: Path, column_names: list[str], progress: Progress) -> pl.DataFrame:
    """Return the test labels and features in `directory` as one frame with `column_names`."""
    labels, features = (_read_fields(directory / name, progress) for name in _TEST_FILES)
    if len(labels) != len(features) or labels.width + features.width != len(column_names):
        shapes = f"{len(labels):,} labels for {len(features):,} rows of {features.width} fields"
        raise InputError(f"the test files hold {shapes}; training rows have {len(column_names)}", "data.source")
    return pl.DataFrame(dict(zip(column_names, [*labels, *features], strict=True)))


def _read_fields(path: Path, progress: Progress) -> pl.DataFrame:
    """Return the fields of `path` as floats, except for the raw format's last field, which is a list of tokens."""
    text = read_text(path, progress)
    is_raw_format = "|" in text[:200]
    lines = pl.Series([text]).str.split("\n").explode().str.strip_chars()
    line_indices = np.flatnonzero(lines != "")
    if not len(line_indices):
        raise InputError(f"{path.name} is empty", "data.source")
    field_lists = lines.gather(line_indices).str.split("|" if is_raw_format else ",")
    field_count = _RAW_FIELD_COUNT if is_raw_format else len(field_lists[0])
    is_invalid = (field_lists.list.len() != field_count).to_numpy()
    if not is_invalid.any():
        frame = field_lists.list.to_struct(fields=[str(index) for index in range(field_count)]).struct.unnest()
        numeric_names = frame.columns[:-1] if is_raw_format else frame.columns
        frame = frame.with_columns(pl.col(numeric_names).str.strip_chars().cast(pl.Float64, strict=False))
        is_invalid = ~np.isfinite(frame.select(numeric_names).to_numpy()).all(axis=1)
    if is_invalid.any():
        line_number = line_indices[is_invalid][0] + 1
        raise InputError(f"line {line_number:,} of {path.name} is not {field_count} numeric fields", "data.source")
    return frame
