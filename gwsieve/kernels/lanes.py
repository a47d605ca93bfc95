"""Rows of float32 that stay in vector registers, and the bit operations that numba lacks.

Plain numba loops keep a short accumulator in memory. These intrinsics use LLVM's vector types
instead, which compile for any instruction set. A row's width is part of its array's dtype.
The functions on *shorts* take a row of one vector, or of half of one, as 16-bit integers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

# Callers leave out an intrinsic's first argument, which numba's own annotations do not show.
intrinsic: Callable[[Callable], Callable[..., Any]] = extending.intrinsic

LANES = 16  # One 64-byte cache line.
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def zero_rows(shape: tuple[int, ...], width: int) -> np.ndarray:
    """Make an array of cache-aligned rows of `width` float32 values."""
    dtype = np.dtype(f"S{4 * width}")  # Unlike a record's, this type's name shows its width.
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def row_values(rows: np.ndarray) -> np.ndarray:
    """A float32 view of rows, with their values along a new last axis."""
    return rows[..., None].view(np.float32)


class _Row(types.Type):
    def __init__(self, n_bytes: int) -> None:
        self.vector = ir.VectorType(ir.FloatType(), min(n_bytes // 4, LANES))
        self.n_vectors = n_bytes // 4 // self.vector.count
        super().__init__(f"Row({n_bytes})")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.ArrayType(row.vector, row.n_vectors))


def _row_of(rows: Any) -> _Row:
    return _Row(rows.dtype.count)


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of ``args[0].flat[args[1]]``."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def load_as(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    """The value of LLVM's type `kind` that starts at ``args[0].flat[args[1]]``, however aligned."""
    at = builder.bitcast(_element(context, builder, signature, args), kind.as_pointer())
    return builder.load(at, align=1)


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list:
    row = _row_of(signature.args[0])
    first = builder.bitcast(_element(context, builder, signature, args), row.vector.as_pointer())
    return [builder.gep(first, [cgutils.intp_t(index)]) for index in range(row.n_vectors)]


def splat(builder: Any, value: Any, width: int) -> Any:
    vector = ir.VectorType(value.type, width)(ir.Undefined)
    vector = builder.insert_element(vector, value, cgutils.int32_t(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, width)(None))


@intrinsic
def zero_like(typing_context: Any, rows: Any) -> tuple[Any, Callable]:
    row = _row_of(rows)
    return row(rows), lambda context, *_: context.get_constant_null(row)


@intrinsic
def load(typing_context: Any, rows: Any, index: Any) -> tuple[Any, Callable]:
    """``rows[index]``, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return _row_of(rows)(rows, index), generate


@intrinsic
def store(typing_context: Any, rows: Any, index: Any, row: Any) -> tuple[Any, Callable]:
    """``rows[index] = row``, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, signature, args)
        for at, vector in zip(addresses, cgutils.unpack_tuple(builder, args[2]), strict=True):
            builder.store(vector, at, align=4)

    return types.void(rows, index, row), generate


def _lane_by_lane(operation: str) -> Callable:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, row) for row in args), strict=True)
        return cgutils.pack_array(builder, [getattr(builder, operation)(a, b) for a, b in pairs])

    return generate


@intrinsic
def add(typing_context: Any, left: Any, right: Any) -> tuple[Any, Callable]:
    return left(left, right), _lane_by_lane("fadd")


@intrinsic
def multiply(typing_context: Any, left: Any, right: Any) -> tuple[Any, Callable]:
    return left(left, right), _lane_by_lane("fmul")


@intrinsic
def dot(typing_context: Any, left: Any, right: Any) -> tuple[Any, Callable]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        single, products = ir.FloatType(), _lane_by_lane("fmul")(context, builder, signature, args)
        kind = ir.FunctionType(single, [single, _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        function, total = cgutils.get_or_insert_function(builder.module, kind, name), single(-0.0)
        for vector in cgutils.unpack_tuple(builder, products):
            total = builder.call(function, [total, vector], fastmath=["reassoc"])
        return total

    return types.float32(left, right), generate


@intrinsic
def add_scaled(typing_context: Any, total: Any, scale: Any, row: Any) -> tuple[Any, Callable]:
    """``total + scale * row``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scales = splat(builder, args[1], LANES)
        fused = ["contract"]
        pairs = zip(*(cgutils.unpack_tuple(builder, row) for row in args[::2]), strict=True)
        sums = [
            builder.fadd(a, builder.fmul(scales, b, flags=fused), flags=fused) for a, b in pairs
        ]
        return cgutils.pack_array(builder, sums)

    return total(total, types.float32, row), generate


@intrinsic
def accumulate(typing_context: Any, totals: Any, start: Any, row: Any) -> tuple[Any, Callable]:
    """Add a row to a flat float64 array from `start` on, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        wide = ir.VectorType(ir.DoubleType(), LANES)
        first = builder.bitcast(_element(context, builder, signature, args), wide.as_pointer())
        for index, vector in enumerate(cgutils.unpack_tuple(builder, args[2])):
            at = builder.gep(first, [cgutils.intp_t(index)])
            total = builder.fadd(builder.load(at, align=8), builder.fpext(vector, wide))
            builder.store(total, at, align=8)

    return types.void(totals, start, row), generate


def _as_shorts(builder: Any, row: Any) -> Any:
    vector = builder.extract_value(row, 0)
    return builder.bitcast(vector, ir.VectorType(ir.IntType(16), 2 * vector.type.count))


def _as_row(builder: Any, integers: Any) -> Any:
    n_floats = integers.type.count * integers.type.element.width // 32
    floats = builder.bitcast(integers, ir.VectorType(ir.FloatType(), n_floats))
    return cgutils.pack_array(builder, [floats])


@intrinsic
def to_shorts(typing_context: Any, even: Any, odd: Any, scale: Any) -> tuple[Any, Callable]:
    """Interleave two single vectors, times `scale`, as 16-bit integers in the room of one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, scales = ir.VectorType(cgutils.int32_t, LANES), splat(builder, args[2], LANES)
        low, high = (
            builder.fptosi(builder.fmul(builder.extract_value(row, 0), scales), whole)
            for row in args[:2]
        )
        joined = builder.or_(builder.and_(low, whole(0xFFFF)), builder.shl(high, whole(16)))
        return _as_row(builder, joined)

    return even(even, odd, types.float32), generate


@intrinsic
def add_shorts(typing_context: Any, left: Any, right: Any) -> tuple[Any, Callable]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_row(builder, builder.add(*(_as_shorts(builder, row) for row in args)))

    return left(left, right), generate


@intrinsic
def add_pairs(typing_context: Any, total: Any, left: Any, right: Any) -> tuple[Any, Callable]:
    """To each 32-bit integer of `total`, add the dot product of two pairs of shorts."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = builder.extract_value(args[0], 0)
        whole = ir.VectorType(cgutils.int32_t, count := total.type.count)
        wide = ir.VectorType(cgutils.int32_t, 2 * count)
        products = builder.mul(*(builder.sext(_as_shorts(builder, row), wide) for row in args[1:]))
        even, odd = (
            builder.shuffle_vector(products, products, whole(list(range(first, 2 * count, 2))))
            for first in (0, 1)
        )
        return _as_row(builder, builder.add(builder.bitcast(total, whole), builder.add(even, odd)))

    return total(total, left, right), generate


@intrinsic
def from_shorts(typing_context: Any, shorts: Any) -> tuple[Any, Callable]:
    """The even and the odd integers, as vectors of floats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.VectorType(cgutils.int32_t, LANES)
        joined = builder.bitcast(_as_shorts(builder, args[0]), whole)
        halves = (
            builder.ashr(half, whole(16)) for half in (builder.shl(joined, whole(16)), joined)
        )
        rows = [cgutils.pack_array(builder, [builder.sitofp(half, _VECTOR)]) for half in halves]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(shorts, 2)(shorts), generate


@intrinsic
def read_word(typing_context: Any, data: Any, offset: Any) -> tuple[Any, Callable]:
    """The 64-bit word at any byte offset of a uint8 array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return load_as(context, builder, signature, args, ir.IntType(64))

    return types.uint64(data, types.intp), generate


@intrinsic
def prefetch(typing_context: Any, data: Any, offset: Any) -> tuple[Any, Callable]:
    """Ask for a byte's cache line. An offset past the array's end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = _element(context, builder, signature, args)
        i32 = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [at.type, i32, i32, i32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [at, i32(0), i32(3), i32(1)])

    return types.void(data, types.intp), generate


@intrinsic
def bits_above(typing_context: Any, values: Any, start: Any, limit: Any) -> tuple[Any, Callable]:
    """A bit for each of 64 float32 values from `start` on: is it above `limit`, or NaN?"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = load_as(context, builder, signature, args, ir.VectorType(ir.FloatType(), 64))
        above = builder.fcmp_unordered(">", loaded, splat(builder, args[2], 64))
        return builder.bitcast(above, ir.IntType(64))

    return types.uint64(values, start, types.float32), generate


@intrinsic
def count_ones(typing_context: Any, word: Any) -> tuple[Any, Callable]:
    return types.intp(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> tuple[Any, Callable]:
    """The place of the lowest set bit of a word; 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.intp(types.uint64), generate
