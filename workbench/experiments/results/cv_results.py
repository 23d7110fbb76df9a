"""Cross-validation results: fits grouped by config, and their ranking."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from workbench.core.arrays import Array, group_by
from workbench.core.evaluation import Evaluation
from workbench.core.metric import METRICS
from workbench.core.options import Value
from workbench.experiments.results.fit import FitResult
from workbench.metrics.classification import compute_metrics
from workbench.metrics.pooling import POOLED_METRICS, pool_metric

TUNED = "tuned"  # the placeholder for a value that is tuned separately in each fit


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """The fits of one config, over all folds and repeats."""

    fits: Sequence[FitResult]

    @property
    def first_fit(self) -> FitResult:
        return self.fits[0]

    @property
    def evaluations(self) -> list[Evaluation]:
        return [fit.evaluation for fit in self.fits]

    @property
    def swept_params(self) -> Mapping[str, Value]:
        return self.first_fit.swept_params

    @property
    def model_name(self) -> str:
        return TUNED if any("model.name" in fit.best_params for fit in self.fits) else self.first_fit.model_name

    @property
    def repeat_count(self) -> int:
        return len({fit.repeat for fit in self.fits})

    @property
    def first_repeat_fits(self) -> list[FitResult]:
        """The fits of the first repeat, whose test sets are disjoint."""
        return [fit for fit in self.fits if fit.repeat == self.first_fit.repeat]

    @property
    def is_resampled(self) -> bool:
        """Whether the fits have different test sets."""
        return len(self.fits) > 1 and self.first_fit.split.is_resampled

    @property
    def mean_split_sizes(self) -> tuple[float, float]:
        """The mean numbers of training rows and of test rows."""
        n_train = fmean(evaluation.n_train for evaluation in self.evaluations)
        n_test = fmean(len(evaluation.scores) for evaluation in self.evaluations)
        return n_train, n_test

    def average_over_repeats(self, counts: Array) -> Array:
        """Convert `counts` of test rows that were summed over all fits to their mean per repeat."""
        return counts if self.repeat_count == 1 else counts / self.repeat_count

    @property
    def can_reject(self) -> bool:
        return any(evaluation.can_reject for evaluation in self.evaluations)

    @property
    def coverage(self) -> float:
        """The weighted fraction of the test rows that are not rejected."""
        rejected_count, row_count = self.count_rejected_rows()
        return 1 - rejected_count / row_count

    def count_rejected_rows(self) -> tuple[float, float]:
        """Return the weighted numbers of rejected test rows and of all test rows, as means per repeat."""
        rejected_count = sum(evaluation.sample_weight @ evaluation.is_rejected for evaluation in self.evaluations)
        row_count = sum(evaluation.sample_weight.sum() for evaluation in self.evaluations)
        return float(rejected_count / self.repeat_count), float(row_count / self.repeat_count)

    def get_fit_scores(self, metric: str) -> list[float]:
        """Return `metric` for each fit for which it is defined."""
        scores = [compute_metrics(evaluation).values[metric] for evaluation in self.evaluations]
        return [score for score in scores if score is not None]

    def compute_score(self, metric: str) -> float | None:
        """Return `metric` pooled over the test sets, or its mean over the fits if it cannot be pooled."""
        if metric in POOLED_METRICS:
            return pool_metric(self.evaluations, metric) if self.fits else None
        scores = self.get_fit_scores(metric)
        return fmean(scores) if scores else None

    def compute_signed_score(self, metric: str) -> float:
        """Return `metric` with the sign for which greater is better, or -inf if it is undefined."""
        score = self.compute_score(metric)
        if score is None:
            return -math.inf
        return round(METRICS[metric].sign * score, 12)

    def get_swept_values(self, keys: Iterable[str]) -> tuple[Value, ...]:
        """Return the value of each of `keys`, or None for a key that is not swept."""
        return tuple(self.swept_params.get(key) for key in keys)


def group_by_config(fits: Iterable[FitResult]) -> list[CrossValidationResult]:
    """Group `fits` by their swept params, in order of first occurrence."""
    fits_by_params = group_by(fits, lambda fit: tuple(fit.swept_params.items()))
    return [CrossValidationResult(config_fits) for config_fits in fits_by_params.values()]


def rank_by_metric(results: Sequence[CrossValidationResult], metric: str | None = None) -> list[CrossValidationResult]:
    """Sort `results` from best to worst by `metric`, which defaults to the experiment's scoring metric.

    Ties are broken by accuracy and then by AUC. Results with missing splits come last.
    """

    def get_sort_key(result: CrossValidationResult) -> tuple[float, ...]:
        return (
            len(result.fits),
            result.compute_signed_score(metric or result.first_fit.scoring),
            result.compute_signed_score("accuracy"),
            result.compute_signed_score("auc"),
        )

    return sorted(results, key=get_sort_key, reverse=True)
