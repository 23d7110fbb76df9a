"""`split.time` for dates in several columns, for months, and for invalid dates."""

from itertools import permutations

import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import workbench
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.experiments.config.config import build_reader

PARTS = {"a": [2018, 2017, 2018, 2016], "b": [2, 12, 1, 2], "c": [28, 1, 31, 29]}
PART_DATES = ["2018-02-28", "2017-12-01", "2018-01-31", "2016-02-29"]


def read_dataset(columns, time, invalid_dates=None):
    row_count = len(next(iter(columns.values())))
    labels = ["yes" if index % 2 else "no" for index in range(row_count)]
    pl.DataFrame({"x": [index / 2 for index in range(row_count)], **columns, "label": labels}).write_csv("table.csv")
    params = {"data.source": "table.csv", "split.time": time, "data.invalid_dates": invalid_dates}
    return build_reader(params).read(Progress(1))


def get_dates(dataset):
    return dataset.times.to_series().to_list()


@pytest.mark.parametrize("names", list(permutations(PARTS)))
def test_date_parts_are_identified_in_any_order(names):
    assert get_dates(read_dataset(PARTS, ";".join(names))) == PART_DATES


def test_date_parts_keep_month_and_day_as_features():
    dataset = read_dataset(PARTS, "c;a;b")
    assert [name for column in dataset.columns for name in column.names] == ["x", "b", "c"]


def test_date_parts_accept_month_names_and_two_digit_years():
    columns = {"yr": ["18", "99", "05", "18"], "m": ["February", "sept", "Jan.", "MAY"]}
    assert get_dates(read_dataset(columns, "m;yr")) == ["2018-02-01", "1999-09-01", "2005-01-01", "2018-05-01"]


def test_date_parts_use_names_where_values_are_ambiguous():
    columns = {"year": [2018, 2019], "day_of_month": [1, 3], "m": [2, 4]}
    assert get_dates(read_dataset(columns, "year;day_of_month;m")) == ["2018-02-01", "2019-04-03"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [2018, 2019], "b": [1, 3], "c": [2, 4]}, "do not show which"),
        ({"month": [1, 2], "day": [20, 21]}, "are not a year and a month"),
        ({"year": [2018, 2019], "month": [1, 2], "day_of_week": [3, 4]}, "a day of the month"),
        ({**PARTS, "d": [1, 2, 3, 4]}, "name one column"),
    ],
)
def test_date_parts_reject_other_columns(columns, message):
    with pytest.raises(InputError, match=message):
        read_dataset(columns, ";".join(columns))


@pytest.mark.parametrize("month_format", ["%b-%y", "%y-%b", "%B %y", "%Y-%m", "%m/%Y", "%b %Y"])
def test_months_are_parsed_as_first_days(month_format):
    dates = ["2022-01-01", "2021-12-01", "2022-02-01", "2021-11-01"]
    months = pl.Series(dates).str.to_date().dt.to_string(month_format)
    assert get_dates(read_dataset({"period": months}, "period")) == dates


def test_months_reject_days_without_year():
    days = [f"{month}-{day:02}" for month in ("Jan", "Feb") for day in range(1, 29)]
    with pytest.raises(InputError, match="days without a year"):
        read_dataset({"period": days}, "period")


IMPOSSIBLE_DATES = [
    ({"year": [2018] * 4, "month": [1, 2, 3, 2], "day": [30, 29, 1, 29]}, "2018-2-29"),
    ({"date": ["2018-01-30", "2018-02-29", "2018-03-01", "2018-02-29"]}, "2018-02-29"),
    ({"date": [20180130, 20180229, 20180301, 20180229]}, "20180229"),
]


@pytest.mark.parametrize(("columns", "value"), IMPOSSIBLE_DATES)
def test_impossible_dates_are_quoted_and_clamped(columns, value):
    with pytest.raises(InputError, match=rf"2 rows .* '{value}' \(rows 2, 4\)") as raised:
        read_dataset(columns, ";".join(columns))
    assert raised.value.suggested_options == {"data.invalid_dates": "clamp"}
    dataset = read_dataset(columns, ";".join(columns), "clamp")
    assert get_dates(dataset) == ["2018-01-30", "2018-02-28", "2018-03-01", "2018-02-28"]
    assert value in dataset.metadata["invalid dates"]


@pytest.mark.parametrize("invalid_dates", [None, "clamp"])
def test_missing_dates_are_dropped_only_on_request(invalid_dates):
    columns = {"year": [2018] * 4, "month": [1, None, 3, 4]}
    with pytest.raises(InputError, match=r"\(row 2\)") as raised:
        read_dataset(columns, "year;month", invalid_dates)
    assert raised.value.suggested_options == {"data.invalid_dates": "drop"}
    assert read_dataset(columns, "year;month", "drop").ids.to_list() == ["1", "3", "4"]


def test_time_column_without_times_has_no_remedy():
    with pytest.raises(InputError, match="no valid date or number") as raised:
        read_dataset({"city": ["Oslo", "Rome", "Oslo", "Bern"]}, "city", "drop")
    assert not raised.value.suggested_options


def test_dropped_dates_keep_pipeline_rows_aligned():
    months = [None if index == 5 else index // 10 + 1 for index in range(120)]
    frame = pl.DataFrame({"x": [0.5, 9.5, 1.5, 8.5] * 30, "year": 2018, "month": months, "label": ["no", "yes"] * 60})
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["x"])), DecisionTreeClassifier())
    run = workbench.run(data=frame, model=pipeline, set={"split.time": "year;month", "data.invalid_dates": "drop"})
    assert all((fit.evaluation.y_pred == fit.evaluation.y_true).all() for fit in run.fits)
