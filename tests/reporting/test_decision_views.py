"""The views of runs that have a decision rule, and the intervals of the Threshold view."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import workbench
from workbench.core.display import Note, Table
from workbench.reporting.views import registry
from workbench.reporting.views.warnings import get_warning_messages

HOLDOUT_OPTIONS = {"split.kind": "holdout"}


def run_noisy_classes(options, n_classes=2, row_count=600, **arguments):
    """Run naive Bayes on overlapping classes named c0, c1…, with the experiment keys in `options`."""
    rng = np.random.default_rng(0)
    codes = np.arange(row_count) % n_classes
    frame = pl.DataFrame({"x": rng.normal(2 * codes), "y": [f"c{code}" for code in codes]})
    return workbench.run(data=frame, label="y", set=options, **{"model": "naive-bayes", **arguments})


def build_blocks(run, view_name, **view_options):
    return registry.build_views(run, view_options)[view_name].build_pages(run)[0].build_blocks()


def get_page_text(run, view_name, **view_options):
    return " ".join(block.text for block in build_blocks(run, view_name, **view_options) if isinstance(block, Note))


def get_adoptable_options(run, view_name, **view_options):
    notes = [block for block in build_blocks(run, view_name, **view_options) if isinstance(block, Note)]
    return {key: text for note in notes for key, text in note.adoptable_options.items()}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_specificity_and_npv_match_sklearn(n_classes):
    run = run_noisy_classes(HOLDOUT_OPTIONS, n_classes)
    evaluation = run.fits[0].evaluation
    labels = [1] if n_classes == 2 else None
    tn, fp, fn, _ = (
        metrics.multilabel_confusion_matrix(evaluation.y_true, evaluation.y_pred, labels=labels).reshape(-1, 4).T
    )
    row = workbench.table(run, "metrics").row(0, named=True)
    assert row["specificity"] == pytest.approx(np.mean(tn / (tn + fp)))
    assert row["npv"] == pytest.approx(np.mean(tn / (tn + fn)))


def test_threshold_table_has_wilson_intervals_of_its_counts():
    point = workbench.table(run_noisy_classes(HOLDOUT_OPTIONS), "threshold", threshold=0.3).row(0, named=True)
    cells = {"recall": ("tp", "fn"), "specificity": ("tn", "fp"), "precision": ("tp", "fp"), "npv": ("tn", "fn")}
    for name, (correct, incorrect) in cells.items():
        expected = binomtest(point[correct], point[correct] + point[incorrect])
        assert point[name] == pytest.approx(expected.statistic)
        assert (point[f"{name}_low"], point[f"{name}_high"]) == pytest.approx(expected.proportion_ci(method="wilson"))


@pytest.mark.parametrize("split_options", [HOLDOUT_OPTIONS, {}], ids=["holdout", "kfold"])
def test_adopted_threshold_gives_card_the_figures_of_the_view(split_options):
    run = run_noisy_classes(split_options)
    point = workbench.table(run, "threshold", steps=-7).row(0, named=True)
    adopted_run = run_noisy_classes(split_options | get_adoptable_options(run, "threshold", steps=-7))
    card = {row["measure"]: row for row in workbench.table(adopted_run, "report").to_dicts()}
    for name in ("recall", "specificity", "precision", "npv"):
        expected = (point[name], point[f"{name}_low"], point[f"{name}_high"])
        assert (card[name]["value"], card[name]["low"], card[name]["high"]) == pytest.approx(expected)
    assert workbench.table(adopted_run, "threshold")["threshold"][0] == point["threshold"]
    assert "This is the model's rule" in get_page_text(adopted_run, "threshold")


@pytest.mark.parametrize("view_options", [{}, {"threshold": 1.5}], ids=["current", "impossible"])
def test_threshold_view_offers_no_adoption_of_current_or_impossible_point(view_options):
    assert not get_adoptable_options(run_noisy_classes(HOLDOUT_OPTIONS), "threshold", **view_options)


def test_card_and_report_state_recall_target_and_result():
    run = run_noisy_classes({"decision.min_recall": 0.95})
    tp, fn = workbench.table(run, "metrics").select(pl.sum("tp", "fn")).row(0)
    expected = f"fitted for recall ≥ 95%. Test recall: {tp / (tp + fn):.1%}."
    assert expected in get_page_text(run, "report")
    workbench.export(run, "out", form="report")
    assert expected in Path("out/report.html").read_text("utf-8")


def test_card_and_threshold_view_use_costs_of_rule():
    run = run_noisy_classes(HOLDOUT_OPTIONS | {"decision.fn_cost": 5})
    fp, fn, n_test = workbench.table(run, "metrics").select("fp", "fn", "n_test").row(0)
    assert f"(FP 1, FN 5). Test cost: {(fp + 5 * fn) / n_test:.4g} per row" in get_page_text(run, "report")
    assert workbench.table(run, "threshold")["cost"][0] == fp + 5 * fn


@pytest.mark.parametrize("n_classes", [2, 3, 14])
def test_rejected_rows_count_as_no_class(n_classes):
    run = run_noisy_classes({"decision.reject_cost": 0.2}, n_classes)
    predictions = workbench.table(run, "predictions")
    accepted = predictions.filter(~pl.col("rejected"))
    rejected_count = predictions["predicted"].null_count()
    assert 0 < rejected_count == len(predictions) - len(accepted) == workbench.table(run, "metrics")["rejected"].sum()

    y_true, y_pred = accepted["actual"].to_list(), accepted["predicted"].to_list()
    summary = workbench.table(run, "summary").row(0, named=True)
    assert summary["accuracy_mean"] == pytest.approx(metrics.accuracy_score(y_true, y_pred))
    assert summary["mcc_mean"] == pytest.approx(metrics.matthews_corrcoef(y_true, y_pred))
    baseline = workbench.table(run, "report").filter(measure="accuracy")["baseline"][0]
    assert baseline == pytest.approx(accepted["actual"].unique_counts().max() / len(accepted))
    assert len(workbench.table(run, "errors")) == (accepted["actual"] != accepted["predicted"]).sum()
    assert workbench.table(run, "per_class").select(pl.sum("support", "rejected")).row(0) == (
        len(accepted),
        rejected_count,
    )
    assert f"{rejected_count} of 600 test rows" in get_page_text(run, "report")
    for table_name in ("confusion", "reject_confusion"):
        assert workbench.table(run, table_name).filter(predicted="reject")["count"].sum() == rejected_count

    matrix = next(block for block in build_blocks(run, "confusion") if isinstance(block, Table) and block.name)
    (rejected_rows,) = matrix.open_cell(1, "reject").build_blocks()
    assert len(rejected_rows.frame) == matrix.display_frame["reject"][1] > 0
    assert rejected_rows.frame["predicted"].is_null().all()


@pytest.mark.parametrize("split_options", [HOLDOUT_OPTIONS, {}], ids=["holdout", "kfold"])
@pytest.mark.parametrize("max_error", [0.005, 0.12], ids=["all-rejected", "some-rejected"])
def test_every_view_builds_with_rejected_rows(split_options, max_error):
    options = split_options | {"decision.max_error": max_error}
    run = run_noisy_classes(options, model=["naive-bayes", "rocchio", "majority"])
    run = replace(run, kind="leaderboard")
    for view in registry.build_views(run).values():
        assert all(page.build_blocks() for page in view.build_pages(run)), view.name
    coverage = dict(workbench.table(run, "leaderboard").select("model", "coverage").rows())
    assert (coverage["naive-bayes"] > 0) == (max_error > 0.1)


def test_run_that_rejects_every_row_warns_and_has_no_accuracy():
    run = run_noisy_classes(HOLDOUT_OPTIONS | {"decision.max_error": 0.005})
    assert workbench.table(run, "metrics").select("accuracy", "mcc", "specificity").row(0) == (None, None, None)
    assert "Rule: reject every row" in get_page_text(run, "report")
    assert any("Every row is rejected" in message for message in get_warning_messages(run))


@pytest.mark.parametrize(
    ("options", "n_classes", "expected"),
    [
        ({}, 2, "threshold"),
        ({}, 3, "reject"),
        ({"decision.reject_cost": 0.2}, 2, "reject"),
        ({"view.show": "reject"}, 2, "reject"),
    ],
)
def test_threshold_and_reject_share_one_tab(options, n_classes, expected):
    run = run_noisy_classes(HOLDOUT_OPTIONS | options, n_classes)
    tab_names = registry.get_tab_names(run, registry.build_views(run))
    assert [name for name in tab_names if name in ("threshold", "reject")] == [expected]


def test_balance_view_claims_no_equivalent_threshold_under_decision_rule():
    run = run_noisy_classes(HOLDOUT_OPTIONS | {"features.class_weights": True, "decision.threshold": 0.2})
    assert "equivalent_threshold" not in workbench.table(run, "balance").columns
