"""The original Python values of the labels. A dataset stores its classes only as strings."""

from collections.abc import Sequence
from typing import Any

from workbench.core.columns import compute_match_key
from workbench.core.dataset import Labels
from workbench.datasets.base import Reader
from workbench.datasets.frame_registry import get_registered_frame, is_frame_source
from workbench.datasets.in_memory import get_column_names
from workbench.datasets.in_memory.conversion import get_distinct_values
from workbench.datasets.schema.raw_table import normalize_whitespace


def get_label_values(reader: Reader, labels: Labels) -> dict[str, Any]:
    """Return the value of each class name in `labels`: as it was in memory, or else as pandas would read it."""
    values_by_name = {str(value): value for value in _get_original_values(reader, labels)}
    values_by_key = {compute_match_key(normalize_whitespace(name)): value for name, value in values_by_name.items()}
    if all(compute_match_key(name) in values_by_key for name in labels.classes):
        values = [values_by_name.get(name, values_by_key[compute_match_key(name)]) for name in labels.classes]
        is_continuous = any(isinstance(value, float) and not value.is_integer() for value in values)
        if len(set(map(type, values))) == 1 and not is_continuous:  # scikit-learn rejects other labels
            return dict(zip(labels.classes, values, strict=True))
    return dict(zip(labels.classes, _parse_class_names(labels.classes), strict=True))


def _get_original_values(reader: Reader, labels: Labels) -> Sequence[Any]:
    """Return the distinct values of `labels` in the user's frame, or none for a file or multilabel data."""
    if labels.is_multilabel or not is_frame_source(reader.source):
        return ()
    frame = get_registered_frame(reader.source)
    if frame.label_values:
        return frame.label_values
    column_names = get_column_names(frame.user_data)
    if labels.name not in column_names:
        return ()
    column_key = frame.user_data.columns[column_names.index(labels.name)]
    return get_distinct_values(frame.user_data[column_key])


def _parse_class_names(names: Sequence[str]) -> Sequence[Any]:
    """Return `names` as booleans or integers if that keeps them distinct, and otherwise unchanged."""
    if sorted(map(str.casefold, names)) == ["false", "true"]:
        return [name.casefold() == "true" for name in names]
    try:
        integers = [int(name) for name in names]
    except ValueError:
        return names
    return integers if len(set(integers)) == len(names) else names
