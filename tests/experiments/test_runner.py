"""The runner: sweeps, failures, cancellation and the use of threads."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import workbench
from workbench.core.system.threads import limit_native_threads
from workbench.models.logistic import Logistic

SWEEP = {"data": "breast-cancer", "set": {"split.kind": "holdout"}, "sweep": {"model.C": [0.1, 1, 10, 100]}}


def inject_before_fit(monkeypatch, C, action):
    """Call `action` before each logistic regression fit whose regularization parameter is `C`."""
    original_fit = Logistic.fit

    def fit_after_action(self, *args):
        if self.C == C:
            action()
        return original_fit(self, *args)

    monkeypatch.setattr(Logistic, "fit", fit_after_action)


def test_scaler_is_fitted_on_training_rows_only():
    evaluation = workbench.run(data="breast-cancer", set={"split.kind": "holdout", "model.C": 1}).fits[0].evaluation
    X, y = load_breast_cancer(return_X_y=True)
    train_indices = np.setdiff1d(np.arange(len(y)), evaluation.test_set.row_indices)
    reference = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-10))
    expected_scores = reference.fit(X[train_indices], 1 - y[train_indices]).decision_function(
        X[evaluation.test_set.row_indices]
    )
    assert evaluation.scores == pytest.approx(expected_scores, abs=1e-3)


def test_failed_fit_does_not_stop_other_fits(monkeypatch, run_cli):
    inject_before_fit(monkeypatch, 1, lambda: 1 / 0)
    run = workbench.run(**SWEEP)
    assert [fit.status for fit in run.fits] == ["converged", "failed", "converged", "converged"]
    assert "Fit 2 failed: ZeroDivisionError: division by zero." in workbench.warnings(run)
    assert run_cli("run", "--data", "iris", "--sweep", "model.C=1,2", "--out", "out").exit_code == 1


def test_cancel_keeps_finished_fits(monkeypatch):
    execution = workbench.Execution(workbench.configure(**SWEEP))
    inject_before_fit(monkeypatch, 10, execution.cancel)
    run = execution.run()
    assert (run.status, [fit.status for fit in run.fits]) == ("cancelled", ["converged", "converged", "cancelled"])
    assert workbench.table(run, "metrics")["auc"].count() == 2


def test_predictions_do_not_depend_on_job_count():
    sweep = {"model.name": "logistic,linear-svm", "model.C": "0.1,10", "data.positive": "earn,crude"}
    serial_run, parallel_run = (
        workbench.run(data="reuters-demo", sweep=sweep, jobs=jobs, fresh=True) for jobs in (1, 3)
    )
    assert workbench.table(serial_run, "predictions").equals(workbench.table(parallel_run, "predictions"))


def test_sweep_supports_feature_and_split_keys():
    run = workbench.run(data="reuters-demo", sweep={"features.min_df": [1, 20], "split.train_size": [300, "100%"]})
    metrics = workbench.table(run, "metrics")
    assert metrics["n_train"].to_list() == [300, 3000, 300, 3000]
    assert metrics.filter(pl.col("n_train") == 3000)["n_features"].is_sorted(descending=True)
    assert metrics["n_features"].n_unique() == 4


def test_swept_fit_equals_single_fit():
    arguments = {"data": "reuters-demo", "model": "linear-svm", "fresh": True}
    topics = workbench.survey("reuters-demo").dataset.labels.classes[:3]
    for fit in workbench.run(**arguments, sweep={"data.positive": topics, "model.C": [0.1, 1, 10, 100]}).fits[::5]:
        (single_fit,) = workbench.run(**arguments, set=fit.swept_params).fits
        assert len(fit.evaluation.pipeline.encoder.features) > 1000  # wide enough for batched fitting
        assert single_fit.evaluation.scores.tolist() == fit.evaluation.scores.tolist()


def test_sweep_mixes_binary_and_two_topic_multiclass_targets(write_file):
    lines = (f"{('1', '2', '1,2')[index % 3]} {index % 3 + 1}:1 {10 + 7 * index}:1\n" for index in range(60))
    params = {"split.kind": "holdout", "split.stratify": False}
    sweep = {"data.positive": ["1", "2", "none"]}
    run = workbench.run(data=write_file("topics.svm", "".join(lines)), set=params, sweep=sweep)
    assert [fit.status for fit in run.fits] == ["converged"] * 3


def test_overlapping_thread_limits_restore_blas_threads():
    with threadpool_limits(2):
        first_limit = limit_native_threads()
        second_limit = limit_native_threads()
        first_limit.__enter__()
        second_limit.__enter__()
        first_limit.__exit__(None, None, None)
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}
        second_limit.__exit__(None, None, None)
        assert {pool["num_threads"] for pool in threadpool_info()} == {2}


def test_memory_error_suggests_smaller_train_size(monkeypatch):
    monkeypatch.setattr("workbench.experiments.runner.task.fit_column_transformer", lambda *_: np.empty(2**58))
    with pytest.raises(workbench.WorkbenchError, match=r"not enough memory.*split\.train_size"):
        workbench.run(data="iris")


def test_last_round_of_fits_shares_idle_cores(monkeypatch):
    original_fit = Logistic.fit
    job_counts = []

    def record_job_count(self, training_set, progress, *args):
        job_counts.append(progress.jobs)
        return original_fit(self, training_set, progress, *args)

    monkeypatch.setattr(Logistic, "fit", record_job_count)
    workbench.run(data="iris", set={"model.C": 1, "split.folds": 6}, jobs=4)
    assert sorted(job_counts) == [1, 1, 1, 1, 2, 2]
