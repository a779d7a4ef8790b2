"""Runs a kernel in the reference as it is rewritten for an H100, and so sees trimming and merging."""

import anytile
from anytile.cuda import stock
from anytile.cuda.rewriting import Settings, rewrite


class Kernel:
    def __init__(self, text, merge=False, by_triton=False):
        text, self.facts = rewrite(text, "kernel", Settings(merge=merge))
        if by_triton:
            text = stock.compile_text(text, {"arch": 90}).asm["ttir"]
        self.kernel = anytile.compile(text, "reference")

    def launch(self, grid, arguments, trace=None):
        sizes = self.facts.get("programs_per_block", (1, 1, 1))
        blocks = [-(-extent // size) for extent, size in zip(grid, sizes, strict=True)]
        self.kernel.launch(blocks, [*arguments, *(grid if max(sizes) > 1 else ())], trace)

    def __getitem__(self, grid):
        return lambda *arguments: self.launch(grid, arguments)


def merged(text):
    return Kernel(text, merge=True)


def merged_where_it_pays(text):
    """Each group then counts its rounds to decide. The launcher would ask for a larger grid."""
    return Kernel(text, merge=None)


def merged_by_triton(text):
    """Stock Triton must also compile it."""
    return Kernel(text, merge=True, by_triton=True)
