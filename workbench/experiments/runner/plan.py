"""Expansion of configs into fit tasks. Invalid input is rejected here, before any fit starts."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from workbench.core.arrays import group_by
from workbench.core.columns import Role
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.issues import RunWarning
from workbench.core.progress import Progress
from workbench.core.system.limits import FIT_LIMIT
from workbench.core.target import EACH_CLASS_VS_REST, Target
from workbench.datasets.catalog import catalog
from workbench.datasets.frame_registry import is_frame_source
from workbench.datasets.in_memory.passthrough import get_excluded_columns
from workbench.experiments.config.config import Config
from workbench.experiments.results.data_quality import check_class_imbalance, check_data_quality
from workbench.experiments.runner.default_split import apply_default_time, describe_autocorrelation
from workbench.experiments.runner.rule_validation import check_rule_compatibility, validate_rule
from workbench.experiments.runner.task import FeatureCache, FitTask
from workbench.experiments.storage.dataset_cache import get_source_size_bytes, load_cached_dataset
from workbench.model_selection.base import Splitter, TrainTestIndices
from workbench.model_selection.description import describe_splits
from workbench.model_selection.kfold import KFoldSplitter
from workbench.model_selection.predefined import PredefinedSplitter
from workbench.model_selection.split_input import build_split_input
from workbench.preprocessing.resampling import Rebalancing

POSITIVE_KEY = "data.positive"
_SMALL_FILE_BYTES = 50e6


@dataclass(frozen=True)
class Plan:
    """The tasks of a run, with the warnings about their data and splits."""

    tasks: list[FitTask]
    notes: tuple[RunWarning, ...]
    feature_cache: FeatureCache = field(default_factory=FeatureCache)
    skipped: Mapping[str, str] = field(default_factory=dict)  # the reason for each skipped model


def build_plan(configs: Sequence[Config], progress: Progress, skip_incompatible: bool = False) -> Plan:
    """Load the data of `configs`, and return one task for each config and split.

    A model that is incompatible with its data raises InputError, or is omitted if `skip_incompatible` is true.
    """
    tasks = _build_tasks(configs, progress)
    tasks_by_size = sorted(tasks, key=lambda task: len(task.split_indices.train))
    for task in {(task.target, task.config.decision): task for task in tasks_by_size}.values():
        validate_rule(task)
    warning_by_text = {warning.text: warning for warning in _collect_warnings(tasks)}
    plan = Plan(tasks, tuple(warning_by_text.values()))
    reasons: dict[tuple[Dataset, str], str] = {}
    for task, reason in _find_incompatibilities(plan, progress):
        model_name = task.config.model.name
        if not skip_incompatible:
            raise InputError(f"{model_name} is incompatible with {task.dataset.name}: {reason}", "model.name")
        reasons[task.dataset, model_name] = reason
    if not reasons:
        return plan
    skipped = {model_name: reason for (_, model_name), reason in reasons.items()}
    return replace(plan, tasks=_drop_incompatible_models(tasks, reasons), skipped=skipped)


def select_datasets_to_store(tasks: Sequence[FitTask]) -> Iterator[Dataset]:
    """Yield the datasets to copy into the run directory, so that the run stays usable without its source files.

    These are frames, corrected datasets, small user files, and files that prediction needs for a refit.
    """
    for task in {(task.dataset, task.config.split): task for task in tasks}.values():
        reader = task.config.data
        is_small_user_file = reader.source not in catalog() and get_source_size_bytes(reader) < _SMALL_FILE_BYTES
        has_frame = is_frame_source(reader.source) or is_frame_source(str(task.config.values.get("data.test")))
        needs_file_copy = reader.get_paths() and (is_small_user_file or task.config.split.is_resampled)
        if has_frame or reader.corrections or needs_file_copy:
            yield task.dataset


def resolve_data_defaults(config: Config, dataset: Dataset, positive_class: str | None) -> Config:
    """Return `config` with `positive_class`, and with explicit values for the options that depend on `dataset`."""
    reader = replace(config.data.resolve_defaults(dataset), positive=positive_class)
    splitter = config.split
    has_unlabeled_test_file = dataset.is_test is None and config.values.get("data.test")
    if isinstance(splitter, PredefinedSplitter) and has_unlabeled_test_file:
        splitter = KFoldSplitter.from_options("split", splitter.get_option_values())
    if dataset.groups and not splitter.group:
        splitter = replace(splitter, group=dataset.groups.name)
    candidates = tuple(replace(candidate, data=reader, split=splitter) for candidate in config.candidates)
    return replace(config, data=reader, split=splitter, candidates=candidates)


def expand_positive_classes(config: Config, dataset: Dataset) -> Iterator[Config]:
    """Yield a one-vs-rest config for each class of `dataset` if `config` requests that, and otherwise `config`."""
    labels = dataset.labels
    if config.data.positive != EACH_CLASS_VS_REST or EACH_CLASS_VS_REST in labels.classes:
        yield config
        return
    is_usable = labels.get_class_counts() > 0
    if isinstance(config.split, PredefinedSplitter) and dataset.is_test is not None:
        is_usable = (labels.get_class_counts(dataset.is_test) > 0) & (labels.get_class_counts(~dataset.is_test) > 0)
    for index in np.flatnonzero(is_usable):
        class_name = labels.classes[index]
        swept_params = {**config.swept_params, POSITIVE_KEY: class_name}
        yield replace(resolve_data_defaults(config, dataset, class_name), swept_params=swept_params)


def _build_tasks(configs: Sequence[Config], progress: Progress) -> list[FitTask]:
    @cache
    def generate_splits(dataset: Dataset, target: Target, splitter: Splitter, seed: int) -> list[TrainTestIndices]:
        FIT_LIMIT.enforce(splitter.repeats, "the split has at least", "split.repeats")
        return splitter.generate_splits(build_split_input(dataset, target, splitter), seed)

    build_target = cache(Target.from_labels)
    load_dataset = cache(partial(load_cached_dataset, progress=progress))
    tasks: list[FitTask] = []
    for requested_config in configs:
        base_config = apply_default_time(requested_config, load_dataset(requested_config.data))
        dataset = load_dataset(base_config.data)
        for config in expand_positive_classes(base_config, dataset):
            target = build_target(dataset.labels, config.data.positive)
            config = resolve_data_defaults(config, dataset, target.positive_class or config.data.positive)
            _validate_config(config, target)
            splits = generate_splits(dataset, target, config.split, config.seed)
            FIT_LIMIT.enforce(len(tasks) + len(splits), "the experiment has at least")
            for indices in splits:
                tasks.append(FitTask(len(tasks) + 1, config, dataset, target, indices))
    return tasks


def _validate_config(config: Config, target: Target) -> None:
    rebalancing = config.features[Rebalancing]
    if target.is_multilabel and rebalancing != Rebalancing():
        key = "features.oversample" if rebalancing.oversample else "features.class_weights"
        raise InputError("does not apply to multilabel tasks, which tune a threshold for each label", key)
    for candidate in config.candidates:
        if candidate.model.time_budget is not None:
            message = f"`{candidate.model.name}` runs its own search within a time budget, so it cannot be tuned"
            raise InputError(message, "tune.keys")


def _drop_incompatible_models(tasks: Sequence[FitTask], incompatible: Container[tuple[Dataset, str]]) -> list[FitTask]:
    """Remove the tasks and candidates whose dataset and model name are in `incompatible`, and renumber the tasks."""
    remaining_tasks: list[FitTask] = []
    for task in tasks:
        compatible_configs = tuple(
            config for config in task.config.all_candidates if (task.dataset, config.model.name) not in incompatible
        )
        if compatible_configs:
            candidates = compatible_configs if task.config.candidates else ()
            config = replace(compatible_configs[0], swept_params=task.config.swept_params, candidates=candidates)
            remaining_tasks.append(replace(task, number=len(remaining_tasks) + 1, config=config))
    return remaining_tasks


def _collect_warnings(tasks: Sequence[FitTask]) -> Iterator[RunWarning]:
    """Yield the warnings about the datasets, splits and targets of `tasks`, possibly with duplicates."""
    for task in {task.dataset: task for task in tasks}.values():
        yield from check_data_quality(task.dataset, task.config.values)

    for split_tasks in group_by(tasks, lambda task: (task.dataset, task.config.split, task.target)).values():
        config = split_tasks[0].config
        dataset = split_tasks[0].dataset
        is_group_inferred = Role.GROUP not in dict(config.data.roles)
        splits = [task.split_indices for task in split_tasks]
        yield from describe_splits(dataset, config.split, splits, is_group_inferred)
        yield from describe_autocorrelation(config, dataset)

    for dataset in dict.fromkeys(task.dataset for task in tasks if task.config.model.input_requirements.passthrough):
        excluded_names = get_excluded_columns(dataset)
        if excluded_names:
            hint = "to pass a column, name it in data.numeric, data.categorical or data.text"
            yield RunWarning(f"A Pipeline is not given {format_truncated_list(excluded_names)}; {hint}.")

    tasks_by_target = group_by(tasks, lambda task: task.target)
    for target, target_tasks in tasks_by_target.items():
        unlabeled_count = int((target.codes < 0).sum())
        if unlabeled_count:
            row_unit = target_tasks[-1].dataset.row_unit
            yield RunWarning(f"{unlabeled_count:,} {row_unit} have no topic, and are dropped from the multiclass task.")

    for task in tasks:
        yield from map(RunWarning, task.split_indices.notes)

    # With a single target, the warning applies to the whole run and names no fits.
    fit_numbers_by_target: dict[Target, Sequence[int]] = dict.fromkeys(tasks_by_target, ())
    if len(tasks_by_target) > 1:
        for target, target_tasks in tasks_by_target.items():
            fit_numbers_by_target[target] = [task.number for task in target_tasks]
    yield from check_class_imbalance(fit_numbers_by_target, tasks[0].config.values)


def _find_incompatibilities(plan: Plan, progress: Progress) -> Iterator[tuple[FitTask, str]]:
    """Check each model against its largest training set, and yield the task and the reason if it is incompatible."""
    largest_tasks = {}
    for task in sorted(plan.tasks, key=lambda task: len(task.split_indices.train)):
        for config in task.config.all_candidates:
            key = (task.dataset, len(task.target.classes), config.features, config.model, config.decision)
            largest_tasks[key] = replace(task, config=config) if task.config.candidates else task
    for task in largest_tasks.values():
        progress.report_stage("building features")
        training_set = plan.feature_cache.get_fold_data(task, progress).training_set
        try:
            reason = task.config.model.check_compatibility(task.dataset, task.target, training_set)
        except InputError as error:
            reason = error.message
        reason = reason or check_rule_compatibility(task.config)
        if reason:
            yield task, reason
