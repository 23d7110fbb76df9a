"""The content of the Results pane, which is computed on a worker thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from workbench import api
from workbench.core.columns import ROLE_KEYS
from workbench.core.display import Block, Chart, Note, OptionPrompt, Page, Table
from workbench.core.display_names import get_display_name
from workbench.core.errors import Cancelled, InputError, describe_error
from workbench.core.estimator import FeatureKind
from workbench.core.issues import RunWarning
from workbench.core.options import Value
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.fit import FitResult
from workbench.reporting.render.filtering import Bounds, apply_chart_options, filter_and_sort_table
from workbench.reporting.views.base import View
from workbench.reporting.views.glossary import GLOSSARY
from workbench.reporting.views.pages import DeferredPage, get_default_fit_number
from workbench.reporting.views.registry import build_views, get_initial_view_names, get_tab_names
from workbench.reporting.views.warnings import collect_warnings

DataSource = api.Run | DatasetSummary | Page  # a Page is displayed directly, and has no views

LONG_TABLE_ROW_COUNT = 30  # a table with more rows displays its row count, and takes the filter key


@dataclass(frozen=True)
class ViewState:
    """The user's selection within a data source: the view, the page, and the filters on its tables and chart."""

    view_name: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    fit_number: int | None = None  # the selected fit, which is kept when the view changes
    page_index: int | None = None  # None selects the page of the selected fit
    detail_page: Page | None = None  # displayed over the view
    is_detail_unrelated: bool = False  # whether `detail_page` is independent of the view under it
    filter_text: str = ""
    sort_order: tuple[str, bool] | None = None  # the column, and whether the order is descending
    chart_cursor: int | None = None
    hidden_series: frozenset[str] = frozenset()
    axis_limits: tuple[Bounds, Bounds] = (None, None)

    def without_filters(self) -> ViewState:
        """Return this state without its table filter, sort order and chart adjustments."""
        return ViewState(
            self.view_name, self.options, self.fit_number, self.page_index, self.detail_page, self.is_detail_unrelated
        )

    def with_view(self, view_name: str) -> ViewState:
        """Return the initial state of the view `view_name`, keeping the options and the selected fit."""
        return ViewState(view_name, self.options, self.fit_number)


@dataclass(frozen=True)
class DatasetMetadata:
    """The form's inputs that are available only after the dataset is loaded."""

    has_text: bool = False
    resolved_values: Mapping[str, Value] = field(default_factory=dict)
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def from_summary(cls, summary: DatasetSummary) -> DatasetMetadata:
        dataset = summary.dataset
        positive_class = summary.target.positive_class
        resolved_values = {
            **summary.params,
            "data.label": dataset.labels.name,
            "data.positive": positive_class,
            "metric": "auc" if positive_class else "f1",
        }
        column_names = tuple(schema.name for schema in dataset.column_schemas)
        choices = dict.fromkeys(("data.label", *ROLE_KEYS.values()), column_names)
        choices["data.positive"] = dataset.labels.classes
        return cls(bool(dataset.text_columns), resolved_values, choices)

    @classmethod
    def from_fit(cls, fit: FitResult, choices: Mapping[str, tuple[str, ...]]) -> DatasetMetadata:
        """Return the metadata of the dataset of `fit`. A fit does not store `choices`, so the caller supplies them."""
        has_text = bool((fit.evaluation.pipeline.encoder.features.kinds == FeatureKind.TERM).any())
        resolved_values = {key: value for key, value in fit.params.items() if key.startswith(("data.", "split.group"))}
        return cls(has_text, resolved_values | {"metric": fit.scoring}, choices)


@dataclass(frozen=True, kw_only=True)
class ViewModel:
    """The views, page, blocks and warnings of a data source in one view state."""

    source: DataSource
    state: ViewState
    views: Mapping[str, View[Any]]
    tab_names: Sequence[str]
    view: View[Any] | None
    pages: Sequence[Page]
    page_index: int
    page: Page
    unfiltered_blocks: Sequence[Block]
    blocks: Sequence[Block]
    all_warnings: Sequence[RunWarning]
    page_warnings: Sequence[RunWarning]

    @property
    def title(self) -> str:
        return self.page.title

    @property
    def main_table(self) -> Table | None:
        return _find_longest_table(self.blocks)

    @property
    def chart(self) -> Chart | None:
        """The first chart, including its hidden series."""
        return next((block for block in self.unfiltered_blocks if isinstance(block, Chart)), None)

    def get_glossary_entries(self) -> dict[str, str]:
        """Return the definitions of the metrics in the page's tables and charts, by display name."""
        table_terms: set[str] = set()
        chart_labels: list[str] = []
        for block in self.blocks:
            if isinstance(block, Table):
                for frame in (block.frame, block.display_frame):
                    table_terms.update(name.removesuffix("_mean") for name in frame.columns)
                    if "measure" in frame.columns:
                        table_terms.update(frame["measure"].head(10))
            elif isinstance(block, Chart):
                chart_labels += [block.y.label, *(series.label for series in block.series)]
        chart_text = " ".join(word for label in chart_labels for word in label.split())
        return {
            get_display_name(name): definition
            for name, definition in GLOSSARY.items()
            if name in table_terms or f" {get_display_name(name)} " in f" {chart_text} "
        }

    def get_dataset_metadata(self, previous: DatasetMetadata) -> DatasetMetadata:
        """Return the metadata of the source's dataset, taking from `previous` what the source lacks."""
        if isinstance(self.source, DatasetSummary):
            return DatasetMetadata.from_summary(self.source)
        if isinstance(self.source, api.Run) and self.source.finished:
            return DatasetMetadata.from_fit(self.source.finished[0], previous.choices)
        return DatasetMetadata(previous.has_text)


def build_view_model(source: DataSource, state: ViewState, previous: ViewModel | None) -> ViewModel:
    """Return the view model of `source` in `state`, reusing the blocks of `previous` if only the filters differ."""
    if previous is None or previous.source is not source:
        view_model = _build_unfiltered_view_model(source, state, None)
    elif previous.state.without_filters() != state.without_filters() or isinstance(previous.page, DeferredPage):
        view_model = _build_unfiltered_view_model(source, state, previous.all_warnings)
    else:
        view_model = previous
    main_table = _find_longest_table(view_model.unfiltered_blocks)
    chart = view_model.chart

    def apply_filters(block: Block) -> Block:
        if chart and block is chart and (state.hidden_series or any(state.axis_limits)):
            return apply_chart_options(chart, state.hidden_series, state.axis_limits)
        if main_table and block is main_table:
            return filter_and_sort_table(main_table, state.filter_text, state.sort_order)
        return block

    return replace(view_model, state=state, blocks=[apply_filters(block) for block in view_model.unfiltered_blocks])


def _build_unfiltered_view_model(
    source: DataSource, state: ViewState, cached_warnings: Sequence[RunWarning] | None
) -> ViewModel:
    """Return the view model of `source` without the filters of `state`. Collect the warnings unless they are cached."""
    views: Mapping[str, View[Any]] = {}
    view = None
    tab_names: list[str] = []
    initial_view_name = ""
    all_warnings = cached_warnings or []
    if isinstance(source, Page):
        pages = [source]
    else:
        views = build_views(source, state.options)
        tab_names = get_tab_names(source, views)
        initial_view_name = next(iter([*get_initial_view_names(source, views), *tab_names]), "")
        view = views.get(state.view_name) or views.get(initial_view_name)
        placeholder_page = Page(source.title, lambda: [Note("Starting…", "hint")])
        pages = (view and view.build_pages(source)) or [placeholder_page]
        if cached_warnings is None:
            all_warnings = [warning for warning in collect_warnings(source) if not warning.is_applied]
    page_index = _select_page_index(source, state, pages)
    page = state.detail_page or pages[page_index]
    blocks = _build_page_blocks(page)

    def is_page_warning(warning: RunWarning) -> bool:
        view_names = [warning.view if warning.view in tab_names else initial_view_name]
        if warning.fit_numbers:
            view_names.append("report")
        if state.detail_page or (view.name if view else "") not in view_names:
            return False
        if warning.fit_numbers and page.fit_numbers:
            return not set(warning.fit_numbers).isdisjoint(page.fit_numbers)
        return True

    # Views with the same title are modes of one view, so the displayed mode takes their tab.
    tab_by_title = {views[name].title: name for name in views if name in tab_names or views[name] is view}
    if view:
        tab_by_title[view.title] = view.name
    return ViewModel(
        source=source,
        state=state,
        views=views,
        tab_names=list(tab_by_title.values()),
        view=view,
        pages=pages,
        page_index=page_index,
        page=page,
        unfiltered_blocks=blocks,
        blocks=blocks,
        all_warnings=all_warnings,
        page_warnings=[warning for warning in all_warnings if is_page_warning(warning)],
    )


def _select_page_index(source: DataSource, state: ViewState, pages: Sequence[Page]) -> int:
    """Return the index in `pages` of the page that `state` selects, which defaults to the selected fit's page."""
    if state.page_index is not None:
        return state.page_index % len(pages)
    fit_number = state.fit_number
    if not fit_number and isinstance(source, api.Run):
        fit_number = get_default_fit_number(source)
    return next((index for index, page in enumerate(pages) if fit_number in page.fit_numbers), 0)


def _build_page_blocks(page: Page) -> Sequence[Block]:
    """Return the blocks of `page`, or its error as a note, so that the run's other views remain usable."""
    if isinstance(page, DeferredPage):
        return [Note(page.placeholder, "hint")]
    try:
        return page.build_blocks()
    except Cancelled:
        raise
    except Exception as error:
        return [Note(describe_error(error), "warning")]


def format_error(error: Exception) -> str:
    return "Cancelled." if isinstance(error, Cancelled) else describe_error(error)


def build_error_blocks(error: Exception) -> list[Block]:
    """Return the blocks that replace a source that raised `error`, with a table of any values that it suggests."""
    note = Note(format_error(error), "warning")
    if isinstance(error, InputError) and error.suggested_options:
        return [note, Note("Press r, then y, to apply this setting and run.")]
    if not (isinstance(error, InputError) and error.key and error.choices):
        return [note]
    key = error.key
    choices = error.choices

    def build_option_prompt(row_index: int, _column: str) -> OptionPrompt:
        return OptionPrompt("", {"": {key: choices[row_index]}})

    return [note, Table("", pl.DataFrame({"Press 3, then Enter on one:": choices}), open_cell=build_option_prompt)]


def _find_longest_table(blocks: Sequence[Block]) -> Table | None:
    tables = [block for block in blocks if isinstance(block, Table)]
    return max(tables, key=lambda table: len(table.display_frame), default=None)
