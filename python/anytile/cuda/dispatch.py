"""Picks a kernel's variant at each launch.

It does so inside the compiled kernel's own launcher. So a caller that keeps the kernel and launches it directly, with
other arguments, still gets a variant that is right for them. A launch runs in `python/native/Dispatcher.cpp`, and comes
here only for what has never been needed before.
"""

import contextlib
import copy
import dataclasses
import hashlib
import json
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.compiler import CompiledKernel, compiler, make_backend

from anytile import _native, cache, freezing, versions
from anytile.cuda import descriptors, hopper, stock, variants
from anytile.cuda.options import with_ours
from anytile.cuda.rewriting import Settings
from anytile.cuda.variants import Facts, LaunchRefused, Plan, Variants, settings_of
from anytile.errors import CompileError, compiling

_FIRST_ARGUMENT = 9
"""Where a kernel's own arguments start, among those of Triton's launcher."""
_NO_ASSUMPTIONS = json.dumps({"values": [], "divisors": [], "bounded_floats": True, "refusals": []})


class Leaf(NamedTuple):
    """An argument of the IR."""

    path: tuple[int, ...]
    """Where it is among the arguments of a launch, which may be nested tuples."""
    kind: str
    """`p`, `i`, `f` or `d`: a pointer, an integer, a float, or a descriptor that is already encoded."""
    part: Callable[[Any], Any] | None = None
    """If it is a part of a descriptor, the function that takes it out."""


def _leaves(types: Sequence[Any], path: tuple[int, ...] = ()) -> Iterator[Leaf]:
    for at, name in enumerate(types):
        here = (*path, at)
        if isinstance(name, tuple):
            yield from _leaves(name, here)
        elif descriptors.is_descriptor(name):
            yield from (Leaf(here, kind, part) for kind, part in descriptors.parts_of(name))
        elif name == "nvTmaDesc":
            yield Leaf(here, "d")
        elif name.startswith("*"):
            yield Leaf(here, "p")
        elif name != "constexpr":
            yield Leaf(here, "i" if name[0] in "iu" else "f")


def leaves_of(source: Any) -> list[Leaf]:
    return list(_leaves(list(source.signature.values())))


def _last_byte_of(array: Any) -> int:
    """Of all that was allocated with it. A bare address may go on for ever."""
    try:
        storage = array.untyped_storage()
    except AttributeError:
        return _last_byte_of(array.base) if isinstance(array, triton.TensorWrapper) else sys.maxsize
    end: int = storage.data_ptr() + storage.nbytes()
    return end - 1


def name_of(source: Any, number: int) -> str:
    """What the kernel's author calls an argument of the IR."""
    first, *rest = leaves_of(source)[number].path
    return str(list(source.signature)[first]) + "".join(f"[{at}]" for at in rest)


class TensorMapFormat(NamedTuple):
    """What is the same in a tensor map at every launch."""

    swizzle: int
    """A `CUtensorMapSwizzle`."""
    element_bytes: int
    element_type: int
    """A `CUtensorMapDataType`."""
    box: tuple[int, ...]
    """Outermost first."""
    packing: int = 1
    """How many values one element of a row counts as."""


_SWIZZLE_BY_BYTES = {0: 0, 32: 1, 64: 2, 128: 3}
_UNSIGNED_TYPE_BY_BYTES = {1: 0, 2: 1, 4: 2}


def _stated_formats(facts: Facts) -> tuple[TensorMapFormat, ...]:
    """Those of a native variant, which moves its elements as plain bits."""
    return tuple(
        TensorMapFormat(
            _SWIZZLE_BY_BYTES[descriptor["swizzle"]],
            descriptor["element_bytes"],
            _UNSIGNED_TYPE_BY_BYTES[descriptor["element_bytes"]],
            tuple(descriptor["box"]),
        )
        for descriptor in facts.host.get("descriptors", ())
    )


def _triton_s_formats(kernel: Any) -> tuple[TensorMapFormat, ...]:
    return tuple(
        TensorMapFormat(
            layout["swizzle"],
            layout["elem_size"],
            TMA_DTYPE_DEVICE_TO_HOST[layout["elem_type"]],
            tuple(layout["block_size"]),
            2 if layout["fp4_padded"] else 1,
        )
        for layout in kernel.metadata.tensordesc_meta or ()
    )


class Loaded(NamedTuple):
    """How to launch a variant. With no `kernel`, a launch keeps the function that it came with."""

    conditions: str
    """`Facts`, in JSON."""
    launcher: Callable[..., None]
    kernel: Any = None
    function: Any = None
    packed_metadata: Any = None
    encode: Callable[..., Any] | None = None
    tensor_maps: tuple[TensorMapFormat, ...] = ()
    """They follow the kernel's own arguments, one for each descriptor of the conditions' host program."""
    max_blocks: int = 0
    """If not 0, the kernel is persistent: no more blocks are launched, and the true grid follows the tensor maps."""
    programs_per_block: tuple[int, ...] = (1, 1, 1)
    """If any is not 1, the grid is divided by them, and the true grid follows the tensor maps."""
    inserted: tuple[Any, ...] = ()
    """What `launcher` takes after the function, beyond what Triton's own does."""


class Variant(CompiledKernel):
    """Launching it launches whichever variant suits the arguments."""

    run: "Dispatcher" = None  # type: ignore[assignment]  # Hides the property, which `load` gives here.
    tensor_maps: tuple[TensorMapFormat, ...] = ()

    def load(self) -> Any:
        """Gives Triton's own launcher."""
        self._init_handles()
        return super().run


class Dispatcher(_native.Dispatcher):
    """Stands for Triton's launcher."""

    def __init__(self, source: Any, target: Any, plan: Plan, *, general: Any = None, module: Any = None) -> None:
        """`general` is Triton's launcher for the general form, if that is the kernel that was compiled."""
        self._general = general
        self._lock = threading.RLock()
        leaves = leaves_of(source)
        self._kinds = list(source.signature.values())
        takes_descriptors = any(leaf.kind == "d" or leaf.part for leaf in leaves)
        self._variants = Variants(source, target, plan, takes_descriptors, module)
        survey = plan.survey if self._variants.best.trim else plan.survey | {"bounds": []}
        may_ask_for_ends = self._variants.best.merge is not False
        ends = [Leaf(leaf.path, "i", _last_byte_of) for leaf in leaves if may_ask_for_ends]
        super().__init__(json.dumps(survey), variants.MAX_SPECIALISATIONS, leaves + ends, len(leaves), len(self._kinds))
        self._variants.announces = general is not None
        self._device: Any = None
        """Where its variants are loaded, once one is."""
        if general is None:
            freezing.register(self)

    def _has_choices(self) -> bool:
        """Whether it matters what a launch's arguments or grid are."""
        return self.is_watching() or self._variants.may_merge()

    def prepare_to_freeze(self) -> None:
        with self._lock, contextlib.suppress(stock.BackEndError):  # Then only a variant can run anyway.
            if self._variants.best.native or not self._has_choices() or not self._variants.can_compile():
                return
            kernel = self._variants.kernel_for(self._variants.general)
            self._adopt(kernel)
            if variants.fits(kernel) and self._device == triton.runtime.driver.active.get_current_device():
                kernel.load()

    def describe(self, assumptions: str) -> str:
        """What a launch must satisfy to run the variant for these assumptions."""
        with self._lock:
            return self._variants.facts_of(self._variants.settings_for(assumptions)).to_json()

    def load(self, assumptions: str) -> Loaded:
        with self._lock:
            kernel = self._kernel_for(self._variants.settings_for(assumptions))
            if kernel is None:
                return Loaded(Facts().to_json(), self._general)
            self._adopt(kernel)
            facts = self._facts_of(kernel)
            if facts.host.get("descriptors") and not kernel.tensor_maps:  # The user has overridden its IR.
                facts = dataclasses.replace(facts, host={})
            launcher, inserted = versions.bare_launcher(kernel.load())
            self._device = triton.runtime.driver.active.get_current_device()
            if settings_of(kernel).is_native:
                launcher = descriptors.opening(launcher, self._kinds, _FIRST_ARGUMENT + len(inserted))
            return Loaded(
                conditions=facts.to_json(),
                launcher=launcher,
                kernel=kernel,
                function=kernel.function,
                packed_metadata=kernel.packed_metadata,
                encode=versions.tensor_map_encoder() if kernel.tensor_maps else None,
                tensor_maps=kernel.tensor_maps,
                max_blocks=facts.blocks * stock.multiprocessors() if facts.is_persistent else 0,
                programs_per_block=tuple(facts.programs_per_block),
                inserted=inserted,
            )

    def first_kernel(self, arguments: Sequence[Any] | None) -> Any:
        """The variant that suits a first launch, whose grid is not yet known. It is compiled, but not loaded."""
        grid, unused = (1, 1, 1), (None,) * (_FIRST_ARGUMENT - 3)
        try:
            assumptions = _NO_ASSUMPTIONS if arguments is None else self.assume(*grid, *unused, *arguments)
            settings = self._variants.settings_for(assumptions)
        except LaunchRefused as refused:
            settings = refused.settings  # The true grid may suit it.
        kernel = self._kernel_for(settings)
        self._variants.announces = True
        if self._has_choices() or settings.is_native:
            self._adopt(kernel)
        return kernel

    def _kernel_for(self, settings: Settings) -> Any:
        """None for the general form."""
        may_run_general = self._general is not None and not settings.native
        if may_run_general and (self._variants.assumes_nothing(settings) or not self._variants.can_compile()):
            return None
        try:
            kernel = self._variants.kernel_for(settings)
        except stock.BackEndError as error:
            if may_run_general:
                return None
            raise error.original from None  # The autotuner looks for Triton's own errors.
        return None if may_run_general and not variants.fits(kernel) else kernel

    def _facts_of(self, kernel: Any) -> Facts:
        return self._variants.facts_of(settings_of(kernel))

    def _adopt(self, kernel: Any) -> None:
        """Adds our own arguments to its signature. They come ready to pass, so Triton must not expand them."""
        if isinstance(kernel, Variant):
            return
        kernel.__class__, kernel.run = Variant, self
        facts = self._facts_of(kernel)
        if facts.host.get("descriptors") or settings_of(kernel).is_native:
            kernel.tensor_maps = _stated_formats(facts) if settings_of(kernel).is_native else _triton_s_formats(kernel)
            kernel.metadata = kernel.metadata._replace(tensordesc_meta=None)
        extras = {f"anytile.map{at}": "nvTmaDesc" for at in range(len(kernel.tensor_maps))}
        if facts.takes_grid:
            extras |= {f"anytile.grid_{axis}": "i32" for axis in "xyz"}
        kernel.src = copy.copy(kernel.src)
        signature = kernel.src.signature
        if settings_of(kernel).is_native:
            signature = {name: descriptors.opened_type(kind) for name, kind in signature.items()}
        kernel.src.signature = signature | extras


class _GeneralDispatcher(Dispatcher):
    def __getattr__(self, name: str) -> Any:
        """Some callers of `triton.compile` read the fields of Triton's launcher."""
        return getattr(self._general, name)


def _describes(plan: Plan, source: Any) -> bool:
    """A signature that was written by hand may list arguments that the IR does not have."""
    is_same: bool = plan.survey["arguments"] == len(leaves_of(source))
    if not is_same and plan.options["anytile_native"]:
        raise CompileError(plan.not_native("its signature does not list the arguments of its IR"))
    return is_same


def launcher_for(source: Any, metadata: Any, general: Any) -> Any:
    """`general`, which is Triton's launcher, unless the kernel may have better variants."""
    if not hasattr(metadata, "anytile_launch"):
        return general
    plan = Plan.from_json(metadata.anytile_launch)
    return _GeneralDispatcher(source, metadata.target, plan, general=general) if _describes(plan, source) else general


def compile_variant(source: Any, target: Any, given: dict[str, Any], arguments: Sequence[Any]) -> Any:
    """Compiles for a launch whose arguments are known, and so spares it the general form."""
    backend = make_backend(target)
    options = backend.parse_options(given)
    module = None

    def make_plan() -> bytes:
        nonlocal module
        module = stock.front_end(source, backend, options)
        plan = Plan.of(str(module), options)
        return plan.to_json().encode() if plan else b""

    # The plan is kept on disk, so that a cached kernel needs no front end.
    key = compiler.get_cache_key(source, backend, options, get_cache_invalidating_env_vars())
    stored = cache.remembered(hashlib.sha256(f"{key}-plan".encode()).hexdigest(), "plan", make_plan)
    may_specialise = options.anytile_native or not freezing.is_frozen()
    if stored and may_specialise and _describes(plan := Plan.from_json(stored.decode()), source):
        return Dispatcher(source, target, plan, module=module).first_kernel(arguments)
    made = source if module is None else stock.made_from(source, "", module)
    kernel = triton.compile(made, target=target, options=given)
    kernel.src = source
    return kernel


def compile_native_text(text: str, file: str, policy: str | None, given: dict[str, Any]) -> Any:
    """The native variant of some IR that assumes nothing of its integers. It needs no GPU until it is launched."""
    target = stock.target_of(given.get("arch"))
    given = {name: value for name, value in given.items() if name != "arch"} | {"anytile_policy": policy}
    plan = Plan.of(text, with_ours(make_backend(target).parse_options(given), given, policy), file)
    assert plan, "a kernel that must be native has a plan"
    with compiling(file, text):
        name, joined = _native.interpret(text, file, None)[0]
    types = joined.split(";") if joined else []
    if len(types) != plan.survey["arguments"]:  # The host passes a descriptor as several values.
        raise CompileError(plan.not_native("it takes a tensor descriptor as an argument"))
    source = hopper.TextSource(name, {f"argument {number}": kind for number, kind in enumerate(types)})
    return Dispatcher(source, target, plan).first_kernel(None)
