import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Axis, Block, Chart, Note, Series, Table
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.reporting.course.calculators.base import Calculator, build_answer_table


@dataclass(frozen=True, kw_only=True)
class BetaCalculator(Calculator):
    """The Beta distribution with a given mean and standard deviation."""

    name: ClassVar[str] = "beta"
    mean: float = option(0.7, "The mean, between 0 and 1.", above=0)
    sd: float = option(0.2, "The standard deviation.", above=0)
    variance: float | None = option(None, "The variance, in place of sd.", above=0)

    def build_blocks(self) -> list[Block]:
        mean = self.mean
        variance = self.variance or self.sd**2
        max_variance = mean * (1 - mean)
        if mean >= 1:
            raise InputError(f"the mean of a Beta distribution lies between 0 and 1; got {mean:g}", "mean")
        if variance >= max_variance * (1 - 1e-12):
            raise InputError(
                f"no Beta has mean {mean:g} and variance {variance:g}; "
                f"the variance must be below m(1 − m) = {max_variance:g}",
                "variance" if self.variance else "sd",
            )
        concentration = max_variance / variance - 1
        a = mean * concentration
        b = (1 - mean) * concentration

        half_width = 6 * variance**0.5
        theta = np.linspace(max(mean - half_width, 0), min(mean + half_width, 1), 201)[1:-1]
        log_normalizer = math.lgamma(concentration) - math.lgamma(a) - math.lgamma(b)
        density = np.exp(log_normalizer + (a - 1) * np.log(theta) + (b - 1) * np.log1p(-theta))
        table = Table("density", pl.DataFrame({"theta": theta, "density": density}))
        derivation = (
            f"a + b = m(1 − m)/v − 1 = {max_variance:g}/{variance:g} − 1 = {concentration:g}\n"
            "a = m(a + b),  b = (1 − m)(a + b)"
        )
        return [
            build_answer_table(a=a, b=b),
            Note(derivation),
            Chart([Series(f"Beta({a:.4g}, {b:.4g})", theta, density)], Axis("θ"), Axis("density"), lambda: table),
        ]
