"""The ranking of models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.core.display_names import get_display_name
from workbench.core.metric import SCORING_METRIC_NAMES
from workbench.core.options import option
from workbench.experiments.results.baselines import compute_baseline
from workbench.experiments.results.cv_results import CrossValidationResult, rank_by_metric
from workbench.experiments.results.paired_tests import run_paired_test
from workbench.experiments.results.ranking import group_competitors
from workbench.experiments.results.run import Run
from workbench.experiments.results.selection_bias import SelectionBiasEstimate, estimate_selection_bias
from workbench.metrics.statistics import SIGNIFICANCE_LEVEL, apply_holm_correction
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics.compare import build_comparison_page
from workbench.reporting.views.metrics_table import build_rejection_notes
from workbench.reporting.views.pages import build_config_labels, build_page
from workbench.reporting.views.selection_bias import describe_best_config

_METRIC_NAMES = ("accuracy", "auc", "f1")


@dataclass(frozen=True, kw_only=True)
class LeaderboardView(RunView):
    """The models ranked on the same test rows; Enter compares one with the best."""

    name: ClassVar[str] = "leaderboard"
    title: ClassVar[str] = "Leaderboard"
    synonyms: ClassVar[tuple[str, ...]] = ("model selection", "model comparison", "ranking", "benchmark")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 11
    table_names: ClassVar[tuple[str, ...]] = ("leaderboard", "skipped")

    rank: str = option(
        "metric",
        "The metric to rank by; `metric` is the experiment's.",
        choices=("metric", *SCORING_METRIC_NAMES),
        key="m",
    )

    def is_applicable(self, run: Run) -> bool:
        return run.kind == "leaderboard" and bool(run.finished)

    def is_default(self, run: Run) -> bool:
        return True

    def build_pages(self, run: Run) -> list[Page]:
        return [
            build_page(candidates, partial(self._build_blocks, run, candidates))
            for candidates in group_competitors(run, split_cases=True)
        ]

    def _build_blocks(self, run: Run, candidates: Sequence[CrossValidationResult]) -> list[Block]:
        scoring = candidates[0].first_fit.scoring if self.rank == "metric" else self.rank
        metric_names = list(dict.fromkeys([*_METRIC_NAMES, scoring]))
        ranking = rank_by_metric(candidates, scoring)
        best = None if run.status == "running" else estimate_selection_bias(candidates, scoring)
        tests = [run_paired_test(ranking[0], cv_result, scoring) for cv_result in ranking[1:]]
        frame = _build_frame(ranking, metric_names, best, [p_value for _, p_value in tests])

        def compare_with_best(index: int, _: str) -> Page | None:
            return build_comparison_page(run, ranking[0], ranking[max(index, 1)]) if len(ranking) > 1 else None

        if any(cv_result.can_reject for cv_result in ranking):
            frame = frame.with_columns(coverage=pl.Series([cv_result.coverage for cv_result in ranking]))
            metric_names.append("coverage")
        layout = _build_layout(frame, metric_names)
        blocks: list[Block] = [
            Table("leaderboard", frame, layout=layout, open_cell=compare_with_best, is_row_aligned=True, null_text="–")
        ]
        if best:
            blocks.append(Note(describe_best_config(best)))
        blocks += _build_baseline_notes(ranking)
        blocks += build_rejection_notes([fit for cv_result in ranking for fit in cv_result.fits])
        test_name = next((name for name, _ in tests if name), None)
        blocks.append(_build_legend(frame, scoring, test_name))
        if run.skipped:
            skipped = pl.DataFrame(list(run.skipped.items()), {"model": str, "reason": str}, orient="row")
            blocks.append(Table("skipped", skipped, layout=skipped.rename({"model": "skipped"})))
        return blocks


def _build_frame(
    ranking: Sequence[CrossValidationResult],
    metric_names: Sequence[str],
    best: SelectionBiasEstimate | None,
    p_values: list[float | None],
) -> pl.DataFrame:
    """Return the table `leaderboard`. `p_values` compare each of `ranking[1:]` with `ranking[0]`."""
    scores_by_metric = {name: [cv_result.compute_score(name) for cv_result in ranking] for name in metric_names}
    frame = pl.DataFrame([
        pl.Series("rank", range(1, len(ranking) + 1)),
        pl.Series("model", build_config_labels(ranking)),
        *(pl.Series(name, scores, pl.Float64) for name, scores in scores_by_metric.items()),
        pl.Series("corrected", [best and best.corrected_score, *[None] * len(p_values)], pl.Float64),
        pl.Series("p_holm", [None, *apply_holm_correction(p_values)], pl.Float64),
        pl.Series("splits", [len(cv_result.fits) for cv_result in ranking]),
        pl.Series("seconds", [sum(fit.seconds for fit in cv_result.fits) for cv_result in ranking]),
        pl.Series("fit", [cv_result.first_fit.number for cv_result in ranking]),
        pl.Series("baseline", [_is_baseline(cv_result) for cv_result in ranking]),
    ])  # fmt: skip
    return frame.with_columns(as_good_as_best=(pl.col("p_holm") >= SIGNIFICANCE_LEVEL) | (pl.col("rank") == 1))


def _build_layout(frame: pl.DataFrame, metric_names: Sequence[str]) -> pl.DataFrame:
    split_count = max(frame["splits"])
    marker = pl.when("as_good_as_best").then(pl.lit("* ")).otherwise(pl.lit("  "))
    suffix = (
        pl.when(pl.col("splits") < split_count)
        .then(pl.format(f" ({{}} of {split_count})", "splits"))
        .when("baseline")
        .then(pl.lit(" (baseline)"))
        .otherwise(pl.lit(""))
    )
    return frame.select((marker + pl.col("model") + suffix).alias("  model"), *metric_names, "p_holm", "seconds")


def _build_legend(frame: pl.DataFrame, scoring: str, test_name: str | None) -> Note:
    if not test_name:
        return Note(f"Ranked by {get_display_name(scoring)}; no paired test applies to it here.", "hint")
    legend = f"* is not significantly worse than the best in {get_display_name(scoring)} ({test_name} test, Holm, 5%)."
    if not frame["as_good_as_best"].drop_nulls().is_sorted(descending=True):
        legend += " A lower-ranked model can have * if its difference from the best varies across splits."
    return Note(legend, "hint")


def _is_baseline(cv_result: CrossValidationResult) -> bool:
    """Return whether `cv_result` is the model `majority`, and is as accurate as the best constant prediction."""
    if cv_result.model_name != "majority":
        return False
    baseline, _ = compute_baseline(cv_result, "accuracy")
    return baseline is not None and math.isclose(cv_result.compute_signed_score("accuracy"), baseline, abs_tol=1e-9)


def _build_baseline_notes(cv_results: Sequence[CrossValidationResult]) -> list[Note]:
    """Return a note with the baseline accuracy, unless one of `cv_results` is that baseline."""
    if any(map(_is_baseline, cv_results)):
        return []
    baseline, baseline_label = compute_baseline(cv_results[0], "accuracy")
    if baseline is None:  # every row is rejected
        return []
    return [Note(f"The baseline on these test rows is {baseline_label}, with accuracy {baseline:.4f}.")]
