"""The reader for Stata, SPSS and SAS data files."""

import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from workbench.core.columns import Role
from workbench.core.errors import InputError
from workbench.core.options import format_value
from workbench.core.pipeline import InputSpec
from workbench.core.progress import Progress
from workbench.core.system.limits import check_dense_size
from workbench.datasets.files import get_format_suffix, read_bytes, translate_read_errors
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader
from workbench.datasets.schema.typed_frames import build_table_from_declared_types

type ValueLabels = Mapping[float | str, str]

_FORMATS = {  # suffix: the format's name, and pyreadstat's function
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}


@dataclass(frozen=True, kw_only=True)
class StatisticalFileReader(TableReader):
    """A Stata, SPSS or SAS data file, with its value labels and roles missing values."""

    name: ClassVar[str] = "readstat"
    # Set for a test or prediction file: each training column's categories, by case-folded name. Numbers have none.
    training_categories: Mapping[str, Collection[str]] = field(default_factory=dict, compare=False)

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return path.is_file() and get_format_suffix(path) in _FORMATS

    def with_detected_format(self, table: RawTable) -> Self:
        categories = {name.casefold(): table.category_orders.get(name, ()) for name in table.frame.columns}
        return replace(self, training_categories=categories)

    def with_inputs(self, inputs: Mapping[str, InputSpec]) -> Self:
        """Return a reader that applies value labels to the columns for which the model's `inputs` have them."""
        categories = {name.casefold(): column.categories for name, column in inputs.items() if column.kind != "text"}
        return replace(self, training_categories=categories)

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        import pyreadstat

        if not self.can_read(path):
            raise InputError(f"the suffix of {path.name} must be one of {', '.join(_FORMATS)}", "data.source")
        content = read_bytes(path, progress)
        format_name, function_name = _FORMATS[get_format_suffix(path)]
        read_file = getattr(pyreadstat, function_name)
        with translate_read_errors(format_name, path):
            _, metadata = read_file(io.BytesIO(content), metadataonly=True, output_format="dict")
            check_dense_size(metadata.number_rows or 0, metadata.number_columns, path.name, "data.source")
            frame, metadata = read_file(io.BytesIO(content), output_format="polars")
        value_labels = metadata.variable_value_labels
        if format_name == "SAS":
            value_labels = _read_catalog_labels(path, metadata)
        columns = []
        for column in frame:
            training_categories = self.training_categories.get(column.name.casefold())
            columns.append(_apply_value_labels(column, value_labels.get(column.name, {}), training_categories))
        table = build_table_from_declared_types(pl.DataFrame(columns))
        # These formats store codes as numbers too, so a numeric type does not declare a quantity.
        roles = {name: role for name, role in table.declared_roles.items() if role != Role.NUMBER}
        return replace(table, declared_roles=roles)


def _read_catalog_labels(path: Path, metadata: Any) -> dict[str, ValueLabels]:
    """Return each column's value labels from the SAS catalog in the directory of `path`, if there is one."""
    import pyreadstat

    candidates = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    catalog_path = next(filter(Path.is_file, candidates), None)
    if catalog_path is None:
        return {}
    with translate_read_errors("a SAS catalog", catalog_path):
        _, catalog = pyreadstat.read_sas7bcat(catalog_path, output_format="dict")
    return {name: catalog.value_labels.get(label_set, {}) for name, label_set in metadata.variable_to_label.items()}


def _apply_value_labels(
    column: pl.Series, value_labels: ValueLabels, training_categories: Collection[str] | None
) -> pl.Series:
    """Return `column` as its labels in the order of their codes, or as its codes.

    A training column (`training_categories` is None) gets labels only if every value has one: a quantity often has
    labels for a few values, such as the ends of a scale. A column of new rows is read as it was in training.
    """
    if column.dtype == pl.String:
        column = column.replace("", None)  # these formats have no other missing string
    if not value_labels or not column.count():
        return column
    codes = sorted(column.drop_nulls().unique())
    if training_categories is None:
        uses_labels = all(code in value_labels for code in codes)
    else:
        uses_labels = _are_labels(training_categories, value_labels)
    if not uses_labels:
        return column
    labels = [value_labels.get(code, "").strip() or format_value(code) for code in codes]
    return column.replace_strict(codes, labels, return_dtype=pl.Enum(list(dict.fromkeys(labels))))


def _are_labels(categories: Collection[str], value_labels: ValueLabels) -> bool:
    """Return whether `categories` are the labels in `value_labels`, rather than its codes."""
    if not categories:
        return False
    has_label = any(label.strip() in categories for label in value_labels.values())
    has_code = any(format_value(code) in categories for code in value_labels)
    return has_label or not has_code
