"""The app stays responsive while a view waits for a refit."""

import threading

from driving import run_app

from workbench.reporting.views.model import final_model


def test_other_views_open_while_features_waits_for_refit(monkeypatch):
    may_finish = threading.Event()
    refit_on_all_rows = final_model.refit_on_all_rows

    def refit_after_event(run, fit, progress):
        while not may_finish.wait(0.01):
            progress.raise_if_cancelled()
        return refit_on_all_rows(run, fit, progress)

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_until_idle()
        driver.app.results.show_view("features")
        await driver.wait_for_text("Refitting on all rows")
        driver.app.results.show_view("confusion")
        await driver.wait_until(lambda: driver.app.results.view_model.view.name == "confusion")
        driver.app.results.show_view("features")
        await driver.wait_for_text("Refitting on all rows")
        may_finish.set()
        await driver.wait_for_text("against")

    monkeypatch.setattr(final_model, "refit_on_all_rows", refit_after_event)
    run_app(run_scenario, "iris")
