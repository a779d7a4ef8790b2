"""What a rewritten kernel calls. Each does as Python would, unless only anytile gives its operands a meaning."""

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from triton.language import core
from triton.runtime import interpreter

from anytile.frontend.values import as_list, is_number, is_sequence, is_tile, leaves_of
from anytile.interpreting.evaluator import Evaluator, known, split_method, to_python

KEY = np.s_
"""`KEY[1:, 0]` is that subscript's key."""

_FUNCTION_NAMES = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv", "Mod": "mod"},
    **{"Pow": "pow", "MatMult": "matmul", "LShift": "lshift", "RShift": "rshift"},
    **{"BitAnd": "and", "BitOr": "or", "BitXor": "xor", "USub": "neg", "UAdd": "pos", "Invert": "invert"},
    **{"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"},
}
_OPERATORS = {name: getattr(operator, f"__{function}__") for name, function in _FUNCTION_NAMES.items()}
_EXTREMES = {"min": core.minimum, "max": core.maximum}


def _is_ours(value: Any) -> bool:
    """Whether it is a block pointer, an empty tile or the like."""
    return type(value).__module__.startswith("anytile.frontend")


def _has_subscripts(owner: Any, key: Any) -> bool:
    """Whether `owner[key]` is anytile's. A list is Python's, unless a kernel's value picks from a kernel's values."""
    if isinstance(owner, core.tensor) or _is_ours(owner):
        return True
    if not is_sequence(owner) or not (isinstance(key, core.tensor) or _is_ours(key)):
        return False
    return all(is_number(leaf) or isinstance(leaf, core.tensor) or _is_ours(leaf) for leaf in leaves_of(owner))


def get_item(owner: Any, key: Any) -> Any:
    if _has_subscripts(owner, key):
        return Evaluator().evaluate(ast.Subscript(known(owner), known(key), ast.Load()))
    is_wrapped = is_sequence(owner) and not isinstance(owner, list | tuple)
    return (as_list(owner) if is_wrapped and isinstance(key, core.tensor) else owner)[key]


def set_item(owner: Any, keys: Sequence[Any], value: Any, operation: str | None) -> Any:
    """What `owner[keys[0]][keys[1]] = value` leaves of `owner`. With an operation, that is `+=` or the like."""
    if not keys:
        return update(operation, owner, value) if operation else value
    if not _has_subscripts(owner, keys[0]):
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
    return to_python(evaluator.lscope["tile"])


def _needs_hooks(operation: str, *operands: Any) -> bool:
    if any(map(_is_ours, operands)):
        return True
    has_tensor = any(isinstance(it, core.tensor) for it in operands)
    return has_tensor and (operation in ("MatMult", "Pow", "UAdd") or any(map(is_sequence, operands)))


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
    return int(value.shape[0]) if is_tile(value) or _is_ours(value) else len(value)


def _extreme(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Python's `min` and `max`, which compare tiles element by element."""
    if len(args) < 2 or not any(isinstance(arg, core.tensor) for arg in args):
        return function(*args, **kwargs)
    return functools.reduce(lambda x, y: _call_library(_EXTREMES[function.__name__], x, y, **kwargs), args)


def _call_library(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return Evaluator().call(function, args, kwargs)


def callee(function: Any) -> Callable[..., Any]:
    """What to call in place of a function."""
    if function is len:
        return _length
    if function is min or function is max:
        return functools.partial(_extreme, function)
    function, bound = split_method(function)
    builtin = getattr(function, "anytile_builtin", None) if not hasattr(function, "__self__") else None
    is_interpreted = isinstance(function, interpreter.InterpretedFunction)
    if builtin or core.is_builtin(function) or (is_interpreted and function.fn.__module__.startswith("triton.")):
        return functools.partial(_call_library, builtin or function, *bound)
    return functools.partial(function, *bound) if bound else function
