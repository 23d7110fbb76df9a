"""Warnings about a run or its dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workbench.core.serialization import Stored


@dataclass(frozen=True)
class RunWarning(Stored, tag="warning"):
    """A warning about a run's results, with the option values that address it."""

    text: str
    suggested_options: Mapping[str, str] = field(default_factory=dict)
    view: str = ""  # if set, the warning appears only in this view
    fit_numbers: Sequence[int] = ()  # if set, the warning appears only on the pages of these fits
    is_applied: bool = False  # whether it reports a mitigation that was already applied; the report card lists those
    dropped_summary: str = ""  # if the mitigation dropped a column, a short description of that column

    @property
    def suggested_options_text(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.suggested_options.items())

    def __str__(self) -> str:
        if self.suggested_options and not self.is_applied:
            return f"{self.text} Try {self.suggested_options_text}."
        return self.text
