"""Runs a kernel in the reference as it is rewritten for an H100, and so sees trimming and merging."""

import re
import subprocess
import sys
from pathlib import Path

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


class ForGenerator:
    """Merged or padded as for the Hopper generator, which runs only the first program of each group."""

    def __init__(self, text, last_pass="merge-programs=forced for-generator"):
        passes = [f"--anytile-{name}" for name in ("inline", "simplify", "carry-scalars", "simplify", last_pass)]
        command = [Path(sys.executable).with_name("anytile-opt"), "-", *passes]
        self.text = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
        group = re.search(r"tile.group = array<i64: (\d+), (\d+), (\d+)>", self.text)
        self.sizes = [int(size) for size in group.groups()] if group else [1, 1, 1]

    def launch(self, grid, arguments, trace=None):
        text, grid = self.text, (*grid, 1, 1)[:3]
        for axis, extent, size in zip("xyz", grid, self.sizes, strict=True):
            text = re.sub(rf"tt.get_num_programs {axis} :", f"arith.constant {extent} :", text)
            lines = rf"%block\1 = \2 %size\1 = arith.constant {size} : i32 %\1 = arith.muli %block\1, %size\1 : i32"
            text = re.sub(rf"%(\w+) = (tt.get_program_id {axis} : i32)", lines, text)
        blocks = [-(-extent // size) for extent, size in zip(grid, self.sizes, strict=True)]
        anytile.compile(text, "reference").launch(blocks, arguments, trace)

    def __getitem__(self, grid):
        return lambda *arguments: self.launch(grid, arguments)


def padded_for_generator(text):
    return ForGenerator(text, "pad-rows")
