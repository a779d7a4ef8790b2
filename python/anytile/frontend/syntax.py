"""A node that lets a hook hand values, or work of its own, to Triton's code generator inside a syntax tree."""

import ast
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


def visit_computed(generator: Any, node: Computed) -> Any:
    return node.compute()
