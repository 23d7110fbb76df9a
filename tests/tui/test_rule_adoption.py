"""Adoption of the Threshold view's operating point as the model's decision rule."""

import workbench
from tests.driving import run_app


def test_adopted_threshold_reaches_predictions_and_model_file():
    adopted_runs = []

    async def run_scenario(driver):
        await driver.edit_field("model.name", "naive-bayes")
        await driver.press_keys("r")
        await driver.open_view("threshold")
        await driver.press_keys("a")
        await driver.wait_for_text("no new point to adopt")
        await driver.press_keys("t", *"0.38", "enter")
        await driver.wait_for_text("press a to adopt it", "specificity", "NPV")
        await driver.press_keys("a")
        await driver.wait_for_text("probability of 0.38", "This is the model's rule")
        await driver.wait_until_idle()
        adopted_runs.append(driver.app.get_displayed_run())

    run_app(run_scenario, "two-gaussians")
    (run,) = adopted_runs
    (rows_path,) = workbench.export(workbench.survey("two-gaussians"), "new", ["rows"])
    (model_path,) = workbench.export(run, "out", form="model")
    for source in (run, model_path):
        table = workbench.predict(source, rows_path).table
        assert table.equals(workbench.predict(source, rows_path, threshold=0.38).table)
        assert not table.equals(workbench.predict(source, rows_path, threshold=0.5).table)


def test_adopted_reject_cost_replaces_threshold():
    async def run_scenario(driver):
        await driver.edit_field("model.name", "naive-bayes")
        driver.app.apply_edit("decision.threshold", "0.3")
        await driver.press_keys("r")
        await driver.open_view("threshold")
        await driver.press_keys("u")
        await driver.wait_for_text("Cost 0.2:")
        assert "threshold" not in driver.app.results.view_model.tab_names
        await driver.press_keys("+", "a")
        await driver.wait_for_text("Cost 0.21:", "This is the model's rule")
        await driver.wait_until_idle()
        params = driver.app.get_displayed_run().fits[0].params
        assert (params["decision.reject_cost"], params["decision.threshold"]) == (0.21, None)

    run_app(run_scenario, "two-gaussians")


def test_adoption_overrides_view_point_of_experiment_file(write_file):
    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("Cost 0.1:")
        await driver.press_keys("+", "a")
        await driver.wait_for_text("Cost 0.11:", "This is the model's rule")

    experiment = '[data]\nsource = "iris"\n[model]\nname = "naive-bayes"\n[view]\nshow = "reject"\ncost = 0.1\n'
    run_app(run_scenario, str(write_file("reject.toml", experiment)))
