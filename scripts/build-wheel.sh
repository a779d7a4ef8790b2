#!/bin/sh
# Builds a manylinux_2_28 wheel in dist/, with conda-forge's compiler, LLVM and glibc 2.28 sysroot.
set -eu
cd "$(dirname "$0")/.."

llvm=22.1.0
tools=$PWD/build/manylinux
platform=manylinux_2_28_x86_64

if ! command -v micromamba >/dev/null; then
  echo "make wheel needs micromamba. Without it, \`pip wheel .\` gives a wheel for this machine's glibc." >&2
  exit 1
fi

forge() {
  micromamba "$@" --channel conda-forge --override-channels
}

if [ ! -e "$tools/.ready" ]; then
  echo "==> Installing the wheel's toolchain"
  forge create --yes --quiet --prefix "$tools" "llvmdev=$llvm" "clangxx=$llvm" "lld=$llvm" sysroot_linux-64=2.28 \
    zlib zstd-static opencl-headers cmake ninja python=3.10 pip
  # By its address, which leaves out its dependencies. MLIR's shared library is not linked, and not every mirror has it.
  mlir=$(forge search --json "mlir=$llvm" |
    "$tools/bin/python" -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])')
  micromamba install --yes --quiet --prefix "$tools" "$mlir"
  "$tools/bin/python" -m pip install --quiet 'scikit-build-core>=0.10' auditwheel patchelf
  "$tools/bin/python" scripts/collect_licenses.py "$tools" "$tools/licenses"
  touch "$tools/.ready"
fi

export PATH="$tools/bin:$PATH"
rm -rf build/unaudited
# The compiler's default configuration would leave the toolchain's folder in the library's search path.
python -m pip wheel --verbose --no-build-isolation --no-deps --wheel-dir build/unaudited . \
  -C build-dir=build/manylinux-cmake \
  -C cmake.define.ANYTILE_LLVM_ROOT="$tools" \
  -C cmake.define.ANYTILE_LICENSES="$tools/licenses" \
  -C cmake.define.CMAKE_PREFIX_PATH="$tools" \
  -C cmake.define.CMAKE_CXX_FLAGS="--no-default-config --sysroot=$tools/x86_64-conda-linux-gnu/sysroot"
auditwheel repair --plat "$platform" --only-plat --wheel-dir dist build/unaudited/*.whl
