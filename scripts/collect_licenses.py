"""Copies the licences of what the wheel links in: `collect_licenses.py CONDA_PREFIX FOLDER`."""

import json
import shutil
import sys
from pathlib import Path

PACKAGES = ("llvmdev", "mlir", "zlib", "zstd-static")
GCC_EXCEPTION = "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"
"""It covers libstdc++ and libgcc, whose own packages carry no licence."""


def main() -> None:
    prefix, folder = map(Path, sys.argv[1:])
    for name in PACKAGES:
        (record,) = prefix.glob(f"conda-meta/{name}-[0-9]*.json")
        package = Path(json.loads(record.read_bytes())["extracted_package_dir"])
        shutil.copytree(package / "info" / "licenses", folder / name, dirs_exist_ok=True)
    (folder / "gcc").mkdir(exist_ok=True)
    shutil.copy(prefix / GCC_EXCEPTION, folder / "gcc")


if __name__ == "__main__":
    main()
