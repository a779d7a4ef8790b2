"""Hooks on Triton's interpreter, and on the few parts of our front end that build regions of IR."""

import ast
import contextlib
import copy
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from triton.language import core
from triton.runtime import interpreter

from anytile import arrays, readonly
from anytile.frontend import Stock, scalars, slicing
from anytile.interpreting import operations, variables
from anytile.interpreting.rewriting import Rewriter

_LIBDEVICE = {"__nv_tanh": np.tanh, "__nv_pow": np.power}
"""What our own functions call."""


def transformer(stock: Any) -> Any:
    """Our rewrite, and then Triton's."""
    return SimpleNamespace(visit=lambda tree: stock.visit(ast.fix_missing_locations(Rewriter(tree).visit(tree))))


def patch_builtin(stock: Stock, owner: Any, name: str, builtin: Any, builder: Any, scope: Any) -> None:
    """Our hooks know a builtin by its identity, so `tl.core` keeps its own. A rewritten function can call those."""

    def patched(*args: Any, **kwargs: Any) -> Any:
        return builtin(*args, **{**kwargs, "_semantic": interpreter.interpreter_semantic})

    if owner is not core:
        patched.anytile_builtin = builtin  # type: ignore[attr-defined]
        scope.set_attr(owner, name, patched)


def patch_tensor(stock: Stock, tensor: Any, scope: Any) -> None:
    stock(tensor, scope)
    # From NumPy 2.4 on, Triton 3.6 fails to make an integer of an array of one element.
    scope.set_attr(tensor, "__index__", lambda scalar: int(scalar.handle.data.item()))
    scope.set_attr(tensor, "__iter__", _rows)
    scope.set_attr(tensor, "__reversed__", lambda tile: reversed(list(tile)))


def _rows(tile: Any) -> Iterator[Any]:
    if not tile.type.is_block():
        raise TypeError("a scalar has no items")
    return (operations.get_item(tile, row) for row in range(int(tile.shape[0])))


def call_function(stock: Stock, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return stock(function, *variables.passed(args), **{name: variables.passed(it) for name, it in kwargs.items()})


def combine(stock: Stock, reduction: Any, *args: Any) -> Any:
    """Triton would call a combining function as it was written, and not as it has been rewritten."""
    reduction = copy.copy(reduction)
    reduction.combine_fn = SimpleNamespace(fn=core._unwrap_if_constexpr(reduction.combine_fn).rewrite())
    return stock(reduction, *args)


def reduce(stock: Stock, reduction: Any, tiles: Any) -> Any:
    """Triton's short cut for `argmax` ignores the indices that it is given, and ours mark a NaN by one past the end."""
    indices, axis = tiles[-1].handle.data, core._unwrap_if_constexpr(reduction.axis)
    marks_nan = len(tiles) == 2 and tiles[1].dtype.is_int_signed() and (indices >= np.size(indices, axis)).any()
    return reduction.generic_reduce(tiles) if marks_nan else stock(reduction, tiles)


def histogram(stock: Stock, builder: Any, values: Any, bins: int, mask: Any, *rest: Any) -> Any:
    counted = values.data if mask is None else values.data[mask.data]
    counts = np.bincount(counted[(counted >= 0) & (counted < bins)].astype(np.int64), minlength=bins)
    return interpreter.TensorHandle(counts.astype(np.int32), core.int32)


def start_program(stock: Stock, builder: Any, *program: int) -> None:
    """What is known of integers, which lets one bound a slice, is noted afresh for each program."""
    interpreter.interpreter_semantic.anytile_formulas = scalars.Formulas()
    stock(builder, *program)


def launch(stock: Stock, executor: Any, *args: Any, **kwargs: Any) -> Any:
    code = executor.fn.__code__
    values = [*args, *kwargs.values()]
    # There is no IR to say which arguments may be written, so each read-only one is copied.
    places = {
        at: f"{code.co_filename}:{code.co_firstlineno}:0" for at, it in enumerate(values) if arrays.is_read_only(it)
    }
    with readonly.protected(values, places) as safe:
        safe = [new.view(old.dtype) if new is not old else new for old, new in zip(values, safe, strict=True)]
        return stock(executor, *safe[: len(args)], **dict(zip(kwargs, safe[len(args) :], strict=True)))


def convert_argument(stock: Stock, value: Any) -> Any:
    if hasattr(value, "block_shape") and not getattr(value, "round_f32_to_tf32", False):  # A tensor descriptor.
        base, shape, strides = interpreter._implicit_cvt((value.base, tuple(value.shape), tuple(value.strides)))
        strides = [*strides[:-1], core.constexpr(1)] if value.strides[-1] == 1 else list(strides)
        block = list(map(core.constexpr, value.block_shape))
        return interpreter.interpreter_semantic.make_tensor_descriptor(base, list(shape), strides, block, value.padding)
    return stock(arrays.on_host(value) if arrays.is_foreign(value) or isinstance(value, np.generic) else value)


def _window(shape: Any, sizes: Any, offsets: list[Any], steps: list[int]) -> Any:
    """Each offset is clamped so that the window fits."""
    positions = []
    for extent, size, offset, step in zip(shape, sizes, offsets, steps, strict=True):
        reach = (size - 1) * step
        first = min(max(offset.item(), -min(reach, 0)), extent - 1 - max(reach, 0))
        positions.append(first + step * np.arange(size))
    return np.ix_(*positions)


def call_extern(
    stock: Stock, builder: Any, library: str, path: str, symbol: str, handles: Any, result: Any, is_pure: bool
) -> Any:
    """Computes the markers of `frontend.slicing`, as `lib/Import/Translate.cpp` defines them."""
    first, *rest = (handle.data for handle in handles)
    steps = [int(step) for step in path.split(",") if step] if library == slicing.MARKER_LIBRARY else []
    match library == slicing.MARKER_LIBRARY, symbol:
        case True, "slice":
            data = first[_window(first.shape, list(map(int, result.shape)), rest, steps)]
        case True, "insert":
            data = rest[0].copy()
            data[_window(data.shape, first.shape, rest[1:], steps)] = first
        case True, "sort":
            data = np.sort(first)
        case True, "index":
            data = np.clip(first, 0, steps[0] - 1).astype(first.dtype)
        case True, "stride":
            data = first
        case False, _ if function := _LIBDEVICE.get(symbol.removesuffix("f")):
            data = function(first, *rest)
        case _:
            return stock(builder, library, path, symbol, handles, result, is_pure)
    return interpreter.TensorHandle(data, handles[0].dtype)


def _is_interpreting(builder: Any) -> bool:
    return isinstance(builder, interpreter.InterpreterBuilder)


def undefined(stock: Stock, builder: Any, value_type: Any) -> Any:
    if not _is_interpreting(builder):
        return stock(builder, value_type)
    return slicing.zeros(interpreter.interpreter_semantic, list(map(int, value_type.shape)), value_type.scalar)


@contextlib.contextmanager
def _without_effects() -> Iterator[None]:
    def give_back(pointers: Any, *rest: Any) -> Any:
        return np.zeros(pointers.shape, rest[-1]) if isinstance(rest[-1], np.dtype) else None

    memory = SimpleNamespace(load=give_back, store=give_back, atomic_rmw=lambda kind, pointers, values, *rest: values)
    with mock.patch.object(interpreter, "_interpreter", memory), np.errstate(all="ignore"):
        yield


def trial(stock: Stock, generator: Any) -> Any:
    return _without_effects() if _is_interpreting(generator.builder) else stock(generator)


def repeat(stock: Stock, semantic: Any, count: int, tiles: list[Any], body: Callable[..., list[Any]]) -> Any:
    if not _is_interpreting(semantic.builder):
        return stock(semantic, count, tiles, body)
    for round_number in range(count):
        tiles = body(semantic.to_tensor(round_number), *tiles)
    return tiles


def last_picks(stock: Stock, semantic: Any, positions: Any, extent: int) -> Any:
    """For each element, the number of the last position that names it, or -1."""
    if not _is_interpreting(semantic.builder):
        return stock(semantic, positions, extent)
    named = positions.handle.data == np.arange(extent)[:, None]
    picks = np.where(named, np.arange(named.shape[1], dtype=np.int32), np.int32(-1)).max(1)
    return core.tensor(interpreter.TensorHandle(picks, core.int32), core.block_type(core.int32, [extent]))
