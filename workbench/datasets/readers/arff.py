"""The reader for ARFF files."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from xml.etree import ElementTree

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import to_csr
from workbench.core.columns import NumericBlock, Role
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import split_names
from workbench.core.progress import Progress
from workbench.core.system.limits import check_dense_size
from workbench.datasets.files import get_format_suffix, read_head, read_text, translate_read_errors
from workbench.datasets.readers.arff_syntax import find_date_patterns, parse_arff, parse_java_dates
from workbench.datasets.schema.raw_table import LABEL_NAMES, RawTable
from workbench.datasets.schema.reader import TableReader

_MAX_DENSE_ATTRIBUTES = 100


@dataclass(frozen=True, kw_only=True)
class ArffReader(TableReader):
    """Weka's ARFF format, dense or sparse, including the multilabel conventions of MEKA and MULAN."""

    name: ClassVar[str] = "arff"
    is_label_last: ClassVar[bool] = True

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return get_format_suffix(path) == ".arff"

    def get_paths(self) -> list[Path]:
        label_path = _find_mulan_label_file(self.path)
        return [*super().get_paths(), label_path] if label_path else super().get_paths()

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        text = read_text(path, progress)
        header = re.split(r"(?im)^[ \t]*@data\b", text, maxsplit=1)[0]
        with translate_read_errors("ARFF", path):
            type_by_name, rows, weight_by_row = parse_arff(text, path.name, progress)
        attributes = list(type_by_name.items())
        date_patterns = find_date_patterns(header)
        label_names = self._find_label_attributes(header, list(type_by_name))
        has_sparse_rows = bool(rows) and isinstance(rows[0], dict)
        sparse_indices = self._select_sparse_attributes(attributes, label_names) if has_sparse_rows else []
        dense_indices = sorted(set(range(len(attributes))) - set(sparse_indices))
        check_dense_size(len(rows), len(dense_indices), path.name, "data.source")

        columns = []
        roles: dict[str, Role] = {}
        if weight_by_row:  # the weights come first, since the last column is the class
            name = "instance weight" if "weight" in map(str.lower, type_by_name) else "weight"
            columns.append(pl.Series(name, [weight_by_row.get(index, 1.0) for index in range(len(rows))], pl.Float64))
            roles[name] = Role.WEIGHT
        for index in dense_indices:
            name, attribute_type = attributes[index]
            if has_sparse_rows:
                default_value = _get_sparse_default(attribute_type)
                values = [row.get(index, default_value) for row in rows]
            else:
                values = [row[index] for row in rows]
            column = pl.Series(name, values, pl.Float64 if attribute_type == "NUMERIC" else pl.String)
            if index in date_patterns:
                column = parse_java_dates(column, date_patterns[index])
                roles[name] = Role.DATE
            elif attribute_type != "STRING":
                roles[name] = Role.NUMBER if attribute_type == "NUMERIC" else Role.CATEGORY
            columns.append(column)
        string_columns = (name for name, attribute_type in attributes if attribute_type == "STRING")
        return RawTable(
            pl.DataFrame(columns),
            roles | dict.fromkeys(label_names, Role.CLASS),
            sparse_block=_build_sparse_block(attributes, rows, sparse_indices) if sparse_indices else None,
            string_columns=frozenset(string_columns).difference(roles),
        )

    def _find_label_attributes(self, header: str, names: list[str]) -> list[str]:
        """Return the `names` that are labels of a multilabel task.

        MEKA puts their count in the relation name in `header`, negated if they come last. MULAN lists them in XML.
        """
        meka_match = re.search(r"(?im)^[ \t]*@relation\b.*:(?:.*\s)?(?-i:-C)\s+(-?\d+)", header)
        if meka_match:
            label_count = int(meka_match[1])
            return names[:label_count] if label_count >= 0 else names[label_count:]
        label_path = _find_mulan_label_file(self.path)
        if not label_path:
            return []
        with translate_read_errors("MULAN's list of labels", label_path):
            label_names = [label.attrib["name"] for label in ElementTree.parse(label_path).iterfind(".//{*}label")]
        missing_names = [name for name in label_names if name not in names]
        if 0 < len(missing_names) < len(label_names):  # a file for prediction may lack all of them
            problem = f"{label_path.name} lists labels that are not attributes"
            raise InputError(f"{problem}: {format_truncated_list(missing_names)}", "data.source")
        return [name for name in names if name in label_names]

    def _select_sparse_attributes(self, attributes: list[tuple[str, Any]], label_names: Collection[str]) -> list[int]:
        """Return the indices of the numeric `attributes` that cannot be the class, or none if they are few."""
        label_option = self.label or ""
        candidate_names = (*LABEL_NAMES, *label_names, label_option, *split_names(label_option))
        excluded_names = {name.lower() for name in candidate_names}
        indices = [
            index
            for index, (name, attribute_type) in enumerate(attributes[:-1])
            if attribute_type == "NUMERIC" and name.lower() not in excluded_names
        ]
        return indices if len(indices) > _MAX_DENSE_ATTRIBUTES else []


def _get_sparse_default(attribute_type: str | list[str]) -> str | float | None:
    """Return the value of an attribute that a sparse row omits: zero, which is a nominal attribute's first value."""
    if isinstance(attribute_type, list):
        return attribute_type[0]
    return 0.0 if attribute_type == "NUMERIC" else None


def _find_mulan_label_file(path: Path) -> Path | None:
    """Return MULAN's label file for `path`: emotions.xml for emotions.arff, emotions-train.arff and the like."""
    stem = re.sub(r"(?i)\.arff.*", "", path.name)
    dataset_name = re.sub(r"(?i)[-_.](train|test)\w*$", "", stem)
    candidates = (path.with_name(f"{name}.xml") for name in (stem, dataset_name))
    return next((candidate for candidate in candidates if "<labels" in read_head(candidate)), None)


def _build_sparse_block(
    attributes: list[tuple[str, Any]], rows: list[dict[int, Any]], attribute_indices: list[int]
) -> NumericBlock:
    """Return the values of `rows` at `attribute_indices` as a sparse block."""
    names = tuple(attributes[index][0] for index in attribute_indices)
    column_by_attribute = {attribute_index: index for index, attribute_index in enumerate(attribute_indices)}
    entries = [
        (row_index, column_by_attribute[attribute_index], value)
        for row_index, row in enumerate(rows)
        for attribute_index, value in row.items()
        if attribute_index in column_by_attribute
    ]
    entry_array = np.array(entries, float).reshape(-1, 3)
    row_indices, column_indices = entry_array[:, :2].astype(int).T
    values = entry_array[:, 2]
    invalid_indices = np.flatnonzero(~np.isfinite(values))
    if len(invalid_indices):
        first_invalid = invalid_indices[0]
        problem = f"row {row_indices[first_invalid] + 1:,} has no number for '{names[column_indices[first_invalid]]}'"
        raise InputError(f"{problem}; sparse columns cannot hold missing values", "data.source")
    matrix = scipy.sparse.coo_array((values, (row_indices, column_indices)), (len(rows), len(names)))
    return NumericBlock(names, to_csr(matrix))
