"""Pages about a config's final model, which is the one that `predict` uses."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

from workbench.core.dataset import Dataset
from workbench.core.display import Block, Note, Page
from workbench.core.errors import Cancelled, InputError, describe_error
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.core.system.lru_cache import LruCache
from workbench.core.system.threads import get_default_job_count
from workbench.experiments.inference.profile import Profile
from workbench.experiments.inference.profiling import build_profile
from workbench.experiments.inference.refit import get_training_indices, refit_on_all_rows
from workbench.experiments.results.cv_results import group_by_config
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.experiments.storage.history import get_run_directory
from workbench.reporting.views.pages import DeferredPage, build_fit_pages, get_fit_numbers

_MAX_CACHED_MODELS = 4  # `refit_on_all_rows` keeps the others on disk
_PLACEHOLDER = "Refitting on all rows. The other views remain available."

type _BlockBuilder = Callable[[FitResult, FinalModel], Sequence[Block]]


@dataclass(frozen=True, eq=False)
class FinalModel:
    """The fit that predicts new rows. If a refit failed, `fit` is one fold instead, and `warning` says why."""

    fit: FitResult
    load_dataset: Callable[[], Dataset]
    warning: str = ""

    @property
    def pipeline(self) -> Pipeline:
        return self.fit.evaluation.pipeline

    @cached_property
    def profile(self) -> Profile | None:
        """The profile of the training rows, or None if they are unavailable."""
        try:
            dataset = self.load_dataset()
        except InputError:
            return None
        return build_profile(dataset.take_columns(get_training_indices(self.fit, dataset)), None)


_final_models: LruCache[FinalModel] = LruCache(_MAX_CACHED_MODELS)


@dataclass(frozen=True)
class _Refit:
    """A cached job that refits the config of `fit`. Jobs are equal if they are for the same config of one run."""

    key: Hashable
    run: Run = field(compare=False)
    fit: FitResult = field(compare=False)

    @classmethod
    def from_fit(cls, run: Run, fit: FitResult) -> Self:
        key = (get_run_directory(run.id).path, fit.number, fit.fingerprint, str(fit.params)) if run.id else fit
        return cls(key, run, fit)

    def __call__(self, progress: Progress) -> FinalModel:
        return _final_models.get_or_compute(self.key, partial(self._fit_model, progress), progress)

    def _fit_model(self, progress: Progress) -> FinalModel:
        load_dataset = partial(self.run.load_dataset, self.fit)
        try:
            return FinalModel(refit_on_all_rows(self.run, self.fit, progress), load_dataset)
        except Cancelled:
            raise
        except Exception as error:
            warning = f"This is the model of fold {self.fit.fold}, since the refit failed: {describe_error(error)}"
            return FinalModel(self.fit, load_dataset, warning)


def build_final_model_pages(run: Run, fits: Iterable[FitResult], build_blocks: _BlockBuilder) -> list[Page]:
    """Return a page for the final model of each config in `fits`. `build_blocks` also receives its first fit.

    A cross-validated config is refitted on all rows. On a learning curve, whose subject is the training set size,
    each fit keeps its own model.
    """

    def build_fit_blocks(fit: FitResult) -> Sequence[Block]:
        return build_blocks(fit, FinalModel(fit, partial(run.load_dataset, fit)))

    pages = []
    for cv_result in group_by_config(fits):
        if cv_result.first_fit.split.is_resampled and "split.train_size" not in run.swept_keys:
            pages.append(_build_refit_page(_Refit.from_fit(run, cv_result.first_fit), cv_result.fits, build_blocks))
        else:
            pages += build_fit_pages(cv_result.fits, build_fit_blocks)
    return pages


def _build_refit_page(refit: _Refit, fits: Sequence[FitResult], build_blocks: _BlockBuilder) -> Page:
    """Return the page of `refit`, which represents `fits`. It is deferred until the refit is in memory."""

    def build_page_blocks() -> list[Block]:
        final_model = refit(Progress(get_default_job_count()))
        notes = [Note(final_model.warning, "warning")] if final_model.warning else []
        return [*notes, *build_blocks(refit.fit, final_model)]

    title = f"{describe_fits([refit.fit])} · refitted on all rows"
    if refit.key in _final_models:
        return Page(title, build_page_blocks, get_fit_numbers(fits))
    return DeferredPage(title, build_page_blocks, get_fit_numbers(fits), prepare=refit, placeholder=_PLACEHOLDER)
