"""The metrics that `predict` computes for rows that have true labels."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import accuracy_score, roc_auc_score

import workbench
from workbench.core.columns import NumericBlock
from workbench.core.progress import Progress
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.training_rows import hash_rows

NO_SPLIT = {"split.kind": "none"}


def make_frame(row_count, seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(row_count, 3)).round(4)
    labels = np.where(features[:, 0] + rng.normal(size=row_count) > 0, "yes", "no")
    return pl.DataFrame(features, ["a", "b", "c"]).with_columns(label=labels)


def make_categorical_frame(row_count, seed):
    """Return `row_count` rows with only 12 distinct combinations of features."""
    frame = make_frame(row_count, seed)
    return frame.select(
        a=pl.col("a").cut([-0.5, 0.5], labels=["low", "middle", "high"]).cast(pl.String),
        b=pl.col("b") > 0,
        c=pl.col("c") > 0,
        label="label",
    )


@pytest.mark.parametrize("source", ["run", "model file"])
def test_predict_scores_only_rows_outside_training(source):
    training_frame = make_frame(100, seed=0)
    new_frame = make_frame(50, seed=1)
    training_frame.write_csv("train.csv")
    model = workbench.run(data="train.csv", model="tree")
    if source == "model file":
        (model,) = workbench.export(model, "m.model", form="model")
    mixed_frame = pl.concat([training_frame.head(30), new_frame]).sample(fraction=1, shuffle=True, seed=0)
    prediction = workbench.predict(model, mixed_frame.select("label", "c", "b", "a"))
    assert len(prediction.table) == 80
    assert "Rows that were in the training data are predicted but excluded from the metrics: 30." in prediction.notes
    assert prediction.metrics == pytest.approx(workbench.predict(model, new_frame).metrics)


@pytest.mark.parametrize("make_data", [make_frame, make_categorical_frame])
def test_predict_gives_no_metrics_for_training_file(make_data):
    make_data(100, seed=0).write_csv("train.csv")
    prediction = workbench.predict(workbench.run(data="train.csv", set=NO_SPLIT), "train.csv")
    assert prediction.metrics == {}
    assert "The file is not scored: it has only training rows (100 rows)." in prediction.notes
    assert prediction.table["actual"].null_count() == 0


def test_predict_recognizes_reordered_training_documents():
    frame = pl.DataFrame({"text": [f"film {index} of kind {index % 2}" for index in range(40)], "y": ["a", "b"] * 20})
    run = workbench.run(data=frame, set=NO_SPLIT | {"data.text": "text"})
    notes = workbench.predict(run, frame.reverse()).notes
    assert "The file is not scored: it has only training rows (40 rows)." in notes


def test_hash_rows_ignores_sparsity_and_column_order():
    values = np.array([[0.0, 1.5], [1.5, 0.0], [-0.0, 0.0], [2.0, 3.0]])
    dense_hashes = hash_rows([NumericBlock(("a", "b"), values)], 4)
    sparse_hashes = hash_rows([NumericBlock(("b", "a"), csr_array(values[:, ::-1]))], 4)
    assert dense_hashes.tolist() == sparse_hashes.tolist()
    assert len(set(dense_hashes)) == 4


def test_training_rows_have_no_filter_where_identical_rows_are_common():
    run = workbench.run(data=make_categorical_frame(300, seed=0), set=NO_SPLIT)
    training_rows = Predictor.from_run(run, None, Progress()).training_rows
    assert len(training_rows.unique_filter) == len(training_rows.repeated_filter) == 0


def test_predict_scores_test_set_of_holdout_run():
    make_frame(200, seed=0).write_csv("train.csv")
    run = workbench.run(data="train.csv", model="tree", set={"split.kind": "holdout"})
    assert workbench.predict(run, "train.csv").metrics["accuracy"] == pytest.approx(
        run.fits[0].evaluation.is_correct.mean()
    )


@pytest.mark.parametrize("decimals", [None, 1], ids=["categories", "rounded numbers"])
def test_predict_scores_rows_that_equal_training_rows_by_chance(decimals):
    def make_coarse_frame(seed):
        if decimals is None:
            return make_categorical_frame(300, seed)
        return make_frame(300, seed).select(pl.col("a", "b").round(decimals), "label")

    prediction = workbench.predict(workbench.run(data=make_coarse_frame(0), set=NO_SPLIT), make_coarse_frame(1))
    assert prediction.notes[-1].startswith("Metrics against the file's true labels, on 300 rows:")


def add_weights(frame):
    return frame.with_columns(w=pl.when(pl.col("b") > 0.5).then(30).otherwise(1))


def test_predict_weights_metrics():
    run = workbench.run(data=add_weights(make_frame(100, seed=0)), set=NO_SPLIT | {"data.weight": "w"})
    new_frame = add_weights(make_frame(80, seed=1))
    new_frame.write_csv("new.csv")
    prediction = workbench.predict(run, "new.csv")
    table = prediction.table
    weights = new_frame["w"]
    expected_accuracy = accuracy_score(new_frame["label"], table["predicted"], sample_weight=weights)
    expected_auc = roc_auc_score(new_frame["label"], table["p_yes"], sample_weight=weights)
    assert (prediction.metrics["accuracy"], prediction.metrics["auc"]) == pytest.approx(
        (expected_accuracy, expected_auc)
    )
    assert "weighted by 'w'" in prediction.notes[-1]


def test_predict_notes_missing_and_invalid_weights():
    run = workbench.run(data=add_weights(make_frame(100, seed=0)), set=NO_SPLIT | {"data.weight": "w"})
    new_frame = make_frame(80, seed=1)
    assert "unweighted since the file has no 'w'" in workbench.predict(run, new_frame).notes[-1]
    notes = workbench.predict(run, new_frame.with_columns(w=pl.Series([None, -1] + [2] * 78))).notes
    assert "Rows with a missing or negative weight in 'w' are not scored: 2." in notes


def test_predict_keeps_actual_and_metrics_with_reject_cost():
    run = workbench.run(data=make_frame(100, seed=0), set=NO_SPLIT)
    new_frame = make_frame(80, seed=1)
    prediction = workbench.predict(run, new_frame, reject_cost=0.3)
    accepted = prediction.table.filter(~pl.col("rejected"))
    assert prediction.table["actual"].to_list() == new_frame["label"].to_list()
    assert prediction.metrics == pytest.approx(
        {
            **workbench.predict(run, new_frame).metrics,
            "rejection_rate": 1 - len(accepted) / 80,
            "accepted_accuracy": (accepted["predicted"] == accepted["actual"]).mean(),
        }
    )
