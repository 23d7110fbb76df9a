from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Table
from workbench.datasets.builtin.discrete_source import JointTable, build_priors_option, build_tables_option
from workbench.reporting.course.calculators.base import Calculator, build_answer_table


@dataclass(frozen=True, kw_only=True)
class BayesErrorCalculator(Calculator):
    """The Bayes error of a discrete distribution."""

    name: ClassVar[str] = "bayes-error"
    priors: str = build_priors_option()
    tables: str = build_tables_option()

    def build_blocks(self) -> list[Block]:
        distribution = JointTable.parse(self.priors, self.tables, section="")
        joint = distribution.joint_probabilities.reshape(len(distribution.joint_probabilities), -1)
        x1_values, x2_values = np.indices(distribution.joint_probabilities.shape[1:]).reshape(2, -1)
        columns = {"X1": x1_values, "X2": x2_values}
        columns |= {f"P(x, Y={class_index})": probabilities for class_index, probabilities in enumerate(joint)}
        columns["choose"] = joint.argmax(axis=0)
        columns["lost"] = joint.sum(axis=0) - joint.max(axis=0)
        return [
            build_answer_table(
                bayes_error=distribution.compute_bayes_error(), log_loss_bits=distribution.compute_bayes_log_loss()
            ),
            Table("cells", pl.DataFrame(columns)),
            Note("Each cell chooses its most probable class; the Bayes error is the sum of the column `lost`.", "hint"),
        ]
