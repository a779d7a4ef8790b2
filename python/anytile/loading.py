"""Loading the native library, which may fail: on an older glibc, for one.

Importing Triton imports anytile's back end, and must work all the same. So a library that cannot be loaded is
replaced by a stand-in, and the error is raised when something in it is called.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

problem = ""
"""Why the library could not be loaded, if it could not."""


def require_library() -> None:
    from anytile.errors import Error

    if problem:
        raise Error(problem)


class _Unavailable(Exception):
    """Stands for every name in the library. It is an exception so that an `except` clause may name it too."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        require_library()


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> type[_Unavailable]:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Unavailable


try:
    importlib.import_module("anytile._native")
except ImportError as error:
    problem = (
        f"anytile's native library cannot be loaded: {error}\n"
        "note: the wheel needs Linux on x86-64 with glibc 2.28 or later; on an older system, build from source"
    )
    sys.modules["anytile._native"] = _StandIn("anytile._native")
