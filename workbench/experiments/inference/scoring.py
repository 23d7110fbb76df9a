"""Batchwise scoring of new rows. `workbench predict`, `workbench.predict` and `Classifier` all use it."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from workbench.core.arrays import Array, Matrix
from workbench.core.columns import Column, TextColumn
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.prefetch import prefetch_items
from workbench.core.system.threads import limit_native_threads
from workbench.datasets import find_reader_class
from workbench.datasets.base import Reader
from workbench.datasets.files import get_format_suffix
from workbench.datasets.prediction_input import InputBatch, PredictionInput
from workbench.datasets.readers.csv import CsvReader
from workbench.datasets.readers.csv_dialect import find_delimiter_by_header
from workbench.datasets.schema.raw_table import RawTable
from workbench.experiments.inference.drift import DriftMonitor, DriftReport
from workbench.experiments.inference.predictor import Predictor
from workbench.preprocessing.text.count_cache import disable_disk_cache


@dataclass(frozen=True)
class ScoredBatch:
    """One batch of new rows at each stage of the pipeline."""

    ids: pl.Series
    raw_table: RawTable  # every column of the source, unparsed
    copied_frame: pl.DataFrame  # the cells of `raw_table` as they are copied to the output
    columns: list[Column]  # the parsed input columns
    features: Matrix
    scores: Array  # shape (n_rows,) for a binary task, else (n_rows, n_classes)


class BatchScorer:
    """A reader that parses, transforms and scores the rows of a source, and monitors them for drift."""

    def __init__(
        self,
        predictor: Predictor,
        source: str,
        reader_options: Mapping[str, object],
        progress: Progress,
        verbatim: bool = False,
    ) -> None:
        """Open `source`, a file path or the id of a registered frame. `reader_options` holds `data.` keys.

        With `verbatim`, the ids and the copied cells retain the apostrophes that escape formulas in a CSV file.
        """
        self._predictor = predictor
        self._progress = progress
        reader = _build_reader(predictor, source, reader_options)
        inputs = predictor.pipeline.encoder.inputs
        self.rows = PredictionInput(reader, inputs, predictor.get_input_schema, progress, verbatim)
        self._drift_monitor = DriftMonitor(predictor.pipeline, predictor.profile, predictor.score_profile)

    def __iter__(self) -> Generator[ScoredBatch]:
        """Yield each batch with its scores. Each iteration starts from the first row and resets the drift counts."""
        predictor = self._predictor
        self._drift_monitor = DriftMonitor(predictor.pipeline, predictor.profile, predictor.score_profile)
        scored_count = 0
        with closing(prefetch_items(iter(self.rows))) as input_batches:
            for input_batch in input_batches:
                self._progress.report_stage(f"predicting: {scored_count:,} rows", input_batch.fraction_done)
                batch = self._score_batch(input_batch)
                self._drift_monitor.add_batch(batch.columns, len(batch.scores), batch.scores)
                yield batch
                scored_count += len(batch.scores)

    def _score_batch(self, batch: InputBatch) -> ScoredBatch:
        pipeline = self._predictor.pipeline
        parsed_table = batch.parsed_table
        columns = _disable_text_caching(pipeline.encoder.parse_input(parsed_table.frame, parsed_table.sparse_block))
        with limit_native_threads():
            features = pipeline.encoder.transform(columns)
            scores = pipeline.decision_function(features, self._progress)
        assert parsed_table.ids is not None
        return ScoredBatch(parsed_table.ids, batch.raw_table, batch.copied_frame, columns, features, scores)

    def build_drift_report(self) -> DriftReport:
        """Return the drift report for the rows of the latest iteration."""
        return self._drift_monitor.build_report(self.rows.unreadable_counts, self._progress)


def _disable_text_caching(columns: Sequence[Column]) -> list[Column]:
    """Return `columns` with the disk cache of term counts disabled, since the home directory may not exist."""
    return [disable_disk_cache(column) if isinstance(column, TextColumn) else column for column in columns]


def _build_reader(predictor: Predictor, source: str, reader_options: Mapping[str, object]) -> Reader:
    """Return the reader for `source`, with `reader_options` and the `data.numeric` of `predictor`."""
    path = Path(source)
    if path.is_absolute() and not path.exists():
        raise InputError(f"there is no file '{source}'")
    option_values: dict[str, object] = {"numeric": predictor.params.get("data.numeric")}
    for key, value in reader_options.items():
        option_values[key.removeprefix("data.")] = value
    option_values["source"] = source
    file_format = str(option_values.get("format", ""))
    # A header with the model's input columns identifies a delimited file without importing the other readers.
    may_be_delimited = not file_format and get_format_suffix(path) in (".csv", ".tsv")
    if may_be_delimited and find_delimiter_by_header(path, predictor.pipeline.encoder.inputs):
        return CsvReader.from_options("data", option_values)
    return find_reader_class(source, file_format).from_options("data", option_values)
