"""Conversion between Python's containers and polars. pandas objects are detected without importing pandas."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from workbench.core.errors import InputError

_COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)


def is_pandas(value: object, class_name: str = "DataFrame") -> bool:
    """Return whether `value` is an instance of the pandas class `class_name`."""
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], class_name))


def format_column_name(column_key: object) -> str:
    """Return `column_key` as a string. The levels of a MultiIndex are joined by dots, like the fields of a struct."""
    if isinstance(column_key, tuple):
        return ".".join(filter(None, map(str, column_key)))
    return str(column_key)


def to_series(name: str, values: Any) -> pl.Series:
    """Convert the series, array or list `values` to a polars series called `name`.

    The conversion from pandas in polars itself needs pyarrow, and rejects a column of mixed objects.
    """
    if isinstance(values, pl.Series):
        return _convert_objects(name, values.to_list()) if values.dtype == pl.Object else values.alias(name)
    if is_pandas(values, "Series"):
        return _convert_pandas_series(name, values)
    if not isinstance(values, np.ndarray):
        return _convert_objects(name, list(values))
    if values.dtype.kind in "OSUT":
        return _convert_objects(name, values.tolist())
    if values.dtype.kind in "Mm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind == "f":
        return pl.Series(name, values.astype(float), nan_to_null=True)
    if values.dtype.kind not in "biu":
        raise InputError(f"'{name}' holds {values.dtype} values, which cannot be learned from")
    return pl.Series(name, values.astype(values.dtype.newbyteorder("=")))


def _convert_pandas_series(name: str, series: Any) -> pl.Series:
    """Convert the pandas `series`, retaining its categorical type or named time zone."""
    if series.dtype.name == "category":
        categories = list(map(str, to_series(name, series.cat.categories.to_series()).cast(pl.String)))
        dtype = pl.Enum(list(dict.fromkeys(categories))) if series.cat.ordered else pl.Categorical()
        codes = series.cat.codes.to_numpy(np.int64)  # -1, for a missing value, selects the trailing None
        return pl.Series(name, [*categories, None], pl.String).gather(codes).cast(dtype)
    zone_name = _get_zone_name(getattr(series.dtype, "tz", None))
    if zone_name:
        instants = to_series(name, series.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(zone_name)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return to_series(name, series.to_numpy())
    return to_series(name, series.astype(object).where(series.notna(), None).to_numpy())


def _convert_objects(name: str, objects: Sequence[Any]) -> pl.Series:
    """Return the Python `objects` as a series of their common type, or else as strings."""
    if set(map(type, objects)) <= {str, type(None)}:
        with suppress(UnicodeError):
            return pl.Series(name, objects, pl.String)
    values = list(map(_normalize_value, objects))
    types = {type(value) for value in values if value is not None}
    are_datetimes = bool(types) and all(issubclass(value_type, datetime) for value_type in types)
    if are_datetimes and any(value and value.tzinfo for value in values):
        return _convert_aware_timestamps(name, values)
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if types and all(issubclass(value_type, date) for value_type in types):
            return pl.Series(name, [value and _to_naive_datetime(value) for value in values], pl.Datetime("us"))
        if types == {int, float}:
            return pl.Series(name, [None if value is None else float(value) for value in values])
        if len(types) == 1 and not types & {str, bytes}:
            series = pl.Series(name, values)
            if series.dtype != pl.Object:
                return series
    if list in types and types <= {list, str}:  # lists of tags, where a single tag may be a bare string
        tag_lists = ([value] if isinstance(value, str) else value for value in values)
        return pl.Series(name, [tags and list(map(_to_valid_string, tags)) for tags in tag_lists], pl.List(pl.String))
    return pl.Series(name, list(map(_to_valid_string, values)), pl.String)


def _get_zone_name(zone: tzinfo | None) -> str | None:
    """Return the IANA name of `zone`, or None if it has none, as for a fixed offset."""
    if zone is UTC:
        return "UTC"
    return zone.key if isinstance(zone, ZoneInfo) else None


def _convert_aware_timestamps(name: str, timestamps: Sequence[datetime | None]) -> pl.Series:
    """Return `timestamps` in their common named zone, or else as ISO 8601 text, since polars has no fixed offsets."""
    zone_names = {_get_zone_name(timestamp.tzinfo) for timestamp in timestamps if timestamp}
    texts = pl.Series(name, [timestamp.isoformat() if timestamp else None for timestamp in timestamps], pl.String)
    zone_name = zone_names.pop()
    if zone_names or zone_name is None:
        return texts
    return texts.str.to_datetime("%+", time_unit="us", time_zone=zone_name)


def _normalize_value(value: Any) -> Any:
    """Return `value` as a Python scalar or list, with None for NaN, NA and NaT."""
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, _COLLECTION_TYPES):
        return list(map(_normalize_value, value))
    if isinstance(value, np.generic):
        value = value.item()
    is_missing = type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Real) and value != value)
    return None if is_missing else value


def _to_naive_datetime(value: date) -> datetime:
    return datetime.combine(value, value.time() if isinstance(value, datetime) else time())


def _to_valid_string(value: object) -> str | None:
    """Return `value` as a string that is valid UTF-8, replacing invalid bytes and lone surrogates."""
    if value is None:
        return None
    encoded = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return encoded.decode(errors="replace")


def get_distinct_values(values: Any) -> tuple[Any, ...]:
    """Return the distinct non-missing scalars in the column `values`, as Python objects in order of appearance."""
    objects = values.to_list() if isinstance(values, pl.Series) else np.asarray(values, object).ravel()
    scalars = (value for value in map(_normalize_value, objects) if isinstance(value, str | int | float))
    return tuple(dict.fromkeys(scalars))


def to_pandas(frame: pl.DataFrame) -> Any:
    """Convert `frame` to pandas through NumPy, since pyarrow may not be installed."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})
