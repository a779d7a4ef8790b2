"""Moving whole tiles in and out of a test's kernel."""

import torch
import triton
import triton.language as tl


@triton.jit
def positions(shape: tl.constexpr):
    return tl.reshape(tl.arange(0, tl.zeros(shape, tl.int1).numel), shape)


@triton.jit
def get(source, shape: tl.constexpr):
    return tl.load(source + positions(shape))


@triton.jit
def put(out, tile):
    if len(tile.shape) == 0:
        tl.store(out, tile)
    else:
        tl.store(out + positions(tile.shape), tile)


def assert_same(actual, expected):
    """Equal in every lane. Zeros differ by sign, and NaNs are all alike."""
    actual = actual.cpu()
    expected = torch.as_tensor(expected).cpu().to(actual.dtype).reshape(actual.shape)
    if actual.is_floating_point():
        actual, expected = actual.double(), expected.double()
        assert torch.equal(actual.nan_to_num().signbit(), expected.nan_to_num().signbit())
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
