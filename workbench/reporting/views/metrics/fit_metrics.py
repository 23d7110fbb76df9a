"""The view of per-fit metrics."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Page, Table, build_property_table
from workbench.core.display_names import get_display_name, shorten_key
from workbench.core.options import format_value
from workbench.experiments.results.description import describe_fits, get_headline_metrics
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.formatting import format_decimal
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import (
    build_metric_notes,
    build_metrics_frame,
    build_rejection_notes,
    collect_fit_metrics,
    format_param_columns,
    get_metric_column_names,
)


@dataclass(frozen=True, kw_only=True)
class FitMetricsView(RunView):
    """Every metric of every fit; Enter shows one fit in full."""

    name: ClassVar[str] = "metrics"
    title: ClassVar[str] = "Metrics"
    synonyms: ClassVar[tuple[str, ...]] = ("accuracy", "F1", "MCC", "log loss", "cross-entropy", "average precision")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 12
    table_names: ClassVar[tuple[str, ...]] = ("metrics",)

    def is_applicable(self, run: Run) -> bool:
        return bool(run.fits)

    def build_pages(self, run: Run) -> list[Page]:
        return [Page(describe_fits(run.fits), partial(_build_blocks, run))]


def _build_blocks(run: Run) -> list[Block]:
    frame = build_metrics_frame(run)
    notes = [*build_rejection_notes(run.fits), *build_metric_notes(run.fits)]
    if len(run.fits) == 1:
        return [Table("metrics", frame, layout=_build_fit_table(run.fits[0]).display_frame), *notes]
    key_columns: list[str | pl.Series] = ["fit", *format_param_columns(run, frame)]
    key_columns += [name for name in ("repeat", "fold") if frame[name].n_unique() > 1]
    if (frame["status"] != "converged").any():
        key_columns.append("status")
    headline_names = get_headline_metrics(run.fits)
    other_names = [
        name for name in get_metric_column_names(frame) if name not in headline_names and frame[name].count()
    ]
    layout = frame.select(*key_columns, *headline_names, *other_names)

    def open_fit(index: int, _: str) -> Page:
        fit = run.fits[index]
        title = f"{describe_fits([fit])} · fit {fit.number}"
        return Page(title, lambda: [_build_fit_table(fit), *build_metric_notes([fit])])

    return [
        Table(
            "metrics", frame, layout=layout, is_row_aligned=True, open_cell=open_fit, key_column_count=len(key_columns)
        ),
        *notes,
    ]


def _build_fit_table(fit: FitResult) -> Table:
    """Return the tuned values, metrics and status of `fit` as a two-column table."""
    values = collect_fit_metrics(fit)
    defined_names = [name for name, value in values.items() if value is not None]
    text_by_label = {f"chosen {shorten_key(key)}": format_value(value) for key, value in fit.best_params.items()}
    for name in dict.fromkeys([*get_headline_metrics([fit]), *defined_names]):
        text_by_label[get_display_name(name)] = _format_value(values.get(name))
    text_by_label["status"] = f"{fit.status} {fit.message}".strip()
    return build_property_table("fit", text_by_label)


def _format_value(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,}" if isinstance(value, int) else format_decimal(value)
