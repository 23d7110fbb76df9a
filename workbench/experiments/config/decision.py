"""The `decision.` keys, which select the rule that turns scores into labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from workbench.core.errors import InputError
from workbench.core.options import Component, format_value, option
from workbench.core.pipeline import DecisionRule
from workbench.models.decision_rules.max_error import MaxErrorRule
from workbench.models.decision_rules.reject import RejectRule
from workbench.models.decision_rules.threshold import ThresholdRule
from workbench.models.decision_rules.tuned_threshold import MinCostRule, MinPrecisionRule, MinRecallRule

UNSET = "none"  # the value that removes a key which a loaded experiment sets

_RULE_BY_KEY: dict[str, type[DecisionRule]] = {
    "decision.threshold": ThresholdRule,
    "decision.min_recall": MinRecallRule,
    "decision.min_precision": MinPrecisionRule,
    "decision.fp_cost": MinCostRule,
    "decision.fn_cost": MinCostRule,
    "decision.max_error": MaxErrorRule,
    "decision.confidence": MaxErrorRule,
    "decision.reject_cost": RejectRule,
}


def _declare_option(help_text: str, **option_fields: Any) -> Any:
    return option(None, help_text, words=(UNSET,), **option_fields)


@dataclass(frozen=True, kw_only=True)
class DecisionOptions(Component):
    """The options of the decision rule. Only those of one rule may be set."""

    name: ClassVar[str] = "decision"
    threshold: float | None = _declare_option(
        "A fixed threshold: the minimum probability, or score of a margin model, that is predicted positive."
    )
    min_recall: float | None = _declare_option(
        "Use the highest threshold whose out-of-fold recall (sensitivity) is at least this.", above=0, at_most=1
    )
    min_precision: float | None = _declare_option(
        "Use the threshold of highest recall whose out-of-fold precision is at least this.", above=0, at_most=1
    )
    fp_cost: float | None = _declare_option(
        "The cost of a false positive, for the threshold of least out-of-fold cost; 1 if only fn_cost is set.", above=0
    )
    fn_cost: float | None = _declare_option(
        "The cost of a false negative, for the threshold of least out-of-fold cost; 1 if only fp_cost is set.", above=0
    )
    max_error: float | None = _declare_option(
        "Reject as few rows as possible, so that the error rate among the others is at most this.", above=0, at_most=1
    )
    confidence: float | None = _declare_option(
        "The probability that decision.max_error holds; by default 0.9.", at_least=0.5, at_most=1, advanced=True
    )
    reject_cost: float | None = _declare_option(
        "The reject cost: a row is rejected unless its highest probability is at least 1 minus this.",
        at_least=0,
        at_most=1,
        advanced=True,
    )

    def __post_init__(self) -> None:
        for key in self.assigned_keys:
            if _RULE_BY_KEY[key] is not _RULE_BY_KEY[self.assigned_keys[0]]:
                raise InputError(f"conflicts with {self.assigned_keys[0]}; a model has one decision rule", key)
        if self.confidence is not None and self.max_error is None:
            raise InputError("requires decision.max_error", "decision.confidence")
        for key, value in (("decision.max_error", self.max_error), ("decision.confidence", self.confidence)):
            if value == 1:
                raise InputError("must be below 1, not 1", key)

    @property
    def assigned_keys(self) -> list[str]:
        return [f"decision.{name}" for name, value in self.get_option_values().items() if value is not None]

    @property
    def can_reject(self) -> bool:
        return any(_RULE_BY_KEY[key].can_reject for key in self.assigned_keys)

    def build_rule(self) -> DecisionRule | None:
        """Return the unfitted rule that the options select, or None for the model's default rule."""
        if self.reject_cost is not None:
            return RejectRule(cost=self.reject_cost)
        values = {name: value for name, value in self.get_option_values().items() if value is not None}
        return _RULE_BY_KEY[self.assigned_keys[0]](**values) if values else None


def find_replaced_keys(changes: Mapping[str, object]) -> set[str]:
    """Return the `decision.` keys that `changes` make obsolete, by selecting another rule or by unsetting the rule."""
    values = {key: format_value(value).strip() for key, value in changes.items() if key in _RULE_BY_KEY}
    selected_rules = {_RULE_BY_KEY[key] for key, text in values.items() if text not in ("", UNSET)}
    replaced_keys = {key for key, rule in _RULE_BY_KEY.items() if selected_rules and rule not in selected_rules}
    if values.get("decision.max_error") in ("", UNSET):
        replaced_keys.add("decision.confidence")
    return replaced_keys
