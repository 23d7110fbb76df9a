"""Prediction of labels for new rows, with drift checks and, if the rows have true labels, metrics."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import polars as pl

from workbench.core.display_names import format_repr
from workbench.core.errors import DriftError, InputError, format_truncated_list
from workbench.core.pipeline import DecisionRule, Pipeline
from workbench.core.progress import Progress
from workbench.core.system.threads import limit_native_threads
from workbench.datasets.schema.column_matching import find_column
from workbench.experiments.inference.drift import DriftReport
from workbench.experiments.inference.metric_comparison import MetricIntervals, describe_metric_changes
from workbench.experiments.inference.prediction_metrics import MetricAccumulator, NoKnownClassError
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.scoring import BatchScorer, ScoredBatch
from workbench.experiments.results.prediction_table import build_prediction_table
from workbench.models.decision_rules import build_decision_rule
from workbench.models.decision_rules.estimator_rule import predict_labels
from workbench.preprocessing.column_transformer import ColumnTransformer

type BatchWriter = Callable[[pl.DataFrame, bool], None]  # takes a batch, and whether to discard the earlier batches

_MAX_LISTED_FAULTS = 5
_MAX_REASON_COUNT = 100
_OUT_OF_VOCABULARY_COLUMN = "unfamiliar"


@dataclass(frozen=True)
class Prediction:
    """The predicted labels in `table`, with `notes` on the input, and `metrics` if the input has true labels."""

    table: pl.DataFrame
    notes: tuple[str, ...]
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    row_count: int = 0
    drift: DriftReport | None = None
    metric_intervals: MetricIntervals = field(default_factory=dict)  # of the model's run, under its own decision rule

    def __repr__(self) -> str:
        counts = {"row": len(self.table), "note": len(self.notes), "metric": len(self.metrics)}
        phrases = []
        for noun, count in counts.items():
            if count or noun == "row":
                suffix = "" if count == 1 else "s"
                phrases.append(f"{count:,} {noun}{suffix}")
        return format_repr("Prediction", *phrases, ", ".join(self.table.columns))


@dataclass(frozen=True)
class OutputOptions:
    """The optional columns of the output table."""

    passthrough_columns: Sequence[str] = ()  # the columns of the source to copy
    reason_count: int = 0
    verbatim: bool = False  # whether copied cells retain the apostrophes that escape formulas in a CSV source

    def __post_init__(self) -> None:
        if not 0 <= self.reason_count <= _MAX_REASON_COUNT:
            problem = f"the number of reasons must be from 0 to {_MAX_REASON_COUNT}, not {self.reason_count}"
            raise InputError(problem, "--explain")


class BrokenInputError(DriftError):
    """A DriftError with the `prediction` that was withheld. Its table is empty."""

    prediction: Prediction


def parse_prediction_options(
    overrides: Mapping[str, object], threshold: float | None, reject_cost: float | None
) -> tuple[DecisionRule | None, dict[str, object]]:
    """Return the decision rule that the arguments select, if any, and the `overrides` of other sections."""
    rule_options: dict[str, object] = {"threshold": threshold, "cost": reject_cost}
    reader_options = {}
    for key, value in overrides.items():
        if key.startswith("decision."):
            rule_options[key.removeprefix("decision.")] = value
        else:
            reader_options[key] = value
    return build_decision_rule(rule_options), reader_options


def predict(
    predictor: Predictor,
    source: str,
    decision_rule: DecisionRule | None,
    output_options: OutputOptions,
    reader_options: Mapping[str, object],
    progress: Progress,
    write_batch: BatchWriter | None = None,
    *,
    allow_drift: bool = False,
) -> Prediction:
    """Predict labels for the rows of `source`, a file path or the id of a registered frame.

    `decision_rule` replaces the pipeline's rule.
    If `write_batch` is passed, it receives the output rows, and the returned table is empty.
    Raise DriftError for a broken column, unless `allow_drift` is set. `write_batch` has received every row by then.
    """
    predictor = _apply_overrides(predictor, decision_rule, reader_options)
    batches: list[pl.DataFrame] = []

    def collect_batch(batch: pl.DataFrame, overwrite: bool) -> None:
        if overwrite:
            batches.clear()
        batches.append(batch)

    def predict_with_options(options: Mapping[str, object]) -> Prediction:
        scorer = BatchScorer(predictor, source, options, progress, output_options.verbatim)
        prediction = _predict_batches(
            predictor, scorer, output_options, write_batch or collect_batch, progress, decision_rule is not None
        )
        if not allow_drift:
            _check_drift(prediction)
            scorer.rows.check_unreadable_cells()
        return replace(prediction, table=pl.concat(batches)) if batches else prediction

    try:
        return predict_with_options(reader_options)
    except InputError as error:
        # If the file's decimal separator is ambiguous, fall back on the one that was set for training.
        training_separator = predictor.params.get("data.decimal", "auto")
        if error.key != "data.decimal" or "data.decimal" in reader_options or training_separator == "auto":
            raise
        return predict_with_options({**reader_options, "data.decimal": training_separator})


def _apply_overrides(
    predictor: Predictor, decision_rule: DecisionRule | None, reader_options: Mapping[str, object]
) -> Predictor:
    """Validate the keys of `reader_options`. Return `predictor` with `decision_rule` and any `features.embedding`."""
    if reader_options:
        from workbench.experiments.config.keys import find_option  # imports every model

        for key in reader_options:
            find_option(key)
    embedding_location = reader_options.get("features.embedding")
    if embedding_location:
        predictor = predictor.relocate_embedding(str(embedding_location))
    if not decision_rule:
        return predictor
    incompatibility = decision_rule.check_compatibility(predictor.pipeline)
    if incompatibility:
        raise InputError(incompatibility, decision_rule.cli_flag)
    pipeline = replace(predictor.pipeline, decision_rule=decision_rule)
    return replace(predictor, pipeline=pipeline, metric_intervals={})  # the run measured its own rule


def _describe_decision_rule(pipeline: Pipeline) -> list[str]:
    """Return notes that state the decision rule of `pipeline` and any missed target, unless it is the default."""
    rule = pipeline.decision_rule
    if rule.is_default:
        return []
    description = rule.describe(pipeline)
    return [description, rule.warning] if rule.warning and rule.warning not in description else [description]


def _predict_batches(
    predictor: Predictor,
    scorer: BatchScorer,
    output_options: OutputOptions,
    write_batch: BatchWriter,
    progress: Progress,
    is_rule_overridden: bool,
    include_vocabulary_flag: bool = False,
) -> Prediction:
    """Pass the output table of each batch of `scorer` to `write_batch`, and return a Prediction with an empty table.

    The output has the column `unfamiliar` only if `include_vocabulary_flag` is set or some row is out of vocabulary.
    """
    rows = scorer.rows
    passthrough_names = [find_column(name, rows.columns, "--keep") for name in output_options.passthrough_columns]
    metric_notes: list[str] = []
    try:
        accumulator = MetricAccumulator.from_rows(predictor, rows)
    except NoKnownClassError as error:
        accumulator = None
        metric_notes = [str(error)]

    row_count = 0
    out_of_vocabulary_count = 0
    with closing(iter(scorer)) as batches:
        for batch in batches:
            table = _build_prediction_table(predictor, batch, accumulator, output_options.reason_count, progress)
            out_of_vocabulary_count += int(table[_OUT_OF_VOCABULARY_COLUMN].sum())
            if out_of_vocabulary_count and not include_vocabulary_flag:
                include_vocabulary_flag = True
                if row_count:  # the earlier batches were written without the column, so start again
                    batches.close()
                    return _predict_batches(
                        predictor,
                        scorer,
                        output_options,
                        write_batch,
                        progress,
                        is_rule_overridden,
                        include_vocabulary_flag,
                    )
            if not include_vocabulary_flag:
                table = table.drop(_OUT_OF_VOCABULARY_COLUMN)
            write_batch(_prepend_source_columns(table, batch, passthrough_names, rows.id_column), row_count == 0)
            row_count += len(table)

    drift_report = scorer.build_drift_report()
    notes = drift_report.messages
    if out_of_vocabulary_count:
        notes.append(f"Rows with only unseen words and categories, marked `unfamiliar`: {out_of_vocabulary_count:,}.")
    metrics: Mapping[str, float | None] = {}
    if accumulator:
        metrics, metric_notes = accumulator.compute_metrics(include_rejected=is_rule_overridden)
        metric_notes += describe_metric_changes(predictor.metric_intervals, metrics)
    all_notes = (*predictor.notes, *_describe_decision_rule(predictor.pipeline), *notes, *metric_notes, *rows.notes)
    return Prediction(pl.DataFrame(), all_notes, metrics, row_count, drift_report, predictor.metric_intervals)


def _build_prediction_table(
    predictor: Predictor,
    batch: ScoredBatch,
    accumulator: MetricAccumulator | None,
    reason_count: int,
    progress: Progress,
) -> pl.DataFrame:
    """Return the labels, scores, flags and `reason_count` reasons of `batch`.

    With an `accumulator`, record the batch and add `actual`.
    """
    pipeline = predictor.pipeline
    with limit_native_threads():
        y_pred = predict_labels(pipeline, batch.features, batch.scores)
    table = build_prediction_table(pipeline, batch.scores, y_pred)
    if pipeline.decision_rule.can_reject:
        table = table.with_columns(rejected=pl.col("predicted").is_null())
    out_of_vocabulary_mask = None
    if isinstance(pipeline.encoder, ColumnTransformer):
        out_of_vocabulary_mask = pipeline.encoder.is_out_of_vocabulary(batch.columns)
    flags = pl.lit(False) if out_of_vocabulary_mask is None else pl.Series(out_of_vocabulary_mask)
    table = table.with_columns(flags.alias(_OUT_OF_VOCABULARY_COLUMN))
    if accumulator:
        true_labels = accumulator.add_batch(batch, y_pred)
        table = table.select(true_labels, pl.all())
    if reason_count:
        from workbench.experiments.inference.reasons import build_reason_table

        table = table.hstack(build_reason_table(predictor, batch, y_pred, reason_count, progress))
    if predictor.synthetic_name:
        table = table.with_columns(origin=pl.lit(f"trained on generated data: {predictor.synthetic_name}"))
    return table


def _prepend_source_columns(
    table: pl.DataFrame, batch: ScoredBatch, column_names: Sequence[str], id_column: str | None
) -> pl.DataFrame:
    """Return `table` preceded by the ids and the raw `column_names` of `batch`. A name in use gets the suffix `_`.

    The ids come once: under the name `id_column` if that is one of `column_names`, and otherwise as `id`.
    """
    id_name = id_column if id_column and id_column in column_names else "id"
    columns = [batch.ids.alias(f"{id_name}_" if id_name in table.columns else id_name)]
    for name in dict.fromkeys(column_names):
        if name != id_column:
            output_name = f"{name}_" if name in (id_name, *table.columns) else name
            columns.append(batch.copied_frame[name].alias(output_name))
    return table.select(*columns, pl.all())


def _check_drift(prediction: Prediction) -> None:
    """Raise BrokenInputError if the drift report of `prediction` has a broken column."""
    report = prediction.drift
    if not report or not report.broken_columns:
        return
    faults = list(report.broken_columns.values())
    if len(faults) > _MAX_LISTED_FAULTS:
        other_names = list(report.broken_columns)[_MAX_LISTED_FAULTS:]
        faults[_MAX_LISTED_FAULTS:] = [f"Also broken: {format_truncated_list(other_names, 12)}."]
    error = BrokenInputError(" ".join(faults), list(report.broken_columns))
    error.prediction = prediction
    raise error
