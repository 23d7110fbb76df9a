"""The view of a run's description, warnings and configuration."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from workbench.core.display import Block, Note, Page
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.warnings import get_warning_messages


@dataclass(frozen=True, kw_only=True)
class NotesView(RunView):
    """The experiment's description, any warnings, and its TOML file."""

    name: ClassVar[str] = "notes"
    title: ClassVar[str] = "Notes"
    synonyms: ClassVar[tuple[str, ...]] = ("warnings", "configuration", "TOML")
    section: ClassVar[str] = "Report"
    order: ClassVar[int] = 9

    def is_applicable(self, run: Run) -> bool:
        return run.kind != "comparison" and (run.status != "running" or bool(run.fits))

    def has_tab(self, run: Run) -> bool:
        return bool(run.about) or not run.finished

    def build_pages(self, run: Run) -> list[Page]:
        return [Page(run.title, partial(_build_blocks, run))]


def _build_blocks(run: Run) -> list[Block]:
    blocks: list[Block] = [Note(run.about)] if run.about else []
    blocks += [Note(message, "warning") for message in get_warning_messages(run)]
    blocks.append(Note(f"Run {run.id}: {run.progress_text}.", "hint"))
    if run.is_reproducible:
        blocks.append(Note(run.experiment, "verbatim"))
    return blocks
