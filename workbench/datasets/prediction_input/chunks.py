"""The raw chunks of a file of rows to predict, with the column names that the model uses."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from workbench.core.arrays import is_sparse
from workbench.core.columns import Column, NumericBlock, Role, TextColumn, convert_to_series
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.pipeline import InputSpec
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.datasets.base import Reader
from workbench.datasets.files import get_format_suffix, open_text_chunks
from workbench.datasets.readers.csv import CsvReader
from workbench.datasets.readers.csv_dialect import align_chunks_to_records, find_delimiter_by_header
from workbench.datasets.readers.header_detection import HeaderedReader
from workbench.datasets.readers.matlab import MatlabReader
from workbench.datasets.readers.statistical import StatisticalFileReader
from workbench.datasets.readers.svmlight import SvmlightReader, build_sparse_matrix, parse_svmlight
from workbench.datasets.schema.column_matching import select_matching_columns
from workbench.datasets.schema.number_parsing import parse_numbers
from workbench.datasets.schema.number_syntax import is_numeric_string
from workbench.datasets.schema.raw_table import ChunkSource, RawTable
from workbench.datasets.schema.reader import TableReader
from workbench.datasets.schema.role_overrides import OTHER_COLUMNS

# A quoted record, an unquoted line, or a last line without a newline.
_SINGLE_COLUMN_RECORD = re.compile(r'"((?:[^"]|"")*+)"(?:\n|\Z)|([^\n]*)\n|([^\n]+)')


@dataclass(frozen=True)
class InputSchema(Stored, tag="layout"):
    """The columns of the training file, which identify those of a file without a header."""

    columns: tuple[str, ...]  # in file order; every column except the label, including unused ones
    label: str
    classes: tuple[str, ...]

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        column_names = tuple(schema.name for schema in dataset.column_schemas)
        return cls(column_names, dataset.labels.name, dataset.labels.classes)


type SchemaGetter = Callable[[], InputSchema]  # called only for a file without a header


def open_input_chunks(
    reader: Reader, inputs: Mapping[str, InputSpec], get_schema: SchemaGetter, progress: Progress
) -> ChunkSource:
    """Return the chunks of the source of `reader`. The values of a chunk's `metadata` are notes for the user."""
    names = list(inputs)
    is_single_text = [input_spec.kind for input_spec in inputs.values()] == ["text"]
    if is_single_text and isinstance(reader, CsvReader) and get_format_suffix(reader.path) == ".txt":
        return _open_text_lines(reader.path, names[0], progress)
    if isinstance(reader, StatisticalFileReader):
        reader = reader.with_inputs(inputs)
    if isinstance(reader, HeaderedReader):
        string_reader = replace(reader, categorical=OTHER_COLUMNS)  # an explicit type retains the raw strings
        return _open_table_chunks(string_reader, inputs, get_schema, progress)
    if isinstance(reader, TableReader) and not isinstance(reader, MatlabReader):
        iter_chunks = reader.open_chunks(progress)
    else:
        iter_chunks = partial(iter, [_read_single_chunk(reader, names, progress)])

    def name_text_column(chunk: RawTable) -> RawTable:
        """Rename the `text` column of a document format, which has no column names, to the model's input."""
        has_default_name = chunk.declared_roles.get("text") == Role.TEXT and names[0] not in chunk.frame.columns
        new_names = {"text": names[0]} if is_single_text and has_default_name else {}
        return replace(chunk, frame=chunk.frame.rename(new_names), metadata={})

    return lambda: map(name_text_column, iter_chunks())


def _open_text_lines(path: Path, name: str, progress: Progress) -> ChunkSource:
    """Return the lines of `path` as the documents of the column `name`."""
    iter_text_chunks = open_text_chunks(path, progress)
    metadata = {"lines": "Each line was taken as one document."}

    def iter_chunks() -> Iterator[RawTable]:
        for text in iter_text_chunks():
            yield RawTable(pl.DataFrame({name: text.removesuffix("\n").split("\n")}), metadata=metadata)

    return iter_chunks


def _read_single_chunk(reader: Reader, names: Sequence[str], progress: Progress) -> RawTable:
    """Read all rows of a format that cannot be read in chunks. `names` are the model's input columns."""
    if isinstance(reader, SvmlightReader):
        labels, entries = parse_svmlight(reader.path, progress)
        feature_indices = entries["index"].unique().sort().to_numpy()
        feature_names = tuple(f"x{index}" for index in feature_indices)
        matrix = build_sparse_matrix(entries, feature_indices, len(labels))
        return RawTable(pl.DataFrame(), sparse_block=NumericBlock(feature_names, matrix))
    if isinstance(reader, MatlabReader):
        matrix = reader.read_feature_matrix(len(names), progress)
        return _convert_to_raw_table([NumericBlock(tuple(names), matrix)], None)
    dataset = reader.read(progress)
    return _convert_to_raw_table(dataset.columns, dataset.ids)


def _open_table_chunks(
    reader: HeaderedReader, inputs: Mapping[str, InputSpec], get_schema: SchemaGetter, progress: Progress
) -> ChunkSource:
    """Return a table's chunks. Its first row is a header if it has the names in `inputs`, and data if it parses."""
    names = list(inputs)
    are_names_generated = all(name.removeprefix("column").isdigit() for name in names)  # training had no header
    if not are_names_generated:
        chunks = _open_chunks_with_header(reader, names, progress)
        if chunks:
            return _rename_chunk_columns(chunks, (), {})
    if len(names) == 1 and isinstance(reader, CsvReader):
        chunks = _open_single_column(reader.path, names[0], progress)
        if chunks:
            return chunks

    iter_chunks = replace(reader, header=False).open_chunks(progress)
    frame = next(iter_chunks()).frame
    first_row = [(value or "").strip() for value in frame.row(0)]
    has_only_inputs = len(first_row) == len(names)
    if has_only_inputs and (are_names_generated or any(map(_is_valid_value, first_row, inputs.values(), strict=True))):
        column_order = names
    elif are_names_generated:
        column_order = _match_generated_names(frame, get_schema(), reader.title)
    else:
        column_order = _match_training_columns(first_row, inputs, get_schema)
    if not column_order:
        return _rename_chunk_columns(reader.open_chunks(progress), (), {})
    note = f"{reader.title} has no header, so its columns were taken in order as {format_truncated_list(column_order)}."
    return _rename_chunk_columns(iter_chunks, column_order, {"order": note})


def _open_chunks_with_header(reader: HeaderedReader, names: list[str], progress: Progress) -> ChunkSource | None:
    """Return the chunks for the first delimiter with which the header has all of `names`, or None if there is none."""
    header_reader = replace(reader, header=True)
    candidates = [header_reader]
    if isinstance(header_reader, CsvReader):
        delimiter = find_delimiter_by_header(reader.path, names) if header_reader.separator == "auto" else None
        if delimiter:
            candidates.insert(0, replace(header_reader, separator=delimiter))
        if len(names) == 1:  # a single column has no delimiter to detect
            candidates.append(replace(header_reader, separator="comma"))
    for candidate in dict.fromkeys(candidates):
        with suppress(InputError):
            iter_chunks = candidate.open_chunks(progress)
            select_matching_columns(next(iter_chunks()).frame, names, reader.title, None)
            return iter_chunks
    return None


def _open_single_column(path: Path, name: str, progress: Progress) -> ChunkSource | None:
    """Return the records of `path` as one column, or None unless its first line is `name` alone.

    A comma is part of the value even if it is not quoted.
    """
    iter_text_chunks = open_text_chunks(path, progress)
    header = next(iter_text_chunks(), "").partition("\n")[0].strip(' "')
    if header.casefold() != name.casefold():
        return None

    def iter_chunks() -> Iterator[RawTable]:
        start_index = -1  # the header precedes row 0
        for content in align_chunks_to_records(map(str.encode, iter_text_chunks()), ","):
            records = _SINGLE_COLUMN_RECORD.findall(content.decode())
            values = [quoted.replace('""', '"') + line + last_line for quoted, line, last_line in records]
            series = pl.Series(header, values)
            row_indices = np.arange(start_index, start_index + len(series))
            is_data_row = (row_indices >= 0) & (series.str.strip_chars() != "").to_numpy()
            yield RawTable(series.filter(is_data_row).to_frame(), delimiter=",", row_indices=row_indices[is_data_row])
            start_index += len(series)

    return iter_chunks


def _rename_chunk_columns(iter_chunks: ChunkSource, names: Sequence[str], metadata: Mapping[str, str]) -> ChunkSource:
    """Return the chunks with their first columns renamed to `names`, and with `metadata`."""

    def rename_columns(chunk: RawTable) -> RawTable:
        new_names = dict(zip(chunk.frame.columns, names, strict=False))
        return replace(chunk, frame=chunk.frame.rename(new_names), metadata=metadata)

    return lambda: map(rename_columns, iter_chunks())


def _match_training_columns(
    first_row: Sequence[str], inputs: Mapping[str, InputSpec], get_schema: SchemaGetter
) -> list[str]:
    """Return all column names of the training file if `first_row` has valid values for them, and otherwise none.

    The names include unused columns such as ids. The label column is last or absent.
    """
    has_input_name = not set(map(str.casefold, inputs)).isdisjoint(map(str.casefold, first_row))
    if len(first_row) <= len(inputs) or has_input_name:
        return []
    schema = get_schema()
    names = list(schema.columns)
    if len(first_row) == len(names) + 1 and first_row[-1] in schema.classes:
        names.append(schema.label)
    if len(first_row) != len(names):
        return []
    value_by_name = dict(zip(names, first_row, strict=True))
    validity = [
        _is_valid_value(value_by_name.get(name, ""), input_spec)
        for name, input_spec in inputs.items()
        if input_spec.kind in ("number", "category")
    ]
    return names if validity and all(validity) else []


def _match_generated_names(frame: pl.DataFrame, schema: InputSchema, title: str) -> list[str]:
    """Return the names for the columns of `frame`, which are the training file's with or without its label column."""
    if frame.width == len(schema.columns):
        return list(schema.columns)
    if frame.width == len(schema.columns) + 1 and schema.label in frame.columns:
        labels = frame[schema.label].str.strip_chars().drop_nulls()
        if labels.is_in(["", "?", *schema.classes]).sum() >= len(labels) / 2:
            return frame.columns
    expected = f"the training file's {len(schema.columns) + 1} columns in their order"
    raise InputError(f"{title} has no header, so it needs {expected}, with or without the class ({schema.label})")


def _is_valid_value(text: str, input_spec: InputSpec) -> bool:
    """Return whether `text` is a number or a training category, as `input_spec` requires."""
    if input_spec.kind != "number":
        return text in input_spec.categories
    return is_numeric_string(text) or parse_numbers(pl.Series([text]), input_spec.number_parser).values.count() == 1


def _convert_to_raw_table(columns: Sequence[Column], ids: pl.Series | None) -> RawTable:
    dense_series = []
    sparse_block = None
    for column in columns:
        if isinstance(column, NumericBlock) and is_sparse(column.values):
            sparse_block = column
        else:
            dense_series += convert_to_series(column, nan_to_null=False)
    declared_roles = {column.name: Role.TEXT for column in columns if isinstance(column, TextColumn)}
    return RawTable(pl.DataFrame(dense_series), declared_roles, sparse_block=sparse_block, ids=ids)
