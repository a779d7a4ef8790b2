"""Switching anytile on and off."""

import contextlib

from anytile import versions
from anytile.errors import Error
from anytile.settings import choose_checked, choose_policy

DEVICES = ("cpu", "cuda", "reference", "xe")

_undo = contextlib.ExitStack()


def enable(device: str | None = None, *, policy: str | None = None, checked: bool | None = None) -> None:
    """Gives plain `@triton.jit` kernels anytile's language, and runs them on `device`.

    `device` is "cpu", "cuda", "reference", or "xe" for the Xe emulator. The default is the NVIDIA GPU where
    there is one, else the CPU.
    `policy` says how an odd axis is made legal for a GPU: "auto", "pad" or "split". Given one, the
    reference interpreter runs what a GPU would.
    `checked`, or `ANYTILE_CHECKED=1`, runs kernels on the CPU with their accesses, divisions and slices checked.
    """
    versions.warn_if_untested()
    try:
        _enable(device, choose_policy(policy), choose_checked(checked))
    except (ImportError, AttributeError) as error:
        disable()
        if problem := versions.problem():
            raise Error(f"{problem}, in which its hooks do not fit: {error}") from error
        raise


def _enable(device: str | None, policy: str | None, checked: bool) -> None:
    from anytile.frontend import hooks

    device = device or ("cuda" if hooks.has_gpu() and not checked else "cpu")
    if device not in DEVICES:
        raise ValueError(f"unknown device {device!r}: use one of {', '.join(DEVICES)}")
    if checked and device != "cpu":
        raise ValueError(f'checked mode needs the device "cpu", not {device!r}')
    if device == "cuda" and not hooks.has_gpu():
        raise Error('no NVIDIA GPU is available to PyTorch, which Triton launches through; use device="cpu"')
    disable()
    hooks.install(_undo, device, policy, checked)


def disable() -> None:
    """Puts Triton back as it was."""
    _undo.close()
