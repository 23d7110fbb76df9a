"""The view of rows that may be mislabeled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import to_csr
from workbench.core.dataset import Labels
from workbench.core.display import Block, Note, OptionPrompt, Page, Table
from workbench.core.errors import InputError
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.label_issues import find_label_issues
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_config_pages, get_fit_numbers
from workbench.reporting.views.prediction_rows import (
    build_missing_data_note,
    build_prediction_page,
    estimate_row_bytes,
    join_dataset_columns,
)


@dataclass(frozen=True, kw_only=True)
class LabelIssuesView(RunView):
    """Possible label errors: rows ranked by the out-of-fold probability of their label; Enter explains one."""

    name: ClassVar[str] = "suspects"
    title: ClassVar[str] = "Suspects"
    synonyms: ClassVar[tuple[str, ...]] = ("label issues", "label noise", "label errors", "mislabeled", "mislabelled")
    section: ClassVar[str] = "Errors"
    order: ClassVar[int] = 24
    table_names: ClassVar[tuple[str, ...]] = ("suspects",)

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(len(fit.evaluation.scores) * estimate_row_bytes(fit) for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(run.finished, partial(_build_blocks, run))


def _build_blocks(run: Run, fits: Sequence[FitResult]) -> list[Block]:
    splitter = fits[0].split
    if not splitter.is_out_of_sample:
        return _build_resubstitution_blocks(run)
    evaluations = [fit.evaluation for fit in fits]
    classes = evaluations[0].target.classes
    issues = find_label_issues(evaluations)
    fit_offsets = np.cumsum([0, *(len(evaluation.scores) for evaluation in evaluations)])
    fit_indices = np.searchsorted(fit_offsets, issues.test_positions, "right") - 1
    test_indices = issues.test_positions - fit_offsets[fit_indices]
    frame = pl.DataFrame({
        "id": pl.concat(evaluation.test_set.ids for evaluation in evaluations).gather(issues.test_positions),
        "actual": Labels("", classes, to_csr(issues.actual_labels)).to_series(";"),
        "suggested": Labels("", classes, to_csr(issues.suggested_labels)).to_series(";"),
        "p_actual": issues.label_probabilities,
        "fit": np.array(get_fit_numbers(fits))[fit_indices],
    })  # fmt: skip
    notes = []
    if not splitter.is_resampled or splitter.name == "holdout":
        message = f"Only the {len(frame):,} test rows are listed; with split.kind=kfold, every row is."
        notes.append(Note(message, "hint"))
    if not evaluations[0].pipeline.has_probabilities:
        notes.append(Note("This model gives margins, which were scaled into approximate probabilities.", "hint"))
    try:
        dataset = run.load_dataset(fits[0])
    except InputError as error:
        return [*notes, build_missing_data_note(error), Table("suspects", frame)]

    def open_row(index: int, _: str) -> Page:
        page = build_prediction_page(run, fits[fit_indices[index]], int(test_indices[index]))
        row_id, label, suggested_label, probability = frame.row(index)[:4]
        title = f"{row_id} · labelled {label or 'none'} (p {probability:.3f}) · suggested {suggested_label or 'none'}"
        if dataset.text_columns:
            return replace(page, title=title)
        return replace(page, title=title, build_blocks=lambda: _move_row_values_first(page.build_blocks()))

    table = join_dataset_columns("suspects", frame, dataset, issues.row_indices)
    return [*notes, replace(table, open_cell=open_row, narrow_columns=("actual", "suggested"))]


def _move_row_values_first(blocks: Sequence[Block]) -> list[Block]:
    """Return `blocks` with the table `row` first, since a label is reviewed against the row's values."""
    return sorted(blocks, key=lambda block: not (isinstance(block, Table) and block.name == "row"))


def _build_resubstitution_blocks(run: Run) -> list[Block]:
    """Return a note that there are no out-of-fold scores, and a prompt to cross-validate if `run` can be repeated."""
    note = Note("The model was trained on these rows, so it cannot assess their labels.", "hint")
    if not run.is_reproducible:
        return [note]
    prompt = OptionPrompt("", {"": {"split.kind": "kfold"}})
    frame = pl.DataFrame({" ": ["Cross-validate to list every row: split.kind=kfold"]})
    return [note, Table("", frame, open_cell=lambda *_: prompt)]
