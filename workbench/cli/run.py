"""The `workbench run` and `workbench recipes` commands."""

from pathlib import Path

import click

from workbench.cli.options import (
    check_key_conflicts,
    cluster_option,
    complete_dataset,
    complete_recipe,
    jobs_option,
    output_directory_option,
    set_option,
    sweep_option,
    tables_option,
)
from workbench.core.errors import InputError


@click.command("run")
@click.argument("recipe", required=False, metavar="[RECIPE | FILE.toml]", shell_complete=complete_recipe)
@click.option(
    "--data", "source", metavar="SOURCE", shell_complete=complete_dataset, help="A catalog name, a file or a directory."
)
@click.option("--model", "model_name", metavar="NAME", help="The model; `all` ranks every compatible model.")
@set_option
@sweep_option
@output_directory_option
@tables_option
@jobs_option
@click.option("--fresh", is_flag=True, help="Refit instead of reusing stored fits.")
@cluster_option
def run_experiment(
    recipe: str | None,
    source: str | None,
    model_name: str | None,
    overrides: dict[str, str],
    sweeps: dict[str, str],
    output_directory: Path | None,
    table_names: list[str],
    fresh: bool,
    cluster: str | None,
) -> None:
    """Run an experiment, store it and print its results.

    \b
    Examples:
      workbench run reuters-roc --out results
      workbench run --data wine --model linear-svm --sweep model.C=0.01,0.1,1
      workbench run --data mine.csv --model all
    """
    from workbench import api
    from workbench.cli.results import execute_and_exit

    check_key_conflicts(
        {
            "--data": {"data.source": source},
            "--model": {"model.name": model_name},
            "--set": overrides,
            "--sweep": sweeps,
        }
    )
    if recipe and output_directory and Path(recipe).resolve() == (output_directory / "experiment.toml").resolve():
        raise InputError(f"--out would overwrite {recipe}; choose another directory")
    experiment = api.configure(recipe, data=source, model=model_name, set=overrides, sweep=sweeps)
    execute_and_exit(api.Execution(experiment, fresh=fresh, cluster=cluster), output_directory, table_names)


@click.command("recipes")
def list_recipes() -> None:
    """List the recipes.

    \b
    Example:
      workbench recipes
    """
    from workbench import api
    from workbench.cli.output import print_rows

    print_rows([("recipe", "question"), *api.recipes().items()])
