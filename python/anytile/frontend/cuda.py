"""Handing legalised IR to stock Triton's NVIDIA back end."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends import backends
from triton.backends.compiler import GPUTarget, Language
from triton.compiler import make_backend

from anytile import _native
from anytile.errors import Error, compiling
from anytile.frontend.ordering import is_power_of_two
from anytile.frontend.slicing import MARKER_LIBRARY

DEFAULT_ARCH = 90
LEAST_DOT_BITS, LEAST_DESCRIPTOR_BITS = 256, 128

_ROW = r"tensor<(?:\d+x)*(\d+)x[a-z]+(\d+)"


def has_gpu() -> bool:
    return bool(backends["nvidia"].driver.is_active())


def needs_legalizing(text: str) -> bool:
    """Whether stock Triton would refuse this IR.

    This reads the text rather than importing it, so that a kernel with nothing to change can use any op that
    Triton has.
    """
    extents = {extent for shape in set(re.findall(r"tensor<((?:\d+x)+)", text)) for extent in shape[:-1].split("x")}
    return (
        f'libname = "{MARKER_LIBRARY}"' in text
        or not all(is_power_of_two(int(extent)) for extent in extents)
        or any(
            int(depth) * min(int(bits), 16) < LEAST_DOT_BITS
            for depth, bits in re.findall(r'tt\.dot[ "].*?' + _ROW, text)
        )
        or any(int(size) * int(bits) < LEAST_DESCRIPTOR_BITS for size, bits in re.findall("tensordesc<" + _ROW, text))
    )


def _parse(text: str, context: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttir")
        path.write_text(text, encoding="utf-8")
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return module


def legalized(module: Any, policy: str) -> Any:
    """The front end's module itself, if it has nothing to change."""
    text = str(module)
    if not needs_legalizing(text):
        return module
    with compiling("<ttir>", text):
        return _parse(_native.legalize(text, "<ttir>", policy), module.context)


@contextlib.contextmanager
def active() -> Iterator[None]:
    """Makes the GPU's driver the active one for a while."""
    if not has_gpu():
        raise Error("no NVIDIA GPU is available to PyTorch, which Triton launches through")
    drivers = triton.runtime.driver
    previous = drivers._active
    drivers.set_active(drivers.default)
    try:
        yield
    finally:
        drivers.set_active(previous)


def compile_text(text: str, options: dict[str, Any]) -> Any:
    """Compiles IR whose shapes are legal to a cubin, which needs no GPU."""
    options = dict(options)
    arch = options.pop("arch", None)
    if arch is None and has_gpu():
        target = triton.runtime.driver.default.get_current_target()
    else:
        target = GPUTarget("cuda", int(str(arch or DEFAULT_ARCH).removeprefix("sm").lstrip("_")), 32)
    # Triton takes a file as having passed its first stage already, so that is run here.
    backend, context = make_backend(target), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, backend.parse_options(options), Language.TRITON)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttir")
        path.write_text(str(stages["ttir"](_parse(text, context), {})), encoding="utf-8")
        return triton.compile(str(path), target=target, options=options)
