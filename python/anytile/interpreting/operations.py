"""What a rewritten kernel calls. Each does as Python would, unless only anytile gives its operands a meaning."""

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from triton.language import core, standard
from triton.runtime import interpreter

from anytile.interpreting.evaluator import Evaluator, known, split_method

KEY = np.s_
"""`KEY[1:, 0]` is that subscript's key."""

_FUNCTION_NAMES = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv", "Mod": "mod"},
    **{"Pow": "pow", "MatMult": "matmul", "LShift": "lshift", "RShift": "rshift"},
    **{"BitAnd": "and", "BitOr": "or", "BitXor": "xor", "USub": "neg", "UAdd": "pos", "Invert": "invert"},
    **{"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"},
}
_OPERATORS = {name: getattr(operator, f"__{function}__") for name, function in _FUNCTION_NAMES.items()}
_REDEFINED = (core.cat, core.make_block_ptr, core._reduce_with_indices, standard.sort_impl, standard.flip)
"""Triton's own versions of these would succeed, with another result than ours."""


def _is_ours(value: Any) -> bool:
    """Whether it is a block pointer, an empty tile or the like."""
    return type(value).__module__.startswith("anytile.frontend")


def _is_tile(value: Any) -> bool:
    return _is_ours(value) or (isinstance(value, core.tensor) and bool(value.type.is_block()))


def _is_sequence(value: Any) -> bool:
    return isinstance(value.value if isinstance(value, core.constexpr) else value, list | tuple | core.tuple)


def get_item(owner: Any, key: Any) -> Any:
    if _is_tile(owner) or isinstance(owner, core.tensor) or (_is_sequence(owner) and _is_tile(key)):
        return Evaluator().evaluate(ast.Subscript(known(owner), known(key), ast.Load()))
    return owner[key]


def set_item(owner: Any, keys: Sequence[Any], value: Any, operation: str | None) -> Any:
    """What `owner[keys[0]][keys[1]] = value` leaves of `owner`. With an operation, that is `+=` or the like."""
    if not keys:
        return update(operation, owner, value) if operation else value
    if not (_is_tile(owner) or isinstance(owner, core.tensor)):
        inner = owner[keys[0]] if keys[1:] or operation else None
        changed = set_item(inner, keys[1:], value, operation)
        if not (keys[1:] and changed is inner):
            owner[keys[0]] = changed
        return owner
    target: Any = ast.Name("tile", ast.Load())
    for key in keys:
        target = ast.Subscript(target, known(key), ast.Load())
    target.ctx = ast.Store()
    evaluator = Evaluator(tile=owner)
    if operation:
        evaluator.evaluate(ast.AugAssign(target, getattr(ast, operation)(), known(value)))
    else:
        evaluator.evaluate(ast.Assign([target], known(value)))
    return evaluator.lscope["tile"]


def _needs_hooks(operation: str, *operands: Any) -> bool:
    if any(map(_is_ours, operands)):
        return True
    has_tensor = any(isinstance(it, core.tensor) for it in operands)
    return has_tensor and (operation in ("MatMult", "Pow", "UAdd") or any(map(_is_sequence, operands)))


def binary(operation: str, lhs: Any, rhs: Any) -> Any:
    if not _needs_hooks(operation, lhs, rhs):
        return _OPERATORS[operation](lhs, rhs)
    node = getattr(ast, operation)()
    if isinstance(node, ast.cmpop):
        return Evaluator().evaluate(ast.Compare(known(lhs), [node], [known(rhs)]))
    return Evaluator().evaluate(ast.BinOp(known(lhs), node, known(rhs)))


def update(operation: str, old: Any, operand: Any) -> Any:
    """As `old += operand`, which changes a list or a NumPy array in place."""
    if _needs_hooks(operation, old, operand):
        return binary(operation, old, operand)
    return getattr(operator, f"__i{_FUNCTION_NAMES[operation]}__")(old, operand)


def unary(operation: str, operand: Any) -> Any:
    if _needs_hooks(operation, operand):
        return Evaluator().evaluate(ast.UnaryOp(getattr(ast, operation)(), known(operand)))
    return _OPERATORS[operation](operand)


def attribute(owner: Any, name: str) -> Any:
    is_unknown_of_number = isinstance(owner, int | float) and not hasattr(owner, name)
    if isinstance(owner, core.tensor) or _is_ours(owner) or is_unknown_of_number:
        return Evaluator().attribute(owner, name)
    return getattr(owner, name)


def _length(value: Any) -> int:
    return int(value.shape[0]) if _is_tile(value) else len(value)


def _call_library(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A builtin checks its arguments before it has any effect, so one that refuses them can be tried again."""
    is_builtin = core.is_builtin(function)
    if function.__module__.startswith("anytile.") or function in _REDEFINED or any(map(_is_ours, args)):
        return Evaluator().call(function, args, kwargs)
    try:
        if is_builtin:
            return function(*args, **{**kwargs, "_semantic": interpreter.interpreter_semantic})
        return function(*args, **kwargs)
    except Exception:
        pass
    return Evaluator().call(function, args, kwargs)


def callee(function: Any) -> Callable[..., Any]:
    """What to call in place of a function."""
    if function is len:
        return _length
    function, bound = split_method(function)
    builtin = getattr(function, "anytile_builtin", None) if not hasattr(function, "__self__") else None
    is_interpreted = isinstance(function, interpreter.InterpretedFunction)
    if builtin or core.is_builtin(function) or (is_interpreted and function.fn.__module__.startswith("triton.")):
        return functools.partial(_call_library, builtin or function, *bound)
    return functools.partial(function, *bound) if bound else function
