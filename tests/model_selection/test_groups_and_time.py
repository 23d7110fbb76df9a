"""End-to-end tests of grouped splits, time-series splits, predefined folds and sample weights."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from tables import make_gaussian_csv, save_csv

import workbench
from workbench.metrics.bootstrap import PairedBootstrap, compute_bootstrap_interval
from workbench.metrics.classification import compute_metrics
from workbench.model_selection.time_series import split_time_series
from workbench.models.logistic import Logistic

RNG = np.random.default_rng(0)
ROW_INDICES = np.arange(300)
PATIENT_IDS = RNG.permutation(ROW_INDICES // 5)
DAY_OFFSETS = RNG.permutation(ROW_INDICES // 2)
KNN_SETTINGS = {"model.name": "knn", "model.k": 3}  # this model memorizes its training rows
HALF_HOLDOUT_SETTINGS = {"split.kind": "holdout", "split.test_size": "50%"}


def make_patient_csv(id_column="patient_id", ids=PATIENT_IDS, **extra_columns):
    """Write a CSV of uninformative features in which each patient's rows are similar and have one class."""
    rng = np.random.default_rng(1)
    feature_values = rng.normal(size=(4, 60))[:, PATIENT_IDS] + rng.normal(0, 0.05, (4, 300))
    features = {f"x{index}": values for index, values in enumerate(feature_values)}
    return save_csv(**{id_column: ids}, **features, **extra_columns, y=PATIENT_IDS % 2)


def get_mean_auc(run):
    return workbench.table(run, "summary")["auc_mean"].item()


def test_subject_id_is_inferred_as_group_and_reported():
    path = make_patient_csv()
    run = workbench.run(data=path, set=KNN_SETTINGS)
    assert get_mean_auc(run) < 0.65
    assert "Grouped by 'patient_id': 60 patients, none on both sides." in workbench.warnings(run)
    assert get_mean_auc(workbench.run(data=path, set=KNN_SETTINGS | {"split.group": "none"})) > 0.95
    assert workbench.table(run, "folds")["n_test"].to_list() == [60] * 5


def test_group_pattern_extracts_group_from_value():
    path = make_patient_csv("recording", [f"phon_S{patient}_{index}" for index, patient in enumerate(PATIENT_IDS)])
    run = workbench.run(data=path, set=KNN_SETTINGS | {"split.group": "recording", "split.group_pattern": r"S\d+"})
    assert get_mean_auc(run) < 0.65
    with pytest.raises(workbench.InputError, match="matches nothing"):
        workbench.run(data=path, set={"split.group": "recording", "split.group_pattern": r"R\d+"})


def test_default_split_groups_rare_duplicates():
    frame = pl.read_csv(make_gaussian_csv(1_000, positive_fraction=0.02))
    pl.concat([frame, frame.filter(y=1)]).write_csv("t.csv")
    assert not any(fit.evaluation.test_set.is_train_duplicate.any() for fit in workbench.run(data="t.csv").fits)


def test_predefined_split_is_unchanged_and_reports_group_overlap():
    path = make_patient_csv()
    pl.read_csv(path).tail(50).write_csv("test.csv")
    run = workbench.run(data=path, set={"data.test": "test.csv"})
    assert len(run.fits[0].evaluation.scores) == 50
    assert any("on both sides of the predefined split" in text for text in workbench.warnings(run))


@pytest.mark.parametrize(
    ("split_settings", "gap_days"),
    [
        ({}, 0),
        ({"split.gap": "7d"}, 7),
        ({"split.gap": 10}, 5),
        ({"split.test_size": 40}, 0),
        ({"split.group": "patient_id"}, 0),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "inner_settings",
    [{"model.calibrate": "sigmoid"}, {"tune.keys": "model.C", "model.C": [0.1, 1]}],
    ids=["calibration", "tuning"],
)
def test_outer_and_inner_time_splits_train_on_earlier_rows(split_settings, gap_days, inner_settings, monkeypatch):
    recorded_splits = []

    def record_splits(*arguments):
        splits = list(split_time_series(*arguments))
        recorded_splits.extend(splits)
        return splits

    for module_name in ("kfold", "holdout"):
        monkeypatch.setattr(f"workbench.model_selection.{module_name}.split_time_series", record_splits)
    path = make_patient_csv(day=[str(date(2020, 1, 1) + timedelta(int(offset))) for offset in DAY_OFFSETS])
    run = workbench.run(data=path, set={"split.time": "day", "split.group": "none", **split_settings, **inner_settings})
    assert not run.failed
    assert len(recorded_splits) > 2 * len(run.fits)
    assert all(DAY_OFFSETS[split.test].min() - DAY_OFFSETS[split.train].max() > gap_days for split in recorded_splits)
    is_grouped = all(set(PATIENT_IDS[split.test]).isdisjoint(PATIENT_IDS[split.train]) for split in recorded_splits)
    assert is_grouped == ("split.group" in split_settings)


def test_calibration_and_tuning_respect_groups(monkeypatch):
    training_indices = []
    original_fit = Logistic.fit

    def record_fit(self, training_set, *arguments):
        training_indices.append(training_set.row_indices)
        return original_fit(self, training_set, *arguments)

    monkeypatch.setattr(Logistic, "fit", record_fit)
    workbench.run(
        data=make_patient_csv(),
        set={"model.calibrate": "sigmoid", "tune.keys": "model.C", "tune.folds": 2, "split.kind": "holdout"},
        sweep={"model.C": [1, 2]},
    )
    assert len(training_indices) > 10
    assert all(set(np.bincount(PATIENT_IDS[row_indices])) <= {0, 5} for row_indices in training_indices)


@pytest.mark.parametrize(
    ("fold_values", "expected_test_sizes"),
    [(ROW_INDICES % 3, [100] * 3), (np.array(["train", "valid", "train", "Test"])[ROW_INDICES % 4], [75])],
)
def test_fold_column_defines_test_sets(fold_values, expected_test_sizes):
    path = make_gaussian_csv(300, part=fold_values)
    run = workbench.run(data=path, set={"split.column": "part", "model.calibrate": "sigmoid"})
    sizes = workbench.table(run, "metrics").select("n_test", "n_features").rows()
    assert sizes == [(test_size, 4) for test_size in expected_test_sizes]


def test_grouped_interval_is_wider_than_ungrouped():
    def compute_interval_width(group_column):
        run = workbench.run(data=make_patient_csv(), set=HALF_HOLDOUT_SETTINGS | {"split.group": group_column})
        return workbench.table(run, "intervals").select(pl.col("high") - pl.col("low"))[0, 0]

    assert compute_interval_width("patient_id") > 1.6 * compute_interval_width("none")


def test_cluster_bootstrap_interval_covers_true_accuracy():
    evaluation = workbench.run(data=make_patient_csv(), set=HALF_HOLDOUT_SETTINGS).fits[0].evaluation
    true_accuracy = 0.8
    is_covered = []
    for seed in range(200):
        is_correct = (np.random.default_rng(seed).random(60) < true_accuracy)[evaluation.test_set.cluster_ids]
        y_pred = np.where(is_correct, evaluation.y_true, 1 - evaluation.y_true)
        simulated_evaluation = replace(evaluation, external_predictions=y_pred)
        low, high = compute_bootstrap_interval(simulated_evaluation, "accuracy", is_correct.mean()) or (0, 1)
        is_covered.append(low <= true_accuracy <= high)
    assert 0.92 <= np.mean(is_covered) < 1


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "tree", "majority"])
def test_integer_sample_weights_equal_repeated_rows(model):
    path = make_gaussian_csv(80, shift=1, w=1 + ROW_INDICES[:80] % 3)
    frame = pl.read_csv(path)
    frame[np.repeat(np.arange(80), frame["w"])].drop("w").write_csv("repeated.csv")
    settings = {"split.kind": "none", "features.scale": "none"}
    if model == "logistic":
        settings["model.C"] = 1
    weighted_run = workbench.run(data=path, model=model, set=settings | {"data.weight": "w"})
    repeated_run = workbench.run(data="repeated.csv", model=model, set=settings)
    label_columns = ["accuracy", "f1", "train_error", "tp", "fn", "mcc", "balanced_accuracy"]
    columns_by_table = {
        "metrics": [*label_columns, "auc", "average_precision", "log_loss_bits"],
        "threshold": ["tp", "fp"],
        "brier": ["brier"],
        "reject": ["coverage", "expected_cost"],
    }
    for table_name, columns in columns_by_table.items():
        actual = workbench.table(weighted_run, table_name)[columns].to_numpy().astype(float)
        expected = workbench.table(repeated_run, table_name)[columns].to_numpy().astype(float)
        assert actual == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("dataset_name", ["breast-cancer", "wine"])
def test_weighted_and_bootstrap_metrics_match_sklearn(dataset_name):
    run = workbench.run(data=dataset_name, model="knn", set={"split.kind": "holdout", "features.scale": "none"})
    evaluation = run.fits[0].evaluation
    bootstrap = PairedBootstrap([evaluation])
    weights = bootstrap.resample_counts[:, 0] + 0.5
    y_true = evaluation.y_true
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, evaluation.y_pred, sample_weight=weights),
        "mcc": metrics.matthews_corrcoef(y_true, evaluation.y_pred, sample_weight=weights),
        "average_precision": metrics.average_precision_score(y_true, evaluation.scores, sample_weight=weights),
    }
    weighted_test_set = replace(evaluation.test_set, sample_weight=weights.astype(float))
    weighted_values = compute_metrics(replace(evaluation, test_set=weighted_test_set)).values
    assert {name: weighted_values[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    replicates = {name: bootstrap.compute_replicates([evaluation], name, weights[:, None])[0] for name in expected}
    assert replicates == pytest.approx(expected, abs=1e-5)


def test_equal_timestamps_are_inferred_as_group():
    timestamps = np.datetime64("2020-01-01T00:00:00") + np.random.default_rng(0).integers(10**7, size=60)
    run = workbench.run(data=make_patient_csv("logged", timestamps[PATIENT_IDS].astype(str)), set=KNN_SETTINGS)
    assert get_mean_auc(run) < 0.65
    assert "Grouped by 'logged': 60 events, none on both sides." in workbench.warnings(run)
    assert workbench.run(workbench.from_toml(run.experiment)).reused == 5
