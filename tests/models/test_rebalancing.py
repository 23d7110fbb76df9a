"""Prior correction after oversampling and class weighting."""

import numpy as np
import polars as pl
import pytest
from tables import make_gaussian_csv, save_csv

import workbench

PROBABILISTIC_MODELS = ["logistic", "logistic-gd", "naive-bayes", "knn", "tree", "random-forest", "gradient-boosting"]
for_each_rebalancing = pytest.mark.parametrize("option_key", ["features.class_weights", "features.oversample"])


@for_each_rebalancing
@pytest.mark.parametrize("model", PROBABILISTIC_MODELS)
def test_rebalanced_mean_probability_equals_the_class_prior(model, option_key):
    settings = {option_key: True, "split.kind": "holdout", "split.test_size": "60%"}
    if model in ("random-forest", "gradient-boosting"):
        settings["model.trees"] = 25
    run = workbench.run(data=make_gaussian_csv(2_000, positive_fraction=0.05, shift=1.5), model=model, set=settings)
    assert workbench.table(run, "predictions")["p_1"].mean() == pytest.approx(0.05, rel=0.25)


def test_rebalanced_multiclass_probabilities_equal_the_class_priors():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 1_500, p=[0.8, 0.15, 0.05])
    data = save_csv(a=rng.normal(size=1_500) + y, b=rng.normal(size=1_500), y=y)
    run = workbench.run(data=data, model="knn", set={"features.oversample": True})
    mean_probabilities = workbench.table(run, "predictions").select(pl.mean("p_0", "p_1", "p_2")).row(0)
    assert mean_probabilities == pytest.approx(np.bincount(y) / 1_500, rel=0.2)


@for_each_rebalancing
def test_majority_baseline_ignores_rebalancing(option_key):
    run = workbench.run(data=make_gaussian_csv(200, positive_fraction=0.05), model="majority", set={option_key: True})
    assert workbench.table(run, "metrics")["accuracy"].to_list() == [0.95] * 5


@pytest.mark.parametrize("data", ["breast-cancer", "wine"])
def test_class_weighted_predictions_round_trip_through_export_and_import(data):
    run = workbench.run(data=data, set={"features.class_weights": True, "model.C": 0.001})
    (csv_path,) = (path for path in workbench.export(run, "out", ["predictions"]) if path.suffix == ".csv")
    imported_run = workbench.import_predictions(csv_path, data)
    assert workbench.table(workbench.compare(run, imported_run), "flipped").is_empty()


@for_each_rebalancing
def test_early_stopped_boosting_mean_probability_equals_the_class_prior(option_key):
    train_file = make_gaussian_csv(1_500, positive_fraction=0.08, shift=1.2)
    test_file = make_gaussian_csv(3_000, positive_fraction=0.08, shift=1.2, seed=1, file_name="test.csv")
    run = workbench.run(data=train_file, model="gradient-boosting", set={option_key: True, "data.test": test_file})
    assert workbench.table(run, "predictions")["p_1"].mean() == pytest.approx(0.08, rel=0.15)
