"""The choices that a user can make, and what identifies this build."""

import functools
import hashlib
import os
from pathlib import Path

from anytile import _native

POLICIES = ("auto", "pad", "split")


def choose_policy(policy: str | None) -> str | None:
    """The policy that was asked for, here or through `ANYTILE_POLICY`."""
    policy = policy or os.environ.get("ANYTILE_POLICY") or None
    if policy is not None and policy not in POLICIES:
        raise ValueError(f"unknown policy {policy!r}: use one of {', '.join(POLICIES)}")
    return policy


def choose_checked(checked: bool | None) -> bool:
    """Whether checked mode was asked for, here or through `ANYTILE_CHECKED`."""
    if checked is not None:
        return checked
    return os.environ.get("ANYTILE_CHECKED", "").lower() not in ("", "0", "false", "off", "no")


@functools.cache
def build_key() -> str:
    """Changes with every build of anytile, and so keys the compile cache."""
    digest = hashlib.sha256()
    with open(_native.__file__, "rb") as library:
        digest.update(library.read(4096))  # The linker's build id, a hash of the whole file, is in here.
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
