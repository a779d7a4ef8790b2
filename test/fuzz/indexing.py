"""Random subscripts and assignments, each run both as a kernel and by NumPy itself.

`PYTHONPATH=test python -m fuzz.indexing --count 10000 --ways reference reference+pad cpu`
"""

import argparse
import collections
import dataclasses
import linecache
import random
import sys
import time

import anytile
import numpy as np
import triton
import triton.language as tl
from triton.compiler import CompilationError
from triton.runtime.errors import InterpreterError

REFUSALS = {
    "read through a mask": "reading through a mask",
    "run-time length": "length is known only at run time",
    "a value for each selected element": "through a mask, which selects",
    "a mask beside other indices": "cannot have both a mask|only one mask",
}
"""The forms of docs/language.md that NumPy takes and anytile refuses, each with the words of its error."""
CASES_IN_A_KERNEL = 8


@dataclasses.dataclass
class Case:
    shape: tuple[int, ...]
    lines: list[str] = dataclasses.field(default_factory=list)
    """They change `x`, or replace it by a part of itself."""
    inputs: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    excuses: set[str] = dataclasses.field(default_factory=set)
    """Those of `REFUSALS` that apply."""

    def run_in_numpy(self):
        scope = {name: array.copy()[()] for name, array in self.inputs.items()}
        exec("\n".join(self.lines), scope)
        return np.asarray(scope["x"])

    def __str__(self):
        return "\n".join([*(f"{name} = {array.tolist()}" for name, array in self.inputs.items()), *self.lines])


class Writer:
    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        rank = self.rng.choice([1, 1, 2, 2, 2, 3, 3, 4])
        self.case = Case(tuple(self.rng.choice([1, 2, 3, 4, 5, 7, 8][: 8 - rank]) for _ in range(rank)))
        self.case.inputs["x"] = np.arange(np.prod(self.case.shape), dtype=np.int32).reshape(self.case.shape)
        self.masks = self.picks = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def load(self, values, dtype=np.int32):
        name = f"v{len(self.case.inputs)}"
        self.case.inputs[name] = np.asarray(values, dtype)
        return name

    def constant(self, number):
        """A literal, or a plain name that is computed from literals."""
        if self.chance(0.7):
            return str(number)
        name = f"c{len(self.case.lines)}"
        self.case.lines += [f"{name} = {2 * number + 6}", f"{name} = {name} // 2 - 3"]
        return name

    def position(self, extent):
        if self.chance(0.01):
            return str(extent)
        number = self.rng.randrange(-extent, extent)
        return self.load(number) if self.chance(0.4) else self.constant(number)

    def slice(self, extent):
        step = self.rng.choice([1, 1, 1, 2, 3, -1, -2])
        if self.chance(0.25):
            return self.window(extent, step)
        if self.chance(0.02):
            self.case.excuses.add("run-time length")
            return f"{self.load(self.rng.randrange(extent))}:"
        start, stop = (self.constant(self.rng.randint(-extent - 1, extent + 1)) for _ in range(2))
        bounds = ":".join(bound if self.chance(0.35) else "" for bound in (start, stop))
        return bounds if step == 1 else f"{bounds}:{self.constant(step)}"

    def window(self, extent, step):
        """One that fits, at a run-time start."""
        width = self.rng.randint(0, extent - (step < 0))
        low = self.rng.randint(0, extent - (step < 0) - width)
        if step < 0:
            end = self.load(low)
            return f"{end} + {width}:{end}:{step}"
        if width and low % width == 0 and self.chance(0.5):
            block = self.load(low // width)
            return f"{block} * {width}:({block} + 1) * {self.constant(width)}:{step}"
        start = self.load(low - extent if low + width < extent and self.chance(0.3) else low)
        return f"{start}:{self.constant(width)} + {start}:{step}"

    def indices(self, extent, common):
        self.picks += 1
        shape = [size if self.chance(0.8) else 1 for size in common][self.rng.randrange(len(common)) :]
        if self.chance(0.03):
            shape[-1] = self.rng.choice([0, shape[-1] + 1])
        if 0 not in shape and self.chance(0.6):
            dtype = self.rng.choice([np.int32, np.int32, np.int64, np.int8, np.uint8])
            return self.load(self.numbers.integers(0 if dtype == np.uint8 else -extent, extent, shape), dtype)

        def write(sizes):
            return f"[{', '.join(write(sizes[1:]) for _ in range(sizes[0]))}]" if sizes else self.position(extent)

        return write(shape)

    def mask(self, extents):
        truths = self.numbers.random(extents) < 0.5
        if self.chance(0.3):
            self.picks += 1
            return str(truths.tolist())
        self.masks += 1
        return f"{self.load(truths)} > 0"

    def key(self):
        shape, items = list(self.case.shape), []
        common = [self.rng.randint(1, 4) for _ in range(self.rng.choice([1, 1, 2]))]
        weights = self.rng.choice([(3, 5, 0, 0), (2, 4, 4, 0), (1, 2, 6, 0), (2, 4, 0.3, 3)])
        has_ellipsis = False
        while shape and (has_ellipsis or not items or self.chance(0.85)):
            kind = self.rng.choices(["position", "slice", "indices", "mask"], weights)[0]
            if self.chance(0.1):
                items.append("None")
            elif not has_ellipsis and self.chance(0.1):
                items.append("...")
                del shape[: self.rng.randint(0, len(shape))]
                has_ellipsis = True
            elif kind == "mask":
                items.append(self.mask([shape.pop(0) for _ in range(self.rng.randint(1, len(shape)))]))
            elif kind == "indices":
                items.append(self.indices(shape.pop(0), common))
            else:
                items.append(getattr(self, kind)(shape.pop(0)))
        if self.masks and self.masks + self.picks > 1:
            self.case.excuses.add("a mask beside other indices")
        return ", ".join(items)

    def value(self, key):
        """One that mostly broadcasts to what `key` selects."""
        try:
            shape = dataclasses.replace(self.case, lines=[*self.case.lines, f"x = x[{key}]"]).run_in_numpy().shape
        except IndexError:
            shape = ()
        shape = [size if size and self.chance(0.5 if self.masks else 0.8) else 1 for size in shape]
        shape = shape[self.rng.randint(0, len(shape)) :] if self.chance(0.5) else shape
        if shape and self.chance(0.02):
            shape[-1] += 1
        if self.masks and any(size > 1 for size in shape):
            self.case.excuses.add("a value for each selected element")
        values = self.numbers.integers(-99, 0, shape)
        return str(values.tolist()) if values.size < 10 and self.chance(0.3) else self.load(values)

    def write(self):
        key = self.key()
        if self.chance(0.1 if self.masks else 0.45):
            line = f"x = x[{key}]"
            self.case.excuses |= {"read through a mask"} if self.masks else set()
        else:
            line = f"x[{key}] {self.rng.choice(['=', '=', '=', '+=', '*='])} {self.value(key)}"
        self.case.lines.append(line)
        return self.case


def _places(shape):
    return f"tl.reshape(tl.arange(0, {np.prod(shape, dtype=int)}), {shape})" if shape else "0"


def run_kernel(cases, shapes):
    """The last `x` of each case. It is a compile error if one has another shape than is given, unless that is None."""
    lines, inputs, ends = [], [], [0]
    for case, shape in zip(cases, shapes, strict=True):
        for name, array in case.inputs.items():
            lines.append(f"{name} = tl.load(source + {len(inputs)} + {_places(array.shape)}).to(tl.{array.dtype})")
            inputs += array.ravel().tolist()
        lines += case.lines
        if shape is not None:
            lines.append(f"tl.static_assert(x.shape == {shape}, 'another shape')")
            lines += [] if 0 in shape else [f"tl.store(out + {ends[-1]} + {_places(shape)}, x)"]
        ends.append(ends[-1] + (0 if shape is None else int(np.prod(shape))))
    text = "@triton.jit\ndef kernel(source, out):\n" + "".join(f"    {line}\n" for line in lines)
    linecache.cache["<indexing>"] = (len(text), None, text.splitlines(keepends=True), "<indexing>")
    scope = {"triton": triton, "tl": tl, "__name__": __name__}
    exec(compile(text, "<indexing>", "exec"), scope)
    out = np.full(ends[-1] + 1, 12345, np.int32)
    scope["kernel"][(1,)](np.array(inputs, np.int32), out)
    return np.split(out, ends[1:])[:-1]


def judge(case, expected):
    """One of "agrees", "both refuse" and "refused: ...", or else what is wrong."""
    try:
        (result,) = run_kernel([case], [None if expected is None else expected.shape])
    except (CompilationError, InterpreterError) as error:
        message = str(error)
        if isinstance(error, CompilationError) and (
            not message.startswith("<indexing>:")
            or "Error" in message
            or "another shape" in (error.error_message or "")
        ):
            return f"wrong: {message}"
        if expected is None:
            return "both refuse"
        reasons = [it for it in sorted(case.excuses) if any(words in message for words in REFUSALS[it].split("|"))]
        return f"refused: {reasons[0]}" if reasons else f"wrong: {message}"
    if expected is None:
        return "wrong: NumPy refuses it"
    return "agrees" if np.array_equal(result, expected.ravel()) else f"wrong: {result}, not {expected.ravel()}"


def run(seeds):
    """Each seed's verdict, on the device that is enabled. Cases that should agree share a kernel."""
    verdicts, plain = {}, []
    for seed in seeds:
        case = Writer(seed).write()
        try:
            expected = case.run_in_numpy()
        except (IndexError, ValueError, TypeError):
            expected = None
        if expected is None or case.excuses:
            verdicts[seed] = judge(case, expected)
        else:
            plain.append((seed, case, expected))
    for first in range(0, len(plain), CASES_IN_A_KERNEL):
        batch = plain[first : first + CASES_IN_A_KERNEL]
        try:
            results = run_kernel([case for _, case, _ in batch], [expected.shape for *_, expected in batch])
        except CompilationError:
            results = [None] * len(batch)
        for (seed, case, expected), result in zip(batch, results, strict=True):
            verdicts[seed] = "agrees" if np.array_equal(result, expected.ravel()) else judge(case, expected)
    return verdicts


def failures(verdicts):
    wrong = {seed: verdict for seed, verdict in verdicts.items() if verdict.startswith("wrong")}
    return [f"# seed {seed}\n{Writer(seed).write()}\n{verdict}" for seed, verdict in sorted(wrong.items())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--ways", nargs="+", default=["cpu"], help="devices, each perhaps with `+` and a policy")
    args, has_failed = parser.parse_args(), False
    for way in args.ways:
        device, _, policy = way.partition("+")
        anytile.enable(device, policy=policy or None)
        start, verdicts = time.monotonic(), run(range(args.first, args.first + args.count))
        print(*failures(verdicts)[:5], sep="\n\n")
        counts = collections.Counter("wrong" if it.startswith("wrong") else it for it in verdicts.values())
        print(f"{way}, {time.monotonic() - start:.0f} s:", dict(counts.most_common()), flush=True)
        has_failed |= "wrong" in counts
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
