"""Checks of one array's dtype, shape and range. Each raises ValueError with the array's `name`."""

from typing import Any

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse

type Shape = tuple[int | None, ...]  # None matches any length

_NUMERIC_TYPE_CODES = "?fd" + np.typecodes["AllInteger"]


def check_array(name: str, array: Any, shape: Shape) -> None:
    """Check that `array` is a dense numeric array of `shape`."""
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name} is not an array")
    if array.dtype.char not in _NUMERIC_TYPE_CODES or not array.dtype.isnative:
        raise ValueError(f"{name} has unsupported dtype {array.dtype}")
    _check_shape(name, array, shape)


def check_optional_array(name: str, array: Any, shape: Shape) -> None:
    """Check that `array` is None, or a dense numeric array of `shape`."""
    if array is not None:
        check_array(name, array, shape)


def check_matrix(name: str, matrix: Matrix, shape: Shape) -> None:
    """Check that `matrix`, which is dense or sparse, has `shape`."""
    if is_sparse(matrix):
        _check_shape(name, matrix, shape)
    else:
        check_array(name, matrix, shape)


def check_indices(name: str, indices: Any, shape: Shape, stop: int | None, start: int = 0) -> None:
    """Check that `indices` has `shape`, and holds integers from `start` up to but excluding `stop`."""
    check_array(name, indices, shape)
    if indices.dtype.kind not in "iu":
        raise ValueError(f"{name} has dtype {indices.dtype}, but must hold integers")
    if indices.size and indices.min() < start:
        raise ValueError(f"{name} holds {indices.min()}, but the minimum is {start}")
    if indices.size and stop is not None and indices.max() >= stop:
        raise ValueError(f"{name} holds {indices.max()}, but the maximum is {stop - 1}")


def check_counts(name: str, counts: Any, shape: Shape) -> None:
    """Check that `counts`, which may be weighted, has `shape` and no negative element."""
    check_array(name, counts, shape)
    if (counts < 0).any():
        raise ValueError(f"{name} holds {counts.min()}, but the minimum is 0")


def check_bytes(name: str, content: Any) -> None:
    """Check that `content` is a vector of bytes."""
    check_array(name, content, (None,))
    if content.dtype != np.uint8:
        raise ValueError(f"{name} has dtype {content.dtype}, but must hold bytes")


def check_sorted(name: str, array: Any) -> None:
    """Check that `array` is a vector in ascending order."""
    check_array(name, array, (None,))
    if (array[1:] < array[:-1]).any():
        raise ValueError(f"{name} is not sorted")


def check_csr(values: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> None:
    """Check the arrays of a CSR matrix of `shape`. SciPy's constructor casts them, and checks only their lengths."""
    check_array("sparse values", values, (None,))
    check_indices("sparse indices", indices, values.shape, shape[1])
    check_indices("sparse indptr", indptr, (shape[0] + 1,), len(values) + 1)
    check_sorted("sparse indptr", indptr)
    if indptr[0] != 0 or indptr[-1] != len(values):
        raise ValueError(f"sparse indptr does not span the {len(values)} values")


def _check_shape(name: str, matrix: Matrix, shape: Shape) -> None:
    """Check that `matrix` has `shape`, in which None matches any length."""
    lengths = zip(matrix.shape, shape, strict=False)
    if matrix.ndim != len(shape) or any(expected not in (None, actual) for actual, expected in lengths):
        raise ValueError(f"{name} has shape {matrix.shape}, but {shape} is expected".replace("None", "any"))
