"""Python's numbers as values of a given type. Triton makes every float an f32 first, and so loses digits."""

import math
from typing import Any

import numpy as np
from triton.language import core


def convert(semantic: Any, number: int | float, dtype: Any) -> Any:
    """A scalar that, once cast to `dtype`, is `number` rounded only once."""
    if isinstance(number, int):
        is_too_long = dtype.is_floating() and not -(2**63) <= number < 2**64
        return convert(semantic, float(number), dtype) if is_too_long else semantic.to_tensor(number)
    # The builder is asked directly, since `scalar_constant` may drop the sign of a zero.
    if dtype.is_fp64():
        return core.tensor(semantic.builder.get_fp64(number), core.float64)
    if dtype.is_floating():
        single = number if dtype.is_fp32() else _round_to_odd(number)
        return core.tensor(semantic.builder.get_fp32(single), core.float32)
    if dtype.is_int() and not dtype.is_bool() and math.isfinite(number):
        whole = math.trunc(number)
        if dtype.get_int_min_value() <= whole <= dtype.get_int_max_value():
            return semantic.to_tensor(whole)
    return semantic.to_tensor(number)


def _round_to_odd(number: float) -> float:
    """The f32 next to `number` whose last bit is set. It rounds to any narrower format just as `number` does."""
    with np.errstate(over="ignore", under="ignore"):
        nearest = np.float32(number)
        if float(nearest) == number or not np.isfinite(nearest) or nearest.view(np.uint32) & 1:
            return float(nearest)
        toward = np.float32(math.copysign(math.inf, number - float(nearest)))
        return float(np.nextafter(nearest, toward))
