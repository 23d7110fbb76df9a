"""Reading of tables in the formats and dialects in which users save them."""

import bz2
import gzip

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.columns import CategoricalColumn, NumericBlock


def load_columns(source, **options):
    """Return the values of each feature and the label of `source` by name, with None for a missing value."""
    dataset = workbench.survey(source, set={f"data.{key}": value for key, value in options.items()}).dataset
    values_by_name = {}
    for column in dataset.columns:
        if isinstance(column, NumericBlock):
            values = column.values if isinstance(column.values, np.ndarray) else column.values.toarray()
            values_by_name |= {
                name: pl.Series(column_values, nan_to_null=True).to_list()
                for name, column_values in zip(column.names, values.T, strict=True)
            }
        else:
            values_by_name[column.name] = (
                column.to_series() if isinstance(column, CategoricalColumn) else column.documents
            ).to_list()
    return values_by_name | {dataset.labels.name: dataset.labels.to_series().to_list()}


@pytest.fixture
def parse_csv(write_file):
    """Return a function that applies `load_columns` to CSV text, in which ` / ` separates lines."""
    return lambda lines, **options: load_columns(write_file("t.csv", lines.replace(" / ", "\n")), **options)


CLEAN_CSV = "price,city,y\n1200.5,Zürich,Yes\n3,Köln,No\n-0.25,Köln,Yes\n7,Zürich,Yes\n"
CSV_VARIANTS = {
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "spaces": CLEAN_CSV.replace(",", "   "),
    "decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN_CSV.replace("1200.5", '"1.200,5"').replace("-0.25", '"-0,25"'),
    "thousands": CLEAN_CSV.replace("1200.5", '"1,200.5"'),
    "currency": CLEAN_CSV.replace("1200.5", "$1 200.50").replace("-0.25", "−$0.25"),
    "bom": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "windows": CLEAN_CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN_CSV.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN_CSV.replace("\n", "\n\n,,\n"),
    "title": "Prices of 2020\n\n" + CLEAN_CSV,
    "padded title": "Prices,,\n,,\n" + CLEAN_CSV,
    "title with a comma": "Prices, 2020\n\n" + CLEAN_CSV,
    "separator line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "spaces around cells": CLEAN_CSV.replace(",", " , "),
    "spaces around quotes": CLEAN_CSV.replace(",Köln,", ', "Köln" ,'),
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "class spellings": CLEAN_CSV.replace("7,Zürich,Yes", "7,Zürich, YES "),
    "category spellings": CLEAN_CSV.replace("3,Köln", "3, Köln").replace("7,Zürich", "7,zürich"),
    "all quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN_CSV.splitlines()),
}
EXPECTED_COLUMNS = {
    "price": [1200.5, 3, -0.25, 7],
    "city": ["Zürich", "Köln", "Köln", "Zürich"],
    "y": ["Yes", "No", "Yes", "Yes"],
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_parses_like_clean_file(write_file, variant):
    assert load_columns(write_file("t.csv", CSV_VARIANTS[variant])) == EXPECTED_COLUMNS


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.parquet", "t.jsonl", "t.json", "t.xlsx"])
def test_file_formats_give_equal_columns(write_file, name):
    frame = pl.DataFrame(EXPECTED_COLUMNS, strict=False)
    if name.startswith("t.csv"):
        write_file(name, (gzip if name.endswith("gz") else bz2).compress(CLEAN_CSV.encode()))
    else:
        {
            "parquet": frame.write_parquet,
            "jsonl": frame.write_ndjson,
            "json": frame.write_json,
            "xlsx": frame.write_excel,
        }[name[2:]](name)
    assert load_columns(name) == EXPECTED_COLUMNS


def test_spreadsheet_reader_handles_offset_and_tiny_numbers():
    pl.DataFrame({"x": [1e-15, 1 / 3], "y": [1, 0]}).write_excel("t.xlsx", position="C4")
    assert load_columns("t.xlsx") == {"x": [1e-15, pytest.approx(1 / 3, rel=1e-15)], "y": ["1", "0"]}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("region,y / NA,a / EU,b / None,a", {"region": ["NA", "EU", "None"], "y": ["a", "b", "a"]}),
        ("x,y / NA,a / ?,b / ,a / 2,b", {"x": [None, None, None, 2], "y": ["a", "b", "a", "b"]}),
        ("text,y / hello,a / #sale,b", {"text": ["hello", "#sale"], "y": ["a", "b"]}),
        ("temp;y / 28,7;a / 29,1;b", {"temp": [28.7, 29.1], "y": ["a", "b"]}),
        ("1.5,2,a / 3,4,b", {"column1": [1.5, 3], "column2": [2, 4], "column3": ["a", "b"]}),
        ("28,7;a / 29,1;b", {"column1": [28.7, 29.1], "column2": ["a", "b"]}),
        ("x,y / 1,1 / 2,1.0 / 3,0 / 4,1", {"x": [1, 2, 3, 4], "y": ["1", "1", "0", "1"]}),
        ("x,y / 1,yes / 2, / 3,? / 4,NA / 5,no", {"x": [1, 5], "y": ["yes", "no"]}),
        ('size,y / 5" disk,a / 3" disk,b', {"size": ['5" disk', '3" disk'], "y": ["a", "b"]}),
        ('text,y / "a,\n""b""",a / c,b', {"text": ['a,\n"b"', "c"], "y": ["a", "b"]}),
        ("label,rate / a,50% / b,7.5%", {"rate": [0.5, 0.075], "label": ["a", "b"]}),
        ("gene,y / Aa,a / aa,b / AA,a", {"gene": ["Aa", "aa", "AA"], "y": ["a", "b", "a"]}),
        ("id,x,y / 7,1,a / 9,2,b", {"x": [1, 2], "y": ["a", "b"]}),
    ],
)
def test_csv_reader_parses_expected_values(parse_csv, lines, expected):
    assert parse_csv(lines) == expected


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,b,y / 1,2,yes,9 / 3,4,no,8", "line 2 of t.csv has 4 fields where the table has 3"),
        ("a,b,y / 1,2,yes /  / 3,no", "line 4 of t.csv has 2 fields"),
        ("a,b,y / 1,yes / 3,4,5,no", "line 2 of t.csv has 2 fields"),
        ('a,y / 1,yes / "2,no / 3,yes', "line 3 of t.csv has a quote that is not closed"),
        ('a,y / "1,yes / "2",no', "line 2 of t.csv has a quote"),
        ("x;y / 1.234;a / 2.345;b", "could have a decimal or a thousands separator"),
        ("x;y / 1,5;a / 2,5;b / 3.5;a", "row 3 has '3.5'"),
        ("x,y / 1,a / inf,b / 2,a", "row 2 has 'inf'"),
        ("x,y", "has no rows"),
        ("x,y / 1,a / 2,a", "fewer than two classes"),
        ("x,y / " + " / ".join(f"{index % 3},{index / 7}" for index in range(30)), "calls for regression"),
    ],
)
def test_invalid_csv_error_names_cause(parse_csv, lines, message):
    with pytest.raises(workbench.InputError, match=message):
        parse_csv(lines)


def test_late_non_numeric_value_raises_unless_column_is_coerced(parse_csv):
    lines = "x,y / " + "".join(f"{index / 4},{index % 2}\n" for index in range(5000)) + "oops,1"
    with pytest.raises(workbench.InputError, match="row 5,001 has 'oops'"):
        parse_csv(lines)
    assert parse_csv(lines, numeric="x")["x"][-2:] == [1249.75, None]


def test_options_override_inferred_format_and_roles(parse_csv):
    assert parse_csv("x;y / 1.234;a / 2.345;b", decimal="comma")["x"] == [1234, 2345]
    assert parse_csv("1,2 / 3,a / 4,b", header=True, categorical="1") == {"1": ["3", "4"], "2": ["a", "b"]}
    assert parse_csv("a,b,c / u,1,2 / v,3,4", label="A", ignore="b") == {"c": [2, 4], "a": ["u", "v"]}


def write_mixed_table(
    write_file, name="mixed.csv", row_count=60, columns=("size", "colour", "review", "y"), colors=("red", "blue")
):
    rng = np.random.default_rng(row_count)
    y = np.arange(row_count) % 2
    frame = pl.DataFrame({
        "size": pl.Series(np.where(np.arange(row_count) % 9, rng.normal(y), np.nan), nan_to_null=True),
        "colour": rng.choice(colors, row_count),
        "review": [f"a {['poor', 'fine'][label]} piece of {rng.choice(list('bcdefghijklmnop'))}work today" for label in y],
        "y": np.array(["bad", "good"])[y],
    })  # fmt: skip
    return write_file(name, frame.select(columns).write_csv())


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "tree", "knn", "svm"])
def test_mixed_column_types_fit_without_warnings(write_file, model):
    run = workbench.run(data=write_mixed_table(write_file), model=model)
    assert workbench.table(run, "summary")["accuracy_mean"].item() > 0.6
    assert workbench.warnings(run) == []


def test_columns_table_lists_roles_and_missing_counts(write_file):
    columns = workbench.table(workbench.survey(write_mixed_table(write_file)), "columns")
    assert columns.select("column", "type", "missing").rows() == [
        ("size", "number", 7),
        ("colour", "category", 0),
        ("review", "text", 0),
    ]


def test_test_file_columns_are_matched_by_name(write_file):
    def compute_predictions(test):
        return workbench.table(
            workbench.run(data=write_mixed_table(write_file), set={"data.test": test}), "predictions"
        )

    shuffled = write_mixed_table(write_file, "shuffled.csv", 21, ("y", "review", "size", "colour"))
    assert compute_predictions(shuffled).equals(compute_predictions(write_mixed_table(write_file, "test.csv", 21)))
    with pytest.raises(workbench.InputError, match="lacks the columns size"):
        compute_predictions(write_mixed_table(write_file, "narrow.csv", 21, ("y", "review", "colour")))


def test_row_score_is_independent_of_other_test_rows(write_file):
    multi_row_path = write_mixed_table(write_file, "many.csv", 21)
    single_row_path = write_file("one.csv", "\n".join(multi_row_path.read_text().splitlines()[:2]))
    single_row_score, multi_row_score = (
        workbench.run(data=write_mixed_table(write_file), set={"data.test": test}).fits[0].evaluation.scores[0]
        for test in (single_row_path, multi_row_path)
    )
    assert single_row_score == pytest.approx(multi_row_score, abs=1e-12)


@pytest.mark.parametrize("model", ["logistic", "naive-bayes"])
def test_unseen_category_is_treated_as_missing(write_file, model):
    test = write_file("test.csv", "size,colour,review,y\n1,green,a fine day,good\n1,,a fine day,bad\n")
    run = workbench.run(data=write_mixed_table(write_file), model=model, set={"data.test": test})
    unseen, missing = run.fits[0].evaluation.scores
    assert unseen == missing
    assert "Test rows with a category unseen in training, taken as missing: 1 in 'colour'." in workbench.warnings(run)


def test_summary_reports_fold_count_of_partial_mean(write_file, run_cli):
    table = write_file("t.csv", "x,y\n" + "".join(f"{index / 3},{int(index > 17)}\n" for index in range(20)))
    output = run_cli("run", "--data", table, "--tables", "summary", "--out", "out").stdout
    assert "(2 of 5)" in output and "AUC excludes test sets with only one class: 3 of 5" in output
    assert pl.read_csv("out/summary.csv")["auc_n"].item() == 2


def test_rare_class_is_reported_and_probabilities_stay_aligned(write_file):
    rows = [
        f"{center + index / 10},{label}"
        for label, center, size in (("a", 0, 10), ("b", 5, 1), ("c", 9, 10))
        for index in range(size)
    ]
    run = workbench.run(data=write_file("t.csv", "\n".join(["x,y", *rows])))
    assert any("rare classes: b (1)" in warning for warning in workbench.warnings(run))
    predictions = workbench.table(run, "predictions")
    assert predictions.filter(actual="b")["p_b"].item() == 0
    assert predictions.filter(actual="c")["p_c"].min() > 0.6


def test_unlabeled_rows_are_counted_in_warning(write_file):
    assert workbench.warnings(workbench.survey(write_file("t.csv", "x,y\n1,a\n2,\n3,b\n"))) == [
        "Rows with no class are left out: 1."
    ]


def test_dataset_cache_reloads_changed_file(parse_csv):
    assert parse_csv("x,y / 1,a / 2,b")["x"] == [1, 2]
    assert parse_csv("x,y / 3,a / 2,b")["x"] == [3, 2]


@pytest.mark.parametrize("header", ["text,label\n", "the text,label\n", ""])
def test_spaces_in_long_documents_are_not_delimiters(tmp_path, header):
    lines = [f"{'oil price rose ' * (5_000 + index)}today,{'ab'[index % 2]}\n" for index in range(8)]
    (tmp_path / "long.csv").write_text(header + "".join(lines))
    dataset = workbench.survey(tmp_path / "long.csv").dataset
    assert (len(dataset), len(dataset.text_columns), dataset.labels.classes) == (8, 1, ("a", "b"))


def test_late_leading_zeros_make_column_categorical(write_file):
    rows = "".join(f"{index % 7 + 10},{index % 2}\n" for index in range(300)) + "007,1\n07,0\n"
    (column,) = workbench.survey(write_file("t.csv", "agent,y\n" + rows)).dataset.columns
    assert {"007", "07"} <= set(column.categories)


@pytest.mark.parametrize(
    ("units_row", "totals_row"), [("", "Total,190,10\n"), ("-,kg,-\n", "")], ids=["totals", "units"]
)
def test_totals_or_units_row_is_dropped(write_file, units_row, totals_row):
    rows = "".join(f"n{index},{index / 7},{index % 2}\n" for index in range(20))
    dataset = workbench.survey(write_file("t.csv", f"name,x,y\n{units_row}{rows}{totals_row}")).dataset
    assert (len(dataset), dataset.labels.classes) == (20, ("0", "1"))


def test_totals_row_is_dropped_from_test_file_but_not_from_predictions(write_file):
    text = "name,x,y\n" + "".join(f"n{index},{index / 7},{index % 2}\n" for index in range(20))
    test = write_file("test.csv", text + "Total,190,10\n")
    run = workbench.run(data=write_file("t.csv", text), model="naive-bayes", set={"data.test": test})
    assert len(run.fits[0].evaluation.scores) == 20
    assert "The last row of test.csv holds totals, and is left out." in workbench.warnings(run)
    prediction = workbench.predict(run, test)
    assert len(prediction.table) == 21 and any("totals" in note for note in prediction.notes)
