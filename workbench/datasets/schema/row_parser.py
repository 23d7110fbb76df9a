"""Parsing of new rows with the parsers that were fitted on the training rows.

Test files, `predict`, `Classifier` and the Try view all use this path.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array, group_by
from workbench.core.errors import InputError
from workbench.core.parsers import NumberParser
from workbench.core.pipeline import InputSpec
from workbench.datasets.schema.category_parsing import match_categories
from workbench.datasets.schema.column_parsing import cast_to_string, describe_unreadable_cells
from workbench.datasets.schema.date_parsing import fit_date_parser, parse_dates, sample_date_order
from workbench.datasets.schema.decimal_inference import detect_decimal_separator, infer_decimal_separator
from workbench.datasets.schema.number_parsing import (
    describe_expected_cell,
    find_unseen_missing_codes,
    format_missing_codes,
    parse_numbers,
)
from workbench.datasets.schema.number_syntax import AMBIGUOUS_NUMBER, mask_missing_markers
from workbench.datasets.schema.units import DURATION_UNIT


@dataclass
class CellCounts:
    """The parsing statistics of one column. Empty and unreadable cells both become null."""

    empty_count: int = 0  # including training's missing words and codes
    unreadable_count: int = 0
    example: str | None = None  # the first unreadable cell
    example_row_index: int = 0
    assumed_unit_count: int = 0  # cells whose unit is absent, or was absent in training
    reinterpreted_count: int = 0  # cells such as 1,050, parsed with the file's separator instead of training's
    unseen_codes: Counter[float] = field(default_factory=Counter)  # missing codes that training lacked


class RowParser:
    """A two-pass parser: `inspect` must see a file's chunks, while `needs_inspection`, before any `parse`."""

    def __init__(
        self,
        inputs: Mapping[str, InputSpec],
        decimal_separator: str | None = None,
        day_first: bool | None = None,
        coerced_columns: Collection[str] = (),
    ) -> None:
        """Create a parser for the columns in `inputs`.

        `decimal_separator` and `day_first` override the formats of training. Unreadable cells in `coerced_columns`
        are not errors.
        """
        self.cell_counts: dict[str, CellCounts] = {}
        self._inputs = inputs
        self._separator_override = decimal_separator
        self._day_first = day_first
        self._coerced_columns = coerced_columns
        self._file_separators: dict[str | None, str | None] = {}  # by the separator of the same columns in training
        self._date_order_samples: dict[str, pl.Series] = {}

    def inspect(self, frame: pl.DataFrame) -> None:
        """Record from the chunk `frame` any unambiguous decimal separator, and a date order that training lacks."""
        columns_by_separator = group_by(self._get_numeric_strings(frame), self._get_training_separator)
        for separator, columns in columns_by_separator.items():
            if not self._separator_override and not self._file_separators.get(separator):
                self._file_separators[separator] = detect_decimal_separator(columns, preferred=separator)
        for column in frame:
            is_date_string = self._inputs[column.name].kind == "date" and column.dtype == pl.String
            if is_date_string and self._get_day_first(column.name) is None:
                previous_sample = self._date_order_samples.get(column.name, column.clear())
                sample = sample_date_order(pl.concat([previous_sample, column]))
                self._date_order_samples[column.name] = sample.alias(column.name)

    def needs_inspection(self, frame: pl.DataFrame) -> bool:
        """Return whether a chunk after the inspected chunk `frame` could change a decimal separator or date order."""
        training_separators = set(map(self._get_training_separator, self._get_numeric_strings(frame)))
        if not self._separator_override and not all(map(self._file_separators.get, training_separators)):
            return True
        return bool(self._date_order_samples)

    def parse(self, frame: pl.DataFrame, row_indices: Array, delimiter: str = "") -> pl.DataFrame:
        """Return `frame` as floats, timestamps and strings, and add to `cell_counts`.

        `row_indices` locate the rows in their file, for messages.
        """
        columns = []
        for column in frame:
            counts = self.cell_counts.setdefault(column.name, CellCounts())
            unreadable_indices = pl.Series(dtype=pl.UInt32)
            match self._inputs[column.name].kind:
                case "category":
                    parsed = match_categories(cast_to_string(column), self._inputs[column.name].categories)
                case "text":
                    parsed = column.cast(pl.String)
                    counts.empty_count += int((parsed.str.strip_chars() == "").sum())
                case "date":
                    parsed, unreadable_indices = self._parse_dates(column)
                case _:
                    parsed, unreadable_indices = self._parse_numbers(column, delimiter)
            if len(unreadable_indices) and not counts.unreadable_count:
                counts.example = str(column[unreadable_indices[0]])
                counts.example_row_index = int(row_indices[unreadable_indices[0]])
            counts.unreadable_count += len(unreadable_indices)
            counts.empty_count += parsed.null_count() - len(unreadable_indices)
            columns.append(parsed.alias(column.name))
        return pl.DataFrame(columns)

    def check_unreadable_cells(self, option_key: str = "data.source") -> None:
        """Raise InputError for an unreadable cell in a numeric column that is not in `coerced_columns`."""
        for name, counts in self.cell_counts.items():
            input_spec = self._inputs[name]
            if counts.unreadable_count and input_spec.kind != "date" and name not in self._coerced_columns:
                message = describe_unreadable_cells(
                    name,
                    input_spec.number_parser,
                    counts.example_row_index,
                    str(counts.example),
                    counts.unreadable_count,
                )
                raise InputError(message, option_key)

    @property
    def notes(self) -> list[str]:
        """Messages about the cells that were not written as in training."""
        notes = []
        for name, counts in self.cell_counts.items():
            parser = self._inputs[name].number_parser
            if counts.unreadable_count and self._inputs[name].kind == "date":
                problem = f"Rows whose '{name}' is no date as training wrote them"
                notes.append(f"{problem}, taken as missing: {counts.unreadable_count:,}.")
            elif counts.unreadable_count:
                problem = f"Column '{name}' holds {describe_expected_cell(parser)}; cells such as '{counts.example}'"
                notes.append(f"{problem} are unreadable, and taken as missing: {counts.unreadable_count:,}.")
            if counts.assumed_unit_count and parser.unit:
                unit = "seconds" if parser.unit == DURATION_UNIT else parser.unit
                notes.append(f"Rows whose '{name}' has no unit, taken as {unit}: {counts.assumed_unit_count:,}.")
            elif counts.assumed_unit_count:
                problem = f"Rows whose '{name}' is a time or has a currency, unlike in training"
                notes.append(f"{problem}, taken as plain numbers: {counts.assumed_unit_count:,}.")
            if counts.reinterpreted_count:
                separator_name = "comma" if parser.decimal_separator == "." else "point"
                problem = f"The file has a decimal {separator_name}, unlike training"
                notes.append(f"{problem}; ambiguous numbers in '{name}' read by it: {counts.reinterpreted_count:,}.")
            if counts.unseen_codes:
                problem = f"Rows whose '{name}' is {format_missing_codes(counts.unseen_codes)}, a likely missing code"
                notes.append(f"{problem} that training lacked, taken as missing: {counts.unseen_codes.total():,}.")
        return notes

    def _get_numeric_strings(self, frame: pl.DataFrame) -> list[pl.Series]:
        strings = (column for column in frame if column.dtype == pl.String)
        return [column for column in strings if self._inputs[column.name].kind in ("number", "sparse")]

    def _get_training_separator(self, series: pl.Series) -> str | None:
        return self._inputs[series.name].number_parser.decimal_separator

    def _parse_numbers(self, series: pl.Series, delimiter: str) -> tuple[pl.Series, pl.Series]:
        """Return `series` as floats, and the indices of the unreadable cells."""
        parser = self._inputs[series.name].number_parser
        counts = self.cell_counts[series.name]
        if series.dtype == pl.String:
            file_separator = self._file_separators.get(parser.decimal_separator)
            separator = self._separator_override or file_separator or parser.decimal_separator
            if not self._separator_override and separator != parser.decimal_separator and parser.decimal_separator:
                series = _resolve_ambiguous_numbers(series, parser, str(separator), counts)
            # Models of format 3 and earlier did not store their separator.
            parser = replace(parser, decimal_separator=separator or infer_decimal_separator([series], delimiter))
        parsed = parse_numbers(series, parser)
        counts.assumed_unit_count += parsed.assumed_unit_count
        code_indices = find_unseen_missing_codes(parsed.values, parser)
        if not len(code_indices):
            return parsed.values, parsed.unreadable_indices
        counts.unseen_codes.update(parsed.values.gather(code_indices))
        return parsed.values.clone().scatter(code_indices, None), parsed.unreadable_indices

    def _get_day_first(self, name: str) -> bool | None:
        return self._inputs[name].date_parser.day_first if self._day_first is None else self._day_first

    def _parse_dates(self, series: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Return `series` as timestamps in training's time zone, and the indices of the unreadable cells."""
        day_first = self._get_day_first(series.name)
        order_sample = self._date_order_samples.get(series.name)
        if order_sample is not None:
            day_first = fit_date_parser(order_sample, None).day_first
        parser = replace(self._inputs[series.name].date_parser, day_first=day_first)
        dates = parse_dates(series, parser)
        is_unreadable = mask_missing_markers(series.cast(pl.String)).is_not_null() & pl.Series(np.isnan(dates.seconds))
        return dates.to_datetime_series(), is_unreadable.arg_true()


def _resolve_ambiguous_numbers(
    series: pl.Series, parser: NumberParser, separator: str, counts: CellCounts
) -> pl.Series:
    """Rewrite the ambiguous numbers in `series` for a file whose decimal `separator` differs from training's.

    In an ambiguous number such as `1,050`, a separator that training used keeps its meaning, whatever the other rows
    hold. Where training's values were small, `1,050` and `1.050` are both 1.05.
    """
    is_ambiguous = series.str.contains(AMBIGUOUS_NUMBER).fill_null(False)
    has_file_separator = series.str.contains(separator, literal=True).fill_null(False)
    if parser.is_small:
        is_fraction = is_ambiguous
        is_grouped = is_ambiguous & False
        is_reinterpreted = is_ambiguous & has_file_separator
    else:
        is_fraction = is_ambiguous & ~has_file_separator & parser.has_fractions
        is_grouped = is_ambiguous & has_file_separator & parser.has_thousands_separator
        is_reinterpreted = is_ambiguous & ~is_fraction & ~is_grouped
    counts.reinterpreted_count += int(is_reinterpreted.sum())
    series = series.str.replace(r"([0-9])[.,]", "${1}" + separator).zip_with(is_fraction, series)
    return series.str.replace(r"([0-9])[.,]", "${1}").zip_with(is_grouped, series)
