"""The contract of all models. A new model is discovered and tested automatically."""

import numpy as np
import pytest
from examples import make_training_set

import workbench
from workbench.core.arrays import to_csr
from workbench.core.errors import Cancelled
from workbench.core.options import format_value
from workbench.core.progress import Progress
from workbench.models import get_model_registry
from workbench.tui.form_state import ExperimentDraft

MODEL_CLASSES = get_model_registry()


def has_time_budget(name):
    return MODEL_CLASSES[name]().time_budget is not None


def parametrize_models(names):
    """Parametrize a test by model `name`. A model with a time budget fits many others, so it is marked slow."""
    parameters = [pytest.param(name, marks=[pytest.mark.slow] if has_time_budget(name) else []) for name in names]
    return pytest.mark.parametrize("name", parameters)


for_all_models = parametrize_models(MODEL_CLASSES)
for_trainable_models = parametrize_models(
    name for name, model_class in MODEL_CLASSES.items() if not model_class.input_requirements.true_density
)


def make_blobs(n_classes):
    """Return `(X, y)` for Gaussian classes, with a fifth of the entries set to zero."""
    rng = np.random.default_rng(0)
    y = np.arange(120) % n_classes
    X = rng.normal(size=(120, 4)) + 2 * np.eye(4)[y]
    return X * (rng.random((120, 4)) < 0.8), y


def get_gaussian_settings(name):
    """Return the settings for model `name` on two-gaussians, with a time budget that no search exhausts."""
    settings = {"data.size": 400, "split.test_size": 200}
    return settings | {"model.seconds": 3_600} if has_time_budget(name) else settings


def fit_default_model(name, X, y):
    return MODEL_CLASSES[name]().fit(make_training_set(X, y), Progress())


@for_all_models
def test_model_scores_are_independent_of_the_job_count(name):
    serial_run, parallel_run = (
        workbench.run(data="two-gaussians", model=name, set=get_gaussian_settings(name), jobs=jobs, fresh=True)
        for jobs in (1, 2)
    )
    assert serial_run.fits[0].evaluation.scores.tolist() == parallel_run.fits[0].evaluation.scores.tolist()


@for_trainable_models
@pytest.mark.parametrize("n_classes", [2, 3])
def test_model_scores_are_equal_for_dense_and_sparse_input(name, n_classes):
    X, y = make_blobs(n_classes)
    dense_scores = fit_default_model(name, X, y).decision_function(X)
    sparse_scores = fit_default_model(name, to_csr(X), y).decision_function(to_csr(X))
    assert dense_scores == pytest.approx(sparse_scores, abs=1e-6)


@for_trainable_models
def test_model_scores_a_row_independently_of_its_batch(name):
    X, y = make_blobs(3)
    model = fit_default_model(name, X, y)
    assert model.decision_function(X[7:8])[0] == pytest.approx(model.decision_function(X)[7])


@for_trainable_models
def test_model_positive_class_is_independent_of_row_order(name, write_file):
    lines = [f"{row[0]},{row[1]},{['dog', 'cat'][label]}" for row, label in zip(*make_blobs(2), strict=True)]
    for ordered_lines in (lines, lines[::-1]):
        path = write_file("pets.csv", "\n".join(["a,b,y", *ordered_lines]))
        run = workbench.run(data=path, model=name, set={"split.kind": "none"})
        metrics = workbench.table(run, "metrics").row(0, named=True)
        assert metrics["positive"] == "cat"
        assert metrics["auc"] > 0.75 or name == "majority"


@for_all_models
@pytest.mark.parametrize("calibrate", ["none", "sigmoid"])
def test_model_scores_are_unchanged_after_storage(name, calibrate):
    calibration = {"model.calibrate": calibrate} if "calibrate" in MODEL_CLASSES[name].get_options() else {}
    run = workbench.run(data="two-gaussians", model=name, set=get_gaussian_settings(name) | calibration)
    stored_run = workbench.open_run(run.id)
    evaluation = stored_run.fits[0].evaluation
    test_columns = stored_run.load_dataset(stored_run.fits[0]).take_columns(evaluation.test_set.row_indices)
    X_test = evaluation.pipeline.encoder.transform(test_columns)
    assert evaluation.pipeline.decision_function(X_test).tolist() == run.fits[0].evaluation.scores.tolist()


@for_all_models
def test_model_cancellation_ends_the_run_after_one_fit(name, monkeypatch):
    experiment = workbench.configure(
        data="two-gaussians", model=name, set=get_gaussian_settings(name) | {"split.repeats": 2}
    )
    execution = workbench.Execution(experiment, jobs=1)
    method_name = "fit_within_budget" if has_time_budget(name) else "fit"
    fit = getattr(MODEL_CLASSES[name], method_name)

    def fit_and_cancel(*arguments):
        if not has_time_budget(name):  # a search that is cancelled before its first member has no result
            execution.cancel()
        result = fit(*arguments)
        execution.cancel()
        return result

    monkeypatch.setattr(MODEL_CLASSES[name], method_name, fit_and_cancel)
    run = execution.run()
    assert (run.status, len(run.fits), run.planned) == ("cancelled", 1, 2)


@parametrize_models(name for name, model_class in MODEL_CLASSES.items() if "iterations" in model_class.get_options())
def test_iterative_model_raises_when_cancelled(name):
    progress = Progress()
    progress.cancel_event.set()
    with pytest.raises(Cancelled):
        MODEL_CLASSES[name]().fit(make_training_set(*make_blobs(2)), progress)


def get_non_default_value(option):
    if option.value_type is bool:
        return not option.default
    if option.value_type is str and not option.choices:
        return "text"
    if option.default in option.words:
        return 2.0
    return option.choices[-1] if option.choices else option.value_type((option.default or 0) + 1)


@for_all_models
def test_model_options_round_trip_through_form_flags_and_toml(name):
    values = {key: get_non_default_value(option) for key, option in MODEL_CLASSES[name].get_options().items()}
    flag_values = {f"model.{key}": format_value(value) for key, value in values.items()}
    flag_experiment = workbench.configure(data="iris", model=name, set=flag_values)
    field_texts = {field.key: field.text for field in ExperimentDraft(flag_experiment).build_fields(has_text=False)}
    form_values = {key: field_texts[key] for key in ("model.name", *flag_values)}
    form_experiment = ExperimentDraft(workbench.configure(data="iris"), form_values).experiment
    toml_experiment = workbench.from_toml(workbench.to_toml(flag_experiment))
    for experiment in (flag_experiment, form_experiment, toml_experiment):
        assert experiment.get_configs()[0].model == MODEL_CLASSES[name](**values)


@pytest.mark.parametrize("data", [name for name in workbench.catalog() if name not in ("rcv1", "rcv1-train")])
@pytest.mark.parametrize("with_time_budget", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_model_runs_on_each_dataset_or_reports_incompatibility(data, with_time_budget, request):
    if not workbench.catalog()[data].is_available:
        request.getfixturevalue("course_data")
    settings = {"split.kind": "holdout", "split.train_size": 120, "split.test_size": 25, "split.shrink": True}
    if with_time_budget:
        settings["model.seconds"] = 1
    incompatible_names = set()
    for name in MODEL_CLASSES:
        if has_time_budget(name) != with_time_budget:
            continue
        try:
            run = workbench.run(data=data, model=name, set=settings)
        except workbench.InputError as error:
            assert f"{name} is incompatible with {data}: " in str(error)
            incompatible_names.add(name)
        else:
            assert run.finished or "lower model.eta" in run.fits[0].message
    assert incompatible_names <= {"bayes-optimal", "knn"}
