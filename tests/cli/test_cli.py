"""The CLI's output files, error messages and imports."""

import subprocess
import sys

import polars as pl
import pytest

DOCUMENTED_COLUMNS = {
    "metrics": "fit model model.C repeat fold positive n_train n_test n_features train_error accuracy precision "
    "recall f1 auc log_loss_bits tp fp fn tn objective weight_norm iterations status",
    "summary": "model.C auc_mean auc_sd",
    "predictions": "fit id actual predicted score p_crude",
    "per_class": "fit class support precision recall f1",
    "confusion": "fit actual predicted count",
    "roc": "fit threshold fpr tpr",
    "loss": "fit iteration loss",
}


def test_out_flag_writes_documented_tables_and_reproducible_experiment(run_cli, tmp_path):
    result = run_cli("run", "--data", "reuters-demo", "--sweep", "model.C=0.1,1", "--out", "first")
    assert result.exit_code == 0
    assert "\x1b" not in result.stdout
    for name, columns in DOCUMENTED_COLUMNS.items():
        assert set(columns.split()) <= set(pl.read_csv(tmp_path / "first" / f"{name}.csv").columns)
    assert run_cli("run", "first/experiment.toml", "--out", "second", "--tables", "metrics").exit_code == 0
    assert sorted(path.name for path in (tmp_path / "second").iterdir()) == ["experiment.toml", "metrics.csv"]
    assert (tmp_path / "first" / "metrics.csv").read_text() == (tmp_path / "second" / "metrics.csv").read_text()


def test_exports_identify_synthetic_data(run_cli, tmp_path):
    assert "(generated)" in run_cli("run", "--data", "reuters-demo", "--out", "out").stdout
    assert "(generated)" in run_cli("data", "show", "reuters-demo", "--out", "out").stdout
    assert all("generated" in path.read_text() for path in (tmp_path / "out").glob("*.csv"))
    run_cli("data", "export", "reuters-demo", "--out", "svm")
    assert {path.name for path in (tmp_path / "svm").iterdir()} == {
        "generated-crude.train", "generated-crude.test", "generated-dictionary.csv",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data iris --set model.c=1", "did you mean model.C?"),
        ("--data iris --set modle.intercpt=1", "did you mean model.intercept?"),
        ("--data iris --set model.C=-1", "model.C: must be above 0"),
        ("--data iris --set model.C=nan", "not a finite number"),
        ("--data iris --set model.C", "--set takes KEY=VALUE"),
        ("--data iris --set model.alpha=1", "not an option of logistic; it belongs to naive-bayes"),
        ("--data iris --model logistc", "did you mean logistic?"),
        ("--data iris --set data.positive=setossa", "did you mean setosa?"),
        ("--data iris --set split.kind=given", "no predefined test set"),
        ("--data iris --set split.train_size=0.8", "such as 80%"),
        ("--data iris --tables metrcs", "did you mean metrics?"),
        ("--data irs", "did you mean iris?"),
        ("--data reuters-demo --set features.min_df=9999", "features.min_df: no word"),
        ("reuters-roc", "workbench data get reuters"),
        ("reuters-rock", "did you mean reuters-roc?"),
        ("", "no dataset was chosen"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_2(run_cli, arguments, message):
    result = run_cli("run", *arguments.split())
    assert result.exit_code == 2
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert message in result.stderr


def test_list_commands_print_recipes_and_dataset_states(run_cli):
    assert "lung-diagnosis" in run_cli("recipes").stdout
    assert "not here" in run_cli("data", "list").stdout


def test_app_without_terminal_suggests_run_command(run_cli):
    assert "workbench run" in run_cli().stderr


def get_imported_modules(code):
    """Return the names in `sys.modules` after `code` runs in a new interpreter."""
    output = subprocess.check_output([sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True)
    return set(output.split())


def test_heavy_libraries_are_imported_lazily():
    assert not {"numpy", "textual"} & get_imported_modules("import workbench.cli")
    assert not {"sklearn", "nltk", "numba"} & get_imported_modules(
        "from workbench.tui.app import WorkbenchApp; WorkbenchApp()"
    )
    stemming_code = (
        "import workbench; workbench.run(data='reuters-demo', model='majority', set={'features.stem': True})"
    )
    assert not {"sklearn", "nltk"} & get_imported_modules(stemming_code)


def test_help_does_not_import_numpy():
    assert "numpy" not in get_imported_modules(
        "from workbench.cli import main; main(['--help'], standalone_mode=False)"
    )


@pytest.mark.parametrize("content", [b"x,label\n1,a\n", b"PK\x03\x04\xff\xfe"])
def test_data_file_as_recipe_suggests_data_flag(run_cli, write_file, content):
    assert "give it as `--data`" in run_cli("run", write_file("table.dat", content)).stderr


@pytest.mark.parametrize("command", ["run --data iris", "data export iris", "runs export last", "calc beta"])
def test_out_flag_rejects_dash(command, run_cli, tmp_path):
    result = run_cli(*command.split(), "--out", "-")
    assert result.exit_code == 2
    assert "only `predict` takes -" in result.stderr
    assert not (tmp_path / "-").exists()
