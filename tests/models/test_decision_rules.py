"""The contract of all decision rules, and the consistency of displayed thresholds."""

import re
from dataclasses import replace

import pytest
from tables import make_gaussian_csv

import workbench
from workbench.core.pipeline import REJECTED
from workbench.experiments.storage.codec import Codec
from workbench.models.decision_rules import get_decision_rule_registry
from workbench.reporting.views.registry import build_views


@pytest.mark.parametrize("model", ["logistic", "knn", "linear-svm"])
@pytest.mark.parametrize("data", ["breast-cancer", "iris"])
@pytest.mark.parametrize("rule_class", get_decision_rule_registry().values())
def test_decision_rule_predicts_rows_independently_and_survives_storage(rule_class, data, model, tmp_path):
    settings = {"split.kind": "holdout"} | ({} if model == "knn" else {"model.C": 1})
    evaluation = workbench.run(data=data, model=model, set=settings).fits[0].evaluation
    pipeline = replace(evaluation.pipeline, decision_rule=rule_class())
    if incompatibility := rule_class().check_compatibility(pipeline):
        assert "needs" in incompatibility
        return
    scores = evaluation.scores
    y_pred = pipeline.predict(scores)
    assert set(y_pred) <= {*range(len(pipeline.classes)), *([REJECTED] if rule_class.can_reject else [])}
    assert [pipeline.predict(scores[[index]])[0] for index in range(len(scores))] == y_pred.tolist()
    Codec(tmp_path).save(pipeline, tmp_path / "p.npz")
    assert Codec(tmp_path).load(tmp_path / "p.npz").predict(scores).tolist() == y_pred.tolist()


@pytest.mark.parametrize(
    "settings",
    [{"model.name": name} for name in ("naive-bayes", "knn", "linear-svm")] + [{"features.oversample": True}],
    ids=str,
)
def test_displayed_threshold_reproduces_its_predictions(settings):
    run = workbench.run(data="breast-cancer", set=settings | {"split.kind": "none"})
    (rows_path,) = workbench.export(workbench.survey("breast-cancer"), "new", ["rows"])
    for view_options in [{}, {"point": "best-f1"}, *({"steps": steps} for steps in (-3, 1, 10, 15, 25))]:
        view = build_views(run, view_options)["threshold"]
        note, table, *_ = view.build_pages(run)[0].build_blocks()
        n_predicted_positive = table.frame["tp"][0] + table.frame["fp"][0]
        match = re.search(r"from a \w+ of (\S+)", note.text)
        if not match:
            assert n_predicted_positive == 0
            continue
        threshold = float(match[1])
        y_pred = workbench.predict(run, rows_path, threshold=threshold).table["predicted"]
        assert (y_pred == "malignant").sum() == n_predicted_positive
        threshold_table = workbench.table(run, "threshold", threshold=threshold)
        assert threshold_table.select("tp", "fp").equals(table.frame.select("tp", "fp"))


@pytest.mark.parametrize("model", ["logistic", "knn"])
def test_equivalent_threshold_reproduces_rebalanced_predictions(model):
    data = make_gaussian_csv(300, positive_fraction=0.1, shift=1)
    run = workbench.run(data=data, model=model, set={"split.kind": "none", "features.class_weights": True})
    threshold = workbench.table(run, "balance")["equivalent_threshold"][0]
    y_pred = workbench.predict(run, data, threshold=threshold).table["predicted"]
    assert y_pred.equals(workbench.table(run, "predictions")["predicted"])
