"""The scoring metric for ranking, tuning and model selection, and the correction of selection bias."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from tables import make_gaussian_csv

import workbench
from workbench.experiments.results.ranking import group_by_task, group_competitors, select_best_fit
from workbench.metrics.bootstrap import PairedBootstrap
from workbench.models import get_model_registry

HOLDOUT = {"split.kind": "holdout"}
MODEL_SWEEP = {"model.name": ["majority", "naive-bayes"]}


def test_predict_selects_by_auc_by_default_on_imbalanced_data():
    data = make_gaussian_csv(400, positive_fraction=0.05, shift=1.0)
    run = workbench.run(data=data, set={"features.class_weights": True}, sweep=MODEL_SWEEP)
    note = workbench.predict(run, data).notes[0]
    assert "the best by auc" in note and "naive-bayes" in note
    run = workbench.run(data=data, set={"features.class_weights": True, "metric": "accuracy"}, sweep=MODEL_SWEEP)
    assert "majority" in workbench.predict(run, data).notes[0]


@pytest.mark.parametrize(
    ("data", "requested_metric", "metric"),
    [("breast-cancer", None, "auc"), ("wine", None, "f1"), ("wine", "log_loss_bits", "log_loss_bits")],
)
def test_leaderboard_and_tuning_use_scoring_metric(data, requested_metric, metric):
    run = workbench.run(data=data, model="all", set=HOLDOUT | {"metric": requested_metric, "model.trees": 5})
    leaderboard = workbench.table(run, "leaderboard")
    assert leaderboard[metric].drop_nulls().is_sorted(descending=metric != "log_loss_bits")
    assert run.finished[0].model_name == leaderboard["model"][0]
    assert leaderboard["p_holm"].count() and leaderboard["corrected"].count() == 1
    tuned_run = workbench.run(
        data=data, set=HOLDOUT | {"metric": requested_metric, "tune.keys": "model.C"}, sweep={"model.C": [0.1, 1]}
    )
    assert workbench.table(tuned_run, "tuning")["metric"].unique().to_list() == [metric]


def test_from_toml_accepts_old_name_of_metric_key():
    assert workbench.from_toml('data.source = "iris"\ntune.metric = "auc"').values["metric"] == "auc"


def test_tuning_over_models_is_one_config_and_skips_incompatible_models():
    run = workbench.run(
        data=make_gaussian_csv(60), model="all", set={"tune.keys": "model.name", "tune.folds": 2, "model.trees": 3}
    )
    assert len({fit.model_name for fit in run.fits}) > 1
    assert workbench.table(run, "summary").select("model", "fits").rows() == [("tuned", 5)]
    assert not any(trial.values["model.name"] in run.skipped for fit in run.fits for trial in fit.trials)
    assert "bayes-optimal" in run.skipped


def test_refit_of_tuned_run_keeps_options_of_each_candidate(monkeypatch):
    sweep = {"model.name": ["tree", "knn"]}
    data = make_gaussian_csv(80, shift=3)
    run = workbench.run(data=data, set={"tune.keys": "model.name", "model.k": 3, "model.depth": 1}, sweep=sweep)
    fitted_models = set()
    for name in sweep["model.name"]:
        model_class = get_model_registry()[name]

        def record_model(self, *args, original_fit=model_class.fit):
            fitted_models.add(self)
            return original_fit(self, *args)

        monkeypatch.setattr(model_class, "fit", record_model)
    workbench.predict(run, data)
    assert fitted_models == {get_model_registry()["tree"](depth=1), get_model_registry()["knn"](k=3)}


def test_corrected_score_is_near_chance_on_noise():
    tables = []
    for seed in range(12):
        data = make_gaussian_csv(150, seed=seed)
        run = workbench.run(data=data, model="knn", set={"split.folds": 3}, sweep={"model.k": "1..45 +4"})
        tables.append(workbench.table(run, "winners"))
    table = pl.concat(tables)
    assert table["score"].mean() > 0.53
    assert table["corrected"].mean() == pytest.approx(0.5, abs=0.03)
    assert ((table["low"] <= 0.5) & (table["high"] >= 0.5)).sum() >= 11


def test_corrected_score_equals_score_when_best_config_dominates():
    row = workbench.table(workbench.run(data="breast-cancer", sweep=MODEL_SWEEP), "winners").row(0, named=True)
    assert (row["best"], row["of"], row["corrected"]) == ("naive-bayes", 2, row["score"])


@pytest.mark.parametrize("data", ["breast-cancer", "wine"])
def test_bootstrap_replicates_match_weighted_sklearn_metrics(data):
    evaluation = workbench.run(data=data, model="knn", set=HOLDOUT | {"features.scale": "none"}).fits[0].evaluation
    bootstrap = PairedBootstrap([evaluation])
    average = "binary" if evaluation.scores.ndim == 1 else "macro"
    weight_argument = {"sample_weight": bootstrap.resample_counts[:, 0]}
    expected = {
        "auc": metrics.roc_auc_score(evaluation.y_true, evaluation.scores, multi_class="ovr", **weight_argument),
        "f1": metrics.f1_score(evaluation.y_true, evaluation.y_pred, average=average, **weight_argument),
        "accuracy": metrics.accuracy_score(evaluation.y_true, evaluation.y_pred, **weight_argument),
    }
    actual = {name: bootstrap.compute_replicates([evaluation], name, bootstrap.resample_counts)[0] for name in expected}
    assert actual == pytest.approx(expected, abs=1e-6)


def test_comparison_names_holm_correction_and_omits_p_for_infinite_difference():
    run = workbench.run(data="breast-cancer", sweep={"model.name": ["logistic", "knn"]})
    table = workbench.table(run, "comparison")
    assert "Holm's correction" in table["verdict"][0]
    assert table.filter(metric="log_loss_bits").select("difference", "p").row(0) == (np.inf, None)


def test_configs_compete_only_within_one_task_and_split():
    sweep = {"data.positive": ["setosa", "virginica"], "split.train_size": [30, 60], **MODEL_SWEEP}
    run = workbench.run(data="iris", set=HOLDOUT, sweep=sweep)
    assert [len(results) for results in group_by_task(run)] == [4, 4]
    model_names = [[result.model_name for result in results] for results in group_competitors(run)]
    assert model_names == [MODEL_SWEEP["model.name"]] * 4


def test_cases_compete_only_on_the_same_dataset():
    cases = {
        "first": {"data.source": "wine", "model.name": "majority"},
        "second": {"data.source": "wine", "model.name": "tree"},
        "third": {"data.source": "iris", "model.name": "naive-bayes"},
    }
    run = workbench.run(workbench.Experiment(cases=cases))
    assert [len(results) for results in group_competitors(run)] == [2, 1]
    assert [len(results) for results in group_competitors(run, split_cases=True)] == [1, 1, 1]
    assert select_best_fit(run).model_name == "tree"
