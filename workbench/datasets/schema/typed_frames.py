"""Conversion of frames with typed columns, as from Parquet, JSON or Python, to a `RawTable`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from workbench.core.columns import Role
from workbench.core.system.limits import COLUMN_LIMIT
from workbench.datasets.schema.raw_table import ChunkSource, RawTable


def build_table_from_declared_types(frame: pl.DataFrame) -> RawTable:
    """Convert `frame`, whose types were declared by its author, so that its numeric and string types also count."""
    table = build_table_from_inferred_types(frame)
    columns = list(_flatten_structs(frame))
    numeric_roles = {column.name: Role.NUMBER for column in columns if column.dtype.is_numeric()}
    string_columns = frozenset(column.name for column in columns if column.dtype == pl.String)
    return replace(table, declared_roles={**numeric_roles, **table.declared_roles}, string_columns=string_columns)


def build_table_from_inferred_types(frame: pl.DataFrame) -> RawTable:
    """Convert `frame`, whose types a parser inferred, so that only its categorical and temporal types count."""
    columns = list(_flatten_structs(frame))
    COLUMN_LIMIT.enforce(len(columns), "the table has", "data.source")
    supported_columns = []
    declared_roles = {}
    unsupported_columns = {}
    for column in columns:
        result = _cast_to_supported_type(column)
        if isinstance(result, str):
            unsupported_columns[column.name] = result
            continue
        supported_columns.append(result)
        if isinstance(column.dtype, pl.Categorical | pl.Enum):
            declared_roles[column.name] = Role.CATEGORY
        elif column.dtype.is_temporal():
            declared_roles[column.name] = Role.DATE if result.dtype == pl.Datetime else Role.NUMBER
    category_orders = {
        column.name: tuple(column.dtype.categories) for column in columns if isinstance(column.dtype, pl.Enum)
    }
    return RawTable(
        pl.DataFrame(supported_columns),
        declared_roles,
        unsupported_columns=unsupported_columns,
        category_orders=category_orders,
    )


def _flatten_structs(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Yield `columns`, with each field of a struct as a column called `parent.child`."""
    for column in columns:
        if isinstance(column.dtype, pl.Struct) and column.dtype.fields:
            yield from _flatten_structs(field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
        else:
            yield column


def _cast_to_supported_type(column: pl.Series) -> pl.Series | str:
    """Return `column` in a dtype that `RawTable` supports, or else a description of its unsupported content."""
    match column.dtype:
        case pl.Datetime():
            return column.dt.cast_time_unit("us")
        case pl.Date():
            return column.cast(pl.Datetime("us"))
        case pl.Duration() | pl.Time():
            durations = column.cast(pl.Duration("ns")) if column.dtype == pl.Time else column
            return pl.Series(column.name, durations.dt.total_microseconds().to_numpy() / 1e6, nan_to_null=True)
        case pl.List(inner=inner) | pl.Array(inner=inner) if inner.is_nested() or inner.is_float():
            return "lists of measurements or records"
        case pl.Struct():
            return "empty records"
        case dtype if dtype.is_numeric():
            return column
    try:
        return column.cast(pl.List(pl.String) if isinstance(column.dtype, pl.List | pl.Array) else pl.String)
    except pl.exceptions.PolarsError:
        return "binary data, or other values that are neither text nor numbers"


def unify_chunk_schemas(iter_chunks: ChunkSource) -> ChunkSource:
    """Return the chunks of `iter_chunks` with the union of their columns, each cast to its supertype."""
    schema_frame = pl.DataFrame()
    declared_roles: dict[str, Role] = {}
    unsupported_columns: dict[str, str] = {}
    for chunk in iter_chunks():
        dtypes = {column.name: column.dtype if column.count() else pl.Null() for column in chunk.frame}
        schema_frame = pl.concat([schema_frame, pl.DataFrame(schema=dtypes)], how="diagonal_relaxed")
        declared_roles.update(chunk.declared_roles)
        unsupported_columns.update(chunk.unsupported_columns)
    schema = {
        name: pl.String() if dtype == pl.Null else dtype
        for name, dtype in schema_frame.schema.items()
        if name not in unsupported_columns
    }

    def cast_column(frame: pl.DataFrame, name: str) -> pl.Series:
        if name not in frame.columns or not frame[name].count():
            return pl.Series(name, dtype=schema[name]).extend_constant(None, len(frame))
        return pl.concat([pl.DataFrame(schema={name: schema[name]}), frame[[name]]], how="vertical_relaxed")[name]

    def iter_unified_chunks() -> Iterator[RawTable]:
        for chunk in iter_chunks():
            frame = pl.DataFrame([cast_column(chunk.frame, name) for name in schema])
            yield RawTable(frame, declared_roles, unsupported_columns=unsupported_columns)

    return iter_unified_chunks
