"""The base class of the table readers, which selects the label column and reads a separate test file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import Role
from workbench.core.dataset import Dataset, Labels
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import join_names, option, split_names
from workbench.core.progress import Progress
from workbench.core.system.limits import CLASS_LIMIT
from workbench.datasets.frame_registry import get_registered_frame, is_frame_source
from workbench.datasets.schema.category_parsing import match_categories
from workbench.datasets.schema.column_matching import find_column
from workbench.datasets.schema.column_parsing import cast_to_string
from workbench.datasets.schema.label_parsing import (
    InvalidLabelColumnError,
    merge_tag_spellings,
    read_classes,
    read_indicator_columns,
    split_tags,
)
from workbench.datasets.schema.name_heuristics import find_label_column, has_role_hint, is_code_name, is_id_name
from workbench.datasets.schema.number_syntax import mask_missing_markers
from workbench.datasets.schema.raw_table import ChunkSource, RawTable
from workbench.datasets.schema.role_overrides import OTHER_COLUMNS, SchemaOptions, parse_column_list
from workbench.datasets.schema.row_times import drop_rows_without_time
from workbench.datasets.schema.stacking import select_labeled_rows, stack_tables

_CANDIDATE_SAMPLE_ROWS = 2_000
_MAX_CANDIDATE_CLASSES = 20
_MAX_FRACTIONAL_CANDIDATE_CLASSES = 10


@dataclass(frozen=True, kw_only=True)
class TableReader(SchemaOptions):
    """A reader of a tabular format. A subclass implements `read_table`."""

    supports_roles: ClassVar[bool] = True
    is_label_last: ClassVar[bool] = False  # whether the format's convention puts the label in the last column
    label: str | None = option(
        None,
        "The class (target) column, or 0/1 tag columns separated by ;. By default found by name, else the last.",
        many=True,
    )
    label_separator: str = option("auto", "The separator of several tags in one cell, or `none`.", advanced=True)

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        """Read the file at `path`, without inferring column types."""
        raise NotImplementedError

    def open_chunks(self, progress: Progress) -> ChunkSource:
        """Return the source as a single chunk. A format that can be streamed overrides this."""
        table = self.read_table(self.path, progress)
        return lambda: iter([table])

    def with_detected_format(self, table: RawTable) -> Self:
        """Return a copy with the format options that were detected for `table`, to read a test file the same way."""
        return self

    def resolve_defaults(self, dataset: Dataset) -> Self:
        coerced_names = [
            schema.name for schema in dataset.column_schemas if schema.coerce_errors and schema.is_inferred
        ]
        numeric = join_names([*split_names(self.numeric or ""), *coerced_names]) if coerced_names else self.numeric
        return replace(self, label=dataset.labels.name, numeric=numeric)

    def get_castable_columns(self, names: Sequence[str]) -> set[str]:
        """Return those of `names` that may be cast to numbers while reading, since their raw strings are not needed."""
        string_keys: set[str] = set()
        for option_value in (self.label, self.categorical, self.text, *(column for _, column in self.roles)):
            if option_value:
                string_keys.update(name.casefold() for name in (option_value.strip(), *split_names(option_value)))
        if OTHER_COLUMNS in string_keys:
            return set()
        non_code_names = {
            name for name in names if not (has_role_hint(name) and (is_id_name(name) or is_code_name(name)))
        }
        label_candidates = {find_label_column(names), names[-1]}
        return {name for name in non_code_names if name.casefold() not in string_keys} - label_candidates

    def read(self, progress: Progress) -> Dataset:
        training_path = self.get_paths()[0]
        training_table = self.read_nonempty_table(training_path, progress)
        label_columns = self.find_label_columns(training_table)
        training_table, training_notes = _drop_totals_row(training_table, label_columns, training_path)
        test_table, test_notes = self._read_test_table(training_table, training_path, label_columns, progress)
        table = stack_tables(training_table, test_table) if test_table else training_table

        progress.report_stage("inferring column types")
        labels, row_indices, label_notes = self._read_labels_with_hint(table, label_columns)
        # A row of units or totals has no class, and must not determine any column's type.
        tables = select_labeled_rows(table, training_table, test_table, row_indices)
        dataset = self.build_dataset(tables, label_columns, labels, progress)
        label_candidates: tuple[str, ...] = ()
        if not self._is_label_identified(table):
            label_candidates = tuple(
                name for name in _find_label_candidates(tables.stacked) if name not in label_columns
            )
        dataset = replace(
            dataset,
            is_test=row_indices >= len(training_table.frame) if test_table else None,
            label_candidates=label_candidates,
            notes=(*table.notes, *training_notes, *test_notes, *label_notes, *dataset.notes),
        )
        return drop_rows_without_time(dataset)

    def _is_label_identified(self, table: RawTable) -> bool:
        """Return whether an option, a column name or the file format identifies the label column of `table`."""
        is_declared = Role.CLASS in table.declared_roles.values() or self.is_label_last
        return bool(self.label or is_declared or find_label_column(table.frame.columns))

    def _read_test_table(
        self, training_table: RawTable, training_path: Path, label_columns: Sequence[str], progress: Progress
    ) -> tuple[RawTable | None, tuple[str, ...]]:
        """Return the test file's table, or None if there is no test file or it has no usable labels; and notes."""
        path = self.test_path
        if not path:
            return None, ()
        table = self.with_detected_format(training_table).read_nonempty_table(path, progress)
        table, notes = _drop_totals_row(table, label_columns, path)
        table, problem = self._match_test_classes(training_table, table, label_columns)
        if problem:
            hint = f"`workbench predict last {path}` labels its rows"
            return None, (f"{path.name} {problem}, so {training_path.name} is cross-validated; {hint}.",)
        return table, notes

    def _match_test_classes(
        self, training_table: RawTable, test_table: RawTable, label_columns: Sequence[str]
    ) -> tuple[RawTable, str | None]:
        """Return `test_table` with its classes spelled as in `training_table`, and any reason it cannot be scored."""
        if not has_labels(test_table, label_columns):
            return test_table, "has no classes"
        series = test_table.frame[find_column(label_columns[0], test_table.frame.columns, "data.test")]
        if len(label_columns) > 1 or series.dtype.is_nested():
            return test_table, None
        labels, _, _ = self._read_labels_with_hint(training_table, label_columns)
        strings = cast_to_string(series)
        if labels.is_multilabel or split_tags(strings, self.label_separator) is not None:
            return test_table, None
        matched_labels = match_categories(strings, labels.classes)
        if not matched_labels.is_in(labels.classes).any():
            return test_table, f"has none of the classes {format_truncated_list(labels.classes)}"
        return replace(test_table, frame=test_table.frame.with_columns(matched_labels)), None

    @property
    def test_path(self) -> Path | None:
        if self.test:
            return Path(self.test)
        return self.get_paths()[1] if self.has_test_set() else None

    def read_nonempty_table(self, path: Path, progress: Progress) -> RawTable:
        """Return the table of the file or registered frame `path`. Raise InputError if it has no rows."""
        source = str(path)
        table: RawTable = (
            get_registered_frame(source).table if is_frame_source(source) else self.read_table(path, progress)
        )
        if not len(table.frame):
            raise InputError(f"{path.name} has no rows", "data.source")
        return table

    def find_label_columns(self, table: RawTable) -> list[str]:
        """Return the label columns of `table`: from `data.label` or the file format, or else by name or position."""
        names = table.frame.columns
        if self.label:
            return [find_column(name, names, "data.label") for name in parse_column_list(self.label, names)]
        declared_names = [name for name in names if table.declared_roles.get(name) == Role.CLASS]
        if declared_names:
            return declared_names
        excluded_roles = (Role.WEIGHT, Role.ID, Role.IGNORED)
        eligible_names = [name for name in names if table.declared_roles.get(name) not in excluded_roles]
        assigned_names = {self.weight, *(name for _, value in self.roles for name in parse_column_list(value, names))}
        unassigned_names = [name for name in eligible_names if name not in assigned_names] or names
        return [find_label_column(unassigned_names) or find_label_column(eligible_names) or unassigned_names[-1]]

    def read_labels(self, table: RawTable, label_columns: Sequence[str]) -> tuple[Labels, Array, tuple[str, ...]]:
        """Return the labels in `label_columns`, the indices of the labeled rows of `table`, and notes for the user."""
        all_indices = np.arange(len(table.frame))
        if len(label_columns) > 1:
            return read_indicator_columns(table.frame[list(label_columns)]), all_indices, ()
        series = table.frame[label_columns[0]]
        is_declared = table.declared_roles.get(series.name) == Role.CATEGORY
        tag_lists = None
        if isinstance(series.dtype, pl.List) and not series.dtype.inner.is_nested():
            tag_lists = series.cast(pl.List(pl.String))
        elif series.dtype.is_nested():
            message = f"'{series.name}' holds records, not classes; choose the class column"
            raise InvalidLabelColumnError(message, "data.label")
        elif not is_declared or self.label_separator != "auto":
            tag_lists = split_tags(cast_to_string(series), self.label_separator)
        if tag_lists is None:
            return read_classes(cast_to_string(series), is_declared, table.category_orders.get(series.name, ()))
        labels = Labels.from_tag_lists(series.name, tag_lists if is_declared else merge_tag_spellings(tag_lists))
        CLASS_LIMIT.enforce(len(labels.classes), f"'{series.name}' has", "data.label")
        return labels, all_indices, ()

    def _read_labels_with_hint(
        self, table: RawTable, label_columns: Sequence[str]
    ) -> tuple[Labels, Array, tuple[str, ...]]:
        """Call `read_labels`, and suggest other columns of `table` if `label_columns` do not hold classes."""
        try:
            return self.read_labels(table, label_columns)
        except InvalidLabelColumnError as error:
            candidates = _find_label_candidates(table)
            if not candidates:
                raise
            message = f"{error.message}, such as {format_truncated_list(candidates)}"
            raise InputError(message, error.key, candidates) from None


def has_labels(table: RawTable, label_columns: Sequence[str]) -> bool:
    """Return whether `table` has values in `label_columns`. A competition's test file often has none."""
    column_by_key = {name.casefold(): name for name in table.frame.columns}
    if any(name.casefold() not in column_by_key for name in label_columns):
        return False
    series = table.frame[column_by_key[label_columns[0].casefold()]]
    if series.dtype == pl.String:
        series = mask_missing_markers(series)
    return bool(series.count())


def has_totals_row(table: RawTable, label_columns: Sequence[str] = ()) -> bool:
    """Return whether the first column of `table`, unless it is in `label_columns`, has `Total` in the last row only."""
    if len(table.frame) < 3:
        return False
    first_column = table.frame.to_series()
    if first_column.dtype != pl.String or first_column.name.casefold() in map(str.casefold, label_columns):
        return False
    last_value = first_column[-1] or ""
    is_total = last_value.strip(" :").casefold() in ("total", "totals", "grand total", "sum")
    return is_total and (first_column == last_value).sum() == 1


def _drop_totals_row(table: RawTable, label_columns: Sequence[str], path: Path) -> tuple[RawTable, tuple[str, ...]]:
    """Return `table` without a final row of totals, and a note if it had one."""
    if not has_totals_row(table, label_columns):
        return table, ()
    note = f"The last row of {path.name} holds totals, and is left out."
    return table.take(np.arange(len(table.frame) - 1)), (note,)


def _find_label_candidates(table: RawTable) -> list[str]:
    """Return the columns of `table` that have few enough distinct values to be classes."""
    sample = table.frame.head(_CANDIDATE_SAMPLE_ROWS)
    max_class_count = min(_MAX_CANDIDATE_CLASSES, max(len(sample) / 2, 2))
    candidates = []
    for series in sample:
        if series.dtype.is_nested():
            continue
        distinct_count = series.n_unique()
        if not 1 < distinct_count <= max_class_count:
            continue
        if (
            distinct_count > _MAX_FRACTIONAL_CANDIDATE_CLASSES
            and (series.cast(pl.Float64, strict=False) % 1 != 0).any()
        ):
            continue
        candidates.append(series.name)
    return candidates
