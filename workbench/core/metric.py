"""The declaration of each metric. `workbench.metrics` computes their values."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from workbench.core.task_type import ALL_TASK_TYPES, SINGLE_LABEL_TASK_TYPES, TaskType


class MetricInput(Enum):
    """The part of a prediction that a metric is computed from."""

    LABELS = auto()
    RANKING = auto()
    PROBABILITIES = auto()


@dataclass(frozen=True, kw_only=True)
class Metric:
    """The properties of one metric."""

    name: str  # in options, exported tables and stored runs
    display_name: str
    description: str
    input: MetricInput = MetricInput.LABELS
    greater_is_better: bool = True
    bounds: tuple[float, float] = (0, 1)
    is_percentage: bool = False  # whether it is displayed as 85.0% instead of 0.850
    is_pooled: bool = True  # whether `workbench.metrics.pooling` can compute it over several test sets
    task_types: frozenset[TaskType] = ALL_TASK_TYPES

    @property
    def sign(self) -> int:
        """1 if greater values are better, otherwise -1."""
        return 1 if self.greater_is_better else -1

    @property
    def is_proportion(self) -> bool:
        """Whether the range is 0 to 1."""
        return self.bounds == (0, 1)


_MULTILABEL_ONLY = frozenset({TaskType.MULTILABEL})

_STANDARD_METRICS = (
    Metric(
        name="auc",
        display_name="AUC",
        description="area under the ROC curve: the probability that a positive row outscores a negative one",
        input=MetricInput.RANKING,
    ),
    Metric(
        name="accuracy",
        display_name="accuracy",
        description="the fraction of test rows classified correctly",
        is_percentage=True,
    ),
    Metric(
        name="test_error",
        display_name="test error",
        description="the fraction of test rows that are misclassified",
        greater_is_better=False,
        is_percentage=True,
    ),
    Metric(
        name="log_loss_bits",
        display_name="log loss (bits)",
        description="cross-entropy: the mean of −log₂ P(true class), in bits",
        input=MetricInput.PROBABILITIES,
        greater_is_better=False,
        bounds=(0, math.inf),
        task_types=SINGLE_LABEL_TASK_TYPES,
    ),
    Metric(name="f1", display_name="F1", description="the harmonic mean of precision and recall"),
    Metric(
        name="precision",
        display_name="precision",
        description="positive predictive value: the fraction of predicted positives that are positive",
    ),
    Metric(
        name="recall",
        display_name="recall",
        description="sensitivity: the fraction of positive rows that are predicted positive",
    ),
    Metric(
        name="specificity",
        display_name="specificity",
        description="true negative rate: the fraction of negative rows that are predicted negative",
    ),
    Metric(
        name="npv",
        display_name="NPV",
        description="negative predictive value: the fraction of predicted negatives that are negative",
    ),
    Metric(
        name="balanced_accuracy",
        display_name="balanced accuracy",
        description="the mean of the per-class recalls",
        is_percentage=True,
    ),
    Metric(
        name="mcc",
        display_name="MCC",
        description="Matthews correlation coefficient of predicted and true classes, from −1 to 1",
        bounds=(-1, 1),
    ),
    Metric(
        name="average_precision",
        display_name="average precision",
        description="the mean precision at the positive rows' scores",
        input=MetricInput.RANKING,
    ),
    Metric(
        name="train_error",
        display_name="training error",
        description="the fraction of training rows that are misclassified",
        greater_is_better=False,
        is_percentage=True,
        is_pooled=False,
    ),
)
_SUPPLEMENTARY_METRICS = (
    Metric(
        name="log_loss_sum_bits",
        display_name="summed log loss (bits)",
        description="the sum of −log₂ P(true class) over the test rows",
        input=MetricInput.PROBABILITIES,
        greater_is_better=False,
        bounds=(0, math.inf),
        is_pooled=False,
        task_types=SINGLE_LABEL_TASK_TYPES,
    ),
    Metric(
        name="micro_f1",
        display_name="micro F1",
        description="F1 over all the pairs of a row and a tag",
        task_types=_MULTILABEL_ONLY,
    ),
    Metric(
        name="macro_f1",
        display_name="macro F1",
        description="the mean of the per-tag F1 scores",
        task_types=_MULTILABEL_ONLY,
    ),
    Metric(
        name="exact_match",
        display_name="exact match",
        description="subset accuracy: the fraction of test rows whose set of tags is exactly correct",
        is_percentage=True,
        task_types=_MULTILABEL_ONLY,
    ),
    Metric(
        name="break_even",
        display_name="break-even",
        description="precision and recall at the threshold where they are equal",
        input=MetricInput.RANKING,
        is_pooled=False,
    ),
)

METRICS = {metric.name: metric for metric in (*_STANDARD_METRICS, *_SUPPLEMENTARY_METRICS)}
# The metrics that are listed for every fit, whatever its task type.
STANDARD_METRIC_NAMES = tuple(metric.name for metric in _STANDARD_METRICS)
# The choices of the experiment's `metric` key, in display order.
SCORING_METRIC_NAMES = (
    "auc",
    "f1",
    "accuracy",
    "test_error",
    "log_loss_bits",
    "balanced_accuracy",
    "mcc",
    "average_precision",
)
