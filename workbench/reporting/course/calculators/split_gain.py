from dataclasses import dataclass
from typing import ClassVar

from workbench.core.display import Block
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.models.trees.split_explanation import explain_split
from workbench.reporting.course.calculators.base import Calculator


@dataclass(frozen=True, kw_only=True)
class SplitGainCalculator(Calculator):
    """A split's gain under Gini, entropy and misclassification."""

    name: ClassVar[str] = "split-gain"
    left: str = option("49 3", "The count of each class on one side.")
    right: str = option("81 35", "The count of each class on the other side.")

    def build_blocks(self) -> list[Block]:
        left_counts = self.parse_array("left")
        right_counts = self.parse_array("right")
        if len(left_counts) != len(right_counts) or len(left_counts) < 2:
            raise InputError("both sides need a count for each of the same two or more classes", "right")
        if not (left_counts.any() and right_counts.any()):
            raise InputError("a split needs rows on both sides", "right" if left_counts.any() else "left")
        classes = [f"class {class_index}" for class_index in range(len(left_counts))]
        return explain_split(left_counts, right_counts, classes)
