"""Multilabel classification, from label parsing to prediction."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from tables import save_csv

import workbench
from workbench.core.dataset import Labels
from workbench.core.display import Page, Table
from workbench.core.target import Target
from workbench.core.task_type import TaskType
from workbench.models import get_model_registry
from workbench.reporting.views.registry import build_views

LABEL_NAMES = np.array(["login", "pay", "ship"])
RNG = np.random.default_rng(0)
LABEL_INDICATOR = RNG.random((150, 3)) < [0.5, 0.3, 0.15]
FEATURES = {f"x{index}": LABEL_INDICATOR[:, index] * 2.5 + RNG.normal(size=150) for index in range(3)}
MULTILABEL_MODEL_NAMES = [
    name for name, model_class in get_model_registry().items() if TaskType.MULTILABEL in model_class.task_types
]


def make_multilabel_csv(separator=";"):
    return save_csv(**FEATURES, label=[separator.join(LABEL_NAMES[row]) for row in LABEL_INDICATOR])


def parse_label_indicator(label_lists):
    return np.array([np.isin(LABEL_NAMES, text.split(";")) for text in label_lists])


@pytest.mark.parametrize("label_format", [";", "|", ", ", "list", "columns", "space"])
def test_label_formats_parse_to_the_same_indicator_matrix(label_format):
    settings = {}
    if label_format == "columns":
        data = save_csv(**FEATURES, **dict(zip(LABEL_NAMES, LABEL_INDICATOR.T.astype(int), strict=True)))
        settings = {"data.label": list(LABEL_NAMES)}
    elif label_format == "list":
        data = save_csv(**FEATURES, label=[str(LABEL_NAMES[row].tolist()) for row in LABEL_INDICATOR])
    elif label_format == "space":
        data = make_multilabel_csv(" ")
        settings = {"data.label_separator": "space"}
    else:
        data = make_multilabel_csv(label_format)
    labels = workbench.survey(data, set=settings).dataset.labels
    assert labels.classes == tuple(LABEL_NAMES)
    assert labels.indicator_matrix.toarray().tolist() == LABEL_INDICATOR.tolist()


@pytest.mark.parametrize("class_names", [["a|x", "a|y", "b|x"], ["Paris, France", "Lyon, France", "Rome"]])
def test_class_names_with_separators_are_not_split(class_names):
    assert len(workbench.survey(save_csv(**FEATURES, label=class_names * 50)).dataset.labels.classes) == 3


def test_multilabel_metrics_match_sklearn():
    run = workbench.run(data=make_multilabel_csv(), set={"split.kind": "holdout", "split.test_size": "40%"})
    predictions = workbench.table(run, "predictions")
    y_true = parse_label_indicator(predictions["actual"])
    y_pred = parse_label_indicator(predictions["predicted"])
    expected = {
        "micro_f1": f1_score(y_true, y_pred, average="micro"),
        "macro_f1": f1_score(y_true, y_pred, average="macro"),
        "exact_match": accuracy_score(y_true, y_pred),
        "auc": roc_auc_score(y_true, predictions[[f"p_{name}" for name in LABEL_NAMES]]),
    }
    metrics = workbench.table(run, "metrics").row(0, named=True)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert metrics["macro_f1"] > 0.7


def test_multilabel_thresholds_are_independent_of_the_test_set():
    def fit_thresholds(test_seed):
        rng = np.random.default_rng(test_seed)
        test_features = {name: rng.normal(size=30) for name in FEATURES}
        test_file = save_csv("test.csv", **test_features, label=rng.choice(["pay", "login;ship"], 30))
        run = workbench.run(data=make_multilabel_csv(), set={"data.test": test_file})
        return workbench.table(run, "per_class")["threshold"].to_list()

    thresholds = fit_thresholds(1)
    assert thresholds == fit_thresholds(2)
    assert len(set(thresholds)) == 3


def assert_views_build(run):
    """Assert that every view of `run` builds, as does the page that the last cell of each table's first row opens."""
    for view in build_views(run, {"input": "1, 2, 3", "permute": True}).values():
        blocks = [block for page in view.build_pages(run) for block in page.build_blocks()]
        for block in blocks:
            if isinstance(block, Table) and block.open_cell and len(block.display_frame):
                link_target = block.open_cell(0, block.display_frame.columns[-1])
                assert not isinstance(link_target, Page) or link_target.build_blocks()


@pytest.mark.parametrize("model", MULTILABEL_MODEL_NAMES)
def test_model_fits_displays_and_predicts_multilabel_data(model):
    data = make_multilabel_csv()
    settings = {"split.kind": "holdout"}
    if "trees" in get_model_registry()[model].get_options():
        settings["model.trees"] = 5
    run = workbench.open_run(workbench.run(data=data, model=model, set=settings).id)
    assert (workbench.table(run, "metrics")["macro_f1"][0] > 0.55) == (model != "majority")
    assert_views_build(run)
    prediction = workbench.predict(run, data)
    assert "macro_f1" in prediction.metrics
    assert {f"p_{LABEL_NAMES[2]}", f"score_{LABEL_NAMES[2]}"} & set(prediction.table.columns)


def test_single_label_model_rejects_a_multilabel_task():
    with pytest.raises(workbench.InputError, match="supports binary and multiclass tasks, not multilabel"):
        workbench.run(data=make_multilabel_csv(), model="bayes-optimal")


def test_multilabel_configs_are_ranked_and_compared():
    sweep = {"model.name": ["majority", "logistic"]}
    run = workbench.run(data=make_multilabel_csv(), set={"split.kind": "holdout"}, sweep=sweep)
    assert workbench.table(run, "winners")["best"][0] == "logistic"
    assert len(workbench.table(run, "flipped"))


@pytest.mark.filterwarnings("error")  # NumPy 2.6 warns when an appended scalar widens an array's dtype
def test_multiclass_target_uses_the_first_label_of_each_row():
    labels = Labels.from_tag_lists("topic", pl.Series([["b", "c"], ["a"], []]))
    assert Target.from_labels(labels, "none").codes.tolist() == [1, 0, -1]
