"""The content of a report, by section."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.core.arrays import group_by
from workbench.core.display import Block, Chart, Heatmap, Note, Page, Table
from workbench.core.errors import InputError
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config, rank_by_metric
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.ranking import group_by_task
from workbench.experiments.results.run import Run
from workbench.reporting.export.report.methods import describe_methods
from workbench.reporting.export.report.provenance import describe_sources, load_versions
from workbench.reporting.export.report.reproduction import describe_reproduction
from workbench.reporting.render.figures import get_plots
from workbench.reporting.views.registry import build_views
from workbench.reporting.views.report.descriptions import build_next_step_note
from workbench.reporting.views.warnings import collect_warnings

_MAX_PAGES = 10
_MAX_ROWS = 100


@dataclass(frozen=True)
class Subheading:
    text: str


type ReportElement = Block | Heatmap | Subheading


def build_sections(run: Run) -> dict[str, list[ReportElement]]:
    """Return the non-empty sections of the report on `run`, by heading. They cover the best config of each task."""
    if not run.finished:
        raise InputError(f"{run.title} has no finished fit to report")
    if run.kind == "comparison":
        best_results = group_by_config(run.finished)
    else:
        best_results = [rank_by_metric(candidates)[0] for candidates in group_by_task(run)]
    fit_numbers = {fit.number for result in best_results for fit in result.fits}
    available_views = build_views(run)

    def get_pages(view_name: str) -> list[Page]:
        pages = available_views[view_name].build_pages(run) if view_name in available_views else []
        return [page for page in pages if not page.fit_numbers or fit_numbers.intersection(page.fit_numbers)]

    def get_blocks(view_name: str) -> list[ReportElement]:
        return list(_iter_elements(get_pages(view_name)))

    def get_figures(view_name: str) -> list[ReportElement]:
        return list(_iter_elements(get_pages(view_name), plots_only=True))

    best_run = replace(run, fits=tuple(fit for fit in run.fits if fit.number in fit_numbers))
    interval_pages = available_views["intervals"].build_pages(best_run) if "intervals" in available_views else []
    key_hints = [build_next_step_note(run, result) for result in best_results]
    card_elements = _iter_elements(get_pages("report"), always_titled=True)
    warning_notes = [Note(str(warning), "warning") for warning in collect_warnings(run) if not warning.is_applied]
    sections: dict[str, Iterable[ReportElement]] = {
        "Methods": _iter_method_paragraphs(run, best_results),
        "Report card": (element for element in card_elements if element not in key_hints),
        "Warnings": warning_notes or [Note("There are none.")],
        "Audit": get_blocks("audit") or [Note("This run was not audited.")],
        "Checks": get_blocks("checks"),
        "Leaderboard": get_blocks("leaderboard"),
        "All settings": get_blocks("summary") if run.swept_keys and run.kind != "leaderboard" else [],
        "Paired tests": get_blocks("compare") if run.kind == "comparison" else [],
        "Sweep": get_figures("sweep") if run.kind == "experiment" else [],
        "Intervals": _iter_elements(interval_pages),
        "ROC": get_figures("roc"),
        "Confusion": get_figures("confusion"),
        "Each class": [] if best_results[0].first_fit.positive else get_blocks("per_class"),
        "Calibration": get_figures("calibration"),
        "Data": describe_sources(run),
        "Reproducing": describe_reproduction(run),
    }
    element_lists = {heading: list(elements) for heading, elements in sections.items()}
    return {heading: elements for heading, elements in element_lists.items() if elements}


def _iter_method_paragraphs(run: Run, best_results: Sequence[CrossValidationResult]) -> Iterator[ReportElement]:
    """Yield one paragraph for each dataset, since the tasks on a dataset differ only in their positive class."""
    described_results = best_results
    if run.kind != "comparison":
        results_by_dataset = group_by(best_results, lambda result: result.first_fit.dataset_title)
        described_results = [results[0] for results in results_by_dataset.values()]
    for result in described_results:
        if len(best_results) > 1:
            yield Subheading(describe_fits(result.fits))
        yield Note(describe_methods(run, result, load_versions(run)))


def _iter_elements(
    pages: Sequence[Page], plots_only: bool = False, always_titled: bool = False
) -> Iterator[ReportElement]:
    """Yield the content of the leading `pages`, with titles if there are several or `always_titled` is set."""
    for page in pages[:_MAX_PAGES]:
        blocks = page.build_blocks()
        elements: Sequence[ReportElement] = get_plots(blocks) if plots_only else list(_truncate_blocks(blocks))
        if elements and (always_titled or len(pages) > 1):
            yield Subheading(page.title)
        yield from elements
        charts = [element for element in elements if isinstance(element, Chart)]
        if any(series.y_error is not None for chart in charts for series in chart.series):
            yield Note("The bars show one standard deviation over the splits.", "hint")
    if len(pages) > _MAX_PAGES:
        yield Note(f"{len(pages) - _MAX_PAGES:,} more pages are left out; an export of the view has them all.", "hint")


def _truncate_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield `blocks` with long tables truncated, and without inset charts, which have a section of their own."""
    for block in blocks:
        if isinstance(block, Table) and len(block.display_frame) > _MAX_ROWS:
            yield replace(block, layout=block.display_frame.head(_MAX_ROWS))
            yield Note(
                f"{len(block.display_frame) - _MAX_ROWS:,} more rows are left out; the CSV export has them.", "hint"
            )
        elif not (isinstance(block, Chart) and block.is_inset):
            yield block
