"""Name heuristics for time and period columns, whose values are expected to drift."""

import re
from collections.abc import Iterable

from workbench.datasets.schema.name_heuristics import split_column_name

_PERIOD_WORDS = frozenset({"year", "yr", "quarter", "season", "month", "week", "weekday", "day", "period", "date"})
_TIME_WORDS = _PERIOD_WORDS | {"hour", "time", "timestamp", "epoch"}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NAMES = frozenset(name for month in _MONTHS.split() for name in (month, month[:3]))
_PERIOD_PATTERN = re.compile(r"q[1-4]|(fy ?|q\d[ /-]?|[a-z]{3}[ /-])?(19|20)\d\d([ /-]?[qwmh]?\d\d?)?")


def has_time_word(name: str) -> bool:
    """Return whether the column name `name` contains a word such as year or timestamp."""
    return not _TIME_WORDS.isdisjoint(split_column_name(name))


def is_period_column(name: str, categories: Iterable[str]) -> bool:
    """Return whether the column name `name` or all its `categories` denote periods, such as March or 2024-Q1."""
    if not _PERIOD_WORDS.isdisjoint(split_column_name(name)):
        return True
    folded_categories = (category.casefold() for category in categories)
    return all(category in _MONTH_NAMES or _PERIOD_PATTERN.fullmatch(category) for category in folded_categories)
