"""Whole models through Inductor's Triton back end and through `examples.generate`, with their published weights."""

import pytest
import timm
import torch
import transformers

from examples import generate


def agree_with_eager(model, x, pick=lambda it: it):
    with torch.no_grad():
        ours, eager = pick(torch.compile(model, options={"cpu_backend": "triton"})(x)), pick(model(x))
    torch.testing.assert_close(ours, eager, rtol=1e-4, atol=1e-4)
    assert torch.equal(ours.argmax(-1), eager.argmax(-1))


def test_gpt2():
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2", use_cache=False).eval()
    agree_with_eager(model, torch.randint(50257, (2, 37)), lambda it: it.logits)


def test_resnet18():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    agree_with_eager(model, torch.randn(2, 3, 224, 224))


@pytest.mark.parametrize("dtype,tolerance", [(torch.float32, 2e-3), (torch.bfloat16, 1.0)])
def test_the_example_generates_pytorch_s_text(dtype, tolerance):
    model, tokenizer = generate.load(generate.MODEL, dtype)
    prompt = torch.tensor(tokenizer.encode(generate.PROMPT))
    ours, _ = generate.generate(generate.with_anytile(model, 100), prompt, 70)
    with torch.no_grad():
        theirs = model(torch.cat([prompt, ours.argmax(1)[:-1]])[None]).logits[0, len(prompt) - 1 :]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)
    assert dtype != torch.float32 or torch.equal(ours.argmax(1), theirs.argmax(1))
