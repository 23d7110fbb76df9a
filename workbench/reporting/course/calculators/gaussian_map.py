from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Axis, Block, Chart, Note, Series, Table
from workbench.core.options import option
from workbench.reporting.course.calculators.base import Calculator, build_answer_table


@dataclass(frozen=True, kw_only=True)
class GaussianMapCalculator(Calculator):
    """The MAP estimate of a Gaussian's mean, and how it moves with n and the prior's variance."""

    name: ClassVar[str] = "gaussian-map"
    mean: float = option(2.0, "The mean x̄ of the samples.")
    n: int = option(4, "The number of samples.", at_least=0)
    variance: float = option(4.0, "The known variance σ² of a sample.", above=0)
    prior_mean: float = option(0.0, "The prior's mean m.")
    prior_variance: float = option(1.0, "The prior's variance s².", above=0)

    def build_blocks(self) -> list[Block]:
        data_weight = self.n * self.prior_variance / (self.n * self.prior_variance + self.variance)
        estimate = data_weight * self.mean + (1 - data_weight) * self.prior_mean

        sample_sizes = np.geomspace(1, 1000 * max(self.n, 1.0), 100)
        prior_variances = self.prior_variance * np.array([0.1, 1, 10])
        scaled_sizes = np.outer(prior_variances, sample_sizes)
        curves = (scaled_sizes * self.mean + self.variance * self.prior_mean) / (scaled_sizes + self.variance)
        frame = pl.DataFrame(
            {
                "prior_variance": np.repeat(prior_variances, len(sample_sizes)),
                "n": np.tile(sample_sizes, len(prior_variances)),
                "map": curves.ravel(),
            }
        )
        series = [
            Series(f"s² = {prior_variance:g}", sample_sizes, curve)
            for prior_variance, curve in zip(prior_variances, curves, strict=True)
        ]
        series.append(Series("x̄", sample_sizes[[0, -1]], np.full(2, self.mean), "dashed"))
        return [
            build_answer_table(map=estimate, posterior_variance=(1 - data_weight) * self.prior_variance),
            Note(f"MAP = w·x̄ + (1 − w)·m, with w = n·s²/(n·s² + σ²) = {data_weight:.4g}"),
            Note("It tends to x̄ as n or s² grows, and to m as s² shrinks.", "hint"),
            Chart(series, Axis("n", is_log_scale=True), Axis("MAP estimate"), lambda: Table("map", frame)),
        ]
