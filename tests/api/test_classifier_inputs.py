"""Column selection, sample weights and warnings of `Classifier`, and its use in meta-estimators."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression

import workbench
from workbench import Classifier
from workbench.models import get_model_registry

ROW_COUNT = 120
LABELS = np.repeat([0, 1], ROW_COUNT // 2)


def make_logistic_classifier():
    return Classifier("logistic", {"model.C": 1})


def make_features(shift=0.0):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.normal(size=ROW_COUNT) + shift * LABELS, "b": rng.normal(size=ROW_COUNT)})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("dose", np.arange(ROW_COUNT) * 3),
        ("id", np.arange(ROW_COUNT)),
        ("patient_id", np.arange(ROW_COUNT) // 6),
        ("flag", LABELS),
        ("outcome", np.where(LABELS, "up", "down")),
    ],
)
def test_classifier_uses_column_that_run_excludes(name, values):
    features = make_features().assign(**{name: values})
    with warnings.catch_warnings(action="error"):
        classifier = make_logistic_classifier().fit(features, LABELS)
    assert name in classifier.predictor_.pipeline.encoder.inputs
    assert classifier.score(features, LABELS) > 0.95


def test_classifier_fits_when_every_column_is_sorted():
    features = pd.DataFrame({"a": np.arange(ROW_COUNT), "b": np.arange(ROW_COUNT) * 2})
    assert make_logistic_classifier().fit(features, LABELS).score(features, LABELS) > 0.95


def test_classifier_keeps_explicit_column_roles():
    features = make_features().assign(id=np.arange(ROW_COUNT), dose=np.arange(ROW_COUNT) * 3)
    classifier = Classifier("logistic", {"data.ignore": "id", "data.numeric": "a"}).fit(features, LABELS)
    assert set(classifier.predictor_.pipeline.encoder.inputs) == {"a", "b", "dose"}


def test_classifier_ignores_named_index():
    features = make_features().set_axis(pd.Index(np.arange(ROW_COUNT) * 3, name="dose"))
    assert set(make_logistic_classifier().fit(features, LABELS).predictor_.pipeline.encoder.inputs) == {"a", "b"}


def test_fit_warns_about_empty_column():
    with pytest.warns(UserWarning, match="'load' is not used"):
        make_logistic_classifier().fit(make_features().assign(load=np.nan), LABELS)


@pytest.mark.parametrize(("name", "value"), [("color", "green"), ("color", None), ("a", np.nan)])
def test_score_warns_about_unseen_or_empty_column(name, value):
    features = make_features(shift=1).assign(color=np.where(LABELS, "red", "blue"))
    classifier = make_logistic_classifier().fit(features, LABELS)
    with warnings.catch_warnings(action="error"):
        classifier.score(features, LABELS)
    with pytest.warns(UserWarning, match=f"'{name}'") as recorded_warnings:
        classifier.score(features.assign(**{name: value}), LABELS)
    assert recorded_warnings[0].filename == __file__


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, pd.DataFrame.to_numpy, lambda frame: sparse.csr_array(frame.to_numpy())]
)
def test_sample_weight_equals_repeated_rows(convert):
    features = make_features(shift=1)
    counts = np.where(LABELS, 3, np.arange(ROW_COUNT) % 2)
    repeated_indices = np.arange(ROW_COUNT).repeat(counts)
    weighted = make_logistic_classifier().fit(convert(features), LABELS, sample_weight=counts)
    repeated = make_logistic_classifier().fit(convert(features.iloc[repeated_indices]), LABELS[repeated_indices])
    weighted.save("weighted.model")
    probabilities = workbench.load("weighted.model").predict_proba(convert(features))
    assert np.allclose(probabilities, repeated.predict_proba(convert(features)))


@pytest.mark.parametrize("weights", [[1, 2], -np.ones(ROW_COUNT), np.full(ROW_COUNT, np.nan), np.zeros(ROW_COUNT)])
def test_fit_rejects_invalid_sample_weight(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        make_logistic_classifier().fit(make_features(), LABELS, sample_weight=weights)


@pytest.mark.parametrize("model", sorted(set(get_model_registry()) - {"auto", "bayes-optimal"}))
def test_response_methods_are_the_same_before_and_after_fit(model):
    classifier = Classifier(model)
    methods_before_fit = hasattr(classifier, "predict_proba"), hasattr(classifier, "decision_function")
    classifier.fit(make_features(shift=1).abs(), LABELS)
    assert methods_before_fit == (hasattr(classifier, "predict_proba"), hasattr(classifier, "decision_function"))


@pytest.mark.parametrize("calibrate", ["none", "sigmoid"])
@pytest.mark.parametrize(
    "make_meta_estimator",
    [
        lambda inner: StackingClassifier([("svm", inner)], LogisticRegression(), cv=2),
        lambda inner: CalibratedClassifierCV(inner, cv=2),
        lambda inner: CalibratedClassifierCV(inner, cv=2, ensemble=False),
    ],
)
def test_linear_svm_works_in_meta_estimator(make_meta_estimator, calibrate):
    features = make_features(shift=4)
    estimator = make_meta_estimator(Classifier("linear-svm", {"model.C": 1, "model.calibrate": calibrate}))
    probabilities = estimator.fit(features, LABELS).predict_proba(features)
    assert (probabilities.argmax(axis=1) == LABELS).mean() > 0.9
