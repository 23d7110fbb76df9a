"""The members of `auto`, in the order in which it tries them."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.core.estimator import TrainingSet
from workbench.core.task_type import TaskType
from workbench.models.automl.base_models import BoostedTrees, ExtraTrees, Mlp, NbLogistic
from workbench.models.automl.kernel_ridge import KernelRidge
from workbench.models.automl.member_inputs import MAX_DENSE_ENTRIES, MemberInput, MemberInputs, build_member_inputs
from workbench.models.base import Model
from workbench.models.linear_svm import LinearSvm
from workbench.models.logistic import Logistic

_MAX_ONE_VS_REST_CLASSES = 10  # for members whose cost grows with the number of classes
_COARSE_ITERATIONS = 6  # of coordinate descent, after which predictions hardly change


@dataclass(frozen=True, eq=False)
class Member:
    """A candidate for the ensemble."""

    name: str  # stored in `model.reached`, so it must never change
    title: str
    model: Model
    input: MemberInput


def build_portfolio(training_set: TrainingSet) -> list[Member]:
    """Return the members that apply to `training_set`. The first one applies to any data."""
    inputs = build_member_inputs(training_set)
    baseline = Logistic(iterations=_COARSE_ITERATIONS if inputs.tabular.is_empty else 40)
    members = [Member("logistic", "logistic", baseline, inputs.linear)]
    if training_set.task_type is TaskType.MULTILABEL:
        members += _iter_multilabel_members(inputs)
    else:
        members += _iter_single_label_members(inputs, len(training_set.y), training_set.n_classes)
    return [member for member in members if not member.input.is_empty]


def _iter_multilabel_members(inputs: MemberInputs) -> Iterator[Member]:
    yield Member("logistic-embeddings", "logistic on embeddings", Logistic(iterations=10), inputs.embeddings)
    yield Member(
        "boosted-trees", "boosted trees", BoostedTrees(max_rounds=100, parameters={"max_depth": 4}), inputs.trees
    )
    coarse_logistic = Logistic(iterations=_COARSE_ITERATIONS)
    yield Member("logistic-words", "logistic on whole words", coarse_logistic, inputs.word_ngrams)
    yield Member("linear-svm", "linear SVM", LinearSvm(iterations=_COARSE_ITERATIONS), inputs.ngrams)


def _iter_single_label_members(inputs: MemberInputs, n_samples: int, n_classes: int) -> Iterator[Member]:
    has_few_classes = n_classes <= _MAX_ONE_VS_REST_CLASSES
    has_enough_rows = n_samples > 3 * n_classes  # otherwise scikit-learn suspects a regression target

    boosting = BoostedTrees(
        parameters={"learning_rate": 0.1 if has_few_classes else 0.25, "l2": 3 if n_classes == 2 else 1}
    )
    yield Member("boosted-trees", "boosted trees", boosting, inputs.trees)
    rbf_ridge = KernelRidge(C=2.5, is_gaussian=True, max_exact_rows=10_500)
    yield Member("kernel-ridge-embeddings", "kernel ridge on embeddings", rbf_ridge, inputs.embeddings)
    if has_few_classes:
        coarse_logistic = Logistic(iterations=_COARSE_ITERATIONS)
        yield Member("nb-logistic", "logistic on naive Bayes ratios", NbLogistic(), inputs.counts)
        yield Member("logistic-words", "logistic on whole words", coarse_logistic, inputs.word_ngrams)
        yield Member("nb-logistic-words", "logistic on whole words' ratios", NbLogistic(), inputs.word_ngrams)
        yield Member(
            "logistic-words-embeddings",
            "logistic on words and embeddings",
            coarse_logistic,
            inputs.words_and_embeddings,
        )
    if has_enough_rows:
        yield Member("network-embeddings", "network on embeddings", Mlp(), inputs.embeddings)
        if n_samples * n_classes <= MAX_DENSE_ENTRIES / 3:
            yield Member("extra-trees", "extra trees", ExtraTrees(), inputs.dense)
        yield Member("network", "network", Mlp(), inputs.dense)
    yield Member("kernel-ridge", "kernel ridge", KernelRidge(), inputs.dense)
    yield Member("linear-svm", "linear SVM", LinearSvm(iterations=_COARSE_ITERATIONS), inputs.ngrams)
    if has_few_classes:
        shallow_boosting = BoostedTrees(parameters={"max_depth": 3, "column_fraction": 0.3})
        yield Member("shallow-boosted-trees", "shallow boosted trees", shallow_boosting, inputs.trees)
        if inputs.tabular.is_empty:
            text_boosting = BoostedTrees(parameters={"column_fraction": 0.2})
            yield Member("boosted-trees-words", "boosted trees on words", text_boosting, inputs.ngrams)
        deep_parameters = {
            "max_depth": 10,
            "learning_rate": 0.06,
            "min_leaf": 4,
            "column_fraction": 0.25,
            "row_fraction": 0.7,
        }
        yield Member("deep-boosted-trees", "deep boosted trees", BoostedTrees(parameters=deep_parameters), inputs.trees)
