"""What pytest and PyTorch load whenever they start. It imports anytile only if that has been asked for.

This word keeps pytest, of which it is a plugin, from warning that it is imported already: PYTEST_DONT_REWRITE
"""

import os


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "off", "no")


def on_torch_import() -> None:
    """Lets `ANYTILE_AS_CUDA=1` work for a script that plain `python` runs."""
    if is_set("ANYTILE_AS_CUDA"):
        from anytile.activation import enable_for_torch

        enable_for_torch()
