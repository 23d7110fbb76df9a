"""Storage, reuse, resumption and migration of runs."""

import errno
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables import make_gaussian_csv
from test_runner import SWEEP, inject_before_fit

import workbench
from workbench.core.serialization import Stored
from workbench.core.system.disk_cache import list_cache_entries
from workbench.core.system.versions import get_versions
from workbench.experiments.storage import codec
from workbench.experiments.storage.history import find_run
from workbench.models import get_model_registry
from workbench.reporting.views.registry import build_views, iter_tables

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
TRAINING_CSV = "a,b,y\n" + "".join(f"{index % 7},{index % 3},{'pq'[index % 7 > 3]}\n" for index in range(40))
CASES_TOML = """
seed = 3
data = { source = "it's.csv" }
[[case]]
label = "a 'line'"
model = { name = "logistic", C = ["", 0.1] }
[[case]]
model = { name = "naive-bayes" }
"""
SWEEP_TOML = """
data = { source = "it's.csv" }
model = { C = [0.1, 1e6] }
"""


def assert_tables_equal(first_run, second_run):
    first_tables = dict(iter_tables(first_run))
    second_tables = dict(iter_tables(second_run))
    assert first_tables.keys() == second_tables.keys()
    for name, table in first_tables.items():
        assert_frame_equal(table, second_tables[name], check_exact=True)


def update_header(header_path, **changes):
    """Overwrite the entries `changes` in the run.json at `header_path`."""
    header = json.loads(header_path.read_text())
    header_path.write_text(json.dumps(header | changes))


@pytest.mark.usefixtures("course_data")
@pytest.mark.parametrize("recipe", ["lung-diagnosis", "tree-impurity"])
def test_open_run_restores_every_table_without_refitting(recipe, monkeypatch):
    original_run = workbench.run(recipe)
    for model_class in get_model_registry().values():
        monkeypatch.delattr(model_class, "fit")
    assert_tables_equal(original_run, workbench.open_run("last"))


def test_extended_sweep_reuses_stored_fits():
    workbench.run(data="iris", sweep={"model.C": [1, 10]})
    extended_run = workbench.run(data="iris", sweep={"model.C": [0.1, 1, 10]})
    assert (extended_run.reused, extended_run.planned) == (10, 15)
    assert workbench.table(extended_run, "metrics")["model.C"].to_list() == [0.1] * 5 + [1] * 5 + [10] * 5
    assert workbench.run(data="iris", fresh=True).reused == 0


def test_reused_fit_persists_after_original_run_is_deleted():
    first_run = workbench.run(data="iris")
    second_run = workbench.run(data="iris")
    find_run(first_run.id).delete()
    assert_tables_equal(second_run, workbench.open_run(second_run.id))


def test_reuse_is_invalidated_by_changed_data_stop_words_or_code(write_file, monkeypatch):
    rows = [f"the {'cat' if index % 2 else 'dog'} sat on mat{'s' * index},{index % 2}\n" for index in range(12)]
    documents_csv = "text,y\n" + "".join(rows)
    arguments = {
        "data": write_file("t.csv", documents_csv),
        "set": {"features.stopwords": write_file("stop.txt", "the")},
    }
    assert workbench.run(**arguments).reused == 0
    assert workbench.run(**arguments).reused == 5
    write_file("t.csv", documents_csv.replace("cat", "cow"))
    assert workbench.run(**arguments).reused == 0
    write_file("stop.txt", "cow")
    assert workbench.run(**arguments).reused == 0
    monkeypatch.setattr("workbench.experiments.runner.task.get_versions", lambda: {"code": "another"})
    assert workbench.run(**arguments).reused == 0


@pytest.mark.parametrize("model_name", ["logistic", "linear-svm"])
def test_resumed_regularization_path_equals_uninterrupted_path(model_name, monkeypatch):
    experiment = workbench.configure(data="reuters-demo", model=model_name, sweep={"model.C": [0.1, 1, 10, 100]})
    execution = workbench.Execution(experiment)
    model_class = get_model_registry()[model_name]
    original_fit = model_class.fit

    def cancel_and_fit(model, *args):
        if model.C == 10:
            execution.cancel()
        return original_fit(model, *args)

    with monkeypatch.context() as patch:
        patch.setattr(model_class, "fit", cancel_and_fit)
        assert len(execution.run().finished) == 2
    assert_tables_equal(workbench.resume("last"), workbench.run(experiment, fresh=True))


def test_resume_rejects_changed_data_and_keeps_stored_fits(write_file, monkeypatch):
    execution = workbench.Execution(workbench.configure(**SWEEP | {"data": write_file("t.csv", TRAINING_CSV)}))
    inject_before_fit(monkeypatch, 10, execution.cancel)
    execution.run()
    write_file("t.csv", TRAINING_CSV + "1,1,p\n")
    with pytest.raises(workbench.InputError, match="has changed"):
        workbench.resume("last")
    stored_run = workbench.open_run("last")
    assert (len(stored_run.finished), stored_run.planned, stored_run.swept_keys) == (2, 4, ("model.C",))


def test_run_directory_is_private_and_contains_no_pickle(home, write_file):
    workbench.run(data=write_file("t.csv", TRAINING_CSV))
    paths = list((home / "runs").rglob("*"))
    assert all(path.stat().st_mode & 0o077 == 0 for path in paths)
    assert {path.suffix for path in paths if path.is_file()} == {".json", ".toml", ".npz"}
    for path in home.rglob("*.npz"):
        with np.load(path, allow_pickle=False) as members:
            assert all(members[name].dtype != object for name in members)


def test_list_command_reports_and_keeps_corrupt_and_newer_runs(home, run_cli):
    valid_id, corrupt_id, newer_id = (workbench.run(data="lung").id for _ in range(3))
    (home / "runs" / corrupt_id / "run.json").write_text("{")
    (home / "runs" / newer_id / "run.json").write_text(json.dumps({"format": 99}))
    result = run_cli("runs", "list")
    assert valid_id in result.stdout
    assert f"{corrupt_id} is corrupt" in result.stderr
    assert f"{newer_id} was stored by a newer workbench" in result.stderr
    assert workbench.open_run("last").id == valid_id
    assert len(list((home / "runs").iterdir())) == 3


def test_corrupt_fit_is_reported_and_recomputed_on_resume(home):
    original_run = workbench.run(data="iris")
    next((home / "runs" / original_run.id / "fits").glob("2-*")).write_bytes(b"PK")
    assert any("Fit 2 is skipped" in message for message in workbench.warnings(workbench.open_run()))
    workbench.resume()
    assert_tables_equal(original_run, workbench.open_run())


def test_run_command_exports_results_when_home_disk_is_full(monkeypatch, run_cli, tmp_path):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(codec, "open_private_file", raise_disk_full)
    result = run_cli("run", "--data", "iris", "--out", "output")
    assert result.exit_code == 0
    assert (tmp_path / "output" / "metrics.csv").exists()
    assert "is not being stored" in result.stderr
    assert "No space left" in result.stderr


def test_run_returns_results_when_home_is_not_writable(monkeypatch, write_file):
    monkeypatch.setenv("WORKBENCH_HOME", str(write_file("a-file", "") / "home"))
    run = workbench.run(data="reuters-demo")
    assert len(run.finished) == 1
    assert any("is not being stored" in message for message in workbench.warnings(run))


def test_invalid_run_is_not_stored():
    with pytest.raises(workbench.InputError):
        workbench.run(data="iris", model="bayes-optimal")
    assert workbench.history() == []


def test_runs_commands_find_run_by_name_query_and_id_suffix(run_cli):
    wine_id = workbench.run(data="wine").id
    run_cli("runs", "name", "last", "first try")
    workbench.run(data="iris")
    assert [run.id for run in workbench.history("TRY wine")] == [wine_id]
    assert "logistic" in run_cli("runs", "show", "first try").stdout
    assert run_cli("runs", "delete", wine_id[-6:]).exit_code == 0
    assert run_cli("runs", "show", wine_id).exit_code == 2


def test_disk_cache_evicts_above_size_limit_and_can_be_cleared(monkeypatch, run_cli):
    assert workbench.survey("reuters-demo", set={"data.size": 301}).vocabularies
    ((first_entry, size_bytes),) = list_cache_entries().items()
    monkeypatch.setenv("WORKBENCH_CACHE_MB", str(1.5 * size_bytes / 1e6))
    assert workbench.survey("reuters-demo", set={"data.size": 302}).vocabularies
    assert len(list_cache_entries()) == 1
    assert not first_entry.exists()
    run_cli("cache", "clear")
    assert list_cache_entries() == {}


@pytest.mark.parametrize("toml", [CASES_TOML, SWEEP_TOML], ids=["cases", "flags"])
def test_exported_toml_command_and_script_reproduce_predictions(toml, write_file, run_cli, tmp_path, monkeypatch):
    write_file("it's.csv", TRAINING_CSV)
    expected = workbench.table(workbench.run(write_file("e.toml", toml)), "predictions")
    run_cli("runs", "export", "last", "--out", "exported")
    exported_command = (tmp_path / "exported" / "command.sh").read_text().strip()
    assert "\n" not in exported_command
    commands = [f"{exported_command} --out results", "python script.py", "workbench run experiment.toml --out results"]
    for index, command in enumerate(commands):
        monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / str(index)))
        shell_line = f"PATH={Path(sys.executable).parent}:$PATH; {command}"
        subprocess.run(shell_line, shell=True, check=True, cwd="exported", capture_output=True)
        actual = pl.read_csv("exported/results/predictions.csv", schema=expected.schema)
        assert_frame_equal(actual, expected, check_exact=True)
        shutil.rmtree("exported/results")


@pytest.mark.parametrize("directory", sorted(STORED_DIRECTORY.glob("format-*")), ids=lambda path: path.name)
def test_open_run_loads_every_stored_format(directory, home):
    shutil.copytree(directory / "run", home / "runs" / "old")
    run = workbench.open_run("old")
    assert (run.status, len(run.finished)) == ("done", run.planned)
    expected = pl.read_csv(directory / "metrics.csv", columns=["fit", "model", "auc", "accuracy"])
    assert_frame_equal(workbench.table(run, "metrics").select(expected.columns), expected)
    assert len(workbench.from_toml(run.experiment).cases) > 1
    for view in build_views(run).values():
        assert all(page.build_blocks() for page in view.build_pages(run))
    for fit in run.finished:
        pipeline = fit.evaluation.pipeline
        test_columns = run.load_dataset(fit).take_columns(fit.evaluation.test_set.row_indices)
        X_test = pipeline.encoder.transform(test_columns)
        assert pipeline.decision_function(X_test) == pytest.approx(fit.evaluation.scores)


def test_migrated_run_reproduces_predictions_and_metrics(home, monkeypatch):
    directory = STORED_DIRECTORY / "format-2-mixed"
    shutil.copytree(directory / "run", home / "runs" / "old")
    monkeypatch.chdir(directory)
    for (fit_number,), expected in pl.read_csv("predicted.csv").group_by("fit"):
        table = workbench.predict("old", "generated.csv", fit=fit_number).table
        assert_frame_equal(table["predicted", "score"], expected.drop("fit"))
    rerun = workbench.run(workbench.from_toml(workbench.open_run("old").experiment))
    assert_frame_equal(workbench.table(rerun, "metrics")["fit", "model", "auc", "accuracy"], pl.read_csv("metrics.csv"))


def test_stored_class_rejects_duplicate_tag():
    with pytest.raises(TypeError, match=r"'pipeline' .*Pipeline"):
        type("Other", (Stored,), {}, tag="pipeline")


def test_source_hash_ignores_presentation_packages(tmp_path):
    package_directory = Path(workbench.__file__).parent
    shutil.copytree(package_directory, tmp_path / "workbench", ignore=shutil.ignore_patterns("__pycache__"))

    def compute_hash_after_edit(relative_path):
        with (tmp_path / "workbench" / relative_path).open("a") as file:
            file.write("# edited\n")
        script = "from workbench.core.system.versions import get_versions; print(get_versions()['code'])"
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip()

    original_hash = get_versions()["code"]
    assert compute_hash_after_edit("tui/app.py") == original_hash
    assert compute_hash_after_edit("reporting/views/pages.py") == original_hash
    assert compute_hash_after_edit("preprocessing/tfidf.py") != original_hash


def test_export_does_not_overwrite_input_file(write_file, run_cli):
    data_path = write_file("features.csv", TRAINING_CSV)
    assert run_cli("run", "--data", data_path, "--out", ".").exit_code == 2
    assert data_path.read_text() == TRAINING_CSV
    experiment_path = write_file("experiment.toml", 'data.source = "lung"  # a comment')
    assert run_cli("run", experiment_path, "--out", ".").exit_code == 2


def test_name_command_rejects_duplicate_name(run_cli):
    for expected_exit_code in (0, 2):
        workbench.run(data="lung")
        assert run_cli("runs", "name", "last", "baseline").exit_code == expected_exit_code


def test_misattributed_fits_are_skipped_and_recomputed_on_resume(home):
    shutil.copytree(STORED_DIRECTORY / "poisoned", home / "runs" / "old")
    assert [(summary.status, summary.finished) for summary in workbench.history()] == [("interrupted", 0)]
    run = workbench.open_run("old")
    assert not run.fits
    assert any("were imported predictions" in message for message in workbench.warnings(run))
    assert workbench.table(workbench.resume("old"), "metrics")["accuracy"][0] > 0.9
    resumed_run = workbench.open_run("old")
    assert (resumed_run.status, len(resumed_run.finished)) == ("done", 1)


def test_corrupt_dataset_copy_is_not_used_or_linked(home, write_file):
    data_path = write_file("t.csv", TRAINING_CSV)
    (corrupt_copy,) = (home / "runs" / workbench.run(data=data_path).id / "data").iterdir()
    corrupt_copy.write_bytes(corrupt_copy.read_bytes().replace(b"NUMPY", b"NUMPI"))
    assert len(workbench.predict("last", data_path).table) == 40  # the refit reads the source file instead
    (new_copy,) = (home / "runs" / workbench.run(data=data_path, model="tree").id / "data").iterdir()
    assert codec.is_valid_archive(new_copy)
    assert not new_copy.samefile(corrupt_copy)


def test_history_counts_only_stored_fits(monkeypatch):
    open_private_file = codec.open_private_file

    def fail_on_fifth_fit(path):
        if path.name.startswith("5-"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_private_file(path)

    monkeypatch.setattr(codec, "open_private_file", fail_on_fifth_fit)
    assert len(workbench.run(data="iris").finished) == 5
    (summary,) = workbench.history()
    assert (summary.status, summary.finished, summary.planned) == ("interrupted", 4, 5)


@pytest.mark.parametrize("host", [platform.node(), "another"], ids=["local", "remote"])
def test_locked_run_is_running_despite_stale_heartbeat(host, home, monkeypatch):
    execution = workbench.Execution(workbench.configure(**SWEEP))
    statuses = []

    def expire_heartbeat_and_record_status():
        header_path = home / "runs" / execution.id / "run.json"
        update_header(header_path, owner={"host": host, "pid": os.getpid()})
        os.utime(header_path, (0, 0))
        statuses.append(workbench.history()[0].status)
        with pytest.raises(workbench.InputError, match="still running"):
            find_run("last").delete()

    inject_before_fit(monkeypatch, 10, expire_heartbeat_and_record_status)
    assert execution.run().failed == ()
    assert statuses == ["running"]


def test_remote_heartbeat_age_uses_file_system_clock(home, monkeypatch):
    header_path = home / "runs" / workbench.run(data="lung").id / "run.json"
    update_header(header_path, status="running", owner={"host": "another", "pid": 1})
    skewed_time = time.time() + 3_600
    monkeypatch.setattr(time, "time", lambda: skewed_time)
    assert workbench.history()[0].status == "running"
    os.utime(header_path, (0, 0))
    assert workbench.history()[0].status == "interrupted"


def test_runs_with_different_column_roles_store_separate_datasets():
    data_path = make_gaussian_csv(60, site=[f"s{index % 9}" for index in range(60)])
    runs = [workbench.run(data=data_path, model="knn", set={"split.group": group}) for group in ("site", "none")]
    assert [len(run.load_dataset(run.fits[0]).columns) for run in runs] == [1, 2]  # numeric columns form one block


def test_run_status_is_failed_if_every_fit_fails(monkeypatch, home):
    inject_before_fit(monkeypatch, 1, lambda: 1 / 0)
    assert workbench.run(data="iris", sweep={"model.C": [1, 2]}).status == "done"
    run = workbench.run(data="iris", set={"model.C": 1})
    assert (run.status, len(run.failed)) == ("failed", 5)
    assert workbench.open_run(run.id).status == "failed"
    update_header(home / "runs" / run.id / "run.json", status="done")  # as version 0.2.0 stored it
    assert [(summary.id, summary.status) for summary in workbench.history("failed")] == [(run.id, "failed")]
