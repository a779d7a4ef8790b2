"""Whole models through Inductor's Triton back end, with their published weights."""

import timm
import torch
import transformers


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
