"""The reader for svmlight and LIBSVM files.

scikit-learn's reader is unsuitable: it guesses the index base of each file, and rejects non-numeric labels.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, to_csr
from workbench.core.columns import CategoricalColumn, NumericBlock, Role
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.limits import CLASS_LIMIT, FEATURE_LIMIT
from workbench.datasets.base import FileReader
from workbench.datasets.files import get_format_suffix, iter_chunk_slices, read_head, read_text
from workbench.datasets.schema.label_parsing import read_classes

_LINE_PATTERN = re.compile(r"(?m)^[^\s:;]*([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]+)+[ \t]*(#|\r|$)")
_LABEL_PATTERN = r"(?:[^\s:,]+,\s*)*[^\s:]+(?:\s|$)"
_LINES_SCHEMA = {"row": pl.UInt32, "line": pl.UInt32, "text": pl.String}
_MAX_EMPTY_COLUMNS = 100_000
_MIN_GROUPS = 5


@dataclass(frozen=True, kw_only=True)
class SvmlightReader(FileReader):
    """Lines of `label index:value …`, with commas between multiple labels."""

    name: ClassVar[str] = "svmlight"
    fixed_roles: ClassVar[Mapping[Role, str]] = {Role.GROUP: "qid"}

    @classmethod
    def can_read(cls, path: Path) -> bool:
        suffix = get_format_suffix(path)
        if suffix in (".csv", ".tsv", ".arff", ".xlsx", ".parquet", ".mat"):
            return False
        if suffix in (".svm", ".libsvm", ".svmlight"):
            return True
        lines = read_head(path).splitlines()
        first_line = next((line for line in lines if ":" in line and not line.startswith("#")), "")
        without_last_entry = first_line.rpartition(" ")[0]  # the head may end inside an entry
        return bool(_LINE_PATTERN.match(first_line) or _LINE_PATTERN.match(without_last_entry))

    def read(self, progress: Progress) -> Dataset:
        train_path, *test_paths = self.get_paths()
        row_fields, entries = _parse_rows(train_path, progress)
        train_count = len(row_fields)
        for test_path in test_paths:
            test_fields, test_entries = _parse_rows(test_path, progress)
            row_fields = pl.concat([row_fields, test_fields])
            entries = pl.concat([entries, test_entries.with_columns(pl.col("row") + train_count)])
        if entries.is_empty():
            raise InputError(f"{self.path.name} has no index:value entries", "data.source")
        feature_indices = _select_feature_indices(entries["index"].unique().sort().to_numpy())
        labels, row_indices, notes = _parse_labels(row_fields["label"])
        X = build_sparse_matrix(entries, feature_indices, len(row_fields))
        return Dataset(
            columns=(NumericBlock(tuple(f"x{index}" for index in feature_indices), X[row_indices]),),
            labels=labels,
            ids=build_row_number_ids(len(row_fields)).gather(row_indices),
            is_test=row_indices >= train_count if self.test else None,
            groups=self._build_groups(row_fields["qid"].gather(row_indices)),
            metadata={"indices": f"{feature_indices[0]:,} to {feature_indices[-1]:,}"},
            notes=notes,
        )

    def _build_groups(self, query_ids: pl.Series) -> CategoricalColumn | None:
        """Return the groups that `query_ids` define, unless `split.group` is `none` or they are too few to split."""
        requested_group = dict(self.roles).get(Role.GROUP)
        if requested_group == "qid" and not query_ids.count():
            raise InputError(f"{self.path.name} has no qid", "split.group")
        is_default = requested_group is None and _MIN_GROUPS <= query_ids.drop_nulls().n_unique() < query_ids.count()
        return CategoricalColumn.from_series("qid", query_ids) if requested_group == "qid" or is_default else None


def _select_feature_indices(used_indices: Array) -> Array:
    """Return all indices from the base to the last of `used_indices`, or only those if too many would be empty.

    Feature hashing produces such sparse indices.
    """
    FEATURE_LIMIT.enforce(len(used_indices), "the file has", "data.source")
    if used_indices[-1] - len(used_indices) > _MAX_EMPTY_COLUMNS:
        return used_indices
    return np.arange(min(used_indices[0], 1), used_indices[-1] + 1)


def build_sparse_matrix(entries: pl.DataFrame, feature_indices: Array, row_count: int) -> scipy.sparse.csr_array:
    """Return `entries` as a matrix with `row_count` rows, and a column for each of the sorted `feature_indices`."""
    column_indices = np.searchsorted(feature_indices, entries["index"].to_numpy())
    coordinates = (entries["row"].to_numpy(), column_indices)
    return to_csr(scipy.sparse.coo_array((entries["value"].to_numpy(), coordinates), (row_count, len(feature_indices))))


def _parse_labels(raw_labels: pl.Series) -> tuple[Labels, Array, tuple[str, ...]]:
    """Return the labels, the indices of the labeled rows, and notes. A comma in `raw_labels` means multilabel."""
    if not raw_labels.str.contains(",").any():
        return read_classes(raw_labels)
    labels = Labels.from_tag_lists(raw_labels.name, raw_labels.str.extract_all("[^,]+"))
    CLASS_LIMIT.enforce(len(labels.classes), "the file has", "data.source")
    return labels, np.arange(len(raw_labels)), ()


def parse_svmlight(path: Path, progress: Progress) -> tuple[pl.Series, pl.DataFrame]:
    """Return the label of each row of `path`, and a frame of its entries with the columns row, index and value."""
    row_fields, entries = _parse_rows(path, progress)
    return row_fields["label"], entries


def _parse_rows(path: Path, progress: Progress) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the label and qid of each row of `path`, and its entries with the columns row, index and value."""
    text = read_text(path, progress)
    field_frames = []
    entry_frames = [_parse_entries(pl.DataFrame(schema=_LINES_SCHEMA), path)]
    line_number = 1
    row_count = 0
    for span in iter_chunk_slices(text, "\n"):
        progress.report_stage(f"parsing {path.name}", span.start / len(text))
        raw_lines = pl.Series([text[span]]).str.split("\n").explode()
        uncommented_lines = raw_lines.str.splitn("#", 2).struct[0].str.strip_chars()
        lines = uncommented_lines.to_frame("text").with_row_index("line", line_number)
        lines = lines.filter(pl.col("text") != "").with_row_index("row", row_count)
        labels = lines["text"].str.extract(f"^({_LABEL_PATTERN})").str.replace_all(r"\s", "").fill_null("")
        field_frames.append(pl.DataFrame({"label": labels, "qid": lines["text"].str.extract(r"qid:(\S+)")}))
        entry_frames.append(_parse_entries(lines, path))
        line_number += len(raw_lines) - 1
        row_count += len(lines)
    if not row_count:
        raise InputError(f"{path.name} has no rows", "data.source")
    return pl.concat(field_frames), pl.concat(entry_frames)


def _parse_entries(lines: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Return the row, index and value of each entry in `lines`. Raise InputError for an invalid or duplicate entry."""
    entry_text = pl.col("text").str.replace(f"^{_LABEL_PATTERN}", "").str.replace(r"qid:\S+", "")
    tokens = lines.with_columns(entry_text.str.replace_all("\t", " ", literal=True).str.split(" ")).explode("text")
    fields = pl.col("text").str.splitn(":", 2).struct
    entries = tokens.filter(pl.col("text") != "").with_columns(
        index=fields[0].cast(pl.Int64, strict=False), value=fields[1].cast(pl.Float64, strict=False)
    )

    is_valid = ((pl.col("index") >= 0) & pl.col("value").is_finite()).fill_null(False)
    invalid_entries = entries.filter(~is_valid)
    if len(invalid_entries):
        entry = invalid_entries.row(0, named=True)
        message = f"line {entry['line']:,} of {path.name} has '{entry['text'][:40]}' for index:value"
        raise InputError(message, "data.source")

    is_ascending = (pl.col("index").diff() > 0) | (pl.col("row") != pl.col("row").shift())
    if not entries.select(is_ascending.all()).item():
        duplicate_entries = entries.filter(pl.struct("row", "index").is_duplicated())
        if len(duplicate_entries):
            entry = duplicate_entries.row(0, named=True)
            raise InputError(f"line {entry['line']:,} of {path.name} has index {entry['index']} twice", "data.source")
    return entries.select("row", "index", "value")
