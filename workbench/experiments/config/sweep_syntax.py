"""The text syntax of sweeps: `0.01, 0.1, 1`, `0.01..1e6 x10`, `1..21 +2`, `10%..100% +10%`."""

import csv
import math
import re

from workbench.core.errors import InputError
from workbench.core.options import parse_number
from workbench.core.system.limits import FIT_LIMIT

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE_PATTERN = re.compile(
    rf"(?P<start>{_NUMBER})(?P<unit>%?)\s*\.\.\s*(?P<stop>{_NUMBER})%?\s*"
    rf"(?:(?P<operator>[x*×+])\s*(?P<step>{_NUMBER})%?)?"
)


def parse_sweep(key: str, text: str) -> list[str]:
    """Return the values in the comma-separated `text`, with ranges expanded. Errors name `key`.

    A value that contains a comma must be in double quotes.
    """
    line = " ".join(text.splitlines())
    items = [item.strip() for item in next(csv.reader([line], skipinitialspace=True))]
    try:
        return [value for item in items if item for value in _expand_range(item)]
    except InputError as error:
        raise InputError(error.message, key) from None


def quote_sweep_value(value: str) -> str:
    """Quote `value` if necessary, so that `parse_sweep` reads it as one value."""
    if "," not in value and '"' not in value:
        return value
    return '"' + value.replace('"', '""') + '"'


def _expand_range(item: str) -> list[str]:
    """Return the values of the inclusive range `item`, or only `item` if it is not a range."""
    match = _RANGE_PATTERN.fullmatch(item)
    if not match:
        return [item]
    start = parse_number(match["start"])
    stop = parse_number(match["stop"])
    step = parse_number(match["step"] or "1")
    is_geometric = match["operator"] not in (None, "+")
    is_increasing = (step > 1 and start > 0) if is_geometric else step > 0
    if stop < start or not is_increasing:
        raise InputError(f"the range '{item}' must increase from start to stop, as in 1..9 +2 or 0.01..100 x10")
    step_count = (math.log(stop) - math.log(start)) / math.log(step) if is_geometric else (stop - start) / step
    FIT_LIMIT.enforce(step_count + 1, f"'{item}' makes")
    indices = range(int(step_count + 1e-9) + 1)
    values = [start * step**index if is_geometric else start + step * index for index in indices]
    return [f"{value:.12g}{match['unit']}" for value in values]
