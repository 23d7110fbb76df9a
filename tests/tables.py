"""Synthetic CSV files for tests."""

import numpy as np
import polars as pl


def save_csv(file_name="t.csv", **columns):
    """Write `columns` to `file_name` in the working directory, and return `file_name`."""
    pl.DataFrame(columns).write_csv(file_name)
    return file_name


def make_gaussian_csv(
    row_count, positive_fraction=0.5, shift=0.0, n_features=4, seed=0, file_name="t.csv", **extra_columns
):
    """Write Gaussian features and a binary label `y` to `file_name`, and return it. Class 1 has `shift` added to x0."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(row_count) < positive_fraction * row_count).astype(int)
    feature_values = rng.normal(size=(n_features, row_count))
    feature_values[0] += shift * y
    features = {f"x{index}": values for index, values in enumerate(feature_values)}
    return save_csv(file_name, **features, **extra_columns, y=y)
