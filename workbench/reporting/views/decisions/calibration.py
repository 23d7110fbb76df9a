"""The reliability diagram."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table
from workbench.core.evaluation import Evaluation
from workbench.core.options import option
from workbench.core.task_type import SINGLE_LABEL_TASK_TYPES, TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_metrics
from workbench.reporting.views.base import RunView
from workbench.reporting.views.decisions.reject import NO_PROBABILITIES_NOTE
from workbench.reporting.views.pages import build_config_labels, build_overlay_pages

_BIN_COUNT = 10
_LOSS_SCHEMA = {"fit": int, "setting": str, "brier": float, "log_loss_bits": float}


@dataclass(frozen=True, kw_only=True)
class CalibrationView(RunView):
    """Observed frequency against predicted probability; a calibrated model lies on the diagonal."""

    name: ClassVar[str] = "calibration"
    title: ClassVar[str] = "Calibration"
    synonyms: ClassVar[tuple[str, ...]] = ("reliability diagram", "calibration curve", "Brier score")
    section: ClassVar[str] = "Decisions"
    order: ClassVar[int] = 31
    task_types: ClassVar[frozenset[TaskType]] = SINGLE_LABEL_TASK_TYPES
    table_names: ClassVar[tuple[str, ...]] = ("calibration", "brier")

    bins: str = option("width", "Ten bins of equal width, or of equal count.", choices=("width", "count"), key="B")

    def build_pages(self, run: Run) -> list[Page]:
        return build_overlay_pages(run, self.select_fits(run), self._build_blocks)

    def _build_blocks(self, cv_results: Sequence[CrossValidationResult]) -> list[Block]:
        result_by_label = {
            label: cv_result
            for label, cv_result in zip(build_config_labels(cv_results), cv_results, strict=True)
            if all(fit.evaluation.pipeline.has_probabilities for fit in cv_result.fits)
        }
        if not result_by_label:
            return [NO_PROBABILITIES_NOTE]
        rows = [
            (cv_result.first_fit.number, label, *_compute_losses(cv_result))
            for label, cv_result in result_by_label.items()
        ]
        losses = pl.DataFrame(rows, _LOSS_SCHEMA, orient="row")
        reference_fit = cv_results[0].first_fit
        blocks: list[Block] = [
            Table("brier", losses, layout=losses.drop("fit")),
            self._build_chart(result_by_label, reference_fit.positive),
        ]
        if reference_fit.params.get("model.calibrate") == "none":
            blocks.append(Note("To calibrate it, press c or set model.calibrate=sigmoid.", "hint"))
        return blocks

    def _build_chart(self, result_by_label: Mapping[str, CrossValidationResult], positive_class: str | None) -> Chart:
        curves = {label: self._compute_calibration_curve(cv_result) for label, cv_result in result_by_label.items()}
        series = [
            Series(label, curve["predicted"].to_numpy(), curve["observed"].to_numpy())
            for label, curve in curves.items()
        ]
        upper_limit = 1
        if self.bins == "count":
            upper_limit = max(max(line.x.max(), line.y.max()) for line in series) or 1
        diagonal = np.array([0, upper_limit])
        series.append(Series("", diagonal, diagonal, "dashed", color_index=8))
        return Chart(
            series,
            Axis(f"predicted P({positive_class or 'most likely class'})", limits=(0, upper_limit)),
            Axis("observed frequency", limits=(0, upper_limit)),
            lambda: Table("calibration", pl.concat(curves.values(), how="vertical_relaxed")),
        )

    def _compute_calibration_curve(self, cv_result: CrossValidationResult) -> pl.DataFrame:
        """Return the weighted mean probability, observed frequency and row count of each non-empty bin."""
        events = [_get_event_probabilities(evaluation) for evaluation in cv_result.evaluations]
        probabilities, occurred = map(np.concatenate, zip(*events, strict=True))
        bin_edges = np.linspace(0, 1, _BIN_COUNT + 1)[1:-1]
        if self.bins == "count":
            bin_edges = np.quantile(probabilities, bin_edges)
        rows = pl.DataFrame({
            "fit": cv_result.first_fit.number,
            "bin": np.searchsorted(bin_edges, probabilities) + 1,
            "predicted": probabilities,
            "observed": occurred,
            "weight": np.concatenate([evaluation.sample_weight for evaluation in cv_result.evaluations]),
        })  # fmt: skip
        weight = pl.col("weight")
        weighted_means = (pl.col("predicted", "observed") * weight).sum() / weight.sum()
        curve = rows.group_by("fit", "bin").agg(weighted_means, rows=weight.sum()).sort("bin")
        return curve.with_columns(rows=cv_result.average_over_repeats(curve["rows"].to_numpy()))


def _get_event_probabilities(evaluation: Evaluation) -> tuple[Array, Array]:
    """Return each test row's probability of the positive (or most likely) class, and whether that class is correct."""
    probabilities = np.exp(evaluation.compute_log_probabilities())
    if evaluation.target.task_type is TaskType.BINARY:
        return probabilities[:, 1], evaluation.target.codes == 1
    top_classes = probabilities.argmax(axis=1)
    return probabilities.max(axis=1), evaluation.target.get_true_labels(top_classes) == top_classes


def _compute_losses(cv_result: CrossValidationResult) -> tuple[float | None, float | None]:
    """Return the Brier score and the log loss in bits over all test rows, or None if rows have several topics."""
    evaluations = cv_result.evaluations
    if evaluations[0].target.label_indicator is not None:
        return None, None
    residuals = np.concatenate([
        np.exp(evaluation.compute_log_probabilities()) - np.eye(len(evaluation.target.classes))[evaluation.y_true]
        for evaluation in evaluations
    ])  # fmt: skip
    sample_weight = np.concatenate([evaluation.sample_weight for evaluation in evaluations])
    brier_score = np.average((residuals**2).sum(axis=1), weights=sample_weight)
    if cv_result.first_fit.positive:
        brier_score /= 2  # the binary score counts only the positive class
    total_log_loss = sum(compute_metrics(evaluation).values["log_loss_sum_bits"] or 0 for evaluation in evaluations)
    return float(brier_score), float(total_log_loss / sample_weight.sum())
