"""The `workbench predict` command."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from workbench.cli.options import build_run_argument, jobs_option, set_option
from workbench.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from workbench.core.progress import Progress
    from workbench.experiments.inference.prediction import Prediction
    from workbench.experiments.inference.predictor import Predictor

_STANDARD_STREAM = "-"
_CLOSED_PIPE_STATUS = 141  # what a shell reports for a process that SIGPIPE ends


@click.command("predict")
@build_run_argument("model_reference", metavar="MODEL")
@click.argument("input_name", metavar="FILE", type=click.Path(allow_dash=True))
@click.option(
    "--out",
    "output_name",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="A .csv, .tsv, .jsonl or .parquet file, or - for CSV on standard output.",
)
@click.option(
    "--summary",
    "summary_name",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Write the row count, the metrics and each column's drift as JSON, also on status 3.",
)
@click.option("--fit", "fit_number", type=int, metavar="N", help="The fit to use. Default: the best by `metric`.")
@click.option(
    "--threshold", type=float, help="A threshold on the probability or score, instead of the model's decision rule."
)
@click.option(
    "--reject-cost", type=float, help="The cost of rejecting a row (no label), as a fraction of an error's cost."
)
@click.option(
    "--keep",
    "kept_column_lists",
    multiple=True,
    metavar="COLUMN;...",
    help="Input columns to copy to the output. The id column is copied once: as `id`, unless it is named here.",
)
@click.option(
    "--explain",
    "reason_count",
    type=int,
    default=0,
    metavar="N",
    help="Add the columns reason_1 to reason_N: the input values that contribute most to each label.",
)
@click.option("--verbatim", is_flag=True, help="Write text unaltered, without escaping spreadsheet formulas in CSV.")
@click.option("--allow-drift", is_flag=True, help="Predict even if a column is broken, instead of exiting with 3.")
@set_option
@jobs_option
def predict_file(
    model_reference: str,
    input_name: str,
    output_name: str | None,
    summary_name: str | None,
    fit_number: int | None,
    threshold: float | None,
    reject_cost: float | None,
    kept_column_lists: tuple[str, ...],
    reason_count: int,
    verbatim: bool,
    allow_drift: bool,
    overrides: dict[str, str],
) -> None:
    """Predict the labels of FILE with a model file or a stored run. A cross-validated run is refitted on all its rows.

    FILE may be - for standard input.

    \b
    Examples:
      workbench predict last new.csv > labels.csv
      workbench predict churn.model - --summary summary.json < new.csv > labels.csv
      workbench predict churn.model new.parquet --keep 'name;city' --out labels.parquet

    \b
    Exit status:
      0    success
      1    a failure that the input did not cause, such as a full disk
      2    an invalid flag, file or value
      3    a broken column; no labels are written
      130  interrupted
      141  the reader of standard output closed the pipe
    """
    from workbench.api.prediction import open_predictor
    from workbench.cli.output import DEFAULT_MAX_ROWS, display_progress, print_message
    from workbench.core.options import split_names
    from workbench.core.system.temporary import create_scratch_directory
    from workbench.experiments.inference import prediction as inference
    from workbench.reporting.export.labels import is_delimited_format, open_label_writer
    from workbench.reporting.export.safe_write import write_files

    decision_rule, reader_options = inference.parse_prediction_options(overrides, threshold, reject_cost)
    is_preview = not output_name and sys.stdout.isatty()
    output_name = output_name or _STANDARD_STREAM
    verbatim = verbatim or not is_delimited_format(output_name)
    kept_columns = [name for column_list in kept_column_lists for name in split_names(column_list)]
    output_options = inference.OutputOptions(kept_columns, reason_count, verbatim)
    preview = _PredictionPreview(DEFAULT_MAX_ROWS)
    staged_path = None
    prediction: Prediction
    write_notes: list[str] = []

    with ExitStack() as stack:
        with display_progress() as progress:
            predictor, model_paths = open_predictor(model_reference, fit_number, progress)
            input_path = _open_input(input_name, predictor, progress, stack)
            protected_paths = [input_path, *model_paths]
            _check_summary_path(summary_name, output_name, protected_paths)

            def predict_rows(write_batch: inference.BatchWriter) -> None:
                nonlocal prediction
                try:
                    prediction = inference.predict(
                        predictor,
                        str(input_path),
                        decision_rule,
                        output_options,
                        reader_options,
                        progress,
                        write_batch,
                        allow_drift=allow_drift,
                    )
                except inference.BrokenInputError as error:
                    _save_summary(error.prediction, summary_name)
                    raise
                write_notes.extend(_save_summary(prediction, summary_name))

            def write_predictions(path: Path) -> None:
                with open_label_writer(path, output_name, verbatim) as write_batch:
                    predict_rows(write_batch)

            if is_preview:
                predict_rows(preview.add_batch)
            elif output_name == _STANDARD_STREAM:  # staged, so that an error or a broken column prints no rows
                staged_path = stack.enter_context(create_scratch_directory()) / "labels.csv"
                write_predictions(staged_path)
            else:
                output_path = Path(output_name)
                result = write_files(output_path.parent, {output_path.name: write_predictions}, protected_paths)
                write_notes.append(f"wrote {output_path.name} to {output_path.parent}")
                write_notes.extend(f"warning: {note}" for note in result.notes)
        for note in (*prediction.notes, *write_notes):
            print_message(note)
        if staged_path:
            _copy_to_stdout(staged_path)
    preview.print_rows()


def _open_input(input_name: str, predictor: Predictor, progress: Progress, stack: ExitStack) -> Path:
    """Return the path of the file `input_name`. Standard input or a pipe is copied to a file that `stack` removes."""
    from workbench.core.system.temporary import create_scratch_directory
    from workbench.datasets.prediction_input.spooling import spool_stream

    path = Path(input_name).expanduser()
    if input_name == _STANDARD_STREAM:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("FILE is -, but standard input is not a pipe or a file; redirect it, as in `- < new.csv`")
        stream = sys.stdin.buffer
    elif path.is_fifo():
        stream = stack.enter_context(path.open("rb"))
    else:
        return path.resolve()
    directory = stack.enter_context(create_scratch_directory())
    return spool_stream(stream, directory, predictor.pipeline.encoder.inputs, progress)


def _check_summary_path(summary_name: str | None, output_name: str, protected_paths: Iterable[Path]) -> None:
    """Raise InputError if `summary_name` is standard output, the file `output_name` or one of `protected_paths`."""
    from workbench.reporting.export.safe_write import check_overwritable

    if not summary_name:
        return
    summary_path = Path(summary_name)
    if summary_name == _STANDARD_STREAM or summary_path.resolve() == Path(output_name).resolve():
        raise InputError("the summary needs a file of its own, which is neither - nor that of --out", "--summary")
    if summary_path.exists():
        check_overwritable([summary_path], list(protected_paths))


def _save_summary(prediction: Prediction, summary_name: str | None) -> list[str]:
    """Write the summary of `prediction` to the file `summary_name`, if there is one. Return any warnings."""
    from workbench.reporting.export.prediction_summary import write_summary
    from workbench.reporting.export.safe_write import write_files

    if not summary_name:
        return []
    summary_path = Path(summary_name)
    result = write_files(summary_path.parent, {summary_path.name: partial(write_summary, prediction)}, [])
    return [f"warning: {note}" for note in result.notes]


def _copy_to_stdout(path: Path) -> None:
    """Copy the file `path` to standard output. If the reader closes the pipe, exit without a message."""
    try:
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes standard output on exit
        sys.exit(_CLOSED_PIPE_STATUS)


class _PredictionPreview:
    """A buffer of the first `max_rows` predictions, for display on a terminal."""

    def __init__(self, max_rows: int) -> None:
        self.table: pl.DataFrame | None = None
        self.row_count = 0
        self._max_rows = max_rows

    def add_batch(self, batch: pl.DataFrame, overwrite: bool) -> None:
        """Add the rows of `batch`, after discarding the earlier ones if `overwrite` is set."""
        if overwrite or self.table is None:
            self.table = batch.clear()
            self.row_count = 0
        self.table = self.table.vstack(batch.head(self._max_rows - len(self.table)))
        self.row_count += len(batch)

    def print_rows(self) -> None:
        """Print the buffered rows, if there are any, and a message if others were omitted."""
        from workbench.cli.output import print_blocks, print_message
        from workbench.core.display import Table

        if self.table is not None:
            print_blocks([Table("predictions", self.table)])
        if self.row_count > self._max_rows:
            print_message(
                f"These are the first {self._max_rows} of {self.row_count:,} rows; --out FILE.csv writes them all."
            )
