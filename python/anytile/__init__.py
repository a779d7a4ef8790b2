"""Triton kernels of any tile shape and any address pattern.

This word keeps pytest, of which it is a plugin, from warning that it is imported already: PYTEST_DONT_REWRITE
"""

# Triton imports `anytile.cpu` while it is itself being imported, so nothing here may import Triton at once.

from anytile import loading  # noqa: F401  (It must come before whatever imports the native library.)
from anytile.activation import disable, enable
from anytile.errors import CacheError, CompileError, Error, KernelError
from anytile.freezing import freeze
from anytile.kernel import Kernel, compile
from anytile.report import Report, explain
from anytile.tuning import configs

__all__ = [
    "CacheError",
    "CompileError",
    "Error",
    "Kernel",
    "KernelError",
    "Report",
    "compile",
    "configs",
    "disable",
    "enable",
    "explain",
    "freeze",
]
