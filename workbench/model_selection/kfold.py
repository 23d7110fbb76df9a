"""K-fold cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from workbench.core.arrays import Array
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import option
from workbench.model_selection.base import SplitInput, Splitter, TrainTestIndices
from workbench.model_selection.time_series import split_time_series

_MAX_BALANCED_GROUPS = 5_000


@dataclass(frozen=True, kw_only=True)
class KFoldSplitter(Splitter):
    """K-fold cross-validation: each fold is tested by a model trained on the other folds, or on the earlier ones."""

    name: ClassVar[str] = "kfold"
    implied_by_keys: ClassVar[tuple[str, ...]] = ("split.folds",)
    folds: int = option(5, "The number of cross-validation folds.", at_least=2)

    @property
    def is_resampled(self) -> bool:
        return True

    @property
    def test_set_description(self) -> str:
        return f"{self.folds} folds"

    def split_rows(self, split_input: SplitInput, rng: np.random.Generator) -> Iterator[TrainTestIndices]:
        if split_input.times is not None:
            row_count = len(split_input.row_indices)
            boundaries = [row_count * fold // (self.folds + 1) for fold in range(1, self.folds + 1)]
            yield from split_time_series(split_input, boundaries, rng)
            return

        row_indices = rng.permutation(split_input.row_indices)
        class_sizes = np.bincount(split_input.strata[row_indices], minlength=len(split_input.classes))
        fold_count = self._resolve_fold_count(split_input, class_sizes)
        notes = tuple(self._describe_limitations(split_input.classes, class_sizes, fold_count))
        if self.stratify:
            row_indices = row_indices[np.argsort(split_input.strata[row_indices], kind="stable")]
        if split_input.groups is None:
            fold_indices = np.arange(len(row_indices)) % fold_count
        else:
            strata = split_input.strata[row_indices] if self.stratify else np.zeros(len(row_indices), int)
            fold_indices = _assign_groups_to_folds(split_input.groups[row_indices], strata, fold_count)
        for fold_index in range(fold_count):
            is_test = fold_indices == fold_index
            yield TrainTestIndices(row_indices[~is_test], row_indices[is_test], fold=fold_index + 1, notes=notes)

    def _resolve_fold_count(self, split_input: SplitInput, class_sizes: Array) -> int:
        """Return `folds`, reduced to the number of rows or groups and, if stratified, to the largest class size."""
        if split_input.groups is None:
            unit_count = len(split_input.row_indices)
        else:
            unit_count = len(np.unique(split_input.groups[split_input.row_indices]))
        if unit_count < 2:
            raise InputError("cross-validation needs at least 2 rows or groups; use none", "split.kind")
        fold_count = min(self.folds, unit_count)
        if self.stratify:
            fold_count = min(fold_count, max(int(class_sizes.max()), 2))
        return fold_count

    def _describe_limitations(self, classes: tuple[str, ...], class_sizes: Array, fold_count: int) -> Iterator[str]:
        """Yield a note if `fold_count` is less than `folds`, and one if a class has fewer rows than folds."""
        if fold_count < self.folds:
            yield f"The data is too small for {self.folds} folds; {fold_count} were used."
        rare_classes = [
            f"{name} ({size})" for name, size in zip(classes, class_sizes, strict=True) if 0 < size < fold_count
        ]
        if self.stratify and rare_classes:
            yield f"Some of the {fold_count} test folds lack these rare classes: {format_truncated_list(rare_classes)}."


def _assign_groups_to_folds(groups: Array, strata: Array, fold_count: int) -> Array:
    """Return each row's fold index. In order of decreasing size, a group joins the fold with the least of its classes.

    This is the method of scikit-learn's StratifiedGroupKFold, which takes seconds to import and minutes on many groups.
    Here the groups after the largest `_MAX_BALANCED_GROUPS` are assigned round-robin.
    """
    _, first_positions, group_indices, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.lexsort((first_positions, -group_sizes))
    # The fraction of each class that is in each group, of shape (n_groups, n_classes).
    class_fractions = scipy.sparse.csr_array((1 / np.bincount(strata)[strata], (group_indices, strata)))
    fold_by_group = np.empty(len(group_sizes), int)
    fold_by_group[order] = np.arange(len(group_sizes)) % fold_count
    fold_fractions = np.zeros((fold_count, class_fractions.shape[1]))
    fold_sizes = np.zeros(fold_count)
    largest_groups = order[:_MAX_BALANCED_GROUPS]
    for group_index, group_fractions in zip(largest_groups, class_fractions[largest_groups].toarray(), strict=True):
        overlaps = (fold_fractions @ group_fractions).round(12)
        fold_index = np.lexsort((fold_sizes, overlaps))[0]
        fold_by_group[group_index] = fold_index
        fold_fractions[fold_index] += group_fractions
        fold_sizes[fold_index] += group_sizes[group_index]
    return np.asarray(fold_by_group[group_indices])
