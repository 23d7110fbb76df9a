"""Display names of metrics, table columns and option keys."""

from collections.abc import Mapping

from workbench.core.metric import METRICS
from workbench.core.options import Value, format_value

CASE_KEY = "case"  # the swept key that names an experiment's cases

_MAX_REPR_LENGTH = 160
_SHORT_KEYS = {"model.name": "model", "data.source": "data", "split.kind": "split"}
# The values of these keys are displayed without the key.
_SELF_DESCRIBING_KEYS = (CASE_KEY, "model.name", "data.source", "data.positive", "model.kernel")

_DISPLAY_NAMES = {
    **{metric.name: metric.display_name for metric in METRICS.values()},
    "bayes_log_loss_bits": "Bayes log loss (bits)",
    "log_loss": "log loss (nats)",
    "bayes_test_error": "Bayes error",
    "n_train": "training rows",
    "n_test": "test rows",
    "n_features": "features",
    "train_positives": "training positives",
    "train_negatives": "training negatives",
    "train_nonzeros": "training non-zeros",
    "test_nonzeros": "test non-zeros",
    "auc_lost": "AUC lost",
    "p_holm": "p (Holm)",
    "p_predicted": "confidence",
    "brier": "Brier",
    **{name: name.upper() for name in ("tp", "fp", "fn", "tn")},
    "weight_norm": "weight norm",
    "support_vectors": "support vectors",
    "test_positives": "test positives",
    "accuracy_lost": "accuracy lost",
    "chosen_C": "chosen C",
}


def get_display_name(name: str) -> str:
    """Return the display name of the built-in metric or column `name`. Exported files use `name` itself."""
    return _DISPLAY_NAMES.get(name) or name.replace("_", " ")


def get_display_heading(name: str) -> str:
    """Return the display name of `name` if it has one. Any other name may come from user data, and is unchanged."""
    return _DISPLAY_NAMES.get(name, name)


def shorten_key(key: str) -> str:
    """Return the option `key` as a column heading, such as `C` for `model.C`."""
    return _SHORT_KEYS.get(key, key.split(".")[-1])


def describe_values(swept_values: Mapping[str, Value]) -> str:
    """Return `swept_values` as a label, such as `crude, logistic, C=0.1`."""
    return ", ".join(
        format_value(value) if key in _SELF_DESCRIBING_KEYS else f"{shorten_key(key)}={format_value(value)}"
        for key, value in swept_values.items()
        if value is not None
    )


def format_repr(type_name: str, *details: str) -> str:
    """Return a one-line `<type_name details>` repr, for an object that is too large to print in full."""
    text = " ".join("; ".join(filter(None, details)).split())
    if len(text) > _MAX_REPR_LENGTH:
        text = text[: _MAX_REPR_LENGTH - 1] + "…"
    return f"<{type_name} {text}>"
