"""A run: the fitted pipelines and test scores from which all metrics and views are computed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from workbench.core.dataset import Dataset
from workbench.core.display import Table
from workbench.core.display_names import format_repr
from workbench.core.expectations import Check
from workbench.core.issues import RunWarning
from workbench.core.options import Value
from workbench.experiments.results.audit_findings import Finding
from workbench.experiments.results.cv_results import group_by_config, rank_by_metric
from workbench.experiments.results.fit import FitResult

RunStatus = Literal["running", "done", "failed", "cancelled", "interrupted"]
COMPLETE_STATUSES = ("done", "failed")  # every fit was attempted; `failed` if none succeeded


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """An immutable snapshot of the fits and the metadata of one execution of an experiment."""

    title: str
    experiment: str  # as TOML
    about: str = ""
    fits: tuple[FitResult, ...] = ()
    planned: int = 0  # the number of planned fits
    swept_keys: tuple[str, ...] = ()
    log_axis_keys: tuple[str, ...] = ()  # the swept keys that are charted on a log axis
    view_options: Mapping[str, Value] = field(default_factory=dict)  # the experiment's `view.` keys
    checks: tuple[Check, ...] = ()
    notes: tuple[RunWarning, ...] = ()
    status: RunStatus = "done"
    id: str = ""
    name: str = ""  # assigned by the user
    skipped: Mapping[str, str] = field(default_factory=dict)  # on a leaderboard: the reason for each skipped model
    kind: Literal["experiment", "leaderboard", "imported", "comparison"] = "experiment"
    file: str = ""  # the path of the experiment file
    reused: int = 0  # the number of fits that were loaded from earlier runs
    seconds: float = 0.0
    search_leaderboard: Table | None = None  # of a running `auto` search
    loss_curves: Mapping[str, Sequence[float]] = field(default_factory=dict)  # of running fits, by label
    audit: tuple[Finding, ...] = ()
    load_dataset: Callable[[FitResult], Dataset]
    # Returns the hashes of the stored runs' configs for a dataset and a test set.
    find_evaluated_configs: Callable[[str, str], set[str]] = lambda *_: set()
    retained_objects: tuple[object, ...] = ()  # strong references to the experiment's frames and estimators
    render_html: Callable[[Run], str] | None = None  # supplied by the API, since this package cannot import the views

    def __repr__(self) -> str:
        return format_repr("Run", self.name or self.id, self.title, self.status, self.progress_text)

    def _repr_html_(self) -> str | None:
        return self.render_html(self) if self.render_html else None

    @cached_property
    def finished(self) -> tuple[FitResult, ...]:
        """The fits that have an evaluation, by number. A finished leaderboard sorts them by rank, for the views."""
        fits = tuple(fit for fit in self.fits if fit.evaluation_or_none)
        if self.kind != "leaderboard" or self.status == "running":
            return fits
        return tuple(fit for result in rank_by_metric(group_by_config(fits)) for fit in result.fits)

    @property
    def is_complete(self) -> bool:
        return self.status in COMPLETE_STATUSES

    @property
    def synthetic_name(self) -> str:
        """The comma-separated names of the run's synthetic datasets."""
        return ", ".join(dict.fromkeys(fit.dataset_name for fit in self.fits if fit.is_synthetic))

    @property
    def all_params(self) -> list[Mapping[str, Value]]:
        """The params of every fit and of every tuning candidate."""
        return [params for fit in self.fits for params in (fit.params, *(trial.params for trial in fit.trials))]

    @property
    def is_reproducible(self) -> bool:
        """Whether running `experiment` reproduces the results."""
        return self.kind in ("experiment", "leaderboard")

    @property
    def progress_text(self) -> str:
        reuse_note = f", {self.reused} of them reused" if self.reused else ""
        return f"{len(self.finished)} of {self.planned} fits in {self.seconds:.1f} s{reuse_note}"

    @property
    def failed(self) -> tuple[FitResult, ...]:
        return tuple(fit for fit in self.fits if fit.status in ("failed", "diverged"))
