"""`x[positions] = values` with no loop, for a GPU.

A thread cannot write to another's registers, so each element of `x` finds the last pick that names it, and gathers
that value. For the positions [4, 0, 4] on an axis of 5, those picks are [1, -1, -1, -1, 2].
"""

from typing import Any

from triton.language import core

from anytile.frontend import regions, slicing
from anytile.frontend.values import is_tile, shape_of

_MOST_COMPARISONS = 2**13
"""Up to here, comparing every pick with every element is cheaper than sorting the picks."""


def select(semantic: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`tl.where` for two values of one type, which may be pointers."""
    return core.tensor(semantic.builder.create_select(condition.handle, chosen.handle, other.handle), other.type)


def _last_picks_by_comparing(semantic: Any, positions: Any, extent: int) -> Any:
    shape = [extent, *shape_of(positions)]
    elements = slicing.spread(semantic, semantic.arange(0, extent), 0, shape)
    picks = slicing.spread(semantic, semantic.arange(0, shape[1]), 1, shape)
    named = semantic.where(semantic.equal(slicing.spread(semantic, positions, 1, shape), elements), picks, -1)

    def keep_larger(reduce: Any) -> None:
        builder = semantic.builder
        with regions.inside(builder, builder.get_insertion_block()):
            block = builder.create_block_with_parent(reduce.get_region(0), [builder.get_int32_ty()] * 2)
            builder.create_reduce_ret(builder.create_maxsi(block.arg(0), block.arg(1)))

    return semantic.reduction([named], 1, keep_larger)[0]


def _last_picks_by_sorting(semantic: Any, positions: Any, extent: int) -> Any:
    """Sorts the picks by position and then by number. Each element bisects for the last that is not past it."""
    count = shape_of(positions)[0]
    dtype = core.int32 if (extent + 1) * count < 2**31 else core.int64

    def first_key(position: Any) -> Any:
        return semantic.mul(semantic.cast(position, dtype), count, False)

    keys = semantic.add(first_key(positions), semantic.arange(0, count), False)
    keys = slicing.marker(semantic, "sort", [keys], [count])
    lowest, found = first_key(semantic.arange(0, extent)), semantic.full([extent], 0, core.int32)

    def pick_at(place: Any) -> Any:
        """From 0 to `count - 1` if the key there is for this element."""
        return semantic.sub(semantic.gather(keys, place, 0), lowest, False)

    for bit in reversed(range((count - 1).bit_length())):
        further = semantic.minimum(semantic.add(found, 1 << bit, False), count - 1, core.PropagateNan.NONE)
        found = semantic.where(semantic.less_than(pick_at(further), semantic.to_tensor(count)), further, found)
    pick = pick_at(found)
    is_own = semantic.and_(
        semantic.greater_equal(pick, semantic.to_tensor(0)), semantic.less_than(pick, semantic.to_tensor(count))
    )
    return semantic.where(is_own, semantic.cast(pick, core.int32), -1)


def scatter(semantic: Any, tile: Any, positions: Any, values: Any, axis: int) -> Any:
    """`values` is a scalar, or is like `tile` but with one element along `axis` for each position."""
    shape = shape_of(tile)
    is_small = shape[axis] * shape_of(positions)[0] <= _MOST_COMPARISONS
    picks = (_last_picks_by_comparing if is_small else _last_picks_by_sorting)(semantic, positions, shape[axis])
    is_named = slicing.spread(semantic, semantic.greater_equal(picks, semantic.to_tensor(0)), axis, shape)
    if is_tile(values):
        values = slicing.take(semantic, values, semantic.maximum(picks, 0, core.PropagateNan.NONE), axis)
    return select(semantic, is_named, semantic.broadcast_impl_shape(values, shape), tile)
