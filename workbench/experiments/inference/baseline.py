"""The baseline of an explanation: typical training values, which stand in for a row's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, is_sparse, to_csr
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, TextColumn
from workbench.core.pipeline import Pipeline
from workbench.experiments.inference.profile import QUANTILE_LEVELS, ColumnProfile, Profile, infer_profile
from workbench.models.trees.gradient_boosting import LegacyBoostedTrees
from workbench.models.trees.random_forest import FittedForest
from workbench.models.trees.tree import FittedTree
from workbench.preprocessing.text.count_cache import disable_disk_cache


def infer_baseline_profile(pipeline: Pipeline) -> Profile:
    """Return an approximate profile for a `pipeline` that has no stored one.

    Trees take unscaled numbers, whose distribution the encoder does not record. Their quantiles are taken from the
    split thresholds, so that the baseline falls on both sides of a column's splits.
    """
    profile = dict(infer_profile(pipeline.encoder))
    model = pipeline.model.uncalibrated_model
    if not isinstance(model, FittedTree | FittedForest | LegacyBoostedTrees):
        return profile
    trees = model.tree if isinstance(model, FittedTree) else model.trees
    is_split = trees.children[:, 0] >= 0
    inputs = pipeline.encoder.inputs
    for feature_index, name in enumerate(pipeline.encoder.features.names):
        if name not in profile or inputs[name].kind != "number" or profile[name].quantiles:
            continue
        thresholds = trees.thresholds[is_split & (trees.split_features == feature_index)]
        if len(thresholds):
            quantiles = np.nextafter(np.quantile(thresholds, QUANTILE_LEVELS), np.sign(QUANTILE_LEVELS - 0.5) * np.inf)
            profile[name] = replace(profile[name], quantiles=tuple(quantiles.tolist()))
    return profile


def build_baseline(columns: Sequence[Column], profile: Profile, row_count: int) -> list[Column]:
    """Return `row_count` synthetic rows with the layout of `columns`, at evenly spaced quantiles of `profile`.

    Texts are empty and sparse columns are 0. A column without a distribution in `profile` is missing, so that the
    pipeline imputes it. The result does not depend on the values in `columns`.
    """
    rng = np.random.default_rng(0)
    levels = (np.arange(row_count) + 0.5) / row_count
    return [_build_baseline_column(column, profile, levels, rng) for column in columns]


def _build_baseline_column(column: Column, profile: Profile, levels: Array, rng: np.random.Generator) -> Column:
    """Return the values of `column` at `levels`, shuffled by `rng` so that the columns are uncorrelated."""
    row_count = len(levels)
    if isinstance(column, TextColumn):
        return replace_documents(column, pl.Series([""] * row_count))
    if isinstance(column, CategoricalColumn):
        fractions = profile.get(column.name, ColumnProfile()).category_fractions
        return CategoricalColumn.from_series(column.name, _select_categories(fractions, rng.permutation(levels)))
    if isinstance(column, NumericBlock) and is_sparse(column.values):
        return replace(column, values=to_csr(scipy.sparse.csr_array((row_count, len(column.names)))))
    values = np.full((row_count, len(column.names)), np.nan)
    for index, name in enumerate(column.names):
        quantiles = np.array(profile.get(name, ColumnProfile()).quantiles)
        if len(quantiles):
            values[:, index] = quantiles[(rng.permutation(levels) * len(quantiles)).astype(int)]
    if isinstance(column, DatetimeColumn):
        return replace(column, seconds=values[:, 0])
    return replace(column, values=values)


def _select_categories(fractions: Mapping[str, float], levels: Array) -> pl.Series:
    """Return the category at each of `levels` of the cumulative `fractions`, or nulls if there is no category."""
    if not fractions:
        return pl.Series([None] * len(levels), dtype=pl.String)
    cumulative_fractions = np.cumsum(list(fractions.values()))
    return pl.Series(list(fractions)).gather(np.searchsorted(cumulative_fractions, levels * cumulative_fractions[-1]))


def replace_documents(column: TextColumn, documents: pl.Series) -> TextColumn:
    """Return a column like `column` that holds `documents`, and is excluded from the disk cache."""
    return disable_disk_cache(TextColumn(column.name, documents, column.is_stemmed))
