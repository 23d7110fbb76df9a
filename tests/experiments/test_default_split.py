"""The default time split, for times that are stored as Unix timestamps or as year, month and day columns."""

import numpy as np
import polars as pl
import pytest

import workbench

ROW_COUNT = 700
DATES = pl.Series(np.datetime64("2020-01-01") + np.arange(ROW_COUNT))
DATE_PARTS = {"year": DATES.dt.year(), "month": DATES.dt.month(), "day": DATES.dt.day()}


def build_table(window, **time_columns):
    """Return a shuffled table whose class is the sign of a moving sum of `window` independent draws."""
    rng = np.random.default_rng(0)
    moving_sum = np.convolve(rng.normal(size=ROW_COUNT + window - 1), np.ones(window), "valid")
    table = pl.DataFrame({"x": rng.normal(size=ROW_COUNT), **time_columns, "label": moving_sum > 0})
    return table.sample(fraction=1, shuffle=True, seed=0)


def run_table(table):
    table.write_csv("table.csv")
    return workbench.run(data="table.csv", model="majority")


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_default_split_finds_shuffled_unix_times(unit):
    run = run_table(build_table(31, timestamp=DATES.dt.epoch(unit)))
    assert run.fits[0].split.time == "timestamp"


def test_default_split_ignores_shuffled_durations():
    run = run_table(build_table(31, time=np.arange(ROW_COUNT) / 2))
    assert run.fits[0].split.is_random


def test_default_split_ignores_weekly_cycle_in_unix_times():
    hours = pl.Series(np.datetime64("2020-01-01T00", "ms") + np.arange(ROW_COUNT) * np.timedelta64(1, "h"))
    table = build_table(1, timestamp=hours.dt.epoch("s"))
    run = run_table(table.with_columns(label=pl.from_epoch("timestamp").dt.weekday() > 5))
    assert run.fits[0].split.is_random


@pytest.mark.parametrize(("window", "expects_warning"), [(31, True), (1, False)])
def test_date_parts_give_a_warning_only_if_class_is_autocorrelated(window, expects_warning):
    run = run_table(build_table(window, **DATE_PARTS))
    assert any("year, month, day" in text for text in workbench.warnings(run)) == expects_warning


def test_default_split_clamps_impossible_date_parts():
    is_month_end = (DATES.dt.month() == 4) & (DATES.dt.day() == 30)
    days = DATES.dt.day().set(is_month_end, 31)
    run = run_table(build_table(31, sale_date=days, sale_month=DATES.dt.to_string("%B"), sale_year=DATES.dt.year()))
    assert run.fits[0].split.time == "sale_year;sale_month;sale_date"
    assert run.fits[0].params["data.invalid_dates"] == "clamp"
    assert any("'2020-April-31'" in text for text in workbench.warnings(run))


def test_default_split_finds_months_with_two_digit_years():
    run = run_table(build_table(101, period=DATES.dt.to_string("%b-%y")))
    assert run.fits[0].split.time == "period"


def test_default_split_stays_random_in_stored_experiment_with_date_parts():
    build_table(31, **DATE_PARTS).write_csv("table.csv")
    run = workbench.run(data="table.csv", model="majority", set={"split.stratify": True})
    assert run.fits[0].split.is_random
    assert any("split.time=year;month;day" in text for text in workbench.warnings(run))
