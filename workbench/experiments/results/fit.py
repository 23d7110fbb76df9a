"""The stored result of one fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from workbench.core.arrays import Array
from workbench.core.dataset import format_dataset_title
from workbench.core.display_names import describe_values, format_repr
from workbench.core.estimator import Status, TrainingLog
from workbench.core.evaluation import Evaluation
from workbench.core.options import Value
from workbench.core.serialization import Stored
from workbench.model_selection import build_splitter
from workbench.model_selection.base import Splitter
from workbench.models.sklearn_adapter import ESTIMATOR_KEY

IMPORTED = "imported"  # the model name of imported predictions


@dataclass(frozen=True)
class Trial(Stored, tag="trial"):
    """One tuning candidate and its validation score."""

    values: Mapping[str, Value]  # the tuned keys
    score: float | None
    is_selected: bool = False
    params: Mapping[str, Value] = field(default_factory=dict)  # all of its `model.` and `features.` keys


@dataclass(frozen=True)
class CorrectionEffect(Stored, tag="gain"):
    """The effect of label corrections on one split, evaluated against the original labels."""

    model_name: str
    scores: Mapping[str, tuple[float, float, float]]  # by metric: before, after, standard error of the difference
    # By metric: the statistics before and after, from which the splits are pooled. Formats 1 to 3 have none.
    statistics: Mapping[str, tuple[tuple[float, ...], tuple[float, ...]]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class FitResult(Stored, tag="fit"):
    """The result of one config on one split. It has an evaluation unless it failed, diverged or was cancelled."""

    number: int
    params: Mapping[str, Value]  # every key, with defaults filled in
    swept_params: Mapping[str, Value]  # only the swept keys
    repeat: int
    fold: int
    dataset_name: str
    is_synthetic: bool
    fingerprint: str
    positive: str | None
    training_log: TrainingLog
    evaluation_or_none: Evaluation | None = None
    trials: tuple[Trial, ...] = ()  # if it was tuned
    seconds: float = 0.0
    correction_effect: CorrectionEffect | None = None  # if its labels were corrected

    def __repr__(self) -> str:
        return format_repr(
            "Fit",
            f"{self.number}: {self.model_name} on {self.dataset_title}",
            describe_values(self.swept_params),
            self.status,
        )

    @property
    def has_scores_only(self) -> bool:
        """Whether the fitted model is not stored, as for imported predictions and scikit-learn estimators."""
        return self.model_name == IMPORTED or ESTIMATOR_KEY in self.params

    @property
    def dataset_title(self) -> str:
        return format_dataset_title(self.dataset_name, self.is_synthetic)

    @property
    def model_name(self) -> str:
        return str(self.params["model.name"])

    @cached_property
    def split(self) -> Splitter:
        return build_splitter(self.params)

    @property
    def scoring(self) -> str:
        """The name of the metric by which this fit is ranked."""
        return get_scoring_metric(self.params, self.positive)

    @property
    def status(self) -> Status:
        return self.training_log.status

    @property
    def message(self) -> str:
        return self.training_log.message

    @property
    def best_params(self) -> Mapping[str, Value]:
        """The values that tuning selected."""
        return next((trial.values for trial in self.trials if trial.is_selected), {})

    @property
    def loss_curve(self) -> Array:
        return self.training_log.loss_curve

    @property
    def evaluation(self) -> Evaluation:
        """The evaluation on the test set. Access raises ValueError if the fit did not finish."""
        if self.evaluation_or_none is None:
            raise ValueError(f"fit {self.number} has no evaluation: {self.message}")
        return self.evaluation_or_none


def get_scoring_metric(params: Mapping[str, Value], positive_class: str | None) -> str:
    """Return the metric for ranking, tuning and model selection: `metric` in `params`, or the task's default."""
    return str(params.get("metric") or ("auc" if positive_class else "f1"))
