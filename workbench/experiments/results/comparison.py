"""Merging of several runs into one comparison run."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.core.dataset import Dataset
from workbench.core.display_names import CASE_KEY, describe_values
from workbench.core.errors import InputError
from workbench.core.options import Value
from workbench.experiments.results.cv_results import TUNED, CrossValidationResult, group_by_config
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run

_MAX_LABEL_KEYS = 3


def merge_runs(selections: Sequence[tuple[Run, int | None]]) -> Run:
    """Return one run with a case for each selected config, so that every view overlays them.

    Each selection is a run and the number of a fit whose config to take, or None for all of its configs.
    """
    run_results = [(run, result) for run, fit_number in selections for result in _select_results(run, fit_number)]
    if len(run_results) < 2:
        raise InputError("a comparison needs two runs, or two fits of one run, as in last:1 last:2")
    origin_by_fit: dict[FitResult, tuple[Run, FitResult]] = {}
    for label, (run, result) in zip(_build_labels(run_results), run_results, strict=True):
        for fit in result.fits:
            merged_fit = replace(fit, number=len(origin_by_fit) + 1, swept_params={CASE_KEY: label})
            origin_by_fit[merged_fit] = run, fit

    def load_dataset(merged_fit: FitResult) -> Dataset:
        original_run, original_fit = origin_by_fit[merged_fit]
        return original_run.load_dataset(original_fit)

    return Run(
        title=f"{len(run_results)} configs compared",
        experiment="",
        kind="comparison",
        fits=tuple(origin_by_fit),
        planned=len(origin_by_fit),
        swept_keys=(CASE_KEY,),
        view_options={"show": "compare roc summary"},
        load_dataset=load_dataset,
    )


def get_config_values(result: CrossValidationResult) -> dict[str, Value]:
    """Return the params of `result`, with the placeholder `TUNED` for each tuned key."""
    return {**result.first_fit.params, **dict.fromkeys(result.first_fit.best_params, TUNED)}


def _select_results(run: Run, fit_number: int | None) -> list[CrossValidationResult]:
    """Return the config of fit `fit_number`, or all configs if it is None. A leaderboard gives only its best one."""
    results = group_by_config(run.finished)
    if fit_number is not None:
        results = [result for result in results if any(fit.number == fit_number for fit in result.fits)]
    if not results:
        suffix = "" if fit_number is None else f" {fit_number}"
        raise InputError(f"run {run.id} has no finished fit{suffix}")
    return results[:1] if run.kind == "leaderboard" else results


def _build_labels(run_results: Sequence[tuple[Run, CrossValidationResult]]) -> list[str]:
    """Return a unique label for each config: from the keys that differ if they suffice, otherwise from its run."""
    config_values = [get_config_values(result) for _, result in run_results]
    common_keys = [key for key in config_values[0] if all(key in values for values in config_values)]
    differing_keys = [key for key in common_keys if len({values[key] for values in config_values}) > 1]
    label_keys = [key for key in differing_keys if key != "data.format"][:_MAX_LABEL_KEYS]
    labels = []
    for (run, _), values in zip(run_results, config_values, strict=True):
        if run.kind == "imported":
            labels.append(run.name or run.title)
        else:
            labels.append(run.name or describe_values({key: values[key] for key in label_keys}))
    if all(labels) and len(set(labels)) == len(labels):
        return labels

    numbered_labels = []
    for number, (run, result) in enumerate(run_results, 1):
        description = describe_values({"model.name": result.model_name, **result.swept_params})
        numbered_labels.append(f"{description} (#{number}, {run.name or run.id[-6:]})")
    return numbered_labels
