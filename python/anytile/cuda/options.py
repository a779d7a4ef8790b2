"""anytile's own options, added to those of Triton's NVIDIA and AMD back ends."""

import dataclasses
from typing import Any

from triton.backends.amd.compiler import HIPOptions
from triton.backends.nvidia.compiler import CUDAOptions


@dataclasses.dataclass(frozen=True)
class OurOptions:
    # A launch or a `triton.Config` may set these six.
    anytile_policy: str | None = None
    anytile_trim: bool = True
    anytile_tma: bool | None = None
    anytile_merge: bool | None = None
    anytile_native: bool | None = None
    anytile_schedule: str = ""
    anytile_settings: str = ""
    """A variant's `Settings`, in JSON. The general form has none."""


@dataclasses.dataclass(frozen=True)
class NvidiaOptions(OurOptions, CUDAOptions):
    # The options of newer releases. A release that does not have one ignores it.
    sched4reg: bool = False
    clc: bool = False
    min_shared_mem: int | None = None
    fpsan_homomorphic_casts: bool = False


@dataclasses.dataclass(frozen=True)
class AmdOptions(OurOptions, HIPOptions):
    pass


Options = NvidiaOptions | AmdOptions


def options_from(values: dict[str, Any]) -> Options:
    """From the `vars` of a back end's options, some of which follow from the others."""
    kind = AmdOptions if values["backend_name"] == "hip" else NvidiaOptions
    return kind(**{field.name: values[field.name] for field in dataclasses.fields(kind) if field.name in values})


def with_ours(parsed: Any, given: dict[str, Any], policy: str | None) -> Options:
    """Adds our own options, from those that were `given`, to what Triton has `parsed` of them."""
    ours = {name: given[name] for name in OurOptions.__annotations__ if given.get(name) is not None}
    return options_from({"anytile_policy": policy, **vars(parsed), **ours})
