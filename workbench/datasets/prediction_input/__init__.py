"""The rows to predict. Their columns are parsed with the types and parsers of training, and never inferred again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import split_names
from workbench.core.pipeline import InputSpec
from workbench.core.progress import Progress
from workbench.datasets.base import Reader
from workbench.datasets.prediction_input.chunks import SchemaGetter, open_input_chunks
from workbench.datasets.readers.csv import CsvReader
from workbench.datasets.readers.csv_injection import unescape_frame
from workbench.datasets.readers.svmlight import SvmlightReader
from workbench.datasets.schema.column_matching import select_matching_columns
from workbench.datasets.schema.name_heuristics import is_explicit_id_name, is_id_name
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader, has_totals_row
from workbench.datasets.schema.row_parser import RowParser

_ID_SAMPLE_ROWS = 10_000
_MIN_UNNAMED_ID_ROWS = 5
_BATCH_ROWS = 40_000  # the features of a batch may need far more memory than its raw values


@dataclass(frozen=True)
class InputBatch:
    """One batch of the rows to predict."""

    parsed_table: RawTable  # the model's input columns, with the row ids
    raw_table: RawTable  # every column of the source, unparsed
    copied_frame: pl.DataFrame  # the cells of `raw_table` as they are copied to the output
    fraction_done: float | None  # the fraction of the source that has been read


class PredictionInput:
    """The rows of a source in batches, parsed by the parsers in `inputs`."""

    def __init__(
        self,
        reader: Reader,
        inputs: Mapping[str, InputSpec],
        get_schema: SchemaGetter,
        progress: Progress,
        verbatim: bool = False,
    ) -> None:
        """Scan the source of `reader` until its id column and its number and date formats are known.

        With `verbatim`, the ids and the copied cells retain the apostrophes that escape formulas in a CSV file.
        """
        self._has_escapes = False
        if verbatim and isinstance(reader, CsvReader):
            reader = replace(reader, retains_escapes=True)
            self._has_escapes = True
        self._reader_progress = progress.create_child()
        self._iter_source_chunks = open_input_chunks(reader, inputs, get_schema, self._reader_progress)
        self._reader = reader
        self._inputs = inputs
        self._file_notes: list[str] = []
        options = reader if isinstance(reader, TableReader) else TableReader()
        coerced_columns = split_names(options.numeric or "")
        self._parser = RowParser(inputs, options.decimal_separator, options.day_first, coerced_columns)

        id_sample = pl.DataFrame()
        row_count = 0
        for chunk in self.iter_chunks():
            progress.report_stage(f"scanning {reader.title}", self._reader_progress.fraction_done)
            input_frame = self._select_input_columns(chunk)
            self._parser.inspect(input_frame)
            unused_columns = chunk.frame.head(_ID_SAMPLE_ROWS - len(id_sample)).drop(inputs, strict=False)
            id_sample = pl.concat([id_sample, unused_columns]) if id_sample.width else unused_columns
            row_count += chunk.row_count
            if row_count >= _ID_SAMPLE_ROWS and not self._parser.needs_inspection(input_frame):
                break
        if not row_count:
            raise InputError(f"{reader.title} has no rows")
        self.columns = chunk.frame.columns
        self.id_column = _find_id_column(id_sample, self.columns, inputs) if chunk.ids is None else None

    def iter_chunks(self) -> Iterator[RawTable]:
        """Yield the unparsed chunks of the source, from its first row."""
        return map(self._remove_escapes, self._iter_source_chunks())

    def __iter__(self) -> Iterator[InputBatch]:
        """Yield each batch. Each iteration starts from the first row and resets the cell counts and the notes."""
        self._parser.cell_counts.clear()
        chunk_offset = 0
        blank_row_count = 0
        for chunk in self._iter_source_chunks():
            for start in range(0, chunk.row_count, _BATCH_ROWS):
                end = min(start + _BATCH_ROWS, chunk.row_count)
                rows = chunk if chunk.row_count <= _BATCH_ROWS else chunk.take(np.arange(start, end))
                read_fraction = self._reader_progress.fraction_done
                if not chunk_offset:  # the first chunk may be the entire source, which has no read position
                    read_fraction = (read_fraction or 1) * start / chunk.row_count
                yield self._parse_batch(rows, chunk_offset + start, read_fraction)
            chunk_offset += chunk.row_count
            blank_row_count += chunk.blank_row_count
        self._file_notes = _build_file_notes(chunk, blank_row_count)

    @property
    def notes(self) -> list[str]:
        """Messages for the user, which are complete once all rows have been parsed."""
        return [*self._file_notes, *self._parser.notes]

    @property
    def unreadable_counts(self) -> dict[str, int]:
        """The number of unreadable cells in each input column, since the last iteration began."""
        return {name: counts.unreadable_count for name, counts in self._parser.cell_counts.items()}

    def check_unreadable_cells(self) -> None:
        """Raise InputError if a numeric column had an unreadable cell, unless `data.numeric` names that column."""
        self._parser.check_unreadable_cells()

    def _parse_batch(self, rows: RawTable, start_index: int, fraction_done: float | None) -> InputBatch:
        """Parse the input columns of `rows`, and find their ids. `start_index` is their offset in the file."""
        row_indices = rows.row_indices
        if row_indices is None:
            row_indices = np.arange(start_index, start_index + rows.row_count)
        raw_table = self._remove_escapes(rows)
        frame = self._parser.parse(self._select_input_columns(raw_table), row_indices, rows.delimiter)
        ids = rows.get_row_ids(row_indices, [self.id_column] if self.id_column else [])
        return InputBatch(replace(rows, frame=frame, ids=ids.alias("id")), raw_table, rows.frame, fraction_done)

    def _remove_escapes(self, table: RawTable) -> RawTable:
        """Return `table` without the formula escapes that its reader retained."""
        return replace(table, frame=unescape_frame(table.frame)) if self._has_escapes else table

    def _select_input_columns(self, table: RawTable) -> pl.DataFrame:
        """Return the dense columns of `table` that the model needs, under their names in training."""
        title = self._reader.title
        sparse_names = set(table.sparse_block.names if table.sparse_block else ())
        if isinstance(self._reader, SvmlightReader):
            are_inputs_numbered = all(name.removeprefix("x").isdigit() for name in self._inputs)
            if not are_inputs_numbered or sparse_names.isdisjoint(self._inputs):
                input_names = format_truncated_list(self._inputs)
                raise InputError(f"{title} has numbered features, but the model needs {input_names}")
            sparse_names.update(self._inputs)
        dense_names = [name for name in self._inputs if name not in sparse_names]
        return select_matching_columns(table.frame, dense_names, title, None)


def _build_file_notes(last_chunk: RawTable, blank_row_count: int) -> list[str]:
    """Return the notes on how a source was read, which ends in `last_chunk` and has `blank_row_count` blank rows."""
    notes = list(last_chunk.metadata.values())
    if blank_row_count:
        notes.append(f"Empty rows are left out, and the others keep their row numbers: {blank_row_count:,}.")
    if has_totals_row(last_chunk):  # retained, so that the predictions align with the file's rows
        notes.append("The last row seems to hold totals, but is labelled like the others.")
    return notes


def _find_id_column(sample: pl.DataFrame, names: list[str], inputs: Mapping[str, InputSpec]) -> str | None:
    """Return a column outside `inputs` named like an id, or else the first column if it is unique in `sample`."""
    input_names = set(map(str.casefold, inputs))
    unused_names = [name for name in names if name.casefold() not in input_names]

    def is_unique(name: str) -> bool:
        return sample[name].n_unique() == len(sample)

    candidates = sorted(filter(is_explicit_id_name, unused_names), key=lambda name: name.casefold() != "id")
    candidates += [name for name in unused_names if is_id_name(name) and is_unique(name)]
    if len(sample) >= _MIN_UNNAMED_ID_ROWS:
        candidates += [name for name in names[:1] if name in unused_names and is_unique(name)]
    return candidates[0] if candidates else None
