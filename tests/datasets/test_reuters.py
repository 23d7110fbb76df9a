"""Tests of the Reuters-21578 reader, and of reference results on the full collection."""

import shutil
import subprocess
import tarfile

import numpy as np
import polars as pl
import pytest
from conftest import skip_unless
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import roc_auc_score

import workbench
from workbench.core.columns import Tokenizer
from workbench.preprocessing.text.stemming import stem_words

TRAIN_TEST_POSITIVE_COUNTS = {
    "earn": (2877, 1087),
    "acq": (1650, 719),
    "crude": (389, 189),
    "grain": (433, 149),
    "trade": (369, 117),
}
EXPECTED_AUCS = {  # log loss, then hinge loss, at C = 0.01, 0.1, 1 and 10
    "earn": [0.9825, 0.9923, 0.9972, 0.9980, 0.9812, 0.9958, 0.9971, 0.9976],
    "acq": [0.9513, 0.9902, 0.9959, 0.9963, 0.9570, 0.9952, 0.9961, 0.9931],
    "crude": [0.8913, 0.9720, 0.9930, 0.9959, 0.8930, 0.9869, 0.9957, 0.9953],
    "grain": [0.8851, 0.9679, 0.9909, 0.9955, 0.8893, 0.9822, 0.9952, 0.9963],
    "trade": [0.7030, 0.9164, 0.9863, 0.9884, 0.6614, 0.9609, 0.9897, 0.9764],
}


def format_sgml_record(document_id, split, topics, text, topics_attribute="YES"):
    topic_elements = "".join(f"<D>{topic}</D>" for topic in topics)
    return (
        f'<REUTERS TOPICS="{topics_attribute}" LEWISSPLIT="{split}" OLDID="9" NEWID="{document_id}">\n'
        f"<TOPICS>{topic_elements}</TOPICS>\n"
        f"<PLACES><D>usa</D></PLACES><TEXT>&#2;{text}&#3;</TEXT></REUTERS>\n"
    )


SGML = "".join([
    format_sgml_record(1, "TRAIN", ["oil", "oil"], "<TITLE>Caf\xe9</TITLE><BODY>A &lt;B> &amp; C</BODY>"),
    format_sgml_record(2, "TRAIN", [], "<TITLE>Brief</TITLE>"),
    format_sgml_record(3, "TEST", ["oil", "gas"], "bare"),
    format_sgml_record(4, "NOT-USED", ["oil"], "unused"),
    format_sgml_record(5, "TRAIN", ["oil"], "unjudged", topics_attribute="NO"),
]).encode("latin-1")  # fmt: skip


def test_reuters_directory_and_archive_give_same_dataset(write_file):
    directory = write_file("sgml/reut2-000.sgm", SGML).parent
    with tarfile.open("stories.tar.gz", "w:gz") as archive:
        archive.add(directory)
    dataset = workbench.survey(directory).dataset
    token_lists = [document.split() for document in dataset.text_columns[0].documents]
    assert token_lists == [["Café", "A", "<B>", "&", "C"], ["Brief"], ["bare"]]
    assert dataset.labels.to_series().to_list() == ["oil", "", "gas oil"]
    assert dataset.is_test.tolist() == [False, False, True]
    assert workbench.survey("stories.tar.gz").dataset.fingerprint == dataset.fingerprint
    bodies = workbench.survey(directory, set={"data.fields": "body"}).dataset.text_columns[0].documents
    assert bodies.to_list() == ["A <B> & C", "", ""]


def test_partial_reuters_has_note_with_missing_files(write_file):
    path = write_file("sgml/reut2-000.sgm", SGML)
    for source in (path, path.parent):
        dataset = workbench.survey(source).dataset
        assert dataset.metadata["split"] == "part of ModApte"
        assert "3 of its 12,902 stories. Missing: reut2-001.sgm, " in dataset.notes[0]


def test_full_reuters_has_modapte_split(course_data):
    dataset = workbench.survey("reuters").dataset
    assert dataset.metadata["split"] == "ModApte"
    assert dataset.notes == ()


def test_truncated_sgml_file_is_rejected(write_file):
    with pytest.raises(workbench.InputError, match="middle of a story"):
        workbench.survey(write_file("sgml/reut2-000.sgm", SGML[:-20]).parent)


def test_reuters_class_and_word_counts_match_reference(course_data):
    summary = workbench.survey("reuters")
    class_counts = workbench.table(summary, "class_counts")
    for topic, positive_counts in TRAIN_TEST_POSITIVE_COUNTS.items():
        rows = class_counts.filter(pl.col("class") == topic)
        assert rows.select("positives", "total").rows() == list(zip(positive_counts, (9603, 3299), strict=True))
    assert workbench.table(summary, "zipf").head(3).rows() == [(1, "the", 65461), (2, "of", 35208), (3, "to", 33897)]


@pytest.mark.parametrize(
    ("fields", "uses_smart_stop_words", "vocabulary_size", "train_nonzeros", "test_nonzeros"),
    [
        ("all", False, "8,201", 48.35, 44.27),
        ("all", True, "8,095", 44.85, 40.77),
        ("body", False, "7,249", 43.65, 39.49),
    ],
)
def test_reuters_vocabulary_size_and_nonzeros_match_reference(
    course_data, fields, uses_smart_stop_words, vocabulary_size, train_nonzeros, test_nonzeros
):
    stop_words = course_data / "words" / "smart.stop" if uses_smart_stop_words else "english"
    summary = workbench.survey("reuters", set={"data.fields": fields, "features.stopwords": stop_words})
    overview = dict(workbench.table(summary, "overview").rows())
    assert overview["dictionary"] == f"{vocabulary_size} stems"
    assert overview["mean non-zeros"] == f"{train_nonzeros} train, {test_nonzeros} test"


def test_stem_words_matches_porter_reference_output(course_data):
    words = (course_data / "words" / "porter-input.txt").read_text().split()
    expected_stems = (course_data / "words" / "porter-output.txt").read_text().split()
    assert stem_words(words, Tokenizer(stem=True)) == expected_stems


def test_reuters_auc_by_c_matches_reference(course_data):
    metrics = workbench.table(workbench.run("reuters-best-c"), "metrics")
    assert metrics["status"].to_list() == ["converged"] * 90
    for topic, expected_aucs in EXPECTED_AUCS.items():
        aucs = metrics.filter(pl.col("positive") == topic, pl.col("model.C") <= 10)["auc"]
        assert aucs.to_list() == pytest.approx(expected_aucs, abs=0.002)
    best_configs = metrics.group_by("model", "model.C").agg(pl.mean("auc")).sort("auc").group_by("model").last()
    assert dict(best_configs.select("model", "model.C").rows()) == {"logistic": 10, "linear-svm": 1}


def test_reuters_has_90_topics_in_both_training_and_test_sets(course_data):
    assert len(workbench.run(data="reuters", model="majority", set={"data.positive": "all"}).fits) == 90


@pytest.mark.parametrize(("model", "solver"), [("logistic", "0"), ("linear-svm", "3")])
def test_svmlight_export_gives_same_auc_in_liblinear(course_data, run_cli, tmp_path, model, solver):
    skip_unless(shutil.which("liblinear-train"), "needs Debian's liblinear-tools")
    assert run_cli("data", "export", "reuters", "--set", "data.positive=grain", "--out", "svm").exit_code == 0
    subprocess.run(["liblinear-train", "-q", "-s", solver, "-e", "0.0001", "svm/grain.train", "model"], check=True)
    header, coef_text = (tmp_path / "model").read_text().split("\nw\n")
    assert "label 1 -1" in header
    X, y = load_svmlight_file("svm/grain.test", n_features=8201, zero_based=False)
    liblinear_auc = roc_auc_score(y, X @ np.array(coef_text.split(), float))
    run = workbench.run(data="reuters", model=model, set={"data.positive": "grain", "model.intercept": False})
    assert workbench.table(run, "metrics")["auc"].item() == pytest.approx(liblinear_auc, abs=1e-4)
    assert len(pl.read_csv("svm/dictionary.csv")) == 8201
