"""Validation of a serialized XGBoost model, whose lengths and indices XGBoost uses without bounds checks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import InputError
from workbench.core.ubjson import parse_ubjson

_NODE_DTYPES = {
    "left_children": ">i4",
    "right_children": ">i4",
    "parents": ">i4",
    "split_indices": ">i4",
    "split_type": "u1",
    "default_left": "u1",
    "split_conditions": ">f4",
    "base_weights": ">f4",
    "loss_changes": ">f4",
    "sum_hessian": ">f4",
}
_CATEGORY_DTYPES = {
    "categories": ">i4",
    "categories_nodes": ">i4",
    "categories_segments": ">i8",
    "categories_sizes": ">i8",
}
_ROOT_PARENTS = (2**31 - 1, -1)
_MAX_CATEGORY = 2**24  # XGBoost's own limit


def validate_booster_bytes(content: Array, feature_types: Sequence[str], n_outputs: int) -> None:
    """Raise InputError unless `content` is a consistent model with these `feature_types` and `n_outputs` scores."""
    try:
        _validate_document(parse_ubjson(content.tobytes()), feature_types, n_outputs)
    except KeyError as error:
        raise InputError(f"the stored XGBoost model is corrupt (key {error} is missing)") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"the stored XGBoost model is corrupt ({error})") from error


def _validate_document(document: Any, feature_types: Sequence[str], n_outputs: int) -> None:
    major, minor, patch = document["version"]
    if {type(major), type(minor), type(patch)} != {int} or major < 3 or min(minor, patch) < 0:
        raise ValueError(f"version is {document['version']}")

    learner = document["learner"]
    _check_items(learner, {"feature_types": list(feature_types), "feature_names": [], "attributes": {}})
    _validate_objective(learner, n_outputs)
    _check_items(learner["learner_model_param"], {"num_feature": str(len(feature_types)), "num_target": "1"})
    _check_items(learner["gradient_booster"], {"name": "gbtree"})

    model = learner["gradient_booster"]["model"]
    trees = model["trees"]
    _check_items(model["gbtree_model_param"], {"num_trees": str(len(trees)), "num_parallel_tree": "1"})
    _check_items(model, {"tree_info": list(range(n_outputs)) * (len(trees) // n_outputs)})
    _check_items(model, {"iteration_indptr": list(range(0, len(trees) + 1, n_outputs))})
    if len(trees) % n_outputs or "weight_drop" in model:
        raise ValueError(f"the trees are not unweighted rounds of {n_outputs}")
    if any(len(model["cats"][key]) for key in ("enc", "feature_segments", "sorted_idx")):
        raise ValueError("cats is not empty")
    for index, tree in enumerate(trees):
        _check_items(tree, {"id": index})
        _validate_tree(tree, len(feature_types))


def _validate_objective(learner: Any, n_outputs: int) -> None:
    """Check the objective and its intercept, which is zero as a margin, since `FittedBooster.base_margin` has it."""
    objective = learner["objective"]
    parameters = learner["learner_model_param"]
    if n_outputs == 1:
        _check_items(objective, {"name": "binary:logistic", "reg_loss_param": {"scale_pos_weight": "1"}})
        _check_items(parameters, {"num_class": "0", "base_score": "[5E-1]"})
    else:
        class_count = {"num_class": str(n_outputs)}
        base_score = "[" + ",".join(["0E0"] * n_outputs) + "]"
        _check_items(objective, {"name": "multi:softprob", "softmax_multiclass_param": class_count})
        _check_items(parameters, {**class_count, "base_score": base_score})
    _check_items(parameters, {"boost_from_average": "0"})


def _validate_tree(tree: Any, n_features: int) -> None:
    node_count = len(tree["left_children"])
    sizes = {"num_nodes": node_count, "num_feature": n_features, "num_deleted": 0, "size_leaf_vector": 1}
    _check_items(tree["tree_param"], {key: str(size) for key, size in sizes.items()})
    for key, dtype in (_NODE_DTYPES | _CATEGORY_DTYPES).items():
        if tree[key].dtype != dtype:
            raise ValueError(f"{key} has dtype {tree[key].dtype}")
    for key in _NODE_DTYPES:
        if len(tree[key]) != node_count:
            raise ValueError(f"{key} has {len(tree[key])} elements for {node_count} nodes")

    left, right, parents = tree["left_children"], tree["right_children"], tree["parents"]
    is_split = left != -1
    split_nodes = np.flatnonzero(is_split)
    first_children = left[split_nodes]
    # Siblings are adjacent, and each node after the root is the child of exactly one earlier node.
    is_tree = (
        node_count == 2 * len(split_nodes) + 1
        and np.array_equal(np.sort(first_children), np.arange(1, node_count, 2))
        and np.array_equal(right, left + is_split)
        and (first_children > split_nodes).all()
        and np.array_equal(parents[first_children], split_nodes)
        and np.array_equal(parents[first_children + 1], split_nodes)
        and parents[0] in _ROOT_PARENTS
    )
    if not is_tree:
        raise ValueError("left_children, right_children and parents do not form a tree")
    _check_range(tree, "split_indices", n_features)
    _check_range(tree, "split_type", 2)
    _check_range(tree, "default_left", 2)
    _validate_categories(tree)


def _validate_categories(tree: Any) -> None:
    """Check that each categorical split owns one segment of `categories`."""
    sizes = tree["categories_sizes"].tolist()
    is_partition = (
        np.array_equal(tree["categories_nodes"], np.flatnonzero(tree["split_type"]))
        and len(sizes) == len(tree["categories_nodes"])
        and min(sizes, default=1) > 0
        and sum(sizes) == len(tree["categories"])
        and np.array_equal(tree["categories_segments"], np.cumsum(sizes) - sizes)
    )
    if not is_partition:
        raise ValueError("the segments of categories do not match the categorical splits")
    _check_range(tree, "categories", _MAX_CATEGORY)


def _check_range(tree: Any, key: str, stop: int) -> None:
    if tree[key].min(initial=0) < 0 or tree[key].max(initial=0) >= stop:
        raise ValueError(f"{key} has a value outside 0 to {stop - 1}")


def _check_items(section: Any, expected: Mapping[str, object]) -> None:
    for key, value in expected.items():
        if type(section[key]) is not type(value) or section[key] != value:
            raise ValueError(f"{key} is {section[key]!r:.60}, but {value!r:.60} is expected")
