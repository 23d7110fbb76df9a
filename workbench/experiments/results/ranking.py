"""Grouping of the configs whose scores are comparable, and selection of the best one."""

from workbench.core.arrays import group_by
from workbench.core.display_names import CASE_KEY
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config, rank_by_metric
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run

TASK_KEYS = ("data.source", "data.positive")


def group_by_task(run: Run) -> list[list[CrossValidationResult]]:
    """Group the finished configs of `run` by what they predict: the dataset, label column and positive class."""

    def get_task_key(result: CrossValidationResult) -> object:
        return (
            result.get_swept_values((*TASK_KEYS, "data.label")),
            result.first_fit.dataset_title,
            result.first_fit.positive,
        )

    return list(group_by(group_by_config(run.finished), get_task_key).values())


def group_competitors(run: Run, split_cases: bool = False) -> list[list[CrossValidationResult]]:
    """Group the finished configs of `run` that have the same task and differ only in `model.` and `features.` keys.

    Configs of different cases compete with each other unless `split_cases` is true.
    """
    fixed_keys = [key for key in run.swept_keys if not key.startswith(("model.", "features."))]
    if not split_cases:
        fixed_keys = [key for key in fixed_keys if key != CASE_KEY]
    groups = [
        competitors
        for task_results in group_by_task(run)
        for competitors in group_by(task_results, lambda result: result.get_swept_values(fixed_keys)).values()
    ]
    position_by_fit = {fit: position for position, fit in enumerate(run.finished)}
    return sorted(groups, key=lambda competitors: position_by_fit[competitors[0].first_fit])


def select_best_fit(run: Run) -> FitResult:
    """Return the first fit of the best config for the first task of `run`, which must have a finished fit."""
    return rank_by_metric(group_by_task(run)[0])[0].first_fit
