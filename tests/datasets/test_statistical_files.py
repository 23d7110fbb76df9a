"""Tests of Stata, SPSS and SAS files."""

import subprocess
import sys

import numpy as np
import polars as pl
import pyreadstat
import pytest

import workbench

VALUE_LABELS = {"label": {1: "low", 2: "medium", 3: "high", 9: "refused"}, "scale": {1: "never", 5: "always"}}
FRAME = pl.DataFrame({"age": [20.5, 31.5, 99.0, 40.5] * 5, "scale": [1, 2, 3, 4, 5] * 4, "label": [3, 1, 2, 1] * 5})


@pytest.mark.parametrize(("name", "write_frame"), [("t.dta", pyreadstat.write_dta), ("t.sav", pyreadstat.write_sav)])
def test_value_labels_name_and_order_classes(name, write_frame):
    write_frame(FRAME, name, variable_value_labels=VALUE_LABELS)
    dataset = workbench.survey(name).dataset
    assert dataset.labels.classes == ("low", "medium", "high")
    assert dataset.labels.to_series().to_list()[:4] == ["high", "low", "medium", "low"]
    assert [schema.role for schema in dataset.column_schemas] == ["number", "number"]


def test_spss_declared_missing_values_are_missing():
    missing_ranges = {"age": [99.0], "label": [{"lo": 3, "hi": 9}]}
    pyreadstat.write_sav(FRAME, "t.sav", variable_value_labels=VALUE_LABELS, missing_ranges=missing_ranges)
    dataset = workbench.survey("t.sav").dataset
    assert dataset.labels.classes == ("low", "medium")
    np.testing.assert_array_equal(dataset.columns[0].values[:3, 0], [31.5, np.nan, 40.5])


def test_stata_extended_missing_values_are_missing():
    frame = FRAME.with_columns(pl.Series("age", [20.5, "a", 30.5, 40.5, 50.5] * 4, pl.Object))
    pyreadstat.write_dta(frame, "t.dta", missing_user_values={"age": ["a"]})
    values = workbench.survey("t.dta").dataset.columns[0].values
    np.testing.assert_array_equal(values[:3, 0], [20.5, np.nan, 30.5])


@pytest.mark.parametrize(("name", "write_frame"), [("t.xpt", pyreadstat.write_xport), ("t.por", pyreadstat.write_por)])
def test_transport_files_open(name, write_frame):
    write_frame(FRAME, name)
    dataset = workbench.survey(name).dataset
    assert (len(dataset), dataset.labels.classes) == (20, ("1", "2", "3"))


def test_stata_file_opens_without_importing_pandas():
    pyreadstat.write_dta(FRAME, "t.dta", variable_value_labels=VALUE_LABELS)
    code = "import sys, workbench; print(len(workbench.survey('t.dta').dataset), 'pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "20 False\n"


@pytest.mark.parametrize(("name", "format_name"), [("t.dta", "Stata"), ("t.sav", "SPSS"), ("t.sas7bdat", "SAS")])
def test_corrupt_file_error_names_format(write_file, name, format_name):
    with pytest.raises(workbench.InputError, match=f"cannot be read as {format_name}"):
        workbench.survey(write_file(name, bytes(range(256))))


@pytest.fixture
def training_and_new_files():
    """Write train.dta, and new.dta, in which `sex` has an unlabeled code and `scale` has only labeled ones."""
    value_labels = {**VALUE_LABELS, "sex": {1: "m", 2: "f"}}
    training_frame = FRAME.with_columns(pl.Series("sex", [1, 2] * 10))
    new_frame = FRAME.with_columns(pl.Series("sex", [1, 2] * 9 + [1, 3]), pl.Series("scale", [1, 5] * 10))
    pyreadstat.write_dta(training_frame, "train.dta", variable_value_labels=value_labels)
    pyreadstat.write_dta(new_frame, "new.dta", variable_value_labels=value_labels)


def test_test_file_applies_value_labels_as_in_training(training_and_new_files):
    dataset = workbench.survey("train.dta", set={"data.test": "new.dta"}).dataset
    numeric_block, sex_column = dataset.columns
    assert numeric_block.values[20:, 1].tolist() == [1, 5] * 10
    assert sex_column.to_series().to_list()[20:] == ["m", "f"] * 9 + ["m", "3"]


def test_predict_applies_value_labels_as_in_training(training_and_new_files):
    run = workbench.run(data="train.dta", model="naive-bayes", set={"split.kind": "none"})
    expected_rows = FRAME.with_columns(pl.Series("sex", ["m", "f"] * 9 + ["m", "3"]), pl.Series("scale", [1, 5] * 10))
    expected_table = workbench.predict(run, expected_rows.drop("label")).table
    assert workbench.predict(run, "new.dta").table.select(expected_table.columns).equals(expected_table)
