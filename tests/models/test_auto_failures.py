"""Error handling for the members of `auto`."""

import numpy as np
import pytest
from tables import make_gaussian_csv

import workbench
from workbench.models.automl.member_state import MemberState
from workbench.models.automl.portfolio import build_portfolio

SETTINGS = {"split.kind": "holdout", "model.seconds": 600}  # the deadline must not end the search


@pytest.fixture(autouse=True)
def use_fast_members(monkeypatch):
    def build_fast_portfolio(training_set):
        return [member for member in build_portfolio(training_set) if member.name in ("logistic", "kernel-ridge")]

    monkeypatch.setattr("workbench.models.automl.search.build_portfolio", build_fast_portfolio)


def inject_error(monkeypatch, titles, stage):
    """Make the members in `titles` (all, if None) raise in the fold at index `stage`, or when `stage` is "refit"."""
    fit_and_score_fold = MemberState._fit_and_score_fold
    fit_all_rows = MemberState._fit_all_rows

    def raise_if_selected(state, current_stage):
        if current_stage == stage and (titles is None or state.member.title in titles):
            raise np.linalg.LinAlgError("singular matrix")

    def fit_fold_or_raise(state, fold_index, *arguments):
        raise_if_selected(state, fold_index)
        fit_and_score_fold(state, fold_index, *arguments)

    def refit_or_raise(state, *arguments):
        raise_if_selected(state, "refit")
        fit_all_rows(state, *arguments)

    monkeypatch.setattr(MemberState, "_fit_and_score_fold", fit_fold_or_raise)
    monkeypatch.setattr(MemberState, "_fit_all_rows", refit_or_raise)


@pytest.mark.parametrize(("title", "stage"), [("logistic", 0), ("kernel ridge", 2), ("logistic", "refit")])
def test_auto_drops_a_failing_member_and_reproduces(title, stage, monkeypatch):
    with monkeypatch.context() as patch:
        inject_error(patch, [title], stage)
        run = workbench.run(data=make_gaussian_csv(100, shift=3), model="auto", set=SETTINGS)
    evaluation = run.fits[0].evaluation
    assert workbench.table(run, "metrics")["auc"][0] > 0.9
    assert title not in [member.title for member in evaluation.pipeline.model.members]
    assert any(f"'{title}'" in text and "singular matrix" in text for text in workbench.warnings(run))

    replayed_run = workbench.run(workbench.from_toml(run.experiment), fresh=True)
    assert np.array_equal(replayed_run.fits[0].evaluation.scores, evaluation.scores)


def test_auto_fails_with_the_cause_when_every_member_fails(monkeypatch):
    inject_error(monkeypatch, None, 0)
    run = workbench.run(data=make_gaussian_csv(100), model="auto", set=SETTINGS)
    assert run.status == "failed"
    assert "singular matrix" in run.fits[0].message
