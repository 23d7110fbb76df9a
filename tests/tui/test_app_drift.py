"""The app's confirmation dialog and table for data drift."""

import threading
from pathlib import Path

import polars as pl
from driving import run_app

from workbench.models.logistic import Logistic


def test_predict_command_asks_for_confirmation_on_broken_column():
    rows = pl.DataFrame({"load": [index * 37 % 60 + 0.5 for index in range(60)], "shift": ["day", "night"] * 30})
    rows.with_columns(label=pl.col("load") > 30).write_csv("train.csv")
    rows.with_columns(load=pl.lit(None, pl.Float64)).write_csv("new.csv")

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("5 of 5 fits")
        await driver.wait_until_idle()
        await driver.press_keys("P", *"new.csv", "enter", "enter")
        await driver.wait_for_text("Column 'load' is empty")
        await driver.press_keys("n")
        await driver.wait_until_idle()
        assert "Write to" not in driver.screen
        await driver.press_keys("P", *"new.csv", "enter", "enter")
        await driver.wait_for_text("Column 'load' is empty")
        await driver.press_keys("y")
        await driver.wait_for_text("Write to")
        await driver.press_keys("enter")
        await driver.wait_for_text("Wrote")

    run_app(run_scenario, str(Path("train.csv").resolve()))
    assert len(pl.read_csv("new-labels.csv")) == 60


def test_predict_command_shows_drift_table_and_distributions():
    rows = pl.DataFrame({"load": [index * 37 % 200 + 0.5 for index in range(200)], "plan": ["a", "b"] * 100})
    rows = rows.with_columns(label=pl.col("load") + pl.int_range(200) % 41 > 120)
    rows.write_csv("train.csv")
    rows.with_columns(pl.col("load") + 70.25).write_csv("new.csv")

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("5 of 5 fits")
        await driver.wait_until_idle()
        await driver.press_keys("P", *"new.csv", "enter", "enter")
        await driver.wait_for_text("Write to", "(predictions)", "the run's 95% interval")
        await driver.press_keys("escape")
        await driver.wait_until_idle()
        await driver.press_keys("enter")
        await driver.wait_for_text("load · shifted · distance 0.35", "█░")

    run_app(run_scenario, str(Path("train.csv").resolve()))


def test_predict_command_uses_run_that_finished_during_prompt(monkeypatch):
    rows = pl.DataFrame({"load": [index * 37 % 60 + 0.5 for index in range(60)]})
    rows.with_columns(label=pl.col("load") > 30).write_csv("train.csv")
    rows.write_csv("new.csv")
    prompt_opened = threading.Event()
    original_fit = Logistic.fit

    def fit_after_prompt(self, *args):
        prompt_opened.wait(timeout=60)
        return original_fit(self, *args)

    monkeypatch.setattr(Logistic, "fit", fit_after_prompt)

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("fit 1 of 5")
        await driver.press_keys("P")
        await driver.wait_for_text("File to predict")
        prompt_opened.set()
        await driver.wait_for_text("95% interval", "5 of 5 fits")
        await driver.press_keys(*"new.csv", "enter", "enter")
        await driver.wait_for_text("Write to")

    run_app(run_scenario, str(Path("train.csv").resolve()))
