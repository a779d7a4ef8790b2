"""Which integer expressions cannot be negative: constants, program ids and counts, and sums and products of those.

Triton's builder cannot be asked which op made a value, so this reads the source. A variable cannot be negative if
nothing that the function assigns to it can be.
"""

import ast
import collections
from types import ModuleType
from typing import Any

from triton.language import core


class Signs:
    def __init__(self, generator: Any, function: ast.FunctionDef) -> None:
        self._generator = generator
        self._parameters = {parameter.arg for parameter in function.args.args}
        self._assigned = _assigned_values(function)
        self._assumed: set[str] = set()

    def is_non_negative(self, node: ast.expr | None) -> bool:
        match node:
            case ast.Constant(value=int(number)):
                return number >= 0
            case ast.Name(id=name):
                return self._name_is_non_negative(name)
            case ast.BinOp(left=left, op=ast.Add() | ast.Mult() | ast.FloorDiv(), right=right):
                return self.is_non_negative(left) and self.is_non_negative(right)
            case ast.Call(func=ast.Attribute(value=operand, attr="to"), args=[dtype]):
                return self._look_up(dtype) is core.int64 and self.is_non_negative(operand)
            case ast.Call(func=function):
                called = self._look_up(function)
                return called is core.num_programs or called is core.program_id
        return False

    def _name_is_non_negative(self, name: str) -> bool:
        values, current = self._assigned.get(name, []), self._look_up(ast.Name(name))
        definitions = len(values) + (1 if name in self._parameters else 0)
        if isinstance(current, core.constexpr) and definitions <= 1 and None not in values:
            return isinstance(current.value, int) and current.value >= 0
        if name in self._parameters or not values:
            return False
        # `step = step * 2` keeps the sign that `step` had, so each variable is examined only once.
        if name in self._assumed:
            return True
        self._assumed.add(name)
        return all(map(self.is_non_negative, values))

    def _look_up(self, node: ast.expr) -> Any:
        """The value of a name, or of a module's attribute. None for anything else."""
        match node:
            case ast.Name(id=name):
                return self._generator.lscope.get(name, self._generator.gscope.get(name))
            case ast.Attribute(value=owner, attr=name) if isinstance(module := self._look_up(owner), ModuleType):
                return getattr(module, name, None)
        return None


def _assigned_values(function: ast.FunctionDef) -> dict[str, list[ast.expr | None]]:
    """What is assigned to each variable. None stands for a loop's counter, an item of a call's result and the like."""
    value_of: dict[ast.expr, ast.expr | None] = {}
    assigned = collections.defaultdict(list)
    for node in ast.walk(function):  # It reaches a statement before that statement's target.
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                value_of.update(zip(targets, values, strict=False))
            case ast.Assign(targets=[target], value=value):
                value_of[target] = value
            case ast.AnnAssign(target=target, value=annotated_value):
                value_of[target] = annotated_value
            case ast.AugAssign(target=target, op=op, value=value):
                value_of[target] = ast.BinOp(target, op, value)
            case ast.Name(id=name, ctx=ast.Store()):
                assigned[name].append(value_of.get(node))
    return assigned
