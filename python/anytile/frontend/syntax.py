"""A node that lets a hook hand values, or work of its own, to Triton's code generator inside a syntax tree."""

import ast
import copy
from collections.abc import Callable
from typing import Any


class Computed(ast.expr):
    """An expression or a statement. Visiting it calls `compute`."""

    compute: Callable[[], Any]


def computed(compute: Callable[[], Any], place: ast.AST) -> Any:
    node = Computed()
    node.compute = compute
    return ast.copy_location(node, place)


def known(value: Any, place: ast.AST) -> Any:
    """Stands for the expression at `place`, which has been evaluated and must not be again."""
    return computed(lambda: value, place)


def starting_with(compute: Callable[[], Any], function: ast.FunctionDef) -> ast.FunctionDef:
    """A copy of `function` that calls `compute` once its parameters have their values."""
    function = copy.copy(function)
    function.body = [computed(compute, function), *function.body]
    return function


def visit_computed(generator: Any, node: Computed) -> Any:
    return node.compute()
