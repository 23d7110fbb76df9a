"""The decision rule of a scikit-learn estimator, which is its `predict` method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.pipeline import DecisionRule, Pipeline
from workbench.models.decision_rules.argmax import ArgmaxRule


@dataclass(frozen=True, kw_only=True)
class EstimatorRule(DecisionRule, tag="estimator-rule"):
    """The labels that the estimator's `predict` method returns."""

    name: ClassVar[str] = "estimator"

    def predict(self, pipeline: Pipeline, scores: Array) -> Array:
        """Return the highest-scoring labels. `predict_labels` returns those of the estimator, which need features."""
        return scores > 0 if pipeline.model.is_multilabel else ArgmaxRule().predict(pipeline, scores)


def predict_labels(pipeline: Pipeline, X: Matrix, scores: Array) -> Array:
    """Return the labels of the rows with features `X` and `scores`, as indices into `pipeline.classes`.

    For multilabel data, return an indicator matrix.
    """
    if not isinstance(pipeline.decision_rule, EstimatorRule):
        return pipeline.predict(scores)
    y_pred = pipeline.model.predict_classes(X)
    if not pipeline.model.is_multilabel:
        return np.asarray(pipeline.seen_class_indices[y_pred], np.int32)
    indicator = np.zeros(scores.shape, bool)
    indicator[:, pipeline.seen_class_indices] = y_pred
    return indicator
