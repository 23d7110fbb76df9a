"""Naive Bayes: exact fractions, agreement with scikit-learn, and variance floors."""

import numpy as np
import polars as pl
import pytest
from examples import make_training_set
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

import workbench
from workbench.core.arrays import log_softmax, to_csr
from workbench.core.estimator import FeatureKind
from workbench.core.progress import Progress
from workbench.models.naive_bayes.naive_bayes import NaiveBayes
from workbench.reporting.views.registry import build_views


def get_fractions(table, class_name):
    return dict(table.filter(pl.col("class") == class_name).select("event", "fraction").rows())


def test_lung_diagnosis_parameters_are_exact_fractions():
    table = workbench.table(workbench.run("lung-diagnosis"), "probabilities")
    events = ["prior", "shadow=Yes", "dyspnea=Yes", "inflammation=Yes"]
    assert [get_fractions(table, "Bronchitis")[event] for event in events] == ["1/2", "2/3", "2/3", "1"]
    assert [get_fractions(table, "Tuberculosis")[event] for event in events] == ["1/2", "2/3", "1/3", "1/3"]


def test_lung_diagnosis_joint_and_posterior_are_exact():
    run = workbench.run("lung-diagnosis")
    table = workbench.table(run, "working")
    assert [get_fractions(table, name)["joint"] for name in ("Bronchitis", "Tuberculosis")] == ["1/9", "2/27"]
    assert dict(workbench.table(run, "posterior").rows())["Bronchitis"] == pytest.approx(0.6)


def test_lung_diagnosis_warns_of_the_zero_probability(run_cli):
    assert "P(inflammation=No | Bronchitis) = 0" in run_cli("run", "lung-diagnosis").stdout


@pytest.mark.parametrize(("symptoms", "expected"), [("yes, yes, no", 0), ("inflammation=Yes", 0.75), ("?,Yes", 2 / 3)])
def test_posterior_is_computed_from_full_or_partial_input(symptoms, expected):
    table = workbench.table(workbench.run("lung-diagnosis"), "posterior", input=symptoms)
    assert dict(table.rows())["Bronchitis"] == pytest.approx(expected, abs=1e-12)


def test_posterior_rejects_a_misspelled_category():
    with pytest.raises(workbench.InputError, match="did you mean Yes"):
        workbench.table(workbench.run("lung-diagnosis"), "posterior", input="Yess")


@pytest.mark.parametrize(
    ("kind", "reference", "max_value"),
    [
        (FeatureKind.BINARY, BernoulliNB(alpha=2), 1),
        (FeatureKind.COUNT, MultinomialNB(alpha=2), 5),
        (FeatureKind.NUMERIC, GaussianNB(), 50),
    ],
)
def test_naive_bayes_matches_sklearn(kind, reference, max_value):
    rng = np.random.default_rng(0)
    X = rng.integers(max_value + 1, size=(90, 7)).astype(float)
    y = rng.integers(3, size=90)
    model = NaiveBayes(alpha=2).fit(make_training_set(X, y, kind), Progress())
    assert log_softmax(model.decision_function(X)) == pytest.approx(reference.fit(X, y).predict_log_proba(X), abs=1e-6)


@pytest.mark.parametrize("draw_values", [lambda rng, size: 2.0, np.random.Generator.lognormal])
def test_zero_variance_features_do_not_dominate_the_posterior(draw_values):
    rng = np.random.default_rng(0)
    y = np.arange(1_100) % 2
    rare_features = (rng.random((len(y), 12)) < 0.02) * draw_values(rng, size=(len(y), 12))
    X = np.column_stack([rng.normal(size=len(y)) + 4 * y, rare_features])
    scores = NaiveBayes().fit(make_training_set(X[:100], y[:100]), Progress()).decision_function(X[100:])
    assert ((scores > 0) == y[100:]).mean() > 0.9


@pytest.mark.parametrize("to_matrix", [np.array, to_csr])
@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-30, 0), (1, 1.79e12)])
def test_variance_floor_is_the_quantization_variance_at_any_scale(to_matrix, factor, offset):
    X = to_matrix(np.array([[0.0, 5], [0, 5], [3, 5], [6, 5]]) * factor + offset)
    (likelihood,) = NaiveBayes().fit(make_training_set(X, [0, 0, 1, 1]), Progress()).likelihoods
    assert (likelihood.variances / factor**2).tolist() == [pytest.approx([3**2 / 12, 1.5**2])]


def test_gaussian_table_distinguishes_means_at_a_large_offset(write_file):
    lines = "".join(f"{1_790_000_000 + index // 2},{index // 20}\n" for index in range(40))
    run = workbench.run(
        data=write_file("t.csv", "started,y\n" + lines), model="naive-bayes", set={"split.kind": "none"}
    )
    pages = build_views(run)["model"].build_pages(run)
    assert pages[0].build_blocks()[-1].layout.row(0)[1:] == ("1790000004.5 ± 2.87", "1790000014.5 ± 2.87")


def test_maximum_likelihood_preserves_zero_probabilities():
    X = np.array([[1.0, 0], [1, 1], [0, 1], [1, 1]])
    model = NaiveBayes(alpha=0).fit(make_training_set(X, [0, 0, 1, 1], FeatureKind.BINARY), Progress())
    assert model.decision_function(np.array([[0.0, 1], [1, 0], [0, 0]])).tolist() == [np.inf, -np.inf, 0]
