"""Machine operations that Numba does not offer, as portable LLVM. Only kernels can call them."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from adjudge_models.numerics.compiled import REORDERING

F = TypeVar("F", bound=Callable[..., Any])
Pointer = Any
"""An address that is indexed like an array, without the test for a negative index."""

LANES = 8
MASK_BYTES = 128

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_BARE = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_MASKS = ir.VectorType(_INT64, MASK_BYTES // 8)


def routine(function: F) -> F:
    """A part of a kernel that allocates nothing, and so need not count references to arrays.

    Those counts are atomic, and would cost more than the work in a small node.
    """
    return cast(F, numba.njit(error_model="numpy", **_BARE)(function))


def reordering_routine(function: F) -> F:
    """A routine whose sums may be reordered, so that they vectorise."""
    return cast(F, numba.njit(error_model="numpy", fastmath=REORDERING, **_BARE)(function))


def template(function: F) -> F:
    """A routine that is compiled into each caller, and so profits from a constant argument."""
    return cast(F, numba.njit(error_model="numpy", forceinline=True, **_BARE)(function))


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for kernels, which returns type `result`."""

    def define(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                value = emit(builder, *cgutils.unpack_tuple(builder, values[0]))
                return context.get_dummy_value() if value is None else value

            return result(types.StarArgTuple.from_types(arguments)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return extending.intrinsic(typed)

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _address(_: Any, source: Any, offset: Any) -> Any:
    """A pointer to the item `offset` places into a contiguous array, or past another pointer."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = values[0]
        if isinstance(source, types.Array):
            start = context.make_array(source)(context, builder, start).data
        return builder.gep(start, [values[1]])

    return types.CPointer(source.dtype)(source, types.int64), generate


at: Any = extending.intrinsic(_address)


@_operation(types.void)
def prefetch(builder: Any, pointer: Any) -> None:
    address = builder.bitcast(pointer, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


@_operation(types.int32)
def float_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _INT32)


@_operation(types.float32)
def bits_float(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.FloatType())


@_operation(types.int64)
def trailing_ones(builder: Any, bits: Any) -> Any:
    return builder.cttz(builder.not_(builder.zext(bits, _INT64)), cgutils.true_bit)


@_operation(types.int64)
def acquire(builder: Any, pointer: Any) -> Any:
    """Read a counter, and see all that its writer did before `release`."""
    return builder.load_atomic(pointer, "acquire", 8)


@_operation(types.void)
def release(builder: Any, pointer: Any, value: Any) -> None:
    builder.store_atomic(value, pointer, "release", 8)


@_operation(types.void)
def nap(builder: Any) -> None:
    _call(builder, "usleep", _INT32, _INT32(20))


@_operation(types.void)
def unite_masks(builder: Any, table: Any, rows: Any, places: Any, count: Any, out: Any) -> None:
    """OR together rows `rows[places[i]]` of a table that is MASK_BYTES wide."""
    table, out = (builder.bitcast(pointer, _MASKS.as_pointer()) for pointer in (table, out))
    union = cgutils.alloca_once_value(builder, _MASKS(None))
    with cgutils.for_range(builder, count) as loop:
        row = builder.load(builder.gep(rows, [builder.load(builder.gep(places, [loop.index]))]))
        masks = builder.load(builder.gep(table, [row]), align=1)
        builder.store(builder.or_(builder.load(union), masks), union)
    builder.store(builder.load(union), out, align=1)


# A vector of LANES doubles, which adds, subtracts and multiplies lane by lane.
_LanesType = type("LanesType", (types.Type,), {})
_lanes = _LanesType("lanes")
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _DOUBLES)
)


@_operation(_lanes)
def load_lanes(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(
        builder.gep(builder.bitcast(pointer, _DOUBLES.as_pointer()), [index]), align=8
    )


@_operation(types.void)
def store_lanes(builder: Any, pointer: Any, index: Any, lanes: Any) -> None:
    place = builder.gep(builder.bitcast(pointer, _DOUBLES.as_pointer()), [index])
    builder.store(lanes, place, align=8)


@_operation(_lanes)
def spread(builder: Any, value: Any) -> Any:
    """One double in every lane."""
    first = builder.insert_element(_DOUBLES(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


@_operation(_lanes)
def fused(builder: Any, first: Any, second: Any, added: Any) -> Any:
    """first * second + added"""
    return _call(builder, f"llvm.fmuladd.v{LANES}f64", _DOUBLES, first, second, added)


@_operation(_lanes)
def above(builder: Any, first: Any, second: Any) -> Any:
    """1 in each lane where the first is larger, and otherwise 0."""
    return builder.uitofp(builder.fcmp_ordered(">", first, second), _DOUBLES)


def _define_arithmetic(symbol: Any, instruction: str) -> None:
    extending.type_callable(symbol)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    extending.lower_builtin(symbol, _LanesType, _LanesType)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values)
    )


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
