"""One of Triton's specialisations of a kernel, compiled in as many variants as its arguments call for.

The general form of a kernel is right for any arguments. A variant assumes more, as its `Settings` say.
"""

import dataclasses
import hashlib
import json
from typing import Any

import triton
from triton.compiler import make_backend

from anytile import _native, cache, freezing
from anytile.cuda import hopper, stock
from anytile.cuda.options import AmdOptions, Options, options_from
from anytile.cuda.rewriting import Settings, rewrite, scan, survey
from anytile.errors import CompileError, Error, compiling, quote_source
from anytile.settings import build_key

MAX_SPECIALISATIONS = 8
"""Past this many sets of values for the bounds of its padded axes, a kernel runs padded."""


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that is needed to compile a kernel's variants. It is the metadata `anytile_launch` of the general form."""

    text: str
    """What the front end made."""
    survey: dict[str, Any]
    options: dict[str, Any]
    file: str = "<ttir>"
    """Stands for the text in diagnostics."""

    @classmethod
    def of(cls, text: str, options: Options, file: str = "<ttir>") -> "Plan | None":
        """None if no arguments could make the kernel faster, or it is best left to Triton."""
        settings = stock.settings_of(options)
        if options.anytile_native:
            with compiling(file, text):
                return cls(text, survey(text, file, settings), dict(vars(options)), file)
        if scan(text).loses_by_import:
            return None
        try:
            found = survey(text, file, settings)
        except _native.Error:
            return None  # Compiling reports the error, or runs the kernel as Triton would.
        may_gain = found["accesses"] or found["has_dot"] or options.anytile_tma
        return cls(text, found, dict(vars(options)), file) if may_gain else None

    def not_native(self, reason: str) -> str:
        """The message for a kernel that had to take the native route."""
        message = f"{self.survey['location']}: error: anytile_native=True, but {reason}"
        return quote_source(message, self.file, self.text)

    def to_json(self) -> str:
        return json.dumps(vars(self), default=vars)

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        given = json.loads(text)
        return cls(**given | {"options": {name: _tuples(value) for name, value in given["options"].items()}})


def _tuples(value: Any) -> Any:
    """JSON has turned tuples into lists."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


@dataclasses.dataclass(frozen=True)
class Facts:
    """What a rewrite did, and what a launch of its result must satisfy."""

    is_trimmed: bool = False
    bounded_floats: list[int] = dataclasses.field(default_factory=list)
    """The float arguments that must not be huge."""
    host: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The `HostProgram` that checks a launch and describes its tensors, if the kernel needs either."""
    checks: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """More such programs, which describe no tensors and run first. Most ask whether a launch would gain."""
    blocks: int = 1
    """How many blocks of a native kernel each multiprocessor holds at once."""
    is_persistent: bool = False
    """Whether each block loops over programs."""
    is_rotated: bool = False
    """Whether its loop takes more registers than it must, to overlap its work."""
    refusal: str = ""
    """The generator's diagnostic, if it does not take the kernel."""
    is_merged: bool = False
    programs_per_block: list[int] = dataclasses.field(default_factory=lambda: [1, 1, 1])
    """Along each axis of the grid."""

    @property
    def takes_grid(self) -> bool:
        """Whether it is launched with fewer blocks than programs, and is told the true grid."""
        return self.is_persistent or max(self.programs_per_block) > 1

    def to_json(self) -> str:
        return json.dumps(vars(self))


class LaunchRefused(Error):
    """A kernel must be native, and its native variant cannot take a launch's arguments."""

    def __init__(self, message: str, settings: Settings) -> None:
        super().__init__(message)
        self.settings = settings


def _tma_of(options: Options) -> bool | None:
    """TMA is known to pay only on sm_90, so later GPUs get it only when it is asked for."""
    if isinstance(options, AmdOptions):
        return False
    capability = int(options.arch.removeprefix("sm"))
    if capability < 90 or options.num_ctas != 1:
        return False
    if options.anytile_tma is None and capability == 90:
        return None
    return bool(options.anytile_tma)


def _merge_of(options: Options) -> bool | None:
    """Merging is known to pay only on sm_90, with one warpgroup. It gives way to what the user has asked for."""
    if options.num_ctas != 1 or options.launch_cooperative_grid:
        return False
    if options.anytile_merge is not None:
        return bool(options.anytile_merge)
    if options.arch != "sm90" or options.num_warps != 4:
        return False
    return False if options.anytile_tma or options.maxnreg or options.instrumentation_mode else None


def _unmerged(settings: Settings) -> Settings:
    return dataclasses.replace(settings, native_merge=False)


def settings_of(kernel: Any) -> Settings:
    return Settings.from_json(kernel.metadata.anytile_settings)


def fits(kernel: Any) -> bool:
    return bool(kernel.metadata.shared <= stock.shared_limit())


def _flaw_of_merged(kernel: Any) -> str:
    """Why a merged kernel is not known to gain, if it is not."""
    if "wgmma.mma_async" not in kernel.asm["ptx"]:
        return "does not reach wgmma"
    return "spills registers" if stock.spills_of(kernel) else ""


class Variants:
    """For one thread at a time."""

    def __init__(self, source: Any, target: Any, plan: Plan, takes_descriptors: bool, module: Any = None) -> None:
        """`module` is what the front end made, if it has just run."""
        self._source, self._target, self._plan, self._module = source, target, plan, module
        self._key = hashlib.sha256((build_key() + plan.file + plan.text).encode()).hexdigest()
        self._facts: dict[Settings, Facts] = {}
        self._kernels: dict[Settings, Any] = {}
        options = options_from(plan.options)
        self.general = stock.settings_of(options)
        self.best = self._first_settings(options, takes_descriptors)
        self.announces = False
        """Whether Triton's hook is told of a compilation. Triton itself tells it of a kernel's first."""

    def _first_settings(self, options: Options, takes_descriptors: bool) -> Settings:
        # A launcher passes all of a kernel's descriptors in one way, so ours cannot join the author's.
        settings = dataclasses.replace(self.general, tma=not takes_descriptors and _tma_of(options))
        if not (options.anytile_native or self._plan.survey["has_dot"]):
            return settings
        settings = dataclasses.replace(settings, merge=self._plan.survey["has_small_dots"] and _merge_of(options))
        obstacle = hopper.obstacle(options)
        if obstacle and options.anytile_native:
            raise CompileError(self._plan.not_native(obstacle))
        return hopper.leaving(settings, obstacle) if obstacle else hopper.settings_of(settings, options)

    def settings_for(self, assumptions: str) -> Settings:
        """From the JSON of a launch plan's `Assumptions`."""
        given = json.loads(assumptions)
        if freezing.is_frozen() and not self.best.native:
            return self._existing_settings_for(given)
        settings = dataclasses.replace(
            self.best, divisors=_tuples(given["divisors"]), bounded_floats=given["bounded_floats"]
        )
        with_values = dataclasses.replace(settings, values=_tuples(given["values"]))
        routes = _unmerged(with_values), dataclasses.replace(hopper.leaving(with_values), merge=False)
        if with_values.values and any(self.facts_of(route).is_trimmed for route in routes):
            settings = with_values
        if self.facts_of(settings).refusal and self._may_stay_native(settings):
            settings = _unmerged(settings)
        if diagnostic := self.facts_of(settings).refusal:
            if settings.native:
                raise CompileError(quote_source(diagnostic, self._plan.file, self._plan.text))
            settings = hopper.leaving(settings, diagnostic.partition("\n")[0].replace(": error: ", ": ", 1))
        for refusal in given["refusals"]:
            settings = self._after_refusal(settings, refusal)
        return settings

    def _after_refusal(self, settings: Settings, refusal: str) -> Settings:
        """The next settings to try, for a launch that these cannot take."""
        is_merged = self.facts_of(settings).is_merged
        note = f"no {'merging' if is_merged else 'TMA'} for these arguments: {refusal}"
        if settings.is_native and is_merged and not self.facts_of(_unmerged(settings)).refusal:
            return dataclasses.replace(_unmerged(settings), note=note)
        reason = f"it cannot take these arguments: {refusal}"
        if settings.native:
            raise LaunchRefused(self._plan.not_native(reason), settings)
        plainer = self._plainer(settings, reason, note)
        assert plainer, "the plainest settings accept every launch"
        return plainer

    def _may_stay_native(self, settings: Settings) -> bool:
        """Whether to try the generator without merging, where it has failed with it. Triton's route may merge too."""
        return settings.native_merge is not False and bool(settings.native or not self.may_merge())

    def _existing_settings_for(self, given: dict[str, Any]) -> Settings:
        """Each refusal passes over one more of the variants whose assumptions hold."""
        values, divisors = set(_tuples(given["values"])), dict(given["divisors"])

        def holds(settings: Settings) -> bool:
            return (
                values.issuperset(settings.values)
                and all(divisors.get(number, 1) % divisor == 0 for number, divisor in settings.without_notes().divisors)
                and (given["bounded_floats"] or not self.facts_of(settings).bounded_floats)
            )

        def merit(settings: Settings) -> tuple[Any, ...]:
            facts = self.facts_of(settings)
            return settings.is_native, facts.is_merged, bool(facts.host), facts.is_trimmed, settings.divisors

        compiled = dict.fromkeys(settings_of(kernel) for kernel in self._kernels.values())
        usable = sorted(filter(holds, filter(self._kernels.__contains__, compiled)), key=merit, reverse=True)
        return next(iter(usable[len(given["refusals"]) :]), self.general)

    def _plainer(self, settings: Settings, not_native: str, note: str) -> Settings | None:
        """The settings to fall back to, if there are any. They keep whichever reason is theirs."""
        if settings.is_native:
            return None if settings.native else hopper.leaving(settings, not_native)
        facts = self.facts_of(settings)
        if facts.is_merged:
            return dataclasses.replace(settings, merge=False, note=note)
        if facts.host:
            return dataclasses.replace(settings, tma=False, note=note)
        if facts.is_trimmed or settings.divisors:
            return Settings(
                settings.policy, trim=False, device=settings.device, not_native=settings.not_native, note=note
            )
        return None

    def facts_of(self, settings: Settings) -> Facts:
        """Kept on disk, so that a cached kernel is not rewritten again."""
        settings = settings.without_notes()
        if not (self._plan.survey["has_dot"] or settings.tma or settings.is_native):
            return Facts()
        if settings not in self._facts:
            name = hashlib.sha256(settings.to_json().encode()).hexdigest()
            stored = cache.remembered(self._key, name, lambda: self._find_facts(settings).to_json().encode())
            self._facts[settings] = Facts(**json.loads(stored))
        return self._facts[settings]

    def _find_facts(self, settings: Settings) -> Facts:
        text, file = self._plan.text, self._plan.file
        try:
            found = (
                hopper.generate(text, file, settings).facts if settings.is_native else rewrite(text, file, settings)[1]
            )
        except _native.Error as error:
            # On Triton's route, compiling reports the error, or runs the kernel as Triton would.
            return Facts(refusal=str(error) if settings.is_native else "")
        return Facts(**{field.name: found[field.name] for field in dataclasses.fields(Facts) if field.name in found})

    def may_merge(self) -> bool:
        return self.best.merge is not False and self.facts_of(hopper.leaving(self.best)).is_merged

    def assumes_nothing(self, settings: Settings) -> bool:
        """Whether these settings give the general form."""
        facts = self.facts_of(settings)
        return not (settings.is_native or settings.values or settings.divisors or facts.bounded_floats or facts.host)

    def can_compile(self) -> bool:
        """A kernel may be kept past `disable`, after which `triton.compile` no longer goes through anytile."""
        return isinstance(make_backend(self._target).parse_options(dict(self._plan.options)), Options)

    def kernel_for(self, settings: Settings) -> Any:
        """The kernel for these settings or, if it fails, does not fit the device or spills, for plainer ones."""
        if settings not in self._kernels:
            self._kernels[settings] = self._compile_or_fall_back(settings)
        return self._kernels[settings]

    def _compile_or_fall_back(self, settings: Settings) -> Any:
        facts = self.facts_of(settings)
        dropped = "merging" if facts.is_merged else "TMA" if facts.host else "its improvements"

        def plainer(not_native: str, problem: str) -> Settings | None:
            return self._plainer(settings, not_native, f"with {dropped} the kernel {problem}, so it runs without")

        try:
            kernel = self._compile(settings)
        except stock.BackEndError as error:
            last_line = str(error).strip().rpartition("\n")[2]
            if simpler := self._with_fewer_registers(settings):
                return self.kernel_for(simpler)
            if settings.native:
                raise CompileError(self._plan.not_native(last_line)) from None
            if fall_back := plainer(last_line, f"does not compile ({last_line})"):
                return self.kernel_for(fall_back)
            raise
        if not fits(kernel):
            problem = "needs more shared memory than the GPU has"
        elif facts.is_merged and not settings.is_native:
            problem = "" if settings.merge else _flaw_of_merged(kernel)
        else:
            return kernel if settings.is_native else self._unless_it_spills(kernel, settings)
        fall_back = plainer(f"it {problem}", problem) if problem else None
        return self.kernel_for(fall_back) if fall_back else kernel

    def _with_fewer_registers(self, settings: Settings) -> Settings | None:
        """Native settings that may suit `ptxas` where these do not."""
        facts, asked = self.facts_of(settings), self.best.schedule
        choices = []
        if facts.is_rotated:
            choices.append(dataclasses.replace(settings, schedule=f"{settings.schedule},rotate=0"))
        if facts.blocks > 1:
            fewer = dataclasses.replace(settings, schedule=f"{asked},blocks={facts.blocks - 1}")
            choices += [fewer] if self.facts_of(fewer).blocks < facts.blocks else []
        if facts.is_merged and self._may_stay_native(settings):
            choices.append(dataclasses.replace(_unmerged(settings), schedule=asked))
        return next((choice for choice in choices if not self.facts_of(choice).refusal), None)

    def _unless_it_spills(self, kernel: Any, settings: Settings) -> Any:
        spills = stock.spills_of(kernel) if self.facts_of(settings).is_trimmed else 0
        if not spills:
            return kernel
        note = "trimmed, the kernel spills more registers, so it runs padded"
        try:
            padded = self.kernel_for(dataclasses.replace(settings, trim=False, tma=False, values=(), note=note))
        except stock.BackEndError:
            return kernel
        return padded if fits(padded) and stock.spills_of(padded) < spills else kernel

    def _compile(self, settings: Settings) -> Any:
        """Settings that differ only in their notes share an entry of Triton's cache."""
        plan = self._plan
        options: dict[str, Any] = plan.options | {"anytile_settings": settings.without_notes().to_json()}
        if isinstance(self._source, hopper.TextSource):
            return hopper.compile_text(self._source, plan.text, plan.file, self._target, options_from(options))
        if not self.can_compile():
            raise Error("these arguments need a new variant of a kernel that anytile compiled: call anytile.enable()")
        module, self._module = self._module, None
        kernel = triton.compile(stock.made_from(self._source, plan.text, module), target=self._target, options=options)
        if self.announces:
            stock.announce(self._source, self._target, options_from(plan.options), kernel.hash)
        kernel.src = self._source
        kernel.metadata = kernel.metadata._replace(anytile_settings=settings.to_json())
        return kernel
