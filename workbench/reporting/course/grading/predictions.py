"""Grading of a student's predictions against the recipe's scores."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean

from workbench.core.display_names import describe_values
from workbench.core.errors import InputError
from workbench.core.expectations import Check
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.run import Run
from workbench.experiments.runner.import_predictions import PredictionCountError, build_imported_run
from workbench.experiments.runner.plan import POSITIVE_KEY
from workbench.reporting.course.grading.reference import GradedFile, ReferenceSolution, is_metric_check
from workbench.reporting.views.expectations import (
    evaluate_checks,
    get_check_stage,
    has_only_labels,
    restrict_check_to_imported,
)


def grade_predictions(path: Path, reference: ReferenceSolution) -> GradedFile:
    @cache
    def import_for_topic(topic: str | None) -> Run | InputError:
        try:
            return build_imported_run(path, reference.configs_by_topic[topic][0], reference.progress)[0]
        except InputError as error:
            return error

    if reference.experiment.get_configs()[0].split.repeats > 1:
        error = InputError("the recipe draws several test sets, which one file cannot match")
        return _grade_import_error(path, error, reference)
    imports = [import_for_topic(topic) for topic in reference.configs_by_topic]
    errors = [result for result in imports if isinstance(result, InputError)]
    if len(errors) == len(imports):
        return _grade_import_error(
            path, max(errors, key=lambda error: isinstance(error, PredictionCountError)), reference
        )
    topic = reference.infer_topic(path, lambda candidate: _compute_mismatch(import_for_topic(candidate)))
    run = import_for_topic(topic)
    if isinstance(run, InputError):
        return _grade_import_error(path, run, reference)

    details = f"see {path.name}"
    auc = CrossValidationResult(run.fits).compute_score("auc")
    if auc is not None and auc < 0.4:
        details += f", which runs the wrong way: turned round, its AUC is {1 - auc:.4f}"

    def evaluate_check(check: Check) -> Check | None:
        if get_check_stage(check) != "scores" and not is_metric_check(check, "n_test"):
            return None
        (result,) = evaluate_checks(replace(run, checks=(restrict_check_to_imported(check, run),)))
        return replace(result, details=details)

    # A file does not name its model, so it is graded as the config whose expected scores are nearest.
    configs = reference.configs_by_topic[topic]
    checks_by_config = {config: reference.evaluate_checks([config], evaluate_check) for config in configs}
    distances = {config: _compute_distance(checks_by_config[config].values()) for config in configs}
    nearest_config = min(configs, key=distances.__getitem__)
    description = f"predictions of {topic}" if topic else "predictions"
    if len(configs) > 1 and distances[nearest_config][0] < math.inf:
        config_name = describe_values(
            {key: value for key, value in nearest_config.swept_params.items() if key != POSITIVE_KEY}
        )
        description += f" by {config_name}, the nearest of {len(configs)} settings"
    return GradedFile(path, description, checks_by_config[nearest_config])


def _compute_mismatch(run: Run | InputError) -> float:
    """Return how badly the imported predictions in `run` fit its labels, which is infinite if the import failed."""
    if isinstance(run, InputError):
        return math.inf
    result = CrossValidationResult(run.fits)
    auc = result.compute_score("auc")
    if auc is None:
        return math.inf
    if has_only_labels(run):
        return 1 - (result.compute_score("precision") or 0)
    # Inverted scores are penalized, since a weak model of one topic can resemble an inverted model of another.
    return min(1 - auc, 4 * auc)


def _compute_distance(checks: Iterable[Check]) -> tuple[float, float]:
    """Return the failure rate and mean absolute error of the evaluated score `checks`, or infinities if none is."""
    score_checks = [check for check in checks if not check.not_run and get_check_stage(check) == "scores"]
    if not score_checks:
        return math.inf, math.inf
    return fmean(check.result == "fail" for check in score_checks), fmean(
        check.absolute_error for check in score_checks
    )


def _grade_import_error(path: Path, error: InputError, reference: ReferenceSolution) -> GradedFile:
    """Return a failed check if `error` is a wrong number of predictions, and otherwise raise InputError."""
    if not isinstance(error, PredictionCountError):
        raise InputError(f"{path.name} is neither svmlight nor a word list, and as predictions: {error.message}")
    count_check = Check(
        column="n_test", expected=error.expected_count, actual=error.actual_count, details=f"see {path.name}"
    )

    def evaluate_check(check: Check) -> Check | None:
        if is_metric_check(check, "n_test"):
            return replace(check, actual=count_check.actual, details=count_check.details)
        return replace(check, not_run="the test rows differ") if get_check_stage(check) == "scores" else None

    checks = reference.evaluate_checks(reference.experiment.get_configs(), evaluate_check)
    has_failure = any(check.result == "fail" for check in checks.values())
    return GradedFile(path, f"{error.actual_count:,} predictions", checks, [] if has_failure else [count_check])
