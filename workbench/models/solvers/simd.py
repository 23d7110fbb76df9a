"""A SIMD float type for Numba, with which one pass over a matrix serves `SIMD_WIDTH` problems.

Numba does not vectorize such short loops, so this module exposes LLVM's vector types through Numba's extension API.
A lane array has shape (n,) for one problem, or (n, SIMD_WIDTH) for several. A kernel accepts either shape, and gives
bitwise identical results for each problem.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from workbench.core.arrays import Array
from workbench.models.solvers import SIMD_WIDTH

type SimdFloat = Any  # in a kernel: one float, or `SIMD_WIDTH` floats

_CACHE_LINE_BYTES = 64
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), SIMD_WIDTH)


def allocate_aligned(n_rows: int, n_problems: int) -> Array:
    """Return a zeroed lane array whose rows are aligned to cache lines. Unaligned rows are 50% slower to access."""
    if n_problems == 1:
        return np.zeros(n_rows)
    buffer = np.zeros((n_rows + 1) * SIMD_WIDTH)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + n_rows * SIMD_WIDTH].reshape(n_rows, SIMD_WIDTH)


def get_lane_view(lane_array: Array) -> Array:
    """Return a view of `lane_array` with shape (n_lanes, n)."""
    return lane_array.reshape(len(lane_array), -1).T


class _SimdType(types.Type):  # type: ignore[misc]
    """The Numba type of a vector of `SIMD_WIDTH` floats, to which any number converts implicitly."""

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


_SIMD_TYPE = _SimdType("lanes")
register_model(_SimdType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR))


def _broadcast_scalar(context: Any, builder: Any, source_type: Any, _: Any, value: Any) -> Any:
    scalar = context.cast(builder, value, source_type, types.float64)
    index_type = ir.IntType(32)
    vector = builder.insert_element(_LLVM_VECTOR(None), scalar, index_type(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(index_type, SIMD_WIDTH)(None))


def _infer_binary_signature(left: Any, right: Any) -> Any:
    return _SIMD_TYPE(_SIMD_TYPE, _SIMD_TYPE) if _SIMD_TYPE in (left, right) else None


def _register_binary_operation(emit_instruction: Callable[..., Any], *functions: Any) -> None:
    """Implement each of the binary `functions` on SIMD operands as `emit_instruction(builder, left, right)`."""
    for function in functions:
        type_callable(function)(lambda _context: _infer_binary_signature)
        lower_builtin(function, _SIMD_TYPE, _SIMD_TYPE)(
            lambda _context, builder, _signature, operands: emit_instruction(builder, *operands)
        )


lower_cast(types.Number, _SIMD_TYPE)(_broadcast_scalar)
_register_binary_operation(ir.IRBuilder.fadd, operator.add, operator.iadd)
_register_binary_operation(ir.IRBuilder.fsub, operator.sub)
_register_binary_operation(ir.IRBuilder.fmul, operator.mul, operator.imul)
_register_binary_operation(ir.IRBuilder.fdiv, operator.truediv)
_register_binary_operation(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a), min)
_register_binary_operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a), max)
# A comparison gives 1.0 or 0.0 in each lane.
_register_binary_operation(
    lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _LLVM_VECTOR), operator.gt
)


def _get_row_type(array_type: Any) -> Any:
    return _SIMD_TYPE if array_type.ndim == 2 else types.float64


def _emit_row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of row `arguments[1]` of the lane array `arguments[0]`."""
    array_type = signature.args[0]
    assert array_type.layout == "C" and array_type.dtype == types.float64
    data_pointer = context.make_array(array_type)(context, builder, arguments[0]).data
    row_pointer_type = context.get_value_type(_get_row_type(array_type)).as_pointer()
    return builder.gep(builder.bitcast(data_pointer, row_pointer_type), [arguments[1]])


def _define_load(_: Any, array_type: Any, row_type: Any) -> Any:
    """Return the signature and code generator of `load(lane_array, row)`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_row_pointer(context, builder, signature, arguments), align=8)

    return _get_row_type(array_type)(array_type, types.intp), generate_code


def _define_store(_: Any, array_type: Any, row_type: Any, value_type: Any) -> Any:
    """Return the signature and code generator of `store(lane_array, row, value)`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_row_pointer(context, builder, signature, arguments), align=8)

    return types.void(array_type, types.intp, _get_row_type(array_type)), generate_code


def _define_is_any_lane_set(_: Any, value_type: Any) -> Any:
    """Return the signature and code generator of `is_any_lane_set(value)`, which tests for a nonzero lane."""

    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        is_nonzero = builder.fcmp_unordered("!=", arguments[0], _LLVM_VECTOR(None))
        bit_mask = builder.bitcast(is_nonzero, ir.IntType(SIMD_WIDTH))
        return builder.icmp_unsigned("!=", bit_mask, bit_mask.type(0))

    if value_type == _SIMD_TYPE:
        return types.boolean(value_type), generate_code
    return types.boolean(types.boolean), lambda _context, _builder, _signature, arguments: arguments[0]


load: Callable[[Array, int], SimdFloat] = intrinsic(_define_load)
store: Callable[[Array, int, SimdFloat], None] = intrinsic(_define_store)
is_any_lane_set: Callable[[SimdFloat], bool] = intrinsic(_define_is_any_lane_set)
