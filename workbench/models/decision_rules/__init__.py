"""Decision rules, which map scores to labels and are discovered from the modules of this package."""

from collections.abc import Mapping
from functools import cache

from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import discover_components
from workbench.core.pipeline import DecisionRule

_ALIASES = {"reject_cost": "cost"}  # an experiment key's name, and the option of the rule that it sets


@cache
def get_decision_rule_registry() -> Mapping[str, type[DecisionRule]]:
    """Return the decision rule classes by name."""
    return discover_components(__name__, DecisionRule)


def build_decision_rule(raw_values: Mapping[str, object]) -> DecisionRule | None:
    """Return the rule that has the options in `raw_values`, or None if all their values are None."""
    option_values = {_ALIASES.get(name, name): value for name, value in raw_values.items() if value is not None}
    if not option_values:
        return None
    for rule_class in get_decision_rule_registry().values():
        if not rule_class.is_tuned and option_values.keys() <= rule_class.get_options().keys():
            try:
                return rule_class.from_options("decision", option_values)
            except InputError as error:
                raise InputError(error.message, rule_class.cli_flag or error.key) from None
    tuned_rules = [rule_class for rule_class in get_decision_rule_registry().values() if rule_class.is_tuned]
    for name in sorted(option_values.keys() - {"threshold", "cost"}):
        if any(hasattr(rule_class, name) for rule_class in tuned_rules):
            message = "is met during training, so set it in the experiment; here, give a threshold or a reject cost"
            raise InputError(message, f"decision.{name}")
    option_names = format_truncated_list(option_values)
    raise InputError(f"no decision rule takes {option_names}; give a threshold or a reject cost, not both")
