"""Programs of every op whose loads and stores leave out the last lanes of their axes, so that they can be trimmed."""

from fuzz import ops
from fuzz.program import fixed, is_float


class Generator(ops.Generator):
    def below(self, index, bound):
        """In one of the ways that people spell it."""
        roll = self.rng.random()
        if roll < 0.15:
            beyond = self.compare("sge", index, bound)
            return self.op("arith.xori", beyond, self.like(beyond, 1))
        mask = self.compare("slt", index, bound)
        if roll < 0.3:
            return self.compare("ne", self.select(mask, self.like(index, 1), self.like(index, 0)), 0)
        return mask

    @fixed
    def scaled(self, shape, axis):
        """Zeros pad it along `axis`. Each line along that axis has one scale, which may be infinite or NaN."""
        start = 8 * ops.INPUT_LANES * ops.LANES.index("i8") + self.rng.randrange(64)
        pointers = self.pointers(0, "i8", start, self.positions(shape))
        loaded = self.load(pointers, self.inside(shape), self.constant(0, "i8", shape))
        tile = self.op("arith.sitofp", loaded, lane="f32")
        for _ in range(self.rng.randint(0, 2)):
            scales = self.along(self.tame(super().fresh("f32", (shape[1 - axis],))), 1 - axis, shape)
            tile = self.op("arith.mulf", *self.rng.sample([tile, scales], 2))
        return tile

    def dot(self):
        if self.rng.random() < 0.5:
            return super().dot()
        rows, depth, columns = (self.rng.choice((2, 3, 7, 12, 24)) for _ in range(3))
        operands = self.scaled((rows, depth), 1), self.scaled((depth, columns), 0)
        result = self.op("tt.dot", *operands, self.constant(0, "f32", (rows, columns)), shape=(rows, columns))
        return [self.limit("addf", result, 0)]

    @fixed
    def inside(self, shape):
        mask = self.constant(1, "i1", shape)
        for axis, extent in enumerate(shape):
            real = self.below(self.range(extent), extent - extent // 3)
            mask = self.op("arith.andi", mask, self.along(real, axis, shape))
        return mask

    def fresh(self, lane, shape):
        if lane == "i1" or self.rng.random() < 0.1:
            return super().fresh(lane, shape)
        start = 8 * ops.INPUT_LANES * ops.LANES.index(lane) + 8 * self.rng.randrange(64)
        other = self.constant(self.rng.choice((0, 0, 0, -0.0 if is_float(lane) else -1, 2)), lane, shape)
        return self.load(self.pointers(0, lane, start, self.positions(shape)), self.inside(shape), other)

    def observe(self, value):
        value = self.convert(value, "i8") if value.lane == "i1" else value
        pointers = self.pointers(1, value.lane, self.output(value.lane, value.shape), self.positions(value.shape))
        self.emit("tt.store", [pointers, value, self.inside(value.shape)])


class Case(ops.Case):
    generator = Generator
