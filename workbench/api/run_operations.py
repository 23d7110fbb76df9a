"""Export operations that the CLI and the TUI share. They are not part of the documented API."""

from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.experiments.config.reproduce import FORMATTER_BY_FILE_NAME
from workbench.experiments.config.toml_io import from_toml
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.results.run import Run
from workbench.reporting.export.report.reproduction import get_object_variable_names
from workbench.reporting.export.safe_write import FileWriters


def build_model_export(
    run: Run, file_name: str, fit_number: int | None, progress: Progress
) -> tuple[FileWriters, tuple[str, ...]]:
    """Return a writer of the model file `file_name`, and notes that describe the model and the data it discloses.

    The model is that of fit `fit_number` of `run`, or of the best fit if it is None.
    """
    predictor = Predictor.from_run(run, fit_number, progress)
    return {file_name: predictor.save}, (*predictor.notes, *predictor.description)


def build_reproduction_files(run: Run) -> dict[str, str]:
    """Return the experiment of `run` as TOML, as a shell command and as a Python script, keyed by file name."""
    if not run.is_reproducible:
        raise InputError(f"{run.title} was not made by one experiment, so no experiment reproduces it")
    if get_object_variable_names(run):
        raise InputError(f"{run.title} was given objects in Python; its report has the call that reproduces it")
    experiment = from_toml(run.experiment)
    return {file_name: formatter(experiment) for file_name, formatter in FORMATTER_BY_FILE_NAME.items()}
