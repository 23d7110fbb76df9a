"""Detection of columns that jointly encode the class, such as its one-hot columns or its factors."""

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.dataset import Labels

_MIN_ROWS = 20
_MIN_ROWS_PER_CLASS = 4
_MAX_RELATIVE_ERROR = 0.02
_SAMPLE_ROWS = 2_000
_MAX_SAMPLE_RELATIVE_ERROR = 0.5


def find_label_components(candidates: pl.DataFrame, labels: Labels) -> list[str]:
    """Return the columns of `candidates` that are each a function of the class, if together they determine it.

    Both directions are required: features that merely determine the class, as in a rule-based task, are not returned.
    The rows of `candidates` are the first rows of `labels`.
    """
    class_count = len(labels.classes)
    row_count = candidates.height
    if labels.is_multilabel or class_count < 3 or row_count < max(_MIN_ROWS, _MIN_ROWS_PER_CLASS * class_count):
        return []
    class_codes = labels.indicator_matrix.indices[:row_count].astype(np.int64)
    component_names = [series.name for series in candidates if _is_function_of_class(series, class_codes)]
    if len(component_names) < 2:
        return []
    joint_codes = _encode_values(candidates[component_names].hash_rows())
    if _compute_relative_error(joint_codes, class_codes) > _MAX_RELATIVE_ERROR:
        return []
    return component_names


def _is_function_of_class(series: pl.Series, class_codes: Array) -> bool:
    """Return whether `class_codes` determine `series`. A sample rejects nearly every column of a long table cheaply."""
    step = len(series) // _SAMPLE_ROWS + 1
    if step > 1:
        sample_codes = _encode_values(series.gather_every(step))
        sample_error = _compute_relative_error(class_codes[::step], sample_codes)
        if np.ptp(sample_codes) > 0 and sample_error > _MAX_SAMPLE_RELATIVE_ERROR:
            return False
    return _compute_relative_error(class_codes, _encode_values(series)) <= _MAX_RELATIVE_ERROR


def _encode_values(series: pl.Series) -> Array:
    """Return an integer code for each value of `series`, with 0 for null."""
    return series.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()


def _compute_relative_error(input_codes: Array, output_codes: Array) -> float:
    """Return the errors of the best lookup table from `input_codes` to `output_codes`, over those of a constant."""
    baseline_errors = len(output_codes) - np.bincount(output_codes).max()
    if baseline_errors == 0:
        return 1.0
    output_count = output_codes.max() + 1
    pairs, pair_counts = np.unique(input_codes * output_count + output_codes, return_counts=True)
    correct_counts = np.zeros(input_codes.max() + 1, np.int64)
    np.maximum.at(correct_counts, pairs // output_count, pair_counts)
    return float((len(output_codes) - correct_counts.sum()) / baseline_errors)
