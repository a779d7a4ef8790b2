"""Enables anytile in each Python process that a script under `anytile run` starts.

`anytile run` puts this folder on `PYTHONPATH`, so Python runs this file as it starts. Nothing more happens until the
process imports Triton or anytile, and most helper processes never do.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType


class _EnableAfterImport:
    """An entry for `sys.meta_path`. It acts once, when the first of the two packages has been imported."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._is_finding = False

    def find_spec(self, name: str, *context: object) -> importlib.machinery.ModuleSpec | None:
        if name not in ("triton", "anytile") or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = importlib.util.find_spec(name)
            # The process may belong to another Python environment.
            has_both = all(map(importlib.util.find_spec, ("triton", "anytile")))
        finally:
            self._is_finding = False
        if not has_both or spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_enable(module: ModuleType) -> None:
            sys.meta_path.remove(self)
            execute(module)
            importlib.import_module("anytile").enable(self._device)

        spec.loader.exec_module = execute_and_enable  # type: ignore[method-assign]
        return spec


def _run_hidden_sitecustomize() -> None:
    """Python runs only the first `sitecustomize` on its path, and the user may have one too."""
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    spec = importlib.machinery.PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if "ANYTILE_RUN_DEVICE" in os.environ:
    sys.meta_path.insert(0, _EnableAfterImport(os.environ["ANYTILE_RUN_DEVICE"] or None))
_run_hidden_sitecustomize()
