"""The functions of the documented Python interface."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from workbench.api.argument_checks import check_fit_number, check_signature, check_type, to_dict, to_names, to_path
from workbench.api.arguments import Sweeps, configure_experiment, is_file_name
from workbench.api.execution import Execution
from workbench.api.notebook import attach_html_renderer
from workbench.api.prediction import check_no_fit_number, predict_rows
from workbench.core.display import Page
from workbench.core.errors import DriftError, InputError, WorkbenchError, format_suggestion, format_truncated_list
from workbench.core.progress import Progress
from workbench.core.system.threads import get_default_job_count
from workbench.datasets.catalog import catalog
from workbench.diagnostics.leakage import run_audit
from workbench.experiments.config import toml_io
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.toml_io import get_recipe_paths
from workbench.experiments.inference.prediction import OutputOptions, Prediction, parse_prediction_options
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.results.comparison import merge_runs
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.experiments.runner import import_predictions as prediction_import
from workbench.experiments.storage import history as run_history
from workbench.experiments.storage.history import RunSummary, find_run
from workbench.experiments.storage.model_file import is_model_file
from workbench.reporting.course import grading
from workbench.reporting.course.calculators import get_calculator_registry
from workbench.reporting.dataset_summary import summarize_experiment_data
from workbench.reporting.experiment_validation import load_experiment, parse_experiment
from workbench.reporting.export.files import build_export_files
from workbench.reporting.export.safe_write import iter_input_paths, write_files
from workbench.reporting.export.stale_files import write_export
from workbench.reporting.views import warnings as run_warnings
from workbench.reporting.views.expectations import restrict_check_to_imported
from workbench.reporting.views.registry import (
    iter_tables,
    select_views,
)

if TYPE_CHECKING:
    from workbench.api.classifier import Classifier

__all__ = [
    "DriftError", "Execution", "Experiment", "Fit", "InputError", "Prediction", "Run", "Survey", "WorkbenchError",
    "audit", "calculate", "catalog", "check", "compare", "configure", "export", "from_toml", "history",
    "import_predictions", "load", "open_run", "predict", "recipes", "resume", "run", "survey", "table", "to_toml",
    "warnings",
]  # fmt: skip

# The public names of these classes.
Fit = FitResult
Survey = DatasetSummary

type Data = object  # a catalog name, a file path, a data frame, an array or a list of texts


@check_signature
def configure(
    recipe: str | Path | Experiment | None = None,
    *,
    data: Data = None,
    label: object = None,
    model: object = None,
    set: Mapping[str, object] | None = None,
    sweep: Sweeps | None = None,
) -> Experiment:
    """Return an Experiment without running it.

    `recipe` is a recipe name, an experiment file or an Experiment. The other arguments override its values, as the
    flags of `workbench run` do.
    """
    check_type("recipe", recipe, str | os.PathLike | Experiment | None, "a recipe name, a path or an Experiment")
    if isinstance(recipe, Experiment):
        base_experiment = recipe
    elif recipe:
        base_experiment = load_experiment(recipe)
    else:
        base_experiment = Experiment()
    return configure_experiment(base_experiment, data, label, model, set, sweep)


@check_signature
def run(
    recipe: str | Path | Experiment | None = None,
    *,
    data: Data = None,
    label: object = None,
    model: object = None,
    set: Mapping[str, object] | None = None,
    sweep: Sweeps | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    cluster: str | None = None,
) -> Run:
    """Run and store the experiment that `configure` builds from these arguments, and return the Run.

    `jobs` is the number of threads, and `cluster` the address of a Dask scheduler. `fresh` disables the reuse of
    stored fits. Invalid input raises InputError before any fit starts.
    """
    experiment = configure(recipe, data=data, label=label, model=model, set=set, sweep=sweep)
    check_type("fresh", fresh, int, "True or False")
    check_type("cluster", cluster, str | None, "a string")
    return Execution(experiment, jobs, fresh=fresh, cluster=cluster).run()


@check_signature
def open_run(run: str = "last") -> Run:
    """Return the stored run with the id or name `run`, or the latest for "last". No model is refitted."""
    check_type("run", run, str, "a run id or name")
    return attach_html_renderer(find_run(run).snapshot())


@check_signature
def resume(run: str = "last", *, jobs: int | None = None, cluster: str | None = None) -> Run:
    """Complete the stored run `run`, which was cancelled or interrupted, and return it."""
    check_type("run", run, str, "a run id or name")
    check_type("cluster", cluster, str | None, "a string")
    return Execution(find_run(run), jobs, cluster=cluster).run()


@check_signature
def audit(run: Run, *, fit: int | None = None) -> Run:
    """Check fit number `fit` of `run` for data leakage, and return the run with the findings in its `audit` table."""
    check_type("run", run, Run, "a Run")
    check_fit_number(fit)
    return run_audit(run, fit, _resolve_progress(None))


@check_signature
def predict(
    run: object,
    file: Data,
    *,
    fit: int | None = None,
    threshold: float | None = None,
    reject_cost: float | None = None,
    keep: Sequence[str] | str = (),
    explain: int | None = None,
    verbatim: bool = False,
    allow_drift: bool = False,
    set: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> Prediction:
    """Predict labels for the rows of `file`, a path or in-memory data.

    `run` is a run, a model file or a fitted Classifier. `fit` is the number of the run's fit to use; the default is
    the best by `metric`. The columns in `keep` are copied to the output. `set` takes `data.` keys for reading the file.
    `explain` is the number of reasons to give for each row, in the columns reason_1, reason_2 and so on.
    With `verbatim`, copied cells retain the apostrophes that escape spreadsheet formulas in a CSV file.
    Raise DriftError if an input column is broken, unless `allow_drift` is set.
    """
    check_type("threshold", threshold, Real | None, "a number")
    check_type("reject_cost", reject_cost, Real | None, "a number")
    check_type("explain", explain, Integral | None, "an integer")
    check_type("verbatim", verbatim, int, "True or False")
    check_type("allow_drift", allow_drift, int, "True or False")
    progress = _resolve_progress(progress)
    decision_rule, reader_options = parse_prediction_options(to_dict("set", set), threshold, reject_cost)
    output_options = OutputOptions(to_names("keep", keep), int(explain or 0), verbatim)
    predictor = _resolve_predictor(run, fit, progress)
    return predict_rows(predictor, file, decision_rule, output_options, reader_options, progress, allow_drift)


@check_signature
def load(path: str | Path) -> "Classifier":  # noqa: UP037  # so that its signature can be shown before scikit-learn loads
    """Load the model file at `path`, and return it as a fitted Classifier."""
    from workbench.api.classifier import Classifier

    return Classifier.from_predictor(Predictor.load(to_path("path", path)))


@check_signature
def compare(*runs: Run | str) -> Run:
    """Merge `runs` into one Run for comparison. The string "RUN:FIT" selects only the config of that fit."""
    return attach_html_renderer(merge_runs([_resolve_run_reference(reference) for reference in runs]))


@check_signature
def import_predictions(
    file: str | Path, data: Data, *, label: object = None, set: Mapping[str, object] | None = None
) -> Run:
    """Store another tool's predictions in `file`, for the test rows of `data`, as a Run.

    If `data` is a recipe, the run also gets the recipe's checks.
    """
    path = to_path("file", file)
    if is_file_name(data) and (str(data) in get_recipe_paths() or Path(str(data)).suffix == ".toml"):
        data = load_experiment(str(data))
    experiment = _configure_data(data, label, set)
    imported_run = prediction_import.import_predictions(
        path, experiment, _resolve_progress(None), restrict_check_to_imported
    )
    return attach_html_renderer(imported_run)


@check_signature
def check(
    recipe: str | Path | Experiment,
    *files: str | Path,
    set: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> Page:
    """Grade `files` (a word list, svmlight files or predictions) against the checks of `recipe`.

    Return a page with the tables `files` and `checks`.
    """
    paths = [to_path("files", file) for file in files]
    return grading.grade_files(configure(recipe, set=set), paths, _resolve_progress(progress))


@check_signature
def survey(
    data: Data,
    *,
    label: object = None,
    set: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> DatasetSummary:
    """Read `data` as an experiment would, and return a dataset summary for `table` and `export`."""
    return summarize_experiment_data(_configure_data(data, label, set), _resolve_progress(progress))


@check_signature
def table(subject: Run | DatasetSummary | Page, name: str, **options: object) -> pl.DataFrame:
    """Return the table `name` of `subject`, with the columns of its CSV export. `options` are `view.` keys."""
    _check_subject(subject)
    check_type("name", name, str, "a table name")
    options = {key.removeprefix("view."): value for key, value in options.items()}
    if not isinstance(subject, Page):
        _check_view_options(subject, name, options)
    for _, frame in iter_tables(subject, [name], options):
        return frame
    raise InputError(f"the table '{name}' does not apply to {subject.title}")


@check_signature
def export(
    subject: Run | DatasetSummary | Page,
    folder: str | Path,
    names: Sequence[str] | str = (),
    form: str = "csv",
    *,
    fit: int | None = None,
) -> list[Path]:
    """Write the tables `names` of `subject`, or all that apply, to the directory `folder`. Return the written paths.

    `form` is `csv`, `md` or `tex` for tables, and `png`, `svg` or `pdf` for their charts. If it is `model`, `folder` is
    the path of the model file to write, for fit number `fit` or the best fit.
    The `notes` attribute of the returned list names any files that were copied or moved to `earlier-N/`.
    """
    _check_subject(subject)
    output_path = to_path("folder", folder)
    table_names = to_names("names", names)
    check_type("form", form, str, "a format name")
    if form == "model":
        if not isinstance(subject, Run):
            raise InputError(f"only a run has a model, and {subject.title} is not a run")
        predictor = _resolve_predictor(subject, fit, _resolve_progress(None))
        return write_files(output_path.parent, {output_path.name: predictor.save}, iter_input_paths(subject))
    if fit is not None:
        raise InputError(f"applies only to a model file, not to the format '{form}'", "--fit")
    return write_export(
        output_path, build_export_files(subject, table_names, form), subject, is_full_export=not table_names
    )


@check_signature
def calculate(name: str, /, **inputs: object) -> Page:
    """Evaluate the calculator `name` on `inputs`, and return a page with the result and its derivation."""
    check_type("name", name, str, "a calculator name")
    if name not in get_calculator_registry():
        raise InputError(f"there is no calculator '{name}'; {format_suggestion(name, get_calculator_registry())}")
    calculator_class = get_calculator_registry()[name]
    for key in inputs:
        if key not in calculator_class.get_options():
            raise InputError(f"{name} has no input '{key}'; {format_suggestion(key, calculator_class.get_options())}")
    blocks = calculator_class.from_options("", inputs).calculate()
    return Page(calculator_class.get_summary(), lambda: blocks)


@check_signature
def recipes() -> dict[str, str]:
    """Return the title of each built-in recipe, keyed by recipe name."""
    return {name: tomllib.loads(path.read_text("utf-8"))["title"] for name, path in get_recipe_paths().items()}


@check_signature
def history(words: str = "") -> list[RunSummary]:
    """Return the stored runs, newest first, whose id, name, title, status or date contains every word in `words`."""
    check_type("words", words, str, "a string")
    return run_history.list_run_summaries(words)


@check_signature
def warnings(subject: Run | DatasetSummary) -> list[str]:
    """Return the warning messages about the results or the data of `subject`."""
    check_type("subject", subject, Run | DatasetSummary, "a Run or a Survey")
    return list(run_warnings.get_warning_messages(subject))


@check_signature
def from_toml(text: str, folder: str | Path = "") -> Experiment:
    """Parse the TOML `text` as an Experiment. Relative paths in it are resolved against the directory `folder`."""
    check_type("text", text, str, "a string")
    try:
        return parse_experiment(text, to_path("folder", folder))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"`text` is not valid TOML: {error}") from None


@check_signature
def to_toml(experiment: Experiment) -> str:
    """Serialize `experiment` as the text of an experiment file."""
    check_type("experiment", experiment, Experiment, "an Experiment")
    return toml_io.to_toml(experiment)


def _resolve_progress(progress: Progress | None) -> Progress:
    """Return `progress`, or a new Progress with the default thread count if it is None."""
    check_type("progress", progress, Progress | None, "a Progress")
    return progress or Progress(get_default_job_count())


def _resolve_predictor(source: object, fit_number: int | None, progress: Progress) -> Predictor:
    """Return the Predictor of `source`: a Run, a run id or name, a model file's path or a fitted Classifier."""
    check_fit_number(fit_number)
    if isinstance(source, str) and not is_model_file(Path(source).expanduser()):
        source = open_run(source)
    if isinstance(source, Run):
        return Predictor.from_run(source, fit_number, progress)
    check_no_fit_number(fit_number)
    if isinstance(source, str | Path):
        return Predictor.load(source)
    predictor = getattr(source, "predictor_", None)
    if not isinstance(predictor, Predictor):
        raise InputError(f"`run` must be a run, a model file or a fitted Classifier; got {type(source).__name__}")
    return predictor


def _resolve_run_reference(reference: Run | str) -> tuple[Run, int | None]:
    """Return the run that `reference` names, and the fit number if it has the form "RUN:FIT"."""
    check_type("runs", reference, Run | str, "Run objects, ids or names")
    if isinstance(reference, Run):
        return reference, None
    run_name, _, fit_number = reference.rpartition(":")
    if run_name and fit_number.isdecimal():
        return open_run(run_name), int(fit_number)
    return open_run(reference), None


def _configure_data(data: Data, label: object, overrides: Mapping[str, object] | None) -> Experiment:
    """Return an Experiment on `data`, or `data` itself if it is one, with `label` and `overrides` applied."""
    if isinstance(data, Experiment):
        return configure(data, label=label, set=overrides)
    return configure(data=data, label=label, set=overrides)


def _check_subject(subject: object) -> None:
    """Raise InputError unless `subject` is an object that has tables."""
    check_type("subject", subject, Run | DatasetSummary | Page, "a Run, a Survey or a Page")


def _check_view_options(subject: Run | DatasetSummary, table_name: str, options: Mapping[str, object]) -> None:
    """Raise InputError if `options` has a key that the view of the table `table_name` does not declare."""
    for view in select_views(subject, [table_name], options):
        for key in options:
            if key not in view.get_options():
                valid_keys = format_truncated_list(view.get_options()) or "none"
                raise InputError(f"is not an option of the table '{table_name}', which has {valid_keys}", f"view.{key}")
