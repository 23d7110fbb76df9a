"""The report card, the form and the keys that lead to a handout's answers."""

import itertools

import numpy as np
import polars as pl
import pytest
from driving import run_app

import workbench
from workbench.core.display import Table
from workbench.reporting.render.tables import TableLines
from workbench.reporting.views import get_view_registry
from workbench.tui.actions import ACTIONS


def test_report_card_shows_baseline_and_interval_of_each_metric():
    run = workbench.run(data="breast-cancer")
    rows_by_metric = {row["measure"]: row for row in workbench.table(run, "report").to_dicts()}
    summary = workbench.table(run, "summary").row(0, named=True)
    prevalence = 212 / 569
    expected_baselines = {"auc": 0.5, "accuracy": 1 - prevalence, "f1": 2 * prevalence / (1 + prevalence)}
    baselines = {metric: row["baseline"] for metric, row in rows_by_metric.items()}
    assert baselines == pytest.approx(expected_baselines, abs=1e-3)
    for metric, row in rows_by_metric.items():
        assert row["value"] == pytest.approx(summary[f"{metric}_mean"])
        assert row["low"] < row["value"] < row["high"]


def test_report_card_flags_noise_and_names_dropped_columns(run_cli, write_file):
    rng = np.random.default_rng(0)
    rows = "".join(f"C{index:04},{rng.normal():.3f},{rng.choice(['yes', 'no'])}\n" for index in range(200))
    result = run_cli("run", "--data", str(write_file("noise.csv", "customer_id,x,class\n" + rows)))
    assert "not significantly better than the baseline" in result.stdout
    assert "Left out: customer_id (an id)" in result.stdout
    assert "customer_id" not in result.stderr


@pytest.mark.parametrize(
    "overrides", [{"split.kind": "none"}, {"split.kind": "holdout"}, {"metric": "log_loss_bits"}], ids=str
)
@pytest.mark.parametrize("model", ["linear-svm", "tree", "majority"])
def test_report_card_has_values_for_each_model_and_split(model, overrides):
    if (model, overrides.get("metric")) != ("linear-svm", "log_loss_bits"):
        card = workbench.table(workbench.run(data="wine", model=model, set=overrides), "report")
        assert card["value"].is_not_null().all()
        assert card["baseline"].is_not_null().all()


def test_view_keys_do_not_conflict_within_section():
    reserved_keys = {action.key for action in ACTIONS} | set("hjklgG")
    shared_key_options = {"rank", "metric", "zoom", "zoomed"}  # similar options that may have the same key
    option_names_by_view = {
        view_class: {option.key: name for name, option in view_class.get_options().items() if option.key}
        for view_class in get_view_registry().values()
    }
    for option_names in option_names_by_view.values():
        assert reserved_keys.isdisjoint(option_names)
    for first_view, second_view in itertools.combinations(option_names_by_view, 2):
        if first_view.section != second_view.section:
            continue
        first_names = option_names_by_view[first_view]
        second_names = option_names_by_view[second_view]
        for key in first_names.keys() & second_names.keys():
            assert second_names[key] in {first_names[key], *shared_key_options}


def test_table_keeps_key_columns_visible_and_counts_hidden_columns():
    frame = pl.DataFrame({"fit": [1], "C": [2], **{f"column{index}": [index] for index in range(9)}})
    header = TableLines(Table("t", frame, key_column_count=2), 40, skip_count=3).render_header().plain
    assert header.split() == ["fit", "C", "‹column3", "column4", "column5", "+3›"]


def test_errors_table_includes_document_text():
    run = workbench.run(data="reuters-demo")
    dataset = run.load_dataset(run.fits[0])
    errors = workbench.table(run, "errors")
    (text_column,) = dataset.text_columns
    expected_documents = [text_column.documents[dataset.ids.index_of(row_id)] for row_id in errors["id"]]
    assert errors[text_column.name].to_list() == expected_documents


def test_selected_fit_persists_across_views_and_warning_appears_in_one():
    async def run_scenario(driver):
        await driver.edit_field("model.C", "0.1, 1, 10")
        await driver.press_keys("r")
        await driver.wait_for_text("3 configs were compared", "X dismisses it.")
        await driver.press_keys("f")
        await driver.wait_for_text("Enter go")
        await driver.press_keys(*"C=10", "enter")
        await driver.wait_for_text("logistic, C=10")
        for name in ("confusion", "threshold", "features"):
            await driver.open_view(name)
            assert "C=10" in driver.app.results.view_model.title
            assert "were compared" not in driver.screen
        await driver.open_view("sweep")
        await driver.press_keys("X")
        await driver.wait_until(lambda: "were compared" not in driver.screen)
        await driver.press_keys("w")
        await driver.wait_for_text("were compared")

    run_app(run_scenario, "breast-cancer")


def test_form_shows_effective_values_and_model_compatibility():
    async def run_scenario(driver):
        await driver.wait_for_text("Positive  malignant", "Test set  5 folds", "more…")
        assert "Seed" not in driver.screen
        await driver.press_keys("2", "G", "enter", "G")
        await driver.wait_for_text("Seed")
        assert "default" not in driver.screen
        driver.app.form.highlight_field("model.name")
        await driver.press_keys("enter")
        await driver.wait_for_text("Incompatible: it needs the true distribution", "Compatible. Logistic")

    run_app(run_scenario, "breast-cancer", (120, 36))


def test_chart_accepts_axis_limits_and_shows_single_series():
    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.open_view("roc")
        await driver.wait_for_text("setosa", "virginica")
        await driver.press_keys("H", "o", "3")
        await driver.wait_until(lambda: "setosa" not in driver.screen)
        await driver.press_keys("Z")
        await driver.submit_prompt("0..0.04")
        await driver.submit_prompt("")
        await driver.wait_for_text("virginica", "0.04")
        await driver.press_keys("escape")
        await driver.wait_for_text("setosa")

    run_app(run_scenario, "iris")


def test_course_recipe_runs_from_dialog_and_exports_svmlight_files(tmp_path):
    async def run_scenario(driver):
        await driver.press_keys("Q")
        await driver.wait_for_text("Naive Bayes by hand")
        recipe_line = next(line for line in driver.screen.splitlines() if "by hand" in line)
        recipe_key = recipe_line.split("Lung")[0].split()[-1]
        await driver.press_keys(recipe_key)
        await driver.wait_for_text("inflammation=No")
        await driver.press_keys("e", "f")
        await driver.submit_prompt("svm")
        await driver.wait_for_text("Wrote")

    run_app(run_scenario)
    assert len((tmp_path / "svm" / "Bronchitis.all").read_text().splitlines()) == 6
