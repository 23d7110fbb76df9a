"""Replay of a saved `auto` search, also after the portfolio or the feature options have changed."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from tables import make_gaussian_csv

import workbench
from workbench import preprocessing
from workbench.core.options import option
from workbench.experiments.config.keys import get_key_options
from workbench.models.automl import search
from workbench.models.automl.portfolio import build_portfolio
from workbench.models.automl.search_record import CompletedWork, SearchRecord
from workbench.models.logistic import Logistic
from workbench.preprocessing.base import FeatureStep

SETTINGS = {"split.kind": "holdout", "model.seconds": 600}  # the deadline must not end the search
MEMBER_NAMES = ("logistic", "extra-trees", "kernel-ridge")


def build_fast_portfolio(training_set):
    return [member for member in build_portfolio(training_set) if member.name in MEMBER_NAMES]


def build_reversed_portfolio(training_set):
    return build_fast_portfolio(training_set)[::-1]


def build_extended_portfolio(training_set):
    members = build_fast_portfolio(training_set)
    return [replace(members[0], name="new-member", title="new member", model=Logistic(C=0.01)), *members]


@pytest.fixture
def saved_run(monkeypatch):
    monkeypatch.setattr(search, "build_portfolio", build_fast_portfolio)
    return workbench.run(data=make_gaussian_csv(60, shift=2), model="auto", set=SETTINGS)


def get_record(run):
    return workbench.from_toml(run.experiment).values["model.reached"]


def assert_replays(saved_run, record, monkeypatch):
    """Assert that the experiment of `saved_run` with `model.reached=record` gives its scores without searching."""
    monkeypatch.delattr(search.EnsembleSearch, "run")
    experiment = workbench.from_toml(saved_run.experiment.replace(get_record(saved_run), record))
    replayed_run = workbench.run(experiment, fresh=True)
    assert np.array_equal(replayed_run.fits[0].evaluation.scores, saved_run.fits[0].evaluation.scores)
    assert get_record(replayed_run) == record


@pytest.mark.parametrize("build_changed_portfolio", [build_reversed_portfolio, build_extended_portfolio])
@pytest.mark.parametrize("is_positional", [False, True])
def test_replay_survives_a_changed_portfolio(saved_run, build_changed_portfolio, is_positional, monkeypatch):
    record = get_record(saved_run)
    for name in MEMBER_NAMES:
        assert f"/{name}=" in record
        if is_positional:
            record = record.replace(f"/{name}=", "/")
    monkeypatch.setattr(search, "build_portfolio", build_changed_portfolio)
    assert_replays(saved_run, record, monkeypatch)


def test_replay_survives_a_new_feature_option(saved_run, monkeypatch, request):
    @dataclass(frozen=True, kw_only=True)
    class NewStep(FeatureStep):
        """A preprocessing step that does nothing."""

        name: ClassVar[str] = "new-step"
        order: ClassVar[int] = 1_000
        new_option: bool = option(False, "An option that the saved experiment does not have.")

    extended_steps = {**preprocessing.get_step_registry(), NewStep.name: NewStep}
    monkeypatch.setattr(preprocessing, "get_step_registry", lambda: extended_steps)
    get_key_options.cache_clear()
    request.addfinalizer(get_key_options.cache_clear)
    assert_replays(saved_run, get_record(saved_run), monkeypatch)


def test_search_record_round_trips():
    text = "72/logistic=5+/kernel-ridge=1x10/extra-trees=0e"
    record = SearchRecord.parse(text, MEMBER_NAMES, is_multilabel=False)
    assert record.work_by_member["kernel-ridge"] == CompletedWork(n_folds=1, max_rounds=10)
    assert str(record) == text


@pytest.mark.parametrize("text", ["", "72", "many/logistic=1", "72/logistic=all", "72/unknown=1", "72/1/1"])
def test_search_record_rejects_invalid_text(text):
    with pytest.raises(workbench.InputError, match="does not describe a search on this data"):
        SearchRecord.parse(text, MEMBER_NAMES, is_multilabel=False)
