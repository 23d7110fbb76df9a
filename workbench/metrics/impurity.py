"""Impurity criteria for decision tree splits."""

import numpy as np

from workbench.core.arrays import Array

IMPURITY_CRITERIA = ("gini", "entropy", "misclassification")


def compute_impurity(class_counts: Array, criterion: str) -> Array:
    """Return the impurity of `class_counts`, whose last axis is the classes. Entropy is in bits."""
    proportions = class_counts / np.maximum(class_counts.sum(axis=-1, keepdims=True), 1e-300)
    if criterion == "gini":
        return np.asarray((proportions * (1 - proportions)).sum(axis=-1))
    if criterion == "entropy":
        log_proportions = np.log2(np.where(proportions > 0, proportions, 1))
        return np.asarray(0 - (proportions * log_proportions).sum(axis=-1))  # negation would give -0.0
    return np.asarray(proportions.sum(axis=-1) - proportions.max(axis=-1))


def compute_impurity_decrease(left_counts: Array, right_counts: Array, criterion: str) -> Array:
    """Return the decrease in impurity from splitting a node into the class counts `left_counts` and `right_counts`."""
    left_size = left_counts.sum(axis=-1)
    right_size = right_counts.sum(axis=-1)
    left_total = left_size * compute_impurity(left_counts, criterion)
    right_total = right_size * compute_impurity(right_counts, criterion)
    child_impurity = (left_total + right_total) / (left_size + right_size)
    decrease = compute_impurity(left_counts + right_counts, criterion) - child_impurity
    return np.where(decrease > 1e-12, decrease, 0.0)  # a smaller or negative value is rounding error
