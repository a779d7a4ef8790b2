"""What anytile adds to `triton.language`. Use it inside kernels, as `import anytile.language as al`."""

from typing import Any

from triton.language import core

from anytile.frontend import joining, slicing
from anytile.frontend.values import describe, is_tile, shape_of, unwrap

__all__ = ["extract_slice", "insert_slice"]


@core.builtin
def extract_slice(x: Any, offsets: Any, sizes: Any, strides: Any = None, _semantic: Any = None) -> Any:
    """The part of `x` that starts at `offsets` and has the constant shape `sizes`.

    `strides` are the constant steps between its elements, by default 1. An offset that is known only at run time is
    clamped so that the slice fits. A constant one must fit.
    """
    return slicing.extract(_semantic, x, slicing.windows_at(_semantic, x, offsets, sizes, strides))


@core.builtin
def insert_slice(x: Any, tile: Any, offsets: Any, sizes: Any = None, strides: Any = None, _semantic: Any = None) -> Any:
    """A copy of `x` with `tile` written at `offsets`. The other arguments are as in `extract_slice`.

    `tile` is broadcast to `sizes`. Without them it keeps its shape, and a scalar is written as one element.
    """
    if not is_tile(x):
        raise TypeError(f"insert_slice writes into a tile, not {describe(x)}")
    part = joining.as_array(_semantic, tile, x.dtype)
    sizes = (shape_of(part) or [1] * len(x.shape)) if unwrap(sizes) is None else sizes
    windows = slicing.windows_at(_semantic, x, offsets, sizes, strides)
    if is_tile(part):
        part = slicing.broadcast(_semantic, part, [window.size for window in windows])
    return slicing.insert(_semantic, x, part, windows)
