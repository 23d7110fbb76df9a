"""The report card's section on the effect of label corrections."""

from collections.abc import Mapping
from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Table
from workbench.core.errors import InputError
from workbench.core.metric import METRICS
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.run import Run
from workbench.metrics.pooling import compute_pseudo_values
from workbench.metrics.statistics import CRITICAL_Z, compute_corrected_t_half_width
from workbench.reporting.views.report.descriptions import get_metric_label

_SCHEMA = {"measure": str, "before": float, "after": float, "gain": float, "low": float, "high": float}


def build_correction_blocks(run: Run, cv_result: CrossValidationResult) -> list[Block]:
    """Return the effect of the label corrections on `cv_result`, or nothing if it used the original labels."""
    if not cv_result.first_fit.params.get("data.corrections"):
        return []
    frame = _compute_gains(cv_result)
    if frame.is_empty():
        return _build_unmeasured_notes(run, cv_result)
    model_name = next(fit.correction_effect.model_name for fit in cv_result.fits if fit.correction_effect)
    proxy_phrase = "" if model_name == cv_result.model_name else f", with {model_name} as a proxy"
    effect = _describe_effect(frame.row(0, named=True))
    layout_rows = [
        (
            get_metric_label(metric, cv_result.first_fit),
            f"{before:.3f}",
            f"{after:.3f}",
            f"{gain:+.3f}",
            f"{low:+.3f} to {high:+.3f}",
        )
        for metric, before, after, gain, low, high in frame.iter_rows()
    ]
    layout = pl.DataFrame(layout_rows, [" ", "before", "after", "gain", "95% interval"], orient="row")
    return [
        Note(
            f"The metrics above use corrected labels. On the original labels{proxy_phrase}, the corrections {effect}:"
        ),
        Table("gain", frame.with_columns(fit=cv_result.first_fit.number), layout=layout, is_row_aligned=True),
    ]


def _build_unmeasured_notes(run: Run, cv_result: CrossValidationResult) -> list[Block]:
    """Return a note on how to measure the gain, unless the corrections are known to change no row."""
    with suppress(InputError):
        corrections = run.load_dataset(cv_result.first_fit).corrections
        if not (corrections and corrections.change_count):
            return []
    advice = "run this config alone" if cv_result.swept_params else "test it on enough held-out rows"
    return [Note(f"The metrics above use corrected labels. To measure the corrections' gain, {advice}.", "hint")]


def _describe_effect(gain_row: Mapping[str, Any]) -> str:
    """Return a verb phrase for whether the confidence interval in `gain_row` is above, below or around zero."""
    sign = METRICS[gain_row["measure"]].sign
    bounds = [sign * gain_row["low"], sign * gain_row["high"]]
    if min(bounds) > 0:
        return "help"
    if max(bounds) < 0:
        return "do harm"
    return "make no clear difference"


def _compute_gains(cv_result: CrossValidationResult) -> pl.DataFrame:
    """Return each metric without and with the corrections on the same splits, and the difference's 95% interval."""
    split_scores = [fit.correction_effect.scores for fit in cv_result.fits if fit.correction_effect]
    rows = []
    for metric in dict.fromkeys(name for scores in split_scores for name in scores):
        metric_scores = [scores[metric] for scores in split_scores if metric in scores]
        before, after, standard_errors = zip(*metric_scores, strict=True)
        before, after = _compute_split_pseudo_values(cv_result, metric) or (before, after)
        differences = np.subtract(after, before)
        if cv_result.is_resampled and len(differences) > 1:
            half_width = compute_corrected_t_half_width(differences, *cv_result.mean_split_sizes)
        else:
            half_width = CRITICAL_Z * fmean(standard_errors)
        gain = fmean(differences)
        rows.append((metric, fmean(before), fmean(after), gain, gain - half_width, gain + half_width))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _compute_split_pseudo_values(cv_result: CrossValidationResult, metric: str) -> list[tuple[float, ...]]:
    """Return the splits' pseudo-values of `metric` before and after the corrections, if their statistics are stored."""
    pairs = [fit.correction_effect.statistics.get(metric) for fit in cv_result.fits if fit.correction_effect]
    if not all(pairs):
        return []
    target = cv_result.first_fit.evaluation.target
    return [
        tuple(compute_pseudo_values(target, metric, np.column_stack(statistics)))
        for statistics in zip(*pairs, strict=True)
    ]
