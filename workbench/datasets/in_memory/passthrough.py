"""The input of a scikit-learn Pipeline: the user's original rows, or else a frame of the parsed columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, hstack, is_sparse, to_csr
from workbench.core.columns import (
    CategoricalColumn,
    Column,
    DatetimeColumn,
    NumericBlock,
    Role,
    TextColumn,
    convert_to_series,
)
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.pipeline import InputSpec, build_inputs
from workbench.core.progress import Progress
from workbench.datasets.base import Reader
from workbench.datasets.frame_registry import get_registered_frame, is_frame_source
from workbench.datasets.in_memory import get_column_names, get_row_count
from workbench.datasets.in_memory.conversion import is_pandas, to_pandas
from workbench.datasets.readers.dataframe import FrameReader
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader
from workbench.datasets.schema.stacking import stack_tables

ROW_INDEX_COLUMN = "index of the original row"  # links a row of a RawTable to the same row of the user's object
_EXCLUDED_ROLES = (Role.IGNORED, Role.ID, Role.GROUP, Role.FOLD, Role.WEIGHT)


@dataclass(frozen=True, eq=False)
class RawRows:
    """A lazy selection of rows from the user's object, which substitutes for a feature matrix."""

    user_data: Any
    row_indices: Array

    @classmethod
    def from_user_data(cls, user_data: Any) -> Self:
        """Return a selection of all rows of `user_data`."""
        return cls(user_data, np.arange(get_row_count(user_data)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_indices), 1

    def __getitem__(self, indices: Array | slice) -> Self:
        return replace(self, row_indices=self.row_indices[indices])

    def to_estimator_input(self, as_texts: bool) -> Any:
        """Return the selected rows in the type of `user_data`. With `as_texts`, a single column becomes a list."""
        if isinstance(self.user_data, list):
            return [self.user_data[index] for index in self.row_indices]
        rows = self.user_data.take(self.row_indices) if is_pandas(self.user_data) else self.user_data[self.row_indices]
        if as_texts and len(get_column_names(rows)) == 1:
            return [text if isinstance(text, str) else "" for text in rows[rows.columns[0]]]
        return rows


@dataclass(frozen=True, eq=False)
class PassthroughEncoder:
    """An encoder that puts parsed columns into the container type of the training data."""

    inputs: dict[str, InputSpec]
    template: Any = None  # the user's training object without its rows; None if the data came from a file

    @property
    def features(self) -> FeatureList:
        return FeatureList.from_names((), FeatureKind.NUMERIC)

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> tuple[Column, ...]:
        """Return the columns in `inputs`, from `frame` or else from `sparse_block`."""
        if sparse_block and not frame.width:
            return (NumericBlock(tuple(self.inputs), sparse_block.select_columns(list(self.inputs))),)
        return tuple(_build_column(frame[name], input_spec.kind) for name, input_spec in self.inputs.items())

    def transform(self, columns: Sequence[Column]) -> RawRows:
        """Return `columns` in the container type of `template`."""
        return RawRows.from_user_data(self._build_container(columns))

    def _build_container(self, columns: Sequence[Column]) -> Any:
        if all(input_spec.kind == "sparse" for input_spec in self.inputs.values()):
            return to_csr(hstack([column.values for column in columns if isinstance(column, NumericBlock)]))
        frame = pl.DataFrame([series for column in columns for series in _to_typed_series(column)])[list(self.inputs)]
        if self.template is None:
            return to_pandas(frame) if find_spec("pandas") else frame
        if isinstance(self.template, list):
            return frame.to_series().to_list()
        names = get_column_names(self.template)
        if not names:
            return frame.to_numpy()
        for name, column_key in zip(names, self.template.columns, strict=True):
            is_boolean = str(self.template[column_key].dtype).lower().startswith("bool")
            if is_boolean and frame[name].dtype == pl.String:
                frame = frame.with_columns(pl.col(name).str.to_lowercase().is_in(["true", "1"]))
        if isinstance(self.template, pl.DataFrame):
            return frame.cast(self.template.schema, strict=False)
        return to_pandas(frame).set_axis(self.template.columns, axis=1)

    def build_row_index_encoder(self, user_data: Any) -> RowIndexEncoder | None:
        """Return an encoder that passes `user_data` through unparsed, or None unless it is a frame like `template`."""
        names = get_column_names(user_data)
        if type(user_data) is not type(self.template) or not names:
            return None
        key_by_name = dict(zip(names, user_data.columns, strict=True))
        missing_names = [name for name in self.inputs if name not in key_by_name]
        if missing_names:
            problem = f"the frame lacks the columns {format_truncated_list(missing_names)}"
            raise InputError(f"{problem}; it has {format_truncated_list(key_by_name)}")
        input_frame = user_data[[key_by_name[name] for name in self.inputs]]
        return RowIndexEncoder({ROW_INDEX_COLUMN: InputSpec("number")}, input_frame)


@dataclass(frozen=True, eq=False)
class RowIndexEncoder(PassthroughEncoder):
    """An encoder whose one input is a row index into `template`, which holds the rows to predict."""

    def transform(self, columns: Sequence[Column]) -> RawRows:
        (row_indices,) = _to_typed_series(columns[0])
        return RawRows(self.template, row_indices.to_numpy().astype(int))


def build_passthrough_input(reader: Reader, dataset: Dataset, progress: Progress) -> tuple[PassthroughEncoder, RawRows]:
    """Return the encoder for new rows, and all rows of `dataset` as a Pipeline receives them."""
    if isinstance(reader, FrameReader) and _has_uniform_user_data(reader):
        return _build_original_input(reader, dataset, progress)
    inputs = build_inputs(dataset.columns)
    ordered_inputs = {schema.name: inputs[schema.name] for schema in dataset.column_schemas if schema.name in inputs}
    encoder = PassthroughEncoder(ordered_inputs | inputs)
    return encoder, encoder.transform(dataset.columns)


def get_excluded_columns(dataset: Dataset) -> list[str]:
    """Return the columns of `dataset` that a Pipeline does not receive because of an inferred role."""
    return [schema.name for schema in dataset.column_schemas if schema.is_inferred and schema.role in _EXCLUDED_ROLES]


def _build_original_input(
    reader: FrameReader, dataset: Dataset, progress: Progress
) -> tuple[PassthroughEncoder, RawRows]:
    """Return the encoder and the rows for in-memory data, which a Pipeline receives unparsed."""
    table, row_indices = _locate_source_rows(reader, dataset, progress)
    excluded_names = {schema.name for schema in dataset.column_schemas if schema.role in _EXCLUDED_ROLES}
    excluded_names.update(reader.find_label_columns(table))
    sources = [reader.source]
    if reader.test and dataset.is_test is not None:
        sources.append(reader.test)
    user_data = _concatenate_user_data([get_registered_frame(source).user_data for source in sources], excluded_names)

    inputs = build_inputs(dataset.columns)
    names = get_column_names(user_data)
    if names:
        inputs = {name: _build_input_spec(table.dtypes.get(name, pl.String())) for name in names}
    elif isinstance(user_data, np.ndarray):
        names = [schema.name for schema in dataset.column_schemas if schema.name not in excluded_names]
        inputs = {name: inputs.get(name, InputSpec("number")) for name in names}
    template = RawRows(user_data, row_indices[:0]).to_estimator_input(as_texts=False)
    return PassthroughEncoder(inputs, template), RawRows(user_data, row_indices)


def _locate_source_rows(reader: TableReader, dataset: Dataset, progress: Progress) -> tuple[RawTable, Array]:
    """Return the stacked training and test tables of `reader`, and the index there of each row of `dataset`."""
    table = reader.read_nonempty_table(reader.get_paths()[0], progress)
    label_columns = reader.find_label_columns(table)
    if reader.test_path and dataset.is_test is not None:
        test_table = reader.with_detected_format(table).read_nonempty_table(reader.test_path, progress)
        table = stack_tables(table, test_table)
    labels, row_indices, _ = reader.read_labels(table, label_columns)
    if dataset.invalid_time_indices is not None:
        valid_indices = np.setdiff1d(np.arange(len(row_indices)), dataset.invalid_time_indices)
        row_indices = row_indices[valid_indices]
        labels = replace(labels, indicator_matrix=labels.indicator_matrix[valid_indices])
    label_strings = labels.to_series(";")
    corrections = dataset.corrections
    if corrections and corrections.row_indices.max() < len(row_indices):
        retained_indices = np.setdiff1d(np.arange(len(row_indices)), corrections.dropped_indices)
        row_indices = row_indices[retained_indices]
        label_strings = corrections.apply_to(labels).to_series(";").gather(retained_indices)
    if not label_strings.equals(dataset.labels.to_series(";")):
        raise InputError(f"{reader.title} has changed since this run, and a Pipeline needs its raw columns")
    return table, row_indices


def _has_uniform_user_data(reader: FrameReader) -> bool:
    """Return whether the test set of `reader`, if any, is in memory and has the same type as the training data."""
    if not reader.test:
        return True
    if not is_frame_source(reader.test):
        return False
    test_data = get_registered_frame(reader.test, "data.test").user_data
    return type(test_data) is type(get_registered_frame(reader.source).user_data)


def _concatenate_user_data(containers: Sequence[Any], excluded_names: set[str]) -> Any:
    """Return the rows of all `containers`, which have one type, without the columns in `excluded_names`."""
    first = containers[0]
    if isinstance(first, list):
        return [text for texts in containers for text in texts]
    if is_sparse(first):
        return to_csr(scipy.sparse.vstack(containers))
    if isinstance(first, np.ndarray):
        return np.vstack(containers)[:, [f"x{index}" not in excluded_names for index in range(first.shape[1])]]
    keys = [key for key, name in zip(first.columns, get_column_names(first), strict=True) if name not in excluded_names]
    frames = [frame[keys] for frame in containers]
    if isinstance(first, pl.DataFrame):
        return pl.concat(frames, how="vertical_relaxed")
    import pandas as pd

    return pd.concat(frames)


def _build_input_spec(dtype: pl.DataType) -> InputSpec:
    if dtype.is_numeric():
        return InputSpec("number")
    return InputSpec("date" if dtype.is_temporal() else "text")


def _build_column(series: pl.Series, kind: str) -> Column:
    """Return the parsed `series` as the column type for the `InputSpec.kind` value `kind`."""
    if kind == "category":
        return CategoricalColumn.from_series(series.name, series)
    if kind == "date":
        return DatetimeColumn.from_series(series.name, series)
    if kind == "text":
        return TextColumn(series.name, series)
    return NumericBlock((series.name,), series.cast(pl.Float64).to_numpy()[:, None])


def _to_typed_series(column: Column) -> list[pl.Series]:
    """Return one series for each name in `column`, with dates as timestamps and missing numbers as NaN."""
    if isinstance(column, DatetimeColumn):
        return [column.to_datetime_series()]
    return convert_to_series(column, nan_to_null=False)
