"""The distance, status and rank of each column in a drift report, and the drift view."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

import workbench
from workbench.core.columns import CategoricalColumn, NumericBlock, TextColumn
from workbench.core.progress import Progress
from workbench.experiments.inference.drift import DriftMonitor
from workbench.experiments.inference.metric_comparison import describe_metric_changes
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.row_sample import RowSample
from workbench.experiments.inference.scoring import BatchScorer
from workbench.reporting.views.data_drift import build_drift_table


def make_frame(row_count, seed):
    """Return `row_count` rows whose class depends on `lead_time` most, and on `noise` and `month` not at all."""
    rng = np.random.default_rng(seed)
    lead_time = rng.exponential(80, row_count).round()
    price = rng.normal(100, 20, row_count).round(2)
    refund = np.where(rng.random(row_count) < 0.2, rng.uniform(10, 50, row_count).round(1), 0)
    is_member = rng.random(row_count) < 0.2
    has_deposit = rng.random(row_count) < 0.7
    logits = lead_time / 30 + price / 25 + refund / 15 + 1.5 * is_member - 1.5 * has_deposit - 6
    columns = {
        "lead_time": lead_time,
        "price": price,
        "refund": refund,
        "member": np.where(is_member, "y", "n"),
        "deposit": np.where(has_deposit, "y", "n"),
        "month": rng.integers(1, 10, row_count),
        "noise": rng.normal(size=row_count).round(3),
        "label": np.where(logits > rng.logistic(size=row_count), "cancelled", "kept"),
    }
    return pl.DataFrame(columns)


@pytest.fixture
def run():
    make_frame(1500, seed=0).write_csv("train.csv")
    return workbench.run(data="train.csv", model="logistic", set={"split.kind": "holdout"})


@pytest.fixture
def predictor(run):
    Predictor.from_run(run, None, Progress()).save("m.model")
    return Predictor.load("m.model")


def build_report(predictor, **columns):
    make_frame(600, seed=1).with_columns(**columns).write_csv("new.csv")
    scorer = BatchScorer(predictor, "new.csv", {}, Progress())
    monitor = DriftMonitor(predictor.pipeline, predictor.profile, predictor.score_profile)
    for batch in scorer:
        monitor.add_batch(batch.columns, len(batch.scores), batch.scores)
    return monitor.build_report({}, Progress())


def get_changed_statuses(report):
    return {entry.column: entry.status for entry in report.columns if entry.status != "ok"}


def test_report_ranks_unchanged_columns_by_importance(predictor):
    report = build_report(predictor)
    names = [entry.column for entry in report.columns]
    assert (names[0], set(names[-2:])) == ("lead_time", {"month", "noise"})
    assert {entry.status for entry in report.entries} == {"ok"}
    assert not report.messages


def test_report_distance_approximates_kolmogorov_smirnov_statistic(predictor):
    report = build_report(predictor, price=pl.col("price") + 20)
    expected = ks_2samp(make_frame(1500, seed=0)["price"], make_frame(600, seed=1)["price"] + 20).statistic
    assert next(entry.distance for entry in report.columns if entry.column == "price") == pytest.approx(
        expected, abs=0.04
    )
    assert get_changed_statuses(report) == {"price": "shifted"}
    assert "'price'" in report.notes[0]


def test_report_marks_shifted_predictions(predictor):
    report = build_report(predictor, lead_time=pl.col("lead_time") * 2.5)
    assert get_changed_statuses(report) == {"lead_time": "shifted"}
    assert report.predictions.status == "shifted"


@pytest.mark.parametrize("name", ["lead_time", "price", "refund"])
@pytest.mark.parametrize("factor", [0.001, 1 / 12, 24])
def test_report_marks_changed_unit_as_broken(predictor, name, factor):
    assert get_changed_statuses(build_report(predictor, **{name: pl.col(name) * factor})) == {name: "broken"}


@pytest.mark.parametrize(("first", "second"), [("lead_time", "price"), ("member", "deposit")])
def test_report_marks_swapped_columns_as_broken(predictor, first, second):
    report = build_report(predictor, **{first: pl.col(second), second: pl.col(first)})
    assert get_changed_statuses(report) == {first: "broken", second: "broken"}
    assert f"swapped with '{second}'" in report.broken_columns[first]


def test_report_accepts_later_month(predictor):
    assert get_changed_statuses(build_report(predictor, month=pl.lit(10))) == {}


def test_report_marks_partly_empty_column_as_shifted(predictor):
    report = build_report(predictor, price=pl.when(pl.col("noise") > 0).then("price"))
    assert get_changed_statuses(report) == {"price": "shifted"}


def test_row_sample_is_bounded_and_independent_of_batch_size():
    values = np.arange(30_000.0)

    def draw_sample(batch_count):
        sample = RowSample(3)
        for batch in np.array_split(values, batch_count):
            strings = pl.Series(batch).cast(pl.String)
            columns = [NumericBlock(("x",), batch[:, None]), CategoricalColumn.from_series("c", strings)]
            sample.add_batch([*columns, TextColumn("t", strings)], len(batch), batch)
        return sample

    sample = draw_sample(7)
    numbers, categories, texts = sample.columns
    assert len(sample) == 5_000
    assert sample.scores.mean() == pytest.approx(values.mean(), rel=0.03)
    assert sample.scores.tolist() == draw_sample(1).scores.tolist() == numbers.values[:, 0].tolist()
    assert categories.to_series().to_list() == texts.documents.to_list() == list(map(str, sample.scores.tolist()))


def test_model_file_stores_intervals_of_run(run, predictor):
    expected = workbench.table(run, "intervals").filter(metric="accuracy").select("value", "low", "high").row(0)
    assert predictor.metric_intervals["accuracy"] == pytest.approx(expected)
    (note,) = describe_metric_changes(predictor.metric_intervals, {"accuracy": 0.5, "auc": None})
    assert note.startswith(f"accuracy 0.5000 is below the run's 95% interval: {expected[0]:.4f}")


def test_drift_table_opens_both_distributions(predictor):
    table = build_drift_table(build_report(predictor, member=pl.lit("y")))
    for row_index, name in enumerate(table.frame["column"]):
        bins = table.open_cell(row_index, "").build_blocks()[0].frame
        assert bins.select("training", "new").sum().row(0) == pytest.approx((1, 1))
        if name == "member":
            assert bins.filter(values="y").row(0)[1:] == pytest.approx((0.2, 1), abs=0.03)


def test_drift_view_compares_test_file_with_training_rows():
    make_frame(600, seed=0).write_csv("train.csv")
    make_frame(300, seed=1).with_columns(pl.col("price") / 100).write_csv("test.csv")
    table = workbench.table(workbench.run(data="train.csv", set={"data.test": "test.csv"}), "drift")
    assert table.filter(status="broken")["column"].to_list() == ["price"]
    assert table["column"][-1] == "(predictions)"


@pytest.mark.parametrize(
    ("has_codes", "value", "is_missing"),
    [(True, -999, True), (True, 99999, True), (True, 999, False), (True, -998.5, False), (False, -999, False)],
)
def test_predict_takes_only_distant_code_as_missing(has_codes, value, is_missing):
    make_frame(300, seed=0).write_csv("train.csv")
    run = workbench.run(data="train.csv", set={"split.kind": "none", "data.missing_codes": has_codes})
    rows = make_frame(1, seed=1)[[0, 0]].with_columns(lead_time=pl.Series([value, None], dtype=float))
    code_score, missing_score = workbench.predict(run, rows).table["score"]
    assert (code_score == missing_score) == is_missing
