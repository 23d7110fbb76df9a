"""A fitted pipeline with the metadata that prediction needs. A model file stores one Predictor.

The training code is imported inside the methods that use it, so that loading a model file stays fast.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import Value
from workbench.core.pipeline import InputSpec, Pipeline, build_inputs
from workbench.core.progress import Progress
from workbench.core.serialization import UNSTORED, Stored, iter_stored_objects, map_stored_objects
from workbench.core.target import Target
from workbench.datasets.frame_registry import is_frame_source
from workbench.datasets.prediction_input.chunks import InputSchema
from workbench.experiments.inference.label_types import LABEL_TYPE_KEY
from workbench.experiments.inference.metric_comparison import MetricIntervals
from workbench.experiments.inference.profile import ColumnProfile, Profile
from workbench.experiments.inference.training_rows import TrainingRows, hash_rows
from workbench.experiments.storage.model_file import read_model, write_model
from workbench.preprocessing.text.sentence_encoder import SentenceModel

if TYPE_CHECKING:
    from workbench.experiments.config.config import Config
    from workbench.experiments.results.fit import FitResult
    from workbench.experiments.results.run import Run

_MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Predictor(Stored, tag="predictor"):
    """A fitted pipeline, its config values and a summary of its training data, independent of any run."""

    pipeline: Pipeline  # `pipeline.encoder.inputs` are the required input columns
    params: Mapping[str, Value]  # every config key; in a model file, each path is reduced to its base name
    target: Target  # has no rows; it supplies the classes and the task type
    n_train: int
    headline_metrics: tuple[str, ...]  # the names of the metrics to report for new rows that have true labels
    synthetic_name: str = ""  # the name of the training dataset, if it is synthetic
    input_schema: InputSchema | None = None
    profile: Profile | None = None  # None in a model file of format 3 or earlier, as is `training_rows`
    training_rows: TrainingRows | None = None
    score_profile: ColumnProfile | None = None  # of the predictions for the training rows
    metric_intervals: MetricIntervals = field(default_factory=dict)  # of the run's test rows
    training_inputs: Mapping[str, InputSpec] = field(
        default_factory=dict, metadata=UNSTORED
    )  # of the profile's columns
    notes: tuple[str, ...] = field(default=(), metadata=UNSTORED)  # how the fit was selected and refitted
    load_training_data: Callable[[], Dataset] | None = field(default=None, metadata=UNSTORED)  # for the input schema

    @classmethod
    def from_training_data(cls, config: Config, dataset: Dataset, progress: Progress) -> Self:
        """Fit `config` on all rows of `dataset`, without writing to the home directory."""
        from workbench.experiments.inference.refit import fit_on_all_rows

        fit = fit_on_all_rows(config, dataset, progress)
        predictor = cls._from_fit(fit)._attach_training_summary(fit, dataset, progress)
        return replace(predictor, input_schema=InputSchema.from_dataset(dataset))

    @classmethod
    def from_run(cls, run: Run, fit_number: int | None, progress: Progress) -> Self:
        """Return the predictor of fit `fit_number` of `run`, or of the best fit if it is None.

        If that fit is one fold of a cross-validation, its config is refitted on all rows.
        """
        from workbench.experiments.inference.refit import get_training_label_type, refit_on_all_rows, select_fit

        fit, selection_note = select_fit(run, fit_number)
        notes = [selection_note]
        final_fit = fit
        if fit.split.is_resampled:
            final_fit = refit_on_all_rows(run, fit, progress)
            notes.append(f"Refitted on all {final_fit.evaluation.n_train:,} rows.")
        predictor = replace(
            cls._from_fit(final_fit), notes=tuple(notes), load_training_data=lambda: run.load_dataset(fit)
        )
        predictor = replace(predictor, metric_intervals=_estimate_metrics(run, fit, predictor.headline_metrics))
        try:
            dataset = run.load_dataset(fit)
        except InputError:
            note = "The training data is unavailable, so training rows are not recognized and drift checks are limited."
            return replace(predictor, notes=(*notes, note))
        if is_frame_source(str(fit.params["data.source"])):
            params = {**predictor.params, LABEL_TYPE_KEY: get_training_label_type(fit, dataset)}
            predictor = replace(predictor, params=params)
        return predictor._attach_training_summary(final_fit, dataset, progress)

    @classmethod
    def _from_fit(cls, fit: FitResult) -> Self:
        """Return the predictor of `fit`, without a summary of the training data."""
        from workbench.experiments.inference.refit import get_fitted_pipeline
        from workbench.experiments.results.description import get_headline_metrics

        return cls(
            pipeline=get_fitted_pipeline(fit),
            params={**fit.params, **fit.best_params},
            target=fit.evaluation.target.take(np.arange(0)),
            n_train=fit.evaluation.n_train,
            headline_metrics=tuple(name for name in get_headline_metrics([fit]) if name != "train_error"),
            synthetic_name=fit.dataset_name if fit.is_synthetic else "",
        )

    def _attach_training_summary(self, fit: FitResult, dataset: Dataset, progress: Progress) -> Self:
        """Return a copy with the column profile and the row hashes of the rows of `dataset` that trained `fit`."""
        from workbench.experiments.inference.model_profiling import profile_training_rows
        from workbench.experiments.inference.refit import get_training_indices
        from workbench.model_selection.duplicates import has_high_cardinality_features

        row_indices = get_training_indices(fit, dataset)
        columns = dataset.take_columns(row_indices)
        profile, score_profile = profile_training_rows(self.pipeline, dataset, row_indices, progress)
        row_hashes = hash_rows(columns, len(row_indices))
        training_rows = TrainingRows.from_hashes(row_hashes, has_high_cardinality_features(dataset))
        return replace(
            self,
            profile=profile,
            score_profile=score_profile,
            training_rows=training_rows,
            training_inputs=build_inputs(columns),
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the model file at `path`. A sentence encoder in the same directory takes precedence over the hub."""
        path = Path(path).expanduser()
        predictor = read_model(path, cls)
        embedding_directory = path.parent / str(predictor.params.get("features.embedding"))
        if embedding_directory.is_dir():
            predictor = predictor.relocate_embedding(str(embedding_directory))
        return replace(predictor, notes=(f"Using {path.name}: {predictor.title}.",))

    def save(self, path: str | Path) -> None:
        """Write a model file to `path`. Raise InputError if the model is a scikit-learn estimator."""
        if "model.estimator" in self.params:
            raise InputError(f"{self.params['model.name']} is a scikit-learn estimator, which only pickle could save")
        anonymized = map_stored_objects(self, lambda component: component.anonymize())
        write_model(anonymized, anonymized.description, Path(path).expanduser())

    def anonymize(self) -> Self:
        """Return a copy with each local path in `params` reduced to its base name, and with the input schema."""
        from workbench.experiments.config.keys import get_key_options

        params = dict(self.params)
        for key, option in get_key_options().items():
            if not (option.is_path and params.get(key)):
                continue
            path = Path(str(params[key])).expanduser()
            if path.is_absolute() or path.exists():
                params[key] = path.name
        return replace(self, params=params, input_schema=self.get_input_schema())

    def get_input_schema(self) -> InputSchema:
        """Return the training file's columns; or only the model's inputs, if that file is missing or has changed."""
        if self.input_schema:
            return self.input_schema
        if self.load_training_data:
            with suppress(InputError):
                return InputSchema.from_dataset(self.load_training_data())
        label_column = str(self.params.get("data.label") or "")
        return InputSchema(tuple(self.pipeline.encoder.inputs), label_column, self.target.classes)

    def relocate_embedding(self, location: str) -> Self:
        """Return a copy that loads its sentence encoder from `location`, a directory or a model name on the hub."""

        def relocate_component(component: Stored) -> Stored:
            return replace(component, name=location) if isinstance(component, SentenceModel) else component

        return map_stored_objects(self, relocate_component)

    @property
    def title(self) -> str:
        """The model name, the training set size and the classes, in one line."""
        row_noun = "generated rows" if self.synthetic_name else "rows"
        class_names = format_truncated_list(self.target.classes)
        return f"{self.params['model.name']}, trained on {self.n_train:,} {row_noun}, for {class_names}"

    @property
    def description(self) -> tuple[str, ...]:
        """Sentences that describe the model, its input columns and the training data that its file discloses."""
        privacy_notices = [component.get_privacy_notice() for component in iter_stored_objects(self)]
        distinct_notices = dict.fromkeys(notice for notice in privacy_notices if notice)
        column_names = format_truncated_list(self.pipeline.encoder.inputs, _MAX_LISTED_COLUMNS)
        rule = self.pipeline.decision_rule
        rule_sentences = [] if rule.is_default else [rule.describe(self.pipeline)]
        return (
            f"The model is {self.title}.",
            *rule_sentences,
            f"It needs the columns {column_names}.",
            *distinct_notices,
        )

    def __repr__(self) -> str:
        return f"<Predictor: {self.title}>"


def _estimate_metrics(run: Run, fit: FitResult, metric_names: Sequence[str]) -> MetricIntervals:
    """Return each of `metric_names` that has a confidence interval in `run`, for the config of `fit`."""
    from workbench.experiments.results.confidence_intervals import estimate_metric
    from workbench.experiments.results.cv_results import group_by_config

    cv_result = next(result for result in group_by_config(run.finished) if any(member is fit for member in result.fits))
    intervals = {}
    for name in metric_names:
        estimate = estimate_metric(cv_result, name)
        if estimate.value is not None and estimate.interval:
            low, high = estimate.interval
            intervals[name] = (float(estimate.value), float(low), float(high))
    return intervals
