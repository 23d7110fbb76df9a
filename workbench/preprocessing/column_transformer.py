"""The fitted preprocessing pipeline: the column encoders of all steps, followed by their block transformers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, hstack
from workbench.core.columns import Column, NumericBlock, TextColumn
from workbench.core.errors import InputError
from workbench.core.estimator import FeatureList
from workbench.core.pipeline import InputSpec
from workbench.core.serialization import Stored
from workbench.preprocessing import FeatureConfig
from workbench.preprocessing.base import BlockTransformer, ColumnEncoder, FeatureStep, FitContext
from workbench.preprocessing.tfidf import TfidfEncoder, WordNgrams


@dataclass(frozen=True, eq=False)
class ColumnTransformer(Stored, tag="feature-encoder"):
    """A fitted mapping from a dataset's columns to its feature matrix."""

    is_shared: ClassVar[bool] = True

    encoders: tuple[ColumnEncoder, ...]
    column_indices: tuple[int, ...]  # the input column of each encoder, in ascending order
    transformers: tuple[BlockTransformer, ...] = ()

    @cached_property
    def features(self) -> FeatureList:
        return FeatureList.concatenate(self.feature_blocks)

    @property
    def feature_blocks(self) -> list[FeatureList]:
        """The features of each output block. With several text columns, terms are prefixed by their column's name."""
        blocks = [encoder.features for encoder in self.encoders]
        text_column_count = sum(spec.kind == "text" for spec in self.inputs.values())
        if text_column_count > 1:
            blocks = [block.add_column_prefix() if block.has_only_terms else block for block in blocks]
        for transformer in self.transformers:
            blocks = transformer.get_features_out(blocks)
        return blocks

    @property
    def inputs(self) -> dict[str, InputSpec]:
        inputs = {name: spec for encoder in self._primary_encoders for name, spec in encoder.inputs.items()}
        for encoder in self.encoders:
            if isinstance(encoder, TfidfEncoder):
                spec = inputs[encoder.column]
                inputs[encoder.column] = replace(spec, term_locators=(*spec.term_locators, encoder.locate_terms))
        return inputs

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> tuple[Column, ...]:
        return tuple(encoder.parse_input(frame, sparse_block) for encoder in self._primary_encoders)

    def transform(self, columns: Sequence[Column]) -> Matrix:
        return self.combine_blocks(self.encode_columns(columns))

    def combine_blocks(self, blocks: list[Matrix]) -> Matrix:
        """Return the feature matrix for `blocks`, the result of `encode_columns`."""
        for transformer in self.transformers:
            blocks = transformer.transform(blocks)
        return hstack(blocks)

    def is_out_of_vocabulary(self, columns: Sequence[Column]) -> Array | None:
        """Return a mask of the rows with no term or category seen in training, or None if `columns` have neither."""
        known_masks = []
        for encoder, column in zip(self._primary_encoders, columns, strict=True):
            known_mask = encoder.has_known_values(column)
            if known_mask is not None:
                known_masks.append(known_mask)
        return ~np.any(known_masks, axis=0) if known_masks else None

    def encode_columns(self, columns: Sequence[Column]) -> list[Matrix]:
        """Return each encoder's block of features for `columns`, before the block transformers."""
        return [
            encoder.transform(columns[column_index])
            for encoder, column_index in zip(self.encoders, self.column_indices, strict=True)
        ]

    @property
    def _primary_encoders(self) -> list[ColumnEncoder]:
        """The first encoder of each input column."""
        encoder_by_column: dict[int, ColumnEncoder] = {}
        for encoder, column_index in zip(self.encoders, self.column_indices, strict=True):
            encoder_by_column.setdefault(column_index, encoder)
        return list(encoder_by_column.values())


def fit_column_transformer(
    train: Sequence[Column], features: FeatureConfig, context: FitContext
) -> tuple[ColumnTransformer, Matrix]:
    """Fit the steps of `features` on the `train` columns. Return the transformer and the training feature matrix."""
    unsupervised_context = FitContext(context.requirements, context.progress)
    context_by_step = {
        step: context if step.is_supervised(context.requirements) else unsupervised_context for step in features.steps
    }
    column_transformer = _fit_encoders(train, context_by_step)
    if not len(column_transformer.features):
        if any(isinstance(column, TextColumn) for column in train):
            min_df = features[WordNgrams].min_df
            raise InputError(f"no word is in {min_df} training documents; lower it", "features.min_df")
        raise InputError("the training rows have no features", "data.source")

    blocks = column_transformer.encode_columns(train)
    feature_blocks = column_transformer.feature_blocks
    transformers = []
    for step, step_context in context_by_step.items():
        imputed_blocks = blocks if context.requirements.imputation else [_impute_means(block) for block in blocks]
        transformer = step.fit_transformer(imputed_blocks, feature_blocks, step_context)
        if transformer:
            transformers.append(transformer)
            blocks = transformer.transform_training_rows(blocks, step_context)
            feature_blocks = transformer.get_features_out(feature_blocks)
    if transformers:
        column_transformer = replace(column_transformer, transformers=tuple(transformers))
    return column_transformer, hstack(blocks)


def _fit_encoders(columns: Sequence[Column], context_by_step: Mapping[FeatureStep, FitContext]) -> ColumnTransformer:
    """Return a transformer with the encoders that each step fits on each of `columns`, and no block transformers."""
    encoders = []
    column_indices = []
    for column_index, column in enumerate(columns):
        for step, context in context_by_step.items():
            encoder = step.fit_encoder(column, context)
            if encoder:
                encoders.append(encoder)
                column_indices.append(column_index)
    return ColumnTransformer(tuple(encoders), tuple(column_indices))


def _impute_means(X: Matrix) -> Matrix:
    """Return `X` with each NaN replaced by its column's mean, so that no transformer is fitted on NaN."""
    if not isinstance(X, np.ndarray):
        return X
    missing_mask = np.isnan(X)
    if not missing_mask.any():
        return X
    means = np.nansum(X, axis=0) / np.maximum((~missing_mask).sum(axis=0), 1)
    return np.where(missing_mask, means, X)
