"""Random kernels that use every kind of op at odd shapes.

Each has one right answer, bit for bit: sums and dots see only small whole numbers, infinities and NaNs, so
their order does not matter.
"""

import math
import random

import numpy as np

from fuzz.program import Builder, Value, bits_of, fixed, is_float

INTEGERS = ("i8", "i16", "i32", "i32", "i64")
FLOATS = ("f16", "bf16", "f32", "f32", "f64")
LANES = tuple(dict.fromkeys(INTEGERS + FLOATS))
EXTENTS = (1, 2, 3, 3, 4, 5, 6, 7, 8, 11, 12, 16, 17, 24, 33, 40, 72, 100)
MAX_LANES = 700
INPUT_LANES = 2048
ADD, MAX, UMIN, XOR = 4, 6, 9, 3


def make_input(seed):
    """For each type, mostly small numbers, and now and then a special one."""
    rng = np.random.default_rng(seed)
    parts = []
    for lane in LANES:
        values = rng.integers(-9, 10, INPUT_LANES)
        rare = rng.random(INPUT_LANES) < rng.choice([0, 0.01, 0.2])
        if is_float(lane):
            specials = rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.3, 6e4, 1e-5], INPUT_LANES)
            values = np.where(rare, specials, values).astype("f4" if lane == "bf16" else f"f{bits_of(lane) // 8}")
            values = (values.view("u4") >> 16).astype("u2") if lane == "bf16" else values
        else:
            top = 2 ** (bits_of(lane) - 1)
            values = np.where(rare, rng.choice([-top, top - 1, top // 3], INPUT_LANES), values).astype(
                f"i{bits_of(lane) // 8}"
            )
        parts.append(np.resize(values.view("u1"), 8 * INPUT_LANES))
    return np.concatenate(parts)


class Generator(Builder):
    def __init__(self, seed):
        super().__init__(
            [
                Value("!tt.ptr<i8>", name="in"),
                Value("!tt.ptr<i8>", name="out"),
                *(Value("i32", name=name) for name in "ab"),
            ]
        )
        self.rng = random.Random(seed)
        self.scalars = [self.rng.randint(-3, 12), self.rng.randint(0, 4)]
        self.extents = self.rng.sample(EXTENTS, 3)
        self.pool = []
        self.outputs = []  # The offset, type and count of each part of the output.
        self.output_bytes = 0
        self.depth = 0
        self.bound, self.count = self.kernel.arguments[2:]
        self.grid = (1, 1, 1)
        self.input = make_input(seed)
        self.write()

    def write(self):
        self.steps(self.rng.randint(2, 9))
        for value in self.pool[-4:]:
            self.observe(value)

    # Choosing values

    def new_shape(self):
        while True:
            shape = tuple(self.rng.choice(self.extents) for _ in range(self.rng.choice((1, 1, 2, 2, 2, 3))))
            if math.prod(shape) <= MAX_LANES:
                return shape

    @fixed
    def pointers(self, buffer, lane, offset, lanes):
        base = self.op("tt.addptr", self.kernel.arguments[buffer], self.constant(offset, "i32"))
        return self.op(
            "tt.addptr", self.splat(self.op("tt.bitcast", base, lane=f"!tt.ptr<{lane}>"), lanes.shape), lanes
        )

    def fresh(self, lane, shape):
        if lane == "i1":
            return self.compare("sgt", self.fresh("i32", shape), 0)
        roll = self.rng.random()
        if roll < 0.08:
            return self.constant(self.rng.randint(-3, 3), lane, shape)
        if roll < 0.16:
            return self.convert(self.positions(shape), lane)
        if roll < 0.18 and len(shape) == 1 and not is_float(lane):
            lanes = [self.rng.randint(-2, 2) for _ in range(shape[0])]
            return self.op(
                "arith.constant",
                lane=lane,
                shape=shape,
                properties=f"value = dense<{lanes}> : {Value(lane, shape).type}",
            )
        start = 8 * INPUT_LANES * LANES.index(lane) + 8 * self.rng.randrange(64)
        at = self.positions(shape)
        pointers = self.pointers(0, lane, start, at)
        if roll < 0.7:
            return self.load(pointers)
        mask = self.compare("slt", at, self.splat(self.bound, shape))
        return self.load(pointers, mask, self.constant(self.rng.choice((0, 0, 5)), lane, shape))

    def pick(self, lanes=LANES, shape=None):
        """A recent tile if one suits, converted if need be."""
        suitable = [value for value in self.pool if (value.shape == shape if shape is not None else value.shape)]
        if not suitable or self.rng.random() < 0.15:
            return self.fresh(self.rng.choice(lanes), self.new_shape() if shape is None else shape)
        value = self.rng.choice(suitable[-3:])
        return value if value.lane in lanes else self.convert(value, self.rng.choice(lanes))

    def pick_like(self, value):
        return self.pick((value.lane,), value.shape)

    def convert(self, x, lane):
        if x.lane == lane:
            return x
        narrows = bits_of(lane) < bits_of(x.lane)
        if not is_float(x.lane):
            if lane == "i1":
                return self.compare("slt", x, 1)
            signed = x.lane != "i1" and self.rng.random() < 0.8
            if is_float(lane):
                return self.convert(
                    self.op("arith.sitofp" if signed else "arith.uitofp", x, lane="f64" if lane == "f64" else "f32"),
                    lane,
                )
            return self.op("arith.trunci" if narrows else "arith.extsi" if signed else "arith.extui", x, lane=lane)
        if not is_float(lane):
            return self.convert(
                self.op(
                    "arith.fptosi",
                    self.limit("minnumf", self.limit("maxnumf", self.convert(x, "f32"), -100), 100),
                    lane="i32",
                ),
                lane,
            )
        if "f32" not in (x.lane, lane):
            return self.convert(self.convert(x, "f32"), lane)
        return self.op("arith.truncf" if narrows else "arith.extf", x, lane=lane)

    @fixed
    def tame(self, x):
        """Small whole numbers, keeping infinities, NaNs and negative zeros."""
        if not is_float(x.lane):
            return x
        wide = self.convert(x, "f32")
        whole = self.op(
            "math.floor",
            self.op(
                "tt.clampf", wide, self.like(wide, -4), self.like(wide, 4), properties="propagateNan = 65535 : i32"
            ),
        )
        is_huge = self.op(
            "arith.cmpf", self.op("math.absf", wide), self.like(wide, 1e5), lane="i1", properties="predicate = 2 : i64"
        )
        infinite = self.op("arith.mulf", wide, self.like(wide, 2.0**127))
        return self.convert(self.select(is_huge, infinite, whole), x.lane)

    def output(self, lane, shape):
        offset = self.output_bytes
        self.outputs.append((offset, lane, math.prod(shape)))
        self.output_bytes += -(-math.prod(shape) * bits_of(lane) // 128) * 16 + 16
        return offset

    def observe(self, value):
        value = self.convert(value, "i8") if value.lane == "i1" else value
        pointers = self.pointers(1, value.lane, self.output(value.lane, value.shape), self.positions(value.shape))
        mask = [self.pick(("i1",), value.shape)] if self.rng.random() < 0.15 else []
        self.emit("tt.store", [pointers, value, *mask])

    # Steps. Each returns the values that it made.

    def arithmetic(self):
        x = self.pick()
        y = self.pick_like(x)
        if is_float(x.lane):
            name = self.rng.choice(("addf", "subf", "mulf", "maxnumf", "minnumf", "maximumf", "minimumf"))
        else:
            name = self.rng.choice(
                ("addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minui", "shli", "shrsi", "shrui")
            )
            y = self.limit("andi", y, 7) if name.startswith("sh") else y
        return [self.op(f"arith.{name}", x, y)]

    def division(self):
        x = self.pick(INTEGERS)
        y = self.limit("maxsi", self.pick_like(x), 1)
        return [self.op(f"arith.{self.rng.choice(('divsi', 'remsi', 'divui', 'remui'))}", x, y)]

    def choice(self):
        x = self.pick()
        y = self.pick_like(x)
        if is_float(x.lane):
            condition = self.op(
                "arith.cmpf", x, y, lane="i1", properties=f"predicate = {self.rng.randint(1, 14)} : i64"
            )
        else:
            condition = self.compare(self.rng.choice(self.INTEGER_PREDICATES), x, y)
        return [condition, self.select(condition, self.pick_like(x), y)]

    def conversion(self):
        return [self.convert(self.pick(), self.rng.choice((*LANES, "i1")))]

    def stretch(self):
        x = self.pick((*LANES, "i1"))
        axis, extent = self.rng.randint(0, len(x.shape)), self.rng.choice(self.extents)
        if x.size * extent > MAX_LANES or len(x.shape) > 3:
            return []
        return [self.broadcast(self.expand(x, axis), (*x.shape[:axis], extent, *x.shape[axis:]))]

    def permutation(self):
        x = self.pick((*LANES, "i1"))
        return [self.transpose(x, self.rng.sample(range(len(x.shape)), len(x.shape)))]

    def reshape(self):
        x, shape = self.pick((*LANES, "i1")), []
        rest = x.size
        for _ in range(self.rng.randint(0, 2)):
            shape.append(self.rng.choice([size for size in range(1, rest + 1) if rest % size == 0]))
            rest //= shape[-1]
        return [self.op("tt.reshape", x, shape=(*shape, rest))]

    def pairs(self):
        x = self.pick()
        if x.shape[-1] == 2 and len(x.shape) > 1:
            return self.emit("tt.split", [x], [Value(x.lane, x.shape[:-1])] * 2)
        return [self.op("tt.join", x, self.pick_like(x), shape=(*x.shape, 2))] if x.size < MAX_LANES else []

    def gather(self):
        x = self.pick()
        axis = self.rng.randrange(len(x.shape))
        shape = (*x.shape[:axis], self.rng.choice(self.extents), *x.shape[axis + 1 :])
        if math.prod(shape) > MAX_LANES:
            return []
        indices = self.pick(("i32",), shape)
        indices = self.limit("remui", indices, x.shape[axis])
        return [self.op("tt.gather", x, indices, shape=shape, properties=f"axis = {axis} : i32")]

    def window(self):
        x = self.pick((*LANES, "i1"))
        sizes, steps, offsets = [], [], []
        for extent in x.shape:
            step = self.rng.choice((1, 1, 1, 1, 2, 3, -1, -2))
            most = -(-extent // abs(step))
            sizes.append(self.rng.choice((most, most, 1, -(-most // 2), min(most, 8), self.rng.randint(1, most))))
            steps.append(step)
            offset = self.constant(self.rng.choice((0, 8, extent, self.rng.randrange(extent))), "i64")
            offsets.append(self.op("arith.extsi", self.bound, lane="i64") if self.rng.random() < 0.2 else offset)
        properties = f"steps = array<i64: {', '.join(map(str, steps))}>"
        if self.rng.random() < 0.5:
            return [self.op("tile.slice", x, *offsets, shape=sizes, properties=properties)]
        return [
            self.op(
                "tile.insert", self.pick((x.lane,), tuple(sizes)), x, *offsets, shape=x.shape, properties=properties
            )
        ]

    def combiner(self, x, in_order):
        """The operands of a reduce or a scan, and a function that fills its region."""
        kind = self.rng.choice(
            ("plain", "plain", "plain", "argmax", "divide", "branch", *(("affine", "last") if in_order else ()))
        )
        if kind == "plain":
            if is_float(x.lane):
                name = self.rng.choice(
                    ("maxnumf", "minimumf", *(("addf", "addf") if x.lane != "bf16" and x.size < 500 else ()))
                )
            else:
                name = self.rng.choice(("addi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"))
            return [self.tame(x) if name == "addf" else x], lambda a, b: [self.op(f"arith.{name}", a, b)]
        if kind == "last":
            return [x], lambda a, b: [b]
        x = self.convert(x, "i32")

        def argmax(a, i, b, j):
            tie = self.op("arith.andi", self.compare("eq", a, b), self.compare("slt", i, j))
            wins = self.op("arith.ori", self.compare("sgt", a, b), tie)
            return [self.select(wins, a, b), self.select(wins, i, j)]

        def affine(gain, bias, next_gain, next_bias):
            return [
                self.op("arith.muli", gain, next_gain),
                self.op("arith.addi", self.op("arith.muli", bias, next_gain), next_bias),
            ]

        def divide(a, b):
            larger = self.op("arith.maxsi", a, b)
            return [self.op("arith.muli", larger, self.op("arith.divsi", larger, larger))]

        def branch(a, b):
            arms = [self.region([], "scf.yield", lambda it=it: divide(it, it)) for it in (a, b)]
            return self.emit("scf.if", [self.compare("slt", a, b)], [a], regions=arms)

        if kind in ("argmax", "affine"):
            return ([x, self.positions(x.shape)], argmax) if kind == "argmax" else ([x, self.pick_like(x)], affine)
        return [self.limit("maxsi", x, 1)], divide if kind == "divide" else branch

    def combining(self):
        x, is_scan = self.pick(), self.rng.random() < 0.4
        axis = self.rng.randrange(len(x.shape))
        # On an axis that is a power of two, a GPU reduces in any order.
        sources, body = self.combiner(x, is_scan or x.shape[axis].bit_count() > 1)
        name = "tt.scan" if is_scan else "tt.reduce"
        region = fixed(Builder.region)(self, [Value(source.lane) for source in sources] * 2, f"{name}.return", body)
        shape = x.shape if is_scan else x.shape[:axis] + x.shape[axis + 1 :]
        properties = f"axis = {axis} : i32" + is_scan * f", reverse = {self.rng.choice(('true', 'false'))}"
        results = self.emit(name, sources, [Value(source.lane, shape) for source in sources], properties, [region])
        return results if shape else [*results, self.splat(results[0], x.shape)]

    def dot(self):
        lane, total = self.rng.choice((("f32", "f32"), ("f16", "f32"), ("bf16", "f32"), ("i8", "i32")))
        a = self.pick((lane,))
        columns = self.rng.choice(self.extents)
        if len(a.shape) not in (2, 3) or max(a.size // a.shape[-1], a.size // a.shape[-2]) * columns > 3 * MAX_LANES:
            return []
        b, c = self.pick((lane,), (*a.shape[:-2], a.shape[-1], columns)), self.pick((total,), (*a.shape[:-1], columns))
        c = c if is_float(total) else self.limit("shrsi", c, 1)  # A GPU's integer sums saturate.
        result = self.op("tt.dot", self.tame(a), self.tame(b), self.tame(c), lane=total, shape=c.shape)
        # A sum of negative zeros may come out positive.
        return [self.limit("addf", result, 0) if is_float(lane) else result]

    def histogram(self):
        x = self.pick(("i32",))
        x, bins = self.op("tt.reshape", x, shape=(x.size,)), self.rng.choice(self.extents)
        mask = [self.pick(("i1",), x.shape)] if self.rng.random() < 0.5 else []
        return [self.op("tt.histogram", self.limit("remui", x, bins), *mask, shape=(bins,))]

    def sort(self):
        return [self.op("tile.sort", self.pick(("i32", "i64")))]

    def atomics(self):
        x = self.pick(("i32", "i64"))
        at, offset = self.positions(x.shape), self.output(x.lane, x.shape)
        if self.depth > 0 or self.rng.random() < 0.5:
            shared = self.pointers(1, x.lane, offset, self.op("arith.remui", at, self.like(at, 3)))
            self.atomic(self.rng.choice((ADD, MAX, UMIN, XOR)), shared, x, self.pick(("i1",), x.shape))
            return []
        return [
            self.op(
                "tt.atomic_cas",
                self.pointers(1, x.lane, offset, at),
                self.pick_like(x),
                x,
                lane=x.lane,
                properties="sem = 4 : i32, scope = 1 : i32",
            )
        ]

    def assertion(self):
        at = self.positions(self.pick().shape)
        self.emit("tt.assert", [self.compare("ult", at, at.size)], properties='message = "real lanes only"')
        return []

    def body(self, arguments, like):
        outer, self.pool = self.pool, [*self.pool, *arguments]
        self.depth += 1
        self.steps(self.rng.randint(1, 3))
        results = [self.pick_like(value) for value in like]
        self.pool = outer
        self.depth -= 1
        return results

    def control(self):
        if self.depth > 1:
            return []
        carried, count = [self.pick((*LANES, "i1")) for _ in range(self.rng.randint(1, 3))], self.count
        zero, one = self.like(count, 0), self.like(count, 1)
        kind = self.rng.choice(("for", "for", "if", "while"))
        if kind == "if":
            arms = [self.region([], "scf.yield", lambda: self.body([], carried)) for _ in range(2)]
            return self.emit("scf.if", [self.compare("sgt", count, 1)], carried, regions=arms)
        if kind == "for":
            region = self.region([zero, *carried], "scf.yield", lambda _, *tiles: self.body(tiles, tiles))
            return self.emit("scf.for", [zero, count, one, *carried], carried, regions=[region])
        before = self.region(
            [zero, *carried], "scf.condition", lambda at, *tiles: [self.compare("slt", at, count), at, *tiles]
        )
        after = self.region(
            [zero, *carried], "scf.yield", lambda at, *tiles: [self.op("arith.addi", at, one), *self.body(tiles, tiles)]
        )
        return self.emit("scf.while", [zero, *carried], [zero, *carried], regions=[before, after])[1:]

    def steps(self, count):
        weights = {
            self.arithmetic: 6, self.division: 2, self.choice: 2, self.conversion: 1, self.stretch: 3,
            self.permutation: 2, self.reshape: 2, self.pairs: 2, self.gather: 1, self.window: 4, self.combining: 6,
            self.dot: 4, self.histogram: 1, self.sort: 1, self.atomics: 1, self.assertion: 0.3, self.control: 3,
        }  # fmt: skip
        for step in self.rng.choices(list(weights), list(weights.values()), k=count):
            made = step()
            self.pool += made


class Case:
    """A kernel and its arguments."""

    generator = Generator

    def __init__(self, seed):
        generator = self.generator(seed)
        self.grid, self.input = generator.grid, generator.input
        self.kernel, self.scalars, self.outputs = generator.kernel, generator.scalars, generator.outputs
        self.output_bytes = generator.output_bytes + 16

    def expect(self, reference):
        return self.run(reference)

    def run(self, kernel, expected=None):
        """What the kernel leaves in its output, with one bit pattern for all NaNs."""
        out = np.full(self.output_bytes, 1, "u1")
        kernel[self.grid](self.input.copy().view("i1"), out.view("i1"), *self.scalars)
        for offset, lane, count in self.outputs:
            if is_float(lane):
                size = bits_of(lane) // 8
                words = out[offset : offset + count * size].view(f"u{size}")
                numbers = (words.astype("u4") << 16).view("f4") if lane == "bf16" else words.view(f"f{size}")
                words[np.isnan(numbers)] = np.iinfo(words.dtype).max
        return out
