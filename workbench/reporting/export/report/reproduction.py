"""The command that reproduces a run, or the Python call if the run was given frames or estimators."""

from collections.abc import Iterator
from pprint import pformat

from workbench.core.display import Note
from workbench.datasets.frame_registry import is_frame_source
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.reproduce import format_command
from workbench.experiments.config.toml_io import from_toml
from workbench.experiments.results.run import Run
from workbench.models.sklearn_adapter import ESTIMATOR_KEY


def describe_reproduction(run: Run) -> Iterator[Note]:
    variable_names = get_object_variable_names(run)
    if run.kind == "imported":
        source_file = run.finished[0].params["model.file"]
        yield Note(f"The predictions were imported from {source_file}, so no workbench command reproduces them.")
    elif not run.is_reproducible:
        yield Note("It compares other runs, whose own reports give their commands.")
    elif variable_names:
        yield Note("The run was given Python objects, so no command reproduces it. With the same objects, this does:")
        yield Note(_format_python_call(from_toml(run.experiment), variable_names), "verbatim")
        if any(map(is_frame_source, variable_names)):
            yield Note("Put labels that were passed separately in the frame's column that data.label names.", "hint")
    else:
        yield Note("This command states every value that the run used. On another machine, change only its paths.")
        yield Note(format_command(from_toml(run.experiment)), "verbatim")


def get_object_variable_names(run: Run) -> dict[str, str]:
    """Return a variable name for each handle of a frame or an estimator in the experiment of `run`."""
    variable_names: dict[str, str] = {}
    for key, base_name in (("data.source", "frame"), ("data.test", "test_frame"), (ESTIMATOR_KEY, "estimator")):
        distinct_values = dict.fromkeys(str(values[key]) for values in run.all_params if key in values)
        handles = [value for value in distinct_values if key == ESTIMATOR_KEY or is_frame_source(value)]
        for number, handle in enumerate(handles, 1):
            variable_names[handle] = f"{base_name}_{number}" if len(handles) > 1 else base_name
    return variable_names


def _format_python_call(experiment: Experiment, variable_names: dict[str, str]) -> str:
    values_source = pformat(dict(experiment.values), sort_dicts=False)
    for handle, variable_name in variable_names.items():
        values_source = values_source.replace(repr(handle), variable_name)
    fields = {"cases": experiment.cases, "defaults": experiment.defaults}
    arguments = ", ".join(f"{name}={pformat(value, sort_dicts=False)}" for name, value in fields.items() if value)
    base_experiment = f"workbench.Experiment({arguments}), " if arguments else ""
    return f"values = {values_source}\nrun = workbench.run({base_experiment}set=values)"
