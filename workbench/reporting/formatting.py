"""Formatting of numbers and lists for display."""

from collections.abc import Iterable

from workbench.core.metric import METRICS

# The columns of the metrics table that are counts.
_COUNT_NAMES = ("n_train", "n_test", "n_features", "tp", "fp", "fn", "tn", "rejected", "iterations")
_COUNT_SUFFIXES = ("_positives", "_negatives", "_vectors", "mistakes")


def format_decimal(value: float, decimals: int = 4) -> str:
    """Return `value` with `decimals` decimal places, or in scientific notation if it is very small or very large."""
    magnitude = abs(value)
    if value and (magnitude < 10**-decimals * 10 or magnitude >= 1e9):
        return f"{value:.2e}"
    if magnitude >= 10_000:
        return f"{value:,.1f}"
    return f"{value:.{decimals}f}"


def format_significant(value: float) -> str:
    """Return `value` with four significant digits, or as an integer from 1,000 up to 1e9."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def format_count(count: float) -> str:
    """Return `count`, which may be weighted or averaged, with one decimal place unless it is an integer."""
    return f"{count:,.1f}".removesuffix(".0")


def format_percentage(fraction: float) -> str:
    """Return `fraction` as an integer percentage, with one decimal place within 1% of 0 or 1."""
    is_extreme = 0.99 < fraction < 1 or 0 < fraction < 0.01
    return f"{fraction:.1%}" if is_extreme else f"{fraction:.0%}"


def format_metric(name: str, value: float, std: float | None = None) -> str:
    """Return `value` ± `std` for the metrics table's column `name`, with enough digits to distinguish configs."""
    if name in METRICS and METRICS[name].is_percentage:
        suffix = "" if std is None else f" ± {100 * std:.1f}"
        return f"{value:.1%}{suffix}"
    is_large = abs(value) >= 1000
    if is_large or name in _COUNT_NAMES or name.endswith(_COUNT_SUFFIXES):
        text = f"{value:,.0f}" if is_large else format_count(value)
        return f"{text} ± {std:,.0f}" if std else text
    if abs(value) >= 10:
        decimals = 2
    elif std is None or name == "auc":
        decimals = 4
    else:
        decimals = 3
    suffix = "" if std is None else f" ± {std:.{min(decimals, 3)}f}"
    return f"{value:.{decimals}f}{suffix}"


def format_rounded_metric(name: str, value: float | None, extra_digit: bool | None = None) -> str:
    """Return `value` of the metric `name` with three decimal places (one as a percentage), or `undefined` for None.

    `extra_digit` adds one more. By default it is true between 0.99 and 1, where three do not distinguish scores.
    """
    if value is None:
        return "undefined"
    if extra_digit is None:
        extra_digit = 0.99 < value < 1
    decimals = 4 if extra_digit else 3
    if METRICS[name].is_percentage:
        return f"{value:.{decimals - 2}%}"
    return f"{value:.{decimals}f}"


def format_quantity(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized with `s`, such as `3 folds`."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, shortened to `max_length` characters with a final ellipsis if it is longer."""
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def format_list(items: Iterable[str], max_items: int = 12, separator: str = ", ") -> str:
    """Return `items` as an English list, such as `a, b and c`. Those beyond `max_items` are replaced by their count."""
    words = list(items)
    if len(words) > max_items + 1:
        words[max_items:] = [f"{len(words) - max_items:,} more"]
    final_separator = " and " if separator == ", " else f"{separator}and "
    leading_words = separator.join(words[:-1])
    return final_separator.join(filter(None, [leading_words, *words[-1:]]))
