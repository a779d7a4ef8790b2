"""Chooses the multiples of 2, 4 and 8 that are worth telling Triton about."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

WIDEST = 16


def arguments_of(accesses: Sequence[Any]) -> list[int]:
    return sorted({number for _, terms in accesses for _, numbers in terms for number in numbers})


def _widths(accesses: Sequence[Any], divisors: Mapping[int, int]) -> list[int]:
    """The bytes that each access can move at a time."""
    return [
        max(element, min(WIDEST, *(known * math.prod(divisors[it] for it in numbers) for known, numbers in terms)))
        for element, terms in accesses
    ]


def choose_divisors(accesses: Sequence[Any], value: Callable[[int], int]) -> tuple[tuple[int, int], ...]:
    """The least that makes each access as wide as it can be, so that few launches need a kernel of their own.

    An access is its element's size, and terms that must be multiples of its width. A term is a known factor times
    some arguments.
    """
    divisors = {number: math.gcd(value(number), WIDEST) for number in arguments_of(accesses)}
    widest = _widths(accesses, divisors)
    for number in sorted(divisors, key=divisors.__getitem__):
        while divisors[number] > 1 and _widths(accesses, divisors | {number: divisors[number] // 2}) == widest:
            divisors[number] //= 2
    return tuple((number, divisor) for number, divisor in divisors.items() if divisor > 1)
