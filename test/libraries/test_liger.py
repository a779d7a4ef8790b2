"""`liger-kernel`."""

import pytest
import torch
import torch.nn.functional as F
from agreement import agree, randn, rms, rotate
from liger_kernel.ops.experimental.embedding import LigerEmbeddingFunction
from liger_kernel.transformers import functional as liger


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("shape", [(37, 1000), (5000, 72)])
def test_rms_norm(shape, dtype, tolerance):
    x, w = randn(*shape, dtype=dtype), randn(shape[1], dtype=dtype)
    agree(lambda x, w: liger.liger_rms_norm(x, w, 1e-6), lambda x, w: rms(x) * w, x, w, tolerance=tolerance)


def test_fused_add_rms_norm():
    inputs = randn(19, 300), randn(19, 300), randn(300)
    agree(lambda *it: liger.liger_fused_add_rms_norm(*it, 1e-6), lambda x, r, w: (rms(x + r) * w, x + r), *inputs)


def test_layer_norm():
    inputs = randn(3, 11, 1000), randn(1000), randn(1000)
    agree(lambda *it: liger.liger_layer_norm(*it, 1e-6), lambda x, w, b: F.layer_norm(x, (1000,), w, b, 1e-6), *inputs)


def test_group_norm():
    inputs = randn(3, 12, 50), randn(12), randn(12)
    agree(lambda *it: liger.liger_group_norm(*it, 12, 4, 1e-6), lambda x, w, b: F.group_norm(x, 4, w, b, 1e-6), *inputs)


def test_poly_norm():
    def plain(x, w, b):
        return w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b

    agree(liger.liger_poly_norm, plain, randn(9, 200), randn(3), randn())


def test_swiglu():
    agree(liger.liger_swiglu, lambda a, b: F.silu(a) * b, randn(13, 1100), randn(13, 1100))


def test_geglu():
    agree(liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b, randn(13, 308), randn(13, 308))


def test_relu_squared():
    agree(liger.liger_relu_squared, lambda x: x.relu().square(), randn(13, 308))


def test_softmax():
    agree(liger.liger_softmax, lambda x: x.softmax(-1), randn(17, 1500))


def test_sparsemax():
    def plain(x):
        sums = x.sort(descending=True).values.cumsum(-1)
        return (x - ((sums - 1) / torch.arange(1, x.shape[-1] + 1)).amax(-1, keepdim=True)).relu()

    agree(liger.liger_sparsemax, plain, randn(17, 90))


def test_rope():
    angles = torch.rand(1, 21, 40).repeat(1, 1, 2)
    inputs = randn(2, 6, 21, 80), randn(2, 3, 21, 80), angles.cos(), angles.sin()
    agree(liger.liger_rope, lambda q, k, cos, sin: (rotate(q, cos, sin), rotate(k, cos, sin)), *inputs)


@pytest.mark.parametrize("options", [{}, {"label_smoothing": 0.1, "ignore_index": 7}])
def test_cross_entropy(options):
    inputs = randn(12, 50264), torch.tensor([7, 50263, 0, *range(100, 1000, 100)])
    agree(lambda *it: liger.liger_cross_entropy(*it, **options), lambda *it: F.cross_entropy(*it, **options), *inputs)


def test_fused_linear_cross_entropy():
    inputs = randn(30, 48), randn(1000, 48), torch.randint(1000, (30,))
    agree(liger.liger_fused_linear_cross_entropy, lambda x, w, y: F.cross_entropy(x @ w.T, y), *inputs)


def test_kl_divergence():
    def of(loss):
        return lambda x, y: loss(x.log_softmax(-1), y, reduction="batchmean")

    agree(of(liger.liger_kl_div), of(F.kl_div), randn(9, 700), torch.randn(9, 700).softmax(-1))


def test_jensen_shannon_divergence():
    def plain(x, y):
        mean = ((x.exp() + y.exp()) / 2).log()
        return sum((it.exp() * (it - mean)).sum() for it in (x, y)) / 2 / len(x)

    agree(liger.liger_jsd, plain, randn(9, 700).log_softmax(-1), torch.randn(9, 700).log_softmax(-1))


def test_total_variation():
    inputs = randn(9, 700).softmax(-1), torch.randn(9, 700).softmax(-1)
    agree(liger.liger_tvd, lambda p, q: (p - q).abs().mean() / 2, *inputs)


def test_embedding():
    agree(LigerEmbeddingFunction.apply, lambda table, at: table[at], randn(50, 200), torch.randint(50, (3, 70)))


def test_neighbourhood_attention():
    def plain(q, k, v):
        at = torch.arange(q.shape[2])
        return F.scaled_dot_product_attention(q, k, v, (at[:, None] - at).abs() <= 3)

    agree(liger.liger_fused_neighborhood_attention, plain, *(randn(2, 2, 50, 32) for _ in range(3)))


def test_multi_token_attention():
    def plain(scores, weight):
        later = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        return F.conv2d(F.pad(scores.masked_fill(later, -1e9).softmax(-1), (1, 1, 2, 0)), weight).masked_fill(later, 0)

    agree(lambda *it: liger.liger_multi_token_attention(*it, padding=1), plain, randn(2, 3, 40, 40), randn(3, 3, 3, 3))
