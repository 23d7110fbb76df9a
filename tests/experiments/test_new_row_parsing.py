"""Parsing of new rows with the training parsers in test files, `predict`, `Classifier` and the Try view."""

import shutil
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import save_csv

import workbench

ROW_COUNT = 120
RNG = np.random.default_rng(0)
VALUES = RNG.integers(1, 100, ROW_COUNT)
NOISE = RNG.integers(-9, 9, ROW_COUNT)
LABELS = np.where(VALUES + RNG.normal(0, 15, ROW_COUNT) > 50, "yes", "no")
INSTANTS = [
    datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=3 * day, hours=int(value) // 5)
    for day, value in enumerate(VALUES)
]
TOKYO = timezone(timedelta(hours=9))
OPTIONS = {"split.kind": "none", "model.C": 1}


def format_values(template):
    return [template.format(value) for value in VALUES]


def format_flags(false, true):
    return [true if value > 50 else false for value in VALUES]


def write_table(path, values):
    return save_csv(path, value=values, noise=NOISE, label=LABELS)


def train_model(values, **options):
    return workbench.run(data=write_table("train.csv", values), model="logistic", set=OPTIONS | options)


def predict_scores(model, values):
    return (
        workbench.predict(model, save_csv("new.csv", value=values, noise=NOISE[: len(values)])).table["score"].to_list()
    )


EQUIVALENT_VALUES = {
    "decimal point for comma": (format_values("{},5"), format_values("{}.5")),
    "decimal comma for point": (format_values("{}.5"), format_values("{},5")),
    "full-width digits": (format_values("{}.5"), format_values("{}．５")),
    "converted unit": (format_values("{}000 g"), format_values("{}kg")),
    "omitted currency": (format_values("₩{},000"), format_values("{}000")),
    "digits for booleans": (format_flags("False", "True"), format_flags("0", "1")),
    "letters for booleans": (format_flags("False", "True"), format_flags("f", "t")),
    "letters for mixed booleans": (["0" if value <= 50 else "True" for value in VALUES], format_flags("f", "t")),
    "booleans for digits": (format_flags("0", "1"), format_flags("False", "True")),
    "codes without padding": ([f"{value // 10:03}" for value in VALUES], [str(value // 10) for value in VALUES]),
    "codes as floats": ([f"{value // 10:03}" for value in VALUES], [f"{value // 10}.0" for value in VALUES]),
    "missing code": (
        [-999 if value < 10 else value for value in VALUES.tolist()],
        [None if value < 10 else value for value in VALUES.tolist()],
    ),
    "UTC for offset": (
        [instant.astimezone(TOKYO).isoformat() for instant in INSTANTS],
        [f"{instant:%Y-%m-%dT%H:%M:%SZ}" for instant in INSTANTS],
    ),
    "Unix time for offset": (
        [instant.astimezone(TOKYO).isoformat() for instant in INSTANTS],
        [int(instant.timestamp()) for instant in INSTANTS],
    ),
}


@pytest.mark.parametrize("case", EQUIVALENT_VALUES)
def test_equivalent_values_get_training_scores_in_every_entry_point(case):
    training_values, new_values = EQUIVALENT_VALUES[case]
    run = train_model(training_values)
    expected = pytest.approx(run.fits[0].evaluation.scores.tolist())
    workbench.export(run, "m.model", form="model")
    assert predict_scores("m.model", new_values) == expected
    assert predict_scores("m.model", training_values) == expected

    probabilities = workbench.predict(run, "train.csv").table["p_yes"].to_list()
    frame = pl.DataFrame({"value": new_values, "noise": NOISE})
    assert workbench.load("m.model").predict_proba(frame)[:, 1].tolist() == pytest.approx(probabilities)
    typed_row = f'"{new_values[0]}", {NOISE[0]}'
    assert workbench.table(run, "posterior", input=typed_row)["posterior"][1] == pytest.approx(probabilities[0])

    test_options = {"model.C": 1, "data.test": write_table("test.csv", new_values)}
    tested_run = workbench.run(data="train.csv", model="logistic", set=test_options)
    assert tested_run.fits[0].evaluation.scores.tolist() == expected


@pytest.mark.parametrize("other_values", [[], ["0,600"], ["0.6"], ["1,200", "unknown"]])
def test_ambiguous_number_keeps_training_separator_regardless_of_other_rows(other_values):
    run = train_model([f"{value / 50:.3f}".replace(".", ",") for value in VALUES], **{"data.numeric": "value"})
    assert predict_scores(run, ["1,050", *other_values])[0] == pytest.approx(predict_scores(run, ["1,05"])[0])


def test_file_with_other_decimal_separator_is_parsed_with_note():
    run = train_model(VALUES / 50)
    prediction = workbench.predict(run, save_csv("new.csv", value=["1,050", "0,600"], noise=NOISE[:2]))
    assert prediction.table["score"].to_list() == predict_scores(run, [1.05, 0.6])
    assert any("decimal comma" in note for note in prediction.notes)


@pytest.mark.parametrize(("training", "new"), [("{}%", "{}"), ("{}", "{}%"), ("${}", "€{}"), ("{} kg", "{} cm")])
def test_changed_unit_error_names_column(training, new):
    run = train_model(format_values(training))
    for row_count in (1, ROW_COUNT):
        with pytest.raises(workbench.WorkbenchError, match="'value'"):
            predict_scores(run, format_values(new)[:row_count])
    with pytest.raises(workbench.InputError, match="'value'"):
        workbench.run(data="train.csv", set={"data.test": write_table("test.csv", format_values(new))})


@pytest.mark.parametrize("split_kind", ["kfold", "none"])
def test_runs_on_equal_values_keep_their_own_parsers(split_kind):
    for template in ("{}000", "{},000", "{}.000,0"):
        run = train_model(format_values(template), **{"split.kind": split_kind})
        is_thousands = predict_scores(run, ["50,000"]) == pytest.approx(predict_scores(run, ["50000"]))
        assert is_thousands == (template != "{}.000,0")


def test_stored_run_keeps_its_parsers(home):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "format-4" / "run", home / "runs" / "stored")
    new_rows = save_csv(
        "new.csv",
        mass=["600g", "0.6 kg"],
        temperature=[None, -999],
        load=["45%", "45,0 %"],
        seen=["2024-02-01T05:00:00+09:00", "2024-01-31T20:00:00Z"],
        paid=["True", "1"],
    )
    training_format_score, other_format_score = workbench.predict("stored", new_rows, fit=1).table["score"]
    assert other_format_score == pytest.approx(training_format_score)


def test_omitted_unit_is_noted():
    prediction = workbench.predict(train_model(format_values("{} kg")), save_csv("new.csv", value=[40], noise=[0]))
    assert "Rows whose 'value' has no unit, taken as kg: 1." in prediction.notes


def test_training_missing_word_is_not_counted_as_unreadable():
    run = train_model(["unknown" if value % 5 == 0 else f"{value}.5" for value in VALUES])
    new_rows = save_csv("new.csv", value=["unknown", "45 approx", "20.5", "70.5"], noise=NOISE[:4])
    assert any(
        "'45 approx' are unreadable, and taken as missing: 1." in note
        for note in workbench.predict(run, new_rows).notes
    )


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("zone", [ZoneInfo("America/New_York"), TOKYO], ids=["named", "fixed"])
def test_frame_timestamps_are_converted_to_the_training_zone(library, zone):
    def build_frame(time_zone):
        timestamps = [instant.astimezone(time_zone) for instant in INSTANTS]
        return {"pandas": pd, "polars": pl}[library].DataFrame({"value": timestamps, "noise": NOISE})

    classifier = workbench.Classifier("logistic", {"model.C": 1}).fit(build_frame(zone), LABELS)
    assert classifier.predict_proba(build_frame(UTC)) == pytest.approx(classifier.predict_proba(build_frame(zone)))


def test_test_file_with_placeholder_labels_is_unlabeled():
    test_path = save_csv("test.csv", value=VALUES, noise=NOISE, label=[-1] * ROW_COUNT)
    run = workbench.run(data=write_table("train.csv", VALUES), model="logistic", set={"data.test": test_path})
    assert run.fits[0].evaluation.target.classes == ("no", "yes")
    assert any("test.csv has none of the classes no, yes" in warning for warning in workbench.warnings(run))


def test_single_column_file_keeps_unquoted_commas(write_file):
    texts = ["a good fine film" if label == "yes" else "a bad dull film" for label in LABELS]
    run = workbench.run(data=save_csv(text=texts, label=LABELS), model="logistic", set=OPTIONS)
    path = write_file("new.csv", 'text\nwell, then, good\n"bad, ""dull""\nfilm"\n"So", it is, fine\n')
    table = workbench.predict(run, path, keep="text").table
    assert table["text"].to_list() == ["well, then, good", 'bad, "dull"\nfilm', '"So", it is, fine']
    assert table["predicted"].to_list() == ["yes", "no", "yes"]


@pytest.mark.parametrize("values", [["40,050"], ["40,050", "1,20"], ["40.050", "1.200,5"]])
def test_ambiguous_number_is_thousands_after_training_with_thousands_separators(values):
    run = train_model(format_values("{},000"))
    assert predict_scores(run, values)[0] == pytest.approx(predict_scores(run, ["40050"])[0])


@pytest.mark.parametrize(("training_code", "new_code"), [(5, -999), (5, 9999), (-999, -9999)])
def test_missing_code_unseen_in_training_is_noted(training_code, new_code):
    run = train_model(np.where(VALUES < 10, training_code, VALUES))
    prediction = workbench.predict(run, save_csv("new.csv", value=[new_code, 40, new_code], noise=NOISE[:3]))
    problem = f"Rows whose 'value' is {new_code}, a likely missing code that training lacked"
    assert f"{problem}, taken as missing: 2." in prediction.notes


@pytest.mark.parametrize(
    ("training_values", "test_values", "fault"),
    [
        (VALUES, [None] * ROW_COUNT, "missing"),
        (format_flags("low", "high"), [None] * ROW_COUNT, "missing"),
        (VALUES, VALUES * 1_000, "far outside its training range"),
    ],
)
def test_unusable_column_in_test_file_is_noted(training_values, test_values, fault):
    options = {"data.test": write_table("test.csv", test_values)}
    summary = workbench.survey(write_table("train.csv", training_values), set=options)
    assert f"Test file: Column 'value' is {fault} in 120 of 120 rows." in workbench.warnings(summary)


@pytest.mark.parametrize("values", [["400.050"], ["400.050", "1,20"]])
def test_ambiguous_number_is_fraction_after_training_with_fractions(values):
    run = train_model(format_values("{}0.5"))
    assert predict_scores(run, values)[0] == pytest.approx(predict_scores(run, ["400.05"])[0])
