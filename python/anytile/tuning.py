"""Tiles that are worth trying, for `triton.autotune`."""

from typing import Any

Tile = tuple[int, ...]

_MATMUL_TILES: list[Tile] = [
    (128, 256, 64), (128, 192, 64), (128, 160, 64), (128, 128, 64), (256, 128, 64), (192, 128, 64), (192, 192, 64),
    (256, 96, 64), (64, 128, 64),
]  # fmt: skip
_ONE_WAVE_TILES: list[Tile] = [(128, 192, 64), (128, 160, 64), (192, 128, 64)]
"""These often give each multiprocessor one program. A block that does not loop over programs then starts sooner."""
_PLAIN_MATMUL_TILES: list[Tile] = [(128, 128, 32), (128, 64, 32), (64, 128, 32), (64, 64, 32)]
_PLAIN_ATTENTION_TILES: list[Tile] = [(128, 64), (128, 32), (64, 64), (64, 32)]


def _attention_tiles(head: int) -> list[Tile]:
    """A third warpgroup helps while it leaves each thread enough registers. Wide heads need fewer keys to fit."""
    if head <= 96:
        return [(192, 128), (192, 112), (192, 96), (256, 64), (128, 128), (128, 64)]
    if head <= 160:
        return [(128, 128), (128, 112), (128, 96), (192, 64), (128, 64)]
    return [(128, 112), (128, 96), (128, 80), (128, 64), (64, 64)]


def _has_warpgroups() -> bool:
    import triton

    target = triton.runtime.driver.active.get_current_target()
    return bool(target.backend == "cuda" and target.arch == 90)


def configs(
    kind: str, *, head: int | None = None, rows: str = "BLOCK_M", columns: str = "BLOCK_N", depth: str = "BLOCK_K"
) -> list[Any]:
    """A short list of `triton.Config` for the active device. Call it after `anytile.enable`.

    `kind` is "matmul", or "attention" with the true `head` size. `rows`, `columns` and `depth` are the kernel's own
    names for the extents of its tile; in attention, the rows are queries and the columns are keys. An extent may be
    odd, such as 192, so the kernel must mask tiles that reach past its tensors.
    """
    import triton

    if kind == "matmul":
        tiles = _MATMUL_TILES if _has_warpgroups() else _PLAIN_MATMUL_TILES
    elif kind != "attention":
        raise ValueError(f'unknown kind of kernel {kind!r}: use "matmul" or "attention"')
    elif head is None or head < 1:
        raise ValueError("the tiles of attention depend on its head size: give a positive `head`")
    else:
        tiles = _attention_tiles(head) if _has_warpgroups() else _PLAIN_ATTENTION_TILES
    names = (rows, columns, depth)

    def config(tile: Tile, **options: str) -> Any:
        extents = dict(zip(names, tile, strict=False))
        return triton.Config(extents | options, num_warps=8 if tile[0] >= 128 else 4, num_stages=3)

    one_wave = [config(tile, anytile_schedule="persist=0") for tile in tiles if tile in _ONE_WAVE_TILES]
    return [config(tile) for tile in tiles] + one_wave
