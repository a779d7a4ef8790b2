"""Handing rewritten IR to stock Triton's back end for NVIDIA's GPUs or AMD's."""

import contextlib
import copy
import dataclasses
import inspect
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends import backends
from triton.backends.compiler import GPUTarget, Language
from triton.compiler import compiler, make_backend

from anytile import _native
from anytile.cuda import amd
from anytile.cuda.options import Options
from anytile.cuda.ptx import split_descriptor_sums
from anytile.cuda.rewriting import Settings, rewrite, scan
from anytile.errors import Error, compiling
from anytile.settings import build_key, choose_policy

DEFAULT_ARCH = 90
BACK_ENDS = {"cuda": "nvidia", "hip": "amd"}
"""Triton's name for the back end of each device."""
H100_MULTIPROCESSORS = 132
LEAST_DESCRIPTOR_BITS = 128

Stage = Callable[[Any, dict[str, Any]], Any]


class BackEndError(Error):
    """One of Triton's own stages, or `ptxas`, has failed on a variant, so a plainer one may be tried.

    Any other exception is the user's error or our own bug, and is not a reason to fall back.
    """

    def __init__(self, original: Exception) -> None:
        super().__init__(str(original))
        self.original = original


def reporting_failure(stage: Stage) -> Stage:
    """One of Triton's stages, raising `BackEndError`."""

    def run(module: Any, metadata: dict[str, Any]) -> Any:
        try:
            return stage(module, metadata)
        except Exception as error:
            raise BackEndError(error) from error

    return run


def settings_of(options: Options) -> Settings:
    """Without a variant's own, the settings that hold for any arguments."""
    if options.anytile_settings:
        return Settings.from_json(options.anytile_settings)
    return Settings(choose_policy(options.anytile_policy) or "auto", bool(options.anytile_trim), device=options.arch)


def has_gpu(device: str = "cuda") -> bool:
    return bool(backends[BACK_ENDS[device]].driver.is_active())


def require_gpu(device: str) -> None:
    if not has_gpu(device):
        instead = next(filter(has_gpu, BACK_ENDS), "cpu")
        vendor = BACK_ENDS[device].upper()
        raise Error(f'no {vendor} GPU is available to PyTorch, which Triton launches through; use device="{instead}"')


def _gpu_driver(device: str) -> Any:
    """Triton's default driver may be the CPU's, by `TRITON_DEFAULT_BACKEND`."""
    default = triton.runtime.driver.default
    return default if default.get_current_target().backend == device else backends[BACK_ENDS[device]].driver()


def shared_limit() -> float:
    driver = triton.runtime.driver.active
    is_gpu = any(has_gpu(device) and driver.get_current_target().backend == device for device in BACK_ENDS)
    return compiler.max_shared_mem(driver.get_current_device()) if is_gpu else float("inf")


def multiprocessors() -> int:
    driver = triton.runtime.driver.active
    properties = driver.utils.get_device_properties(driver.get_current_device())
    return int(properties.get("multiprocessor_count", H100_MULTIPROCESSORS))


def announce(source: Any, target: GPUTarget, options: Options, key: str) -> None:
    """Tells Triton's hook of a compilation that Triton did not ask for."""
    hook, tell = triton.knobs.runtime.jit_post_compile_hook, getattr(source.fn, "_call_hook", None)
    if not (hook and tell):
        return
    device = triton.runtime.driver.active.get_current_device()
    place = (target, device) if "target" in inspect.signature(tell).parameters else (device,)
    tell(hook, key, source.signature, *place, source.constants, options, [source.attrs], False)


def spills_of(kernel: Any) -> int:
    """The bytes of stack that each thread needs, as the binary states them."""
    if kernel.metadata.target.backend == "hip":
        return amd.spills_of(kernel)
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage"]
    cubin = next(path for path in kernel.metadata_group.values() if path.endswith(".cubin"))
    usage = subprocess.run([*command, cubin], capture_output=True, text=True, check=False).stdout
    return max(map(int, re.findall(r"STACK:(\d+)", usage)), default=0)


def needs_legalizing(text: str) -> bool:
    """Whether stock Triton would refuse this IR."""
    return scan(text).needs_legalizing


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


@dataclasses.dataclass(frozen=True)
class _Printed:
    """Stands for the front end's module, which Triton cannot parse again if it has odd shapes."""

    text: str
    context: Any

    def __str__(self) -> str:
        return self.text


def made_from(source: Any, text: str, module: Any = None) -> Any:
    """A copy of `source` that does not run the front end, but gives its `module` or else the `text` of that."""

    def make_ir(target: Any, options: Any, functions: Any, modules: Any, context: Any) -> Any:
        return _Printed(text, context) if module is None else module

    made = copy.copy(source)
    made.make_ir = make_ir
    return made


def _improved(text: str, settings: Settings) -> str | None:
    """None if the kernel has nothing to change, or only Triton can read it."""
    found = scan(text)
    improves_dots = settings.trim or settings.tma is None or settings.merge is not False
    may_gain = settings.divisors or settings.tma or (found.has_dot and improves_dots)
    if not found.needs_legalizing and (found.loses_by_import or not (may_gain or found.may_crash_triton)):
        return None
    with compiling("<ttir>", text):
        try:
            new, facts = rewrite(text, "<ttir>", settings)
        except _native.Error:
            if found.needs_legalizing:
                raise
            return None
    return new if facts["is_changed"] else None


def rewritten(module: Any, text: str, options: Options, metadata: dict[str, Any]) -> Any:
    """What Triton's first stage is given in place of the front end's `module`, which prints as `text`."""
    settings = settings_of(options)
    new = _improved(text, settings)
    metadata["anytile_settings"] = settings.to_json()
    metadata["anytile_changed"] = new is not None
    if new is None and not isinstance(module, _Printed):
        return module

    def parse(legal: str, _: dict[str, Any]) -> Any:
        return _parse(legal, module.context)

    # Triton's parser runs its verifier, which may refuse what a variant asks for.
    stage = reporting_failure(parse) if options.anytile_settings else parse
    return stage(new or text, metadata)


def mend_ptx(stages: dict[str, Any], is_changed: bool) -> None:
    """A kernel that anytile has not changed keeps the PTX that Triton gives it."""
    if "ptx" not in stages:
        return
    to_ptx = stages["ptx"]

    def stage(module: Any, metadata: dict[str, Any]) -> str:
        ptx: str = to_ptx(module, metadata)
        return split_descriptor_sums(ptx) if is_changed or metadata.get("anytile_changed") else ptx

    stages["ptx"] = stage


@contextlib.contextmanager
def active(device: str = "cuda") -> Iterator[None]:
    """Makes the GPU's driver the active one for a while."""
    require_gpu(device)
    drivers = triton.runtime.driver
    previous = drivers._active
    drivers.set_active(_gpu_driver(device))
    try:
        yield
    finally:
        drivers.set_active(previous)


_hook_lock = threading.RLock()


@contextlib.contextmanager
def _mending_ptx() -> Iterator[None]:
    """Mends PTX whether or not anytile is enabled, through Triton's hook. The user's own hook is still called."""
    with _hook_lock, triton.knobs.runtime.scope():
        users_hook = triton.knobs.runtime.add_stages_inspection_hook

        def hook(*given: Any) -> Any:
            if not given:  # Triton is asking for what to add to its cache keys.
                key, digest = users_hook() if users_hook else ("", "")
                return f"{key}{build_key()}", f"{digest}{build_key()}"
            mend_ptx(given[1], is_changed=True)
            return users_hook(*given) if users_hook else None

        triton.knobs.runtime.add_stages_inspection_hook = hook
        yield


def target_of(arch: int | str | None, device: str = "cuda") -> GPUTarget:
    """The default is this machine's GPU, if it has one."""
    if arch is None and has_gpu(device):
        return _gpu_driver(device).get_current_target()
    if device == "hip":
        return amd.target_of(str(arch or amd.DEFAULT_ARCH))
    return GPUTarget("cuda", int(str(arch or DEFAULT_ARCH).removeprefix("sm").lstrip("_")), 32)


def compile_text(text: str, options: dict[str, Any], device: str = "cuda") -> Any:
    """Compiles IR whose shapes are legal to a cubin or an hsaco, which needs no GPU."""
    options = options | {"anytile_settings": Settings(trim=False).to_json()}
    target = target_of(options.pop("arch", None), device)
    # Triton takes a file as having passed its first stage already, so that is run here.
    backend = make_backend(target)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, backend.parse_options(options), Language.TRITON)
    with tempfile.TemporaryDirectory() as folder, _mending_ptx():
        path = Path(folder, "kernel.ttir")
        path.write_text(str(stages["ttir"](_parse(text, _context(backend)), {})), encoding="utf-8")
        return triton.compile(str(path), target=target, options=options)
