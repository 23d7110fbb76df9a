"""Experiment configuration: sweep syntax, TOML, key changes and validation."""

import pytest

import workbench
from workbench.experiments.config.keys import get_components_by_section, join_key
from workbench.experiments.config.sweep_syntax import parse_sweep
from workbench.reporting.experiment_validation import get_all_options
from workbench.reporting.views import get_view_components
from workbench.tui.form_state import ExperimentDraft


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0.01, 0.1,1", ["0.01", "0.1", "1"]),
        ("0.01..100 x10", ["0.01", "0.1", "1", "10", "100"]),
        ("1..3, 9", ["1", "2", "3", "9"]),
        ("10%..30% +10%", ["10%", "20%", "30%"]),
        ('"a, b", ../c', ["a, b", "../c"]),
    ],
)
def test_parse_sweep_expands_lists_and_ranges(text, values):
    assert parse_sweep("key", text) == values


@pytest.mark.parametrize("text", ["9..1", "0..1 x10", "1..2 x1", "1..2 +0", "1..1e12"])
def test_parse_sweep_rejects_invalid_range(text):
    with pytest.raises(workbench.InputError):
        parse_sweep("key", text)


@pytest.mark.parametrize("name", workbench.recipes())
def test_recipe_round_trips_through_toml(name):
    recipe = workbench.configure(name)
    assert workbench.from_toml(workbench.to_toml(recipe)) == recipe
    assert recipe.title and recipe.about and recipe.get_configs()


def test_sweep_applies_only_to_models_with_its_key():
    experiment = workbench.configure(data="iris", sweep={"model.name": "logistic,majority", "model.C": [1, 2]})
    assert [tuple(config.swept_params.values()) for config in experiment.get_configs()] == [
        ("logistic", 1),
        ("logistic", 2),
        ("majority", None),
    ]


def test_replacing_recipe_model_drops_its_options():
    assert len(workbench.configure("reuters-roc", model="naive-bayes").get_configs()) == 5


def test_splitter_specific_key_implies_split_kind():
    (config,) = workbench.configure(data="reuters", set={"split.folds": 3}).get_configs()
    assert (config.split.name, config.values["features.min_df"]) == ("kfold", 3)


def test_shared_key_has_consistent_declarations():
    for section, components in (get_components_by_section() | {"view": get_view_components()}).items():
        for component in components:
            for name, option in component.get_options().items():
                first_option = get_all_options()[join_key(section, name)]
                assert option.value_type == first_option.value_type, name
                assert option.choices == first_option.choices, name
                assert option.bounds_text == first_option.bounds_text, name


def test_draft_excludes_invalid_field_and_other_models_options():
    draft = ExperimentDraft(workbench.configure(data="iris")).with_edit("model.C", "5").with_edit("seed", "x")
    assert [error.key for error in draft.errors] == ["seed"]
    assert draft.experiment.values["model.C"] == 5
    assert "model.C" not in draft.with_edit("model.name", "majority").experiment.values


def test_case_is_relabeled_when_its_keys_change():
    toml = 'data.source = "iris"\n[[case]]\nlabel = "3-NN"\nmodel = { name = "knn", k = 3 }\n[[case]]\nlabel = "a tree"\nmodel.name = "tree"'
    experiment = workbench.from_toml(toml)
    assert list(experiment.with_changes({"model.k": 9}).cases) == ["knn, k=9", "a tree"]
    assert list(experiment.with_changes({"model.k": 3, "seed": 2}).cases) == ["3-NN", "a tree"]


def test_column_list_is_swept_only_when_passed_as_sweep(write_file):
    data = write_file("t.csv", 'a,"b,c",d,y\n' + "1,2,3,p\n2,1,5,q\n" * 5)
    for ignored_names, expected_names in ((["a", "d"], ("b,c",)), (["b,c"], ("a", "d"))):
        assert workbench.survey(data, set={"data.ignore": ignored_names}).dataset.columns[0].names == expected_names
    assert workbench.configure(data=data, sweep={"data.ignore": ["a", "d"]}).swept_keys == ("data.ignore",)


def test_saved_experiment_has_explicit_defaults():
    run = workbench.run(
        data="breast-cancer", set={"split.kind": "holdout"}, sweep={"model.name": ["logistic", "perceptron"]}
    )
    saved_experiment = workbench.from_toml(run.experiment)
    assert saved_experiment.values["seed"] == 1
    assert saved_experiment.values["data.positive"] == "malignant"
    assert saved_experiment.values["split.test_size"] == "20%"
    assert [block["values"] for block in saved_experiment.defaults] == [
        {"model.iterations": 500},
        {"model.iterations": 10},
    ]
    assert workbench.run(saved_experiment).reused == 2


def test_saved_experiment_applies_changes_like_original():
    original_experiment = workbench.configure(data="iris")
    saved_experiment = workbench.from_toml(workbench.run(original_experiment).experiment)
    for changes in ({"model.name": "perceptron"}, {"split.test_size": 30}, {"model.C": 3}):
        assert (
            saved_experiment.with_changes(changes).get_configs()
            == original_experiment.with_changes(changes).get_configs()
        )


INVALID_VIEW_KEYS = [
    ("view.show", "rocc", "did you mean roc"),
    ("view.shwo", "roc", "did you mean view.show"),
    ("show", "roc", "did you mean view.show"),
]


@pytest.mark.parametrize(("key", "value", "message"), INVALID_VIEW_KEYS)
def test_invalid_view_key_is_rejected_before_any_fit(key, value, message, run_cli):
    with pytest.raises(workbench.InputError, match=message):
        workbench.configure(data="iris", set={key: value})
    with pytest.raises(workbench.InputError, match=message):
        workbench.from_toml(f'data.source = "iris"\n{key} = "{value}"')
    result = run_cli("run", "--data", "iris", "--set", f"{key}={value}")
    assert result.exit_code == 2 and message in result.stderr
    (error,) = ExperimentDraft(workbench.configure(data="iris")).with_edit(key, value).errors
    assert error.key == key and message in error.message
    assert not workbench.history()


def test_execution_validates_view_keys_of_a_constructed_experiment():
    experiment = workbench.Experiment(values={"data.source": "iris", "view.show": "rocc"})
    with pytest.raises(workbench.InputError, match="did you mean roc"):
        workbench.Execution(experiment)


def test_check_of_unknown_table_is_rejected():
    with pytest.raises(workbench.InputError, match="did you mean zipf"):
        workbench.from_toml('data.source = "iris"\n[[check]]\ntable = "zipff"\nn_rows = 1')
