"""Selection of the views that apply to a run or a dataset, and extraction of their tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from workbench.core.display import Block, Chart, Page, Table
from workbench.core.errors import InputError, format_suggestion
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.run import Run
from workbench.reporting.views import get_view_registry
from workbench.reporting.views.base import View


def build_views(source: Run | DatasetSummary, options: Mapping[str, object] | None = None) -> dict[str, View[Any]]:
    """Return the views that apply to `source` by name, in display order. `options` override its `view.` keys."""
    options = options or {}
    view_classes = get_view_registry().values()
    valid_names = {name for view_class in view_classes for name in view_class.get_options()}
    for name in options.keys() - valid_names:
        raise InputError(f"unknown key; {format_suggestion(name, sorted(valid_names))}", f"view.{name}")
    view_options = {**source.view_options, **options}
    requested_names = _get_requested_view_names(source)
    views = {}
    for view_class in view_classes:
        if not isinstance(source, view_class.source_type):
            continue
        view = view_class.from_options("view", view_options)
        if view.is_applicable(source):
            views[view.name] = view.with_explicit_request() if view.name in requested_names else view
    return views


def get_initial_view_names(source: Run | DatasetSummary, views: Mapping[str, View[Any]]) -> list[str]:
    """Return the names of the `views` in `view.show`, or if there are none, of the default views of `source`."""
    requested_names = [name for name in _get_requested_view_names(source) if name in views]
    return requested_names or [name for name, view in views.items() if view.is_default(source)]


def get_tab_names(source: Run | DatasetSummary, views: Mapping[str, View[Any]]) -> list[str]:
    """Return the names of the `views` that have a tab or are in `view.show`, with one mode of each view."""
    requested_names = _get_requested_view_names(source)
    name_by_title: dict[str, str] = {}
    for name, view in views.items():
        if name in requested_names:
            name_by_title[view.title] = name
        elif view.has_tab(source):
            name_by_title.setdefault(view.title, name)
    return list(name_by_title.values())


def select_views(
    source: Run | DatasetSummary, table_names: Iterable[str], options: Mapping[str, object] | None = None
) -> list[View[Any]]:
    """Return the views that build `table_names`, or the views that are exported by default if it is empty."""
    requested_tables = set(table_names)
    views = build_views(source, options).values()
    check_table_names(type(source), requested_tables)
    if requested_tables:
        return [view.with_explicit_request() for view in views if requested_tables.intersection(view.table_names)]
    requested_names = _get_requested_view_names(source)
    return [view for view in views if view.table_names and (not view.is_opt_in or view.name in requested_names)]


def check_table_names(source_type: type, table_names: Iterable[str]) -> None:
    """Raise InputError unless each of `table_names` belongs to a view of `source_type`."""
    view_classes = [view_class for view_class in get_view_registry().values() if view_class.source_type is source_type]
    valid_names = [name for view_class in view_classes for name in view_class.table_names]
    for name in table_names:
        if name not in valid_names:
            raise InputError(f"there is no table '{name}'; {format_suggestion(name, valid_names)}")


def build_view_tables(source: Run | DatasetSummary, view: View[Any]) -> dict[str, pl.DataFrame]:
    """Return the tables of `view` for `source` by name, concatenated over its pages."""
    return merge_tables(source, (page.build_blocks() for page in view.build_pages(source)))


def iter_tables(
    source: Run | DatasetSummary | Page, table_names: Iterable[str] = (), options: Mapping[str, object] | None = None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the name and the frame of each of `table_names` that applies, or of all default tables if it is empty."""
    requested_tables = set(table_names)
    if isinstance(source, Page):
        if options:
            raise InputError("a calculation has no view options; pass its inputs to `calculate`")
        for name, frame in merge_tables(source, [source.build_blocks()]).items():
            if not requested_tables or name in requested_tables:
                yield name, frame
        return
    for view in select_views(source, requested_tables, options):
        for name, frame in build_view_tables(source, view).items():
            if name in (requested_tables or view.table_names):
                yield name, frame


def build_table_or_empty(source: Run | DatasetSummary, table_name: str) -> pl.DataFrame:
    """Return the table `table_name`, or a frame without columns if it does not apply to `source`."""
    return dict(iter_tables(source, [table_name])).get(table_name, pl.DataFrame())


def merge_tables(source: Run | DatasetSummary | Page, pages: Iterable[Iterable[Block]]) -> dict[str, pl.DataFrame]:
    """Concatenate the tables with equal names in `pages`. For synthetic data, add an `origin` column to each."""
    frames_by_name: dict[str, list[pl.DataFrame]] = {}
    for blocks in pages:
        for name, frame in _extract_frames(blocks).items():
            frames_by_name.setdefault(name, []).append(frame)
    tables = {name: pl.concat(frames, how="diagonal_relaxed") for name, frames in frames_by_name.items()}
    if isinstance(source, Page) or not source.synthetic_name:
        return tables
    origin = pl.lit(f"generated data: {source.synthetic_name}").alias("origin")
    return {name: frame.with_columns(origin) for name, frame in tables.items()}


def _extract_frames(blocks: Iterable[Block]) -> dict[str, pl.DataFrame]:
    """Return the frame of each named table or chart in `blocks`. The last block with a name takes precedence."""
    frames = {}
    for block in blocks:
        table = block.build_table() if isinstance(block, Chart) and block.build_table else block
        if isinstance(table, Table) and table.name:
            frames[table.name] = table.frame
    return frames


def _get_requested_view_names(source: Run | DatasetSummary) -> list[str]:
    return str(source.view_options.get("show") or "").split()
