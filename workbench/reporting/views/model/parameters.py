"""The view of a model's fitted parameters."""

from dataclasses import dataclass, replace
from typing import ClassVar

from workbench.core.display import Block, Page, Table
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_fit_pages, prepend_fit_column


@dataclass(frozen=True, kw_only=True)
class ModelParametersView(RunView):
    """The model's fitted parameters: probabilities, tree, support vectors or ensemble members."""

    name: ClassVar[str] = "model"
    title: ClassVar[str] = "Model"
    synonyms: ClassVar[tuple[str, ...]] = (
        "parameters",
        "decision tree",
        "likelihoods",
        "support vectors",
        "ensemble members",
    )
    section: ClassVar[str] = "Model"
    order: ClassVar[int] = 42
    table_names: ClassVar[tuple[str, ...]] = ("probabilities", "gaussians", "tree", "support_vectors", "members")

    def supports_fit(self, fit: FitResult) -> bool:
        return fit.evaluation.pipeline.model.implements_method("describe")

    def is_applicable(self, run: Run) -> bool:
        return bool(run.search_leaderboard) or super().is_applicable(run)

    def build_pages(self, run: Run) -> list[Page]:
        pages = build_fit_pages(self.select_fits(run), _build_blocks)
        live_leaderboard = run.search_leaderboard
        if live_leaderboard:
            pages.insert(0, Page(f"{run.title} · searching now", lambda: [live_leaderboard]))
        return pages


def _build_blocks(fit: FitResult) -> list[Block]:
    def add_fit_column(table: Table) -> Table:
        return replace(table, frame=prepend_fit_column(table.frame, fit), layout=table.display_frame)

    pipeline = fit.evaluation.pipeline
    blocks = pipeline.model.uncalibrated_model.describe(pipeline.encoder.features, pipeline.seen_classes)
    return [add_fit_column(block) if isinstance(block, Table) else block for block in blocks]
