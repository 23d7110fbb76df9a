"""The ROC curve view."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table
from workbench.core.options import option
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_roc_curves
from workbench.metrics.roc import RocCurve
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import MAX_SERIES, build_config_labels, build_overlay_pages, concat_fit_frames

_FPR_GRID = np.concatenate([[0], np.geomspace(1e-4, 0.02, 60, endpoint=False), np.linspace(0.02, 1, 400)])
_AXIS_LIMITS = (0.1, 0.2, 0.3, 0.5, 1.0)


@dataclass(frozen=True, kw_only=True)
class RocView(RunView):
    """True positive rate (sensitivity) against false positive rate (1 − specificity); the area is the AUC."""

    name: ClassVar[str] = "roc"
    title: ClassVar[str] = "ROC"
    synonyms: ClassVar[tuple[str, ...]] = (
        "AUC",
        "AUROC",
        "sensitivity",
        "specificity",
        "true positive rate",
        "false positive rate",
    )
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 10
    table_names: ClassVar[tuple[str, ...]] = ("roc",)

    zoom: str = option("whole", "The region of the plot to show.", choices=("whole", "corner", "close"), key="z")

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(55 * fit.evaluation.scores.size for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_overlay_pages(run, run.finished, self._build_blocks)

    def _build_blocks(self, cv_results: Sequence[CrossValidationResult]) -> list[Block]:
        fits = [fit for cv_result in cv_results for fit in cv_result.fits]
        curves_by_fit = {fit: compute_roc_curves(fit.evaluation) for fit in fits}
        if not any(curves_by_fit.values()):
            return [Note("ROC and AUC are undefined: the test set has only one class.", "warning")]
        if len(cv_results) == 1 and not fits[0].positive and len(fits[0].evaluation.target.classes) <= MAX_SERIES + 1:
            curves_by_class = _group_by_class(list(curves_by_fit.values()))
            series = [
                Series(f"{label}\tAUC {np.mean([curve.auc for curve in curves]):.4f}", *_average_curves(curves))
                for label, curves in curves_by_class.items()
            ]
            curve_count = max(map(len, curves_by_class.values()))
        else:
            series = [
                Series(
                    f"{label}\tAUC {cv_result.compute_score('auc'):.4f}",
                    *average_class_curves([curves_by_fit[fit] for fit in cv_result.fits]),
                )
                for label, cv_result in zip(build_config_labels(cv_results), cv_results, strict=True)
                if cv_result.compute_score("auc") is not None
            ]
            curve_count = max(sum(len(curves_by_fit[fit]) for fit in cv_result.fits) for cv_result in cv_results)

        def build_table() -> Table:
            fits_with_curves = [fit for fit in fits if curves_by_fit[fit]]
            return Table("roc", concat_fit_frames(fits_with_curves, lambda fit: _build_frame(curves_by_fit[fit])))

        x_limits, y_limits = self._compute_axis_limits(series)
        y_label = "true positive rate (zoomed in)" if x_limits[1] < 1 else "true positive rate"
        chart = Chart(series, Axis("false positive rate", limits=x_limits), Axis(y_label, limits=y_limits), build_table)
        return [chart, *_build_averaging_notes(fits[0], curve_count)]

    def _compute_axis_limits(self, series: Sequence[Series]) -> tuple[tuple[float, float], tuple[float, float]]:
        """Return the x and y limits for `zoom`.

        `corner` contains the equal error point of every curve. `close` is the first fifth of that x range, with y
        limits fitted to the curves.
        """
        if self.zoom == "whole":
            return (0, 1), (0, 1)
        span = choose_axis_limit(max(compute_equal_error_rate(line.x, line.y) for line in series))
        if self.zoom == "corner":
            return (0, span), (1 - span, 1)
        y_values = [np.interp((span / 50, span / 5), line.x, line.y) for line in series]
        return (0, span / 5), (max(np.min(y_values) - 0.01, 0), min(np.max(y_values) + 0.01, 1))


def choose_axis_limit(value: float) -> float:
    """Return the smallest of `_AXIS_LIMITS` that is at least 1.5 times `value`, or else 1."""
    return _AXIS_LIMITS[min(bisect_left(_AXIS_LIMITS, 1.5 * value), len(_AXIS_LIMITS) - 1)]


def compute_equal_error_rate(fpr: Array, tpr: Array) -> float:
    """Return the false positive rate at which the curve `(fpr, tpr)` has an equal false negative rate."""
    return float(np.interp(1, fpr + tpr, fpr))


def average_class_curves(curves_by_fit: Sequence[dict[str, RocCurve]]) -> tuple[Array, Array]:
    """Return the mean `(fpr, tpr)` of `curves_by_fit`, weighting each class equally however many fits tested it."""
    class_groups = _group_by_class(curves_by_fit).values()
    curves = [curve for class_group in class_groups for curve in class_group]
    weights = [1 / len(class_group) for class_group in class_groups for _ in class_group]
    return _average_curves(curves, weights)


def _group_by_class(curves_by_fit: Sequence[dict[str, RocCurve]]) -> dict[str, list[RocCurve]]:
    groups: dict[str, list[RocCurve]] = {}
    for curves in curves_by_fit:
        for label, curve in curves.items():
            groups.setdefault(label, []).append(curve)
    return groups


def _average_curves(curves: Sequence[RocCurve], weights: Sequence[float] | None = None) -> tuple[Array, Array]:
    """Return the vertical average `(fpr, tpr)` of `curves`. A single curve is returned without interpolation."""
    if len(curves) == 1:
        return curves[0].fpr, curves[0].tpr
    mean_tpr = np.average([np.interp(_FPR_GRID, curve.fpr, curve.tpr) for curve in curves], axis=0, weights=weights)
    return np.append(0, _FPR_GRID), np.append(0, mean_tpr)


def _build_frame(curve_by_class: dict[str, RocCurve]) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame({"threshold": curve.thresholds, "fpr": curve.fpr, "tpr": curve.tpr, "class": label})
        for label, curve in curve_by_class.items()
    )


def _build_averaging_notes(fit: FitResult, curve_count: int) -> list[Note]:
    sentences = [] if fit.positive else ["The curves are one-vs-rest."]
    if curve_count > 1:
        sentences.append(f"A line is the mean of {curve_count} curves.")
    return [Note(" ".join(sentences), "hint")] if sentences else []
