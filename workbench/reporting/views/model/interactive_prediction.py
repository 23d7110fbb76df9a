"""The view that predicts and explains a row typed by the user."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Matrix, to_dense
from workbench.core.columns import Column
from workbench.core.display import Block, Note, Page, Table
from workbench.core.errors import InputError, format_suggestion, format_truncated_list
from workbench.core.options import option
from workbench.core.pipeline import InputSpec, Pipeline
from workbench.core.progress import Progress
from workbench.datasets.schema.category_parsing import match_categories
from workbench.datasets.schema.number_parsing import describe_expected_cell
from workbench.datasets.schema.row_parser import RowParser
from workbench.experiments.inference.reasons import Explainer
from workbench.experiments.results.cv_results import group_by_config
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.explanation import build_prediction_blocks, explain_prediction
from workbench.reporting.views.model.final_model import FinalModel, build_final_model_pages
from workbench.reporting.views.pages import build_page

_MAX_LISTED_INPUTS = 12
_MAX_LISTED_CATEGORIES = 6
_REASON_COUNT = 3
_STAGES_SCHEMA = {"word": str, "stem": str, "weight": float, "dropped as": str}


@dataclass(frozen=True, kw_only=True)
class InteractivePredictionView(RunView):
    """The prediction and its explanation for a row or a sentence that you type."""

    name: ClassVar[str] = "try"
    title: ClassVar[str] = "Try"
    synonyms: ClassVar[tuple[str, ...]] = (
        "explanation",
        "feature contributions",
        "what-if",
        "nearest neighbors",
        "decision path",
    )
    section: ClassVar[str] = "Model"
    order: ClassVar[int] = 43
    table_names: ClassVar[tuple[str, ...]] = ("posterior", "working", "contributions", "neighbours", "path", "stages")

    input: str | None = option(None, "A sentence, or a row's values in order or as name=value, with commas.", key="i")

    def supports_fit(self, fit: FitResult) -> bool:
        return not fit.has_scores_only

    def build_pages(self, run: Run) -> list[Page]:
        fits = self.select_fits(run)
        if not self.input:  # the prompt needs no refit
            cv_results = group_by_config(fits)
            return [build_page([result], partial(_build_prompt_blocks, result.first_fit)) for result in cv_results]
        return build_final_model_pages(run, fits, partial(self._build_blocks, run))

    def _build_blocks(self, run: Run, fit: FitResult, final_model: FinalModel) -> list[Block]:
        pipeline = final_model.pipeline
        inputs = pipeline.encoder.inputs
        raw_values = _split_input(self.input or "", inputs)
        parsed_row, parser_messages = _parse_row(raw_values, inputs)
        columns = pipeline.encoder.parse_input(parsed_row)
        row = pipeline.encoder.transform(columns)
        texts = {name: raw_values[name] or "" for name, model_input in inputs.items() if model_input.kind == "text"}

        notes = []
        assignments = [
            f"{name}={value}" for name, value in raw_values.items() if value is not None and name not in texts
        ]
        if assignments:
            notes.append(Note(format_truncated_list(assignments, _MAX_LISTED_INPUTS)))
        missing_names = [name for name in raw_values if parsed_row[name][0] is None and inputs[name].kind != "sparse"]
        if missing_names:
            notes.append(Note(f"Taken as missing: {format_truncated_list(missing_names)}.", "hint"))
        notes += [Note(message, "hint") for message in parser_messages]
        prediction_note, *posterior_tables = build_prediction_blocks(pipeline, row)
        return [
            *notes,
            prediction_note,
            *_build_reason_notes(final_model, columns, row, raw_values),
            *explain_prediction(pipeline, row, texts, lambda: run.load_dataset(fit), columns=columns),
            *(_build_stages_table(pipeline, row, name, text, len(texts) > 1) for name, text in texts.items()),
            *posterior_tables,
        ]


def _build_prompt_blocks(fit: FitResult) -> list[Block]:
    """Return a note that lists the input columns of `fit`."""
    inputs = fit.evaluation.pipeline.encoder.inputs
    descriptions = (_describe_input(name, model_input.categories) for name, model_input in inputs.items())
    return [Note(f"Press i, or set view.input, to give: {format_truncated_list(descriptions, _MAX_LISTED_INPUTS)}.")]


def _build_reason_notes(
    final_model: FinalModel, columns: Sequence[Column], row: Matrix, raw_values: dict[str, str | None]
) -> list[Note]:
    """Return a note with the reasons that `predict --explain` gives for the transformed `row`, if it has any."""
    pipeline = final_model.pipeline
    scores = pipeline.decision_function(row)
    raw_inputs = pl.DataFrame([raw_values], dict.fromkeys(raw_values, pl.String))
    explainer = Explainer(pipeline, final_model.profile, Progress())
    reasons = explainer.build_reasons(columns, raw_inputs, scores, pipeline.predict(scores), _REASON_COUNT)
    text = "; ".join(reason for reason in reasons.row(0) if reason)
    return [Note(f"Reasons: {text}")] if text else []


def _build_stages_table(pipeline: Pipeline, row: Matrix, column_name: str, text: str, has_prefix: bool) -> Table:
    """Return each word of `text` with its stem and its value in the transformed `row`, or the reason it was dropped.

    `has_prefix` is true if feature names start with `column_name`.
    """
    value_by_feature = dict(zip(pipeline.encoder.features.names, to_dense(row)[0], strict=True))
    prefix = f"{column_name}: " if has_prefix else ""
    locate_words = pipeline.encoder.inputs[column_name].locate_tokens
    stem_by_word = {word: stem for _, _, word, stem in locate_words(text)} if locate_words else {}
    rows = []
    for word, stem in stem_by_word.items():
        value = value_by_feature.get(prefix + stem) if stem else None
        if not stem:
            drop_reason = "stop word"
        elif value is None:
            drop_reason = "not in the dictionary"
        else:
            drop_reason = ""
        rows.append((word, stem, value, drop_reason))
    return Table("stages", pl.DataFrame(rows, _STAGES_SCHEMA, orient="row"), "From words to weights", null_text="–")


def _split_input(text: str, inputs: dict[str, InputSpec]) -> dict[str, str | None]:
    """Return the raw value of each of `inputs`, or None, from the positional or `name=value` fields of `text`."""
    names = list(inputs)
    fields = [text] if len(names) == 1 else next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    if len(fields) > len(names) and inputs[names[-1]].kind == "text":  # a final text may contain unquoted commas
        fields[len(names) - 1 :] = [", ".join(fields[len(names) - 1 :])]
    raw_values: dict[str, str | None] = dict.fromkeys(names)
    for index, field in enumerate(fields):
        # Match against the column names instead of splitting, since a name may contain "=".
        matching_names = [name for name in names if re.match(rf"\s*{re.escape(name)}\s*=", field)]
        if matching_names:
            name = max(matching_names, key=len)
            value = field.strip().removeprefix(name).strip().removeprefix("=").strip()
        elif index < len(names):
            name = names[index]
            value = field.strip()
        else:
            raise InputError(
                f"there are only {len(names)} columns: {format_truncated_list(names)}; quote a comma", "view.input"
            )
        is_missing = value in ("", "?")
        categories = inputs[name].categories
        if not is_missing and categories and match_categories(pl.Series([value]), categories)[0] not in categories:
            raise InputError(
                f"'{name}' has no category '{value}'; {format_suggestion(value, categories)}", "view.input"
            )
        raw_values[name] = None if is_missing else value
    return raw_values


def _parse_row(raw_values: dict[str, str | None], inputs: dict[str, InputSpec]) -> tuple[pl.DataFrame, list[str]]:
    """Parse `raw_values` as `predict` would. Return the row and the parser's notes; raise InputError if invalid."""
    frame = pl.DataFrame([raw_values], dict.fromkeys(raw_values, pl.String))
    parser = RowParser(inputs)
    parser.inspect(frame)
    parsed_row = parser.parse(frame, np.arange(1))
    for name, counts in parser.cell_counts.items():
        if not counts.unreadable_count:
            continue
        number_parser = inputs[name].number_parser
        expected = describe_expected_cell(number_parser) if number_parser.unit else "a number"
        if inputs[name].kind == "date":
            expected = "a date such as 2024-01-31 14:00"
        raise InputError(f"'{name}' needs {expected}, not '{counts.example}'")
    return parsed_row, parser.notes


def _describe_input(name: str, categories: tuple[str, ...]) -> str:
    return f"{name} ({'/'.join(categories)})" if 0 < len(categories) <= _MAX_LISTED_CATEGORIES else name
