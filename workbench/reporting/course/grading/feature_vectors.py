"""Grading of a student's svmlight file against the recipe's labels and features, in any order of features."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, compute_squared_norms
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.expectations import ROW_COUNT_COLUMN, Check
from workbench.datasets.readers.svmlight import build_sparse_matrix, parse_svmlight
from workbench.reporting.course.grading.reference import GradedFile, ReferenceSolution, is_metric_check
from workbench.reporting.views.expectations import measure_check

_VALUE_TOLERANCE = 0.001  # students write as few as three decimals
_ROWS_PER_ALLOWED_DIFFERENCE = 5  # one word that is tokenized differently changes every row that has its stem
_PART_NAMES = {"train": "training", "test": "test", "all": "whole"}


def grade_vectors(path: Path, reference: ReferenceSolution) -> GradedFile:
    raw_labels, entries = parse_svmlight(path, reference.progress)
    row_count = len(raw_labels)
    entries = entries.filter(pl.col("value") != 0)
    submitted = build_sparse_matrix(entries, entries["index"].unique().sort().to_numpy(), row_count)
    part = _infer_part(path, row_count, reference)

    metrics = {f"n_{part}": row_count, f"{part}_nonzeros": submitted.nnz / row_count}
    if part != "test":  # a test file need not use every feature
        metrics["n_features"] = submitted.shape[1]
    class_counts = {"part": part, "total": row_count}
    topic = None
    label_details = ""
    if any(reference.configs_by_topic):
        is_positive = _parse_binary_labels(raw_labels, path, reference)

        def get_expected_labels(name: str) -> Array:
            return np.asarray(
                reference.summary.dataset.labels.get_class_mask(name)[reference.summary.subset_indices[part]]
            )

        def compute_mismatch(name: str | None) -> float:
            return _compute_label_mismatch(is_positive, get_expected_labels(name)) if name else math.inf

        topic = reference.infer_topic(path, compute_mismatch)
        if topic:
            positive_count = int(is_positive.sum())
            metrics[f"{part}_positives"] = positive_count
            class_counts |= {"class": topic, "positives": positive_count, "negatives": row_count - positive_count}
            label_details = _describe_label_differences(is_positive, get_expected_labels(topic))

    def evaluate_check(check: Check) -> Check | None:
        details = f"see {path.name}"
        if check.column.endswith(("positives", "negatives")):
            details += label_details
        if is_metric_check(check, *metrics):
            return replace(check, actual=metrics[check.column], details=details)
        if (
            (check.table, check.column) == ("dictionary", ROW_COUNT_COLUMN)
            and not check.row
            and "n_features" in metrics
        ):
            if not reference.has_only_stem_features:
                return None
            return replace(check, actual=submitted.shape[1], details=details)
        if check.table == "class_counts" and check.row.get("part", "all") == part and check.column in class_counts:
            if check.row.get("class", topic) != topic or ("class" not in check.row and check.column != "total"):
                return replace(check, not_run="no file is for that topic")
            return replace(measure_check(check, [pl.DataFrame([class_counts])]), details=details)
        return None

    checks = reference.evaluate_checks(reference.configs_by_topic[topic], evaluate_check)
    expected = reference.compute_features(part)
    comparisons = [_compare_norms(submitted, expected, part), _compare_values(submitted, expected, part)]
    topic_phrase = f" of {topic}" if topic else ""
    return GradedFile(path, f"the {_PART_NAMES[part]} set{topic_phrase}, as svmlight", checks, comparisons)


def _infer_part(path: Path, row_count: int, reference: ReferenceSolution) -> str:
    """Return the only part with `row_count` rows, or else the one that `path` names, or else the nearest in size."""
    part_sizes = {part: len(row_indices) for part, row_indices in reference.summary.subset_indices.items()}
    size_matches = [part for part in part_sizes if part_sizes[part] == row_count]
    if len(size_matches) == 1:
        return size_matches[0]
    name_matches = [part for part in part_sizes if part in path.name.lower()]
    if len(name_matches) == 1:
        return name_matches[0]
    if len(set(part_sizes.values())) < len(part_sizes):
        raise InputError(f"{path.name} could be the training or the test set; put `train` or `test` in its name")
    return min(part_sizes, key=lambda part: abs(math.log(part_sizes[part] / row_count)))


def _parse_binary_labels(raw_labels: pl.Series, path: Path, reference: ReferenceSolution) -> Array:
    """Return a mask of the positive rows. `raw_labels` are signs, 0 and 1, or a topic's name and one other word."""
    signs = raw_labels.cast(pl.Float64, strict=False)
    if not signs.has_nulls() and signs.is_in([-1.0, 0.0, 1.0]).all():
        return (signs > 0).to_numpy()
    named_topics = set(raw_labels) & set(reference.configs_by_topic)
    if len(named_topics) == 1 and raw_labels.n_unique() <= 2:
        return raw_labels.is_in(list(filter(None, named_topics))).to_numpy()
    raise InputError(
        f"the labels in {path.name} should be +1 and -1, not {format_truncated_list(raw_labels.unique().sort())}"
    )


def _compute_label_mismatch(submitted: Array, expected: Array) -> float:
    """Return the fraction of labels that differ, allowing for swapped classes.

    If the rows cannot be paired, return the difference between the fractions of positive rows instead.
    """
    if len(submitted) == len(expected):
        error_rate = float(np.mean(submitted != expected))
        mismatch = min(error_rate, 1 - error_rate)
        if mismatch < expected.mean() / 2:
            return mismatch
    return float(min(abs(submitted.mean() - expected.mean()), abs(1 - submitted.mean() - expected.mean())))


def _describe_label_differences(submitted: Array, expected: Array) -> str:
    if len(submitted) != len(expected):
        return ""
    if (~submitted).sum() == expected.sum():
        return ", whose labels are the wrong way round"
    row_numbers = np.flatnonzero(submitted != expected) + 1
    if not len(row_numbers):
        return ""
    noun = "rows" if len(row_numbers) > 1 else "row"
    return f", whose labels differ in {noun} {format_truncated_list(row_numbers, 3)}"


def _compare_norms(submitted: Matrix, expected: Matrix, part: str) -> Check:
    expected_norm = _compute_mean_norm(expected)
    return Check(
        table="vectors",
        column="mean_length",
        row={"part": part},
        expected=round(expected_norm, 3),
        within=round(0.02 * expected_norm, 3),
        actual=_compute_mean_norm(submitted),
        hint="Last of all, divide each row by its Euclidean length." if math.isclose(expected_norm, 1) else "",
    )


def _compare_values(submitted: Matrix, expected: Matrix, part: str) -> Check:
    """Compare the sorted values of each row that has the same number of non-zeros in both matrices."""
    row_count = expected.shape[0]
    tolerance = row_count // _ROWS_PER_ALLOWED_DIFFERENCE
    check = Check(table="vectors", column="rows_that_differ", row={"part": part}, expected=0, within=tolerance)
    nonzero_counts = np.diff(expected.indptr)
    comparable_rows = np.arange(0)
    if submitted.shape[0] == row_count:
        comparable_rows = np.flatnonzero(np.diff(submitted.indptr) == nonzero_counts)
    if len(comparable_rows) < row_count / 2:
        return replace(check, not_run="rows differ in non-zeros or order")

    row_indices = np.repeat(comparable_rows, nonzero_counts[comparable_rows])
    submitted_values = _sort_within_rows(submitted[comparable_rows].data, row_indices)
    expected_values = _sort_within_rows(expected[comparable_rows].data, row_indices)
    is_wrong = ~np.isclose(submitted_values, expected_values, _VALUE_TOLERANCE, _VALUE_TOLERANCE, equal_nan=True)
    if not is_wrong.any():
        return replace(check, actual=0)
    first_wrong_row = row_indices[is_wrong][0]
    example_index = np.flatnonzero(is_wrong & (row_indices == first_wrong_row))[-1]
    details = (
        f"row {first_wrong_row + 1:,} has {submitted_values[example_index]:.4g} "
        f"where the recipe has {expected_values[example_index]:.4g}"
    )
    hint = "These rows have as many non-zeros as they should, so look at how they are weighted."
    if part == "test":
        hint += " Whatever is learned, such as IDF, comes from the training rows alone."
    return replace(check, actual=len(np.unique(row_indices[is_wrong])), details=details, hint=hint)


def _sort_within_rows(values: Array, row_indices: Array) -> Array:
    return np.asarray(values[np.lexsort((values, row_indices))])


def _compute_mean_norm(matrix: Matrix) -> float:
    """Return the mean Euclidean norm of the non-empty rows of `matrix`."""
    norms = np.sqrt(compute_squared_norms(matrix))
    return float(norms[norms > 0].mean()) if (norms > 0).any() else 0.0
