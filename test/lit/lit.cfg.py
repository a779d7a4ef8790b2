"""`make test` puts `anytile-opt` and `FileCheck` on the path."""

import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "anytile"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".ttir", ".ttgir"]
config.excludes = ["Inputs"]
config.substitutions.append(("%python", sys.executable))
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(__file__).parents[2] / "build" / "lit")
