"""The training profile of a fitted model, with the column importances and the predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import Column, NumericBlock, TextColumn
from workbench.core.dataset import Dataset
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.experiments.inference.model_outputs import compute_class_fractions, compute_outputs, compute_scores
from workbench.experiments.inference.profile import ColumnProfile, Profile
from workbench.experiments.inference.profiling import build_profile
from workbench.experiments.inference.row_sample import copy_rows
from workbench.model_selection.split_input import get_dataset_times
from workbench.preprocessing.column_transformer import ColumnTransformer

_MAX_SCORED_ROWS = 2_000
_MAX_SCORED_DOCUMENTS = 500
_MAX_PERMUTED_ROWS = 200
_MAX_PERMUTED_COLUMNS = 200


def profile_training_rows(
    pipeline: Pipeline, dataset: Dataset, training_indices: Array, progress: Progress
) -> tuple[Profile, ColumnProfile | None]:
    """Return the profiles of the columns and of the predictions, for the rows `training_indices` of `dataset`."""
    columns = dataset.take_columns(training_indices)
    timestamps = get_dataset_times(dataset)
    profile = build_profile(columns, None if timestamps is None else timestamps[training_indices])
    if not isinstance(pipeline.encoder, ColumnTransformer):  # it may need more than the parsed columns
        return profile, None
    has_text = any(isinstance(column, TextColumn) for column in columns)
    max_row_count = _MAX_SCORED_DOCUMENTS if has_text else _MAX_SCORED_ROWS
    row_indices = np.random.default_rng(0).permutation(len(training_indices))[:max_row_count]
    fractions = compute_class_fractions(pipeline, compute_scores(pipeline, copy_rows(columns, row_indices), progress))
    score_profile = ColumnProfile(
        category_fractions=dict(zip(pipeline.classes, fractions.tolist(), strict=True)), value_count=len(row_indices)
    )
    importances = _compute_importances(pipeline, columns, row_indices[:_MAX_PERMUTED_ROWS], list(profile), progress)
    return {name: replace(profile[name], importance=importances.get(name)) for name in profile}, score_profile


def _compute_importances(
    pipeline: Pipeline, columns: Sequence[Column], row_indices: Array, names: Sequence[str], progress: Progress
) -> dict[str, float]:
    """Return the mean absolute change in the outputs when each of `names` is permuted, as a fraction of the total."""
    if len(names) <= 1:
        return dict.fromkeys(names, 1.0)
    if len(names) > _MAX_PERMUTED_COLUMNS:
        return {}
    sample = copy_rows(columns, row_indices)
    permuted_sample = copy_rows(columns, np.roll(row_indices, 1))
    outputs = compute_outputs(pipeline, sample, progress)
    changes = {}
    for name in names:
        mixed_columns = [_substitute_column(*pair, name) for pair in zip(sample, permuted_sample, strict=True)]
        changes[name] = float(np.abs(compute_outputs(pipeline, mixed_columns, progress) - outputs).mean())
    total_change = sum(changes.values()) or 1.0
    return {name: change / total_change for name, change in changes.items()}


def _substitute_column(column: Column, substitute: Column, name: str) -> Column:
    """Return `column` with the values of `substitute` under `name`."""
    if name not in column.names:
        return column
    if isinstance(column, NumericBlock) and isinstance(substitute, NumericBlock):
        return replace(column, values=np.where(np.array(column.names) == name, substitute.values, column.values))
    return substitute
