"""Time workbench and its peer in turn, each in a process of its own: `python -m benchmarks [JOB ...]`.

It needs the `benchmarks` extra, and `reuters` and `ctr` under WORKBENCH_DATA.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from benchmarks import commands, fits, interfaces, million_rows, models, reading, responsiveness, user_files
from benchmarks.job import Job, Measurement

JOB_MODULES = (commands, user_files, million_rows, responsiveness, fits, reading, models)
JOBS = {job.name: job for module in JOB_MODULES for job in module.JOBS}


def measure_side(job: Job, side: str) -> tuple[Measurement, float]:
    """Run `side` of `job`, `workbench` or `peer`, in a new process. Return its measurement and peak memory in MB."""
    if job.times_whole_process:
        command = job.run_peer() if side == "peer" else job.run_workbench()
    else:
        command = [sys.executable, "-m", "benchmarks", "--step", f"run_{side}", job.name]
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    if status:
        raise SystemExit(f"{job.name}: {' '.join(command)} failed")
    peak_megabytes = usage.ru_maxrss / 1024
    if job.times_whole_process:
        return Measurement(seconds, job.parse_answers(side, output)), peak_megabytes
    return Measurement(*json.loads(output)), peak_megabytes


def format_medians(results: list[tuple[Measurement, float]]) -> str:
    seconds = median(measurement.seconds for measurement, _ in results)
    megabytes = median(peak_megabytes for _, peak_megabytes in results)
    return f"{seconds:.3f} s, {megabytes:,.0f} MB"


def report_job(job: Job, round_count: int) -> None:
    subprocess.run([sys.executable, "-m", "benchmarks", "--step", "prepare", job.name], check=True)
    measure_side(job, "workbench")  # compiles the kernels and fills the page cache
    results = []
    peer_results = []
    speedups = []
    for _ in range(round_count):
        results.append(measure_side(job, "workbench"))
        peer_results.append(measure_side(job, "peer"))
        speedups.append(peer_results[-1][0].seconds / results[-1][0].seconds)
    agreement = job.compare_answers(results[-1][0].answers, peer_results[-1][0].answers)
    cells = [job.name, format_medians(results), format_medians(peer_results), f"{median(speedups):.2f}", agreement]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    job_names = ", ".join([*JOBS, *interfaces.BENCHMARKS])
    parser.add_argument("jobs", nargs="*", help=f"any of app, {job_names}, or a prefix of some")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--step", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        measurement = getattr(JOBS[arguments.jobs[0]], arguments.step)()
        if measurement:
            print(json.dumps(measurement))
        return
    prefixes = tuple(arguments.jobs) or ""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch_directory:
        os.environ |= {"WORKBENCH_HOME": scratch_directory, "BENCHMARK_SCRATCH": scratch_directory}
        print("| job | workbench | peer | times as fast | answers |\n|---|---|---|---|---|")
        for name, job in JOBS.items():
            if name.startswith(prefixes):
                report_job(job, arguments.rounds)
        if "app".startswith(prefixes):
            responsiveness.report_responsiveness()
        interface_benchmarks = [name for name in interfaces.BENCHMARKS if name.startswith(prefixes)]
        if interface_benchmarks:
            interfaces.report_benchmarks(interface_benchmarks)


main()
