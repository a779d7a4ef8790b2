"""Hooks for the methods and attributes of tiles, lists and block pointers, and for `len` and its kin."""

import ast
import copy
from typing import Any

import triton.language as tl
from triton.compiler.code_generator import BoundJITMethod
from triton.language import core

from anytile.frontend import (
    Stock,
    assignments,
    blocks,
    diagnostics,
    empty,
    functions,
    joining,
    lists,
    ordering,
    scalars,
    shapes,
    syntax,
    unrolling,
)
from anytile.frontend.values import (
    is_number,
    is_scalar,
    is_sequence,
    make_list,
    make_tuple,
    shape_of,
    unwrap,
)

ADDED_FUNCTIONS = {
    "all": functions.all,
    "any": functions.any,
    "argsort": ordering.argsort,
    "mean": functions.mean,
    "stack": joining.stack,
    "tanh": functions.tanh,
}
"""What `triton.language` gains. Each but `stack` is also a method of a tile."""

_SCALAR_ATTRIBUTES = {"dtype", *dir(core.tensor)} - {"type", *dir(core.constexpr)}


def _method(owner: Any, name: str) -> Any:
    """The function that a method stands for, so that it is replaced as that is. None for any other attribute."""
    if isinstance(owner, blocks.BlockPointer):
        return getattr(core, name, None) if name.startswith("atomic_") else None
    if type(owner) not in (core.tensor, empty.EmptyTile):
        return None
    if name == "to" and isinstance(owner, empty.EmptyTile):
        return core.cast
    is_method = name in ADDED_FUNCTIONS.keys() - {"stack"} or (name in tl.__all__ and hasattr(core.tensor, name))
    return getattr(tl, name) if is_method else None


def get_attribute(stock: Stock, generator: Any, owner: Any, name: str) -> Any:
    if generator.is_gluon:
        return stock(generator, owner, name)
    if is_number(owner) and not hasattr(unwrap(owner), name) and name in _SCALAR_ATTRIBUTES:
        owner = generator.semantic.to_tensor(owner)  # It may be an argument that happens to be 1.
    if empty.is_array(owner) and name == "T" and (isinstance(owner, empty.EmptyTile) or len(owner.shape) != 2):
        return shapes.reverse_axes(generator.semantic, owner)
    if empty.is_array(owner) and name == "ndim":
        return core.constexpr(len(owner.shape))
    if function := _method(owner, name):
        return BoundJITMethod(owner, function)
    if isinstance(owner, core.tuple) and name not in (*dir(owner), *(owner.type.fields or ())):
        raise diagnostics.no_attribute(owner, name)
    try:
        return stock(generator, owner, name)
    except AttributeError:
        raise diagnostics.no_attribute(owner, name) from None


def _call_on_list(generator: Any, node: ast.Call, method: ast.Attribute) -> tuple[bool, Any]:
    """Whether the method is a list's, and its result."""
    place = assignments.with_known_keys(generator, method.value)
    owner = generator.visit(place)
    if not is_sequence(owner):
        return False, owner
    args = [generator.visit(arg) for arg in node.args]
    if isinstance(place, ast.Name | ast.Subscript):
        owner = generator.visit(place)  # An argument may have changed it, as in `kept.insert(0, kept.pop())`.
    changed, result = lists.call_method(generator.semantic, owner, method.attr, args)
    assignments.rebind(generator, place, changed)
    return True, result


def visit_call(stock: Stock, generator: Any, node: ast.Call) -> Any:
    """For a list's methods, and for the functions of Python's that Triton does not apply to tiles."""
    match unrolling.builtin_name(generator, node), node:
        case _, ast.Call(func=ast.Attribute(attr=name) as method, keywords=[]) if name in lists.METHODS:
            is_of_list, value = _call_on_list(generator, node, method)
            if is_of_list:
                return value
            node = copy.copy(node)
            node.func = ast.copy_location(ast.Attribute(syntax.known(value, method.value), name, ast.Load()), method)
        case "list" | "tuple" as name, ast.Call(args=[] | [_] as args, keywords=[]):
            items = unrolling.items_of(generator, args[0]) if args else []
            return make_list(items) if name == "list" else make_tuple(items)
        case "len" | "int" as name, ast.Call(args=[argument], keywords=[]):
            value = generator.visit(argument)
            if name == "len" and empty.is_array(value) and shape_of(value):
                return core.constexpr(shape_of(value)[0])
            if name == "int" and is_scalar(value):
                return core.constexpr(int(scalars.require_constant(generator.semantic, value, "the argument of int")))
            node = copy.copy(node)
            node.args = [syntax.known(value, argument)]
    return stock(generator, node)
