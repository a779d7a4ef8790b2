"""Hooks that put our own version in place of a function of `triton.language`."""

import inspect
from typing import Any

from triton.language import core, standard

from anytile.frontend import Stock, blocks, ordering, slicing
from anytile.frontend.slicing import unwrap


@core.builtin
def _cat(input: Any, other: Any, can_reorder: Any = False, dim: Any = 0, _semantic: Any = None) -> Any:
    shape = slicing.shape_of(input)
    suits_stock = len(shape) == 1 and shape == slicing.shape_of(other) and ordering.is_power_of_two(shape[0])
    if unwrap(can_reorder) and suits_stock:
        return core.cat(input, other, can_reorder, _semantic=_semantic)
    return slicing.concatenate(_semantic, input, other, dim)


def _name_cat_axis(args: Any, kwargs: Any) -> tuple[Any, Any]:
    """In `tl.cat(a, b, 1)` the integer is the axis, as in NumPy, though Triton's third parameter is `can_reorder`.

    Tiles of one axis have no axis 1, so there it keeps Triton's meaning.
    """
    if len(args) != 3 or "dim" in kwargs:
        return args, kwargs
    third = unwrap(args[2])
    if isinstance(third, core.tensor) and not third.dtype.is_bool():
        raise TypeError("the axis of tl.cat must be a constexpr")
    if isinstance(third, int) and not isinstance(third, bool) and (third, len(args[0].shape)) != (1, 1):
        return args[:2], {**kwargs, "dim": third}
    return args, kwargs


def call_builtin(stock: Stock, generator: Any, node: Any, function: Any, args: Any, kwargs: Any) -> Any:
    """Replacing a builtin where it is called works under whichever name it was imported, and whenever."""
    replacements = [(core.cat, _cat), (core.make_block_ptr, blocks.make), (core.advance, blocks.advance)]
    if isinstance(args[0] if args else kwargs.get("pointer"), blocks.BlockPointer):
        replacements += [(core.load, blocks.load), (core.store, blocks.store)]
    if function is core.cat:
        args, kwargs = _name_cat_axis(args, kwargs)
    replacement = next((new for old, new in replacements if old is function), function)
    return stock(generator, node, replacement, args, kwargs)


def call_library(stock: Stock, generator: Any, function: Any, args: Any, kwargs: Any, *rest: Any, **more: Any) -> Any:
    """Replaces the library functions that count on powers of two. A GPU keeps them where they work."""
    if function not in (standard.sort_impl, standard.flip, standard.bitonic_merge):
        return stock(generator, function, args, kwargs, *rest, **more)
    given = inspect.signature(function.fn).bind(*args, **kwargs).arguments
    tile, dim = given["x"], unwrap(given.get("dim"))
    sizes = [*slicing.shape_of(tile), unwrap(given.get("k")) or 1]
    is_flip = function is standard.flip
    has_stock_axis = dim is not None if is_flip else dim in (None, len(tile.shape) - 1)
    on_gpu = generator.builder.options.backend_name != "cpu"
    if all(map(ordering.is_power_of_two, sizes)) and has_stock_axis and (on_gpu or function is standard.bitonic_merge):
        return stock(generator, function, args, kwargs, *rest, **more)
    if is_flip:
        return ordering.flip(generator.semantic, **given)
    return ordering.sort(generator.semantic, **given)
