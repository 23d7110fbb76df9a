"""The paired comparison of two configs."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import group_by
from workbench.core.display import Block, Note, Page, Table
from workbench.core.display_names import get_display_name
from workbench.core.errors import InputError
from workbench.core.evaluation import Evaluation
from workbench.core.options import format_value
from workbench.core.target import compute_correct_mask, decode_labels
from workbench.experiments.results.comparison import get_config_values
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.paired_tests import get_unpaired_reason, run_paired_test
from workbench.experiments.results.run import Run
from workbench.metrics.statistics import SIGNIFICANCE_LEVEL, apply_holm_correction
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import build_rejection_notes
from workbench.reporting.views.pages import build_config_labels, get_fit_numbers
from workbench.reporting.views.prediction_rows import build_prediction_page
from workbench.reporting.views.row_tables import build_rows_frame

_METRIC_NAMES = ("auc", "accuracy", "f1", "log_loss_bits")
_SCHEMA = {"metric": str, "a": float, "b": float, "difference": float, "p": float, "test": str}


@dataclass(frozen=True, kw_only=True)
class CompareView(RunView):
    """Two configs: the options that differ, paired significance tests, and the predictions that changed."""

    name: ClassVar[str] = "compare"
    title: ClassVar[str] = "Compare"
    synonyms: ClassVar[tuple[str, ...]] = ("significance test", "p-value", "McNemar", "DeLong", "paired t-test")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 18
    table_names: ClassVar[tuple[str, ...]] = ("comparison", "differences", "flipped")
    is_opt_in: ClassVar[bool] = True

    def is_applicable(self, run: Run) -> bool:
        return bool(_select_pairs(run))

    def has_tab(self, run: Run) -> bool:
        return False

    def build_pages(self, run: Run) -> list[Page]:
        return [build_comparison_page(run, *pair) for pair in _select_pairs(run)]


def build_comparison_page(run: Run, result_a: CrossValidationResult, result_b: CrossValidationResult) -> Page:
    """Return the page that compares `result_b` with the reference `result_a`."""
    title = " against ".join(build_config_labels([result_a, result_b]))
    return Page(title, partial(_build_blocks, run, result_a, result_b), get_fit_numbers(result_b.fits))


def _select_pairs(run: Run) -> list[tuple[CrossValidationResult, CrossValidationResult]]:
    """Pair the first config of each task with each of the task's other configs.

    In a comparison of runs, a config that is alone in its task is paired with the first reference config.
    """
    cv_results = group_by_config(run.finished)
    tasks = group_by(
        cv_results, lambda cv_result: (cv_result.first_fit.dataset_title, cv_result.first_fit.positive)
    ).values()
    pairs = [(reference, other) for reference, *others in tasks for other in others]
    if run.kind == "comparison" and cv_results:
        reference = pairs[0][0] if pairs else cv_results[0]
        pairs += [(reference, task[0]) for task in tasks if len(task) == 1 and task[0] is not reference]
    return pairs


def _build_blocks(run: Run, result_a: CrossValidationResult, result_b: CrossValidationResult) -> list[Block]:
    label_a, label_b = build_config_labels([result_a, result_b])
    unpaired_reason = get_unpaired_reason(result_a, result_b)
    frame = _build_test_frame(result_a, result_b)
    if unpaired_reason:
        conclusion = f"Not paired, so no test is made: {unpaired_reason}."
    else:
        conclusion = _describe_significance(frame, label_a, label_b)
    layout = frame.with_columns(metric=pl.Series(map(get_display_name, _METRIC_NAMES)))
    tables = [
        Table("comparison", frame.with_columns(verdict=pl.lit(conclusion)), layout=layout, null_text="–"),
        _build_option_differences_table(result_a, result_b),
    ]
    if not unpaired_reason:
        tables.append(_build_disagreements_table(run, result_a, result_b))

    def add_label_columns(table: Table) -> Table:
        label_columns = [pl.lit(label_a).alias("setting_a"), pl.lit(label_b).alias("setting_b")]
        return replace(table, frame=table.frame.select(*label_columns, pl.all()), layout=table.display_frame)

    return [
        Note(conclusion),
        Note(f"a is {label_a}; b is {label_b}.", "hint"),
        *build_rejection_notes([*result_a.fits, *result_b.fits]),
        *map(add_label_columns, tables),
    ]


def _build_test_frame(result_a: CrossValidationResult, result_b: CrossValidationResult) -> pl.DataFrame:
    """Return each metric's two scores, their difference, and the p-value and name of the paired test."""
    rows = []
    for metric in _METRIC_NAMES:
        score_a = result_a.compute_score(metric)
        score_b = result_b.compute_score(metric)
        difference = None if score_a is None or score_b is None else score_b - score_a
        test_name, p_value = run_paired_test(result_a, result_b, metric)
        rows.append((metric, score_a, score_b, difference, p_value, test_name))
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def _describe_significance(frame: pl.DataFrame, label_a: str, label_b: str) -> str:
    """Return which config is significantly better in AUC and accuracy, with Holm's correction for the two tests."""
    tests = frame.filter(pl.col("metric").is_in(["auc", "accuracy"]), pl.col("p").is_not_null())
    tests = tests.with_columns(p=pl.Series(apply_holm_correction(tests["p"].to_list()), dtype=pl.Float64))
    significant_tests = tests.filter(pl.col("p") < SIGNIFICANCE_LEVEL)
    suffix = " These p-values have Holm's correction for testing both." if len(tests) > 1 else ""
    if significant_tests.is_empty():
        p_values = [
            f"{get_display_name(metric)} p = {p_value:.2g}" for metric, p_value in tests.select("metric", "p").rows()
        ]
        return f"Neither is significantly better ({', '.join(p_values)}).{suffix}"
    advantages_by_label: dict[str, list[str]] = defaultdict(list)
    for metric, difference, p_value in significant_tests.select("metric", "difference", "p").rows():
        label = label_b if difference > 0 else label_a
        advantages_by_label[label].append(f"{get_display_name(metric)} (by {abs(difference):.4f}, p = {p_value:.2g})")
    clauses = [f"{label} is better in {' and '.join(advantages)}" for label, advantages in advantages_by_label.items()]
    return f"{', but '.join(clauses)}.{suffix}"


def _build_option_differences_table(result_a: CrossValidationResult, result_b: CrossValidationResult) -> Table:
    options_a = get_config_values(result_a)
    options_b = get_config_values(result_b)
    keys = [key for key in options_a | options_b if options_a.get(key) != options_b.get(key)]
    if options_a["model.name"] != options_b["model.name"]:  # options that only one model has are uninformative
        keys = [key for key in keys if key in options_a and key in options_b]
    rows = [(key, format_value(options_a.get(key)), format_value(options_b.get(key))) for key in keys]
    frame = pl.DataFrame(rows, {"key": str, "a": str, "b": str}, orient="row")
    return Table("differences", frame, "Options that differ")


def _build_disagreements_table(run: Run, result_a: CrossValidationResult, result_b: CrossValidationResult) -> Table:
    """Return the first repeat's test rows on which the predictions of the two configs differ."""
    split_frames = [
        _find_disagreements(result_a.fits[split_index].evaluation, result_b.fits[split_index].evaluation, split_index)
        for split_index in range(len(result_a.first_repeat_fits))
    ]
    rows = pl.concat(split_frames).sort("right", maintain_order=True)
    frame = rows.drop("split_index", "test_index", "row_index")
    only_a_count = (frame["right"] == "a").sum()
    only_b_count = (frame["right"] == "b").sum()
    scope = " in the first repeat" if result_a.repeat_count > 1 else ""
    title = f"{len(rows):,} rows flipped{scope}: only a is correct on {only_a_count:,}, only b on {only_b_count:,}"
    try:
        dataset = run.load_dataset(result_a.first_fit)
    except InputError:
        return Table("flipped", frame, title)

    def open_row(index: int, _: str) -> Page:
        incorrect_result = result_b if rows["right"][index] == "a" else result_a
        return build_prediction_page(run, incorrect_result.fits[rows["split_index"][index]], rows["test_index"][index])

    layout = build_rows_frame(dataset, rows["row_index"].to_numpy(), frame.drop("id").get_columns())
    return Table(
        "flipped", frame, title, layout, open_cell=open_row, is_row_aligned=True, is_raw_data=True, null_text=""
    )


def _find_disagreements(evaluation_a: Evaluation, evaluation_b: Evaluation, split_index: int) -> pl.DataFrame:
    indices = np.flatnonzero(~compute_correct_mask(evaluation_a.y_pred, evaluation_b.y_pred))
    classes = evaluation_a.target.classes
    correctness_codes = evaluation_a.is_correct[indices] + 2 * evaluation_b.is_correct[indices]
    return pl.DataFrame({
        "split_index": np.full(len(indices), split_index),
        "test_index": indices,
        "row_index": evaluation_a.test_set.row_indices[indices],
        "id": evaluation_a.test_set.ids.gather(indices),
        "right": pl.Series(["neither", "a", "b", "both"]).gather(correctness_codes),
        "actual": decode_labels(classes, evaluation_a.y_true[indices]),
        "a": decode_labels(classes, evaluation_a.y_pred[indices]),
        "b": decode_labels(classes, evaluation_b.y_pred[indices]),
    })  # fmt: skip
