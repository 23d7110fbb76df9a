"""Detection of a model's training rows among new rows, by platform-independent hashes."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import CategoricalColumn, Column, NumericBlock, TextColumn
from workbench.core.serialization import Stored
from workbench.datasets.in_memory.passthrough import ROW_INDEX_COLUMN
from workbench.experiments.inference.bloom_filter import build_filter, mix_bits, query_filter
from workbench.experiments.inference.profile import get_numeric_values, iter_dense_columns

_MIN_SEQUENCE_ROWS = 10
_SEQUENCE_BASE = np.uint64(0x9E3779B97F4A7C15)
_MIN_MATCH_RATIO = 1.5
_MIN_STANDARD_SCORE = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows(Stored, tag="training-rows"):
    """Bloom filters of the training rows' features, with no label or id."""

    row_count: int
    sequence_hash: int  # of all the rows in their order
    unique_filter: Array  # of the rows that occur once; empty if identical rows are common
    repeated_filter: Array  # of the other rows; empty if identical rows are common
    chance_match_rate: float  # the expected fraction of new rows that equal a row of `unique_filter`

    @classmethod
    def from_hashes(cls, row_hashes: Array, is_high_cardinality: bool) -> Self:
        """Summarize the training rows' `row_hashes`. If `is_high_cardinality`, rows are rarely identical by chance."""
        hashes, counts = np.unique(row_hashes, return_counts=True)
        unique_count = int((counts == 1).sum())
        pair_count = int((counts == 2).sum())
        chance_match_rate = 2 * (pair_count + 1) / len(row_hashes)  # the Good-Turing estimate
        if is_high_cardinality and unique_count == len(row_hashes):
            chance_match_rate = 0.0
        # Otherwise a match is no evidence, and the few possible rows could be enumerated from their hashes.
        is_informative = unique_count > 2 * _MIN_MATCH_RATIO * pair_count and 4 * unique_count > len(hashes)
        return cls(
            row_count=len(row_hashes),
            sequence_hash=int((row_hashes * _compute_powers(len(row_hashes))).sum()),
            unique_filter=build_filter(hashes[(counts == 1) & is_informative]),
            repeated_filter=build_filter(hashes[(counts > 1) & is_informative]),
            chance_match_rate=chance_match_rate,
        )

    def find_matches(self, row_hashes: Array) -> Array:
        """Return whether each of `row_hashes` is a training row. Ignore matches at the chance rate."""
        sequence_mask = self._find_sequence(row_hashes)
        unique_mask = query_filter(self.unique_filter, row_hashes)
        match_count = len(np.unique(row_hashes[unique_mask & ~sequence_mask]))
        expected_count = self.chance_match_rate * int((~sequence_mask).sum())
        if match_count <= _MIN_MATCH_RATIO * expected_count + _MIN_STANDARD_SCORE * math.sqrt(expected_count):
            return sequence_mask
        return np.asarray(sequence_mask | unique_mask | query_filter(self.repeated_filter, row_hashes))

    def get_privacy_notice(self) -> str | None:
        """Return a notice that the filter permits membership tests, or None if the filter is empty."""
        if not len(self.unique_filter):
            return None
        return "It has a Bloom filter with which anyone who has a row's features can test whether it was in training."

    def _find_sequence(self, row_hashes: Array) -> Array:
        """Return a mask of the consecutive `row_hashes` that are all the training rows in their order."""
        mask = np.zeros(len(row_hashes), bool)
        if not _MIN_SEQUENCE_ROWS <= self.row_count <= len(row_hashes):
            return mask
        powers = _compute_powers(len(row_hashes))
        prefix_sums = np.cumulative_sum(row_hashes * powers, include_initial=True)
        window_sums = prefix_sums[self.row_count :] - prefix_sums[: -self.row_count]
        expected_sums = powers[: len(window_sums)] * np.uint64(self.sequence_hash)
        for start in np.flatnonzero(window_sums == expected_sums):
            mask[start : start + self.row_count] = True
        return mask


def hash_rows(columns: Sequence[Column], row_count: int) -> Array:
    """Return a 64-bit hash of each of the `row_count` rows of `columns`, invariant to column order and sparsity."""
    hashes = np.zeros(row_count, np.uint64)
    for column in iter_dense_columns(columns):
        if column.names != (ROW_INDEX_COLUMN,):  # the row index that accompanies a frame to a scikit-learn Pipeline
            hashes += _hash_elements(_hash_strings(column.names), _encode_values(column))
    for column in columns:
        if isinstance(column, NumericBlock) and is_sparse(column.values):
            matrix = column.values
            element_hashes = _hash_elements(_hash_strings(column.names)[matrix.indices], _encode_numbers(matrix.data))
            hashes += np.diff(np.cumulative_sum(element_hashes, include_initial=True)[matrix.indptr])
    return hashes


def _encode_values(column: Column) -> Array:
    """Return a 64-bit representation of each value of the single column `column`."""
    if isinstance(column, CategoricalColumn):
        return np.asarray(_hash_strings([*column.categories, ""])[column.codes])
    if isinstance(column, TextColumn):
        return _hash_strings(column.documents.fill_null("").str.strip_chars())
    return _encode_numbers(get_numeric_values(column))


def _encode_numbers(values: Array) -> Array:
    """Return the bits of `values`, with one pattern for NaN and one for zero."""
    return np.where(np.isnan(values), np.inf, values.astype(float) + 0.0).view(np.uint64)


def _hash_strings(strings: Iterable[str]) -> Array:
    """Return the 64-bit BLAKE2b hash of each of `strings`."""
    digests = (hashlib.blake2b(string.encode(), digest_size=8).digest() for string in strings)
    return np.frombuffer(b"".join(digests), "<u8")


def _hash_elements(name_hashes: Array, value_bits: Array) -> Array:
    """Combine `name_hashes` and `value_bits` into one hash per element. A zero hashes to 0, as if omitted."""
    return np.where(value_bits == 0, np.uint64(0), mix_bits(name_hashes + mix_bits(value_bits)))


def _compute_powers(count: int) -> Array:
    """Return the first `count` powers of the rolling hash's base, modulo 2**64."""
    return np.cumulative_prod(np.full(count - 1, _SEQUENCE_BASE), include_initial=True)
