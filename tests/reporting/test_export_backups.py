"""No export destroys content that workbench did not write."""

import os
from pathlib import Path

import pytest
from tables import make_gaussian_csv

import workbench
from workbench.reporting.export.safe_write import write_files


def export_text(text, name="table.csv"):
    return write_files(Path("out"), {name: lambda path: path.write_text(text)}, ())


def list_backups(directory="out"):
    return {str(path.relative_to(directory)): path.read_text() for path in Path(directory).glob("earlier-*/*")}


def test_run_out_backs_up_user_files(run_cli, write_file):
    names = ["experiment.toml", "predictions.csv", "summary.csv"]
    for name in names:
        write_file(f"out/{name}", f"my {name}")
    result = run_cli("run", "--data", make_gaussian_csv(40), "--model", "naive-bayes", "--out", "out")
    assert result.exit_code == 0
    assert "a copy is in out/earlier-1" in result.stderr
    assert list_backups() == {f"earlier-1/{name}": f"my {name}" for name in names}


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["predict", "last", "t.csv", "--out", "out/labels.csv"], "labels.csv"),
        (["runs", "export", "last", "--as", "model", "--out", "out/t.model"], "t.model"),
        (["runs", "export", "last", "--as", "script", "--out", "out"], "script.py"),
        (["data", "show", "t.csv", "--out", "out"], "class_counts.csv"),
        (["data", "export", "t.csv", "--out", "out"], "dictionary.csv"),
    ],
)
def test_command_backs_up_user_file_only_once(arguments, name, run_cli, write_file):
    workbench.run(data=make_gaussian_csv(40), model="naive-bayes")
    write_file(f"out/{name}", "mine")
    assert [run_cli(*arguments).exit_code, run_cli(*arguments).exit_code] == [0, 0]
    assert list_backups() == {f"earlier-1/{name}": "mine"}


def test_write_files_replaces_unmodified_export_without_backup():
    (path,) = export_text("first")
    os.utime(path, (0, 0))
    assert export_text("second").notes == ()
    assert (path.read_text(), list_backups()) == ("second", {})


def test_write_files_detects_edit_with_same_size_and_mtime():
    (path,) = export_text("first")
    status = path.stat()
    path.write_text("FIRST")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    export_text("second")
    assert list_backups() == {"earlier-1/table.csv": "FIRST"}


def test_write_files_keeps_every_backup(write_file):
    for text in ("one", "two"):
        write_file("out/table.csv", text)
        export_text("export")
    assert list_backups() == {"earlier-1/table.csv": "one", "earlier-2/table.csv": "two"}


def test_write_files_backs_up_symlink_target(write_file):
    target = write_file("elsewhere.csv", "mine")
    Path("out").mkdir()
    Path("out/table.csv").symlink_to(target)
    export_text("export")
    assert (target.read_text(), list_backups()) == ("export", {"earlier-1/table.csv": "mine"})


def test_write_files_backs_up_file_created_during_export(write_file):
    def write_slowly(path):
        write_file("out/table.csv", "mine")
        path.write_text("export")

    write_files(Path("out"), {"table.csv": write_slowly}, ())
    assert list_backups() == {"earlier-1/table.csv": "mine"}


def test_write_files_backs_up_when_manifest_is_corrupt(home):
    export_text("first")
    (manifest,) = (home / "exports").iterdir()
    manifest.write_text("[1]")
    export_text("second")
    assert list_backups() == {"earlier-1/table.csv": "first"}
