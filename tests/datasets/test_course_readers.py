"""Tests of the RCV1, CTR and MATLAB course datasets."""

import bz2
import gzip

import numpy as np
import pytest

import workbench
from workbench.datasets.readers.ctr import CtrReader
from workbench.datasets.readers.rcv1 import Rcv1Reader
from workbench.datasets.readers.reuters import ReutersReader
from workbench.preprocessing.text.count_cache import get_term_counts
from workbench.preprocessing.tfidf import WordNgrams
from workbench.reporting.views.registry import build_views

RCV1_TOKENS = ".I 7\n.W\noil price\nprice\n\n.I 1\n.W\nvote u2\n\n.I 9\n.W\n\n"


def load_rcv1(source, **options):
    """Return the ids, topics, vocabulary and term counts of `source`, read with the `data.` keys in `options`."""
    summary = workbench.survey(source, set={f"data.{key}": value for key, value in options.items()})
    dataset = summary.dataset
    term_counts = get_term_counts(dataset.text_columns[0], summary.features[WordNgrams].tokenizer)
    return (
        dataset.ids.to_list(),
        dataset.labels.to_series().to_list(),
        tuple(term_counts.terms),
        term_counts.counts.toarray().tolist(),
    )


def test_rcv1_formats_give_same_dataset(write_file):
    expected = (
        ["7", "1", "9"],
        ["CCAT MCAT", "GCAT", "GCAT"],
        ("oil", "price", "u2", "vote"),
        [[1, 2, 0, 0], [0, 0, 1, 1], [0] * 4],
    )
    write_file("a/lyrl30k_tpcs.txt.gz", gzip.compress(b"CCAT 7\nGCAT 9 1\nMCAT 7\n"))
    crlf_tokens = RCV1_TOKENS.replace("\n", "\r\n").encode()
    assert load_rcv1(write_file("a/lyrl_tokens_30k.dat.gz", gzip.compress(crlf_tokens))) == expected
    assert load_rcv1("a") == expected
    qrels_path = write_file("judgments", "CCAT 7 1\nMCAT 7 1\nGCAT 1 1\nGCAT 9 1\nECAT 9 0\n")
    assert load_rcv1(write_file("b/stories", RCV1_TOKENS), topics=qrels_path) == expected
    libsvm_lines = b"7\tCCAT MCAT\toil price price\n1\tGCAT\tvote u2\n9\tGCAT\t\n"
    assert load_rcv1(write_file("c.txt.bz2", bz2.compress(libsvm_lines))) == expected


def test_rcv1_test_files_define_predefined_split(write_file):
    write_file("r/tokens_test_pt0.dat", ".I 5\n.W\noil\n")
    write_file("r/tokens_train.dat", RCV1_TOKENS)
    write_file("r/x.qrels", "A 7 1\nB 1 1\nB 9 1\nA 5 1\n")
    assert workbench.survey("r").dataset.is_test.tolist() == [False, False, False, True]


def test_rcv1_sample_has_topics_and_descriptions(course_data):
    topics_path = course_data / "rcv1-sample" / "lyrl_sample_tpcs.txt"
    assert load_rcv1("rcv1-sample") == load_rcv1("rcv1-sample", topics=topics_path)
    summary = workbench.survey("rcv1-sample")
    assert summary.dataset.labels.descriptions["C11"] == "STRATEGY PLANS"
    positive_rows, negative_rows = (
        build_views(summary, {"topic": topic})["rows"].build_pages(summary)[0].build_blocks()[0].frame
        for topic in ("GCAT", "not GCAT")
    )
    assert len(positive_rows) + len(negative_rows) == 2316
    assert positive_rows["topics"].str.contains("GCAT").all()
    assert not negative_rows["topics"].str.contains("GCAT").any()


@pytest.mark.parametrize(
    ("name", "file_names", "expected_hint"),
    [
        ("reuters", [f"reut2-{number:03}.sgm" for number in range(22) if number != 17], "put reut2-017.sgm in"),
        ("rcv1", ["lyrl2004_tokens_train.dat", "rcv1v2.topics.qrels"], "put *tokens_test_pt0*, *tokens_test_pt1*"),
        ("rcv1-sample", ["lyrl_tokens_sample.dat"], "put *tpcs* in"),
        ("ctr", ["train.txt", "test.txt"], "put test_label.txt, a complete train.txt"),
        ("oj", ["OJ.csv"], "put a complete OJ.csv in"),
    ],
)
def test_incomplete_dataset_error_names_missing_files(write_file, name, file_names, expected_hint):
    for file_name in file_names:
        write_file(f"home/downloads/{name}/{file_name}", "a few\nlines\n")
    assert workbench.catalog()[name].state == "incomplete"
    with pytest.raises(workbench.InputError, match=f"{name} is incomplete") as error_info:
        workbench.survey(name)
    assert expected_hint in str(error_info.value)


def test_partial_rcv1_has_note_with_document_count(write_file):
    write_file("home/downloads/rcv1-train/rcv1_topics_train.txt", "7\tCCAT\toil\n1\tGCAT\tvote\n")
    assert "only part of rcv1-train, 2 of its 23,149 stories" in workbench.survey("rcv1-train").dataset.notes[0]


@pytest.mark.parametrize(
    ("reader", "expected_names", "unused_name"),
    [
        (ReutersReader(source="d"), ["reut2-000.sgm", "reut2-001.sgm"], "README.txt"),
        (ReutersReader(source="d"), ["reuters21578.tar.gz"], "reut2-000.sgm"),
        (Rcv1Reader(source="d"), ["tokens.dat", "x.qrels", "rcv1.topics.hier.orig"], "README.txt"),
        (CtrReader(source="d"), ["train.txt", "test_label.txt", "test.txt"], "oversampled_train.txt"),
        (
            CtrReader(source="d", training="oversampled"),
            ["oversampled_train.txt", "train.txt", "test_label.txt", "test.txt"],
            "x",
        ),
    ],
)
def test_get_paths_lists_only_used_files(write_file, reader, expected_names, unused_name):
    for name in (*expected_names, unused_name):
        write_file(f"d/{name}", RCV1_TOKENS if "tokens" in name else "x")
    assert [path.name for path in reader.get_paths()] == expected_names


def test_ctr_missing_oversampled_file_error_has_hint(write_file):
    with pytest.raises(workbench.InputError, match=r"set features\.oversample"):
        workbench.survey(write_file("d/test_label.txt", "0\n").parent, set={"data.training": "oversampled"})


def test_ctr_raw_format_drops_user_id_and_binarizes_tokens(write_file):
    path = write_file("raw.txt", "0|2|1|490234|1|3|0,133,133\n1 | 3 | 2 | 0 | 0 | 0 | 0, 7\n")
    scalars, tokens = workbench.survey(path).dataset.columns
    assert np.array_equal(scalars.values, [[2, 1, 1, 3], [3, 2, np.nan, np.nan]], equal_nan=True)
    assert tokens.names == ("token0", "token7", "token133")
    assert tokens.values.toarray().tolist() == [[1, 0, 1], [1, 1, 0]]


def test_ctr_raw_row_with_too_few_fields_is_rejected(write_file):
    with pytest.raises(workbench.InputError, match=r"line 1 of raw\.txt is not 7"):
        workbench.survey(write_file("raw.txt", "0|2|1|0,133\n1|3|2|0,7\n"), set={"data.format": "ctr"})


def test_ctr_single_file_ignores_training_option(write_file):
    options = {"data.format": "ctr", "data.training": "oversampled"}
    assert len(workbench.survey(write_file("clicks.txt", "0,1,1\n1,2,2\n"), set=options).dataset) == 2


def test_ctr_test_label_count_mismatch_is_rejected(write_file):
    for name, text in {"train.txt": "0,1,1\n1,2,2\n", "test.txt": "1,1\n2,2\n", "test_label.txt": "0\n"}.items():
        write_file(f"clicks/{name}", text)
    with pytest.raises(workbench.InputError, match="1 labels for 2 rows"):
        workbench.survey("clicks")


def test_ctr_overview_describes_corrupt_oversampled_file(course_data, run_cli):
    stderr = " ".join(run_cli("data", "show", "ctr", "--set", "data.training=oversampled").stderr.split())
    assert "corrupt: its 0/1 word columns hold values up to 3, and 0 of its 17,729 rows occur in train.txt" in stderr


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [("votes", (435, 16), 2), ("car", (1728, 6), 3), ("soy", (307, 35), 3), ("docdata", (1800, 600), 2)],
)
def test_matlab_dataset_has_expected_shape(course_data, name, shape, n_classes):
    dataset = workbench.survey(name).dataset
    assert dataset.columns[0].values.shape == shape
    assert len(dataset.labels.classes) == n_classes


def test_docdata_naive_bayes_error_count_matches_reference(course_data):
    metrics = workbench.table(workbench.run(data="docdata", model="naive-bayes"), "metrics").row(0, named=True)
    assert metrics["fp"] + metrics["fn"] == 168
    assert metrics["n_test"] == 900
