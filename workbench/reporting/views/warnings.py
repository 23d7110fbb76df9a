"""Warnings about the validity of a run's results."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from workbench.core.arrays import group_by
from workbench.core.errors import format_truncated_list
from workbench.core.issues import RunWarning
from workbench.core.metric import METRICS
from workbench.core.options import format_value
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import group_by_config
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.fit import IMPORTED, FitResult
from workbench.experiments.results.ranking import group_competitors
from workbench.experiments.results.run import Run
from workbench.reporting.views.audit_messages import build_audit_warnings
from workbench.reporting.views.expectations import describe_check_failures
from workbench.reporting.views.pages import get_fit_numbers

_MIN_UNIQUE_TEST_ROWS = 20  # for an accuracy without duplicates to be meaningful
_MIN_CONSTANT_PREDICTIONS = 10  # for identical predictions to be unlikely by chance
_MIN_BOUNDARY_ADVANTAGE = 0.001  # by which a grid's boundary value must outscore every other value


def collect_warnings(source: Run | DatasetSummary) -> list[RunWarning]:
    """Return the distinct warnings for the run or dataset summary `source`, most important first."""
    if isinstance(source, DatasetSummary):
        return source.warnings
    run = source
    all_warnings = [
        *_check_completion(run),
        *map(RunWarning, describe_check_failures(run)),
        *build_audit_warnings(run),
        *_check_inverted_scores(run),
        *_check_rule_targets(run),
        *_check_constant_predictions(run),
        *_check_duplicate_leakage(run),
        *run.notes,
        *_check_unseen_classes(run),
        *_check_unseen_categories(run),
    ]
    if run.status == "done":
        all_warnings += _check_sweep(run)
    return list({warning.text: warning for warning in all_warnings}.values())


def get_warning_messages(source: Run | DatasetSummary) -> list[str]:
    """Return the warnings for `source` as strings."""
    return [str(warning) for warning in collect_warnings(source)]


def _format_fit_list(fits: Sequence[FitResult]) -> str:
    """Return a phrase such as `Fits 1, 2 (knn)`. It names the models only if the model is swept."""
    noun = "Fits" if len(fits) > 1 else "Fit"
    text = f"{noun} {format_truncated_list(fit.number for fit in fits)}"
    model_names = dict.fromkeys(fit.model_name for fit in fits if "model.name" in fit.swept_params)
    return f"{text} ({format_truncated_list(model_names, 3)})" if model_names else text


def _check_completion(run: Run) -> Iterator[RunWarning]:
    """Yield warnings for an incomplete run, solver messages, and fits that failed or did not converge."""
    if run.status in ("cancelled", "interrupted"):
        progress = f"{run.status.capitalize()} after {len(run.finished)} of {run.planned or 'its'} fits"
        yield RunWarning(f"{progress}; R in the app, or `workbench runs resume {run.id}`, completes it.")
    messages = (fit.message for fit in run.fits if fit.status == "converged" and fit.message)
    yield from map(RunWarning, dict.fromkeys(messages))
    unconverged_fits = [fit for fit in run.fits if fit.status in ("failed", "diverged", "limit")]
    for (status, message), fits in group_by(unconverged_fits, lambda fit: (fit.status, fit.message)).items():
        suggested_options = fits[0].training_log.suggested_options
        max_iterations = fits[0].params.get("model.iterations")
        if not suggested_options and status == "limit" and isinstance(max_iterations, int):
            suggested_options = {"model.iterations": str(10 * max_iterations)}
        problem = "did not converge" if status == "limit" else status
        fit_numbers = get_fit_numbers(fit for fit in fits if fit.evaluation_or_none)
        yield RunWarning(f"{_format_fit_list(fits)} {problem}: {message}.", suggested_options, fit_numbers=fit_numbers)


def _check_inverted_scores(run: Run) -> Iterator[RunWarning]:
    """Yield a warning for imported scores whose AUC is below 0.5 by more than sampling error."""
    for cv_result in group_by_config(fit for fit in run.finished if fit.model_name == IMPORTED):
        y_true = np.concatenate([fit.evaluation.y_true for fit in cv_result.fits])
        min_class_count = min(np.unique_counts(y_true).counts)
        tolerance = min(0.2, max(0.05, 0.6 / math.sqrt(min_class_count)))
        auc = cv_result.compute_score("auc")
        if auc is None or auc >= 0.5 - tolerance:
            continue
        hint = "The columns may be assigned to the wrong classes."
        positive = cv_result.first_fit.positive
        if positive:
            negative = cv_result.first_fit.evaluation.target.classes[0]
            hint = (
                f"If they are scores for '{negative}', not '{positive}', name the column p_{negative} or negate them."
            )
        yield RunWarning(f"The imported scores are inverted: AUC is {auc:.2f}, where chance is 0.5. {hint}")


def _check_rule_targets(run: Run) -> Iterator[RunWarning]:
    """Yield a warning for each config in which a fit's decision rule missed its target."""
    for cv_result in group_by_config(run.finished):
        fits = [fit for fit in cv_result.fits if fit.evaluation.pipeline.decision_rule.warning]
        if fits:
            prefix = f"{_format_fit_list(fits)}: " if len(run.fits) > 1 else ""
            message = f"{prefix}{fits[0].evaluation.pipeline.decision_rule.warning}"
            yield RunWarning(message, fit_numbers=get_fit_numbers(fits))


def _check_constant_predictions(run: Run) -> Iterator[RunWarning]:
    """Yield a warning for the fits that predicted one class for a test set with several classes."""
    fits = [
        fit
        for fit in run.finished
        if fit.model_name != "majority"
        and fit.evaluation.target.task_type is not TaskType.MULTILABEL
        and not fit.evaluation.is_rejected.any()
        and np.ptp(fit.evaluation.y_pred) == 0
        and np.ptp(fit.evaluation.y_true) > 0
    ]
    if not fits or len(fits[0].evaluation.y_pred) < _MIN_CONSTANT_PREDICTIONS:
        return
    class_names = dict.fromkeys(f"'{fit.evaluation.target.classes[fit.evaluation.y_pred[0]]}'" for fit in fits)
    is_rebalanced = fits[0].params["features.class_weights"] or fits[0].params["features.oversample"]
    suggested_options = {} if is_rebalanced else {"features.class_weights": "true"}
    message = (
        f"{_format_fit_list(fits)} predicted one class for every test row: {format_truncated_list(class_names, 2)}."
    )
    yield RunWarning(message, suggested_options, fit_numbers=get_fit_numbers(fits))


def _check_duplicate_leakage(run: Run) -> Iterator[RunWarning]:
    """Yield a warning for the first config whose accuracy is inflated by test rows that duplicate training rows."""
    # Duplicates are expected in synthetic data.
    fits = [fit for fit in run.finished if not fit.is_synthetic and fit.split.is_out_of_sample]
    for cv_result in group_by_config(fits):
        evaluations = [fit.evaluation for fit in cv_result.first_repeat_fits]
        is_accepted = ~np.concatenate([evaluation.is_rejected for evaluation in evaluations])
        is_duplicate = np.concatenate([evaluation.test_set.is_train_duplicate for evaluation in evaluations])
        is_duplicate = is_duplicate[is_accepted]
        unique_count = (~is_duplicate).sum()
        if not is_duplicate.any() or unique_count < _MIN_UNIQUE_TEST_ROWS:
            continue
        is_correct = np.concatenate([evaluation.is_correct for evaluation in evaluations])[is_accepted]
        accuracy = is_correct.mean()
        unique_accuracy = is_correct[~is_duplicate].mean()
        standard_error = np.sqrt(accuracy * (1 - accuracy) * (1 / unique_count - 1 / len(is_duplicate)))
        min_difference = 0.01 if evaluations[0].test_set.has_significant_duplicates else 0.05
        if accuracy - unique_accuracy > max(min_difference, 2 * standard_error):
            dataset_phrase = f" of {cv_result.first_fit.dataset_title}" if "data.source" in run.swept_keys else ""
            message = (
                f"{is_duplicate.sum():,} test rows{dataset_phrase} have a duplicate in the training set; "
                f"accuracy is {accuracy:.3f} with them and {unique_accuracy:.3f} without."
            )
            split_options = {} if cv_result.first_fit.split.selects_test_rows else {"split.kind": "kfold"}
            yield RunWarning(message, split_options | {"split.group_copies": "true"})
            return


def _check_unseen_classes(run: Run) -> Iterator[RunWarning]:
    """Yield a warning for the classes that occur in a fit's test set but not in its training set."""
    class_names = dict.fromkeys(
        fit.evaluation.target.classes[class_index]
        for fit in run.finished
        for class_index in np.flatnonzero(fit.evaluation.pipeline.class_counts == 0)
        if fit.evaluation.target.indicator_matrix[:, [class_index]].nnz
    )
    if class_names:
        yield RunWarning(
            f"Some fits had no training row of {format_truncated_list(class_names)}, and so can never predict it."
        )


def _check_unseen_categories(run: Run) -> Iterator[RunWarning]:
    """Yield a warning for the first config's test rows whose categories do not occur in training."""
    if not run.finished:
        return
    count_by_column: Counter[str] = Counter()
    for fit in group_by_config(run.finished)[0].first_repeat_fits:
        count_by_column.update(fit.evaluation.test_set.unseen_category_counts)
    if count_by_column:
        counts = format_truncated_list([f"{count:,} in '{name}'" for name, count in count_by_column.items()])
        yield RunWarning(f"Test rows with a category unseen in training, taken as missing: {counts}.", view="errors")


def _check_sweep(run: Run) -> Iterator[RunWarning]:
    """Yield warnings for selection bias, and for swept or tuned keys whose best value is on the grid's boundary."""
    keys = [key for key in run.swept_keys if key.startswith(("model.", "features.")) and key != "model.name"]
    candidate_counts = [
        len(candidates)
        for competitors in group_competitors(run, split_cases=True)
        for candidates in group_by(competitors, lambda cv_result: cv_result.get_swept_values(["model.name"])).values()
    ]
    candidate_count = max(candidate_counts, default=0)
    if candidate_count > 1:
        message = f"{candidate_count} configs were compared on the test rows, so the best score has selection bias."
        yield RunWarning(message, {"tune.keys": " ".join(keys)}, "sweep")
    for key in keys:
        yield from _check_grid_boundary(key, _get_sweep_curves(run, key))
    for key in dict.fromkeys(key for fit in run.finished for key in fit.best_params):
        curves = [_get_tuning_curve(fit, key) for fit in run.finished if key in fit.best_params]
        yield from _check_grid_boundary(key, curves)


def _get_sweep_curves(run: Run, key: str) -> list[dict[object, float]]:
    """Return the signed score by value of `key`, for each combination of the other swept keys."""
    other_keys = [other_key for other_key in run.swept_keys if other_key != key]
    groups = group_by(group_by_config(run.finished), lambda cv_result: cv_result.get_swept_values(other_keys))
    return [
        {
            cv_result.swept_params[key]: cv_result.compute_signed_score(cv_result.first_fit.scoring)
            for cv_result in cv_results
        }
        for cv_results in groups.values()
    ]


def _get_tuning_curve(fit: FitResult, key: str) -> dict[object, float]:
    """Return the best signed validation score among the trials of `fit` for each value of `key`."""
    sign = METRICS[fit.scoring].sign
    curve: dict[object, float] = {}
    for trial in fit.trials:
        if trial.score is not None:
            value = trial.values[key]
            curve[value] = max(sign * trial.score, curve.get(value, -math.inf))
    return curve


def _check_grid_boundary(key: str, curves: Sequence[dict[object, float]]) -> Iterator[RunWarning]:
    """Yield a warning if most `curves` peak at the first or last value of `key`, since the optimum may lie beyond."""
    boundary_optima = [optimum for curve in curves for optimum in _find_boundary_optima(curve)]
    if len(boundary_optima) > len(curves) / 2:
        best_value, extended_grid = boundary_optima[0]
        message = f"The best {key}, {format_value(best_value)}, is at the edge of the values tried."
        yield RunWarning(message, {key: ", ".join(f"{value:g}" for value in extended_grid)}, "sweep")


def _find_boundary_optima(curve: dict[object, float]) -> Iterator[tuple[float, list[float]]]:
    """Yield a boundary value of `curve` that clearly outscores all others, with the grid extended one step past it."""
    values = sorted(value for value in curve if isinstance(value, int | float) and not isinstance(value, bool))
    if len(values) <= 2:
        return
    for boundary, neighbor in ((values[0], values[1]), (values[-1], values[-2])):
        is_geometric = neighbor and isinstance(boundary, float)
        next_value = boundary * boundary / neighbor if is_geometric else 2 * boundary - neighbor
        other_scores = [curve[value] for value in values if value != boundary]
        if next_value > 0 and all(curve[boundary] > score + _MIN_BOUNDARY_ADVANTAGE for score in other_scores):
            yield boundary, sorted([*values, next_value])
