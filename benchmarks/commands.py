"""Benchmarks of whole processes, from launch to exit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.job import Job, compare_objectives, compare_within, get_scratch_path

WORKBENCH = str(Path(sys.executable).with_name("workbench"))


def get_cached_command():
    return [WORKBENCH, "run", "reuters-best-c", "--fresh"]


def get_uncached_command():
    shutil.rmtree(get_scratch_path("cache"), ignore_errors=True)
    return get_cached_command()


def get_peer_command():
    directory = Path(os.environ["WORKBENCH_DATA"].split(os.pathsep)[0]) / "reuters"
    return [sys.executable, str(Path(__file__).with_name("peer_script.py")), str(directory)]


def parse_best_c_answers(side, output):
    if side == "peer":
        return json.loads(output)
    table = "workbench.table(workbench.open_run(), 'metrics')"
    code = f"import workbench; print({table}.select('objective', 'auc').to_numpy().tolist())"
    return json.loads(subprocess.check_output([sys.executable, "-c", code]))


def compare_best_c_answers(answers, peer_answers):
    aucs_up_to_c_10 = [
        [auc for index, (_, auc) in enumerate(side) if index % 9 < 4] for side in (answers, peer_answers)
    ]
    objective_values = [[objective for objective, _ in side] for side in (answers, peer_answers)]
    return f"{compare_objectives(*objective_values)}; {compare_within('AUC to C = 10', 0.002)(*aucs_up_to_c_10)}"


def get_sklearn_import_command():
    return [sys.executable, "-c", "import sklearn.linear_model"]


JOBS = [
    Job(
        "best-c-cached",
        get_cached_command,
        get_peer_command,
        compare_best_c_answers,
        times_whole_process=True,
        parse_answers=parse_best_c_answers,
    ),
    Job(
        "best-c-uncached",
        get_uncached_command,
        get_peer_command,
        compare_best_c_answers,
        times_whole_process=True,
        parse_answers=parse_best_c_answers,
    ),
    Job("help", lambda: [WORKBENCH, "--help"], get_sklearn_import_command, lambda *_: "", times_whole_process=True),
]
