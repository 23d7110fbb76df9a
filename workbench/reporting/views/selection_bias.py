"""The best config's score beside its estimate corrected for selection bias."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import polars as pl

from workbench.core.display import Block, Table
from workbench.core.display_names import describe_values, get_display_name
from workbench.experiments.results.run import Run
from workbench.experiments.results.selection_bias import (
    SelectionBiasEstimate,
    estimate_selection_bias,
    find_comparable_groups,
)
from workbench.reporting.formatting import format_metric

_SCHEMA = {
    "fit": int,
    "best": str,
    "of": int,
    "metric": str,
    "score": float,
    "corrected": float,
    "low": float,
    "high": float,
}
_best_configs_cache: WeakKeyDictionary[Run, list[SelectionBiasEstimate]] = WeakKeyDictionary()


def find_best_configs(run: Run) -> list[SelectionBiasEstimate]:
    """Return the best config of each comparable group in `run`, with its corrected score. A running run has none."""
    if run not in _best_configs_cache:
        groups = [] if run.status == "running" else find_comparable_groups(run)
        _best_configs_cache[run] = [best for best in map(estimate_selection_bias, groups) if best]
    return _best_configs_cache[run]


def build_selection_bias_blocks(best_configs: Sequence[SelectionBiasEstimate]) -> list[Block]:
    """Return the table `winners`, with a row for each of `best_configs`, or nothing if there are none."""
    if not best_configs:
        return []
    rows = [
        (
            best.best_result.first_fit.number,
            describe_values(best.best_result.swept_params),
            best.candidate_count,
            best.metric,
            best.score,
            best.corrected_score,
            *best.interval,
        )
        for best in best_configs
    ]
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    layout = pl.DataFrame({
        "best": frame["best"],
        "of": frame["of"],
        "scores": [_format_observed_score(best) for best in best_configs],
        "expect": [_format_corrected_score(best) for best in best_configs],
    })  # fmt: skip
    return [Table("winners", frame, "Selection bias: the best score was selected on the test rows", layout)]


def describe_best_config(best: SelectionBiasEstimate) -> str:
    return f"The best of {best.candidate_count} scores {_format_observed_score(best)}. {describe_bias_correction(best)}"


def describe_bias_correction(best: SelectionBiasEstimate) -> str:
    return f"Corrected for selection bias, expect {_format_corrected_score(best)}."


def _format_observed_score(best: SelectionBiasEstimate) -> str:
    return f"{get_display_name(best.metric)} {format_metric(best.metric, best.score)}"


def _format_corrected_score(best: SelectionBiasEstimate) -> str:
    corrected, low, high = (format_metric(best.metric, value) for value in (best.corrected_score, *best.interval))
    return f"{corrected} ({low} to {high})"
