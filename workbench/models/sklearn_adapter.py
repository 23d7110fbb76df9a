"""An adapter for scikit-learn classifiers. They are registered per process, so loading a file never runs one."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, to_csr
from workbench.core.class_names import match_class_names
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, WorkbenchError, describe_error, format_truncated_list
from workbench.core.estimator import FittedModel, InputRequirements, ScoreType, TrainingSet
from workbench.core.options import Value
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.core.system.limits import check_dense_size
from workbench.core.system.threads import limit_native_threads
from workbench.core.target import Target
from workbench.models.base import Model, convert_to_scores

ESTIMATOR_KEY = "model.estimator"  # in a fit's config
_HANDLE_PATTERN = re.compile(r"python:[0-9a-f]{16}:(.+)", re.DOTALL)
_estimator_registry: WeakValueDictionary[str, SklearnEstimator] = WeakValueDictionary()


@dataclass(frozen=True, kw_only=True)
class SklearnEstimator(Model):
    """A scikit-learn classifier, on the same features as the other models."""

    name: str  # type: ignore[misc]
    handle: str  # identifies the estimator in an experiment
    prototype: Any = field(compare=False, repr=False)

    def get_option_values(self) -> dict[str, Value]:
        return super().get_option_values() | {"estimator": self.handle}

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        if np.ptp(training_set.sample_weight) and not _get_sample_weight_parameter(self.prototype):
            return "it takes no sample_weight, which data.weight and features.class_weights need"
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedModel:
        estimator = import_library("sklearn.base").clone(self.prototype)
        labels = np.array([training_set.label_values[name] for name in training_set.classes])
        if _needs_encoded_labels(estimator):
            labels = np.unique_inverse(labels).inverse_indices
        for key, value in estimator.get_params().items():
            if key.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{key: training_set.seed})
            elif key.endswith("class_weight") and isinstance(value, dict):
                estimator.set_params(**{key: _match_class_weight(value, training_set.classes, labels.tolist())})
        fit_parameters = {}
        if np.ptp(training_set.sample_weight):
            fit_parameters[_get_sample_weight_parameter(estimator)] = training_set.sample_weight
        with limit_native_threads():
            estimator.fit(_copy_input(training_set.X, estimator), labels[training_set.y], **fit_parameters)
        score_type: ScoreType = "probability" if hasattr(estimator, "predict_proba") else "margin"
        return FittedEstimator(estimator=estimator, labels=labels, score_type=score_type)


@dataclass(frozen=True, kw_only=True)
class SklearnPipeline(SklearnEstimator):
    """A scikit-learn Pipeline, which receives the unprocessed rows."""

    input_requirements: ClassVar[InputRequirements] = InputRequirements(passthrough=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedEstimator(FittedModel):
    """A fitted scikit-learn classifier. It has no tag, so it cannot be stored."""

    estimator: Any
    labels: Array  # the label that the estimator was fitted on, for each class
    score_type: ScoreType  # type: ignore[misc]

    @limit_native_threads()
    def decision_function(self, X: Matrix) -> Array:
        estimator = self.estimator
        n_classes = len(self.labels)
        estimator_classes = list(getattr(estimator, "classes_", np.sort(self.labels)))
        column_indices = [estimator_classes.index(label) for label in self.labels]
        if self.score_type == "probability":
            probabilities = np.asarray(estimator.predict_proba(_copy_input(X, estimator)), float)
            return convert_to_scores(probabilities[:, column_indices])
        decision_shapes = [value for key, value in estimator.get_params().items() if key.endswith("function_shape")]
        is_pairwise = n_classes > 2 and "ovo" in decision_shapes
        if is_pairwise or not hasattr(estimator, "decision_function"):
            return convert_to_scores(2 * np.eye(n_classes)[self.predict_classes(X)] - 1)
        margins = np.asarray(estimator.decision_function(_copy_input(X, estimator)), float)
        if n_classes > 2:
            return margins[:, column_indices]
        return margins.ravel() if column_indices[1] == 1 else -margins.ravel()

    @limit_native_threads()
    def predict_classes(self, X: Matrix) -> Array:
        y_pred = np.ravel(self.estimator.predict(_copy_input(X, self.estimator))).tolist()
        index_by_label = {label: index for index, label in enumerate(self.labels.tolist())}
        unknown_labels = set(y_pred) - index_by_label.keys()
        if unknown_labels:
            name = get_estimator_name(self.estimator)
            label_list = format_truncated_list(unknown_labels)
            raise WorkbenchError(f"{name}.predict returned labels that are not in training: {label_list}")
        return np.array([index_by_label[label] for label in y_pred], np.int32)


def _needs_encoded_labels(estimator: Any) -> bool:
    """Return whether `estimator` is or contains one of XGBoost's, which accept only the labels 0 to n_classes - 1."""
    components = [estimator, *estimator.get_params().values()]
    return any(hasattr(component, "get_xgb_params") for component in components)


def _match_class_weight(
    class_weight: dict[Any, float], names: Sequence[str], labels: Sequence[Any]
) -> dict[Any, float]:
    """Return `class_weight` with each key that matches one of `names` replaced by that class's entry in `labels`."""
    label_by_name = dict(zip(names, labels, strict=True))
    name_by_key = match_class_names(map(str, class_weight), names)
    matched_weights = {}
    for key, weight in class_weight.items():
        is_class_name = key not in labels and str(key) in name_by_key
        matched_weights[label_by_name[name_by_key[str(key)]] if is_class_name else key] = weight
    return matched_weights


def is_estimator_handle(name: str) -> bool:
    return bool(_HANDLE_PATTERN.fullmatch(name))


def get_estimator_name(estimator: Any) -> str:
    """Return the class name of `estimator`, or of its last step if it is a pipeline."""
    steps = getattr(estimator, "steps", None)
    return f"{get_estimator_name(steps[-1][1])} pipeline" if steps else type(estimator).__name__


def register_estimator(estimator: Any, name: str) -> SklearnEstimator:
    """Register an unfitted clone of `estimator`. Its handle is valid while the returned model is referenced."""
    sklearn_base = import_library("sklearn.base")
    sklearn_pipeline = import_library("sklearn.pipeline")
    if isinstance(estimator, type):
        raise InputError(f"{estimator.__name__} is a class; give an instance of it", "model.name")
    if not hasattr(estimator, "fit"):
        raise InputError(f"{type(estimator).__name__} is neither a model's name nor an estimator", "model.name")
    try:
        prototype = sklearn_base.clone(estimator)
        is_classifier = sklearn_base.is_classifier(prototype)
    except Exception as error:  # cloning runs the estimator's code, which may raise anything
        raise InputError(f"{name} is not a scikit-learn estimator ({describe_error(error)})", "model.name") from error
    if not is_classifier:
        raise InputError(f"{name} is not a classifier", "model.name")
    components = (prototype, *prototype.get_params().values())
    has_pipeline = any(isinstance(component, sklearn_pipeline.Pipeline) for component in components)
    model_class = SklearnPipeline if has_pipeline else SklearnEstimator
    handle = f"python:{secrets.token_hex(8)}:{name}"
    return _estimator_registry.setdefault(handle, model_class(name=name, handle=handle, prototype=prototype))


def get_registered_estimator(handle: str, options: Mapping[str, Value]) -> SklearnEstimator:
    """Return the model registered as `handle`, with `options` applied. Raise InputError if this process has none."""
    model = _estimator_registry.get(handle)
    if not model:
        raise build_not_stored_error(handle)
    return replace(model, calibrate=str(options.get("calibrate") or "none"))


def build_not_stored_error(handle: str) -> InputError:
    """Return the error for an estimator `handle` that is not registered in this process."""
    problem = f"{handle.split(':', 2)[-1]} is a scikit-learn estimator, of which only the scores are stored"
    hint = "in Python, use the run that `workbench.run` returned, or give it the estimator again"
    return InputError(f"{problem}; {hint}", "model.name")


def _get_sample_weight_parameter(estimator: Any) -> str:
    """Return the name under which `estimator.fit` takes sample weights, or "" if it takes none."""
    if steps := getattr(estimator, "steps", None):
        step_name, final_step = steps[-1]
        parameter = _get_sample_weight_parameter(final_step)
        return f"{step_name}__{parameter}" if parameter else ""
    has_fit_parameter = import_library("sklearn.utils.validation").has_fit_parameter
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else ""


def _copy_input(X: Matrix, estimator: Any) -> Any:
    """Return a copy of `X` in a format that `estimator` accepts. It may modify its input, which other fits share."""
    if isinstance(X, np.ndarray):
        return X.copy()
    if not is_sparse(X):
        return X.to_estimator_input(_accepts_raw_documents(estimator))
    if import_library("sklearn.utils").get_tags(estimator).input_tags.sparse:
        return to_csr(X.copy())
    check_dense_size(X.shape[0], X.shape[1], f"the features, which {get_estimator_name(estimator)} needs dense,")
    return X.toarray()


def _accepts_raw_documents(estimator: Any) -> bool:
    """Return whether the first step of `estimator` takes documents, as a vectorizer does, instead of a table."""
    steps = getattr(estimator, "steps", None) or getattr(estimator, "transformer_list", None)
    if steps:
        return _accepts_raw_documents(steps[0][1])
    wrapped_estimator = getattr(estimator, "estimator", None)
    if wrapped_estimator is not None:
        return _accepts_raw_documents(wrapped_estimator)
    return hasattr(estimator, "build_analyzer")
