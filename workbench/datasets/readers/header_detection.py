"""Detection of title and header rows, for delimited text and workbooks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count, zip_longest
from typing import Self

import polars as pl

from workbench.core.columns import Role
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import option
from workbench.core.system.limits import COLUMN_LIMIT
from workbench.datasets.schema.number_syntax import MISSING_MARKERS, is_numeric_string
from workbench.datasets.schema.raw_table import LABEL_NAMES, RawTable, mask_blank_strings, normalize_whitespace
from workbench.datasets.schema.reader import TableReader

type Row = Sequence[str]

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20
_UNAMBIGUOUS_LABEL_NAMES = frozenset(LABEL_NAMES) - {"y"}  # `y` is also a common value
_ORANGE_TYPES = {
    **dict.fromkeys(("c", "continuous", "n", "numeric"), Role.NUMBER),
    **dict.fromkeys(("d", "discrete", "categorical"), Role.CATEGORY),
    **dict.fromkeys(("s", "string", "text"), Role.TEXT),
    **dict.fromkeys(("t", "time"), Role.DATE),
}
_ORANGE_FLAGS = {
    **dict.fromkeys(("i", "ignore", "m", "meta"), Role.IGNORED),
    **dict.fromkeys(("w", "weight"), Role.WEIGHT),
    **dict.fromkeys(("c", "class"), Role.CLASS),
}


@dataclass(frozen=True)
class HeaderLayout:
    """The column names and roles that a file's header declares, and the index of its first data row."""

    first_data_row: int
    names: list[str]
    metadata: dict[str, str]
    declared_roles: dict[str, Role] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def build_table(self, frame: pl.DataFrame, blank_columns: set[str] | None = None) -> RawTable:
        """Return the data rows in `frame` as a table without blank rows or blank unnamed columns.

        If `frame` is one chunk of a file, `blank_columns` names the columns that are blank in all chunks.
        """
        if blank_columns is None:
            blank_columns = find_blank_columns(frame)
        table = _drop_blank_rows(frame.drop(blank_columns) if blank_columns else frame)
        frame = table.frame
        roles = {name: role for name, role in self.declared_roles.items() if name in frame.columns}
        categorical_names = [name for name, role in roles.items() if role in (Role.CATEGORY, Role.CLASS)]
        if categorical_names:
            # Declared categories are used verbatim, so Orange's missing-value markers are replaced here.
            categories = pl.col(categorical_names).cast(pl.String).str.strip_chars()
            frame = frame.with_columns(categories.replace(["", "?", "~"], None))
        return replace(table, frame=frame, declared_roles=roles, metadata=self.metadata, notes=self.notes)


@dataclass(frozen=True, kw_only=True)
class HeaderedReader(TableReader):
    """The base class of formats whose tables have an optional title and an optional header."""

    header: bool | None = option(
        None, "Whether the first row holds the column names; detected by default.", advanced=True
    )

    def with_detected_format(self, table: RawTable) -> Self:
        return replace(self, header=table.metadata["header"] == "true")

    def detect_header(self, rows: list[list[str]], file_name: str, allows_row_names: bool = False) -> HeaderLayout:
        """Return the layout of a file that starts with `rows`.

        With `allows_row_names`, the header may lack a cell for a first column of row names, as R writes it.
        """
        header_index = _count_title_rows(rows)
        nonblank_indices = [index for index in range(header_index, len(rows)) if count_nonblank_cells(rows[index])]
        if not nonblank_indices:
            raise InputError(f"{file_name} has no rows", "data.source")
        header, *body = (rows[index] for index in nonblank_indices)
        first_row_length = len(header)
        has_extra_column = all(len(row) == len(header) + 1 for row in body) and any(row[-1].strip() for row in body)
        if allows_row_names and has_extra_column and _has_row_names(body):
            header = ["", *header]
        has_header = _is_header(header, body) if self.header is None else self.header

        metadata = {"header": "true" if has_header else "false"}
        titles = [" ".join(row).strip() for row in rows[:header_index] if count_nonblank_cells(row)]
        if titles:
            metadata["skipped title"] = " / ".join(titles)
        if not has_header:
            names, _ = _build_column_names([""] * first_row_length)
            return HeaderLayout(header_index, names, metadata)

        orange_roles = _parse_orange_roles(len(header), rows[header_index + 1 : header_index + 3])
        if orange_roles:
            names, notes = _build_column_names(header)
            metadata["header rows"] = "Orange's names, types and flags"
            roles = {names[index]: role for index, role in orange_roles.items()}
            return HeaderLayout(header_index + 3, names, metadata, roles, notes)

        last_header_index = header_index
        qualtrics_indices = [index for index in nonblank_indices[1:3] if _is_qualtrics_import_row(rows[index])]
        if qualtrics_indices:
            metadata["header rows"] = "Qualtrics' names, questions and import ids"
            last_header_index = qualtrics_indices[0]
        elif body and len(body[0]) == len(header) and _is_second_header(body[0], body[1:]):
            metadata["header rows"] = f"two; the second is {' '.join(filter(None, body[0]))}"
            header = _merge_header_rows(header, body[0])
            last_header_index = nonblank_indices[1]
        names, notes = _build_column_names(header)
        roles = {} if header[0].strip() else {names[0]: Role.ID}
        return HeaderLayout(last_header_index + 1, names, metadata, roles, notes)


def count_nonblank_cells(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _count_title_rows(rows: Sequence[Row]) -> int:
    """Return the number of leading `rows` that are blank, have a single cell, or are short and precede a blank row."""
    column_count = 0
    for row in rows:
        if len(row) > column_count:
            column_count = max(column_count, count_nonblank_cells(row))
    title_count = 0
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        cell_count = count_nonblank_cells(row)
        is_single_cell_title = cell_count == 1 < column_count and (row[0].strip() or column_count > 2)
        if not cell_count or is_single_cell_title:
            if title_count == index:
                title_count += 1
        elif cell_count >= min(column_count, 3):
            break
        elif index + 1 < len(rows) and not count_nonblank_cells(rows[index + 1]):
            title_count = index + 1
    return title_count


def _has_row_names(rows: Sequence[Row]) -> bool:
    """Return whether the first cells of `rows` could be row names: non-blank, unique and not decimal fractions."""
    names = {row[0].strip() for row in rows} - {""}
    return 0 < len(names) == len(rows) and not any(re.fullmatch(r"-?\d*[.,]\d+", name) for name in names)


def _get_normalized_column(rows: Sequence[Row], column_index: int) -> list[str]:
    """Return the stripped, case-folded cells at `column_index` of the `rows` that have one."""
    return [row[column_index].strip().casefold() for row in rows if column_index < len(row)]


def _is_header(first_row: Row, body: Sequence[Row]) -> bool:
    """Return whether `first_row` holds column names, rather than values like those in `body`."""
    names = [cell.strip().casefold() for cell in first_row]
    if not body or not _UNAMBIGUOUS_LABEL_NAMES.isdisjoint(names):
        return True
    if len(names) > 1 and not names[0] and _has_row_names(body):  # as R and pandas write an index
        return _is_index_range(names[1:]) or _is_header(first_row[1:], [row[1:] for row in body])
    numeric_column_names = []
    is_category_repeated = []  # for each low-cardinality column, whether its first cell occurs again
    for column_index, name in enumerate(names):
        cells = _get_normalized_column(body, column_index)
        values = [cell for cell in cells if cell not in MISSING_MARKERS]
        if values and sum(map(is_numeric_string, values)) > len(values) / 2:
            if not (is_numeric_string(name) or name in MISSING_MARKERS):
                return True
            numeric_column_names.append(name)
        elif values and len(set(values)) <= max(len(values) // 2, 2):
            is_category_repeated.append(name in cells)
    if len(numeric_column_names) > 2 and _is_index_range(numeric_column_names):
        return True
    if numeric_column_names:
        return len(body) >= 20 and bool(is_category_repeated) and not any(is_category_repeated)
    if not is_category_repeated or not is_category_repeated[-1]:
        return True
    return sum(is_category_repeated) < 0.8 * len(is_category_repeated) or (len(body) < 4 and names[-1] == "y")


def _is_index_range(names: list[str]) -> bool:
    """Return whether `names` are 0, 1, 2 and so on, which are pandas' default column names."""
    return names == [str(index) for index in range(len(names))]


def _build_column_names(header: Row) -> tuple[list[str], tuple[str, ...]]:
    """Return a unique name for each cell of `header`, and a note if it has duplicates."""
    COLUMN_LIMIT.enforce(len(header), "the table has", "data.source")
    names = [normalize_whitespace(cell) or f"column{number}" for number, cell in enumerate(header, 1)]
    header_names = set(names)
    last_suffixes: dict[str, int] = {}
    renamings = []
    for index, name in enumerate(names):
        if name not in last_suffixes:
            last_suffixes[name] = 1
            continue
        suffix = next(number for number in count(last_suffixes[name] + 1) if f"{name}_{number}" not in header_names)
        last_suffixes[name] = suffix
        names[index] = f"{name}_{suffix}"
        renamings.append(f"{name} to {names[index]}")
    notes = (f"Columns with duplicate names are renamed: {format_truncated_list(renamings)}.",) if renamings else ()
    return names, notes


def _is_qualtrics_import_row(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return sum(cell.startswith('{"ImportId"') for cell in cells) > len(cells) / 2


def _is_blank(column: pl.Series) -> pl.Series:
    return mask_blank_strings(column).is_null()


def find_blank_columns(frame: pl.DataFrame) -> set[str]:
    """Return the names of the blank, unnamed columns of `frame`, which spreadsheet programs often export."""
    unnamed_columns = (frame[name] for name in frame.columns if re.fullmatch(r"column\d+", name))
    # The first rows are checked separately, since they usually decide it.
    return {column.name for column in unnamed_columns if _is_blank(column.head(9)).all() and _is_blank(column).all()}


def _drop_blank_rows(frame: pl.DataFrame) -> RawTable:
    """Return the non-blank rows of `frame`, with their indices and the number of blank rows among them."""
    all_indices = pl.int_range(len(frame), eager=True)
    blank_indices = all_indices
    for column in frame:
        blank_indices = blank_indices.filter(_is_blank(column.gather(blank_indices)))
        if blank_indices.is_empty():
            return RawTable(frame)
    row_indices = (~all_indices.is_in(blank_indices.implode())).arg_true()
    blank_row_count = row_indices[-1] + 1 - len(row_indices) if len(row_indices) else 0
    return RawTable(
        frame[row_indices], blank_row_count=blank_row_count, row_indices=row_indices.cast(pl.Int64).to_numpy()
    )


def _parse_orange_roles(column_count: int, rows: Sequence[Row]) -> dict[int, Role]:
    """Return roles by column index if `rows` are the type and flag rows of an Orange header, or else no roles."""
    if len(rows) < 2 or max(map(len, rows)) > column_count:
        return {}
    type_row, flag_row = rows
    roles = {}
    has_value_lists = False
    for index, (type_cell, flag_cell) in enumerate(zip_longest(type_row, flag_row, fillvalue="")):
        type_name = type_cell.strip()
        flags = {flag for flag in re.split(r"(?<!\\) ", flag_cell) if flag and "=" not in flag}
        is_value_list = " " in type_name  # a discrete column may list its values instead of a type
        is_valid_type = is_value_list or not type_name or type_name in _ORANGE_TYPES
        if not is_valid_type or flags - _ORANGE_FLAGS.keys():
            return {}
        has_value_lists |= is_value_list
        type_role = Role.CATEGORY if is_value_list else _ORANGE_TYPES.get(type_name)
        role = next((flag_role for flag, flag_role in _ORANGE_FLAGS.items() if flag in flags), type_role)
        if role:
            roles[index] = role
    # Letters and phrases could be data, unless the next row has a flag's full name or has blank cells.
    has_full_flag_name = any(len(flag) > 1 and flag in _ORANGE_FLAGS for flag in " ".join(flag_row).split())
    has_sparse_flags = count_nonblank_cells(type_row) == column_count > count_nonblank_cells(flag_row)
    return roles if has_full_flag_name or (has_sparse_flags and not has_value_lists) else {}


def _is_second_header(row: Row, body: Sequence[Row]) -> bool:
    """Return whether `row` holds units or names: text above numeric columns, and no value that `body` repeats."""
    cells = [cell.strip().casefold() for cell in row]
    text_above_numbers_count = 0
    for column_index, cell in enumerate(cells):
        if cell in MISSING_MARKERS:
            continue
        values = [value for value in _get_normalized_column(body, column_index) if value not in MISSING_MARKERS]
        if is_numeric_string(cell) or cell in values:
            return False
        if len(values) > 1 and all(map(is_numeric_string, values)):
            text_above_numbers_count += 1
    if text_above_numbers_count > 1:
        return True
    # A single such cell could be a typo in a data row, but a data row would have a class at one end.
    if text_above_numbers_count == 1 and "" in (cells[0], cells[-1]):
        return True
    return bool(body) and not _UNAMBIGUOUS_LABEL_NAMES.isdisjoint(cells)


def _merge_header_rows(upper_row: Row, lower_row: Row) -> list[str]:
    """Return column names from a two-row header.

    If `upper_row` names every column uniquely, `lower_row` holds units. Otherwise `upper_row` holds group headings,
    which prefix the duplicate names in `lower_row`.
    """
    upper_cells = [cell.strip() for cell in upper_row]
    lower_cells = [cell.strip() for cell in lower_row]
    upper_names = [upper for upper, lower in zip(upper_cells, lower_cells, strict=True) if upper or lower]
    if all(upper_names) and len(set(upper_names)) == len(upper_names):
        return upper_cells
    headings = pl.Series(upper_cells).replace("", None).forward_fill().fill_null("")
    return [
        f"{heading} {lower}" if lower and lower_cells.count(lower) > 1 else lower or upper
        for heading, upper, lower in zip(headings, upper_cells, lower_cells, strict=True)
    ]
