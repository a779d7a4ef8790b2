"""Lists the OpenCL devices, and chooses one."""

from __future__ import annotations

import dataclasses
import json
import os
from typing import Any

from anytile import _native, xe
from anytile.errors import Error

FEATURES = ("block_io", "dpas", "tf32", "f64", "float_atomics", "host_memory")
"""What a device may lack, and what `ANYTILE_OPENCL_WITHOUT` can name."""

_WHAT_TO_INSTALL = (
    "note: an Intel GPU needs Intel's compute runtime (intel-opencl-icd on Debian and Ubuntu), and access to /dev/dri\n"
    "note: for a CPU, pip install intel-opencl-rt intel-cmplr-lib-rt, and set OCL_ICD_VENDORS to the path of the "
    "environment's lib/libintelocl.so"
)


@dataclasses.dataclass(frozen=True)
class Device:
    number: int
    name: str
    kind: str
    """`gpu`, `cpu` or `other`."""
    driver: str
    """The driver's version."""
    problem: str
    """Why anytile cannot use it; empty if it can."""
    block_io: bool
    """Whether it has 2D block loads and stores."""
    dpas: bool
    tf32: bool
    """Whether its DPAS takes tf32."""
    f64: bool
    float_atomics: bool
    host_memory: bool
    """Whether kernels reach the host's arrays where they are. If not, each launch copies them."""
    max_items: int
    """The most work-items in a work-group."""

    def __str__(self) -> str:
        features = ", ".join(self._features(True)) or "none of the optional features"
        state = f"unusable: {self.problem}" if self.problem else f"has {features}"
        return f"opencl:{self.number} is {self.name} ({self.kind}, driver {self.driver}); {state}"

    def _features(self, present: bool) -> list[str]:
        return [feature for feature in FEATURES if getattr(self, feature) == present]

    @property
    def key(self) -> str:
        """The name for which `choose` gives this device, with these features, whatever the environment says."""
        return f"opencl:{self.number}/{','.join(self._features(False))}"

    def options_of(self, options: dict[str, Any]) -> xe.Options:
        """How to compile for this device, given Triton's options."""
        return xe.options_of(options)._replace(
            records_failures=True,
            block_io=self.block_io,
            dpas=self.dpas,
            tf32=self.tf32,
            f64=self.f64,
            float_atomics=self.float_atomics,
            max_items=min(self.max_items, xe.Options().max_items),
        )


def devices() -> list[Device]:
    """Every OpenCL device, usable or not. Raises `anytile.Error`, with what to install, if there is no loader."""
    try:
        found = json.loads(_native.opencl_devices())
    except _native.Error as error:
        raise Error(str(error)) from None
    return [Device(number, **facts) for number, facts in enumerate(found)]


def is_named(name: object) -> bool:
    """Whether the name of a device or a target is "opencl", perhaps with a choice such as "opencl:1"."""
    return isinstance(name, str) and name.partition(":")[0] == "opencl"


def _matches(device: Device, wanted: str) -> bool:
    if wanted.isdecimal():
        return device.number == int(wanted)
    if wanted in ("gpu", "cpu"):
        return device.kind == wanted
    return wanted in device.name.lower()


def _without(device: Device, words: str) -> Device:
    features = words.replace(",", " ").split()
    if unknown := set(features) - set(FEATURES):
        raise ValueError(f"ANYTILE_OPENCL_WITHOUT names {min(unknown)!r}: use some of {', '.join(FEATURES)}")
    changes: dict[str, Any] = dict.fromkeys(features, False)
    return dataclasses.replace(device, **changes)


def choose(name: str = "opencl") -> Device:
    """The first usable GPU, or else the first usable device.

    A number, a kind or a part of a name narrows the choice, after a colon in `name` or in `ANYTILE_OPENCL_DEVICE`.
    """
    wanted, is_key, lacking = name.partition(":")[2].partition("/")
    wanted = wanted or os.environ.get("ANYTILE_OPENCL_DEVICE", "")
    found = devices()
    if not found:
        raise Error(f"error: the OpenCL loader finds no device\n{_WHAT_TO_INSTALL}")
    matching = [device for device in found if _matches(device, wanted.lower())]
    usable = [device for device in matching if not device.problem]
    if not usable:
        lines = ["error: no usable OpenCL device " + (f"matches {wanted!r}" if wanted else "is installed")]
        lines += [f"note: {device}" for device in found]
        raise Error("\n".join([*lines, _WHAT_TO_INSTALL]))
    device = min(usable, key=lambda device: device.kind != "gpu")
    return _without(device, lacking if is_key else os.environ.get("ANYTILE_OPENCL_WITHOUT", ""))
