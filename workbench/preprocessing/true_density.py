"""The true class densities of synthetic data, as features."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from workbench.core.arrays import Matrix
from workbench.core.columns import Column, NumericBlock
from workbench.core.dataset import Distribution
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.pipeline import Encoder, InputSpec
from workbench.core.serialization import Stored


@dataclass(frozen=True, eq=False)
class TrueDensityEncoder(Stored, tag="truth-encoder"):
    """An encoder for synthetic data, with one feature per class: the true log P(x, class)."""

    true_distribution: Distribution
    classes: tuple[str, ...]
    base_encoder: Encoder

    @property
    def features(self) -> FeatureList:
        return FeatureList.from_names(self.classes, FeatureKind.NUMERIC)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return self.base_encoder.inputs

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> tuple[Column, ...]:
        return self.base_encoder.parse_input(frame, sparse_block)

    def transform(self, columns: Sequence[Column]) -> Matrix:
        return self.true_distribution.compute_log_joint(columns)
