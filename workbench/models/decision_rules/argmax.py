"""The default decision rule."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.pipeline import DecisionRule, Pipeline


@dataclass(frozen=True, kw_only=True)
class ArgmaxRule(DecisionRule, tag="likeliest"):
    """The class with the highest score."""

    name: ClassVar[str] = "likeliest"

    def predict(self, pipeline: Pipeline, scores: Array) -> Array:
        if scores.ndim == 1:
            return (scores > pipeline.model.default_threshold).astype(np.int32)
        return np.asarray(scores.argmax(axis=1))
