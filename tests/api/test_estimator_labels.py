"""The labels and columns that a scikit-learn estimator receives, and the use of its `predict` method."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import workbench

FEATURES = ["a", "b"]


def make_frame(labels=("no", "yes"), row_count=400, seed=0):
    """Return two Gaussian features and a column `y`, in which `labels[1]` is the minority."""
    rng = np.random.default_rng(seed)
    is_minority = rng.random(row_count) < 0.2
    frame = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=FEATURES)
    frame["a"] += 1.2 * is_minority
    frame["y"] = np.array(labels)[is_minority.astype(int)]
    return frame


def run_on_test_frame(train, test, estimator, **options):
    return workbench.run(
        data=train, label="y", model=estimator, set={"data.test": test, "features.scale": "none", **options}
    )


def test_estimator_labels_come_from_predict_method():
    train = make_frame()
    test = make_frame(seed=1)
    estimator = TunedThresholdClassifierCV(LogisticRegression(), scoring="balanced_accuracy")
    reference = clone(estimator).fit(train[FEATURES], train["y"])
    expected = reference.predict(test[FEATURES])
    assert (expected == "yes").sum() > 2 * (reference.predict_proba(test[FEATURES])[:, 1] > 0.5).sum()

    run = run_on_test_frame(train, test, estimator)
    stored_run = workbench.open_run(run.id)
    assert workbench.table(stored_run, "predictions")["predicted"].to_list() == list(expected)
    assert workbench.table(stored_run, "metrics")["recall"][0] == pytest.approx(
        recall_score(test["y"], expected, pos_label="yes")
    )
    assert workbench.predict(run, test).table["predicted"].to_list() == list(expected)


def test_predict_threshold_overrides_estimator_rule():
    train = make_frame()
    test = make_frame(seed=1)
    run = run_on_test_frame(train, test, FixedThresholdClassifier(LogisticRegression(), threshold=0.1))
    table = workbench.predict(run, test, threshold=0.5).table
    assert (table["predicted"] == "yes").to_list() == (table["p_yes"] >= 0.5).to_list()


@pytest.mark.parametrize("labels", [("ok", "fraud"), (2, 1), (1, -1), (True, False), ("10", "9"), (3.0, 1.0)])
@pytest.mark.parametrize("is_separate", [False, True])
def test_grid_search_uses_pos_label_of_scorer(labels, is_separate):
    train = make_frame(labels)
    test = make_frame(labels, seed=1)
    grid = {"class_weight": [{labels[0]: 20}, {labels[1]: 20}]}
    scorer = make_scorer(recall_score, pos_label=labels[1])
    estimator = GridSearchCV(LogisticRegression(), grid, scoring=scorer, cv=2, error_score="raise")
    data = {"data": train[FEATURES], "label": train["y"].to_numpy()} if is_separate else {"data": train, "label": "y"}
    run = workbench.run(**data, model=estimator, set={"data.test": (test[FEATURES], test["y"])})
    predictions = workbench.table(run, "predictions")
    minority_name = predictions["actual"].value_counts().sort("count")["actual"][0]
    assert (predictions["predicted"] == minority_name).mean() > 0.6


def test_estimator_gets_integer_labels_from_file():
    make_frame((2, 1)).to_csv("train.csv", index=False)
    grid = {"class_weight": [{2: 20}, {1: 20}]}
    estimator = GridSearchCV(LogisticRegression(), grid, scoring="recall", cv=2, error_score="raise")
    run = workbench.run(data="train.csv", model=estimator, set={"split.kind": "holdout"})
    assert (workbench.table(run, "predictions")["predicted"] == "1").mean() > 0.6


@pytest.mark.parametrize("estimator", [RidgeClassifier(), LogisticRegression()])
def test_multiclass_estimator_matches_scikit_learn(estimator):
    train = make_frame(("c10", "c9"))
    test = make_frame(("c10", "c9"), seed=1)
    for frame in (train, test):
        frame.loc[frame["b"] > 1, "y"] = "B"
    expected = clone(estimator).fit(train[FEATURES], train["y"]).predict(test[FEATURES])
    run = run_on_test_frame(train, test, estimator)
    assert workbench.table(run, "predictions")["predicted"].to_list() == list(expected)
    evaluation = run.fits[0].evaluation
    assert np.array_equal(evaluation.scores.argmax(axis=1), evaluation.y_pred)


@pytest.mark.parametrize("positive", [0, 1, 2])
def test_estimator_fits_one_vs_rest(positive):
    frame = make_frame(((positive + 1) % 3, positive))
    frame.loc[frame["b"] > 1, "y"] = (positive + 2) % 3
    estimator = LogisticRegression(class_weight={positive: 100})
    run = run_on_test_frame(frame, frame, estimator, **{"data.positive": positive})
    assert workbench.table(run, "metrics")["recall"][0] > 0.95


def test_multilabel_estimator_labels_come_from_predict_method():
    frame = make_frame()
    tags = [["high"] * (a > 0) + ["wide"] * (b > 0) for a, b in zip(frame["a"], frame["b"], strict=True)]
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.0)
    run = workbench.run(data=frame[FEATURES], label=tags, model=estimator, set={"split.kind": "holdout"})
    assert run.fits[0].evaluation.y_pred.all()


def test_xgboost_estimator_accepts_string_labels():
    run = run_on_test_frame(make_frame(), make_frame(seed=1), XGBClassifier(n_estimators=5, max_depth=2, n_jobs=1))
    assert workbench.table(run, "metrics")["auc"][0] > 0.7


@pytest.mark.parametrize("container", ["file", "pandas", "polars", "array"])
def test_pipeline_gets_no_excluded_column(container):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"id": np.arange(200), "a": rng.normal(size=200), "b": rng.normal(size=200), "y": np.repeat([0, 1], 100)}
    )
    frame.write_csv("sorted.csv")
    arguments = {
        "file": {"data": "sorted.csv"},
        "pandas": {"data": pd.read_csv("sorted.csv")},
        "polars": {"data": frame},
        "array": {"data": frame.drop("y").to_numpy(), "label": frame["y"]},
    }[container]
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(20))
    run = workbench.run(**arguments, model=pipeline)
    assert workbench.table(run, "metrics")["auc"].mean() < 0.65
    assert any("Pipeline is not given" in warning for warning in workbench.warnings(run))
    assert workbench.predict(run, arguments["data"]).table.height == 200
