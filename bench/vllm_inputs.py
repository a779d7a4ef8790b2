"""The tables of indices that vLLM's kernels take."""

import itertools
from typing import Any

import torch
import triton

PAGE = 16


def integers(values: Any) -> Any:
    return torch.tensor(list(values), dtype=torch.int32)


def starts_of(lengths: list[int]) -> Any:
    return integers([0, *itertools.accumulate(lengths)])


def page_table(lengths: list[int]) -> Any:
    """A table that gives each sequence pages in a random order."""
    each = triton.cdiv(max(lengths), PAGE) + 2
    return torch.randperm(len(lengths) * each).int().view(len(lengths), each)


def group_by_expert(chosen: Any, experts: int, block: int) -> tuple[Any, Any, Any]:
    """What vLLM's own CUDA kernel gives: each expert's tokens in whole blocks, each block's expert, and their count."""
    flat, tokens, owners = chosen.flatten().tolist(), list[int](), list[int]()
    for expert in range(experts):
        own = [place for place, choice in enumerate(flat) if choice == expert]
        owners += [expert] * triton.cdiv(len(own), block)
        tokens += own + [len(flat)] * (-len(own) % block)
    spare = len(flat) + experts * (block - 1) - len(tokens)
    return integers(tokens + [len(flat)] * spare), integers(owners + [0] * experts), integers([len(tokens)])
