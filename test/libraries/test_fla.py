"""`fla-core`. Its linear attentions are all compared with one recurrence."""

import importlib

import pytest
import torch
import torch.nn.functional as F
from agreement import agree, randn, rms

B, T, H, K, V = 2, 100, 2, 48, 80


def fla(name):
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"fla.{module}"), function)


def heads():
    return randn(B, T, H, K), F.normalize(randn(B, T, H, K), dim=-1), randn(B, T, H, V)


def decays(*shape):
    return F.logsigmoid(randn(B, T, *shape) + 3)


def recurrence(q, k, v, g=None, beta=None):
    state, out = q.new_zeros(B, H, K, V), []
    for t in range(T):
        if g is not None:
            state = state * g[:, t].exp().view(B, H, -1, 1)
        value = v[:, t]
        if beta is not None:
            value = (value - torch.einsum("bhk,bhkv->bhv", k[:, t], state)) * beta[:, t, :, None]
        state = state + k[:, t, :, :, None] * value[:, :, None]
        out.append(torch.einsum("bhk,bhkv->bhv", q[:, t] * K**-0.5, state))
    return torch.stack(out, 1)


@pytest.mark.parametrize("form", ["chunk", "fused_recurrent"])
def test_gla(form):
    agree(fla(f"ops.gla.{form}_gla"), recurrence, *heads(), decays(H, K))


@pytest.mark.parametrize("form", ["chunk", "fused_chunk", "fused_recurrent", "parallel"])
def test_simple_gla(form):
    agree(fla(f"ops.simple_gla.{form}_simple_gla"), recurrence, *heads(), decays(H))


@pytest.mark.parametrize("form", ["chunk", "fused_recurrent"])
def test_delta_rule(form):
    inputs = [it.bfloat16() for it in (*heads(), randn(B, T, H).sigmoid())]
    op = fla(f"ops.delta_rule.{form}_delta_rule")
    agree(op, lambda q, k, v, beta: recurrence(q, k, v, None, beta), *inputs, tolerance=2e-2)


def test_gated_delta_rule():
    agree(fla("ops.gated_delta_rule.chunk_gated_delta_rule"), recurrence, *heads(), decays(H), randn(B, T, H).sigmoid())


@pytest.mark.parametrize("form", ["chunk", "fused_recurrent"])
def test_hgrn(form):
    def plain(x, g):
        states = [torch.zeros_like(x[:, 0])]
        for t in range(T):
            states.append(states[-1] * g[:, t].exp() + x[:, t])
        return torch.stack(states[1:], 1)

    agree(fla(f"ops.hgrn.{form}_hgrn"), plain, randn(B, T, 100), decays(100))


def test_attention():
    def plain(*qkv):
        return F.scaled_dot_product_attention(*(it.transpose(1, 2) for it in qkv), is_causal=True).transpose(1, 2)

    agree(fla("ops.attn.parallel_attn"), plain, *heads())


def test_l2_norm():
    agree(fla("modules.norm.l2norm.l2norm"), lambda x: F.normalize(x, dim=-1), randn(B, T, 80))


def test_gated_rms_norm():
    def ours(x, g, w):
        return fla("modules.norm.fused_norm_gate.rms_norm_gated")(x, g, w, None, eps=1e-6)

    agree(ours, lambda x, g, w: rms(x) * w * F.silu(g), randn(T, 80), randn(T, 80), randn(80))
