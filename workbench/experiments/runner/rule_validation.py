"""Checks of an experiment's decision rule against its task and model, before any fit starts."""

from workbench.core.errors import InputError
from workbench.core.task_type import TaskType
from workbench.experiments.config.config import Config
from workbench.experiments.runner.task import FitTask
from workbench.models.decision_rules.max_error import MaxErrorRule
from workbench.models.decision_rules.threshold import ThresholdRule
from workbench.models.sklearn_adapter import SklearnEstimator


def validate_rule(task: FitTask) -> None:
    """Raise InputError if the decision rule of `task` does not suit its task type or its number of training rows."""
    rule = task.config.decision.build_rule()
    if not rule:
        return
    key = task.config.decision.assigned_keys[0]
    task_type = task.target.task_type
    if task_type is TaskType.MULTILABEL and (rule.is_tuned or rule.can_reject):
        raise InputError("needs one class for each row, not tags; set data.positive to one tag", key)
    if task_type is TaskType.MULTICLASS and isinstance(rule, ThresholdRule):
        raise InputError(f"needs 2 classes, not {len(task.target.classes)}; set data.positive", key)
    n_train = len(task.split_indices.train)
    if isinstance(rule, MaxErrorRule) and n_train < rule.min_row_count:
        requirement = f"at least {rule.min_row_count:,} training rows are needed, even if none is misclassified"
        raise InputError(f"{n_train:,} training rows cannot guarantee {rule.target_text}; {requirement}", key)


def check_rule_compatibility(config: Config) -> str | None:
    """Return the reason why the scores of the model of `config` do not suit its decision rule, or None."""
    model = config.model
    decision = config.decision
    if isinstance(model, SklearnEstimator):  # its score type is known, and checked, only after the fit
        return None
    has_probabilities = model.has_probabilities or model.calibrate != "none"
    if decision.reject_cost is not None and not has_probabilities:
        return "decision.reject_cost needs probabilities; set model.calibrate=sigmoid"
    if decision.threshold is not None and has_probabilities and not 0 <= decision.threshold <= 1:
        return f"decision.threshold is a probability, from 0 to 1, not {decision.threshold:g}"
    return None
