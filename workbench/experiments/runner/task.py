"""A fit task, and the transformed features and training set that its model receives."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from workbench.core.arrays import Array, Matrix, compute_digest, compute_mean_nonzeros, to_dense
from workbench.core.dataset import Dataset
from workbench.core.estimator import TrainingSet
from workbench.core.evaluation import TestSet
from workbench.core.pipeline import Encoder
from workbench.core.progress import Progress
from workbench.core.system.limits import check_dense_size
from workbench.core.system.lru_cache import LruCache
from workbench.core.system.versions import get_versions
from workbench.core.target import Target
from workbench.datasets.in_memory.label_values import get_label_values
from workbench.datasets.in_memory.passthrough import RawRows, build_passthrough_input
from workbench.experiments.config.config import Config
from workbench.model_selection.base import TrainTestIndices
from workbench.model_selection.description import build_split_diagram, compute_cluster_ids
from workbench.model_selection.duplicates import has_high_cardinality_features
from workbench.model_selection.split_input import build_split_input
from workbench.models.one_vs_rest import BINARY_CLASS_NAMES
from workbench.models.sklearn_adapter import SklearnEstimator
from workbench.preprocessing.base import FitContext
from workbench.preprocessing.categorical_encoder import count_unseen_categories
from workbench.preprocessing.column_transformer import fit_column_transformer
from workbench.preprocessing.resampling import Rebalancing, compute_balanced_weights, draw_oversampled_indices
from workbench.preprocessing.true_density import TrueDensityEncoder

_INNER_FOLDS = 5
_MULTILABEL_INNER_FOLDS = 3  # each fold needs one fit for every label
_FEATURE_CACHE_SIZE = 10
# Always part of `FitTask.search_id`, as saved experiments expect. Other `features.` keys count only if not default.
_SEARCH_ID_KEYS = frozenset({
    "features.chars", "features.class_weights", "features.embedding", "features.interactions", "features.min_df",
    "features.missing", "features.ngrams", "features.oversample", "features.scale", "features.select",
    "features.squares", "features.stem", "features.stopwords", "features.tokens", "model.seconds",
})  # fmt: skip


@dataclass(frozen=True, eq=False)
class FitTask:
    """One config on one train/test split."""

    number: int
    config: Config
    dataset: Dataset
    target: Target
    split_indices: TrainTestIndices
    fits_prior_correction: bool = True  # false for an inner fit that receives the outer fit's correction

    @cached_property
    def features_key(self) -> tuple[object, ...]:
        """A key that is equal for tasks that can share their feature matrices."""
        config = self.config
        indices = self.split_indices
        requirements = config.model.input_requirements
        target = self.target if config.features.is_supervised(requirements) else None
        inner_folds_key = None
        if requirements.target_encoding:
            inner_folds_key = (config.split, config.seed, indices.repeat, indices.fold)
        rows_digest = compute_digest(indices.train, indices.test)
        return self.dataset, rows_digest, config.features, requirements, target, inner_folds_key

    @property
    def search_id(self) -> str:
        """A short, machine-independent hash that identifies this task's search in `model.reached`."""
        features = self.config.features
        non_default_keys = {
            f"features.{name}"
            for name, value in features.get_option_values().items()
            if value != features.get_options()[name].default
        }
        # The rule does not affect a search, but each config of a sweep makes its own.
        swept_rule_keys = {key for key in self.config.swept_params if key.startswith("decision.")}
        keys = _SEARCH_ID_KEYS | non_default_keys | swept_rule_keys
        params = sorted((key, value) for key, value in self.config.values.items() if key in keys)
        digest = compute_digest(
            self.dataset.fingerprint, self.target.codes, self.split_indices.train, self.config.seed, repr(params)
        )
        return digest[:6]

    @cached_property
    def cache_key(self) -> str:
        """A hash that is equal for tasks that give the same fit, in any run."""
        config_keys = []
        for config in (self.config, *self.config.candidates):
            params = {**config.values, "split.repeats": None, "model.reached": None}
            config_keys.append((params, [step.cache_key for step in config.features.steps]))
        # The parsers count too, because equal values may have different units.
        data_key = (self.dataset.fingerprint, self.dataset.parser_fingerprint)
        return compute_digest(get_versions(), data_key, config_keys, self.split_indices.repeat, self.split_indices.fold)

    def create_rng(self) -> np.random.Generator:
        """Return a new generator that is seeded by the config's seed, the repeat and the fold."""
        return np.random.default_rng([self.config.seed, self.split_indices.repeat, self.split_indices.fold])


@dataclass(frozen=True, eq=False)
class TransformedData:
    """A fitted encoder, and the training and test matrices that it produced."""

    encoder: Encoder
    X_train: Matrix
    X_test: Matrix
    test_set: TestSet
    matrix_cache: dict[object, Any] = field(default_factory=dict)  # other representations of `X_train`

    @cached_property
    def mean_nonzero_counts(self) -> tuple[float, ...]:
        """The mean number of nonzeros per training row and per test row, or () for untransformed rows."""
        if isinstance(self.X_train, RawRows):
            return ()
        return compute_mean_nonzeros(self.X_train), compute_mean_nonzeros(self.X_test)


@dataclass(frozen=True, eq=False)
class FoldData:
    """The data for fitting and evaluating a model on one split. The fits on a regularization path share it."""

    transformed: TransformedData
    train_target: Target
    test_target: Target
    sample_weight: Array  # of the training rows, before rebalancing
    training_set: TrainingSet
    class_counts: Array
    balanced_counts: Array  # the effective class counts after rebalancing
    bayes_bounds: dict[str, float]
    search_id: str


class FeatureCache:
    """A cache of transformed features, shared by the tasks that have the same `features_key`."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._cache: LruCache[TransformedData] = LruCache(_FEATURE_CACHE_SIZE)

    def evict_features(self, task: FitTask) -> None:
        self._cache.evict(task.features_key)

    def get_fold_data(self, task: FitTask, progress: Progress) -> FoldData:
        """Return the data for `task`, transforming its features unless they are cached."""
        transformed = self._cache.get_or_compute(task.features_key, lambda: _transform_data(task, progress), progress)
        return _build_fold_data(task, transformed)


def build_test_set(task: FitTask) -> TestSet:
    """Return the metadata of the test rows of `task`, without the statistics that compare them with training rows."""
    dataset = task.dataset
    splitter = task.config.split
    row_indices = task.split_indices.test
    return TestSet(
        row_indices,
        dataset.ids.gather(row_indices),
        np.zeros(len(row_indices), bool),
        False,
        {},
        _get_sample_weight(dataset, row_indices),
        compute_cluster_ids(dataset, splitter, row_indices),
        build_split_diagram(dataset, splitter, task.split_indices),
    )


def _build_fold_data(task: FitTask, transformed: TransformedData) -> FoldData:
    """Build the training set of `task` from `transformed`, with oversampling and class weights applied."""
    indices = task.split_indices
    target = task.target.take(indices.train)
    n_train = len(indices.train)
    n_classes = len(target.classes)
    rebalancing = task.config.features[Rebalancing] if task.config.model.supports_rebalancing else Rebalancing()
    row_weight = _get_sample_weight(task.dataset, indices.train)
    if row_weight is None:
        row_weight = np.ones(n_train)

    # `positions` has the index among the training rows of each sample.
    if target.label_indicator is None or target.is_multilabel:
        positions = np.arange(n_train)
        class_codes = target.codes
    else:  # in a multiclass task, a row with several labels gives one sample for each
        positions, class_codes = target.label_indicator.nonzero()
    class_counts = np.bincount(class_codes, minlength=n_classes)
    class_weight_sums = np.bincount(class_codes, row_weight[positions], n_classes)

    rng = task.create_rng()
    if rebalancing.oversample:
        oversampled_indices = draw_oversampled_indices(class_codes, rng)
        positions = positions[oversampled_indices]
        class_codes = class_codes[oversampled_indices]
    max_row_count = max(len(positions), len(indices.test), transformed.X_train.shape[1])
    check_dense_size(max_row_count, n_classes, "the class scores")
    sample_weight = row_weight[positions]
    if rebalancing.class_weights:
        sample_weight = compute_balanced_weights(class_codes, sample_weight)

    has_original_rows = len(positions) == n_train
    seed = int(rng.integers(2**31))
    training_set = TrainingSet(
        X=transformed.X_train if has_original_rows else transformed.X_train[positions],
        matrix_cache=transformed.matrix_cache if has_original_rows else {},
        y=(np.cumsum(class_counts > 0) - 1)[class_codes],
        classes=tuple(target.classes[code] for code in np.flatnonzero(class_counts)),
        row_indices=indices.train[positions],
        sample_weight=sample_weight,
        features=transformed.encoder.features,
        seed=seed,
        label_values=_get_label_values(task),
        is_rebalanced=rebalancing.oversample or rebalancing.class_weights,
        split_inner_folds=cache(partial(_split_inner_folds, task, indices.train[positions], seed)),
    )
    if target.is_multilabel:
        class_counts = np.bincount(target.label_indicator.indices, minlength=n_classes)
        balanced_counts = class_counts.astype(float)
        training_set = replace(training_set, label_indicator=to_dense(target.label_indicator)[:, class_counts > 0])
    else:
        balanced_weight_sums = np.bincount(class_codes, sample_weight, n_classes)
        balanced_counts = class_counts * (balanced_weight_sums / np.where(class_weight_sums > 0, class_weight_sums, 1))
    return FoldData(
        transformed=transformed,
        train_target=target,
        test_target=task.target.take(indices.test),
        sample_weight=row_weight,
        training_set=training_set,
        class_counts=class_counts,
        balanced_counts=balanced_counts,
        bayes_bounds=_compute_bayes_bounds(task),
        search_id=task.search_id,
    )


def _get_sample_weight(dataset: Dataset, row_indices: Array) -> Array | None:
    return None if dataset.sample_weight is None else dataset.sample_weight[row_indices]


def _get_label_values(task: FitTask) -> dict[str, Any]:
    """Return the label that a scikit-learn estimator is fitted on, for each class of the target."""
    if not isinstance(task.config.model, SklearnEstimator):
        return {}
    if task.target.is_multilabel:
        return dict(zip(BINARY_CLASS_NAMES, (0, 1), strict=True))
    values = get_label_values(task.config.data, task.dataset.labels)
    if all(name in values for name in task.target.classes):
        return values
    negative, positive = task.target.classes  # one-vs-rest
    if isinstance(values[positive], str):
        return {negative: negative, positive: values[positive]}
    return {negative: -1 if values[positive] == 0 else 0, positive: values[positive]}


def _compute_bayes_bounds(task: FitTask) -> dict[str, float]:
    """Return the Bayes-optimal error and log loss, or {} if the true distribution of the target is unknown."""
    distribution = task.dataset.true_distribution
    if not distribution or len(task.target.classes) != len(task.dataset.labels.classes):
        return {}
    return {"test_error": distribution.compute_bayes_error(), "log_loss_bits": distribution.compute_bayes_log_loss()}


def _transform_data(task: FitTask, progress: Progress) -> TransformedData:
    """Fit the encoder on the training rows of `task`, and transform its training and test rows."""
    dataset = task.dataset
    indices = task.split_indices
    requirements = task.config.model.input_requirements
    train_columns = dataset.take_columns(indices.train)
    seed = int(task.create_rng().integers(2**31))  # gives the same inner folds as the model's
    split_inner_folds = cache(partial(_split_inner_folds, task, indices.train, seed))
    sample_weight = _get_sample_weight(dataset, indices.train)
    context = FitContext(requirements, progress, task.target.take(indices.train), sample_weight, split_inner_folds)

    encoder: Encoder
    if requirements.passthrough:
        encoder, raw_rows = build_passthrough_input(task.config.data, dataset, progress)
        X_train = raw_rows[indices.train]
    else:
        encoder, X_train = fit_column_transformer(train_columns, task.config.features, context)
    if requirements.true_density and dataset.true_distribution:
        encoder = TrueDensityEncoder(dataset.true_distribution, dataset.labels.classes, encoder)
        X_train = encoder.transform(train_columns)
    test_columns = dataset.take_columns(indices.test)
    X_test = raw_rows[indices.test] if requirements.passthrough else encoder.transform(test_columns)

    duplicate_ids = dataset.first_duplicate_indices
    is_train_duplicate = np.isin(duplicate_ids[indices.test], duplicate_ids[indices.train])
    test_set = replace(
        build_test_set(task),
        is_train_duplicate=is_train_duplicate,
        has_significant_duplicates=bool(is_train_duplicate.any()) and has_high_cardinality_features(dataset),
        unseen_category_counts=count_unseen_categories(train_columns, test_columns),
    )
    return TransformedData(encoder, X_train, X_test, test_set)


def _split_inner_folds(task: FitTask, row_indices: Array, seed: int) -> list[tuple[Array, Array]]:
    """Return `(train, validation)` positions in `row_indices` for each inner fold. Repeats of a row stay together."""
    split_input = replace(
        build_split_input(task.dataset, task.target, task.config.split),
        row_indices=task.split_indices.train,
        classes=task.target.classes,
        strata=task.target.codes,
    )
    fold_count = _MULTILABEL_INNER_FOLDS if task.target.is_multilabel else _INNER_FOLDS
    folds = task.config.split.build_inner_splitter(fold_count).split_rows(split_input, np.random.default_rng(seed))
    return [
        (np.flatnonzero(np.isin(row_indices, fold.train)), np.flatnonzero(np.isin(row_indices, fold.test)))
        for fold in folds
    ]
