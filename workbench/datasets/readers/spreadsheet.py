"""The reader for Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from workbench.core.columns import Role
from workbench.core.errors import InputError, format_suggestion, format_truncated_list
from workbench.core.options import format_value, option
from workbench.core.progress import Progress
from workbench.core.system.limits import FILE_SIZE_LIMIT
from workbench.datasets.files import get_format_suffix, read_bytes, translate_read_errors
from workbench.datasets.readers.header_detection import SAMPLE_ROWS, HeaderedReader
from workbench.datasets.readers.ods_merges import CellRange, read_merged_ranges
from workbench.datasets.schema.number_syntax import MISSING_MARKERS
from workbench.datasets.schema.raw_table import RawTable


@dataclass(frozen=True, kw_only=True)
class SpreadsheetReader(HeaderedReader):
    """One sheet of an Excel or OpenDocument workbook."""

    name: ClassVar[str] = "xlsx"
    sheet_name: str | None = option(None, "The sheet to read; by default the first that holds a table.", advanced=True)

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return get_format_suffix(path) in (".xlsx", ".xlsm", ".xls", ".ods")

    def with_detected_format(self, table: RawTable) -> Self:
        """Return a reader with the header setting of `table`, and its sheet name if the test file has that sheet."""
        test_path = self.get_paths()[-1]
        test_sheet_names = _open_workbook(read_bytes(test_path, Progress()), test_path).sheet_names
        training_sheet_name = table.metadata["sheet_name"]
        sheet_name = training_sheet_name if training_sheet_name in test_sheet_names else self.sheet_name
        return replace(super().with_detected_format(table), sheet_name=sheet_name)

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        content = read_bytes(path, progress)
        workbook = _open_workbook(content, path)
        is_ods = get_format_suffix(path) == ".ods"
        with translate_read_errors("a workbook", path):
            sheet = self._select_sheet(workbook, path, load_merged_cells=not is_ods)
            rows = sheet.to_python()
            merged_ranges = read_merged_ranges(content, sheet.name) if is_ods else sheet.merged_cell_ranges
        layout = self.detect_header([list(map(format_value, row)) for row in rows[:SAMPLE_ROWS]], path.name)
        _fill_merged_cells(rows, sheet, merged_ranges, layout.first_data_row)

        column_values = list(zip(*rows[layout.first_data_row :], strict=True)) or [()] * len(layout.names)
        values_by_name = dict(zip(layout.names, column_values, strict=True))
        types_by_name = {name: _get_value_types(values) for name, values in values_by_name.items()}
        columns = [_build_series(name, values, types_by_name[name]) for name, values in values_by_name.items()]
        table = layout.build_table(pl.DataFrame(columns))
        date_roles = {column.name: Role.DATE for column in table.frame if column.dtype == pl.Datetime}
        return replace(
            table,
            declared_roles={**table.declared_roles, **date_roles},
            metadata={"sheet_name": sheet.name, **table.metadata},
            string_columns=frozenset(name for name in table.frame.columns if types_by_name[name] == {str}),
        )

    def _select_sheet(self, workbook: Any, path: Path, load_merged_cells: bool) -> Any:
        """Return the sheet `sheet_name` of `workbook`, or else the first visible sheet that holds a table."""
        from python_calamine import SheetVisibleEnum

        if not self.sheet_name:
            names = [entry.name for entry in workbook.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        elif self.sheet_name in workbook.sheet_names:
            names = [self.sheet_name]
        else:
            suggestion = format_suggestion(self.sheet_name, workbook.sheet_names)
            raise InputError(f"there is no sheet '{self.sheet_name}'; {suggestion}", "data.sheet_name")
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names)
        nonempty_sheets = (sheet for sheet in sheets if sheet.height > 1)
        first_sheet = next(nonempty_sheets, None)
        if first_sheet is None:
            raise InputError(f"{path.name} has no rows in {format_truncated_list(names)}", "data.source")
        if first_sheet.width > 1:
            return first_sheet
        # A single column usually holds notes. If no sheet is wider, it holds documents for prediction.
        return next((sheet for sheet in nonempty_sheets if sheet.width > 1), first_sheet)


def _open_workbook(content: bytes, path: Path) -> Any:
    """Return the workbook in `content`, which was read from `path`, after checking its decompressed size."""
    from python_calamine import CalamineWorkbook

    file = io.BytesIO(content)
    with translate_read_errors("a workbook", path):
        if zipfile.is_zipfile(file):
            decompressed_size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            FILE_SIZE_LIMIT.enforce(decompressed_size / 1e6, f"{path.name} decompresses to", "data.source")
        file.seek(0)
        return CalamineWorkbook.from_filelike(file)


def _fill_merged_cells(
    rows: list[list[Any]], sheet: Any, merged_ranges: Sequence[CellRange], first_data_row: int
) -> None:
    """Copy the value of each of `merged_ranges` down its first column in `rows`, from `first_data_row` on.

    Values are not copied across columns, since a cell that spans columns is a heading or a note.
    """
    row_offset, column_offset = sheet.start
    for (top_row, left_column), (bottom_row, _) in merged_ranges:
        row_index = top_row - row_offset
        column_index = left_column - column_offset
        if row_index >= first_data_row and 0 <= column_index < sheet.width:
            for row in rows[row_index + 1 : bottom_row - row_offset + 1]:
                row[column_index] = rows[row_index][column_index]


def _get_value_types(values: Sequence[Any]) -> set[type]:
    """Return the types of the `values` that are not missing-value markers."""
    return {
        type(value)
        for value in set(values)
        if not (isinstance(value, str) and value.strip().lower() in MISSING_MARKERS)
    }


def _build_series(name: str, values: Sequence[Any], value_types: set[type]) -> pl.Series:
    """Return `values` as datetimes or seconds if all `value_types` are dates or durations, and otherwise as strings."""
    if value_types and value_types <= {date, datetime}:
        return pl.Series(name, list(map(_convert_to_datetime, values)), pl.Datetime)
    if value_types and value_types <= {time, timedelta}:
        return pl.Series(name, list(map(_convert_to_seconds, values)), pl.Float64)
    return pl.Series(name, list(map(format_value, values)), pl.String)


def _convert_to_datetime(value: date | str) -> datetime | None:
    if isinstance(value, str):  # a missing-value marker
        return None
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def _convert_to_seconds(value: time | timedelta | str) -> float | None:
    if isinstance(value, str):  # a missing-value marker
        return None
    duration = datetime.combine(date.min, value) - datetime.min if isinstance(value, time) else value
    return duration.total_seconds()
