"""One of Triton's specialisations of a kernel, compiled in as many variants as its arguments call for."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.compiler import compiler, make_backend

from anytile import _native, cache, versions
from anytile.cuda import alignment, intervals, stock
from anytile.cuda.rewriting import Settings, rewrite

MAX_SPECIALISATIONS = 8
"""Past this many sets of values for the bounds of its padded axes, a kernel runs padded."""
MODERATE = 1e9  # `kModerate`


def address(pointer: Any) -> int:
    return pointer if isinstance(pointer, int) else int(pointer.data_ptr())


def _leaves(kinds: Sequence[Any], path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], str]]:
    """For each argument of the IR: where it is among those of a launch, and its type."""
    for at, kind in enumerate(kinds):
        if isinstance(kind, tuple):
            yield from _leaves(kind, (*path, at))
        elif kind.startswith("tensordesc"):  # It is followed by its shape and strides.
            yield from [((*path, at), "descriptor")] * (2 * kind.count(",") + 3)
        elif kind != "constexpr":
            yield (*path, at), kind


@dataclasses.dataclass
class Choice:
    kernel: Any
    tensors: list[tuple[int, int, list[int], list[int]]]
    """What its descriptors describe."""


class Variants:
    """`watched` has, as Python expressions of the arguments `a0`, `a1`..., all that any choice has depended on."""

    def __init__(self, source: Any, target: Any, options: dict[str, Any]) -> None:
        self.source, self.target = source, target
        self._backend = make_backend(target)
        self._options = self._backend.parse_options(options)
        self.leaves = list(_leaves(list(source.signature.values())))
        self.watched: dict[str, None] = {}
        self._module: Any = None
        self._text = ""
        self._key = compiler.get_cache_key(source, self._backend, self._options, get_cache_invalidating_env_vars())
        self._facts: dict[Settings, Any] = {}
        self._kernels: dict[Settings, Any] = {}
        self._specialised: set[Any] = set()
        self._settings = stock.settings_of(self._options)
        if int(self._options.arch.removeprefix("sm")) >= 90 and self._options.num_ctas == 1:
            self._settings = dataclasses.replace(self._settings, tma=self._options.anytile_tma)
        self._survey = self._remembered(
            "survey", lambda text: json.loads(_native.survey_cuda(text, "<ttir>", self._settings.to_json()))
        )

    def _remembered(self, name: str, compute: Callable[[str], Any]) -> Any:
        """Kept on disk, so that a cached kernel needs no front end. None if our importer refuses the kernel."""

        def find() -> bytes:
            if not self._text:
                self._module = stock.front_end(self.source, self._backend, self._options)
                self._text = str(self._module)
            try:
                return json.dumps(None if versions.loses_by_import(self._text) else compute(self._text)).encode()
            except _native.Error:
                return b"null"  # Compiling reports the error, or runs the kernel as Triton would.

        return json.loads(cache.remembered(hashlib.sha256(f"{self._key}-{name}".encode()).hexdigest(), "facts", find))

    def _facts_of(self, settings: Settings) -> dict[str, Any]:
        if settings not in self._facts:
            found = None
            if self._survey and (self._survey["has_dot"] or settings.tma):
                found = self._remembered(settings.to_json(), lambda text: rewrite(text, "<ttir>", settings)[1])
            self._facts[settings] = found or {"is_trimmed": False, "moderate": [], "host": {}}
        return dict(self._facts[settings])

    def expression(self, number: int) -> str:
        (first, *rest), _ = self.leaves[number]
        return f"a{first}" + "".join(f"[{at}]" for at in rest)

    def _watch(self, arguments: Sequence[Any], number: int, form: str = "{}") -> Any:
        """The value of an argument, of which a choice is about to use no more than `form` shows."""
        (path, kind), value, name = self.leaves[number], arguments, self.expression(number)
        for at in path:
            value = value[at]
        if kind == "descriptor":
            return -1
        self.watched[form.format(f"address({name})" if kind[0] == "*" else name)] = None
        return address(value) if kind[0] == "*" else value

    def _assumptions(self, arguments: Sequence[Any]) -> Settings:
        survey = self._survey or {"accesses": [], "bounds": []}
        divisors = alignment.choose_divisors(survey["accesses"], lambda it: self._watch(arguments, it, "{} & 15"))
        general = dataclasses.replace(self._settings, divisors=divisors, moderate_floats=True)
        values = tuple(
            (number, value)
            for number, longest in (survey["bounds"] if general.trim else [])
            if 0 < (value := self._watch(arguments, number, f"{{0}} <= {longest} and {{0}}")) <= longest
        )
        if values and len(self._specialised) < MAX_SPECIALISATIONS:
            self._specialised.add(values)
        for settings in (dataclasses.replace(general, values=values),) * (values in self._specialised) + (general,):
            floats = [
                self._watch(arguments, it, f"-{MODERATE} < {{}} < {MODERATE}")
                for it in self._facts_of(settings)["moderate"]
            ]
            settings = dataclasses.replace(settings, moderate_floats=all(abs(it) < MODERATE for it in floats))
            if self._facts_of(settings)["is_trimmed"]:
                break
        return settings

    def choose(self, grid: Sequence[int], arguments: Sequence[Any]) -> Choice:
        settings, tensors = self._assumptions(arguments), []
        if host := self._facts_of(settings)["host"]:
            self.watched["x, y, z"] = None
            try:
                tensors = intervals.describe_tensors(host, grid, lambda number: self._watch(arguments, number))
            except intervals.Unproved as error:
                settings = dataclasses.replace(settings, tma=False, note=f"no TMA for these arguments: {error}")
        kernel = self._fitting(settings)
        return Choice(kernel, tensors if Settings.from_json(kernel.metadata.anytile_settings).tma is not False else [])

    def _fitting(self, settings: Settings) -> Any:
        """The kernel for these settings or, if it fails, does not fit the device or spills, for plainer ones."""
        if settings not in self._kernels:
            facts, plainer = self._facts_of(settings), None
            if facts["host"]:
                plainer = dataclasses.replace(settings, tma=False)
            elif facts["is_trimmed"] or settings.divisors:
                plainer = Settings(settings.policy, trim=False)
            try:
                kernel = self._compile(settings)
                problem = "needs more shared memory than the GPU has" * (kernel.metadata.shared > stock.shared_limit())
            except Exception as error:
                if not plainer:
                    raise
                problem = f"does not compile ({str(error).strip().splitlines()[-1:]})"
            if problem and plainer:
                note = f"with {'TMA' if facts['host'] else 'its improvements'} the kernel {problem}, so it runs without"
                kernel = self._fitting(dataclasses.replace(plainer, note=note))
            elif facts["is_trimmed"] and (spills := stock.spills_of(kernel)):
                note = "trimmed, the kernel spills more registers, so it runs padded"
                padded = self._fitting(dataclasses.replace(settings, trim=False, tma=False, values=(), note=note))
                if padded.metadata.shared <= stock.shared_limit() and stock.spills_of(padded) < spills:
                    kernel = padded
            self._kernels[settings] = kernel
        return self._kernels[settings]

    def _compile(self, settings: Settings) -> Any:
        module, self._module = self._module, None
        options = vars(self._options) | {"anytile_settings": settings.to_json()}
        with stock.reusing(self.source, module):
            return triton.compile(self.source, target=self.target, options=options)
