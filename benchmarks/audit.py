"""Count the audit's alarms on leak-free datasets: the built-in ones, the suite's and TabArena's.

python -m benchmarks.audit SUITE_DIRECTORY
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import workbench

BUILT_IN_DATASETS = ("iris", "wine", "breast-cancer", "digits", "votes", "car", "soy", "oj", "docdata", "ctr")


def list_sources(suite_directory):
    sources = {name: name for name in BUILT_IN_DATASETS}
    for pattern in ("tabarena/*/train.csv.gz", "*/train.csv.gz"):
        for path in sorted(suite_directory.glob(pattern)):
            sources[path.parent.relative_to(suite_directory).as_posix()] = path
    return sources


def report_audit(name, source):
    run = workbench.run(data=source, model="majority")
    start_time = time.perf_counter()
    findings = workbench.audit(run).audit
    seconds = time.perf_counter() - start_time
    alarms = [f"{finding.check} {finding.column} {finding.score}" for finding in findings if finding.is_leak]
    max_single_auc = max((finding.score or 0 for finding in findings if finding.check == "alone"), default=0)
    print(
        f"{name:45}{len(findings):3} checks {seconds:5.1f} s",
        f"best column alone: {max_single_auc:.3f}",
        f"split.time: {run.finished[0].split.time or 'none'}",
        f"alarms: {'; '.join(alarms) or 'none'}",
        sep="  ",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["WORKBENCH_HOME"]:
        for name, source in list_sources(Path(sys.argv[1])).items():
            report_audit(name, source)
