"""The app's remedy for impossible dates in `split.time`."""

from pathlib import Path

import polars as pl
from driving import run_app


def test_run_command_clamps_impossible_dates_with_one_key():
    rows = pl.DataFrame({"year": 2018, "month": [index // 30 + 1 for index in range(90)], "day": [*range(1, 31)] * 3})
    rows.with_columns(label=pl.col("day") % 2 == 0).write_csv("sales.csv")
    Path("sales.toml").write_text('[data]\nsource = "sales.csv"\n[split]\ntime = "day;month;year"\n')

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("set data.invalid_dates=clamp, and run")
        assert "2018-2-29" in driver.screen
        await driver.press_keys("y")
        await driver.wait_for_text("5 of 5 fits")

    run_app(run_scenario, str(Path("sales.toml").resolve()))
