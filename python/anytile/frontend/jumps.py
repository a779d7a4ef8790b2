"""`break`, `continue` and `return` in loops, and loops over lists.

The IR has no jumps, so each loop gets a hidden variable, its state, and what follows a jump tests that:

    for i in range(n):          while state < BREAK and i < n:
        if done(i):                 state = RUNNING
            break                   if done(i): state = BREAK
        work(i)                     if state == RUNNING: work(i)

A `return` sets the state of every loop around it, and keeps its value in another hidden variable. A loop in which
Triton meets no jump, since a constexpr rules it out, is left to Triton.
"""

import ast
import copy
import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from triton.language import core

from anytile.frontend import Stock, branches, loops, regions, scalars, syntax, unrolling
from anytile.frontend.values import as_value, at_run_time, describe, is_number, unwrap

_RESULT = "return.value"


class _State(enum.IntEnum):
    RUNNING = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3


def _jumps_in(statements: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The statements that leave these."""
    for statement in statements:
        if isinstance(statement, ast.Break | ast.Continue | ast.Return):
            yield statement
        elif isinstance(statement, ast.For | ast.While):
            yield from (jump for jump in _jumps_in(statement.body) if isinstance(jump, ast.Return))
            yield from _jumps_in(statement.orelse)
        elif isinstance(statement, ast.If | ast.With):
            yield from _jumps_in([*statement.body, *getattr(statement, "orelse", [])])


class _Body:
    """Emits the statements of one loop. Each method that emits some says whether their end can be reached."""

    def __init__(self, generator: Any, node: ast.For | ast.While) -> None:
        self.generator, self.semantic, self.node = generator, generator.semantic, node
        self.enclosing: list[_Body] = loops.function_of(generator).jumping_loops
        self.state_name = f"state.{len(self.enclosing)}"
        self.outer_names = set(generator.lscope)
        self.jumps: set[_State] = set()
        """Those that have been met."""
        self.result_type: Any = None
        self.retyped: dict[str, str] = {}
        """The variables whose type depends on whether a jump is taken, each with the two types."""

    @property
    def may_leave(self) -> bool:
        return bool(self.jumps - {_State.CONTINUE})

    def set_state(self, state: _State) -> None:
        self.generator.set_value(self.state_name, self.semantic.to_tensor(int(state)))

    def known_state(self) -> int | None:
        return scalars.constant(self.semantic, self.generator.lscope[self.state_name])

    def is_below(self, state: _State) -> Any:
        return self.semantic.less_than(self.generator.lscope[self.state_name], self.semantic.to_tensor(int(state)))

    def run_round(self) -> None:
        self.set_state(_State.RUNNING)
        self.enclosing.append(self)
        try:
            self.run(self.node.body)
        finally:
            self.enclosing.pop()

    def end_round(self) -> None:
        for name, types in self.retyped.items():
            problem = f"it is {types}, by whether a `break`, `continue` or `return` is taken"
            if name in self.outer_names:
                raise TypeError(
                    f"this loop cannot change {name}: {problem}\n"
                    "note: keep its type and length; write into a tile of the full size, as in `kept[i] = x`"
                )
            if name in self.generator.lscope:
                loops.refuse_reads(self.generator, name, problem)

    def run(self, statements: Sequence[ast.stmt]) -> bool:
        for at, statement in enumerate(statements):
            if not self._step(statement) or self.known_state() not in (None, _State.RUNNING):
                return False
            if self.known_state() is None and (rest := statements[at + 1 :]):
                return self.guard(_State.CONTINUE, functools.partial(self.run, rest))
        return True

    def guard(self, limit: _State, body: Callable[[], bool]) -> bool:
        """Runs `body` if the state is below `limit`."""

        def resume() -> bool:
            self.set_state(_State.RUNNING)
            return body()

        return self._branch(self.is_below(limit), resume, lambda: False)

    def _step(self, statement: ast.stmt) -> bool:
        generator = self.generator
        if isinstance(statement, ast.For | ast.While) or not any(_jumps_in([statement])):
            generator.visit(statement)
            return True
        return bool(generator.visit(syntax.computed(functools.partial(self._jump, statement), statement)))

    def _jump(self, statement: ast.stmt) -> bool:
        """For a jump, or a statement with one inside."""
        match statement:
            case ast.If(test=test, body=body, orelse=orelse):
                truth = unwrap(self.generator.visit(test))
                if truth is None or is_number(truth):
                    return self.run(body if truth else orelse)
                condition = branches.as_condition(self.semantic, truth)
                return self._branch(condition, lambda: self.run(body), lambda: self.run(orelse))
            case ast.Break() | ast.Continue():
                state = _State.BREAK if isinstance(statement, ast.Break) else _State.CONTINUE
                self.set_state(state)
                self.jumps.add(state)
            case ast.Return(value=value):
                self._return(self.generator.visit(value))
            case _:
                raise TypeError("a jump cannot leave a `with` block\nnote: set a flag in it, and jump after it")
        return False

    def _return(self, value: Any) -> None:
        if unwrap(value) is not None:
            earlier = self.generator.lscope.get(_RESULT)
            value = at_run_time(self.semantic, branches.conform(self.semantic, value, earlier))
            if earlier is not None and earlier.type != value.type:
                raise TypeError(f"this returns {describe(value)}, and another `return` gives {describe(earlier)}")
            self.generator.set_value(_RESULT, value)
        for loop in self.enclosing:
            loop.set_state(_State.RETURN)
            loop.jumps.add(_State.RETURN)
            loop.result_type = loop.result_type if unwrap(value) is None else value.type

    def _branch(self, condition: Any, first: Callable[[], bool], second: Callable[[], bool]) -> bool:
        then, otherwise = branches.trace(self.generator, first), branches.trace(self.generator, second)
        choice = branches.Choice(self.generator, condition, then, otherwise)

        def settle(name: str) -> bool:
            """What follows the branch needs only the value from an arm that has not jumped."""
            holders = [arm for arm in (then, otherwise) if name in arm.scope]
            if name == _RESULT and len(holders) == 1:
                source = holders[0]
            elif name != _RESULT and not (then.result and otherwise.result):
                source = otherwise if otherwise.result else then
            else:
                return False
            if len(holders) == 2:
                self.retyped[name] = " or ".join(describe(arm.scope[name]) for arm in holders)
            if name in source.scope:
                choice.add_from(source, as_value(source.scope[name]))
            return name in source.scope

        branches.merge_scopes(choice, settle)
        return bool(then.result or otherwise.result)

    def finish(self, is_endless: bool = False) -> None:
        """Emits what follows the loop: a `return` that has come out of it, and its `else`."""
        generator, node = self.generator, self.node
        has_ended = self.is_below(_State.BREAK) if self.may_leave else core.constexpr(True)
        has_returned = self.known_state() == _State.RETURN or (is_endless and _State.BREAK not in self.jumps)
        if _State.RETURN in self.jumps and not self.enclosing:
            test = core.constexpr(True) if has_returned else self.semantic.not_(self.is_below(_State.RETURN))
            value = syntax.known(loops.unbind(generator, _RESULT), node) if _RESULT in generator.lscope else None
            leave = ast.copy_location(ast.Return(value), node)
            generator.visit(ast.copy_location(ast.If(syntax.known(test, node), [leave], []), node))
        loops.unbind(generator, self.state_name)
        if node.orelse:
            otherwise = ast.copy_location(ast.If(syntax.known(has_ended, node), node.orelse, []), node)
            (self.enclosing[-1]._step if self.enclosing else generator.visit)(otherwise)


def _unroll(generator: Any, node: ast.For) -> None:
    items, body = unrolling.items_of(generator, node.iter), _Body(generator, node)
    is_target_read_later = node.target in loops.function_of(generator).live_counters
    body.set_state(_State.RUNNING)

    def run_round(item: Any) -> bool:
        unrolling.bind(generator, node.target, item)
        body.run_round()
        return True  # Even after a jump, what the round assigns is needed.

    for item in items:
        state = body.known_state()
        if state is not None and state >= _State.BREAK:
            break
        if state is None and body.may_leave:
            if not is_target_read_later:  # It then need not pass through the branch, and stays a constant.
                unrolling.bind(generator, node.target, item)
            body.guard(_State.BREAK, functools.partial(run_round, item))
        else:
            run_round(item)
        body.end_round()
    body.finish()


def _emit_loop(generator: Any, node: Any, emit: Callable[[Any, Callable[[], Any] | None], None]) -> _Body | None:
    """`emit` takes the loop, and a test that must also hold for it to go on. Returns None if the loop has no jump."""
    body = _Body(generator, node)

    def run_round() -> None:
        body.run_round()
        body.end_round()

    rewritten = copy.copy(node)
    rewritten.body, rewritten.orelse = [syntax.computed(run_round, node)], []
    with regions.trial(generator):
        emit(rewritten, None)
    if not body.jumps and not node.orelse:
        return None
    if body.result_type is not None and _RESULT not in generator.lscope:
        generator.set_value(_RESULT, regions.undefined(generator.builder, body.result_type))
    if body.may_leave:
        body.set_state(_State.RUNNING)
    emit(rewritten, (lambda: body.is_below(_State.BREAK)) if body.may_leave else None)
    if not body.may_leave:
        body.set_state(_State.RUNNING)
    return body


def visit_for(stock: Stock, generator: Any, node: ast.For) -> Any:
    if generator.is_gluon:
        return stock(generator, node)
    kind, jumps = unrolling.range_kind(generator, node.iter), list(_jumps_in(node.body))
    if kind is core.static_range:
        # Outside any run-time loop, Triton can return from an unrolled one.
        is_inside_loop = generator.scf_stack or loops.function_of(generator).jumping_loops
        jumps = [jump for jump in jumps if is_inside_loop or not isinstance(jump, ast.Return)]
        if not jumps and not node.orelse and isinstance(node.target, ast.Name):
            return stock(generator, _with_constant_bounds(generator, node))
    if kind is None or kind is core.static_range:
        return _unroll(generator, node)
    if not isinstance(node.target, ast.Name):
        raise TypeError("the counter of a loop over a range must be one name")

    def emit(loop: ast.For, goes_on: Callable[[], Any] | None) -> None:
        if goes_on:
            loops.emit_as_while(generator, loop, kind, goes_on)
        else:
            stock(generator, loop)

    if (jumps or node.orelse) and (body := _emit_loop(generator, node, emit)):
        return body.finish()
    return stock(generator, node)


def _with_constant_bounds(generator: Any, node: Any) -> Any:
    bounds = unrolling.constant_range(generator, node.iter)
    node = copy.copy(node)
    node.iter = copy.copy(node.iter)
    node.iter.args = [syntax.known(core.constexpr(it), node.iter) for it in (bounds.start, bounds.stop, bounds.step)]
    node.iter.keywords = []
    return node


def visit_while(stock: Stock, generator: Any, node: ast.While) -> Any:
    if generator.is_gluon:
        return stock(generator, node)
    semantic, is_endless = generator.semantic, False

    def test() -> Any:
        nonlocal is_endless
        value = generator.visit(node.test)
        is_endless = is_number(value) and bool(value)
        return value if isinstance(value, core.condition) else branches.as_condition(semantic, value)

    def bare_test() -> Any:
        value = test()
        return branches.as_condition(semantic, value.condition) if isinstance(value, core.condition) else value

    def test_unless_left(goes_on: Callable[[], Any]) -> Any:
        """After a jump, the test could load from where it must not."""
        return goes_on() if is_endless else branches.choose(generator, goes_on(), bare_test, lambda: False)

    def emit(loop: ast.While, goes_on: Callable[[], Any] | None) -> None:
        loop = copy.copy(loop)
        loop.test = syntax.computed(functools.partial(test_unless_left, goes_on) if goes_on else test, node.test)
        stock(generator, loop)

    if (any(_jumps_in(node.body)) or node.orelse) and (body := _emit_loop(generator, node, emit)):
        return body.finish(is_endless)
    return emit(node, None)
