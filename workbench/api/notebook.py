"""The HTML representation of a run, which a Jupyter notebook displays."""

from dataclasses import replace

from workbench.core.display import Block, Note, Page
from workbench.experiments.results.ranking import select_best_fit
from workbench.experiments.results.run import Run
from workbench.reporting.render.html import render_html
from workbench.reporting.views.registry import build_views, get_initial_view_names
from workbench.reporting.views.warnings import get_warning_messages

_MAX_WARNINGS = 5


def attach_html_renderer(run: Run) -> Run:
    """Return a copy of `run` that a notebook displays as HTML."""
    return replace(run, render_html=_render_run)


def _render_run(run: Run) -> str:
    """Return the HTML of the main pages of `run`, followed by its warnings and its fit count."""
    sections = []
    for page in _select_pages(run):
        blocks = [_use_python_hint(block) for block in page.build_blocks()]
        sections.append(render_html(blocks, page.title))
    sections.append(render_html(_build_footer(run)))
    return "".join(sections)


def _select_pages(run: Run) -> list[Page]:
    """Return the first page of any leaderboard or sweep, followed by the report pages of the best config."""
    available_views = build_views(run)
    pages: list[Page] = []
    overview_names = [name for name in get_initial_view_names(run, available_views) if name != "report"]
    if overview_names:
        pages += available_views[overview_names[0]].build_pages(run)[:1]
    if "report" in available_views:
        best_fit = select_best_fit(run)
        pages += [page for page in available_views["report"].build_pages(run) if best_fit.number in page.fit_numbers]
    return pages


def _build_footer(run: Run) -> list[Block]:
    """Return notes with the first warnings of `run` and with its fit count."""
    messages = get_warning_messages(run)
    notes: list[Block] = [Note(message, "warning") for message in messages[:_MAX_WARNINGS]]
    if len(messages) > _MAX_WARNINGS:
        notes.append(Note(f"`workbench.warnings` has {len(messages) - _MAX_WARNINGS} more.", "hint"))
    run_label = f"Run {run.id}" if run.id else run.title
    notes.append(Note(f"{run_label}: {run.progress_text}.", "hint"))
    return notes


def _use_python_hint(block: Block) -> Block:
    """Return `block` with its shell command replaced by the equivalent Python call, if it has one."""
    if isinstance(block, Note) and block.python_text:
        return replace(block, cli_text=block.python_text)
    return block
