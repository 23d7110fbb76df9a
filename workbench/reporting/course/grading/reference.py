"""The recipe's own solution, against which a student's files are graded."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from workbench.core.arrays import Matrix, to_csr
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.expectations import Check
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.experiments.config.config import Config
from workbench.experiments.config.expectations import filter_matching_configs
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.runner.plan import POSITIVE_KEY, expand_positive_classes
from workbench.preprocessing.base import FitContext
from workbench.preprocessing.column_transformer import ColumnTransformer, fit_column_transformer
from workbench.reporting.dataset_summary import summarize_config_data


@dataclass(frozen=True)
class GradedFile:
    """The check results of one submitted file."""

    path: Path
    description: str  # how its content was interpreted
    checks: Mapping[int, Check]  # those that apply to it, by their index in the experiment
    comparisons: Sequence[Check] = ()  # additional checks of its content against the reference solution


@dataclass(frozen=True, eq=False)
class ReferenceSolution:
    """The labels, vocabulary and features that `experiment` computes from its dataset."""

    experiment: Experiment
    progress: Progress

    def __post_init__(self) -> None:
        sources = set(self.experiment.sources)
        if len(sources) > 1:
            raise InputError(
                f"say which of {format_truncated_list(sorted(sources))} the files are for, with --set", "data.source"
            )

    @cached_property
    def summary(self) -> DatasetSummary:
        return summarize_config_data(self.experiment.get_configs()[0], self.experiment.view_options, self.progress)

    @cached_property
    def configs_by_topic(self) -> dict[str | None, list[Config]]:
        """The experiment's configs, by their positive class."""
        configs: dict[str | None, list[Config]] = {}
        for base_config in self.experiment.get_configs():
            for config in expand_positive_classes(base_config, self.summary.dataset):
                target = Target.from_labels(self.summary.dataset.labels, config.data.positive)
                configs.setdefault(target.positive_class, []).append(config)
        return configs

    @cached_property
    def encoder(self) -> ColumnTransformer:
        train_indices = self.summary.train_indices
        input_requirements = self.experiment.get_configs()[0].model.input_requirements
        context = FitContext(input_requirements, self.progress, self.summary.target.take(train_indices))
        encoder, _ = fit_column_transformer(
            self.summary.dataset.take_columns(train_indices), self.summary.features, context
        )
        return encoder

    @cached_property
    def has_only_stem_features(self) -> bool:
        vocabularies = [encoder.vocabulary for _, encoder in self.summary.vocabularies]
        return len(vocabularies) == 1 and len(vocabularies[0]) == len(self.encoder.features)

    def compute_features(self, part: str) -> Matrix:
        return to_csr(self.encoder.transform(self.summary.dataset.take_columns(self.summary.subset_indices[part])))

    def infer_topic(self, path: Path, compute_mismatch: Callable[[str | None], float]) -> str | None:
        """Return the topic that `path` names, or else the one whose mismatch is far below that of any other."""
        name_words = re.findall(r"[^\W\d_]+", path.stem.casefold())
        candidates = list(self.configs_by_topic)
        candidates = [topic for topic in candidates if topic and topic.casefold() in name_words] or candidates
        if len(candidates) == 1:
            return candidates[0]
        mismatches = {topic: compute_mismatch(topic) for topic in candidates}
        best_topic, second_topic, *_ = sorted(candidates, key=mismatches.__getitem__)
        if mismatches[best_topic] < mismatches[second_topic] / 4:
            return best_topic
        choices = [topic or "none" for topic in candidates]
        hint = f"choose among {format_truncated_list(choices)}, as in --set {POSITIVE_KEY}={choices[0]}"
        raise InputError(f"{path.name} does not show which class it is about; {hint}", POSITIVE_KEY, choices)

    def evaluate_checks(
        self, configs: Sequence[Config], evaluate_check: Callable[[Check], Check | None]
    ) -> dict[int, Check]:
        """Return the results, by check index, for a file that was made under `configs`.

        `evaluate_check` returns None for a check that does not apply to that kind of file.
        """
        positive_classes = {None, *(config.data.positive for config in configs)}
        results = {}
        for index, check in enumerate(self.experiment.checks):
            result = None if check.not_run else evaluate_check(check)
            if result is None:
                continue
            if not filter_matching_configs(check, configs):
                difference = "setting" if check.where.get(POSITIVE_KEY) in positive_classes else "topic"
                result = replace(check, not_run=f"no file is for that {difference}")
            results[index] = result
        return results


def is_metric_check(check: Check, *columns: str) -> bool:
    return check.table == "metrics" and check.column in columns
