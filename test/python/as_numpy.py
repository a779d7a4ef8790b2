"""Runs one `@triton.jit` function twice: in a kernel, and as plain Python in which `tl` stands for NumPy."""

import types

import numpy as np
import torch
import triton
import triton.language as tl
from tiles import get, put


def _in_order(x, dim, descending):
    """NaN is the largest, and equal elements keep their order."""
    return torch.argsort(torch.as_tensor(np.array(x)), dim=dim, descending=descending, stable=True).numpy()


def _reduction(function):
    return lambda x, axis=None, keep_dims=False: function(x, axis, keepdims=keep_dims)


def _past_nan(function, loser):
    """A NaN loses to every number, and to the infinities."""
    return lambda x, *args, **kwargs: function(np.nan_to_num(x, nan=loser), *args, **kwargs)


NUMPY = types.SimpleNamespace(
    **{name: getattr(np, name) for name in ("arange", "zeros", "full", "where", "reshape", "exp", "tanh", "stack")},
    **{name: getattr(np, name) for name in ("cumsum", "minimum", "int32", "int64", "float32", "broadcast_to")},
    **{name: _reduction(getattr(np, name)) for name in ("sum", "max", "any", "all", "mean")},
    argmax=_reduction(_past_nan(np.argmax, -np.inf)),
    argmin=_reduction(_past_nan(np.argmin, np.inf)),
    cat=lambda tiles, dim=0, axis=None: np.concatenate(tiles, dim if axis is None else axis),
    split=lambda x: tuple(np.moveaxis(x, -1, 0)),
    dot=lambda a, b, acc=0: a @ b + acc,
    cdiv=lambda x, y: -(-x // y),
    sort=lambda x, dim=-1, descending=False: np.take_along_axis(x, _in_order(x, dim, descending), dim),
    topk=lambda x, k: np.take_along_axis(x, _in_order(x, -1, True), -1)[..., :k],
    argsort=lambda x, dim=-1, descending=False: _in_order(x, dim, descending),
    static_range=range,
    range=range,
)


def in_numpy(function):
    """Also the functions that it calls."""
    scope = {**function.fn.__globals__, "tl": NUMPY}
    for name in function.fn.__code__.co_names:
        if isinstance(scope.get(name), triton.KernelInterface):
            scope[name] = in_numpy(scope[name])
    return types.FunctionType(function.fn.__code__, scope, closure=function.fn.__closure__)


@triton.jit
def _call(FUNCTION: tl.constexpr, inputs, INPUT_SHAPES: tl.constexpr, outputs, OUTPUT_SHAPES: tl.constexpr):
    results = FUNCTION(*[get(it, shape) if len(shape) else it for it, shape in zip(inputs, INPUT_SHAPES)])  # noqa: B905
    tl.static_assert(len(results) == len(outputs))
    for result, out, shape in zip(results, outputs, OUTPUT_SHAPES):  # noqa: B905
        tl.static_assert(result.shape == shape, "a result has another shape than in NumPy")
        if result.numel:
            put(out, result)


def check(mem, function, *arguments, rtol=0):
    """Each array is loaded as a tile, and each number is a kernel's argument. The function returns a tuple."""
    with np.errstate(all="ignore"):
        expected = [
            np.asarray(it) for it in in_numpy(function)(*(np.copy(it) if np.ndim(it) else it for it in arguments))
        ]
    inputs = tuple(mem.put(it, torch.as_tensor(it).dtype) if np.ndim(it) else it for it in arguments)
    outputs = tuple(
        mem.put([-7] * (it.size + 1), torch.float64 if it.dtype.kind == "f" else torch.int64) for it in expected
    )
    kernel = _call[(1,)](function, inputs, tuple(map(np.shape, arguments)), outputs, tuple(it.shape for it in expected))
    for number, (out, wanted) in enumerate(zip(outputs, expected, strict=True)):
        actual, message = out.cpu().numpy()[:-1].reshape(wanted.shape), f"result {number}"
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol, err_msg=message)
        else:
            np.testing.assert_array_equal(actual, wanted.astype(np.int64), message)
    return kernel


def whole(*shape, dtype=np.int32, below=10):
    """Whole numbers, small enough that every sum is exact."""
    return np.random.default_rng(shape).integers(1 - below, below, shape).astype(dtype)
