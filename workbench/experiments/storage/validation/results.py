"""Checks of a stored pipeline, its evaluation, and a run's copy of its dataset."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.core.columns import CategoricalColumn, DatetimeColumn, NumericBlock, TextColumn
from workbench.core.dataset import Dataset
from workbench.core.evaluation import Evaluation, TestSet
from workbench.core.pipeline import Pipeline
from workbench.core.target import Target
from workbench.experiments.storage.validation.arrays import (
    check_array,
    check_bytes,
    check_counts,
    check_indices,
    check_matrix,
    check_optional_array,
)
from workbench.experiments.storage.validation.models import validate_model


def _validate_pipeline(pipeline: Pipeline) -> None:
    shape = (len(pipeline.classes),)
    check_counts("class counts", pipeline.class_counts, shape)
    check_counts("balanced class counts", pipeline.balanced_counts, shape)
    if pipeline.prior_correction:
        check_array("correction offsets", pipeline.prior_correction.offsets, shape)
    rule = pipeline.decision_rule
    thresholds = getattr(rule, "thresholds", None)
    if isinstance(thresholds, np.ndarray):
        check_array("label thresholds", thresholds, shape)
    if not rule.is_default and (incompatibility := rule.check_compatibility(pipeline)):
        raise ValueError(f"the decision rule {incompatibility}")
    validate_model(pipeline.model, len(pipeline.encoder.features), len(pipeline.seen_class_indices))


def _validate_training_rows(training_rows: Any) -> None:
    check_bytes("unique rows' filter", training_rows.unique_filter)
    check_bytes("repeated rows' filter", training_rows.repeated_filter)


def _validate_target(target: Target) -> None:
    check_indices("class codes", target.codes, (None,), len(target.classes), start=-1)
    if target.label_indicator is not None:
        check_matrix("label indicator", target.label_indicator, (len(target.codes), len(target.classes)))


def _validate_test_set(test_set: TestSet) -> None:
    shape = (len(test_set.ids),)
    check_indices("test rows", test_set.row_indices, shape, None)
    check_optional_array("test duplicate mask", test_set.is_train_duplicate, shape)
    check_optional_array("test weights", test_set.sample_weight, shape)
    check_optional_array("test cluster ids", test_set.cluster_ids, shape)


def _validate_evaluation(evaluation: Evaluation) -> None:
    row_count = len(evaluation.test_set.row_indices)
    n_classes = len(evaluation.pipeline.classes)
    is_binary = n_classes == 2 and evaluation.scores.ndim == 1
    check_array("scores", evaluation.scores, (row_count,) if is_binary else (row_count, n_classes))
    check_array("class codes", evaluation.target.codes, (row_count,))


def _validate_dataset(dataset: Dataset) -> None:
    row_count = len(dataset)
    check_matrix("labels", dataset.labels.indicator_matrix, (row_count, len(dataset.labels.classes)))
    check_optional_array("is_test", dataset.is_test, (row_count,))
    check_optional_array("weights", dataset.sample_weight, (row_count,))
    for column in (*dataset.columns, dataset.groups, dataset.times, dataset.folds):
        match column:
            case NumericBlock():
                check_matrix("numeric columns", column.values, (row_count, len(column.names)))
            case CategoricalColumn():
                check_indices(f"column '{column.name}'", column.codes, (row_count,), len(column.categories), start=-1)
            case DatetimeColumn():
                check_array(f"column '{column.name}'", column.seconds, (row_count,))
            case TextColumn() if len(column.documents) != row_count:
                raise ValueError(f"column '{column.name}' has {len(column.documents)} rows, not {row_count}")


RESULT_VALIDATORS: dict[str, Callable[[Any], None]] = {
    "pipeline": _validate_pipeline,
    "training-rows": _validate_training_rows,
    "target": _validate_target,
    "held-out": _validate_test_set,
    "outcome": _validate_evaluation,
    "dataset": _validate_dataset,
}
