"""A Llama-style language model whose layers are all ordinary Triton kernels, as they are written for a GPU."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
import triton
import triton.language as tl
from triton import cdiv, next_power_of_2

from examples import inference, models


@triton.jit
def add_and_normalise(
    stream: tl.tensor, update: tl.tensor | None, weight: tl.tensor, out: tl.tensor,
    width: tl.tensor, epsilon: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Adds `update` to one token of the residual stream, and gives its RMS norm."""
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    x = tl.load(stream + at, inside, 0.0)
    if update is not None:
        x += tl.load(update + at, inside, 0.0)
        tl.store(stream + at, x, inside)
    wide = x.to(tl.float32)
    normal = wide * tl.rsqrt(tl.sum(wide * wide, 0) / width + epsilon)
    tl.store(out + at, normal.to(x.dtype) * tl.load(weight + columns, inside, 0.0), inside)


@triton.jit
def gate(source: tl.tensor, out: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    """SwiGLU. Each row of `source` has the gates, and then the values."""
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    row, inside = source + tl.program_id(0) * 2 * width + columns, columns < width
    gates = tl.load(row, inside, 0.0).to(tl.float32)
    tl.store(out + tl.program_id(0) * width + columns, gates * tl.sigmoid(gates) * tl.load(row + width, inside), inside)


@triton.jit
def _rotate(
    source: tl.tensor, out: tl.tensor, pitch: tl.tensor, angles: tl.tensor, HEADS: tl.constexpr, HEAD: tl.constexpr
) -> None:
    heads, features = tl.arange(0, triton.next_power_of_2(HEADS))[:, None], tl.arange(0, HEAD // 2)[None, :]
    at, to, inside = source + heads * HEAD + features, out + heads * pitch + features, heads < HEADS
    x, y = tl.load(at, inside), tl.load(at + HEAD // 2, inside)
    cos, sin = tl.cos(angles)[None, :], tl.sin(angles)[None, :]
    tl.store(to, x * cos - y * sin, inside)
    tl.store(to + HEAD // 2, y * cos + x * sin, inside)


@triton.jit(do_not_specialize=["first_place"])
def place_tokens(
    projected: tl.tensor, frequencies: tl.tensor, queries: tl.tensor, keys: tl.tensor, values: tl.tensor,
    first_place: tl.tensor, capacity: tl.tensor, HEADS: tl.constexpr, KEY_HEADS: tl.constexpr, HEAD: tl.constexpr,
) -> None:  # fmt: skip
    """Rotates one token's queries and keys by its place, and puts its keys and values in the cache."""
    token = tl.program_id(0)
    row, place = projected + token * (HEADS + 2 * KEY_HEADS) * HEAD, first_place + token
    angles = place * tl.load(frequencies + tl.arange(0, HEAD // 2))
    _rotate(row, queries + token * HEADS * HEAD, HEAD, angles, HEADS, HEAD)
    _rotate(row + HEADS * HEAD, keys + place * HEAD, capacity * HEAD, angles, KEY_HEADS, HEAD)
    heads, features = tl.arange(0, triton.next_power_of_2(KEY_HEADS))[:, None], tl.arange(0, HEAD)[None, :]
    value = tl.load(row + (HEADS + KEY_HEADS + heads) * HEAD + features, heads < KEY_HEADS)
    tl.store(values + (heads * capacity + place) * HEAD + features, value, heads < KEY_HEADS)


def _linear(x: Any, weights: Any) -> Any:
    (M, K), N = x.shape, weights.shape[0]
    out = x.new_empty(M, N)
    rows, columns = (16, 32) if M <= 16 else (128, 64)
    inference.linear[(cdiv(M, rows) * cdiv(N, columns),)](x, weights, None, out, M, N, K, rows, columns, 64)
    return out


@dataclasses.dataclass
class Layer:
    attention_norm: Any
    projection: Any
    """For the queries, the keys and the values."""
    attention_out: Any
    mixer_norm: Any
    gate_and_up: Any
    down: Any
    keys: Any
    values: Any


class Llama:
    """Takes a Hugging Face state dict. It remembers up to `capacity` tokens of one sequence."""

    def __init__(self, weights: Mapping[str, Any], heads: int, epsilon: float, frequencies: Any, capacity: int) -> None:
        self.embeddings, self.norm = weights["model.embed_tokens.weight"], weights["model.norm.weight"]
        self.unembeddings = weights["lm_head.weight"]
        self.epsilon, self.frequencies, self.capacity, self.length = epsilon, frequencies.float(), capacity, 0
        self.heads, self.head = heads, 2 * len(frequencies)
        self.key_heads = len(weights["model.layers.0.self_attn.k_proj.weight"]) // self.head
        count = sum(name.endswith(".input_layernorm.weight") for name in weights)
        self.layers = [self._read_layer(weights, f"model.layers.{number}") for number in range(count)]

    def _read_layer(self, weights: Mapping[str, Any], prefix: str) -> Layer:
        def joined(*names: str) -> Any:
            return torch.cat([weights[f"{prefix}.{name}.weight"] for name in names])

        return Layer(
            joined("input_layernorm"),
            joined("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
            joined("self_attn.o_proj"),
            joined("post_attention_layernorm"),
            joined("mlp.gate_proj", "mlp.up_proj"),
            joined("mlp.down_proj"),
            *self.norm.new_zeros(2, self.key_heads, self.capacity, self.head),
        )

    def _normalise(self, stream: Any, update: Any, weight: Any) -> Any:
        (tokens, width), out = stream.shape, torch.empty_like(stream)
        add_and_normalise[(tokens,)](stream, update, weight, out, width, self.epsilon, next_power_of_2(width))
        return out

    def _attend(self, x: Any, layer: Layer) -> Any:
        tokens, head, group = x.shape[0], self.head, self.heads // self.key_heads
        queries, out = x.new_empty(tokens, self.heads * head), x.new_empty(tokens, self.heads * head)
        arrays = queries, layer.keys, layer.values
        place_tokens[(tokens,)](
            _linear(x, layer.projection), self.frequencies, *arrays,
            self.length, self.capacity, self.heads, self.key_heads, head,
        )  # fmt: skip
        if self.length > 0:
            inference.decode_attention[(self.key_heads,)](
                *arrays, out, self.length + 1, self.capacity, group, head**-0.5, head, 16, 64
            )
        else:
            strides = 0, self.heads * head, head, 0, head, self.capacity * head
            models.grouped_query_attention[(cdiv(tokens, 64), self.heads, 1)](
                *arrays, out, *strides, tokens, group, head**-0.5, head, head, True, 64, 64
            )
        return _linear(out, layer.attention_out)

    def _mix(self, x: Any, layer: Layer) -> Any:
        tokens, width = x.shape[0], layer.down.shape[1]
        gated = x.new_empty(tokens, width)
        gate[(tokens, cdiv(width, 2048))](_linear(x, layer.gate_and_up), gated, width, 2048)
        return _linear(gated, layer.down)

    def __call__(self, tokens: Any) -> Any:
        """The logits that follow a prompt, or one more token. Set `length` to 0 to start again."""
        if self.length + len(tokens) > self.capacity or len(tokens) == 0 or (self.length > 0 and len(tokens) > 1):
            raise ValueError(f"give a prompt and then one token at a time, up to {self.capacity} in all")
        stream, update = self.embeddings[tokens], None
        for layer in self.layers:
            update = self._attend(self._normalise(stream, update, layer.attention_norm), layer)
            update = self._mix(self._normalise(stream, update, layer.mixer_norm), layer)
        self.length += len(tokens)
        return _linear(self._normalise(stream, update, self.norm)[-1:], self.unembeddings)[0]
