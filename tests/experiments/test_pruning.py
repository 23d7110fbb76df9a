"""Disk usage and pruning of stored runs."""

import json
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from tables import make_gaussian_csv

import workbench
from workbench.cli import disk, main
from workbench.experiments.storage.history import compute_disk_usage


@pytest.fixture
def run_ids(home):
    """Store three runs that started 50, 40 and 0 days ago, and return their ids."""
    ids = []
    for seed, age_days in enumerate((50, 40, 0)):
        run = workbench.run(data=make_gaussian_csv(30), model="naive-bayes", set={"seed": seed})
        header_path = home / "runs" / run.id / "run.json"
        header = json.loads(header_path.read_text())
        header_path.write_text(json.dumps(header | {"started": time.time() - age_days * 86_400}))
        ids.append(run.id)
    return ids


def list_stored_ids():
    """Return the ids of the stored runs, oldest first."""
    return [run.id for run in reversed(workbench.history())]


@pytest.mark.usefixtures("run_ids")
def test_disk_usage_counts_hard_links_once(run_cli, home):
    size_by_inode = {path.stat().st_ino: path.stat().st_size for path in (home / "runs").rglob("*") if path.is_file()}
    total_bytes = sum(size_by_inode.values())
    assert compute_disk_usage(workbench.history()) == total_bytes
    assert f"3 runs, {total_bytes / 1e3:.0f} kB in total" in run_cli("runs", "list").stdout


def test_prune_requires_confirmation(run_ids, run_cli, monkeypatch):
    assert run_cli("runs", "prune").exit_code == 2
    assert list_stored_ids() == run_ids
    monkeypatch.setattr(disk, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
    for answer, expected_ids in (("\n", run_ids), ("y\n", run_ids[2:])):
        result = CliRunner().invoke(main, ["runs", "prune"], input=answer)
        assert "Permanently delete 2 runs" in result.stderr
        assert list_stored_ids() == expected_ids


def test_prune_keeps_named_recent_and_newest_runs(run_ids, run_cli):
    run_cli("runs", "name", run_ids[0], "baseline")
    assert run_cli("runs", "prune", "--older-than", "soon", "--yes").exit_code == 2
    for flags in (["--older-than", "6w"], ["--keep", "2"]):
        run_cli("runs", "prune", "--yes", *flags)
        assert list_stored_ids() == run_ids
    run_cli("runs", "prune", "--yes", "--keep", "1")
    assert list_stored_ids() == [run_ids[0], run_ids[2]]
    assert len(workbench.table(workbench.open_run("last"), "errors")) > 0
