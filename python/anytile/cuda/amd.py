"""What differs for an AMD GPU, whose kernels otherwise take the same route through Triton as NVIDIA's."""

import re
from typing import Any

from triton.backends.compiler import GPUTarget

DEFAULT_ARCH = "gfx942"
# LLVM ends the process if it is asked for another. Triton 3.6 compiles for each of these, and 3.9 for all but gfx1030.
ARCHS = (
    *("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    *("gfx1150", "gfx1151", "gfx1200", "gfx1201"),
)


def lanes_of(arch: str) -> int:
    """The threads of a warp."""
    return 64 if arch.startswith("gfx9") else 32


def target_of(arch: str) -> GPUTarget:
    return GPUTarget("hip", arch, lanes_of(arch))


def spills_of(kernel: Any) -> int:
    """The bytes of stack that each thread needs. Under `TRITON_STORE_BINARY_ONLY` there is no telling."""
    sizes = re.findall(r"\.private_segment_fixed_size:\s+(\d+)", kernel.asm.get("amdgcn", ""))
    return max(map(int, sizes), default=0)
