"""Preservation of the label dtype by `predict` and `load`."""

import numpy as np
import pandas as pd
import pytest

import workbench

X = np.tile(np.linspace(-2, 2, 20), 2)
NO_SPLIT = {"split.kind": "none"}


def make_frame(negative, positive):
    return pd.DataFrame({"x": X, "label": [positive if value > 0 else negative for value in X]})


@pytest.mark.parametrize(
    "classes", [(False, True), (0, 1), (-1, 7), (0.0, 1.0), ("0", "1"), ("false", "true"), ("no", "yes")], ids=str
)
@pytest.mark.parametrize("source", ["run", "model file", "Classifier"])
def test_predict_returns_labels_in_training_type(source, classes):
    frame = make_frame(*classes)
    if source == "Classifier":
        model = workbench.Classifier("logistic").fit(frame[["x"]], frame["label"])
    else:
        model = workbench.run(data=frame, set=NO_SPLIT)
    if source == "model file":
        (model,) = workbench.export(model, "m.model", form="model")
    predicted = workbench.predict(model, frame[["x"]]).table["predicted"].to_list()
    assert predicted == frame["label"].tolist()
    assert type(predicted[0]) is type(classes[0])


def test_predict_returns_labels_in_new_frame_type_after_training_on_file():
    frame = make_frame(False, True)
    frame.to_csv("train.csv", index=False)
    table = workbench.predict(workbench.run(data="train.csv", set=NO_SPLIT), frame).table
    assert table["predicted"].to_list() == table["actual"].to_list() == frame["label"].tolist()


@pytest.mark.parametrize("classes", [("False", "True"), ("FALSE", "TRUE"), ("false", "true")], ids=str)
def test_load_reads_boolean_classes_in_any_case(classes):
    make_frame(*classes).to_csv("train.csv", index=False)
    workbench.export(workbench.run(data="train.csv", set=NO_SPLIT), "m.model", form="model")
    frame = pd.read_csv("train.csv")
    assert workbench.load("m.model").score(frame[["x"]], frame["label"]) == 1
