"""Small matrix products, in which a row's result never depends on the rows beside it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from adjudge_models.numerics.intrinsics import Pointer, at, routine

TILE = 16
"""Columns that are summed together. A matrix is padded to a multiple of it."""
_TILE_ROWS = 4
_INDEX = ir.IntType(64)


def _tile(rows: int) -> Any:
    """`multiply` for `rows` by TILE results, which stay in registers until they are whole."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, row_step, depth_step, right, depth, width, start, start_step, out = values
        number = signature.args[0].dtype
        vector = ir.VectorType(context.get_value_type(number), TILE)
        fused = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector, [vector] * 3),
            f"llvm.fmuladd.v{TILE}f{number.bitwidth}",
        )

        def move(pointer: Any, index: Any, step: Any) -> Any:
            return builder.gep(pointer, [builder.mul(index, step)])

        def line(pointer: Any, index: Any, step: Any) -> Any:
            return builder.bitcast(move(pointer, index, step), vector.as_pointer())

        starts = [builder.load(line(start, _INDEX(r), start_step), align=4) for r in range(rows)]
        sums = [cgutils.alloca_once_value(builder, first) for first in starts]
        with cgutils.for_range(builder, depth) as loop:
            factors = builder.load(line(right, loop.index, width), align=4)
            column = move(left, loop.index, depth_step)
            for row, total in enumerate(sums):
                value = builder.load(move(column, _INDEX(row), row_step))
                one = builder.insert_element(vector(None), value, _INDEX(0))
                every = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), TILE)(None))
                builder.store(builder.call(fused, [every, factors, builder.load(total)]), total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), line(out, _INDEX(row), width), align=4)
        return context.get_dummy_value()

    def typed(_: Any, *arguments: Any) -> Any:
        def unpacked(context: Any, builder: Any, _: Any, values: Any) -> Any:
            each = cgutils.unpack_tuple(builder, values[0])
            return generate(context, builder, types.void(*arguments), each)

        return types.void(types.StarArgTuple.from_types(arguments)), unpacked

    return extending.intrinsic(typed)


_several_rows, _one_row = _tile(_TILE_ROWS), _tile(1)


@routine
def multiply(
    left: Pointer,
    steps: tuple[int, int],
    right: Pointer,
    shape: tuple[int, int, int],
    start: Pointer,
    start_step: int | np.int64,
    out: Pointer,
) -> None:
    """out = start + left @ right, for a `shape` of rows, depth and padded width.

    `steps` lead to left's next row and column, so that swapping them transposes it.
    `start_step` leads to start's next row: 0 adds the same biases to every row.
    """
    (rows, depth, width), (down, along), row = shape, steps, 0
    while row < rows:
        several = row + _TILE_ROWS <= rows
        source = at(left, row * down)
        for column in range(0, width, TILE):
            factors, first = at(right, column), at(start, row * start_step + column)
            result = at(out, row * width + column)
            if several:
                _several_rows(source, down, along, factors, depth, width, first, start_step, result)
            else:
                _one_row(source, down, along, factors, depth, width, first, start_step, result)
        row += _TILE_ROWS if several else 1
