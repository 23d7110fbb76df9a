"""Missing-value indicator features."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.options import option
from workbench.preprocessing.base import ColumnEncoder, FeatureStep, FitContext
from workbench.preprocessing.categorical_encoder import CategoricalEncoder


@dataclass(frozen=True, kw_only=True)
class MissingIndicatorStep(FeatureStep):
    """Binary features that mark missing values."""

    name: ClassVar[str] = "missing"
    order: ClassVar[int] = 40
    missing: bool = option(
        True, "Add a missing-value indicator (0/1) for each column with missing values in training.", advanced=True
    )

    def fit_encoder(self, column: Column, context: FitContext) -> MissingIndicator | None:
        missing_mask = _compute_missing_mask(column) if self.missing else None
        if missing_mask is None:
            return None
        column_indices = np.flatnonzero(missing_mask.any(axis=0) & ~missing_mask.all(axis=0))
        if not len(column_indices):
            return None
        categorical_encoder = None
        if isinstance(column, CategoricalColumn):
            categorical_encoder = CategoricalEncoder.fit(column, context.requirements)
        names = tuple(column.names[index] for index in column_indices)
        return MissingIndicator(names, column_indices, categorical_encoder)


@dataclass(frozen=True, eq=False)
class MissingIndicator(ColumnEncoder, tag="missing-encoder"):
    """An encoder with one indicator for each column that is partly missing in training."""

    names: tuple[str, ...]
    column_indices: Array
    categorical_encoder: CategoricalEncoder | None  # an unseen category also counts as missing

    @property
    def features(self) -> FeatureList:
        return FeatureList.from_names((f"{name} is missing" for name in self.names), FeatureKind.BINARY)

    def transform(self, column: Any) -> Matrix:
        missing_mask: Array | None
        if self.categorical_encoder:
            missing_mask = self.categorical_encoder.compute_codes(column)[:, None] < 0
        else:
            missing_mask = _compute_missing_mask(column)
        assert missing_mask is not None
        return missing_mask[:, self.column_indices].astype(float)


def _compute_missing_mask(column: Column) -> Array | None:
    """Return a mask of shape (n_samples, len(column.names)), or None if `column` cannot hold missing values."""
    match column:
        case CategoricalColumn():
            return np.asarray(column.codes[:, None] < 0)
        case DatetimeColumn():
            return np.asarray(np.isnan(column.seconds)[:, None])
        case NumericBlock() if not is_sparse(column.values):
            return np.asarray(np.isnan(column.values))
    return None
