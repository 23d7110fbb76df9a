"""The `decision.` keys, from the experiment to the predictions of a model file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC
from tables import make_gaussian_csv, save_csv

import workbench
from workbench.core.errors import InputError
from workbench.core.pipeline import REJECTED
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.storage.codec import Codec, CorruptFileError
from workbench.models.decision_rules.threshold import ThresholdRule
from workbench.tui.form_state import ExperimentDraft

HOLDOUT = {"split.kind": "holdout", "data.positive": "1"}


def get_rule(run):
    return run.fits[0].evaluation.pipeline.decision_rule


def predict_new_rows(run):
    """Return the actual and the predicted positives of 4,000 new rows."""
    source = make_gaussian_csv(4_000, 0.3, shift=1.5, seed=9, file_name="new.csv")
    table = workbench.predict(run, source).table
    return (table["actual"].cast(str) == "1").to_numpy(), (table["predicted"].cast(str) == "1").to_numpy()


def make_clusters(row_count, seed):
    """Return features and labels of 3 overlapping Gaussian classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=row_count)
    return rng.normal(size=(row_count, 3)) + 2 * np.eye(3)[y], y


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("logistic", {}),
        ("linear-svm", {}),
        ("linear-svm", {"model.calibrate": "isotonic", "model.C": 1}),
        ("logistic", {"features.class_weights": True}),
        ("random-forest", {"features.oversample": True, "model.trees": 30}),
        ("logistic", {"tune.keys": "model.C", "model.C": [0.01, 1], "metric": "f1", "tune.folds": 2}),
        ("auto", {"model.seconds": 2, "features.oversample": True}),
        (RandomForestClassifier(30), {}),
        (LinearSVC(), {}),
    ],
    ids=str,
)
def test_min_recall_holds_on_new_rows(model, settings):
    data = make_gaussian_csv(1_200, 0.3, shift=1.5)
    run = workbench.run(data=data, model=model, set=HOLDOUT | settings | {"decision.min_recall": 0.9})
    is_positive, is_predicted = predict_new_rows(run)
    assert 0.85 < is_predicted[is_positive].mean() < 0.96


def test_min_precision_holds_on_new_rows():
    run = workbench.run(data=make_gaussian_csv(3_000, 0.3, shift=1.5), set=HOLDOUT | {"decision.min_precision": 0.85})
    is_positive, is_predicted = predict_new_rows(run)
    assert is_positive[is_predicted].mean() == pytest.approx(0.85, abs=0.05)


def test_min_precision_warns_if_unreachable():
    data = save_csv(x=["a", "b"] * 100, y=[0, 1, 0, 1, 1, 0] * 33 + [0, 1])
    settings = HOLDOUT | {"decision.min_precision": 0.99, "split.group_copies": False}
    assert (
        "No threshold reaches decision.min_precision=0.99" in get_rule(workbench.run(data=data, set=settings)).warning
    )


@pytest.mark.parametrize("rebalancing", [{}, {"features.class_weights": True}, {"features.oversample": True}], ids=str)
def test_cost_threshold_is_near_the_bayes_threshold(rebalancing):
    data = make_gaussian_csv(6_000, 0.2, shift=1.5)
    run = workbench.run(data=data, set=HOLDOUT | rebalancing | {"decision.fn_cost": 4, "model.C": 1})
    assert get_rule(run).threshold == pytest.approx(0.2, abs=0.07)


def test_cost_threshold_follows_row_weights():
    rng = np.random.default_rng(0)
    y = np.arange(4_000) % 2
    data = save_csv(x=rng.normal(size=4_000) + 1.5 * y, w=1 + 8 * y, y=y)
    run = workbench.run(data=data, set=HOLDOUT | {"data.weight": "w", "decision.fp_cost": 1})
    assert get_rule(run).threshold == pytest.approx(0.5, abs=0.12)  # ignoring the weights gives 0.9


def test_max_error_is_not_certified_by_feature_selection_on_noise():
    data = make_gaussian_csv(100, n_features=2_000)
    settings = HOLDOUT | {"features.select": 30, "model.C": 1, "decision.max_error": 0.15}
    run = workbench.run(data=data, set=settings)
    assert (run.fits[0].evaluation.y_pred == REJECTED).all()
    assert "Every row is rejected" in get_rule(run).warning


def test_max_error_is_not_certified_by_memorized_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 5)
    features = {f"x{index}": rng.normal(size=120)[groups] + rng.normal(0, 0.001, 600) for index in range(3)}
    data = save_csv(**features, g=groups, y=groups % 2)
    settings = HOLDOUT | {"model.k": 3, "decision.max_error": 0.1}
    grouped = workbench.run(data=data, model="knn", set=settings | {"split.group": "g"})
    ungrouped = workbench.run(data=data, model="knn", set=settings | {"split.group": "none", "data.ignore": "g"})
    assert get_rule(grouped).warning
    assert not get_rule(ungrouped).warning


def test_target_validates_only_on_later_rows_of_a_time_split():
    data = make_gaussian_csv(600, shift=2, t=np.arange(600))
    run = workbench.run(data=data, set=HOLDOUT | {"split.time": "t", "decision.min_recall": 0.9})
    assert 0 < get_rule(run).n_validation < 0.9 * run.fits[0].evaluation.n_train


def test_target_ignores_the_test_labels():
    train = make_gaussian_csv(300, shift=1.5)
    thresholds = set()
    for shift in (1.5, -3):
        test = make_gaussian_csv(100, shift=shift, seed=1, file_name=f"test{shift}.csv")
        thresholds.add(get_rule(workbench.run(data=train, set={"data.test": test, "decision.fn_cost": 3})).threshold)
    assert len(thresholds) == 1


def test_model_file_and_classifier_apply_the_rule_of_the_refit():
    data = make_gaussian_csv(400, 0.3, shift=1.5)
    run = workbench.run(data=data, set={"data.positive": "1", "decision.min_recall": 0.97, "split.folds": 2})
    (path,) = workbench.export(run, "t.model", form="model")
    classifier = workbench.load(path)
    rule = classifier.predictor_.pipeline.decision_rule
    X = pl.read_csv(data).drop("y")
    probabilities = classifier.predict_proba(X)[:, 1]
    expected = (probabilities >= rule.threshold).astype(int).tolist()
    assert rule.n_validation == 400
    assert rule.threshold < 0.3
    assert classifier.predict(X).tolist() == expected
    assert classifier.get_params()["set"]["decision.min_recall"] == 0.97
    for source in (run, path):
        assert workbench.predict(source, data).table["predicted"].cast(int).to_list() == expected
    overridden = workbench.predict(path, data, threshold=0.8).table["predicted"].cast(int)
    assert overridden.to_list() == (probabilities >= 0.8).astype(int).tolist()
    assert workbench.predict(path, data, reject_cost=0.1).table["rejected"].any()


def test_predict_refuses_a_target():
    run = workbench.run(data="breast-cancer", set={"split.kind": "holdout", "model.C": 1})
    with pytest.raises(InputError, match="is met during training"):
        workbench.predict(run, make_gaussian_csv(10), set={"decision.min_recall": 0.9})


def test_report_methods_state_the_rule():
    run = workbench.run(data=make_gaussian_csv(200, shift=2), set=HOLDOUT | {"decision.min_recall": 0.9})
    text = "".join(
        Path(path).read_text() for path in workbench.export(run, "out", form="report") if path.suffix == ".md"
    )
    assert f"probability is at least {get_rule(run).threshold}. This threshold was chosen for a recall" in text


@pytest.mark.parametrize("model", ["logistic", "linear-svm", "auto"])
def test_classifier_predicts_none_for_rejected_rows(model):
    settings = {"decision.max_error": 0.05} | ({"model.seconds": 2} if model == "auto" else {})
    classifier = workbench.Classifier(model, settings).fit(*make_clusters(1_500, 0))
    X, y = make_clusters(5_000, 1)
    labels = classifier.predict(X)
    is_accepted = np.array([label is not None for label in labels])
    assert 0.4 < is_accepted.mean() < 0.9
    assert (labels != y)[is_accepted].mean() < 0.06
    assert classifier.score(X, y) == pytest.approx((labels == y).mean())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Every row is rejected")
def test_max_error_holds_over_simulated_training_sets():
    trial_count = 100
    grid = np.linspace(-5, 7, 2_001)
    violation_count = 0
    for seed in range(trial_count):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=400)
        X = (rng.normal(size=400) + 2 * y)[:, None]
        classifier = workbench.Classifier("logistic", {"decision.max_error": 0.1, "model.C": 1}).fit(X, y)
        labels = classifier.predict(grid[:, None])
        negative_density = norm.pdf(grid)
        positive_density = norm.pdf(grid, 2)
        error_mass = negative_density[labels == 1].sum() + positive_density[labels == 0].sum()
        accepted_mass = (negative_density + positive_density)[(labels == 0) | (labels == 1)].sum()
        violation_count += error_mass > 0.1 * accepted_mass
    assert violation_count <= binom.ppf(0.99, trial_count, 0.1)


def test_threshold_sweep_gives_each_config_its_rule():
    data = make_gaussian_csv(200, shift=1)
    run = workbench.run(data=data, set=HOLDOUT, sweep={"decision.threshold": [0.2, "none", 0.8], "model.C": [0.5, 1]})
    counts = {}
    for fit in run.fits:
        counts[fit.params["model.C"], fit.params["decision.threshold"]] = fit.evaluation.y_pred.sum()
    assert counts[1, 0.2] > counts[1, None] > counts[1, 0.8]


def test_stored_fit_is_not_reused_for_another_rule():
    data = make_gaussian_csv(200, shift=1)
    for threshold in (0.2, 0.7):
        assert (
            get_rule(workbench.run(data=data, set=HOLDOUT | {"decision.threshold": threshold})).threshold == threshold
        )


def test_saved_experiment_reproduces_the_rule():
    run = workbench.run(data=make_gaussian_csv(200, shift=2), set=HOLDOUT | {"decision.fp_cost": 3})
    assert get_rule(workbench.run(workbench.from_toml(run.experiment))) == get_rule(run)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("breast-cancer", {"decision.threshold": 0.3, "decision.min_recall": 0.9}, "conflicts with decision.threshold"),
        ("breast-cancer", {"decision.fn_cost": 2, "decision.max_error": 0.1}, "conflicts with decision.fn_cost"),
        ("breast-cancer", {"decision.confidence": 0.95}, "requires decision.max_error"),
        ("breast-cancer", {"decision.max_error": 1}, "must be below 1"),
        ("breast-cancer", {"decision.min_recall": 90}, "at most 1, not 90"),
        ("breast-cancer", {"decision.threshold": 38}, "is a probability, from 0 to 1"),
        ("breast-cancer", {"decision.reject_cost": 0.1, "model.name": "linear-svm"}, "needs probabilities"),
        ("iris", {"decision.min_recall": 0.9}, "needs 2 classes, not 3"),
        ("iris", {"decision.max_error": 0.01}, "at least 230 training rows are needed"),
    ],
)
def test_invalid_rule_is_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        workbench.run(data=data, set=settings)


def test_new_rule_replaces_that_of_the_experiment_and_the_form():
    experiment = Experiment().with_changes(
        {"data.source": "iris", "decision.max_error": 0.1, "decision.confidence": 0.95}
    )
    draft = ExperimentDraft(experiment).with_edit("decision.fn_cost", "2").with_edit("decision.threshold", "0.38")
    assert not draft.errors
    assert draft.experiment.get_configs()[0].decision.assigned_keys == ["decision.threshold"]
    unset = ExperimentDraft(experiment).with_edit("decision.max_error", "none")
    assert not unset.errors
    assert not unset.experiment.get_configs()[0].decision.assigned_keys


def test_stored_rule_must_suit_its_pipeline(tmp_path):
    run = workbench.run(data="iris", set={"split.kind": "holdout", "model.C": 1})
    pipeline = replace(run.fits[0].evaluation.pipeline, decision_rule=ThresholdRule())
    Codec(tmp_path).save(pipeline, tmp_path / "p.npz")
    with pytest.raises(CorruptFileError, match="the decision rule needs a positive class"):
        Codec(tmp_path).load(tmp_path / "p.npz")
