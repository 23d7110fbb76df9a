"""Automatic selection of C, and the L1 penalty, through whole runs."""

import numpy as np
import pytest

import workbench


def get_metrics(run):
    return workbench.table(run, "metrics").row(0, named=True)


@pytest.mark.parametrize("model_name", ["logistic", "linear-svm"])
def test_selected_c_is_near_the_best_of_a_sweep_and_reproducible(model_name):
    settings = {"data.positive": "none", "split.kind": "holdout"}
    metrics = get_metrics(workbench.run(data="reuters-demo", model=model_name, set=settings))
    sweep_run = workbench.run(data="reuters-demo", model=model_name, set=settings, sweep={"model.C": [0.01, 1, 100]})
    assert metrics["test_error"] <= workbench.table(sweep_run, "metrics")["test_error"].min() + 0.02
    fixed_run = workbench.run(data="reuters-demo", model=model_name, set=settings | {"model.C": metrics["chosen_C"]})
    assert get_metrics(fixed_run)["objective"] == metrics["objective"]


@pytest.mark.parametrize("model_name", ["logistic", "linear-svm"])
def test_l1_penalty_sets_most_coefficients_to_zero(model_name):
    run = workbench.run(data="breast-cancer", model=model_name, set={"model.penalty": "l1", "model.C": 0.05})
    assert 0 < np.count_nonzero(run.fits[0].evaluation.pipeline.model.coef) < 15
    assert get_metrics(run)["auc"] > 0.97
