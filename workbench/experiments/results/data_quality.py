"""Data quality checks that need no fitted model."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, NumericBlock, Role
from workbench.core.dataset import Dataset
from workbench.core.errors import format_truncated_list
from workbench.core.issues import RunWarning
from workbench.core.options import Value
from workbench.core.target import Target
from workbench.experiments.config.column_roles import build_role_change
from workbench.model_selection import build_splitter
from workbench.model_selection.duplicates import detect_duplication

_MIN_LEAK_CHECK_ROWS = 20
_CARDINALITY_SAMPLE_SIZE = 300
_MAX_LEAK_RELATIVE_ERROR = 0.02  # as a fraction of the error rate of the majority-class baseline
_MIN_IMBALANCE_FRACTION = 0.85


def check_data_quality(dataset: Dataset, params: Mapping[str, Value]) -> Iterator[RunWarning]:
    """Yield warnings about `dataset` as `params` read it: corrections, leakage, dropped columns and duplicates."""
    yield from map(RunWarning, dataset.notes)
    if dataset.corrections and dataset.corrections.change_count:
        yield RunWarning(f"Corrected labels make the scores optimistic: {dataset.corrections.summary}.")
    label_name = dataset.labels.name
    for name, accuracy in _find_leaking_columns(dataset):
        text = f"Column '{name}' leaks the target: it matches '{label_name}' in {accuracy:.1%} of rows."
        yield RunWarning(text, build_role_change(params, name, "data.ignore") if "data.ignore" in params else {})
    yield from _describe_dropped_columns(dataset)
    if dataset.label_candidates:
        yield RunWarning(
            f"No column name identifies the target, so the last column, '{label_name}', is predicted. "
            f"data.label can select {format_truncated_list(dataset.label_candidates, 8)}."
        )
    if build_splitter(params).is_random:
        yield from _check_duplicates(dataset, params)


def check_class_imbalance(
    fit_numbers_by_target: Mapping[Target, Sequence[int]], params: Mapping[str, Value], view_name: str = "confusion"
) -> Iterator[RunWarning]:
    """Yield a warning for the most imbalanced target, shown in `view_name` for its fits, unless `params` rebalance."""
    if params["features.oversample"] or params["features.class_weights"]:
        return
    counts_by_target = {
        target: np.bincount(target.codes[target.codes >= 0])
        for target in fit_numbers_by_target
        if target.label_indicator is None
    }
    if not counts_by_target:
        return
    majority_fractions = {target: counts.max() / counts.sum() for target, counts in counts_by_target.items()}
    target = max(majority_fractions, key=majority_fractions.__getitem__)
    fraction = majority_fractions[target]
    if fraction >= _MIN_IMBALANCE_FRACTION:
        majority_class = target.classes[counts_by_target[target].argmax()]
        accuracy = f"{fraction:.1%}" if fraction < 0.999 else f"{fraction:.3%}"
        text = f"The classes are imbalanced: always predicting '{majority_class}' is {accuracy} accurate on all rows."
        yield RunWarning(text, {"features.class_weights": "true"}, view_name, fit_numbers_by_target[target])


def _describe_dropped_columns(dataset: Dataset) -> Iterator[RunWarning]:
    """Yield a note for each column that role inference excluded from the features."""
    for schema in dataset.column_schemas:
        if not schema.is_inferred or schema.role not in (Role.ID, Role.IGNORED):
            continue
        reason = f"an id: {schema.note}" if schema.role == Role.ID else schema.note
        short_reason = "an id" if schema.role == Role.ID else schema.note
        text = f"Column '{schema.name}' is dropped ({reason})."
        yield RunWarning(text, is_applied=True, dropped_summary=f"{schema.name} ({short_reason})")


def _check_duplicates(dataset: Dataset, params: Mapping[str, Value]) -> Iterator[RunWarning]:
    details = detect_duplication(dataset)
    if not details:
        return
    summary = f"{dataset.name} looks oversampled: {details}."
    if params["split.group_copies"] is False:
        text = f"{summary} Duplicates on both sides of a split inflate the scores."
        yield RunWarning(text, {"split.group_copies": "true"})
    else:
        yield RunWarning(f"{summary} Duplicates are kept on one side of each split.")


def _find_leaking_columns(dataset: Dataset) -> Iterator[tuple[str, float]]:
    """Yield the name and the accuracy of each low-cardinality column that nearly determines the class."""
    labels = dataset.labels
    n_samples = len(dataset)
    if labels.is_multilabel or n_samples < _MIN_LEAK_CHECK_ROWS:
        return
    class_codes = labels.indicator_matrix.indices
    n_classes = len(labels.classes)
    baseline_error = 1 - labels.get_class_counts().max() / n_samples
    for name, values in _iter_dense_columns(dataset):
        sample = values[:: len(values) // _CARDINALITY_SAMPLE_SIZE + 1]
        if len(np.unique(sample)) > 2 * n_classes:
            continue
        categories, codes = np.unique(values, return_inverse=True)
        if len(categories) > min(2 * n_classes, n_samples / 4):
            continue
        pair_counts = np.bincount(codes * n_classes + class_codes, minlength=len(categories) * n_classes)
        contingency_table = pair_counts.reshape(-1, n_classes)
        error_rate = 1 - contingency_table.max(axis=1).sum() / n_samples
        if error_rate <= _MAX_LEAK_RELATIVE_ERROR * baseline_error:
            yield name, 1 - error_rate


def _iter_dense_columns(dataset: Dataset) -> Iterator[tuple[str, Array]]:
    """Yield the name and the values or codes of each categorical or dense numeric column."""
    for column in dataset.columns:
        if isinstance(column, CategoricalColumn):
            yield column.name, column.codes
        elif isinstance(column, NumericBlock) and isinstance(column.values, np.ndarray):
            yield from zip(column.names, column.values.T, strict=True)
