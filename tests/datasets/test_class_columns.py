"""Parsing of the label column: regression targets, tags, the positive class, class order and unlabeled rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import save_csv

import workbench
from workbench.core.target import Target

ORDERED_CLASSES = ("low", "medium", "high")


def read_dataset(source):
    return workbench.survey(source).dataset


def read_label_column(labels, name="label"):
    return read_dataset(save_csv(x=np.linspace(0, 1, len(labels)), **{name: labels}))


def test_integer_quantity_gets_regression_note():
    values = np.random.default_rng(0).normal(45, 12, 300).round().astype(int)
    (note,) = read_label_column(values, "target").notes
    assert "looks like a quantity, which calls for regression" in note
    assert f"target > {np.median(values):g}" in note


@pytest.mark.parametrize("classes", [range(77), range(1, 41), range(100, 900, 25), range(5, 15)])
def test_integer_class_codes_get_no_note(classes):
    assert read_label_column(list(classes) * 6).notes == ()


def test_fractional_quantity_error_suggests_binning():
    with pytest.raises(workbench.InputError, match=r"calls for regression.*label > 15\.5"):
        read_label_column(np.arange(31) + 0.5)


def test_hash_separates_tags():
    labels = read_label_column(["billing#login", "speed", "login#speed", "billing"] * 5).labels
    assert labels.classes == ("billing", "login", "speed")
    assert labels.get_class_counts().tolist() == [10, 10, 10]


@pytest.mark.parametrize("classes", [("C", "C#", "F#"), ("#1", "#2", "1"), ("room", "room #1", "room #2")])
def test_hash_inside_class_name_is_not_separator(classes):
    assert set(read_label_column(classes * 5).labels.classes) == set(classes)


@pytest.mark.parametrize(("first", "second"), [("a", "b"), (1, 2)])
def test_jsonl_lists_mixed_with_scalar_labels_are_tags(write_file, first, second):
    rows = [{"x": index / 7, "label": label} for index, label in enumerate([[first, second], first, [second], []] * 5)]
    labels = read_dataset(write_file("t.jsonl", "\n".join(map(json.dumps, rows)))).labels
    assert labels.classes == (str(first), str(second))
    assert labels.indicator_matrix.toarray()[:4].tolist() == [[1, 1], [1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize("classes", [("[0, 10]", "(10, 20]"), ("[deleted]", "spam", "ham")])
def test_bracketed_class_names_are_not_tags(classes):
    assert set(read_label_column(classes * 5).labels.classes) == set(classes)


@pytest.mark.parametrize(("negative", "positive"), [("notcopd", "copd"), ("nonsmoker", "smoker"), ("Norain", "rain")])
def test_default_positive_is_the_negated_class(negative, positive):
    labels = read_label_column([negative, positive, positive] * 5).labels
    assert Target.from_labels(labels, None).positive_class == positive


def test_enum_in_parquet_orders_classes():
    labels = pl.Series(["high", "low", "medium", "high"] * 5, dtype=pl.Enum(["unused", *ORDERED_CLASSES]))
    pl.DataFrame({"x": np.linspace(0, 1, 20), "label": labels}).write_parquet("t.parquet")
    result = read_dataset("t.parquet").labels
    assert result.classes == ORDERED_CLASSES
    assert result.to_series().to_list() == labels.to_list()


def test_ordered_pandas_categorical_orders_classes():
    labels = pd.Categorical(["high", "low", "medium", "high"] * 5, ORDERED_CLASSES, ordered=True)
    result = read_dataset(pd.DataFrame({"x": np.linspace(0, 1, 20), "label": labels})).labels
    assert result.classes == ORDERED_CLASSES
    assert result.to_series().to_list() == list(labels)


@pytest.mark.parametrize("line_index", [0, 7])
def test_fasttext_line_without_label_is_unlabeled(write_file, line_index):
    lines = ["__label__neg awful film", "__label__pos great film"] * 5
    lines.insert(line_index, "no label here")
    dataset = read_dataset(write_file("t.txt", "\n".join(lines)))
    assert (len(dataset), dataset.labels.classes, dataset.labels.is_multilabel) == (10, ("neg", "pos"), False)
    assert dataset.notes == ("Rows with no class are left out: 1.",)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_unquoted_na_among_quoted_classes_is_missing(write_file, separator):
    text = '"x","label"\n' + '1.5,"cat"\nNA,"dog"\n2e-05,NA\n' * 5
    dataset = read_dataset(write_file("t.csv", text.replace(",", separator)))
    assert (len(dataset), dataset.labels.classes) == (10, ("cat", "dog"))


@pytest.mark.parametrize("rows", ['1.5,"NA"\n2.5,"EU"\n3.5,NA\n', "1.5,NA\n2.5,EU\n"])
def test_na_quoted_like_other_classes_is_a_class(write_file, rows):
    dataset = read_dataset(write_file("t.csv", '"x","label"\n' + rows * 5))
    assert (len(dataset), dataset.labels.classes) == (10, ("EU", "NA"))


@pytest.mark.parametrize("variant", ["Café", "café.", "cafe\u0301", "ｃａｆé"])
def test_tag_variants_merge_into_most_frequent_spelling(variant):
    labels = read_label_column(["café;bar", "café", "bar", f"{variant};bar", f"café;{variant}"] * 5).labels
    assert labels.classes == ("bar", "café")
    assert labels.get_class_counts().tolist() == [15, 20]


def test_short_tags_that_differ_in_case_stay_separate():
    assert read_label_column(["A;b", "a;b", "A", "a", "b"] * 5).labels.classes == ("A", "a", "b")


def test_column_replaced_by_label_series_of_its_name_is_noted():
    frame = pd.DataFrame({"a": np.arange(40) % 4.0, "b": np.linspace(0, 1, 40)})
    (note,) = workbench.survey(frame, label=frame["a"] > 1).dataset.notes
    assert note.startswith("Column 'a' is left out, since the labels have its name")
    assert workbench.survey(frame, label=frame["a"]).dataset.notes == ()
