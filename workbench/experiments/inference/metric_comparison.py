"""Comparison of the metrics of new labeled rows with the confidence intervals of the model's run."""

from collections.abc import Mapping

from workbench.core.display_names import get_display_name

type MetricIntervals = Mapping[str, tuple[float, float, float]]  # the estimate and its 95% interval, by metric name


def describe_metric_changes(intervals: MetricIntervals, metrics: Mapping[str, float | None]) -> list[str]:
    """Return a note for each of `metrics` that is in `intervals`, with its value beside the run's."""
    notes = []
    for name, (estimate, low, high) in intervals.items():
        value = metrics.get(name)
        if value is None:
            continue
        position = "within"
        if not low <= value <= high:
            position = "below" if value < low else "above"
        run_text = f"{estimate:.4f} ({low:.4f} to {high:.4f})"
        notes.append(f"{get_display_name(name)} {value:.4f} is {position} the run's 95% interval: {run_text}.")
    return notes
