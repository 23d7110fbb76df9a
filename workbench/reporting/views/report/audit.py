"""The leakage audit view."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Note, OptionPrompt, Page, Table
from workbench.core.issues import RunWarning
from workbench.experiments.results.audit_findings import Finding
from workbench.experiments.results.run import Run
from workbench.reporting.views.audit_messages import describe_finding, get_unresolved_leaks, summarize_audit
from workbench.reporting.views.base import RunView

_SCHEMA = {"check": str, "column": str, "score": float, "score_before": float, "remedy": str}


@dataclass(frozen=True, kw_only=True)
class AuditView(RunView):
    """Data leakage checks: a proxy model's AUC with one change at a time; Enter applies the suggested fix."""

    name: ClassVar[str] = "audit"
    title: ClassVar[str] = "Audit"
    synonyms: ClassVar[tuple[str, ...]] = ("data leakage", "target leakage", "near-duplicates", "permuted labels")
    section: ClassVar[str] = "Report"
    order: ClassVar[int] = 7
    table_names: ClassVar[tuple[str, ...]] = ("audit",)

    def is_applicable(self, run: Run) -> bool:
        return bool(run.audit)

    def build_pages(self, run: Run) -> list[Page]:
        return [Page(run.title, partial(_build_blocks, run))]


def _build_blocks(run: Run) -> list[Block]:
    leaks = get_unresolved_leaks(run)
    blocks: list[Block] = [Note(summarize_audit(run), "warning" if leaks else "plain"), _build_table(run)]
    fixes = dict.fromkeys(_describe_fix(leak) for leak in leaks if leak.suggested_options)
    if fixes:
        cli_text = f"Remedies: {'; '.join(fixes)}."
        blocks.append(Note("Enter on a line with ! reruns with its remedy.", "hint", cli_text=cli_text))
    blocks.append(Note("The scores are a fast proxy model's AUC, so they differ from the run's.", "hint"))
    return blocks


def _build_table(run: Run) -> Table:
    findings = sorted(run.audit, key=lambda finding: (not finding.is_leak, finding.already_applied))
    rows = []
    layout_rows = []
    for finding in findings:
        fix = _describe_fix(finding) or None
        rows.append((finding.check, finding.column or None, finding.score, finding.score_before, fix))
        marker = "!" if finding.is_leak and not finding.already_applied else "ok"
        layout_rows.append((marker, describe_finding(finding, run)))

    def apply_fix(index: int, _: str) -> OptionPrompt | None:
        finding = findings[index]
        return (
            OptionPrompt("", {"": finding.suggested_options})
            if finding.suggested_options and not finding.already_applied
            else None
        )

    layout = pl.DataFrame(layout_rows, [" ", "  "], orient="row")
    return Table(
        "audit", pl.DataFrame(rows, _SCHEMA, orient="row"), layout=layout, is_row_aligned=True, open_cell=apply_fix
    )


def _describe_fix(finding: Finding) -> str:
    """Return the options that `finding` suggests, or advice for a leak that no option can fix."""
    if finding.is_leak and not (finding.suggested_options or finding.already_applied):
        return "distrust the score" if finding.check == "shuffled" else f"remove {finding.column} from the data"
    return RunWarning("", finding.suggested_options).suggested_options_text
