"""Writes the fuzzer's first inputs into a folder: `PYTHONPATH=test python -m libfuzzer.seeds FOLDER`."""

import re
import sys
from pathlib import Path

from fuzz.program import to_text
from fuzz.tester import FAMILIES

TESTS = Path(__file__).parents[1]
PER_FAMILY, MAX_BYTES = 150, 12_000


def texts():
    for family in FAMILIES.values():
        yield from (to_text(family(seed).kernel) for seed in range(PER_FAMILY))
    for path in sorted(TESTS.rglob("*")):
        if path.suffix in (".mlir", ".ttir", ".ttgir"):
            yield from re.sub(r"(?m)^\s*// (?!-----).*\n", "", path.read_text()).split("// -----")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts()):
        if len(text) <= MAX_BYTES:
            (folder / f"seed-{number}").write_text(text)
