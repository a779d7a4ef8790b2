"""Runs a `HostProgram`: finds, for a launch, an interval that holds each value in every program."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

Interval = tuple[int, int]


class Unproved(Exception):
    """Says which rule may not hold."""


def _corners(apply: Callable[[int, int], int]) -> Callable[[Interval, Interval], Interval]:
    def over(x: Interval, y: Interval) -> Interval:
        values = (apply(x[0], y[0]), apply(x[0], y[1]), apply(x[1], y[0]), apply(x[1], y[1]))
        return min(values), max(values)

    return over


def _quotient(x: int, y: int) -> int:
    return abs(x) // y * (1 if x >= 0 else -1)


def _positive(y: Interval) -> Interval:
    if y[0] < 1:
        raise Unproved("a divisor or a loop's step may not be positive")
    return y


def _remainder(x: Interval, y: Interval) -> Interval:
    low, high = _corners(_quotient)(x, _positive(y))
    if low == high and y[0] == y[1]:
        return x[0] - low * y[0], x[1] - low * y[0]
    return max(min(x[0], 0), 1 - y[1]), min(max(x[1], 0), y[1] - 1)


BINARY: dict[str, Callable[[Interval, Interval], Interval]] = {
    "add": _corners(operator.add),
    "sub": _corners(operator.sub),
    "mul": _corners(operator.mul),
    "div": lambda x, y: _corners(_quotient)(x, _positive(y)),
    "rem": _remainder,
    "min": _corners(min),
    "max": _corners(max),
    "less": _corners(operator.lt),
    "equal": lambda x, y: (x == y and x[0] == x[1], x[0] <= y[1] and y[0] <= x[1]),
    "rounds": lambda span, step: (0, max((span[1] - 1) // _positive(step)[0], 0)),
    "top": lambda x, _: (x[1], x[1]),
}


def _every(bits: int) -> Interval:
    return (0, 1) if bits == 1 else (-(1 << bits - 1), (1 << bits - 1) - 1)


def _run(steps: Sequence[Sequence[Any]], grid: Sequence[int], argument: Callable[[int], int]) -> list[Interval]:
    known: list[Interval] = []
    for op, first, second, third in steps:
        if op in BINARY:
            low, high = BINARY[op](known[first], known[second])
        elif op == "fit":
            (low, high), (least, most) = known[first], _every(second)
            if low < least or high > most:
                raise Unproved("its index arithmetic may overflow")
        elif op == "select":
            arms = [known[arm] for arm, truth in ((second, 1), (third, 0)) if truth in known[first]]
            low, high = min(arms)[0], max(arm[1] for arm in arms)
        elif op == "id":
            low, high = 0, max(grid[first] - 1, 0)
        elif op == "any":
            low, high = _every(first)
        else:
            low = high = {"constant": int, "argument": argument, "programs": grid.__getitem__}[op](first)
        known.append((low, high))
    return known


def describe_tensors(
    host: dict[str, Any], grid: Sequence[int], argument: Callable[[int], int]
) -> list[tuple[int, int, list[int], list[int]]]:
    """For each descriptor: its argument, its offset in bytes, its extents, and its strides in elements."""
    known = _run(host["steps"], grid, argument)
    for truth, otherwise in host["requirements"]:
        if known[truth][0] != 1:
            raise Unproved(otherwise)

    def exactly(step: int) -> int:
        if known[step][0] != known[step][1]:
            raise Unproved("the host cannot compute its tensor's shape")
        return known[step][0]

    return [
        (
            it["argument"],
            exactly(it["offset"]),
            [exactly(step) for step in it["extents"]],
            [exactly(step) // exactly(it["strides"][-1]) for step in it["strides"]],
        )
        for it in host["descriptors"]
    ]
