"""The device named "opencl": the Xe target's SPIR-V, launched through the system's OpenCL loader."""

from anytile.opencl.choosing import Device, choose, devices, is_named
from anytile.opencl.launching import Launcher, Program

__all__ = ["Device", "Launcher", "Program", "choose", "devices", "is_named"]
