"""Python's meaning for `range` and `tl.range` where Triton's differs.

Triton's loop only counts up unless its step is a constexpr, and leaves its counter undefined when it ends. A loop
that could be affected is rewritten into one that Triton compiles correctly. Any other is left as it is.
"""

import ast
import copy
import dataclasses
import functools
from typing import Any

from triton.language import core

from anytile.frontend import Stock, liveness, signs, syntax
from anytile.frontend.slicing import unwrap

_BOUND_KEYWORDS = ("arg1", "arg2", "step")


@dataclasses.dataclass
class _Function:
    """What is known about the function that one code generator is compiling."""

    node: ast.FunctionDef
    unreadable: dict[str, str] = dataclasses.field(default_factory=dict)
    """For a counter that has no value after its loop, the reason."""

    @functools.cached_property
    def loops_with_live_counters(self) -> set[ast.For]:
        return liveness.loops_with_live_counters(self.node)


def _refusal(counter: str, reason: str) -> NameError:
    return NameError(f"the counter {counter} cannot be read after its loop: {reason}")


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
    if node in generator.anytile_function.loops_with_live_counters:
        return loop.emit_and_keep_counter(stock)
    return loop.emit(stock)


def _may_count_down(generator: Any, call: ast.Call, step: Any) -> bool:
    """Whether the step is a run-time value that could be negative."""
    if not isinstance(step, core.tensor) or step.dtype.is_int_unsigned():
        return False
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    written = call.args[2] if len(call.args) > 2 else keywords.get("step")
    return not signs.Signs(generator, generator.anytile_function.node).is_non_negative(written)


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
        generator.set_value(self.counter, self._unbind(latest))
        if problem and is_outer_name:  # The enclosing loop or branch reads it, to pass it on.
            raise _refusal(self.counter, problem)
        if problem:
            self._refuse_reads(problem)

    def _refuse_reads(self, problem: str) -> None:
        """Until the name is assigned again."""
        generator, look_up = self.generator, self.generator.dereference_name
        unreadable = generator.anytile_function.unreadable

        def look_up_or_refuse(name: str) -> Any:
            if name in unreadable and name not in generator.lscope:
                raise _refusal(name, unreadable[name])
            return look_up(name)

        if not unreadable:
            generator.dereference_name = look_up_or_refuse
        unreadable[self.counter] = problem
        self._unbind(self.counter)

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
        return self.start, generator.anytile_function.unreadable.get(self.counter, "")

    def _unbind(self, name: str) -> Any:
        self.generator.local_defs.pop(name, None)
        return self.generator.lscope.pop(name)

    def _as(self, dtype: Any, value: Any) -> Any:
        return self.semantic.cast(self.semantic.to_tensor(value), dtype)
