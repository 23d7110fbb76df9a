"""Numba decorators with a disk cache, and kernels over sparse rows. Kernels release the GIL."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import psutil
from numba import jit
from numba.core import event

from workbench import core
from workbench.core.arrays import Array, Matrix, compute_digest
from workbench.core.progress import compiling_event
from workbench.core.system.lazy_import import import_library
from workbench.models.solvers.dispatcher import CHECKSUM_SUFFIX, CachingDispatcher
from workbench.models.solvers.simd import SimdFloat, load, store

CsrArrays = tuple[Array, Array, Array]  # data, indices and indptr

# All source files whose code a kernel can inline, since the solvers import only from core.
_SOURCE_PATHS = sorted([*Path(core.__file__).parent.rglob("*.py"), *Path(__file__).parent.rglob("*.py")])
_SOURCE_HASH = compute_digest(*(path.read_bytes() for path in _SOURCE_PATHS))
_JIT_OPTIONS = {"nopython": True, "nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """A listener that sets `compiling_event` while Numba compiles."""

    def on_start(self, _: object) -> None:
        compiling_event.set()

    def on_end(self, _: object) -> None:
        compiling_event.clear()


import_library("numba.np.arraymath")  # Numba would import it later, and SciPy's BLAS with it, outside the import lock
event.register("numba:compile", _CompilationListener())


def compile_helper[F: Callable[..., Any]](function: F) -> F:
    """JIT-compile a `function` that only kernels call. Omitting the Python wrapper halves its compile time."""
    return jit(function, no_cpython_wrapper=True, **_JIT_OPTIONS)  # type: ignore[no-any-return]


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """JIT-compile `function`, with a disk cache that any change to the source files invalidates.

    Numba checks only the function's own file, but keys its cache by name, so the source hash is appended to the name.
    """
    function.__qualname__ += f"_{_SOURCE_HASH}"
    if not _has_source_changed_since_launch():
        with suppress(RuntimeError):  # without a writable cache directory, each process compiles its own kernels
            dispatcher = CachingDispatcher(function, _JIT_OPTIONS)
            _delete_stale_cache_files(dispatcher.cache_directory)
            return cast(F, dispatcher)
    return jit(function, **_JIT_OPTIONS)  # type: ignore[no-any-return]


def _has_source_changed_since_launch() -> bool:
    """Return whether a source file is newer than this process, whose modules may then not match `_SOURCE_HASH`."""
    with suppress(FileNotFoundError):
        return max(path.stat().st_mtime for path in _SOURCE_PATHS) > psutil.Process().create_time()
    return True


@cache
def _delete_stale_cache_files(cache_directory: Path) -> None:
    """Delete the files of other source hashes. Numba gives each source directory its own `cache_directory`."""
    for path in (*cache_directory.glob("*.nb[ic]"), *cache_directory.glob(f"*{CHECKSUM_SUFFIX}")):
        if _SOURCE_HASH not in path.name:
            with suppress(OSError):
                path.unlink()


def get_csr_arrays(matrix: Matrix) -> CsrArrays:
    """Return the arrays of a CSR `matrix`. Its indices are viewed as unsigned, so Numba omits the wraparound check."""
    return matrix.data, matrix.indices.view(np.uint32), matrix.indptr.view(np.uint32)


@compile_helper
def dot_row(X: CsrArrays, row: int, vector: Array) -> SimdFloat:
    """Return `X[row] @ vector`."""
    data, indices, indptr = X
    total = 0.0
    for entry in range(indptr[row], indptr[row + 1]):
        total += data[entry] * load(vector, indices[entry])
    return total


@compile_helper
def add_row(X: CsrArrays, row: int, factor: SimdFloat, vector: Array) -> None:
    """Add `factor * X[row]` to `vector` in place."""
    data, indices, indptr = X
    for entry in range(indptr[row], indptr[row + 1]):
        store(vector, indices[entry], load(vector, indices[entry]) + factor * data[entry])


@compile_kernel
def add_rows(X: CsrArrays, row_indices: Array, factors: Array, vector: Array) -> None:
    """Add `factors @ X[row_indices]` to `vector` in place."""
    for index in range(len(row_indices)):
        add_row(X, row_indices[index], factors[index], vector)


@compile_kernel
def compute_row_products(X: CsrArrays, row_indices: Array, coef: Array, scratch: Array, products: Array) -> None:
    """Write the Gram matrix of `X[row_indices]` into `products[:-1]`, and their products with `coef` into its last row.

    `scratch` must be zeros of the length of `coef`, and is zeros again on return.
    """
    for first in range(len(row_indices)):
        add_row(X, row_indices[first], 1.0, scratch)
        for second in range(first + 1):
            products[first, second] = products[second, first] = dot_row(X, row_indices[second], scratch)
        add_row(X, row_indices[first], -1.0, scratch)
        products[-1, first] = dot_row(X, row_indices[first], coef)


@compile_helper
def compute_squared_norm(vector: Array) -> SimdFloat:
    total = 0.0
    for index in range(len(vector)):
        total += load(vector, index) * load(vector, index)
    return total


@compile_kernel
def add_gram_product(X: CsrArrays, row_indices: Array, weights: Array, vector: Array, result: Array) -> None:
    """Add the sum over `row_indices` of weight · x xᵀ · `vector` to `result`, reading each row x once."""
    for row in row_indices:
        add_row(X, row, weights[row] * dot_row(X, row, vector), result)


@compile_helper
def update_top_k(
    products: Array, offsets: Array, start: int, tolerance: float, top_scores: Array, top_indices: Array
) -> None:
    """Merge the scores `products + offsets`, of rows numbered from `start`, into the descending `top_scores`.

    Scores within `tolerance` are tied, and the lower index wins.
    """
    cutoff = top_scores[-1] + tolerance
    n_candidates = 0
    for row in range(len(products)):  # this loop is vectorized, and usually lets the next one be skipped
        n_candidates += products[row] + offsets[row] > cutoff
    for row in range(len(products) if n_candidates else 0):
        score = products[row] + offsets[row]
        if score > cutoff:
            position = len(top_indices) - 1
            while position and score > top_scores[position - 1] + tolerance:
                top_scores[position] = top_scores[position - 1]
                top_indices[position] = top_indices[position - 1]
                position -= 1
            top_scores[position] = score
            top_indices[position] = start + row
            cutoff = top_scores[-1] + tolerance


@compile_kernel
def find_nearest_dense(
    products: Array, offsets: Array, start: int, tolerance: float, top_scores: Array, top_indices: Array
) -> None:
    """Apply `update_top_k` to each query's row of `products`, which has shape (n_queries, n_rows)."""
    for query in range(len(products)):
        update_top_k(products[query], offsets, start, tolerance, top_scores[query], top_indices[query])


@compile_kernel
def find_nearest_sparse(
    queries: CsrArrays, postings: CsrArrays, offsets: Array, tolerance: float, top_scores: Array, top_indices: Array
) -> None:
    """Find each query's top rows in the inverted index `postings`, reading only rows that share a feature with it."""
    data, indices, indptr = queries
    for query in range(len(top_indices)):
        products = np.zeros(len(offsets))
        for entry in range(indptr[query], indptr[query + 1]):
            add_row(postings, indices[entry], data[entry], products)
        update_top_k(products, offsets, 0, tolerance, top_scores[query], top_indices[query])


@compile_kernel
def add_leaf_values(
    X: Array, roots: Array, children: Array, split_features: Array, thresholds: Array, values: CsrArrays, sums: Array
) -> None:
    """Add to each row of `sums` the `values` of the leaf that the same row of `X` reaches in each tree."""
    for root in roots:
        for row in range(len(X)):
            node = root
            while children[node, 0] >= 0:
                node = children[node, int(X[row, split_features[node]] > thresholds[node])]
            add_row(values, node, 1.0, sums[row])
