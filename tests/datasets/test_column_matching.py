"""Matching of a file's columns to a model's inputs."""

import polars as pl
import pytest

from workbench.core.errors import InputError
from workbench.datasets.schema.column_matching import select_matching_columns


def test_missing_column_error_lists_unmatched_columns_first():
    shared_names = [f"x{index}" for index in range(10)]
    frame = pl.DataFrame({name: [1] for name in [*shared_names, "leadtime"]})
    with pytest.raises(InputError, match="lacks the columns lead_time; it has leadtime, x0"):
        select_matching_columns(frame, [*shared_names, "lead_time"], "new.csv", None)
