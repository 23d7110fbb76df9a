"""Imputation of missing values in numeric columns."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, is_sparse, replace_sparse_data, to_csr, to_dense
from workbench.core.columns import Column, NumericBlock
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.parsers import BlockParsers
from workbench.core.pipeline import InputSpec, build_number_inputs
from workbench.preprocessing.base import ColumnEncoder, FeatureStep, FitContext


@dataclass(frozen=True, kw_only=True)
class Imputation(FeatureStep):
    """Numeric columns as features, with missing values imputed if the model requires it."""

    name: ClassVar[str] = "numbers"
    order: ClassVar[int] = 30

    def fit_encoder(self, column: Column, context: FitContext) -> NumericImputer | None:
        return NumericImputer.fit(column, context.requirements.imputation) if isinstance(column, NumericBlock) else None


@dataclass(frozen=True, eq=False)
class NumericImputer(ColumnEncoder, tag="number-encoder"):
    """An encoder that imputes the training mean, or the mode for a binary column."""

    names: tuple[str, ...]
    kinds: Array
    fill_values: Array
    is_sparse: bool
    parsers: BlockParsers | None = None

    @classmethod
    def fit(cls, block: NumericBlock, should_impute: bool = True) -> NumericImputer:
        """Return an imputer fitted on `block`. Unless `should_impute` is set, missing values remain NaN."""
        values = block.values
        if is_sparse(values):
            n_features = len(block.names)
            return cls(block.names, np.full(n_features, _infer_sparse_kind(values)), np.zeros(n_features), True)
        missing_mask = np.isnan(values)
        zero_filled = np.where(missing_mask, 0, values) if missing_mask.any() else values
        means = zero_filled.sum(axis=0) / np.maximum(len(values) - missing_mask.sum(axis=0), 1)
        is_binary = ((zero_filled == 0) | (zero_filled == 1)).all(axis=0)
        kinds = np.where(is_binary, FeatureKind.BINARY, FeatureKind.NUMERIC)
        statistics = np.where(is_binary, means.round(), means)
        fill_values = np.where(should_impute, statistics, np.nan)
        return cls(block.names, kinds, fill_values, False, block.parsers)

    @property
    def features(self) -> FeatureList:
        return FeatureList.from_names(self.names, self.kinds)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return build_number_inputs(self.names, self.parsers, self.is_sparse)

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> NumericBlock:
        if sparse_block and self.names[0] not in frame.columns:
            values = sparse_block.select_columns(self.names)
            return NumericBlock(self.names, values.sorted_indices() if self.is_sparse else to_dense(values))
        values = frame.select(frame[name] for name in self.names).cast(pl.Float64).to_numpy()
        return NumericBlock(self.names, to_csr(np.nan_to_num(values)) if self.is_sparse else values)

    def transform(self, block: NumericBlock) -> Matrix:
        values = block.values
        if is_sparse(values):
            return replace_sparse_data(values, values.data.astype(float))
        missing_mask = np.isnan(values)
        if missing_mask.any():
            return np.where(missing_mask, self.fill_values, values)
        return np.ascontiguousarray(values, float)


def _infer_sparse_kind(X: Matrix) -> FeatureKind:
    """Return the kind of feature that all columns of the sparse matrix `X` share."""
    if (X.data < 0).any():
        return FeatureKind.NUMERIC
    return FeatureKind.BINARY if np.isin(X.data, (0, 1)).all() else FeatureKind.COUNT
