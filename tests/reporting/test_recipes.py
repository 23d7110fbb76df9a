"""Tests of the bundled recipes and of experiment checks."""

import polars as pl
import pytest

import workbench
from workbench.reporting.views import registry
from workbench.reporting.views.expectations import describe_check_failures

SELF_CONTAINED_RECIPES = {"lung-diagnosis", "bayes-error", "svm-kernels", "svm-cost", "tree-impurity"}


@pytest.mark.parametrize("name", workbench.recipes())
def test_recipe_passes_its_checks(name, request):
    if name not in SELF_CONTAINED_RECIPES:
        request.getfixturevalue("course_data")
    run = workbench.run(name)
    assert run.status == "done"
    assert not run.failed
    assert not describe_check_failures(run)
    views = registry.build_views(run)
    assert registry.get_initial_view_names(run, views) == run.view_options["show"].split()
    assert run.about.partition("\n\n")[2].startswith("Q")
    for view in views.values():
        assert view.build_pages(run)[0].build_blocks()


def test_learning_curve_warns_if_dataset_is_too_small(course_data):
    warnings = workbench.warnings(workbench.run("rcv1-learning-curve", set={"split.repeats": 1}))
    assert "The data is too small to train on 10,000 rows; 1,158 were used." in warnings


@pytest.mark.parametrize(("recipe", "data"), [("rcv1-rocchio", "rcv1-demo"), ("ctr-descent", "ctr-demo")])
def test_recipe_skips_checks_on_synthetic_data(recipe, data):
    run = workbench.run(recipe, data=data, set={"data.size": 2500, "split.repeats": 1})
    assert len(run.finished) == 3
    assert {check.result for check in run.checks} == {"not run"}
    assert run.synthetic_name == data


def test_rocchio_auc_is_lower_with_positive_centroid_only(course_data):
    _, both_centroids_auc, positive_centroid_auc = workbench.table(workbench.run("rcv1-rocchio"), "summary")["auc_mean"]
    assert positive_centroid_auc < both_centroids_auc - 0.02


EXERCISE_TOML = """
data.source = "iris"
model.C = [1, 10]
[[check]]
accuracy = [0.1, 0.96]
within = 0.05
[[check]]
n_features = 5
n_train = 120
"""


def test_failed_checks_are_in_pipeline_order_and_exit_with_status_1(run_cli, write_file):
    result = run_cli("run", write_file("exercise.toml", EXERCISE_TOML), "--out", "out")
    assert result.exit_code == 1
    assert "2 of 4 checks failed. The first stage that differs is the features: 4 features, not 5." in result.stderr
    assert pl.read_csv("out/checks.csv").select("check", "result").rows() == [
        ("n_train", "pass"), ("n_features", "fail"), ("accuracy", "fail"), ("accuracy", "pass"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("overrides", "expected_columns"),
    [
        ({"model.C": 10}, ["accuracy", "n_features", "n_train"]),
        ({"model.intercept": False}, ["n_features", "n_train"]),
        ({"features.squares": True}, ["n_train"]),
        ({"data.source": "wine"}, []),
    ],
)
def test_checks_are_skipped_if_overrides_affect_their_stage(write_file, overrides, expected_columns):
    checks = workbench.configure(write_file("e.toml", EXERCISE_TOML), set=overrides).checks
    assert [check.column for check in checks if not check.not_run] == expected_columns


@pytest.mark.parametrize("check", ["auc = [1, 2, 3]", "auc = 'high'", "auc = 1\nwhere.model.C = 7", "table = 'nope'"])
def test_malformed_check_raises_input_error(write_file, check):
    with pytest.raises(workbench.InputError):
        workbench.configure(write_file("e.toml", f"{EXERCISE_TOML}[[check]]\n{check}"))
