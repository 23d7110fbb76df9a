"""Tables that show the parameters and the posterior calculation of naive Bayes as exact fractions."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Block, Note, Table, build_grid_frame
from workbench.core.errors import format_truncated_list
from workbench.core.estimator import FeatureList
from workbench.models.naive_bayes.likelihoods import BernoulliLikelihood, GaussianLikelihood, Likelihood

_MAX_FACTORS = 12


class Factor(NamedTuple):
    """The probability of one event in each class, as fractions."""

    event: str
    numerators: Array
    denominators: Array


def build_parameter_tables(
    class_counts: Array, likelihoods: Sequence[Likelihood], features: FeatureList, classes: Sequence[str]
) -> list[Block]:
    """Return tables of the class priors and of the parameters of `likelihoods`, with a warning about zeros."""
    factors = [_build_prior_factor(class_counts)]
    gaussian_tables = []
    for likelihood in likelihoods:
        names = [features.names[index] for index in likelihood.column_indices]
        if isinstance(likelihood, GaussianLikelihood):
            gaussian_tables.append(_build_gaussian_table(likelihood, names, classes))
        else:
            for name, counts in zip(names, likelihood.counts, strict=True):
                factors.append(Factor(name, counts, likelihood.totals))
    blocks: list[Block] = [_build_factor_table("probabilities", "P(class), then P(event | class)", factors, classes)]
    zero_events = _iter_zero_probability_events(likelihoods, features, classes)
    zero_equations = [f"P({event} | {class_name}) = 0" for event, class_name in zero_events]
    if zero_equations:
        consequence = "A zero factor rules a class out regardless of the other features: a sign of overfitting."
        hint = "Set model.alpha above 0 to smooth it."
        blocks.append(Note(f"{format_truncated_list(zero_equations, 3)}. {consequence} {hint}", "warning"))
    return [*blocks, *gaussian_tables]


def build_posterior_table(
    class_counts: Array,
    likelihoods: Sequence[Likelihood],
    row: Array,
    features: FeatureList,
    classes: Sequence[str],
) -> list[Block]:
    """Return the posterior of `row` as a product of fractions, or [] if it has no such form in `_MAX_FACTORS` terms."""
    factors = [_build_prior_factor(class_counts)]
    for likelihood in likelihoods:
        values = row[likelihood.column_indices]
        if isinstance(likelihood, GaussianLikelihood) or (values % 1).any():
            return []
        is_bernoulli = isinstance(likelihood, BernoulliLikelihood)
        factor_count = len(values) if is_bernoulli else values.sum()
        if len(factors) + factor_count > _MAX_FACTORS:
            return []
        totals = likelihood.totals
        for column_index, value, counts in zip(likelihood.column_indices, values, likelihood.counts, strict=True):
            name = features.names[column_index]
            if is_bernoulli:
                factors.append(Factor(f"{name}={int(value > 0)}", counts if value > 0 else totals - counts, totals))
            else:
                factors += [Factor(name, counts, totals)] * int(value)

    joints = [
        math.prod(_to_fraction(factor.numerators[index], factor.denominators[index]) for factor in factors)
        for index in range(len(classes))
    ]
    marginal = sum(joints)
    if not marginal:
        warning = Note("Every class has a zero factor, so the posterior is 0/0; the prior decides.", "warning")
        return [_build_factor_table("working", "Calculation", factors, classes), warning]
    posteriors = [Fraction(joint) / marginal for joint in joints]
    for name, fractions in (("joint", joints), ("posterior", posteriors)):
        numerators, denominators = np.array([fraction.as_integer_ratio() for fraction in fractions], dtype=object).T
        factors.append(Factor(name, numerators, denominators))
    title = "Calculation: the joint is the product of the rows above it"
    return [_build_factor_table("working", title, factors, classes)]


def _build_prior_factor(class_counts: Array) -> Factor:
    return Factor("prior", class_counts, np.full(len(class_counts), class_counts.sum()))


def _build_factor_table(name: str, title: str, factors: Sequence[Factor], classes: Sequence[str]) -> Table:
    events = [factor.event for factor in factors]
    ratios = [
        ratio
        for factor in factors
        for ratio in zip(factor.numerators.tolist(), factor.denominators.tolist(), strict=True)
    ]
    fractions = [_format_fraction(*ratio) for ratio in ratios]
    columns = {
        "event": [event for event in events for _ in classes],
        "class": list(classes) * len(events),
        "fraction": fractions,
        "probability": [numerator / denominator for numerator, denominator in ratios],
    }
    return Table(name, pl.DataFrame(columns), title, build_grid_frame("event", events, classes, pl.Series(fractions)))


def _build_gaussian_table(likelihood: GaussianLikelihood, names: list[str], classes: Sequence[str]) -> Table:
    frame = pl.DataFrame({
        "feature": pl.Series([name for name in names for _ in classes], dtype=pl.String),
        "class": pl.Series(list(classes) * len(names), dtype=pl.String),
        "mean": likelihood.means.ravel(),
        "sd": np.sqrt(likelihood.variances).ravel(),
    })  # fmt: skip
    formatted = pl.Series([_format_gaussian(mean, std) for mean, std in frame.select("mean", "sd").rows()])
    layout = build_grid_frame("feature", names, classes, formatted)
    return Table("gaussians", frame, "Mean ± standard deviation", layout)


def _format_gaussian(mean: float, std: float) -> str:
    digit_count = max(4, 2 + math.ceil(math.log10(1 + abs(mean) / std)))  # distinguishes means far from the origin
    return f"{mean:.{digit_count}g} ± {std:.3g}"


def _iter_zero_probability_events(
    likelihoods: Sequence[Likelihood], features: FeatureList, classes: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield `(event, class_name)` for each event whose estimated probability in that class is 0."""
    for likelihood in likelihoods:
        if isinstance(likelihood, GaussianLikelihood):
            continue
        is_bernoulli = isinstance(likelihood, BernoulliLikelihood)
        is_never_present = likelihood.counts == 0
        is_never_absent = is_bernoulli & (likelihood.counts == likelihood.totals)
        for feature_index, class_index in np.argwhere(is_never_present | is_never_absent):
            event = features.names[likelihood.column_indices[feature_index]]
            if is_bernoulli:
                event += f"={int(is_never_present[feature_index, class_index])}"
            yield event, classes[class_index]


def _to_fraction(numerator: float, denominator: float) -> Fraction:
    return Fraction(f"{numerator:.12g}") / Fraction(f"{denominator:.12g}")


def _format_fraction(numerator: float, denominator: float) -> str:
    if numerator in (0, denominator):
        return "1" if numerator else "0"
    if numerator % 1 or denominator % 1:
        return f"{numerator:.6g}/{denominator:.6g}"
    divisor = math.gcd(int(numerator), int(denominator))
    return f"{int(numerator) // divisor}/{int(denominator) // divisor}"
