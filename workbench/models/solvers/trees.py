"""Decision trees in array form: evaluation and pruning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from workbench.core.arrays import Array, Matrix, is_sparse, to_csr, to_dense
from workbench.core.serialization import Stored

_MAX_BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True, eq=False)
class TreeArrays(Stored, tag="trees"):
    """One or more binary trees. A row goes to a node's right child if its split feature exceeds the threshold."""

    roots: Array
    children: Array  # (n_nodes, 2), with -1 at a leaf. A child's index is greater than its parent's.
    split_features: Array
    thresholds: Array
    values: Matrix  # (n_nodes, n_classes); in an ensemble, sparse and only for leaves

    @classmethod
    def concatenate(cls, trees: Sequence[TreeArrays]) -> TreeArrays:
        """Return all `trees` in one set of arrays, retaining only the values of leaves."""
        roots = []
        children = []
        node_offset = 0
        for tree in trees:
            roots.append(tree.roots + node_offset)
            children.append(np.where(tree.children < 0, -1, tree.children + node_offset))
            node_offset += len(tree.thresholds)
        return cls(
            roots=np.concatenate(roots),
            children=np.concatenate(children).astype(np.int32),
            split_features=np.concatenate([tree.split_features for tree in trees]),
            thresholds=np.concatenate([tree.thresholds for tree in trees]),
            values=to_csr(scipy.sparse.vstack([tree._leaf_values for tree in trees])),
        )

    @property
    def batch_size(self) -> int:
        used_features, _ = self._feature_mapping
        return max(1, _MAX_BATCH_ENTRIES // max(len(used_features), len(self.roots)))

    def sum_leaf_values(self, X: Matrix) -> Array:
        """Return the sum over the trees of the values at each row's leaf, of shape (n_samples, n_classes)."""
        from workbench.models.solvers.kernels import add_leaf_values, get_csr_arrays

        used_features, split_columns = self._feature_mapping
        X_used = np.ascontiguousarray(to_dense(X[:, used_features]), float)
        leaf_values = get_csr_arrays(self._leaf_values)
        sums = np.zeros((X.shape[0], self.values.shape[1]))
        add_leaf_values(X_used, self.roots, self.children, split_columns, self.thresholds, leaf_values, sums)
        return sums

    @cached_property
    def _leaf_values(self) -> Matrix:
        """`values` in CSR format, with empty rows for internal nodes."""
        if is_sparse(self.values):
            return to_csr(self.values)
        flat_indices = np.flatnonzero((self.values != 0) & (self.children[:, :1] < 0))
        n_classes = self.values.shape[1]
        indptr = np.searchsorted(flat_indices, np.arange(0, self.values.size + 1, n_classes))
        data = self.values.ravel()[flat_indices]
        return to_csr(scipy.sparse.csr_array((data, flat_indices % n_classes, indptr), self.values.shape))

    @cached_property
    def _feature_mapping(self) -> tuple[Array, Array]:
        """The features that any node splits on, and each node's index into them."""
        split_features = np.maximum(self.split_features, 0)
        is_used = np.bincount(split_features) > 0
        return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[split_features]


def prune_tree(tree: TreeArrays, leaf_cost: float) -> TreeArrays:
    """Return the subtree of `tree` that minimizes errors plus `leaf_cost` per leaf. Its values must be class counts."""
    children = tree.children.copy()
    costs = tree.values.sum(axis=1) - tree.values.max(axis=1) + leaf_cost
    for node in np.flatnonzero(children[:, 0] >= 0)[::-1]:
        subtree_cost = costs[children[node]].sum()
        if subtree_cost < costs[node] - 1e-9:
            costs[node] = subtree_cost
        else:
            children[node] = -1
    is_reachable = np.arange(len(costs)) == 0
    for node in np.flatnonzero(children[:, 0] >= 0):
        is_reachable[children[node]] = is_reachable[node]
    renumbered_children = np.where(children < 0, -1, (np.cumsum(is_reachable) - 1)[children]).astype(np.int32)
    return TreeArrays(
        roots=tree.roots,
        children=renumbered_children[is_reachable],
        split_features=tree.split_features[is_reachable],
        thresholds=tree.thresholds[is_reachable],
        values=tree.values[is_reachable],
    )
