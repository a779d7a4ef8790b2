"""Handing rewritten IR to stock Triton's NVIDIA back end."""

import contextlib
import dataclasses
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends import backends
from triton.backends.compiler import GPUTarget, Language
from triton.backends.nvidia.compiler import CUDAOptions
from triton.compiler import compiler, make_backend

from anytile import _native, versions
from anytile.cuda.ptx import split_descriptor_sums
from anytile.cuda.rewriting import Settings, rewrite
from anytile.errors import Error, compiling
from anytile.frontend.ordering import is_power_of_two
from anytile.frontend.slicing import MARKER_LIBRARY
from anytile.settings import build_key, choose_policy

DEFAULT_ARCH = 90
LEAST_DOT_BITS, LEAST_DESCRIPTOR_BITS = 256, 128

_ROW = r"<(?:\d+x)*(\d+)x[a-z]+(\d+)"


@dataclasses.dataclass(frozen=True)
class Options(CUDAOptions):
    """A launch or a `triton.Config` may set the first three."""

    anytile_policy: str | None = None
    anytile_trim: bool = True
    anytile_tma: bool | None = None
    anytile_settings: str = ""


def settings_of(options: Options) -> Settings:
    """Without a variant's own, the settings that hold for any arguments."""
    if options.anytile_settings:
        return Settings.from_json(options.anytile_settings)
    return Settings(choose_policy(options.anytile_policy) or "auto", bool(options.anytile_trim))


def has_gpu() -> bool:
    return bool(backends["nvidia"].driver.is_active())


def shared_limit() -> float:
    driver = triton.runtime.driver.active
    is_gpu = has_gpu() and driver.get_current_target().backend == "cuda"
    return compiler.max_shared_mem(driver.get_current_device()) if is_gpu else float("inf")


def spills_of(kernel: Any) -> int:
    """The bytes of stack that each thread needs, as the cubin states them."""
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage"]
    cubin = next(path for path in kernel.metadata_group.values() if path.endswith(".cubin"))
    usage = subprocess.run([*command, cubin], capture_output=True, text=True, check=False).stdout
    return max(map(int, re.findall(r"STACK:(\d+)", usage)), default=0)


def needs_legalizing(text: str) -> bool:
    """Whether stock Triton would refuse this IR.

    This reads the text rather than importing it, so that a kernel with nothing to change can use any op that
    Triton has.
    """
    extents = {
        extent for shape in set(re.findall(r"tensor(?:desc)?<((?:\d+x)+)", text)) for extent in shape[:-1].split("x")
    }
    return (
        f'libname = "{MARKER_LIBRARY}"' in text
        or not all(is_power_of_two(int(extent)) for extent in extents)
        or any(
            int(depth) * min(int(bits), 16) < LEAST_DOT_BITS
            for depth, bits in re.findall(r'tt\.dot[ "].*?' + _ROW, text)
        )
        or any(
            int(size) * int(bits) < LEAST_DESCRIPTOR_BITS
            for size, bits in re.findall("tensordesc(?:<tensor)?" + _ROW, text)
        )
    )


def _parse(text: str, context: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttir")
        path.write_text(text, encoding="utf-8")
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return module


def _context(backend: Any) -> Any:
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return context


def front_end(source: Any, backend: Any, options: Options) -> Any:
    functions = backend.get_codegen_implementation(options)
    try:
        return source.make_ir(backend.target, options, functions, backend.get_module_map(), _context(backend))
    except Exception as error:
        compiler.filter_traceback(error)
        raise


@contextlib.contextmanager
def reusing(source: Any, module: Any) -> Iterator[None]:
    """Has the next compilation take `module`, if there is one, rather than run the front end again."""
    if module is not None:
        source.make_ir = lambda *_: module
    try:
        yield
    finally:
        vars(source).pop("make_ir", None)


def rewritten(module: Any, options: Options, metadata: dict[str, Any]) -> Any:
    """The front end's module itself, if it has nothing to change or only Triton can read it."""
    text, settings, new = str(module), settings_of(options), ""
    is_odd = needs_legalizing(text)
    may_gain = settings.divisors or settings.tma or ((settings.trim or settings.tma is None) and "tt.dot " in text)
    if is_odd or (may_gain and not versions.loses_by_import(text)):
        with compiling("<ttir>", text):
            try:
                new, facts = rewrite(text, "<ttir>", settings)
                new *= facts["is_changed"]
            except _native.Error:
                if is_odd:
                    raise
    metadata["anytile_settings"] = settings.to_json()
    metadata["anytile_changed"] = bool(new)
    return _parse(new, module.context) if new else module


def mend_ptx(stages: dict[str, Any], is_changed: bool) -> None:
    """A kernel that anytile has not changed keeps the PTX that Triton gives it."""
    to_ptx = stages["ptx"]

    def stage(module: Any, metadata: dict[str, Any]) -> str:
        ptx: str = to_ptx(module, metadata)
        return split_descriptor_sums(ptx) if is_changed or metadata.get("anytile_changed") else ptx

    stages["ptx"] = stage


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


def _inspect_stages(backend: Any = None, stages: dict[str, Any] | None = None, *rest: Any) -> tuple[str, str]:
    """With no arguments, Triton is asking for what to add to its cache keys."""
    if stages:
        mend_ptx(stages, is_changed=True)
    return build_key(), build_key()


def compile_text(text: str, options: dict[str, Any]) -> Any:
    """Compiles IR whose shapes are legal to a cubin, which needs no GPU."""
    options = options | {"anytile_settings": Settings(trim=False).to_json()}
    arch = options.pop("arch", None)
    if arch is None and has_gpu():
        target = triton.runtime.driver.default.get_current_target()
    else:
        target = GPUTarget("cuda", int(str(arch or DEFAULT_ARCH).removeprefix("sm").lstrip("_")), 32)
    # Triton takes a file as having passed its first stage already, so that is run here.
    backend = make_backend(target)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, backend.parse_options(options), Language.TRITON)
    with tempfile.TemporaryDirectory() as folder, triton.knobs.runtime.scope():
        triton.knobs.runtime.add_stages_inspection_hook = _inspect_stages
        path = Path(folder, "kernel.ttir")
        path.write_text(str(stages["ttir"](_parse(text, _context(backend)), {})), encoding="utf-8")
        return triton.compile(str(path), target=target, options=options)
