"""The `workbench check` command."""

import sys
from pathlib import Path

import click

from workbench.cli.options import complete_recipe, output_directory_option, set_option


@click.command("check")
@click.argument("recipe", shell_complete=complete_recipe)
@click.argument("paths", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path))
@set_option
@output_directory_option
def check_files(recipe: str, paths: tuple[Path, ...], overrides: dict[str, str], output_directory: Path | None) -> None:
    """Check your own vocabulary, svmlight files or predictions against a recipe.

    On a mismatch, name the first pipeline stage that differs and exit with status 1.

    \b
    Examples:
      workbench check reuters-roc stems.txt crude.train crude.test
      workbench check reuters-roc scores.txt --set data.positive=crude --set model.C=1
    """
    from workbench import api
    from workbench.cli.output import display_progress, print_blocks, print_written_paths

    with display_progress() as progress:
        page = api.check(recipe, *paths, set=overrides, progress=progress)
    print_blocks(page.build_blocks(), page.title)
    if output_directory:
        print_written_paths(api.export(page, output_directory))
    has_failure = "fail" in api.table(page, "checks")["result"]
    sys.exit(1 if has_failure else 0)
