import math
from dataclasses import dataclass
from typing import ClassVar

from workbench.core.display import Block, Note
from workbench.core.errors import InputError
from workbench.core.options import option
from workbench.reporting.course.calculators.base import Calculator, build_answer_table

_MAX_DISPLAYED_DRAWS = 10
_MAX_SUMMED_DRAWS = 100_000


@dataclass(frozen=True, kw_only=True)
class DirichletCalculator(Calculator):
    """The Dirichlet-multinomial probability of a new batch of draws."""

    name: ClassVar[str] = "dirichlet"
    alpha: str = option("1 1 1", "The prior's pseudo-counts, one for each outcome.")
    seen: str = option("2 0 1", "How often each outcome has been seen.")
    new: str = option("1 1 0", "How often each outcome occurs in the new batch.")

    def build_blocks(self) -> list[Block]:
        prior_counts, observed_counts, new_counts = map(self.parse_array, ("alpha", "seen", "new"))
        if not prior_counts.all():
            raise InputError("every pseudo-count must be above 0", "alpha")
        for option_name, counts in (("seen", observed_counts), ("new", new_counts)):
            if len(counts) != len(prior_counts) or (counts % 1).any():
                raise InputError(f"needs {len(prior_counts)} integers, one for each outcome", option_name)
        posterior = (prior_counts + observed_counts).tolist()
        draws = [int(count) for count in new_counts]
        log_numerator = sum(map(_compute_log_rising_factorial, posterior, draws, strict=True))
        log_probability = log_numerator - _compute_log_rising_factorial(sum(posterior), sum(draws))
        log_order_count = math.lgamma(sum(draws) + 1) - sum(math.lgamma(count + 1) for count in draws)

        derivation = "With a = alpha + seen, A = Σ a and M = Σ new:\nP = Γ(A)/Γ(A + M) · Π Γ(a + new)/Γ(a)"
        if 0 < sum(draws) <= _MAX_DISPLAYED_DRAWS:
            numerators = [start + step for start, count in zip(posterior, draws, strict=True) for step in range(count)]
            factors = [f"{numerator:g}/{sum(posterior) + step:g}" for step, numerator in enumerate(numerators)]
            derivation += "\n  = " + " × ".join(factors)
        answer = build_answer_table(
            sequence=math.exp(log_probability),
            ln_sequence=log_probability,
            any_order=math.exp(log_probability + log_order_count),
        )
        return [answer, Note(derivation)]


def _compute_log_rising_factorial(start: float, count: int) -> float:
    """Return ln Γ(start + count)/Γ(start). A short product is summed, to avoid cancellation for a large `start`."""
    if count <= _MAX_SUMMED_DRAWS:
        return math.fsum(math.log(start + step) for step in range(count))
    return math.lgamma(start + count) - math.lgamma(start)
