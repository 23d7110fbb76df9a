"""Base classes for feature steps, and for the column encoders and block transformers that they fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import polars as pl

from workbench.core.arrays import Array, Matrix
from workbench.core.columns import Column, NumericBlock
from workbench.core.estimator import FeatureList, FoldIndices, InputRequirements
from workbench.core.options import Component
from workbench.core.pipeline import InputSpec
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.core.target import Target


@dataclass(frozen=True, eq=False)
class FitContext:
    """The inputs to fitting a step, other than the training columns. Only a supervised step gets the last three."""

    requirements: InputRequirements = field(default_factory=InputRequirements)
    progress: Progress = field(default_factory=Progress)
    target: Target | None = None  # of the training rows
    sample_weight: Array | None = None
    get_inner_folds: Callable[[], list[FoldIndices]] = list  # the splitter's folds of the training rows


class ColumnEncoder(Stored):
    """A fitted mapping from one column to a block of features.

    Only a column's first encoder needs `inputs` and `parse_input`, which describe and parse that column in new rows.
    """

    @property
    def features(self) -> FeatureList:
        raise NotImplementedError

    def transform(self, column: Any) -> Matrix:
        """Return the features of `column`, with shape (n_samples, len(self.features))."""
        raise NotImplementedError

    @property
    def inputs(self) -> dict[str, InputSpec]:
        raise NotImplementedError

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> Column:
        """Return this encoder's column from the new rows in `frame`, or in `sparse_block` if it is sparse."""
        raise NotImplementedError

    def has_known_values(self, column: Any) -> Array | None:
        """Return a mask of the rows of `column` with a term or category seen in training, or None for other types."""
        return None


class BlockTransformer(Stored):
    """A fitted transformation of feature blocks. Blocks are concatenated late, since only some of them are sparse."""

    def transform(self, blocks: list[Matrix]) -> list[Matrix]:
        raise NotImplementedError

    def transform_training_rows(self, blocks: list[Matrix], context: FitContext) -> list[Matrix]:
        """Transform the `blocks` that this was fitted on, without leaking any row's label into its own features."""
        return self.transform(blocks)

    def get_features_out(self, blocks: list[FeatureList]) -> list[FeatureList]:
        """Return the features of each output block, given the features of the input `blocks`."""
        return blocks


@dataclass(frozen=True, kw_only=True)
class FeatureStep(Component):
    """An unfitted preprocessing step, whose options are the `features.` keys."""

    order: ClassVar[int]

    def is_supervised(self, requirements: InputRequirements) -> bool:
        """Return whether fitting uses the training labels, in which case targets cannot share the features."""
        return False

    @property
    def cache_key(self) -> object:
        """The step's dependencies other than its options, such as the content of a file that an option names."""
        return None

    def with_fitted_state(self, encoders: Sequence[ColumnEncoder]) -> Self:
        """Return this step for a refit, with the `cache_key` it had for `encoders`, even if its files have changed."""
        return self

    def fit_encoder(self, column: Column, context: FitContext) -> ColumnEncoder | None:
        """Return an encoder fitted on `column`, or None if this step does not apply. It is called for every column."""
        return None

    def fit_transformer(
        self, blocks: list[Matrix], features: list[FeatureList], context: FitContext
    ) -> BlockTransformer | None:
        """Return a transformer fitted on `blocks`, whose columns are `features`, or None if none is needed."""
        return None
