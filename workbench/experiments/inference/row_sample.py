"""A uniform sample of fixed size from a stream of row batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, is_sparse, to_csr
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, TextColumn
from workbench.experiments.inference.bloom_filter import mix_bits
from workbench.preprocessing.text.count_cache import disable_disk_cache

_MAX_ROWS = 5_000
_MIN_ROWS = 200
_MAX_CELLS = 2_000_000


class RowSample:
    """The rows whose indices have the smallest hashes, in hash order. The batch sizes do not affect the result."""

    def __init__(self, column_count: int) -> None:
        """Create an empty sample for rows of `column_count` dense columns."""
        self.columns: list[Column] = []
        self.scores: Array | None = None
        self._capacity = min(_MAX_ROWS, max(_MIN_ROWS, _MAX_CELLS // max(column_count, 1)))
        self._hashes = np.zeros(0, np.uint64)
        self._next_row_index = 0

    def __len__(self) -> int:
        return len(self._hashes)

    def add_batch(self, columns: Sequence[Column], row_count: int, scores: Array | None) -> None:
        """Update the sample with the `row_count` rows of `columns`, and their `scores` if there are any."""
        hashes = mix_bits(np.arange(self._next_row_index, self._next_row_index + row_count, dtype=np.uint64))
        self._next_row_index += row_count
        row_indices = np.flatnonzero(hashes < self._hashes[-1]) if len(self) == self._capacity else np.arange(row_count)
        row_indices = row_indices[np.argsort(hashes[row_indices])[: self._capacity]]
        if not len(row_indices):
            return
        columns = copy_rows(columns, row_indices)
        scores = None if scores is None else scores[row_indices]
        hashes = np.concatenate([self._hashes, hashes[row_indices]])
        if self.columns:
            columns = [_concatenate_columns(*pair) for pair in zip(self.columns, columns, strict=True)]
        if self.scores is not None and scores is not None:
            scores = np.concatenate([self.scores, scores])
        retained_indices = np.argsort(hashes)[: self._capacity]
        self.columns = copy_rows(columns, retained_indices)
        self.scores = None if scores is None else scores[retained_indices]
        self._hashes = hashes[retained_indices]


def copy_rows(columns: Sequence[Column], row_indices: Array) -> list[Column]:
    """Return the rows `row_indices` of `columns`. Text shares no buffer with its source, and uses no disk cache."""
    copies: list[Column] = []
    for column in columns:
        if isinstance(column, TextColumn):
            documents = pl.Series(column.documents.gather(row_indices).to_list(), dtype=pl.String)
            copies.append(disable_disk_cache(TextColumn(column.name, documents, column.is_stemmed)))
        else:
            copies.append(column.take(row_indices))
    return copies


def _concatenate_columns(first: Column, second: Column) -> Column:
    """Return the rows of `first` followed by those of `second`, which is the same column of another batch."""
    match first, second:
        case NumericBlock(), NumericBlock():
            blocks = [first.values, second.values]
            values = to_csr(scipy.sparse.vstack(blocks)) if is_sparse(first.values) else np.vstack(blocks)
            return replace(first, values=values)
        case CategoricalColumn(), CategoricalColumn():
            if first.categories == second.categories:
                return replace(first, codes=np.concatenate([first.codes, second.codes]))
            return CategoricalColumn.from_series(first.name, pl.concat([first.to_series(), second.to_series()]))
        case DatetimeColumn(), DatetimeColumn():
            return replace(first, seconds=np.concatenate([first.seconds, second.seconds]))
        case TextColumn(), TextColumn():
            return replace(first, documents=pl.concat([first.documents, second.documents]))
    raise TypeError(f"cannot concatenate a {type(first).__name__} and a {type(second).__name__}")
