"""Metrics for new rows that have true labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, to_csr, to_dense
from workbench.core.class_names import match_class_names
from workbench.core.dataset import Labels
from workbench.core.errors import InputError, WorkbenchError, format_truncated_list
from workbench.core.evaluation import Evaluation, TestSet
from workbench.core.options import split_names
from workbench.core.pipeline import REJECTED, Pipeline
from workbench.core.target import Target
from workbench.core.task_type import TaskType
from workbench.datasets.prediction_input import PredictionInput
from workbench.datasets.schema.column_parsing import read_numbers
from workbench.datasets.schema.decimal_inference import infer_decimal_separator
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader, has_labels
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.scoring import ScoredBatch
from workbench.experiments.inference.training_rows import hash_rows
from workbench.metrics.classification import compute_metrics
from workbench.models.decision_rules.argmax import ArgmaxRule

_INDEX_COLUMN = "\0index"  # cannot collide with a user's column name
_MAX_SCORE_COUNT = 2_000_000  # the metrics need all scores in memory at once
_MAX_LABEL_REPEATS = 100  # of one raw label value, which suffices to identify the most frequent variant of a class name

# Values of `_target_indices` for rows that cannot be evaluated.
_UNKNOWN_CLASS = -1
_MISSING_LABEL = -2


class NoKnownClassError(WorkbenchError):
    """A label column that contains none of the model's classes."""


class MetricAccumulator:
    """A collector of true labels and predictions over batches, which computes metrics from them.

    The distinct raw labels of the whole source are parsed once, so that every batch maps them to the same classes.
    """

    def __init__(self, predictor: Predictor, label_sample: RawTable, weight_column: str | None) -> None:
        """Parse `label_sample`, which contains every distinct row of the label columns."""
        self._predictor = predictor
        self._weight_column = weight_column
        sample_size = len(label_sample.frame)
        labels, labeled_indices = _parse_labels(predictor, label_sample)
        self._target, known_indices = _encode_labels(predictor.target, labels)

        # For each row of `label_sample`: its class names as text, and its row index in `_target`.
        null_names = pl.repeat(None, sample_size, dtype=pl.String, eager=True)
        self._label_names = null_names.scatter(labeled_indices, labels.to_series(";"))
        self._target_indices = np.full(sample_size, _MISSING_LABEL)
        self._target_indices[labeled_indices] = _UNKNOWN_CLASS
        self._target_indices[labeled_indices[known_indices]] = known_indices

        self._label_columns = label_sample.frame.columns
        indexed_sample = label_sample.frame.with_row_index(_INDEX_COLUMN)
        self._sample_index_lookup = indexed_sample.unique(self._label_columns, keep="first")
        self._batches: list[tuple[Array, ...]] = []
        self._recorded_count = 0
        self._known_class_count = 0
        self._unknown_class_count = 0

    @classmethod
    def from_rows(cls, predictor: Predictor, rows: PredictionInput) -> Self | None:
        """Return an accumulator for `rows`, or None if they have no true labels.

        Raise NoKnownClassError if no label is a class of `predictor`.
        """
        label_option = str(predictor.params.get("data.label") or "")
        column_lookup = {name.casefold(): name for name in rows.columns}
        label_names = [label_option] if label_option.casefold() in column_lookup else split_names(label_option)
        if not label_names or any(name.casefold() not in column_lookup for name in label_names):
            return None
        label_sample = _sample_labels(rows, [column_lookup[name.casefold()] for name in label_names])
        if not has_labels(label_sample, label_names):
            return None
        weight_column = column_lookup.get(str(predictor.params.get("data.weight") or "").casefold())
        with suppress(InputError):
            accumulator = cls(predictor, label_sample, weight_column)
            if (accumulator._target_indices >= 0).any():
                return accumulator
        class_names = format_truncated_list(predictor.target.classes)
        raise NoKnownClassError(f"The file is not scored: '{label_option}' holds none of the classes {class_names}.")

    def add_batch(self, batch: ScoredBatch, y_pred: Array) -> pl.Series:
        """Record `batch` and its predicted labels `y_pred`. Return its true labels as the column `actual`."""
        raw_labels = batch.raw_table.frame[self._label_columns]
        joined_labels = raw_labels.join(
            self._sample_index_lookup, self._label_columns, "left", nulls_equal=True, maintain_order="left"
        )
        sample_indices = joined_labels[_INDEX_COLUMN]
        target_indices = self._target_indices[sample_indices.to_numpy()]
        known_indices = np.flatnonzero(target_indices >= 0)
        max_row_count = _MAX_SCORE_COUNT // batch.scores[0].size
        recorded_indices = known_indices[: max_row_count - self._recorded_count]
        if len(recorded_indices):
            row_hashes = hash_rows(batch.columns, len(batch.scores))
            row_arrays = (target_indices, batch.scores, y_pred, self._read_weights(batch.raw_table), row_hashes)
            self._batches.append(tuple(array[recorded_indices] for array in row_arrays))
        self._recorded_count += len(recorded_indices)
        self._known_class_count += len(known_indices)
        self._unknown_class_count += int((target_indices == _UNKNOWN_CLASS).sum())
        return self._label_names.gather(sample_indices).alias("actual")

    def compute_metrics(self, include_rejected: bool) -> tuple[Mapping[str, float | None], list[str]]:
        """Return the metrics of the recorded rows that were not training rows, and notes that report them.

        Metrics of labels cover the accepted rows, as in a run, or every row if `include_rejected` is set.
        """
        target_indices, scores, y_pred, weights, row_hashes = map(np.concatenate, zip(*self._batches, strict=True))
        training_rows = self._predictor.training_rows
        training_mask = training_rows.find_matches(row_hashes) if training_rows else np.zeros(len(scores), bool)
        if training_mask.all():
            return {}, [f"The file is not scored: it has only training rows ({self._format_row_count()})."]

        notes = []
        training_count = int(training_mask.sum())
        if training_count:
            notes.append(
                f"Rows that were in the training data are predicted but excluded from the metrics: {training_count:,}."
            )
        invalid_weight_count = int((~training_mask & ~(weights >= 0)).sum())
        if invalid_weight_count:
            problem = f"Rows with a missing or negative weight in '{self._weight_column}' are not scored"
            notes.append(f"{problem}: {invalid_weight_count:,}.")
        mask = ~training_mask & (weights > 0)
        if not mask.any():
            return {}, [*notes, f"The file is not scored: no row has a positive weight in '{self._weight_column}'."]

        target = self._target.take(target_indices[mask])
        sample_weight = weights[mask] if self._weight_column else None
        metrics = _evaluate_predictions(
            self._predictor.pipeline, target, scores[mask], y_pred[mask], sample_weight, include_rejected
        )
        return metrics, [*notes, self._format_summary(metrics, int(mask.sum()))]

    def _format_summary(self, metrics: Mapping[str, float | None], evaluated_count: int) -> str:
        """Return the note that reports the headline `metrics`, which were computed on `evaluated_count` rows."""
        row_description = self._format_row_count()
        if evaluated_count < self._recorded_count:
            row_description = f"{evaluated_count:,} of {row_description}"
        training_weight_column = self._predictor.params.get("data.weight")
        if self._weight_column:
            row_description += f", weighted by '{self._weight_column}'"
        elif training_weight_column:
            row_description += f", unweighted since the file has no '{training_weight_column}'"
        metric_names = (*self._predictor.headline_metrics, "rejection_rate", "accepted_accuracy")
        formatted_metrics = [f"{name} {metrics[name]:.4f}" for name in metric_names if metrics.get(name) is not None]
        summary = f"Metrics against the file's true labels, on {row_description}: {', '.join(formatted_metrics)}."
        if self._unknown_class_count:
            summary += (
                f" Rows whose class is missing from the training data are excluded: {self._unknown_class_count:,}."
            )
        return summary

    def _format_row_count(self) -> str:
        """Return the number of recorded rows as text, with the total if `_MAX_SCORE_COUNT` truncated them."""
        if self._recorded_count < self._known_class_count:
            return f"the first {self._recorded_count:,} of {self._known_class_count:,} rows"
        return f"{self._known_class_count:,} rows"

    def _read_weights(self, raw_table: RawTable) -> Array:
        """Return the weight of each row of `raw_table`, with NaN for a missing or unparsable value."""
        if not self._weight_column:
            return np.ones(len(raw_table.frame))
        raw_values = raw_table.frame[self._weight_column]
        decimal_separator = "."
        if raw_values.dtype == pl.String:
            decimal_separator = infer_decimal_separator([raw_values], raw_table.delimiter)
        return read_numbers(raw_values, decimal_separator, np.arange(len(raw_values)), coerce_errors=True).to_numpy()


def _evaluate_predictions(
    pipeline: Pipeline,
    target: Target,
    scores: Array,
    y_pred: Array,
    sample_weight: Array | None,
    include_rejected: bool,
) -> dict[str, float | None]:
    """Return the metrics of `y_pred` against `target`. With `include_rejected`, a rejected row has its argmax."""
    row_count = len(scores)
    labels = (
        ArgmaxRule().predict(pipeline, scores) if include_rejected and pipeline.decision_rule.can_reject else y_pred
    )
    test_set = TestSet(np.arange(row_count), pl.Series(), np.zeros(row_count, bool), False, {}, sample_weight)
    evaluation = Evaluation(
        n_train=0,
        train_error=None,
        mean_nonzeros=(),
        pipeline=pipeline,
        test_set=test_set,
        target=target,
        scores=scores,
        external_predictions=labels,
    )
    metrics = {name: value for name, value in compute_metrics(evaluation).values.items() if name != "train_error"}
    if pipeline.decision_rule.can_reject:
        accepted_mask = y_pred != REJECTED
        metrics["rejection_rate"] = float(np.average(~accepted_mask, weights=evaluation.sample_weight))
        metrics["accepted_accuracy"] = None
        if accepted_mask.any():
            is_correct = replace(evaluation, external_predictions=y_pred).is_correct
            accuracy = np.average(is_correct[accepted_mask], weights=evaluation.sample_weight[accepted_mask])
            metrics["accepted_accuracy"] = float(accuracy)
    return metrics


def _sample_labels(rows: PredictionInput, label_columns: list[str]) -> RawTable:
    """Return the `label_columns` of `rows`, with at most `_MAX_LABEL_REPEATS` copies of each distinct row."""
    repeat_index = pl.int_range(pl.len()).over(label_columns)
    sample = None
    for chunk in rows.iter_chunks():
        raw_labels = chunk.frame[label_columns]
        if sample is not None:
            raw_labels = pl.concat([sample, raw_labels])
        sample = raw_labels.filter(repeat_index < _MAX_LABEL_REPEATS).rechunk()
    assert sample is not None  # `rows` is never empty
    return RawTable(sample, chunk.declared_roles)


def _parse_labels(predictor: Predictor, label_table: RawTable) -> tuple[Labels, Array]:
    """Return the labels in `label_table`, and the indices of the rows that have a label."""
    separator = str(predictor.params.get("data.label_separator") or "auto")
    raw_values = label_table.frame.to_series()
    if separator == "auto" and predictor.target.label_indicator is not None and raw_values.dtype == pl.String:
        # The training rows had several labels each. A small file may not show that to the reader's inference.
        delimiters = [delimiter for delimiter in ";|," if raw_values.str.contains(delimiter, literal=True).any()]
        separator = delimiters[0] if delimiters else ";"
    reader = TableReader(label_separator=separator)
    labels, row_indices, _ = reader.read_labels(label_table, label_table.frame.columns)
    return labels, row_indices


def _encode_labels(training_target: Target, labels: Labels) -> tuple[Target, Array]:
    """Return `labels` encoded with the classes of `training_target`, and the indices of the rows with a known class."""
    classes = training_target.classes
    is_one_vs_rest = classes[0] == f"not {training_target.positive_class}"
    unknown_code = 0 if is_one_vs_rest else len(classes)
    codes = _get_class_codes(labels.classes, classes, unknown_code)

    # Shape (n_rows, n_classes + 1). The last column marks the rows that have an unknown class.
    code_matrix = scipy.sparse.eye_array(len(classes) + 1, format="csr")[codes]
    indicator = to_dense(labels.indicator_matrix @ code_matrix) > 0
    if training_target.label_indicator is not None:
        known_indicator = indicator[:, :-1]
        target = replace(training_target, codes=known_indicator.argmax(axis=1), label_indicator=to_csr(known_indicator))
        is_multilabel = training_target.task_type == TaskType.MULTILABEL  # then an empty label set is valid
        return target, np.flatnonzero(known_indicator.any(axis=1) | is_multilabel)
    y_true = indicator[:, 1].astype(int) if is_one_vs_rest else indicator.argmax(axis=1)
    return Target(classes, y_true), np.flatnonzero(~indicator[:, -1])


def _get_class_codes(names: Sequence[str], classes: Sequence[str], unknown_code: int) -> Array:
    """Return the index in `classes` of each of `names`, or `unknown_code` for a name that matches no class."""
    code_by_class = {class_name: code for code, class_name in enumerate(classes)}
    class_by_name = match_class_names(names, classes)
    return np.array([code_by_class[class_by_name[name]] if name in class_by_name else unknown_code for name in names])
