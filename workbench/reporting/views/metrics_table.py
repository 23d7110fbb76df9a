"""The table of all metrics of all fits, which several views are built from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from workbench.core.display import Note
from workbench.core.display_names import get_display_name, shorten_key
from workbench.core.metric import STANDARD_METRIC_NAMES
from workbench.core.options import format_value
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_metrics, summarize_label_counts
from workbench.metrics.pooling import LABEL_METRICS, POOLED_METRICS

CONFUSION_COLUMNS = ("tp", "fp", "fn", "tn")
ROW_COUNT_COLUMNS = (*CONFUSION_COLUMNS, "rejected")  # summed over folds, not averaged
_MAX_NOTES = 5

_COLUMN_TYPES = {
    **dict.fromkeys(("n_train", "n_test", "n_features"), pl.Int64),
    **dict.fromkeys(("train_error", "test_error", "accuracy", "precision", "recall", "f1", "auc"), pl.Float64),
    **dict.fromkeys(("log_loss_bits", "log_loss_sum_bits"), pl.Float64),
    **dict.fromkeys(CONFUSION_COLUMNS, pl.Int64),
    **dict.fromkeys(("objective", "weight_norm"), pl.Float64),
    "iterations": pl.Int64,
    **dict.fromkeys(("balanced_accuracy", "mcc", "average_precision", "specificity", "npv"), pl.Float64),
}
# The columns that a view option can select. Those in the last two groups exist only for some fits.
SELECTABLE_COLUMNS = (
    *STANDARD_METRIC_NAMES,
    *(name for name in _COLUMN_TYPES if name not in STANDARD_METRIC_NAMES),
    *("micro_f1", "macro_f1", "exact_match", "support_vectors", "mistakes", "rejected"),
    *("train_positives", "test_positives", "train_negatives", "test_negatives", "train_nonzeros", "test_nonzeros"),
)


def collect_fit_metrics(fit: FitResult) -> dict[str, Any]:
    """Return the sizes, metrics and solver statistics of `fit` by column name, or nothing if it did not finish."""
    evaluation = fit.evaluation_or_none
    if not evaluation:
        return {}
    values: dict[str, Any] = {
        "n_train": evaluation.n_train,
        "n_test": len(evaluation.scores),
        "n_features": len(evaluation.pipeline.encoder.features) or None,
        **compute_metrics(evaluation).values,
        "objective": fit.training_log.objective,
        "weight_norm": fit.training_log.weight_norm,
        "iterations": fit.training_log.iterations,
        **fit.training_log.extra_metrics,
        **{f"bayes_{name}": bound for name, bound in evaluation.bayes_bounds.items()},
    }
    values.update(zip(("train_nonzeros", "test_nonzeros"), evaluation.mean_nonzeros, strict=False))
    if evaluation.can_reject:
        values["rejected"] = (evaluation.sample_weight @ evaluation.is_rejected).item()
    if fit.positive:
        values["train_positives"] = int(evaluation.pipeline.class_counts[1])
        values["test_positives"] = int(evaluation.target.codes.sum())
    return values


def get_fit_metric(fit: FitResult, name: str) -> float | None:
    """Return the value for `fit` of `name`, one of `SELECTABLE_COLUMNS`, or None if the fit has none."""
    values = collect_fit_metrics(fit)
    subset, _, quantity = name.partition("_")
    if quantity == "negatives" and f"{subset}_positives" in values:
        return float(values[f"n_{subset}"] - values[f"{subset}_positives"])
    return values.get(name)


def aggregate_metric(cv_result: CrossValidationResult, name: str) -> float | None:
    """Return the metric `name` over the finished fits of `cv_result`: pooled if possible, otherwise their mean."""
    fits = [fit for fit in cv_result.fits if fit.evaluation_or_none]
    if name in POOLED_METRICS and all(name in compute_metrics(fit.evaluation).values for fit in fits):
        return CrossValidationResult(fits).compute_score(name)
    values = [get_fit_metric(fit, name) for fit in fits]
    defined_values = [value for value in values if value is not None]
    return fmean(defined_values) if defined_values else None


def build_metrics_frame(run: Run) -> pl.DataFrame:
    """Return the `metrics` table of `run`, with one row for each fit."""
    fits = run.fits
    records = [collect_fit_metrics(fit) for fit in fits]
    extra_types = {
        name: pl.Int64 if type(value) is int else pl.Float64
        for record in records
        for name, value in record.items()
        if name not in _COLUMN_TYPES
    }
    column_types = _COLUMN_TYPES | extra_types
    if any(fit.evaluation.test_set.sample_weight is not None for fit in run.finished):
        column_types |= dict.fromkeys(CONFUSION_COLUMNS, pl.Float64)
    param_keys = dict.fromkeys([*run.swept_keys, *(key for fit in fits for key in fit.best_params)])
    fit_params = [{**fit.params, **fit.swept_params, **fit.best_params} for fit in fits]
    return pl.DataFrame([
        pl.Series("fit", [fit.number for fit in fits]),
        pl.Series("model", [fit.model_name for fit in fits]),
        *(build_param_column(key, [params.get(key) for params in fit_params]) for key in param_keys),
        pl.Series("repeat", [fit.repeat for fit in fits]),
        pl.Series("fold", [fit.fold for fit in fits]),
        pl.Series("positive", [fit.positive for fit in fits], pl.String),
        *(pl.Series(name, [record.get(name) for record in records], dtype) for name, dtype in column_types.items()),
        pl.Series("status", [fit.status for fit in fits]),
        pl.Series("message", [fit.message or None for fit in fits], pl.String),
        pl.Series("data", [fit.dataset_title for fit in fits]),
    ])  # fmt: skip


def get_metric_column_names(frame: pl.DataFrame) -> list[str]:
    """Return the names of the numeric result columns in the metrics table `frame`, including model-specific ones."""
    return frame.columns[frame.columns.index("n_train") : frame.columns.index("status")]


def build_param_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Return `values` as a Series with their common type, or as strings if their types differ."""
    if len({type(value) for value in values if value is not None}) == 1:
        return pl.Series(name, values)
    return pl.Series(name, [format_value(value) or None for value in values], pl.String)


def format_param_columns(run: Run, frame: pl.DataFrame) -> list[pl.Series]:
    """Return the swept and tuned columns of `frame` as strings, under short names where those are unambiguous."""
    keys = [key for key in frame.columns if key in run.swept_keys or "." in key]
    short_names = [shorten_key(key) for key in keys]
    columns = []
    for key, short_name in zip(keys, short_names, strict=True):
        is_unambiguous = short_names.count(short_name) == 1 and short_name not in _COLUMN_TYPES
        name = short_name if is_unambiguous else key.replace(".", " ")
        columns.append(pl.Series(name, [format_value(value) for value in frame[key]]))
    return columns


def build_metric_notes(fits: Sequence[FitResult], names: Iterable[str] = STANDARD_METRIC_NAMES) -> list[Note]:
    """Return notes on why the metrics `names` are undefined or partial in some of `fits`."""
    message_counts = Counter(
        message.replace(name, get_display_name(name), 1)
        for fit in fits
        if fit.evaluation_or_none
        for name, message in compute_metrics(fit.evaluation_or_none).notes.items()
        if name in names
    )
    return _build_frequency_notes(message_counts, len(fits), "fits")


def build_rejection_notes(fits: Sequence[FitResult]) -> list[Note]:
    """Return a note on the rejected test rows of `fits`, which label metrics exclude, if any of them can reject."""
    cv_results = group_by_config(fit for fit in fits if fit.evaluation_or_none)
    if not any(cv_result.can_reject for cv_result in cv_results):
        return []
    rejection_rates = sorted(1 - cv_result.coverage for cv_result in cv_results)
    rate_range = " to ".join(dict.fromkeys(f"{rate:.1%}" for rate in (rejection_rates[0], rejection_rates[-1])))
    return [Note(f"{rate_range} of the test rows are rejected. Metrics of labels cover only the others.", "hint")]


def build_pooled_metric_notes(cv_results: Sequence[CrossValidationResult], names: Sequence[str]) -> list[Note]:
    """Return notes on why the pooled metrics `names` are undefined or partial. All the fits must have finished."""
    message_counts: Counter[str] = Counter()
    for cv_result in cv_results:
        label_counts = np.sum(
            [compute_metrics(evaluation).label_counts for evaluation in cv_result.evaluations], axis=0
        )
        messages = summarize_label_counts(cv_result.first_fit.evaluation.target, label_counts).notes
        message_counts.update(message for name, message in messages.items() if name in names)
    notes = _build_frequency_notes(message_counts, len(cv_results), "configs")
    fits = [fit for cv_result in cv_results for fit in cv_result.fits]
    per_fit_names = [name for name in names if name not in LABEL_METRICS]
    skipped_count = sum(compute_metrics(fit.evaluation).values["auc"] is None for fit in fits)
    if "auc" in names and 0 < skipped_count < len(fits):
        per_fit_names.remove("auc")
        notes.append(Note(f"AUC excludes test sets with only one class: {skipped_count} of {len(fits)}.", "hint"))
    return [*notes, *build_metric_notes(fits, per_fit_names)]


def _build_frequency_notes(message_counts: Counter[str], total_count: int, unit: str) -> list[Note]:
    """Return a note for each of the most frequent messages, with its count if that is below `total_count`."""
    notes = []
    for message, count in message_counts.most_common(_MAX_NOTES):
        suffix = f" ({count} of {total_count} {unit})" if count < total_count else ""
        notes.append(Note(f"{message}{suffix}.", "hint"))
    return notes
