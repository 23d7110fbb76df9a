"""Concatenation of a training file and its test file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, to_csr
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, Role
from workbench.core.errors import InputError
from workbench.datasets.schema.column_matching import select_matching_columns
from workbench.datasets.schema.raw_table import RawTable, select_columns

_MIN_CHECKED_TEST_ROWS = 20
_MIN_UNUSABLE_FRACTION = 0.9
_MAX_TRAINING_MISSING_FRACTION = 0.5
_OUTLIER_MARGIN = 3  # in multiples of the training range
_MAX_NOTES = 10


@dataclass(frozen=True, eq=False)
class PartitionedTable:
    """The rows of a table and its test file. `training` and `test` retain the dtypes of their own files."""

    stacked: RawTable  # the labeled rows of both files
    row_indices: Array  # of `stacked`, among the rows of both files
    training: RawTable
    test: RawTable | None
    unlabeled: RawTable | None  # its `row_indices` are among the rows of both files


def select_labeled_rows(
    stacked: RawTable, training: RawTable, test: RawTable | None, row_indices: Array
) -> PartitionedTable:
    """Return the rows at `row_indices` of `stacked`, which holds the rows of `training` and then those of `test`."""
    labeled = stacked if len(row_indices) == len(stacked.frame) else stacked.take(row_indices)
    unlabeled = _select_unlabeled_rows(stacked, row_indices)
    if test is None:
        return PartitionedTable(labeled, row_indices, labeled, None, unlabeled)
    training_count = len(training.frame)
    training_indices = row_indices[row_indices < training_count]
    test_indices = row_indices[row_indices >= training_count] - training_count
    if not len(training_indices):
        raise InputError("no row of the training file has a class; choose the class column", "data.label")

    added_names = [name for name in stacked.frame.columns if name not in training.dtypes]  # the test file's weights
    training_frame = training.frame.hstack(select_columns(stacked.frame, added_names).head(training_count))
    training = replace(training, frame=training_frame, declared_roles=stacked.declared_roles).take(training_indices)

    weight_names = _get_weight_names(stacked)
    other_names = [name for name in training.dtypes if name not in weight_names]
    test_frame = select_matching_columns(test.frame, other_names, "the test file", None)
    test_frame = test_frame.hstack(select_columns(stacked.frame, weight_names).slice(training_count))
    test = replace(test, frame=test_frame).take(test_indices)
    if test.row_indices is None:
        test = replace(test, row_indices=test_indices)
    return PartitionedTable(labeled, row_indices, training, test, unlabeled)


def _select_unlabeled_rows(table: RawTable, labeled_indices: Array) -> RawTable | None:
    """Return the rows of `table` that are not at `labeled_indices`, or None if there are none."""
    if len(labeled_indices) == len(table.frame):
        return None
    row_indices = np.delete(np.arange(len(table.frame)), labeled_indices)
    return replace(table.take(row_indices), row_indices=row_indices)


def stack_tables(training: RawTable, test: RawTable) -> RawTable:
    """Return the rows of `training` followed by those of `test`, with columns matched by name."""
    weight_names = [*_get_weight_names(training), *_get_weight_names(test)]
    training = _add_default_weights(training, weight_names)
    test = _add_default_weights(test, weight_names)
    test_frame = select_matching_columns(test.frame, training.frame.columns, "the test file", "data.test")
    sparse_block = _stack_sparse_blocks(training.sparse_block, test.sparse_block)
    ids = None if training.ids is None or test.ids is None else pl.concat([training.ids, test.ids])
    frame = _stack_frames(training.frame, test_frame)
    return replace(training, frame=frame, sparse_block=sparse_block, ids=ids, row_indices=None)


def _get_weight_names(table: RawTable) -> list[str]:
    return [name for name, role in table.declared_roles.items() if role == Role.WEIGHT]


def _add_default_weights(table: RawTable, weight_names: Sequence[str]) -> RawTable:
    """Return `table` with a weight of 1 in each of `weight_names` that only the other file has."""
    missing_names = set(weight_names) - set(table.frame.columns)
    return replace(
        table,
        frame=table.frame.with_columns(pl.lit(1.0).alias(name) for name in missing_names),
        declared_roles={**table.declared_roles, **dict.fromkeys(weight_names, Role.WEIGHT)},
    )


def _stack_sparse_blocks(training: NumericBlock | None, test: NumericBlock | None) -> NumericBlock | None:
    """Return the rows of `training` and `test` in the column order of `training`, or None if neither is set."""
    if training is None and test is None:
        return None
    if training is None or test is None or sorted(training.names) != sorted(test.names):
        raise InputError("the test file's sparse columns are not those of the training file", "data.test")
    training_ranks = np.argsort(np.argsort(training.names))
    test_values = test.values[:, np.argsort(test.names)[training_ranks]]
    return NumericBlock(training.names, to_csr(scipy.sparse.vstack([training.values, test_values])))


def _stack_frames(training: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    """Concatenate `training` and `test`, which have the same column names but may differ in dtypes."""
    conversions = []
    for name, training_dtype, test_dtype in zip(training.columns, training.dtypes, test.dtypes, strict=True):
        if isinstance(training_dtype, pl.List) or isinstance(test_dtype, pl.List):
            conversions.append(pl.concat_list(name))  # one file may have a single tag in every row
        elif training_dtype != test_dtype and (training_dtype.is_temporal() or test_dtype.is_temporal()):
            conversions.append(pl.col(name).cast(pl.String))  # the time zones may differ
    return pl.concat([training.with_columns(conversions), test.with_columns(conversions)], how="vertical_relaxed")


def describe_unusable_test_columns(columns: Sequence[Column], training_count: int) -> list[str]:
    """Return a note for each feature that is missing or far out of range in nearly all test rows, unlike in training.

    The first `training_count` rows of `columns` are training rows, and the remainder are test rows.
    """
    notes = []
    for column in columns:
        is_missing = _compute_missing_mask(column)
        test_count = len(is_missing) - training_count
        if test_count < _MIN_CHECKED_TEST_ROWS:
            return []
        is_mostly_present = is_missing[:training_count].mean(axis=0) <= _MAX_TRAINING_MISSING_FRACTION
        counts_by_fault = {"missing": is_missing[training_count:].sum(axis=0)}
        if isinstance(column, NumericBlock):
            counts_by_fault["far outside its training range"] = _count_outliers(column.values, training_count)
        for fault, counts in counts_by_fault.items():
            for index in np.flatnonzero(is_mostly_present & (counts >= _MIN_UNUSABLE_FRACTION * test_count)):
                notes.append(f"Column '{column.names[index]}' is {fault} in {counts[index]:,} of {test_count:,} rows.")
    return notes[:_MAX_NOTES]


def _compute_missing_mask(column: Column) -> Array:
    """Return which values of the dense `column` are missing, with shape `(n_samples, len(column.names))`."""
    match column:
        case NumericBlock():
            is_missing = np.isnan(column.values)
        case CategoricalColumn():
            is_missing = column.codes < 0
        case DatetimeColumn():
            is_missing = np.isnan(column.seconds)
        case _:
            is_missing = (column.documents == "").to_numpy()
    return np.reshape(is_missing, (-1, len(column.names)))


def _count_outliers(values: Array, training_count: int) -> Array:
    """Return, for each column of `values`, the number of test values that are far outside the training range."""
    minimums = np.fmin.reduce(values[:training_count], axis=0)
    maximums = np.fmax.reduce(values[:training_count], axis=0)
    margins = _OUTLIER_MARGIN * (maximums - minimums)
    test_values = values[training_count:]
    is_outlier = (test_values < minimums - margins) | (test_values > maximums + margins)
    return np.asarray(is_outlier.sum(axis=0))


def append_rows(column: Column, parsed_frame: pl.DataFrame) -> Column:
    """Return `column` followed by its rows in `parsed_frame`, the output of `RowParser.parse`."""
    if isinstance(column, NumericBlock):
        new_values = select_columns(parsed_frame, list(column.names)).to_numpy(order="c")
        return replace(column, values=np.vstack([column.values, new_values]))
    series = parsed_frame[column.name]
    if isinstance(column, CategoricalColumn):
        return CategoricalColumn.from_series(column.name, pl.concat([column.to_series(), series]))
    if isinstance(column, DatetimeColumn):
        new_seconds = DatetimeColumn.from_series(column.name, series).seconds
        return replace(column, seconds=np.concatenate([column.seconds, new_seconds]))
    return replace(column, documents=pl.concat([column.documents, series.fill_null("").str.strip_chars()]))
