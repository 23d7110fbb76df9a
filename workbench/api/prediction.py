"""Prediction on files and on in-memory data. `workbench predict` imports this module, so it imports no view."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.pipeline import DecisionRule
from workbench.core.progress import Progress
from workbench.core.task_type import TaskType
from workbench.datasets.frame_registry import RegisteredFrame
from workbench.datasets.in_memory import (
    build_raw_table,
    copy_user_data,
    get_column_names,
    get_row_count,
    register_table,
)
from workbench.datasets.in_memory.conversion import get_distinct_values
from workbench.datasets.in_memory.passthrough import ROW_INDEX_COLUMN, PassthroughEncoder
from workbench.experiments.inference.label_types import LABEL_TYPE_KEY, cast_labels, get_label_type
from workbench.experiments.inference.prediction import OutputOptions, Prediction, predict
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.scoring import BatchScorer
from workbench.experiments.storage.model_file import is_model_file
from workbench.reporting.export.safe_write import iter_input_paths


def open_predictor(name: str, fit_number: int | None, progress: Progress) -> tuple[Predictor, Iterable[Path]]:
    """Return the predictor of the model file or stored run `name`, and the input files that must not be overwritten."""
    path = Path(name).expanduser()
    if not is_model_file(path):
        from workbench.experiments.storage.history import find_run  # imports every model

        try:
            run = find_run(name).snapshot()
        except InputError:
            is_path_like = path.is_file() or path.suffix == ".model" or path.name != name
            if not is_path_like:
                raise
        else:
            return Predictor.from_run(run, fit_number, progress), iter_input_paths(run)
    predictor = Predictor.load(path)
    check_no_fit_number(fit_number)
    return predictor, [path]


def check_no_fit_number(fit_number: int | None) -> None:
    """Raise InputError if `fit_number` is passed for a model that is not a run."""
    if fit_number is not None:
        raise InputError("only a run has several fits to choose among", "--fit")


def predict_rows(
    predictor: Predictor,
    data: object,
    decision_rule: DecisionRule | None,
    output_options: OutputOptions,
    reader_options: Mapping[str, object],
    progress: Progress,
    allow_drift: bool,
) -> Prediction:
    """Predict labels for `data`, a file path or in-memory rows. The labels get the dtype of the user's own labels."""
    label_type = predictor.params.get(LABEL_TYPE_KEY)
    if isinstance(data, str | os.PathLike):
        source = str(Path(data).expanduser().resolve())
    else:
        user_data = copy_user_data(data)
        if not label_type:
            label_type = _get_frame_label_type(predictor, user_data) or label_type
        predictor, registered_frame = _register_rows(predictor, user_data)
        source = registered_frame.source
    prediction = predict(
        predictor, source, decision_rule, output_options, reader_options, progress, allow_drift=allow_drift
    )
    if label_type is None or predictor.target.task_type == TaskType.MULTILABEL:
        return prediction
    return replace(prediction, table=cast_labels(prediction.table, predictor.target.classes, str(label_type)))


def score_rows(predictor: Predictor, user_data: object, progress: Progress) -> tuple[Array, list[str]]:
    """Return the scores of the in-memory `user_data`, and a note on each column that has unusable values."""
    predictor, registered_frame = _register_rows(predictor, user_data)
    scorer = BatchScorer(predictor, registered_frame.source, {"data.format": "frame"}, progress)
    scores = np.concatenate([batch.scores for batch in scorer])
    scorer.rows.check_unreadable_cells()
    return scores, [*scorer.build_drift_report().messages, *scorer.rows.notes]


def _get_frame_label_type(predictor: Predictor, user_data: Any) -> str | None:
    """Return the NumPy dtype kind of the label column of `predictor` in `user_data`, or None if it has no labels."""
    column_names = get_column_names(user_data)
    label_column = predictor.params.get("data.label")
    if label_column not in column_names:
        return None
    values = get_distinct_values(user_data[user_data.columns[column_names.index(label_column)]])
    return get_label_type(values) if values else None


def _register_rows(predictor: Predictor, user_data: object) -> tuple[Predictor, RegisteredFrame]:
    """Register `user_data` as a data source. Return the predictor to apply to it, and the registered frame."""
    raw_table = build_raw_table(user_data, lambda column_count: _infer_column_names(predictor, user_data, column_count))
    encoder = predictor.pipeline.encoder
    frame_encoder = encoder.build_row_index_encoder(user_data) if isinstance(encoder, PassthroughEncoder) else None
    if frame_encoder:
        row_indices = pl.int_range(get_row_count(user_data), eager=True).alias(ROW_INDEX_COLUMN)
        raw_table = replace(raw_table, frame=pl.DataFrame([row_indices, *raw_table.frame]))
        # The estimator gets the frame itself. Its columns are parsed only to check for drift and training rows.
        frame_encoder = replace(frame_encoder, inputs={**frame_encoder.inputs, **predictor.training_inputs})
        predictor = replace(predictor, pipeline=replace(predictor.pipeline, encoder=frame_encoder))
    return predictor, register_table(raw_table, None)


def _infer_column_names(predictor: Predictor, user_data: object, column_count: int) -> Sequence[str]:
    """Return names for the `column_count` unnamed columns of `user_data`.

    These are either the input columns of `predictor`, or all columns of the training data in their order.
    """
    inputs = predictor.pipeline.encoder.inputs
    input_names = format_truncated_list(inputs)
    input_kinds = [column_input.kind for column_input in inputs.values()]
    if isinstance(user_data, list) and input_kinds not in (["text"], ["category"]):
        raise InputError(f"a list of texts is one text column, but the model needs the columns {input_names}")
    if column_count == len(inputs):
        return list(inputs)
    training_columns = predictor.get_input_schema().columns
    if column_count != len(training_columns):
        raise InputError(f"the array has {column_count:,} columns, but the model needs {len(inputs):,}: {input_names}")
    return training_columns
