"""Contract tests for all feature steps."""

import numpy as np
import polars as pl
import pytest
from tables import save_csv

import workbench
from workbench.core.target import Target
from workbench.experiments.storage.codec import Codec
from workbench.preprocessing import get_step_registry
from workbench.preprocessing.selection import _score_features


def iter_option_overrides(step_class):
    """Yield an override for each non-default value of each option of `step_class`."""
    for name, option in step_class.get_options().items():
        values = {bool: [not option.default], int: [3]}.get(option.value_type, option.choices)
        yield from ({f"features.{name}": value} for value in values if value != option.default)


OVERRIDES = [
    {},
    {"features.ngrams": "1"},
    {"features.ngrams": "2-3"},
    {"features.chars": "none"},
    {"features.chars": "1-3"},
    *(overrides for step_class in get_step_registry().values() for overrides in iter_option_overrides(step_class)),
]


def make_mixed_csv(file_name, seed, row_count):
    """Write a numeric, a categorical and a text column, whose distributions and vocabulary depend on `seed`."""
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    words = [f"w{letter}{seed * 'x'}" for letter in "abcd"] + ["both", "sides"]
    return save_csv(
        file_name,
        dose=pl.Series(rng.normal(seed, 1 + seed, row_count) + y).scatter(range(seed, row_count, 7), None),
        ward=rng.choice(["east", "west", f"wing{seed}"], row_count),
        remark=[" ".join(rng.choice(words, 7)) for _ in y],
        y=rng.permutation(y) if seed else y,
    )


def fit_and_evaluate(overrides, test_path):
    options = {"data.test": test_path, "data.text": "remark", **overrides}
    return workbench.run(data=make_mixed_csv("train.csv", 0, 40), set=options).fits[0].evaluation


@pytest.mark.parametrize("overrides", OVERRIDES, ids=str)
def test_fitted_pipeline_is_independent_of_test_set(overrides, tmp_path):
    saved_file_names = []
    coefficients = []
    for seed in (1, 2):
        pipeline = fit_and_evaluate(overrides, make_mixed_csv(f"test{seed}.csv", seed, 20 + seed)).pipeline
        directory = tmp_path / f"pipeline{seed}"
        Codec(directory).save(pipeline, directory / "pipeline.npz")
        saved_file_names.append(sorted(path.name for path in directory.iterdir()))
        coefficients.append(pipeline.model.coef.tolist())
    assert saved_file_names[0] == saved_file_names[1]
    assert coefficients[0] == coefficients[1]


@pytest.mark.parametrize("overrides", OVERRIDES, ids=str)
def test_stored_pipeline_reproduces_test_scores(overrides):
    test_path = make_mixed_csv("test.csv", 1, 20)
    evaluation = fit_and_evaluate(overrides, test_path)
    assert len(evaluation.pipeline.encoder.features) == len(evaluation.pipeline.model.coef)
    assert workbench.predict("last", test_path).table["score"].to_numpy() == pytest.approx(evaluation.scores)


def test_supervised_features_are_not_shared_between_targets():
    y = np.arange(60) % 3
    noise = np.arange(60) % 7 / 10
    data = save_csv(**{f"is{class_index}": (y == class_index) + noise for class_index in range(3)}, y=y)
    run = workbench.run(data=data, set={"features.select": 1, "data.positive": "all", "split.kind": "holdout"})
    assert [fit.evaluation.pipeline.encoder.features.names for fit in run.fits] == [("is0",), ("is1",), ("is2",)]


def test_binary_feature_score_is_pearson_chi2():
    from scipy.stats import chi2_contingency

    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    X = rng.integers(2, size=(200, 1)).astype(float)
    expected = chi2_contingency(np.bincount(2 * y + X[:, 0].astype(int)).reshape(3, 2)).statistic
    assert _score_features(X, Target(("a", "b", "c"), y).indicator_matrix)[0] == pytest.approx(expected)
