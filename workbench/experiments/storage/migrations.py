"""The storage format version, and the migrations that upgrade older files in memory. No file is rewritten.

A migration receives one record at a time, after the records nested in it. It uses only stored field names and tags,
and must not depend on the current classes or their defaults.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.core.options import join_names

FORMAT_VERSION = 4


@dataclass
class Record:
    """The tag and the fields of a stored object, before its class is instantiated."""

    tag: str
    fields: dict[str, Any]  # by stored name
    instance: object = None  # created once, so that fits that share a record also share the object


def migrate_record(record: Record, format_version: int) -> Record:
    """Upgrade `record` in place from `format_version` to `FORMAT_VERSION`, and return it."""
    for version in range(format_version, FORMAT_VERSION):
        _MIGRATION_BY_VERSION[version](record)
    return record


def _migrate_from_format_1(record: Record) -> None:
    """Leave `record` unchanged, since format 2 only added a sparse representation for the node values of trees."""


def _migrate_from_format_2(record: Record) -> None:
    """Upgrade `record` from format 2, whose tags were class names, to format 3."""
    record.tag = re.sub(r"(?<!^)(?=[A-Z])", "-", record.tag).lower()
    fields = record.fields
    match record.tag:
        case "pipeline":
            fields["decision"] = Record("likeliest", {})
        case "outcome":
            # `level` was the score threshold that reproduced the labels of an imported predictions file.
            threshold = fields["pipeline"].fields["model"].fields.pop("level", 0)
            if threshold and fields["scores"] is not None:
                fields["given"] = (fields["scores"] > threshold).astype(np.int32)
        case "analyser":
            record.tag = "tokenizer"
        case "column-reading":
            fields["guessed"] = fields["remark"] != "as chosen"
        case "text":
            record.fields = {name: fields[name] for name in ("name", "documents", "stemmed")}
        case "word-encoder":
            fields["tokenizer"] = fields.pop("analyser")
        case "feature-encoder":
            fields["sources"] = tuple(range(len(fields["encoders"])))
            fields["transforms"] = (Record("scaled", {"scalers": fields.pop("scalers")}), fields.pop("products"))
        case "fit":
            _migrate_fit_from_format_2(fields)


def _migrate_fit_from_format_2(fit_fields: dict[str, Any]) -> None:
    """Add the fields and config keys of format 3 to `fit_fields`, with the values that reproduce format 2."""
    evaluation = fit_fields["outcome"]
    params = fit_fields["settings"]
    if evaluation and evaluation.fields["target"].fields["topics"] is not None:
        fit_fields["positive"] = None  # rows with several labels have no positive class, even with two classes
        params["data.positive"] = "none"

    dataset_title = fit_fields.pop("data")
    fit_fields["dataset"] = dataset_title.removesuffix(" (generated)")
    fit_fields["generated"] = dataset_title.endswith(" (generated)")

    params["metric"] = params.pop("tune.metric")
    params["data.positive"] = fit_fields["positive"] or params["data.positive"]
    params |= {
        "features.missing": False,
        "features.tokens": "letters",
        "features.ngrams": "1",
        "features.chars": "none",
    }
    if "data.numeric" in params:
        params |= {"split.group": "none", "data.label_separator": "none", "data.weight": "none"}
        params |= _build_role_params(evaluation)
    if evaluation and evaluation.fields["test"].fields["copies_are_suspect"]:
        params["split.group_copies"] = False

    pipeline_params = {key: value for key, value in params.items() if key.startswith(("model.", "features."))}
    for trial in fit_fields["trials"]:
        trial.fields["settings"] = pipeline_params | trial.fields["values"]


def _build_role_params(evaluation: Record | None) -> dict[str, str | None]:
    """Return the `data.` keys that fix each column to the role that format 2 inferred for `evaluation`."""
    if not evaluation:
        return {}
    kind_by_column = _get_input_kinds(evaluation.fields["pipeline"].fields["encoder"])
    if not kind_by_column:
        return {}
    params: dict[str, str | None] = {}
    for key, kind in (("data.numeric", "number"), ("data.categorical", "category"), ("data.text", "text")):
        params[key] = join_names(name for name in kind_by_column if kind_by_column[name] == kind) or None
    params["data.ignore"] = "*"
    return params


def _get_input_kinds(feature_encoder: Record) -> dict[str, str]:
    """Return the kind of each input column of the format-2 `feature_encoder`. Imported predictions have no columns."""
    kind_by_column: dict[str, str] = {}
    for encoder in feature_encoder.fields.get("encoders", ()):
        if encoder.tag == "number-encoder":
            kind = "sparse" if encoder.fields["is_sparse"] else "number"
            kind_by_column |= dict.fromkeys(encoder.fields["names"], kind)
        else:
            kind_by_column[encoder.fields["column"]] = "text" if encoder.tag == "word-encoder" else "category"
    return kind_by_column


def _migrate_from_format_3(record: Record) -> None:
    """Upgrade `record` from format 3, which had no column parsers, to format 4."""
    fields = record.fields
    if record.tag in ("dates", "calendar-encoder"):
        fields["parser"] = Record("date-parser", {"day_first": fields.pop("day_first", None)})
    if record.tag == "fit" and "data.numeric" in fields["settings"]:
        fields["settings"] |= {"data.units": False, "data.missing_codes": False}


_MIGRATION_BY_VERSION: dict[int, Callable[[Record], None]] = {
    1: _migrate_from_format_1,
    2: _migrate_from_format_2,
    3: _migrate_from_format_3,
}
