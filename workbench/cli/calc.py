"""The `workbench calc` command."""

from pathlib import Path

import click

from workbench.cli.options import output_directory_option


@click.command("calc", context_settings={"ignore_unknown_options": True})
@click.argument("name", required=False)
@click.argument("arguments", nargs=-1, metavar="[INPUT=VALUE]...")
@output_directory_option
def run_calculator(name: str | None, arguments: tuple[str, ...], output_directory: Path | None) -> None:
    """Compute a closed-form result. Without NAME, list the calculators and their inputs.

    \b
    Examples:
      workbench calc beta mean=0.7 sd=0.2
      workbench calc split-gain left=49,3 right=81,35
    """
    from workbench import api
    from workbench.cli.output import print_blocks, print_written_paths
    from workbench.core.display import Note
    from workbench.core.options import format_value
    from workbench.reporting.course.calculators import get_calculator_registry

    if name is None:
        _print_calculators()
        return
    inputs = _parse_inputs(arguments)
    page = api.calculate(name, **inputs)
    options = get_calculator_registry()[name].get_options()
    effective_inputs = {key: inputs.get(key, format_value(option.default)) for key, option in options.items()}
    inputs_text = "  ".join(f"{key}={text}" for key, text in effective_inputs.items() if text)
    print_blocks([Note(inputs_text, "hint"), *page.build_blocks()], page.title)
    if output_directory:
        print_written_paths(api.export(page, output_directory))


def _print_calculators() -> None:
    """Print each calculator's summary, and its inputs with their defaults."""
    from workbench.cli.output import print_blocks
    from workbench.core.display import Note
    from workbench.core.options import format_value
    from workbench.reporting.course.calculators import get_calculator_registry

    for name, calculator_class in get_calculator_registry().items():
        lines = [
            f"  {key}={format_value(option.default)}\n      {option.help}"
            for key, option in calculator_class.get_options().items()
        ]
        print_blocks([Note("\n".join(lines))], f"{name}: {calculator_class.get_summary()}")


def _parse_inputs(arguments: tuple[str, ...]) -> dict[str, str]:
    """Return the inputs in `arguments` by name. `mean=0.7`, `--mean 0.7` and `--set mean=0.7` are equivalent."""
    inputs = {}
    tokens = (argument for argument in arguments if argument != "--set")
    for token in tokens:
        key, separator, value = token.partition("=")
        name = key.lstrip("-").replace("-", "_")
        inputs[name] = value if separator else next(tokens, "")
    return inputs
