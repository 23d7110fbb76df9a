"""The command-line interface. Each command imports its dependencies when it runs, so that `--help` is fast."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from workbench.cli.calc import run_calculator
from workbench.cli.check import check_files
from workbench.cli.data import manage_datasets
from workbench.cli.maintenance import manage_cache, print_completion_script
from workbench.cli.options import check_repeated_flags, cluster_option, jobs_option
from workbench.cli.predict import predict_file
from workbench.cli.run import list_recipes, run_experiment
from workbench.cli.runs import manage_runs
from workbench.core.errors import Cancelled, DriftError, InputError, WorkbenchError, describe_error
from workbench.core.system.threads import configure_thread_pools


class RootGroup(click.Group):
    """The top-level command group, which validates flags and converts errors to exit statuses."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            check_repeated_flags(self, ctx, args)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Resolve `args` to a subcommand, treating an unknown command name as a source for `open`."""
        if args[0] not in self.commands:
            args = ["open", *args]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # so that printing results cannot fail in an ASCII locale
        configure_thread_pools()
        try:
            super().invoke(ctx)
        except KeyboardInterrupt, Cancelled:
            sys.exit(130)
        except BrokenPipeError:
            raise  # click handles it without a traceback
        except (WorkbenchError, OSError, MemoryError) as error:
            from workbench.cli.output import print_message

            print_message(f"error: {describe_error(error)}")
            if isinstance(error, DriftError):
                sys.exit(3)
            sys.exit(2 if isinstance(error, InputError) else 1)


@click.group(
    cls=RootGroup,
    invoke_without_command=True,
    subcommand_metavar="[SOURCE | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="workbench")
@jobs_option
@cluster_option
@click.pass_context
def main(context: click.Context, cluster: str | None) -> None:
    """Run classification experiments in the terminal. Without a command, open the app.

    \b
    Examples:
      workbench                     open the app
      workbench iris                open it on a dataset, a file or a recipe
      workbench run lung-diagnosis  run a recipe and print its results
    """
    if context.invoked_subcommand is None:
        context.invoke(open_app, cluster=cluster)
    elif cluster:
        context.default_map = {"open": {"cluster": cluster}, "run": {"cluster": cluster}}


@main.command("open", hidden=True)
@click.argument("source", required=False, type=click.Path(path_type=Path))
@jobs_option
@cluster_option
def open_app(source: Path | None, cluster: str | None) -> None:
    """Open the app on a dataset, a file or a recipe."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("the app needs a terminal; without one, use `workbench run` (see `workbench --help`)")
    # Textual reads this on import. It draws only changes, so a higher frame rate only lowers the input latency.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from workbench.tui.launch import launch_app

    launch_app(str(source) if source else None, cluster)


main.add_command(run_experiment)
main.add_command(list_recipes)
main.add_command(manage_datasets)
main.add_command(manage_runs)
main.add_command(predict_file)
main.add_command(check_files)
main.add_command(run_calculator)
main.add_command(manage_cache)
main.add_command(print_completion_script)
