"""What `bench.inference --vllm` runs: vLLM's kernels and host code, unedited, each with PyTorch's calls for that work.

PyTorch's weights are laid out beforehand as it likes them, and its keys and values are gathered from their pages.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import triton.language as tl
from torch.nn import functional

from bench import vllm_files
from bench.inference_cases import GROUP, HEAD, HEADS, KEY_HEADS, WIDTH, Case, random_bytes
from bench.vllm_inputs import PAGE, group_by_expert, integers, page_table, starts_of

EXPERTS, CHOSEN, HIDDEN, INNER = 16, 2, 2048, 1536
AWQ_ORDER = (0, 4, 1, 5, 2, 6, 3, 7)
"""Where AWQ puts each of eight neighbours in their word."""


def persistent(rows: int) -> Case:
    multiply = vllm_files.load("model_executor.layers.batch_invariant").matmul_persistent
    x, weights = torch.randn(rows, WIDTH), torch.randn(WIDTH, WIDTH)
    peers = {"linear": lambda: functional.linear(x, weights)}
    return Case(lambda: multiply(x, weights.T), peers, weights.nbytes, 2 * rows * WIDTH**2)


def scaled_int8(rows: int) -> Case:
    multiply = vllm_files.load("model_executor.layers.quantization.compressed_tensors.triton_scaled_mm")
    x, weights = random_bytes(rows, WIDTH), random_bytes(WIDTH, WIDTH)
    of_rows, of_columns, wide = torch.rand(rows, 1), torch.rand(WIDTH), weights.float()
    peers = {
        "_int_mm": lambda: torch._int_mm(x, weights.T) * of_rows * of_columns,
        "linear in f32": lambda: functional.linear(x.float(), wide) * of_rows * of_columns,
    }
    ours = functools.partial(multiply.triton_scaled_mm, x, weights.T, of_rows, of_columns, torch.float32)
    return Case(ours, peers, weights.nbytes, 2 * rows * WIDTH**2)


def block_int8(rows: int) -> Case:
    """PyTorch has no product with scales for blocks, so its weights are widened and scaled beforehand."""
    multiply = vllm_files.load("model_executor.layers.quantization.utils.int8_utils").w8a8_block_int8_matmul
    x, weights = random_bytes(rows, WIDTH), random_bytes(WIDTH, WIDTH)
    of_x, of_weights = torch.rand(rows, WIDTH // GROUP), torch.rand(WIDTH // GROUP, WIDTH // GROUP)
    wide = weights * of_weights.repeat_interleave(GROUP, 0).repeat_interleave(GROUP, 1)
    peers = {"linear in f32": lambda: functional.linear(x * of_x.repeat_interleave(GROUP, 1), wide)}
    ours = functools.partial(multiply, x, weights, of_x, of_weights, [GROUP, GROUP], torch.float32)
    return Case(ours, peers, weights.nbytes, 2 * rows * WIDTH**2)


def _pack_across(digits: Any, order: tuple[int, ...]) -> Any:
    """Eight neighbours of the last axis in each word."""
    return (digits.unflatten(-1, (-1, 8)) << 4 * torch.tensor(order)).sum(-1).int()


def _int4_product(digits: Any, scales: Any, zeros: Any) -> Callable[[Any], Any]:
    """PyTorch's, for `digits` of [N, K], and the others of [K / GROUP, N]. It is in bf16, where it is fastest."""
    packed = torch._convert_weight_to_int4pack_for_cpu(digits.int().contiguous(), 1)
    table = torch.stack([scales, (8 - zeros) * scales], -1).bfloat16()
    return lambda x: torch._weight_int4pack_mm_for_cpu(x.bfloat16(), packed, GROUP, table)


def int4_across(rows: int, is_awq: bool) -> Case:
    """Weights of [K, N / 8], with zero points."""
    dtype, order = (torch.float16, AWQ_ORDER) if is_awq else (torch.bfloat16, tuple(range(8)))
    x, scales = torch.randn(rows, WIDTH).to(dtype), torch.rand(WIDTH // GROUP, WIDTH).to(dtype)
    digits, zeros = torch.randint(16, (WIDTH, WIDTH)), torch.randint(16, scales.shape)
    inputs = x, _pack_across(digits, order), scales, _pack_across(zeros, order)
    if is_awq:
        ours = functools.partial(
            vllm_files.load("model_executor.layers.quantization.awq_triton").awq_gemm_triton, *inputs, 8
        )
    else:
        module = vllm_files.load("model_executor.kernels.linear.mixed_precision.triton_w4a16")
        ours = functools.partial(module.triton_w4a16_gemm, *inputs, GROUP)
    product = _int4_product(digits.T, scales, zeros)
    peers = {"_weight_int4pack_mm": lambda: product(x)}
    return Case(ours, peers, inputs[1].nbytes, 2 * rows * WIDTH**2, roundings=8 if is_awq else 1)


def _by_experts(x: Any, chosen: Any, products: list[Callable[[Any], Any]]) -> Callable[[], Any]:
    """Which tokens each expert has is worked out beforehand, as it is for vLLM's kernel."""
    places = {expert: (chosen == expert).nonzero(as_tuple=True) for expert in chosen.unique().tolist()}

    def multiply() -> Any:
        out = x.new_empty(*chosen.shape, INNER)
        for expert, place in places.items():
            out[place] = products[expert](x[place[0]])
        return out

    return multiply


def experts(tokens: int, is_int4: bool) -> Case:
    moe = vllm_files.load("model_executor.layers.fused_moe.fused_moe")
    x = torch.randn(tokens, HIDDEN, dtype=torch.bfloat16 if is_int4 else torch.float32)
    chosen, block = torch.rand(tokens, EXPERTS).topk(CHOSEN).indices, [0, GROUP] if is_int4 else None
    config = moe.get_default_config(tokens, EXPERTS, INNER, HIDDEN, CHOSEN, None, block)
    routing = None, *group_by_expert(chosen, EXPERTS, config["BLOCK_SIZE_M"]), False, CHOSEN, config
    if is_int4:
        digits = torch.randint(16, (EXPERTS, INNER, HIDDEN), dtype=torch.uint8)
        weights, scales = digits[..., ::2] | digits[..., 1::2] << 4, torch.rand(EXPERTS, INNER, HIDDEN // GROUP).to(x)
        products = [_int4_product(own, scale.T, 8) for own, scale in zip(digits, scales, strict=True)]
        launch = moe.invoke_fused_moe_wna16_triton_kernel
        others = [scales, None, *routing, tl.bfloat16, False, True, block]
    else:
        weights = torch.randn(EXPERTS, INNER, HIDDEN)
        products = [functools.partial(functional.linear, weight=own) for own in weights]
        launch, others = moe.invoke_fused_moe_triton_kernel, [None, None, *routing, tl.float32, *[False] * 5]

    def ours() -> Any:
        out = x.new_empty(tokens, CHOSEN, INNER)
        launch(x, weights, out, *others)
        return out

    peers = {"a product for each expert": _by_experts(x, chosen, products)}
    return Case(ours, peers, len(chosen.unique()) * weights[0].nbytes, 2 * chosen.numel() * INNER * HIDDEN)


def paged_attention(new: int, tokens: int, batch: int, splits: int = 0) -> Case:
    """In bf16. With `splits`, it is the decode kernel that divides the keys among programs."""
    table = page_table([tokens] * batch)
    q = torch.randn(batch * new, HEADS, HEAD).bfloat16()
    k, v = torch.randn(2, table.numel(), PAGE, KEY_HEADS, HEAD).bfloat16()
    starts, lengths = starts_of([new] * batch), integers([tokens] * batch)

    def ours() -> Any:
        out = torch.empty_like(q)
        if splits:
            attend = vllm_files.load("v1.attention.ops.triton_decode_attention").decode_attention_fwd
            logs, parts = torch.empty(batch, HEADS), torch.empty(batch, HEADS, splits, HEAD + 1)
            attend(q, k, v, out, logs, table, lengths, parts, splits, HEAD**-0.5, PAGE)
        else:
            attend = vllm_files.load("v1.attention.ops.triton_unified_attention").unified_attention
            attend(q, k, v, out, starts, new, lengths, tokens, HEAD**-0.5, True, (-1, -1), table, 0, None, None, None)
        return out

    keys, values = (cache[table].flatten(1, 2)[:, :tokens].transpose(1, 2).contiguous() for cache in (k, v))

    def attend_in(dtype: Any) -> Callable[[], Any]:
        attend = functools.partial(functional.scaled_dot_product_attention, key=keys.to(dtype), value=values.to(dtype))
        if new == 1:
            return lambda: attend(q.to(dtype).view(batch, KEY_HEADS, -1, HEAD)).view(q.shape)
        by_heads = q.to(dtype).view(batch, new, HEADS, HEAD).transpose(1, 2)
        return lambda: attend(by_heads, is_causal=True, enable_gqa=True).transpose(1, 2).reshape(q.shape)

    peers = {"attention": attend_in(torch.bfloat16), "attention in f32": attend_in(torch.float32)}
    return Case(ours, peers, 2 * keys.nbytes, (4 if new == 1 else 2) * batch * new * HEADS * tokens * HEAD)


_BY_ROWS: dict[str, Callable[[int], Case]] = {
    "persistent matmul, f32": persistent,
    "scaled int8": scaled_int8,
    "int8 scaled by blocks": block_int8,
    "W4A16, bf16": functools.partial(int4_across, is_awq=False),
    "AWQ, f16": functools.partial(int4_across, is_awq=True),
    "MoE, f32": functools.partial(experts, is_int4=False),
    "MoE, bf16 by int4": functools.partial(experts, is_int4=True),
}
CASES: dict[str, Callable[[], Case]] = {
    **{
        f"{kind}, {rows} row{'s' if rows > 1 else ''}": functools.partial(make, rows)
        for kind, make in _BY_ROWS.items()
        for rows in (1, 8, 256)
    },
    "unified attention, prefill": functools.partial(paged_attention, 1000, 1000, 1),
    "unified attention, decode": functools.partial(paged_attention, 1, 2000, 4),
    "split attention, decode": functools.partial(paged_attention, 1, 2000, 4, splits=4),
}
