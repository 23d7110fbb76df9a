"""The checks of the audit, and their criteria for reporting a leak."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.threads import limit_native_threads
from workbench.diagnostics.leakage.candidate_columns import (
    MIN_NUMERIC_GROUP_COUNT,
    GroupCandidate,
    find_group_candidates,
    find_time_candidates,
)
from workbench.diagnostics.leakage.leaks import LeakSearch
from workbench.diagnostics.leakage.proxy_model import (
    MIN_AUC_DROP,
    MIN_Z_SCORE,
    AucEstimate,
    ProxyModel,
    get_auc,
    is_large_drop,
)
from workbench.experiments.config.column_roles import build_role_change
from workbench.experiments.results.audit_findings import AuditCheckName, Finding
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.experiments.runner.time_candidates import TimeCandidate
from workbench.model_selection.base import NEAR_DUPLICATES

_MIN_GROUP_EXPLAINED_VARIANCE = 0.15
_MIN_RELATIVE_DROP = 0.75  # the fraction of the largest drop that a group needs to be named as the cause


def audit_fit(run: Run, fit: FitResult, progress: Progress) -> tuple[Finding, ...]:
    """Run every applicable check on the data and the split of `fit`, and return the findings."""
    progress.report_stage("auditing")
    findings = []
    with limit_native_threads():
        auditor = _Auditor(run, fit, progress)
        checks = list(auditor.iter_checks())
        for index, check in enumerate(checks):
            progress.report_stage("auditing", index / len(checks))
            findings += check()
    return tuple(_attribute_to_common_cause(findings, auditor.group_count_by_column))


class _Auditor:
    """The checks of one audit, with the baseline scores that they share."""

    def __init__(self, run: Run, fit: FitResult, progress: Progress) -> None:
        self.group_count_by_column: dict[str, int] = {}
        self._run = run
        self._params = fit.params
        self._progress = progress
        self._proxy = ProxyModel.from_fit(fit, run.load_dataset(fit))
        self._splitter = self._proxy.config.split
        self._splits = self._proxy.generate_splits()
        resampled_score = self._proxy.compute_auc(progress, self._splits)
        if not resampled_score:
            raise InputError("there are too few rows of each class to audit")
        self._resampled_score = resampled_score
        self._baseline_score = resampled_score
        if self._splitter.is_out_of_sample and not self._splitter.selects_test_rows:
            # A predefined test set may already be harder than a random one.
            predefined_score = self._proxy.compute_auc(progress, self._proxy.generate_splits(use_run_splitter=True))
            if predefined_score and predefined_score.auc < resampled_score.auc:
                self._baseline_score = predefined_score

    def iter_checks(self) -> Iterator[Callable[[], list[Finding]]]:
        """Yield a function for each check that applies to the run."""
        proxy = self._proxy
        if proxy.dataset.groups:
            yield self._check_existing_groups
        if proxy.config.data.supports_roles:
            for candidate in find_group_candidates(proxy, self._progress):
                if candidate.series.name != self._splitter.group:
                    yield partial(self._check_group_candidate, candidate)
            if not self._splitter.time:
                for time in find_time_candidates(proxy):
                    yield partial(self._check_time_candidate, time)
        yield self._check_near_duplicates
        if len(proxy.feature_names) > 1:
            yield LeakSearch(proxy, self._splits, self._resampled_score, self._params, self._progress).build_findings
        yield self._check_shuffled_labels

    def _build_finding(
        self,
        check_name: AuditCheckName,
        column_name: str,
        before: AucEstimate | None,
        after: AucEstimate | None,
        options: Mapping[str, str],
        allow_halving: bool = True,
    ) -> Finding:
        """Return the finding for a change of split, which suggests `options` if it shows a leak."""
        is_leak = is_large_drop(before, after, allow_halving)
        suggested_options: dict[str, str] = {}
        if is_leak:
            suggested_options |= options
            if not self._splitter.selects_test_rows:
                suggested_options["split.kind"] = "kfold"
        return Finding(check_name, column_name, get_auc(after), get_auc(before), is_leak, suggested_options)

    def _check_existing_groups(self) -> list[Finding]:
        """Measure the leakage that the run's own group column prevents."""
        name = str(self._splitter.group)
        options = {"split.group": name}
        if not self._splitter.selects_test_rows:
            return [self._build_finding("group", name, self._baseline_score, self._resampled_score, options)]
        ungrouped_score = self._proxy.with_dataset_fields(groups=None).compute_auc(self._progress)
        finding = self._build_finding("group", name, ungrouped_score, self._resampled_score, options)
        is_inferred = any(note.is_applied and "split.group" in note.suggested_options for note in self._run.notes)
        suggested_options = finding.suggested_options if is_inferred else {}
        return [replace(finding, already_applied=True, suggested_options=suggested_options)]

    def _check_group_candidate(self, candidate: GroupCandidate) -> list[Finding]:
        name = candidate.series.name
        self.group_count_by_column[name] = candidate.group_count
        grouped_proxy = self._proxy.with_dataset_fields(groups=candidate.to_column())
        grouped_proxy = grouped_proxy.with_split_options(group=name, group_pattern=candidate.pattern)
        grouped_splits = grouped_proxy.generate_splits()
        before: AucEstimate | None = self._baseline_score
        after = grouped_proxy.compute_auc(self._progress, grouped_splits)

        feature_names = self._proxy.feature_names
        if is_large_drop(before, after) and candidate.group_count < MIN_NUMERIC_GROUP_COUNT and name in feature_names:
            # A low-cardinality column may be a valid feature that grouping disables, so compare again without it.
            before = after = None
            if len(feature_names) > 1:
                reduced_proxy = self._proxy.select_features(feature_names - {name})
                before = reduced_proxy.compute_auc(self._progress, self._splits)
                after = reduced_proxy.compute_auc(self._progress, grouped_splits)

        options = build_role_change(self._params, name, "split.group")
        if candidate.pattern:
            options["split.group_pattern"] = candidate.pattern
        # If the groups do not explain the class, a moderate drop only shows that the column is a useful feature.
        allow_halving = candidate.explained_variance > _MIN_GROUP_EXPLAINED_VARIANCE
        return [self._build_finding("group", name, before, after, options, allow_halving)]

    def _check_time_candidate(self, time: TimeCandidate) -> list[Finding]:
        name = time.column.names[0]
        ordered_proxy = self._proxy.with_dataset_fields(times=time.column).with_split_options(time=name)
        score = ordered_proxy.compute_auc(self._progress)
        return [self._build_finding("time", name, self._baseline_score, score, time.options)]

    def _check_near_duplicates(self) -> list[Finding]:
        score = self._proxy.with_split_options(group_copies=NEAR_DUPLICATES).compute_auc(self._progress)
        return [self._build_finding("copies", "", self._baseline_score, score, {"split.group_copies": NEAR_DUPLICATES})]

    def _check_shuffled_labels(self) -> list[Finding]:
        """Fit on permuted labels with the run's features, to detect a transformer that leaks the test labels."""
        proxy = self._proxy
        permutation = np.arange(len(proxy.dataset))
        permutation[proxy.row_indices] = np.random.default_rng(0).permutation(proxy.row_indices)
        score = replace(proxy, target=proxy.target.take(permutation)).compute_auc(self._progress, self._splits)
        is_leak = bool(score and score.auc - 0.5 > max(MIN_AUC_DROP, 1.5 * MIN_Z_SCORE * score.standard_error))
        return [Finding("shuffled", "", get_auc(score), self._resampled_score.auc, is_leak)]


def _attribute_to_common_cause(findings: list[Finding], group_count_by_column: dict[str, int]) -> list[Finding]:
    """Return `findings` with one leak for each cause.

    Coarser groups, near-duplicates and time all separate dependent rows too, so one dependence causes several drops.
    The finest group column that explains them stays a leak, and the other findings refer to it.
    """
    split_leaks = [
        finding
        for finding in findings
        if finding.is_leak and not finding.already_applied and finding.check in ("group", "copies", "time")
    ]
    group_leaks = [finding for finding in split_leaks if finding.check == "group"]
    if not group_leaks:
        return findings
    min_drop = _MIN_RELATIVE_DROP * max(map(_compute_drop, group_leaks))
    possible_causes = [finding for finding in group_leaks if _compute_drop(finding) >= min_drop]
    cause = max(possible_causes, key=lambda finding: group_count_by_column.get(finding.column, 0))

    def is_explained(finding: Finding) -> bool:
        if finding is cause or not finding.is_leak:
            return False
        if finding.column == cause.column or finding in group_leaks:
            return True
        return finding in split_leaks and _compute_drop(finding) < _compute_drop(cause) + 2 * MIN_AUC_DROP

    return [
        replace(finding, is_leak=False, suggested_options={}, explained_by=cause.column)
        if is_explained(finding)
        else finding
        for finding in findings
    ]


def _compute_drop(finding: Finding) -> float:
    return (finding.score_before or 0) - (finding.score or 0)
