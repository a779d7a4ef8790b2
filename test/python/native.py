"""What the tests of the Hopper generator share."""

import anytile
import torch

HAS_GPU = torch.cuda.is_available()


def launch(gpu, function, grid, *args, schedule="", **kwargs):
    kernel = gpu.launch(function, grid, *args, anytile_native=True, anytile_schedule=schedule, **kwargs)
    assert anytile.explain(kernel).route == "native"
    assert "C75" not in kernel.metadata.anytile_ptxas
    return kernel


def attend(q, k, v, scale, causal=False, change=lambda score: score):
    score = change(q.cpu().double() @ k.cpu().double().mT * scale)
    if causal:
        score = score + torch.full_like(score, -torch.inf).triu(1)
    return score.softmax(-1) @ v.cpu().double()


def assert_attention(out, expected):
    tolerance = 3e-2 if out.dtype == torch.bfloat16 else 4e-3
    torch.testing.assert_close(out.cpu().double(), expected, rtol=tolerance, atol=tolerance)


def peaked(gpu, *shapes, dtype=torch.half):
    """Scores with a wide spread, so that a wrong key or a missed rescaling shows."""
    return [gpu.put(torch.randn(shape) * (2 if at < 2 else 1), dtype) for at, shape in enumerate(shapes)]
