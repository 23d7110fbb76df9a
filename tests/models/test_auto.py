"""The `auto` model, with its real portfolio and round limits."""

import itertools
import time
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from examples import make_training_set

import workbench
from workbench.models.automl import member_state, search
from workbench.models.automl.member_state import MemberState
from workbench.models.blending import Blender

HOLDOUT_SETTINGS = {"split.kind": "holdout", "split.test_size": "40%", "model.seconds": 3_600}


def get_metrics(run):
    return workbench.table(run, "metrics").row(0, named=True)


def get_scores(run):
    return [fit.evaluation.scores.tolist() for fit in run.fits]


@pytest.fixture
def mixed_type_csv(write_file):
    """Return a file whose label depends on both the product of two numbers and a word."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    has_positive_word = rng.random(500) < 0.5
    probabilities = 1 / (1 + np.exp(-(3 * np.sign(a * b) + 4 * has_positive_word - 2)))
    documents = []
    for is_positive in has_positive_word:
        noise_words = [f"w{index}" for index in rng.integers(40, size=6)]
        documents.append(" ".join([*noise_words, "splendid" if is_positive else "dismal"]))
    labels = (rng.random(500) < probabilities).astype(int)
    return write_file("mixed.csv", pl.DataFrame({"a": a, "b": b, "note": documents, "label": labels}).write_csv())


@pytest.mark.slow
def test_auto_fits_stores_explains_and_predicts_mixed_type_data(mixed_type_csv, run_cli):
    run = workbench.run(data=mixed_type_csv, model="auto", set=HOLDOUT_SETTINGS)
    baseline_run = workbench.run(data=mixed_type_csv, set={"split.kind": "holdout"})
    assert get_metrics(run)["auc"] > max(0.85, get_metrics(baseline_run)["auc"])
    members = workbench.table(run, "members")
    assert members["member"][0] == "ensemble"
    assert members["share"][1:].sum() == pytest.approx(1)
    assert set(members["folds"]) == {5}

    stored_run = workbench.open_run(run.id)
    evaluation = stored_run.fits[0].evaluation
    pipeline = evaluation.pipeline
    test_columns = stored_run.load_dataset(stored_run.fits[0]).take_columns(evaluation.test_set.row_indices)
    X_test = pipeline.encoder.transform(test_columns)
    assert pipeline.decision_function(X_test).tolist() == get_scores(run)[0]
    assert pipeline.compute_probabilities(evaluation.scores)[:, 1].mean() == pytest.approx(0.5, abs=0.08)

    contributions = pipeline.model.compute_contributions(X_test[:1])
    assert contributions.values.sum() + contributions.constant == pytest.approx(evaluation.scores[0])
    assert pipeline.encoder.features.names[np.abs(contributions.values).argmax()] in ("a", "b", "splendid", "dismal")
    assert run_cli("predict", run.id, mixed_type_csv).exit_code == 0


@pytest.mark.slow
def test_auto_replays_a_search_that_timed_out(monkeypatch):
    with monkeypatch.context() as patch:
        call_counter = itertools.count()
        fast_clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 60 * next(call_counter))
        patch.setattr(member_state, "time", fast_clock)
        patch.setattr(search, "time", fast_clock)
        original_run = workbench.run(data="wine", model="auto", set=HOLDOUT_SETTINGS, jobs=1)
    assert workbench.table(original_run, "members")["folds"].max() < 5
    replayed_run = workbench.run(workbench.from_toml(original_run.experiment), jobs=2)
    assert replayed_run.reused == 0
    assert get_scores(replayed_run) == get_scores(original_run)
    assert replayed_run.experiment == original_run.experiment


def test_auto_returns_the_best_ensemble_so_far_when_cancelled(monkeypatch):
    execution = workbench.Execution(workbench.configure(data="wine", model="auto", set=HOLDOUT_SETTINGS), jobs=1)
    fit_fold = MemberState.fit_fold
    leaderboards = []

    def cancel_at_extra_trees(state, *arguments):
        if state.member.name == "extra-trees":
            leaderboards.append(execution.snapshot().search_leaderboard.frame)
            execution.cancel()
        fit_fold(state, *arguments)

    monkeypatch.setattr(MemberState, "fit_fold", cancel_at_extra_trees)
    run = execution.run()
    assert set(leaderboards[0]["member"]) == {"ensemble", "logistic", "boosted trees"}
    assert (run.status, run.fits[0].status) == ("cancelled", "cancelled")
    assert get_metrics(workbench.open_run(run.id))["test_error"] < 0.1


@pytest.mark.slow
def test_auto_auc_is_near_half_on_noise(write_file):
    rng = np.random.default_rng(1)
    frame = pl.DataFrame(rng.normal(size=(400, 8))).with_columns(
        code=pl.Series([f"c{index}" for index in rng.integers(60, size=400)]), label=rng.integers(2, size=400)
    )
    run = workbench.run(data=write_file("noise.csv", frame.write_csv()), model="auto", set=HOLDOUT_SETTINGS)
    metrics = get_metrics(run)
    assert metrics["auc"] == pytest.approx(0.5, abs=0.13)  # under three standard errors
    assert metrics["log_loss_bits"] < 1.03


@pytest.mark.slow
def test_auto_class_weights_raise_recall_and_preserve_probabilities(write_file):
    rng = np.random.default_rng(0)
    y = (rng.random(800) < 0.1).astype(int)
    path = write_file("rare.csv", pl.DataFrame({"a": rng.normal(size=800) + y, "label": y}).write_csv())
    run = workbench.run(data=path, model="auto", set=HOLDOUT_SETTINGS | {"features.class_weights": True})
    assert get_metrics(run)["recall"] > 0.5
    assert workbench.table(run, "predictions")["p_1"].mean() == pytest.approx(y.mean(), abs=0.03)


@pytest.mark.slow
def test_auto_fits_multilabel_text(write_file):
    rng = np.random.default_rng(0)
    lines = ["text,tags"]
    for index in range(200):
        labels = rng.choice(["red", "green", "blue"], rng.integers(1, 3), replace=False)
        informative_words = " ".join(f"{label}ish" for label in labels)
        lines.append(f"{informative_words} and w{index % 17} x{index},{';'.join(labels)}")
    run = workbench.run(data=write_file("tags.csv", "\n".join(lines)), model="auto", set=HOLDOUT_SETTINGS)
    assert get_metrics(run)["f1"] > 0.95


def test_auto_is_excluded_from_leaderboards():
    configs = workbench.configure(data="iris", model="all").get_configs()
    assert "auto" not in {config.model.name for config in configs}


def test_auto_is_rejected_as_a_tuning_candidate():
    with pytest.raises(workbench.InputError, match="cannot be tuned"):
        workbench.run(data="iris", sweep={"model.name": ["auto", "knn"]}, set={"tune.keys": "model.name"})


def test_blender_rescales_informative_scores_and_ignores_noise():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4_000, 1))
    y = (rng.random(4_000) < 1 / (1 + np.exp(-logits[:, 0]))).astype(int)
    blender = Blender(make_training_set(logits, y), np.arange(4_000))
    blend = blender.fit_weights([3 * logits, rng.normal(size=(4_000, 1))], ["log-odds"] * 2)
    assert blend.weights == pytest.approx([1 / 3, 0], abs=0.04)
