"""`workbench.Classifier` as a scikit-learn estimator."""

import numpy as np
import pytest
from frames import SENTIMENT_LABELS, TEXTS, convert_to_pandas, make_customer_frame
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import estimator_checks_generator

import workbench
from workbench import Classifier, InputError

LOGISTIC = Classifier("logistic", {"model.C": 1})

# `check_array_api_input` skips itself unless SciPy was imported in its array API mode.
ESTIMATOR_CHECKS = [
    pytest.param(estimator, check, id=check.func.__name__)
    for estimator, check in estimator_checks_generator(LOGISTIC)
    if check.func.__name__ != "check_array_api_input"
]


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize(("estimator", "check"), ESTIMATOR_CHECKS)
def test_classifier_passes_sklearn_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [("no", "yes"), (10, 2), (False, True), (0.0, 1.0), ("1", "2")])
def test_save_and_load_preserve_predictions_and_label_type(classes, home):
    frame = convert_to_pandas(make_customer_frame())
    X = frame.drop(columns="churn")
    y = np.array(classes)[(frame["churn"] == "yes").astype(int)]
    classifier = clone(LOGISTIC).fit(X, y)
    assert not home.exists()
    classifier.save("churn.model")
    loaded_classifier = workbench.load("churn.model")
    assert classifier.score(X, y) > 0.8
    assert loaded_classifier.score(X, y) == classifier.score(X, y)
    assert loaded_classifier.classes_.tolist() == sorted(classes)
    assert np.array_equal(loaded_classifier.predict_proba(X), classifier.predict_proba(X))
    assert {path.parent.name for path in home.rglob("*") if path.is_file()} == {"exports"}  # the export manifest


def test_exported_model_file_loads_as_classifier():
    train = make_customer_frame()
    test = make_customer_frame(20, seed=1)
    run = workbench.run(data=train, label="churn", set={"model.C": 1})
    expected = workbench.predict(run, test).table
    (path,) = workbench.export(run, "churn.model", form="model")
    classifier = workbench.load(path)
    assert np.allclose(classifier.predict_proba(test)[:, 1], expected["p_yes"])
    assert workbench.predict(path, test).table.equals(expected)
    assert workbench.predict(classifier, test).table.equals(expected)
    refitted_classifier = clone(classifier).fit(train.drop("churn"), train["churn"])
    assert np.allclose(refitted_classifier.predict_proba(test)[:, 1], expected["p_yes"])


def test_classifier_cross_validates_on_texts():
    assert cross_val_score(LOGISTIC, TEXTS, SENTIMENT_LABELS, cv=2).min() == 1


def test_classifier_without_probabilities_has_decision_function():
    classifier = Classifier("linear-svm", {"model.C": 1}).fit(TEXTS, SENTIMENT_LABELS)
    assert not hasattr(classifier, "predict_proba")
    assert np.sign(classifier.decision_function(["awful film", "great film"])).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Classifier().predict(TEXTS), "not fitted"),
        (lambda: Classifier("logistc").fit(TEXTS, SENTIMENT_LABELS), "logistic"),
        (lambda: Classifier("logistic", {"model.C": [1, 2]}).fit(TEXTS, SENTIMENT_LABELS), "one model"),
        (lambda: Classifier().fit(TEXTS, [None, *SENTIMENT_LABELS[1:]]), "missing labels"),
        (lambda: workbench.load("missing.model"), "no file"),
    ],
)
def test_classifier_raises_input_error_for_invalid_input(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
