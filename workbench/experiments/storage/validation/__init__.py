"""Consistency checks for values read from a file. Compiled code uses their arrays without bounds checks.

Validators are keyed by tag, so that opening a file imports only the classes that it contains.
"""

from workbench.core.serialization import Stored
from workbench.experiments.storage.validation.features import FEATURE_VALIDATORS
from workbench.experiments.storage.validation.results import RESULT_VALIDATORS

_VALIDATORS = FEATURE_VALIDATORS | RESULT_VALIDATORS


def validate_stored(value: Stored) -> None:
    """Raise ValueError if the arrays of `value`, whose components are already validated, are inconsistent."""
    if value.tag in _VALIDATORS:
        _VALIDATORS[value.tag](value)
