"""The fast proxy model of the audit, with the row sample and the splits on which it is evaluated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self

import numpy as np

from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import Column, NumericBlock
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.core.options import Value
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.experiments.config.config import Config
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import FitResult
from workbench.experiments.runner.path_fitting import fit_tasks
from workbench.experiments.runner.task import FitTask
from workbench.model_selection.base import TrainTestIndices
from workbench.model_selection.holdout import HoldoutSplitter
from workbench.model_selection.kfold import KFoldSplitter
from workbench.model_selection.split_input import build_split_input, get_group_codes

MIN_AUC_DROP = 0.05
MIN_Z_SCORE = 3
_MIN_ERROR_RATIO = 2.5

_MAX_ROWS = 12_000
_SAMPLE_BLOCK_SIZE = 100
_SMALL_DATASET_ROWS = 1_500
_MAX_BOOSTING_CLASSES = 3  # boosting builds one tree for each class
_MAX_LOGISTIC_CLASSES = 10
_FAST_PARAMS: dict[str, Value] = {
    "features.chars": "none",
    "features.embedding": "none",
    "features.ngrams": "1",
    "split.repeats": 1,
}


@dataclass(frozen=True)
class AucEstimate:
    """A mean AUC over splits, with its approximate standard error."""

    auc: float
    standard_error: float


def get_auc(score: AucEstimate | None) -> float | None:
    return score.auc if score else None


def is_large_drop(before: AucEstimate | None, after: AucEstimate | None, allow_halving: bool = True) -> bool:
    """Return whether `after` is significantly below `before`, and `1 - AUC` has grown by a factor of 2.5.

    If `allow_halving` is true, losing half of the AUC above 0.5 is an alternative to that factor.
    """
    if not (before and after):
        return False
    drop = before.auc - max(after.auc, 0.5)
    standard_error = np.hypot(before.standard_error, min(after.standard_error, 2 * before.standard_error))
    is_significant = drop > max(MIN_AUC_DROP, MIN_Z_SCORE * standard_error)
    has_more_errors = 1 - after.auc > _MIN_ERROR_RATIO * (1 - before.auc)
    is_halved = allow_halving and drop > (before.auc - 0.5) / 2
    return bool(is_significant and (has_more_errors or is_halved))


@dataclass(frozen=True, eq=False)
class ProxyModel:
    """A config with a fast model, and the sample of a dataset on which to cross-validate it."""

    config: Config
    dataset: Dataset
    target: Target
    row_indices: Array

    @classmethod
    def from_fit(cls, fit: FitResult, dataset: Dataset) -> Self:
        """Return a proxy with the data, split and feature options of `fit`."""
        omitted_prefixes = ("model.", "decision.", "tune.")
        params = {key: value for key, value in fit.params.items() if not key.startswith(omitted_prefixes)}
        positive_class = None
        if not fit.evaluation.target.is_multilabel:
            positive_class = str(params["data.positive"] or "") or None
        target = Target.from_labels(dataset.labels, positive_class)
        config = Config.resolve(params | _FAST_PARAMS | _select_model_params(dataset, target))
        row_indices = _sample_row_blocks(build_split_input(dataset, target, config.split).row_indices)
        return cls(config, dataset, target, row_indices)

    @cached_property
    def feature_names(self) -> frozenset[str]:
        return frozenset(name for column in self.dataset.columns for name in column.names)

    @cached_property
    def class_codes(self) -> Array:
        """The class index of each sampled row, or 0 if it has none."""
        return np.asarray(np.maximum(self.target.codes[self.row_indices], 0))

    def with_split_options(self, **options: Any) -> Self:
        return replace(self, config=replace(self.config, split=replace(self.config.split, **options)))

    def with_dataset_fields(self, **fields: Any) -> Self:
        return replace(self, dataset=replace(self.dataset, **fields))

    def select_features(self, names: frozenset[str]) -> Self:
        """Return a proxy with only the features `names`. Generate splits first, as more rows may become duplicates."""
        columns = [_select_subcolumns(column, names) for column in self.dataset.columns]
        return self.with_dataset_fields(columns=tuple(filter(None, columns)))

    def generate_splits(self, use_run_splitter: bool = False) -> list[TrainTestIndices]:
        """Split the sampled rows, or return [] if that is impossible.

        Random and time splits have similar training fractions, so that their scores are comparable.
        """
        run_splitter = self.config.split
        split_input = replace(build_split_input(self.dataset, self.target, run_splitter), row_indices=self.row_indices)
        if use_run_splitter:
            splitter = replace(run_splitter, train_size=None)
        elif run_splitter.time:
            splitter = HoldoutSplitter(test_size="33%")
        else:
            splitter = KFoldSplitter(folds=5 if len(self.row_indices) < _SMALL_DATASET_ROWS else 3)
        try:
            return splitter.generate_splits(split_input, self.config.seed)
        except InputError:  # for example, there are too few groups
            return []

    def compute_auc(self, progress: Progress, splits: Sequence[TrainTestIndices] | None = None) -> AucEstimate | None:
        """Fit on `splits`, by default those of `generate_splits`. Return the mean AUC, or None if it is undefined."""
        if splits is None:
            splits = self.generate_splits()
        if not splits:
            return None
        tasks = [FitTask(number, self.config, self.dataset, self.target, split) for number, split in enumerate(splits)]
        result = CrossValidationResult([fit for fit in fit_tasks(tasks, progress) if fit.evaluation_or_none])
        aucs = result.get_fit_scores("auc")
        if not aucs:
            return None
        auc = fmean(aucs)
        indicator_matrices = [evaluation.target.indicator_matrix for evaluation in result.evaluations]
        class_counts = np.sum([matrix.sum(axis=0) for matrix in indicator_matrices], axis=0)
        minority_count = min(class_counts.sum() - class_counts.max(), self._count_groups() / 2)
        return AucEstimate(auc, math.sqrt(max(auc * (1 - auc), 0.02) / max(2 * minority_count, 1)))

    def _count_groups(self) -> int:
        """Count the groups among the sampled rows. Without a group column, each row is a group."""
        group_codes = get_group_codes(self.dataset, self.config.split.group_pattern)
        if group_codes is None:
            return len(self.row_indices)
        return len(np.unique(group_codes[self.row_indices]))


def _select_model_params(dataset: Dataset, target: Target) -> dict[str, Value]:
    """Return the params of a fast model that can memorize rows, because that is how leakage inflates a score."""
    has_sparse_block = any(isinstance(column, NumericBlock) and is_sparse(column.values) for column in dataset.columns)
    if not (dataset.text_columns or has_sparse_block or target.is_multilabel):
        if len(target.classes) <= _MAX_BOOSTING_CLASSES and len(dataset) >= _SMALL_DATASET_ROWS:
            return {"model.name": "gradient-boosting", "model.trees": 25, "model.depth": 9, "model.eta": 0.4}
        return {"model.name": "random-forest", "model.trees": 20, "model.depth": 20, "model.min_leaf": 1}
    if len(target.classes) > _MAX_LOGISTIC_CLASSES:
        return {"model.name": "rocchio"}
    return {"model.name": "logistic", "model.C": 10}


def _sample_row_blocks(row_indices: Array) -> Array:
    """Sample contiguous blocks of `row_indices`, because dependent rows tend to be adjacent in a file."""
    block_indices = np.arange(len(row_indices)) // _SAMPLE_BLOCK_SIZE
    block_ranks = np.random.default_rng(0).permutation(block_indices[-1] + 1)
    return row_indices[block_ranks[block_indices] < _MAX_ROWS // _SAMPLE_BLOCK_SIZE]


def _select_subcolumns(column: Column, names: frozenset[str]) -> Column | None:
    """Return the part of `column` whose names are in `names`, or None if there is none."""
    indices = [index for index, name in enumerate(column.names) if name in names]
    if not indices:
        return None
    if isinstance(column, NumericBlock) and len(indices) < len(column.names):
        return NumericBlock(tuple(column.names[index] for index in indices), column.values[:, indices])
    return column
