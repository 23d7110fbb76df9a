"""ROC and precision-recall curves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.core.arrays import Array


@dataclass(frozen=True, eq=False)
class RocCurve:
    """True and false positive counts at decreasing thresholds.

    A row is predicted positive if its score is at least the threshold. The first point has no predicted positives.
    """

    thresholds: Array
    tp: Array
    fp: Array

    @property
    def is_defined(self) -> bool:
        """Whether there are both positive and negative rows."""
        return bool(self.tp[-1] and self.fp[-1])

    @cached_property
    def tpr(self) -> Array:
        return np.asarray(self.tp / self.tp[-1])

    @cached_property
    def fpr(self) -> Array:
        return np.asarray(self.fp / self.fp[-1])

    @property
    def precision(self) -> Array:
        """The precision at each threshold, with NaN at the first."""
        return np.append(np.nan, self.tp[1:] / (self.tp + self.fp)[1:])

    @property
    def f1(self) -> Array:
        return np.asarray(2 * self.tp / (self.tp + self.fp + self.tp[-1]))

    @property
    def break_even(self) -> float:
        """The value at which precision equals recall, where predicted and actual positives are equally many."""
        return float(np.interp(self.tp[-1], self.tp + self.fp, self.tp) / self.tp[-1])

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.tp) @ self.precision[1:] / self.tp[-1])

    @property
    def auc(self) -> float:
        return float(np.diff(self.fp) @ (self.tp[1:] + self.tp[:-1]) / (2 * self.tp[-1] * self.fp[-1]))


def compute_roc_curve(is_positive: Array, scores: Array, sample_weight: Array | None = None) -> RocCurve:
    """Return the ROC curve with one point for each distinct value of `scores`, so that ties form a diagonal."""
    order = np.argsort(scores)[::-1]
    sorted_scores = scores[order]
    sorted_labels = is_positive[order].astype(bool)
    sorted_weights = np.ones(len(order), np.int64) if sample_weight is None else sample_weight[order]
    threshold_indices = np.flatnonzero(np.append(sorted_scores[1:] != sorted_scores[:-1], True))
    tp = np.append(0, np.cumsum(sorted_weights * sorted_labels)[threshold_indices])
    fp = np.append(0, np.cumsum(sorted_weights * ~sorted_labels)[threshold_indices])
    return RocCurve(np.append(np.inf, sorted_scores[threshold_indices]), tp, fp)
