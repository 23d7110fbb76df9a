"""Stability of the stored format: pinned tags and field names, and the files that release 0.3.0 wrote."""

import dataclasses
import json
import pkgutil
import shutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest
from conftest import skip_unless
from polars.testing import assert_frame_equal

import workbench
from workbench.core.serialization import Stored
from workbench.experiments.storage.field_names import STORED_FIELD_NAMES, get_stored_name
from workbench.reporting.views.registry import build_views

STORED_DIRECTORY = Path(workbench.__file__).parents[1] / "tests" / "stored"
RELEASE_DIRECTORY = STORED_DIRECTORY / "release-0.3.0"
RUN_NAMES = sorted(path.parent.name for path in RELEASE_DIRECTORY.glob("*/run"))
MODEL_NAMES = sorted(path.parent.name for path in RELEASE_DIRECTORY.glob("*/exported.model"))


def get_stored_classes():
    for module in pkgutil.walk_packages(workbench.__path__, "workbench."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    return {tag: cls for tag, cls in Stored.classes_by_tag.items() if cls.__module__.startswith("workbench.")}


def get_source_path(name):
    if name.startswith("tags"):
        return RELEASE_DIRECTORY / "generated-tags.csv"
    if name in ("text-auto", "embedding"):
        return RELEASE_DIRECTORY / "generated-texts.csv"
    return RELEASE_DIRECTORY / "generated-table.csv"


def open_released_run(name, home):
    shutil.copytree(RELEASE_DIRECTORY / name / "run", home / "runs" / name)
    return workbench.open_run(name)


def assert_matches_csv(table, path, columns=None):
    expected = pl.read_csv(path, columns=columns, schema_overrides=table.schema)
    assert_frame_equal(table.select(expected.columns), expected, rel_tol=1e-4, abs_tol=1e-6)


def test_stored_names_match_the_pinned_format():
    stored_names = {}
    for tag, stored_class in get_stored_classes().items():
        fields = [field for field in dataclasses.fields(stored_class) if field.metadata.get("stored", True)]
        stored_names[tag] = sorted(get_stored_name(tag, field.name) for field in fields)
    assert stored_names == json.loads((STORED_DIRECTORY / "fields.json").read_text())


def test_stored_field_names_refer_to_existing_fields():
    classes = get_stored_classes() | {"run": workbench.Run}
    for tag, names in STORED_FIELD_NAMES.items():
        assert names.keys() <= {field.name for field in dataclasses.fields(classes[tag])}


@pytest.mark.parametrize("name", RUN_NAMES)
def test_released_run_opens_with_the_same_metrics(name, home):
    run = open_released_run(name, home)
    assert (run.status, len(run.finished)) == ("done", run.planned)
    assert_matches_csv(workbench.table(run, "metrics"), RELEASE_DIRECTORY / name / "metrics.csv")


@pytest.mark.parametrize("name", [name for name in RUN_NAMES if name != "embedding"])
def test_released_run_shows_every_view(name, home):
    run = open_released_run(name, home)
    for view in build_views(run).values():
        assert all(page.build_blocks() for page in view.build_pages(run))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_released_model_file_gives_the_same_predictions(name):
    if name == "embedding":
        skip_unless(find_spec("onnxruntime"), "needs the `embeddings` extra")
    prediction = workbench.predict(RELEASE_DIRECTORY / name / "exported.model", get_source_path(name))
    assert_matches_csv(prediction.table, RELEASE_DIRECTORY / name / "predicted.csv")


def test_released_audit_loads_every_finding(home):
    run = open_released_run("reweighted", home)
    assert_matches_csv(workbench.table(run, "audit"), RELEASE_DIRECTORY / "reweighted" / "audit.csv")


def test_released_checks_give_the_same_results(home):
    run = open_released_run("checked", home)
    columns = ["check", "expected", "within", "got", "result"]
    assert_matches_csv(workbench.table(run, "checks"), RELEASE_DIRECTORY / "checked" / "checks.csv", columns)


def test_released_run_keeps_its_warnings(home):
    run = open_released_run("corrected", home)
    assert any("4 relabelled, 1 dropped" in warning for warning in workbench.warnings(run))


def run_released_experiment(name):
    toml = (RELEASE_DIRECTORY / name / "run" / "experiment.toml").read_text()
    experiment = workbench.from_toml(toml.replace("/data/generated", str(RELEASE_DIRECTORY)))
    return experiment, workbench.run(experiment)


@pytest.mark.parametrize("name", ["text-auto", "corrected", "naive-bayes"])
def test_released_experiment_gives_the_same_metrics_again(name):
    _, run = run_released_experiment(name)
    columns = ["accuracy", "log_loss_bits"]
    assert_matches_csv(workbench.table(run, "metrics"), RELEASE_DIRECTORY / name / "metrics.csv", columns)


@pytest.mark.parametrize(("name", "metric"), [("auto", "log_loss_bits"), ("tags-auto", "micro_f1")])
def test_released_auto_experiment_replays_its_search(name, metric):
    """Compare with a tolerance, since the random numbers of boosted trees differ between XGBoost releases."""
    experiment, run = run_released_experiment(name)
    assert workbench.from_toml(run.experiment).values["model.reached"] == experiment.values["model.reached"]
    expected = pl.read_csv(RELEASE_DIRECTORY / name / "metrics.csv")[metric].item()
    assert workbench.table(run, "metrics")[metric].item() == pytest.approx(expected, abs=0.03)
