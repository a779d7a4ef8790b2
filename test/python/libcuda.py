"""Runs a script whose launches go through Triton's own launcher, to `libcuda.c`."""

import subprocess
import textwrap
from pathlib import Path

import triton
from commands import python

START = """
import ctypes, os, types
ctypes.CDLL(os.path.join(os.environ["TRITON_LIBCUDA_PATH"], "libcuda.so.1"))
import anytile, triton
from triton.backends.nvidia import driver

class Driver(driver.CudaDriver):
    def __init__(self):
        self.utils, self.launcher_cls = driver.CudaUtils(), driver.CudaLauncher

    get_current_device = staticmethod(lambda: 0)
    get_current_stream = staticmethod(lambda device: 0)
    get_device_capability = staticmethod(lambda device: (9, 0))

def array(address, dtype):
    return types.SimpleNamespace(data_ptr=lambda: address, dtype=dtype)

driver.CudaDriver.is_active = staticmethod(lambda: True)
triton.runtime.driver._default = Driver()
anytile.enable("cuda")
"""


def run(tmp_path, script, **settings):
    """The line that the library prints for each launch."""
    include = Path(triton.backends.nvidia.__file__).with_name("include")
    library = [Path(__file__).with_suffix(".c"), "-o", tmp_path / "libcuda.so.1", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{include}", *library], check=True)
    return python(tmp_path, START + textwrap.dedent(script), TRITON_LIBCUDA_PATH=str(tmp_path), **settings).splitlines()
