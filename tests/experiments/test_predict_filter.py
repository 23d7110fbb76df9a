"""`workbench predict` as a Unix filter: standard input, the summary, exit statuses and the copied columns."""

import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import workbench
from workbench.cli import main
from workbench.cli.output import display_progress
from workbench.core.progress import Progress
from workbench.datasets import prediction_input
from workbench.datasets.readers import csv

COMMAND = [sys.executable, "-m", "workbench", "predict", "bookings.model"]
FORMULAS = ["=1+1", "'=2+2", "+44 20 7946", "@home", "- a list", "007"]


def generate_bookings(row_count, seed):
    rng = np.random.default_rng(seed)
    prices = rng.normal(100, 20, row_count).round(2)
    columns = {
        "booking_id": [f"b{seed}-{index}" for index in range(row_count)],
        "price": prices,
        "room": rng.choice(["single", "double"], row_count),
        "label": np.where(prices + rng.normal(0, 10, row_count) > 100, "yes", "no"),
    }
    return pl.DataFrame(columns)


def invoke_predict(*arguments, stdin=None, model="bookings.model"):
    return CliRunner().invoke(main, ["predict", model, *arguments], input=stdin, catch_exceptions=False)


def read_output(result):
    assert result.exit_code == 0, result.stderr
    return pl.read_csv(result.stdout_bytes, infer_schema=False)


def serialize_frame(frame, method_name, **options):
    buffer = io.BytesIO()
    getattr(frame, method_name)(buffer, **options)
    return buffer.getvalue()


@pytest.fixture
def new_rows():
    """Write bookings.model and new.csv, and return the rows of new.csv."""
    generate_bookings(300, seed=0).write_csv("train.csv")
    run = workbench.run(data="train.csv", model="logistic", set={"split.kind": "holdout", "model.C": 1})
    workbench.export(run, "bookings.model", form="model")
    frame = generate_bookings(60, seed=1)
    frame.write_csv("new.csv")
    return frame


@pytest.mark.parametrize(
    "serialize",
    [
        pytest.param(lambda frame: serialize_frame(frame, "write_csv"), id="csv"),
        pytest.param(lambda frame: serialize_frame(frame, "write_csv", separator="\t"), id="tsv"),
        pytest.param(lambda frame: gzip.compress(serialize_frame(frame, "write_csv")), id="gzip"),
        pytest.param(lambda frame: serialize_frame(frame, "write_ndjson"), id="jsonl"),
        pytest.param(lambda frame: serialize_frame(frame, "write_json"), id="json"),
        pytest.param(lambda frame: serialize_frame(frame, "write_parquet"), id="parquet"),
    ],
)
def test_predict_detects_format_of_standard_input(serialize, new_rows):
    assert read_output(invoke_predict("-", stdin=serialize(new_rows))).equals(read_output(invoke_predict("new.csv")))


@pytest.mark.usefixtures("new_rows")
def test_predict_reads_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[Path("new.csv").read_bytes()], daemon=True).start()
    assert invoke_predict("pipe").stdout == invoke_predict("new.csv").stdout != ""


def test_text_model_reads_lines_but_rejects_renamed_column():
    texts = ["a great film", "a dull film", "great acting", "dull acting"] * 5
    workbench.run(data=texts, label=["good", "bad"] * 10, model="naive-bayes", set={"split.kind": "none"})
    for stdin in ("great, great plot\ndull plot\n", "id,text\n1,great plot\n2,dull plot\n"):
        assert read_output(invoke_predict("-", stdin=stdin, model="last"))["predicted"].to_list() == ["good", "bad"]
    assert invoke_predict("-", stdin="id,body\n1,great plot\n2,dull plot\n", model="last").exit_code == 2


@pytest.mark.usefixtures("new_rows")
@pytest.mark.parametrize("stdin", ["", "booking_id,price,room\n"], ids=["empty", "header only"])
def test_predict_rejects_standard_input_without_rows(stdin):
    result = invoke_predict("-", stdin=stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "has no rows" in result.stderr


def test_predict_removes_temporary_files(new_rows, tmp_path, monkeypatch):
    scratch_directory = tmp_path / "scratch"
    scratch_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch_directory))
    exit_codes = [invoke_predict("-", stdin=stdin).exit_code for stdin in (new_rows.write_csv(), "a,b\n1,2\n")]
    assert (exit_codes, list(scratch_directory.iterdir())) == ([0, 2], [])


@pytest.mark.usefixtures("new_rows")
def test_summary_has_rows_metrics_and_drift():
    labels = read_output(invoke_predict("new.csv", "--summary", "summary.json"))
    summary = json.loads(Path("summary.json").read_text())
    assert list(summary) == ["rows", "metrics", "drift"]
    assert summary["rows"] == 60
    assert summary["metrics"]["accuracy"] == pytest.approx((labels["actual"] == labels["predicted"]).mean())
    assert {tuple(entry) for entry in summary["drift"]} == {("column", "distance", "status")}
    assert {entry["column"]: entry["status"] for entry in summary["drift"]}["price"] == "ok"


@pytest.mark.parametrize("flags", [[], ["--out", "labels.csv"], ["--out", "labels.parquet"]])
def test_broken_column_writes_summary_but_no_labels(flags, new_rows):
    stdin = new_rows.with_columns(pl.col("price") * 100).drop("label").write_csv()
    result = invoke_predict("-", "--summary", "summary.json", *flags, stdin=stdin)
    summary = json.loads(Path("summary.json").read_text())
    assert (result.exit_code, result.stdout, list(Path().glob("labels.*"))) == (3, "", [])
    assert (summary["rows"], summary["metrics"]) == (60, {})
    assert [entry["column"] for entry in summary["drift"] if entry["status"] == "broken"] == ["price"]


@pytest.mark.usefixtures("new_rows")
@pytest.mark.parametrize("summary_name", ["-", "labels.csv", "new.csv", "bookings.model"])
def test_summary_cannot_replace_input_or_labels(summary_name):
    result = invoke_predict("new.csv", "--out", "labels.csv", "--summary", summary_name)
    assert (result.exit_code, Path("labels.csv").exists()) == (2, False)


@pytest.mark.usefixtures("new_rows")
def test_closed_pipe_exits_quietly():
    generate_bookings(20_000, seed=2).write_csv("long.csv")
    with subprocess.Popen([*COMMAND, "long.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id,")
        process.stdout.close()
        messages = process.stderr.read().lower()
    assert process.returncode == 141
    assert b"pipe" not in messages and b"error" not in messages


def test_progress_bar_is_drawn_on_terminal(monkeypatch):
    primary, secondary = os.openpty()
    output = b""
    with os.fdopen(secondary, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        with display_progress() as progress:
            progress.report_stage("predicting", 0.25)
            while b"predicting" not in output:
                output += os.read(primary, 4096)
    os.close(primary)
    assert b"[#####---------------]  25% predicting" in output


@pytest.mark.parametrize("chunk_megabytes", ["0.0005", "4"])
@pytest.mark.usefixtures("new_rows")
def test_predict_reports_increasing_progress(chunk_megabytes, monkeypatch):
    fractions = []

    class RecordingProgress(Progress):
        def report_stage(self, stage, fraction_done=None):
            if stage.startswith("predicting"):
                fractions.append(fraction_done)

    generate_bookings(2_000, seed=2).write_csv("long.csv")
    monkeypatch.setenv("WORKBENCH_PIECE_MB", chunk_megabytes)
    monkeypatch.setattr(prediction_input, "_BATCH_ROWS", 100)
    workbench.predict("bookings.model", "long.csv", progress=RecordingProgress())
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.1 and 0.9 < fractions[-1] <= 1


@pytest.mark.usefixtures("new_rows")
@pytest.mark.parametrize(
    ("flags", "expected_columns"),
    [([], ["id", "actual"]), (["--keep", "room;booking_id;room"], ["booking_id", "room", "actual"])],
)
def test_id_is_written_once(flags, expected_columns, new_rows):
    labels = read_output(invoke_predict("new.csv", *flags))
    assert labels.columns[: len(expected_columns)] == expected_columns
    assert labels.to_series().to_list() == new_rows["booking_id"].to_list()


@pytest.mark.usefixtures("new_rows")
def test_explain_quotes_values_of_standard_input():
    labels = read_output(invoke_predict("-", "--explain", "2", stdin="price,room\n150.50,single\n"))
    assert (labels.columns[-2:], labels["reason_1"].item()) == (["reason_1", "reason_2"], "price = 150.50")


@pytest.mark.usefixtures("new_rows")
@pytest.mark.parametrize("reason_count", ["-1", "101"])
def test_explain_rejects_count_out_of_range(reason_count):
    result = invoke_predict("new.csv", "--explain", reason_count)
    assert (result.exit_code, "from 0 to 100" in result.stderr) == (2, True)


@pytest.mark.usefixtures("new_rows")
@pytest.mark.parametrize(("flags", "threshold"), [([], 0.1), (["--threshold", "0.9"], 0.9)])
def test_stored_rule_applies_unless_overridden(flags, threshold):
    workbench.run(data="train.csv", model="logistic", set={"split.kind": "holdout", "decision.threshold": 0.1})
    result = invoke_predict("new.csv", *flags, model="last")
    labels = read_output(result)
    assert (labels["predicted"] == "yes").to_list() == (labels["p_yes"].cast(float) >= threshold).to_list()
    assert ("the run's 95% interval" in result.stderr) == (not flags)


@pytest.mark.usefixtures("new_rows")
def test_stored_reject_rule_gives_metrics_of_run():
    options = {"data.test": "new.csv", "decision.max_error": 0.1}
    run = workbench.run(data="train.csv", model="logistic", set=options)
    metrics = workbench.predict(run, "new.csv").metrics
    assert metrics["rejection_rate"] > 0
    assert metrics["accuracy"] == pytest.approx(workbench.table(run, "metrics")["accuracy"].item())


def test_verbatim_retains_text_that_csv_escapes(new_rows):
    new_rows.head(len(FORMULAS)).with_columns(note=pl.Series(FORMULAS), booking_id=pl.Series(FORMULAS)).write_csv(
        "n.csv"
    )
    escaped = read_output(invoke_predict("n.csv", "--keep", "note"))
    assert escaped["note"].to_list() == ["'=1+1", "'=2+2", "'+44 20 7946", "'@home", "'- a list", "007"]
    invoke_predict("n.csv", "--keep", "note", "--out", "labels.jsonl")
    tables = [
        read_output(invoke_predict("n.csv", "--keep", "note", "--verbatim")),
        pl.read_ndjson("labels.jsonl"),
        workbench.predict("bookings.model", "n.csv", keep="note", verbatim=True).table,
    ]
    for table in tables:
        assert table["note"].to_list() == table["id"].to_list() == FORMULAS


def test_verbatim_does_not_change_predictions():
    frame = pl.DataFrame({"sign": ["'+", "'-"] * 15, "y": ["'+", "'-"] * 15})
    frame.write_csv("signs.csv")
    run = workbench.run(data="signs.csv", set={"split.kind": "none"})
    table = workbench.predict(run, "signs.csv", verbatim=True).table
    assert table["predicted"].to_list() == table["actual"].to_list() == ["+", "-"] * 15


@pytest.mark.usefixtures("new_rows")
def test_long_csv_is_parsed_about_once(monkeypatch):
    parsed_row_counts = []
    parse_with_polars = csv._parse_with_polars

    def record_parsing(*arguments):
        frame = parse_with_polars(*arguments)
        parsed_row_counts.append(len(frame))
        return frame

    generate_bookings(60_000, seed=2).drop("label").write_csv("long.csv")
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.1")
    monkeypatch.setattr(csv, "_parse_with_polars", record_parsing)
    workbench.predict("bookings.model", "long.csv")
    assert 60_000 <= sum(parsed_row_counts) < 90_000


@pytest.mark.usefixtures("new_rows")
def test_peak_memory_is_independent_of_stream_length(monkeypatch):
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.2")
    peak_bytes = []
    for row_count in (100, 8_000, 40_000):  # the first iteration is a warm-up for imports
        generate_bookings(row_count, seed=2).drop("label").with_columns(note=pl.lit("x" * 300)).write_csv("long.csv")
        with Path("long.csv").open("rb") as stdin:
            tracemalloc.start()
            assert invoke_predict("-", "--out", "labels.csv", stdin=stdin).exit_code == 0
            peak_bytes.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peak_bytes[2] < 1.3 * peak_bytes[1]
