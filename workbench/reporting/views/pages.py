"""Grouping of fits into pages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import polars as pl

from workbench.core.arrays import group_by
from workbench.core.display import Block, Note, Page
from workbench.core.display_names import describe_values, get_display_name
from workbench.core.progress import Progress
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.ranking import TASK_KEYS, select_best_fit
from workbench.experiments.results.run import Run

MAX_SERIES = 9


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DeferredPage(Page):
    """A page whose `build_blocks` is slow until `prepare` has returned. The app calls that on another thread."""

    prepare: Callable[[Progress], object]
    placeholder: str  # the text to display meanwhile


def build_config_labels(cv_results: Sequence[CrossValidationResult], ignored_keys: Iterable[str] = ()) -> list[str]:
    """Return a label for each of `cv_results` from the swept values that differ among them, except `ignored_keys`."""
    keys = [
        key
        for key in cv_results[0].swept_params
        if key not in ignored_keys and len({cv_result.swept_params.get(key) for cv_result in cv_results}) > 1
    ]
    return [
        describe_values({key: cv_result.swept_params.get(key) for key in keys}) or cv_result.model_name
        for cv_result in cv_results
    ]


def build_overlay_pages(
    run: Run, fits: Iterable[FitResult], build_blocks: Callable[[Sequence[CrossValidationResult]], Sequence[Block]]
) -> list[Page]:
    """Return pages that each overlay up to `MAX_SERIES` configs of `fits`.

    Configs that differ only in the last swept key share a page. If that leaves a config alone on its page, the
    configs are grouped by task instead.
    """
    cv_results = group_by_config(fits)
    leading_keys = run.swept_keys[:-1]
    groups = group_by(cv_results, lambda cv_result: cv_result.get_swept_values(leading_keys))
    if any(len(members) == 1 for members in groups.values()):
        task_keys = [key for key in leading_keys if key in TASK_KEYS]
        groups = group_by(cv_results, lambda cv_result: cv_result.get_swept_values(task_keys))
    batches = [batch for members in groups.values() for batch in batched(members, MAX_SERIES, strict=False)]
    return [build_page(batch, partial(build_blocks, batch)) for batch in batches]


def build_page(cv_results: Sequence[CrossValidationResult], build_blocks: Callable[[], Sequence[Block]]) -> Page:
    """Return one page for all of `cv_results`, titled with the properties that they share."""
    title = describe_fits([cv_result.first_fit for cv_result in cv_results])
    return Page(title, build_blocks, get_fit_numbers(fit for cv_result in cv_results for fit in cv_result.fits))


def build_config_pages(
    fits: Iterable[FitResult], build_blocks: Callable[[Sequence[FitResult]], Sequence[Block]]
) -> list[Page]:
    """Return one page for each config in `fits`. `build_blocks` receives the fits of that config."""
    pages = []
    for cv_result in group_by_config(fits):
        title = describe_fits(cv_result.fits)
        if len(cv_result.fits) > 1:
            title += f" · {len(cv_result.fits)} splits pooled"
        pages.append(Page(title, partial(build_blocks, cv_result.fits), get_fit_numbers(cv_result.fits)))
    return pages


def build_fit_pages(fits: Iterable[FitResult], build_blocks: Callable[[FitResult], Sequence[Block]]) -> list[Page]:
    """Return one page for each of `fits`."""
    return [Page(_build_fit_title(fit), partial(build_blocks, fit), (fit.number,)) for fit in fits]


def _build_fit_title(fit: FitResult) -> str:
    title = describe_fits([fit])
    if fit.split.repeats > 1:
        title += f" · repeat {fit.repeat}"
    if replace(fit.split, repeats=1).is_resampled:
        title += f" · fold {fit.fold}"
    return title


def get_fit_numbers(fits: Iterable[FitResult]) -> tuple[int, ...]:
    return tuple(fit.number for fit in fits)


def get_default_fit_number(run: Run) -> int | None:
    """Return the number of the best fit of `run`, or None if it is running, has no result or sets `view.show`."""
    if run.view_options.get("show") or run.status == "running" or not run.finished:
        return None
    return select_best_fit(run).number


def get_fit_choices(run: Run) -> dict[int, tuple[str, str]]:
    """Return the label and the formatted score of each config of `run`, keyed by the number of its first fit."""
    cv_results = group_by_config(run.finished)
    if not cv_results:
        return {}
    choices = {}
    for label, cv_result in zip(build_config_labels(cv_results), cv_results, strict=True):
        metric = cv_result.first_fit.scoring
        score = cv_result.compute_score(metric)
        choices[cv_result.first_fit.number] = (
            label,
            "" if score is None else f"{get_display_name(metric)} {score:.4f}",
        )
    return choices


def concat_fit_frames(fits: Iterable[FitResult], build_frame: Callable[[FitResult], pl.DataFrame]) -> pl.DataFrame:
    """Return `build_frame(fit)` for all `fits`, concatenated vertically, with a leading `fit` column."""
    frames = (prepend_fit_column(build_frame(fit), fit) for fit in fits)
    return pl.concat(frames, how="diagonal_relaxed")


def prepend_fit_column(frame: pl.DataFrame, fit: FitResult) -> pl.DataFrame:
    """Return `frame` with the number of `fit` as its first column. For a pooled table, pass the config's first fit."""
    return frame.select(pl.lit(fit.number).alias("fit"), pl.all())


def build_repeat_notes(cv_result: CrossValidationResult) -> list[Note]:
    """Return a note that counts are averaged, if `cv_result` has several repeats."""
    return (
        [Note(f"Counts are means over {cv_result.repeat_count} repeats.", "hint")] if cv_result.repeat_count > 1 else []
    )
