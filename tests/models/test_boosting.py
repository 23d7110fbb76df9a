"""Gradient boosting: early stopping, sample weights, categories and missing values."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from examples import make_training_set
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import make_classification
from tables import save_csv

import workbench
from workbench.core.arrays import to_csr
from workbench.core.errors import Cancelled
from workbench.core.estimator import FeatureKind
from workbench.core.progress import Progress
from workbench.models.trees.boosting import fit_booster
from workbench.models.trees.gradient_boosting import GradientBoosting


def make_train_and_validation_sets(n_samples=600, n_classes=2):
    X, y = make_classification(n_samples, 12, n_informative=8, n_classes=n_classes, flip_y=0.3, random_state=0)
    return make_training_set(X[100:], y[100:]), make_training_set(X[:100], y[:100])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_booster_scores_are_independent_of_the_thread_count(n_classes, monkeypatch):
    monkeypatch.setattr("workbench.models.trees.boosting._MIN_ENTRIES_PER_THREAD", 1)
    training_set, validation_set = make_train_and_validation_sets(6_000, n_classes)
    serial_scores, parallel_scores = (
        fit_booster(training_set, None, Progress(jobs), max_rounds=8).decision_function(validation_set.X)
        for jobs in (1, 3)
    )
    assert np.array_equal(serial_scores, parallel_scores)


@pytest.mark.parametrize("max_leaves", [None, 8])
def test_early_stopping_equals_a_fit_with_the_best_round_count(max_leaves):
    training_set, validation_set = make_train_and_validation_sets()
    stopped_model = fit_booster(training_set, validation_set, Progress(), max_rounds=1_000, max_leaves=max_leaves)
    best_rounds = stopped_model.training_log.extra_metrics["rounds"]
    assert stopped_model.training_log.iterations == best_rounds + 21
    fixed_model = fit_booster(training_set, None, Progress(), max_rounds=best_rounds, max_leaves=max_leaves)
    X = validation_set.X
    assert np.array_equal(stopped_model.decision_function(X), fixed_model.decision_function(X))


def test_explicit_tree_count_disables_early_stopping():
    training_set, _ = make_train_and_validation_sets()
    training_set = replace(training_set, split_inner_folds=lambda: [(np.arange(400), np.arange(400, 500))])
    assert GradientBoosting(trees=150).fit(training_set, Progress()).training_log.extra_metrics == {"rounds": 150}


def test_booster_stops_at_the_deadline():
    training_set, _ = make_train_and_validation_sets()
    training_log = fit_booster(training_set, None, Progress(), max_rounds=50, deadline=0).training_log
    assert (training_log.status, training_log.iterations) == ("limit", 1)


def test_booster_raises_when_cancelled():
    training_set, _ = make_train_and_validation_sets()
    progress = Progress()
    progress.cancel_event.set()
    with pytest.raises(Cancelled):
        fit_booster(training_set, None, progress, max_rounds=50)


def test_boosting_with_time_series_folds_refits_on_the_latest_rows():
    X = np.append(np.arange(200) % 2, np.full(100, 2))[:, None].astype(float)
    y = (X[:, 0] == 1).astype(int)
    training_set = replace(make_training_set(X, y), split_inner_folds=lambda: [(np.arange(100), np.arange(100, 200))])
    refitted_model = GradientBoosting().fit(training_set, Progress()).members[-1]
    assert refitted_model.decision_function(np.array([[2.0]])) < -2


def test_booster_applies_sample_weights():
    X = np.arange(400)[:, None] // 200.0
    y = np.arange(400) % 2
    training_set = replace(make_training_set(X, y), sample_weight=np.where(y == X[:, 0], 4e-6, 1e-6))
    model = fit_booster(training_set, None, Progress(), max_rounds=100, row_fraction=1)
    assert expit(model.decision_function(X[[0, -1]])) == pytest.approx([0.2, 0.8], abs=1e-3)


@pytest.mark.parametrize("to_matrix", [np.array, to_csr])
def test_categorical_split_separates_non_adjacent_codes(to_matrix):
    codes = np.arange(300) % 10 - 1.0
    X = to_matrix(codes[:, None])
    y = (codes % 2).astype(int)
    model = fit_booster(make_training_set(X, y, FeatureKind.ORDINAL), None, Progress(), max_rounds=1, max_depth=1)
    assert (model.decision_function(X) > 0).tolist() == y.tolist()
    assert np.isfinite(model.decision_function(to_matrix(np.array([[70.0]]))))


def test_booster_selects_the_informative_term_among_thousands():
    y = np.arange(300) % 2
    X = to_csr(sparse.hstack([sparse.random_array((300, 3_000), density=0.01, rng=0), to_csr(y[:, None] * 0.3)]))
    model = fit_booster(make_training_set(X[:200], y[:200], FeatureKind.TERM), None, Progress(), max_rounds=20)
    assert (model.decision_function(X[200:]) > 0).tolist() == y[200:].tolist()


@pytest.mark.parametrize("overrides", [{}, {"features.scale": "standard", "features.select": 1}], ids=str)
def test_boosting_distinguishes_missing_values_from_the_mean_with_text_features(overrides):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    dose = pl.Series(np.where(y, np.nan, np.arange(120) % 3), nan_to_null=True)
    remark = [" ".join(rng.choice(["red", "green", "blue", "grey"], 6)) for _ in y]
    settings = {
        "data.text": "remark",
        "data.numeric": "dose",
        "features.missing": bool(overrides),
        "split.kind": "holdout",
    }
    run = workbench.run(
        data=save_csv(dose=dose, remark=remark, y=y), model="gradient-boosting", set=settings | overrides
    )
    assert workbench.table(run, "metrics")["accuracy"].item() == 1
    assert workbench.table(run, "importance")["feature"][0].startswith("dose")


@pytest.mark.parametrize("labels", ["ab", "aab", "aaaaabbbbbc"])
def test_boosting_fits_with_too_few_rows_for_inner_folds(labels):
    data = save_csv(x=np.arange(len(labels)) / 7, y=list(labels))
    assert workbench.run(data=data, model="gradient-boosting", set={"split.kind": "none"}).fits[0].evaluation
