"""The native rewrite of a kernel for Triton's GPU back ends, and what may be assumed in it."""

import dataclasses
import functools
import json
from typing import Any, NamedTuple

from anytile import _native, versions


@dataclasses.dataclass(frozen=True)
class Settings:
    """Arguments go by their number in the IR."""

    policy: str = "auto"
    trim: bool = True
    tma: bool | None = False
    merge: bool | None = False
    """For both, None is "where it pays"."""
    values: tuple[tuple[int, int], ...] = ()
    divisors: tuple[tuple[int, int], ...] = ()
    bounded_floats: bool = False
    note: str = ""
    """Why these are not the settings that were first tried."""
    device: str = "sm90"
    native: bool | None = False
    """Whether our own generator makes the code, and not Triton's back end. None is "where it pays"."""
    not_native: str = ""
    """Why it does not, if it might have."""
    # Only the generator reads these.
    schedule: str = ""
    """Overrides its choices, as in "warpgroups=2,rotate=0"."""
    native_merge: bool | None = False
    """It stands for `merge`, which is kept for the route through Triton."""
    contract: bool = True
    libdevice: str = ""
    bound_waits: bool = False
    """Has a wait that lasts too long trap, so that a faulty kernel cannot hang a test."""

    @property
    def is_native(self) -> bool:
        return self.native is not False

    def without_notes(self) -> "Settings":
        """Only what the code depends on."""
        return dataclasses.replace(self, note="", not_native="", divisors=() if self.is_native else self.divisors)

    def to_json(self) -> str:
        """With what the installed Triton can read."""
        triton = versions.features()
        return json.dumps(vars(self) | {"block_pointers": triton.block_pointers, "rounding_flag": triton.rounding_flag})

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        given = json.loads(text)
        given |= {name: tuple(map(tuple, given[name])) for name in ("values", "divisors")}
        return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls)})


class Scan(NamedTuple):
    needs_legalizing: bool
    """Stock Triton would refuse it."""
    loses_by_import: bool
    """It has ops that the importer replaces by slower ones, which a GPU is better off without."""
    has_dot: bool
    may_crash_triton: bool
    """It has ops that crash stock Triton at some shapes or on some GPUs."""


def scan(text: str) -> Scan:
    """Reads IR without importing it, so that a kernel with nothing to change can use any op that Triton has."""
    return Scan(*_native.scan(text))


@functools.lru_cache(maxsize=4)
def survey(text: str, name: str, settings: Settings) -> dict[str, Any]:
    """Which arguments could make the kernel faster if more were known of them."""
    return dict(json.loads(_native.survey_cuda(text, name, settings.to_json())))


@functools.lru_cache(maxsize=4)
def _rewrite(text: str, name: str, settings: Settings) -> tuple[str, str]:
    return _native.rewrite_cuda(text, name, settings.to_json())


def rewrite(text: str, name: str, settings: Settings) -> tuple[str, dict[str, Any]]:
    """The new IR as the installed Triton spells it, and what the launcher must know of it."""
    new, facts = _rewrite(text, name, settings.without_notes())
    return versions.respell(new), json.loads(facts)
