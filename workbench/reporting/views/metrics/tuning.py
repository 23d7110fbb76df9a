"""The hyperparameter tuning view."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Page, Table
from workbench.core.display_names import describe_values, get_display_name
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import build_metrics_frame, format_param_columns
from workbench.reporting.views.pages import concat_fit_frames

_TRIAL_SCHEMA = {"candidate": str, "metric": str, "score": float, "chosen": bool}


@dataclass(frozen=True, kw_only=True)
class TuningView(RunView):
    """The hyperparameters that each fit selected on its training set; Enter shows every candidate's score."""

    name: ClassVar[str] = "tuning"
    title: ClassVar[str] = "Tuning"
    synonyms: ClassVar[tuple[str, ...]] = ("hyperparameters", "grid search", "nested cross-validation")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 15
    table_names: ClassVar[tuple[str, ...]] = ("tuning",)

    def is_applicable(self, run: Run) -> bool:
        return any(fit.trials for fit in run.fits)

    def build_pages(self, run: Run) -> list[Page]:
        fits = tuple(fit for fit in run.fits if fit.trials)
        return [Page(describe_fits(fits), partial(_build_blocks, run, fits))]


def _build_blocks(run: Run, fits: tuple[FitResult, ...]) -> list[Block]:
    fit_frame = build_metrics_frame(replace(run, fits=fits))
    validation_scores = [next(trial.score for trial in fit.trials if trial.is_selected) for fit in fits]
    score_column = pl.Series(f"inner {get_display_name(fits[0].scoring)}", validation_scores)
    layout = fit_frame.select("fit", *format_param_columns(run, fit_frame), score_column, "train_error", "test_error")

    def open_fit(index: int, _: str) -> Page:
        trials = _build_trials_frame(fits[index])
        table = Table("tuning", trials, layout=trials.drop("metric").rename({"score": score_column.name}))
        return Page(f"{describe_fits([fits[index]])} · candidates", lambda: [table])

    return [Table("tuning", concat_fit_frames(fits, _build_trials_frame), layout=layout, open_cell=open_fit)]


def _build_trials_frame(fit: FitResult) -> pl.DataFrame:
    rows = [(describe_values(trial.values), fit.scoring, trial.score, trial.is_selected) for trial in fit.trials]
    return pl.DataFrame(rows, _TRIAL_SCHEMA, orient="row")
