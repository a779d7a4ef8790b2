"""The Intel Xe target. A launch runs in the emulator."""

from typing import Any

from anytile import _native
from anytile.errors import compiling

FORMATS = ("spv", "llir", "mlir")


def options_of(options: dict[str, Any]) -> tuple[int, bool]:
    """The sub-groups in a work-group, or 0 to choose, and whether the transposing load of 32 rows may be used."""
    warps = options.get("num_warps") or 0
    if not isinstance(warps, int) or not 0 <= warps < 2**16:
        raise ValueError(f"num_warps must be a small power of two, not {warps!r}")
    return warps, bool(options.get("wide_transpose"))


class Assembly(dict[str, Any]):
    """Makes the SPIR-V when it is first asked for, since that takes far longer than emulating."""

    def __init__(self, text: str, file: str, policy: str | None, options: tuple[int, bool]) -> None:
        super().__init__(source=text)
        self._request = (text, file, policy, options)

    def __missing__(self, name: str) -> Any:
        if name not in FORMATS:
            raise KeyError(name)
        with compiling(self._request[1], self["source"]):
            self["mlir"], self["llir"], self["spv"] = _native.compile_xe(*self._request)
        return self[name]
