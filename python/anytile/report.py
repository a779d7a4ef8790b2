"""What the compiler made of a kernel's accesses, odd axes and slices."""

import dataclasses
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from anytile import _native
from anytile.cuda.rewriting import Settings
from anytile.errors import CompileError, compiling
from anytile.kernel import Kernel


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
    """Lanes of padding, as a fraction of the real ones."""


@dataclasses.dataclass(frozen=True)
class Slice:
    location: str
    moves_data: bool


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


@dataclasses.dataclass(frozen=True)
class Report:
    """Prints as a table."""

    accesses: list[Access]
    axes: list[Axis]
    slices: list[Slice]
    notes: list[str]
    """What was trimmed or assumed for an NVIDIA GPU, and what was given up."""

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2)

    def __str__(self) -> str:
        short = os.path.basename
        accesses = [
            (
                short(it.location),
                it.op,
                "x".join(map(str, it.shape)) or "1",
                it.kind,
                it.lowering,
                it.transfers,
                it.reason,
            )
            for it in self.accesses
        ]
        tables = [_table(("location", "op", "shape", "kind", "lowering", "transfers", "reason"), accesses)]
        if self.axes:
            axes = [
                (short(it.location), it.extent, " + ".join(map(str, it.pieces)), f"{it.waste:.0%}") for it in self.axes
            ]
            tables.append(_table(("location", "axis", "pieces", "waste"), axes))
        if self.slices:
            slices = [(short(it.location), "moves data" if it.moves_data else "free") for it in self.slices]
            tables.append(_table(("location", "slice"), slices))
        if self.notes:
            tables.append("\n".join(re.sub(r"^/\S*/", "", note) for note in self.notes))
        return "\n\n".join(tables)

    __repr__ = __str__


def explain_text(
    text: str, file: str, target: str, policy: str | None, xe_options: tuple[int, bool], values: bytes = b""
) -> Report:
    with compiling(file, text):
        if target == "cuda":
            return _report(_native.explain_cuda(text, file, Settings(policy or "auto").to_json()))
        if target == "xe":
            return _report(_native.explain_xe(text, file, policy, xe_options))
        report = _report(_native.explain_cpu(text, file, values))
        return report if target == "cpu" else dataclasses.replace(report, notes=[])


def _explain_variant(kernel: Any) -> Report:
    text, stated = kernel.asm["source"], getattr(kernel.metadata, "anytile_settings", "")
    settings = Settings.from_json(stated) if stated else Settings(trim=False, note="it was compiled without anytile")
    try:
        with compiling(kernel.name, text):
            report = _report(_native.explain_cuda(text, kernel.name, settings.to_json()))
    except CompileError as error:
        return Report([], [], [], [f"it runs as stock Triton compiles it, since anytile cannot read it: {error}"])
    for facts, verb in ((settings.values, "is"), (settings.divisors, "is a multiple of")):
        for number, value in facts:
            report.notes.append(f"compiled for when {kernel.dispatcher.name_of(number)} {verb} {value}")
    report.notes.extend(filter(None, [settings.note]))
    return report


def _report(text: str) -> Report:
    found = json.loads(text)
    axes = []
    for axis in found["axes"]:
        pieces = tuple(Piece(**piece) for piece in axis["pieces"])
        waste = sum(piece.size for piece in pieces) / axis["extent"] - 1
        axes.append(Axis(axis["location"], axis["extent"], pieces, waste))
    accesses = [Access(**{**access, "shape": tuple(access["shape"])}) for access in found["accesses"]]
    return Report(accesses, axes, [Slice(**entry) for entry in found["slices"]], found["notes"])


def explain(kernel: Any) -> Report:
    """Explains what `anytile.compile` returned, or what a launch did: `explain(fn[grid](*arguments))`."""
    if isinstance(kernel, Kernel):
        return explain_text(kernel.asm["source"], kernel.file, kernel.target, kernel.policy, kernel.xe_options)
    if "source" not in getattr(kernel, "asm", {}):
        raise TypeError(f"explain takes what a launch returns, as in explain(fn[grid](...)), not {kernel!r}")
    metadata = kernel.metadata
    if metadata.target.backend == "cuda":
        return _explain_variant(kernel)
    values = kernel.run.variants.last if hasattr(metadata, "bounds") else b""
    xe_options = (metadata.num_warps, False)
    return explain_text(kernel.asm["source"], kernel.name, metadata.device, metadata.policy, xe_options, values)
