"""Construction of the feature columns from the training rows, once each column's role is resolved."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import Column, DatetimeColumn, NumericBlock, Role
from workbench.core.dataset import ColumnSchema
from workbench.core.errors import InputError
from workbench.core.parsers import BlockParsers, NumberParser
from workbench.core.progress import Progress
from workbench.datasets.schema.column_parsing import fit_and_parse_numbers, read_non_numeric_column
from workbench.datasets.schema.decimal_inference import choose_column_separator
from workbench.datasets.schema.number_parsing import (
    compute_code_limits,
    describe_parsing,
    find_missing_codes,
    find_missing_words,
    format_missing_codes,
)
from workbench.datasets.schema.raw_table import RawTable, map_columns, select_columns
from workbench.datasets.schema.role_inference import InferredRole

_SMALL_VALUE_LIMIT = 100
_FRACTION_SAMPLE_ROWS = 1_000


@dataclass(frozen=True, kw_only=True)
class FeatureBuilder:
    """The roles and formats with which the training columns of `table` are parsed."""

    table: RawTable
    roles: Mapping[str, InferredRole]
    date_columns: Collection[str]
    row_indices: Array  # of the rows in their file, for messages
    decimal_separator: str
    is_decimal_inferred: bool  # if so, a column's own values may override `decimal_separator`
    day_first: bool | None
    detect_missing_codes: bool

    def build_columns(self, frame: pl.DataFrame, progress: Progress) -> tuple[list[Column], tuple[ColumnSchema, ...]]:
        """Return the features in `frame`, with adjacent numeric columns as one block; and each column's schema."""
        non_numeric_names = [name for name, inferred in self.roles.items() if inferred.role != Role.NUMBER]
        results = map_columns(self._parse_non_numeric_column, select_columns(frame, non_numeric_names), progress)
        column_by_name = {schema.name: column for column, schema in results if column}
        schema_by_name = {schema.name: schema for _, schema in results}
        feature_names = [name for name in self.roles if name in column_by_name or name not in schema_by_name]
        columns: list[Column] = []
        for is_numeric, names in groupby(feature_names, lambda name: name not in column_by_name):
            if is_numeric:
                block, block_schemas = self._parse_block(select_columns(frame, list(names)), progress)
                columns.append(block)
                schema_by_name |= {schema.name: schema for schema in block_schemas}
            else:
                columns += [column_by_name[name] for name in names]
        return columns, tuple(schema_by_name[name] for name in self.roles)

    def _parse_block(self, frame: pl.DataFrame, progress: Progress) -> tuple[NumericBlock, list[ColumnSchema]]:
        """Fit a parser to each column of `frame`. Floats are converted together, since there may be thousands."""
        names = frame.columns
        parsers = dict.fromkeys(names, NumberParser(self.decimal_separator, unit=""))
        notes: dict[str, list[str]] = {name: [] for name in names}

        def parse_column(series: pl.Series) -> pl.Series:
            separator = self.decimal_separator
            if self.is_decimal_inferred:
                separator = choose_column_separator(series, separator)
            coerce_errors = self.roles[series.name].coerce_errors
            parser, parsed = fit_and_parse_numbers(series, separator, self.row_indices, coerce_errors)
            if len(parsed.unreadable_indices):
                parser = replace(parser, missing_words=find_missing_words(series.gather(parsed.unreadable_indices)))
            parsers[series.name] = parser
            notes[series.name] = describe_parsing(parser, parsed)
            return parsed.values

        non_float_names = [name for name in names if not isinstance(self.table.dtypes[name], pl.Float64)]
        float_frame = frame
        if non_float_names:
            parsed_columns = map_columns(parse_column, select_columns(frame, non_float_names), progress)
            float_frame = frame.with_columns(parsed_columns)
        values = float_frame.to_numpy(order="c", writable=True)
        for index in np.flatnonzero(np.isinf(values).any(axis=0)).tolist():
            values[:, index] = parse_column(frame.to_series(index)).to_numpy()
        codes_by_index = find_missing_codes(values) if self.detect_missing_codes else {}
        for index, codes in codes_by_index.items():
            name = names[index]
            values[np.isin(values[:, index], codes), index] = np.nan
            parsers[name] = replace(parsers[name], missing_codes=codes)
            notes[name].append(f"{format_missing_codes(codes)} taken as a missing code")
        missing_counts = np.isnan(values).sum(axis=0).tolist()
        schemas = [
            self._build_schema(name, count, notes[name]) for name, count in zip(names, missing_counts, strict=True)
        ]
        block_parsers = _build_block_parsers(list(parsers.values()), values, self.detect_missing_codes)
        return NumericBlock(tuple(names), values, block_parsers), schemas

    def _parse_non_numeric_column(self, series: pl.Series) -> tuple[Column | None, ColumnSchema]:
        """Return the feature for `series`, if any, and its schema. Inferred dates of ambiguous order are ignored."""
        name = series.name
        inferred = self.roles[name]
        role = inferred.role
        if name in self.date_columns and role in (Role.TIME, Role.GROUP):
            role = Role.DATE  # dates that order or group the rows still give calendar features
        is_declared = name in self.table.declared_roles
        try:
            column, missing_count = read_non_numeric_column(series, role, is_declared, self.day_first)
        except InputError as error:
            if error.key != "data.day_first" or inferred.is_override:
                raise
            return None, ColumnSchema(name, Role.IGNORED, error.message)
        time_zone = column.parser.time_zone if isinstance(column, DatetimeColumn) else None
        return column, self._build_schema(name, missing_count, [f"in time zone {time_zone}"] if time_zone else [])

    def _build_schema(self, name: str, missing_count: int, parsing_notes: list[str]) -> ColumnSchema:
        inferred = self.roles[name]
        note = "; ".join(filter(None, [inferred.reason, *parsing_notes]))
        return ColumnSchema(name, inferred.role, note, missing_count, not inferred.is_override, inferred.coerce_errors)


def _build_block_parsers(parsers: list[NumberParser], values: Array, detect_missing_codes: bool) -> BlockParsers:
    """Return `parsers`, one for each column of the training `values`, with the flags that depend on those values."""
    is_binary = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    is_small = np.fmax(np.fmax.reduce(values, axis=0), -np.fmin.reduce(values, axis=0)) < _SMALL_VALUE_LIMIT
    first_values = values[:_FRACTION_SAMPLE_ROWS]
    has_fractions = (np.floor(first_values) < first_values).any(axis=0)
    code_limits = compute_code_limits(values) if detect_missing_codes else [()] * len(parsers)
    keys = list(zip(parsers, is_binary.tolist(), is_small.tolist(), has_fractions.tolist(), code_limits, strict=True))
    parser_by_key = {}
    for key in set(keys):  # a wide block has few distinct parsers
        parser, binary_flag, small_flag, fraction_flag, limits = key
        parser_by_key[key] = replace(
            parser, is_binary=binary_flag, is_small=small_flag, has_fractions=fraction_flag, code_limits=limits
        )
    return BlockParsers.from_parsers([parser_by_key[key] for key in keys])
