"""The weighted ensemble that `auto` fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, is_sparse, to_csr, to_dense
from workbench.core.display import Block, Note, Table
from workbench.core.estimator import Contributions, FeatureList, FittedModel, ScoreType
from workbench.core.serialization import Stored
from workbench.models.blending import convert_to_logits


@dataclass(frozen=True, eq=False)
class EnsembleMember(Stored, tag="ranked-member"):
    """A member's validation loss and blend weight. A member that is not in the blend has no fitted models."""

    title: str
    loss: float  # the out-of-fold log loss of this member alone
    n_folds: int
    weight: float  # also converts the member's scores to the scale of logits
    normalized_weight: float  # its fraction of the blend
    column_indices: Array
    fitted_models: tuple[FittedModel, ...]
    model_weights: Array  # for averaging `fitted_models`

    def compute_weighted_logits(self, X: Matrix) -> Array:
        """Return this member's term of the ensemble's logits for `X`, of shape (n_samples, n_outputs)."""
        X_member = X if len(self.column_indices) == X.shape[1] else X[:, self.column_indices]
        logits = [
            convert_to_logits(model.decision_function(X_member), model.score_type) for model in self.fitted_models
        ]
        return np.asarray(self.weight * np.average(logits, 0, self.model_weights))


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedEnsemble(FittedModel, tag="mixture"):
    """A weighted sum of the members' logits."""

    score_type: ClassVar[ScoreType] = "log-odds"
    max_train_eval_rows: ClassVar[int | None] = 1_000

    members: tuple[EnsembleMember, ...]
    offsets: Array
    loss: float
    reference_values: Array  # the baseline of explanations: each feature's median, or 0 for a sparse feature

    @property
    def batch_size(self) -> int:
        return 500

    def decision_function(self, X: Matrix) -> Array:
        logits = np.tile(self.offsets, (X.shape[0], 1))
        for member in self.members:
            if member.fitted_models:
                logits = logits + member.compute_weighted_logits(X)
        return logits[:, 0] if len(self.offsets) == 1 and not self.is_multilabel else logits

    def describe(self, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        hint = "Log losses are in nats, on inner folds. They selected the ensemble, so they are optimistic."
        return [self.build_leaderboard(), Note(hint, "hint")]

    def build_leaderboard(self) -> Table:
        """Return a table with a row for the ensemble, followed by its members in order of loss."""
        total_weight = sum(member.normalized_weight for member in self.members)
        max_folds = max(member.n_folds for member in self.members)
        rows = [("ensemble", self.loss, total_weight, max_folds)]
        for member in sorted(self.members, key=lambda member: member.loss):
            rows.append((member.title, member.loss, member.normalized_weight, member.n_folds))
        frame = pl.DataFrame(rows, ["member", "log_loss", "share", "folds"], orient="row").fill_nan(None)
        return Table("members", frame, "Ensemble members")

    def explain(self, row: Matrix, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        method = "A contribution is the drop in score when that feature is set to its median, or the term is removed."
        return [Note(f"{method} The constant is the remainder.", "hint")]

    def compute_contributions(self, row: Matrix) -> Contributions:
        """Return the change in the scores of `row` when each feature alone is set to its reference value."""
        feature_values = to_dense(row)[0]
        scores = self.decision_function(row)[0]
        differences = self.reference_values - feature_values
        changed_features = np.flatnonzero(feature_values != self.reference_values)
        contributions = np.zeros((len(feature_values), *scores.shape))
        for start in range(0, len(changed_features), self.batch_size):
            batch = changed_features[start : start + self.batch_size]
            shape = (len(batch), len(feature_values))
            perturbations = scipy.sparse.csr_array((differences[batch], (np.arange(len(batch)), batch)), shape)
            X_perturbed = to_csr(to_csr(row)[np.zeros(len(batch), int)] + perturbations)
            if not is_sparse(row):
                X_perturbed = to_dense(X_perturbed)
            contributions[batch] = scores - self.decision_function(X_perturbed)
        return Contributions(contributions, np.asarray(scores - contributions.sum(axis=0)))


@dataclass(frozen=True, eq=False, kw_only=True)
class MultilabelEnsemble(WeightedEnsemble, tag="tag-mixture"):
    """A weighted ensemble for a multilabel task, without per-row explanations."""

    is_multilabel: ClassVar[bool] = True

    def implements_method(self, method_name: str) -> bool:
        return method_name == "describe"

    def explain(self, row: Matrix, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        return []

    def compute_contributions(self, row: Matrix) -> None:  # type: ignore[override]
        return None
