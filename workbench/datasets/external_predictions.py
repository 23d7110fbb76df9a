"""The reader for a file of predictions from another tool."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.class_names import match_class_names
from workbench.core.columns import compute_match_key
from workbench.core.dataset import Labels
from workbench.core.errors import InputError, format_suggestion, format_truncated_list
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.core.task_type import TaskType
from workbench.datasets.files import read_text
from workbench.datasets.readers.csv import CsvReader
from workbench.datasets.schema.column_parsing import read_numbers
from workbench.datasets.schema.decimal_inference import infer_decimal_separator
from workbench.datasets.schema.name_heuristics import is_explicit_id_name
from workbench.datasets.schema.number_syntax import is_numeric_string
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.role_overrides import OTHER_COLUMNS

_PREDICTION_NAMES = ("predicted", "prediction", "predictions", "pred", "y_pred", "predicted_label", "predicted_class")
_SCORE_NAMES = ("score", "scores", "margin", "decision", "probability", "prob", "proba")
_LABEL_NAMES = ("label", "labels", "class")  # these may hold the true labels instead of predictions
_EXPORTED_NAMES = ("fit", "actual", "origin")  # the other columns of workbench's own exports
_PROBABILITY_PREFIX = "p_"
_PROBABILITY_SUM_TOLERANCE = 0.02
_CODE_BY_BINARY_VALUE = {1.0: 1, 0.0: 0, -1.0: 0}


@dataclass(frozen=True)
class ExternalPredictions:
    """The parsed content of a predictions file, in the file's row order."""

    ids: pl.Series | None
    row_count: int
    note: str  # names the unused columns, if any
    y_pred: Array | None = None
    scores: Array | None = None  # for the positive class
    probabilities: Array | None = None  # of shape (row_count, n_classes)


def read_predictions(path: Path, labels: Labels, target: Target, progress: Progress) -> ExternalPredictions:
    """Read the predicted classes, scores or probabilities in `path`, encoded by the classes of `target`."""
    raw_table = _read_prediction_table(path, progress)
    frame, note = _select_standard_columns(raw_table.frame, path)
    table = replace(raw_table, frame=frame)
    predictions = ExternalPredictions(frame.get_column("id", default=None), len(frame), note)
    if "predicted" in frame.columns:
        y_pred = _encode_classes(frame["predicted"].fill_null(""), labels, target, path)
        predictions = replace(predictions, y_pred=y_pred)
    if any(name.startswith(_PROBABILITY_PREFIX) for name in frame.columns):
        return replace(predictions, probabilities=_parse_probabilities(table, labels, target, path))
    if "score" in frame.columns and target.task_type is TaskType.BINARY:
        return replace(predictions, scores=_parse_numeric_column(table, "score", path))
    if predictions.y_pred is None:
        expected = "`predicted`, `p_CLASS` or, with data.positive set, `score`"
        actual = format_truncated_list(raw_table.frame.columns)
        raise InputError(f"{path.name} needs a column called {expected}; it has {actual}")
    return predictions


def _parse_numeric_column(table: RawTable, name: str, path: Path) -> Array:
    """Return the column `name` of `table` as floats. Raise InputError for a missing or unreadable value."""
    series = table.frame[name]
    decimal_separator = infer_decimal_separator([series], table.delimiter)
    values = read_numbers(series, decimal_separator, np.arange(len(series)), coerce_errors=False)
    if values.has_nulls():
        raise InputError(f"row {values.is_null().arg_true()[0] + 1:,} of {path.name} has no number in '{name}'")
    return values.to_numpy()


def _parse_probabilities(table: RawTable, labels: Labels, target: Target, path: Path) -> Array:
    """Return the `p_CLASS` columns of `table` with shape `(row_count, n_classes)`. A binary task needs only one."""
    names = [name for name in table.frame.columns if name.startswith(_PROBABILITY_PREFIX)]
    class_names = pl.Series([name.removeprefix(_PROBABILITY_PREFIX) for name in names])
    class_codes = _encode_classes(class_names, labels, target, path)
    probabilities = np.zeros((len(table.frame), len(target.classes)))
    for name, code in zip(names, class_codes, strict=True):
        probabilities[:, code] += _parse_numeric_column(table, name, path)
    if target.task_type is TaskType.BINARY and len(names) == 1:
        probabilities[:, 1 - class_codes[0]] = 1 - probabilities[:, class_codes[0]]
    if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > _PROBABILITY_SUM_TOLERANCE:
        raise InputError(f"the probabilities in {path.name} do not add up to 1 in every row")
    return probabilities


def _read_prediction_table(path: Path, progress: Progress) -> RawTable:
    """Read `path` as strings. A single column without a header holds scores if any is fractional, else classes."""
    lines = [line.strip() for line in read_text(path, progress).split("\n") if line.strip()]
    if not lines:
        raise InputError(f"{path.name} is empty")
    first_line = lines[0].replace('"', "").lower()
    if first_line.startswith("labels "):  # the output of LIBLINEAR and LIBSVM with probabilities
        frame = CsvReader(header=True, separator="space", categorical=OTHER_COLUMNS).read_table(path, progress).frame
        new_names = {name: _PROBABILITY_PREFIX + name for name in frame.columns} | {"labels": "predicted"}
        return RawTable(frame.rename(new_names), delimiter=",")
    if any(delimiter in first_line for delimiter in ",;\t") and not is_numeric_string(first_line):
        return CsvReader(header=True, categorical=OTHER_COLUMNS).read_table(path, progress)

    is_known_name = first_line in (*_PREDICTION_NAMES, *_SCORE_NAMES, *_LABEL_NAMES)
    has_header = is_known_name or first_line.startswith(_PROBABILITY_PREFIX)
    series = pl.Series(lines[1:] if has_header else lines, dtype=pl.String).str.strip_chars('"')
    if has_header:
        name = lines[0].strip('"')
    else:
        has_fractions = (series.str.replace(",", ".").cast(pl.Float64, strict=False) % 1 != 0).any()
        name = "score" if has_fractions else "predicted"
    return RawTable(series.to_frame(name), delimiter=",")


def _select_standard_columns(frame: pl.DataFrame, path: Path) -> tuple[pl.DataFrame, str]:
    """Return the columns of `frame` renamed to `id`, `predicted`, `score` and `p_CLASS`, and a note on unused ones."""
    names = [series.name for series in frame if frame.width == 1 or not _is_pandas_index(series)]
    id_names = [name for name in names if is_explicit_id_name(name) or name.lower() in ("row", "index", "#")]
    value_names = [name for name in names if name not in id_names]
    prediction_names = (*_PREDICTION_NAMES, *_LABEL_NAMES, "y") if len(value_names) == 1 else _PREDICTION_NAMES
    candidates_by_standard_name = {
        "id": [name for name in id_names if name.lower() == "id"] or id_names,
        "predicted": [name for name in value_names if name.lower() in prediction_names],
        "score": [name for name in value_names if name.lower() in _SCORE_NAMES],
    }
    for name in value_names:
        if name.lower().startswith(_PROBABILITY_PREFIX):
            candidates_by_standard_name[_PROBABILITY_PREFIX + name[len(_PROBABILITY_PREFIX) :]] = [name]

    columns = []
    used_names = set(_EXPORTED_NAMES)
    for standard_name, candidates in candidates_by_standard_name.items():
        if len(candidates) > 1:
            problem = f"any of {format_truncated_list(candidates)} in {path.name} could be `{standard_name}`"
            raise InputError(f"{problem}; keep one")
        if candidates:
            columns.append(frame[candidates[0]].str.strip_chars().alias(standard_name))
            used_names.add(candidates[0])
    unused_names = [name for name in value_names if name not in used_names]
    if not unused_names:
        return pl.DataFrame(columns), ""
    return pl.DataFrame(columns), f"Of {path.name}, these columns were not used: {format_truncated_list(unused_names)}."


def _is_pandas_index(series: pl.Series) -> bool:
    """Return whether the strings in `series` count from 0, as the default index that pandas writes does."""
    return series.name.lower() != "id" and series.equals(pl.int_range(len(series), eager=True).cast(pl.String))


def _encode_classes(series: pl.Series, labels: Labels, target: Target, path: Path) -> Array:
    """Return the code in `target` of each class name in `series`. A binary task also accepts 1, and 0 or −1."""
    is_binary = target.task_type is TaskType.BINARY
    code_by_class = dict.fromkeys(labels.classes, 0) if is_binary else {}
    code_by_class |= {name: code for code, name in enumerate(target.classes)}
    distinct_values = series.unique(maintain_order=True).to_list()
    name_by_value = {value: value if value in code_by_class else value.removeprefix("'") for value in distinct_values}
    class_by_name = match_class_names(name_by_value.values(), code_by_class)
    code_by_value = {
        value: code_by_class[class_by_name[name]] for value, name in name_by_value.items() if name in class_by_name
    }
    unknown_values = [value for value in distinct_values if value not in code_by_value]

    if is_binary and all(map(_is_binary_value, distinct_values)):
        binary_codes = {value: _CODE_BY_BINARY_VALUE[float(value)] for value in distinct_values}
        if unknown_values:
            return series.replace_strict(binary_codes, return_dtype=pl.Int32).to_numpy()
        if code_by_value != binary_codes and len(labels.classes) > 2:
            negative, positive = target.classes
            raise InputError(
                f"the {format_truncated_list(distinct_values)} in {path.name} could be classes, "
                f"or mean '{positive}' or not; write them as '{positive}' and '{negative}'"
            )
    if unknown_values:
        value = min(unknown_values, key=_is_binary_value)
        raise InputError(f"{path.name} has the unknown class '{value}'; {format_suggestion(value, target.classes)}")
    return series.replace_strict(code_by_value, return_dtype=pl.Int32).to_numpy()


def _is_binary_value(text: str) -> bool:
    return compute_match_key(text) in _CODE_BY_BINARY_VALUE
