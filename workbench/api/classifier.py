"""`Classifier`, which wraps workbench's models as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from workbench.api.argument_checks import check_signature, check_type, to_dict, to_path
from workbench.api.arguments import configure_experiment
from workbench.api.column_roles import use_all_columns
from workbench.api.prediction import score_rows
from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import FEATURE_ROLES
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.core.options import join_names
from workbench.core.pipeline import REJECTED
from workbench.core.progress import Progress
from workbench.core.system.threads import get_default_job_count
from workbench.core.system.warning_filters import preserve_warning_filters
from workbench.core.task_type import TaskType
from workbench.datasets.in_memory import copy_user_data, get_column_names
from workbench.datasets.in_memory.alignment import check_alignment
from workbench.datasets.in_memory.conversion import is_pandas, to_series
from workbench.datasets.schema.column_parsing import cast_to_string
from workbench.datasets.schema.raw_table import normalize_whitespace
from workbench.datasets.schema.role_overrides import ROLE_BY_TYPE_OPTION
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.inference.label_types import LABEL_TYPE_KEY
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.storage.dataset_cache import load_cached_dataset
from workbench.models import get_model_registry
from workbench.models.decision_rules.threshold import ThresholdRule
from workbench.reporting.export.safe_write import write_files

_LIBRARY_DIRECTORIES = (f"{Path(__file__).parent}{os.sep}", f"{Path(sklearn.__file__).parent}{os.sep}")


class InvalidInputError(InputError, ValueError):
    """An InputError that is also the ValueError that scikit-learn expects."""


class ClassifierNotFittedError(InputError, NotFittedError):  # type: ignore[misc]
    """An InputError that is also the NotFittedError that scikit-learn expects."""


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A workbench model and its preprocessing, as a scikit-learn estimator.

    `model` is a model name, and `set` maps experiment keys to values.
    """

    def __init__(self, model: str = "auto", set: Mapping[str, object] | None = None) -> None:
        self.model = model
        self.set = set

    @classmethod
    def from_predictor(cls, predictor: Predictor) -> Self:
        """Return a fitted Classifier that wraps `predictor`. Its parameters refit the same model on other data."""
        overrides = {}
        for key, value in predictor.params.items():
            is_hyperparameter = key.startswith(("model.", "features.", "decision."))
            if is_hyperparameter and key not in ("model.name", "model.reached") and value is not None:
                overrides[key] = value
        if isinstance(predictor.pipeline.decision_rule, ThresholdRule) and predictor.target.positive_class:
            overrides["data.positive"] = predictor.target.positive_class  # the class that the threshold applies to
        class_names = predictor.target.classes
        classes = _parse_class_names(class_names, str(predictor.params.get(LABEL_TYPE_KEY, "")))
        sort_order = np.argsort(classes)
        column_names = predictor.get_input_schema().columns

        classifier = cls(str(predictor.params["model.name"]), overrides)
        classifier.predictor_ = predictor
        classifier.classes_ = classes[sort_order]
        classifier._class_names = [class_names[index] for index in sort_order]
        classifier.n_features_in_ = len(column_names or predictor.pipeline.encoder.inputs)
        if column_names:
            classifier.feature_names_in_ = np.array(column_names, object)
        return classifier

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model on every column of `X`, which is a frame, an array or a list of texts. No run is stored."""
        with _convert_to_value_errors(), preserve_warning_filters():
            if y is None:
                raise InputError("Classifier requires y to be passed, but the target y is None", "data.label")
            overrides = _validate_params(self.model, self.set)
            _check_row_order(X, y, sample_weight)
            X = _validate_features(X)
            if is_pandas(X):
                X = X.reset_index(drop=True)  # by scikit-learn's convention, the index is not a feature
            y = _validate_labels(y)
            check_consistent_length(X, y)
            classes, class_codes = np.unique(y, return_inverse=True)
            if len(classes) < 2:
                raise InputError("y has only one class", "data.label")
            class_names = _format_class_names(classes)

            if sample_weight is not None:
                overrides.setdefault("features.scale", "weighted")  # so that a weight of 2 equals a repeated row
            progress = Progress(get_default_job_count())
            # `experiment` holds the only strong reference to the registered copy of X.
            experiment = _build_experiment(X, np.array(class_names)[class_codes], self.model, overrides, progress)
            config, *other_configs = experiment.get_configs()
            if other_configs:
                raise InputError("a Classifier is one model; name a swept key in tune.keys, or use GridSearchCV")
            dataset = load_cached_dataset(config.data, progress)
            if sample_weight is not None:
                dataset = _apply_sample_weight(dataset, sample_weight, len(y))
            predictor = Predictor.from_training_data(config, dataset, progress)
            if sorted(predictor.target.classes) != sorted(class_names):
                raise InputError("a Classifier predicts every class of y; binarize y instead", "data.positive")

        self.predictor_ = replace(predictor, params={**predictor.params, LABEL_TYPE_KEY: classes.dtype.kind})
        self.classes_ = classes
        self._class_names = class_names
        self.n_features_in_ = 1 if isinstance(X, list) else X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if get_column_names(X) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(get_column_names(X), object)
        _emit_warnings(_get_fit_notes(dataset, predictor))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on `X` and `y`. A row that the decision rule rejects is not correct."""
        with _convert_to_value_errors():
            _check_row_order(X, y, sample_weight)
        if self._get_predictor().pipeline.decision_rule.can_reject:
            is_correct = self.predict(X) == column_or_1d(y)
            return float(np.average(is_correct, weights=sample_weight))
        return float(super().score(X, y, sample_weight))

    def predict(self, X: Any) -> Array:
        """Return the label of each row of `X`; for a multilabel model, a 0/1 matrix of shape (n_samples, n_classes).

        If the decision rule can reject rows, the array has the dtype object, and None for each rejected row.
        """
        scores = self._compute_scores(X)
        y_pred = self.predictor_.pipeline.predict(scores)
        class_indices = self._get_class_indices()
        if self.predictor_.target.task_type == TaskType.MULTILABEL:
            return y_pred[:, class_indices].astype(int)
        labels: Array = self.classes_[np.argsort(class_indices)[y_pred]]
        if self.predictor_.pipeline.decision_rule.can_reject:
            labels = labels.astype(object)
            labels[y_pred == REJECTED] = None
        return labels

    def _has_probabilities(self) -> bool:
        """Return whether the model gives probabilities. Meta-estimators ask before `fit`, so the parameters suffice."""
        if hasattr(self, "predictor_"):
            return self.predictor_.pipeline.has_probabilities
        overrides = self.set if isinstance(self.set, Mapping) else {}
        model_class = get_model_registry().get(str(overrides.get("model.name", self.model)))
        is_calibrated = overrides.get("model.calibrate", "none") != "none"
        return model_class is None or model_class.has_probabilities or is_calibrated

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities for `X`, of shape (n_samples, n_classes) in the order of `classes_`.

        A model that gives only margins has this method if `model.calibrate` is set.
        """
        scores = self._compute_scores(X)
        return self.predictor_.pipeline.compute_probabilities(scores)[:, self._get_class_indices()]

    @available_if(lambda self: not self._has_probabilities())  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return the margins for `X`, of shape (n_samples,) for two classes and otherwise (n_samples, n_classes)."""
        scores = self._compute_scores(X)
        margins = self.predictor_.pipeline.expand_binary_scores(scores)[:, self._get_class_indices()]
        return margins[:, 1] - margins[:, 0] if scores.ndim == 1 else margins

    @check_signature
    def save(self, path: str | Path) -> None:
        """Write a model file to `path`, for `workbench.load` and `workbench predict`."""
        output_path = to_path("path", path)
        write_files(output_path.parent, {output_path.name: self._get_predictor().save}, ())

    def _get_predictor(self) -> Predictor:
        """Return `predictor_`. Raise ClassifierNotFittedError before `fit`."""
        if not hasattr(self, "predictor_"):
            raise ClassifierNotFittedError("this Classifier is not fitted yet; call `fit` first")
        return self.predictor_

    def _get_class_indices(self) -> list[int]:
        """Return the index in the pipeline's classes of each element of `classes_`."""
        return [self.predictor_.pipeline.classes.index(name) for name in self._class_names]

    def _compute_scores(self, X: Any) -> Array:
        """Return the pipeline's scores for `X`, and warn about each column that has unusable values."""
        predictor = self._get_predictor()
        with _convert_to_value_errors():
            X = _validate_features(X)
            is_array = not get_column_names(X) and not isinstance(X, list)
            if is_array and X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but Classifier is expecting {self.n_features_in_} features as input"
                )
            scores, notes = score_rows(predictor, X, Progress(get_default_job_count()))
        _emit_warnings(notes)
        return scores

    def __sklearn_tags__(self) -> Any:
        """Return the estimator tags, which declare the accepted inputs to scikit-learn."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.non_deterministic = self.model == "auto"  # its search has a time budget
        return tags


@contextmanager
def _convert_to_value_errors() -> Iterator[None]:
    """Re-raise an InputError or a ValueError as InvalidInputError, which is both."""
    try:
        yield
    except InputError as error:
        raise InvalidInputError(error.message, error.key) from None
    except ValueError as error:  # from scikit-learn's checks of X and y
        raise InvalidInputError(str(error)) from error


def _validate_params(model: object, overrides: Mapping[str, object] | None) -> dict[str, object]:
    """Check the constructor arguments `model` and `set`, and return a copy of the latter, `overrides`."""
    check_type("model", model, str, "a model name")
    return to_dict("set", overrides)


def _validate_features(X: Any) -> Any:
    """Return a copy of `X`. A numeric array passes through `check_array`, so that errors have scikit-learn's text."""
    if is_sparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biufc"):
        X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
    return copy_user_data(X)


def _validate_labels(y: Any) -> Array:
    """Return `y` as an array of shape (n_samples,). Raise ValueError unless it contains class labels."""
    labels: Array = column_or_1d(y, warn=True)
    if labels.dtype.kind == "O":
        labels = _convert_object_labels(labels)
    check_classification_targets(labels)
    return labels


def _convert_object_labels(labels: Array) -> Array:
    """Return the object array `labels` with a native dtype, since scikit-learn accepts only strings as objects."""
    series = to_series("y", labels)
    if series.has_nulls():
        raise InputError("y has missing labels; drop those rows", "data.label")
    if series.dtype != pl.String:
        return series.to_numpy()
    if not all(isinstance(label, str) for label in labels):
        raise InputError("y mixes labels of several types", "data.label")
    return labels


def _check_row_order(X: Any, y: Any, sample_weight: Any) -> None:
    """Raise InputError if any two of `X`, `y` and `sample_weight` have the same pandas index in different orders."""
    check_alignment(X, y, "the labels in y")
    check_alignment(X, sample_weight, "the weights in sample_weight")
    check_alignment(y, sample_weight, "the weights in sample_weight")


def _build_experiment(
    X: Any, labels: Array, model_name: str, overrides: dict[str, object], progress: Progress
) -> Experiment:
    """Return the experiment that fits `model_name` with `overrides` to `labels`, on every column of `X`."""
    has_column_types = any(key.removeprefix("data.") in ROLE_BY_TYPE_OPTION for key in overrides)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not has_column_types:
        numeric_columns = join_names(f"x{index}" for index in range(X.shape[1]))
        overrides = {**overrides, "data.numeric": numeric_columns}  # so that no column is inferred to be an id
    experiment = configure_experiment(Experiment(), X, labels, model_name, overrides, None)
    return use_all_columns(experiment, progress)


def _apply_sample_weight(dataset: Dataset, sample_weight: Any, row_count: int) -> Dataset:
    """Return `dataset` with `sample_weight`, a scalar or an array of shape (row_count,), as its row weights."""
    if dataset.sample_weight is not None:
        raise InputError("pass either sample_weight or data.weight, not both")
    weights = np.array(sample_weight, float)
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight has shape {weights.shape}; expected ({row_count},)")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight must be finite and non-negative")
    if not weights.any():
        raise InputError("sample_weight must contain at least one non-zero weight")
    return replace(dataset, sample_weight=weights[: len(dataset.ids)])  # a last row of totals is not in `dataset`


def _get_fit_notes(dataset: Dataset, predictor: Predictor) -> list[str]:
    """Return the warning messages of `fit`: the notes and unused columns of `dataset`, and any solver message."""
    notes = list(dataset.notes)
    for schema in dataset.column_schemas:
        if schema.is_inferred and schema.role not in FEATURE_ROLES:
            notes.append(f"The column '{schema.name}' is not used, since its role is {schema.role}: {schema.note}.")
    training_log = predictor.pipeline.model.training_log
    if training_log.status == "limit":
        notes.append(f"The fit did not converge: {training_log.message}.")
    elif training_log.status == "converged" and training_log.message:
        notes.append(training_log.message)
    if rule_warning := predictor.pipeline.decision_rule.warning:
        notes.append(rule_warning)
    return notes


def _emit_warnings(notes: Iterable[str]) -> None:
    """Emit each of `notes` as a UserWarning, attributed to the caller's line."""
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=2, skip_file_prefixes=_LIBRARY_DIRECTORIES)


def _format_class_names(classes: Array) -> list[str]:
    """Return `classes` as strings. They are escaped if a reader's whitespace normalization could merge or drop any."""
    names: list[str] = cast_to_string(to_series("y", classes)).to_list()
    if all(name and name == normalize_whitespace(name) for name in names):
        return names
    return [ascii(name).replace(" ", r"\x20") for name in names]


def _parse_class_names(names: tuple[str, ...], label_type: str) -> Array:
    """Return the class `names` as booleans or numbers if they parse as such, and otherwise as strings.

    `label_type` is the NumPy dtype kind of the training labels, or "" if it is unknown.
    """
    if label_type in ("O", "U"):
        return np.array(names, object)
    if sorted(name.casefold() for name in names) == ["false", "true"]:
        return np.array([name.casefold() == "true" for name in names])
    if all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names):
        return np.array([int(name) for name in names], float if label_type == "f" else None)
    return np.array(names, object)
