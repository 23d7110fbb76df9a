"""The stored result of a leakage audit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workbench.core.serialization import Stored

type AuditCheckName = Literal["group", "copies", "time", "alone", "without", "shuffled"]


@dataclass(frozen=True)
class Finding(Stored, tag="finding"):
    """The result of one audit check: the proxy model's AUC before and after one change to the data or the split."""

    check: AuditCheckName
    column: str
    score: float | None
    score_before: float | None
    is_leak: bool = False
    suggested_options: Mapping[str, str] = field(default_factory=dict)
    already_applied: bool = False  # whether the run uses the suggested options, so that its score is unaffected
    explained_by: str = ""  # the group column that explains the drop in AUC
