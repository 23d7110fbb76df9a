"""Tests that exports never damage existing files, and that exported rows can be read again."""

import errno
from pathlib import Path

import polars as pl
import pytest
from tables import make_gaussian_csv

import workbench
from workbench.core.errors import WorkbenchError
from workbench.reporting.export import files

TEXT = "text,y\n" + "".join(f"the {'cat' if n % 2 else 'dog'} sat {n * 'z'},{n % 2}\n" for n in range(12))


@pytest.mark.parametrize("target", ["t.csv", "link.csv", "held.csv", "stop.csv", "e.toml", "new.csv"])
def test_predict_refuses_to_overwrite_input(target, write_file, run_cli):
    for name in ("t.csv", "held.csv", "new.csv"):
        write_file(name, TEXT)
    Path("link.csv").symlink_to("t.csv")
    write_file("stop.csv", "the")
    run_cli(
        "run", write_file("e.toml", 'data = { source = "t.csv", test = "held.csv" }\nfeatures.stopwords = "stop.csv"')
    )
    original_content = Path(target).read_text()
    result = run_cli("predict", "last", "new.csv", "--out", target)
    assert (result.exit_code, "is an input" in result.stderr, Path(target).read_text()) == (2, True, original_content)


def test_export_refuses_to_overwrite_topics_file_or_document(write_file, run_cli):
    tokens = write_file("tokens.dat", "".join(f".I {n}\n.W\nword{n % 2} more\n\n" for n in range(8)))
    topics = write_file("out/confusion.csv", "".join(f"{'AB'[n % 2]} {n} 1\n" for n in range(8)))
    assert run_cli("run", "--data", tokens, "--set", f"data.topics={topics}", "--out", "out").exit_code == 2
    assert run_cli("runs", "export", "last", "--out", "out").exit_code == 2
    assert (topics.read_text()[:5], [*topics.parent.iterdir()]) == ("A 0 1", [topics])
    for name in ("a/class_counts.csv", "a/2.txt", "b/1.txt", "b/2.txt"):
        write_file(f"docs/{name}", "some words")
    assert run_cli("data", "show", "docs", "--out", "docs/a").exit_code == 2
    source = write_file("1.all", "1 1:2\n0 2:1\n" * 5)
    assert (run_cli("data", "export", source, "--out", ".").exit_code, source.read_text()[:5]) == (2, "1 1:2")


def test_export_preserves_mode_and_follows_symlink(write_file):
    target_path = write_file("elsewhere/real.csv", "old")
    target_path.chmod(0o640)
    Path("metrics.csv").symlink_to(target_path)
    workbench.export(workbench.run(data="lung"), ".", ["metrics"])
    assert (Path("metrics.csv").is_symlink(), target_path.stat().st_mode & 0o777, target_path.read_text()[:3]) == (
        True,
        0o640,
        "fit",
    )


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left"), WorkbenchError("a view failed")], ids=["disk", "view"]
)
def test_failed_export_preserves_earlier_export(error, monkeypatch):
    workbench.export(workbench.run(data="iris"), "out")
    original_content = {path: path.read_bytes() for path in Path("out").iterdir()}
    write_csv = files.write_csv

    def write_csv_or_fail(frame, path):
        if "precision" in frame.columns and "support" in frame.columns:
            raise error
        write_csv(frame, path)

    monkeypatch.setattr(files, "write_csv", write_csv_or_fail)
    with pytest.raises(type(error)):
        workbench.export(workbench.run(data="wine"), "out")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == original_content


def test_export_writes_large_tables_only_when_named(monkeypatch, run_cli):
    monkeypatch.setattr(files, "_MAX_DEFAULT_MEGABYTES", 0.3)
    result = run_cli("run", "--data", "digits", "--model", "naive-bayes", "--out", "out")
    assert [Path(f"out/{name}.csv").exists() for name in ("metrics", "roc", "predictions")] == [True, False, False]
    assert "--tables roc" in result.stderr
    run_cli("runs", "export", "last", "--tables", "roc", "--out", "out")
    assert Path("out/roc.csv").exists()


def test_exported_rows_round_trip():
    signs = ["+", "-", "=a", "'+", "@b", "'quoted'"]
    pl.DataFrame({"-sign": signs * 5, "y": ["+", "-"] * 15}).write_parquet(data := "t.parquet")
    run, survey = workbench.run(data=data, set={"split.kind": "none"}), workbench.survey(data)
    (rows,) = workbench.export(survey, "out", ["rows"])
    assert workbench.table(workbench.survey(rows, set={"data.label": "y"}), "rows").equals(
        workbench.table(survey, "rows")
    )
    prediction = workbench.predict(run, rows)
    assert ("unfamiliar" in prediction.table.columns, prediction.table["predicted"].to_list()) == (
        False,
        ["+", "-"] * 15,
    )


def test_rows_export_includes_every_column_of_wide_table():
    data = make_gaussian_csv(20, n_features=250)
    (rows,) = workbench.export(workbench.survey(data), "out", ["rows"])
    assert pl.read_csv(rows).drop("id", "y").equals(pl.read_csv(data).drop("y"))


def test_api_expands_tilde_in_paths(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    run = workbench.run(data="iris", model="majority")
    assert (tmp_path / "user/tables/metrics.csv") in workbench.export(run, "~/tables", "metrics")
    workbench.export(run, "~/iris.model", form="model")
    rows = workbench.table(workbench.survey("iris"), "rows")
    assert len(workbench.predict("~/iris.model", rows).table) == 150
