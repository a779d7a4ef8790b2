"""Programs of every op whose loads and stores leave out the last lanes of their axes, so that they can be trimmed."""

from fuzz import ops
from fuzz.program import fixed, is_float


class Generator(ops.Generator):
    @fixed
    def inside(self, shape):
        mask = self.constant(1, "i1", shape)
        for axis, extent in enumerate(shape):
            real = self.compare("slt", self.range(extent), extent - extent // 3)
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
