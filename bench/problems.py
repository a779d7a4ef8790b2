"""What the GPU benchmark runs. Every side of a problem is tuned over the same configurations."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from examples.kernels import LOG2_E, attention, softmax
from examples.padded import dense_matmul, grouped_matmul, padded_attention, padded_attention_backward, padded_softmax

HEADS, TOKENS, ROWS = 64, 4096, 8192
STOCK, UNEDITED, ANY_SHAPE = "stock", "unedited", "any shape"
Config = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Problem:
    """A configuration ends with its warps and its stages."""

    name: str
    size: Any

    def configs(self) -> dict[str, list[Config]]:
        raise NotImplementedError

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        """The kernel's tensors, of which the last is checked; its right value; and the vendor's library call."""
        raise NotImplementedError

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        raise NotImplementedError

    def bind(self, side: str, config: Config, tensors: list[Any]) -> Callable[..., Any]:
        kernel, grid, arguments = self.arguments(side, config, tensors)
        options = {"grid": grid, "warmup": False, "num_warps": config[-2], "num_stages": config[-1]}
        return lambda **more: kernel.run(*arguments, **options | more)


def _random(*shape: int, dtype: Any = torch.half) -> Any:
    return torch.randn(shape, device="cuda", dtype=dtype)


class Attention(Problem):
    def configs(self) -> dict[str, list[Config]]:
        every: list[Config] = [
            (64, 64, 4, 2), (64, 64, 4, 3), (64, 128, 4, 2), (128, 64, 4, 3),
            (128, 64, 8, 2), (128, 64, 8, 3), (128, 128, 8, 2), (128, 128, 8, 3),
        ]  # fmt: skip
        return dict.fromkeys((STOCK, UNEDITED, *[ANY_SHAPE] * (self.name == "attention")), every)

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        inputs = [_random(4, HEADS // 4, TOKENS, self.size) for _ in range(3)]
        sdpa = functools.partial(scaled_dot_product_attention, *inputs, is_causal=self.name == "causal")
        return [*inputs, torch.empty_like(inputs[0])], sdpa(), sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(sdpa)

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        head, grid, tile = self.size, (TOKENS // config[0], HEADS), config[:2]
        if side == ANY_SHAPE:
            return attention, grid, [*tensors, TOKENS, head**-0.5 * LOG2_E, head, *tile]
        pitch = head if self.name == "run-time pitch" else tl.constexpr(head)
        sizes = [head, triton.next_power_of_2(head), *tile]
        return padded_attention, grid, [*tensors, None, TOKENS, pitch, head**-0.5, *sizes, self.name == "causal"]


class Backward(Problem):
    def configs(self) -> dict[str, list[Config]]:
        every: list[Config] = [(32, 64, 4, 3), (64, 64, 4, 2), (32, 128, 8, 3), (64, 128, 8, 2), (64, 128, 8, 3)]
        return dict.fromkeys((STOCK, UNEDITED), every)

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
        even: list[Config] = [
            (128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (128, 128, 64, 4, 3), (128, 128, 64, 8, 4),
            (256, 128, 64, 8, 4), (64, 128, 64, 4, 4), (128, 128, 128, 8, 3),
        ]  # fmt: skip
        odd: list[Config] = [
            (128, 192, 64, 8, 4), (128, 192, 64, 8, 5), (128, 160, 64, 8, 4), (128, 160, 64, 8, 5),
            (128, 160, 128, 8, 3), (128, 96, 64, 4, 4), (256, 96, 64, 8, 4), (256, 80, 64, 8, 5), (192, 128, 64, 4, 4),
        ]  # fmt: skip
        return {STOCK: even, UNEDITED: even, ANY_SHAPE: even + odd}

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


class Softmax(Problem):
    def configs(self) -> dict[str, list[Config]]:
        every: list[Config] = [(warps, 1) for warps in (1, 2, 4, 8, 16, 32) if self.size // warps <= 8192]
        return dict.fromkeys((STOCK, ANY_SHAPE), every)

    def tensors(self) -> tuple[list[Any], Any, Callable[[], Any] | None]:
        x = _random(ROWS, self.size, dtype=torch.bfloat16)
        return [x, torch.empty_like(x)], x.softmax(1), None

    def arguments(self, side: str, config: Config, tensors: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
        if side == ANY_SHAPE:
            return softmax, (ROWS,), [*tensors, self.size]
        return padded_softmax, (ROWS,), [*tensors, self.size, triton.next_power_of_2(self.size)]


SHAPES = ((4096, 4096, 4096), (2048, 1536, 4096), (4096, 768, 3072), (2048, 1280, 5120), (1024, 3072, 3072))
PROBLEMS = [
    *(Attention("attention", head) for head in (72, 80, 96, 160, 192)),
    *(Attention("run-time pitch", head) for head in (40, 72, 88)),
    *(Attention("causal", head) for head in (48, 80, 160)),
    *(Backward("backward", head) for head in (48, 80, 96)),
    *(Matmul(name, shape) for name in ("matmul", "tutorial matmul") for shape in SHAPES),
    *(Softmax("softmax", width) for width in (1152, 5120, 18432, 36864)),
]
