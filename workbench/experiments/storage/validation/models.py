"""Checks of a fitted model's arrays against each other and against its numbers of features and classes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.experiments.storage.validation.arrays import (
    Shape,
    check_array,
    check_bytes,
    check_counts,
    check_indices,
    check_matrix,
    check_sorted,
)

if TYPE_CHECKING:
    from workbench.core.estimator import FittedModel
    from workbench.models.automl.base_models import FittedMlp
    from workbench.models.automl.ensemble import WeightedEnsemble
    from workbench.models.automl.kernel_ridge import FittedKernelRidge
    from workbench.models.automl.robust_scaler import AsinhScaler
    from workbench.models.calibration import CalibratedModel, IsotonicCalibrator
    from workbench.models.knn import FittedKnn
    from workbench.models.linear import FittedLinear
    from workbench.models.majority import FittedDummy
    from workbench.models.naive_bayes.likelihoods import DiscreteLikelihood, GaussianLikelihood
    from workbench.models.naive_bayes.naive_bayes import FittedNaiveBayes
    from workbench.models.one_vs_rest import FittedOneVsRest
    from workbench.models.solvers.trees import TreeArrays
    from workbench.models.svm import FittedKernelSvm
    from workbench.models.trees.boosting import FittedBooster
    from workbench.models.trees.gradient_boosting import BaggedBoosters, LegacyBoostedTrees
    from workbench.models.trees.random_forest import FittedForest
    from workbench.models.trees.tree import FittedTree


def validate_model(model: FittedModel, n_features: int, n_classes: int) -> None:
    """Raise ValueError unless `model` can map `n_features` features to the scores of `n_classes` classes."""
    if model.tag in _VALIDATORS:
        _VALIDATORS[model.tag](model, n_features, n_classes)


def _count_outputs(n_classes: int) -> int:
    """Return the number of scores per row for `n_classes` classes. A binary model has one."""
    return 1 if n_classes == 2 else n_classes


def _validate_linear_model(model: FittedLinear, n_features: int, n_classes: int) -> None:
    output_shape: Shape = () if n_classes == 2 else (n_classes,)
    check_array("coef", model.coef, (n_features, *output_shape))
    check_array("intercept", np.asarray(model.intercept), output_shape)


def _validate_dummy(model: FittedDummy, n_features: int, n_classes: int) -> None:
    check_array("class priors", model.class_priors, (n_classes,))


def _validate_trees(trees: TreeArrays, n_features: int, n_outputs: int) -> None:
    check_array("tree thresholds", trees.thresholds, (None,))
    node_count = len(trees.thresholds)
    check_indices("tree roots", trees.roots, (None,), node_count)
    check_indices("tree children", trees.children, (node_count, 2), node_count, start=-1)
    check_indices(
        "tree split features", trees.split_features, (node_count,), n_features, start=-2
    )  # negative at a leaf
    check_matrix("tree values", trees.values, (node_count, n_outputs))

    is_split = trees.children[:, 0] >= 0
    children = trees.children[is_split]
    if (children <= np.flatnonzero(is_split)[:, None]).any():
        raise ValueError("a tree node has a child that does not come after it")
    if (trees.children[~is_split] >= 0).any() or (trees.split_features[is_split] < 0).any():
        raise ValueError("a tree node is neither a leaf nor a split")
    reference_counts = np.bincount(np.append(trees.roots, children), minlength=node_count)
    if not node_count or (reference_counts != 1).any():
        raise ValueError("a tree node is not exactly one root or child")


def _validate_tree(model: FittedTree, n_features: int, n_classes: int) -> None:
    _validate_trees(model.tree, n_features, n_classes)
    check_indices("tree roots", model.tree.roots, (1,), 1)


def _validate_forest(model: FittedForest, n_features: int, n_classes: int) -> None:
    _validate_trees(model.trees, n_features, n_classes)


def _validate_boosted_trees(model: LegacyBoostedTrees, n_features: int, n_classes: int) -> None:
    _validate_trees(model.trees, n_features, _count_outputs(n_classes))
    check_array("base margin", model.base_margin, (_count_outputs(n_classes),))


def _validate_booster(model: FittedBooster, n_features: int, n_classes: int) -> None:
    """Check the arrays of `model`. Parsing `model_bytes` is slow, so `FittedBooster` checks them on first use."""
    check_array("base margin", model.base_margin, (_count_outputs(n_classes),))
    check_bytes("XGBoost model", model.model_bytes)
    binner = model.binner
    check_indices("categorical bin indices", binner.categorical_indices, (None,), n_features)
    check_indices("numeric bin indices", binner.numeric_indices, (len(binner.bin_edges),), n_features)
    check_indices("sparse bin indices", binner.sparse_indices, (None,), n_features)
    check_array("sparse bin widths", binner.sparse_bin_widths, binner.sparse_indices.shape)
    for edges in binner.bin_edges:
        check_sorted("bin edges", edges)


def _validate_bagged_boosters(model: BaggedBoosters, n_features: int, n_classes: int) -> None:
    if not model.members:
        raise ValueError("a bagged model has no members")
    for member in model.members:
        validate_model(member, n_features, n_classes)


def _validate_knn(model: FittedKnn, n_features: int, n_classes: int) -> None:
    check_matrix("neighbor rows", model.index.X, (None, n_features))
    row_count = model.index.X.shape[0]
    check_indices("neighbor classes", model.y, (row_count,), n_classes)
    check_counts("neighbor weights", model.sample_weight, (row_count,))
    check_indices("neighbor row indices", model.row_indices, (row_count,), None)
    if not isinstance(model.k, int) or not 1 <= model.k <= row_count:
        raise ValueError(f"k is {model.k!r}, but there are {row_count} neighbor rows")
    if model.y.max() != n_classes - 1:
        raise ValueError(f"neighbor classes do not cover {n_classes} classes")


def _validate_svm(model: FittedKernelSvm, n_features: int, n_classes: int) -> None:
    check_matrix("support vectors", model.support_vectors, (None, n_features))
    vector_count = model.support_vectors.shape[0]
    check_indices("support vector counts", model.n_support, (n_classes,), vector_count + 1)
    check_array("dual coefficients", model.dual_coef, (n_classes - 1, vector_count))
    check_array("intercepts", model.intercepts, (n_classes * (n_classes - 1) // 2,))
    if model.n_support.sum() != vector_count:
        raise ValueError(f"support vector counts sum to {model.n_support.sum()}, but there are {vector_count}")


def _validate_naive_bayes(model: FittedNaiveBayes, n_features: int, n_classes: int) -> None:
    check_counts("class counts", model.class_counts, (n_classes,))
    for likelihood in model.likelihoods:
        check_indices("likelihood columns", likelihood.column_indices, (None,), n_features)
        _LIKELIHOOD_VALIDATORS[likelihood.tag](likelihood, n_classes)


def _validate_gaussian_likelihood(likelihood: GaussianLikelihood, n_classes: int) -> None:
    shape = (len(likelihood.column_indices), n_classes)
    check_array("means", likelihood.means, shape)
    check_array("variances", likelihood.variances, shape)


def _validate_discrete_likelihood(likelihood: DiscreteLikelihood, n_classes: int) -> None:
    shape = (len(likelihood.column_indices), n_classes)
    check_array("counts", likelihood.counts, shape)
    check_array("totals", likelihood.totals, (n_classes,) if likelihood.totals.ndim == 1 else shape)


def _validate_calibrated_model(model: CalibratedModel, n_features: int, n_classes: int) -> None:
    validate_model(model.base_model, n_features, n_classes)
    if len(model.calibrators) != _count_outputs(n_classes):
        raise ValueError(f"there are {len(model.calibrators)} calibrators for {n_classes} classes")
    for calibrator in model.calibrators:
        if calibrator.tag in _CALIBRATOR_VALIDATORS:
            _CALIBRATOR_VALIDATORS[calibrator.tag](calibrator)


def _validate_isotonic_calibrator(calibrator: IsotonicCalibrator) -> None:
    check_sorted("isotonic scores", calibrator.scores)
    check_array("isotonic probabilities", calibrator.probabilities, calibrator.scores.shape)


def _validate_one_vs_rest(model: FittedOneVsRest, n_features: int, n_classes: int) -> None:
    if len(model.members) != n_classes:
        raise ValueError(f"there are {len(model.members)} models for {n_classes} labels")
    for member in model.members:
        if not isinstance(member, int | float):
            validate_model(member, n_features, 2)


def _validate_ensemble(model: WeightedEnsemble, n_features: int, n_classes: int) -> None:
    n_outputs = n_classes if model.is_multilabel else _count_outputs(n_classes)
    check_array("ensemble offsets", model.offsets, (n_outputs,))
    check_array("reference values", model.reference_values, (n_features,))
    for member in model.members:
        if member.fitted_models:
            check_indices("member columns", member.column_indices, (None,), n_features)
            check_counts("member model weights", member.model_weights, (len(member.fitted_models),))
        for fitted_model in member.fitted_models:
            validate_model(fitted_model, len(member.column_indices), n_classes)


def _validate_scaler(scaler: AsinhScaler, n_features: int) -> None:
    check_array("scaler means", scaler.means, (n_features,))
    check_array("scaler scales", scaler.scales, (n_features,))


def _validate_kernel_ridge(model: FittedKernelRidge, n_features: int, n_classes: int) -> None:
    _validate_scaler(model.scaler, n_features)
    check_array("kernel components", model.components, (None, n_features))
    check_array("dual coefficients", model.dual_coef, (len(model.components), n_classes))


def _validate_mlp(model: FittedMlp, n_features: int, n_classes: int) -> None:
    _validate_scaler(model.scaler, n_features)
    layer_width = n_features
    for layer in model.layers:
        check_array("layer", layer, (layer_width + 1, None))
        layer_width = layer.shape[1]
    if layer_width != _count_outputs(n_classes):
        raise ValueError(f"the last layer has {layer_width} outputs for {n_classes} classes")


_LIKELIHOOD_VALIDATORS: dict[str | None, Callable[[Any, int], None]] = {
    "gaussian": _validate_gaussian_likelihood,
    "multinomial": _validate_discrete_likelihood,
    "bernoulli": _validate_discrete_likelihood,
}
_CALIBRATOR_VALIDATORS: dict[str | None, Callable[[Any], None]] = {"isotonic": _validate_isotonic_calibrator}
_VALIDATORS: dict[str | None, Callable[[Any, int, int], None]] = {
    "linear": _validate_linear_model,
    "log-odds": _validate_linear_model,
    "cosines": _validate_linear_model,
    "present": _validate_linear_model,
    "constant": _validate_dummy,
    "tree": _validate_tree,
    "forest": _validate_forest,
    "boosted": _validate_boosted_trees,
    "booster": _validate_booster,
    "bagged-boosters": _validate_bagged_boosters,
    "votes": _validate_knn,
    "support-vectors": _validate_svm,
    "bayes-tables": _validate_naive_bayes,
    "calibrated": _validate_calibrated_model,
    "tag-margins": _validate_one_vs_rest,
    "tag-odds": _validate_one_vs_rest,
    "mixture": _validate_ensemble,
    "tag-mixture": _validate_ensemble,
    "kernel-ridge": _validate_kernel_ridge,
    "layers": _validate_mlp,
}
