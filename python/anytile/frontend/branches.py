"""A run-time choice between two values of any type, or between two runs of statements.

Triton's own `a if c else b` takes only tiles and scalars, and its `if` cannot change a constant or leave a loop.
"""

import ast
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from triton.language import core

from anytile.frontend import Stock, constants, regions, scalars, syntax
from anytile.frontend.values import (
    as_list,
    as_value,
    describe,
    handles_of,
    is_number,
    is_sequence,
    is_tile,
    leaves_of,
    shape_of,
    unwrap,
    with_items,
)


@dataclasses.dataclass
class Arm:
    block: Any
    scope: dict[str, Any]
    """The variables at its end."""
    result: Any


def as_condition(semantic: Any, value: Any) -> Any:
    value = unwrap(value)
    if value is None or is_number(value):
        return semantic.to_tensor(bool(value))
    if not isinstance(value, core.tensor) or value.numel.value != 1:
        raise TypeError(
            f"a condition must be one value, not {describe(value)}\n"
            "note: reduce it with tl.any or tl.all, or choose for each element with tl.where"
        )
    return semantic.cast(semantic.unsplat(value) if is_tile(value) else value, core.int1)


def trace(generator: Any, body: Callable[[], Any]) -> Arm:
    """Emits `body` into a block of its own."""
    with regions.own_scope(generator), regions.inside(generator.builder) as block:
        result = body()
        return Arm(block, dict(generator.lscope), result)


def is_same(x: Any, y: Any) -> bool:
    """Whether two values are one. Triton copies a value that a region does not change."""
    if is_sequence(x) and is_sequence(y):
        return len(as_list(x)) == len(as_list(y)) and all(map(is_same, as_list(x), as_list(y)))
    x, y = unwrap(x), unwrap(y)
    if isinstance(x, core.base_value) and isinstance(y, core.base_value):
        return bool(x.type == y.type) and list(map(id, handles_of(x))) == list(map(id, handles_of(y)))
    return x is y or (type(x) is type(y) and bool(x == y))


def _fits(number: Any, value: Any) -> bool:
    """Whether a constant can take the type of `value`."""
    if not isinstance(value, core.tensor) or value.dtype.is_ptr() or value.dtype == core.void:
        return False
    if value.dtype.is_floating():
        return True
    return isinstance(number, int) and scalars.wrap(number, value.dtype) == number


def conform(semantic: Any, value: Any, other: Any) -> Any:
    """`value` as a run-time value. Where it has a constant, that takes the type of `other` if it can."""
    if is_sequence(value) and is_sequence(other) and len(as_list(value)) == len(as_list(other)):
        return with_items(
            value, [conform(semantic, *pair) for pair in zip(as_list(value), as_list(other), strict=True)]
        )
    if not is_number(value):
        return as_value(value)
    number, other = unwrap(value), unwrap(other)
    if is_number(other) and isinstance(other, float) and not isinstance(number, float):
        return semantic.to_tensor(float(number))
    if not _fits(number, other):
        return semantic.to_tensor(number)
    return semantic.splat(semantic.cast(constants.convert(semantic, number, other.dtype), other.dtype), shape_of(other))


class Choice:
    """An `scf.if`, built from two arms and the pairs of values that they give."""

    def __init__(self, generator: Any, condition: Any, then: Arm, otherwise: Arm) -> None:
        self.generator, self.condition, self.arms = generator, condition, (then, otherwise)
        self.pairs: list[Sequence[Any]] = []

    @contextlib.contextmanager
    def at_end_of(self, arm: Arm) -> Iterator[None]:
        with regions.inside(self.generator.builder, arm.block):
            yield

    def add(self, first: Any, second: Any) -> bool:
        """Adds a result, unless the two values have different types."""
        pair = []
        for arm, value, other in zip(self.arms, (first, second), (second, first), strict=True):
            with self.at_end_of(arm):
                pair.append(conform(self.generator.semantic, value, other))
        if is_alike := bool(pair[0].type == pair[1].type):
            self.pairs.append(pair)
        return is_alike

    def add_from(self, arm: Arm, value: Any) -> None:
        """Adds a result that means something only after one of the arms."""
        other = self.arms[1] if arm is self.arms[0] else self.arms[0]
        with self.at_end_of(other):
            nothing = regions.undefined(self.generator.builder, value.type)
        self.pairs.append((value, nothing) if arm is self.arms[0] else (nothing, value))

    def emit(self) -> list[Any]:
        builder = self.generator.builder
        yielded = [[handle for pair in self.pairs for handle in handles_of(pair[side])] for side in (0, 1)]
        choice = builder.create_if_op([handle.get_type() for handle in yielded[0]], self.condition.handle, True)
        for arm, block, handles in zip(
            self.arms, (choice.get_then_block(), choice.get_else_block()), yielded, strict=True
        ):
            arm.block.merge_block_before(block)
            if handles:
                with regions.inside(builder, block):
                    builder.create_yield_op(handles)
        handles, cursor, results = [choice.get_result(at) for at in range(len(yielded[0]))], 0, []
        for pair in self.pairs:
            result, cursor = pair[0].type._unflatten_ir(handles, cursor)
            note_choice(self.generator.semantic, self.condition, result, *pair)
            results.append(result)
        return results


def note_choice(semantic: Any, condition: Any, result: Any, first: Any, second: Any) -> None:
    """A choice by a known condition is as well known as what it chooses."""
    if (truth := scalars.constant(semantic, condition)) is not None:
        for leaf, source in zip(leaves_of(result), leaves_of(first if truth else second), strict=False):
            scalars.assume_equal(semantic, leaf, source)


def merge_scopes(choice: Choice, settle: Callable[[str], bool] | None = None) -> None:
    """Emits the choice, and gives each variable its value from the arm that runs.

    `settle` is asked about a variable that one arm lacks, or that has two types, and says if it has added a result.
    """
    generator, (then, otherwise), names = choice.generator, choice.arms, []
    for name in then.scope | otherwise.scope:
        is_in_both = name in then.scope and name in otherwise.scope
        first, second = then.scope.get(name), otherwise.scope.get(name)
        if is_in_both and name not in generator.lscope and is_number(first) and is_number(second):
            continue  # As in Triton, a constexpr belongs to its arm.
        if is_in_both and is_same(first, second):
            if name not in generator.lscope or not is_same(first, generator.lscope[name]):
                generator.set_value(name, first)
        elif (is_in_both and choice.add(first, second)) or (settle and settle(name)):
            names.append(name)
        elif is_in_both:
            raise TypeError(
                f"{name} is {describe(first)} in one branch and {describe(second)} in the other\n"
                "note: give it one type and shape in both, or use two names"
            )
    for name, value in zip(names, choice.emit(), strict=True):
        generator.set_value(name, value)


def _is_nothing(value: Any) -> bool:
    return unwrap(value) is None or (isinstance(value, core.tensor) and value.dtype == core.void)


def choose(generator: Any, condition: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    """`first() if condition else second()`."""
    then, otherwise = trace(generator, first), trace(generator, second)
    choice = Choice(generator, condition, then, otherwise)
    if _is_nothing(then.result) and _is_nothing(otherwise.result):
        choice.emit()
        return None
    if not choice.add(then.result, otherwise.result):
        raise TypeError(
            f"this run-time choice has inconsistent types: {describe(then.result)} and {describe(otherwise.result)}\n"
            "note: give both one type and shape, or use tl.where, which broadcasts"
        )
    return choice.emit()[0]


def visit_conditional(stock: Stock, generator: Any, node: ast.IfExp) -> Any:
    test = generator.visit(node.test)
    if generator.is_gluon or not isinstance(test, core.tensor):
        return stock(
            generator, ast.copy_location(ast.IfExp(syntax.known(test, node.test), node.body, node.orelse), node)
        )
    condition = as_condition(generator.semantic, test)
    return choose(generator, condition, lambda: generator.visit(node.body), lambda: generator.visit(node.orelse))
