"""The report's methods paragraph. It describes what the fits recorded, not what the experiment requested."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from workbench.core.arrays import group_by
from workbench.core.columns import FEATURE_ROLES, Role
from workbench.core.dataset import Dataset
from workbench.core.display_names import describe_values, get_display_name
from workbench.core.errors import InputError
from workbench.core.options import format_value
from workbench.core.task_type import TaskType
from workbench.datasets.frame_registry import is_frame_source
from workbench.experiments.results.confidence_intervals import estimate_metric
from workbench.experiments.results.cv_results import TUNED, CrossValidationResult, group_by_config
from workbench.experiments.results.fit import IMPORTED, FitResult
from workbench.experiments.results.ranking import group_by_task
from workbench.experiments.results.run import Run
from workbench.model_selection.duplicates import count_duplicate_rows
from workbench.model_selection.holdout import HoldoutSplitter
from workbench.model_selection.kfold import KFoldSplitter
from workbench.model_selection.split_input import resolve_duplicate_grouping
from workbench.models import get_model_registry
from workbench.models.automl.ensemble import WeightedEnsemble
from workbench.models.sklearn_adapter import ESTIMATOR_KEY
from workbench.reporting.export.report.features import describe_preprocessing
from workbench.reporting.formatting import format_list, format_quantity
from workbench.reporting.views.report.descriptions import describe_evaluation, format_selected_c, get_metric_label

_INTERVAL_METHODS = {
    "DeLong": "DeLong's method",
    "Wilson": "Wilson's method",
    "bootstrap": "a bootstrap of the test rows",
    "bootstrap by group": "a bootstrap of whole groups, sets of duplicates or time periods",
    "corrected t": "Nadeau and Bengio's corrected t over the splits",
}
_COLUMN_KINDS = {"number": "numeric", "sparse": "sparse numeric", "category": "categorical"}


def describe_methods(run: Run, result: CrossValidationResult, versions: Mapping[str, str]) -> str:
    """Return a paragraph on the data, model, evaluation and software `versions` behind `result`."""
    fit = result.first_fit
    dataset = None
    with suppress(InputError):  # the source may have been deleted
        dataset = run.load_dataset(fit)
    sentences = [*_describe_data(fit, dataset), *_describe_task(fit, dataset), *_describe_columns(fit, dataset)]
    if fit.model_name == IMPORTED:
        sentences.append("The predictions were made by another tool and imported, so its training is not recorded.")
    else:
        sentences += [*describe_preprocessing(fit), *_describe_model(result), *_describe_tuning(result)]
    sentences += [*_describe_split(result, dataset), *_describe_sweep(run, result), *_describe_intervals(result)]
    sentences.append(_describe_software(versions))
    return " ".join(sentences)


def _describe_data(fit: FitResult, dataset: Dataset | None) -> Iterator[str]:
    sentence = f"The data was {fit.dataset_name}"
    test_source = str(fit.params.get("data.test") or "")
    if is_frame_source(test_source):
        sentence += " and a test frame"
    elif test_source:
        sentence += f" and the test file {Path(test_source).name}"
    if dataset:
        sentence += f", with {len(dataset):,} {dataset.row_unit}"
    if fit.is_synthetic:
        sentence += "; it is generated, not observed"
    yield f"{sentence}."
    corrections_path = fit.params.get("data.corrections")
    if corrections_path:
        yield f"The corrections in {Path(str(corrections_path)).name} were applied to its labels."


def _describe_task(fit: FitResult, dataset: Dataset | None) -> Iterator[str]:
    target = fit.evaluation.target
    class_counts = {}
    if dataset:
        class_counts = dict(zip(dataset.labels.classes, dataset.labels.get_class_counts().tolist(), strict=True))
        if fit.positive in class_counts:
            class_counts[target.classes[0]] = len(dataset) - class_counts[fit.positive]
    names = [f"'{name}' ({class_counts[name]:,})" if name in class_counts else f"'{name}'" for name in target.classes]
    label_column = fit.params.get("data.label")
    location = f" in '{label_column}'" if label_column else ""
    match target.task_type:
        case TaskType.BINARY:
            yield f"The task was to distinguish {names[1]}, the positive class, from {names[0]}{location}."
        case TaskType.MULTILABEL:
            yield f"The task was to give each row any of the {len(names):,} tags{location}: {format_list(names)}."
        case TaskType.MULTICLASS:
            yield f"The task was to choose among {len(names):,} classes{location}: {format_list(names)}."
            if target.label_indicator is not None:
                yield "Any one of a row's topics counted as correct."
    weight_column = fit.params.get("data.weight")
    if weight_column:
        yield f"Rows were weighted by '{weight_column}', in fitting and in every metric."


def _describe_columns(fit: FitResult, dataset: Dataset | None) -> Iterator[str]:
    if fit.has_scores_only:
        return
    inputs = fit.evaluation.pipeline.encoder.inputs
    input_groups = []
    for kind, names in group_by(inputs, lambda name: inputs[name].kind).items():
        quantity = format_quantity(len(names), f"{_COLUMN_KINDS.get(kind, kind)} column")
        input_groups.append(f"{quantity} ({format_list(names)})")
    if input_groups:
        yield f"The input was {format_list(input_groups)}."
    dropped_columns = []
    for schema in dataset.column_schemas if dataset else ():
        if schema.role == Role.ID:
            dropped_columns.append(f"{schema.name} (an id)")
        elif schema.role == Role.IGNORED or (schema.role in FEATURE_ROLES and schema.name not in inputs):
            dropped_columns.append(f"{schema.name} ({schema.note or schema.role})")
    if dropped_columns:
        yield f"Left out: {format_list(dropped_columns, len(dropped_columns))}."


def _describe_model(result: CrossValidationResult) -> Iterator[str]:
    fit = result.first_fit
    if result.model_name == TUNED:
        yield "The model type was itself tuned; the features above are those of the first split's choice."
        if not fit.evaluation.pipeline.decision_rule.is_default:
            yield from _describe_decision_rule(result)
        return
    yield f"The model was {fit.model_name}{_describe_hyperparameters(fit)}{_describe_model_type(fit)}."
    if fit.evaluation.target.task_type == TaskType.MULTILABEL and fit.model_name != "auto":
        yield "It was fitted once for each tag."
    selected_c = format_selected_c(result)
    if selected_c:
        yield f"C was chosen inside the training part, and came to {selected_c}."
    member_titles = _get_ensemble_member_titles(result)
    if member_titles:
        members = format_list(member_titles, len(member_titles), "; ")
        yield f"The ensemble was selected inside the training part, and used {members}."
    if fit.params.get("features.oversample"):
        yield "The minority classes were oversampled in training until all classes were equally common."
    if fit.params.get("features.class_weights"):
        yield "Training rows were weighted so that all classes counted equally."
    yield from _describe_decision_rule(result)


def _describe_decision_rule(result: CrossValidationResult) -> Iterator[str]:
    pipeline = result.first_fit.evaluation.pipeline
    rule = pipeline.decision_rule
    if rule.is_tuned and len(result.fits) > 1:
        yield "Each split fitted its own decision rule, and the first split's follows."
    description = rule.describe(pipeline)
    yield description
    if rule.warning and rule.warning != description:
        yield rule.warning
    if rule.can_reject:
        yield "Metrics of labels cover only the accepted rows; metrics of scores cover all rows."


def _describe_hyperparameters(fit: FitResult) -> str:
    """Return the fixed `model.` values of `fit` in parentheses, or an empty string if it has none."""
    omitted_keys = {"model.name", "model.reached", ESTIMATOR_KEY, *fit.best_params}
    if fit.params.get("model.calibrate") == "none":
        omitted_keys.add("model.calibrate")
    values = {key: value for key, value in fit.params.items() if key.startswith("model.") and key not in omitted_keys}
    description = describe_values(values)
    return f" ({description})" if description else ""


def _describe_model_type(fit: FitResult) -> str:
    if ESTIMATOR_KEY in fit.params:
        return ", a scikit-learn estimator whose parameters and input features the run does not record"
    model_class = get_model_registry().get(fit.model_name)
    return f": {_convert_to_clause(model_class.get_summary())}" if model_class else ""


def _get_ensemble_member_titles(result: CrossValidationResult) -> list[str]:
    """Return the distinct titles of the members that the ensembles of `result` use, if its model is `auto`."""
    titles = []
    for fit in result.fits:
        model = fit.evaluation.pipeline.model.uncalibrated_model
        if isinstance(model, WeightedEnsemble):
            titles += [member.title for member in model.members if member.fitted_models]
    return list(dict.fromkeys(titles))


def _convert_to_clause(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:].removesuffix(".")


def _describe_tuning(result: CrossValidationResult) -> Iterator[str]:
    fit = result.first_fit
    if not fit.best_params:
        return
    holdout_size = fit.params.get("tune.holdout")
    inner_split = f"{fit.params.get('tune.folds')} inner folds"
    if holdout_size:
        inner_split = f"a held-out part ({holdout_size})"
    grid = _format_grid({key: [trial.values.get(key) for trial in fit.trials] for key in fit.best_params})
    distinct_choices = dict.fromkeys(describe_values(fold_fit.best_params) for fold_fit in result.fits)
    selection = format_list(distinct_choices, separator="; ")
    if len(distinct_choices) > 1:
        selection += ", in different splits"
    scoring = get_metric_label(fit.scoring, fit)
    yield f"Inside the training part, tuning tried {grid} on {inner_split}, and by {scoring} chose {selection}."


def _format_grid(values_by_key: Mapping[str, Iterable[object]]) -> str:
    """Return each key with its distinct values, such as `model.C (0.1 and 1)`."""
    phrases = []
    for key, values in values_by_key.items():
        distinct_values = dict.fromkeys(format_value(value) for value in values if value is not None)
        phrases.append(f"{key} ({format_list(distinct_values)})")
    return format_list(phrases)


def _describe_split(result: CrossValidationResult, dataset: Dataset | None) -> Iterator[str]:
    split = result.first_fit.split
    if not split.is_out_of_sample:
        yield f"It was {describe_evaluation(result)}, so the scores say nothing about new rows."
        return
    yield f"It was {describe_evaluation(result)}, {_describe_split_method(result.first_fit)}."
    if split.train_size:
        yield f"Training was limited to a random {result.mean_split_sizes[0]:,.0f} rows."
    group_column = dataset.groups.name if dataset and dataset.groups else split.group
    if split.selects_test_rows and group_column not in (None, "none"):
        criterion = f"match of {split.group_pattern} in" if split.group_pattern else "value of"
        yield f"Rows with the same {criterion} '{group_column}' were never on both sides of a split."
    if dataset and split.is_random and resolve_duplicate_grouping(dataset, split) and count_duplicate_rows(dataset):
        yield "Identical rows were kept on one side."


def _describe_split_method(fit: FitResult) -> str:
    split = fit.split
    if isinstance(split, KFoldSplitter):
        method = "cross-validation"
    else:
        method = "holdout" if isinstance(split, HoldoutSplitter) else split.test_set_description
    if split.is_random:
        return f"by {'stratified ' if split.stratify else ''}random {method} with seed {fit.params.get('seed')}"
    if not split.selects_test_rows:
        return f"as the data divides them ({method})"
    description = f"in order of '{split.time}', always training on the past"
    if split.gap:
        unit = " rows" if isinstance(split.gap, int) else ""
        description += f", with a gap of {split.gap}{unit}"
    return description


def _describe_sweep(run: Run, result: CrossValidationResult) -> Iterator[str]:
    if run.kind == "comparison" or not run.swept_keys:
        return
    all_results = group_by_config(run.finished)
    grid = _format_grid({key: [candidate.swept_params.get(key) for candidate in all_results] for key in run.swept_keys})
    yield f"The experiment varied {grid}."
    for candidates in group_by_task(run):
        if len(candidates) > 1 and any(candidate.first_fit is result.first_fit for candidate in candidates):
            scoring = get_metric_label(result.first_fit.scoring, result.first_fit)
            yield (
                f"The setting described here is the best of {len(candidates):,} by {scoring} on the test rows, "
                "so its score is optimistic (selection bias)."
            )


def _describe_intervals(result: CrossValidationResult) -> Iterator[str]:
    fit = result.first_fit
    if len(result.fits) > 1:
        yield (
            f"Scores are those of the {len(result.fits)} splits' pooled predictions; "
            "AUC and average precision are each class's mean over the splits."
        )
    is_multilabel = fit.evaluation.target.task_type == TaskType.MULTILABEL
    other_metrics = ("macro_f1", "micro_f1", "exact_match") if is_multilabel else ("auc", "accuracy", "f1")
    method_by_metric = {}
    for metric in (fit.scoring, *other_metrics):
        metric_estimate = estimate_metric(result, metric)
        if metric_estimate.interval:
            display_name = get_metric_label(metric, fit) if metric == fit.scoring else get_display_name(metric)
            method_by_metric[display_name] = metric_estimate.method.partition(",")[0]
    phrases = [
        f"{_INTERVAL_METHODS.get(method, method)} for {format_list(names)}"
        for method, names in group_by(method_by_metric, lambda name: method_by_metric[name]).items()
    ]
    yield f"The 95% intervals come from {format_list(phrases, separator='; ')}." if phrases else "No interval is given."


def _describe_software(versions: Mapping[str, str]) -> str:
    packages = [f"{name} {version}" for name, version in versions.items() if name != "code"]
    if not packages:
        return "The software versions were not recorded."
    return f"The software was {format_list(packages, len(packages))}."
