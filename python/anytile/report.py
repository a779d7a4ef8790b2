"""What the compiler made of a kernel's accesses, odd axes and slices."""

import dataclasses
import json
import os
from collections.abc import Sequence
from typing import Any

from anytile import _native
from anytile.cuda.rewriting import Settings
from anytile.errors import CompileError, compiling
from anytile.kernel import CudaKernel, Kernel


@dataclasses.dataclass(frozen=True)
class Access:
    op: str
    """`load`, `store` or `atomic`."""
    location: str
    shape: tuple[int, ...]
    kind: str
    """`block`, `wrapped`, `rows` or `gather`: the addresses on the guarded fast path."""
    lowering: str
    transfers: int
    reason: str
    """Why it is not faster; empty if nothing holds it back."""


@dataclasses.dataclass(frozen=True)
class Piece:
    start: int
    size: int
    used: int

    def __str__(self) -> str:
        return str(self.size) if self.used == self.size else f"{self.size} ({self.used} used)"


@dataclasses.dataclass(frozen=True)
class Axis:
    """Axes that a GPU holds in the same pieces. `location` is where the first of them appears."""

    location: str
    extent: int
    pieces: tuple[Piece, ...]
    waste: float
    """Elements of padding, as a fraction of the real ones."""


@dataclasses.dataclass(frozen=True)
class Slice:
    location: str
    moves_data: bool


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _without_folder(note: str) -> str:
    """A note may start with a location."""
    first, space, rest = note.partition(" ")
    return os.path.basename(first) + space + rest if first.startswith("/") else note


@dataclasses.dataclass(frozen=True)
class Report:
    """Prints as a table."""

    accesses: list[Access]
    axes: list[Axis]
    slices: list[Slice]
    notes: list[str]
    """What was trimmed or assumed for an NVIDIA or AMD GPU, and what was given up."""
    route: str | None = None
    """For an NVIDIA or AMD GPU: "native" if anytile generated the code, "triton" if Triton's back end did."""

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2)

    def __str__(self) -> str:
        short = os.path.basename
        accesses = [
            (
                short(access.location),
                access.op,
                "x".join(map(str, access.shape)) or "1",
                access.kind,
                access.lowering,
                access.transfers,
                access.reason,
            )
            for access in self.accesses
        ]
        tables = [_table(("location", "op", "shape", "kind", "lowering", "transfers", "reason"), accesses)]
        if self.axes:
            axes = [
                (short(axis.location), axis.extent, " + ".join(map(str, axis.pieces)), f"{axis.waste:.0%}")
                for axis in self.axes
            ]
            tables.append(_table(("location", "axis", "pieces", "waste"), axes))
        if self.slices:
            slices = [(short(part.location), "moves data" if part.moves_data else "free") for part in self.slices]
            tables.append(_table(("location", "slice"), slices))
        if self.notes:
            tables.append("\n".join(map(_without_folder, self.notes)))
        if self.route == "native":
            tables.append("route: native")
        return "\n\n".join(tables)

    __repr__ = __str__


def explain_text(
    text: str,
    file: str,
    target: str,
    policy: str | None,
    xe_options: tuple[Any, ...],
    values: bytes = b"",
    gpu: str = Settings.device,
    trims: bool = True,
) -> Report:
    with compiling(file, text):
        if target in ("cuda", "hip"):
            return _report(_native.explain_cuda(text, file, Settings(policy or "auto", device=gpu).to_json()), "triton")
        if target in ("xe", "opencl"):
            return _report(_native.explain_xe(text, file, policy, xe_options))
        report = _report(_native.explain_cpu(text, file, values))
        return report if target == "cpu" and trims else dataclasses.replace(report, notes=[])


def _as_native(report: Report, generated: dict[str, Any]) -> Report:
    """The generator holds an odd axis in one piece."""

    def is_copied(access: Access) -> bool:
        return access.op == "load" and any(
            f"{location}:".startswith(f"{access.location}:") for location in generated["copied"]
        )

    accesses = [
        dataclasses.replace(access, lowering="tma", transfers=1, reason="") if is_copied(access) else access
        for access in report.accesses
    ]
    return Report(accesses, [], [], list(generated["notes"]), "native")


def _explain_variant(kernel: Any, file: str) -> Report:
    text, stated = kernel.asm["source"], getattr(kernel.metadata, "anytile_settings", "")
    settings = Settings.from_json(stated) if stated else Settings(trim=False, note="it was compiled without anytile")
    generated = getattr(kernel.metadata, "anytile_report", None)
    explained = dataclasses.replace(settings, tma=False, trim=generated["is_trimmed"]) if generated else settings
    try:
        with compiling(file, text):
            report = _report(_native.explain_cuda(text, file, explained.to_json()), "triton")
    except CompileError as error:
        note = f"it runs as stock Triton compiles it, since anytile cannot read it: {error}"
        return Report([], [], [], [note], "triton")
    if generated:
        report = _as_native(report, generated)
    if settings.not_native and kernel.metadata.target.backend == "cuda":
        report.notes.append(f"not native: {settings.not_native}")
    from anytile.cuda.dispatch import name_of  # It imports Triton, which a kernel from IR does not need.

    for facts, verb in ((settings.values, "is"), (settings.divisors, "is a multiple of")):
        for number, value in facts:
            report.notes.append(f"compiled for when {name_of(kernel.src, number)} {verb} {value}")
    if settings.note:
        report.notes.append(settings.note)
    return report


def _report(text: str, route: str | None = None) -> Report:
    found = json.loads(text)
    axes = []
    for axis in found["axes"]:
        pieces = tuple(Piece(**piece) for piece in axis["pieces"])
        waste = sum(piece.size for piece in pieces) / axis["extent"] - 1
        axes.append(Axis(axis["location"], axis["extent"], pieces, waste))
    accesses = [Access(**{**access, "shape": tuple(access["shape"])}) for access in found["accesses"]]
    return Report(accesses, axes, [Slice(**entry) for entry in found["slices"]], found["notes"], route)


def explain(kernel: Any) -> Report:
    """Explains what `anytile.compile` returned, or what a launch did: `explain(fn[grid](*arguments))`."""
    if isinstance(kernel, CudaKernel) and kernel.native_variant:
        return _explain_variant(kernel.native_variant, kernel.file)
    if isinstance(kernel, Kernel):
        text, file = kernel.asm["source"], kernel.file
        return explain_text(
            text, file, kernel.target, kernel.policy, kernel.xe_options, gpu=kernel.gpu, trims=kernel.trims
        )
    if "source" not in getattr(kernel, "asm", {}):
        raise TypeError(f"explain takes what a launch returns, as in explain(fn[grid](...)), not {kernel!r}")
    metadata = kernel.metadata
    if metadata.target.backend in ("cuda", "hip"):
        return _explain_variant(kernel, kernel.name)
    values = kernel.run.variants.last if hasattr(metadata, "bounds") else b""
    xe_options = tuple(getattr(metadata, "xe_options", (metadata.num_warps, False)))
    text, trims = kernel.asm["source"], metadata.anytile_trim
    return explain_text(text, kernel.name, metadata.device, metadata.policy, xe_options, values, trims=trims)
