"""The decision rule for multilabel tasks."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from workbench.core.arrays import Array
from workbench.core.estimator import OutOfFoldScores, TrainingSet
from workbench.core.pipeline import DecisionRule, Pipeline
from workbench.metrics.roc import RocCurve, compute_roc_curve

_MAX_LOGIT = 30.0  # replaces an infinite logit


@dataclass(frozen=True, eq=False, kw_only=True)
class MultilabelThresholdRule(DecisionRule, tag="tag-thresholds"):
    """Every label whose score is at least that label's threshold."""

    name: ClassVar[str] = "tags"
    thresholds: Array | float = 0.0
    at_least_one: bool = False  # true if every training row had a label

    def fit(self, pipeline: Pipeline, training_set: TrainingSet, out_of_fold: OutOfFoldScores) -> Self:
        """Return the rule with the thresholds that maximize each label's out-of-fold F1."""
        assert training_set.label_indicator is not None
        if not out_of_fold:
            return replace(self, at_least_one=bool(training_set.label_indicator.any(axis=1).all()))
        y_true = training_set.label_indicator[out_of_fold.indices]
        sample_weight = training_set.sample_weight[out_of_fold.indices]
        thresholds = np.zeros(len(pipeline.classes))
        for column, class_index in enumerate(pipeline.seen_class_indices):
            curve = compute_roc_curve(y_true[:, column], out_of_fold.scores[:, column], sample_weight)
            thresholds[class_index] = _find_best_f1_threshold(curve)
        return replace(self, thresholds=thresholds, at_least_one=bool(y_true.any(axis=1).all()))

    def check_compatibility(self, pipeline: Pipeline) -> str | None:
        return None if pipeline.model.is_multilabel else "needs a multilabel model"

    def predict(self, pipeline: Pipeline, scores: Array) -> Array:
        indicator = scores >= self.thresholds
        if self.at_least_one:
            unlabeled_rows = np.flatnonzero(~indicator.any(axis=1))
            indicator[unlabeled_rows, (scores[unlabeled_rows] - self.thresholds).argmax(axis=1)] = True
        return np.asarray(indicator)


def _find_best_f1_threshold(curve: RocCurve) -> float:
    """Return the midpoint between the score with the best F1 on `curve` and the next, or 0 for constant scores."""
    if not curve.is_defined or len(curve.thresholds) < 3:
        return 0.0
    best_index = int(curve.f1[:-1].argmax())
    if best_index == 0:
        return 0.0
    upper, lower = np.nan_to_num(curve.thresholds[best_index : best_index + 2], posinf=_MAX_LOGIT, neginf=-_MAX_LOGIT)
    return float((upper + lower) / 2)
