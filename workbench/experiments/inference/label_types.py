"""Conversion of predicted labels to the dtype of the user's labels. A model stores its classes only as strings."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

LABEL_TYPE_KEY = (
    "label_type"  # the key in `Predictor.params` of its labels' NumPy dtype kind; its value is "" if unknown
)


def get_label_type(values: Iterable[object]) -> str:
    """Return the NumPy dtype kind of the label `values`."""
    return np.array(list(values)).dtype.kind


def cast_labels(table: pl.DataFrame, classes: Sequence[str], label_type: str) -> pl.DataFrame:
    """Return `table` with `predicted` and `actual` as `label_type`, if that represents every name in `classes`."""
    names = pl.Series(classes, dtype=pl.String)
    for candidate_type in label_type or "ib":
        values = _parse_labels(names, candidate_type)
        if values.has_nulls() or values.n_unique() < len(names):
            continue
        columns = [table[name] for name in ("actual", "predicted") if name in table.columns]
        return table.with_columns(_parse_labels(column, candidate_type) for column in columns)
    return table


def _parse_labels(names: pl.Series, label_type: str) -> pl.Series:
    """Return `names` as values of the dtype kind `label_type`, with null for each name that does not parse."""
    if label_type == "b":
        values = {"true": True, "false": False, "1": True, "0": False}
        return names.str.to_lowercase().replace_strict(values, default=None, return_dtype=pl.Boolean)
    if label_type in ("i", "u"):
        return names.cast(pl.Int64, strict=False)
    if label_type == "f":
        return names.cast(pl.Float64, strict=False)
    return names
