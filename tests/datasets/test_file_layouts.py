"""Tests of the headers, delimiters and layouts that other tools write."""

import csv
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench
from workbench.core.progress import Progress
from workbench.datasets import find_reader_class
from workbench.datasets.readers.csv_dialect import detect_delimiter, iter_records

TABLE = {"x": [index / 8 for index in range(20)], "label": ["a", "b"] * 10}
ODS_NAMESPACE = "urn:oasis:names:tc:opendocument:xmlns"


def read_dataset(source, **options):
    return workbench.survey(source, **options).dataset


def read_table(path):
    return find_reader_class(str(path))(source=str(path)).read_table(Path(path), Progress())


def test_qualtrics_header_rows_are_skipped(write_file):
    header = 'Progress,Q1\nProgress,Would you stay?\n"{""ImportId"":""progress""}","{""ImportId"":""QID1""}"\n'
    table = read_table(write_file("t.csv", header + "100,Yes\n50,No\n" * 5))
    assert table.frame.columns == ["Progress", "Q1"]
    assert table.frame["Q1"].to_list() == ["Yes", "No"] * 5


def test_header_with_zlib_signature_opens(write_file):
    assert len(read_dataset(write_file("t.csv", "x^2,label\n" + "1.5,a\n2.5,b\n" * 5))) == 10


def test_duplicate_column_names_are_renamed_with_note(write_file):
    dataset = read_dataset(write_file("t.csv", "x,x,x_2,x,label\n" + "1.5,2.5,3.5,4.5,a\n0.5,1.5,2.5,3.5,b\n" * 5))
    assert dataset.columns[0].names == ("x", "x_3", "x_2", "x_4")
    assert dataset.columns[0].values[0].tolist() == [1.5, 2.5, 3.5, 4.5]
    assert dataset.notes == ("Columns with duplicate names are renamed: x to x_3, x to x_4.",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5;2,5;a\n" * 9, "semicolon"),
        ("1,a;b,x\n" * 9, "comma"),
        ("1,5 2,5 a\n" * 9, "space"),
        ("good film,a\n" * 9, "comma"),
        ("good, long film\ta\n" * 9, "tab"),
        ("Sales, by region\n" + "north;1;a\n" * 9, "semicolon"),
        ("text\n" + "a good film\n" * 9, "comma"),
        ("1,5;2,5\n", "semicolon"),
        ("1 2 a\n", "space"),
    ],
)
def test_detect_delimiter_resolves_competing_candidates(text, expected):
    assert detect_delimiter(text.encode(), ".csv") == expected


@given(st.lists(st.lists(st.text('aé ,;\t|"\n'), min_size=2), max_size=4), st.sampled_from(",;\t| "))
def test_iter_records_reads_csv_module_output(rows, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    assert [row for _, row in iter_records(file.getvalue().encode(), 0, delimiter, "t.csv")] == rows


def test_long_cell_is_read_without_changing_csv_field_size_limit(write_file):
    write_file("t.csv", "text,label\n" + f'"{"word " * 40_000}",a\nshort text,b\n' * 3)
    code = """import csv, workbench
limit = csv.field_size_limit()
print(len(workbench.survey("t.csv").dataset), limit, csv.field_size_limit())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "6 131072 131072\n"


def test_nltk_directory_read_restores_search_path(write_file):
    import nltk

    search_path = list(nltk.data.path)
    for directory in ("first", "second"):
        write_file(f"{directory}/corpora/reuters/cats.txt", "training/1 crude\ntraining/2 grain\n")
        write_file(f"{directory}/corpora/reuters/training/1", directory)
        write_file(f"{directory}/corpora/reuters/training/2", "wheat")
        assert read_dataset(f"{directory}/corpora/reuters").text_columns[0].documents.to_list() == [directory, "wheat"]
    assert nltk.data.path == search_path


@pytest.mark.parametrize("chunk_megabytes", ["4", "0.00002"])
def test_row_indices_count_empty_rows(write_file, monkeypatch, chunk_megabytes):
    monkeypatch.setenv("WORKBENCH_PIECE_MB", chunk_megabytes)
    path = str(write_file("t.csv", "x,label\n" + "1.5,a\n,\n2.5,b\n\n" * 3))
    tables = find_reader_class(path)(source=path).open_chunks(Progress())()
    assert np.concatenate([table.row_indices for table in tables]).tolist() == [0, 2, 4, 6, 8, 10]


def test_ods_merged_cell_fills_its_rows():
    def format_cell(text, attributes=""):
        return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'

    rows = [format_cell("site") + format_cell("label")]
    for site in ("north", "south"):
        rows.append(format_cell(site, 'table:number-rows-spanned="2"') + format_cell("a"))
        rows.append("<table:covered-table-cell/>" + format_cell("b"))
    rows.append("<table:table-cell/>" + format_cell("a"))
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    body = f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
    body += "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
    namespaces = " ".join(f'xmlns:{name}="{ODS_NAMESPACE}:{name}:1.0"' for name in ("office", "table", "text"))
    table = f'<office:spreadsheet><table:table table:name="data">{body}</table:table></office:spreadsheet>'
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body>{table}</office:body></office:document-content>",
        )
    assert read_table("t.ods").frame["site"].to_list() == ["north", "north", "south", "south", ""]


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_pandas_json_layout_opens(orient, indent):
    pd.DataFrame(TABLE).to_json("t.json", orient=orient, indent=indent)
    assert read_table("t.json").frame.select("x", "label").to_dict(as_series=False) == TABLE


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_pandas_json_index_gives_row_ids(orient):
    index = [f"r{number}" for number in range(20)]
    pd.DataFrame(TABLE, index).to_json("t.json", orient=orient)
    assert read_dataset("t.json").ids.to_list() == index


def test_pandas_json_values_layout_has_numbered_columns():
    pd.DataFrame(TABLE).to_json("t.json", orient="values")
    assert read_table("t.json").frame.to_dict(as_series=False) == {"column1": TABLE["x"], "column2": TABLE["label"]}


def test_json_row_arrays_of_unequal_length_are_rejected(write_file):
    with pytest.raises(workbench.InputError, match="not arrays of equal length"):
        read_table(write_file("t.json", "[[1, 2], [3]]"))


def test_pandas_json_row_keys_do_not_count_as_columns(monkeypatch):
    monkeypatch.setenv("WORKBENCH_MAX_COLUMNS", "5")
    pd.DataFrame(TABLE).to_json("t.json")
    assert len(read_dataset("t.json")) == 20


def test_json_single_nested_record_is_one_row(write_file):
    table = read_table(write_file("t.json", json.dumps({"user": {"age": 30}, "order": {"total": 5}})))
    assert table.frame.to_dicts() == [{"user.age": 30, "order.total": 5}]


def test_directory_with_json_suffix_raises_input_error(write_file):
    write_file("output.json/part-0.json", "{}")
    with pytest.raises(workbench.InputError, match="neither a data file nor"):
        read_dataset("output.json")


def test_parquet_directory_is_one_table_in_part_order(write_file):
    write_file("parts/_SUCCESS", "")
    for index, part in enumerate(pl.DataFrame(TABLE).iter_slices(1)):
        part.write_parquet(f"parts/part.{index}.parquet")
    assert read_table("parts").frame.to_dict(as_series=False) == TABLE


def test_parquet_parts_are_matched_by_column_name():
    Path("parts").mkdir()
    frame = pl.DataFrame(TABLE)
    frame.head(10).write_parquet("parts/part.0.parquet")
    frame.tail(10).select("label", "x").write_parquet("parts/part.1.parquet")
    assert read_table("parts").frame.equals(frame)


def test_parquet_parts_with_different_columns_are_rejected():
    Path("parts").mkdir()
    pl.DataFrame(TABLE).write_parquet("parts/part.0.parquet")
    pl.DataFrame(TABLE).drop("x").write_parquet("parts/part.1.parquet")
    with pytest.raises(workbench.InputError, match=r"part\.1\.parquet differ in their columns: x"):
        read_table("parts")


def test_parquet_partition_keys_are_columns():
    pl.DataFrame(TABLE).write_parquet("part.parquet")
    for site in ("new%20york", "oslo"):
        Path(f"parts/site={site}").mkdir(parents=True)
        Path("part.parquet").copy_into(f"parts/site={site}")
    frame = read_table("parts").frame
    assert frame.columns == ["site", "x", "label"]
    assert frame["site"].to_list() == ["new york"] * 20 + ["oslo"] * 20


def test_parquet_directory_of_several_splits_is_rejected():
    Path("parts").mkdir()
    for name in ("train-00000.parquet", "test-00000.parquet"):
        pl.DataFrame(TABLE).write_parquet(Path("parts", name))
    with pytest.raises(workbench.InputError, match=r"several splits.*data\.test"):
        read_dataset("parts")


def test_parquet_named_index_level_is_the_group():
    frame = pl.DataFrame({**TABLE, "patient_id": [f"P{index // 2}" for index in range(20)]})
    frame.write_parquet("t.parquet", metadata={"pandas": json.dumps({"index_columns": ["patient_id"]})})
    assert read_dataset("t.parquet").groups.name == "patient_id"


def write_queries(write_file):
    """Write 40 queries whose rows share their features and class, with no relation between the two."""
    rng = np.random.default_rng(0)
    lines = []
    for query_id in range(40):
        features = rng.normal(size=4) + rng.normal(scale=0.01, size=(5, 4))
        for row in features:
            entries = " ".join(f"{index}:{value:.4f}" for index, value in enumerate(row, 1))
            lines.append(f"{query_id % 2} qid:{query_id} {entries}")
    return write_file("t.svm", "\n".join(lines))


@pytest.mark.parametrize(
    ("options", "is_leaked"), [({}, False), ({"split.group": "qid"}, False), ({"split.group": "none"}, True)]
)
def test_svmlight_qid_is_the_group(write_file, options, is_leaked):
    run = workbench.run(data=write_queries(write_file), model="random-forest", set=options)
    auc = workbench.table(run, "metrics")["auc"].mean()
    assert (auc > 0.75) == is_leaked


@pytest.mark.parametrize("level_names", [["patient_id"], ["patient_id", "visit"]])
def test_frame_named_index_level_is_the_group(level_names):
    frame = pd.DataFrame({"patient_id": [f"P{index // 2}" for index in range(20)], "visit": [1, 2] * 10, **TABLE})
    assert read_dataset(frame.set_index(level_names)).groups.name == "patient_id"
