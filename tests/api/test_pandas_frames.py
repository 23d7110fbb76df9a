"""Handling of pandas metadata: indexes, category order and time zones."""

from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import workbench
from workbench import Classifier, InputError

HOLDOUT = {"split.kind": "holdout", "model.C": 1}


def make_frame(row_count=100):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    return frame.assign(y=(frame["a"] > 0).astype(int), w=rng.uniform(1, 2, row_count), g=np.arange(row_count) // 4)


def make_patient_visits():
    """Return 5 near-identical visits for each of 60 patients, whose labels are random."""
    rng = np.random.default_rng(0)
    patients = np.arange(60).repeat(5)
    features = rng.normal(size=(60, 4))[patients] + rng.normal(scale=0.01, size=(300, 4))
    frame = pd.DataFrame(features, columns=list("abcd"))
    return frame.assign(patient_id=patients, visit=np.arange(300) % 5, y=rng.integers(2, size=60)[patients])


FRAME = make_frame()
X = FRAME[["a", "b"]]
SHUFFLED_FRAME = FRAME.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: workbench.run(data=X, label=SHUFFLED_FRAME["y"]),
        lambda: workbench.run(data=SHUFFLED_FRAME[["a", "b"]], label=FRAME[["y"]]),
        lambda: workbench.run(data=X["a"].astype(str), label=SHUFFLED_FRAME["y"]),
        lambda: workbench.run(data=X, label=FRAME["y"], set={"data.test": (X, SHUFFLED_FRAME["y"])}),
        lambda: workbench.run(data=X, label=FRAME["y"], set={"data.weight": SHUFFLED_FRAME["w"]}),
        lambda: workbench.run(data=X, label=FRAME["y"], set={"split.group": SHUFFLED_FRAME["g"]}),
        lambda: workbench.run(data={"a": X["a"], "y": SHUFFLED_FRAME["y"]}),
        lambda: Classifier("logistic").fit(X, SHUFFLED_FRAME["y"]),
        lambda: Classifier("logistic").fit(X[20:], SHUFFLED_FRAME["y"][20:]),
        lambda: Classifier("logistic").fit(X, FRAME["y"], sample_weight=SHUFFLED_FRAME["w"]),
        lambda: Classifier("logistic").fit(X, FRAME["y"]).score(X, SHUFFLED_FRAME["y"]),
    ],
)
def test_series_in_another_index_order_is_rejected(invalid_call):
    with pytest.raises(InputError, match="index in another order"):
        invalid_call()


def test_renumbered_labels_are_matched_by_position():
    subset = SHUFFLED_FRAME[:70]
    labels = subset["y"].reset_index(drop=True)
    assert Classifier("logistic").fit(subset[["a", "b"]], labels).score(X, FRAME["y"]) > 0.9


@pytest.mark.parametrize(("key", "name"), [("data.weight", "w"), ("split.group", "g")])
def test_series_of_row_values_equals_its_column(key, name):
    run_by_name = workbench.run(data=FRAME[["a", "b", name]], label=FRAME["y"], set=HOLDOUT | {key: name})
    for columns in (["a", "b"], ["a", "b", name]):
        run_by_series = workbench.run(data=FRAME[columns], label=FRAME["y"], set=HOLDOUT | {key: FRAME[name]})
        assert np.array_equal(run_by_series.fits[0].evaluation.scores, run_by_name.fits[0].evaluation.scores)


@pytest.mark.parametrize(
    "set_index",
    [
        lambda frame: frame.set_index("patient_id"),
        lambda frame: frame.set_index("patient_id", drop=False),
        lambda frame: frame.set_index(["patient_id", "visit"]),
        lambda frame: frame.set_index("patient_id", append=True),
    ],
)
def test_named_index_level_is_used_as_group(set_index):
    frame = set_index(make_patient_visits())
    run = workbench.run(data=frame, model="knn", set={"model.k": 3})
    assert run.fits[0].params["split.group"] == "patient_id"
    assert workbench.table(run, "metrics")["auc"].mean() < 0.7
    assert workbench.predict(run, frame).table.height == len(frame)


@pytest.mark.parametrize("is_separate", [False, True])
def test_ordered_categorical_keeps_its_class_order(is_separate):
    order = ["low", "medium", "high"]
    labels = pd.qcut(X["a"], 3, labels=order).rename("y")
    arguments = {"data": X, "label": labels} if is_separate else {"data": X.assign(y=labels)}
    run = workbench.run(**arguments, set=HOLDOUT)
    assert list(run.fits[0].evaluation.target.classes) == order


@pytest.mark.parametrize("zone", ["Asia/Tokyo", timezone(timedelta(hours=5, minutes=30))])
@pytest.mark.parametrize("dtype", [None, object])
def test_new_timestamps_are_converted_to_training_time_zone(zone, dtype):
    times = pd.Series(pd.date_range("2024-01-01", periods=200, freq="317min", tz=zone)).sample(frac=1, random_state=0)
    labels = (times.dt.hour < 12).to_numpy()
    train = pd.DataFrame({"time": times.astype(dtype or times.dtype)})
    classifier = Classifier("tree").fit(train, labels)
    assert classifier.score(pd.DataFrame({"time": times.dt.tz_convert("UTC")}), labels) == 1
