"""The metrics of single fits, and the tables that report them."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from tables import save_csv

import workbench
from workbench.metrics.roc import compute_roc_curve
from workbench.reporting.views.registry import build_views


def test_roc_curve_of_tied_scores_is_diagonal():
    curve = compute_roc_curve(np.array([1, 0, 1, 0]), np.array([0.8, 0.8, 0.2, 0.2]))
    assert curve.fpr.tolist() == [0, 0.5, 1]
    assert curve.tpr.tolist() == [0, 0.5, 1]
    assert curve.auc == 0.5


def test_roc_curve_treats_infinite_scores_as_tied():
    assert compute_roc_curve(np.array([1, 0, 0]), np.array([np.inf, np.inf, -np.inf])).auc == 0.75


@pytest.mark.parametrize("dataset_name", ["breast-cancer", "wine"])
def test_metrics_match_sklearn_on_exported_predictions(dataset_name):
    run = workbench.run(data=dataset_name, set={"split.kind": "holdout", "split.test_size": "60%", "model.C": 0.003})
    actual = workbench.table(run, "metrics").row(0, named=True)
    predictions = workbench.table(run, "predictions")
    y_true = predictions["actual"].to_list()
    y_pred = predictions["predicted"].to_list()
    probability_columns = sorted(name for name in predictions.columns if name.startswith("p_"))
    probabilities = predictions.select(probability_columns).to_numpy()
    averaging = {"pos_label": actual["positive"]} if actual["positive"] else {"average": "macro"}
    scores = predictions["score"] if actual["positive"] else probabilities
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred),
        "precision": metrics.precision_score(y_true, y_pred, **averaging),
        "recall": metrics.recall_score(y_true, y_pred, **averaging),
        "f1": metrics.f1_score(y_true, y_pred, **averaging),
        "auc": metrics.roc_auc_score(y_true, scores, multi_class="ovr"),
        "log_loss_bits": metrics.log_loss(y_true, probabilities) / np.log(2),
    }
    assert {name: actual[name] for name in expected} == pytest.approx(expected)
    diagonal = workbench.table(run, "confusion").filter(pl.col("actual") == pl.col("predicted"))
    assert diagonal["count"].sum() == (predictions["actual"] == predictions["predicted"]).sum()


def test_undefined_metric_is_null_in_csv_and_explained_in_output(run_cli, tmp_path):
    output = run_cli("run", "--data", "breast-cancer", "--model", "majority", "--out", "out").stdout
    assert "precision is undefined: no test row was predicted as malignant" in output
    assert pl.read_csv(tmp_path / "out" / "metrics.csv")["precision"].null_count() == 5


@pytest.mark.parametrize("model", ["knn", "tree", "random-forest"])
def test_multiclass_auc_treats_equal_vote_fractions_as_tied(model):
    run = workbench.run(data="digits", model=model, set={"split.kind": "holdout", "split.train_size": 60})
    evaluation = run.fits[0].evaluation
    expected = metrics.roc_auc_score(evaluation.y_true, evaluation.scores, multi_class="ovr")
    assert workbench.table(run, "metrics")["auc"][0] == pytest.approx(expected, abs=1e-12)


def test_macro_precision_counts_unpredicted_class_as_zero(run_cli):
    y = np.repeat([0, 1, 2], [40, 40, 5])
    path = save_csv(x=np.minimum(y, 1) + np.arange(85) % 7 / 100, y=y)
    expected_precision = pytest.approx((1 + 8 / 9) / 3)
    result = run_cli("run", "--data", path, "--model", "knn")
    assert workbench.table(workbench.open_run(), "metrics")["precision"].mean() == expected_precision
    assert "precision counts as 0 for 2" in result.stdout
    one_vs_rest_run = workbench.run(data=path, model="knn", set={"data.positive": "all"})
    assert workbench.table(one_vs_rest_run, "topic_averages")["precision"][1] == expected_precision


def test_multiclass_task_with_two_overlapping_labels_has_no_positive_class(write_file):
    path = write_file("t.svm", "a 1:1\nb 2:1\na,b 1:1 2:1.2\n" * 10)
    run = workbench.run(data=path, set={"split.kind": "none", "data.positive": "none"})
    assert workbench.table(run, "metrics").select("positive", "tp", "accuracy").row(0) == (None, None, 1)
    assert all(page.build_blocks() for view in build_views(run).values() for page in view.build_pages(run))
    run = workbench.run(data=path, set={"data.positive": "b"})
    assert workbench.table(run, "threshold")["tp"][0] == workbench.table(run, "metrics")["tp"].sum() == 20


def test_row_counts_are_not_summed_over_repeats():
    path = save_csv(x=np.arange(40) % 9, kind=[*"ab" * 19, "c", "d"], y=np.arange(40) % 2)
    run = workbench.run(data=path, set={"split.repeats": 3, "data.positive": "all"})
    assert workbench.table(run, "topics")["support"].to_list() == [20, 20]
    assert workbench.table(run, "threshold").select(pl.sum_horizontal("tp", "fp", "fn", "tn"))[0, 0] == 40
    assert "of 40 misclassified" in build_views(run)["confusion"].build_pages(run)[0].build_blocks()[1].text
    assert any("2 in 'kind'" in text for text in workbench.warnings(run))


def test_importance_and_path_tables_distinguish_column_names_with_equals_sign():
    ages = np.arange(90)
    features = {"age>=18": np.where(ages >= 18, "yes", "no"), "age>=65": np.where(ages >= 65, "yes", "no")}
    run = workbench.run(data=save_csv(**features, y=ages >= 58), model="tree", set={"split.kind": "holdout"})
    assert set(workbench.table(run, "importance")["feature"]) == {"age>=18", "age>=65"}
    assert workbench.table(run, "path", input="age>=65=yes")["class"][-1] == "true"


def test_epsilon_criterion_gives_status_stopped():
    run = workbench.run(data="ctr-demo", model="logistic-gd", set={"model.epsilon": 0.001})
    assert run.fits[0].status == "stopped"


@pytest.mark.parametrize("options", [{"pont": "best-f1"}, {"cost": 0.1}])
def test_table_rejects_unknown_view_option(options):
    with pytest.raises(workbench.InputError, match=f"view.{next(iter(options))}"):
        workbench.table(workbench.run(data="lung"), "threshold", **options)
