"""The confusion matrix view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Block, Heatmap, Note, Page, Table, build_grid_frame
from workbench.core.pipeline import REJECTED
from workbench.core.task_type import SINGLE_LABEL_TASK_TYPES, TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_confusion_matrix, count_rejected_per_class
from workbench.reporting.formatting import format_count, truncate_text
from workbench.reporting.views.base import RunView
from workbench.reporting.views.errors.per_class import build_per_class_frame
from workbench.reporting.views.pages import build_config_pages, build_repeat_notes, concat_fit_frames
from workbench.reporting.views.prediction_rows import build_prediction_list

_MAX_HEADER_WIDTH = 56  # beyond this, columns are numbered instead of named
_MAX_NAME_WIDTH = 8
_MAX_ERROR_PAIRS = 3


@dataclass(frozen=True, kw_only=True)
class ConfusionView(RunView):
    """The confusion matrix: actual classes in rows, predicted classes in columns; Enter lists a cell's rows."""

    name: ClassVar[str] = "confusion"
    title: ClassVar[str] = "Confusion"
    synonyms: ClassVar[tuple[str, ...]] = (
        "confusion matrix",
        "contingency table",
        "false positives",
        "false negatives",
    )
    section: ClassVar[str] = "Errors"
    order: ClassVar[int] = 20
    task_types: ClassVar[frozenset[TaskType]] = SINGLE_LABEL_TASK_TYPES
    table_names: ClassVar[tuple[str, ...]] = ("confusion",)

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(16 * len(fit.evaluation.target.classes) ** 2 for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        def build_blocks(fits: Sequence[FitResult]) -> list[Block]:
            return [*build_confusion_blocks(run, fits), Table("", build_per_class_frame(fits))]

        return build_config_pages(self.select_fits(run), build_blocks)


def build_confusion_blocks(run: Run, fits: Sequence[FitResult]) -> list[Block]:
    """Return the pooled confusion matrix of `fits`. With many classes, the most frequent errors come first."""
    classes = fits[0].evaluation.target.classes
    counts = pool_confusion_matrices(fits)
    error_count = counts.sum() - np.trace(counts)
    can_reject = fits[0].evaluation.can_reject
    decisions = get_decision_names(classes) if can_reject else classes
    decision_counts = CrossValidationResult(fits).average_over_repeats(
        np.sum([_count_decisions(fit) for fit in fits], axis=0)
    )
    error_rate = f" ({error_count / counts.sum():.2%})" if counts.any() else ""
    sentences = [f"{format_count(error_count)} of {format_count(counts.sum())} misclassified{error_rate}."]
    if can_reject:
        sentences.append(f"{format_count(decision_counts[:, -1].sum())} more rejected.")
    sentences += [note.text for note in build_repeat_notes(CrossValidationResult(fits))]
    error_note = Note(" ".join(sentences), "hint")
    present_indices = np.flatnonzero(counts.sum(axis=0) + decision_counts.sum(axis=1)).tolist()
    present_names = tuple(classes[index] for index in present_indices)
    column_indices = [*present_indices, REJECTED] if can_reject else present_indices
    present_counts = decision_counts[np.ix_(present_indices, column_indices)]

    def build_cell_page(true_index: int, predicted_index: int) -> Page:
        def get_mask(fit: FitResult) -> Array:
            return np.asarray((fit.evaluation.y_true == true_index) & (fit.evaluation.y_pred == predicted_index))

        outcome = "rejected" if predicted_index == REJECTED else f"predicted as {classes[predicted_index]}"
        title = f"{describe_fits(fits)} · {classes[true_index]} {outcome}"
        return Page(title, lambda: build_prediction_list(run, fits, get_mask, "rows"))

    def build_heatmap() -> Heatmap:
        x_axis = Axis("predicted", categories=tuple(decisions[index] for index in column_indices))
        return Heatmap(present_counts, x_axis, Axis("actual", categories=present_names))

    def open_named_cell(row_index: int, column: str) -> Page:
        return build_cell_page(row_index, classes.index(column) if column in classes else REJECTED)

    def open_numbered_cell(row_index: int, column: str) -> Page:
        named_indices = {"TP": row_index, "reject": -1}
        column_index = named_indices[column] if column in named_indices else int(column) - 1
        return build_cell_page(present_indices[row_index], column_indices[column_index])

    frame = concat_fit_frames(fits, lambda fit: build_confusion_frame(classes, decisions, _count_decisions(fit)))
    table = Table("confusion", frame, has_cell_links=True, decimals=1, build_heatmap=build_heatmap)
    header_width = sum(max(len(name), 3) + 2 for name in decisions)
    if len(classes) <= 3 or header_width <= _MAX_HEADER_WIDTH:
        layout = build_grid_frame("actual \\ predicted", classes, decisions, pl.Series(decision_counts.ravel()))
        return [replace(table, layout=layout, open_cell=open_named_cell), error_note]

    layout = _build_numbered_layout(present_names, present_counts)
    blocks: list[Block] = [
        error_note,
        replace(table, layout=layout, open_cell=open_numbered_cell, null_text="·"),
        Note("Columns are predicted classes, numbered like the rows; the diagonal is under TP.", "hint"),
    ]
    if error_count:
        blocks.insert(0, _build_top_errors_table(classes, counts, build_cell_page))
    return blocks


def get_decision_names(classes: Sequence[str]) -> tuple[str, ...]:
    """Return `classes`, followed by a name for rejection that differs from all of them."""
    name = "rejected" if "reject" in classes else "reject"
    while name in classes:
        name += "_"
    return (*classes, name)


def _count_decisions(fit: FitResult) -> Array:
    """Return the confusion matrix of `fit`, with a last column of rejected rows if its rule can reject."""
    counts = compute_confusion_matrix(fit.evaluation)
    if not fit.evaluation.can_reject:
        return counts
    return np.column_stack([counts, count_rejected_per_class(fit.evaluation)])


def _build_numbered_layout(class_names: Sequence[str], counts: Array) -> pl.DataFrame:
    """Return `counts` with numbered columns. The large diagonal counts get their own column to keep the rest narrow."""
    class_counts, rejected_counts = np.hsplit(counts, [len(class_names)])
    diagonal = np.diag(class_counts)
    error_counts = class_counts - np.diag(diagonal)
    row_labels = [f"{number:>2} {truncate_text(name, _MAX_NAME_WIDTH)}" for number, name in enumerate(class_names, 1)]
    return pl.DataFrame([
        pl.Series("actual", row_labels),
        pl.Series("TP", diagonal),
        *(pl.Series("reject", column) for column in rejected_counts.T),
        *(pl.Series(str(number), column).replace(0, None) for number, column in enumerate(error_counts.T, 1)),
    ])  # fmt: skip


def _build_top_errors_table(
    classes: Sequence[str], counts: Array, build_cell_page: Callable[[int, int], Page]
) -> Table:
    pairs = build_confusion_frame(classes, classes, counts).with_row_index("cell_index")
    pairs = pairs.filter(pl.col("actual") != pl.col("predicted"), pl.col("count") > 0)
    pairs = pairs.sort("count", descending=True, maintain_order=True).head(_MAX_ERROR_PAIRS)

    def open_pair(index: int, _: str) -> Page:
        return build_cell_page(*divmod(pairs["cell_index"][index], len(classes)))

    return Table(
        "", pairs.drop("cell_index").rename({"actual": "most frequent errors"}), decimals=1, open_cell=open_pair
    )


def pool_confusion_matrices(fits: Sequence[FitResult]) -> Array:
    """Return the confusion matrix of one config's `fits`, summed over folds and averaged over repeats."""
    return CrossValidationResult(fits).average_over_repeats(
        np.asarray(sum(compute_confusion_matrix(fit.evaluation) for fit in fits))
    )


def build_confusion_frame(true_names: Sequence[str], predicted_names: Sequence[str], counts: Array) -> pl.DataFrame:
    """Return the row-major matrix `counts` in long format, with the columns `actual`, `predicted` and `count`."""
    predicted_frame = pl.DataFrame({"predicted": predicted_names})
    pairs = pl.DataFrame({"actual": true_names}).join(predicted_frame, how="cross", maintain_order="left_right")
    return pairs.with_columns(count=counts.ravel())
