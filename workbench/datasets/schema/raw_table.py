"""A table before its column types are inferred, and helpers for its columns."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import NumericBlock, Role
from workbench.core.errors import InputError
from workbench.core.progress import Progress

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
LABEL_NAMES = ("class", "label", "target", "y")
_MAX_SERIAL_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class RawTable:
    """The unparsed columns of a file, with what its format declares about them."""

    frame: pl.DataFrame
    declared_roles: Mapping[str, Role] = field(default_factory=dict)  # the roles that the file format states
    metadata: Mapping[str, str] = field(default_factory=dict)
    delimiter: str = ""
    sparse_block: NumericBlock | None = None  # columns that would be too large in `frame`
    ids: pl.Series | None = None
    string_columns: frozenset[str] = frozenset()  # columns declared as strings, in which digits are codes
    unsupported_columns: Mapping[str, str] = field(default_factory=dict)  # the reason for each column that was dropped
    blank_row_count: int = 0  # blank rows that were dropped from between the data rows
    notes: tuple[str, ...] = ()  # messages for the user about how the file was read
    category_orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column name, where declared
    row_indices: Array | None = None  # each row's index among the file's data rows, counting dropped blank rows

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        """The dtype of each column. It is cached, since there may be thousands of columns."""
        return dict(zip(self.frame.columns, self.frame.dtypes, strict=True))

    @property
    def row_count(self) -> int:
        return int(self.sparse_block.values.shape[0]) if self.sparse_block else len(self.frame)

    def take(self, indices: Array) -> Self:
        """Return the rows at `indices`."""
        return replace(
            self,
            frame=self.frame[indices] if self.frame.width else self.frame,  # a frame without columns has no rows
            sparse_block=self.sparse_block and self.sparse_block.take(indices),
            ids=None if self.ids is None else self.ids.gather(indices),
            row_indices=None if self.row_indices is None else self.row_indices[indices],
        )

    def get_row_ids(self, row_indices: Array, id_columns: Sequence[str]) -> pl.Series:
        """Return `ids`, or else the first of `id_columns`, or else the row numbers `row_indices + 1`, as strings."""
        if self.ids is not None:
            return self.ids
        ids = self.frame[id_columns[0]] if id_columns else pl.Series(row_indices + 1)
        if ids.dtype.is_float():
            ids = ids.cast(pl.Int64, strict=False)
        return ids.cast(pl.String).fill_null("")


type ChunkSource = Callable[[], Iterator[RawTable]]  # each call yields a file's rows in order, with the same columns


def map_columns[T](function: Callable[[pl.Series], T], frame: pl.DataFrame, progress: Progress) -> list[T]:
    """Apply `function` to each column of `frame`. Only long columns use threads, which contend on short ones."""
    thread_count = None if len(frame) > _MAX_SERIAL_ROWS else 1
    return progress.create_child(thread_count).map_parallel(function, frame.get_columns())


def select_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return the columns `names` of `frame`. With thousands of columns, this is far faster than `select` or `drop`."""
    if names == frame.columns:
        return frame
    return frame[names] if names else pl.DataFrame()


def check_not_nested(series: pl.Series) -> None:
    """Raise InputError if `series` holds lists or structs, which cannot be features."""
    if series.dtype.is_nested():
        raise InputError(f"'{series.name}' holds lists or records, so it can only be left out", "data.source")


def mask_blank_strings(series: pl.Series) -> pl.Series:
    """Return `series` with null for each string that is empty or only whitespace."""
    if series.dtype != pl.String:
        return series
    return series.set(~series.str.contains(r"\S").fill_null(True), None)


def normalize_whitespace(text: str) -> str:
    """Return `text` in Unicode form NFC, stripped, and with a single space between words."""
    return " ".join(unicodedata.normalize("NFC", text).split())
