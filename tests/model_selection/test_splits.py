"""The splitters, on synthetic strata and groups."""

from dataclasses import replace

import numpy as np
import pytest

from workbench.core.columns import CategoricalColumn
from workbench.core.errors import InputError
from workbench.model_selection import get_splitter_registry
from workbench.model_selection.base import SplitInput
from workbench.model_selection.holdout import HoldoutSplitter
from workbench.model_selection.kfold import KFoldSplitter
from workbench.model_selection.predefined import PredefinedSplitter
from workbench.model_selection.resubstitution import ResubstitutionSplitter


def make_split_input(*class_sizes, is_test=None):
    """Return a SplitInput whose rows are sorted by class, with `class_sizes` rows in each."""
    classes = tuple("abc"[: len(class_sizes)])
    strata = np.repeat(range(len(class_sizes)), class_sizes)
    return SplitInput(np.arange(sum(class_sizes)), classes, strata, is_test)


def make_grouped_split_input(seed, group_count=60):
    """Return a binary SplitInput with `group_count` groups of random sizes and class proportions."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(group_count), rng.geometric(0.15, group_count))
    strata = (rng.random(len(groups)) < rng.beta(0.5, 1.5, group_count)[groups]).astype(int)
    return SplitInput(np.arange(len(groups)), ("a", "b"), strata, groups=groups)


def list_test_indices(splits):
    return [split.test.tolist() for split in splits]


def test_kfold_tests_each_row_once_with_stratified_folds():
    splits = KFoldSplitter().generate_splits(make_split_input(80, 20), seed=1)
    assert sorted(index for split in splits for index in split.test) == list(range(100))
    assert [(split.test >= 80).sum() for split in splits] == [4] * 5
    assert all(sorted([*split.train, *split.test]) == list(range(100)) for split in splits)


def test_kfold_reduces_fold_count_for_small_dataset():
    splits = KFoldSplitter().generate_splits(make_split_input(3, 3), seed=1)
    assert len(splits) == 3
    assert splits[0].notes == ("The data is too small for 5 folds; 3 were used.",)


@pytest.mark.parametrize("stratify", [True, False])
def test_holdout_has_fixed_test_set_and_nested_training_sets(stratify):
    split_input = make_split_input(80, 20)
    splitter = HoldoutSplitter(test_size=30, stratify=stratify)
    (small_split,) = replace(splitter, train_size=10).generate_splits(split_input, seed=1)
    (large_split,) = replace(splitter, train_size="50%").generate_splits(split_input, seed=1)
    assert (len(small_split.train), len(large_split.train), len(large_split.test)) == (10, 35, 30)
    assert small_split.test.tolist() == large_split.test.tolist()
    assert set(small_split.train) < set(large_split.train)
    assert set(large_split.train).isdisjoint(large_split.test)


def test_holdout_differs_across_repeats_and_seeds():
    splitter = HoldoutSplitter(repeats=2)
    split_input = make_split_input(80, 20)
    test_sets = {tuple(split.test) for seed in (1, 2) for split in splitter.generate_splits(split_input, seed)}
    assert len(test_sets) == 4


def test_predefined_splitter_uses_test_mask():
    split_input = make_split_input(2, 2, is_test=np.array([False, True, False, True]))
    (split,) = PredefinedSplitter().generate_splits(split_input, seed=1)
    assert split.train.tolist() == [0, 2]
    assert split.test.tolist() == [1, 3]


def test_resubstitution_splitter_tests_on_training_rows():
    (split,) = ResubstitutionSplitter().generate_splits(make_split_input(2, 2), seed=1)
    assert split.train.tolist() == split.test.tolist() == [0, 1, 2, 3]


def test_excessive_train_size_raises_unless_shrink_is_set():
    split_input = make_split_input(80, 20)
    with pytest.raises(InputError, match="only 80 training rows"):
        HoldoutSplitter(train_size=500).generate_splits(split_input, seed=1)
    (split,) = HoldoutSplitter(train_size=500, shrink=True).generate_splits(split_input, seed=1)
    assert len(split.train) == 80
    assert split.notes == ("The data is too small to train on 500 rows; 80 were used.",)


def test_grouped_holdout_counts_test_size_in_rows():
    split_input = make_grouped_split_input(0)
    (split,) = HoldoutSplitter(test_size=100).generate_splits(split_input, seed=1)
    assert len(split.test) == 100
    assert set(split_input.groups[split.train]).isdisjoint(split_input.groups[split.test])


def test_grouped_kfold_is_as_balanced_as_sklearn():
    from sklearn.model_selection import StratifiedGroupKFold

    def compute_imbalance(strata, test_sets):
        return np.std([np.bincount(strata[indices], minlength=2) / np.bincount(strata) for indices in test_sets])

    imbalances = []
    reference_imbalances = []
    for seed in range(10):
        split_input = make_grouped_split_input(seed)
        splits = KFoldSplitter().generate_splits(split_input, seed=1)
        imbalances.append(compute_imbalance(split_input.strata, list_test_indices(splits)))
        reference_splits = StratifiedGroupKFold().split(split_input.row_indices, split_input.strata, split_input.groups)
        reference_imbalances.append(compute_imbalance(split_input.strata, [test for _, test in reference_splits]))
    assert np.mean(imbalances) <= 1.1 * np.mean(reference_imbalances)


@pytest.mark.parametrize("splitter_class", get_splitter_registry().values())
def test_splitter_and_inner_splitter_match_declared_properties(splitter_class):
    split_input = make_grouped_split_input(0)
    groups = split_input.groups
    fold_column = CategoricalColumn("fold", tuple("abc"), groups % 3)
    split_input = replace(split_input, is_test=groups % 4 == 0, folds=fold_column)
    splitter = splitter_class(repeats=2)
    splits = splitter.generate_splits(split_input, seed=1)
    test_sets = list_test_indices(splits)
    assert test_sets == list_test_indices(splitter.generate_splits(split_input, seed=1))
    assert (test_sets[0] != list_test_indices(splitter.generate_splits(split_input, seed=2))[0]) == splitter.is_random
    assert (len(set(map(tuple, test_sets))) > 1) == splitter.is_resampled
    for split in splits:
        assert len(split.train) and len(split.test)
        assert set(groups[split.train]).isdisjoint(groups[split.test]) == splitter.is_out_of_sample
        inner_input = replace(split_input, row_indices=split.train)
        for inner_split in splitter.build_inner_splitter(3).generate_splits(inner_input, seed=1):
            assert {*inner_split.train, *inner_split.test} <= set(split.train)
            assert set(groups[inner_split.train]).isdisjoint(groups[inner_split.test])
