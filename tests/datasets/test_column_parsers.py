"""Parsing of the training rows: units, limits, clock times, missing codes and time zones."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from tables import save_csv

import workbench
from workbench.core.columns import NumericBlock

ROW_COUNT = 120
INDICES = np.arange(ROW_COUNT)
AMOUNTS = np.random.default_rng(0).integers(100, 3_000, ROW_COUNT)


def load_column(values, name="value", **options):
    """Return the dataset of a file with `values` as its first column."""
    path = save_csv(**{name: values}, noise=np.arange(len(values)) % 7, label=np.arange(len(values)) % 2)
    return workbench.survey(path, set=options).dataset


def get_values(dataset):
    assert isinstance(dataset.columns[0], NumericBlock) and dataset.columns[0].names[0] == "value"
    return dataset.columns[0].values[:, 0]


@pytest.mark.parametrize(
    ("template", "factor", "note"),
    [
        ("{}.0g", 1, "in g"),
        ("{},0 kg", 1, "in kg"),
        ("{} mg/dL", 1, "in mg/dl"),
        ("{} m2", 1, "in m2"),
        ("{}°C", 1, "in °c"),
        ("₩{:,}", 1, "in ₩"),
        ("R$ {}", 1, "in r$"),
        ("{} zł", 1, "in zł"),
        ("EUR {}", 1, "in €"),
        ("-₹{}", -1, "in ₹"),
        ("(${:,})", -1, "taken as negative"),
        ("${}k", 1_000, "in $"),
        ("{},-", 1, ""),
        ("{}.00-", -1, ""),
        ("{}%", 0.01, "percentages"),
    ],
)
def test_number_parser_reads_units(template, factor, note):
    dataset = load_column([template.format(amount) for amount in AMOUNTS])
    assert get_values(dataset) == pytest.approx(AMOUNTS * factor)
    assert note in dataset.column_schemas[0].note


def test_number_parser_reads_decimal_type():
    amounts = pl.Series(AMOUNTS / 4).cast(pl.Decimal(8, 2))
    dataset = workbench.survey(pl.DataFrame({"value": amounts, "label": INDICES % 2})).dataset
    assert get_values(dataset).tolist() == (AMOUNTS / 4).tolist()


def test_decimal_separator_is_inferred_per_column():
    path = save_csv(value=[f"{amount},5" for amount in AMOUNTS], other=AMOUNTS / 8, label=INDICES % 2)
    values = workbench.survey(path).dataset.columns[0].values
    assert values.tolist() == np.column_stack([AMOUNTS + 0.5, AMOUNTS / 8]).tolist()


def test_number_parser_reads_brackets_as_negative():
    profits = AMOUNTS - 1_500
    dataset = load_column([f"({-profit})" if profit < 0 else str(profit) for profit in profits])
    assert get_values(dataset).tolist() == profits.tolist()


def test_number_parser_reads_limit_as_value():
    dataset = load_column(
        ["<500" if amount < 500 else "> 2500" if amount > 2500 else str(amount) for amount in AMOUNTS]
    )
    assert get_values(dataset).tolist() == AMOUNTS.clip(500, 2_500).tolist()
    assert "limit" in dataset.column_schemas[0].note


@pytest.mark.parametrize(
    "format_minutes",
    [
        lambda minutes: f"{minutes // 60:02}:{minutes % 60:02}:00",
        lambda minutes: f"{minutes // 60}:{minutes % 60:02}",
        lambda minutes: f"{datetime(2024, 1, 1) + timedelta(minutes=minutes):%I:%M %p}",
        lambda minutes: f"0 days {minutes // 60:02}:{minutes % 60:02}:00",
        lambda minutes: f"{minutes // 60}h {minutes % 60}m" if minutes >= 60 else f"{minutes}m",
        lambda minutes: f"{minutes // 60}h" if minutes % 60 == 0 else f"{minutes}m",
        lambda minutes: f"PT{minutes // 60}H{minutes % 60}M",
    ],
)
def test_number_parser_reads_clock_times_as_seconds(format_minutes):
    minutes = AMOUNTS % 1_440
    assert get_values(load_column(list(map(format_minutes, minutes.tolist())))).tolist() == (60 * minutes).tolist()


def test_number_parser_reads_race_times_without_hours():
    seconds = AMOUNTS + 2_000
    values = [str(timedelta(seconds=value)).removeprefix("0:") for value in seconds.tolist()]
    assert get_values(load_column(values)).tolist() == seconds.tolist()


def test_number_parser_converts_related_units():
    dataset = load_column([f"{amount} g" if amount < 2_000 else f"{amount / 1_000}kg" for amount in AMOUNTS])
    assert get_values(dataset) == pytest.approx(AMOUNTS)
    assert "converted" in dataset.column_schemas[0].note


@pytest.mark.parametrize("templates", [("${}", "€{}"), ("{} kg", "{} cm"), ("{}%", "{}"), ("{}", "{}", "{} kg")])
def test_mixed_units_are_dropped_and_named(templates):
    values = [templates[index % len(templates)].format(amount) for index, amount in enumerate(AMOUNTS)]
    schema = load_column(values).column_schemas[0]
    assert (schema.role, schema.note.partition(":")[0]) == ("left out", "numbers in mixed units")


@pytest.mark.parametrize(
    ("template", "invalid_value"), [("${}", "€5"), ("{}", "€5 kg"), ("{} kg", "5 cm"), ("{}", "5 kg")]
)
def test_incompatible_unit_error_names_row(template, invalid_value):
    with pytest.raises(workbench.InputError, match=f"row 121 has '{invalid_value}'"):
        load_column([*map(template.format, AMOUNTS), invalid_value])


@pytest.mark.parametrize(
    "values",
    [
        [f"{index % 3 + 3}G" for index in INDICES],
        [f"{index % 15 + 1}{'ABC'[index % 3]}" for index in INDICES],
        [("1st", "2nd", "3rd")[index % 3] for index in INDICES],
        [f"{index % 12}0-{index % 12}9" for index in INDICES],
        [f"{index % 8 + 1} {('Jan', 'Feb', 'Mar')[index % 3]}" for index in INDICES],
    ],
)
def test_codes_with_letters_stay_categorical(values):
    assert load_column(values).column_schemas[0].role == "category"


@pytest.mark.parametrize(
    ("values", "code"),
    [(AMOUNTS / 100 - 10, -999), (AMOUNTS, -999), (AMOUNTS % 70 + 18, 999), (INDICES % 5 + 1, 99)],
)
def test_missing_code_is_missing_and_reported(values, code):
    is_missing = INDICES % 12 == 0
    dataset = load_column(np.where(is_missing, code, values))
    assert np.isnan(get_values(dataset)).tolist() == is_missing.tolist()
    assert f"{code} taken as a missing code" in dataset.column_schemas[0].note


@pytest.mark.parametrize(
    ("values", "repeated_value"),
    [(AMOUNTS + 90_000, 0), (AMOUNTS * 14, 99_999), (AMOUNTS % 900, 999), (AMOUNTS % 90, -1), (AMOUNTS - 1_500, -999)],
)
def test_spike_or_cap_is_not_a_missing_code(values, repeated_value):
    raw_values = np.where(INDICES % 12 == 0, repeated_value, values)
    assert get_values(load_column(raw_values)).tolist() == raw_values.tolist()


def test_missing_codes_option_keeps_the_code():
    raw_values = np.where(INDICES % 12 == 0, -999, AMOUNTS)
    assert get_values(load_column(raw_values, **{"data.missing_codes": False})).tolist() == raw_values.tolist()


def test_boolean_spellings_are_one_category():
    values = [("True", "False", "1", "0", "yes", "no")[index // 2 % 6] for index in INDICES]
    assert len(load_column(values).columns[0].categories) == 2


@pytest.mark.parametrize("offset_hours", [(9, 0), (1, 2), (-3.5, 5.5)])
def test_time_column_is_ordered_by_instant(offset_hours):
    instants = [datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=5 * index) for index in range(ROW_COUNT)]
    zones = [timezone(timedelta(hours=hours)) for hours in offset_hours]
    values = [instant.astimezone(zones[index % 2]).isoformat() for index, instant in enumerate(instants)]
    dataset = load_column(values, **{"split.time": "value"})
    assert set(np.diff(dataset.times.seconds)) == {300}


def test_time_column_of_frame_is_ordered_across_daylight_saving():
    start = datetime(2024, 10, 26, 23, tzinfo=UTC)
    times = pl.Series([start + timedelta(minutes=5 * index) for index in range(ROW_COUNT)])
    frame = pl.DataFrame({"time": times.dt.convert_time_zone("Europe/Berlin"), "x": AMOUNTS, "label": INDICES % 2})
    assert set(np.diff(workbench.survey(frame, set={"split.time": "time"}).dataset.times.seconds)) == {300}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["Tokyo", "Tokyo", "Ｔｏｋｙｏ", "ｔｏｋｙｏ", "Osaka"], ("Osaka", "Tokyo")),
        (["カナ", "カナ", "ｶﾅ", "かな"], ("かな", "カナ")),
        (["A", "A", "Ａ", "a", "a", "ａ", "B"], ("A", "B", "a")),
    ],
)
def test_category_variants_of_unicode_width_merge(values, expected):
    assert load_column(values * 11).columns[0].categories == expected
