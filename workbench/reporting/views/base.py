"""The base classes of all views."""

from dataclasses import dataclass
from typing import ClassVar, Self

from workbench.core.display import Page
from workbench.core.options import Component
from workbench.core.task_type import ALL_TASK_TYPES, TaskType
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run


@dataclass(frozen=True, kw_only=True)
class View[Source](Component):
    """A pure function from a run or a dataset summary to pages. Its options are the `view.` keys.

    A subclass's docstring is its help text.
    """

    source_type: ClassVar[type]  # the type of data source that it displays
    title: ClassVar[str]  # classes with the same title are modes of one view, with one tab and one palette entry
    synonyms: ClassVar[tuple[str, ...]] = ()  # standard terms for its contents, by which a search also finds it
    section: ClassVar[str] = ""  # the tab group that contains it; dataset views have none
    order: ClassVar[int]
    table_names: ClassVar[tuple[str, ...]] = ()  # the tables that it exports
    is_opt_in: ClassVar[bool] = False  # true if it is slow or large, so exported only by name or through `view.show`

    def is_applicable(self, source: Source) -> bool:
        """Return whether the view has anything to display for `source`."""
        return True

    def has_tab(self, source: Source) -> bool:
        """Return whether the view gets a tab. A detail view without one is opened from a link or by name."""
        return True

    def is_default(self, source: Source) -> bool:
        """Return whether the view is displayed first for `source` when `view.show` is unset."""
        return False

    def estimate_export_bytes(self, source: Source) -> int:
        """Return the approximate size in bytes of the exported tables, or 0 if it is negligible."""
        return 0

    def get_step_origin(self, source: Source) -> float:
        """Return the value from which `+` and `-` start for `source` if the option that they change is unset."""
        return 0

    def with_explicit_request(self) -> Self:
        """Return the view with the options that apply when the user requests it by name."""
        return self

    def build_pages(self, source: Source) -> list[Page]:
        """Return the pages for `source`. Each page computes its blocks lazily."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class DataView(View[DatasetSummary]):
    """A view of a dataset."""

    source_type: ClassVar[type] = DatasetSummary


@dataclass(frozen=True, kw_only=True)
class RunView(View[Run]):
    """A view of a run's fits."""

    source_type: ClassVar[type] = Run
    task_types: ClassVar[frozenset[TaskType]] = ALL_TASK_TYPES

    def supports_fit(self, fit: FitResult) -> bool:
        """Return whether the view can display the finished `fit`, given that its task type is in `task_types`."""
        return True

    def select_fits(self, run: Run) -> list[FitResult]:
        """Return the finished fits of `run` that the view can display."""
        return [
            fit for fit in run.finished if fit.evaluation.target.task_type in self.task_types and self.supports_fit(fit)
        ]

    def is_applicable(self, run: Run) -> bool:
        return bool(self.select_fits(run))
