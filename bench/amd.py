"""Counts what Triton's AMD back end makes of attention, with no GPU: `python -m bench.amd [arch...]`."""

import argparse
import math
import re
from typing import Any, NamedTuple

import anytile
import triton
from anytile.cuda import amd
from triton.compiler import ASTSource

from examples import kernels, padded

ARCHS = ("gfx90a", "gfx942", "gfx950", "gfx1100")
HEADS = (80, 96)


class Counts(NamedTuple):
    instructions: int
    """Matrix instructions in the whole kernel."""
    products: int
    registers: int
    stack_bytes: int
    shared_bytes: int


def build(function: Any, types: list[str], constants: dict[str, Any], arch: str, **options: Any) -> Any:
    """As for a launch on aligned tensors of under 2 GiB, with integers that are multiples of 16."""
    remaining = iter(types)
    signature = {name: "constexpr" if name in constants else next(remaining) for name in function.arg_names}
    facts = {}
    for number, kind in enumerate(signature.values()):
        if kind.startswith("*"):
            facts[(number,)] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
        elif kind.startswith("i"):
            facts[(number,)] = [["tt.divisibility", 16]]
    source = ASTSource(function, signature, constants, facts)
    return triton.compile(source, target=amd.target_of(arch), options=options)


def count(kernel: Any) -> Counts:
    code = kernel.asm["amdgcn"]
    shapes = re.findall(r"\bv_(?:mfma|wmma)_\w*?_(\d+)x(\d+)x(\d+)", code)
    (registers,) = re.findall(r"\.vgpr_count:\s+(\d+)", code)
    products = sum(math.prod(map(int, shape)) for shape in shapes)
    return Counts(len(shapes), products, int(registers), amd.spills_of(kernel), kernel.metadata.shared)


def attention(arch: str, head: int) -> dict[str, Any]:
    """The kernel that is padded by hand, as it is and trimmed, and the one that is written at its true size."""
    tile, arrays = {"HEAD": head, "QUERIES": 128, "KEYS": 64}, ["*fp16"] * 4
    constants = tile | {"PADDED": 128, "CAUSAL": False, "log_sums": None}
    by_hand = padded.padded_attention, [*arrays, "i32", "i32", "fp32"], constants, arch
    return {
        "padded": build(*by_hand, anytile_trim=False),
        "trimmed": build(*by_hand),
        "true size": build(kernels.attention, [*arrays, "i32", "fp32"], tile, arch),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archs", nargs="*", default=ARCHS)
    anytile.enable("cpu")
    print("| GPU | Head | Form | Matrix instructions | Their work | Registers | Stack, bytes | Shared, bytes |")
    print("|---" * 8 + "|")
    for arch in parser.parse_args().archs:
        for head in HEADS:
            counts = {form: count(kernel) for form, kernel in attention(arch, head).items()}
            for form, found in counts.items():
                work = f"{found.products / counts['padded'].products:.2f}"
                cells = arch, head, form, found.instructions, work, *found[2:]
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
