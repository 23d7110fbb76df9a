from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Note, Table
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.metrics.reject import compute_acceptance_mask
from workbench.reporting.course.calculators.base import Calculator


@dataclass(frozen=True, kw_only=True)
class RejectCalculator(Calculator):
    """The minimum-risk decision with a reject option, for given posteriors and costs."""

    name: ClassVar[str] = "reject"
    posteriors: str = option("0.7 0.2 0.1", "Each class's probability.")
    reject_cost: float = option(0.2, "The cost λr of rejecting.", at_least=0)
    error_cost: float = option(1.0, "The cost λs of a wrong class.", above=0)

    def build_blocks(self) -> list[Block]:
        posteriors = self.parse_array("posteriors")
        if abs(posteriors.sum() - 1) > 1e-6:
            raise InputError(f"must add up to 1, not {posteriors.sum():g}", "posteriors")
        cost_ratio = self.reject_cost / self.error_cost
        is_accepted = bool(compute_acceptance_mask(posteriors.max(), cost_ratio))
        actions = [*(f"class {class_index}" for class_index in range(len(posteriors))), "reject"]
        decision = actions[posteriors.argmax()] if is_accepted else "reject"
        risks = pl.DataFrame({"action": actions, "risk": [*(self.error_cost * (1 - posteriors)), self.reject_cost]})
        relation = "reaches" if is_accepted else "is below"
        comparison = f"{posteriors.max():g}, {relation} 1 − λr/λs = {1 - cost_ratio:g}"
        return [
            Note(f"→ {decision}: the largest posterior, {comparison}."),
            Table("risk", risks.with_columns(chosen=pl.col("action") == decision), layout=risks),
            Note("A class risks λs(1 − its posterior); rejecting risks λr. A tie is accepted.", "hint"),
        ]
