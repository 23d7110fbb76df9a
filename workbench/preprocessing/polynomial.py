"""Polynomial features of degree 2."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, hstack, is_sparse
from workbench.core.errors import InputError
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.options import option
from workbench.core.system.limits import check_dense_size
from workbench.preprocessing.base import BlockTransformer, FeatureStep, FitContext

MAX_INTERACTION_FEATURES = 200


@dataclass(frozen=True, kw_only=True)
class PolynomialExpansion(FeatureStep):
    """Squares and pairwise interactions, appended to the features."""

    name: ClassVar[str] = "products"
    order: ClassVar[int] = 70
    squares: bool = option(False, "Add the square of each numeric feature.", advanced=True)
    interactions: bool = option(False, "Add interaction terms: the product of each pair of features.", advanced=True)

    def fit_transformer(
        self, blocks: list[Matrix], features: list[FeatureList], context: FitContext
    ) -> PolynomialFeatures | None:
        if not (self.squares or self.interactions):
            return None
        return PolynomialFeatures.from_features(FeatureList.concatenate(features), self.squares, self.interactions)


@dataclass(frozen=True, eq=False)
class PolynomialFeatures(BlockTransformer, tag="products"):
    """A transformer that appends the product of features `left_indices[i]` and `right_indices[i]` for each i."""

    left_indices: Array
    right_indices: Array

    @classmethod
    def from_features(cls, features: FeatureList, add_squares: bool, add_interactions: bool) -> PolynomialFeatures:
        is_quantitative = np.isin(features.kinds, (FeatureKind.NUMERIC, FeatureKind.COUNT, FeatureKind.TERM))
        squared_indices = np.flatnonzero(is_quantitative & add_squares)
        if not add_interactions:
            return cls(squared_indices, squared_indices)
        if len(features) > MAX_INTERACTION_FEATURES:
            message = f"takes at most {MAX_INTERACTION_FEATURES} features, and there are {len(features):,}"
            raise InputError(message, "features.interactions")
        left_indices, right_indices = np.triu_indices(len(features), 1)
        # The product of two one-hot indicators of the same column is always 0.
        is_same_column = features.groups[left_indices] == features.groups[right_indices]
        is_exclusive = is_same_column & (features.kinds[left_indices] == FeatureKind.ONE_HOT)
        return cls(
            np.append(squared_indices, left_indices[~is_exclusive]),
            np.append(squared_indices, right_indices[~is_exclusive]),
        )

    def transform(self, blocks: list[Matrix]) -> list[Matrix]:
        if not len(self.left_indices):
            return blocks
        X = hstack(blocks)
        if not is_sparse(X):
            n_features_out = X.shape[1] + len(self.left_indices)
            check_dense_size(len(X), n_features_out, "the expanded features", "features.interactions")
        return [X, X[:, self.left_indices] * X[:, self.right_indices]]

    def get_features_out(self, blocks: list[FeatureList]) -> list[FeatureList]:
        features = FeatureList.concatenate(blocks)
        names = features.names
        product_names = tuple(
            f"{names[left_index]}²" if left_index == right_index else f"{names[left_index]} × {names[right_index]}"
            for left_index, right_index in zip(self.left_indices, self.right_indices, strict=True)
        )
        is_indicator = np.isin(features.kinds, (FeatureKind.BINARY, FeatureKind.ONE_HOT))
        is_binary_product = is_indicator[self.left_indices] & is_indicator[self.right_indices]
        kinds = np.where(is_binary_product, FeatureKind.BINARY, FeatureKind.NUMERIC)
        return [features, FeatureList(product_names, kinds, np.arange(len(product_names)))]
