"""Operations on a dataset without a run: summarizing it, evaluating its checks and downloading it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.dataset import Dataset
from workbench.core.expectations import Check
from workbench.core.options import Value
from workbench.core.progress import Progress
from workbench.core.target import EACH_CLASS_VS_REST, Target
from workbench.datasets.catalog import get_catalog_entry
from workbench.datasets.download import download_dataset
from workbench.experiments.config.config import Config
from workbench.experiments.config.expectations import filter_matching_configs
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.runner.default_split import apply_default_time
from workbench.experiments.runner.plan import resolve_data_defaults
from workbench.experiments.storage.dataset_cache import load_cached_dataset
from workbench.model_selection.split_input import build_split_input
from workbench.reporting.views.expectations import is_dataset_check, measure_check
from workbench.reporting.views.registry import build_table_or_empty


def summarize_experiment_data(experiment: Experiment, progress: Progress) -> DatasetSummary:
    """Return the dataset summary for the first config of `experiment`."""
    return summarize_config_data(experiment.get_configs()[0], experiment.view_options, progress)


def summarize_config_data(config: Config, view_options: Mapping[str, Value], progress: Progress) -> DatasetSummary:
    """Load the dataset of `config`, and return it with its target, split and feature options."""
    config = apply_default_time(config, load_cached_dataset(config.data, progress))
    dataset = load_cached_dataset(config.data, progress)
    config = replace(config, split=resolve_data_defaults(config, dataset, None).split)
    is_one_vs_rest = config.data.positive == EACH_CLASS_VS_REST and EACH_CLASS_VS_REST not in dataset.labels.classes
    target = Target.from_labels(dataset.labels, None if is_one_vs_rest else config.data.positive)
    return DatasetSummary(
        dataset=dataset,
        target=target,
        subset_indices=_compute_subset_indices(config, dataset, target),
        features=config.features,
        params=config.values,
        view_options=view_options,
        progress=progress,
    )


def evaluate_dataset_checks(experiment: Experiment, progress: Progress) -> tuple[Check, ...]:
    """Return the checks of `experiment` with those on dataset tables evaluated, so a stored run needs no dataset."""

    @cache
    def build_table(config: Config, table_name: str) -> pl.DataFrame:
        progress.report_stage(f"checking {table_name}")
        summary = summarize_config_data(config, experiment.view_options, progress)
        return build_table_or_empty(summary, table_name)

    def evaluate_check(check: Check) -> Check:
        if check.not_run or not is_dataset_check(check):
            return check
        distinct_configs = {
            (config.data, config.split, config.seed, config.features): config
            for config in filter_matching_configs(check, experiment.get_configs())
        }
        return measure_check(check, [build_table(config, check.table) for config in distinct_configs.values()])

    return tuple(map(evaluate_check, experiment.checks))


def fetch_dataset(name: str, progress: Progress) -> Path:
    """Download the catalog dataset `name`, verify its row count, and return its path."""
    entry = get_catalog_entry(name)

    def count_rows(path: Path) -> int:
        params = {**entry.defaults, "data.source": str(path), "data.format": entry.format}
        return len(Config.resolve(params).data.read(progress))

    return download_dataset(entry, count_rows, progress)


def _compute_subset_indices(config: Config, dataset: Dataset, target: Target) -> dict[str, Array]:
    """Return the row indices of `train` and `test` if one repeat has a single test set, and otherwise of `all`."""
    all_indices = np.arange(len(dataset))
    splitter = replace(config.split, repeats=1)
    if not splitter.is_out_of_sample or splitter.is_resampled:
        return {"all": all_indices}
    split_input = build_split_input(dataset, target, config.split)
    if not splitter.selects_test_rows:
        split_input = replace(split_input, row_indices=all_indices)
    indices = splitter.generate_splits(split_input, config.seed)[0]
    return {"train": indices.train, "test": indices.test}
