"""The column types of a dataset, and the roles that a source column can have."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, compute_digest, hash_rows, hstack, is_sparse, to_csr, to_dense
from workbench.core.parsers import BlockParsers, DateParser
from workbench.core.serialization import UNSTORED, Stored

SECONDS_PER_DAY = 86_400
_DIGEST_BATCH_SIZE = 20_000


class Role(StrEnum):
    """The use of a source column: label, feature or sample metadata."""

    CLASS = "class"
    NUMBER = "number"
    CATEGORY = "category"
    TEXT = "text"
    DATE = "date"
    ID = "id"
    GROUP = "group"
    TIME = "time"
    FOLD = "fold"
    WEIGHT = "weight"
    IGNORED = "left out"


FEATURE_ROLES = (Role.NUMBER, Role.CATEGORY, Role.TEXT, Role.DATE)
ROLE_KEYS = {Role.GROUP: "split.group", Role.TIME: "split.time", Role.FOLD: "split.column", Role.WEIGHT: "data.weight"}


@dataclass(frozen=True, eq=False)
class NumericBlock(Stored, tag="numbers"):
    """Adjacent numeric columns as one dense or sparse matrix, with NaN for missing values."""

    names: tuple[str, ...]
    values: Matrix
    parsers: BlockParsers | None = None  # set if the values were parsed from a table

    def take(self, row_indices: Array) -> Self:
        """Return a block with only the rows `row_indices`."""
        return replace(self, values=self.values[row_indices])

    def select_columns(self, names: Sequence[str]) -> Matrix:
        """Return the columns `names` as a sparse matrix. A missing column is zero, since sparse files omit those."""
        index_by_name = {name: index for index, name in enumerate(self.names)}
        zero_column = scipy.sparse.csr_array((self.values.shape[0], 1))
        padded_values = hstack([self.values, zero_column])
        column_indices = [index_by_name.get(name, len(self.names)) for name in names]
        return to_csr(padded_values[:, column_indices])

    def compute_row_hashes(self) -> pl.Series:
        """Return a hash of each row, for duplicate detection."""
        if is_sparse(self.values):
            return pl.Series(self.values @ np.random.default_rng(0).random(len(self.names)))
        return pl.Series(hash_rows(self.values))

    @cached_property
    def fingerprint(self) -> str:
        return compute_digest(self.names, self.values)


@dataclass(frozen=True, eq=False)
class CategoricalColumn(Stored, tag="categories"):
    """A categorical column as indices into `categories`, with -1 for missing values."""

    name: str
    categories: tuple[str, ...]
    codes: Array

    @classmethod
    def from_series(cls, name: str, series: pl.Series) -> Self:
        """Build a column whose categories are the distinct strings in `series`."""
        categories = sort_naturally(series.drop_nulls().unique())
        return cls(name, categories, _encode_categories(series, categories))

    @classmethod
    def from_value_mapping(cls, series: pl.Series, value_mapping: Mapping[str, str]) -> Self:
        """Build a column by mapping `series` to categories. A value that is not in `value_mapping` is missing."""
        categories = sort_naturally(set(value_mapping.values()))
        code_by_category = {category: code for code, category in enumerate(categories)}
        mapped_codes = [code_by_category[category] for category in value_mapping.values()]
        code_table = np.array([*mapped_codes, -1], np.int32)
        return cls(series.name, categories, code_table[_encode_categories(series, list(value_mapping))])

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def take(self, row_indices: Array) -> Self:
        """Return a column with only the rows `row_indices`."""
        return replace(self, codes=self.codes[row_indices])

    def to_series(self) -> pl.Series:
        """Return each row's category as a string, with null for missing values."""
        return pl.Series(self.name, [*self.categories, None], pl.String).gather(self.codes)

    def compute_row_hashes(self) -> pl.Series:
        """Return a hash of each row, for duplicate detection."""
        return pl.Series(self.codes)

    @cached_property
    def fingerprint(self) -> str:
        return compute_digest(self.name, self.categories, self.codes)


def _encode_categories(series: pl.Series, categories: Sequence[str]) -> Array:
    """Return the index in `categories` of each value of `series`, or -1 if it is null or unknown."""
    return series.cast(pl.Enum(categories), strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class Tokenizer(Stored, tag="tokenizer"):
    """The settings for splitting documents into terms."""

    stop_words: tuple[str, ...] | None = ()  # None selects the English list
    stem: bool = False
    token_type: str = "letters"  # `letters`, `all`, or `spaced` to split on whitespace
    ngram_sizes: tuple[int, ...] = (1,)
    is_character_level: bool = False  # whether the n-grams are of each token's characters instead of tokens


@dataclass(frozen=True, eq=False)
class TermCounts:
    """A document-term matrix with its vocabulary.

    `counts[row, i]` is the number of occurrences of `terms[i]`. It has the smallest sufficient integer dtype, so
    convert it before summing.
    """

    terms: pl.Series
    counts: Matrix


@dataclass(frozen=True, eq=False)
class TextColumn(Stored, tag="text"):
    """A column of documents."""

    name: str
    documents: pl.Series
    is_stemmed: bool = False  # whether the source is already tokenized and stemmed, without stop words
    origin: tuple[TextColumn, Array] | None = field(default=None, metadata=UNSTORED)  # source column and row indices
    count_cache: dict[Hashable, TermCounts] = field(default_factory=dict, init=False, metadata=UNSTORED)
    embedding_cache: dict[Hashable, Array] = field(default_factory=dict, init=False, metadata=UNSTORED)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def take(self, row_indices: Array) -> Self:
        """Return a column with only the rows `row_indices`, whose `origin` refers to the full source column."""
        documents = self.documents.rechunk().gather(row_indices)  # from a single chunk, the string data is shared
        if self.origin is None:
            return replace(self, documents=documents, origin=(self, row_indices))
        source_column, source_indices = self.origin
        return replace(self, documents=documents, origin=(source_column, source_indices[row_indices]))

    def compute_row_hashes(self) -> pl.Series:
        """Return a hash of each row, for duplicate detection."""
        return self.documents.hash()

    @cached_property
    def fingerprint(self) -> str:
        batch_digests = []
        for start in range(0, len(self.documents), _DIGEST_BATCH_SIZE):
            batch = self.documents.slice(start, _DIGEST_BATCH_SIZE)
            batch_digests.append(compute_digest(batch.str.join("").cast(pl.Binary).item()))
        byte_lengths = self.documents.str.len_bytes().to_numpy()
        return compute_digest(self.name, self.is_stemmed, byte_lengths, batch_digests)


@dataclass(frozen=True, eq=False)
class DatetimeColumn(Stored, tag="dates"):
    """A column of timestamps as seconds since 1970 in the source's local time, with NaN for missing values."""

    name: str
    seconds: Array
    parser: DateParser = field(default_factory=DateParser)

    @classmethod
    def from_series(cls, name: str, timestamps: pl.Series) -> Self:
        """Build a column from the Date or Datetime series `timestamps`."""
        milliseconds = timestamps.cast(pl.Datetime("ms")).dt.epoch("ms").cast(pl.Float64)
        return cls(name, milliseconds.to_numpy() / 1000)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def take(self, row_indices: Array) -> Self:
        """Return a column with only the rows `row_indices`."""
        return replace(self, seconds=self.seconds[row_indices])

    def to_datetime_series(self) -> pl.Series:
        """Return the timestamps as a Datetime series, with null for missing values."""
        milliseconds = pl.Series(self.name, self.seconds * 1000, nan_to_null=True)
        return milliseconds.round().cast(pl.Int64).cast(pl.Datetime("ms"))

    def to_series(self) -> pl.Series:
        """Return the timestamps as ISO strings, without the time of day if all are at midnight."""
        has_time_of_day = np.nansum(self.seconds % SECONDS_PER_DAY)
        return self.to_datetime_series().dt.to_string("%F %T" if has_time_of_day else "%F")

    def compute_row_hashes(self) -> pl.Series:
        """Return a hash of each row, for duplicate detection."""
        return pl.Series(self.seconds)

    @cached_property
    def fingerprint(self) -> str:
        return compute_digest(self.name, self.seconds)


Column = NumericBlock | CategoricalColumn | TextColumn | DatetimeColumn


def convert_to_series(column: Column, max_count: int | None = None, nan_to_null: bool = True) -> list[pl.Series]:
    """Return one Series for each of the first `max_count` names in `column`.

    Timestamps are formatted as strings, and a sparse block is converted to dense.
    """
    if isinstance(column, TextColumn):
        return [column.documents.alias(column.name)]
    if isinstance(column, CategoricalColumn | DatetimeColumn):
        return [column.to_series()]
    values = to_dense(column.values)
    names = column.names[:max_count]
    return [pl.Series(name, values[:, index], nan_to_null=nan_to_null) for index, name in enumerate(names)]


def sort_naturally(names: Iterable[str]) -> tuple[str, ...]:
    """Sort `names` numerically if all are numbers, so that 2 precedes 10, and otherwise lexicographically."""
    sorted_names = sorted(names)
    try:
        return tuple(sorted(sorted_names, key=float))
    except ValueError:
        return tuple(sorted_names)


def compute_match_key(name: str) -> float | str:
    """Return a key that is equal for names that differ only in case or in number format, such as `1` and `1.0`."""
    try:
        number = float(name)
    except ValueError:
        return name.casefold()
    return "nan" if np.isnan(number) else number  # NaN does not compare equal to itself
