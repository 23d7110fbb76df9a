"""The inputs of `auto`'s members. Each input is a subset of the encoded features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench.core.arrays import Array
from workbench.core.estimator import MAX_LOW_CARDINALITY, FeatureKind, TrainingSet

MAX_DENSE_ENTRIES = 30_000_000
_MAX_DENSE_COLUMNS = 1_100


@dataclass(frozen=True, eq=False)
class MemberInput:
    """The features that one member is fitted on."""

    mask: Array  # (n_features,)

    @cached_property
    def column_indices(self) -> Array:
        return np.flatnonzero(self.mask)

    @property
    def is_empty(self) -> bool:
        return not self.mask.any()

    def build_training_set(self, training_set: TrainingSet) -> TrainingSet:
        """Return `training_set` restricted to this input's features, with a matrix cache of its own."""
        X = training_set.X if self.mask.all() else training_set.X[:, self.column_indices]
        return replace(training_set, X=X, features=training_set.features.take(self.column_indices), matrix_cache={})


@dataclass(frozen=True, eq=False)
class MemberInputs:
    """The inputs that are available for one training set."""

    tabular: MemberInput  # everything but n-grams and embeddings
    linear: MemberInput
    trees: MemberInput
    dense: MemberInput  # tabular features, if there are few enough for a dense matrix
    ngrams: MemberInput
    counts: MemberInput  # n-grams and other non-negative sparse features
    word_ngrams: MemberInput  # empty unless there are character n-grams too
    embeddings: MemberInput
    words_and_embeddings: MemberInput


def build_member_inputs(training_set: TrainingSet) -> MemberInputs:
    """Return the inputs that the features of `training_set` provide. An input that does not apply is empty."""
    kinds = training_set.features.kinds
    groups = training_set.features.groups
    is_ngram = kinds == FeatureKind.TERM
    is_embedding = kinds == FeatureKind.EMBEDDING
    is_one_hot = kinds == FeatureKind.ONE_HOT
    is_ordinal = kinds == FeatureKind.ORDINAL
    is_tabular = ~is_ngram & ~is_embedding

    is_high_cardinality = is_one_hot & (np.bincount(groups, is_one_hot)[groups] > MAX_LOW_CARDINALITY)
    is_dense = is_tabular & ~is_ordinal & ~is_high_cardinality
    is_dense &= is_dense.sum() <= min(_MAX_DENSE_COLUMNS, MAX_DENSE_ENTRIES / len(training_set.y))

    # A text column's word n-grams come before its character n-grams.
    first_group_by_column = {
        column: group for group, column in sorted(training_set.features.column_by_group.items(), reverse=True)
    }
    is_word_ngram = is_ngram & np.isin(groups, list(first_group_by_column.values()))
    is_word_ngram &= is_word_ngram.sum() < is_ngram.sum()

    # No input has both a category's indicator and its out-of-fold target encoding: their difference leaks the label.
    is_linear = ~is_ordinal & (kinds != FeatureKind.TARGET_ENCODED) & ~(is_embedding & is_ngram.any())
    return MemberInputs(
        tabular=MemberInput(is_tabular),
        linear=MemberInput(is_linear),
        trees=MemberInput(~is_one_hot & ~is_embedding & is_tabular.any()),
        dense=MemberInput(is_dense),
        ngrams=MemberInput(is_ngram),
        counts=MemberInput(is_ngram | (kinds == FeatureKind.COUNT)),
        word_ngrams=MemberInput(is_word_ngram),
        embeddings=MemberInput(is_embedding),
        words_and_embeddings=MemberInput((is_word_ngram | is_embedding) & is_embedding.any()),
    )
