"""Label corrections: a CSV file of `id,label` that overrides a dataset's labels. An empty label drops the row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.class_names import resolve_class_name
from workbench.core.dataset import Corrections, Dataset, Labels, format_tags
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.progress import Progress
from workbench.datasets.readers.csv import CsvReader
from workbench.datasets.row_matching import DIGEST_COLUMN, Entry, RowMatcher, normalize_label
from workbench.datasets.schema.role_overrides import OTHER_COLUMNS

CORRECTIONS_KEY = "data.corrections"
CORRECTION_COLUMNS = ("id", "label", "was")  # `was` is optional: the original label, which reveals a changed source


def read_corrections(path: Path) -> pl.DataFrame:
    """Return the entries in `path` as strings: `CORRECTION_COLUMNS`, followed by any other columns of the file."""
    if not path.is_file():
        raise InputError(f"there is no file '{path}'", CORRECTIONS_KEY)
    try:
        frame = CsvReader(header=True, categorical=OTHER_COLUMNS).read_table(path, Progress()).frame
    except InputError as error:
        raise InputError(error.message, CORRECTIONS_KEY) from None
    header_by_name = {header.casefold(): header for header in frame.columns if header.casefold() in CORRECTION_COLUMNS}
    if not {"id", "label"} <= header_by_name.keys():
        headers = format_truncated_list(frame.columns)
        raise InputError(f"{path.name} needs the header id,label; it has {headers}", CORRECTIONS_KEY)
    expressions = []
    for name in CORRECTION_COLUMNS:
        expression = pl.col(header_by_name[name]).str.strip_chars() if name in header_by_name else pl.lit("")
        expressions.append(expression.alias(name))
    standard_columns = frame.with_columns(expressions)[CORRECTION_COLUMNS]
    entries = frame.drop(header_by_name.values()).hstack(standard_columns)
    return entries.select(*CORRECTION_COLUMNS, pl.exclude(CORRECTION_COLUMNS)).fill_null("")


def apply_label_corrections(source: Dataset, path: Path) -> Dataset:
    """Return `source` with rows relabeled and dropped as the corrections file at `path` specifies."""
    entries = read_corrections(path)
    try:
        label_by_row = _resolve_entries(source, entries)
    except InputError as error:
        raise InputError(f"{path.name}: {error.message}", CORRECTIONS_KEY) from None
    if not label_by_row:
        return source
    row_indices = np.array(sorted(label_by_row))
    corrections = Corrections(
        file_name=path.name,
        row_indices=row_indices,
        ids=source.ids.gather(row_indices),
        original_labels=source.labels.format_for_corrections().gather(row_indices),
        new_labels=pl.Series([label_by_row[row_index] for row_index in row_indices]),
        source=source,
    )
    retained_indices = np.setdiff1d(np.arange(len(source)), corrections.dropped_indices)
    if not len(retained_indices):
        raise InputError(f"{path.name} drops every row", CORRECTIONS_KEY)
    if source.is_test is not None and len(np.unique(source.is_test[retained_indices])) < 2:
        raise InputError(f"{path.name} drops every row of the training or test set", CORRECTIONS_KEY)
    was_empty = source.labels.get_class_counts() == 0
    labels = _take_label_rows(corrections.apply_to(source.labels), retained_indices, was_empty)
    if len(labels.classes) < min(2, len(source.labels.classes)):
        raise InputError(f"{path.name} leaves fewer than two classes", CORRECTIONS_KEY)
    return replace(
        source if len(retained_indices) == len(source) else source.take_rows(retained_indices),
        labels=labels,
        true_distribution=source.true_distribution if labels.classes == source.labels.classes else None,
        corrections=corrections,
        metadata={**source.metadata, "corrections": corrections.summary},
    )


def _take_label_rows(labels: Labels, row_indices: Array, was_empty: Array) -> Labels:
    """Return `labels` at `row_indices`, without the classes that the corrections emptied, such as a misspelled one.

    `was_empty` marks the classes that had no rows before the corrections, which are retained.
    """
    class_codes = np.flatnonzero((labels.get_class_counts(row_indices) > 0) | was_empty)
    return replace(
        labels,
        classes=tuple(labels.classes[code] for code in class_codes),
        indicator_matrix=labels.indicator_matrix[row_indices][:, class_codes],
    )


def _resolve_entries(source: Dataset, entry_frame: pl.DataFrame) -> dict[int, str]:
    """Return the new label for each row index that `entry_frame` refers to, spelled as in the classes of `source`."""
    entries = entry_frame.to_dicts()
    matcher = RowMatcher(source)
    row_indices = []
    for match in matcher.match_entries(entries):
        if isinstance(match, InputError):
            raise match
        row_indices.append(match)

    @cache
    def resolve_label(text: str) -> str:
        classes = source.labels.classes
        if not text:
            return ""
        if not source.labels.is_multilabel:
            return resolve_class_name(text, classes)
        tags = {resolve_class_name(tag.strip(), classes) for tag in text.split(";") if tag.strip()}
        return format_tags(tags, classes)

    current_labels = source.labels.format_for_corrections()
    label_by_row: dict[int, str] = {}
    for row_index, entry in zip(row_indices, entries, strict=True):
        row_id = entry["id"]
        try:
            new_label = resolve_label(entry["label"])
        except InputError as error:
            raise InputError(f"for id '{row_id}', {error.message}") from None
        if label_by_row.setdefault(row_index, new_label) != new_label:
            raise InputError(f"id '{row_id}' is given two different labels; delete one of its lines")
        current_label = current_labels[row_index]
        if current_label != new_label and _has_label_changed(entry, current_label):
            raise InputError(
                f"id '{row_id}' was '{entry['was']}' when it was reviewed, but is '{current_label}' in {source.name} "
                "now, so the source or data.label has changed; delete that line, or empty its `was`"
            )
    if matcher.has_row_numbers:
        _check_row_numbers(source, entries, row_indices)
    return label_by_row


def _has_label_changed(entry: Entry, current_label: str) -> bool:
    """Return whether `entry` records an original label that differs from `current_label`."""
    return bool(entry["was"]) and normalize_label(entry["was"]) != normalize_label(current_label)


def _check_row_numbers(source: Dataset, entries: Sequence[Entry], row_indices: Sequence[int]) -> None:
    """Raise InputError if `entries` without a digest would alter rows, though one shows that `source` has changed."""
    current_labels = source.labels.format_for_corrections()
    changed_entries = []
    alters_rows = False
    for entry, row_index in zip(entries, row_indices, strict=True):
        if entry.get(DIGEST_COLUMN):
            continue
        current_label = current_labels[row_index]
        if _has_label_changed(entry, current_label):
            changed_entries.append(entry)
        elif not entry["label"] or normalize_label(entry["label"]) != normalize_label(current_label):
            alters_rows = True
    if changed_entries and alters_rows:
        entry = changed_entries[0]
        raise InputError(
            f"row {entry['id']} was '{entry['was']}' when it was reviewed, but is '{entry['label']}' in {source.name} "
            f"now, so the source has changed and its rows may have moved; lines without a {DIGEST_COLUMN} cannot "
            "follow their rows. Review the rows again, or delete that line if only its label was edited"
        )
