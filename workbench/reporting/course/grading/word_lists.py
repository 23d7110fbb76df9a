"""The reader of a vocabulary that another program wrote: one word on each line, with optional numeric fields."""

import ast
import csv
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.datasets.files import read_text
from workbench.datasets.schema.column_parsing import read_numbers
from workbench.datasets.schema.decimal_inference import infer_decimal_separator
from workbench.datasets.schema.number_syntax import is_numeric_string

_WORD = re.compile(r"[^\W\d_]+([-' ][^\W\d_]+)*")
_WORD_HEADINGS = ("stem", "word", "term", "token", "feature", "vocab", "vocabulary", "dictionary")
_COLUMN_BY_HEADING = {"count": "count", "documents": "documents", "df": "documents", "idf": "idf"}


def read_word_list(path: Path, progress: Progress, min_word_count: int) -> pl.DataFrame | None:
    """Return the column `stem` of the file at `path`, and those of `count`, `documents` and `idf` that it has.

    Return None unless it has `min_word_count` distinct words, and more of them than half its lines.
    """
    rows, delimiter = _split_fields(read_text(path, progress).strip())
    if not rows:
        return None
    field_count = Counter(map(len, rows)).most_common(1)[0][0]
    title_row_count = next(index for index, row in enumerate(rows) if len(row) == field_count)
    rows = rows[title_row_count:]
    columns = zip(*(row for row in rows if len(row) == field_count), strict=True)
    word_counts = [len(set(filter(_WORD.fullmatch, column))) for column in columns]
    word_index = word_counts.index(max(word_counts))
    if word_counts[word_index] < min_word_count or word_counts[word_index] <= len(rows) / 2:
        return None
    for row in rows:
        if len(row) != field_count:
            raise InputError(f"the line '{' '.join(row)[:40]}' of {path.name} has {len(row)} fields, not {field_count}")

    header_row_count = _count_header_rows(rows, word_index)
    numeric_indices = {
        _COLUMN_BY_HEADING[heading.lower()]: index
        for row in rows[:header_row_count]
        for index, heading in enumerate(row)
        if heading.lower() in _COLUMN_BY_HEADING
    }
    column_indices = {"stem": word_index, **numeric_indices}
    body = rows[header_row_count:]
    frame = pl.DataFrame({name: [row[index] or None for row in body] for name, index in column_indices.items()})
    decimal_separator = infer_decimal_separator([frame[name] for name in numeric_indices], delimiter)
    row_indices = np.arange(len(frame))
    numeric_columns = [
        read_numbers(frame[name], decimal_separator, row_indices, coerce_errors=True) for name in numeric_indices
    ]
    return frame.with_columns(numeric_columns).drop_nulls("stem")


def _split_fields(text: str) -> tuple[list[list[str]], str]:
    """Return the fields of each line of `text`, and their delimiter. A single line is read as one word per field."""
    if text.startswith(("[", "{")):  # JSON, or the repr of a Python list, set or dict
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return [[str(word)] for word in ast.literal_eval(text)], ","
    lines = [line for line in text.split("\n") if line.strip(" \t,;") and not line.startswith(("#", "```"))]
    delimiters = [candidate for candidate in "\t;|," if 2 * sum(candidate in line for line in lines) > len(lines)]
    if delimiters:
        rows = [next(csv.reader([line], delimiter=delimiters[0], skipinitialspace=True)) for line in lines]
    else:
        rows = [re.findall(r"[^\s:=]+", line) for line in lines]
    rows = [[field.strip(" \t\xa0\"'()") for field in row] for row in rows if row]
    if len(rows) == 1:
        rows = [[field] for field in rows[0]]
    return rows, delimiters[0] if delimiters else " "


def _count_header_rows(rows: list[list[str]], word_index: int) -> int:
    """Return the number of `rows` above the first number. Without numbers, a header is recognized by its name."""
    for column_index, field in enumerate(rows[-1]):
        if column_index != word_index and field and is_numeric_string(field):
            return next(
                index for index, row in enumerate(rows) if row[column_index] and is_numeric_string(row[column_index])
            )
    heading = rows[0][word_index].lower().removesuffix("s")
    return int(heading in (*_WORD_HEADINGS, "0"))  # pandas writes 0 as the heading of an unnamed column
