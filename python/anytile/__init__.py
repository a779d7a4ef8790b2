"""Triton kernels of any tile shape and any address pattern."""

# Triton imports `anytile.cpu` while it is itself being imported, so nothing here may import Triton at once.

from anytile.activation import disable, enable
from anytile.errors import CacheError, CompileError, Error, KernelError
from anytile.kernel import Kernel, compile
from anytile.report import Report, explain

__all__ = [
    "CacheError",
    "CompileError",
    "Error",
    "Kernel",
    "KernelError",
    "Report",
    "compile",
    "disable",
    "enable",
    "explain",
]
