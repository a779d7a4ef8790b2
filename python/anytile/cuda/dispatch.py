"""Picks a kernel's variant at each launch.

It does so inside the compiled kernel's own launcher. So a caller that keeps the kernel and launches it directly, with
other arguments, still gets a variant that is right for them.
"""

import copy
import functools
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

from triton.compiler import CompiledKernel

from anytile import versions
from anytile.cuda.variants import Choice, Variants, address

MAX_REMEMBERED = 4096


class Variant(CompiledKernel):
    dispatcher: "Dispatcher"
    descriptors: list[dict[str, Any]]

    run = property(operator.attrgetter("dispatcher.run"))

    @property
    def launcher(self) -> Any:
        return super().run


def _encoder(offset: int, extents: list[int], strides: list[int], layout: dict[str, Any]) -> Callable[[int], Any]:
    @functools.lru_cache(maxsize=256)
    def encode(pointer: int) -> Any:
        return versions.encode_descriptor(pointer + offset, extents, strides, layout)

    return encode


class Dispatcher:
    """`run` is generated, and is a table look-up on just the arguments that have ever mattered."""

    run: Callable[..., None]

    def __init__(self, variants: Variants) -> None:
        self._variants = variants
        self._lock = threading.Lock()
        self._names = ", ".join(f"a{at}" for at in range(len(variants.source.signature)))
        self._launchers: dict[tuple[str, ...], Any] = {}
        self.last: Any = None
        self._generate()

    def _define(self, source: str, name: str, **known: Any) -> Any:
        namespace = {"address": address, "self": self, **known}
        exec(source, namespace)
        return namespace[name]

    def _generate(self) -> None:
        self._watching = len(self._variants.watched)
        source = f"""def run(x, y, z, stream, function, packed, described, enter, exit, {self._names}):
            key = ({", ".join(self._variants.watched)},)
            self.last, launch, function, packed = table.get(key) or self._find(table, key, (x, y, z), ({self._names},))
            launch(x, y, z, stream, function, packed, described, enter, exit, {self._names})"""
        self.run = self._define(source, "run", table={})

    def name_of(self, number: int) -> str:
        first, *rest = self._variants.leaves[number][0]
        return str(list(self._variants.source.signature)[first]) + "".join(f"[{at}]" for at in rest)

    def adopt(self, kernel: Any) -> Any:
        """Its descriptors come as last arguments that are ready to pass, so Triton's launcher must not expand them."""
        if not isinstance(kernel, Variant):
            kernel.__class__, kernel.dispatcher, kernel.descriptors = Variant, self, []
            if not any(kind == "descriptor" for _, kind in self._variants.leaves):
                kernel.descriptors = kernel.metadata.tensordesc_meta or []
                kernel.metadata = kernel.metadata._replace(tensordesc_meta=None)
                kernel.src = copy.copy(kernel.src)
                kernel.src.signature = kernel.src.signature | dict.fromkeys(range(len(kernel.descriptors)), "nvTmaDesc")
        return kernel

    def _with_descriptors(self, kernel: Any, choice: Choice) -> Any:
        pointers = tuple(self._variants.expression(tensor[0]) for tensor in choice.tensors)
        if pointers not in self._launchers:
            given = f"x, y, z, stream, function, packed, described, enter, exit, {self._names}"
            maps = "".join(f", encoders[{at}](address({pointer}))" for at, pointer in enumerate(pointers))
            source = f"def bind(launcher, encoders): return lambda {given}: launcher({given}{maps})"
            self._launchers[pointers] = self._define(source, "bind")
        encoders = [_encoder(*it[1:], layout) for it, layout in zip(choice.tensors, kernel.descriptors, strict=True)]
        return self._launchers[pointers](kernel.launcher, encoders)

    def _entry(self, choice: Choice) -> tuple[Any, ...]:
        kernel = self.adopt(choice.kernel)
        launch = self._with_descriptors(kernel, choice) if choice.tensors else kernel.launcher
        return kernel, launch, kernel.function, kernel.packed_metadata

    def _find(self, table: dict[Any, Any], key: Any, grid: Sequence[int], arguments: Sequence[Any]) -> Any:
        with self._lock:
            known = self._watching
            entry = self._entry(self._variants.choose(grid, arguments))
            if len(self._variants.watched) > known or len(table) >= MAX_REMEMBERED:
                self._generate()
            elif table is self.run.__globals__["table"]:
                table[key] = entry
            return entry


def compile_variant(source: Any, target: Any, options: dict[str, Any], arguments: Sequence[Any]) -> Any:
    """The variant that suits a first launch, whose grid is not yet known."""
    variants = Variants(source, target, options)
    kernel = variants.choose((1, 1, 1), arguments).kernel
    return Dispatcher(variants).adopt(kernel) if variants.watched else kernel
