"""The impact of faulty input columns on a model's scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.experiments.inference.model_outputs import compute_outputs
from workbench.experiments.inference.profile import ColumnProfile, Profile


def compute_impacts(
    pipeline: Pipeline, columns: Sequence[Column], row_count: int, profile: Profile, progress: Progress
) -> tuple[dict[str, float], float]:
    """Return the impact of each faulty column in `profile` on the new rows `columns`, and their joint impact.

    The reference scores have every faulty column sampled from its training distribution. An impact is the mean
    absolute change when the faulty values are restored, divided by the reference scores' mean absolute deviation.
    """
    rng = np.random.default_rng(0)
    samples = {name: _sample_values(column_profile, row_count, rng) for name, column_profile in profile.items()}

    def compute_scores(replacements: Mapping[str, Array]) -> Array:
        return compute_outputs(pipeline, [_replace_values(column, replacements) for column in columns], progress)

    reference_scores = compute_scores(samples)
    deviation = max(float(np.abs(reference_scores - reference_scores.mean(axis=0)).mean()), 1e-9)

    def compute_impact(replacements: Mapping[str, Array]) -> float:
        return float(np.abs(compute_scores(replacements) - reference_scores).mean()) / deviation

    impacts = {}
    for name in profile:
        impacts[name] = compute_impact({key: values for key, values in samples.items() if key != name})
    return impacts, compute_impact({})


def _sample_values(profile: ColumnProfile, row_count: int, rng: np.random.Generator) -> Array:
    """Return `row_count` numbers or categories that are drawn from `profile`."""
    if profile.quantiles:
        return rng.choice(profile.quantiles, row_count)
    fractions = np.array(list(profile.category_fractions.values()))
    return rng.choice(list(profile.category_fractions), row_count, p=fractions / fractions.sum())


def _replace_values(column: Column, replacements: Mapping[str, Array]) -> Column:
    """Return `column` with the values that `replacements` has under any of its names."""
    if isinstance(column, CategoricalColumn) and column.name in replacements:
        return CategoricalColumn.from_series(column.name, pl.Series(replacements[column.name]))
    if isinstance(column, DatetimeColumn) and column.name in replacements:
        return replace(column, seconds=replacements[column.name])
    if isinstance(column, NumericBlock) and not is_sparse(column.values):
        values = np.array(column.values, float)
        for index, name in enumerate(column.names):
            if name in replacements:
                values[:, index] = replacements[name]
        return replace(column, values=values)
    return column
