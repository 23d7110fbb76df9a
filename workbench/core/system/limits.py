"""Resource limits. They exceed normal use, so that a mistake fails early instead of exhausting a shared machine."""

import os
from dataclasses import dataclass

from workbench.core.errors import InputError
from workbench.core.options import parse_number


@dataclass(frozen=True)
class Limit:
    """A resource limit that the environment variable `variable` overrides."""

    variable: str
    default: int
    unit: str

    @property
    def value(self) -> float:
        try:
            return parse_number(os.environ.get(self.variable, str(self.default)))
        except InputError as error:
            raise InputError(error.message, self.variable) from None

    def enforce(self, amount: float, description: str, key: str | None = None) -> None:
        """Raise InputError for the option `key` if `amount` exceeds the limit. `description` starts the message."""
        if amount > self.value:
            comparison = f"{amount:,.0f} {self.unit}, over the limit of {self.value:,.0f}"
            raise InputError(f"{description} {comparison}; set {self.variable} to raise it", key)


FIT_LIMIT = Limit("WORKBENCH_MAX_FITS", 20_000, "fits")
FILE_SIZE_LIMIT = Limit("WORKBENCH_MAX_FILE_MB", 2_000, "MB")
COLUMN_LIMIT = Limit("WORKBENCH_MAX_COLUMNS", 20_000, "columns")
NESTING_LIMIT = Limit("WORKBENCH_MAX_NESTING", 20, "levels")
FEATURE_LIMIT = Limit("WORKBENCH_MAX_FEATURES", 5_000_000, "sparse features")
CLASS_LIMIT = Limit("WORKBENCH_MAX_CLASSES", 1_000, "classes")
MEMORY_LIMIT = Limit("WORKBENCH_MAX_MEMORY_MB", 8_000, "MB")
CACHE_SIZE_LIMIT = Limit("WORKBENCH_CACHE_MB", 2_000, "MB")
CHUNK_SIZE_LIMIT = Limit("WORKBENCH_PIECE_MB", 4, "MB")  # prediction input that is in memory at one time
KERNEL_ROW_LIMIT = Limit("WORKBENCH_MAX_KERNEL_ROWS", 100_000, "rows")


def check_dense_size(n_rows: int, n_columns: int, description: str, key: str | None = None) -> None:
    """Raise InputError for the option `key` if a float64 matrix of this shape would exceed `MEMORY_LIMIT`."""
    megabytes = n_rows * n_columns * 8 / 1e6
    MEMORY_LIMIT.enforce(megabytes, f"{description}, {n_rows:,} by {n_columns:,}, would take", key)
