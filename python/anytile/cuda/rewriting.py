"""The native rewrite of a kernel for an NVIDIA GPU, and what may be assumed in it."""

import dataclasses
import functools
import json
from typing import Any

from anytile import _native, versions


@dataclasses.dataclass(frozen=True)
class Settings:
    """Arguments go by their number in the IR."""

    policy: str = "auto"
    trim: bool = True
    tma: bool | None = False
    """None is "where it pays"."""
    values: tuple[tuple[int, int], ...] = ()
    divisors: tuple[tuple[int, int], ...] = ()
    moderate_floats: bool = False
    note: str = ""
    """Why these are not the settings that were first tried."""

    def to_json(self) -> str:
        """With what the installed Triton can read."""
        triton = versions.features()
        return json.dumps(vars(self) | {"block_pointers": triton.block_pointers, "rounding_flag": triton.rounding_flag})

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        given = json.loads(text)
        given |= {name: tuple(map(tuple, given[name])) for name in ("values", "divisors")}
        return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls)})


@functools.lru_cache(maxsize=4)
def _rewrite(text: str, name: str, settings: Settings) -> tuple[str, str]:
    return _native.rewrite_cuda(text, name, settings.to_json())


def rewrite(text: str, name: str, settings: Settings) -> tuple[str, dict[str, Any]]:
    """The new IR as the installed Triton spells it, and what the launcher must know of it."""
    new, facts = _rewrite(text, name, settings)
    return versions.respell(new), json.loads(facts)
