"""Formatting of an experiment as a TOML file, a shell command or a Python script that reproduces it."""

import shlex
from collections.abc import Callable
from pprint import pformat

from workbench.core.options import format_value
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.sweep_syntax import parse_sweep, quote_sweep_value
from workbench.experiments.config.toml_io import to_toml

_SCRIPT_TEMPLATE = """import workbench

experiment = workbench.Experiment(
{arguments})
run = workbench.run(experiment)
print(workbench.table(run, "summary"))
workbench.export(run, "results")
"""


def format_command(experiment: Experiment) -> str:
    """Return a shell command that runs `experiment`: with flags if they can express it, otherwise with piped TOML."""
    arguments = ["workbench", "run"]
    can_use_flags = not (experiment.cases or experiment.defaults)
    for key, value in experiment.values.items():
        if isinstance(value, tuple):
            formatted_values = [format_value(item) for item in value]
            sweep_text = ",".join(map(quote_sweep_value, formatted_values))
            arguments += ["--sweep", f"{key}={sweep_text}"]
            can_use_flags &= parse_sweep(key, sweep_text) == formatted_values
        else:
            arguments += ["--set", f"{key}={format_value(value)}"]
    if can_use_flags:
        return shlex.join(arguments)
    toml = to_toml(Experiment(values=experiment.values, cases=experiment.cases, defaults=experiment.defaults))
    lines = [line for line in toml.splitlines() if line]
    return f"printf '%s\\n' {shlex.join(lines)} | workbench run -"


def format_script(experiment: Experiment) -> str:
    """Return a Python script that runs `experiment` and exports its results."""
    keyword_arguments = {"values": experiment.values, "cases": experiment.cases, "defaults": experiment.defaults}
    lines = []
    for name, value in keyword_arguments.items():
        if value:
            prefix = f"    {name}="
            literal = pformat(value, sort_dicts=False).replace("\n", "\n" + " " * len(prefix))
            lines.append(f"{prefix}{literal},\n")
    return _SCRIPT_TEMPLATE.format(arguments="".join(lines))


FORMATTER_BY_FILE_NAME: dict[str, Callable[[Experiment], str]] = {
    "experiment.toml": to_toml,
    "command.sh": lambda experiment: format_command(experiment) + "\n",
    "script.py": format_script,
}
