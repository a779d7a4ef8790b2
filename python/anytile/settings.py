"""The choices that a user can make, and what identifies this build."""

import functools
import hashlib
import os
from pathlib import Path
from typing import Final, Literal

from anytile_entry import is_set

from anytile import _native

POLICIES = ("auto", "pad", "split")
STRICT: Final = "strict"
Checked = bool | Literal["strict"]


def choose_policy(policy: str | None) -> str | None:
    """The policy that was asked for, here or through `ANYTILE_POLICY`."""
    policy = policy or os.environ.get("ANYTILE_POLICY") or None
    if policy is not None and policy not in POLICIES:
        raise ValueError(f"unknown policy {policy!r}: use one of {', '.join(POLICIES)}")
    return policy


def choose_checked(checked: bool | str | None) -> Checked:
    """Whether checked mode or strict mode was asked for, here or through `ANYTILE_CHECKED`."""
    if checked is None:
        return STRICT if os.environ.get("ANYTILE_CHECKED", "").lower() == STRICT else is_set("ANYTILE_CHECKED")
    if checked == STRICT:
        return STRICT
    if isinstance(checked, str) and checked.lower() not in ("", "1", "true", "on", "yes"):
        raise ValueError(f'checked must be True, False or "strict", not {checked!r}')
    return bool(checked)


def choose_as_cuda(as_cuda: bool | None) -> bool:
    """Whether the CPU is to stand in for a CUDA GPU, as asked here or through `ANYTILE_AS_CUDA`."""
    return is_set("ANYTILE_AS_CUDA") if as_cuda is None else as_cuda


@functools.cache
def build_key() -> str:
    """Changes with every build of anytile, and so keys the compile cache."""
    digest = hashlib.sha256()
    with open(_native.__file__, "rb") as library:
        digest.update(library.read(4096))  # The linker's build id, a hash of the whole file, is in here.
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
