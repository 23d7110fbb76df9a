"""Conversion of an in-memory frame, array or list of texts, with its labels, to a `RawTable`."""

import secrets
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from workbench.core.arrays import compute_digest, is_sparse, to_csr
from workbench.core.columns import NumericBlock, Role, TextColumn
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.system.limits import FEATURE_LIMIT
from workbench.datasets.frame_registry import RegisteredFrame, register_frame
from workbench.datasets.in_memory.alignment import check_alignment, is_default_index
from workbench.datasets.in_memory.conversion import format_column_name, is_pandas, to_series
from workbench.datasets.schema.column_parsing import cast_to_string
from workbench.datasets.schema.name_heuristics import is_explicit_id_name
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.typed_frames import build_table_from_declared_types

type NameFactory = Callable[[int], Sequence[str]]  # from a column count to names, for data that has none


def copy_user_data(data: Any) -> Any:
    """Return a copy of `data` as a frame, a CSR matrix, a 2-D array or a list of texts, safe from later edits."""
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, pl.DataFrame):
        return data.clone()
    if is_pandas(data):
        return data.copy()
    if is_sparse(data) and data.ndim == 2:
        return to_csr(data.tocsr(copy=True))
    if isinstance(data, Mapping):
        return _convert_column_mapping(data)
    if isinstance(data, list | tuple):
        if data and all(isinstance(row, Mapping) for row in data):
            keys = dict.fromkeys(key for row in data for key in row)
            return _convert_column_mapping({key: [row.get(key) for row in data] for key in keys})
        return _convert_array(np.array(data, object))
    if hasattr(data, "__array__"):
        return _convert_array(np.array(data.filled(np.nan) if np.ma.is_masked(data) else data))
    raise InputError(f"this {type(data).__name__} is no frame, array or list of texts")


def _convert_column_mapping(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """Return a frame of `columns`, which maps each name to that column's values."""
    if not all(_is_column(values) for values in columns.values()):
        raise InputError("a dict holds a list for each column; for one row, put the dict in a list")
    if len({len(values) for values in columns.values()}) > 1:
        raise InputError("the columns of the dict differ in length")
    indexed_columns = [values for values in columns.values() if is_pandas(values, "Series")]
    for values in indexed_columns[1:]:
        check_alignment(indexed_columns[0], values, "the dict's columns")
    return pl.DataFrame([to_series(format_column_name(name), values) for name, values in columns.items()])


def _convert_array(array: np.ndarray) -> Any:
    """Return a structured `array` as a frame, a 2-D one unchanged, and a 1-D one of strings as a list."""
    if array.dtype.names:
        return _convert_column_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim == 2:
        return array
    if array.ndim == 1:
        texts = to_series("text", array)
        if texts.dtype == pl.String or not texts.count():
            return texts.cast(pl.String).fill_null("").to_list()
    expected = "rows of equal length, or texts" if array.ndim == 1 else f"2 dimensions, not {array.ndim}"
    raise InputError(f"an array or a list needs {expected}; for one column of numbers, use reshape(-1, 1)")


def _is_column(values: object) -> bool:
    """Return whether `values` is an ordered collection with one element for each row."""
    is_sized = isinstance(values, Collection | pl.Series | pl.DataFrame) and getattr(values, "ndim", 1) > 0
    return is_sized and not isinstance(values, str | bytes | Mapping | set | frozenset)


def get_column_names(user_data: Any) -> list[str]:
    """Return the column names of `user_data` if it is a frame, and an empty list for an array or a list."""
    if isinstance(user_data, pl.DataFrame) or is_pandas(user_data):
        return [format_column_name(column) for column in user_data.columns]
    return []


def get_row_count(user_data: Any) -> int:
    """Return the number of rows in `user_data`, a result of `copy_user_data`."""
    return len(user_data) if isinstance(user_data, list) else int(user_data.shape[0])


def build_raw_table(user_data: Any, name_factory: NameFactory | None = None) -> RawTable:
    """Convert `user_data`, a result of `copy_user_data`. `name_factory` names the columns of an array or a list."""
    if not get_row_count(user_data):
        raise InputError("the data has no rows")
    if isinstance(user_data, list):
        name = name_factory(1)[0] if name_factory else "text"
        return RawTable(pl.DataFrame({name: user_data}), {name: Role.TEXT})
    column_count = user_data.shape[1]
    if not column_count:
        raise InputError("the data has no columns")
    FEATURE_LIMIT.enforce(column_count, "the data has")
    names = get_column_names(user_data) or (name_factory or _build_default_names)(column_count)
    duplicate_names = [name for name, count in Counter(names).items() if count > 1]
    if duplicate_names:
        raise InputError(f"two columns are called {format_truncated_list(duplicate_names)}; rename one")
    if is_sparse(user_data):
        return _build_sparse_table(user_data, names)

    index_columns = []
    ids = None
    if is_pandas(user_data):
        columns = [column for _, column in user_data.items()]
        index_columns = _get_index_columns(user_data)
        if not any(map(is_explicit_id_name, names)):
            ids = _get_index_ids(user_data)
    elif isinstance(user_data, pl.DataFrame):
        columns = user_data.get_columns()
    else:
        columns = list(user_data.T)
    frame = pl.DataFrame([*index_columns, *map(to_series, names, columns, strict=True)])
    return replace(_drop_inferable_types(build_table_from_declared_types(frame)), ids=ids)


def _build_default_names(column_count: int) -> list[str]:
    return [f"x{index}" for index in range(column_count)]


def _build_sparse_table(matrix: Any, names: Sequence[str]) -> RawTable:
    if matrix.dtype.kind not in "biuf" or not np.isfinite(matrix.data).all():
        raise InputError("a sparse array must hold real numbers, with no NaN or inf")
    values = matrix.astype(float)
    values.sum_duplicates()
    return RawTable(pl.DataFrame(), sparse_block=NumericBlock(tuple(names), values))


def _get_index_columns(frame: Any) -> list[pl.Series]:
    """Return the named index levels of the pandas `frame` as columns, except for those named like a column.

    An unnamed DatetimeIndex is the column `index`, so that autocorrelated rows can be split by time.
    """
    is_unnamed_time = frame.index.names == [None] and frame.index.dtype.kind == "M"
    level_names = ["index"] if is_unnamed_time else frame.index.names
    used_names = set(get_column_names(frame))
    columns = []
    for level, level_name in enumerate(level_names):
        name = format_column_name(level_name)
        if level_name is not None and name not in used_names:
            used_names.add(name)
            columns.append(to_series(name, frame.index.get_level_values(level).to_series()))
    return columns


def _drop_inferable_types(table: RawTable) -> RawTable:
    """Return `table` without the declared types that a CSV reader infers, since most frames come from one."""
    declared_roles = {name: role for name, role in table.declared_roles.items() if role != Role.NUMBER}
    string_columns = (table.frame[name] for name in table.string_columns)
    numeric_string_names = frozenset(
        series.name for series in string_columns if series.cast(pl.Float64, strict=False).count() == series.count()
    )
    return replace(table, declared_roles=declared_roles, string_columns=numeric_string_names)


def _get_index_ids(frame: Any) -> pl.Series | None:
    """Return the index of the pandas `frame` as row ids, or None if it has duplicates or is the default index."""
    if not frame.index.is_unique or is_default_index(frame.index):
        return None
    return pl.Series("id", list(map(format_column_name, frame.index)), pl.String)


def add_label_column(table: RawTable, row_count: int, labels: Any, name: str | None = None) -> tuple[RawTable, str]:
    """Return `table` with `labels` as its last column, and that column's name. It replaces a column of the same name.

    The name is `name`, or else the name of the series `labels`, or else a variant of `label` that `table` lacks.
    """
    labels = _flatten_labels(labels)
    name = name or _get_series_name(labels) or _make_unique_name("label", table)
    series = to_series(name, labels)
    if len(series) != row_count:
        raise InputError(f"there are {len(series):,} labels for {row_count:,} rows", "data.label")
    if series.dtype.is_float():
        series = cast_to_string(series)  # 1.0 is the class 1, also when it is stacked with a test file's strings
    label_table = build_table_from_declared_types(series.to_frame())
    if label_table.frame.width != 1:
        raise InputError("each row's label is a class, or a list of tags", "data.label")
    label_column = label_table.frame.to_series().alias(name)
    notes = table.notes
    if name in table.frame.columns and not _have_equal_values(table.frame[name], label_column):
        notes += (f"Column '{name}' is left out, since the labels have its name; rename the labels to keep it.",)
    other_columns = [column for column in table.frame if column.name != name]
    labeled_table = replace(
        table,
        frame=pl.DataFrame([*other_columns, label_column]),
        declared_roles={**table.declared_roles, name: Role.CATEGORY},
        category_orders={**table.category_orders, **label_table.category_orders},
        notes=notes,
    )
    return labeled_table, name


def _flatten_labels(labels: Any) -> Any:
    """Return `labels` with one element for each row. An indicator matrix becomes a list of tags for each row."""
    if is_sparse(labels):
        labels = labels.toarray()
    if not _is_column(labels):
        raise InputError(f"the labels are a list, an array or a series, not {type(labels).__name__}", "data.label")
    if len(getattr(labels, "shape", None) or ()) != 2:
        return labels
    matrix = np.asarray(labels)
    if matrix.shape[1] == 1:
        return matrix[:, 0]
    if not np.isin(matrix, (0, 1)).all():
        raise InputError("several columns of labels are tags, so each holds 0 or 1", "data.label")
    tags = get_column_names(labels) or list(map(str, range(matrix.shape[1])))
    return [[tags[index] for index in np.flatnonzero(row)] for row in matrix]


def _have_equal_values(first: pl.Series, second: pl.Series) -> bool:
    """Return whether `first` and `second` hold the same values, whatever their scalar types."""
    if first.dtype.is_nested() or second.dtype.is_nested():
        return first.equals(second)
    return cast_to_string(first).equals(cast_to_string(second))


def add_row_values(table: RawTable, row_count: int, values: Any, option_key: str) -> tuple[RawTable, str]:
    """Return `table` with `values`, one for each row, as a new first column; and that column's name.

    If `values` is a series that equals the column of its name, that column is used, so that it is not also a feature.
    """
    name = _get_series_name(values) or option_key.rpartition(".")[2]
    series = to_series(name, values)
    if len(series) != row_count:
        raise InputError(f"there are {len(series):,} values for {row_count:,} rows", option_key)
    frame = build_table_from_declared_types(series.to_frame()).frame
    if frame.columns != [name]:
        raise InputError("each row's value must be a number or a string", option_key)
    column = frame.to_series()
    if name in table.frame.columns and table.frame[name].equals(column):
        return table, name
    name = _make_unique_name(name, table)
    return replace(table, frame=pl.DataFrame([column.alias(name), *table.frame])), name


def _get_series_name(values: Any) -> str:
    """Return the name of `values` if it is a series with a string name, and otherwise an empty string."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) else ""


def _make_unique_name(name: str, table: RawTable) -> str:
    """Append underscores to `name` until it differs from every column name of `table`, ignoring case."""
    while name.casefold() in map(str.casefold, table.frame.columns):
        name += "_"
    return name


def register_table(table: RawTable, user_data: Any, label_values: tuple[Any, ...] = ()) -> RegisteredFrame:
    """Register `table` and `user_data` under a hash of their content, which is equal in every process."""
    user_dtypes = list(map(str, getattr(user_data, "dtypes", ())))
    schema = (type(user_data).__name__, user_dtypes, table.declared_roles, table.frame.schema)
    columns = table.frame.get_columns()
    if table.ids is not None:
        columns.append(table.ids)
    sparse_fingerprint = table.sparse_block and table.sparse_block.fingerprint
    nonce = secrets.token_hex() if table.unsupported_columns else ""  # a Pipeline may use columns that are not hashed
    components = [schema, *map(_compute_series_digest, columns), sparse_fingerprint, nonce]
    if table.category_orders:
        components.append(repr(table.category_orders))
    if table.notes:
        components.append(repr(table.notes))
    if label_values:
        components.append(repr(label_values))  # True and "true" are equal in the table, but not to an estimator
    return register_frame(compute_digest(*components), table, user_data, label_values)


def _compute_series_digest(series: pl.Series) -> str:
    if isinstance(series.dtype, pl.List):
        return compute_digest(series.to_list())
    is_missing = series.is_null().to_numpy()
    if series.dtype.is_float() or series.dtype in (pl.Int64, pl.Datetime):
        return compute_digest(series.to_physical().fill_null(0).to_numpy(), is_missing)
    return compute_digest(TextColumn(series.name, series.cast(pl.String).fill_null("")).fingerprint, is_missing)
