"""Phrases that describe a config's target, model and evaluation."""

from collections.abc import Iterator

from workbench.core.display import Note
from workbench.core.display_names import describe_values, get_display_name
from workbench.core.errors import format_truncated_list
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import IMPORTED, FitResult
from workbench.experiments.results.ranking import TASK_KEYS
from workbench.experiments.results.run import Run
from workbench.experiments.results.test_set_reuse import hash_configs_by_test_set, hash_test_set
from workbench.reporting.formatting import format_quantity
from workbench.reporting.views.audit_messages import get_unresolved_leaks, summarize_audit


def describe_target(cv_result: CrossValidationResult) -> str:
    """Return what `cv_result` predicts, such as `Churn = Yes in churn.csv`."""
    fit = cv_result.first_fit
    target = fit.evaluation.target
    label_column = fit.params.get("data.label")
    if not fit.positive:
        noun = "tags" if target.task_type is TaskType.MULTILABEL else "classes"
        class_count = f"{len(target.classes):,} {noun}"
        description = f"{label_column} ({class_count})" if label_column else class_count
    elif label_column:
        description = f"{label_column} = {fit.positive}"
    else:
        description = f"class {fit.positive}" if fit.positive.isdigit() else fit.positive
    return f"{description} in {fit.dataset_title}"


def describe_model(cv_result: CrossValidationResult) -> str:
    """Return the model of `cv_result` and its inputs, such as `logistic, C 0.3 (tuned), from 19 columns`."""
    fit = cv_result.first_fit
    if fit.model_name == IMPORTED:
        return "Imported predictions"
    swept_params = {key: value for key, value in fit.swept_params.items() if key not in TASK_KEYS}
    model_label = describe_values(swept_params)
    if cv_result.model_name not in model_label:
        model_label = describe_values({"model.name": cv_result.model_name} | swept_params)
    phrases = [model_label]
    selected_c = format_selected_c(cv_result)
    if selected_c:
        phrases.append(f"C {selected_c} (tuned)")
    elif fit.best_params:
        tuned_values = dict.fromkeys(describe_values(fold_fit.best_params) for fold_fit in cv_result.fits)
        phrases.append(f"{format_truncated_list(tuned_values, 2)} (tuned)")
    input_types = [model_input.kind for model_input in fit.evaluation.pipeline.encoder.inputs.values()]
    sources = ["text"] if "text" in input_types else []
    other_count = len(input_types) - input_types.count("text")
    if other_count:
        sources.append(format_quantity(other_count, "column"))
    if sources:
        phrases.append(f"from {' and '.join(sources)}")
    return ", ".join(phrases)


def format_selected_c(cv_result: CrossValidationResult) -> str:
    """Return the range of C that the fits of `cv_result` selected, such as `0.1 to 0.3`, or an empty string."""
    values = sorted(
        fit.training_log.extra_metrics["chosen_C"]
        for fit in cv_result.fits
        if "chosen_C" in fit.training_log.extra_metrics
    )
    return " to ".join(dict.fromkeys(f"{bound:g}" for bound in (*values[:1], *values[-1:])))


def get_metric_label(metric: str, fit: FitResult) -> str:
    """Return the display name of `metric` for `fit`. Without a positive class, F1 is macro F1."""
    return get_display_name("macro_f1" if metric == "f1" and not fit.positive else metric)


def describe_evaluation(cv_result: CrossValidationResult) -> str:
    """Return how `cv_result` was evaluated, such as `cross-validated on 7,043 rows in 5 folds`."""
    train_size, test_size = cv_result.mean_split_sizes
    if not cv_result.first_fit.split.is_out_of_sample:
        return f"tested on its {test_size:,.0f} training rows"
    repeats = f", {cv_result.repeat_count} times" if cv_result.repeat_count > 1 else ""
    fits = cv_result.first_repeat_fits
    if len(fits) > 1:
        row_count = sum(len(fit.evaluation.scores) for fit in fits)
        return f"cross-validated on {row_count:,} rows in {len(fits)} folds{repeats}"
    return f"trained on {train_size:,.0f} rows and tested on {test_size:,.0f} others{repeats}"


def describe_precautions(run: Run) -> Iterator[str]:
    """Yield the measures against leakage that `run` applied automatically, such as grouping and dropped columns."""
    yield from (note.text for note in run.notes if note.is_applied and not note.dropped_summary)
    dropped_columns = [note.dropped_summary for note in run.notes if note.dropped_summary]
    if dropped_columns:
        yield f"Left out: {format_truncated_list(dropped_columns)}."


def describe_audit_and_reuse(run: Run, cv_result: CrossValidationResult) -> str:
    """Return the audit status of `run`, and the number of configs evaluated on the test rows of `cv_result`."""
    test_set_key = hash_test_set(cv_result)
    config_count = len(
        run.find_evaluated_configs(cv_result.first_fit.dataset_title, test_set_key).union(
            hash_configs_by_test_set(run).get(test_set_key, ())
        )
    )
    if not run.audit:
        audit_status = "Not audited."
    elif get_unresolved_leaks(run):
        audit_status = "Audited: possible leakage."
    else:
        audit_status = summarize_audit(run)
    return f"{audit_status} {format_quantity(config_count, 'config')} evaluated on these test rows."


def build_next_step_note(run: Run, cv_result: CrossValidationResult) -> Note:
    """Return a note that suggests the next actions for `run`, in wordings for the TUI, the CLI and Python."""
    steps = []
    if run.is_reproducible and cv_result.model_name != "auto":
        steps.append(
            ("A find the best model", "--model auto finds the best model", "model='auto' finds the best model")
        )
    if run.id and not run.audit and run.status != "running":
        command = f"`workbench runs audit {run.id[-6:]}`"
        steps.append(("T audit for leaks", f"{command} looks for leaks", "workbench.audit(run) looks for leaks"))
    # A scikit-learn estimator can predict only while it is in memory.
    if run.is_reproducible and (run.retained_objects or not cv_result.first_fit.has_scores_only):
        command = f"`workbench predict {run.id[-6:]} FILE`"
        steps.append(("P label new rows", f"{command} labels new rows", "workbench.predict labels new rows"))
    if not steps:
        return Note("Next  Enter opens a line", "hint", cli_text=" ")
    tui_steps, cli_steps, python_steps = zip(*steps, strict=True)
    return Note(
        f"Next  {' · '.join(tui_steps)}",
        "hint",
        cli_text=f"Next: {'; '.join(cli_steps)}.",
        python_text=f"Next: {'; '.join(python_steps)}.",
    )
