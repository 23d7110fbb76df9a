"""Metrics that are pooled over several splits, and the coverage of their confidence intervals."""

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from sklearn import metrics

import workbench
from workbench.core.display import Note
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.metrics.pooling import compute_split_values
from workbench.reporting.views.registry import build_views

SPLIT_SETTINGS = {
    "folds": {},
    "repeats": {"split.repeats": 2},
    "groups": {"split.group": "site"},
    "time": {"split.time": "year"},
    "weights": {"data.weight": "w"},
}


def make_drifting_data(class_count=2, row_count=600):
    """Return `row_count` rows whose class proportions drift over 12 years. A third class has only 3 rows."""
    rng = np.random.default_rng(0)
    year = 2010 + np.arange(row_count) * 12 // row_count
    codes = (rng.random(row_count) < np.linspace(0.05, 0.8, row_count)).astype(int)
    x = rng.normal(size=row_count) + codes
    if class_count == 3:
        rare_indices = [10, 300, 590]
        codes[rare_indices] = 2
        x[rare_indices] = [9, 9.5, 10]
    labels = np.array(["no", "yes", "rare"])[codes]
    site = np.char.add("s", (year % 7).astype(str))
    return pl.DataFrame({"x": x, "year": year, "site": site, "w": rng.integers(1, 5, row_count), "label": labels})


def run_cross_validation(data, options, model="logistic"):
    columns = ["x", "label", *(value for value in options.values() if value in data.columns)]
    options = {"split.kind": "kfold", "data.label": "label", **options}
    return workbench.run(data=data.select(columns), model=model, set=options)


def get_card_rows(run):
    return {row["measure"]: row for row in workbench.table(run, "report").to_dicts()}


def get_notes(run, view_name):
    blocks = build_views(run)[view_name].build_pages(run)[0].build_blocks()
    return " ".join(block.text for block in blocks if isinstance(block, Note))


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("split", SPLIT_SETTINGS)
def test_card_matches_confusion_counts(split, class_count):
    run = run_cross_validation(make_drifting_data(class_count), SPLIT_SETTINGS[split])
    y_true, y_pred, counts = workbench.table(run, "confusion").select("actual", "predicted", "count")
    averaging = {"pos_label": "yes"} if class_count == 2 else {"average": "macro"}
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred, sample_weight=counts),
        "f1": metrics.f1_score(y_true, y_pred, sample_weight=counts, **averaging),
    }
    card = get_card_rows(run)
    summary = workbench.table(run, "summary")
    for name, value in expected.items():
        assert card[name]["low"] < card[name]["value"] == pytest.approx(value)
        assert card[name]["value"] < card[name]["high"]
        assert summary[f"{name}_mean"].item() == pytest.approx(value)
    best_constant = max(counts.filter(y_true == label).sum() for label in y_true.unique()) / counts.sum()
    assert card["accuracy"]["baseline"] == pytest.approx(best_constant)
    if class_count == 2:
        recall = metrics.recall_score(y_true, y_pred, sample_weight=counts, pos_label="yes")
        assert f"For 'yes': recall (sensitivity) {recall:.0%}" in get_notes(run, "report")


def test_multilabel_card_matches_pooled_predictions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    has_tag = x + rng.normal(scale=0.5, size=x.shape) > [-0.8, 0.3, 2.2]
    labels = [";".join(np.array(["a", "b", "c"])[mask]) or "a" for mask in has_tag]
    data = pl.DataFrame(x, ["x1", "x2", "x3"]).with_columns(tags=pl.Series(labels))
    run = workbench.run(data=data, set={"split.kind": "kfold", "data.label": "tags"})
    y_true = np.concatenate([fit.evaluation.y_true for fit in run.finished])
    y_pred = np.concatenate([fit.evaluation.y_pred for fit in run.finished])
    card = get_card_rows(run)
    assert card["macro_f1"]["value"] == pytest.approx(metrics.f1_score(y_true, y_pred, average="macro"))
    assert card["micro_f1"]["value"] == pytest.approx(metrics.f1_score(y_true, y_pred, average="micro"))
    constants = [np.tile(mask, (200, 1)) for mask in np.ndindex(2, 2, 2)]
    best_exact_match = max(metrics.accuracy_score(y_true, constant) for constant in constants)
    best_micro_f1 = max(metrics.f1_score(y_true, constant, average="micro") for constant in constants)
    assert card["exact_match"]["baseline"] == pytest.approx(best_exact_match)
    assert card["micro_f1"]["baseline"] == pytest.approx(best_micro_f1)


@pytest.mark.parametrize("kind", ["kfold", "holdout"])
@pytest.mark.parametrize("metric", ["log_loss_bits", "mcc", "auc", "average_precision", "balanced_accuracy"])
def test_card_has_interval_for_each_scoring_metric(metric, kind):
    row = get_card_rows(
        run_cross_validation(make_drifting_data(3), {"metric": metric, "split.kind": kind, "model.C": 1})
    )[metric]
    assert row["value"] - 0.5 < row["low"] < row["value"] < row["high"] < row["value"] + 0.5


def test_card_reports_folds_with_undefined_auc():
    data = make_drifting_data().with_columns(
        label=pl.when(pl.col("year") > 2019).then(pl.lit("yes")).otherwise("label")
    )
    notes = get_notes(run_cross_validation(data, SPLIT_SETTINGS["time"]), "report")
    assert "AUC excludes test sets with only one class: 1 of 5." in notes
    assert "AUC is undefined" not in notes


def test_macro_auc_weights_rare_class_equally():
    run = run_cross_validation(make_drifting_data(3), {})
    class_aucs = {}
    for (_,), rows in workbench.table(run, "predictions").group_by("fit"):
        for label in rows["actual"].unique():
            class_aucs.setdefault(label, []).append(metrics.roc_auc_score(rows["actual"] == label, rows[f"p_{label}"]))
    assert len(class_aucs["rare"]) == 3
    expected = np.mean([np.mean(values) for values in class_aucs.values()])
    assert workbench.table(run, "summary")["auc_mean"].item() == pytest.approx(expected)


def test_sweep_matches_card():
    run = run_cross_validation(make_drifting_data(3), {"model.C": [0.1, 10]})
    expected = workbench.table(run, "report").filter(measure="f1")["value"].to_list()
    assert workbench.table(run, "sweep")["mean"].to_list() == pytest.approx(expected)


def test_pseudo_values_equal_accuracies_of_equal_sized_folds():
    run = run_cross_validation(make_drifting_data(), {})
    split_values = compute_split_values(CrossValidationResult(run.finished).evaluations, "accuracy")
    assert split_values == pytest.approx(workbench.table(run, "metrics")["accuracy"].to_numpy())


def test_card_shows_latest_period():
    run = run_cross_validation(make_drifting_data(), SPLIT_SETTINGS["time"])
    last_fold = workbench.table(run, "metrics").row(-1, named=True)
    for name, row in get_card_rows(run).items():
        assert row["latest"] == pytest.approx(last_fold[name])
    assert f"Latest period (year 2020 to 2021, 100 rows): AUC {last_fold['auc']:.3f}" in get_notes(run, "report")


def test_leaderboard_baseline_is_best_constant_on_test_rows():
    data = make_drifting_data()
    run = run_cross_validation(data, {"split.time": "year", "split.kind": "holdout"}, model="all")
    proportion = (workbench.table(run, "predictions")["actual"] == "yes").mean()
    assert not workbench.table(run, "leaderboard")["baseline"].any()
    assert f"always yes, with accuracy {proportion:.4f}" in get_notes(run, "leaderboard")


def test_exported_tables_match_pooled_card():
    run = run_cross_validation(make_drifting_data(), SPLIT_SETTINGS["time"])
    card = get_card_rows(run)
    (curve_point,) = workbench.table(run, "reject").filter(cost_ratio=1).to_dicts()
    assert curve_point["error"] == pytest.approx(1 - card["accuracy"]["value"])
    assert len(workbench.table(run, "reject_confusion")) == 6
    assert workbench.table(run, "per_class").filter(pl.col("class") == "yes")["f1"].item() == card["f1"]["value"]


@pytest.mark.parametrize(("kind", "max_width"), [("kfold", 0.16), ("holdout", 0.2)])
def test_interval_with_few_periods_is_narrow_and_covers_true_auc(kind, max_width):
    """Use one feature: the score is monotonic in it, so every fit has the same true AUC."""
    shift, trial_count = 1.4, 30
    true_auc = ndtr(shift / np.sqrt(2))
    intervals = []
    for seed in range(trial_count):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=1_200)
        data = pl.DataFrame({"x": rng.normal(size=1_200) + shift * labels, "year": np.arange(1_200) // 100})
        run = run_cross_validation(
            data.with_columns(label=labels), {"split.time": "year", "split.kind": kind, "model.C": 1}
        )
        auc = get_card_rows(run)["auc"]
        intervals.append((auc["low"], auc["high"]))
    low, high = np.array(intervals).T
    assert np.mean((low <= true_auc) & (true_auc <= high)) >= 0.9
    assert np.mean(high - low) < max_width


def test_label_correction_gain_is_pooled(write_file):
    path = write_file("rows.csv", make_drifting_data(3).select("x", "label").write_csv())
    options = {"split.kind": "kfold", "model.C": 100}
    uncorrected = get_card_rows(workbench.run(data=path, set=options))
    options["data.corrections"] = write_file("corrections.csv", "id,label\n1,yes\n2,yes\n")
    gain = workbench.table(workbench.run(data=path, set=options), "gain")
    assert gain.filter(measure="f1")["before"].item() == pytest.approx(uncorrected["f1"]["value"])
