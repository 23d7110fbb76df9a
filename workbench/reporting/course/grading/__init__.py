"""Grading of a student's files against a recipe's checks. Nothing is fitted or stored."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from workbench.core.display import Page, Table
from workbench.core.errors import InputError
from workbench.core.expectations import Check
from workbench.core.progress import Progress
from workbench.datasets.readers.svmlight import SvmlightReader
from workbench.experiments.config.experiment import Experiment
from workbench.reporting.course.grading.dictionary import grade_dictionary
from workbench.reporting.course.grading.feature_vectors import grade_vectors
from workbench.reporting.course.grading.predictions import grade_predictions
from workbench.reporting.course.grading.reference import GradedFile, ReferenceSolution
from workbench.reporting.course.grading.word_lists import read_word_list
from workbench.reporting.views.expectations import get_check_stage, sort_by_stage
from workbench.reporting.views.report.checks import build_check_blocks

_SKIP_REASON_BY_STAGE = {
    "data": "no svmlight file shows it",
    "dictionary": "no word list was given",
    "features": "no svmlight file shows it",
    "model": "no file shows the model",
    "scores": "no predictions were given",
}


def grade_files(experiment: Experiment, paths: Sequence[Path], progress: Progress) -> Page:
    """Return a page with the checks of `experiment`, evaluated on the submitted files in `paths`."""
    if not paths:
        raise InputError("name a file to check: predictions, an svmlight file or a word list")
    for path in paths:
        if path.is_dir():
            raise InputError(f"'{path}' is a directory; name the files in it")
        if not path.is_file():
            raise InputError(f"there is no file '{path}'")
    reference = ReferenceSolution(experiment, progress)
    graded_files = [_grade_file(path, reference) for path in dict.fromkeys(paths)]
    checks = [_merge_results(index, check, graded_files) for index, check in enumerate(experiment.checks)]
    comparisons = [check for file in graded_files for check in file.comparisons]
    if experiment.get_configs()[0].split.repeats > 1:
        comparisons = [replace(check, not_run="the recipe draws its rows at random") for check in comparisons]
    checks = sort_by_stage([*checks, *comparisons])
    if all(check.not_run for check in checks):
        reason = f"the first was not run, since {checks[0].not_run}" if checks else "it has none"
        raise InputError(f"none of the experiment's checks can be run on {graded_files[0].description}; {reason}")
    file_rows = [(file.path.name, file.description) for file in graded_files]
    *notes, check_table = build_check_blocks(checks)
    blocks = [*notes, Table("files", pl.DataFrame(file_rows, ["file", "taken as"], orient="row")), check_table]
    return Page(f"Your work against: {experiment.title or reference.summary.title}", lambda: blocks)


def _grade_file(path: Path, reference: ReferenceSolution) -> GradedFile:
    if SvmlightReader.can_read(path):
        return grade_vectors(path, reference)
    # Predicted labels are words too, but a file of them has no more distinct words than there are classes.
    word_list = read_word_list(path, reference.progress, min_word_count=len(reference.summary.target.classes) + 2)
    if word_list is None:
        return grade_predictions(path, reference)
    return grade_dictionary(path, word_list, reference)


def _merge_results(index: int, check: Check, graded_files: Sequence[GradedFile]) -> Check:
    """Return the result with the largest error among `graded_files` for `check`, which is number `index`."""
    results = [file.checks[index] for file in graded_files if index in file.checks]
    if check.not_run or not results:
        return replace(check, not_run=check.not_run or _SKIP_REASON_BY_STAGE[get_check_stage(check)])
    evaluated_results = [result for result in results if not result.not_run]
    return max(evaluated_results, key=lambda result: result.absolute_error, default=results[0])
