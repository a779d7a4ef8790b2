"""TTGIR's encodings as text, and a search for the fewest block messages that knows nothing of linear layouts."""

import itertools

BITS = {"i8": 8, "f16": 16, "bf16": 16, "f32": 32}


def dpas(warps, cluster, packed, lanes=16, dialect="ttig"):
    return (
        f"#{dialect}.dpas<{{repeatCount = 8, systolicDepth = 8, executionSize = 16, opsPerChan = {packed}, "
        f"threadsPerWarp = {lanes}, warpsPerCTA = {list(warps)}, repCluster = {list(cluster)}}}>"
    )


def in_role(role, parent):
    return parent if role == "C" else f"#ttg.dot_op<{{opIdx = {'AB'.index(role)}, parent = {parent}, kWidth = 1}}>"


def blocked(each, lanes, warps, order):
    fields = zip(("sizePerThread", "threadsPerWarp", "warpsPerCTA", "order"), (each, lanes, warps, order), strict=True)
    return f"#ttg.blocked<{{{', '.join(f'{name} = {list(value)}' for name, value in fields)}}}>"


def tensor(shape, lane, encoding):
    return f"tensor<{'x'.join(map(str, shape))}x{lane}, {encoding}>"


HEIGHTS = (1, 2, 4, 8, 16, 32)
# Whether it transposes, its bits, its width, its heights and its counts. XeVM lacks one row of eight words.
LOADS = [
    (False, 8, 32, HEIGHTS, (1, 2)),
    (False, 8, 16, HEIGHTS[3:], (4,)),
    (False, 16, 16, HEIGHTS, (1, 2)),
    (False, 32, 8, HEIGHTS[1:], (1, 2)),
    (False, 32, 16, HEIGHTS, (1,)),
    (False, 8, 16, (32,), (1, 2, 4)),
    (False, 16, 16, (16, 32), (1, 2)),
    (True, 32, 8, (16,), (1,)),
]
STORES = [(False, 8, 32, HEIGHTS[:4], (1,)), *((False, bits, 16, HEIGHTS[:4], (1,)) for bits in (8, 16, 32))]


def _deliveries(shapes, element_bits):
    """For each legal message: the lane, row and column of every element."""
    for transposes, bits, width, heights, counts in shapes:
        for height, count in itertools.product(heights, counts if bits >= element_bits else ()):
            packed = bits // element_bits
            cells = []
            for row, column in itertools.product(range(height), range(width * count * packed)):
                word = column // packed % width
                lane = row % 16 if transposes else (row * width + word) // max(width // 16, 1) % 16
                cells.append((lane, row, column))
            yield cells


def held_by_first_sub_group(bases):
    """The lane and the coordinates of each element."""
    cells = {(0, 0, 0)}
    steps = [(0, *basis) for basis in bases["register"]] + [
        (1 << bit, *basis) for bit, basis in enumerate(bases["lane"])
    ]
    for step in steps:
        cells |= {tuple(at ^ by for at, by in zip(cell, step, strict=True)) for cell in cells}
    return cells


def fewest_messages(cells, shapes, element_bits):
    """A lower bound: all the cells, over those of the largest message that can deliver them and nothing else."""
    corners = [(row, column) for lane, row, column in cells if lane == 0]
    for message in sorted(_deliveries(shapes, element_bits), key=len, reverse=True):
        fits = [
            (y, x)
            for y, x in corners
            if all((lane, y + down, x + along) in cells for lane, down, along in message[::-1])
        ]
        if {(lane, y + down, x + along) for y, x in fits for lane, down, along in message} == cells:
            return -(-len(cells) // len(message))
    return 0
