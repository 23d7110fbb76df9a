"""The options that override inferred column roles, and the construction of a dataset from the resolved roles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from workbench.core.columns import ROLE_KEYS, Column, DatetimeColumn, Role
from workbench.core.dataset import ColumnSchema, Dataset, Labels, UnlabeledRows
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import option, split_names
from workbench.core.pipeline import build_inputs
from workbench.core.progress import Progress
from workbench.datasets.base import FileReader
from workbench.datasets.schema.column_matching import find_column
from workbench.datasets.schema.date_parts import assign_date_parts
from workbench.datasets.schema.decimal_inference import has_decimal_points, infer_decimal_separator
from workbench.datasets.schema.feature_builder import FeatureBuilder
from workbench.datasets.schema.raw_table import RawTable, select_columns
from workbench.datasets.schema.role_inference import (
    MULTIPLE_CHOICE_ROLE,
    OVERRIDE_REASON,
    InferredRole,
    are_multiple_choice_lists,
    has_event_timestamps,
    infer_roles,
    select_group_column,
)
from workbench.datasets.schema.row_parser import RowParser
from workbench.datasets.schema.row_times import CLAMP, DROP, TimeReader
from workbench.datasets.schema.sample_metadata import add_sample_metadata
from workbench.datasets.schema.stacking import PartitionedTable, append_rows, describe_unusable_test_columns

ROLE_BY_TYPE_OPTION = {
    "numeric": Role.NUMBER,
    "categorical": Role.CATEGORY,
    "text": Role.TEXT,
    "dates": Role.DATE,
    "ignore": Role.IGNORED,
}
OTHER_COLUMNS = "*"  # in a column list: every column that no other option names


def _build_column_list_option(help_text: str) -> Any:
    return option(None, f"{help_text} Separate names with ;.", many=True, advanced=True)


@dataclass(frozen=True, kw_only=True)
class SchemaOptions(FileReader):
    """The options of a table reader that control column roles and parsing."""

    weight: str | None = option(None, "A column of sample weights, for fitting and every metric.", advanced=True)
    ignore: str | None = _build_column_list_option("Columns to ignore; * is all that no other key names.")
    numeric: str | None = _build_column_list_option("Columns to parse as numbers; other values become missing.")
    categorical: str | None = _build_column_list_option("Columns to parse as categories.")
    text: str | None = _build_column_list_option("Columns to parse as free text.")
    dates: str | None = _build_column_list_option("Columns to parse as dates; other values become missing.")
    decimal: str = option("auto", "The decimal separator.", choices=("auto", "point", "comma"), advanced=True)
    day_first: bool | None = option(
        None, "Whether 01/02/2024 is in February; by default inferred from the column.", advanced=True
    )
    invalid_dates: str | None = option(
        None,
        "For an invalid date in split.time: `clamp` takes 30 February as the month's last day; `drop` omits the row.",
        choices=(CLAMP, DROP),
        advanced=True,
    )
    units: bool = option(True, "Parse values such as 612g, <15, (293) or 09:14:05 as numbers.", advanced=True)
    missing_codes: bool = option(
        True, "Treat a repeated code such as -999, far outside a column's other values, as missing.", advanced=True
    )

    @property
    def decimal_separator(self) -> str | None:
        """The separator that `data.decimal` names, or None for `auto`."""
        return {"point": ".", "comma": ","}.get(self.decimal)

    def build_dataset(
        self, tables: PartitionedTable, label_columns: Sequence[str], labels: Labels, progress: Progress
    ) -> Dataset:
        """Infer roles and fit parsers on the training rows of `tables`, and parse its test rows with them."""
        table = tables.training
        training_count = len(table.frame)
        frame = select_columns(table.frame, [name for name in table.frame.columns if name not in label_columns])
        metadata_columns = self._find_metadata_columns(table, label_columns)
        time_columns = self._find_time_columns(table, label_columns)
        if time_columns:
            metadata_columns[Role.TIME] = time_columns[0]  # the month and day of a date remain features
        overrides = self._get_type_overrides(table.frame.columns)
        inferred_roles = infer_roles(frame, table, labels, progress, self.units)
        id_columns = [
            name
            for name, inferred in inferred_roles.items()
            if inferred.role == Role.ID and overrides.get(name) in (None, Role.IGNORED)
        ]
        date_columns = {
            name for name, inferred in inferred_roles.items() if overrides.get(name, inferred.role) == Role.DATE
        }
        subject_ids = [frame[name] for name, inferred in inferred_roles.items() if inferred.role == Role.GROUP]
        if subject_ids and self._should_infer_groups:
            metadata_columns[Role.GROUP] = select_group_column(subject_ids)
        roles = self._resolve_roles(table, inferred_roles, overrides, metadata_columns)

        numeric_strings = [
            frame[name] for name in _get_numeric_names(roles) if isinstance(table.dtypes[name], pl.String)
        ]
        decimal_separator = self.decimal_separator or infer_decimal_separator(numeric_strings, table.delimiter)
        builder = FeatureBuilder(
            table=table,
            roles=roles,
            date_columns=date_columns,
            row_indices=tables.row_indices,
            decimal_separator=decimal_separator,
            is_decimal_inferred=self.decimal == "auto",
            day_first=self.day_first,
            detect_missing_codes=self.missing_codes,
        )
        columns, schemas = builder.build_columns(frame, progress)
        test_notes: list[str] = []
        if tables.test:
            columns, schemas, test_notes = self._append_test_rows(columns, schemas, tables.test, training_count)
        schemas += tuple(ColumnSchema(name, Role.IGNORED, reason) for name, reason in table.unsupported_columns.items())
        if tables.stacked.sparse_block:
            columns.append(tables.stacked.sparse_block)
        if not columns:
            ignored = format_truncated_list(f"{schema.name} ({schema.note})" for schema in schemas) or "nothing"
            problem = f"there is no column to learn from besides '{labels.name}'"
            raise InputError(f"{problem}; left out: {ignored}", "data.source")
        if self._should_infer_groups and metadata_columns.keys().isdisjoint({Role.GROUP, Role.TIME}):
            event_column = _find_event_column(columns, training_count)
            if event_column is not None:
                metadata_columns[Role.GROUP] = event_column

        metadata = dict(table.metadata)
        if table.delimiter:
            metadata["decimal"] = "comma" if decimal_separator == "," else "point"
        dataset = Dataset(
            columns=tuple(columns),
            labels=labels,
            ids=tables.stacked.get_row_ids(tables.row_indices, id_columns),
            metadata=metadata,
            column_schemas=schemas,
            ignored_columns=_select_ignored_columns(tables.stacked, schemas),
            unlabeled_rows=_build_unlabeled_rows(tables.unlabeled, label_columns, id_columns),
        )
        series_by_role = {role: tables.stacked.frame[name] for role, name in metadata_columns.items()}
        dataset = add_sample_metadata(dataset, series_by_role, date_columns, decimal_separator, tables.row_indices)
        if time_columns:
            time_reader = TimeReader(
                date_columns=date_columns,
                decimal_separator=decimal_separator,
                day_first=self.day_first,
                invalid_dates=self.invalid_dates,
                row_indices=tables.row_indices,
            )
            dataset = time_reader.add_times(dataset, [tables.stacked.frame[name] for name in time_columns])
        return replace(dataset, notes=(*dataset.notes, *test_notes))

    @property
    def _should_infer_groups(self) -> bool:
        return Role.GROUP not in dict(self.roles)

    def _get_type_overrides(self, column_names: list[str]) -> dict[str, Role]:
        """Return the role of each of `column_names` that a type option, such as `data.numeric`, names."""
        overrides: dict[str, Role] = {}
        for option_name, role in ROLE_BY_TYPE_OPTION.items():
            option_key = f"data.{option_name}"
            for name in parse_column_list(getattr(self, option_name) or "", column_names):
                if role == Role.IGNORED and name == OTHER_COLUMNS:
                    continue
                if overrides.setdefault(find_column(name, column_names, option_key), role) != role:
                    raise InputError(f"'{name}' is given two types", option_key)
        return overrides

    def _find_metadata_columns(self, table: RawTable, label_columns: Sequence[str]) -> dict[Role, str]:
        """Return the group, fold and weight columns that the options name or that `table` declares."""
        column_names = table.frame.columns
        name_by_role: dict[Role, str] = {}
        if self.weight is None:
            name_by_role = {role: name for name, role in table.declared_roles.items() if role == Role.WEIGHT}
        for role, name in (*self.roles, (Role.WEIGHT, self.weight)):
            if role != Role.TIME and name and (name != "none" or name in column_names):
                name_by_role[role] = find_column(name, column_names, ROLE_KEYS[role])
        for role, name in name_by_role.items():
            if name in label_columns:
                raise InputError(f"'{name}' is the class column", ROLE_KEYS[role])
        return name_by_role

    def _find_time_columns(self, table: RawTable, label_columns: Sequence[str]) -> list[str]:
        """Return the column that `split.time` names, or its year, month and day columns in that order."""
        column_names = table.frame.columns
        option_value = dict(self.roles).get(Role.TIME, "")
        names = [
            find_column(name, column_names, "split.time") for name in parse_column_list(option_value, column_names)
        ]
        for name in names:
            if name in label_columns:
                raise InputError(f"'{name}' is the class column", "split.time")
        if len(names) < 2:
            return names
        return list(assign_date_parts([table.frame[name] for name in names]).values())

    def _resolve_roles(
        self,
        table: RawTable,
        inferred_roles: Mapping[str, InferredRole],
        overrides: Mapping[str, Role],
        metadata_columns: Mapping[Role, str],
    ) -> dict[str, InferredRole]:
        """Return `inferred_roles` with the type `overrides` and the roles of `metadata_columns` applied."""
        metadata_role_by_name = {name: role for role, name in metadata_columns.items()}
        roles = {
            name: self._resolve_role(inferred, overrides.get(name), metadata_role_by_name.get(name))
            for name, inferred in inferred_roles.items()
        }
        return roles | dict.fromkeys(self._find_multiple_choice_columns(table, roles), MULTIPLE_CHOICE_ROLE)

    def _resolve_role(self, inferred: InferredRole, override: Role | None, metadata_role: Role | None) -> InferredRole:
        """Return one column's role from its `inferred` role, its type `override` and its `metadata_role`."""
        if override and not (metadata_role and override in (Role.DATE, Role.IGNORED)):
            return InferredRole(override, OVERRIDE_REASON, coerce_errors=True)
        if metadata_role:
            is_inferred = metadata_role == inferred.role and self._should_infer_groups
            return InferredRole(metadata_role, inferred.reason if is_inferred else OVERRIDE_REASON)
        if self.ignore == OTHER_COLUMNS:
            return InferredRole(Role.IGNORED, OVERRIDE_REASON)
        # In the next two cases, another column has the inferred role.
        if inferred.role == Role.GROUP:
            return InferredRole(Role.ID, inferred.reason)
        if inferred.role in (Role.WEIGHT, Role.CLASS):
            return InferredRole(Role.IGNORED, inferred.reason)
        return inferred

    def _find_multiple_choice_columns(self, table: RawTable, roles: Mapping[str, InferredRole]) -> set[str]:
        """Return the numeric columns in which `1,3` is a list, because other columns of `table` use a decimal point."""
        numeric_names = _get_numeric_names(roles)
        string_names = [name for name in numeric_names if isinstance(table.dtypes[name], pl.String)]
        list_names = {
            name
            for name in string_names
            if not roles[name].is_override and are_multiple_choice_lists(table.frame[name])
        }
        if not list_names or self.decimal == "comma":
            return set()
        other_columns = [table.frame[name] for name in numeric_names if name not in list_names]
        return list_names if has_decimal_points(other_columns) else set()

    def _append_test_rows(
        self, columns: list[Column], schemas: tuple[ColumnSchema, ...], test_table: RawTable, training_count: int
    ) -> tuple[list[Column], tuple[ColumnSchema, ...], list[str]]:
        """Parse `test_table` as `predict` would. Return the extended `columns` and `schemas`, and notes."""
        inputs = build_inputs(columns)
        coerced_columns = {schema.name for schema in schemas if schema.coerce_errors}
        parser = RowParser(inputs, self.decimal_separator, self.day_first, coerced_columns)
        frame = select_columns(test_table.frame, list(inputs))
        parser.inspect(frame)
        assert test_table.row_indices is not None
        parsed_frame = parser.parse(frame, test_table.row_indices)
        parser.check_unreadable_cells("data.test")
        missing_counts = {
            name: counts.empty_count + counts.unreadable_count for name, counts in parser.cell_counts.items()
        }
        schemas = tuple(
            replace(schema, missing_count=schema.missing_count + missing_counts.get(schema.name, 0))
            for schema in schemas
        )
        columns = [append_rows(column, parsed_frame) for column in columns]
        notes = [*parser.notes, *describe_unusable_test_columns(columns, training_count)]
        return columns, schemas, [f"Test file: {note}" for note in notes]


def _find_event_column(columns: Sequence[Column], training_count: int) -> str | None:
    """Return the name of the first of `columns` whose training timestamps identify events, or None if none does."""
    for column in columns:
        if isinstance(column, DatetimeColumn) and has_event_timestamps(column.take(np.arange(training_count))):
            return column.name
    return None


def _select_ignored_columns(table: RawTable, schemas: Sequence[ColumnSchema]) -> pl.DataFrame | None:
    """Return the id columns and ignored columns of `table`, without copying them, or None if it has none."""
    ignored_names = [schema.name for schema in schemas if schema.role in (Role.ID, Role.IGNORED)]
    names = [name for name in ignored_names if name not in table.unsupported_columns]
    return select_columns(table.frame, names) if names else None


def _build_unlabeled_rows(
    table: RawTable | None, label_columns: Collection[str], id_columns: Sequence[str]
) -> UnlabeledRows | None:
    """Return the rows of `table` with their ids and without `label_columns`."""
    if table is None:
        return None
    assert table.row_indices is not None
    frame = select_columns(table.frame, [name for name in table.frame.columns if name not in label_columns])
    ids = table.get_row_ids(table.row_indices, id_columns)
    return UnlabeledRows(table.row_indices, ids, frame, table.sparse_block)


def _get_numeric_names(roles: Mapping[str, InferredRole]) -> list[str]:
    return [name for name, inferred in roles.items() if inferred.role in (Role.NUMBER, Role.WEIGHT)]


def parse_column_list(option_value: str, column_names: Sequence[str]) -> list[str]:
    """Split `option_value` into names, unless it is itself one of `column_names`, in any case."""
    is_column_name = option_value.casefold() in map(str.casefold, column_names)
    return [option_value] if option_value and is_column_name else split_names(option_value)
