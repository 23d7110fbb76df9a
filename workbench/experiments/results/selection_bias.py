"""Correction of the selection bias in the score of the config that is best on the test set.

The method is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018): select the best config on
each bootstrap resample of the test rows, and score it on the out-of-bag rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array
from workbench.core.metric import METRICS
from workbench.experiments.results.cv_results import CrossValidationResult, rank_by_metric
from workbench.experiments.results.paired_tests import get_unpaired_reason
from workbench.experiments.results.ranking import group_competitors
from workbench.experiments.results.run import Run
from workbench.metrics.bootstrap import PairedBootstrap
from workbench.metrics.statistics import CRITICAL_Z, Interval

_MIN_REPLICATES = 10


@dataclass(frozen=True)
class SelectionBiasEstimate:
    """The score of the best config, and its bias-corrected score with a confidence interval."""

    best_result: CrossValidationResult
    candidate_count: int  # including the best config
    metric: str
    score: float
    corrected_score: float
    interval: Interval


def find_comparable_groups(run: Run) -> list[list[CrossValidationResult]]:
    """Return each group of at least two competing configs of `run` that have the same test sets, best config first."""
    groups = []
    for competitors in group_competitors(run):
        ranking = rank_by_metric(competitors)
        paired_results = [result for result in ranking if not get_unpaired_reason(ranking[0], result)]
        if len(paired_results) > 1:
            groups.append(paired_results)
    return groups


def estimate_selection_bias(
    results: Sequence[CrossValidationResult], metric: str | None = None
) -> SelectionBiasEstimate | None:
    """Correct the best `metric` among `results`. Return None if there is one candidate, or too few test rows."""
    metric = metric or results[0].first_fit.scoring
    ranking = rank_by_metric(results, metric)
    best_result = ranking[0]
    candidates = [
        result
        for result in ranking
        if not get_unpaired_reason(best_result, result) and math.isfinite(result.compute_signed_score(metric))
    ]
    score = best_result.compute_score(metric)
    if len(candidates) < 2 or score is None:
        return None

    best_scores, selected_scores = _compute_out_of_bag_scores(candidates, metric)
    # The bias is measured against the best config on the same rows, because some metrics decrease with fewer rows.
    differences = best_scores - selected_scores
    is_defined = ~np.isnan(differences)
    if is_defined.sum() < _MIN_REPLICATES:
        return None
    sign = METRICS[metric].sign
    corrected_score = score - sign * max(sign * float(differences[is_defined].mean()), 0)
    half_width = CRITICAL_Z * float(selected_scores[is_defined].std(ddof=1))
    lower_bound, upper_bound = METRICS[metric].bounds
    interval = (max(corrected_score - half_width, lower_bound), min(corrected_score + half_width, upper_bound))
    return SelectionBiasEstimate(best_result, len(candidates), metric, score, corrected_score, interval)


def _compute_out_of_bag_scores(candidates: Sequence[CrossValidationResult], metric: str) -> tuple[Array, Array]:
    """Return, for each resample, the out-of-bag `metric` of `candidates[0]` and of the best candidate in the bag."""
    evaluations = [candidate.evaluations for candidate in candidates]
    bootstrap = PairedBootstrap(evaluations[0])
    in_bag_scores = np.array(
        [
            bootstrap.compute_replicates(fold_evaluations, metric, bootstrap.resample_counts)
            for fold_evaluations in evaluations
        ]
    )
    selected_indices = np.nan_to_num(METRICS[metric].sign * in_bag_scores, nan=-np.inf).argmax(axis=0)
    out_of_bag_weights = (bootstrap.resample_counts == 0).astype(np.float32)
    best_scores = bootstrap.compute_replicates(evaluations[0], metric, out_of_bag_weights)
    selected_scores = best_scores.copy()
    for index in set(selected_indices.tolist()) - {0}:
        mask = selected_indices == index
        selected_scores[mask] = bootstrap.compute_replicates(evaluations[index], metric, out_of_bag_weights[:, mask])
    return best_scores, selected_scores
