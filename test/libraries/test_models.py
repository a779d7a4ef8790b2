"""Whole models through Inductor's Triton back end and through `examples.generate`, with their published weights."""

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


def generate_with_anytile(dtype):
    """The model, the example's logits, and a function that gives a model's logits for the same tokens."""
    model, tokenizer = generate.load(generate.MODEL, dtype)
    prompt = torch.tensor(tokenizer.encode(generate.PROMPT))
    ours, _ = generate.generate(generate.with_anytile(model, 100), prompt, 70)
    tokens = torch.cat([prompt, ours.argmax(1)[:-1]])[None]
    return model, ours, torch.no_grad(lambda model: model(tokens).logits[0, len(prompt) - 1 :])


def test_the_example_generates_pytorch_s_text():
    model, ours, logits_of = generate_with_anytile(torch.float32)
    theirs = logits_of(model)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-3)
    assert torch.equal(ours.argmax(1), theirs.argmax(1))


def test_in_bf16_the_example_errs_about_as_much_as_pytorch():
    """Two runs in bf16 differ by both their errors, and PyTorch's depends on the processor."""
    model, ours, logits_of = generate_with_anytile(torch.bfloat16)
    theirs, exact = logits_of(model), logits_of(model.float())
    our_errors, their_errors = (ours - exact).abs(), (theirs - exact).abs()
    assert our_errors.max() <= 1.5 * their_errors.max()
    assert our_errors.mean() <= 1.25 * their_errors.mean()
