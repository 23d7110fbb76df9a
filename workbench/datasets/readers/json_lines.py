"""The reader for JSON Lines and JSON."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.limits import COLUMN_LIMIT, NESTING_LIMIT, check_dense_size
from workbench.datasets.files import (
    get_format_suffix,
    has_multiple_chunks,
    open_text_chunks,
    read_head,
    read_text,
    translate_read_errors,
)
from workbench.datasets.readers.json_layouts import build_numbered_records, extract_records
from workbench.datasets.schema.name_heuristics import find_label_column
from workbench.datasets.schema.raw_table import ChunkSource, RawTable
from workbench.datasets.schema.reader import TableReader
from workbench.datasets.schema.typed_frames import build_table_from_inferred_types, unify_chunk_schemas

_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_MULTIPLE_OBJECTS = re.compile(r"\s*\{[^\n]*\}[ \t]*\n\s*\{")
_ARRAY_OF_ARRAYS = re.compile(r"\s*\[\s*\[")
_KEY_SAMPLE_BYTES = 2_000_000


@dataclass(frozen=True, kw_only=True)
class JsonReader(TableReader):
    """One JSON object per line, an array of objects, or a table in one of pandas' layouts."""

    name: ClassVar[str] = "jsonl"

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return path.is_file() and get_format_suffix(path) in (".jsonl", ".ndjson", ".json")

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        text = read_text(path, progress)
        if get_format_suffix(path) == ".json" and text.lstrip().startswith("{"):
            return _parse_single_object(text, path) or _parse_records(text, path)
        if _ARRAY_OF_ARRAYS.match(text):
            return _parse_row_arrays(text, path)
        return _parse_records(text, path)

    def open_chunks(self, progress: Progress) -> ChunkSource:
        path = self.path
        if not has_multiple_chunks(path) or read_head(path).lstrip().startswith("["):
            return super().open_chunks(progress)
        iter_text_chunks = open_text_chunks(path, progress)
        if get_format_suffix(path) == ".json" and not _MULTIPLE_OBJECTS.match(next(iter_text_chunks())):
            return super().open_chunks(progress)

        def iter_tables() -> Iterator[RawTable]:
            line_offset = 0
            for chunk in iter_text_chunks():
                if chunk.strip():
                    yield _parse_records(chunk, path, line_offset)
                line_offset += chunk.count("\n")

        return unify_chunk_schemas(iter_tables)


def _parse_single_object(text: str, path: Path) -> RawTable | None:
    """Return the table in `text`, or None if `text` is not a single JSON object."""
    if _MULTIPLE_OBJECTS.match(text):
        return None
    _check_nesting(_remove_escapes(text.encode()), path)
    try:
        document = json.loads(text)
    except ValueError:
        return None
    with translate_read_errors("JSON", path):
        records, index = extract_records(document)
    table = _parse_records(json.dumps(records), path)
    is_range_index = index == [str(number) for number in range(len(index))]
    if is_range_index or len(set(index)) != len(table.frame):
        return table
    return replace(table, ids=pl.Series("id", index))


def _parse_row_arrays(text: str, path: Path) -> RawTable:
    """Return the table in `text`, a JSON array with one array for each row."""
    _check_nesting(_remove_escapes(text.encode()), path)
    with translate_read_errors("JSON", path):
        records = build_numbered_records(json.loads(text))
    return _parse_records(json.dumps(records), path)


def _parse_records(text: str, path: Path, line_offset: int = 0) -> RawTable:
    """Return the table in `text`, JSON Lines or an array of objects, which follows `line_offset` lines of `path`."""
    content = text.encode()
    _check_size_limits(content, path)
    is_array = text.lstrip().startswith("[")
    read_frame = pl.read_json if is_array else pl.read_ndjson
    with suppress(InputError), translate_read_errors("JSON Lines", path):
        return build_table_from_inferred_types(read_frame(io.BytesIO(content), infer_schema_length=None))
    if not is_array:
        _validate_lines(text, path, line_offset)
    with translate_read_errors("JSON Lines", path):
        records = json.loads(text) if is_array else [json.loads(line) for line in text.split("\n") if line.strip()]
        return _build_table_by_field(records)


def _build_table_by_field(records: list[dict[str, Any]]) -> RawTable:
    """Convert each field of `records` separately, since polars rejects all of them if one field has mixed types."""
    columns = []
    mixed_type_columns = {}
    keys = list(dict.fromkeys(key for record in records for key in record))
    label_key = find_label_column(keys)
    for key in keys:
        values = [record.get(key) for record in records]
        if key == label_key and any(isinstance(value, list) for value in values):
            # In multilabel data, a single label may be a scalar.
            values = [value if isinstance(value, list | None) else [value] for value in values]
        field_json = json.dumps([{key: value} for value in values], allow_nan=False)
        try:
            columns.append(pl.read_json(field_json.encode(), infer_schema_length=None).to_series())
        except pl.exceptions.PolarsError:
            mixed_type_columns[key] = "values of mixed types"
    table = build_table_from_inferred_types(pl.DataFrame(columns))
    return replace(table, unsupported_columns={**mixed_type_columns, **table.unsupported_columns})


def _remove_escapes(content: bytes) -> bytes:
    return content.replace(rb"\\", b"").replace(rb"\"", b"")


def _check_nesting(unescaped_content: bytes, path: Path) -> tuple[Array, Array]:
    """Enforce the nesting limit on `unescaped_content`. Return its structural brackets, and the depth after each."""
    characters = np.frombuffer(unescaped_content.translate(None, _NON_STRUCTURAL_BYTES), np.uint8)
    is_quote = characters == ord('"')
    is_in_string = is_quote | np.logical_xor.accumulate(is_quote)
    brackets = characters[~is_in_string]
    depths = np.cumsum(np.where(np.isin(brackets, list(b"[{")), 1, -1))
    NESTING_LIMIT.enforce(depths.max(initial=0), f"{path.name} needs flattening: it is nested to", "data.source")
    return brackets, depths


def _check_size_limits(content: bytes, path: Path) -> None:
    """Raise InputError if parsing `content` would exceed the nesting, column or memory limit.

    Polars' memory use is cubic in the nesting depth, and it allocates a cell for every key in every record.
    """
    unescaped_content = _remove_escapes(content)
    brackets, depths = _check_nesting(unescaped_content, path)
    outer_depth = 1 if content.lstrip().startswith(b"[") else 0
    record_count = int((depths[brackets == ord("}")] == outer_depth).sum())
    key_count = len(set(re.findall(rb'"([^"]*)"\s*:', unescaped_content[:_KEY_SAMPLE_BYTES])))
    COLUMN_LIMIT.enforce(key_count, f"the keys of {path.name} make at least", "data.source")
    check_dense_size(record_count, key_count, path.name, "data.source")


def _validate_lines(text: str, path: Path, line_offset: int) -> None:
    """Raise InputError for the first non-blank line of `text` that is not a JSON object."""
    for line_number, line in enumerate(text.split("\n"), line_offset + 1):
        try:
            # `parse_constant=int` rejects NaN and Infinity, which are not JSON.
            is_valid = not line.strip() or isinstance(json.loads(line, parse_constant=int), dict)
        except ValueError, RecursionError:
            is_valid = False
        if not is_valid:
            message = f"line {line_number:,} of {path.name} is not a JSON object; a missing value is null"
            raise InputError(message, "data.source")
