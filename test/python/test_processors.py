"""Code for NEON and for AVX-512. All of it is emulated."""

import functools
import platform
import struct

import anytile
import pytest
import torch
from commands import command
from fuzz import foreign, tester
from test_numbers import SPECIAL, apply

from examples import layers
from examples.padded import grouped_matmul, padded_attention

pytestmark = [
    pytest.mark.costly,
    pytest.mark.one_release,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-ins are built for an x86-64 host"),
]


@pytest.fixture(params=[foreign.Neon, foreign.Avx512])
def launch(request, cpu):
    return functools.partial(foreign.launch, request.param)


@pytest.mark.slow
@pytest.mark.parametrize("family", tester.FAMILIES)
@pytest.mark.parametrize("way", ["neon", "avx512"])
def test_random_programs_agree(family, way):
    outcome = tester.run(family, range(25), {way: tester.WAYS[way]})
    assert outcome.failures == {}
    assert outcome.agreed > 15


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.half])
def test_matmul(launch, dtype):
    a, b, out = torch.randint(9, (200, 150)).to(dtype), torch.randint(9, (150, 300)).to(dtype), torch.empty(200, 300)
    launch(grouped_matmul, (4,), a, b, out, 200, 300, 150, 150, 1, 300, 1, 300, 1, 128, 200, 64)
    assert torch.equal(out, a.float() @ b.float())


def test_attention(launch):
    q, k, v, out = torch.randn(4, 1, 128, 80)
    launch(padded_attention, (2, 1), q, k, v, out, None, 128, 80, 80**-0.5, 80, 128, 64, 32, True)
    torch.testing.assert_close(out, torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True))


def test_layer_norm(launch):
    (x, out), (weight, bias) = torch.randn(2, 5, 1000), torch.randn(2, 1000)
    launch(layers.layer_norm, (5,), x, weight, bias, out, 1000, 1024)
    torch.testing.assert_close(out, torch.layer_norm(x, [1000], weight, bias))


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tanh", "erf"])
def test_vector_math(launch, name):
    x, out = torch.cat([torch.tensor(SPECIAL), torch.randn(750) * 5])[:750], torch.empty(750)
    launch(apply, (10,), x, out, 75, name)
    torch.testing.assert_close(out, getattr(torch, name)(x.double()).float(), rtol=3e-7, atol=1e-44, equal_nan=True)


@pytest.mark.parametrize("arch,machine,register", [("neoverse-n1", 183, ".4s"), ("skylake-avx512", 62, "%zmm")])
def test_the_command_compiles_for_another_processor(cpu, tmp_path, arch, machine, register):
    x, source, out = torch.empty(16), tmp_path / "add.ttir", tmp_path / "add.o"
    source.write_text(layers.add.warmup(x, x, x, 16, 1024, grid=(1,)).asm["source"])
    command("compile", source, "--arch", arch, "-o", out)
    assert struct.unpack_from("<H", out.read_bytes(), 18) == (machine,)
    assert register in foreign.tool("llvm-objdump", "-d", out)
    with pytest.raises(ValueError, match="for another machine"):
        anytile.compile(source, arch=arch)[(1,)](x, x, x, 16)


@pytest.mark.parametrize("arch", ["pentium", "z80"])
def test_an_unknown_processor_is_an_error(arch):
    with pytest.raises(anytile.CompileError, match=f"{arch} is not a 64-bit processor"):
        anytile.compile("tt.func public @k() { tt.return }", arch=arch)
