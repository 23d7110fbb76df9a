"""The data leakage audit, which refits a fast proxy model with one change to the data or the split at a time."""

from contextlib import suppress
from dataclasses import replace

from workbench.core.errors import InputError, format_truncated_list
from workbench.core.progress import Progress
from workbench.diagnostics.leakage.checks import audit_fit
from workbench.experiments.results.ranking import select_best_fit
from workbench.experiments.results.run import Run
from workbench.experiments.storage.history import get_run_directory


def run_audit(run: Run, fit_number: int | None, progress: Progress) -> Run:
    """Audit the data and split of fit `fit_number`, or of the best fit. Store the findings, and add them to `run`."""
    if run.status == "running" or run.kind == "comparison" or not run.finished:
        raise InputError("an audit needs a single run that has ended and has a finished fit")
    fit_numbers = [fit.number for fit in run.fits]
    if fit_number is not None and fit_number not in fit_numbers:
        raise InputError(f"there is no fit {fit_number}; the run has {format_truncated_list(fit_numbers)}", "--fit")
    fit = next((fit for fit in run.finished if fit.number == fit_number), None) or select_best_fit(run)
    findings = audit_fit(run, fit, progress)
    with suppress(OSError):  # the findings are returned even if they cannot be stored
        run_directory = get_run_directory(run.id)
        if run_directory.path.exists():
            run_directory.save_audit(findings)
    return replace(run, audit=findings)
