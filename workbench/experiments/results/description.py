"""The title and the headline metrics of a set of fits."""

from collections.abc import Sequence

from workbench.core.display_names import describe_values
from workbench.core.options import Value
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import TUNED
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.ranking import TASK_KEYS

_SINGLE_LABEL_METRICS = ("auc", "accuracy", "f1", "precision", "recall", "log_loss_bits", "train_error")
_MULTILABEL_METRICS = ("macro_f1", "micro_f1", "exact_match", "precision", "recall", "auc")
_OPTIONAL_METRICS = ("balanced_accuracy", "mcc", "average_precision")  # shown only if a fit is ranked by them


def describe_fits(fits: Sequence[FitResult]) -> str:
    """Return a title from the properties that all `fits` share, such as `reuters · crude · logistic, C=1`."""
    properties = [_get_properties(fit) for fit in fits]
    common = {
        key: value for key, value in properties[0].items() if all(other.get(key) == value for other in properties)
    }
    dataset_title = common.pop("data", None)
    target = _describe_target(str(common.pop("label", None) or ""), str(common.pop("positive", None) or ""))
    parts = [dataset_title, target, describe_values(common)]
    return " · ".join(str(part) for part in parts if part)


def get_headline_metrics(fits: Sequence[FitResult]) -> tuple[str, ...]:
    """Return the names of the metrics to display first for `fits`."""
    task_types = {fit.evaluation_or_none.target.task_type for fit in fits if fit.evaluation_or_none}
    if task_types == {TaskType.MULTILABEL}:
        return _MULTILABEL_METRICS
    scoring_metrics = [fit.scoring for fit in fits if fit.scoring in _OPTIONAL_METRICS]
    return tuple(dict.fromkeys([*_SINGLE_LABEL_METRICS, *scoring_metrics]))


def _get_properties(fit: FitResult) -> dict[str, Value]:
    properties: dict[str, Value] = {
        "data": fit.dataset_title,
        "label": fit.params.get("data.label"),
        "positive": fit.positive,
        "model.name": TUNED if "model.name" in fit.best_params else fit.model_name,
    }
    return properties | {key: value for key, value in fit.swept_params.items() if key not in TASK_KEYS}


def _describe_target(label_column: str, positive_class: str) -> str:
    """Return a phrase such as `churn = yes` or `class 1`. Either argument may be empty."""
    if not label_column and positive_class.lstrip("+-").isdigit():
        label_column = "class"
    if not (label_column and positive_class):
        return label_column or positive_class
    separator = " " if label_column == "class" else " = "
    return f"{label_column}{separator}{positive_class}"
