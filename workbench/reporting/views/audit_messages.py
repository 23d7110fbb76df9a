"""Messages that describe the findings of a leakage audit."""

from workbench.core.issues import RunWarning
from workbench.experiments.results.audit_findings import Finding
from workbench.experiments.results.run import Run

_TEMPLATES = {
    "group": "{split} {before}, by {column} {after}",
    "time": "{split} {before}, in order of {column} {after}",
    "copies": "{split} {before}, near-duplicates grouped {after}",
    "alone": "all columns {before}, {column} alone {after}",
    "without": "all columns {before}, without {column} {after}",
    "shuffled": "true labels {before}, shuffled {after}",
}


def get_unresolved_leaks(run: Run) -> list[Finding]:
    """Return the audit findings that indicate a leak which the split of `run` does not already prevent."""
    return [finding for finding in run.audit if finding.is_leak and not finding.already_applied]


def summarize_audit(run: Run) -> str:
    """Return the result of the audit of `run` as one sentence."""
    unresolved_leaks = get_unresolved_leaks(run)
    if unresolved_leaks:
        return f"The audit found possible data leakage: {describe_finding(unresolved_leaks[0], run)}."
    prevented_columns = [finding.column for finding in run.audit if finding.is_leak]
    if prevented_columns:
        return f"The audit found a leak by {prevented_columns[0]}, which this run's split avoids."
    return "The audit found no leak."


def build_audit_warnings(run: Run) -> list[RunWarning]:
    """Return a warning for the first unresolved leak of `run`, if there is one."""
    return [
        RunWarning(summarize_audit(run), leak.suggested_options, "report") for leak in get_unresolved_leaks(run)[:1]
    ]


def describe_finding(finding: Finding, run: Run) -> str:
    """Return the two scores that `finding` compares, such as `random 0.95, by patient 0.61`."""
    splitter = run.finished[0].split
    is_random_split = finding.already_applied or (splitter.is_random and splitter.group in (None, "none"))
    description = _TEMPLATES[finding.check].format(
        split="random" if is_random_split else "as split",
        before=_format_score(finding.score_before),
        after=_format_score(finding.score),
        column=finding.column,
    )
    if finding.already_applied:
        return f"{description}, as this run was split"
    if finding.explained_by:
        return f"{description}, which {finding.explained_by} explains"
    return description


def _format_score(score: float | None) -> str:
    return "undefined" if score is None else f"{score:.2f}"
