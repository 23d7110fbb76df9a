"""The definition of a benchmark job, and helpers to time it and compare its answers."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


class Measurement(NamedTuple):
    seconds: float
    answers: Any


@dataclass(frozen=True)
class Job:
    """A task for workbench and a peer. Each side returns a Measurement, or a command if the process is timed."""

    name: str
    run_workbench: Callable[[], Any]
    run_peer: Callable[[], Any]
    compare_answers: Callable[[Any, Any], str]
    prepare: Callable[[], None] = lambda: None
    times_whole_process: bool = False
    parse_answers: Callable[[str, str], Any] = lambda side, output: None


def get_scratch_path(name: str) -> Path:
    return Path(os.environ["BENCHMARK_SCRATCH"]) / name


def time_call(function: Callable[[], Any]) -> Measurement:
    start_time = time.perf_counter()
    answers = function()
    return Measurement(time.perf_counter() - start_time, answers)


def compare_within(quantity: str, tolerance: float) -> Callable[[list[float], list[float]], str]:
    """Return a function that reports whether two lists of `quantity` agree within `tolerance`."""

    def compare_answers(values: list[float], peer_values: list[float]) -> str:
        max_difference = max(abs(value - peer_value) for value, peer_value in zip(values, peer_values, strict=True))
        return f"{quantity} {'within' if max_difference <= tolerance else 'DIFFERS by'} {max_difference:.1g}"

    return compare_answers


def compare_objectives(objectives: list[float], peer_objectives: list[float]) -> str:
    ratios = [objective / peer_objective for objective, peer_objective in zip(objectives, peer_objectives, strict=True)]
    summary = f"the objective is {min(ratios):.2f} to {max(ratios):.4f} of the peer's"
    return f"{summary}: TOO HIGH" if max(ratios) > 1.001 else summary
