"""The Intel Xe target. The device "xe" is its emulator, and `anytile.opencl` launches on a real one."""

from typing import Any, NamedTuple

from anytile import _native
from anytile.errors import compiling
from anytile.options import fuses_floats

FORMATS = ("spv", "llir", "mlir")


class Options(NamedTuple):
    """The fields of `Options` and then of `Features`, in `lib/Target/Xe/Xe.h`."""

    warps: int = 0
    wide_transpose: bool = False
    contract: bool = True
    records_failures: bool = False
    block_io: bool = True
    dpas: bool = True
    tf32: bool = True
    f64: bool = True
    float_atomics: bool = True
    max_items: int = 1024


def options_of(options: dict[str, Any]) -> Options:
    """From Triton's options."""
    warps = options.get("num_warps") or 0
    if not isinstance(warps, int) or not 0 <= warps < 2**16:
        raise ValueError(f"num_warps must be a small power of two, not {warps!r}")
    return Options(warps, bool(options.get("wide_transpose")), fuses_floats(options.get("enable_fp_fusion")))


class Assembly(dict[str, Any]):
    """Makes the SPIR-V when it is first asked for, since that takes far longer than emulating."""

    def __init__(self, text: str, file: str, policy: str | None, options: Options) -> None:
        super().__init__(source=text)
        self._request = (text, file, policy, options)

    def __missing__(self, name: str) -> Any:
        if name not in FORMATS:
            raise KeyError(name)
        with compiling(self._request[1], self["source"]):
            self["mlir"], self["llir"], self["spv"] = _native.compile_xe(*self._request)[:3]
        return self[name]
