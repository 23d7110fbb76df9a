"""Removal of the data that deleted runs and killed processes leave on disk."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import workbench
from workbench.core.system import temporary
from workbench.core.system.disk_cache import list_cache_entries
from workbench.core.system.staging import stage_file
from workbench.reporting.export.safe_write import write_files

DOCUMENTS_CSV = "text,y\n" + "".join(
    f"the zanzibar {('cat', 'dog')[index % 2]} sat on mat {index * 'z'},{index % 2}\n" for index in range(40)
)
KILLED_EXPORT_SCRIPT = """
import os, pathlib, signal
from workbench.reporting.export.safe_write import write_files
write_files(pathlib.Path("out"), {"a.csv": lambda path: os.kill(os.getpid(), signal.SIGKILL)}, ())
"""


def run_killed_export():
    """Run an export that kills its own process, and return the temporary file that it leaves."""
    assert subprocess.run([sys.executable, "-c", KILLED_EXPORT_SCRIPT], check=False).returncode == -signal.SIGKILL
    (orphaned_file,) = Path("out").iterdir()
    return orphaned_file


@pytest.mark.parametrize("arguments", [("delete", "last"), ("prune", "--keep", "0", "--yes")])
def test_run_deletion_removes_cached_words(arguments, run_cli, write_file, home):
    workbench.run(data=write_file("texts.csv", DOCUMENTS_CSV + f"{arguments[0]} it,1\n"), model="naive-bayes")
    assert any(b"zanzibar" in path.read_bytes() for path in (home / "cache").glob("*.npz"))
    write_file("home/cache/.killed.part", "zanzibar")
    assert run_cli("runs", *arguments).exit_code == 0
    assert [path for path in home.rglob("*") if path.is_file() and b"zanzibar" in path.read_bytes()] == []


def test_run_deletion_keeps_cache_of_remaining_run(run_cli, write_file):
    workbench.run(data=write_file("retained.csv", DOCUMENTS_CSV + "retained,1\n"), model="naive-bayes")
    retained_entries = set(list_cache_entries())
    workbench.run(data=write_file("deleted.csv", DOCUMENTS_CSV + "deleted,1\n"), model="naive-bayes")
    assert set(list_cache_entries()) > retained_entries != set()
    run_cli("runs", "delete", "last")
    assert set(list_cache_entries()) == retained_entries


def test_prune_removes_partly_deleted_run(run_cli, home):
    run = workbench.run(data="iris", model="majority")
    (home / "runs" / run.id).rename(home / "runs" / f".{run.id}")
    run_cli("runs", "prune")
    assert list((home / "runs").iterdir()) == []


def test_prune_keeps_run_that_is_starting(run_cli, write_file):
    lock = write_file("home/runs/.20270101-120000-abcdef/lock", "")
    run_cli("runs", "prune")
    assert lock.exists()


def test_prune_removes_file_of_killed_export(run_cli, home):
    orphaned_file = run_killed_export()
    run_cli("runs", "prune")
    assert (orphaned_file.exists(), list((home / "staging").iterdir())) == (False, [])


def test_export_removes_file_of_killed_export(monkeypatch, tmp_path):
    run_killed_export()
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "other-home"))
    written_paths = write_files(Path("out"), {"b.csv": Path.touch}, ())
    assert list(Path("out").iterdir()) == written_paths


def test_export_keeps_active_temporary_and_hidden_user_files(write_file):
    user_file = write_file("out/.1a2b3c4d.csv", "mine")
    os.utime(user_file, (0, 0))
    with stage_file(Path("out"), ".csv", 0o600) as active_file:
        write_files(Path("out"), {"b.csv": Path.touch}, ())
        assert active_file.exists()
    assert user_file.exists()


def test_temporary_file_of_other_host_expires_by_file_system_clock(write_file, monkeypatch):
    path = write_file("out/.workbench-00000000-1-00000000.part.csv", "rows")
    mtime = path.stat().st_mtime
    with monkeypatch.context() as patch:
        patch.setattr(temporary.time, "time", lambda: mtime + 10 * 86_400)
        assert not temporary.is_abandoned(path)
    os.utime(path, (0, mtime - 2 * 86_400))
    assert temporary.is_abandoned(path)
