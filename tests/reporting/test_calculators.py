import math

import pytest
from driving import run_app
from scipy import stats

import workbench


def compute_answers(name, **inputs):
    return dict(workbench.table(workbench.calculate(name, **inputs), "answer").rows())


def test_calculators_match_closed_forms():
    assert compute_answers("beta", mean=0.7, sd=0.2) == pytest.approx({"a": 2.975, "b": 1.275})
    assert compute_answers("sample-size", variance=4, prior_variance=9, width=1) == {"n": 62}
    assert compute_answers("dirichlet", alpha="1 1 1", seen="2 0 1", new="1 1 0")["sequence"] == pytest.approx(1 / 14)
    assert compute_answers("bayes-error") == pytest.approx({"bayes_error": 0.36, "log_loss_bits": 1.1689}, abs=1e-4)
    gains = workbench.table(workbench.calculate("split-gain", left="49 3", right="81 35"), "gain")["gain"]
    assert gains.to_list() == [pytest.approx(0.025455, abs=1e-6), pytest.approx(0.062857, abs=1e-6), 0]


@pytest.mark.parametrize(
    ("change", "estimate"), [({}, 1), ({"n": 10**9}, 2), ({"prior_variance": 1e9}, 2), ({"prior_variance": 1e-9}, 0)]
)
def test_gaussian_map_estimate_approaches_its_limits(change, estimate):
    inputs = {"mean": 2, "n": 4, "variance": 4, "prior_mean": 0, "prior_variance": 1} | change
    assert compute_answers("gaussian-map", **inputs)["map"] == pytest.approx(estimate, abs=1e-6)


def test_dirichlet_is_stable_for_large_counts():
    answer = compute_answers("dirichlet", alpha="1 1", seen="2000000 1000000", new="400000 200000")
    assert answer["any_order"] == pytest.approx(stats.betabinom.pmf(400_000, 600_000, 2_000_001, 1_000_001), rel=1e-6)
    assert compute_answers("dirichlet", alpha="1 1", seen="1e17 1e17", new="1 1")["ln_sequence"] == pytest.approx(
        math.log(0.25)
    )


@pytest.mark.parametrize(
    ("posteriors", "action"), [("0.7 0.3", "class 0"), ("0.31 0.69", "reject"), ("1/9 8/9", "class 1")]
)
def test_reject_calculator_accepts_tie(posteriors, action):
    risks = workbench.table(workbench.calculate("reject", posteriors=posteriors, reject_cost=3, error_cost=10), "risk")
    assert risks.filter("chosen")["action"].item() == action


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("beta --mean 0.5 --sd 0.5", "must be below m(1 − m)"),
        ("beta mean=1", "between 0 and 1"),
        ("beta maen=0.5", "did you mean mean?"),
        ("sample-size level=95", "below 1"),
        ("sample-size width=1e-300", "too large or too small"),
        ("dirichlet new=1,1", "3 integers"),
        ("reject posteriors=0.5,0.6", "add up to 1"),
        ("split-gain left=0,0", "rows on both sides"),
        ("bayes-error priors=0.5,0.5", "2 tables"),
    ],
)
def test_calc_refuses_invalid_inputs(run_cli, arguments, reason):
    result = run_cli("calc", *arguments.split())
    assert result.exit_code == 2 and reason in result.stderr


def test_app_calculator_updates_with_inputs():
    async def run_scenario(user):
        await user.press_keys("left", "j")
        await user.wait_for_text("2.975")
        await user.edit_field("sd", "0.1")
        await user.wait_for_text("a  14")

    run_app(run_scenario)
