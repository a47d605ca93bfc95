"""Tools for kernels that parse bytes: wide, unaligned loads, which plain numba cannot express.

Like indexing, they check their bounds only when NUMBA_BOUNDSCHECK is set.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import intrinsic, load_as, splat
from gwsieve.kernels.lanes import trailing_zeros as trailing_zeros

WIDTH = 32  # The widest load. Buffers have this many spare bytes after their last record.

# For steps that allocate nothing. Counting references to their arrays would triple their time.
step = kernel(forceinline=True, _nrt=False)


def _load(context: Any, builder: Any, signature: Any, args: Any, kind: Any, width: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for index in (args[1], builder.add(args[1], cgutils.intp_t(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return load_as(context, builder, signature, args, kind)


def _loader(number: Any) -> Any:
    @intrinsic
    def load(typing_context: Any, data: Any, at: Any) -> tuple[Any, Callable]:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = context.get_value_type(number)
            return _load(context, builder, signature, args, kind, number.bitwidth // 8)

        return number(data, types.intp), generate

    return load


int8_at, int16_at, int32_at, int64_at, float32_at = map(
    _loader, (types.int8, types.int16, types.int32, types.int64, types.float32)
)


@intrinsic
def matches(typing_context: Any, data: Any, at: Any, byte: Any) -> tuple[Any, Callable]:
    """A mask whose bit `k` is set where ``data[at + k] == byte``, for `k` below WIDTH."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), WIDTH)
        loaded = _load(context, builder, signature, args, vector, WIDTH)
        equal = builder.icmp_unsigned("==", loaded, splat(builder, args[2], WIDTH))
        return builder.zext(builder.bitcast(equal, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(data, types.intp, types.uint8), generate
