"""Occlusion of the words of a text and the entries of a sparse row, which are too many to delete one at a time."""

from collections.abc import Callable

import numpy as np
import polars as pl

from workbench.core.arrays import Array, replace_sparse_data, to_csr
from workbench.core.columns import Column, NumericBlock, TextColumn
from workbench.experiments.inference.baseline import replace_documents
from workbench.experiments.inference.occlusion import OcclusionScorer
from workbench.preprocessing.text.tokenization import WORD_WITH_SEPARATOR_PATTERN

_GROUP_COUNT = 16  # the number of times that a row is scored in each round of the search
_RETAINED_GROUP_COUNT = 4

# Takes the indices of some rows and a mask of the items to delete, and returns those rows without them.
type _ItemDeleter = Callable[[Array, Array], Column]


def occlude_words(scorer: OcclusionScorer, column_index: int, row_indices: Array) -> pl.DataFrame:
    """Return the columns `row`, `word` and `contribution` for the words in `row_indices` of a text column.

    All occurrences of a word are deleted together, ignoring case. `word` is its first occurrence, as written.
    """
    column = scorer.columns[column_index]
    assert isinstance(column, TextColumn)
    pattern = r"\s*\S+" if column.is_stemmed else WORD_WITH_SEPARATOR_PATTERN
    token_lists = column.documents.gather(row_indices).str.extract_all(pattern)
    tokens = pl.DataFrame({"row": row_indices, "token": token_lists}).explode("token").drop_nulls()
    tokens = tokens.with_columns(word=pl.col("token").str.strip_chars())
    tokens = tokens.with_columns(key=pl.col("word").str.to_lowercase())
    words = tokens.unique(["row", "key"], keep="first", maintain_order=True).with_row_index("item")
    tokens = tokens.join(words.select("row", "key", "item"), ["row", "key"], maintain_order="left")
    token_items = tokens["item"].to_numpy()

    def delete_words(changed_rows: Array, is_deleted: Array) -> TextColumn:
        changed_tokens = tokens.select("row", "token", is_deleted=is_deleted[token_items])
        changed_tokens = changed_tokens.filter(pl.col("row").is_in(changed_rows))
        retained_token = pl.when("is_deleted").then(pl.lit(" ")).otherwise("token")
        documents = changed_tokens.group_by("row", maintain_order=True).agg(token=retained_token)
        return replace_documents(column, documents["token"].list.join(""))

    contributions = _search_items(scorer, column_index, words["row"].to_numpy(), delete_words)
    return words.select("row", "word", contribution=contributions)


def occlude_sparse_entries(scorer: OcclusionScorer, column_index: int) -> Array:
    """Return the contribution of each entry of the sparse block `scorer.columns[column_index]`, as a dense array."""
    column = scorer.columns[column_index]
    assert isinstance(column, NumericBlock)
    matrix = to_csr(column.values)

    def delete_entries(changed_rows: Array, is_deleted: Array) -> NumericBlock:
        values = replace_sparse_data(matrix, np.where(is_deleted, 0, matrix.data))[changed_rows]
        values.eliminate_zeros()
        return NumericBlock(column.names, values)

    entry_rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    contributions = _search_items(scorer, column_index, entry_rows, delete_entries)
    return np.asarray(replace_sparse_data(matrix, contributions).toarray())


def _search_items(scorer: OcclusionScorer, column_index: int, item_rows: Array, delete_items: _ItemDeleter) -> Array:
    """Return the decrease in its row's score when each item is deleted, or 0 if the search discards the item.

    `item_rows` has the row of each item, in ascending order. Each round divides a row's remaining items into groups,
    deletes one group at a time, and retains the groups with the largest decreases, until each group is one item.
    """
    row_count = len(scorer.output_weights)
    contributions = np.zeros(len(item_rows))
    items = np.arange(len(item_rows))
    while len(items):
        rows = item_rows[items]
        item_counts = np.bincount(rows)[rows]
        positions = np.arange(len(items)) - np.searchsorted(rows, rows)
        groups = positions * _GROUP_COUNT // item_counts
        decreases = np.full((row_count, _GROUP_COUNT), -np.inf)
        for group in np.unique(groups):
            is_deleted = np.zeros(len(item_rows), bool)
            is_deleted[items[groups == group]] = True
            changed_rows = np.unique(item_rows[is_deleted])
            replacement = delete_items(changed_rows, is_deleted)
            decreases[changed_rows, group] = scorer.compute_decreases(changed_rows, {column_index: replacement})
        is_final = item_counts <= _GROUP_COUNT
        contributions[items[is_final]] = decreases[rows, groups][is_final]
        # Rounding keeps tied groups in order, whatever the floating-point error in a batch.
        group_ranks = np.argsort(-decreases.round(9), axis=1, kind="stable").argsort(axis=1)
        items = items[~is_final & (group_ranks[rows, groups] < _RETAINED_GROUP_COUNT)]
    return contributions
