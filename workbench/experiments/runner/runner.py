"""Execution of an experiment: planning, reuse of stored fits, scheduling and cancellation."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral

from workbench.core.arrays import group_by
from workbench.core.display import Table
from workbench.core.display_names import CASE_KEY, describe_values
from workbench.core.errors import Cancelled, InputError, WorkbenchError, describe_error
from workbench.core.estimator import TrainingLog
from workbench.core.expectations import Check
from workbench.core.progress import Progress
from workbench.core.system.threads import get_default_job_count, limit_native_threads
from workbench.core.system.warning_filters import preserve_warning_filters
from workbench.datasets.frame_registry import is_frame_source
from workbench.experiments.config.config import Config
from workbench.experiments.config.experiment import Experiment, get_sweep_sort_key
from workbench.experiments.config.keys import get_key_options
from workbench.experiments.config.toml_io import to_toml, with_explicit_defaults, with_updated_values
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run, RunStatus
from workbench.experiments.runner.correction_effect import add_correction_effect
from workbench.experiments.runner.executors import Executor, connect_cluster
from workbench.experiments.runner.path_fitting import LocalExecutor, build_fit_result, group_into_paths
from workbench.experiments.runner.plan import Plan, build_plan, select_datasets_to_store
from workbench.experiments.runner.run_writer import RunWriter
from workbench.experiments.runner.task import FitTask
from workbench.experiments.storage.run_directory import RunDirectory

_POLL_SECONDS = 0.05
_CANCEL_TIMEOUT_SECONDS = 0.2  # after this, a cancelled thread is left to finish in the background
_SEARCH_CANCEL_TIMEOUT_SECONDS = 20  # long enough for a cancelled search to evaluate its best model
_MAX_TITLE_MODELS = 3


class Runner:
    """One run of an experiment. One thread calls `run`; any other may call `snapshot` or `cancel`."""

    def __init__(
        self,
        experiment: Experiment | RunDirectory,
        jobs: int | None = None,
        *,
        fresh: bool = False,
        cluster: str | None = None,
        evaluate_checks: Callable[[Experiment, Progress], tuple[Check, ...]],
    ) -> None:
        """Prepare to run `experiment`, or to resume it if it is a stored run.

        `fresh` disables the reuse of other runs' fits. `cluster` is the address of a Dask scheduler.
        `evaluate_checks` is called before the first fit, and returns the checks to store with the run.
        """
        if not isinstance(experiment, Experiment | RunDirectory):
            type_name = type(experiment).__name__
            raise InputError(f"an Execution takes an Experiment, as `configure` returns, not {type_name}")
        if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
            raise InputError(f"must be an integer of at least 1, not {jobs!r}", "jobs")
        resumed_directory = experiment if isinstance(experiment, RunDirectory) else None
        if resumed_directory:
            _check_resumable(resumed_directory)
        self.experiment = experiment.experiment if isinstance(experiment, RunDirectory) else experiment
        self.progress = Progress(jobs or get_default_job_count())
        self._configs = self.experiment.get_configs()
        if cluster and any(config.has_estimator for config in self._configs):
            raise InputError("a scikit-learn estimator is never pickled, so it cannot be sent to workers", "cluster")
        self._reuses_fits = not fresh
        self._cluster_address = cluster
        self._evaluate_checks = evaluate_checks
        self._writer = RunWriter(resumed_directory)
        self.id = self._writer.run_directory.id
        self._is_resumed = bool(resumed_directory)
        self._previous_header = resumed_directory.read_header() if resumed_directory else {"seconds": 0.0, "reused": 0}
        self._toml = to_toml(self.experiment)
        self._checks = self.experiment.checks
        self._plan = Plan([], ())
        self._fit_by_task: dict[FitTask, FitResult] = {}
        self._reused_tasks: set[FitTask] = set()
        # The running tasks. Worker threads change this and `_fit_by_task`, so iterate over copies.
        self._progress_by_task: dict[FitTask, Progress] = {}
        self._status: RunStatus = "running"
        self._start_time = time.perf_counter()
        self._end_time: float | None = None

    def run(self) -> Run:
        """Run all fits and return the run. After `cancel`, return early with the fits that have finished."""
        self._start_time = time.perf_counter()
        self._writer.open_run(self._build_header_snapshot())
        try:
            self._supervise_worker_thread()
            has_result = any(fit.evaluation_or_none for fit in self._fit_by_task.values())
            self._finalize_run("done" if has_result else "failed")
        except Cancelled:
            self._finalize_run("cancelled")
        except BaseException as error:
            self.cancel()
            self._finalize_run("cancelled" if isinstance(error, KeyboardInterrupt) else "interrupted")
            if isinstance(error, InputError):
                self._writer.discard_run()
            if isinstance(error, MemoryError):
                raise WorkbenchError(describe_error(error)) from error
            raise
        return self.snapshot()

    def cancel(self) -> None:
        """Request cancellation, without waiting for `run` to return."""
        self.progress.cancel_event.set()

    @property
    def is_stored(self) -> bool:
        """Whether every write to the run directory has succeeded."""
        return not self._writer.storage_warnings

    def snapshot(self) -> Run:
        """Return the current state of the run."""
        tasks = self._plan.tasks
        swept_keys = sorted({key for task in tasks for key in task.config.swept_params}, key=get_sweep_sort_key)
        options = get_key_options()
        run_directory = self._writer.run_directory
        end_time = self._end_time or time.perf_counter()
        return Run(
            id=self.id,
            title=self.experiment.title or _build_title(self._configs),
            about=self.experiment.about,
            file=self.experiment.file or str(self._previous_header.get("file", "")),
            experiment=self._toml,
            fits=tuple(sorted(self._fit_by_task.copy().values(), key=lambda fit: fit.number)),
            planned=len(tasks),
            reused=int(self._previous_header["reused"]) + len(self._reused_tasks),
            kind="leaderboard" if self.experiment.is_leaderboard else "experiment",
            skipped=self._plan.skipped,
            swept_keys=tuple(swept_keys),
            log_axis_keys=tuple(key for key in swept_keys if key in options and options[key].log_axis),
            view_options=self.experiment.view_options,
            checks=self._checks,
            notes=(*self._writer.storage_warnings, *self._plan.notes),
            status=self._status,
            seconds=self._previous_header["seconds"] + end_time - self._start_time,
            loss_curves={
                f"fit {task.number} {describe_values(task.config.swept_params)}": list(progress.losses)
                for task, progress in self._progress_by_task.copy().items()
            },
            search_leaderboard=self._get_search_leaderboard(),
            audit=run_directory.load_audit() if self._end_time else (),
            load_dataset=run_directory.load_dataset,
            find_evaluated_configs=run_directory.find_evaluated_configs,
            retained_objects=self.experiment.retained_objects,
        )

    def _get_search_leaderboard(self) -> Table | None:
        """Return the leaderboard of a running search, or None if there is none."""
        leaderboards = (progress.leaderboard for progress in self._progress_by_task.copy().values())
        return next(filter(None, leaderboards), None)

    def _build_header_snapshot(self) -> Run:
        """Return the run to write to the header. A resumed run keeps its stored header until it is planned again."""
        if self._is_resumed and not self._plan.tasks:
            return replace(self._writer.run_directory.snapshot(), status=self._status)
        return self.snapshot()

    def _supervise_worker_thread(self) -> None:
        """Run the fits on another thread, so that this one can handle cancellation while a library call blocks."""
        future: Future[None] = Future()

        def run_worker() -> None:
            try:
                self._plan_and_fit()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)

        thread = threading.Thread(target=run_worker, name="fits", daemon=True)
        thread.start()
        while thread.is_alive() and not self.progress.cancel_event.is_set():
            thread.join(_POLL_SECONDS)
            self._update_progress()
            self._writer.send_heartbeat()
            if self._writer.poll_cancel_request():
                self.cancel()
        thread.join(_SEARCH_CANCEL_TIMEOUT_SECONDS if self._get_search_leaderboard() else _CANCEL_TIMEOUT_SECONDS)
        if not future.done():
            raise Cancelled
        future.result()

    def _finalize_run(self, status: RunStatus) -> None:
        """Mark the running tasks as cancelled, free the features, and store the header with `status`."""
        self._status = status
        self._end_time = time.perf_counter()
        running_tasks = self._progress_by_task.copy()
        self._progress_by_task = {}
        cancelled_fits = {task: build_fit_result(task, TrainingLog(status="cancelled")) for task in running_tasks}
        self._fit_by_task = cancelled_fits | self._fit_by_task
        self._plan.feature_cache.clear()
        search_records = sorted({fit.training_log.search_record for fit in self._fit_by_task.values()} - {""})
        if search_records:
            self._toml = with_updated_values(self._toml, {"model.reached": " ".join(search_records)})
        self._writer.close_run(self._build_header_snapshot())

    def _plan_and_fit(self) -> None:
        with limit_native_threads(), preserve_warning_filters(), ExitStack() as stack:
            cluster = None
            if self._cluster_address:
                self.progress.report_stage(f"connecting to {self._cluster_address}")
                cluster = stack.enter_context(connect_cluster(self._cluster_address))
            else:
                self.progress.report_stage("planning")
            self._set_plan(build_plan(self._configs, self.progress, skip_incompatible=self.experiment.has_all_models))
            if self._reuses_fits:
                self._reuse_stored_fits()
            self._checks = self._evaluate_checks(self.experiment, self.progress)
            if cluster:
                cluster.prepare_tasks([task for task in self._plan.tasks if task not in self._fit_by_task])
            self._fit_pending_paths(cluster)

    def _set_plan(self, plan: Plan) -> None:
        """Set `plan`, load the fits that a resumed run has finished, and store the resolved experiment and data."""
        finished_fits = dict(self._writer.load_finished_fits(plan.tasks))
        self.progress.raise_if_cancelled()
        self._fit_by_task = finished_fits
        self._plan = plan
        config_params = [
            candidate.values | {CASE_KEY: config.swept_params.get(CASE_KEY)}
            for config in dict.fromkeys(task.config for task in plan.tasks)
            for candidate in config.all_candidates
        ]
        self._toml = with_explicit_defaults(self._toml, config_params)
        self._writer.update_header(self.snapshot())
        for dataset in select_datasets_to_store(plan.tasks):
            self._writer.save_dataset(dataset)

    def _reuse_stored_fits(self) -> None:
        """Copy matching fits from other runs, except for replayed searches and scikit-learn estimators.

        The cache key cannot detect a change in an estimator's code.
        """
        tasks = [
            task
            for task in self._plan.tasks
            if task not in self._fit_by_task
            and not task.config.values.get("model.reached")
            and not task.config.has_estimator
        ]
        for task, fit in self._writer.load_reusable_fits(tasks):
            self.progress.raise_if_cancelled()
            self._store_fit(task, fit, self.progress)
            self._reused_tasks.add(task)

    def _store_fit(self, task: FitTask, fit: FitResult, progress: Progress) -> None:
        fit = add_correction_effect(task, fit, progress)
        self._writer.save_fit(task, fit)
        self._fit_by_task[task] = fit

    def _fit_pending_paths(self, cluster: Executor | None) -> None:
        """Fit the paths that have unfinished tasks: first the ordinary ones in parallel, then local searches."""
        # An interrupted path restarts from its first task, so that warm starts give the same results.
        all_paths = group_into_paths([task for task in self._plan.tasks if task not in self._reused_tasks])
        paths = [path for path in all_paths if any(task not in self._fit_by_task for task in path)]
        if self.experiment.has_all_models:
            paths.sort(key=lambda path: path[0].config.model.relative_fit_time or 0)
        search_paths = [] if cluster else [path for path in paths if path[0].config.model.time_budget is not None]
        parallel_paths = [path for path in paths if path not in search_paths]
        core_count = self.progress.jobs
        executor = cluster or LocalExecutor(paths, self._plan.feature_cache, core_count)
        pending_paths_by_features = group_by(paths, lambda path: path[0].features_key)

        def fit_and_evict(path: list[FitTask], jobs: int, soft_deadline: float | None = None) -> None:
            self._fit_path(executor, path, jobs, soft_deadline)
            pending_paths = pending_paths_by_features[path[0].features_key]
            pending_paths.remove(path)
            if not pending_paths:  # otherwise the features of all folds would be in memory at once
                self._plan.feature_cache.evict_features(path[0])

        # Each path uses one core, except that those in an incomplete last round share the idle cores.
        last_round = parallel_paths[len(parallel_paths) - len(parallel_paths) % core_count :]

        def fit_parallel_path(path: list[FitTask]) -> None:
            fit_and_evict(path, core_count // len(last_round) if path in last_round else 1)

        self._update_progress()
        setup_seconds = time.perf_counter() - self._start_time
        self.progress.create_child(executor.max_concurrent_paths).map_parallel(fit_parallel_path, parallel_paths)
        for path, soft_deadline in _schedule_searches(search_paths, setup_seconds):
            fit_and_evict(path, core_count, soft_deadline)
        if any(fit.status == "cancelled" for fit in self._fit_by_task.values()):
            raise Cancelled

    def _fit_path(self, executor: Executor, path: list[FitTask], jobs: int, soft_deadline: float | None) -> None:
        """Fit `path` with `jobs` threads, and store each new fit as soon as it finishes."""

        def start_task(task: FitTask) -> Progress:
            self.progress.raise_if_cancelled()
            progress = replace(self.progress.create_child(jobs), soft_deadline=soft_deadline)
            return self._progress_by_task.setdefault(task, progress)

        for task, fit in zip(path, executor.fit_path(path, start_task), strict=True):
            if self._end_time:
                raise Cancelled
            if task not in self._fit_by_task:
                self._store_fit(task, fit, self.progress.create_child(jobs))
            self._progress_by_task.pop(task, None)
            self._update_progress()

    def _update_progress(self) -> None:
        finished_count = len(self._fit_by_task)
        planned_count = len(self._plan.tasks)
        if finished_count >= planned_count:
            return
        task_stages = [progress.stage for progress in self._progress_by_task.copy().values() if progress.stage]
        self.progress.stage = " · ".join([f"fit {finished_count + 1} of {planned_count}", *task_stages[:1]])
        self.progress.fraction_done = finished_count / planned_count


def _check_resumable(run_directory: RunDirectory) -> None:
    if run_directory.is_running:
        raise InputError(f"run {run_directory.id} is still running")
    if run_directory.read_header()["kind"] == "imported":
        raise InputError(f"run {run_directory.id} has imported predictions and cannot be resumed; import them again")


def _schedule_searches(paths: Sequence[list[FitTask]], setup_seconds: float) -> Iterator[tuple[list[FitTask], float]]:
    """Yield each of `paths` with a soft deadline in `time.monotonic`, computed when the previous search has ended.

    Searches with equal time budgets share that budget, and each gets an equal part of the remaining time.
    `setup_seconds` is deducted from the first budget.
    """
    for time_budget, budget_paths in group_by(paths, lambda path: path[0].config.model.time_budget).items():
        end_time = time.monotonic() + float(time_budget or 0) - setup_seconds
        for index, path in enumerate(budget_paths):
            now = time.monotonic()
            yield path, now + (end_time - now) / (len(budget_paths) - index)
        setup_seconds = 0


def _build_title(configs: Sequence[Config]) -> str:
    """Return a default title, such as `logistic, knn on iris`."""
    model_names = dict.fromkeys(config.model.name for config in configs)
    readers = [config.data for config in configs]
    source_names = dict.fromkeys(
        reader.title if is_frame_source(reader.source) else reader.source.rpartition("/")[2] for reader in readers
    )
    models = ", ".join(model_names) if len(model_names) <= _MAX_TITLE_MODELS else "many models"
    return f"{models} on {', '.join(source_names)}"
