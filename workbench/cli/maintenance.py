"""The `workbench cache` and `workbench completion` commands."""

import click


@click.group("cache", invoke_without_command=True)
@click.pass_context
def manage_cache(context: click.Context) -> None:
    """Show the size of the cache of term counts and embeddings, or clear it.

    \b
    Example:
      workbench cache clear
    """
    from workbench.core.system.disk_cache import list_cache_entries
    from workbench.core.system.limits import CACHE_SIZE_LIMIT
    from workbench.core.system.paths import get_home_path

    if context.invoked_subcommand is None:
        used_megabytes = sum(list_cache_entries().values()) / 1e6
        print(f"{used_megabytes:,.1f} of {CACHE_SIZE_LIMIT.value:,.0f} MB in {get_home_path('cache')}")


@manage_cache.command("clear")
def clear_disk_cache() -> None:
    """Clear the cache. Runs and downloads are kept.

    \b
    Example:
      workbench cache clear
    """
    from workbench.core.system.disk_cache import clear_cache

    freed_bytes = clear_cache()
    print(f"freed {freed_bytes / 1e6:,.1f} MB")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def print_completion_script(context: click.Context, shell: str) -> None:
    """Print the shell script for Tab completion of commands, recipes, datasets and runs.

    \b
    Example:
      eval "$(workbench completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "workbench", "_WORKBENCH_COMPLETE", f"{shell}_source")
