"""The agreement of the `Metric` declarations with the computed metrics."""

import pytest

import workbench
from workbench.core.metric import METRICS, SCORING_METRIC_NAMES
from workbench.metrics.classification import compute_metrics


@pytest.mark.parametrize(
    "labels", [["a", "b"], ["a", "b", "c"], ["a;b", "b", "c;a"]], ids=["binary", "multiclass", "multilabel"]
)
def test_pooled_metric_is_defined_and_bounded_for_its_task_types(labels):
    data = {"x": [index % len(labels) + index / 100 for index in range(60)], "label": labels * (60 // len(labels))}
    run = workbench.run(data=data, set={"split.kind": "holdout", "data.label": "label", "model.C": 1})
    evaluation = run.fits[0].evaluation
    values = compute_metrics(evaluation).values
    for name, metric in METRICS.items():
        if not metric.is_pooled:
            continue
        if evaluation.target.task_type in metric.task_types:
            lower_bound, upper_bound = metric.bounds
            assert lower_bound <= values[name] <= upper_bound, name
        else:
            assert values.get(name) is None, name


def test_scoring_metrics_are_pooled():
    assert all(METRICS[name].is_pooled for name in SCORING_METRIC_NAMES)
