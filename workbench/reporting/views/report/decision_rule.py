"""The report card's statement of a config's decision rule, its target and its result on the test rows."""

from collections.abc import Iterable

from workbench.core.options import format_value
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.models.decision_rules.reject import RejectRule
from workbench.models.decision_rules.threshold import ThresholdRule
from workbench.reporting.formatting import format_count
from workbench.reporting.views.errors.confusion import pool_confusion_matrices

_DEFAULT_CONFIDENCE = 0.9


def get_rule_metrics(cv_result: CrossValidationResult) -> tuple[str, ...]:
    """Return the names of the metrics that the card adds for the decision rule of `cv_result`."""
    fit = cv_result.first_fit
    if fit.positive and isinstance(fit.evaluation.pipeline.decision_rule, ThresholdRule):
        return ("recall", "specificity", "precision", "npv")
    return ()


def describe_decision_rule(cv_result: CrossValidationResult) -> str:
    """Return the decision rule of `cv_result`, its target and its result, or an empty string for a default rule."""
    rules = [evaluation.pipeline.decision_rule for evaluation in cv_result.evaluations]
    if min_confidences := [round(1 - rule.cost, 6) for rule in rules if isinstance(rule, RejectRule)]:
        return _describe_rejection(cv_result, min_confidences)
    if thresholds := [rule.threshold for rule in rules if isinstance(rule, ThresholdRule)]:
        return _describe_threshold(cv_result, thresholds)
    return ""


def _describe_threshold(cv_result: CrossValidationResult, thresholds: list[float]) -> str:
    fit = cv_result.first_fit
    quantity = "probability" if fit.evaluation.pipeline.has_probabilities else "score"
    rule = f"Rule: {fit.positive or 'each tag'} at or above {_describe_cutoffs(quantity, thresholds)}"
    for metric in ("recall", "precision"):
        target = _get_rule_option(cv_result, f"min_{metric}")
        if target is not None:
            score = cv_result.compute_score(metric)
            result = "undefined" if score is None else f"{score:.1%}"
            return f"{rule}, fitted for {metric} ≥ {_format_target(target)}. Test {metric}: {result}."
    costs = [_get_rule_option(cv_result, name) for name in ("fp_cost", "fn_cost")]
    if costs == [None, None]:
        return f"{rule} (fixed)."
    fp_cost, fn_cost = (1 if cost is None else cost for cost in costs)
    (tn, fp), (fn, tp) = pool_confusion_matrices(cv_result.fits).tolist()
    mean_cost = (fp_cost * fp + fn_cost * fn) / (tn + fp + fn + tp)
    return (
        f"{rule}, fitted for the least cost (FP {format_value(fp_cost)}, FN {format_value(fn_cost)}). "
        f"Test cost: {mean_cost:.4g} per row."
    )


def _describe_rejection(cv_result: CrossValidationResult, min_confidences: list[float]) -> str:
    reachable_confidences = [confidence for confidence in min_confidences if confidence <= 1]
    quantity = "probability" if cv_result.first_fit.evaluation.pipeline.has_probabilities else "softmax score"
    if not reachable_confidences:
        rule = "Rule: reject every row"
    elif not any(reachable_confidences):
        rule = "Rule: reject no row"
    else:
        rule = f"Rule: reject below {_describe_cutoffs(quantity, reachable_confidences)}"
    if 0 < len(reachable_confidences) < len(min_confidences):
        rule += " (every row in some folds)"
    max_error = _get_rule_option(cv_result, "max_error")
    if max_error is not None:
        confidence = _get_rule_option(cv_result, "confidence") or _DEFAULT_CONFIDENCE
        rule += f", fitted for error ≤ {_format_target(max_error)} at {_format_target(confidence)} confidence"
    rejected_count, row_count = cv_result.count_rejected_rows()
    rejection = (
        f"{format_count(rejected_count)} of {format_count(row_count)} test rows "
        f"({rejected_count / row_count:.1%}) are rejected"
    )
    error_rate = cv_result.compute_score("test_error")
    if error_rate is None:
        return f"{rule}. {rejection}."
    return f"{rule}. {rejection}; the others have {error_rate:.2%} error. Metrics of labels cover only those others."


def _get_rule_option(cv_result: CrossValidationResult, name: str) -> float | None:
    value = cv_result.first_fit.params.get(f"decision.{name}")
    return None if value is None else float(value)


def _format_target(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def _describe_cutoffs(quantity: str, values: Iterable[float]) -> str:
    """Return the one distinct number of `values` exactly, as a `quantity`, or else their range over the folds."""
    distinct_values = sorted(set(values))
    if len(distinct_values) == 1:
        return f"a {quantity} of {format_value(distinct_values[0])}"
    return f"each fold's threshold ({distinct_values[0]:.4g} to {distinct_values[-1]:.4g})"
