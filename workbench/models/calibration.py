"""Probability calibration of any model, fitted on its out-of-fold scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, log_softmax, logit
from workbench.core.errors import WorkbenchError
from workbench.core.estimator import FittedModel, OutOfFoldScores, ScoreType, TrainingSet
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.core.system.lazy_import import import_library
from workbench.models.base import FitFunction, Model
from workbench.models.majority import MajorityClassifier
from workbench.models.out_of_fold import compute_out_of_fold_scores, iter_fold_subsets
from workbench.models.solvers.linear import Problem
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.logistic import solve_logistic


@dataclass(frozen=True, eq=False)
class SigmoidCalibrator(Stored, tag="sigmoid"):
    """Platt scaling (Platt, 1999)."""

    slope: float
    intercept: float
    clip_bound: float  # replaces an infinite score

    @classmethod
    def fit(cls, scores: Array, is_positive: Array, sample_weight: Array, progress: Progress) -> SigmoidCalibrator:
        """Fit a logistic regression of `is_positive` on `scores`, with Platt's smoothed targets."""
        clip_bound = _compute_clip_bound(scores)
        scores = scores.clip(-clip_bound, clip_bound)
        n_positive = sample_weight[is_positive].sum()
        n_negative = sample_weight[~is_positive].sum()
        targets = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
        std = scores.std() or 1
        # A soft target is a positive and a negative copy of its row, weighted by the target and its complement.
        design = DesignMatrix(np.tile(scores / std, 2)[:, None], intercept=True, free_intercept=True)
        copy_weights = np.append(targets * sample_weight, (1 - targets) * sample_weight)
        problem = Problem(np.repeat([1, 0], len(scores)), copy_weights, C=1e6, max_iterations=100)
        coef, intercept = design.split_intercept(solve_logistic(design, problem, progress).coef)
        return cls(float(coef[0] / std), float(intercept), clip_bound)

    def compute_logits(self, scores: Array) -> Array:
        return np.asarray(self.slope * scores.clip(-self.clip_bound, self.clip_bound) + self.intercept)


@dataclass(frozen=True, eq=False)
class IsotonicCalibrator(Stored, tag="isotonic"):
    """An isotonic regression from scores to probabilities, stored as its breakpoints."""

    scores: Array
    probabilities: Array

    @classmethod
    def fit(cls, scores: Array, is_positive: Array, sample_weight: Array, progress: Progress) -> IsotonicCalibrator:
        """Fit an isotonic regression of `is_positive` on `scores`."""
        clip_bound = _compute_clip_bound(scores)
        regression = import_library("sklearn.isotonic").IsotonicRegression()
        regression.fit(scores.clip(-clip_bound, clip_bound), is_positive.astype(float), sample_weight)
        return cls(regression.X_thresholds_, regression.y_thresholds_.clip(0, 1))

    def compute_logits(self, scores: Array) -> Array:
        return logit(np.interp(scores, self.scores, self.probabilities))


def _compute_clip_bound(scores: Array) -> float:
    return float(2 * np.abs(scores[np.isfinite(scores)]).max(initial=1))


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedModel(FittedModel, tag="calibrated"):
    """A fitted model with one-vs-rest calibrators."""

    score_type: ClassVar[ScoreType] = "log-odds"
    base_model: FittedModel
    calibrators: tuple[SigmoidCalibrator | IsotonicCalibrator, ...]  # one per class, or one for the positive class

    @property
    def batch_size(self) -> int | None:
        return self.base_model.batch_size

    @property
    def uncalibrated_model(self) -> FittedModel:
        return self.base_model

    def decision_function(self, X: Matrix) -> Array:
        scores = _convert_to_one_vs_rest(self.base_model.decision_function(X), self.base_model.score_type)
        logits = np.column_stack(
            [calibrator.compute_logits(scores[:, index]) for index, calibrator in enumerate(self.calibrators)]
        )
        return np.asarray(logits[:, 0] if len(self.calibrators) == 1 else -np.logaddexp(0, -logits))


def compute_calibration_scores(model: Model, training_set: TrainingSet, progress: Progress) -> OutOfFoldScores:
    """Return the out-of-fold scores of `model` on `training_set`. Raise WorkbenchError unless they cover 2 classes."""
    out_of_fold = compute_out_of_fold_scores(
        lambda subset: model.fit(subset, progress.create_child()),
        training_set,
        iter_fold_subsets(training_set, keep_inner_folds=True),
        progress,
    )
    if len(np.unique(training_set.y[out_of_fold.indices])) < 2:
        raise WorkbenchError("model.calibrate needs 2 classes with at least 2 training rows each")
    return out_of_fold


def calibrate_model(
    model: Model, base_model: FittedModel, training_set: TrainingSet, progress: Progress
) -> CalibratedModel:
    """Return `base_model`, which is `model` fitted on `training_set`, calibrated as `model.calibrate` specifies."""
    out_of_fold = compute_calibration_scores(model, training_set, progress)
    calibrator_class = SigmoidCalibrator if model.calibrate == "sigmoid" else IsotonicCalibrator
    scores = _convert_to_one_vs_rest(out_of_fold.scores, base_model.score_type)
    y_true = training_set.y[out_of_fold.indices]
    sample_weight = training_set.sample_weight[out_of_fold.indices]
    calibrators = tuple(
        calibrator_class.fit(class_scores, y_true == class_index, sample_weight, progress.create_child())
        for class_index, class_scores in zip(training_set.scored_classes, scores.T, strict=True)
    )
    return CalibratedModel(base_model=base_model, calibrators=calibrators, training_log=base_model.training_log)


def _convert_to_one_vs_rest(scores: Array, score_type: ScoreType) -> Array:
    """Return `scores` with shape (n_samples, n_outputs), normalized so that each column is meaningful alone."""
    if scores.ndim == 1:
        return scores[:, None]
    return log_softmax(scores) if score_type == "log-odds" else scores


def fit_and_calibrate(
    model: Model, fit_function: FitFunction, training_set: TrainingSet, progress: Progress
) -> FittedModel:
    """Fit `model` with `fit_function`, and calibrate it if `model.calibrate` is set. A single class gets a constant."""
    if training_set.n_classes == 1:
        return MajorityClassifier().fit(training_set, progress)
    fitted_model = fit_function(model, training_set, progress)
    if model.calibrate == "none":
        return fitted_model
    return calibrate_model(model, fitted_model, training_set, progress)
