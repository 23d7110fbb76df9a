"""Placeholder pipeline components, for fits of which only the scores are stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import polars as pl

from workbench.core.arrays import Matrix
from workbench.core.columns import Column, NumericBlock
from workbench.core.errors import InputError
from workbench.core.estimator import FeatureKind, FeatureList, FittedModel, ScoreType
from workbench.core.pipeline import InputSpec, Pipeline
from workbench.core.serialization import UNSTORED, Stored


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreOnlyModel(FittedModel, tag="margins"):
    """A placeholder for an external model whose scores are margins."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedLogitsModel(ScoreOnlyModel, tag="given-odds"):
    """A placeholder for an external model whose scores are logits."""

    score_type: ClassVar[ScoreType] = "log-odds"


@dataclass(frozen=True, eq=False, kw_only=True)
class UnserializableModel(ScoreOnlyModel, tag="withheld"):
    """A placeholder for a model that only pickle could store. `pipeline` is set only in the fitting process."""

    score_type: ScoreType  # type: ignore[misc]
    is_multilabel: bool  # type: ignore[misc]
    pipeline: Pipeline | None = field(default=None, metadata=UNSTORED)


def make_serializable(pipeline: Pipeline) -> Pipeline:
    """Return `pipeline` with its encoder and model replaced by placeholders that can be stored."""
    model = pipeline.model
    placeholder = UnserializableModel(
        score_type=model.score_type,
        is_multilabel=model.is_multilabel,
        pipeline=pipeline,
        training_log=model.training_log,
    )
    return replace(pipeline, encoder=NullEncoder(), model=placeholder)


@dataclass(frozen=True, eq=False)
class NullEncoder(Stored, tag="no-encoder"):
    """An encoder with no inputs and no features."""

    @property
    def features(self) -> FeatureList:
        return FeatureList.from_names((), FeatureKind.NUMERIC)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {}

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> tuple[Column, ...]:
        return ()

    def transform(self, columns: Sequence[Column]) -> Matrix:
        raise InputError("these predictions were made elsewhere, so there is no model to apply")
