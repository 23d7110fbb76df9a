"""The output destinations and formats of `workbench predict`."""

import io
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import workbench

READERS = {
    "csv": pl.read_csv,
    "tsv": partial(pl.read_csv, separator="\t"),
    "jsonl": pl.read_ndjson,
    "parquet": pl.read_parquet,
}


@pytest.fixture
def expected_table(monkeypatch):
    """Train a model, and return the predictions for new.csv, whose last chunk adds the column `unfamiliar`."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=400).round(4)
    colors = [*rng.choice(["red", "blue"], 399), "pink"]
    frame = pl.DataFrame({"a": values, "color": colors, "y": np.where(values > 0, "yes", "no")})
    frame.head(100).write_csv("train.csv")
    frame.tail(300).write_csv("new.csv")
    monkeypatch.setenv("WORKBENCH_PIECE_MB", "0.001")
    return workbench.predict(workbench.run(data="train.csv", set={"split.kind": "none"}), "new.csv").table


@pytest.mark.parametrize("flags", [[], ["--out", "-"]])
def test_predict_command_prints_every_row_as_csv(flags, expected_table, run_cli):
    result = run_cli("predict", "last", "new.csv", *flags)
    assert_frame_equal(pl.read_csv(io.StringIO(result.stdout), schema=expected_table.schema), expected_table)
    assert "accuracy" in result.stderr
    assert not Path("-").exists()


@pytest.mark.usefixtures("expected_table")
def test_predict_command_previews_rows_on_terminal():
    primary, secondary = os.openpty()
    command = [sys.executable, "-m", "workbench", "predict", "last", "new.csv"]
    with subprocess.Popen(command, stdout=secondary, stderr=subprocess.PIPE) as process:
        os.close(secondary)
        with suppress(OSError):  # Linux raises EIO once the process has closed the terminal
            while os.read(primary, 4096):
                pass
        os.close(primary)
        assert b"the first 120 of 300 rows" in process.stderr.read()


@pytest.mark.parametrize("extension", READERS)
def test_predict_command_follows_output_extension(extension, expected_table, run_cli):
    run_cli("predict", "last", "new.csv", "--out", f"labels.{extension}")
    assert_frame_equal(READERS[extension](f"labels.{extension}").cast(expected_table.schema), expected_table)


@pytest.mark.usefixtures("expected_table")
@pytest.mark.parametrize("name", ["labels.xlsx", "labels.json", "labels.csv.gz"])
def test_predict_command_rejects_unsupported_extension(name, run_cli):
    result = run_cli("predict", "last", "new.csv", "--out", name)
    assert result.exit_code == 2
    assert ".csv, .tsv, .jsonl or .parquet" in result.stderr
    assert not Path(name).exists()


@pytest.mark.usefixtures("expected_table")
def test_predict_command_accepts_repeated_keep(run_cli):
    result = run_cli("predict", "last", "new.csv", "--keep", "a", "--keep", "color")
    assert result.stdout.startswith("id,a,color,")


@pytest.mark.usefixtures("expected_table")
@pytest.mark.parametrize("empty_row", [",", ""], ids=["empty cells", "blank line"])
def test_predict_keeps_row_numbers_after_empty_row(empty_row, write_file):
    path = write_file("blank-rows.csv", "a,color\n" + f"1.5,red\n{empty_row}\n-2.5,blue\n" * 100)
    expected_ids = [str(number) for number in range(1, 301) if number % 3 != 2]
    assert workbench.predict("last", path).table["id"].to_list() == expected_ids
