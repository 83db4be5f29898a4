"""Fixed-length integer vectors for Numba, which LLVM turns into any CPU's own SIMD instructions.

Here a whole block is one value. This rests on Numba's and LLVM's internals, so it is only for the
kernels that plain loops cannot match, each of which says by how much. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.extending import intrinsic, lower_builtin, register_model, type_callable

from lbp_torch.ops.kernels.cpu.jit import inlined

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.vector = ir.VectorType(ir.IntType(dtype.bitwidth), count)
        super().__init__(f"{count} x {dtype}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)  # type: ignore[no-untyped-call]


def tile_reader(rows: int, columns: int) -> Any:
    """Make ``read(array, at, pitch)``, which loads a tile from a dense array's flat place ``at``.

    ``rows`` is a power of two.
    """

    @intrinsic
    def read(typing: Any, array: Any, at: Any, pitch: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            row, parts, place = Lanes(array.dtype, columns), [], values[1]
            for _ in range(rows):
                pointer = _pointer(context, builder, array, values[0], place, row)
                parts.append(builder.load(pointer, align=1))
                place = builder.add(place, values[2])
            while len(parts) > 1:
                both = _indices(list(range(2 * parts[0].type.count)))
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [builder.shuffle_vector(first, second, both) for first, second in pairs]
            return parts[0]

        return Lanes(array.dtype, rows * columns)(array, types.intp, types.intp), emit

    return read


def _write(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, array, values[0], values[1], lanes)
        builder.store(values[2], pointer, align=1)

    return (types.void(array, types.intp, lanes), emit) if lanes.dtype == array.dtype else None


def _widener(dtype: Any) -> Any:
    @intrinsic
    def widen(typing: Any, lanes: Any) -> Any:
        wide = Lanes(dtype, lanes.count)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return (builder.sext if lanes.dtype.signed else builder.zext)(values[0], wide.vector)

        return wide(lanes), emit

    return widen


def _total(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.add", lanes.vector.element, *values)

    return lanes.dtype(lanes), emit


def _count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


count_bits: Any = intrinsic(_count_bits)
write: Any = intrinsic(_write)
to_int16, to_int32 = _widener(types.int16), _widener(types.int32)
total: Any = intrinsic(_total)
"""The sum wraps round in the lanes' own type."""


def _define(function: Any, emit: Callable[[Any, Any, Any, bool], Any]) -> None:
    """Apply ``function`` lane by lane to two like vectors, or to a vector and a whole number."""

    @type_callable(function)
    def typing(context: Any) -> Any:
        def result(first: Any, second: Any) -> Any:
            fits = first == second or isinstance(second, types.Integer)
            return first if isinstance(first, Lanes) and fits else None

        return result

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (lanes, other), (first, second) = signature.args, values
        if other != lanes:
            number = context.cast(builder, second, other, lanes.dtype)
            one = builder.insert_element(lanes.vector(None), number, _INDEX(0))
            second = builder.shuffle_vector(one, one, _indices([0] * lanes.count))
        return emit(builder, first, second, lanes.dtype.signed)

    for second in (Lanes, types.Integer):
        lower_builtin(function, Lanes, second)(lowering)


def _comparison(sign: str) -> Callable[[Any, Any, Any, bool], Any]:
    def emit(builder: Any, first: Any, second: Any, signed: bool) -> Any:
        compare = builder.icmp_signed if signed else builder.icmp_unsigned
        return builder.zext(compare(sign, first, second), first.type)

    return emit


def _extreme(name: str) -> Callable[[Any, Any, Any, bool], Any]:
    return lambda builder, a, b, signed: _call(
        builder, ("s" if signed else "u") + name, a.type, a, b
    )


_define(operator.add, lambda builder, a, b, _: builder.add(a, b))
_define(operator.sub, lambda builder, a, b, _: builder.sub(a, b))
_define(operator.mul, lambda builder, a, b, _: builder.mul(a, b))
_define(operator.eq, _comparison("=="))
_define(operator.ge, _comparison(">="))
_define(np.minimum, _extreme("min"))
_define(np.maximum, _extreme("max"))


def _magnitude(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "abs", lanes.vector, values[0], cgutils.false_bit)

    return lanes(lanes), emit


magnitude: Any = intrinsic(_magnitude)


@inlined
def distance(first: Any, second: Any) -> Any:
    """Sum the absolute differences of bytes. In this form it becomes one instruction."""
    return total(to_int32(np.maximum(first, second) - np.minimum(first, second)))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    vector = values[0].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [value.type for value in values]),
        f"llvm.{name}.v{vector.count}{vector.element}",
    )
    return builder.call(function, values)


def _pointer(context: Any, builder: Any, array: Any, value: Any, at: Any, lanes: Lanes) -> Any:
    assert array.layout == "C"
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(data, [at]), lanes.vector.as_pointer())


def _indices(numbers: list[int]) -> Any:
    return ir.VectorType(_INDEX, len(numbers))(numbers)
