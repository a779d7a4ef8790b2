"""A bar chart of speeds, as SVG."""

from collections.abc import Mapping
from xml.sax.saxutils import escape

ROW, LABELS, WIDTH = 20, 220, 400


def bars(title: str, speeds: Mapping[str, float]) -> str:
    scale, bottom = WIDTH / max(1, *speeds.values()), ROW * (len(speeds) + 2)
    parts = ['<rect width="100%" height="100%" fill="white"/>', f'<text x="{LABELS}" y="16">{escape(title)}</text>']
    for row, (name, speed) in enumerate(speeds.items(), 2):
        y, length, colour = row * ROW, round(speed * scale), "#2b6cb0" if speed >= 1 else "#c05621"
        parts += [
            f'<text x="{LABELS - 6}" y="{y}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>',
            f'<text x="{LABELS + max(length, round(scale)) + 4}" y="{y}">{speed:.2f}x</text>',
        ]
    parts.append(f'<path d="M{LABELS + round(scale)} {ROW + 4}V{bottom - 12}" stroke="black"/>')
    size = f'width="{LABELS + WIDTH + 50}" height="{bottom}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
