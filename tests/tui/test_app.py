"""End-to-end scenarios in the app."""

import time

import polars as pl
from driving import Terminal, run_app

import workbench
from workbench.core.system.paths import get_package_data_directory
from workbench.models.logistic import Logistic


def test_run_key_shows_report_card_after_launch():
    async def run_scenario(driver):
        await driver.wait_for_text(
            "reuters synthetic", "rcv1 ", "ctr ", "lung ", "reuters-demo (generated)", "r runs the model"
        )
        assert "rcv1-demo" not in driver.screen
        await driver.press_keys("r")
        await driver.wait_for_text(
            "Predicting crude", "(generated)", "chance 0.5", "false positive rate", "Against", "Next"
        )

    run_app(run_scenario)


def test_form_range_runs_sweep():
    async def run_scenario(driver):
        await driver.edit_field("model.C", "0.1..10 x10")
        await driver.press_keys("r")
        await driver.wait_until_idle()
        assert driver.app.results.view_model.view.name == "sweep"
        await driver.open_view("roc")
        await driver.wait_for_text("C=0.1", "C=1 ", "C=10")

    run_app(run_scenario, "breast-cancer")


def test_form_shows_validation_error_and_blocks_run():
    async def run_scenario(driver):
        await driver.edit_field("model.C", "-3")
        await driver.press_keys("r")
        await driver.wait_for_text("! must be above 0")
        assert not driver.app.workspace.build_items("Runs")
        await driver.press_keys("backspace")
        await driver.edit_field("data.positive", "setossa")
        await driver.press_keys("r")
        await driver.wait_for_text("! there is no class")

    run_app(run_scenario, "iris")


def test_active_run_shows_live_loss_and_cancel_keeps_finished_fits(monkeypatch):
    original_fit = Logistic.fit

    def fit_until_cancelled(self, training_set, progress, *warm_start):
        while self.C == 10:
            progress.record_loss(1 / (1 + len(progress.losses)))
            time.sleep(0.01)
        return original_fit(self, training_set, progress, *warm_start)

    monkeypatch.setattr(Logistic, "fit", fit_until_cancelled)

    async def run_scenario(driver):
        await driver.edit_field("model.C", "1, 10")
        await driver.press_keys("r")
        await driver.wait_for_text("fit 2 of 2")
        await driver.wait_until(lambda: "loss" in driver.app.results.view_model.tab_names)
        while driver.app.results.view_model.view.name != "loss":
            await driver.press_keys("]")
            await driver.wait_until(lambda: not driver.app.results.is_busy)
        await driver.wait_for_text("training now")
        await driver.press_keys("x")
        await driver.wait_until_idle()
        await driver.open_view("sweep")
        await driver.wait_for_text("Cancelled after 1 of 2 fits")
        await driver.open_view("roc")
        await driver.wait_for_text("AUC 0.9")

    run_app(run_scenario, "reuters-demo")


def test_export_shows_path_and_confirms_overwrite(tmp_path):
    path = tmp_path / "out" / "roc.csv"

    async def export_view(driver):
        await driver.press_keys("e", "v")
        await driver.submit_prompt("out")

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.open_view("roc")
        await export_view(driver)
        await driver.wait_for_text("Wrote", "roc.csv")
        assert pl.read_csv(path)["fit"].n_unique() == 5
        path.write_text("user content")
        await export_view(driver)
        await driver.wait_for_text("overwrite")
        await driver.press_keys("n")
        await driver.wait_until_idle()
        assert path.read_text() == "user content"
        await export_view(driver)
        await driver.wait_for_text("overwrite")
        await driver.press_keys("y")
        await driver.wait_until(lambda: path.read_text() != "user content")

    run_app(run_scenario, "iris", size=(160, 24))


def test_interactive_prediction_updates_posterior():
    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("inflammation=No")
        await driver.open_view("try")
        await driver.wait_for_text("Bronchitis, with posterior 0.6")
        await driver.press_keys("i")
        await driver.submit_prompt("no, no, no")
        await driver.wait_for_text("Tuberculosis, with posterior 1")

    run_app(run_scenario, "lung-diagnosis")


def test_vocabulary_view_filters_terms_and_opens_documents():
    async def run_scenario(driver):
        await driver.open_view("dictionary")
        await driver.press_keys("/")
        await driver.submit_prompt("naphtha")
        await driver.wait_for_text("1 rows with 'naphtha'")
        await driver.press_keys("enter")
        await driver.wait_for_text("stories with 'naphtha'")
        await driver.press_keys("escape")
        await driver.wait_for_text("1 rows with 'naphtha'")

    run_app(run_scenario, "reuters-demo")


def test_missing_dataset_dialog_offers_synthetic_substitute():
    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("download it", "synthetic substitute")
        await driver.press_keys("g")
        await driver.wait_for_text("reuters-demo (generated) · earn")

    run_app(run_scenario, "reuters-roc")


def test_app_runs_and_restores_pseudo_terminal():
    with Terminal() as terminal:
        terminal.wait_for_text("mean non-zeros")
        terminal.child.send("r")
        terminal.wait_for_text("false positive rate")
        terminal.child.send("q")
        assert terminal.wait_for_exit() == 0
        assert terminal.is_restored


def test_reject_view_offers_calibration_and_steps_cost():
    async def run_scenario(driver):
        await driver.edit_field("model.name", "linear-svm")
        await driver.press_keys("r")
        await driver.open_view("threshold")
        await driver.press_keys("u")
        await driver.wait_for_text("Press c")
        await driver.press_keys("c")
        await driver.wait_for_text("Cost 0.2:", "reject")
        await driver.press_keys("+", "+", "-")
        await driver.wait_for_text("Cost 0.21:")

    run_app(run_scenario, "breast-cancer")


def test_app_restores_session_and_preferences():
    async def edit_session(driver):
        await driver.edit_field("model.C", "7")
        await driver.press_keys("]", ",", "t", "escape")
        await driver.wait_for_text("class counts")
        driver.app.save_session()

    async def check_restored_session(driver):
        await driver.wait_for_text("wine · class counts")
        assert driver.app.workspace.draft.edits == {"model.C": "7"}
        assert driver.app.theme == "textual-light"

    run_app(edit_session, "wine")
    run_app(check_restored_session)


def test_run_list_supports_name_filter_compare_and_delete():
    for model in ("tree", "majority"):
        workbench.run(data="iris", model=model)

    async def run_scenario(driver):
        await driver.press_keys("l", "l")
        await driver.wait_for_text("in iris", "majority, from")
        await driver.press_keys("N", *"baseline", "enter", "M", "/", *"tree", "enter")
        await driver.wait_for_text("tree, from", "Criterion")
        await driver.press_keys("C")
        await driver.wait_for_text("tree is better in AUC", "rows flipped")
        await driver.press_keys("1", "D", "y")
        await driver.wait_until(lambda: [run.name for run in workbench.history()] == ["baseline"])

    run_app(run_scenario, "iris", (120, 36))


def test_predict_command_writes_labels_for_recipe_opened_from_palette(write_file, tmp_path):
    write_file("new.csv", (get_package_data_directory() / "lung" / "lung.csv").read_text())

    async def run_scenario(driver):
        await driver.press_keys(":", *"Recipe: lung")
        await driver.wait_for_text("Naive Bayes by hand")
        await driver.press_keys("enter")
        await driver.wait_for_text("Press r to run")
        await driver.press_keys("r")
        await driver.wait_until_idle()
        await driver.press_keys("P", *"new.csv", "enter", "enter")
        await driver.wait_for_text("Write to")
        await driver.press_keys("enter")
        await driver.wait_for_text("Wrote")

    run_app(run_scenario)
    assert len(pl.read_csv(tmp_path / "new-labels.csv")) == 6


def test_chart_cursor_shows_values_and_copy_fills_clipboard():
    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("AUC", "5 of 5 fits")
        await driver.open_view("roc")
        await driver.press_keys(">", ">", "y")
        await driver.wait_for_text("false positive rate = ", "Asked the terminal")
        assert "true positive rate" in driver.app.clipboard

    run_app(run_scenario, "breast-cancer")


def test_invalid_label_column_error_offers_candidates(write_file):
    rows = "".join(f"{index % 7}.5,{'ab'[index % 2]},remark number {index}\n" for index in range(90))

    async def run_scenario(driver):
        await driver.wait_for_text("such as x, churned")
        await driver.press_keys("3", "j", "enter")
        await driver.wait_for_text("class column    churned")

    run_app(run_scenario, str(write_file("shop.csv", "x,churned,comment\n" + rows)), (120, 36))
