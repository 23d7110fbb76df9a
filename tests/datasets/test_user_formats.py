"""Tests of ARFF, svmlight, MATLAB, JSON, text directories and NLTK corpora, and of the input limits."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import skip_unless
from scipy.io import savemat
from test_user_tables import load_columns

import workbench

WEKA_EXAMPLES = Path("/usr/share/doc/weka/examples")
ARFF_HEADER = "@relation r\n@attribute a numeric\n@attribute c {no,yes}\n@data\n"


def test_sparse_arff_defaults_to_zero_and_first_category(write_file):
    assert load_columns(write_file("t.arff", ARFF_HEADER + "{0 2}\n{1 yes}\n")) == {"a": [2, 0], "c": ["no", "yes"]}


def test_wide_sparse_arff_stays_sparse(write_file):
    attributes = "".join(f"@attribute w{index} numeric\n" for index in range(200))
    header = f"@relation r\n{attributes}@attribute c {{no,yes}}\n@data\n"
    path = write_file("t.arff", header + "{5 2}\n{7 1, 200 yes}\n")
    assert workbench.survey(path).dataset.columns[0].values.nnz == 2
    assert [load_columns(path)[name] for name in ("w5", "w7", "c")] == [[2, 0], [0, 1], ["no", "yes"]]


def test_arff_commented_integer_attribute_is_not_truncated(write_file):
    text = ARFF_HEADER.replace("numeric", "integer % a count") + "2.5,no\n?,yes\n"
    assert load_columns(write_file("t.arff", text))["a"] == [2.5, None]


def test_arff_test_classes_are_matched_by_name(write_file):
    train_path = write_file("t.arff", ARFF_HEADER + "1,no\n2,yes\n")
    test_path = write_file("test.arff", ARFF_HEADER.replace("no,yes", "yes,no") + "{0 5}\n")
    assert load_columns(train_path, test=test_path)["c"] == ["no", "yes", "yes"]


def test_weka_examples_train_or_are_rejected_as_regression():
    skip_unless(WEKA_EXAMPLES.is_dir(), "needs Debian's weka")
    rejected_names = set()
    for path in WEKA_EXAMPLES.glob("*.arff*"):
        try:
            assert len(workbench.run(data=path, set={"split.kind": "holdout", "model.C": 1}).finished) == 1
        except workbench.InputError as error:
            assert "regression" in str(error), path
            rejected_names.add(path.name.partition(".arff")[0])
    assert rejected_names == {"cpu", "cpu.with.vendor"}


def test_svmlight_files_share_index_base_and_feature_count(write_file):
    train_path = write_file("train", "+1 0:1 2:3 # a comment\n-1 2:4 1:2\n")
    test_path = write_file("test", "\ufeff1 qid:3 1:5 4:6\n")
    assert load_columns(train_path, test=test_path) == {
        "x0": [1, 0, 0], "x1": [0, 2, 5], "x2": [3, 4, 0], "x3": [0, 0, 0], "x4": [0, 0, 6], "label": ["+1", "-1", "+1"],
    }  # fmt: skip


def test_svmlight_reads_named_multilabel_targets(write_file):
    assert load_columns(write_file("t.svm", "oil,gas 1:1\n 1:2\ngas 1:3\n"))["label"] == ["gas oil", "", "gas"]


def test_svmlight_large_index_adds_no_empty_columns(write_file):
    assert list(load_columns(write_file("t.svm", "1 1:1 2000000000:2\n0 1:3\n"))) == ["x1", "x2000000000", "label"]


@pytest.mark.parametrize(("line", "message"), [("0 1:x", "line 2 of t.svm has '1:x'"), ("0 3:1 3:2", "index 3 twice")])
def test_svmlight_error_names_invalid_entry(write_file, line, message):
    with pytest.raises(workbench.InputError, match=message):
        load_columns(write_file("t.svm", f"1 1:1\n{line}\n"))


def test_matlab_matrix_is_transposed_to_match_labels():
    savemat("t.mat", {"X": np.array([[1.0, 2, 3], [4, 5, 6]]), "y": np.array(["a", "b", "a"], object)})
    assert load_columns("t.mat") == {"x1": [1, 2, 3], "x2": [4, 5, 6], "y": ["a", "b", "a"]}


def test_text_directory_uses_subdirectories_as_classes(write_file):
    files = {"spam/1.txt": "café".encode("utf-16"), "ham/2.txt": "hello", "ham/.DS_Store": b"\0", "README": "x"}
    for name, content in files.items():
        write_file(f"mail/{name}", content)
    assert load_columns("mail") == {"text": ["hello", "café"], "class": ["ham", "spam"]}


TAGGED_JSON_LINES = '{"text": "a", "tags": ["x", "y"]}\n{"text": "b", "tags": []}\n'


def test_json_lists_are_multilabel_targets(write_file):
    assert load_columns(write_file("t.jsonl", TAGGED_JSON_LINES))["tags"] == ["x y", ""]


def test_json_lines_error_names_invalid_line(write_file):
    with pytest.raises(workbench.InputError, match="line 3"):
        load_columns(write_file("t.jsonl", TAGGED_JSON_LINES + '{"text": '))


def test_nltk_corpus_opens_by_name_and_by_path(write_file, monkeypatch, tmp_path):
    files = {"training/1": "oil wells", "training/2": "wheat crop", "test/3": "oil", "test/4": "wheat"}
    files["cats.txt"] = "training/1 crude\ntraining/2 grain\ntest/3 crude\ntest/4 grain\n"
    for name, text in files.items():
        write_file(f"nltk_data/corpora/reuters/{name}", text)
    monkeypatch.setenv("NLTK_DATA", str(tmp_path / "nltk_data"))
    code = """import workbench
for source in ("nltk:reuters", "nltk_data/corpora/reuters"):
    print(workbench.table(workbench.run(data=source), "metrics").select("n_train", "accuracy").row(0))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "(2, 1.0)\n" * 2


@pytest.mark.parametrize(
    ("variable", "file_name", "content"),
    [
        ("WORKBENCH_MAX_FILE_MB", "t.csv.gz", gzip.compress(b"1,a\n" * 2_000_000)),
        ("WORKBENCH_MAX_COLUMNS", "t.csv", "a,b,y\n1,2,a\n"),
        ("WORKBENCH_MAX_CLASSES", "t.csv", "x,y\n1,a\n2,b\n3,c\n"),
        ("WORKBENCH_MAX_FEATURES", "t.svm", "1 1:1 2:1 3:1\n0 1:1\n"),
        ("WORKBENCH_MAX_FITS", "t.csv", "x,y\n" + "1,a\n2,b\n" * 5),
    ],
    ids=lambda value: value if str(value).startswith("WORKBENCH") else "",
)
def test_limit_error_names_environment_variable(write_file, run_cli, monkeypatch, variable, file_name, content):
    monkeypatch.setenv(variable, "2")
    result = run_cli("run", "--data", write_file(file_name, content))
    assert result.exit_code == 2
    assert f"over the limit of 2; set {variable} to raise it" in result.stderr
