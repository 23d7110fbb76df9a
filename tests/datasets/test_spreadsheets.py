"""Tests of the values and the declared roles that each table format gives."""

import json
from datetime import UTC, date, datetime, time, timedelta
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from conftest import skip_unless
from scipy.io import savemat
from test_user_tables import load_columns

import workbench
from workbench.core.columns import Role
from workbench.core.progress import Progress
from workbench.datasets import find_reader_class


def build_reader(path):
    return find_reader_class(str(path))(source=str(path))


def read_table(path):
    return build_reader(path).read_table(Path(path), Progress())


def read_raw_columns(path):
    return read_table(path).frame.to_dict(as_series=False)


@pytest.mark.parametrize("file_name", ["t.tsv", "t.txt"])
@pytest.mark.parametrize(
    "texts", [['"open', "plain", 'shut 15"'], ['"never shut', "b", "c"], ['"Hi," he said', "b", '"']]
)
def test_tsv_stray_quote_is_literal_text(write_file, file_name, texts):
    text_last = "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)
    assert read_raw_columns(write_file(file_name, text_last))["text"] == texts
    text_first = "text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts)
    assert read_raw_columns(write_file(file_name, text_first))["text"] == texts


def test_tsv_short_line_between_stray_quotes_is_rejected(write_file):
    with pytest.raises(workbench.InputError, match=r"line 3 of t\.tsv has 1 fields"):
        read_table(write_file("t.tsv", 'label\ttext\na\t"open\nb\na\tshut"\n'))


def test_tsv_quoted_cells_round_trip(write_file):
    frame = pl.DataFrame({"label": ["a", "b", "a"], "text": ["two\nlines", 'a\n\t"b"\nc', "x\ty"]})
    assert read_table(write_file("t.tsv", frame.write_csv(separator="\t"))).frame.equals(frame)


def test_csv_long_quoted_documents_are_not_split_at_spaces(write_file):
    document = "A title here\n\n" + 'Some "words" of it, and more of them.\n\n' * 40
    frame = pl.DataFrame({"text": [document] * 4, "label": list("abab")})
    assert read_table(write_file("t.csv", frame.write_csv())).frame.equals(frame)


def test_csv_test_file_inherits_training_dialect(write_file):
    train_path = write_file("train.csv", "u,red,a\nv,red,b\nu,red,a\nv,red,b\nu,red,a\n")
    comma_path = write_file("test.csv", "w x,light blue,a\n")
    assert load_columns(train_path, test=comma_path)["column2"][-1] == "light blue"
    semicolon_path = write_file("other.csv", "u;red;a\nv;red;b\n")
    assert load_columns(train_path, test=semicolon_path)["column3"][-2:] == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        '"a" "y"\n"7" 1.5 "p"\n"9" 2.5 "q"\n',
        "a\ty\n7\t1.5\tp\n9\t2.5\tq\n",
        '"a","y"\n"7",1.5,"p"\n"9",2.5,"q"\n',
        '"","a","y"\n"7",1.5,"p"\n"9",2.5,"q"\n',
        ",0,1\n7,1.5,p\n9,2.5,q\n",
        ",text,mood\n7,so good,p\n9,so bad,q\n",
    ],
)
def test_row_names_are_declared_as_ids(write_file, text):
    table = read_table(write_file("t.txt", text))
    assert table.declared_roles == {"column1": "id"}
    assert table.frame[:, [0, 2]].rows() == [("7", "p"), ("9", "q")]


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [
        ("a,b,c,y\ncm,kg,%,", ["a", "b", "c", "y"]),
        ("a,b,c,y\n(cm),,,", ["a", "b", "c", "y"]),
        ("Size,,,Outcome\na,b,c,y", ["a", "b", "c", "y"]),
        ("Left,,Right,y\na,b,a,", ["Left a", "b", "Right a", "y"]),
        ("Left,Left,Right,y\na,b,a,", ["Left a", "b", "Right a", "y"]),
    ],
)
def test_two_row_header_is_merged(write_file, header, expected_names):
    columns = load_columns(write_file("t.csv", header + "\n1,2,3,p\n4,5,6,q\n7,8,9,p\n"))
    assert list(columns) == expected_names
    assert columns["y"] == ["p", "q", "p"]


def test_first_row_with_typo_is_not_second_header(write_file):
    assert read_raw_columns(write_file("t.csv", "x,y\noops,r\n1,p\n2,q\n3,p\n"))["x"][0] == "oops"


def test_csv_leading_zeros_are_preserved(write_file):
    assert read_raw_columns(write_file("t.csv", "zip,y\n01234,a\n20000,b\n"))["zip"] == ["01234", "20000"]


def test_orange_header_declares_roles(write_file):
    header = "k\tx\tn\tw\tz\np q\tc\ts\tc\td\nclass\t\tmeta\tw\n"
    table = read_table(write_file("t.tab", header + "p\t1\tu\t2\t1\nq\t2\tv\t1\t?\n"))
    expected_roles = {"k": Role.CLASS, "x": Role.NUMBER, "n": Role.IGNORED, "w": Role.WEIGHT, "z": Role.CATEGORY}
    assert table.declared_roles == expected_roles
    assert table.frame["z"].to_list() == ["1", None]


def test_fasttext_labels_are_separated_from_text(write_file):
    single_label_path = write_file("t.txt", "__label__a one, two\n\nthree __label__b\n")
    assert read_raw_columns(single_label_path) == {"text": ["one, two", "three"], "label": ["a", "b"]}
    multilabel_path = write_file("t.train", "__label__a __label__b one\ntwo\n")
    assert read_raw_columns(multilabel_path)["label"] == [["a", "b"], []]


@pytest.mark.parametrize("line", ["1 | price:.23 sqft:.25", "-1 2 'tag|words a b", "1 |text good film"])
def test_vowpal_wabbit_error_names_format(write_file, line):
    with pytest.raises(workbench.InputError, match="Vowpal Wabbit"):
        load_columns(write_file("t.txt", f"{line}\n" * 3))


@pytest.mark.parametrize(
    ("rows", "expected_weights"),
    [
        ("1,'5% b',p % one\n2,c,q%two", None),
        ("1\t'5% b'\tp\n2 c q", None),
        ("1,'5% b',p,{5}\n% none\n2,c,q", [5, 1]),
        ("{0 1, 1 '5% b'}\n{0 2 1 c 2 q}, {0.5} % light", [1, 0.5]),
    ],
)
def test_arff_rows_follow_weka_syntax(write_file, rows, expected_weights):
    header = "@relation r\n@attribute a real\n@attribute s string\n@attribute c {p q}\n@data\n"
    table = read_table(write_file("t.arff", f"{header}{rows}\n"))
    columns = table.frame.to_dict(as_series=False)
    assert columns.pop("weight", None) == expected_weights
    assert columns == {"a": [1, 2], "s": ["5% b", "c"], "c": ["p", "q"]}
    assert table.string_columns == {"s"}
    assert table.declared_roles.get("weight") == ("weight" if expected_weights else None)


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        ("", "2001-02-03T04:05:06", datetime(2001, 2, 3, 4, 5, 6)),
        ('"dd MMM yyyy" % a day', "'03 Feb 2001'", datetime(2001, 2, 3)),
        ("'M/d/yy h:mm a'", "'2/3/01 4:05 PM'", datetime(2001, 2, 3, 16, 5)),
        ("yyyy-MM", "2001-02", datetime(2001, 2, 1)),
    ],
)
def test_arff_dates_follow_java_pattern(write_file, pattern, value, expected):
    header = f"@relation r\n@attribute d date {pattern}\n@attribute c {{null,n/a}}\n@data\n"
    path = write_file("t.arff", f"{header}{value},null\n?,n/a\n")
    assert read_raw_columns(path) == {"d": [expected, None], "c": ["null", "n/a"]}


@pytest.mark.parametrize(
    ("relation", "label_names"),
    [("'r: -C 2'", ["a0", "a1"]), ("'r: -C -2 -x'", ["a198", "a199"]), ("r", ["a5", "a7"])],
)
def test_meka_and_mulan_labels_are_excluded_from_sparse_block(write_file, relation, label_names):
    xml_path = write_file("t.xml", '<labels xmlns="urn:mulan"><label name="a5"><label name="a7"/></label></labels>')
    attributes = "".join(f"@attribute a{index} numeric\n" for index in range(200))
    path = write_file("t-train.arff", f"@relation {relation}\n{attributes}@data\n{{0 1, 5 1}}\n")
    table = read_table(path)
    assert [name for name in table.frame.columns if table.declared_roles[name] == "class"] == label_names
    assert xml_path in build_reader(path).get_paths()


def test_parquet_types_are_converted_and_declared():
    timestamp = datetime(2001, 2, 3, 4, tzinfo=UTC)
    columns = {
        "code": ["001"],
        "day": [date(2001, 2, 3)],
        "timestamp": [timestamp],
        "duration": [timedelta(seconds=1.5)],
        "clock": [time(0, 1)],
        "box": [{"w": 2}],
        "tags": [[1, 2]],
        "blob": [b"\xff"],
        "vector": [[0.5]],
        "key": [7],
        "__index_level_1__": [8],
    }
    pl.DataFrame(columns).write_parquet("t.parquet", metadata={"pandas": json.dumps({"index_columns": ["key"]})})
    table = read_table("t.parquet")
    assert table.frame.row(0) == (7, 8, "001", datetime(2001, 2, 3), timestamp, 1.5, 60, 2, ["1", "2"])
    assert table.string_columns == {"code"}
    assert set(table.unsupported_columns) == {"blob", "vector"}
    roles = [table.declared_roles[name] for name in ("key", "__index_level_1__", "day", "box.w")]
    assert roles == ["number", "id", "date", "number"]


@pytest.mark.parametrize("nested_value", [[1], {"a": 1}])
@pytest.mark.parametrize("serialize", [json.dumps, lambda records: "\n".join(map(json.dumps, records))])
def test_json_field_of_mixed_types_is_dropped(write_file, nested_value, serialize):
    records = [{"x": {"u": 1}, "mixed": 1, "y": "a"}, {"x": {"u": 2}, "mixed": nested_value, "y": "b"}]
    table = read_table(write_file("t.json", serialize(records)))
    assert table.frame.to_dict(as_series=False) == {"x.u": [1, 2], "y": ["a", "b"]}
    assert list(table.unsupported_columns) == ["mixed"]


def test_workbook_reader_handles_hidden_sheet_merged_cells_and_types():
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "yyyy-mm-dd"}) as workbook:
        hidden_sheet = workbook.add_worksheet("old")
        hidden_sheet.write_row("A1", ["x", "y"])
        hidden_sheet.write_row("A2", [1, "a"])
        sheet = workbook.add_worksheet("new")
        sheet.activate()
        hidden_sheet.hide()
        sheet.merge_range("B2:E2", "A title")
        sheet.write_row("B3", ["code", "day", "duration", "y"])
        for row_index in (3, 4):
            sheet.write_row(row_index, 1, [f"0{row_index}", date(2001, 2, row_index)])
            sheet.write(row_index, 3, time(0, row_index), workbook.add_format({"num_format": "hh:mm"}))
        sheet.merge_range("E4:E5", "p")
    table = read_table("t.xlsx")
    assert table.frame.rows() == [("03", datetime(2001, 2, 3), 180, "p"), ("04", datetime(2001, 2, 4), 240, "p")]
    assert table.string_columns == {"code", "y"}
    assert table.declared_roles == {"day": "date"}


def test_single_column_sheet_is_read_unless_another_is_wider():
    single_column_frame = pl.DataFrame({"text": ["oil is up", "wheat is down"]})
    single_column_frame.write_excel("single.xlsx")
    assert read_table("single.xlsx").frame.equals(single_column_frame)
    with xlsxwriter.Workbook("both.xlsx") as workbook:
        single_column_frame.write_excel(workbook)
        pl.DataFrame({"x": [1, 2], "y": ["a", "b"]}).write_excel(workbook)
    assert read_table("both.xlsx").frame.columns == ["x", "y"]


def test_matlab_matrix_may_include_label_column():
    savemat("t.mat", {"m": np.array([[1, 5, 0], [2, 6, 1], [1, 7, 1]]), "note": "text"})
    assert load_columns("t.mat") == {"x1": [1, 2, 1], "x2": [5, 6, 7], "column3": ["0", "1", "1"]}
    assert load_columns("t.mat", label="1")["column1"] == ["1", "2", "1"]


def test_matlab_unrecognized_label_variable_must_be_named():
    savemat("t.mat", {"X": np.eye(3), "kinds": np.array([0, 1, 1])})
    with pytest.raises(workbench.InputError, match="name one of the variables"):
        load_columns("t.mat")


def test_matlab_unsupported_variable_is_listed_as_unused():
    skip_unless(find_spec("h5py"), "writes a MATLAB 7.3 file, which needs h5py")
    import h5py

    with h5py.File("t.mat", "w") as file:
        file["X"] = np.eye(3)
        file["Y"] = [[0, 1, 1]]
        file["#refs#/a"] = np.eye(2)
        file.create_dataset("folds", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
    assert workbench.survey("t.mat").dataset.metadata["unused variables"] == "folds"


@pytest.mark.parametrize("blank_cell", ['""', " "])
def test_inferred_role_is_independent_of_blank_cell_syntax(write_file, blank_cell):
    def infer_roles(blank_text):
        lines = ["x,berth,label\n"]
        for index in range(90):
            berth = f"cabin{index}" if index % 3 == 0 else blank_text
            lines.append(f"{index / 7:.3f},{berth},{'ab'[index % 2]}\n")
        dataset = workbench.survey(write_file(f"{len(blank_text)}.csv", "".join(lines))).dataset
        return [(schema.role, schema.missing_count) for schema in dataset.column_schemas]

    assert infer_roles(blank_cell) == infer_roles("")
