"""The names under which fields are stored, where they differ from the Python names.

To rename a stored field in Python, add it here. The stored name is part of the format and never changes.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from workbench.core.serialization import Stored

# tag -> {Python name: stored name}. `run` is the header in run.json.
STORED_FIELD_NAMES: dict[str, dict[str, str]] = {
    "bagged-boosters": {"training_log": "training"},
    "bayes-tables": {"training_log": "training"},
    "bernoulli": {"column_indices": "columns"},
    "bins": {
        "categorical_indices": "codes",
        "numeric_indices": "numbers",
        "bin_edges": "cuts",
        "sparse_indices": "scarce",
        "sparse_bin_widths": "steps",
    },
    "boosted": {"training_log": "training", "base_margin": "start"},
    "booster": {"training_log": "training", "binner": "bins", "model_bytes": "model", "base_margin": "start"},
    "calendar-encoder": {"component_encoders": "parts", "year_encoder": "year"},
    "calibrated": {"training_log": "training", "base_model": "inner", "calibrators": "curves"},
    "categories": {"categories": "levels"},
    "category-encoder": {
        "categories": "levels",
        "drop_first": "single",
        "is_one_hot": "indicators",
        "is_ordinal": "coded",
    },
    "check": {"actual": "got", "details": "evidence"},
    "code": {"block_index": "block", "column_index": "column", "categories": "levels"},
    "column-reading": {
        "role": "type",
        "note": "remark",
        "missing_count": "missing",
        "is_inferred": "guessed",
        "coerce_errors": "lenient",
    },
    "constant": {"training_log": "training", "class_priors": "shares"},
    "correction": {"log_floor": "floor"},
    "corrections": {"file_name": "file", "row_indices": "rows", "original_labels": "was", "new_labels": "labels"},
    "cosines": {"training_log": "training", "coef": "weights"},
    "dataset": {
        "sample_weight": "weights",
        "label_candidates": "other_classes",
        "row_unit": "unit",
        "is_synthetic": "generated",
        "true_distribution": "truth",
        "metadata": "facts",
        "column_schemas": "readings",
    },
    "feature-encoder": {"column_indices": "sources", "transformers": "transforms"},
    "finding": {
        "is_leak": "alarm",
        "suggested_options": "remedy",
        "already_applied": "in_force",
        "explained_by": "same_as",
    },
    "fit": {
        "params": "settings",
        "swept_params": "varied",
        "dataset_name": "dataset",
        "is_synthetic": "generated",
        "training_log": "training",
        "evaluation_or_none": "outcome",
        "correction_effect": "gain",
    },
    "forest": {"training_log": "training"},
    "gain": {"model_name": "model", "scores": "figures"},
    "gaussian": {"column_indices": "columns"},
    "given-odds": {"training_log": "training"},
    "held-out": {
        "row_indices": "rows",
        "is_train_duplicate": "copied",
        "has_significant_duplicates": "copies_are_suspect",
        "unseen_category_counts": "new_levels",
        "sample_weight": "weights",
        "cluster_ids": "units",
        "split_diagram": "sketch",
    },
    "index": {"X": "rows", "is_cosine": "cosine"},
    "joint-table": {"joint_probabilities": "joint"},
    "kernel-ridge": {
        "training_log": "training",
        "scaler": "standard",
        "components": "landmarks",
        "bandwidth": "width",
        "is_gaussian": "gaussian",
        "dual_coef": "weights",
    },
    "labels": {"indicator_matrix": "membership", "descriptions": "meanings"},
    "layers": {"training_log": "training", "scaler": "standard"},
    "linear": {"training_log": "training", "coef": "weights"},
    "log-odds": {"training_log": "training", "coef": "weights"},
    "margins": {"training_log": "training"},
    "missing-encoder": {"column_indices": "places", "categorical_encoder": "levels"},
    "mixture": {"training_log": "training", "reference_values": "typical"},
    "multinomial": {"column_indices": "columns"},
    "number-encoder": {"fill_values": "fill"},
    "outcome": {
        "test_set": "test",
        "mean_nonzeros": "nonzeros",
        "bayes_bounds": "floors",
        "external_predictions": "given",
    },
    "pipeline": {"decision_rule": "decision", "prior_correction": "correction"},
    "predictor": {
        "params": "settings",
        "headline_metrics": "headline",
        "synthetic_name": "generated",
        "input_schema": "layout",
    },
    "present": {"training_log": "training", "coef": "weights"},
    "products": {"left_indices": "left", "right_indices": "right"},
    "ranked-member": {
        "n_folds": "folds",
        "normalized_weight": "share",
        "column_indices": "columns",
        "fitted_models": "fits",
        "model_weights": "votes",
    },
    "rate-table": {"columns": "codes"},
    "run": {"swept_keys": "swept", "log_axis_keys": "log_keys", "view_options": "view"},
    "scaler": {"scales": "spreads"},
    "selected": {"selected_indices": "places"},
    "sentence-model": {"onnx_file": "network", "dimension": "width"},
    "sigmoid": {"clip_bound": "reach"},
    "standard": {"means": "centres", "scales": "spreads"},
    "support-vectors": {
        "training_log": "training",
        "support_vectors": "vectors",
        "n_support": "counts",
        "dual_coef": "coefficients",
    },
    "tag-margins": {"training_log": "training"},
    "tag-mixture": {"training_log": "training", "reference_values": "typical"},
    "tag-odds": {"training_log": "training"},
    "target": {"label_indicator": "topics", "is_multilabel": "tags"},
    "text": {"is_stemmed": "stemmed"},
    "tokenizer": {"token_type": "tokens", "ngram_sizes": "lengths", "is_character_level": "characters"},
    "training": {
        "loss_curve": "trace",
        "first_iteration": "trace_start",
        "loss_label": "trace_label",
        "suggested_options": "remedy",
        "search_record": "reached",
        "extra_metrics": "extras",
    },
    "tree": {"training_log": "training"},
    "trees": {"split_features": "columns", "thresholds": "cuts"},
    "trial": {"is_selected": "chosen", "params": "settings"},
    "true-odds": {"training_log": "training", "class_membership": "members"},
    "truth-encoder": {"true_distribution": "truth", "base_encoder": "ordinary"},
    "votes": {"training_log": "training", "y": "classes", "sample_weight": "weights", "row_indices": "origins"},
    "warning": {
        "suggested_options": "remedy",
        "fit_numbers": "fits",
        "is_applied": "done",
        "dropped_summary": "left_out",
    },
    "withheld": {"score_type": "scale", "is_multilabel": "per_tag", "training_log": "training"},
    "word-encoder": {"is_stemmed": "stemmed", "vocabulary": "words", "use_tfidf": "weighted"},
}


def get_stored_name(tag: str, python_name: str) -> str:
    """Return the stored name of the field `python_name` of the class with `tag`."""
    return STORED_FIELD_NAMES.get(tag, {}).get(python_name, python_name)


def to_stored_names(tag: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return `fields`, which are keyed by Python name, keyed by stored name."""
    return {get_stored_name(tag, name): value for name, value in fields.items()}


def to_python_names(tag: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return `fields`, which are keyed by stored name, keyed by Python name."""
    python_names = {stored_name: name for name, stored_name in STORED_FIELD_NAMES.get(tag, {}).items()}
    return {python_names.get(name, name): value for name, value in fields.items()}


def to_json_object(instance: Any) -> dict[str, Any]:
    """Return the fields of `instance`, a stored dataclass of JSON values, keyed by stored name."""
    return to_stored_names(instance.tag, asdict(instance))


def from_json_object[T: Stored](stored_class: type[T], json_object: Mapping[str, Any]) -> T:
    """Build an instance of `stored_class` from `json_object`, a result of `to_json_object`."""
    return stored_class(**to_python_names(str(stored_class.tag), json_object))
