"""Launches a kernel as anytile would on an H100. With no GPU, the variant's own IR runs in the reference."""

from types import SimpleNamespace

import anytile
import torch
from anytile.cuda.dispatch import Variant
from anytile.cuda.rewriting import Settings
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

H100 = GPUTarget("cuda", 90, 32)


def _tensor(pointer, offset, extents, strides):
    """A descriptor, once it has passed the rules of `cuTensorMapEncodeTiled`."""
    size = pointer.element_size()
    assert (pointer.data_ptr() + offset) % 16 == 0 and len(extents) <= 5 and strides[-1] == 1
    assert all(0 < extent < 2**31 for extent in extents)
    assert all(0 < stride * size < 2**40 and stride * size % 16 == 0 for stride in strides[:-1])
    return pointer.data_ptr() + offset, *extents, *strides, False


class Gpu:
    def __init__(self, memory):
        self.memory, self.kernels = memory, {}

    def __getattr__(self, name):
        return getattr(self.memory, name)

    def launch(self, function, grid, *args, **kwargs):
        if self.is_gpu:
            return function[grid](*args, **kwargs)
        backend = make_backend(H100)
        bind = create_function_from_signature(function.signature, function.params, backend)
        bound, specialisation, options = bind(*args, **kwargs)
        key = (function, str(specialisation), str(options))
        if key not in self.kernels:
            options, *source = function._pack_args(backend, kwargs, bound, specialisation, options)
            self.kernels[key] = function.compile(ASTSource(function, *source), target=H100, options=vars(options))
        kernel, arguments, grid = self.kernels[key], list(bound.values()), (*grid, 1, 1)[:3]
        choice = SimpleNamespace(tensors=[])
        if isinstance(kernel, Variant):
            choice = kernel.dispatcher._variants.choose(grid, arguments)
            kernel = kernel.dispatcher.adopt(choice.kernel)
        passed = [it for it, (kind, _) in zip(arguments, specialisation, strict=True) if kind != "constexpr"]
        maps = [part for number, *rest in choice.tensors for part in _tensor(passed[number], *rest)]
        anytile.compile(kernel.asm["ttir"], "reference")[grid](*passed, *maps)
        return kernel


def settings_of(kernel):
    return Settings.from_json(kernel.metadata.anytile_settings)


def uses_tma(kernel):
    return "cp.async.bulk.tensor" in kernel.asm["ptx"]


def assert_same_numbers(actual, expected):
    torch.testing.assert_close(actual.cpu().float(), expected.cpu().float(), rtol=0, atol=0, equal_nan=True)
