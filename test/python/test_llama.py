"""The language model of `examples/`, with random weights, against the same model in plain PyTorch."""

import pytest
import torch
from torch.nn import functional

from examples.llama import Llama

pytestmark = pytest.mark.one_release
WIDTH, HEADS, KEY_HEADS, HEAD, MIXED, WORDS, LAYERS = 72, 6, 2, 16, 100, 131, 2
FREQUENCIES = 100.0 ** -torch.linspace(0, 1, HEAD // 2)
SHAPES = {
    "input_layernorm": (WIDTH,),
    "self_attn.q_proj": (HEADS * HEAD, WIDTH),
    "self_attn.k_proj": (KEY_HEADS * HEAD, WIDTH),
    "self_attn.v_proj": (KEY_HEADS * HEAD, WIDTH),
    "self_attn.o_proj": (WIDTH, HEADS * HEAD),
    "post_attention_layernorm": (WIDTH,),
    "mlp.gate_proj": (MIXED, WIDTH),
    "mlp.up_proj": (MIXED, WIDTH),
    "mlp.down_proj": (WIDTH, MIXED),
}


def random_weights():
    shapes = {f"model.layers.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in SHAPES.items()}
    shapes |= {"model.embed_tokens": (WORDS, WIDTH), "model.norm": (WIDTH,), "lm_head": (WORDS, WIDTH)}
    return {f"{name}.weight": torch.randn(shape) / (8 if len(shape) > 1 else 1) for name, shape in shapes.items()}


def by_pytorch(weights, tokens):
    angles = (torch.arange(len(tokens))[:, None] * FREQUENCIES).repeat(1, 2)

    def rotate(x):
        return x * angles.cos() + torch.cat([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1) * angles.sin()

    def norm(x, weight):
        return functional.rms_norm(x, [WIDTH], weight, 1e-5)

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in range(LAYERS):
        first, *qkv, out, second, gate, up, down = (weights[f"model.layers.{layer}.{name}.weight"] for name in SHAPES)
        q, k, v = ((norm(x, first) @ weight.T).unflatten(1, (-1, HEAD)).transpose(0, 1) for weight in qkv)
        mixed = functional.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
        x = x + mixed.transpose(0, 1).flatten(1) @ out.T
        x = x + (functional.silu(norm(x, second) @ gate.T) * (norm(x, second) @ up.T)) @ down.T
    return norm(x, weights["model.norm.weight"]) @ weights["lm_head.weight"].T


def test_a_prompt_and_then_each_token(cpu):
    weights, tokens = random_weights(), torch.randint(WORDS, (70,))
    model = Llama(weights, HEADS, 1e-5, FREQUENCIES, 70)
    logits = [model(tokens[:61]), *(model(token[None]) for token in tokens[61:])]
    torch.testing.assert_close(torch.stack(logits), by_pytorch(weights, tokens)[60:], rtol=1e-4, atol=1e-4)
    with pytest.raises(ValueError, match="up to 70 in all"):
        model(tokens[:1])
