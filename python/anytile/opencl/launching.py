"""Compiles a kernel for an OpenCL device, has the driver build it, and hands it the host's arrays."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import struct
from collections.abc import Sequence
from typing import Any

from anytile import _native, cache, xe
from anytile.arrays import EVERYWHERE, address_of, span_of, underlying
from anytile.checking import live
from anytile.errors import CompileError, quote_source
from anytile.host import HostLauncher
from anytile.opencl.choosing import Device


def _bytes_of(kind: str) -> int:
    """The size of a scalar argument, or 0 for a pointer."""
    if kind.startswith("*"):
        return 0
    bits = re.search(r"\d+", kind)
    return max(int(bits[0]) // 8, 1) if bits else 8


@dataclasses.dataclass(frozen=True)
class Program:
    """SPIR-V, and what the launcher must know of it."""

    name: str
    types: str
    written: list[bool]
    """For each argument, whether a store may reach it."""
    assertions: list[str]
    spirv: bytes

    @staticmethod
    def compile(
        text: str, file: str, policy: str | None, device: Device, options: xe.Options
    ) -> tuple[Program, dict[str, Any]]:
        """The program, and what the compiler made on the way, by format."""
        mlir, llir, spirv, (name, types), assertions = _native.compile_xe(text, file, policy, options)
        if not device.host_memory and (place := _native.stray_access(text, file)):
            message = (
                f"{place}: error: this address comes from no pointer argument, and the OpenCL device cannot reach the "
                "host's memory"
            )
            note = "note: pass each array as an argument, or keep offsets into one array in place of addresses"
            raise CompileError(f"{quote_source(message, file, text)}\n{note}")
        written = list(map(bool, _native.written_arguments(text, file)))
        return Program(name, types, written, assertions, spirv), {"mlir": mlir, "llir": llir, "spv": spirv}

    def to_bytes(self) -> bytes:
        return json.dumps([self.name, self.types, self.written, self.assertions]).encode() + b"\n" + self.spirv

    @staticmethod
    def from_bytes(data: bytes) -> Program:
        facts, spirv = data.split(b"\n", 1)
        name, types, written, assertions = json.loads(facts)
        return Program(name, types, written, assertions, spirv)

    def load(self, device: Device) -> _native.Executable:
        """The driver's binary is kept in Triton's cache, for each device and version of the driver."""
        options = os.environ.get("ANYTILE_OPENCL_OPTIONS", "")
        key = hashlib.sha256(repr((device.name, device.driver, options)).encode() + self.spirv).hexdigest()
        sizes = [_bytes_of(kind) for kind in self.types.split(";") if kind]
        signature = self.name, list(zip(sizes, self.written, strict=True)), self.assertions

        def build() -> bytes:
            try:
                return _native.build_opencl(device.number, self.spirv, options)
            except _native.Error as error:
                raise CompileError(f"{error}\nnote: while building {self.name} for {device.name}") from None

        def load(binary: bytes) -> _native.Executable:
            return _native.load_opencl(device.number, binary, options, signature, not device.host_memory)

        # The cache may be read-only, and a driver may refuse what another of the same version built.
        with contextlib.suppress(OSError, _native.Error):
            return load(cache.remembered(key, "opencl.bin", build))
        return load(build())


class Launcher(HostLauncher):
    def pack(self, values: Sequence[Any]) -> bytes:
        for value in map(underlying, values):
            if hasattr(value, "device") and hasattr(value, "stride") and not value.is_cpu:
                raise TypeError(
                    f'the device "opencl" takes arrays and tensors in the host\'s memory, not a tensor on '
                    f"{value.device}: pass tensor.cpu()"
                )
        return super().pack(values)

    def _reachable(self, values: Sequence[Any]) -> bytes:
        """What may have to be copied: each array, and the live array that each other address is in."""
        spans = []
        for value in (values[number] for number in self._pointers):
            if isinstance(value, int | None):
                spans.append(live.find(value) if value else live.NOWHERE)
            else:
                span = span_of(value)
                spans.append(live.find(address_of(value)) if span == EVERYWHERE else span)
        return b"".join(struct.pack("<2Q", *span) for span in spans)
