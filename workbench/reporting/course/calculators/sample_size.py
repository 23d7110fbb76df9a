import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Axis, Block, Chart, Note, Series, Table
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.reporting.course.calculators.base import Calculator, build_answer_table


@dataclass(frozen=True, kw_only=True)
class SampleSizeCalculator(Calculator):
    """The sample size at which a Gaussian mean's credible interval has a given width."""

    name: ClassVar[str] = "sample-size"
    variance: float = option(4.0, "The known variance σ² of a sample.", above=0)
    prior_variance: float = option(9.0, "The variance s² of the prior on the mean.", above=0)
    width: float = option(1.0, "The interval's full width.", above=0)
    level: float = option(0.95, "The probability that the interval holds.", above=0)

    def build_blocks(self) -> list[Block]:
        quantile = (1 + self.level) / 2
        if quantile >= 1:
            raise InputError(f"must be below 1, such as 0.95; got {self.level:g}", "level")
        z_score = NormalDist().inv_cdf(quantile)
        lower_bound = self.variance * ((2 * z_score / self.width) ** 2 - 1 / self.prior_variance)
        required_size = max(math.ceil(lower_bound), 0)

        sample_sizes = np.linspace(required_size / 10, max(2.0 * required_size, 10), 200)
        widths = 2 * z_score / np.sqrt(1 / self.prior_variance + sample_sizes / self.variance)
        series = [
            Series("width", sample_sizes, widths),
            Series("target", sample_sizes[[0, -1]], np.full(2, self.width), "dashed"),
        ]
        table = Table("width", pl.DataFrame({"n": sample_sizes, "width": widths}))
        derivation = (
            f"The posterior variance is 1/(1/s² + n/σ²), and the width is 2z times its root, with z = {z_score:.4f}.\n"
            f"n ≥ σ²((2z/width)² − 1/s²) = {lower_bound:.2f}"
        )
        if not required_size:
            derivation += ", so the prior alone is enough"
        chart = Chart(series, Axis("n"), Axis("width"), lambda: table)
        return [build_answer_table(n=required_size), Note(derivation), chart]
