"""Random kernels that copy between two views of one buffer, through random addresses and masks."""

import ctypes
import dataclasses
import mmap
import random

import numpy as np
from anytile import KernelError

from fuzz.ops import ADD
from fuzz.program import Builder, Value, bits_of

EXTENTS = (1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 33, 40, 64)
BUFFER_LANES = 1 << 17
INT_MAX = 2**31 - 1


class Generator(Builder):
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.lane = rng.choice(("i8", "i16", "i32", "i32", "i64"))
        pointer = f"!tt.ptr<{self.lane}>"
        self.source, self.target, self.table = (
            Value(pointer, name="source"),
            Value(pointer, name="target"),
            Value("!tt.ptr<i32>", name="table"),
        )
        # The first argument only tells the reference how far the buffer reaches.
        super().__init__([Value("!tt.ptr<i8>", name="buffer"), self.source, self.target, self.table])
        self.scalars = []
        self.distance = rng.choice((0, 1, -1, 5, -40, 20000, 20000, 20000))
        self.shape = (rng.choice(EXTENTS),)
        while len(self.shape) < 3 and rng.random() < 0.6 / len(self.shape) and np.prod(self.shape) < 50:
            self.shape = (rng.choice(EXTENTS[:8]), *self.shape)
        self.width = "i64" if rng.random() < 0.15 else "i32"
        self.indices = []
        self.counter = None
        self.copy()

    def number(self, *choices, width=None):
        """One of the choices, as a constant or as an argument."""
        number, width = self.rng.choice(choices), width or self.width
        if self.rng.random() < 0.4:
            return self.constant(number, width)
        self.scalars.append(number)
        self.kernel.arguments.append(Value(width))
        return self.kernel.arguments[-1]

    def apply(self, name, x, *choices):
        return self.op(f"arith.{name}", x, self.splat(self.number(*choices, width=x.lane), x.shape))

    def resize(self, x, lane, widen="arith.extsi"):
        return (
            x if x.lane == lane else self.op(widen if bits_of(lane) > bits_of(x.lane) else "arith.trunci", x, lane=lane)
        )

    def start(self, x):
        if self.counter and self.rng.random() < 0.5:
            x = self.op("arith.addi", x, self.splat(self.resize(self.counter, x.lane), x.shape))
        return self.apply("addi", x, 0, 0, 1, 3, 7, 16, 31, -2) if self.rng.random() < 0.7 else x

    def distort(self, x):
        rng = self.rng
        moduli = (1, 2, 5, 8, 9, 16, 20, 32, 37, 64, 100, -5)
        kind = rng.choice(
            ("wrap",) * 5
            + ("unfold",) * 3
            + ("cube", "divide", "scale", "shift", "bits", "narrow", "overflow", "table", "limit")
        )
        if kind in ("wrap", "divide"):
            return self.apply("remsi" if kind == "wrap" else "divsi", x, *moduli)
        if kind == "unfold":
            width = self.splat(self.number(*moduli[:-1], width=x.lane), x.shape)
            rows = self.op("arith.divsi", x, width)
            rows = self.apply("remsi", rows, 2, 3) if rng.random() < 0.3 else rows
            return self.op("arith.addi", self.apply("muli", rows, 0, 40, 101), self.op("arith.remsi", x, width))
        if kind == "cube":
            sizes = [self.number(2, 3, 8, 9, 16, -4, 65537, width=x.lane) for _ in range(2)]
            width, area = self.splat(sizes[0], x.shape), self.splat(self.op("arith.muli", *sizes), x.shape)
            rest = self.op("arith.remsi", x, area)
            planes = self.apply("muli", self.op("arith.divsi", x, area), 0, 301)
            rows = self.apply("muli", self.op("arith.divsi", rest, width), 20, 40)
            return self.op("arith.addi", self.op("arith.addi", planes, rows), self.op("arith.remsi", rest, width))
        if kind == "scale":
            return self.apply("muli", x, 1, 1, 2, 3, -1, 0)
        if kind == "shift":
            return self.apply(rng.choice(("addi", "subi")), x, 1, 4, 9)
        if kind == "bits":
            return self.apply(rng.choice(("andi", "shrsi", "xori", "shli")), x, 1, 3, 3, 7)
        if kind == "narrow":
            narrow = self.resize(self.apply("addi", x, 0, 100, 120, 250), "i8")
            return self.resize(narrow, x.lane, rng.choice(("arith.extsi", "arith.extui")))
        if kind == "overflow":
            return self.apply(
                rng.choice(("remsi", "remui")), self.apply("addi", x, INT_MAX - 2, INT_MAX - 40, -INT_MAX), 10, 37
            )
        if kind == "limit" and rng.random() < 0.5:
            bound = self.splat(self.number(0, 6, 20, 100, width=x.lane), x.shape)
            return self.select(self.compare(rng.choice(("slt", "slt", "ult", "sge")), x, bound), x, self.like(x, 0))
        if kind == "limit":
            return self.apply(rng.choice(("minsi", "maxsi")), x, 0, 6, 20)
        at = self.op("arith.andi", x, self.like(x, 63))
        return self.resize(self.load(self.op("tt.addptr", self.splat(self.table, x.shape), at)), x.lane)

    def terms(self, plain):
        """One offset for each axis."""
        terms, pitch = [], 1
        order = list(reversed(range(len(self.shape))))
        if self.rng.random() < 0.2:
            self.rng.shuffle(order)
        for axis in order:
            x = self.start(self.resize(self.range(self.shape[axis]), self.width))
            self.indices.append((axis, x))
            while self.rng.random() < (0.1 if plain else 0.45):
                x = self.distort(x)
                self.indices.append((axis, x))
            x = self.apply("muli", x, *[pitch] * 8, *(() if plain else (0, -pitch, 2 * pitch)))
            terms.append(self.along(x, axis, self.shape))
            pitch *= self.shape[axis] + self.rng.choice((0, 0, 3))
        return terms

    def pointers(self, base, plain=False):
        terms = self.terms(plain)
        if self.rng.random() < 0.5:
            while len(terms) > 1:
                terms.append(self.op("arith.addi", terms.pop(), terms.pop()))
            if not plain and self.rng.random() < 0.15:
                terms = [self.distort(terms[0])]
        pointers = self.splat(base, self.shape)
        for term in terms:
            pointers = self.op("tt.addptr", pointers, term)
        if self.rng.random() < 0.1:
            raw = self.op("tt.bitcast", pointers, lane="!tt.ptr<i8>")
            raw = self.op("tt.addptr", raw, self.constant(8, "i32", self.shape))
            pointers = self.op("tt.int_to_ptr", self.op("tt.ptr_to_int", raw, lane="i64"), lane=base.lane)
        return pointers

    def condition(self):
        rng = self.rng
        predicate = rng.choice(("slt",) * 6 + ("sge",) * 3 + self.INTEGER_PREDICATES)
        if rng.random() < 0.1:
            return self.splat(self.compare(predicate, self.number(0, 1), self.number(1, 2)), self.shape)
        axis, x = rng.choice(self.indices)
        if rng.random() < 0.15:
            other, y = rng.choice(self.indices)
            return self.compare(predicate, self.along(x, axis, self.shape), self.along(y, other, self.shape))
        extent = self.shape[axis]
        bound = self.splat(self.number(-3, 0, 2, extent // 2, extent - 1, extent, extent + 3, 100, INT_MAX), x.shape)
        return self.along(
            self.compare(predicate, *((x, bound) if rng.random() < 0.8 else (bound, x))), axis, self.shape
        )

    def mask(self):
        mask = None
        while self.rng.random() < 0.5:
            mask = (
                self.op(self.rng.choice(("arith.andi",) * 5 + ("arith.ori",)), mask, self.condition())
                if mask
                else self.condition()
            )
        return mask

    def move(self, source, target, mask):
        self.indices = self.indices[-6:]
        mask = mask or self.mask()
        tile = self.load(source, mask, self.constant(self.rng.choice((0, -1)), self.lane, self.shape) if mask else None)
        for _ in range(self.rng.choice((1, 1, 1, 2))):
            self.emit("gpu.barrier", [])
            value, mask = self.apply("addi", tile, 1), self.mask()
            if self.lane in ("i32", "i64") and self.rng.random() < 0.15:
                self.atomic(ADD, target, value, mask)
            else:
                self.emit("tt.store", [target, value, *filter(None, [mask])])
            self.emit("gpu.barrier", [])
            target = self.op("tt.addptr", target, self.splat(self.number(1, 500), self.shape))

    def advanced(self, pointers):
        roll = self.rng.random()
        step = self.splat(self.number(0, 1, 7, -3, 200), self.shape)
        moved = self.op("tt.addptr", pointers, self.terms(True)[0] if roll < 0.1 else step)
        if roll < 0.7:
            return moved
        condition = self.compare("slt", self.resize(self.counter, self.width), self.number(0, 1, 2))
        if roll < 0.85:
            return self.select(condition, moved, pointers)
        arms = [
            self.region([], "scf.yield", body)
            for body in (lambda: [self.op("tt.addptr", moved, step)], lambda: [pointers])
        ]
        return self.emit("scf.if", [condition], [pointers], regions=arms)[0]

    def iterate(self, counter, source, target, mask):
        self.counter, outer = counter, list(self.indices)
        self.move(
            self.pointers(self.source) if self.rng.random() < 0.3 else source,
            target,
            mask if self.rng.random() < 0.3 else None,
        )
        mask = self.condition() if self.rng.random() < 0.5 else mask
        results = [self.advanced(source), self.advanced(target)]
        self.counter, self.indices = None, outer
        return [*(reversed(results) if self.rng.random() < 0.15 else results), mask]

    def copy(self):
        carried = [self.pointers(self.source), self.pointers(self.target, self.rng.random() < 0.7)]
        kind = self.rng.choice(("once", "once", "for", "while"))
        zero, one, count = self.constant(0, "i32"), self.constant(1, "i32"), self.number(0, 1, 3, 3, width="i32")
        state = [zero, *carried, self.condition()]
        if kind == "for":
            body = self.region(state, "scf.yield", self.iterate)
            carried = self.emit("scf.for", [zero, count, one, *state[1:]], state[1:], regions=[body])[:2]
        elif kind == "while":
            before = self.region(state, "scf.condition", lambda at, *rest: [self.compare("slt", at, count), at, *rest])
            after = self.region(
                state, "scf.yield", lambda at, *rest: [self.op("arith.addi", at, one), *self.iterate(at, *rest)]
            )
            carried = self.emit("scf.while", state, state, regions=[before, after])[1:3]
        self.move(*carried, None)


def _guarded(content, at_end):
    """A copy of some bytes that starts just after, or ends just before, a page that cannot be touched."""
    size = -(-len(content) // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), "u1")
    for guard in (0, mmap.PAGESIZE + size):
        assert (
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + guard), ctypes.c_size_t(mmap.PAGESIZE), 0)
            == 0
        )
    start = mmap.PAGESIZE + (size - len(content) if at_end else 0)
    pages[start : start + len(content)] = content
    return pages[start : start + len(content)]


@dataclasses.dataclass
class Expected:
    memory: np.ndarray
    touched: slice

    def __array__(self, *args, **kwargs):
        return self.memory


class Case:
    """A kernel and its arguments."""

    def __init__(self, seed):
        generator = Generator(seed)
        self.seed, self.kernel, self.scalars = seed, generator.kernel, generator.scalars
        self.size = bits_of(generator.lane) // 8
        self.starts = [BUFFER_LANES // 2 * self.size, (BUFFER_LANES // 2 + generator.distance) * self.size]

    def _data(self):
        rng = np.random.default_rng(self.seed)
        return np.frombuffer(bytearray(rng.bytes(BUFFER_LANES * self.size)), "u1"), rng.integers(-5, 70, 64, "i4")

    def expect(self, reference):
        """Raises KernelError for a kernel that has no one right answer."""
        memory, table = self._data()
        touched = [self.starts[0]]

        def note(location, op, program, packed):
            offsets = np.frombuffer(packed, "i8") - memory.ctypes.data
            offsets = offsets[(offsets >= 0) & (offsets < len(memory))]
            if op == "store" and len(np.unique(offsets)) < len(offsets):
                raise KernelError("two lanes store to one address")
            touched.extend((offsets.min(), offsets.max()) if len(offsets) else ())

        reference.launch((1, 1, 1), self._arguments(memory, table), note)
        return Expected(memory, slice(min(touched), max(touched) + self.size))

    def _arguments(self, memory, table):
        views = [memory[start:].view(f"i{self.size}") for start in self.starts]
        return [memory, *views, table, *self.scalars]

    def run(self, kernel, expected):
        memory, table = self._data()
        if kernel.target not in ("cpu", "linalg"):
            kernel[(1,)](*self._arguments(memory, table))
            return memory
        for at_end in (False, True):
            part = _guarded(memory[expected.touched], at_end)
            origin = part.ctypes.data - expected.touched.start
            kernel[(1,)](None, *(int(origin + start) for start in self.starts), table, *self.scalars)
        memory[expected.touched] = part
        return memory
