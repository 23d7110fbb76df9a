"""Multilabel classification by one binary fit of any model per label."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, logit
from workbench.core.estimator import ContributionRequest, FittedModel, ScoreType, TrainingLog, TrainingSet
from workbench.core.progress import Progress
from workbench.models.base import Model, RegularizationPath
from workbench.models.calibration import fit_and_calibrate

BINARY_CLASS_NAMES = ("negative", "positive")  # the classes of one label's binary problem


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOneVsRest(FittedModel, tag="tag-margins"):
    """One binary model per label, with margins as scores."""

    is_multilabel: ClassVar[bool] = True
    members: tuple[FittedModel | float, ...]  # a constant score, for a label that is constant in the training set

    @property
    def batch_size(self) -> int | None:
        return min((model.batch_size for model in self._fitted_members if model.batch_size), default=None)

    @property
    def _fitted_members(self) -> list[FittedModel]:
        return [member for member in self.members if isinstance(member, FittedModel)]

    def decision_function(self, X: Matrix) -> Array:
        return np.column_stack([_score_member(member, X) for member in self.members])

    def predict_classes(self, X: Matrix) -> Array:
        """Return an indicator matrix of shape (n_samples, n_labels)."""
        columns = [
            member.predict_classes(X) == 1 if isinstance(member, FittedModel) else np.full(X.shape[0], member > 0)
            for member in self.members
        ]
        return np.column_stack(columns)

    def implements_method(self, method_name: str) -> bool:
        if method_name != "get_feature_importances":
            return False
        return all(model.implements_method(method_name) for model in self._fitted_members)

    def compute_input_contributions(self, request: ContributionRequest) -> Array | None:
        contributions = np.zeros((request.X.shape[0], request.feature_sources.shape[1]))
        for member, weights in zip(self.members, request.output_weights.T, strict=True):
            row_indices = np.flatnonzero(weights)
            if not isinstance(member, FittedModel) or not len(row_indices):
                continue
            member_request = replace(request, X=request.X[row_indices], output_weights=weights[row_indices, None])
            member_contributions = member.uncalibrated_model.compute_input_contributions(member_request)
            if member_contributions is None:
                return None
            contributions[row_indices] += member_contributions
        return contributions

    def get_feature_importances(self, n_features: int) -> Array:
        importances = np.zeros((n_features, len(self.members)))
        for label_index, member in enumerate(self.members):
            if isinstance(member, FittedModel):
                member_importances = member.uncalibrated_model.get_feature_importances(n_features)
                if member_importances is not None:
                    importances[:, label_index] = member_importances
        return importances


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOneVsRestLogits(FittedOneVsRest, tag="tag-odds"):
    """One binary model per label, with logits as scores."""

    score_type: ClassVar[ScoreType] = "log-odds"


def _score_member(member: FittedModel | float, X: Matrix) -> Array:
    """Return the margins or logits of `member` for `X`, of shape (n_samples,)."""
    if not isinstance(member, FittedModel):
        return np.full(X.shape[0], member)
    scores = member.decision_function(X)
    return logit(scores) if member.score_type == "probability" else scores


def fit_model(model: Model, training_set: TrainingSet, progress: Progress) -> FittedModel:
    """Fit `model` on `training_set`, one-vs-rest if the task is multilabel."""
    if training_set.label_indicator is None:
        return model.fit(training_set, progress)
    return fit_one_vs_rest(model, training_set, training_set.label_indicator, progress)


def fit_one_vs_rest(
    model: Model, training_set: TrainingSet, label_indicator: Array, progress: Progress
) -> FittedOneVsRest:
    """Fit `model` on each column of `label_indicator`, which has shape (n_samples, n_labels)."""
    variable_labels = np.flatnonzero(label_indicator.any(axis=0) & ~label_indicator.all(axis=0)).tolist()
    binary_sets = {}
    for label_index in variable_labels:
        y = label_indicator[:, label_index].astype(np.int32)
        binary_sets[label_index] = replace(training_set, y=y, classes=BINARY_CLASS_NAMES, label_indicator=None)

    def build_path(binary_set: TrainingSet) -> RegularizationPath:
        return RegularizationPath([model], lambda _: binary_set)

    paths = [build_path(binary_set) for binary_set in binary_sets.values()]
    fit_functions = dict(zip(variable_labels, model.build_fit_functions(paths, progress.jobs), strict=True))

    def fit_label(label_index: int) -> FittedModel:
        return fit_and_calibrate(model, fit_functions[label_index], binary_sets[label_index], progress.create_child(1))

    fitted_models = progress.map_parallel(fit_label, variable_labels)
    members: list[FittedModel | float] = [math.inf if has_label else -math.inf for has_label in label_indicator[0]]
    for label_index, fitted_model in zip(variable_labels, fitted_models, strict=True):
        members[label_index] = fitted_model

    logs = (fitted_model.training_log for fitted_model in fitted_models)
    unconverged_log = next((log for log in logs if log.status != "converged"), TrainingLog())
    has_margins = any(fitted_model.score_type == "margin" for fitted_model in fitted_models)
    result_class = FittedOneVsRest if has_margins else FittedOneVsRestLogits
    training_log = TrainingLog(status=unconverged_log.status, message=unconverged_log.message)
    return result_class(members=tuple(members), training_log=training_log)
