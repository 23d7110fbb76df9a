"""Chunked prediction equals prediction in one batch, even if only the last rows of a file determine its parsing."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import workbench
from workbench.datasets import prediction_input
from workbench.experiments.inference import prediction_metrics

ROW_COUNT = 300
RNG = np.random.default_rng(0)
VALUES = RNG.integers(-50, 50, ROW_COUNT).tolist()
COLORS = RNG.choice(["red", "green", "blue"], ROW_COUNT).tolist()
LABELS = np.where(VALUES + RNG.normal(0, 20, ROW_COUNT) > 0, "yes", "no").tolist()
RECORDS = [{"a": a, "color": color, "y": y} for a, color, y in zip(VALUES, COLORS, LABELS, strict=True)]
TEXTS = [f"a {'good' if record['y'] == 'yes' else 'dull'} {record['color']} film" for record in RECORDS]


def format_rows(template):
    """Return one line per record, formatted with `template`. Its fields are `a`, `color`, `y`, `index` and `day`."""
    lines = [template.format(**record, index=index, day=index % 12 + 1) for index, record in enumerate(RECORDS)]
    return "\n".join(lines) + "\n"


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def train_model(template="{a},{color},{y}", header="a,color,y", options=None):
    """Write train.csv with `header` and the row `template`, and return a run on it."""
    Path("train.csv").write_text(f"{header}\n{format_rows(template)}")
    return workbench.run(data="train.csv", set={"split.kind": "none", "model.C": 1} | (options or {}))


@pytest.fixture
def predict_chunked(monkeypatch):
    """Return a function that predicts in small chunks, and asserts that the result equals that of a single chunk."""

    def predict_and_compare(run, path, **arguments):
        expected = workbench.predict(run, path, **arguments)
        monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.001")
        monkeypatch.setattr(prediction_input, "_BATCH_ROWS", 70)
        monkeypatch.setenv("WORKBENCH_MAX_FILE_MB", "0")  # so that reading the entire file at once fails
        actual = workbench.predict(run, path, **arguments)
        assert_frame_equal(actual.table, expected.table, rel_tol=1e-12, abs_tol=1e-14)
        assert actual.notes == expected.notes
        assert actual.metrics == pytest.approx(expected.metrics)
        assert len(expected.table) >= ROW_COUNT
        return actual

    return predict_and_compare


VALID_CSV = "a,color,y\n" + format_rows("{a},{color},{y}")
ID_CSV = "id,a,color\n" + format_rows("r{index},{a},{color}")
RECORDS_WITH_IDS = [{"id": index, **record} for index, record in enumerate(RECORDS)]
CONTENT_BY_FILE_NAME = {
    "unseen-values.csv": VALID_CSV + "1,pink,YES\n2,red,maybe\n3,red,\n",
    "compressed.csv.gz": gzip.compress(VALID_CSV.encode()),
    "late-labels.csv": "a,color,y\n" + format_rows("{a},{color},") + "1,red,yes\n",
    "late-decimal.csv": "a;color\n" + format_rows("1.{index:03};{color}") + "1,5;red\n",
    "late-accent.csv": (ID_CSV + "Müller à côté très âgé,1,red\n").encode("cp1252"),
    "utf-16.csv": VALID_CSV.replace("\n", "\r\n").encode("utf-16"),
    "late-duplicate.csv": "name,a,color\n" + format_rows("n{index},{a},{color}") + "n0,1,red\n",
    "quoted.csv": "id,a,color\n" + format_rows('"one, ""{index}""\ntwo\nthree",{a},{color}'),
    "irregular.csv": "id,a,color\n" + format_rows(" r{index},{a},{color}") + '5" nail,1,red\n',
    "blank-rows.csv": "A title\n\na,color\n" + format_rows("{a},{color}\n,\n,"),
    "headerless.csv": format_rows("{a},,") + "1,red,\n",
    "stray-quotes.tsv": ID_CSV.replace(",", "\t") + '"open\t1\tred\nshut"\t2\tred\n',
    "late-key.jsonl": format_json_lines([*({"a": a} for a in VALUES), {"id": 7, "a": 1.5, "color": "red"}]),
    "late-type.jsonl": format_json_lines(RECORDS_WITH_IDS) + '{"id": "x"}',
}


@pytest.mark.parametrize("file_name", CONTENT_BY_FILE_NAME)
def test_chunked_prediction_matches_for_text_formats(file_name, write_file, predict_chunked):
    # In the first of these, 1.001 is parsed as 1001. In the others, `color` is empty in all but the last row.
    allow_drift = file_name in ("late-decimal.csv", "headerless.csv", "late-key.jsonl")
    predict_chunked(train_model(), write_file(file_name, CONTENT_BY_FILE_NAME[file_name]), allow_drift=allow_drift)


def test_sparse_rows_are_predicted_in_batches(write_file, monkeypatch):
    lines = [f"{index % 2} {1 + index % 2}:1 3:{index % 7}\n" for index in range(ROW_COUNT)]
    path = write_file("rows.svm", "".join(lines))
    run = workbench.run(data=path, model="naive-bayes", set={"split.kind": "none"})
    monkeypatch.setattr(prediction_input, "_BATCH_ROWS", 70)
    table = workbench.predict(run, path).table
    assert table.select("id", "predicted").rows() == [(str(index + 1), str(index % 2)) for index in range(ROW_COUNT)]


def test_chunked_prediction_matches_for_parquet(predict_chunked):
    pl.DataFrame(RECORDS).with_row_index("n").write_parquet("new.parquet", row_group_size=110)
    assert predict_chunked(train_model(), "new.parquet", keep="color").table["color"].to_list() == COLORS


def test_chunked_prediction_matches_for_document_lines(write_file, predict_chunked):
    pl.DataFrame({"text": TEXTS, "y": LABELS}).write_csv("train.csv")
    run = workbench.run(data="train.csv", set={"split.kind": "none", "data.text": "text"})
    table = predict_chunked(run, write_file("new.txt", "\n\n".join(TEXTS))).table
    assert table["predicted"][::2].to_list() == LABELS


def test_chunked_prediction_matches_for_multilabel(write_file, predict_chunked):
    run = train_model("{a},{color};{y}", "a,y", {"data.label_separator": ";"})
    path = write_file("new.csv", "a,y\n" + format_rows("{a},{color}") + "1,red;yes\n")
    assert "micro_f1" in predict_chunked(run, path).metrics


@pytest.mark.parametrize(
    ("date_template", "last_value"),
    [("{day}/03/2024", "25/03/2024"), ("4500{day}", "unknown\n1," * 400)],
    ids=["day first", "serial number"],
)
def test_chunked_prediction_matches_for_dates(date_template, last_value, write_file, predict_chunked):
    run = train_model("{a},2024-03-{day:02},{y}", "a,when,y", {"data.dates": "when"})
    content = "a,when\n" + format_rows("{a}," + date_template) + f"1,{last_value}\n1,45001\n"
    predict_chunked(run, write_file("new.csv", content))


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("n.csv", VALID_CSV + "1,red,no,more\n", "line 302 of n.csv has 4 fields"),
        ("n.csv", VALID_CSV + '1,"red,no\n' + format_rows("{a},{color},{y}"), "line 302 of n.csv has a quote"),
        ("n.csv", VALID_CSV + "four,red,no\n", "row 301 has 'four'"),
        ("n.jsonl", '{"a": 1, "color": "red"}\n' * ROW_COUNT + "{oops\n", "line 301 of n.jsonl"),
    ],
    ids=["fields", "quote", "number", "json"],
)
def test_error_in_last_chunk_reports_line_and_writes_no_output(
    file_name, content, message, write_file, run_cli, monkeypatch, tmp_path
):
    train_model()
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.001")
    result = run_cli("predict", "last", write_file(file_name, content), "--out", "out/labels.csv")
    assert result.exit_code == 2, result.stderr
    assert message in result.stderr
    assert not list(tmp_path.glob("out/*"))


def test_predict_command_writes_every_chunk(write_file, run_cli, monkeypatch):
    expected = workbench.predict(train_model(), write_file("n.csv", CONTENT_BY_FILE_NAME["unseen-values.csv"])).table
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.001")
    monkeypatch.setattr(prediction_metrics, "_MAX_SCORE_COUNT", 200)
    assert "on the first 200 of 301 rows" in run_cli("predict", "last", "n.csv", "--out", "labels.csv").stderr
    assert_frame_equal(pl.read_csv("labels.csv", schema=expected.schema), expected)
    assert run_cli("predict", "last", "n.csv").stdout == Path("labels.csv").read_text()


def test_peak_memory_is_independent_of_file_size(write_file, run_cli, monkeypatch):
    train_model()
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.2")
    peak_bytes = []
    for repeat_count in (1, 10, 60):  # the first iteration is a warm-up for imports
        write_file("n.csv", "a,color,note\n" + format_rows("{a},{color}," + "x" * 200) * repeat_count)
        tracemalloc.start()
        run_cli("predict", "last", "n.csv", "--out", "labels.csv")
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[2] < 1.3 * peak_bytes[1]
