"""The GPU that a script is told of."""

import dataclasses
import os
import re
import uuid
from typing import Any, NoReturn

from anytile.errors import Error


@dataclasses.dataclass(frozen=True)
class Properties:
    """With the names that PyTorch gives them. The sizes are an A100's, so that they are alike on every machine."""

    major: int
    minor: int
    total_memory: int
    name: str = "anytile CPU as CUDA"
    multi_processor_count: int = 108
    warp_size: int = 32
    max_threads_per_block: int = 1024
    max_threads_per_multi_processor: int = 2048
    regs_per_multiprocessor: int = 65536
    shared_memory_per_block: int = 49152
    shared_memory_per_block_optin: int = 166912
    shared_memory_per_multiprocessor: int = 167936
    L2_cache_size: int = 40 << 20
    clock_rate: int = 1410000
    memory_clock_rate: int = 1215000
    memory_bus_width: int = 5120
    is_integrated: int = 0
    is_multi_gpu_board: int = 0
    pci_bus_id: int = 0
    pci_device_id: int = 0
    pci_domain_id: int = 0
    gcnArchName: str = "anytile CPU as CUDA"
    uuid: Any = dataclasses.field(default_factory=lambda: uuid.UUID(int=0))


def describe() -> Properties:
    given = os.environ.get("ANYTILE_CUDA_CAPABILITY") or "8.0"
    if not (capability := re.fullmatch(r"(\d{1,2})\.?(\d)", given)):
        raise ValueError(f"ANYTILE_CUDA_CAPABILITY must be a compute capability such as 9.0, not {given!r}")
    return Properties(int(capability[1]), int(capability[2]), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


def refuse(what: str) -> NoReturn:
    raise Error(f"{what} needs a real GPU\nnote: the CPU is standing in for one, as --as-cuda or --anytile asks")


def check_index(index: int | None) -> None:
    """A negative index leaves the device as it is."""
    if index is not None and index > 0:
        raise Error(f"there is no device cuda:{index}\nnote: the CPU stands in for one GPU, which is cuda:0")
