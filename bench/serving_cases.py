"""What the serving benchmark runs: other projects' kernels, launched by their own host code."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention
from triton.tools.tensor_descriptor import TensorDescriptor

from bench import vllm_files
from bench.vllm_inputs import PAGE, group_by_expert, integers, page_table, starts_of
from examples.models import described_attention

Call = Callable[[], Any]
FP8 = torch.float8_e4m3fn


@dataclasses.dataclass(frozen=True)
class Work:
    run: Call
    """Gives the tensor to compare, or a tuple of them."""
    library: Call | None = None
    moved_bytes: int = 0
    """If memory bounds it."""


def _random(*shape: int) -> Any:
    return torch.randn(shape, dtype=torch.bfloat16)


def _cudnn(batch: int, tokens: int, heads: int, kv_heads: int, head: int, is_causal: bool) -> Call:
    inputs = [_random(batch, count, tokens, head) for count in (heads, kv_heads, kv_heads)]
    sdpa = functools.partial(scaled_dot_product_attention, *inputs, is_causal=is_causal, enable_gqa=True)
    call: Call = sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(sdpa)
    return call


def vit_attention(batch: int, tokens: int, head: int) -> Work:
    attend = vllm_files.load("v1.attention.ops.triton_prefill_attention").context_attention_fwd
    q, k, v, out = (_random(batch * tokens, 16, head) for _ in range(4))
    starts, lengths = starts_of([tokens] * batch), integers([tokens] * batch)
    return Work(
        lambda: attend(q, k, v, out, starts, lengths, tokens, is_causal=False) or out,
        _cudnn(batch, tokens, 16, 16, head, False),
    )


def _unified(new: list[int], lengths: list[int], heads: int, kv_heads: int, head: int, is_fp8: bool = False) -> Call:
    attend = vllm_files.load("v1.attention.ops.triton_unified_attention").unified_attention
    table, q, out = page_table(lengths), _random(sum(new), heads, head), _random(sum(new), heads, head)
    k, v = (_random(table.numel(), PAGE, kv_heads, head) for _ in range(2))
    sizes = starts_of(new), max(new), integers(lengths), max(lengths)
    if is_fp8:
        k, v = k.to(FP8), v.to(FP8)
        attend = functools.partial(attend, kv_quant_mode=vllm_files.KVQuantMode.FP8_PER_TENSOR)
    scales = [torch.ones(()) if is_fp8 else None] * 2
    return lambda: attend(q, k, v, out, *sizes, head**-0.5, True, (-1, -1), table, 0, None, *scales) or out


def unified_prefill(heads: int, kv_heads: int, head: int) -> Work:
    return Work(_unified([2048] * 2, [2048] * 2, heads, kv_heads, head), _cudnn(2, 2048, heads, kv_heads, head, True))


def unified_decode(head: int, is_fp8: bool = False) -> Work:
    lengths = [2048 + 7 * (number - 16) for number in range(32)]
    cached_elements = 2 * sum(lengths) * 32 * head
    return Work(_unified([1] * 32, lengths, 32, 32, head, is_fp8), moved_bytes=cached_elements * (1 if is_fp8 else 2))


def prefix_prefill(heads: int, kv_heads: int, head: int) -> Work:
    attend = vllm_files.load("v1.attention.ops.prefix_prefill").context_attention_fwd
    new, old = [1024] * 4, [1000, 1024, 1043, 1031]
    table, one = page_table(old), torch.ones(())
    q, k, v, out = (_random(sum(new), count, head) for count in (heads, kv_heads, kv_heads, heads))
    caches = _random(table.numel(), kv_heads, head // 8, PAGE, 8), _random(table.numel(), kv_heads, head, PAGE)
    sizes = starts_of(new), integers(1024 + length for length in old), 1024 + max(old), 1024
    return Work(lambda: attend(q, k, v, out, "auto", *caches, table, *sizes, one, one) or out)


def fused_moe(tokens: int, experts: int, top: int, hidden: int, inner: int, step: str) -> Work:
    """The step is "up", "down", or "up in fp8", which has a scale for each block of 128x128."""
    moe = vllm_files.load("model_executor.layers.fused_moe.fused_moe")
    is_down, is_fp8 = step == "down", step == "up in fp8"
    up, down, block = (experts, 2 * inner, hidden), (experts, hidden, inner), [128, 128] if is_fp8 else None
    config = moe.try_get_optimal_moe_config(up, down, top, "fp8_w8a8" if is_fp8 else None, tokens, block)
    shares, chosen = torch.rand(tokens, experts).topk(top)
    groups = group_by_expert(chosen, experts, config["BLOCK_SIZE_M"])
    _, columns, depth = shape = down if is_down else up
    weights, x, out = _random(*shape), _random(tokens * (top if is_down else 1), depth), _random(tokens, top, columns)
    scales = [None, None]
    if is_fp8:
        x, weights = x.to(FP8), weights.to(FP8)
        scales = [torch.rand(tokens, depth // 128), torch.rand(experts, columns // 128, depth // 128)]
    options = is_down, 1 if is_down else top, config, tl.bfloat16, is_fp8, *[False] * 4, block
    multiply = moe.invoke_fused_moe_triton_kernel
    return Work(
        lambda: multiply(x, weights, out, *scales, shares, *groups, *options) or out,
        moved_bytes=x.nbytes + weights.nbytes + out.nbytes if tokens * top <= 128 * experts else 0,
    )


def mamba2(head: int) -> Work:
    scan = vllm_files.load("model_executor.layers.mamba.ops.ssd_combined").mamba_chunk_scan_combined_varlen
    tokens, heads, chunk = 4096, 128, 256
    x, out = (_random(tokens, heads, head) for _ in range(2))
    inputs = x, _random(tokens, heads) - 4, -torch.rand(heads) - 1, _random(tokens, 8, 128), _random(tokens, 8, 128)
    chunks = tokens // chunk
    tables = starts_of([tokens]), starts_of([chunk] * chunks), integers([chunks - 1]), integers([0] * chunks)

    def run() -> Any:
        scan(*inputs, chunk, *tables, out, dt_softplus=True)
        return out

    return Work(run)


def _causal(batch: Any, head: Any, query: Any, key: Any) -> Any:
    return query >= key


def flex(head: int, has_backward: bool = False) -> Work:
    inputs = [_random(2, 16, 4096, head).requires_grad_(has_backward) for _ in range(3)]
    gradient, mask = _random(2, 16, 4096, head), create_block_mask(_causal, None, None, 4096, 4096)
    compiled = torch.compile(flex_attention, dynamic=False)

    def finish(out: Any) -> Any:
        return torch.autograd.grad(out, inputs, gradient) if has_backward else out

    def library() -> Any:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return finish(scaled_dot_product_attention(*inputs, is_causal=True))

    return Work(lambda: finish(compiled(*inputs, block_mask=mask)), library)


def inductor_matmul(m: int, n: int, k: int) -> Work:
    a, b = _random(m, k), _random(k, n)
    compiled = torch.compile(torch.mm, options={"max_autotune": True, "max_autotune_gemm_backends": "TRITON"})
    return Work(lambda: compiled(a, b), lambda: a @ b)


def descriptors(head: int) -> Work:
    """Our own kernel, in the style of Triton's tutorial. Only stock Triton's blocks are padded."""
    tensors = [_random(32, 4096, head) for _ in range(4)]
    try:
        width = TensorDescriptor.from_tensor(tensors[0], [1, 128, head]).block_shape[2]
    except ValueError:
        width = triton.next_power_of_2(head)
    described = [TensorDescriptor.from_tensor(tensor, [1, 128, width]) for tensor in tensors]

    def run() -> Any:
        described_attention[(32, 32)](*described, 4096, head**-0.5, width, 128, 128, num_warps=8, num_stages=2)
        return tensors[3]

    return Work(run, _cudnn(2, 4096, 16, 16, head, False))


CASES: dict[str, tuple[Callable[..., Work], list[tuple[Any, ...]]]] = {
    "ViT attention": (vit_attention, [(16, 729, 72), (2, 4096, 72), (2, 4096, 80)]),
    "unified prefill": (unified_prefill, [(32, 32, 80), (32, 32, 96), (32, 8, 128), (28, 4, 128)]),
    "unified decode": (unified_decode, [(80,), (96,), (96, True)]),
    "prefix prefill": (prefix_prefill, [(32, 32, 80), (32, 32, 96), (32, 8, 128)]),
    "fused MoE": (
        fused_moe,
        [
            (2048, 8, 2, 4096, 7168, "up"),
            (1024, 128, 8, 2048, 192, "up"),
            (1024, 128, 8, 2048, 192, "down"),
            (512, 128, 8, 2048, 384, "up in fp8"),
        ],
    ),
    "Mamba-2": (mamba2, [(64,), (80,)]),
    "FlexAttention": (flex, [(72,), (80,), (96,), (128,), (192,)]),
    "FlexAttention with backward": (flex, [(72, True), (80, True), (96, True), (192, True)]),
    "Inductor matmul": (inductor_matmul, [(4096, 768, 3072)]),
    "descriptors": (descriptors, [(80,), (96,), (128,)]),
}
