"""`anytile.freeze`, after which anytile compiles no variant of its own."""

import weakref
from typing import Protocol


class Freezable(Protocol):
    def prepare_to_freeze(self) -> None:
        """Compiles what is right for any arguments."""


_kernels: weakref.WeakSet[Freezable] = weakref.WeakSet()
_is_frozen = False


def register(kernel: Freezable) -> None:
    _kernels.add(kernel)


def is_frozen() -> bool:
    return _is_frozen


def freeze() -> None:
    """Call this after a server's warm-up. Each later launch takes a variant that exists and is right for it.

    First it compiles the general form of each kernel that has only variants, which may take a while. A kernel that
    Triton itself would compile later still compiles, once. `anytile.disable` and `anytile.enable` end the freeze.
    """
    global _is_frozen
    for kernel in list(_kernels):
        kernel.prepare_to_freeze()
    _is_frozen = True


def thaw() -> None:
    global _is_frozen
    _is_frozen = False
