"""The guarantee of `decision.max_error`, by simulation with known error rates."""

import numpy as np
import pytest
from scipy.stats import binom

from workbench.models.decision_rules.learn_then_test import compute_min_row_count, compute_p_value
from workbench.models.decision_rules.max_error import MaxErrorRule
from workbench.models.decision_rules.tuned import ValidationScores

TRIAL_COUNT = 400
MAX_VIOLATIONS = binom.ppf(0.999, TRIAL_COUNT, 0.1)


def tune_rule(confidence, is_error, sample_weight=None, groups=None, max_error=0.1):
    sample_weight = np.ones(len(confidence)) if sample_weight is None else sample_weight
    validation = ValidationScores(confidence, is_error, is_error, sample_weight, groups)
    return MaxErrorRule(max_error=max_error).tune_cutoff(None, validation)


def simulate_costs(row_count, compute_error_probability, group_size=1, weight_sigma=0.0):
    """Return the reject cost of each trial, with confidences uniform on (0.5, 1) and identical rows in a group."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(row_count), group_size)
    costs = []
    for _ in range(TRIAL_COUNT):
        confidence = rng.uniform(0.5, 1, row_count)
        is_error = rng.random(row_count) < compute_error_probability(confidence)
        sample_weight = rng.lognormal(0, weight_sigma, len(groups))
        costs.append(tune_rule(confidence[groups], is_error[groups], sample_weight, groups).cost)
    return np.array(costs)


@pytest.mark.parametrize(
    ("row_count", "group_size", "weight_sigma"), [(100, 1, 0), (2_000, 1, 0), (200, 10, 0), (1_000, 1, 1)]
)
def test_max_error_holds_for_calibrated_scores(row_count, group_size, weight_sigma):
    costs = simulate_costs(row_count, lambda confidence: 1 - confidence, group_size, weight_sigma)
    true_errors = costs.clip(0, 0.5) / 2
    assert (true_errors > 0.1).sum() <= MAX_VIOLATIONS
    assert (costs > 0).mean() > 0.05  # a rule that rejects every row would also hold the bound


@pytest.mark.parametrize(("row_count", "group_size"), [(100, 1), (2_000, 1), (200, 10)])
def test_max_error_rarely_accepts_rows_if_every_cutoff_exceeds_the_bound(row_count, group_size):
    costs = simulate_costs(row_count, lambda confidence: 0.101, group_size)
    assert (costs >= 0).sum() <= MAX_VIOLATIONS


def test_max_error_coverage_is_near_the_optimum():
    costs = simulate_costs(5_000, lambda confidence: 1 - confidence)
    assert np.median(costs) > 0.85 * 0.2  # the true error is the bound at a cost of 0.2


def test_max_error_continues_after_confident_errors():
    confidence = np.linspace(1, 0.5, 2_000)
    assert tune_rule(confidence, np.arange(2_000) < 10).cost == 1


@pytest.mark.parametrize(("max_error", "expected_count"), [(0.1, 22), (0.05, 45), (0.01, 230)])
def test_max_error_needs_exactly_the_stated_row_count(max_error, expected_count):
    assert compute_min_row_count(max_error, 0.1) == expected_count
    confidence = np.linspace(0.6, 1, expected_count)
    is_error = np.zeros(expected_count, bool)
    assert tune_rule(confidence, is_error, max_error=max_error).warning is None
    warning = tune_rule(confidence[1:], is_error[1:], max_error=max_error).warning
    assert f"About {expected_count} are needed" in warning


def test_max_error_counts_a_group_as_one_row():
    rule = tune_rule(np.full(100, 0.9), np.zeros(100, bool), groups=np.arange(100) // 10)
    assert rule.n_required == 220


def test_max_error_states_that_no_row_count_suffices():
    rule = tune_rule(np.linspace(0.5, 1, 1_000)[::-1], np.arange(1_000) % 2 == 0)
    assert "Even the most confident of them have more errors" in rule.warning


def test_p_value_is_the_binomial_tail():
    assert compute_p_value(7 / 200, 200, 0.05) == pytest.approx(binom.cdf(7, 200, 0.05))
