from dataclasses import dataclass

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Block, Table
from workbench.core.display_names import get_display_name
from workbench.core.errors import InputError
from workbench.core.options import Component, parse_numbers

_DISPLAY_NAMES = {
    "bayes_error": "Bayes error",
    "map": "MAP estimate",
    "sequence": "in one given order",
    "ln_sequence": "its logarithm",
    "any_order": "in any order",
}


@dataclass(frozen=True, kw_only=True)
class Calculator(Component):
    """The base class of calculators, whose options are their inputs."""

    def build_blocks(self) -> list[Block]:
        """Return the answer and its derivation."""
        raise NotImplementedError

    def calculate(self) -> list[Block]:
        """Return the result of `build_blocks`, or raise InputError on an overflow."""
        try:
            with np.errstate(over="raise"):
                return self.build_blocks()
        except ArithmeticError:
            raise InputError("these numbers are too large or too small to compute with") from None

    def parse_array(self, option_name: str) -> Array:
        """Parse the option `option_name` as a list of non-negative numbers."""
        try:
            return np.array(parse_numbers(getattr(self, option_name)))
        except InputError as error:
            raise InputError(error.message, option_name) from None


def build_answer_table(**values: float) -> Table:
    frame = pl.DataFrame({"quantity": list(values), "value": [float(value) for value in values.values()]})
    display_names = [_DISPLAY_NAMES.get(name) or get_display_name(name) for name in values]
    formatted_values = [f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}" for value in values.values()]
    return Table("answer", frame, layout=pl.DataFrame({"": display_names, " ": formatted_values}))
