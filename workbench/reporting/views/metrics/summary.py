"""The view of each config's metrics, aggregated over folds and repeats."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Page, Table, build_grid_frame
from workbench.core.display_names import get_display_name, shorten_key
from workbench.core.errors import InputError, format_suggestion
from workbench.core.options import format_value, option, split_words
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.description import describe_fits, get_headline_metrics
from workbench.experiments.results.run import Run
from workbench.metrics.pooling import LABEL_METRICS, POOLED_METRICS
from workbench.reporting.formatting import format_metric
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import (
    ROW_COUNT_COLUMNS,
    SELECTABLE_COLUMNS,
    aggregate_metric,
    build_metrics_frame,
    build_param_column,
    build_pooled_metric_notes,
    build_rejection_notes,
    format_param_columns,
    get_fit_metric,
    get_metric_column_names,
)
from workbench.reporting.views.pages import build_config_labels
from workbench.reporting.views.selection_bias import build_selection_bias_blocks, find_best_configs

_MAX_TRANSPOSED_WIDTH = 74


def _parse_metric_names(text: str) -> str:
    names = split_words(text)
    for name in names:
        if name not in SELECTABLE_COLUMNS:
            raise InputError(f"there is no metric '{name}'; {format_suggestion(name, SELECTABLE_COLUMNS)}")
    return " ".join(names)


@dataclass(frozen=True, kw_only=True)
class SummaryView(RunView):
    """Each config's metrics over all folds and repeats, ± their standard deviation across splits."""

    name: ClassVar[str] = "summary"
    title: ClassVar[str] = "Summary"
    synonyms: ClassVar[tuple[str, ...]] = ("cross-validation results", "standard deviation", "selection bias")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 13
    table_names: ClassVar[tuple[str, ...]] = ("summary", "winners")

    figures: str | None = option(
        None, "The metrics to show, named as in the metrics table.", parser=_parse_metric_names, many=True
    )

    def has_tab(self, run: Run) -> bool:
        return bool(run.swept_keys)  # the report card summarizes a single config

    def build_pages(self, run: Run) -> list[Page]:
        return [Page(describe_fits(run.finished), partial(self._build_blocks, run))]

    def _build_blocks(self, run: Run) -> list[Block]:
        cv_results = group_by_config(run.fits)
        names = self.figures.split() if self.figures else _get_default_metrics(run)
        texts_by_heading = {
            get_display_name(name): [_format_aggregate(cv_result, name) for cv_result in cv_results] for name in names
        }
        for key in dict.fromkeys(key for fit in run.fits for key in fit.best_params):
            tuned_values = [_format_tuned_value(cv_result, key) for cv_result in cv_results]
            texts_by_heading[f"chosen {get_display_name(shorten_key(key))}"] = tuned_values
        blocks: list[Block] = [_build_table(run, cv_results, texts_by_heading)]
        split_count = max(len(cv_result.fits) for cv_result in cv_results)
        if split_count > 1:
            legend = f"All {split_count} splits pooled ± standard deviation between them."
            if set(names) & set(ROW_COUNT_COLUMNS):
                legend += " Counts are for one repeat."
            blocks.append(Note(legend, "hint"))
        blocks += build_rejection_notes(run.finished)
        blocks += build_selection_bias_blocks(find_best_configs(run))
        blocks += build_pooled_metric_notes(group_by_config(run.finished), names)
        return blocks


def _build_summary_frame(run: Run) -> pl.DataFrame:
    """Return one row for each config of `run`. `NAME_mean` is pooled if possible; `NAME_sd` is over `NAME_n` fits."""
    # A tuned key has the value "tuned" in its config, whichever value each fold selected.
    model_by_fit = {fit: cv_result.model_name for cv_result in group_by_config(run.fits) for fit in cv_result.fits}
    fit_frame = build_metrics_frame(run).with_columns(
        *(build_param_column(key, [fit.swept_params.get(key) for fit in run.fits]) for key in run.swept_keys),
        model=pl.Series([model_by_fit[fit] for fit in run.fits]),
    )
    aggregations = []
    for name in get_metric_column_names(fit_frame):
        aggregations += [
            pl.col(name).mean().alias(f"{name}_mean"),
            pl.col(name).std().fill_nan(None).alias(f"{name}_sd"),
            pl.col(name).count().alias(f"{name}_n"),
        ]
    frame = (
        fit_frame.with_row_index("fit_indices")
        .group_by("model", *run.swept_keys, "positive", "data", maintain_order=True)
        .agg("fit_indices", pl.len().alias("fits"), *aggregations)
    )
    cv_results = [CrossValidationResult([run.fits[index] for index in indices]) for indices in frame["fit_indices"]]
    pooled_columns = [
        pl.Series(f"{name}_mean", [aggregate_metric(cv_result, name) for cv_result in cv_results], pl.Float64)
        for name in POOLED_METRICS
        if name in fit_frame.columns
    ]
    return frame.drop("fit_indices").with_columns(pooled_columns)


def _get_default_metrics(run: Run) -> list[str]:
    """Return the headline metrics of `run`, scoring metric first. The test error is followed by the training error."""
    names = list(get_headline_metrics(run.fits))
    scoring = run.finished[0].scoring
    if scoring == "test_error":
        names = ["test_error", "train_error", *names]
    elif scoring in names:
        names = [scoring, *names]
    if any(fit.evaluation.can_reject for fit in run.finished):
        names.append("rejected")
    return list(dict.fromkeys(names))


def _build_table(
    run: Run, cv_results: Sequence[CrossValidationResult], texts_by_heading: dict[str, list[str]]
) -> Table:
    """Return the table `summary`, laid out with a column for each config if that fits, and otherwise a row."""
    frame = _build_summary_frame(run)
    labels = build_config_labels(cv_results) if len(cv_results) > 1 else [" "]
    transposed_columns = [list(texts_by_heading), *zip(labels, *texts_by_heading.values(), strict=True)]
    transposed_width = sum(max(map(len, column)) + 2 for column in transposed_columns)
    if transposed_width <= _MAX_TRANSPOSED_WIDTH or len(cv_results) == 1:
        values = pl.Series([text for texts in texts_by_heading.values() for text in texts])
        layout = build_grid_frame("", list(texts_by_heading), labels, values)
        return Table("summary", frame, layout=layout, is_raw_data=True)  # the headings are user-defined labels
    param_frame = pl.DataFrame(
        [
            build_param_column(key, [cv_result.swept_params.get(key) for cv_result in cv_results])
            for key in run.swept_keys
        ]
    )
    metric_columns = [pl.Series(heading, texts) for heading, texts in texts_by_heading.items()]
    layout = pl.DataFrame([*format_param_columns(run, param_frame), *metric_columns])
    return Table("summary", frame, layout=layout, key_column_count=param_frame.width)


def _format_aggregate(cv_result: CrossValidationResult, name: str) -> str:
    """Return the metric `name` of `cv_result` ± its standard deviation, with the fit count if some fits lack it."""
    mean = aggregate_metric(cv_result, name)
    if mean is None:
        return "–" if name in ROW_COUNT_COLUMNS else "undefined"
    fit_values = [get_fit_metric(fit, name) for fit in cv_result.fits]
    values = np.array([value for value in fit_values if value is not None], float)
    if name in ROW_COUNT_COLUMNS:
        return format_metric(name, values.sum() / cv_result.repeat_count)
    std = values.std(ddof=1) if len(values) > 1 and mean < math.inf else None
    text = format_metric(name, mean, std)
    fit_count = sum(bool(fit.evaluation_or_none) for fit in cv_result.fits) if name in LABEL_METRICS else len(values)
    return text if fit_count == len(cv_result.fits) else f"{text} ({fit_count} of {len(cv_result.fits)})"


def _format_tuned_value(cv_result: CrossValidationResult, key: str) -> str:
    """Return the value of `key` that tuning selected most often, with its count unless all fits selected it."""
    value_counts = Counter(format_value(fit.best_params.get(key)) for fit in cv_result.fits)
    value, count = value_counts.most_common(1)[0]
    return value if count == len(cv_result.fits) else f"{value} ({count} of {len(cv_result.fits)})"
