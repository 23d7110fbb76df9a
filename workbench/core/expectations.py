"""Checks that compare an experiment's results with expected values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workbench.core.options import Value
from workbench.core.serialization import Stored

# The columns of the metrics table that are determined before the test scores, in pipeline order.
DATA_STAGE_COLUMNS = ("n_train", "n_test", "train_positives", "test_positives")
FEATURE_STAGE_COLUMNS = ("n_features", "train_nonzeros", "test_nonzeros")
MODEL_STAGE_COLUMNS = ("iterations", "objective", "weight_norm", "train_error")

ROW_COUNT_COLUMN = "n_rows"  # a pseudo-column whose value is the table's row count
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True, kw_only=True)
class Check(Stored, tag="check"):
    """An expected mean of a table column over the fits of each config that matches `where`."""

    column: str
    expected: float | str
    within: float = 0.0  # the absolute tolerance
    where: Mapping[str, Value] = field(default_factory=dict)
    table: str = "metrics"
    row: Mapping[str, Value] = field(default_factory=dict)  # selects table rows by their column values
    hint: str = ""  # the recipe author's message, displayed if this is the first check to fail
    not_run: str = ""  # the reason for skipping the check, as a clause that follows "since"
    actual: float | str | None = None  # set when the check is evaluated
    details: str = ""  # other observations that may explain a failure

    def matches_config(self, option_values: Mapping[str, Value]) -> bool:
        """Return whether `option_values` satisfy every condition in `where`."""
        return all(option_values.get(key) == value for key, value in self.where.items())

    @property
    def absolute_error(self) -> float:
        """The distance between `actual` and `expected`; infinite if they differ and either is not a number."""
        if self.actual == self.expected:
            return 0
        if self.actual is None or isinstance(self.actual, str) or isinstance(self.expected, str):
            return math.inf
        return abs(self.actual - self.expected)

    @property
    def result(self) -> Literal["pass", "fail", "not run"]:
        if self.not_run:
            return "not run"
        return "pass" if self.absolute_error <= self.within + _ROUNDING_TOLERANCE else "fail"
