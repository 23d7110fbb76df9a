"""The layouts in which one JSON value holds a whole table, as `pandas.DataFrame.to_json` writes them."""

from collections.abc import Collection, Iterable
from typing import Any

type Record = dict[str, Any]


def extract_records(document: Record) -> tuple[list[Record], list[str]]:
    """Return the rows of `document`, and its row index if it has one. Any other object is a single row."""
    keys = document.keys()
    values = list(document.values())
    if keys == {"schema", "data"} and _is_list_of(document["data"], dict):
        return document["data"], []
    if keys - {"index"} == {"columns", "data"} and _is_list_of(document["data"], list):
        names = list(map(str, document["columns"]))
        return _build_records(names, document["data"]), list(map(str, document.get("index", [])))
    if len(values) == 1 and _is_list_of(values[0], dict):
        return values[0], []
    if _is_list_of(values, list) and len(set(map(len, values))) == 1:
        return _build_records(keys, zip(*values, strict=True)), []
    if _is_list_of(values, dict) and all(value.keys() == values[0].keys() for value in values):
        return _extract_indexed_records(document)
    return [document], []


def build_numbered_records(rows: list[Any]) -> list[Record]:
    """Return `rows`, pandas' `values` layout, as records whose keys are those of a CSV file without a header."""
    if not _is_list_of(rows, list) or len(set(map(len, rows))) > 1:
        raise ValueError("its rows are not arrays of equal length")
    names = [f"column{index + 1}" for index in range(len(rows[0]))]
    return _build_records(names, rows)


def _is_list_of(values: Any, item_type: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, item_type) for value in values)


def _build_records(names: Collection[str], rows: Iterable[Iterable[Any]]) -> list[Record]:
    if len(set(names)) < len(names):
        raise ValueError("its column names are not unique")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _extract_indexed_records(document: dict[str, Record]) -> tuple[list[Record], list[str]]:
    """Return the rows and index of `document`, whose outer keys are column names unless they look like an index."""
    outer_records = list(document.values())
    inner_keys = list(outer_records[0])
    transposed_records = [{name: column[key] for name, column in document.items()} for key in inner_keys]
    has_numbered_rows = all(map(str.isdigit, document)) and not all(map(str.isdigit, inner_keys))
    if has_numbered_rows or (_has_mixed_types(outer_records) and not _has_mixed_types(transposed_records)):
        return outer_records, list(document)
    return transposed_records, inner_keys


def _has_mixed_types(records: Iterable[Record]) -> bool:
    """Return whether any of `records` holds both strings and other values."""
    for record in records:
        is_string = {isinstance(value, str) for value in record.values() if value is not None}
        if len(is_string) > 1:
            return True
    return False
