"""`anytile layout`: the bases of a layout, and a picture of which lane and which message has each element."""

import colorsys
import dataclasses
import json
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from anytile import _native
from anytile.errors import compiling

Bases = dict[str, list[list[int]]]
CELL, MARGIN, MAX_CELLS = 18, 16, 1 << 16


@dataclasses.dataclass(frozen=True)
class Layout:
    shape: list[int]
    bases: Bases
    """For `register`, `lane` and `warp`: the coordinates that each bit maps to."""
    message: str | None
    """The 2D block message that moves the tile on Xe, if one does."""
    blocks: Bases | None
    """The same tile by `offset`, `iteration`, `lane`, `load` and `warp`."""
    text: str

    def __str__(self) -> str:
        return self.text


def _defines_layout(line: str) -> bool:
    """Whether a line is like `#mma = #ttg.dpas<...>`, and not the alias of a location."""
    name, _, value = line.partition("=")
    return name.startswith("#") and value.lstrip().startswith("#")


def describe(
    tile: str, ir: str = "", *, column_major: bool = False, store: bool = False, wide_transpose: bool = False
) -> Layout:
    """Takes a type such as `tensor<16x32xf16, #mma>`. The text `ir` may define the aliases that it uses."""
    aliases = [line for line in map(str.strip, ir.split("\n")) if _defines_layout(line)]
    text = "\n".join([*aliases, "module attributes {tile.type =", tile, "} {}"])
    with compiling("<type>", text):
        found = json.loads(_native.layout(text, "<type>", column_major, store, wide_transpose))
    blocks = found.get("blocks")
    if blocks:
        plan = f"{1 << len(blocks['bases']['load'])} x {found['message']} for each sub-group\n{blocks['text']}"
    else:
        plan = "no block message moves this tile"
    text = f"{found['layout']['text']}\n\n{plan}"
    block_bases = blocks["bases"] if blocks else None
    return Layout(found["shape"], found["layout"]["bases"], found.get("message"), block_bases, text)


def _holders(bases: Bases, rank: int) -> dict[tuple[int, ...], dict[str, int]]:
    """For each element, the first of the inputs that reach it."""
    holders = {(0,) * rank: dict.fromkeys(bases, 0)}
    for name, vectors in bases.items():
        for bit, basis in enumerate(vectors):
            for point, inputs in list(holders.items()):
                moved = tuple(at ^ step for at, step in zip(point, basis, strict=True))
                holders.setdefault(moved, {**inputs, name: inputs[name] | 1 << bit})
    return holders


def _cells(layout: Layout, strides: Sequence[int]) -> Iterator[str]:
    for point, inputs in _holders(layout.blocks or layout.bases, len(layout.shape)).items():
        x, y = point[-1] * CELL, sum(at * stride for at, stride in zip(point, strides, strict=False)) * CELL
        # Steps of the golden angle keep any few hues apart.
        rgb = colorsys.hls_to_rgb(0.58 + 0.382 * inputs.get("load", 0), 0.88 if inputs["warp"] else 0.7, 0.6)
        colour = "".join(f"{round(255 * part):02x}" for part in rgb)
        title = ", ".join(f"{name} {value}" for name, value in inputs.items())
        yield (
            f'<g><title>{point}: {title}</title><rect x="{x}" y="{y}" width="{CELL - 1}" height="{CELL - 1}" '
            f'fill="#{colour}"/><text x="{x + CELL // 2}" y="{y + 12}">{inputs["lane"]}</text></g>'
        )


def draw(layout: Layout) -> str:
    """An SVG with a cell for each element. Its number is the lane, and its hue the message."""
    strides: list[int] = []
    rows = 1
    for extent in reversed(layout.shape[:-1]):
        strides.insert(0, rows)
        rows *= extent
    if rows * layout.shape[-1] > MAX_CELLS:
        raise ValueError(f"a picture has at most {MAX_CELLS} elements")
    caption = f"number: lane; hue: {layout.message or 'no message'}; dark: sub-group 0"
    width, height = max(layout.shape[-1] * CELL, 8 * len(caption)) + 2 * MARGIN, rows * CELL + 3 * MARGIN + 8
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="monospace">',
            f'<path d="M0 0H{width}V{height}H0Z" fill="white"/>',
            f'<text x="{MARGIN}" y="{MARGIN + 10}" font-size="13">{escape(caption)}</text>',
            f'<g transform="translate({MARGIN} {2 * MARGIN + 8})" font-size="10" text-anchor="middle">',
            *_cells(layout, strides),
            "</g>\n</svg>\n",
        ]
    )
