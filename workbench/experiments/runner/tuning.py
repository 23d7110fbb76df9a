"""Hyperparameter tuning by grid search inside the training set of a task."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched, product

from workbench.core.errors import WorkbenchError
from workbench.core.metric import METRICS, MetricInput
from workbench.core.progress import Progress
from workbench.experiments.config.config import Config
from workbench.experiments.config.decision import DecisionOptions
from workbench.experiments.config.keys import get_key_section
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import FitResult, Trial, get_scoring_metric
from workbench.experiments.runner.task import FitTask
from workbench.model_selection.split_input import build_split_input


def tune_hyperparameters(
    task: FitTask, fit_tasks: Callable[[Sequence[FitTask], Progress], list[FitResult]], progress: Progress
) -> tuple[FitTask, tuple[Trial, ...]]:
    """Return `task` with its best candidate as the config, and a trial for each candidate. The first wins a tie."""
    config = task.config
    splitter = config.split.build_inner_splitter(config.tune.folds, config.tune.holdout)
    split_input = build_split_input(task.dataset, task.target, config.split)
    splits = splitter.generate_splits(replace(split_input, row_indices=task.split_indices.train), config.seed)
    candidates = [replace(candidate, swept_params=config.swept_params) for candidate in config.candidates]
    metric = get_scoring_metric(config.values, task.target.positive_class)
    # Only a metric of labels depends on the rule, and candidates that reject different rows cannot be compared.
    uses_rule = METRICS[metric].input is MetricInput.LABELS and not config.decision.can_reject
    decision = config.decision if uses_rule else DecisionOptions()
    inner_tasks = [
        replace(task, number=number, config=replace(candidate, decision=decision), split_indices=indices)
        for number, (candidate, indices) in enumerate(product(candidates, splits))
    ]
    fits = sorted(fit_tasks(inner_tasks, progress), key=lambda fit: fit.number)

    scores = [_compute_score(candidate_fits, metric) for candidate_fits in batched(fits, len(splits), strict=True)]
    signed_scores = {
        index: round(METRICS[metric].sign * score, 12) for index, score in enumerate(scores) if score is not None
    }
    if not signed_scores:
        error_messages = (fit.message for fit in fits if not fit.evaluation_or_none)
        cause = next(error_messages, f"{metric} is undefined for all of them")
        raise WorkbenchError(f"tuning could not rank its candidates: {cause}")
    best_index = max(signed_scores, key=signed_scores.__getitem__)
    return replace(task, config=candidates[best_index]), _build_trials(config, scores, best_index)


def _compute_score(fits: Sequence[FitResult], metric: str) -> float | None:
    """Return `metric` over `fits`, or None if one of them failed."""
    if not all(fit.evaluation_or_none for fit in fits):
        return None
    return CrossValidationResult(fits).compute_score(metric)


def _build_trials(config: Config, scores: Sequence[float | None], best_index: int) -> tuple[Trial, ...]:
    candidate_values = [candidate.values for candidate in config.candidates]
    varying_keys = [
        key for key in str(config.tune.keys).split() if len({values.get(key) for values in candidate_values}) > 1
    ]
    trials = []
    for index, values in enumerate(candidate_values):
        tuned_values = {key: values.get(key) for key in varying_keys}
        params = {key: value for key, value in values.items() if get_key_section(key) in ("model", "features")}
        trials.append(Trial(tuned_values, scores[index], index == best_index, params))
    return tuple(trials)
