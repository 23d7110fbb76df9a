"""The prediction target of a fit, and the choice of its positive class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, replace_sparse_data, to_csr, to_dense
from workbench.core.class_names import resolve_class_name
from workbench.core.dataset import Labels
from workbench.core.errors import InputError
from workbench.core.serialization import Stored
from workbench.core.task_type import TaskType

# Special values of data.positive.
EACH_CLASS_VS_REST = "all"  # one binary task for each class
NO_POSITIVE_CLASS = "none"  # one multiclass task

_POSITIVE_WORDS = """1 +1 + y t yes true pos positive present abnormal detected reactive infected affected case sick ill
disease diseased malignant tumor tumour cancer spam fraud fraudulent anomaly anomalous attack defective ja oui si sí"""
_NEGATIVE_WORDS = """- no not non none false neg negative absent normal undetected unaffected uninfected control healthy
benign ham nein"""


@dataclass(frozen=True, eq=False)
class Target(Stored, tag="target"):
    """The classes to predict and the true labels of the rows. In a binary task, `classes[1]` is the positive class."""

    classes: tuple[str, ...]
    # Each row's class index. With `label_indicator`, it is the row's first label (-1 if it has none), or in a
    # multilabel task its rarest label.
    codes: Array
    label_indicator: Matrix = None  # (n_samples, n_classes), if a row can have several labels
    is_multilabel: bool = False  # whether all of a row's labels must be predicted, instead of any one of them

    @classmethod
    def from_labels(cls, labels: Labels, positive_class: str | None) -> Target:
        """Build the target for `labels`. `positive_class` is the value of data.positive, or None for the default."""
        min_class_count = 1 if labels.is_multilabel else 2
        if len(labels.classes) < min_class_count:
            raise InputError(f"'{labels.name}' has fewer than two classes; choose another column", "data.label")
        if positive_class is None and labels.is_multilabel:
            return cls(labels.classes, _find_rarest_labels(labels), labels.indicator_matrix, is_multilabel=True)

        is_binary = len(labels.classes) == 2 and not labels.is_multilabel
        if positive_class is None or (positive_class == NO_POSITIVE_CLASS and positive_class not in labels.classes):
            if not is_binary:
                return cls._build_multiclass_target(labels)
            positive_class = _infer_positive_class(labels)
        positive_class = resolve_class_name(positive_class, labels.classes, "data.positive")
        if is_binary:
            negative_class = labels.classes[1 - labels.classes.index(positive_class)]
        else:
            negative_class = f"not {positive_class}"
        return cls((negative_class, positive_class), labels.get_class_mask(positive_class).astype(np.int32))

    @classmethod
    def _build_multiclass_target(cls, labels: Labels) -> Target:
        indptr = labels.indicator_matrix.indptr
        first_labels = np.concatenate([labels.indicator_matrix.indices, [-1]])[indptr[:-1]]
        codes = np.where(np.diff(indptr) > 0, first_labels, -1)
        return cls(labels.classes, codes, labels.indicator_matrix if labels.is_multilabel else None)

    @property
    def task_type(self) -> TaskType:
        """The task type. Predicting any one of a row's labels is multiclass, even with two classes."""
        if self.is_multilabel:
            return TaskType.MULTILABEL
        if len(self.classes) == 2 and self.label_indicator is None:
            return TaskType.BINARY
        return TaskType.MULTICLASS

    @property
    def positive_class(self) -> str | None:
        """The positive class of a binary task, otherwise None."""
        return self.classes[1] if self.task_type is TaskType.BINARY else None

    @property
    def indicator_matrix(self) -> Matrix:
        """The labels as a sparse 0/1 matrix of shape (n_samples, n_classes)."""
        if self.label_indicator is not None:
            return self.label_indicator.astype(float)
        return scipy.sparse.eye_array(len(self.classes), format="csr")[self.codes]

    def take(self, row_indices: Array) -> Target:
        """Return the target of only the rows `row_indices`."""
        label_indicator = None if self.label_indicator is None else self.label_indicator[row_indices]
        return replace(self, codes=self.codes[row_indices], label_indicator=label_indicator)

    def get_true_labels(self, y_pred: Array) -> Array:
        """Return the labels to compare `y_pred` with.

        If any one of a row's labels is correct and the predicted class is among them, that class is its true label.
        """
        if self.label_indicator is None:
            return self.codes
        if self.is_multilabel:
            return to_dense(self.label_indicator)
        is_accepted = y_pred >= 0
        has_predicted_label = self.label_indicator[np.arange(len(y_pred)), y_pred]
        return np.where(has_predicted_label & is_accepted, y_pred, self.codes)


def compute_correct_mask(y_true: Array, y_pred: Array) -> Array:
    """Return whether each row of `y_pred` equals that of `y_true`. Both are class indices or indicator matrices."""
    return np.asarray((y_true == y_pred).reshape(len(y_true), -1).all(axis=1))


def decode_labels(classes: Sequence[str], labels: Array) -> pl.Series:
    """Return the class names for `labels`: null for a rejected row, and joined by `;` for an indicator matrix."""
    if labels.ndim == 1:
        return pl.Series([*classes, None], dtype=pl.String).gather(labels)
    return Labels("", tuple(classes), to_csr(labels)).to_series(";")


def _infer_positive_class(labels: Labels) -> str:
    """Return the class with the most positive name, such as `yes` or `spam`. A tie goes to the minority class."""
    count_by_class = dict(zip(labels.classes, labels.get_class_counts(), strict=True))
    return min(labels.classes, key=lambda name: (-_get_name_polarity(name, labels.classes), count_by_class[name], name))


def _get_name_polarity(class_name: str, classes: Sequence[str]) -> int:
    """Return -1 if `class_name` is a negative term or negates one of `classes`, 1 if it is a positive term, or 0."""
    if any(_is_negation(class_name, other_name) for other_name in classes):
        return -1
    words = {class_name.casefold(), *re.findall(r"[^\W\d_]{2,}", class_name.casefold())}
    if words.intersection(_NEGATIVE_WORDS.split()):
        return -1
    return 1 if words.intersection(_POSITIVE_WORDS.split()) else 0


def _is_negation(class_name: str, other_name: str) -> bool:
    """Return whether `class_name` is `other_name` after a negating prefix, as `notcopd` is for `copd`."""
    return class_name.casefold() in [prefix + other_name.casefold() for prefix in ("no", "non", "not")]


def _find_rarest_labels(labels: Labels) -> Array:
    """Return the index of each row's least frequent label, or 0 if it has none."""
    classes_by_frequency = np.argsort(labels.get_class_counts(), kind="stable")[::-1]
    class_ranks = 1 + np.argsort(classes_by_frequency)
    rank_matrix = replace_sparse_data(labels.indicator_matrix, class_ranks[labels.indicator_matrix.indices])
    max_ranks = to_dense(rank_matrix.max(axis=1))  # SciPy's sparse `argmax` loops over the rows in Python
    return np.asarray(np.append(0, classes_by_frequency)[max_ranks])
