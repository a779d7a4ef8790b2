"""Draws the memory that a kernel's accesses touch, by running it in the reference interpreter."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape

import numpy as np

from anytile.arrays import address_of
from anytile.elements import numpy_type
from anytile.kernel import HostKernel

WIDTH, MARGIN, LINE = 720, 16, 22
COLOURS = {"load": "#2b6cb0", "store": "#c05621", "atomic": "#6b46c1"}


@dataclasses.dataclass
class Footprint:
    """The addresses of the first run of an access, and of all its runs."""

    first: Any
    runs: list[Any]


def _argument(kind: str, word: str) -> Any:
    if not kind.startswith("*"):
        return int(word, 0) if kind.startswith("i") else float(word)
    if word.endswith(".npy"):
        return np.ascontiguousarray(np.load(word))
    dtype = numpy_type(kind[1:])
    if word.startswith("[") and kind == "*bf16":
        return (np.array(json.loads(word), np.float32).view(np.uint32) >> 16).astype(dtype)
    if word.startswith("["):
        return np.array(json.loads(word), dtype)
    if not re.fullmatch(r"\d+(x\d+)*", word):
        raise ValueError(f"a pointer needs a shape such as 5x24, a list such as [2,1] or a .npy file, not {word!r}")
    return np.zeros([int(extent) for extent in word.split("x")], dtype)


def _runs(elements: Any, columns: int) -> list[tuple[int, int]]:
    """The start and length of each stretch of neighbours within a row."""
    elements = np.unique(elements)
    breaks = np.flatnonzero((np.diff(elements) != 1) | (elements[1:] % columns == 0)) + 1
    return [(int(run[0]), len(run)) for run in np.split(elements, breaks) if len(run)]


def _panel(title: str, colour: str, array: Any, footprint: Footprint, top: float) -> tuple[list[str], float]:
    """One array as a grid of its elements. Returns the shapes, and where the next panel starts."""
    columns = array.shape[-1] if array.ndim > 1 else min(array.size, max(64, math.isqrt(array.size)))
    rows = math.ceil(array.size / columns)
    cell = min(16.0, WIDTH / columns, WIDTH / rows)
    shapes = [
        f'<text x="{MARGIN}" y="{top + 14:g}">{escape(title)}</text>',
        f'<g transform="translate({MARGIN} {top + LINE:g}) scale({cell:g})">',
        f'<path d="M0 0H{columns}V{rows - 1}H{array.size - (rows - 1) * columns}V{rows}H0Z" fill="#edf2f7"/>',
    ]
    for addresses, opacity in ((np.concatenate(footprint.runs), 0.3), (footprint.first, 1)):
        elements = (addresses - address_of(array)) // array.itemsize
        for start, length in _runs(elements[(elements >= 0) & (elements < array.size)], columns):
            place = f'x="{start % columns}" y="{start // columns}" width="{length}" height="1"'
            shapes.append(f'<rect {place} fill="{colour}" opacity="{opacity}"/>')
    if cell >= 5:
        lines = [f"M{x} 0V{rows}" for x in range(1, columns)] + [f"M0 {y}H{columns}" for y in range(1, rows)]
        shapes.append(f'<path d="{"".join(lines)}" stroke="white" stroke-width="0.08"/>')
    return [*shapes, "</g>"], top + LINE + rows * cell + MARGIN


def _is_touched(array: Any, addresses: Any) -> bool:
    first = address_of(array)
    return bool(np.any((first <= addresses) & (addresses < first + array.nbytes)))


def draw(text: str, file: str, words: Sequence[str], grid: Sequence[int] | None, program: Sequence[int]) -> str:
    """An SVG with a panel for each access of one program. Its first run is dark, and later ones are light."""
    kernel = HostKernel(text, file, "reference", None, {})
    if len(words) != len(kernel.argument_types):
        raise ValueError(f"--svg needs --args with a value for each of: {', '.join(kernel.argument_types)}")
    arguments = list(map(_argument, kernel.argument_types, words))
    drawn = (*program, 0, 0)[:3]
    extents = (*grid, 1, 1)[:3] if grid else tuple(at + 1 for at in drawn)
    if not all(0 <= at < extent for at, extent in zip(drawn, extents, strict=True)):
        raise ValueError(f"program {drawn} is not in the grid {extents}")
    footprints: dict[tuple[str, str], Footprint] = {}

    def note(location: str, op: str, where: tuple[int, int, int], packed: bytes) -> None:
        if where == drawn:
            addresses = np.frombuffer(packed, np.int64)
            footprints.setdefault((location, op), Footprint(addresses, [])).runs.append(addresses)

    kernel.launch(extents, arguments, note)
    shapes: list[str] = []
    top = float(MARGIN)
    for (location, op), footprint in footprints.items():
        touched = np.concatenate(footprint.runs)
        for position, array in enumerate(arguments):
            if isinstance(array, np.ndarray) and _is_touched(array, touched):
                title = f"{op} at {os.path.basename(location)}: argument {position}, {'x'.join(map(str, array.shape))}"
                panel, top = _panel(title, COLOURS[op], array, footprint, top)
                shapes += panel
    size = f'width="{WIDTH + 2 * MARGIN}" height="{top:g}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="13">'
    return "\n".join([head, f'<path d="M0 0H{WIDTH + 2 * MARGIN}V{top:g}H0Z" fill="white"/>', *shapes, "</svg>\n"])
