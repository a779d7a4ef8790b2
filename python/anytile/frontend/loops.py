"""Python's meaning for `range` and `tl.range` where Triton's differs.

Triton's loop only counts up unless its step is a constexpr, and leaves its counter undefined when it ends. A loop
that could be affected is rewritten into one that Triton compiles correctly. Any other is left as it is.
"""

import ast
import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from triton.language import core

from anytile.frontend import Stock, liveness, signs, syntax
from anytile.frontend.values import describe, unwrap

_BOUND_KEYWORDS = ("arg1", "arg2", "step")


@dataclasses.dataclass
class _Function:
    """What is known about the function that one code generator is compiling."""

    node: ast.FunctionDef
    unreadable: dict[str, str] = dataclasses.field(default_factory=dict)
    """For a variable that has no value after its loop, the reason."""
    jumping_loops: list[Any] = dataclasses.field(default_factory=list)
    """Those around the current statement that `jumps` is emitting, from the outermost."""

    @functools.cached_property
    def live_counters(self) -> set[ast.expr]:
        return liveness.live_counters(self.node)

    @functools.cached_property
    def _assignments(self) -> list[tuple[int, str]]:
        return liveness.assignments(self.node)

    def assigned_within(self, statement: ast.stmt) -> set[str]:
        """It goes by lines, since the statement's own tree may have been rewritten."""
        lines = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
        return {name for line, name in self._assignments if line in lines}


def is_hidden(name: str) -> bool:
    """Whether a variable is one of our own. Their names have a dot, so that no kernel can use them."""
    return "." in name


def function_of(generator: Any) -> _Function:
    function: _Function = generator.anytile_function
    return function


def _refusal(name: str, reason: str) -> NameError:
    return NameError(f"{name} cannot be read after its loop: {reason}")


def unbind(generator: Any, name: str) -> Any:
    generator.local_defs.pop(name, None)
    return generator.lscope.pop(name, None)


def refuse_reads(generator: Any, variable: str, problem: str) -> None:
    """Until the name is assigned again."""
    look_up, unreadable = generator.dereference_name, function_of(generator).unreadable

    def look_up_or_refuse(name: str) -> Any:
        if name in unreadable and name not in generator.lscope:
            raise _refusal(name, unreadable[name])
        return look_up(name)

    if not unreadable:
        generator.dereference_name = look_up_or_refuse
    unreadable[variable] = problem
    unbind(generator, variable)


def visit_function(stock: Stock, generator: Any, node: ast.FunctionDef) -> Any:
    generator.anytile_function = _Function(node)
    return stock(generator, node)


def visit_for(stock: Stock, generator: Any, node: ast.For) -> Any:
    if generator.is_gluon or not isinstance(node.iter, ast.Call) or not isinstance(node.target, ast.Name):
        return stock(generator, node)
    kind = generator.visit(node.iter.func)
    if kind is not core.range and not (kind is range and 1 <= len(node.iter.args) <= 3):
        return stock(generator, node)

    loop = _Loop(generator, node, kind)
    if not all(map(_is_integer, (loop.start, loop.end, loop.step))):
        return stock(generator, loop.node)  # Triton says what is wrong.
    if _may_count_down(generator, node.iter, loop.step):
        loop.allow_counting_down()
    if node.target in function_of(generator).live_counters:
        return loop.emit_and_keep_counter(stock)
    return loop.emit(stock)


def emit_as_while(generator: Any, node: ast.For, kind: Any, goes_on: Callable[[], Any]) -> None:
    """A loop over a range that also ends once the scalar from `goes_on` is false."""
    loop = _Loop(generator, node, kind)
    for bound in (loop.start, loop.end, loop.step):
        if not _is_integer(bound):
            raise TypeError(f"a range's bounds and step must be integers, not {describe(bound)}")
    emit = functools.partial(loop.emit_as_while, goes_on)
    if node.target in function_of(generator).live_counters:
        loop.emit_and_keep_counter(emit)
    else:
        loop.emit(emit)


def _may_count_down(generator: Any, call: ast.Call, step: Any) -> bool:
    """Whether the step is a run-time value that could be negative."""
    if not isinstance(step, core.tensor) or step.dtype.is_int_unsigned():
        return False
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    written = call.args[2] if len(call.args) > 2 else keywords.get("step")
    return not signs.Signs(generator, function_of(generator).node).is_non_negative(written)


def _is_integer(value: Any) -> bool:
    if isinstance(value, core.tensor):
        return not value.type.is_block() and bool(value.dtype.is_int())
    return isinstance(value, int)


class _Loop:
    """A copy of a `for` statement to rewrite. The arguments of its range are evaluated once, here."""

    def __init__(self, generator: Any, node: Any, kind: Any) -> None:
        self.generator, self.semantic, self.counter = generator, generator.semantic, node.target.id
        call = node.iter
        args = [generator.visit(arg) for arg in call.args]
        keywords = dict(generator.visit(keyword) for keyword in call.keywords)
        bounds = core.range(*args, **keywords) if kind is core.range else core.range(*args)
        self.start, self.end, self.step = unwrap(bounds.start), unwrap(bounds.end), unwrap(bounds.step)
        self.has_own_index = False

        self.node = copy.copy(node)
        self.node.iter = copy.copy(call)
        self.node.iter.args = [syntax.known(value, arg) for value, arg in zip(args, call.args, strict=True)]
        self.node.iter.keywords = [
            ast.keyword(keyword.arg, syntax.known(keywords[keyword.arg], keyword)) for keyword in call.keywords
        ]

    @functools.cached_property
    def counter_type(self) -> Any:
        types = [self.semantic.to_tensor(bound).dtype for bound in (self.start, self.end, self.step)]
        return functools.reduce(self.semantic.integer_promote_impl, types)

    def allow_counting_down(self) -> None:
        """Runs the loop over an index that rises by `abs(step)`, and computes the counter from that.

        With a positive step, the index is the counter. With a negative one it starts from the lowest integer, so
        that any distance fits: `range(4, -1, -2)` becomes `range(MIN, MIN + 5, 2)`, and its counter is
        `4 - (index - MIN)`.

        It takes only sums, products, minima and maxima. Triton follows alignment through those, and our analysis
        evaluates them at a launch; a select or a second loop would lose one or the other.
        """
        semantic = self.semantic
        dtype = core.int32 if self.counter_type.get_int_max_value() < 2**31 else core.int64
        add, sub, mul = (
            functools.partial(op, sanitize_overflow=False) for op in (semantic.add, semantic.sub, semantic.mul)
        )
        minimum, maximum = (
            functools.partial(op, propagate_nan=core.PropagateNan.NONE) for op in (semantic.minimum, semantic.maximum)
        )
        start, end, step = (self._as(dtype, bound) for bound in (self.start, self.end, self.step))
        zero, one, minus_one, lowest = (self._as(dtype, number) for number in (0, 1, -1, dtype.get_int_min_value()))

        sign = maximum(minimum(step, one), minus_one)
        down = sub(zero, minimum(sign, zero))
        up = sub(one, down)
        origin = mul(down, lowest)
        distance_down = sub(start, minimum(start, end))
        first = add(mul(up, start), origin)
        limit = add(add(mul(up, end), mul(down, distance_down)), origin)

        def compute_counter() -> None:
            travelled = sub(self.generator.lscope[self.counter], first)
            self.generator.set_value(self.counter, self._as(self.counter_type, add(start, mul(travelled, sign))))

        call = self.node.iter
        call.args[:3] = [syntax.known(bound, call) for bound in (first, limit, mul(step, sign))]
        call.keywords = [keyword for keyword in call.keywords if keyword.arg not in _BOUND_KEYWORDS]
        self.node.body = [syntax.computed(compute_counter, self.node), *self.node.body]
        self.has_own_index = True

    def emit(self, stock: Stock) -> None:
        stock(self.generator, self.node)
        if self.has_own_index:  # Nothing reads this, but an enclosing loop or branch may check its type.
            self.generator.set_value(self.counter, self._as(self.counter_type, self.generator.lscope[self.counter]))

    def emit_and_keep_counter(self, stock: Stock) -> None:
        """Carries the counter's latest value out of the loop, in a variable that no kernel can name."""
        generator, latest = self.generator, f"{self.counter}.{self.node.lineno}"
        before, problem = self._value_if_empty()
        is_outer_name = isinstance(generator.lscope.get(self.counter), core.tensor) and (
            self.counter not in generator.local_defs
        )
        dtype = self.semantic.integer_promote_impl(self.counter_type, self.semantic.to_tensor(before).dtype)

        def remember() -> None:
            nonlocal problem
            value = unwrap(generator.lscope.get(self.counter))
            if _is_integer(value) and self.semantic.to_tensor(value).dtype in (self.counter_type, dtype):
                generator.set_value(latest, self._as(dtype, value))
            else:
                problem = "the loop gives it a value of another type, which needs a name of its own"

        generator.set_value(latest, self._as(dtype, before))
        self.node.body = [*self.node.body, syntax.computed(remember, self.node)]
        stock(generator, self.node)
        generator.set_value(self.counter, unbind(generator, latest))
        if problem and is_outer_name:  # The enclosing loop or branch reads it, to pass it on.
            raise _refusal(self.counter, problem)
        if problem:
            refuse_reads(generator, self.counter, problem)

    def emit_as_while(self, goes_on: Callable[[], Any], generator: Any, node: ast.For) -> None:
        """Stands in for Triton's `visit_For`. The last round is found before the step, which may wrap."""
        semantic, dtype = self.semantic, self.counter_type
        unsigned = core.get_int_dtype(dtype.int_bitwidth, signed=False)
        upcoming, has_more = (f"{self.counter}.{role}.{node.lineno}" for role in ("next", "more"))
        start, end, step = (self._as(dtype, bound) for bound in (self.start, self.end, self.step))
        given_step, zero = semantic.to_tensor(self.step), semantic.to_tensor(0)
        rises, falls = semantic.greater_than(given_step, zero), semantic.less_than(given_step, zero)

        def distance(first: Any, last: Any) -> Any:
            onward = semantic.where(rises, semantic.sub(last, first, False), semantic.sub(first, last, False))
            return semantic.cast(onward, unsigned)

        def start_round() -> None:
            counter = generator.lscope[upcoming]
            generator.set_value(self.counter, counter)
            generator.set_value(upcoming, semantic.add(counter, step, False))
            generator.set_value(has_more, semantic.greater_than(distance(counter, end), stride))

        stride = distance(self._as(dtype, 0), step)
        runs_up = semantic.and_(rises, semantic.less_than(start, end))
        generator.set_value(has_more, semantic.or_(runs_up, semantic.and_(falls, semantic.greater_than(start, end))))
        generator.set_value(upcoming, start)
        unbind(generator, self.counter)
        test = syntax.computed(lambda: semantic.and_(generator.lscope[has_more], goes_on()), node)
        generator.visit(ast.copy_location(ast.While(test, [syntax.computed(start_round, node), *node.body], []), node))
        unbind(generator, has_more)
        generator.set_value(self.counter, unbind(generator, upcoming))

    def _value_if_empty(self) -> tuple[Any, str]:
        """The counter's value after a loop of no iterations, and why Python's cannot be given, if it cannot."""
        generator, bounds = self.generator, (self.start, self.end, self.step)
        if all(isinstance(bound, int) for bound in bounds) and self.step != 0 and range(*bounds):
            return self.start, ""
        if self.counter in generator.lscope:
            earlier = unwrap(generator.lscope[self.counter])
            if _is_integer(earlier):
                return earlier, ""
            return self.start, "if the loop is empty it keeps its earlier value, which is not an integer"
        if generator.scf_stack:
            return self.start, "the loop may be empty, so give it a value before the enclosing loop"
        # Python would raise an error, so any value will do, unless an earlier loop has left one.
        return self.start, function_of(generator).unreadable.get(self.counter, "")

    def _as(self, dtype: Any, value: Any) -> Any:
        return self.semantic.cast(self.semantic.to_tensor(value), dtype)
