"""Emitting code somewhere other than at the builder's own place."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from triton.compiler import code_generator
from triton.language import core


@contextlib.contextmanager
def inside(builder: Any, block: Any = None) -> Iterator[Any]:
    """Emits at the end of `block`, or of a new one, with the current source location."""
    place, location = builder.get_insertion_point(), builder.get_loc()
    block = builder.create_block() if block is None else block
    builder.set_insertion_point_to_end(block)
    builder.set_loc(location)
    try:
        yield block
    finally:
        builder.restore_insertion_point(place)
        builder.set_loc(location)


@contextlib.contextmanager
def own_scope(generator: Any) -> Iterator[None]:
    """Forgets what is assigned inside."""
    copy = getattr(code_generator, "_clone_scope", dict)  # The releases whose values can change in place have it.
    scope, defined = copy(generator.lscope), copy(generator.local_defs)
    try:
        yield
    finally:
        generator.lscope, generator.local_defs = scope, defined


@contextlib.contextmanager
def trial(generator: Any) -> Iterator[None]:
    """Throws away what is emitted and assigned inside. It serves to learn types."""
    with own_scope(generator), inside(generator.builder) as block:
        yield
    block.erase()


def undefined(builder: Any, value_type: Any) -> Any:
    """A value that nothing will use."""
    types: list[Any] = []
    value_type._flatten_ir_types(builder, types)
    return value_type._unflatten_ir([builder.create_poison(part) for part in types], 0)[0]


def repeat(semantic: Any, count: int, tiles: list[Any], body: Callable[..., list[Any]]) -> list[Any]:
    """A run-time loop that does `tiles = body(i, *tiles)` for each `i` below `count`."""
    builder = semantic.builder
    bounds = [builder.get_int32(bound) for bound in (0, count, 1)]
    loop = builder.create_for_op(*bounds, [tile.handle for tile in tiles])
    with inside(builder, loop.get_body(0)) as block:
        carried = [core.tensor(block.arg(at + 1), tile.type) for at, tile in enumerate(tiles)]
        results = body(core.tensor(loop.get_induction_var(), core.int32), *carried)
        builder.create_yield_op([tile.handle for tile in results])
    return [core.tensor(loop.get_result(at), tile.type) for at, tile in enumerate(tiles)]
