"""The unlabeled rows and ignored columns of a dataset, which affect no result and are never stored."""

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.pipeline import build_inputs
from workbench.datasets.schema.row_parser import RowParser

ROW_COUNT = 60
UNLABELED_INDICES = [0, 7, 59]
IGNORE_SITE = {"data.ignore": "site"}


@pytest.fixture
def frame():
    """Return a table whose unlabeled rows have a category, and an unreadable number, that no other row has."""
    indices = range(ROW_COUNT)
    is_unlabeled = pl.int_range(ROW_COUNT).is_in(UNLABELED_INDICES)
    return pl.DataFrame(
        {
            "id": [f"row-{index}" for index in indices],
            "mass": [f"{index % 13}.5 kg" for index in indices],
            "color": [("red", "blue", "green")[index % 3] for index in indices],
            "site": [f"ignored-site-{index % 4}" for index in indices],
            "label": [("cat", "dog")[index % 2] for index in indices],
        }
    ).with_columns(
        mass=pl.when(pl.col("id") == "row-0").then(pl.lit("heavy")).otherwise("mass"),
        color=pl.when(is_unlabeled).then(pl.lit("unlabeled-color")).otherwise("color"),
        label=pl.when(~is_unlabeled).then("label"),
    )


def load_dataset(frame, options=IGNORE_SITE):
    frame.write_csv("table.csv")
    return workbench.survey("table.csv", set=options).dataset


def test_dataset_retains_unlabeled_rows(frame):
    unlabeled = load_dataset(frame).unlabeled_rows
    assert len(unlabeled) == 3
    assert unlabeled.source_indices.tolist() == UNLABELED_INDICES
    assert unlabeled.ids.to_list() == ["row-0", "row-7", "row-59"]
    assert unlabeled.frame.equals(frame.drop("label")[UNLABELED_INDICES])


def test_unlabeled_rows_without_id_column_get_row_numbers(frame):
    dataset = load_dataset(frame.drop("id"))
    assert dataset.unlabeled_rows.ids.to_list() == ["1", "8", "60"]
    assert sorted(map(int, [*dataset.ids, *dataset.unlabeled_rows.ids])) == list(range(1, ROW_COUNT + 1))


def test_unlabeled_rows_parse_with_training_parsers(frame):
    dataset = load_dataset(frame)
    inputs = build_inputs(dataset.columns)
    unlabeled = dataset.unlabeled_rows
    parsed = RowParser(inputs).parse(unlabeled.frame[list(inputs)], unlabeled.source_indices)
    assert parsed["mass"].to_list() == [None, 7.5, 7.5]


def test_ignored_columns_align_with_labeled_rows(frame):
    assert load_dataset(frame).ignored_columns.equals(frame.drop_nulls("label")["id", "site"])


def test_retained_data_includes_test_file(frame):
    frame.tail(20).write_csv("test.csv")
    dataset = load_dataset(frame.head(40), {**IGNORE_SITE, "data.test": "test.csv"})
    assert dataset.ignored_columns.equals(frame.drop_nulls("label")["id", "site"])
    assert dataset.unlabeled_rows.source_indices.tolist() == UNLABELED_INDICES


def test_ignored_columns_omit_rows_dropped_by_corrections(frame, write_file):
    dataset = load_dataset(frame, {**IGNORE_SITE, "data.corrections": write_file("fixes.csv", "id,label\nrow-2,\n")})
    assert "row-2" not in dataset.ids
    assert dataset.ignored_columns["id"].equals(dataset.ids)
    assert len(dataset.unlabeled_rows) == 3


def test_dataset_with_only_features_and_labels_retains_nothing():
    dataset = load_dataset(pl.DataFrame({"x": np.linspace(0, 1, 20), "label": ["a", "b"] * 10}), {})
    assert dataset.ignored_columns is None
    assert dataset.unlabeled_rows is None


def test_fingerprint_excludes_retained_data(frame):
    reduced = frame.drop_nulls("label").drop("site")
    assert load_dataset(frame).fingerprint == load_dataset(reduced, {}).fingerprint


def test_run_and_model_file_exclude_retained_data(frame, home, tmp_path, run_cli):
    frame.write_csv("table.csv")
    workbench.run(data="table.csv", model="naive-bayes", set={**IGNORE_SITE, "split.kind": "holdout"})
    assert run_cli("runs", "export", "last", "--as", "model", "--out", "pets.model").exit_code == 0
    stored_paths = [tmp_path / "pets.model", *(path for path in home.rglob("*") if path.is_file())]
    content = b"".join(path.read_bytes() for path in stored_paths)  # the archives are not compressed
    assert b"green" in content
    assert b"ignored-site" not in content
    assert b"unlabeled-color" not in content
