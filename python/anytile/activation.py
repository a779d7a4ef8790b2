"""Switching anytile on and off."""

import contextlib

from anytile.errors import Error
from anytile.settings import choose_policy

DEVICES = ("cpu", "cuda", "reference", "xe")

_undo = contextlib.ExitStack()


def enable(device: str | None = None, *, policy: str | None = None) -> None:
    """Gives plain `@triton.jit` kernels anytile's language, and runs them on `device`.

    `device` is "cpu", "cuda", "reference", or "xe" for the Xe emulator. The default is the NVIDIA GPU where
    there is one, else the CPU.
    `policy` says how an odd axis is made legal for a GPU: "auto", "pad" or "split". Given one, the
    reference interpreter runs what a GPU would.
    """
    from anytile.frontend import hooks

    policy = choose_policy(policy)
    device = device or ("cuda" if hooks.has_gpu() else "cpu")
    if device not in DEVICES:
        raise ValueError(f"unknown device {device!r}: use one of {', '.join(DEVICES)}")
    if device == "cuda" and not hooks.has_gpu():
        raise Error('no NVIDIA GPU is available to PyTorch, which Triton launches through; use device="cpu"')
    disable()
    hooks.install(_undo, device, policy)


def disable() -> None:
    """Puts Triton back as it was."""
    _undo.close()
