"""Points the OpenCL loader at Intel's runtime for CPUs, and at a stand-in for a GPU. It reads both as it starts."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
RUNTIME = HERE.parents[1] / "build/opencl/lib/libintelocl.so"


def use_runtime() -> bool:
    """Takes the runtime that `make` installs, unless `OCL_ICD_VENDORS` names another. False if there is neither."""
    if RUNTIME.exists():
        os.environ.setdefault("OCL_ICD_VENDORS", str(RUNTIME))
    return "OCL_ICD_VENDORS" in os.environ


def stand_in_settings(folder: Path) -> dict[str, str]:
    """Builds `opencl_layer.c` in a folder, and gives the environment variables that put it in the loader."""
    layer = folder / "opencl_layer.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", HERE / "opencl_layer.c", "-o", layer], check=True)
    return {"OPENCL_LAYERS": str(layer), "STAND_IN_BUILTINS": (HERE / "opencl_builtins.cl").read_text()}
