"""Fitting and evaluation of one pipeline on one fold."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from workbench.core.estimator import FittedModel, OutOfFoldScores, TrainingSet
from workbench.core.evaluation import Evaluation
from workbench.core.options import Value
from workbench.core.pipeline import REJECTED, DecisionRule, Pipeline
from workbench.core.progress import Progress
from workbench.core.target import compute_correct_mask
from workbench.core.task_type import TaskType
from workbench.experiments.runner.prior_correction import fit_prior_correction
from workbench.experiments.runner.rule_fitting import TaskFitter, fit_configured_rule
from workbench.experiments.runner.task import FitTask, FoldData
from workbench.models.base import FitFunction, Model
from workbench.models.calibration import fit_and_calibrate
from workbench.models.decision_rules.argmax import ArgmaxRule
from workbench.models.decision_rules.estimator_rule import EstimatorRule, predict_labels
from workbench.models.decision_rules.multilabel_threshold import MultilabelThresholdRule
from workbench.models.one_vs_rest import fit_model
from workbench.models.out_of_fold import compute_out_of_fold_scores, iter_fold_subsets
from workbench.models.score_only import make_serializable
from workbench.models.sklearn_adapter import SklearnEstimator


def fit_pipeline(
    task: FitTask, fold_data: FoldData, fit_function: FitFunction, fit_tasks: TaskFitter, progress: Progress
) -> Pipeline:
    """Tune and fit the model of `task` on `fold_data`, and fit its prior correction and decision rule."""
    model = task.config.model
    training_set = fold_data.training_set
    configured_options = model.get_option_values()
    if training_set.n_classes > 1:
        model = model.tune_hyperparameters(training_set, progress)
    decision_rule = _select_decision_rule(model, training_set)

    out_of_fold = OutOfFoldScores.create_empty()
    if model.time_budget is not None and not _is_single_class(training_set):
        n_test_rows = fold_data.transformed.X_test.shape[0]
        fitted_model, out_of_fold = model.fit_within_budget(training_set, progress, fold_data.search_id, n_test_rows)
    elif training_set.task_type is TaskType.MULTILABEL:
        fitted_model = fit_model(model, training_set, progress)
        # Thresholds are a form of rebalancing, so the baseline keeps the default ones.
        if model.supports_rebalancing and isinstance(decision_rule, MultilabelThresholdRule):
            out_of_fold = compute_out_of_fold_scores(
                lambda subset: fit_model(model, subset, progress),
                training_set,
                iter_fold_subsets(training_set),
                progress,
            )
    else:
        fitted_model = fit_and_calibrate(model, fit_function, training_set, progress)

    pipeline = Pipeline(
        encoder=fold_data.transformed.encoder,
        model=_record_tuned_options(fitted_model, model, configured_options),
        decision_rule=decision_rule,
        classes=fold_data.train_target.classes,
        class_counts=fold_data.class_counts,
        balanced_counts=fold_data.balanced_counts,
    )
    pipeline = replace(pipeline, decision_rule=decision_rule.fit(pipeline, training_set, out_of_fold))
    has_raw_probabilities = pipeline.has_probabilities and model.calibrate == "none"
    needs_correction = task.fits_prior_correction and pipeline.is_rebalanced and has_raw_probabilities
    if needs_correction and fitted_model.training_log.status != "diverged":
        pipeline = fit_prior_correction(pipeline, model, training_set, progress)
    tuned_task = replace(task, config=replace(task.config, model=model))
    return fit_configured_rule(tuned_task, pipeline, training_set, out_of_fold, fit_tasks, progress)


def _is_single_class(training_set: TrainingSet) -> bool:
    return training_set.n_classes < 2 and training_set.task_type is not TaskType.MULTILABEL


def _select_decision_rule(model: Model, training_set: TrainingSet) -> DecisionRule:
    """Return the unfitted default decision rule for `model` on `training_set`."""
    if isinstance(model, SklearnEstimator) and model.calibrate == "none" and not _is_single_class(training_set):
        return EstimatorRule()
    return MultilabelThresholdRule() if training_set.task_type is TaskType.MULTILABEL else ArgmaxRule()


def _record_tuned_options(
    fitted_model: FittedModel, tuned_model: Model, configured_options: Mapping[str, Value]
) -> FittedModel:
    """Return `fitted_model` with a `chosen_<option>` metric for each option that differs from `configured_options`."""
    tuned_options = {
        f"chosen_{name}": getattr(tuned_model, name)
        for name, value in tuned_model.get_option_values().items()
        if value != configured_options[name]
    }
    if not tuned_options:
        return fitted_model
    training_log = fitted_model.training_log
    training_log = replace(training_log, extra_metrics=training_log.extra_metrics | tuned_options)
    return replace(fitted_model, training_log=training_log)


def evaluate_pipeline(fold_data: FoldData, model: Model, pipeline: Pipeline, progress: Progress) -> Evaluation:
    """Return the scores of `pipeline` on the test rows of `fold_data`, with its training error."""
    if model.time_budget is not None:  # a cancelled search still has a result, so scoring ignores the cancellation
        progress = Progress(progress.jobs)
    train_error = _compute_train_error(fold_data, pipeline, progress)
    X_test = fold_data.transformed.X_test
    test_scores = pipeline.decision_function(X_test, progress)
    test_labels = None
    if isinstance(pipeline.decision_rule, EstimatorRule):
        test_labels = predict_labels(pipeline, X_test, test_scores)
    return Evaluation(
        pipeline=make_serializable(pipeline) if isinstance(model, SklearnEstimator) else pipeline,
        test_set=fold_data.transformed.test_set,
        target=fold_data.test_target,
        scores=test_scores,
        external_predictions=test_labels,
        n_train=len(fold_data.sample_weight),
        train_error=train_error,
        mean_nonzeros=fold_data.transformed.mean_nonzero_counts,
        bayes_bounds=fold_data.bayes_bounds,
    )


def _compute_train_error(fold_data: FoldData, pipeline: Pipeline, progress: Progress) -> float | None:
    """Return the weighted error rate of `pipeline` on at most `max_train_eval_rows` accepted training rows."""
    X = fold_data.transformed.X_train
    n_samples = len(fold_data.sample_weight)
    max_rows = pipeline.model.max_train_eval_rows
    indices = np.arange(n_samples)
    if max_rows and max_rows < n_samples:
        indices = np.sort(np.random.default_rng(0).permutation(n_samples)[:max_rows])
        X = X[indices]
    y_pred = predict_labels(pipeline, X, pipeline.decision_function(X, progress))
    if pipeline.decision_rule.can_reject:
        is_accepted = y_pred != REJECTED
        indices = indices[is_accepted]
        y_pred = y_pred[is_accepted]
        if not fold_data.sample_weight[indices].any():
            return None
    y_true = fold_data.train_target.take(indices).get_true_labels(y_pred)
    return float(np.average(~compute_correct_mask(y_true, y_pred), weights=fold_data.sample_weight[indices]))
