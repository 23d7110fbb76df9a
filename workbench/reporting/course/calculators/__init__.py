"""Calculators of closed-form answers with their derivations, one in each module."""

from collections.abc import Mapping
from functools import cache

from workbench.core.options import discover_components
from workbench.reporting.course.calculators.base import Calculator


@cache
def get_calculator_registry() -> Mapping[str, type[Calculator]]:
    return discover_components(__name__, Calculator)
