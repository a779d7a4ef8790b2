"""`tl.dot` and `@`, with the shapes of `np.matmul` and with integers of any width."""

import inspect
import math
from typing import Any

import numpy as np
from triton.language import core, standard

from anytile.frontend import empty, joining, slicing
from anytile.frontend.values import describe, shape_of, unwrap


def _result_shape(a: Any, b: Any) -> list[int]:
    for operand in (a, b):
        if not (empty.is_array(operand) and shape_of(operand)) or operand.dtype.is_ptr() or operand.dtype.is_bool():
            raise TypeError(f"a dot takes tiles of numbers, not {describe(operand)}\nnote: `*` multiplies by a scalar")
    left, right = shape_of(a), shape_of(b)
    problem = f"cannot multiply shapes {tuple(left)} and {tuple(right)}"
    if left[-1] != right[-2:][0]:
        raise ValueError(f"{problem}: their reduction dimensions, {left[-1]} and {right[-2:][0]}, must be equal")
    try:
        batch = np.broadcast_shapes(tuple(left[:-2]), tuple(right[:-2]))
    except ValueError:
        raise ValueError(f"{problem}: their batch shapes cannot be broadcast together") from None
    return [*batch, *left[-2:-1], *right[1:][-1:]]


def _sum_type(a: Any, b: Any, acc: Any, asked: Any) -> Any:
    """That of the result. For floats and for int8 it is what Triton gives."""
    if a.dtype.is_floating():
        follows_request = a.dtype.is_fp16() or a.dtype.is_fp8()
        return core.float64 if a.dtype.is_fp64() else asked if follows_request and asked is not None else core.float32
    is_stock = a.dtype == b.dtype == core.int8 and acc is None
    wanted = asked if acc is None else acc.dtype
    if not is_stock and wanted is not None and wanted.is_int() and wanted.int_bitwidth >= 32:
        return wanted
    bits = max(a.dtype.int_bitwidth, b.dtype.int_bitwidth)
    is_signed = bits == 8 or a.dtype.is_int_signed() or b.dtype.is_int_signed()
    return core.get_int_dtype(max(bits, 32), is_signed)


def _by_vector(generator: Any, a: Any, b: Any, dtype: Any) -> Any:
    """A sum of products, since a matrix unit would spend most of its work on padding."""
    semantic, wide = generator.semantic, core.float32 if dtype.is_fp16() else dtype
    a, b = semantic.cast(a, wide), semantic.cast(b, wide)
    is_row_by_matrix = len(b.shape) > 1
    products = semantic.mul(semantic.expand_dims(a, 1) if is_row_by_matrix else a, b, False)
    axis = len(products.shape) - (2 if is_row_by_matrix else 1)
    return semantic.cast(generator.call_JitFunction(standard.sum, [products, core.constexpr(axis)], {}), dtype)


def _by_matrix(semantic: Any, a: Any, b: Any, acc: Any, dtype: Any, options: dict[str, Any]) -> Any:
    """Takes operands of two axes, or of three with one batch."""
    if a.dtype.is_floating() or (a.dtype == b.dtype == core.int8 and dtype == core.int32):
        return core.dot(a, b, acc, **options | {"out_dtype": dtype}, _semantic=semantic)
    result = core.block_type(dtype, [*shape_of(a)[:-1], shape_of(b)[-1]])
    acc = semantic.full(list(result.shape), 0, dtype) if acc is None else acc
    handles = [semantic.cast(operand, dtype).handle for operand in (a, b, acc)]
    return core.tensor(semantic.builder.create_dot(*handles, semantic._str_to_dot_input_precision("ieee"), 0), result)


def _multiply(generator: Any, a: Any, b: Any, acc: Any, options: dict[str, Any]) -> Any:
    semantic, shape = generator.semantic, _result_shape(a, b)
    is_mixed = a.dtype != b.dtype and not (a.dtype.is_fp8() and b.dtype.is_fp8())
    if is_mixed and not (a.dtype.is_int() and b.dtype.is_int()):
        raise TypeError(
            f"Both operands must be same dtype. Got {a.dtype} and {b.dtype}\n"
            "note: convert one with `.to`, or write `a @ b`, which converts the narrower"
        )
    asked = unwrap(options.get("out_dtype"))
    if asked is not None and asked.is_bf16() and a.dtype.is_floating():
        raise ValueError("out_dtype=bfloat16 is unsupported\nnote: use float32, and then `.to(tl.bfloat16)`")
    dtype = _sum_type(a, b, acc, acc.dtype if asked is None and empty.is_array(acc) else asked)
    if acc is not None and not (empty.is_array(acc) and (shape_of(acc), acc.dtype) == (shape, dtype)):
        raise TypeError(f"this dot's accumulator must be of {dtype} with shape {tuple(shape)}, not {describe(acc)}")
    if 0 in shape:
        return empty.EmptyTile(shape, dtype)
    if empty.is_among(a, b):
        return semantic.full(shape, 0, dtype) if acc is None else acc
    if len(a.shape) == 1 or len(b.shape) == 1:
        product = _by_vector(generator, a, b, dtype)
        return product if acc is None else semantic.add(acc, product, False)

    batch, (rows, depth), columns = shape[:-2], shape_of(a)[-2:], shape[-1]
    if math.prod(shape_of(b)[:-2]) == 1:  # The whole batch shares `b`, so it is one taller matrix.
        a = slicing.reshape(semantic, a, [math.prod(batch) * rows, depth])
        b = slicing.reshape(semantic, b, [depth, columns])
    else:
        a, b = (
            slicing.reshape(semantic, slicing.broadcast(semantic, tile, [*batch, *matrix]), [math.prod(batch), *matrix])
            for tile, matrix in ((a, [rows, depth]), (b, [depth, columns]))
        )
    acc = None if acc is None else slicing.reshape(semantic, acc, [*shape_of(a)[:-1], columns])
    return slicing.reshape(semantic, _by_matrix(semantic, a, b, acc, dtype, options), shape)


def _suits_stock(a: Any, b: Any, acc: Any, options: dict[str, Any]) -> bool:
    if not (isinstance(a, core.tensor) and isinstance(b, core.tensor) and len(a.shape) == len(b.shape) >= 2):
        return False
    has_stock_shapes = shape_of(a)[:-2] == shape_of(b)[:-2] and shape_of(a)[-1] == shape_of(b)[-2]
    has_stock_types = (a.dtype == b.dtype and a.dtype.is_floating()) or (a.dtype.is_fp8() and b.dtype.is_fp8())
    if a.dtype == b.dtype == core.int8:
        has_stock_types = acc is None or getattr(acc, "dtype", None) == core.int32
    # Triton 3.6 takes an accumulator to be f32 unless it is told otherwise.
    knows_acc_type = acc is None or getattr(acc, "dtype", None) == unwrap(options.get("out_dtype", core.float32))
    fits_acc = acc is None or (empty.is_array(acc) and shape_of(acc) == [*shape_of(a)[:-1], shape_of(b)[-1]])
    return bool(has_stock_shapes and has_stock_types and knows_acc_type and fits_acc)


@core.builtin
def dot(*args: Any, _semantic: Any = None, _generator: Any = None, **keywords: Any) -> Any:
    options = dict(inspect.signature(core.dot).bind(*args, **keywords).arguments)
    a, b, acc = (unwrap(options.pop(name, None)) for name in ("input", "other", "acc"))
    if _suits_stock(a, b, acc, options):
        return core.dot(*args, **keywords, _semantic=_semantic)
    return _multiply(_generator, a, b, acc, options)


def matmul(generator: Any, a: Any, b: Any) -> Any:
    """`a @ b`. As in NumPy, the operands may have two types, and f32 keeps all of its digits."""
    _result_shape(a, b)
    if a.dtype.is_floating() or b.dtype.is_floating():
        dtype = joining.common_type(generator.semantic, [a, b])
        a, b = (joining.as_array(generator.semantic, operand, dtype) for operand in (a, b))
    return _multiply(generator, a, b, None, {"input_precision": "ieee"} if a.dtype.is_fp32() else {})
