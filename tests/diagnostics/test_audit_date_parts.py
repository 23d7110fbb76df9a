"""The audit's time check for a date in year, month and day columns."""

import numpy as np
import polars as pl

import workbench

ROW_COUNT = 1_200


def test_audit_suggests_date_parts_with_clamped_days():
    rng = np.random.default_rng(0)
    dates = pl.Series(np.datetime64("2020-01-01") + np.arange(ROW_COUNT))
    days = dates.dt.day().scatter(59, 30)  # 30 February
    labels = np.repeat(rng.permutation(ROW_COUNT // 30) % 2, 30)
    parts = {"day": days, "month": dates.dt.month(), "year": dates.dt.year()}
    pl.DataFrame({"x": rng.normal(size=ROW_COUNT), **parts, "label": labels}).write_csv("table.csv")
    run = workbench.audit(workbench.run(data="table.csv", model="majority", set={"split.time": "none"}))
    options = next(finding.suggested_options for finding in run.audit if finding.check == "time")
    assert options == {"split.time": "year;month;day", "data.invalid_dates": "clamp"}
    assert not workbench.run(data="table.csv", model="majority", set=options).fits[0].split.is_random
