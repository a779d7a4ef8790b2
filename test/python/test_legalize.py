"""What the legaliser's output looks like, and what it costs. The other tests check what it computes."""

import re
import subprocess
import sys
import time

import anytile
import pytest
import triton
import triton.language as tl
from anytile import _native
from anytile.cuda.rewriting import Settings, rewrite
from fuzz import ops
from fuzz.program import to_text
from tiles import assert_same, get, put
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from examples.kernels import attention, softmax

H100 = GPUTarget("cuda", 90, 32)


def source_of(function, *arguments):
    return function.warmup(*arguments, grid=(1,)).asm["source"]


def legalized(function, *arguments, policy="pad"):
    return rewrite(source_of(function, *arguments), "kernel", Settings(policy))[0]


def count(op, text):
    return len(re.findall(rf'\b{re.escape(op)}[ "]', text))


def chain(length):
    """A kernel of about `length` ops on odd tiles, in which every op depends on the one before."""
    tile = "tensor<24x72xf32>"
    lines = [f"tt.func public @chain(%out: !tt.ptr<f32>, %seed: f32) {{\n%x0 = tt.splat %seed : f32 -> {tile}"]
    for at in range(length // 8):
        lines.append(f"""
            %e{at} = math.exp %x{at} : {tile}
            %r{at} = "tt.reduce"(%e{at}) <{{axis = 1 : i32}}> ({{
            ^bb0(%a: f32, %b: f32):
              %sum = arith.addf %a, %b : f32
              tt.reduce.return %sum : f32
            }}) : ({tile}) -> tensor<24xf32>
            %c{at} = tt.expand_dims %r{at} {{axis = 1 : i32}} : tensor<24xf32> -> tensor<24x1xf32>
            %w{at} = tt.broadcast %c{at} : tensor<24x1xf32> -> {tile}
            %d{at} = arith.divf %e{at}, %w{at} : {tile}
            %x{at + 1} = arith.subf %d{at}, %x{at} : {tile}""")
    pointers = "tensor<24x72x!tt.ptr<f32>>"
    lines.append(f"%p = tt.splat %out : !tt.ptr<f32> -> {pointers}\ntt.store %p, %x{length // 8} : {pointers}")
    return "\n".join([*lines, "tt.return\n}"])


@pytest.mark.parametrize("policy", ["pad", "split"])
def test_time_is_linear_in_the_size_of_the_kernel(policy):
    def seconds(text):
        start = time.thread_time()
        _native.rewrite_cuda(text, "chain", Settings(policy).to_json())
        return time.thread_time() - start

    small, large = (min(seconds(text) for _ in range(3)) for text in (chain(1_000), chain(10_000)))
    print(f"{policy}: {small * 1000:.0f} ms for 1,000 ops and {large * 1000:.0f} ms for 10,000")
    assert large < 25 * small  # Quadratic would be 100. The margin is for caches and a busy machine.


@pytest.mark.costly
@pytest.mark.parametrize("policy", ["pad", "split", "auto"])
def test_output_is_the_same_in_every_process(policy):
    text = "\n// -----\n".join(to_text(ops.Case(seed).kernel) for seed in range(60))
    command = [sys.executable, "-c", "from anytile.cli import opt_main; opt_main()", "--split-input-file"]
    first, second = (
        subprocess.run(
            [*command, f"--anytile-legalize-shapes=policy={policy}"], input=text.encode(), capture_output=True
        )
        for _ in range(2)
    )
    assert (first.returncode, first.stderr) == (0, b"")
    assert first.stdout.count(b"@kernel") == 60
    assert first.stdout == second.stdout


def test_a_reshape_costs_the_same_at_any_number_of_rows(reference):
    @triton.jit
    def kernel(x, ROWS: tl.constexpr):
        put(x, tl.reshape(get(x, (ROWS, 3)), (ROWS * 3,)))

    few, many = (legalized(kernel, reference.floats(1), rows) for rows in (16, 1024))
    assert count("tt.gather", many) == 1
    assert many.count(" = ") < 1.2 * few.count(" = ")


def test_padding_is_filled_only_where_it_is_seen(reference):
    @triton.jit
    def kernel(x, n, WHAT: tl.constexpr):
        at = tl.arange(0, 6)
        if WHAT == "elementwise":
            tl.store(x + at, tl.exp(tl.load(x + at)) * 2)
        elif WHAT == "forward scan":
            tl.store(x + at, tl.cumsum(tl.exp(tl.load(x + at)), 0))
        elif WHAT == "sum of a load":
            tl.store(x, tl.sum(tl.load(x + at), 0))
        elif WHAT == "dot of masked loads":
            tile = tl.load(x + at[:, None] * 6 + at[None, :], at[:, None] < n, 0.0)
            tl.store(x + at[:, None] * 6 + at[None, :], tl.dot(tile, tile))
        else:
            tl.store(x, tl.sum(tl.exp(tl.load(x + at)), 0))

    def fills(what):
        return len(re.findall(r"arith.select .*xf32>", legalized(kernel, reference.floats(1), 3, what)))

    assert [fills(what) for what in ("elementwise", "forward scan", "sum of a load", "dot of masked loads")] == [0] * 4
    assert fills("sum of an exponential") == 1


def test_slices_at_the_boundaries_of_pieces_are_free(reference):
    @triton.jit
    def kernel(x):
        tile = get(x, (4, 80))
        put(x, tl.cat(tile[:, 40:], tile[:, :40], dim=1))

    x = reference.floats(1)
    assert count("tt.gather", legalized(kernel, x, policy="auto")) == 0
    assert count("tt.gather", legalized(kernel, x, policy="pad")) > 0


def test_functions_take_and_return_odd_tiles(host):
    text = """
    tt.func private @double(%x: tensor<6xi32>) -> tensor<6xi32> attributes {noinline = true} {
      %y = arith.addi %x, %x : tensor<6xi32>
      tt.return %y : tensor<6xi32>
    }
    tt.func public @kernel(%out: !tt.ptr<i32>) {
      %at = tt.make_range {start = 0 : i32, end = 6 : i32} : tensor<6xi32>
      %base = tt.splat %out : !tt.ptr<i32> -> tensor<6x!tt.ptr<i32>>
      %p = tt.addptr %base, %at : tensor<6x!tt.ptr<i32>>, tensor<6xi32>
      %y = tt.call @double(%at) : (tensor<6xi32>) -> tensor<6xi32>
      tt.store %p, %y : tensor<6x!tt.ptr<i32>>
      tt.return
    }"""
    out = host.ints(6)
    host.compile(text)[(1,)](out)
    assert_same(out, [0, 2, 4, 6, 8, 10])
    assert anytile.compile(text, "cuda").asm["cubin"].startswith(b"\x7fELF")


def for_h100(function, signature, constants):
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(signature.values()) if kind[0] == "*"}
    signature = {**signature, **dict.fromkeys(constants, "constexpr")}
    return triton.compile(ASTSource(function, signature, constants, aligned), target=H100)


def attention_for_h100(head):
    signature = {**dict.fromkeys(("q", "k", "v", "out"), "*fp16"), "tokens": "i32", "scale": "fp32"}
    return for_h100(attention, signature, {"HEAD": head, "QUERIES": 64, "KEYS": 64})


def test_a_kernel_with_nothing_to_change_goes_through_untouched(tmp_path, monkeypatch):
    # Triton's own cache would give the code, and so the paths, of a copy of these kernels in another folder.
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))

    def build():
        rows = for_h100(softmax, {"source": "*fp32", "out": "*fp32"}, {"WIDTH": 1024})
        return [kernel.asm[stage] for kernel in (rows, attention_for_h100(64)) for stage in ("ttir", "ptx")]

    stock = build()
    anytile.enable("cpu")
    try:
        assert build() == stock
    finally:
        anytile.disable()


def test_attention_at_head_80_is_split_and_keeps_its_wide_loads(cpu):
    ptx = attention_for_h100(80).asm["ptx"]
    assert "m64n64k16" in ptx
    assert "m64n16k16" in ptx
    assert "m64n128k16" not in ptx
    assert not re.search(r"ld\.global\.b(16|32)", ptx)


def test_contiguity_survives_a_reshape(cpu):
    """Triton's own analysis stops at a reshape, and would load one lane at a time."""

    @triton.jit
    def kernel(x, out):
        at = tl.reshape(tl.arange(0, 24 * 96), (24, 96))
        tl.store(out + at, tl.load(x + at))

    ptx = for_h100(kernel, {"x": "*fp32", "out": "*fp32"}, {}).asm["ptx"]
    assert set(re.findall(r"(?:ld|st)\.global\S*", ptx)) == {"ld.global.v4.b32", "st.global.v4.b32"}


def test_a_remainder_is_loaded_wide_only_if_it_is_not_negative(cpu):
    @triton.jit
    def kernel(x, out, start, n, KNOWN: tl.constexpr):
        if KNOWN:
            tl.assume(start >= 0)
        at = tl.arange(0, 768)
        tl.store(out + at, tl.load(x + (start * 16 + at) % (n * 16)))

    signature = {"x": "*fp32", "out": "*fp32", "start": "i32", "n": "i32"}
    assert "ld.global.v4" in for_h100(kernel, signature, {"KNOWN": True}).asm["ptx"]
    assert "ld.global.v4" not in for_h100(kernel, signature, {"KNOWN": False}).asm["ptx"]
