#!/bin/sh
# Installs the Debian packages that building and testing need, if any is missing.
set -eu

packages="libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 lld-22 clang-format-22 clang-tidy-22
  libclang-rt-22-dev cmake ninja-build ccache libzstd-dev zlib1g-dev libgtest-dev spirv-tools python3-dev python3-venv
  opencl-c-headers ocl-icd-libopencl1 qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross"

missing=""
for package in $packages; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "==> Installing$missing"
sudo=""
[ "$(id -u)" = 0 ] || sudo="sudo"
$sudo apt-get update
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
