"""Writes the source of a Triton kernel that loads and stores matrices, in the many ways that people do."""

import contextlib
import dataclasses

import torch

UNWRITTEN = -7.0


def junk_of(dtype):
    """A value that shows in the result if it is read by mistake."""
    return torch.nan if dtype.is_floating_point else torch.iinfo(dtype).min // 2


def round_up(number, step):
    return -(-number // step) * step


@dataclasses.dataclass(eq=False)
class Axis:
    """In the kernel, `name` is a tile's indices, `start_name` the first of them, and `NAME` the extent."""

    name: str
    block: int
    extent: int
    is_masked: bool

    @property
    def start(self):
        return f"start_{self.name}"

    @property
    def limit(self):
        return self.name.upper()

    @property
    def steps(self):
        return -(-self.extent // self.block)


@dataclasses.dataclass(eq=False)
class Matrix:
    """`axes` are in the order of memory, so the second is contiguous."""

    name: str
    axes: tuple
    base: str


@dataclasses.dataclass
class Loop:
    axis: Axis
    first: str
    position: int
    """Of the `for` among the kernel's lines."""
    advances: list = dataclasses.field(default_factory=list)


class Writer:
    """Collects a kernel's lines and arguments.

    Programs along the grid's axis 2 are copies: they read the same inputs, and each writes outputs of its own.
    """

    def __init__(self, random, dtype, heads):
        self.random, self.dtype, self.heads = random, dtype, heads
        self.data = torch.Generator().manual_seed(random.getrandbits(32))
        self.lines, self.loops, self.count = [], [], 0
        self.arguments, self.constants, self.outputs = {}, {}, []

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def line(self, text):
        self.lines.append("    " * (len(self.loops) + 1) + text)

    def define(self, stem, expression):
        name = self.fresh(stem)
        self.line(f"{name} = {expression}")
        return name

    def number(self, name, value):
        """An argument, which may be constexpr."""
        (self.constants if self.chance(0.3) else self.arguments)[name] = value
        return name

    def table(self, numbers):
        name = self.fresh("T")
        self.arguments[name] = torch.tensor(numbers, dtype=torch.int32)
        return name

    def source(self):
        parameters = [*self.arguments, *(f"{name}: tl.constexpr" for name in self.constants)]
        header = ["import triton", "import triton.language as tl", "", "", "@triton.jit"]
        return "\n".join([*header, f"def kernel({', '.join(parameters)}):", *self.lines, ""])

    def axis(self, name, block, steps, ragged=0.5):
        extent = block * steps
        if self.chance(ragged):
            extent -= self.random.randrange(1, block - 1)
        axis = Axis(name, block, extent, extent % block != 0 or self.chance(0.2))
        if self.chance(0.08):
            self.line(f"{axis.limit} = tl.load({self.table([extent])})")
        else:
            self.number(axis.limit, extent)
        return axis

    def place(self, axis, start):
        self.line(f"{axis.start} = {start}")
        self.line(f"{axis.name} = {axis.start} + tl.arange(0, {axis.block})")

    @contextlib.contextmanager
    def loop(self, axis, first="0", end=None):
        """`first` is a multiple of the axis's block."""
        end, loop, counter = end or axis.limit, Loop(axis, first, len(self.lines)), self.fresh("step")
        if self.chance(0.5):
            self.line(f"for {counter} in range({first}, {end}, {axis.block}):")
            start = counter
        else:
            self.line(f"for {counter} in range(({first}) // {axis.block}, tl.cdiv({end}, {axis.block})):")
            start = f"{counter} * {axis.block}"
        self.loops.append(loop)
        self.place(axis, start)
        yield
        for advance in loop.advances:
            self.line(advance)
        self.loops.pop()

    def whole_numbers(self, *shape, dtype):
        return torch.randint(-2, 3, shape, generator=self.data).to(dtype)

    def matrix(self, rows, columns, *, transposed=0.3, dtype=None, is_output=False, group=1):
        """One matrix for each `group` heads. What lies between the rows of an input is junk."""
        name, dtype, heads = self.fresh("M"), dtype or self.dtype, -(-self.heads // group)
        outer, inner = (columns, rows) if self.chance(transposed) else (rows, columns)
        unit = 16 if dtype.itemsize == 1 else 8
        width = round_up(inner.extent, unit) + unit * self.random.choice([0, 0, 1, 3])
        if is_output and self.chance(0.15):
            width += self.random.randrange(1, 8)
        tokens_first = self.chance(0.3)
        shape = (outer.extent, heads, width) if tokens_first else (heads, outer.extent, width)
        storage = torch.full(shape, UNWRITTEN if is_output else junk_of(dtype), dtype=dtype)
        view = storage.transpose(0, 1) if tokens_first else storage
        if not is_output:
            view[..., : inner.extent] = self.whole_numbers(heads, outer.extent, inner.extent, dtype=dtype)
        self.arguments[name] = storage
        self.number(f"{name}_pitch", view.stride(1))
        base = name
        if heads > 1:
            base += f" + {'head' if group == 1 else f'head // {group}'} * {self.number(f'{name}_head', view.stride(0))}"
        if self.chance(0.06):
            base += f" + tl.load({self.table([0])}) * {name}_pitch"
        if is_output:
            self.outputs.append(name)
            base += f" + copy * {storage.numel()}"
        return Matrix(name, (outer, inner), base)

    def _pointers(self, matrix, axes, indices):
        terms = []
        for axis, index, spread in zip(axes, indices, ("[:, None]", "[None, :]"), strict=True):
            terms.append(f"{index}{spread} * {matrix.name}_pitch" if axis is matrix.axes[0] else f"{index}{spread}")
        return f"{matrix.base} + {terms[0]} + {terms[1]}"

    def _mask(self, axes):
        pairs = zip(axes, ("[:, None]", "[None, :]"), strict=True)
        return " & ".join(f"({axis.name}{spread} < {axis.limit})" for axis, spread in pairs if axis.is_masked)

    def _stride(self, matrix, axis):
        return f"{matrix.name}_pitch" if axis is matrix.axes[0] else "1"

    def _block_pointer(self, matrix, axes, starts):
        first, second = axes
        return (
            f"tl.make_block_ptr({matrix.base}, ({first.limit}, {second.limit}), "
            f"({self._stride(matrix, first)}, {self._stride(matrix, second)}), ({starts[0]}, {starts[1]}), "
            f"({first.block}, {second.block}), {(1, 0) if first is matrix.axes[0] else (0, 1)})"
        )

    def _before_loop(self, stem, expression):
        name, loop = self.fresh(stem), self.loops[-1]
        self.lines.insert(loop.position, "    " * len(self.loops) + f"{name} = {expression}")
        loop.position += 1
        return name

    def _advancing_loop(self, axes):
        """The loop around a load, if its pointers are to be carried from step to step."""
        is_moving = self.loops and self.loops[-1].axis in axes
        return self.loops[-1] if is_moving and self.chance(0.5) else None

    def _load_by_pointers(self, matrix, axes):
        pointers = self._pointers(matrix, axes, [axis.name for axis in axes])
        if loop := self._advancing_loop(axes):
            first = f"({loop.first} + tl.arange(0, {loop.axis.block}))"
            indices = [first if axis is loop.axis else axis.name for axis in axes]
            pointers = self._before_loop("pointers", self._pointers(matrix, axes, indices))
            loop.advances.append(f"{pointers} += {loop.axis.block} * {self._stride(matrix, loop.axis)}")
        mask = self._mask(axes)
        return f"tl.load({pointers}, {mask}, 0.0)" if mask else f"tl.load({pointers})"

    def _shuffled_pointers(self, matrix, axes):
        """Its rows go through a table."""
        outer = matrix.axes[0]
        places = self.random.sample(range(outer.extent), outer.extent)
        rows = self.define("rows", f"tl.load({self.table(places)} + {outer.name}, {outer.name} < {outer.limit}, 0)")
        return self._pointers(matrix, axes, [rows if axis is outer else axis.name for axis in axes])

    def _load_by_block_pointer(self, matrix, axes):
        pointer = self._block_pointer(matrix, axes, [axis.start for axis in axes])
        if loop := self._advancing_loop(axes):
            starts = [loop.first if axis is loop.axis else axis.start for axis in axes]
            pointer = self._before_loop("block", self._block_pointer(matrix, axes, starts))
            offsets = tuple(axis.block if axis is loop.axis else 0 for axis in axes)
            loop.advances.append(f"{pointer} = tl.advance({pointer}, {offsets})")
        checked = tuple(number for number, axis in enumerate(axes) if axis.is_masked)
        if not checked:
            return f"tl.load({pointer})"
        return f"tl.load({pointer}, boundary_check={checked}, padding_option='zero')"

    def _load_by_descriptor(self, matrix):
        outer, inner = matrix.axes
        descriptor = (
            f"tl.make_tensor_descriptor({matrix.base}, [{outer.limit}, {inner.limit}], [{matrix.name}_pitch, 1], "
            f"[{outer.block}, {inner.block}])"
        )
        descriptor = (self._before_loop if self.loops else self.define)("descriptor", descriptor)
        return f"{descriptor}.load([{outer.start}, {inner.start}])"

    def load(self, matrix, rows, columns, may_transpose=True):
        """Gives the name of a tile with these axes."""
        axes = matrix.axes if may_transpose and self.chance(0.5) else (rows, columns)
        if axes == matrix.axes and self.chance(0.1):
            loaded = self._load_by_descriptor(matrix)
        elif self.chance(0.08):
            mask = self._mask(axes)
            loaded = f"tl.load({self._shuffled_pointers(matrix, axes)}{f', {mask}, 0.0' if mask else ''})"
        elif self.chance(0.15):
            loaded = self._load_by_block_pointer(matrix, axes)
        else:
            loaded = self._load_by_pointers(matrix, axes)
        return self.define("tile", loaded if axes == (rows, columns) else f"tl.trans({loaded})")

    def load_vector(self, axis):
        name = self.fresh("V")
        self.arguments[name] = self.whole_numbers(axis.extent, dtype=self.random.choice([self.dtype, torch.float32]))
        mask = f", {axis.name} < {axis.limit}, 1.0" if axis.is_masked else ""
        return self.define("vector", f"tl.load({name} + {axis.name}{mask}).to(tl.float32)")

    def store(self, tile, rows, columns):
        dtype = self.random.choice([self.dtype, self.dtype, torch.float32])
        matrix, axes = self.matrix(rows, columns, transposed=0.1, dtype=dtype, is_output=True), (rows, columns)
        value = f"{tile}.to({matrix.name}.dtype.element_ty)"
        if self.chance(0.15):
            pointer = self._block_pointer(matrix, axes, [rows.start, columns.start])
            self.line(f"tl.store({pointer}, {value}, boundary_check=(0, 1))")
        else:
            pointers = self._pointers(matrix, axes, [rows.name, columns.name])
            if self.chance(0.1):
                pointers = self._shuffled_pointers(matrix, axes)
            self.line(f"tl.store({pointers}, {value}, {self._mask(axes) or None})")

    def store_vector(self, vector, rows, part="0", parts=1):
        """Each head has `parts` vectors."""
        name = self.fresh("V")
        self.arguments[name] = torch.full((self.heads, parts, rows.extent), UNWRITTEN)
        self.outputs.append(name)
        place = f"((copy * {self.heads} + head) * {parts} + {part}) * {rows.limit} + {rows.name}"
        self.line(f"tl.store({name} + {place}, {vector}, {rows.name} < {rows.limit})")
