"""The drift view, and the drift table that the app also displays for a file of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.core.progress import Progress
from workbench.experiments.inference.drift import ColumnDrift, DriftMonitor, DriftReport
from workbench.experiments.inference.model_profiling import profile_training_rows
from workbench.experiments.inference.refit import get_training_indices
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.model_selection.predefined import PredefinedSplitter
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.reporting.formatting import format_quantity
from workbench.reporting.views.base import RunView
from workbench.reporting.views.drift_histograms import build_bin_frame
from workbench.reporting.views.pages import build_fit_pages, prepend_fit_column

_SCHEMA = {"column": str, "distance": float, "status": str, "importance": float}
_SPARKLINE_GLYPHS = "▁▂▃▅▆▇█"  # no half block, which scrollbars and charts use, and is therefore `#` in ASCII
_MAX_SPARKLINE_BINS = 12
_BAR_WIDTH = 20
_LEGEND = "Distance runs from 0, the same distribution, to 1, no overlap. The most important columns are first."


@dataclass(frozen=True, kw_only=True)
class DriftView(RunView):
    """Each column of the test file, and its predictions, compared with the training rows."""

    name: ClassVar[str] = "drift"
    title: ClassVar[str] = "Drift"
    synonyms: ClassVar[tuple[str, ...]] = ("distribution shift", "covariate shift")
    section: ClassVar[str] = "Errors"
    order: ClassVar[int] = 25
    table_names: ClassVar[tuple[str, ...]] = ("drift",)
    is_opt_in: ClassVar[bool] = True

    def supports_fit(self, fit: FitResult) -> bool:
        if not isinstance(fit.split, PredefinedSplitter) or fit.has_scores_only:
            return False
        return isinstance(fit.evaluation.pipeline.encoder, ColumnTransformer)

    def has_tab(self, run: Run) -> bool:
        return any(fit.params.get("data.test") for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_fit_pages(self.select_fits(run), partial(_build_blocks, run))


def _build_blocks(run: Run, fit: FitResult) -> list[Block]:
    evaluation = fit.evaluation
    dataset = run.load_dataset(fit)
    progress = Progress()
    profiles = profile_training_rows(evaluation.pipeline, dataset, get_training_indices(fit, dataset), progress)
    monitor = DriftMonitor(evaluation.pipeline, *profiles)
    test_indices = evaluation.test_set.row_indices
    monitor.add_batch(dataset.take_columns(test_indices), len(test_indices), evaluation.scores)
    report = monitor.build_report({}, progress)
    table = build_drift_table(report)
    warnings = [Note(fault, "warning") for fault in report.broken_columns.values()]
    hint = Note(f"{_LEGEND} Enter shows both distributions.", "hint", cli_text=_LEGEND)
    return [*warnings, replace(table, frame=prepend_fit_column(table.frame, fit)), hint]


def build_drift_table(report: DriftReport, max_ok_count: int | None = None) -> Table:
    """Return the table of `report`. Of the `ok` columns, only those among the first `max_ok_count` are displayed."""
    entries = [
        entry
        for index, entry in enumerate(report.entries)
        if max_ok_count is None or index < max_ok_count or entry.status != "ok" or entry is report.predictions
    ]
    sparklines = pl.DataFrame(list(map(_build_sparklines, entries)), {"training": str, "new": str}, orient="row")
    statuses = [f"{entry.status} (time)" if entry.profile.is_period else entry.status for entry in entries]
    layout = _build_frame(entries).with_columns(
        distance=pl.Series([f"{entry.distance:.2f}" for entry in entries], dtype=pl.String),
        status=pl.Series(statuses, dtype=pl.String),
        importance=pl.Series([_format_importance(entry.importance) for entry in entries], dtype=pl.String),
    )
    hidden_count = len(report.entries) - len(entries)
    return Table(
        "drift",
        _build_frame(report.entries),
        f"Drift ({format_quantity(hidden_count, 'more column')} ok)" if hidden_count else "Drift",
        layout=layout.hstack(sparklines),
        open_cell=lambda row_index, _: _build_column_page(entries[row_index]),
        narrow_columns=("column",),
    )


def _build_frame(entries: Sequence[ColumnDrift]) -> pl.DataFrame:
    rows = [(entry.column, entry.distance, entry.status, entry.importance) for entry in entries]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _format_importance(importance: float | None) -> str:
    return "" if importance is None else f"{importance:4.0%}"


def _build_sparklines(entry: ColumnDrift) -> tuple[str, str]:
    """Return the training and the new histogram of `entry` on one scale, with a character for each bin."""
    if entry.histograms is None:
        return "", ""
    bins = build_bin_frame(entry.histograms)
    fractions = bins.select("training", "new").to_numpy().T
    if len(bins) > _MAX_SPARKLINE_BINS:  # the last character has all remaining bins
        fractions = np.add.reduceat(fractions, np.arange(_MAX_SPARKLINE_BINS), axis=1)
    levels = np.rint(fractions / fractions.max() * (len(_SPARKLINE_GLYPHS) - 1)).astype(int)
    training_line, new_line = ("".join(_SPARKLINE_GLYPHS[level] for level in row) for row in levels)
    return training_line, new_line


def _build_column_page(entry: ColumnDrift) -> Page:
    """Return the page with the two distributions of `entry`."""
    blocks: list[Block] = [Note(entry.fault, "warning")] if entry.fault else []
    if entry.histograms:
        bins = build_bin_frame(entry.histograms)
        max_fraction = float(bins.select("training", "new").to_numpy().max())
        layout = bins.with_columns(
            pl.Series(name, [_format_bar(fraction, max_fraction) for fraction in bins[name]])
            for name in ("training", "new")
        )
        title = "Length in characters" if entry.histograms.kind == "length" else ""
        blocks.append(Table("distributions", bins, title, layout))
    training_fraction = entry.profile.missing_fraction
    if training_fraction or entry.missing_fraction:
        text = f"Missing in {entry.missing_fraction:.1%} of the new rows"
        if training_fraction is not None:
            text += f", and in {training_fraction:.1%} of the training rows"
        blocks.append(Note(f"{text}."))
    return Page(f"{entry.column} · {entry.status} · distance {entry.distance:.2f}", lambda: blocks)


def _format_bar(fraction: float, max_fraction: float) -> str:
    return f"{'█' * round(_BAR_WIDTH * fraction / max_fraction):░<{_BAR_WIDTH}} {fraction:6.1%}"
