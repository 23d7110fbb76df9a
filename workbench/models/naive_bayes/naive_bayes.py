"""Naive Bayes with one distribution per feature kind.

scikit-learn's implementations support neither mixed feature kinds nor exact zero probabilities at alpha = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, safe_log, to_dense
from workbench.core.dataset import Dataset
from workbench.core.display import Block
from workbench.core.estimator import (
    Contributions,
    FeatureKind,
    FeatureList,
    FittedModel,
    InputRequirements,
    ScoreType,
    TrainingSet,
)
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.models.base import Model
from workbench.models.naive_bayes.explanation import build_parameter_tables, build_posterior_table
from workbench.models.naive_bayes.likelihoods import (
    BernoulliLikelihood,
    GaussianLikelihood,
    Likelihood,
    MultinomialLikelihood,
)

_KIND_BY_DISTRIBUTION = {
    "bernoulli": FeatureKind.BINARY,
    "multinomial": FeatureKind.COUNT,
    "gaussian": FeatureKind.NUMERIC,
}


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Model):
    """Naive Bayes: assumes that features are independent given the class."""

    name: ClassVar[str] = "naive-bayes"
    relative_fit_time: ClassVar[int] = 10
    input_requirements: ClassVar[InputRequirements] = InputRequirements(
        scaling=False, term_counts=True, char_ngrams=False
    )
    alpha: float = option(1.0, "Laplace smoothing: the pseudo-count per event; 0 is maximum likelihood.", at_least=0)
    distribution: str = option(
        "auto",
        "For terms and numbers. `auto`: multinomial for counts, Bernoulli for 0/1, otherwise Gaussian.",
        choices=("auto", *_KIND_BY_DISTRIBUTION),
        advanced=True,
    )

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        if self.distribution == "multinomial" and training_set.X.min() < 0:
            return "a multinomial needs counts, but some features are negative; use model.distribution=auto"
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedNaiveBayes:
        kinds = training_set.features.kinds
        groups = training_set.features.groups
        if self.distribution != "auto":
            is_one_hot = kinds == FeatureKind.ONE_HOT
            kinds = np.where(is_one_hot, kinds, _KIND_BY_DISTRIBUTION[self.distribution])
            groups = np.where(is_one_hot, groups, -1)
        # A categorical column is a multinomial with one trial.
        is_multinomial = np.isin(kinds, (FeatureKind.ONE_HOT, FeatureKind.COUNT, FeatureKind.TERM))
        likelihoods: list[Likelihood] = [
            MultinomialLikelihood.fit(training_set, np.flatnonzero(is_multinomial & (groups == group)), self.alpha)
            for group in np.unique(groups[is_multinomial])
        ]
        binary_indices = np.flatnonzero(kinds == FeatureKind.BINARY)
        if len(binary_indices):
            likelihoods.append(BernoulliLikelihood.fit(training_set, binary_indices, self.alpha))
        numeric_indices = np.flatnonzero(kinds == FeatureKind.NUMERIC)
        if len(numeric_indices):
            likelihoods.append(GaussianLikelihood.fit(training_set, numeric_indices))
        return FittedNaiveBayes(class_counts=training_set.class_counts, likelihoods=tuple(likelihoods))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNaiveBayes(FittedModel, tag="bayes-tables"):
    """The class counts and class-conditional distributions of naive Bayes."""

    score_type: ClassVar[ScoreType] = "log-odds"
    class_counts: Array
    likelihoods: tuple[Likelihood, ...]

    @property
    def _log_prior(self) -> Array:
        return safe_log(self.class_counts / self.class_counts.sum())

    def decision_function(self, X: Matrix) -> Array:
        log_likelihoods = [likelihood.compute_log_likelihood(X) for likelihood in self.likelihoods]
        log_joint = self._log_prior + np.sum(log_likelihoods, axis=0)
        log_joint[np.isneginf(log_joint).all(axis=1)] = self._log_prior  # for rows that are impossible in every class
        return _reduce_binary_logits(log_joint)

    def compute_contributions(self, row: Matrix) -> Contributions:
        feature_values = to_dense(row)[0]
        log_likelihoods = np.zeros((row.shape[1], len(self.class_counts)))
        for likelihood in self.likelihoods:
            log_likelihoods[likelihood.column_indices] = likelihood.compute_feature_log_likelihoods(feature_values)
        if np.isneginf(log_likelihoods.sum(axis=0)).all():
            log_likelihoods[:] = 0
        return Contributions(_reduce_binary_logits(log_likelihoods), _reduce_binary_logits(self._log_prior))

    def get_feature_importances(self, n_features: int) -> Array:
        """Return each class's statistic minus the other classes' mean, in log probability or standard deviations."""
        n_classes = len(self.class_counts)
        statistics = np.zeros((n_features, n_classes))
        for likelihood in self.likelihoods:
            statistics[likelihood.column_indices] = likelihood.get_class_statistics()
        with np.errstate(invalid="ignore"):
            contrasts = [
                statistics[:, index] - np.delete(statistics, index, axis=1).mean(axis=1) for index in range(n_classes)
            ]
        importances = np.nan_to_num(np.column_stack(contrasts), nan=0, posinf=np.inf, neginf=-np.inf)
        return np.asarray(importances[:, 1] if n_classes == 2 else importances)

    def describe(self, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        return build_parameter_tables(self.class_counts, self.likelihoods, features, classes)

    def explain(self, row: Matrix, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        return build_posterior_table(self.class_counts, self.likelihoods, to_dense(row)[0], features, classes)


def _reduce_binary_logits(logits: Array) -> Array:
    """Return the positive class's log odds if the last axis of `logits` has two classes, and `logits` otherwise."""
    return np.asarray(logits[..., 1] - logits[..., 0] if logits.shape[-1] == 2 else logits)
