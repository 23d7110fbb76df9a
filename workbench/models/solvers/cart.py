"""Greedy depth-first growth of a classification tree (Breiman, Friedman, Olshen and Stone, 1984).

Features are converted to ranks, so a node's rows can be radix sorted, which is several times faster than a comparison
sort. A sort key has the row's rank in its high 32 bits, and the row's position in the node in its low 32 bits.
"""

import math
from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array, is_sparse
from workbench.core.progress import Progress
from workbench.core.rank_transform import RankMatrix
from workbench.models.solvers.kernels import compile_helper, compile_kernel

# The ranks in column-major order. For sparse data also their row indices, the column offsets and the ranks of zero.
type RankColumns = tuple[Array, Array, Array, Array]

GINI, ENTROPY, MISCLASSIFICATION = range(3)
_MAX_WORK_PER_CALL = 5_000_000  # matrix entries between cancellation checks
_MAX_RANK_SORT_KEYS = 24
_MAX_RADIX_BITS = 11  # per digit, so that the digit counts fit in the CPU cache
_LOW_32_BITS = 2**32 - 1
# Columns of the node table, after the two children: the node's range of rows, its split feature, and the ranks on
# either side of its threshold.
_START, _STOP, _FEATURE, _LOWER_RANK, _UPPER_RANK = range(2, 7)
# Entries of the state array, which persists between calls of the kernel.
_STACK_SIZE, _NODE_COUNT, _RNG_STATE = range(3)


@dataclass(frozen=True)
class TreeStructure:
    """The splits of a grown tree, and the training rows of each node."""

    children: Array
    split_features: Array
    thresholds: Array
    row_ranges: Array  # (n_nodes, 2): each node's start and stop in `row_indices`
    row_indices: Array


def grow_tree(
    ranks: RankMatrix,
    y: Array,
    sample_weight: Array,
    progress: Progress,
    *,
    seed: int,
    max_depth: int | None,
    min_leaf: int,
    criterion: int = GINI,
    column_fraction: float = 1,
) -> TreeStructure:
    """Grow a tree on the rows with nonzero `sample_weight`.

    Each node evaluates a random `column_fraction` of the features. Ties go to the split that is evaluated first.
    """
    row_indices = np.flatnonzero(sample_weight).astype(np.uint32)
    n_rows = len(row_indices)
    n_classes = y.max() + 1
    nodes = np.empty((2 * n_rows, 7), np.int32)
    stack = np.zeros((n_rows + 1, 5), np.int64)
    stack[0, 1] = n_rows
    position_by_row = np.full(len(sample_weight), -1, np.int32)
    position_by_row[row_indices] = np.arange(n_rows)
    state = np.array([1, 0, seed])
    feature_order = np.arange(len(ranks.column_offsets), dtype=np.int32)
    data = (y.astype(np.int32), sample_weight.astype(float), row_indices, position_by_row, feature_order)
    scratch = (
        np.empty((3, n_rows + 1), np.int64),
        np.empty(n_rows, np.int32),
        np.empty(n_rows),
        np.empty((3, n_classes)),
        np.empty(max(2**_MAX_RADIX_BITS, n_classes), np.int32),
    )
    parameters = (max_depth or n_rows, min_leaf, criterion, float(column_fraction))
    while state[_STACK_SIZE]:
        progress.raise_if_cancelled()
        _split_nodes(_get_rank_columns(ranks), data, parameters, scratch, nodes, stack, state, _MAX_WORK_PER_CALL)
    children, row_ranges, splits = np.split(nodes[: state[_NODE_COUNT]], [_START, _FEATURE], axis=1)
    thresholds = ranks.compute_thresholds(*splits.T)
    return TreeStructure(children.copy(), splits[:, 0].copy(), thresholds, row_ranges, row_indices)


def _get_rank_columns(matrix: RankMatrix) -> RankColumns:
    if is_sparse(matrix.ranks):
        return matrix.ranks.data, matrix.ranks.indices, matrix.ranks.indptr, matrix.zero_ranks
    return matrix.ranks.T.ravel(), matrix.zero_ranks, matrix.zero_ranks, matrix.zero_ranks


@compile_kernel
def _split_nodes(
    columns: RankColumns,
    data: tuple[Array, Array, Array, Array, Array],
    parameters: tuple[int, int, int, float],
    scratch: tuple[Array, Array, Array, Array, Array],
    nodes: Array,
    stack: Array,
    state: Array,
    max_work: int,
) -> None:
    """Pop and split nodes until `stack` is empty or `max_work` matrix entries have been read.

    A row of `stack` holds a node's start, stop, depth, 2 · parent + side, and number of constant features. The
    features that are known to be constant in a node are at the start of `feature_order`.
    """
    y, sample_weight, row_indices, position_by_row, feature_order = data
    max_depth, min_leaf, criterion, column_fraction = parameters
    integer_buffers, node_labels, node_weights, class_sums, counts = scratch
    keys = integer_buffers[0]
    buffer = integer_buffers[1]
    goes_right = integer_buffers[2]
    class_totals = class_sums[0]
    n_features = len(feature_order)
    work = 0
    while state[_STACK_SIZE] and work < max_work:
        state[_STACK_SIZE] -= 1
        top = state[_STACK_SIZE]
        start = stack[top, 0]
        stop = stack[top, 1]
        depth = stack[top, 2]
        parent_slot = stack[top, 3]
        n_constant = stack[top, 4]
        node = state[_NODE_COUNT]
        state[_NODE_COUNT] += 1
        nodes[parent_slot // 2, parent_slot % 2] = node
        nodes[node, 0] = nodes[node, 1] = nodes[node, _FEATURE] = -1
        nodes[node, _START] = start
        nodes[node, _STOP] = stop
        nodes[node, _LOWER_RANK] = nodes[node, _UPPER_RANK] = 0

        # Renumber the classes, since a deep node contains few of them.
        n_rows = stop - start
        n_classes = 0
        for position in range(n_rows):
            counts[y[row_indices[start + position]]] = -1
        for position in range(n_rows):
            row = row_indices[start + position]
            if counts[y[row]] < 0:
                counts[y[row]] = n_classes
                class_totals[n_classes] = 0
                n_classes += 1
            node_labels[position] = counts[y[row]]
            node_weights[position] = sample_weight[row]
            class_totals[node_labels[position]] += sample_weight[row]
        if n_classes < 2 or depth == max_depth or n_rows < 2 * min_leaf:
            continue

        # Evaluate features in random order, by a partial Fisher-Yates shuffle.
        tolerance = 1e-12 * class_totals[:n_classes].sum()
        best_purity = -math.inf
        if criterion == MISCLASSIFICATION:
            best_purity = _compute_purity(class_totals, n_classes, criterion) + tolerance
        max_evaluated = n_constant + int(column_fraction * (n_features - n_constant) + 0.5)
        for slot in range(n_constant, n_features):
            if slot >= max_evaluated and slot > n_constant:
                break
            state[_RNG_STATE] = state[_RNG_STATE] * 6364136223846793005 + 1442695040888963407  # Knuth's MMIX LCG
            random_slot = slot + (((state[_RNG_STATE] >> 32) & _LOW_32_BITS) * (n_features - slot) >> 32)
            feature = feature_order[random_slot]
            feature_order[random_slot] = feature_order[slot]
            feature_order[slot] = feature
            n_keys = _gather_keys(columns, feature, row_indices, position_by_row, start, stop, keys)
            work += n_keys
            sorted_keys = _sort_keys(keys, buffer, n_keys, counts)
            if sorted_keys[0] >> 32 == sorted_keys[n_keys - 1] >> 32:
                feature_order[slot] = feature_order[n_constant]
                feature_order[n_constant] = feature
                n_constant += 1
                continue
            purity, split_index = _find_best_split(
                sorted_keys,
                n_keys,
                n_rows,
                node_labels,
                node_weights,
                class_sums,
                n_classes,
                min_leaf,
                criterion,
                best_purity,
                tolerance,
            )
            if split_index >= 0:
                best_purity = purity
                nodes[node, _FEATURE] = feature
                nodes[node, _LOWER_RANK] = sorted_keys[split_index] >> 32
                nodes[node, _UPPER_RANK] = sorted_keys[split_index + 1] >> 32
        if nodes[node, _FEATURE] < 0:
            continue

        # Partition the rows stably, so that a node reads each column in ascending order.
        n_keys = _gather_keys(columns, nodes[node, _FEATURE], row_indices, position_by_row, start, stop, keys)
        has_zeros_key = keys[n_keys - 1] & _LOW_32_BITS == n_rows
        for position in range(n_rows if has_zeros_key else 0):
            goes_right[position] = keys[n_keys - 1] >> 32 > nodes[node, _LOWER_RANK]
        for index in range(n_keys):
            goes_right[keys[index] & _LOW_32_BITS] = keys[index] >> 32 > nodes[node, _LOWER_RANK]
        boundary = start
        n_right = 0
        for position in range(n_rows):
            row_indices[boundary] = buffer[n_right] = row_indices[start + position]
            boundary += 1 - goes_right[position]
            n_right += goes_right[position]
        for position in range(n_right):
            row_indices[boundary + position] = buffer[position]
        for position in range(start, stop):
            position_by_row[row_indices[position]] = position
        for side in range(2):
            child = stack[top + 1 - side]
            child[0] = boundary if side else start
            child[1] = stop if side else boundary
            child[2] = depth + 1
            child[3] = 2 * node + side
            child[4] = n_constant
        state[_STACK_SIZE] += 2


@compile_helper
def _gather_keys(
    columns: RankColumns, feature: int, row_indices: Array, position_by_row: Array, start: int, stop: int, keys: Array
) -> int:
    """Write the sort keys of `feature` for `row_indices[start:stop]` into `keys`, and return their count.

    For sparse data, one final key with position `stop - start` represents all the zeros.
    """
    ranks, entry_rows, column_offsets, zero_ranks = columns
    n_rows = stop - start
    if not len(zero_ranks):
        feature_ranks = ranks[feature * len(position_by_row) :]
        node_rows = row_indices[start:stop]
        for position in range(n_rows):
            keys[position] = np.int64(feature_ranks[node_rows[position]]) << 32 | position
        return n_rows
    n_keys = 0
    low = column_offsets[feature]
    column_end = column_offsets[feature + 1]
    if column_end - low < 8 * n_rows:  # scan the column
        for entry in range(low, column_end):
            position = position_by_row[entry_rows[entry]]
            keys[n_keys] = np.int64(ranks[entry]) << 32 | position - start
            n_keys += start <= position < stop
    else:  # binary search for each row
        for position in range(n_rows):
            row = row_indices[start + position]
            high = column_end
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if entry_rows[middle] < row else (low, middle)
            if low < column_end and entry_rows[low] == row:
                keys[n_keys] = np.int64(ranks[low]) << 32 | position
                n_keys += 1
    keys[n_keys] = np.int64(zero_ranks[feature]) << 32 | n_rows
    return n_keys + (n_keys < n_rows)


@compile_helper
def _sort_keys(keys: Array, buffer: Array, n_keys: int, counts: Array) -> Array:
    """Sort the first `n_keys` of `keys` by rank, and return whichever of `keys` and `buffer` holds the result."""
    if n_keys <= _MAX_RANK_SORT_KEYS:
        for index in range(n_keys):
            n_smaller = 0
            for other in range(n_keys):  # branch-free, and so faster than insertion sort
                n_smaller += keys[other] < keys[index]
            buffer[n_smaller] = keys[index]
        return buffer
    min_rank = max_rank = keys[0] >> 32
    for index in range(n_keys):
        min_rank = min(min_rank, keys[index] >> 32)
        max_rank = max(max_rank, keys[index] >> 32)
    rank_bits = math.frexp(max_rank - min_rank)[1]
    digit_bits = min(math.frexp(n_keys)[1], _MAX_RADIX_BITS)
    n_passes = -(-rank_bits // digit_bits)
    digit_bits = -(-rank_bits // max(n_passes, 1))
    digit_mask = (1 << digit_bits) - 1
    for pass_index in range(n_passes):
        shift = pass_index * digit_bits
        for bucket in range(digit_mask + 1):
            counts[bucket] = 0
        for index in range(n_keys):
            counts[np.uint32((keys[index] >> 32) - min_rank >> shift & digit_mask)] += 1
        offset = 0
        for bucket in range(digit_mask + 1):
            bucket_size = counts[bucket]
            counts[bucket] = offset
            offset += bucket_size
        for index in range(n_keys):
            digit = np.uint32((keys[index] >> 32) - min_rank >> shift & digit_mask)
            buffer[np.uint32(counts[digit])] = keys[index]
            counts[digit] += 1
        keys, buffer = buffer, keys
    return keys


@compile_helper
def _find_best_split(
    keys: Array,
    n_keys: int,
    n_rows: int,
    labels: Array,
    weights: Array,
    class_sums: Array,
    n_classes: int,
    min_leaf: int,
    criterion: int,
    best_purity: float,
    tolerance: float,
) -> tuple[float, int]:
    """Return the best purity over splits of the sorted `keys`, and the index of the last key on the left.

    The index is -1 if no split exceeds `best_purity` by more than `tolerance`.
    """
    class_totals = class_sums[0]
    left_sums = class_sums[1]
    right_sums = class_sums[2]
    total_weight = left_weight = left_squares = right_squares = 0.0
    for class_index in range(n_classes):
        left_sums[class_index] = 0
        right_sums[class_index] = class_totals[class_index]
        total_weight += class_totals[class_index]
        right_squares += class_totals[class_index] ** 2
    best_index = -1
    n_left = 0
    for index in range(n_keys - 1):
        position = np.uint32(keys[index])
        if position < n_rows:
            label = np.uint32(labels[position])
            weight = weights[position]
            left_sum = left_sums[label]
            right_sum = right_sums[label]
            left_squares += weight * (2 * left_sum + weight)
            right_squares -= weight * (2 * right_sum - weight)
            left_sums[label] = left_sum + weight
            right_sums[label] = right_sum - weight
            left_weight += weight
            n_left += 1
        else:  # the key of the sparse zeros: all rows except those of later keys are now on the left
            left_weight = left_squares = right_squares = 0.0
            n_left += n_rows - n_keys + 1
            for class_index in range(n_classes):
                right_sums[class_index] = 0
            for later_index in range(index + 1, n_keys):
                later_position = keys[later_index] & _LOW_32_BITS
                right_sums[labels[later_position]] += weights[later_position]
            for class_index in range(n_classes):
                left_sums[class_index] = class_totals[class_index] - right_sums[class_index]
                left_weight += left_sums[class_index]
                left_squares += left_sums[class_index] ** 2
                right_squares += right_sums[class_index] ** 2
        if criterion == GINI:
            purity = left_squares / left_weight + right_squares / (total_weight - left_weight)
        elif keys[index] >> 32 != keys[index + 1] >> 32:
            purity = _compute_purity(left_sums, n_classes, criterion) + _compute_purity(
                right_sums, n_classes, criterion
            )
        else:
            continue
        if (
            purity > best_purity + tolerance
            and keys[index] >> 32 != keys[index + 1] >> 32
            and min_leaf <= n_left <= n_rows - min_leaf
        ):
            best_purity = purity
            best_index = index
    return best_purity, best_index


@compile_helper
def _compute_purity(class_sums: Array, n_classes: int, criterion: int) -> float:
    """Return the majority class's weight for `MISCLASSIFICATION`, and otherwise -entropy times the total weight."""
    total_weight = purity = 0.0
    for class_index in range(n_classes):
        weight = class_sums[class_index]
        total_weight += weight
        if criterion == MISCLASSIFICATION:
            purity = max(purity, weight)
        else:
            purity += weight * math.log(max(weight, 1e-300))
    if criterion == MISCLASSIFICATION:
        return purity
    return purity - total_weight * math.log(max(total_weight, 1e-300))
