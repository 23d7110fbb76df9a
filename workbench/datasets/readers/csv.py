"""The reader for delimited text. A malformed line is an error: it is never shifted, padded or dropped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, compress, islice
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import polars as pl

from workbench.core.columns import Role
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.datasets.files import get_format_suffix, has_multiple_chunks, open_text_chunks, read_head, read_text
from workbench.datasets.readers.csv_dialect import (
    SAMPLE_BYTES,
    SAMPLE_CELLS,
    align_chunks_to_records,
    clear_unquoted_na,
    detect_delimiter,
    escape_stray_quotes,
    format_line_number,
    has_r_quoting,
    has_stray_quotes,
    iter_records,
    normalize_quoting,
)
from workbench.datasets.readers.csv_injection import unescape_formulas, unescape_frame
from workbench.datasets.readers.header_detection import (
    SAMPLE_ROWS,
    HeaderedReader,
    HeaderLayout,
    count_nonblank_cells,
    find_blank_columns,
)
from workbench.datasets.schema.raw_table import DELIMITERS, ChunkSource, RawTable, select_columns

_MIN_SAMPLE_ROWS = 22  # detecting a numeric header requires twenty data rows
_CONTROL_CHARACTER = re.compile(b"[\x00-\x06]")
_CANONICAL_NUMBER = r"\A(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)?\z"
_SCAN_BLOCK_SIZE = 1 << 17


@dataclass(frozen=True, kw_only=True)
class CsvReader(HeaderedReader):
    """Delimited text, such as CSV or TSV."""

    name: ClassVar[str] = "csv"
    is_fallback: ClassVar[bool] = True
    separator: str = option("auto", "The field delimiter.", choices=("auto", *DELIMITERS), advanced=True)
    retains_escapes: bool = False  # whether cells keep the apostrophe that escapes a spreadsheet formula

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return path.is_file()

    def with_detected_format(self, table: RawTable) -> Self:
        """Return a reader with the header setting of `table`, and its delimiter if the test file contains that."""
        first_test_line = read_head(self.get_paths()[-1]).partition("\n")[0]
        separator = table.metadata["separator"] if table.delimiter in first_test_line else self.separator
        return replace(super().with_detected_format(table), separator=separator)

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        content = read_text(path, progress).encode()
        delimiter = self._resolve_delimiter(content, path)
        content = normalize_quoting(content, delimiter)
        if has_r_quoting(content):
            content = clear_unquoted_na(content, delimiter)
        layout, data_offset, sample_rows = self._parse_header(content, delimiter, path)
        progress.report_stage(f"parsing {path.name}")
        numeric_names = self._find_numeric_columns(content, delimiter, layout, sample_rows)
        frame = _parse_with_polars(content, data_offset, delimiter, layout.names, numeric_names)
        if frame is None and numeric_names:
            frame = _parse_with_polars(content, data_offset, delimiter, layout.names)
        if frame is None:
            frame = _parse_by_record(content, data_offset, delimiter, layout.names, path.name, progress)
        return replace(layout.build_table(self._remove_escapes(frame, content)), delimiter=delimiter)

    def open_chunks(self, progress: Progress) -> ChunkSource:
        """Return the file's chunks. A property that `read_table` infers from the whole file takes a pass if needed."""
        path = self.path
        if not has_multiple_chunks(path):
            return super().open_chunks(progress)
        iter_text_chunks = open_text_chunks(path, progress)
        delimiter = self._resolve_delimiter(next(iter_text_chunks()).encode(), path)
        needs_quote_escaping = delimiter == "\t" and has_stray_quotes(lambda: map(str.encode, iter_text_chunks()))
        is_r_quoted = has_r_quoting(_read_prefix(iter_text_chunks(), SAMPLE_BYTES + 1))

        def iter_contents() -> Iterator[bytes]:
            chunks: Iterator[bytes] = map(str.encode, iter_text_chunks())
            if needs_quote_escaping:
                chunks = map(escape_stray_quotes, chunks)
            for content in align_chunks_to_records(chunks, delimiter):
                yield clear_unquoted_na(content, delimiter) if is_r_quoted else content

        layout, first_data_offset, _ = self._parse_header(next(iter_contents()), delimiter, path)
        names = layout.names

        def iter_contents_with_offsets() -> Iterator[tuple[bytes, int, int]]:
            """Yield each chunk, the offset of its first data row, and the number of lines in earlier chunks."""
            data_offset = first_data_offset
            line_offset = 0
            for content in iter_contents():
                yield content, data_offset, line_offset
                data_offset = 0
                line_offset += _count_character(content, "\n", 0)

        @cache
        def is_well_formed() -> bool:
            return all(
                _parse_with_polars(content, data_offset, delimiter, names) is not None
                for content, data_offset, _ in iter_contents_with_offsets()
            )

        def iter_frames() -> Iterator[pl.DataFrame]:
            for content, data_offset, line_offset in iter_contents_with_offsets():
                frame = _parse_with_polars(content, data_offset, delimiter, names)
                # Only `_parse_by_record` strips leading spaces, and it reads all of a file that is not well formed.
                if frame is None or (_has_leading_spaces(content, delimiter) and not is_well_formed()):
                    frame = _parse_by_record(content, data_offset, delimiter, names, path.name, progress, line_offset)
                yield self._remove_escapes(frame, content)

        blank_columns = find_blank_columns(pl.DataFrame(schema=dict.fromkeys(names, pl.String)))  # all unnamed ones
        frames = iter_frames()
        while blank_columns and (frame := next(frames, None)) is not None:
            blank_columns &= find_blank_columns(frame)
        return lambda: _iter_tables(iter_frames(), layout, blank_columns, delimiter)

    def _remove_escapes(self, frame: pl.DataFrame, content: bytes) -> pl.DataFrame:
        """Return `frame`, parsed from `content`, without the apostrophes that escape formulas in names and cells."""
        if b"'" in content and not self.retains_escapes:
            frame = unescape_frame(frame)
        if any(name.startswith("'") for name in frame.columns):
            frame = frame.rename(dict(zip(frame.columns, unescape_formulas(pl.Series(frame.columns)), strict=True)))
        return frame

    def _resolve_delimiter(self, content: bytes, path: Path) -> str:
        """Return the delimiter that `separator` names, or else the one detected in `content`."""
        if _CONTROL_CHARACTER.search(content, 0, SAMPLE_BYTES):
            raise InputError(f"{path.name} is not text, nor in a format known by its suffix", "data.source")
        if self.separator == "auto":
            return DELIMITERS[detect_delimiter(content, get_format_suffix(path))]
        return DELIMITERS[self.separator]

    def _parse_header(self, content: bytes, delimiter: str, path: Path) -> tuple[HeaderLayout, int, list[list[str]]]:
        """Return the header layout of `content`, the offset of its first data row, and a sample of data rows."""
        offsets = []
        rows = []
        cell_count = 0
        for offset, row in islice(iter_records(content, 0, delimiter, path.name), SAMPLE_ROWS):
            offsets.append(offset)
            rows.append(row)
            cell_count += len(row)
            if cell_count > SAMPLE_CELLS and len(rows) > _MIN_SAMPLE_ROWS:
                break
        else:  # a sentinel, for a file without data rows
            offsets.append(len(content))
            rows.append([])
        allows_row_names = delimiter in " \t" or content.startswith(b'"')
        layout = self.detect_header(rows, path.name, allows_row_names)
        delimiter_name = next(name for name, character in DELIMITERS.items() if character == delimiter)
        layout = replace(layout, metadata={"separator": delimiter_name, **layout.metadata})
        return layout, offsets[min(layout.first_data_row, len(offsets) - 1)], rows[layout.first_data_row :]

    def _find_numeric_columns(
        self, content: bytes, delimiter: str, layout: HeaderLayout, sample_rows: Sequence[list[str]]
    ) -> tuple[str, ...]:
        """Return the columns that polars may parse as floats, which halves the time.

        This requires that no cell of `content` can contain a comma, or digits with a leading zero.
        """
        comma_evidence = {",": b'"', "\t": b","}.get(delimiter, b"\n")
        if comma_evidence in content or self.decimal == "comma" or self.categorical or self.text:
            return ()
        if _has_leading_zeros(content, delimiter):
            return ()
        names = layout.names
        rows = [row for row in sample_rows[: 2 + SAMPLE_CELLS // len(names)] if len(row) == len(names)]
        if not rows:
            return ()
        non_numeric_names = {name for name, role in layout.declared_roles.items() if role != Role.NUMBER}
        castable_names = self.get_castable_columns(names) - non_numeric_names
        cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
        is_number = cells.str.contains(_CANONICAL_NUMBER).to_numpy().reshape(-1, len(names))
        return tuple(name for name in compress(names, is_number.all(axis=0)) if name in castable_names)


def _iter_tables(
    frames: Iterator[pl.DataFrame], layout: HeaderLayout, blank_columns: set[str], delimiter: str
) -> Iterator[RawTable]:
    """Yield a table for each of `frames`, with row indices and blank row counts relative to the whole file."""
    pending_blank_count = 0  # trailing blank rows are counted only once a data row follows them
    row_offset = 0
    for frame in frames:
        table = layout.build_table(frame, blank_columns)
        blank_row_count = table.blank_row_count + pending_blank_count if len(table.frame) else 0
        pending_blank_count += len(frame) - len(table.frame) - blank_row_count
        row_indices = np.arange(len(frame)) if table.row_indices is None else table.row_indices
        yield replace(table, delimiter=delimiter, blank_row_count=blank_row_count, row_indices=row_offset + row_indices)
        row_offset += len(frame)


def _read_prefix(chunks: Iterator[str], min_size: int) -> bytes:
    """Return the first `chunks` joined, up to and including the chunk that reaches `min_size` bytes."""
    prefix = b""
    for chunk in chunks:
        prefix += chunk.encode()
        if len(prefix) >= min_size:
            break
    return prefix


def _has_leading_spaces(content: bytes, delimiter: str) -> bool:
    """Return whether a space follows a `delimiter` or starts a line of `content`."""
    for start in range(0, len(content), _SCAN_BLOCK_SIZE):
        block = np.frombuffer(content, np.uint8)[start : start + _SCAN_BLOCK_SIZE + 1]
        is_cell_boundary = (block[:-1] == ord(delimiter)) | (block[:-1] == ord("\n"))
        if (is_cell_boundary & (block[1:] == ord(" "))).any():
            return True
    return content.startswith(b" ")


def _has_leading_zeros(content: bytes, delimiter: str) -> bool:
    """Return whether any cell of `content` is digits with a leading zero. NumPy prefilters the blocks for `re`."""
    pattern = re.compile(f"[\\n{delimiter}]0[0-9]+(?:[\\n{delimiter}]|\\Z)".encode())
    for start in range(0, len(content), _SCAN_BLOCK_SIZE):
        block = np.frombuffer(content, np.uint8)[start : start + _SCAN_BLOCK_SIZE + 2]
        is_cell_boundary = (block[:-2] == ord(delimiter)) | (block[:-2] == ord("\n"))
        is_candidate = is_cell_boundary & (block[1:-1] == ord("0")) & (block[2:] - ord("0") < 10)
        if is_candidate.any() and pattern.search(content, start, start + _SCAN_BLOCK_SIZE + 100):
            return True
    return False


def _count_character(content: bytes, character: str, offset: int) -> int:
    """Count `character` in `content` from `offset`. For a frequent character, `bytes.count` is several times slower."""
    byte_values = np.frombuffer(content, np.uint8)
    blocks = (byte_values[start : start + _SCAN_BLOCK_SIZE] for start in range(offset, len(content), _SCAN_BLOCK_SIZE))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _has_strict_quoting(content: bytes, delimiter: str) -> bool:
    """Return whether every quote in `content` encloses a whole field or is escaped inside one."""
    escaped_delimiter = f"\\x{ord(delimiter):02x}"
    field = f'(?:"(?:[^"]|"")*"|[^"\\n{escaped_delimiter}]*)'
    pattern = f"\\A{field}(?:[\\n{escaped_delimiter}]{field})*\\z"
    return bool(pl.Series([content]).cast(pl.String).str.contains(pattern).item())


def _parse_with_polars(
    content: bytes, offset: int, delimiter: str, names: list[str], numeric_names: Sequence[str] = ()
) -> pl.DataFrame | None:
    """Return the rows of `content` from `offset`, or None unless they are well formed.

    Polars is fast, but it pads short rows and misreads stray quotes, so content with either is rejected.
    """
    if delimiter == " " or offset == len(content):
        return None
    has_quotes = content.find(b'"', offset) >= 0
    if has_quotes and not _has_strict_quoting(content[offset:], delimiter):
        return None
    schema = dict.fromkeys(names, pl.String) | dict.fromkeys(numeric_names, pl.Float64)
    skip_lines = content.count(b"\n", 0, offset)
    source = content
    if content.startswith(b"x"):  # polars mistakes a leading x^ for a zlib header
        source = b"\n" + content
        skip_lines += 1
    try:
        frame = pl.read_csv(source, has_header=False, skip_lines=skip_lines, separator=delimiter, schema=schema)
    except pl.exceptions.PolarsError:
        return None

    # A padded row shows as a shortage of delimiters between fields.
    tail = content[-SAMPLE_BYTES:]
    trailing_blank_count = len(tail) - len(tail.rstrip(b"\n")) - content.endswith(b"\n")
    quotable_columns = select_columns(frame, [name for name in names if has_quotes and schema[name] is pl.String])
    quoted_delimiter_count = sum(column.str.count_matches(delimiter, literal=True).sum() for column in quotable_columns)
    delimiter_count = _count_character(content, delimiter, offset) - quoted_delimiter_count
    expected_delimiter_count = (len(frame) - trailing_blank_count) * (len(names) - 1)
    return frame if delimiter_count == expected_delimiter_count else None


def _parse_by_record(
    content: bytes,
    offset: int,
    delimiter: str,
    names: list[str],
    file_name: str,
    progress: Progress,
    line_offset: int = 0,
) -> pl.DataFrame:
    """Return the rows of `content` from `offset`. Raise InputError for a row that does not match `names` in length.

    `line_offset` is the number of lines in the file before `content`.
    """
    column_count = len(names)
    rows: list[list[str]] = []
    for record_offset, row in iter_records(content, offset, delimiter, file_name, line_offset):
        if len(rows) % 5_000 == 0:
            progress.report_stage(f"parsing {file_name}", record_offset / len(content))
        if len(row) >= column_count and not count_nonblank_cells(row[column_count:]):
            rows.append(row[:column_count])
        elif count_nonblank_cells(row):
            line = format_line_number(content, record_offset, line_offset)
            problem = f"{line} of {file_name} has {len(row)} fields where the table has {column_count}"
            raise InputError(f"{problem}; quote any cell that contains the delimiter", "data.source")
        else:
            rows.append([""] * column_count)  # dropped later, but counted in the row numbers
    columns = zip(*rows, strict=True) if rows else [()] * column_count
    return pl.DataFrame([pl.Series(name, values, pl.String) for name, values in zip(names, columns, strict=True)])
