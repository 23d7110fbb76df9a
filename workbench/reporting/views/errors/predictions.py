"""The view of all test predictions."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Page, Table
from workbench.core.target import decode_labels
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.prediction_table import build_prediction_table
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_fit_pages, prepend_fit_column
from workbench.reporting.views.prediction_rows import build_prediction_page


@dataclass(frozen=True, kw_only=True)
class PredictionsView(RunView):
    """Each test row's predicted class, score and probabilities."""

    name: ClassVar[str] = "predictions"
    title: ClassVar[str] = "Predictions"
    synonyms: ClassVar[tuple[str, ...]] = ("predicted probabilities", "out-of-fold predictions", "decision scores")
    section: ClassVar[str] = "Errors"
    order: ClassVar[int] = 23
    table_names: ClassVar[tuple[str, ...]] = ("predictions",)

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(len(fit.evaluation.scores) * (40 + 21 * len(fit.evaluation.target.classes)) for fit in run.finished)

    def has_tab(self, run: Run) -> bool:
        return False

    def build_pages(self, run: Run) -> list[Page]:
        return build_fit_pages(run.finished, partial(_build_blocks, run))


def _build_blocks(run: Run, fit: FitResult) -> list[Block]:
    evaluation = fit.evaluation
    true_labels = decode_labels(evaluation.target.classes, evaluation.y_true)
    predictions = build_prediction_table(evaluation.pipeline, evaluation.scores, evaluation.y_pred)
    layout = pl.DataFrame({"id": evaluation.test_set.ids, "actual": true_labels}).hstack(predictions)
    if evaluation.can_reject:
        layout = layout.with_columns(rejected=evaluation.is_rejected)

    def open_row(test_index: int, _: str) -> Page:
        return build_prediction_page(run, fit, test_index)

    return [
        Table(
            "predictions",
            prepend_fit_column(layout, fit),
            layout=layout,
            is_row_aligned=True,
            open_cell=open_row,
            key_column_count=3,
        )
    ]
