"""Hooks that put our own version in place of a function of `triton.language`."""

import inspect
from typing import Any

from triton.compiler.code_generator import BoundJITMethod
from triton.compiler.errors import CompilationError
from triton.language import core, standard
from triton.runtime.jit import ConstexprFunction, JITFunction

from anytile.frontend import (
    Stock,
    blocks,
    dots,
    empty,
    functions,
    joining,
    ordering,
    scalars,
    shapes,
)
from anytile.frontend.values import (
    is_number,
    is_scalar,
    is_sequence,
    leaves_of,
    shape_of,
    unwrap,
)

_CONSTANT_PARAMETERS = {
    *("axis", "dim", "dims", "order", "boundary_check"),
    *("shape", "block_shape", "k", "num_bins"),
    *("descending", "keep_dims", "reverse"),
}
_SYNONYMS = {"axis": "dim", "dim": "axis", "keepdims": "keep_dims", "keepdim": "keep_dims"}
"""The keywords of NumPy and PyTorch."""


@core.builtin
def _cat(input: Any, other: Any, can_reorder: Any = False, dim: Any = 0, _semantic: Any = None) -> Any:
    if isinstance(input, core.tensor) and isinstance(other, core.tensor) and unwrap(can_reorder):
        shape = shape_of(input)
        if len(shape) == 1 and shape == shape_of(other) and ordering.is_power_of_two(shape[0]):
            return core.cat(input, other, can_reorder, _semantic=_semantic)
    return joining.concatenate([input, other], dim, _semantic=_semantic)


def _choose_cat(semantic: Any, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, list[Any], dict[str, Any]]:
    """In `tl.cat(a, b, 1)` the integer is the axis, as in NumPy, though Triton's third parameter is `can_reorder`.

    Tiles of one axis have no axis 1, so there it keeps Triton's meaning.
    """
    has_second_tile = "other" in kwargs or (len(args) > 1 and not is_number(args[1]) and not is_scalar(args[1]))
    if args and is_sequence(args[0]) and not has_second_tile:
        return joining.concatenate, args, kwargs
    if len(args) != 3 or "dim" in kwargs:
        return _cat, args, kwargs
    third = unwrap(scalars.folded(semantic, args[2]))
    if isinstance(third, core.tensor) and not third.dtype.is_bool():
        raise TypeError(
            "the axis of tl.cat must be a constexpr\nnote: for more than two tiles, write tl.cat([a, b, c])"
        )
    is_vector = empty.is_array(args[0]) and len(args[0].shape) == 1
    if isinstance(third, int) and not isinstance(third, bool) and not (third == 1 and is_vector):
        return _cat, args[:2], {**kwargs, "dim": third}
    return _cat, args, kwargs


_REPLACEMENTS = {
    core.make_block_ptr: blocks.make,
    core.advance: blocks.advance,
    core.dot: dots.dot,
    core.split: joining.split,
    core.reshape: shapes.reshape,
    core.arange: shapes.range_or_empty,
    core.full: shapes.full_or_empty,
    core._reduce_with_indices: ordering.reduce_with_indices,
}
_TAKES_EMPTY_TILES = (_cat, joining.concatenate, joining.stack, joining.split, dots.dot, shapes.reshape)


def _is_in_library(function: Any) -> bool:
    """Whether it is one of Triton's own functions or of ours."""
    is_kernel_function = core.is_builtin(function) or isinstance(function, JITFunction)
    return is_kernel_function and function.__module__.startswith(("triton.language", "anytile."))


def _signature(function: Any) -> inspect.Signature:
    return inspect.signature(function.fn if isinstance(function, JITFunction) else function)


def _with_synonyms(function: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    if not kwargs.keys() & _SYNONYMS.keys():
        return kwargs
    parameters = _signature(function).parameters
    return {
        _SYNONYMS[name] if name not in parameters and _SYNONYMS.get(name) in parameters else name: value
        for name, value in kwargs.items()
    }


def _with_constants(semantic: Any, function: Any, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """Puts constexprs in place of known scalars, where a function of the library needs them."""
    if not any(map(is_scalar, leaves_of([*args, *kwargs.values()]))):
        return args, kwargs
    names = {"start", "end"} if function is core.arange else _CONSTANT_PARAMETERS
    if function in (core.make_block_ptr, core.make_tensor_descriptor):
        names = names - {"shape"}
    signature = _signature(function)
    if not names & signature.parameters.keys():
        return args, kwargs
    bound = signature.bind(*args, **kwargs)
    for name in names & bound.arguments.keys():
        value = bound.arguments[name]
        scalars_in_it = list(filter(is_scalar, leaves_of(value)))
        for scalar in scalars_in_it:
            scalars.require_constant(semantic, scalar, f"the `{name}` of {function.__name__}")
        if scalars_in_it:
            bound.arguments[name] = scalars.folded(semantic, value)
    return list(bound.args), bound.kwargs


def _call_constexpr_function(stock: Stock, generator: Any, node: Any, function: Any, args: Any, kwargs: Any) -> Any:
    """Such a function may ask a scalar for its type, so it gets the known values only if it has refused the scalars."""
    try:
        return stock(generator, node, function, list(args), kwargs)
    except CompilationError:
        if not any(map(is_scalar, leaves_of(args))):
            raise
    return stock(generator, node, function, [scalars.folded(generator.semantic, arg) for arg in args], kwargs)


def call_builtin(stock: Stock, generator: Any, node: Any, function: Any, args: Any, kwargs: Any) -> Any:
    """Replacing a builtin where it is called works under whichever name it was imported, and whenever."""
    if isinstance(function, BoundJITMethod):
        function, args = function.__func__, [function.__self__, *args]
    if isinstance(function, ConstexprFunction):
        return _call_constexpr_function(stock, generator, node, function, args, kwargs)
    if generator.is_gluon or not _is_in_library(function):
        return stock(generator, node, function, args, kwargs)

    if function is core.cat:
        kwargs = {"dim" if name == "axis" else name: value for name, value in kwargs.items()}
        function, args, kwargs = _choose_cat(generator.semantic, args, kwargs)
    elif isinstance(args[0] if args else kwargs.get("pointer"), blocks.BlockPointer) and function in blocks.ACCESSES:
        function = blocks.ACCESSES[function]
    kwargs = _with_synonyms(function, kwargs)
    args, kwargs = _with_constants(generator.semantic, function, args, kwargs)
    function = _REPLACEMENTS.get(function, function)
    if function in (standard.argmax, standard.argmin) and len(args) == 1:
        kwargs = {"axis": core.constexpr(None), **kwargs}
    if function in _TAKES_EMPTY_TILES or not empty.is_among(*args, *kwargs.values()):
        return stock(generator, node, function, args, kwargs)

    def call(*operands: Any) -> Any:
        keywords = dict(zip(kwargs, operands[len(args) :], strict=True))
        return stock(generator, node, function, list(operands[: len(args)]), keywords)

    return empty.apply(generator, function.__name__, [*args, *kwargs.values()], call)


def call_library(stock: Stock, generator: Any, function: Any, args: Any, kwargs: Any, *rest: Any, **more: Any) -> Any:
    """Replaces the library functions that count on powers of two. A GPU keeps them where they work."""
    if function in (standard.sum, standard.max, standard.min) and any(
        map(is_sequence, [*args[1:2], kwargs.get("axis")])
    ):
        given = inspect.signature(function.fn).bind(*args, **kwargs).arguments
        return functions.reduce_axes(generator, function, given.pop("input"), given.pop("axis"), **given)
    if function not in (standard.sort_impl, standard.flip, standard.bitonic_merge):
        return stock(generator, function, args, kwargs, *rest, **more)
    given = inspect.signature(function.fn).bind(*args, **kwargs).arguments
    tile, dim, k = given["x"], unwrap(given.get("dim")), unwrap(given.get("k"))
    sizes = [*shape_of(tile), k or 1]
    is_flip = function is standard.flip
    has_stock_axis = dim is not None if is_flip else dim in (None, len(tile.shape) - 1)
    suits_stock = all(map(ordering.is_power_of_two, sizes)) and has_stock_axis
    on_gpu = generator.builder.options.backend_name != "cpu"

    def call_stock(x: Any) -> Any:
        return stock(generator, function, [], given | {"x": x}, *rest, **more)

    if suits_stock and (function is standard.bitonic_merge or (on_gpu and is_flip)):
        return call_stock(tile)
    if is_flip:
        return ordering.flip(generator.semantic, **given)
    if suits_stock and on_gpu and (k is None or 0 < k <= shape_of(tile)[-1]):
        return ordering.sort_by_network(generator, tile, k, given.get("descending"), call_stock)
    return ordering.sort(generator.semantic, **given)
