"""Validation of pandas indexes, which must agree with matching rows by position."""

from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.datasets.in_memory.conversion import is_pandas


def check_alignment(rows: Any, values: Any, description: str, option_key: str | None = None) -> None:
    """Raise InputError if the pandas index of `values` holds the index labels of `rows` at other positions.

    Aligning them would be a guess: a series built from a shuffled frame's values has its index in another order too.
    """
    if not (_has_index(rows) and _has_index(values)):
        return
    if len(rows) != len(values) or rows.index.equals(values.index):
        return
    is_shared = values.index.to_flat_index().isin(rows.index.to_flat_index())
    is_renumbered = is_default_index(rows.index) or is_default_index(values.index)
    if is_shared.all() or (is_shared.any() and not is_renumbered):
        raise InputError(
            f"{description} have a pandas index in another order than the rows'; "
            "use `.loc[rows.index]` to match them by index, or `.to_numpy()` to match them by position",
            option_key,
        )


def _has_index(value: Any) -> bool:
    return is_pandas(value) or is_pandas(value, "Series")


def is_default_index(index: Any) -> bool:
    """Return whether the pandas `index` counts from 0."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
