"""What anytile adds to `triton.language`. Use it inside kernels, as `import anytile.language as al`."""

from typing import Any

from triton.language import core

from anytile.frontend import slicing

__all__ = ["extract_slice", "insert_slice"]


@core.builtin
def extract_slice(x: Any, offsets: Any, sizes: Any, _semantic: Any = None) -> Any:
    """The part of `x` that starts at `offsets` and has the constant shape `sizes`.

    An offset that is known only at run time is clamped so that the slice fits. A constant one must fit.
    """
    return slicing.extract(_semantic, x, slicing.windows_at(x, offsets, sizes))


@core.builtin
def insert_slice(x: Any, tile: Any, offsets: Any, _semantic: Any = None) -> Any:
    """A copy of `x` with `tile` written at `offsets`, which are treated as in `extract_slice`.

    A scalar is written as one element.
    """
    part = slicing.as_tile(_semantic, tile, x.dtype)
    sizes = slicing.shape_of(part) or [1] * len(x.shape)
    return slicing.insert(_semantic, x, part, slicing.windows_at(x, offsets, sizes))
