"""The decision tree, and its display as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, to_dense
from workbench.core.dataset import Dataset
from workbench.core.display import Block, Note, Page, Table
from workbench.core.estimator import FeatureKind, FeatureList, FittedModel, ScoreType, TrainingLog, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.limits import MEMORY_LIMIT
from workbench.core.target import Target
from workbench.metrics.impurity import IMPURITY_CRITERIA, compute_impurity_decrease
from workbench.models.base import convert_to_scores
from workbench.models.solvers.trees import TreeArrays, prune_tree
from workbench.models.trees.base import TreeModel
from workbench.models.trees.split_explanation import explain_split

_INDENT_BY_BRANCH = {"├ ": "│ ", "└ ": "  ", "": ""}


@dataclass(frozen=True, kw_only=True)
class DecisionTree(TreeModel):
    """Decision tree (CART): binary splits on single features."""

    name: ClassVar[str] = "tree"
    relative_fit_time: ClassVar[int] = 45
    criterion: str = option("gini", "The impurity measure that splits reduce.", choices=IMPURITY_CRITERIA)
    prune: float = option(
        0.0,
        "Cost-complexity pruning: each extra leaf must lower the training error by more than this; 0 is off.",
        at_least=0,
        log_axis=True,
    )

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        n_classes = training_set.n_classes
        # About three copies of the class counts exist while the fit is saved.
        byte_count = 3 * self.estimate_max_nodes(training_set) * n_classes * 8
        hint = "unless model.min_leaf is raised or model.depth lowered"
        MEMORY_LIMIT.enforce(byte_count / 1e6, f"{hint}, a tree of {n_classes:,} classes would take about")
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedTree:
        sample_weight = training_set.sample_weight
        criterion = IMPURITY_CRITERIA.index(self.criterion)
        structure = self.grow_tree(training_set, sample_weight, progress, seed=training_set.seed, criterion=criterion)
        one_hot = training_set.weighted_one_hot[structure.row_indices]
        cumulative_counts = np.pad(one_hot, ((1, 0), (0, 0))).cumsum(axis=0)
        del one_hot  # it is large with many classes
        counts = cumulative_counts[structure.row_ranges[:, 1]] - cumulative_counts[structure.row_ranges[:, 0]]
        counts.round(9, out=counts)
        tree = TreeArrays(np.zeros(1, int), structure.children, structure.split_features, structure.thresholds, counts)
        if self.prune:
            tree = prune_tree(tree, self.prune * sample_weight.sum())
        leaf_count = int((tree.children[:, 0] < 0).sum())
        return FittedTree(tree=tree, training_log=TrainingLog(extra_metrics={"leaves": leaf_count}))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedTree(FittedModel, tag="tree"):
    """A single decision tree, whose node values are class counts."""

    score_type: ClassVar[ScoreType] = "probability"
    tree: TreeArrays

    @property
    def batch_size(self) -> int:
        return self.tree.batch_size

    def decision_function(self, X: Matrix) -> Array:
        counts = self.tree.sum_leaf_values(X)
        return convert_to_scores(counts / counts.sum(axis=1, keepdims=True))

    def describe(self, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        nodes, prefixes, conditions = zip(*self._iter_nodes(features), strict=True)
        frame = self._build_node_frame(np.array(nodes), conditions, classes)
        leaf_suffixes = (" → " + frame["class"]).set(~frame["leaf"], "")
        tree_lines = pl.Series("tree", prefixes) + frame["condition"] + leaf_suffixes
        gain_columns = {criterion[:7]: pl.col(f"{criterion}_gain") for criterion in IMPURITY_CRITERIA}
        layout = frame.select(tree_lines, "rows", **gain_columns, counts="counts")

        def open_split(row_index: int, _column_name: str) -> Page:
            if frame["leaf"][row_index]:
                return Page(conditions[row_index], lambda: [Note("A leaf is not split.")])
            left_counts, right_counts = self.tree.values[self.tree.children[nodes[row_index]]]
            return Page(conditions[row_index], lambda: explain_split(left_counts, right_counts, classes))

        title = "The gain of each node's split under the three measures; Enter charts it"
        return [Table("tree", frame, title, layout, open_cell=open_split, null_text="–")]

    def explain(self, row: Matrix, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        feature_values = to_dense(row)[0]
        node = 0
        path = [node]
        conditions = ["all"]
        while self.tree.children[node, 0] >= 0:
            is_above = bool(feature_values[self.tree.split_features[node]] > self.tree.thresholds[node])
            conditions.append(self._format_condition(node, is_above, features))
            node = self.tree.children[node, int(is_above)]
            path.append(node)
        frame = self._build_node_frame(np.array(path), conditions, classes)
        title = "The decision path, with the training rows at each node"
        return [Table("path", frame.select("condition", "class", "rows", "counts"), title)]

    def _build_node_frame(self, nodes: Array, conditions: Sequence[str], classes: Sequence[str]) -> pl.DataFrame:
        """Return the majority class, class counts and split gains of each of `nodes`."""
        children = self.tree.children[nodes]
        counts = self.tree.values[nodes]
        left_counts = self.tree.values[children[:, 0]]
        right_counts = self.tree.values[children[:, 1]]
        is_leaf = children[:, 0] < 0
        columns = {
            "node": nodes,
            "condition": conditions,
            "leaf": is_leaf,
            "class": [classes[index] for index in counts.argmax(axis=1).tolist()],
            "rows": counts.sum(axis=1).round().astype(int),
            "counts": [_format_class_counts(node_counts, classes) for node_counts in counts],
        }
        for criterion in IMPURITY_CRITERIA:
            gains = compute_impurity_decrease(left_counts, right_counts, criterion)
            columns[f"{criterion}_gain"] = np.where(is_leaf, np.nan, gains)
        return pl.DataFrame(columns, nan_to_null=True)

    def _iter_nodes(self, features: FeatureList) -> Iterator[tuple[int, str, str]]:
        """Yield `(node, prefix, condition)` depth first, where `prefix` is the box drawing of the node's branch."""
        stack = [(0, "", "", "all")]
        while stack:
            node, indent, branch, condition = stack.pop()
            yield node, indent + branch, condition
            left_child, right_child = self.tree.children[node]
            if left_child >= 0:
                indent += _INDENT_BY_BRANCH[branch]
                stack.append((right_child, indent, "└ ", self._format_condition(node, True, features)))
                stack.append((left_child, indent, "├ ", self._format_condition(node, False, features)))

    def _format_condition(self, node: int, is_above: bool, features: FeatureList) -> str:
        """Return the condition that leads to the right child of `node` if `is_above`, and otherwise to the left."""
        feature_index = int(self.tree.split_features[node])
        threshold = float(self.tree.thresholds[node])
        name = features.names[feature_index]
        kind = features.kinds[feature_index]
        if kind == FeatureKind.ONE_HOT and abs(threshold - 0.5) < 0.3:
            return name if is_above else f"not {name}"
        # Numbers such as timestamps may differ only in their last digits. A term's weight is between 0 and 1.
        digit_count = 14 if abs(threshold) < 1e13 else 17
        if kind == FeatureKind.TERM:
            digit_count = 5
        return f"{name} {'>' if is_above else '≤'} {threshold:.{digit_count}g}"


def _format_class_counts(counts: Array, classes: Sequence[str]) -> str:
    return ", ".join(f"{counts[index]:g} {classes[index]}" for index in np.flatnonzero(counts).tolist())
