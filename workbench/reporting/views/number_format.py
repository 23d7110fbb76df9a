"""Formatting of a parsed number in the unit of its source column."""

from datetime import timedelta

import numpy as np

from workbench.core.columns import NumericBlock
from workbench.core.options import format_value
from workbench.datasets.schema.units import DURATION_UNIT, PERCENT, is_currency

MISSING = "missing"


def format_number(column: NumericBlock, index: int, number: float) -> str:
    """Return `number`, a value of `column.names[index]`, with that column's unit: 45% for 0.45."""
    if np.isnan(number):
        return MISSING
    parsers = column.parsers
    unit = parsers.distinct[parsers.indices[index]].unit if parsers else None
    if not unit:
        return format_value(float(number))
    if unit == PERCENT:
        return f"{100 * number:.12g}%"
    if unit == DURATION_UNIT:
        sign = "-" if number < 0 else ""
        return f"{sign}{timedelta(seconds=abs(number))}"
    return f"{unit}{number:.12g}" if is_currency(unit) else f"{number:.12g} {unit}"
