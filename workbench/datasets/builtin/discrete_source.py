"""Synthetic data from a discrete joint distribution of a class and two features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench.core.arrays import Array, safe_log
from workbench.core.columns import CategoricalColumn, Column
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.errors import InputError
from workbench.core.options import option, parse_numbers
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.datasets.base import SyntheticReader

_SUM_TOLERANCE = 1e-6


def build_priors_option() -> Any:
    return option("0.4 0.3 0.3", "The prior probability of each class.")


def build_tables_option() -> Any:
    default_tables = ".2 .4 0 / .1 .2 .1; .6 .1 .1 / .1 .1 0; .1 .3 .2 / .4 0 0"
    return option(default_tables, "P(X1, X2 | class): spaces between values of X2, / between X1, ; between classes.")


@dataclass(frozen=True, eq=False)
class JointTable(Stored, tag="joint-table"):
    """The joint distribution P(class, X1, X2)."""

    joint_probabilities: Array  # (n_classes, n_x1_values, n_x2_values)

    @classmethod
    def parse(cls, priors: str, tables: str, section: str) -> JointTable:
        """Return the distribution that the options `priors` and `tables` define. `section` prefixes keys in errors."""
        option_key = f"{section}priors"
        try:
            class_priors = _parse_priors(priors)
            option_key = f"{section}tables"
            likelihoods = _parse_likelihoods(tables, len(class_priors))
        except InputError as error:
            raise InputError(error.message, option_key) from None
        return cls(class_priors[:, None, None] * likelihoods)

    def compute_log_joint(self, columns: Sequence[Column]) -> Array:
        _, x1_count, x2_count = self.joint_probabilities.shape
        x1_column, x2_column = columns
        # Each feature's marginal is appended to its axis, where a missing value's index of -1 selects it.
        joint = self.joint_probabilities
        joint = np.concatenate([joint, joint.sum(axis=1, keepdims=True)], axis=1)
        joint = np.concatenate([joint, joint.sum(axis=2, keepdims=True)], axis=2)
        return safe_log(joint[:, _find_value_indices(x1_column, x1_count), _find_value_indices(x2_column, x2_count)].T)

    def compute_bayes_error(self) -> float:
        return float(1 - self.joint_probabilities.max(axis=0).sum())

    def compute_bayes_log_loss(self) -> float:
        joint = self.joint_probabilities
        is_possible = joint > 0
        marginals = np.broadcast_to(joint.sum(axis=0), joint.shape)
        return float(joint[is_possible] @ np.log2(marginals[is_possible] / joint[is_possible]))


def _parse_priors(text: str) -> Array:
    priors = np.array(parse_numbers(text))
    if len(priors) < 2 or abs(priors.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"expected two or more priors that add up to 1; their sum is {priors.sum():g}")
    return priors


def _parse_likelihoods(text: str, n_classes: int) -> Array:
    """Return P(X1, X2 | class) from `text`, with shape (n_classes, n_x1_values, n_x2_values)."""
    tables = [[parse_numbers(row) for row in table.split("/")] for table in text.split(";")]
    shapes = {(len(table), len(row)) for table in tables for row in table}
    if len(tables) != n_classes or len(shapes) > 1:
        raise InputError(f"there must be {n_classes} tables, one for each class, all of one shape")
    for class_index, total in enumerate(np.sum(tables, axis=(1, 2))):
        if abs(total - 1) > _SUM_TOLERANCE:
            raise InputError(f"the table of class {class_index} adds up to {total:g}, not 1")
    return np.array(tables)


def _find_value_indices(column: Column, value_count: int) -> Array:
    """Return each row of `column` as an integer below `value_count`, or -1 if it is missing or out of range."""
    assert isinstance(column, CategoricalColumn)
    index_by_category = {category: index for index, category in enumerate(_build_categories(value_count))}
    code_mapping = np.array([*(index_by_category.get(category, -1) for category in column.categories), -1])
    return np.asarray(code_mapping[column.codes])


def _build_categories(value_count: int) -> tuple[str, ...]:
    return tuple(map(str, range(value_count)))


@dataclass(frozen=True, kw_only=True)
class DiscreteSource(SyntheticReader):
    """Two categorical features, sampled from a probability table for each class."""

    name: ClassVar[str] = "discrete-source"
    priors: str = build_priors_option()
    tables: str = build_tables_option()

    def read(self, progress: Progress) -> Dataset:
        distribution = JointTable.parse(self.priors, self.tables, section="data.")
        joint = distribution.joint_probabilities
        flat_indices = np.random.default_rng(self.draw).choice(joint.size, self.size, p=joint.ravel() / joint.sum())
        codes_by_axis = np.unravel_index(flat_indices, joint.shape)
        label_column, *feature_columns = (
            CategoricalColumn(name, _build_categories(value_count), codes.astype(np.int32))
            for name, value_count, codes in zip(("Y", "X1", "X2"), joint.shape, codes_by_axis, strict=True)
        )
        return Dataset(
            columns=tuple(feature_columns),
            labels=Labels.from_categories(label_column),
            ids=build_row_number_ids(self.size),
            is_synthetic=True,
            true_distribution=distribution,
        )
