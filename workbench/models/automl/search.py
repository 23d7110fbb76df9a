"""The time-budgeted search of `auto`, which decides which members are fitted, and on how many folds.

Timing determines only which fits are made. The ensemble is a function of those fits, so their record reproduces it.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import count

import numpy as np

from workbench.core.arrays import Array, to_dense
from workbench.core.errors import Cancelled, WorkbenchError
from workbench.core.estimator import FeatureKind, FoldIndices, OutOfFoldScores, TrainingSet
from workbench.core.progress import Progress
from workbench.core.task_type import TaskType
from workbench.models.automl.ensemble import EnsembleMember, MultilabelEnsemble, WeightedEnsemble
from workbench.models.automl.member_state import MemberState
from workbench.models.automl.portfolio import build_portfolio
from workbench.models.automl.search_record import SearchRecord, build_record_error
from workbench.models.blending import Blender, BlendWeights

_MAX_ROWS_WITHOUT_SUBSAMPLING = 20_000
_PROBE_ROWS = 5_000
_MAX_VALIDATION_SCORES = 200_000  # rows times outputs, per fold
_MIN_VALIDATION_ROWS = 1_000  # per fold, however many outputs there are
_MIN_NORMALIZED_WEIGHT = 0.02
_REFIT_SAFETY_FACTOR = 1.5  # a refit on all rows is worth more than further folds, so its time is overestimated
# Fractions of the time budget.
_FIRST_MEMBER_FRACTION = 0.35
_PER_MEMBER_FRACTION = 0.3  # for any one member's first fold
_FIRST_FOLD_FRACTION = 0.55  # for the first fold of all members


class EnsembleSearch:
    """The state of one search over the portfolio."""

    def __init__(self, training_set: TrainingSet, progress: Progress) -> None:
        self._training_set = training_set
        self._progress = progress
        self._members = build_portfolio(training_set)
        self._full_folds = sorted(training_set.get_inner_folds(), key=lambda fold: -len(fold[0]))
        self._member_loss_cache: dict[tuple[MemberState, int], float] = {}  # by member and fold count
        self._blending_seconds = 0.0
        self._reset_states(len(training_set.y))

    @property
    def record(self) -> SearchRecord:
        return SearchRecord.from_work(self._n_rows, {state.member.name: state.completed_work for state in self._states})

    @property
    def failure_message(self) -> str:
        """A sentence for each member that was dropped, with its error. Empty if there is none."""
        return " ".join(
            f"auto dropped its member '{state.member.title}', which failed: {state.error}."
            for state in self._states
            if state.error
        )

    def replay(self, record_text: str) -> str:
        """Make the fits that `record_text` lists. Return `record_text`, or a new record if a member now fails."""
        member_by_name = {member.name: member for member in self._members}
        record = SearchRecord.parse(record_text, member_by_name, self._training_set.task_type is TaskType.MULTILABEL)
        for name, work in record.work_by_member.items():
            if work.n_folds > len(self._full_folds):
                raise build_record_error(f"'{name}' has {work.n_folds} folds, but the data has {len(self._full_folds)}")
        self._members = [member_by_name[name] for name in record.work_by_member]  # the order affects rounding
        self._reset_states(record.n_rows)
        self._run_jobs([partial(state.replay_work, record.work_by_member[state.member.name]) for state in self._states])
        self._raise_if_unfitted()
        return record_text if self.record == record else str(self.record)

    def run(self, deadline: float, n_rows_to_score: int) -> None:
        """Search until `deadline`, leaving time to score `n_rows_to_score` rows afterward.

        Fit every member on the first fold, then further folds while time remains, then refit the useful members.
        """
        if not self._full_folds:
            self._ensure_one_member()
            return
        self._select_sample_size(_FIRST_MEMBER_FRACTION * (deadline - time.monotonic()))
        self._fit_first_fold(deadline)
        self._ensure_one_member()
        n_completed_folds = self._fit_remaining_folds(deadline, n_rows_to_score)
        self._ensure_one_member()
        self._refit_members(deadline, n_rows_to_score, n_completed_folds)
        self._ensure_one_member()

    def build_ensemble(self) -> tuple[WeightedEnsemble, OutOfFoldScores]:
        """Return the ensemble of the fits so far, and its out-of-fold scores. Raise Cancelled if there is no fit."""
        is_multilabel = self._training_set.task_type is TaskType.MULTILABEL
        ensemble_class = MultilabelEnsemble if is_multilabel else WeightedEnsemble
        create_ensemble = partial(ensemble_class, reference_values=self._reference_values)

        first_state = next((state for state in self._states if not state.error), self._states[0])
        if not self._full_folds and first_state.refitted_model:
            member = _build_ensemble_member(first_state, loss=math.nan, weight=1, normalized_weight=1)
            offsets = np.zeros_like(member.compute_weighted_logits(self._training_set.X[:1])[0])
            return create_ensemble(members=(member,), offsets=offsets, loss=math.nan), OutOfFoldScores.create_empty()
        if not any(state.fold_models for state in self._states):
            raise Cancelled

        selected_states, blend, member_logits = self._blend_members(self._get_states_with_most_folds())
        members = []
        for state in self._states:
            if state in selected_states:
                index = selected_states.index(state)
                weight = float(blend.weights[index])
                normalized_weight = float(blend.normalized_weights[index])
                members.append(_build_ensemble_member(state, self._get_member_loss(state), weight, normalized_weight))
            elif state.fold_models:
                members.append(_build_unselected_member(state, self._get_member_loss(state)))
        ensemble = create_ensemble(members=tuple(members), offsets=blend.offsets, loss=blend.loss)
        logits = np.tensordot(blend.weights, member_logits, 1) + blend.offsets
        validation_indices = np.concatenate([indices for _, indices in self._folds])[: len(logits)]
        return ensemble, OutOfFoldScores(validation_indices, logits, "log-odds")

    def _select_sample_size(self, seconds: float) -> None:
        """Subsample a large training set to the number of rows that the first member can fit in `seconds`."""
        n_samples = len(self._training_set.y)
        if n_samples <= _MAX_ROWS_WITHOUT_SUBSAMPLING:
            return
        self._reset_states(_PROBE_ROWS)
        probe = self._states[0]
        probe.fit_fold(0, self._progress.create_child(1))
        n_rows = _PROBE_ROWS
        if not probe.error:
            n_rows = int(_PROBE_ROWS * seconds / (probe.fold_seconds + probe.tuning_seconds))
        self._reset_states(min(n_samples, max(n_rows, _PROBE_ROWS)))

    def _reset_states(self, n_rows: int) -> None:
        """Discard all fits, and restrict the folds to a random sample of `n_rows` rows."""
        y = self._training_set.y
        label_indicator = self._training_set.label_indicator
        n_outputs = self._training_set.n_classes if label_indicator is None else label_indicator.shape[1]
        max_validation_rows = max(_MAX_VALIDATION_SCORES // n_outputs, _MIN_VALIDATION_ROWS)
        rng = np.random.default_rng(self._training_set.seed)
        is_sampled = rng.permutation(len(y)) < n_rows

        def subsample_fold(train_indices: Array, validation_indices: Array) -> FoldIndices:
            first_row_per_class = train_indices[np.unique(y[train_indices], return_index=True)[1]]
            train_indices = np.union1d(train_indices[is_sampled[train_indices]], first_row_per_class)
            if is_sampled[validation_indices].any():
                validation_indices = validation_indices[is_sampled[validation_indices]]
            return train_indices, np.sort(rng.permutation(validation_indices)[:max_validation_rows])

        self._n_rows = n_rows
        self._folds = [subsample_fold(*fold) for fold in self._full_folds]
        self._states = [MemberState(member, self._training_set, self._folds) for member in self._members]

    def _fit_first_fold(self, deadline: float) -> None:
        """Fit fold 0 of each member in order, until `_FIRST_FOLD_FRACTION` of the time to `deadline` has passed."""
        budget = deadline - time.monotonic()
        stage_deadline = time.monotonic() + _FIRST_FOLD_FRACTION * budget

        def fit_member(state: MemberState, progress: Progress) -> None:
            if state is self._states[0]:  # it has no deadline, so that there is always a model
                state.fit_fold(0, self._progress.create_child(progress.jobs))
            else:
                now = time.monotonic()
                if now < stage_deadline - 0.05 * budget:
                    state.fit_fold(0, progress, min(now + _PER_MEMBER_FRACTION * budget, stage_deadline))
            self._report_leaderboard()

        self._run_jobs([partial(fit_member, state) for state in self._states], stage_deadline + 0.1 * budget)

    def _fit_remaining_folds(self, deadline: float, n_rows_to_score: int) -> int:
        """Fit further folds while time remains, and return how many folds are complete.

        If there is not enough time for all folds, continue only with the members that the blend uses.
        """
        active_states = self._get_states_with_most_folds()
        n_folds = len(self._full_folds)
        n_completed = 1

        def get_fit_deadline() -> float:
            return self._compute_fit_deadline(active_states, deadline, n_rows_to_score)

        def has_time_for_folds(n_target: int) -> bool:
            return time.monotonic() + self._estimate_seconds(active_states, n_completed, n_target) <= get_fit_deadline()

        while n_completed < n_folds:
            n_target = min(n_completed + self._progress.jobs, n_folds)
            if not has_time_for_folds(n_folds):
                active_states = self._select_useful_states(active_states)
                if not has_time_for_folds(n_target):
                    break
            fold_indices = range(n_completed, n_target)
            jobs = [partial(state.fit_fold, index) for state in active_states for index in fold_indices]
            try:
                self._run_jobs(jobs, get_fit_deadline())
            finally:
                # Blending needs the same folds for all members, so incomplete folds are discarded.
                active_states = [state for state in active_states if not state.error]
                n_completed = min(map(_count_consecutive_folds, active_states), default=n_completed)
                for state in self._states:
                    state.truncate_folds(n_completed)
            self._report_leaderboard()
            if n_completed < n_target:
                break
        return n_completed

    def _refit_members(self, deadline: float, n_rows_to_score: int, n_completed_folds: int) -> None:
        """Refit on all rows each useful member that has time to finish and is not replaced by its bag of folds."""
        useful_states = self._select_useful_states(self._get_states_with_most_folds())
        fit_deadline = self._compute_fit_deadline(useful_states, deadline, n_rows_to_score)
        jobs = [
            state.refit
            for state in useful_states
            if self._needs_refit(state, n_completed_folds)
            and time.monotonic() + state.estimated_refit_seconds < fit_deadline
        ]
        self._run_jobs(jobs, fit_deadline)

    def _needs_refit(self, state: MemberState, n_completed_folds: int) -> bool:
        return n_completed_folds < len(self._full_folds) or not state.is_bagged

    def _estimate_seconds(self, states: Sequence[MemberState], n_completed: int, n_target: int) -> float:
        """Return the estimated time to take `states` from `n_completed` folds to `n_target` folds and refit them."""
        n_jobs = self._progress.jobs
        refit_seconds = [
            _REFIT_SAFETY_FACTOR * state.estimated_refit_seconds
            for state in states
            if self._needs_refit(state, n_target)
        ]
        n_batches = math.ceil((n_target - n_completed) / n_jobs)
        fold_seconds = n_batches * sum(state.fold_seconds for state in states)
        return fold_seconds + max([sum(refit_seconds) / n_jobs, *refit_seconds])

    def _compute_fit_deadline(self, states: Sequence[MemberState], deadline: float, n_rows_to_score: int) -> float:
        """Return `deadline` minus the time needed to blend `states` and to score `n_rows_to_score` rows."""
        seconds_per_row = 0.0
        for state in states:
            n_models = len(state.fold_models) + 1 if state.is_bagged else 1
            seconds_per_row += state.scoring_seconds_per_row * n_models
        scoring_seconds = seconds_per_row * n_rows_to_score / min(self._progress.jobs, 2)
        return deadline - scoring_seconds - 2 * self._blending_seconds

    def _ensure_one_member(self) -> None:
        """If no member has a fit, fit the first that works, regardless of the deadline."""
        for state in self._states:
            if self._has_fit():
                return
            if self._full_folds:
                state.fit_fold(0, self._progress)
            else:
                state.refit(self._progress)
        self._raise_if_unfitted()

    def _has_fit(self) -> bool:
        return any(state.fold_models or state.refitted_model for state in self._states)

    def _raise_if_unfitted(self) -> None:
        if not self._has_fit():
            raise WorkbenchError(f"no member could be fitted. {self.failure_message}")

    def _run_jobs(self, jobs: Sequence[Callable[[Progress], None]], deadline: float = math.inf) -> None:
        """Run `jobs` in parallel, and abandon those that are unfinished at `deadline`."""
        threads_per_job = max(1, self._progress.jobs // max(len(jobs), 1))

        def run_job(job: Callable[[Progress], None]) -> None:
            with suppress(Cancelled):
                job(self._progress.create_child(threads_per_job, deadline))

        try:
            self._progress.map_parallel(run_job, jobs)
        finally:
            for state in self._states:
                if state.error:  # cleared only after all jobs have ended, since other threads read these fields
                    state.fold_models = {}
                    state.refitted_model = None
        self._progress.raise_if_cancelled()

    def _get_states_with_most_folds(self) -> list[MemberState]:
        max_folds = max(len(state.fold_models) for state in self._states)
        return [state for state in self._states if len(state.fold_models) == max_folds]

    def _select_useful_states(self, states: Sequence[MemberState]) -> list[MemberState]:
        """Return those of `states` that the blend uses, in descending order of weight."""
        useful_states, blend, _ = self._blend_members(states)
        return [useful_states[index] for index in np.argsort(-blend.normalized_weights, kind="stable")]

    def _blend_members(self, states: Sequence[MemberState]) -> tuple[list[MemberState], BlendWeights, list[Array]]:
        """Blend `states` on their common folds, dropping members whose weight is below `_MIN_NORMALIZED_WEIGHT`.

        Return the remaining states in portfolio order, their blend weights and their out-of-fold logits.
        """
        fold_indices = range(min(len(state.fold_models) for state in states))
        states = [state for state in self._states if state in states]
        member_logits = [np.vstack([state.fold_logits[index] for index in fold_indices]) for state in states]
        blender = Blender(self._training_set, np.concatenate([self._folds[index][1] for index in fold_indices]))
        blend = blender.fit_weights(member_logits, [state.score_type for state in states])
        useful_states = [
            state
            for state, weight in zip(states, blend.normalized_weights, strict=True)
            if weight >= _MIN_NORMALIZED_WEIGHT
        ]
        if 0 < len(useful_states) < len(states):
            return self._blend_members(useful_states)
        return states, blend, member_logits

    def _get_member_loss(self, state: MemberState) -> float:
        """Return the out-of-fold log loss of `state` alone, after calibration."""
        key = (state, len(state.fold_models))
        if key not in self._member_loss_cache:
            self._member_loss_cache[key] = self._blend_members([state])[1].loss
        return self._member_loss_cache[key]

    def _report_leaderboard(self) -> None:
        if not any(state.fold_models for state in self._states):
            return
        start_time = time.monotonic()
        ensemble, _ = self.build_ensemble()
        self._blending_seconds = time.monotonic() - start_time
        self._progress.leaderboard = ensemble.build_leaderboard()
        self._progress.stage = f"{len(ensemble.members)} of {len(self._states)} models tried"

    @cached_property
    def _reference_values(self) -> Array:
        """The median of each numeric, binary or ordinal feature on a sample of rows, and 0 for other features."""
        training_set = self._training_set
        values = np.zeros(len(training_set.features))
        dense_kinds = (FeatureKind.NUMERIC, FeatureKind.BINARY, FeatureKind.ORDINAL)
        column_indices = np.flatnonzero(np.isin(training_set.features.kinds, dense_kinds))
        sample = to_dense(training_set.X[:: len(training_set.y) // 500 + 1][:, column_indices])
        values[column_indices] = np.quantile(sample, 0.5, axis=0, method="lower")
        return values


def _count_consecutive_folds(state: MemberState) -> int:
    """Return the index of the first fold for which `state` has no model."""
    return next(index for index in count() if index not in state.fold_models)


def _build_ensemble_member(state: MemberState, loss: float, weight: float, normalized_weight: float) -> EnsembleMember:
    fitted_models, model_weights = state.get_final_models()
    return EnsembleMember(
        title=state.member.title,
        loss=loss,
        n_folds=len(state.fold_models),
        weight=weight,
        normalized_weight=normalized_weight,
        column_indices=state.member.input.column_indices,
        fitted_models=fitted_models,
        model_weights=model_weights,
    )


def _build_unselected_member(state: MemberState, loss: float) -> EnsembleMember:
    """Return the leaderboard entry of a member that the blend does not use."""
    return EnsembleMember(
        title=state.member.title,
        loss=loss,
        n_folds=len(state.fold_models),
        weight=0,
        normalized_weight=0,
        column_indices=np.empty(0, int),
        fitted_models=(),
        model_weights=np.empty(0),
    )
