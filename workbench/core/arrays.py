"""Operations on arrays and on dense or sparse matrices, hashing, and grouping."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

type Array = NDArray[Any]
type Matrix = Any  # a two-dimensional NumPy array or a SciPy csr_array; SciPy has no type annotations

_HSTACK_BATCH_SIZE = 5_000
_MEDIAN_SAMPLE_SIZE = 64
_MAX_COLUMN_MAJOR_COLUMNS = 32


def is_sparse(value: object) -> bool:
    """Return whether `value` is a SciPy sparse matrix, without the slow import of `scipy.sparse`."""
    return hasattr(type(value), "tocsr")


def to_dense(matrix: Matrix) -> Array:
    """Return `matrix` as a NumPy array."""
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def to_csr(matrix: Matrix) -> Matrix:
    """Return `matrix` as a csr_array with the 32-bit indices that scikit-learn and the Numba kernels require."""
    if isinstance(matrix, np.ndarray):  # SciPy converts through COO format, which is several times slower
        nonzero_mask = matrix != 0
        indices = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)[nonzero_mask]
        indptr = np.append(0, nonzero_mask.sum(axis=1).cumsum()).astype(np.int32)
        matrix = scipy.sparse.csr_array((matrix[nonzero_mask], indices, indptr), matrix.shape)
    result = scipy.sparse.csr_array(matrix)
    result.indices, result.indptr = scipy.sparse.safely_cast_index_arrays(result, np.int32)
    return result


def hstack(blocks: list[Matrix]) -> Matrix:
    """Concatenate the columns of `blocks`. The result is sparse if any block is."""
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.hstack(blocks)
    blocks = [scipy.sparse.csr_array(block) for block in blocks]
    # SciPy's `hstack` copies its input twice, so it is applied to batches of rows.
    block_batches = zip(*(iter_row_batches(block, _HSTACK_BATCH_SIZE) for block in blocks), strict=True)
    batches = (scipy.sparse.hstack(batch, format="csr") for batch in block_batches)
    nnz = sum(block.nnz for block in blocks)
    n_columns = sum(block.shape[1] for block in blocks)
    return vstack_batches(batches, nnz, n_columns, blocks[0].dtype)


def vstack_batches(batches: Iterable[Matrix], max_nnz: int, n_columns: int, dtype: type) -> Matrix:
    """Concatenate the rows of the sparse `batches`, which have at most `max_nnz` stored elements in total.

    Unlike SciPy's `vstack`, this keeps only one batch in memory besides the result. `dtype` is promoted if a batch
    requires it.
    """
    data: Array = np.empty(max_nnz, dtype)
    indices = np.empty(max_nnz, np.int32)
    indptr_chunks = [np.zeros(1, np.int64)]
    nnz = 0
    for batch in batches:
        data = data.astype(np.result_type(data, batch.data), copy=False)
        data[nnz : nnz + batch.nnz] = batch.data
        indices[nnz : nnz + batch.nnz] = batch.indices
        indptr_chunks.append(nnz + batch.indptr[1:].astype(np.int64))
        nnz += batch.nnz
    indptr = np.concatenate(indptr_chunks).astype(np.int32)
    return scipy.sparse.csr_array((data[:nnz], indices[:nnz], indptr), shape=(len(indptr) - 1, n_columns))


def replace_sparse_data(matrix: Matrix, data: Array) -> Matrix:
    """Return a csr_array with the sparsity pattern of `matrix` and the stored values `data`."""
    return scipy.sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def square_elements(matrix: Matrix) -> Matrix:
    """Return the elementwise square of `matrix`."""
    return replace_sparse_data(matrix, matrix.data**2) if is_sparse(matrix) else matrix**2


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
    """Return `matrix` with each row multiplied by its element of `factors`."""
    if is_sparse(matrix):
        return replace_sparse_data(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))
    return matrix * factors[:, None]


def slice_rows(matrix: Matrix, row_slice: slice) -> Matrix:
    """Return a view of the consecutive rows `row_slice` of `matrix`. SciPy's own slicing would copy them."""
    if not is_sparse(matrix):
        return matrix[row_slice]
    indptr = matrix.indptr[row_slice.start : row_slice.stop + 1]
    data_slice = slice(indptr[0], indptr[-1])
    view = scipy.sparse.csr_array((len(indptr) - 1, matrix.shape[1]), dtype=matrix.dtype)
    view.data = matrix.data[data_slice]
    view.indices = matrix.indices[data_slice]
    view.indptr = indptr - indptr[0]
    return view


def iter_row_batches(matrix: Matrix, batch_size: int = 20_000) -> Iterator[Matrix]:
    """Yield views of `batch_size` consecutive rows of `matrix`, to limit the size of temporary arrays."""
    for start in range(0, max(matrix.shape[0], 1), batch_size):
        yield slice_rows(matrix, slice(start, start + batch_size))


def compute_squared_norms(matrix: Matrix) -> Array:
    """Return the squared L2 norm of each row of `matrix`."""
    if is_sparse(matrix):
        return np.concatenate([square_elements(batch).sum(axis=1) for batch in iter_row_batches(matrix)])
    return np.asarray(np.einsum("ij,ij->i", matrix, matrix))


def estimate_median_point(X: Array) -> Array:
    """Return the column medians of evenly spaced rows of `X`, as a center that is robust to outliers."""
    step = len(X) // _MEDIAN_SAMPLE_SIZE + 1
    return np.asarray(np.median(X[::step], axis=0))


def compute_mean_nonzeros(matrix: Matrix) -> float:
    """Return the mean number of non-zero elements per row of `matrix`."""
    values = matrix.data if is_sparse(matrix) else matrix
    return float(np.count_nonzero(values) / matrix.shape[0])


def normalize_rows(matrix: Matrix) -> Matrix:
    """Return `matrix` with each non-zero row scaled to unit L2 norm."""
    norms = np.sqrt(compute_squared_norms(matrix))
    return scale_rows(matrix, 1 / np.where(norms > 0, norms, 1))


def to_column_major(scores: Array) -> Array:
    """Return `scores` in Fortran order if it has few columns. NumPy sums short contiguous rows many times slower."""
    return np.asfortranarray(scores) if scores.shape[1] <= _MAX_COLUMN_MAJOR_COLUMNS else scores


def log_softmax(scores: Array) -> Array:
    """Return the log probabilities for `scores`, of shape (n_samples, n_classes).

    If a row's maximum is infinite, the classes that attain it have equal probability.
    """
    scores = to_column_major(scores)
    row_maxima = scores.max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        shifted_scores = scores - row_maxima
    if not np.isfinite(row_maxima).all():
        shifted_scores = np.where(scores == row_maxima, 0.0, shifted_scores)
    shifted_scores -= np.log(np.exp(shifted_scores).sum(axis=1, keepdims=True))
    return np.asarray(shifted_scores)


def safe_log(values: Array) -> Array:
    """Return the natural logarithm of `values`, with -inf and no warning for 0."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def logit(probabilities: Array) -> Array:
    """Return the log odds of `probabilities`, which are infinite at 0 and 1."""
    return np.asarray(safe_log(probabilities) - safe_log(1 - probabilities))


def hash_rows(X: Array) -> Array:
    """Return a 64-bit hash of all the bits of each row of `X`. This is much faster than `compute_digest`."""
    bits = np.ascontiguousarray(X, float).view(np.uint32)
    multipliers = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
    return np.asarray(np.einsum("ij,j->i", bits, multipliers))


def compute_digest(*values: object) -> str:
    """Return a hex digest of `values`: arrays, sparse matrices, bytes, or objects that their `repr` identifies."""
    hasher = hashlib.sha256()
    for value in values:
        if is_sparse(value):
            matrix: Matrix = value
            value = compute_digest(matrix.shape, matrix.data, matrix.indices, matrix.indptr)
        if isinstance(value, np.ndarray):
            hasher.update(repr((value.shape, value.dtype.str)).encode())
            hasher.update(np.ascontiguousarray(value).data)
        elif isinstance(value, bytes):
            hasher.update(value)
        else:
            hasher.update(repr(value).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:32]


def group_by[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return `items` grouped by `key`, in order of first occurrence."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
