"""The validation curve and learning curve view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from workbench.core.arrays import group_by
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table
from workbench.core.display_names import CASE_KEY, get_display_name, shorten_key
from workbench.core.metric import METRICS, STANDARD_METRIC_NAMES
from workbench.core.options import format_value, option
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config, rank_by_metric
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.formatting import format_metric
from workbench.reporting.render.palette import HIGHLIGHT_COLOR_INDEX
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics.per_label import PerLabelView
from workbench.reporting.views.metrics_table import (
    SELECTABLE_COLUMNS,
    aggregate_metric,
    build_param_column,
    build_pooled_metric_notes,
    build_rejection_notes,
    get_fit_metric,
)
from workbench.reporting.views.pages import build_config_labels, build_page
from workbench.reporting.views.selection_bias import describe_bias_correction, find_best_configs

_TRAIN_SIZE_KEY = "split.train_size"
_MAX_LINES = 6
_SUMMED_LOG_LOSS = "log_loss_sum_bits"
_METRIC_CHOICES = tuple(dict.fromkeys(("auto", "test_error", _SUMMED_LOG_LOSS, "log_loss_bits", *SELECTABLE_COLUMNS)))
_RANKABLE_METRICS = (*STANDARD_METRIC_NAMES, _SUMMED_LOG_LOSS)


class _Optimum(NamedTuple):
    """The best point of a line."""

    config_index: int
    x: float
    y: float


@dataclass(frozen=True, kw_only=True)
class SweepView(RunView):
    """A validation curve: a metric against a swept key, best value starred; or a learning curve by training size."""

    name: ClassVar[str] = "sweep"
    title: ClassVar[str] = "Sweep"
    synonyms: ClassVar[tuple[str, ...]] = ("learning curve", "validation curve", "grid search", "hyperparameters")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 14
    table_names: ClassVar[tuple[str, ...]] = ("sweep",)

    metric: str = option("auto", "The metric to plot; `auto` is the experiment's.", choices=_METRIC_CHOICES, key="m")
    zoomed: bool = option(False, "Zoom in on the best value.", key="z")

    def is_applicable(self, run: Run) -> bool:
        is_covered_by_leaderboard = run.kind == "leaderboard" and len(run.swept_keys) == 1
        return bool(run.finished and run.swept_keys) and not is_covered_by_leaderboard

    def is_default(self, run: Run) -> bool:
        return run.kind == "experiment" and not PerLabelView().is_default(run)

    def build_pages(self, run: Run) -> list[Page]:
        x_key = _select_x_key(run)
        other_keys = [key for key in run.swept_keys if key != x_key]
        cv_results = [
            cv_result for cv_result in group_by_config(run.finished) if cv_result.swept_params[x_key] is not None
        ]

        def count_combinations(keys: Sequence[str]) -> int:
            return len({cv_result.get_swept_values(keys) for cv_result in cv_results})

        page_keys = [key for key in other_keys if key == "data.source"]
        while count_combinations(other_keys) > _MAX_LINES * count_combinations(page_keys):
            page_keys.append(next(key for key in reversed(other_keys) if key not in page_keys))
        return [
            build_page(page_results, partial(self._build_blocks, run, x_key, page_results))
            for page_results in group_by(cv_results, lambda cv_result: cv_result.get_swept_values(page_keys)).values()
        ]

    def _build_blocks(self, run: Run, x_key: str, cv_results: Sequence[CrossValidationResult]) -> list[Block]:
        metric = cv_results[0].first_fit.scoring if self.metric == "auto" else self.metric
        frame = _build_frame(run, x_key, metric, cv_results)
        notes = build_pooled_metric_notes(cv_results, [metric.replace(_SUMMED_LOG_LOSS, "log_loss_bits")])
        notes += build_rejection_notes([fit for cv_result in cv_results for fit in cv_result.fits])
        is_numeric = frame["x"].dtype.is_numeric()
        categories, x_positions = _compute_x_positions(frame["x"])
        points = frame.with_columns(x_positions).with_row_index("config_index").filter(pl.col("mean").is_finite())
        if points.is_empty():
            return [Note(f"There is no finite {get_display_name(metric)} to plot; choose another metric."), *notes]

        lines = points.sort("x", maintain_order=True).partition_by("line")
        series = [_build_series(line, is_numeric) for line in lines]
        mean_line = _compute_mean_line(points, len(lines), cv_results) if is_numeric else None
        has_mean_line = mean_line is not None
        if mean_line is not None:
            lines.append(mean_line)
            series.append(Series("mean", mean_line["x"].to_numpy(), mean_line["mean"].to_numpy(), "dashed"))
        if x_key == _TRAIN_SIZE_KEY:
            series = [
                replace(line, label=f"{line.label}\tends at {format_metric(metric, line.y[-1])}".strip())
                for line in series
            ]
        is_log_scale = x_key in run.log_axis_keys and is_numeric and bool((points["x"] > 0).all())
        x_label = "training rows" if x_key == _TRAIN_SIZE_KEY else _get_key_label(x_key)
        x_axis = Axis(x_label, is_log_scale, categories=categories, has_integer_ticks=frame["x"].dtype.is_integer())
        chart = Chart(series, x_axis, Axis(get_display_name(metric)), lambda: Table("sweep", frame.drop("line")))
        if metric in _RANKABLE_METRICS and x_key.startswith(("model.", "features.", CASE_KEY)):
            chart = self._mark_optimum(chart, x_key, metric, cv_results, lines, has_mean_line)
            if not has_mean_line:
                notes += _build_selection_bias_notes(run, metric, cv_results)
        return [_add_bayes_limit(chart, points, metric), *notes]

    def _mark_optimum(
        self,
        chart: Chart,
        x_key: str,
        metric: str,
        cv_results: Sequence[CrossValidationResult],
        lines: Sequence[pl.DataFrame],
        has_mean_line: bool,
    ) -> Chart:
        """Return `chart` with each line's optimum in the legend and a star on the overall optimum.

        If `has_mean_line`, the last of `lines` is the mean of the others, and its optimum gets the star.
        """

        def describe_x(optimum: _Optimum) -> str:
            value = format_value(cv_results[optimum.config_index].swept_params[x_key])
            return value if x_key in (CASE_KEY, "model.name") else f"{_get_key_label(x_key)} = {value}"

        optima = [_find_optimum(line, metric, cv_results) for line in lines]
        if has_mean_line:
            best = optima[-1]
            best_line_index = len(lines) - 1
        else:
            best = _find_optimum(pl.concat(lines), metric, cv_results)
            best_line_index = [optimum.config_index for optimum in optima].index(best.config_index)
        series = []
        for line, optimum in zip(chart.series, optima, strict=True):
            label = f"{line.label}\t{format_metric(metric, optimum.y)} at {describe_x(optimum)}"
            series.append(replace(line, label=label if len(lines) > 1 else ""))
        line_prefix = f"{chart.series[best_line_index].label}, " if len(lines) > 1 and not has_mean_line else ""
        metric_label = f"mean {chart.y.label}" if has_mean_line else chart.y.label
        title = f"★ Best: {line_prefix}{describe_x(best)}, with {metric_label} {format_metric(metric, best.y)}"
        star = Series("", np.array([best.x]), np.array([best.y]), "points", color_index=HIGHLIGHT_COLOR_INDEX)
        chart = replace(chart, series=[*series, star], title=title)
        return _zoom_to_optimum(chart, series[best_line_index], best.x) if self.zoomed else chart


def _compute_x_positions(values: pl.Series) -> tuple[tuple[str, ...], pl.Series]:
    """Return the axis categories, which are empty for numeric `values`, and each value's position on the axis."""
    if values.dtype.is_numeric():
        return (), values.cast(pl.Float64)
    categories = tuple(dict.fromkeys(format_value(value) for value in values))
    return categories, pl.Series(values.name, [categories.index(format_value(value)) for value in values], pl.Float64)


def _compute_mean_line(
    points: pl.DataFrame, line_count: int, cv_results: Sequence[CrossValidationResult]
) -> pl.DataFrame | None:
    """Return the mean of the lines at each x that they all have, if there are over two and one per positive class."""
    positive_class_count = len({cv_result.first_fit.positive for cv_result in cv_results})
    if line_count <= 2 or line_count != positive_class_count:
        return None
    means = points.group_by("x").agg(pl.mean("mean"), pl.first("config_index"), pl.len(), line=pl.lit("mean"))
    means = means.filter(pl.col("len") == line_count).sort("x")
    return None if means.is_empty() else means


def _find_optimum(points: pl.DataFrame, metric: str, cv_results: Sequence[CrossValidationResult]) -> _Optimum:
    """Return the best of `points` by `metric`. Ties are broken by the ranking of their configs."""
    best_value = pl.max("mean") if METRICS[metric].greater_is_better else pl.min("mean")
    ties = points.filter(pl.col("mean") == best_value)
    best_result = rank_by_metric([cv_results[index] for index in ties["config_index"]], metric)[0]
    config_index = cv_results.index(best_result)
    return _Optimum(config_index, *ties.filter(config_index=config_index).select("x", "mean").row(0))


def _build_selection_bias_notes(run: Run, metric: str, cv_results: Sequence[CrossValidationResult]) -> list[Note]:
    """Return a note with the corrected `metric`, if exactly one of `cv_results` is the best of its group."""
    first_fits = {cv_result.first_fit for cv_result in cv_results}
    best_configs = [best for best in find_best_configs(run) if best.best_result.first_fit in first_fits]
    if len(best_configs) != 1 or best_configs[0].metric != metric:
        return []
    return [Note(describe_bias_correction(best_configs[0]), "hint")]


def _add_bayes_limit(chart: Chart, points: pl.DataFrame, metric: str) -> Chart:
    """Return `chart` with a horizontal line at the Bayes limit of `metric`, if all `points` have the same one."""
    limit = points["bayes"][0]
    if limit is None or points["bayes"].n_unique() > 1:
        return chart
    endpoints = np.array([points["x"].min(), points["x"].max()])
    limit_line = Series(f"Bayes limit {format_metric(metric, limit)}", endpoints, np.full(2, limit), "dashed")
    return replace(chart, series=[*chart.series, limit_line])


def _zoom_to_optimum(chart: Chart, best_line: Series, best_x: float) -> Chart:
    """Return `chart` limited to two points on either side of `best_x`.

    The y limits cover the adjacent points of `best_line`, and every line at `best_x`.
    """
    index = int(np.searchsorted(best_line.x, best_x))
    x_values = best_line.x[max(index - 2, 0) : index + 3]
    adjacent_y = best_line.y[max(index - 1, 0) : index + 2]
    y_values = np.concatenate([adjacent_y, *(line.y[line.x == best_x] for line in chart.series)])
    padding = np.ptp(y_values) / 10
    return replace(
        chart,
        x=replace(chart.x, limits=(x_values[0], x_values[-1])),
        y=Axis(f"{chart.y.label} (zoomed in)", limits=(y_values.min() - padding, y_values.max() + padding)),
    )


def _build_series(line: pl.DataFrame, is_connected: bool) -> Series:
    stds = line["sd"].to_numpy() if line["sd"].count() else None
    return Series(
        line["line"][0], line["x"].to_numpy(), line["mean"].to_numpy(), "line" if is_connected else "points", stds
    )


def _build_frame(run: Run, x_key: str, metric: str, cv_results: Sequence[CrossValidationResult]) -> pl.DataFrame:
    """Return one row for each of `cv_results`: its swept values, line label, x, and the mean and SD of `metric`."""
    if x_key == _TRAIN_SIZE_KEY:
        x_column = pl.Series("x", [cv_result.mean_split_sizes[0] for cv_result in cv_results])
    else:
        x_column = build_param_column("x", [cv_result.swept_params[x_key] for cv_result in cv_results])
    line_labels = build_config_labels(cv_results, [x_key]) if len(run.swept_keys) > 1 else [""] * len(cv_results)
    stds = [
        pl.Series([get_fit_metric(fit, metric) for fit in cv_result.fits], dtype=pl.Float64).std()
        for cv_result in cv_results
    ]
    return pl.DataFrame([
        *(build_param_column(key, [cv_result.swept_params[key] for cv_result in cv_results]) for key in run.swept_keys),
        pl.Series("line", line_labels),
        x_column,
        pl.Series("metric", [metric] * len(cv_results)),
        pl.Series("mean", [aggregate_metric(cv_result, metric) for cv_result in cv_results], pl.Float64),
        pl.Series("bayes", [_get_bayes_limit(cv_result.first_fit, metric) for cv_result in cv_results], pl.Float64),
        pl.Series("sd", stds, pl.Float64).fill_nan(None),
    ])  # fmt: skip


def _get_bayes_limit(fit: FitResult, metric: str) -> float | None:
    """Return the value of `metric` for the Bayes classifier, or None if the true distribution is unknown."""
    limits = fit.evaluation.bayes_bounds
    if metric == _SUMMED_LOG_LOSS and "log_loss_bits" in limits:
        return limits["log_loss_bits"] * float(fit.evaluation.sample_weight.sum())
    return limits.get(metric)


def _get_key_label(key: str) -> str:
    return get_display_name(shorten_key(key))


def _select_x_key(run: Run) -> str:
    """Return the swept key for the x axis: the last numeric one other than `seed`, or else the last one."""
    numeric_keys = [
        key
        for key in run.swept_keys
        if key == _TRAIN_SIZE_KEY or any(type(fit.swept_params[key]) in (int, float) for fit in run.finished)
    ]
    candidate_keys = [key for key in numeric_keys if key != "seed"] or run.swept_keys
    return candidate_keys[-1]
