"""Several apps that share one corrections file."""

import subprocess
import sys
from pathlib import Path

import pytest

import workbench
from workbench.core.system import atomic_update
from workbench.tui.label_review import ReviewSession

ROWS = [f"{index * 7 % 41}.5,{('cat', 'dog', 'hen')[index % 3]}\n" for index in range(1, 41)]
REVIEWER_SCRIPT = """
import pathlib, sys, workbench
from workbench.tui.label_review import ReviewSession
run = workbench.open_run("last")
dataset = run.load_dataset(run.fits[0])
review = ReviewSession(pathlib.Path("fixes.csv"))
print(flush=True)
for line in sys.stdin:
    for row_id in line.split():
        review.record_decision(run, dataset, row_id, "cat")
    print(flush=True)
"""


def run_on_rows(write_file, rows):
    return workbench.run(data=write_file("pets.csv", "size,label\n" + "".join(rows)), model="majority")


@pytest.fixture(name="run")
def create_run(write_file):
    return run_on_rows(write_file, ROWS)


def open_review():
    return ReviewSession(Path("fixes.csv"))


def record_decision(review, run, row_id, label):
    review.record_decision(run, run.load_dataset(run.fits[0]), row_id, label)


def read_labels():
    return dict(open_review().read_entries().select("id", "label").iter_rows())


def start_reviewer():
    """Start a process that relabels the rows whose ids it reads, and prints a line when it is ready for more."""
    return subprocess.Popen(
        [sys.executable, "-c", REVIEWER_SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def test_review_keeps_all_decisions_of_concurrent_processes(run):
    with start_reviewer() as first, start_reviewer() as second:
        for process in (first, second):
            process.stdout.readline()
        for first_row_id, process in enumerate((first, second), 1):
            print(*range(first_row_id, 41, 2), file=process.stdin, flush=True)
        for process in (first, second):
            process.communicate()
    assert read_labels() == {str(row_id): "cat" for row_id in range(1, 41)}
    assert list(Path().glob(".*")) == []


def test_undo_keeps_other_sessions_decision_on_other_row(run):
    first = open_review()
    second = open_review()
    record_decision(first, run, "1", "cat")
    record_decision(second, run, "2", "cat")
    assert first.undo_decision(run, "2") == "1"
    with pytest.raises(workbench.InputError, match="another app"):
        first.undo_decision(run, "2")
    assert read_labels() == {"2": "cat"}


@pytest.mark.parametrize("label", ["cat", "hen"])
def test_undo_keeps_other_sessions_later_decision_on_same_row(label, run):
    first = open_review()
    second = open_review()
    record_decision(first, run, "1", "cat")
    record_decision(second, run, "1", label)
    with pytest.raises(workbench.InputError, match="changed elsewhere"):
        first.undo_decision(run, "1")
    assert read_labels() == {"1": label}


def test_undo_restores_decision_that_it_replaced(run):
    first = open_review()
    second = open_review()
    record_decision(first, run, "1", "cat")
    record_decision(second, run, "1", "hen")
    second.undo_decision(run, None)
    assert read_labels() == {"1": "cat"}
    first.undo_decision(run, None)
    assert read_labels() == {}


def test_undo_reverts_earlier_decision_only_after_its_app_exits(run):
    with start_reviewer() as process:
        print("1", file=process.stdin, flush=True)
        process.stdout.readline()
        process.stdout.readline()
        with pytest.raises(workbench.InputError, match="another app"):
            open_review().undo_decision(run, "1")
        process.communicate()
    open_review().undo_decision(run, "1")
    assert read_labels() == {}


def test_review_tracks_decisions_after_rows_move(run, write_file):
    review = open_review()
    record_decision(review, run, "5", "cat")
    record_decision(review, run_on_rows(write_file, ROWS[1:]), "5", "hen")
    assert review.describe_decisions() == {"4": "changed to cat", "5": "changed to hen"}
    corrections = workbench.survey("pets.csv", set={"data.corrections": "fixes.csv"}).dataset.corrections
    assert corrections.ids.to_list() == ["4", "5"]
    assert corrections.new_labels.to_list() == ["cat", "hen"]


def test_update_file_retries_after_its_lock_is_broken(write_file, monkeypatch):
    monkeypatch.setattr(atomic_update, "_STALE_LOCK_SECONDS", 0.05)
    path = write_file("shared.txt", "")

    def append_after_suspension():
        content = path.read_bytes()
        if not content:
            atomic_update.update_file(path, lambda: b"other;")
        return content + b"own;"

    atomic_update.update_file(path, append_after_suspension)
    assert path.read_text() == "other;own;"
