"""The training loss view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array, group_by
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_metrics
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_config_labels, build_overlay_pages, concat_fit_frames


@dataclass(frozen=True, kw_only=True)
class LossView(RunView):
    """The training objective at each iteration, updated live during training."""

    name: ClassVar[str] = "loss"
    title: ClassVar[str] = "Loss"
    synonyms: ClassVar[tuple[str, ...]] = ("training curve", "convergence", "objective", "epochs")
    section: ClassVar[str] = "Model"
    order: ClassVar[int] = 45
    table_names: ClassVar[tuple[str, ...]] = ("loss",)

    def is_applicable(self, run: Run) -> bool:
        return any(run.loss_curves.values()) or any(len(fit.loss_curve) for fit in run.fits)

    def build_pages(self, run: Run) -> list[Page]:
        pages = []
        live_losses = {label: np.array(losses) for label, losses in run.loss_curves.items() if losses}
        if live_losses:
            pages.append(Page(f"{run.title} · training now", lambda: [_build_live_chart(live_losses)]))
        cv_results = [
            cv_result for cv_result in group_by_config(run.fits) if any(len(fit.loss_curve) for fit in cv_result.fits)
        ]
        for page_results in group_by(cv_results, _get_axes_key).values():
            fits = [fit for cv_result in page_results for fit in cv_result.fits if len(fit.loss_curve)]
            pages += build_overlay_pages(run, fits, _build_blocks)
        return pages


def _get_axes_key(cv_result: CrossValidationResult) -> tuple[str, bool]:
    """Return a key that is equal for configs that can share a chart.

    Different objectives need different y axes, and a fit stopped by ε would be too short to see beside a full one.
    """
    return cv_result.first_fit.training_log.loss_label, cv_result.first_fit.status == "stopped"


def _build_live_chart(losses_by_label: dict[str, Array]) -> Chart:
    series = [_build_series(label, losses) for label, losses in losses_by_label.items()]
    return Chart(series, Axis("iteration", has_integer_ticks=True), _build_y_axis("loss", series), None)


def _build_blocks(cv_results: Sequence[CrossValidationResult]) -> list[Block]:
    series = []
    for label, cv_result in zip(build_config_labels(cv_results), cv_results, strict=True):
        fit = cv_result.first_fit
        legend = "\t".join([label, *_describe_final_state(fit)])
        series.append(_build_series(legend, fit.loss_curve, fit.training_log.first_iteration))
    fits = [fit for cv_result in cv_results for fit in cv_result.fits]
    loss_label = fits[0].training_log.loss_label
    chart = Chart(
        series,
        Axis("epoch" if "epoch" in loss_label else "iteration", has_integer_ticks=True),
        _build_y_axis(loss_label, series),
        lambda: Table("loss", concat_fit_frames(fits, _build_frame)),
    )
    if len(fits) == len(cv_results):
        return [chart]
    return [chart, Note("Only the first split is plotted; the export has all of them.", "hint")]


def _describe_final_state(fit: FitResult) -> list[str]:
    """Return legend fields for `fit`: the final loss, the last iteration, the weight norm and the test accuracy."""
    final_loss = fit.loss_curve[-1]
    last_iteration = fit.training_log.first_iteration + len(fit.loss_curve) - 1
    status = "ended" if fit.status == "limit" else fit.status
    fields = [f"{final_loss:,.0f}" if final_loss >= 1000 else f"{final_loss:.4g}", f"{status} at {last_iteration:,}"]
    if fit.training_log.weight_norm is not None:
        fields.append(f"‖w‖ {fit.training_log.weight_norm:.4g}")
    accuracy = compute_metrics(fit.evaluation_or_none).values["accuracy"] if fit.evaluation_or_none else None
    if accuracy is not None:
        fields.append(f"accuracy {accuracy:.1%}")
    return fields


def _build_series(label: str, losses: Array, first_iteration: int = 0) -> Series:
    return Series(label, first_iteration + np.arange(len(losses)), losses)


def _build_y_axis(label: str, series: Sequence[Series]) -> Axis:
    values = np.concatenate([line.y for line in series])
    if 0 < values.max() < np.inf and (values == values.round()).all():  # error counts, so include zero
        return Axis(label, limits=(0, values.max()), has_integer_ticks=True)
    return Axis(label, is_log_scale=bool(values.min() > 0 and values.max() > 30 * values.min()))


def _build_frame(fit: FitResult) -> pl.DataFrame:
    return pl.DataFrame(
        {"iteration": fit.training_log.first_iteration + np.arange(len(fit.loss_curve)), "loss": fit.loss_curve}
    )
