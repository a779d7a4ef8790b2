"""`**`, `tl.tanh`, `tl.mean`, `tl.any` and `tl.all`, from ops that every target has."""

import math
from typing import Any

from triton.language import core, standard
from triton.language import math as tl_math
from triton.language.extra.cuda import libdevice

from anytile.frontend import regions, scalars, slicing
from anytile.frontend.values import as_list, as_value, describe, is_number, shape_of, unwrap

_MOST_FLOAT_FACTORS = 8
"""Each product rounds, so a higher power is left to `pow`."""


def _numbers(semantic: Any, value: Any, name: str) -> Any:
    value = unwrap(value)
    if not (is_number(value) or (isinstance(value, core.tensor) and not value.dtype.is_ptr())):
        raise TypeError(f"{name} takes numbers, not {describe(value)}")
    return semantic.to_tensor(value)


def _libdevice(semantic: Any) -> Any:
    """Each back end has its own. Triton's interpreter has none."""
    return getattr(semantic.builder, "module_map", {}).get("triton.language.extra.libdevice", libdevice)


def _widened(semantic: Any, x: Any) -> Any:
    """As f32 or f64, which the math functions take."""
    return x if x.dtype.is_fp64() else semantic.cast(x, core.float32)


def _narrowed(semantic: Any, result: Any, like: Any) -> Any:
    return semantic.cast(result, like.dtype) if like.dtype.is_floating() else result


def _constant_power(semantic: Any, base: Any, exponent: int) -> Any:
    if exponent <= 1:
        return base if exponent else semantic.full(shape_of(base), 1, base.dtype)
    root = _constant_power(semantic, base, exponent // 2)
    square = semantic.mul(root, root, False)
    return semantic.mul(square, base, False) if exponent % 2 else square


def _integer_power(semantic: Any, base: Any, exponent: Any) -> Any:
    """Squares and multiplies for each bit. As in PyTorch, a negative power is 0 unless the base is 1 or -1."""
    zero, one = (semantic.full(shape_of(base), number, base.dtype) for number in (0, 1))

    def take_bit(_: Any, result: Any, square: Any, bits: Any) -> list[Any]:
        factor = semantic.where(semantic.not_equal(semantic.and_(bits, one), zero), square, one)
        return [semantic.mul(result, factor, False), semantic.mul(square, square, False), semantic.lshr(bits, one)]

    result = regions.repeat(semantic, base.dtype.int_bitwidth, [one, base, exponent], take_bit)[0]
    if base.dtype.is_int_unsigned():
        return result
    is_unit = semantic.or_(semantic.equal(base, one), semantic.equal(base, semantic.minus(one)))
    return semantic.where(semantic.or_(semantic.greater_equal(exponent, zero), is_unit), result, zero)


def power(semantic: Any, base: Any, exponent: Any) -> Any:
    """The result has the type that a product would."""
    base, exponent = (it if is_number(it) else _numbers(semantic, it, "**") for it in map(unwrap, (base, exponent)))
    known_base = scalars.constant(semantic, base)
    known: Any = exponent if is_number(exponent) else scalars.constant(semantic, exponent)
    base, exponent = semantic.binary_op_type_checking_impl(base, exponent)
    if base.dtype.is_bool():
        base, exponent = semantic.cast(base, core.int32), semantic.cast(exponent, core.int32)
    if base.dtype.is_int():
        if known is None:
            return _integer_power(semantic, base, exponent)
        if known < 0:
            raise ValueError("an integer has no negative powers\nnote: convert it first, with `.to(tl.float32)`")
        if known_base is not None:
            return semantic.scalar_constant(scalars.wrap(pow(known_base, known, 2**64), base.dtype), base.dtype)
        return _constant_power(semantic, base, known)
    wide = _widened(semantic, base)
    if known in range(_MOST_FLOAT_FACTORS + 1):
        result = _constant_power(semantic, wide, int(known))
    elif known == 0.5:
        result = (tl_math.sqrt if wide.dtype.is_fp64() else tl_math.sqrt_rn)(wide, _semantic=semantic)
    else:
        result = _libdevice(semantic).pow(wide, _widened(semantic, exponent), _semantic=semantic)
    return _narrowed(semantic, result, base)


@core.builtin
def tanh(x: Any, _semantic: Any = None) -> Any:
    """The hyperbolic tangent of each element."""
    x = _numbers(_semantic, x, "tl.tanh")
    return _narrowed(_semantic, _libdevice(_semantic).tanh(_widened(_semantic, x), _semantic=_semantic), x)


def _axes_of(semantic: Any, x: Any, axis: Any) -> list[int]:
    """From the last to the first. None stands for all."""
    if unwrap(axis) is None:
        return list(reversed(range(len(x.shape))))
    axes = [slicing.axis_of(x, scalars.require_constant(semantic, it, "an axis")) for it in as_list(axis)]
    if len(set(axes)) < len(axes):
        raise ValueError("an axis cannot be named twice")
    return sorted(axes, reverse=True)


def reduce_axes(generator: Any, function: Any, x: Any, axis: Any, **options: Any) -> Any:
    """One of Triton's reductions along each of several axes."""
    if unwrap(options.get("return_indices")):
        raise ValueError("indices are found along one axis\nnote: merge the axes with tl.reshape")
    options = {name: as_value(option) for name, option in options.items()}
    for number in _axes_of(generator.semantic, x, axis):
        x = generator.call_JitFunction(function, [x, core.constexpr(number)], options)
    return x


@core.builtin
def mean(input: Any, axis: Any = None, keep_dims: Any = False, _semantic: Any = None, _generator: Any = None) -> Any:
    """The mean along `axis`, which may be several axes, or of all elements. That of integers is an f32."""
    x = _numbers(_semantic, input, "tl.mean")
    axes = _axes_of(_semantic, x, axis)
    total = reduce_axes(_generator, standard.sum, _widened(_semantic, x), axes, keep_dims=keep_dims)
    count = _semantic.full(shape_of(total), math.prod(shape_of(x)[axis] for axis in axes), total.dtype)
    # A GPU's plain f32 division is approximate.
    quotient = (
        _semantic.truediv(total, count) if total.dtype.is_fp64() else tl_math.div_rn(total, count, _semantic=_semantic)
    )
    return _narrowed(_semantic, quotient, x)


def _reduce_truths(generator: Any, function: Any, x: Any, axis: Any, keep_dims: Any) -> Any:
    semantic = generator.semantic
    x = _widened(semantic, x) if x.dtype.is_floating() else x
    truths = semantic.cast(semantic.cast(x, core.int1), core.int32)
    return semantic.cast(reduce_axes(generator, function, truths, axis, keep_dims=keep_dims), core.int1)


@core.builtin
def any(input: Any, axis: Any = None, keep_dims: Any = False, _semantic: Any = None, _generator: Any = None) -> Any:
    """Whether some element is not zero, along `axis` or in the whole tile."""
    return _reduce_truths(_generator, standard.max, _numbers(_semantic, input, "tl.any"), axis, keep_dims)


@core.builtin
def all(input: Any, axis: Any = None, keep_dims: Any = False, _semantic: Any = None, _generator: Any = None) -> Any:
    """Whether no element is zero, along `axis` or in the whole tile."""
    return _reduce_truths(_generator, standard.min, _numbers(_semantic, input, "tl.all"), axis, keep_dims)
