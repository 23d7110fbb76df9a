"""The view of misclassified rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from workbench.core.display import Block, Page
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import build_rejection_notes
from workbench.reporting.views.pages import build_config_pages
from workbench.reporting.views.prediction_rows import build_prediction_list, estimate_row_bytes


@dataclass(frozen=True, kw_only=True)
class ErrorsView(RunView):
    """The misclassified test rows, most confident first; Enter explains a prediction."""

    name: ClassVar[str] = "errors"
    title: ClassVar[str] = "Errors"
    synonyms: ClassVar[tuple[str, ...]] = ("misclassified", "error analysis", "false positives", "false negatives")
    section: ClassVar[str] = "Errors"
    order: ClassVar[int] = 21
    table_names: ClassVar[tuple[str, ...]] = ("errors",)

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(int(fit.evaluation.is_misclassified.sum()) * estimate_row_bytes(fit) for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(run.finished, partial(build_error_list, run))


def build_error_list(run: Run, fits: Sequence[FitResult]) -> list[Block]:
    """Return a table of the misclassified test rows of `fits`."""
    return [
        *build_rejection_notes(fits),
        *build_prediction_list(run, fits, lambda fit: fit.evaluation.is_misclassified),
    ]
