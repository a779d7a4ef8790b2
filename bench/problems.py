"""What the GPU benchmark runs. Every side of a problem is tuned over the same configurations."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import anytile
import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from examples.kernels import LOG2_E, softmax
from examples.models import grouped_query_attention, linear, ragged_attention
from examples.padded import dense_matmul, grouped_matmul, padded_attention, padded_attention_backward, padded_softmax

HEADS, TOKENS, ROWS = 64, 4096, 8192
STOCK, THROUGH_TRITON, UNEDITED, ANY_SHAPE = "stock", "through Triton", "unedited", "any shape"
SAME_TILES = (STOCK, THROUGH_TRITON, UNEDITED)
Config = tuple[Any, ...]

ATTENTION_TILES: list[Config] = [
    (64, 64, 4, 2), (64, 64, 4, 3), (64, 128, 4, 2), (128, 64, 4, 3),
    (128, 64, 8, 2), (128, 64, 8, 3), (128, 128, 8, 2), (128, 128, 8, 3),
]  # fmt: skip
MATMUL_TILES: list[Config] = [
    (128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (128, 128, 64, 4, 3), (128, 128, 64, 8, 4),
    (256, 128, 64, 8, 4), (64, 128, 64, 4, 4), (128, 128, 128, 8, 3),
]  # fmt: skip


def _suggested(kind: str, head: int | None = None) -> list[Config]:
    return [
        (*config.kwargs.values(), config.num_warps, config.num_stages) for config in anytile.configs(kind, head=head)
    ]


@dataclasses.dataclass(frozen=True)
class Problem:
    """A configuration is the extents of a tile, perhaps a schedule, and then its warps and its stages."""

    name: str
    size: Any

    def configs(self) -> dict[str, list[Config]]:
        raise NotImplementedError

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        """The kernel's tensors, of which the last is checked; its right value; and the vendor's library call."""
        raise NotImplementedError

    def types(self) -> list[Any]:
        """Of those tensors, for compiling without them."""
        raise NotImplementedError

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        raise NotImplementedError

    def bind(self, side: str, config: Config, tensors: list[Any]) -> Callable[..., Any]:
        kernel, grid, arguments = self.arguments(side, config, tensors)
        options = {"grid": grid, "warmup": False, "num_warps": config[-2], "num_stages": config[-1]}
        if len(config) > 2 and isinstance(config[-3], str):
            options["anytile_schedule"] = config[-3]
        if side == THROUGH_TRITON:
            options["anytile_native"] = False
        return lambda **more: kernel.run(*arguments, **options | more)


def _random(*shape: int, dtype: Any = torch.half) -> Any:
    return torch.randn(shape, device="cuda", dtype=dtype)


class Attention(Problem):
    def configs(self) -> dict[str, list[Config]]:
        sides = dict.fromkeys(SAME_TILES, ATTENTION_TILES)
        if self.name == "attention":
            sides[ANY_SHAPE] = _suggested("attention", head=self.size)
        return sides

    def types(self) -> list[Any]:
        return [torch.half] * 4

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        inputs = [_random(4, HEADS // 4, TOKENS, self.size) for _ in range(3)]
        sdpa = functools.partial(scaled_dot_product_attention, *inputs, is_causal=self.name == "causal")
        return [*inputs, torch.empty_like(inputs[0])], sdpa(), sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(sdpa)

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        head, grid = self.size, (triton.cdiv(TOKENS, config[0]), HEADS)
        sizes = [head, triton.next_power_of_2(head), *config[:2]]
        if side == ANY_SHAPE:
            return ragged_attention, grid, [*tensors, TOKENS, head**-0.5, *sizes]
        pitch = head if self.name == "run-time pitch" else tl.constexpr(head)
        return padded_attention, grid, [*tensors, None, TOKENS, pitch, head**-0.5, *sizes, self.name == "causal"]


class ModelAttention(Problem):
    """The size is the batch, the tokens, the heads of queries and of keys, the head size, and whether it is causal."""

    def configs(self) -> dict[str, list[Config]]:
        return dict.fromkeys(SAME_TILES, ATTENTION_TILES)

    def types(self) -> list[Any]:
        return [torch.bfloat16] * 4

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        batch, tokens, heads, kv_heads, head, is_causal = self.size
        inputs = [_random(batch, tokens, count, head, dtype=torch.bfloat16) for count in (heads, kv_heads, kv_heads)]
        by_head = [tensor.transpose(1, 2) for tensor in inputs]
        sdpa = functools.partial(scaled_dot_product_attention, *by_head, is_causal=is_causal, enable_gqa=True)
        library = sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(sdpa)
        return [*inputs, torch.empty_like(inputs[0])], sdpa().transpose(1, 2), library

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        batch, tokens, heads, kv_heads, head, is_causal = self.size
        strides = [stride for count in (heads, kv_heads) for stride in (tokens * count * head, count * head, head)]
        sizes = [tokens, heads // kv_heads, head**-0.5, head, triton.next_power_of_2(head), is_causal, *config[:2]]
        return grouped_query_attention, (triton.cdiv(tokens, config[0]), heads, batch), [*tensors, *strides, *sizes]


class Backward(Problem):
    def configs(self) -> dict[str, list[Config]]:
        every: list[Config] = [(32, 64, 4, 3), (64, 64, 4, 2), (32, 128, 8, 3), (64, 128, 8, 2), (64, 128, 8, 3)]
        return dict.fromkeys((STOCK, UNEDITED), every)

    def types(self) -> list[Any]:
        return [*[torch.half] * 4, torch.float32, torch.float32, torch.half, torch.half]

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        q, k, v, d_out = (_random(1, HEADS, TOKENS, self.size).requires_grad_() for _ in range(4))
        out = scaled_dot_product_attention(q, k, v)
        (d_k,) = torch.autograd.grad(out, k, d_out)
        with torch.no_grad():
            scores = ((q[0, head] @ k[0, head].T).float() * self.size**-0.5 for head in range(HEADS))
            rows = [torch.stack([it.logsumexp(1) * LOG2_E for it in scores]), (out.float() * d_out).sum(-1)]
        return [q, k, v, d_out, *rows, torch.empty_like(d_k), torch.empty_like(d_k)], d_k, None

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        head, (*inputs, d_v, d_k) = self.size, tensors
        sizes = [TOKENS, tl.constexpr(head), head**-0.5, head, triton.next_power_of_2(head), *config[:2]]
        return padded_attention_backward, (TOKENS // config[1], HEADS), [*inputs, d_k, d_v, *sizes]


class Matmul(Problem):
    def configs(self) -> dict[str, list[Config]]:
        return dict.fromkeys(SAME_TILES, MATMUL_TILES) | {ANY_SHAPE: MATMUL_TILES + _suggested("matmul")}

    def types(self) -> list[Any]:
        return [torch.half] * 3

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        m, n, k = self.size
        a, b = _random(m, k), _random(k, n)
        return [a, b, _random(m, n)], a @ b, lambda: a @ b

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        m, n, k = self.size
        grid = (triton.cdiv(m, config[0]) * triton.cdiv(n, config[1]),)
        if self.name == "matmul":
            return dense_matmul, grid, [*tensors, m, n, k, *config[:3]]
        return grouped_matmul, grid, [*tensors, m, n, k, k, 1, n, 1, n, 1, *config[:3]]


class Linear(Problem):
    def configs(self) -> dict[str, list[Config]]:
        return dict.fromkeys(SAME_TILES, MATMUL_TILES)

    def types(self) -> list[Any]:
        return [torch.bfloat16] * 4

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        m, n, k = self.size
        *inputs, out = (_random(*shape, dtype=torch.bfloat16) for shape in ((m, k), (n, k), (n,), (m, n)))
        library = functools.partial(torch.nn.functional.linear, *inputs)
        return [*inputs, out], library(), library

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        m, n, k = self.size
        grid = (triton.cdiv(m, config[0]) * triton.cdiv(n, config[1]),)
        return linear, grid, [*tensors, m, n, k, k, k, n, *config[:3]]


class Softmax(Problem):
    def configs(self) -> dict[str, list[Config]]:
        every: list[Config] = [(warps, 1) for warps in (1, 2, 4, 8, 16, 32) if self.size // warps <= 8192]
        return dict.fromkeys((STOCK, ANY_SHAPE), every)

    def types(self) -> list[Any]:
        return [torch.bfloat16] * 2

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        x = _random(ROWS, self.size, dtype=torch.bfloat16)
        return [x, torch.empty_like(x)], x.softmax(1), None

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        if side == ANY_SHAPE:
            return softmax, (ROWS,), [*tensors, self.size]
        return padded_softmax, (ROWS,), [*tensors, self.size, triton.next_power_of_2(self.size)]


SHAPES = ((4096, 4096, 4096), (2048, 1536, 4096), (4096, 768, 3072), (2048, 1280, 5120), (1024, 3072, 3072))
MODEL_ATTENTION = (
    (2, 3001, 32, 8, 128, True), (4, 1531, 28, 4, 128, True), (2, 3001, 32, 32, 96, True),
    (16, 729, 16, 16, 72, False), (2, 4001, 16, 16, 80, False), (8, 1500, 20, 20, 64, False),
)  # fmt: skip
LAYERS = ((3001, 6144, 4096), (3001, 4096, 14336), (1531, 18944, 3584), (777, 4096, 4096), (8191, 3072, 768))
PROBLEMS = [
    *(Attention("attention", head) for head in (72, 80, 96, 160, 192)),
    *(Attention("run-time pitch", head) for head in (40, 72, 88)),
    *(Attention("causal", head) for head in (48, 80, 160)),
    *(Attention("even heads", head) for head in (64, 128)),
    *(ModelAttention("model attention", size) for size in MODEL_ATTENTION),
    *(Linear("linear", shape) for shape in LAYERS),
    *(Backward("backward", head) for head in (48, 80, 96)),
    *(Matmul(name, shape) for name in ("matmul", "tutorial matmul") for shape in SHAPES),
    *(Softmax("softmax", width) for width in (1152, 5120, 18432, 36864)),
]
