"""Compares an op with a plain PyTorch version in float64, forward and backward."""

import torch


def _run(function, inputs):
    leaves = [it.detach().requires_grad_() if it.requires_grad else it for it in inputs]
    results = function(*(it.clone() for it in leaves))  # Some ops work in place.
    results = [it for it in (results if isinstance(results, tuple) else [results]) if it is not None]
    values = [it.detach().clone() for it in results]
    random = torch.Generator().manual_seed(1)
    weights = [torch.randn(it.shape, generator=random, dtype=torch.float32).to(it.dtype) for it in results]
    return values + list(torch.autograd.grad(results, [it for it in leaves if it.requires_grad], weights))


def agree(op, plain, *inputs, tolerance=1e-4):
    """The error of each result and gradient is relative to its own norm."""
    wide = [it.double() if it.is_floating_point() else it for it in inputs]
    for number, (ours, theirs) in enumerate(zip(_run(op, inputs), _run(plain, wide), strict=True)):
        assert ours.shape == theirs.shape
        assert (ours.double() - theirs).norm() <= tolerance * theirs.norm(), f"result {number} differs"


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype).requires_grad_()


def rms(x, eps=1e-6):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin
