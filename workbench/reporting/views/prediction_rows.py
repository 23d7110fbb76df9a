"""Tables of test rows with their predictions, and the page that explains one prediction."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.dataset import Dataset
from workbench.core.display import Block, Note, Page, Table
from workbench.core.errors import InputError
from workbench.core.evaluation import Evaluation
from workbench.core.target import decode_labels
from workbench.core.task_type import TaskType
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_one_vs_rest_logits
from workbench.reporting.views.explanation import build_prediction_blocks, explain_prediction
from workbench.reporting.views.row_tables import build_row_blocks, build_rows_frame


def build_prediction_list(
    run: Run, fits: Sequence[FitResult], get_mask: Callable[[FitResult], Array], table_name: str = "errors"
) -> list[Block]:
    """Return a table of the test rows of `fits` where `get_mask(fit)` is true, in descending order of confidence."""
    frame = pl.concat((_build_prediction_frame(fit, np.flatnonzero(get_mask(fit))) for fit in fits), how="diagonal")
    frame = frame.sort("margin", descending=True, maintain_order=True)
    export_frame = frame.drop("test_index", "row_index", "margin")
    try:
        dataset = run.load_dataset(fits[0])
    except InputError as error:
        return [build_missing_data_note(error), Table(table_name, export_frame)]
    fit_by_number = {fit.number: fit for fit in fits}

    def open_row(index: int, _: str) -> Page:
        return build_prediction_page(run, fit_by_number[frame["fit"][index]], frame["test_index"][index])

    table = join_dataset_columns(table_name, export_frame, dataset, frame["row_index"].to_numpy())
    return [replace(table, open_cell=open_row)]


def build_missing_data_note(error: InputError) -> Note:
    return Note(f"The dataset's rows cannot be shown: {error.message}.", "hint")


def join_dataset_columns(table_name: str, frame: pl.DataFrame, dataset: Dataset, row_indices: Array) -> Table:
    """Return a table of `frame`, which has `fit` and `id` columns, joined with the `row_indices` of `dataset`.

    The displayed layout has all the dataset's columns; the exported frame has only its text columns.
    """
    layout = build_rows_frame(dataset, row_indices, frame.drop("fit", "id").get_columns())
    first_text_index = frame.width - 1
    texts = layout[:, first_text_index : first_text_index + len(dataset.text_columns)]
    frame = frame.hstack([text.alias("fit_") if text.name == "fit" else text for text in texts])
    return Table(
        table_name, frame, layout=layout, is_row_aligned=True, is_raw_data=True, null_text="", key_column_count=3
    )


def estimate_row_bytes(fit: FitResult) -> int:
    """Return the approximate size of one exported test row of `fit`, which is much larger if it includes text."""
    has_text = any(model_input.kind == "text" for model_input in fit.evaluation.pipeline.encoder.inputs.values())
    return 1_000 if has_text else 50


def build_prediction_page(run: Run, fit: FitResult, test_index: int) -> Page:
    """Return a page with the values of test row `test_index` of `fit` and the explanation of its prediction."""
    evaluation = fit.evaluation
    pipeline = evaluation.pipeline
    row_index = int(evaluation.test_set.row_indices[test_index])
    true_label = decode_labels(evaluation.target.classes, evaluation.y_true[[test_index]])[0]

    def build_blocks() -> list[Block]:
        dataset = run.load_dataset(fit)
        values_table, *text_notes = build_row_blocks(dataset, row_index)
        if not pipeline.encoder.inputs:  # imported predictions have no model to explain
            return [values_table, *text_notes]
        columns = dataset.take_columns(np.array([row_index]))
        row = pipeline.encoder.transform(columns)
        documents = {text.name: text.documents[row_index] for text in dataset.text_columns}
        prediction_note, *posterior_tables = build_prediction_blocks(pipeline, row)
        explanation = explain_prediction(pipeline, row, documents, lambda: dataset, true_label, columns=columns)
        return [prediction_note, *explanation, *posterior_tables, values_table]

    return Page(f"{fit.dataset_title} · {evaluation.test_set.ids[test_index]} · actual {true_label}", build_blocks)


def _build_prediction_frame(fit: FitResult, test_indices: Array) -> pl.DataFrame:
    evaluation = fit.evaluation
    classes = evaluation.target.classes
    scores = evaluation.scores[test_indices]
    y_pred = evaluation.y_pred[test_indices]
    if _has_class_distribution(evaluation):
        log_probabilities = evaluation.pipeline.compute_log_probabilities(scores)
        # A rejected row has no predicted class, so it is listed with its highest probability.
        class_indices = np.where(evaluation.is_rejected[test_indices], log_probabilities.argmax(axis=1), y_pred)
        confidence_column = {"p_predicted": np.exp(log_probabilities[np.arange(len(test_indices)), class_indices])}
    else:
        confidence_column = {"score": scores if scores.ndim == 1 else scores.max(axis=1)}
    return pl.DataFrame({
        "fit": np.full(len(test_indices), fit.number),
        "id": evaluation.test_set.ids.gather(test_indices),
        "actual": decode_labels(classes, evaluation.y_true[test_indices]),
        "predicted": decode_labels(classes, y_pred),
        **confidence_column,
        "test_index": test_indices,
        "row_index": evaluation.test_set.row_indices[test_indices],
        "margin": _compute_margins(evaluation, scores),
    })  # fmt: skip


def _has_class_distribution(evaluation: Evaluation) -> bool:
    """Return whether each prediction in `evaluation` is a probability distribution over the classes."""
    return evaluation.pipeline.has_probabilities and evaluation.target.task_type is not TaskType.MULTILABEL


def _compute_margins(evaluation: Evaluation, scores: Array) -> Array:
    """Return the predicted class's margin in each row of `scores`. Unlike a probability, it does not saturate."""
    if scores.ndim == 1:
        return np.abs(scores - evaluation.pipeline.model.default_threshold)
    if _has_class_distribution(evaluation):
        scores = compute_one_vs_rest_logits(evaluation.pipeline, scores)
    return np.asarray(scores.max(axis=1))
