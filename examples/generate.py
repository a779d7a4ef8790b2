"""Generates text with Triton kernels, beside PyTorch: `python -m examples.generate`. Needs `transformers`."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import anytile
import torch
import transformers

from examples.llama import Llama

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The easiest way to make a matrix multiplication fast is"
TURNS = 3

Step = Callable[[Any, bool], Any]
"""Takes tokens, and whether they start a new sequence. Returns the next logits."""


def load(name: str, dtype: Any) -> tuple[Any, Any]:
    """The model and its tokenizer, from Hugging Face's hub or from a folder."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
    if model.config.model_type != "llama" or any(key.endswith(".bias") for key in model.state_dict()):
        raise ValueError(f"{name} is not a Llama-style model without biases")
    return model, transformers.AutoTokenizer.from_pretrained(name)


def with_anytile(model: Any, capacity: int) -> Step:
    config, frequencies = model.config, model.model.rotary_emb.inv_freq
    llama = Llama(model.state_dict(), config.num_attention_heads, config.rms_norm_eps, frequencies, capacity)

    def step(tokens: Any, is_first: bool) -> Any:
        if is_first:
            llama.length = 0
        return llama(tokens)

    return step


def with_pytorch(model: Any, capacity: int, compiles: bool = False) -> Step:
    """Compiled code needs a cache of fixed size. Eager code is faster with one that grows."""
    decode, cache = torch.compile(model) if compiles else model, None

    def step(tokens: Any, is_first: bool) -> Any:
        nonlocal cache
        if is_first and compiles:
            cache = cache or transformers.StaticCache(model.config, capacity)
            cache.reset()
        elif is_first:
            cache = transformers.DynamicCache(config=model.config)
        run = model if is_first else decode
        # The cache's keyword depends on the release.
        return run(tokens[None], None, None, cache, logits_to_keep=1).logits[0, -1]

    return step


@torch.no_grad()
def generate(step: Step, prompt: Any, count: int) -> tuple[Any, float]:
    """The logits of each greedy choice, and the tokens a second after the first."""
    logits = [step(prompt, True)]
    start = time.perf_counter()
    while len(logits) < count:
        logits.append(step(logits[-1].argmax()[None], False))
    return torch.stack(logits), (count - 1) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face's hub, or a folder")
    parser.add_argument("--tokens", type=int, default=48)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--compile", action="store_true", help="time torch.compile too, which takes minutes to start")
    arguments = parser.parse_args()
    if arguments.tokens < 2 or not arguments.prompt:
        parser.error("give a prompt, and at least 2 tokens to generate")
    anytile.enable("cpu")
    try:
        model, tokenizer = load(arguments.model, getattr(torch, arguments.dtype))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    prompt = torch.tensor(tokenizer.encode(arguments.prompt))
    capacity = len(prompt) + arguments.tokens
    steps = {"anytile": with_anytile(model, capacity), "PyTorch": with_pytorch(model, capacity)}
    if arguments.compile:
        steps["torch.compile"] = with_pytorch(model, capacity, compiles=True)

    logits = {name: generate(step, prompt, arguments.tokens)[0] for name, step in steps.items()}
    ours, theirs = logits["anytile"], logits["PyTorch"]
    print(arguments.prompt + tokenizer.decode(ours.argmax(1)), end="\n\n")
    same = int((ours.argmax(1) == theirs.argmax(1)).cumprod(0).sum())
    difference = (ours - theirs)[: same + 1].abs().max()
    print(f"The first {same} of {len(ours)} tokens are PyTorch's, with logits within {difference:.1e}")
    rates: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(TURNS):
        for name, step in steps.items():
            rates[name].append(generate(step, prompt, arguments.tokens)[1])
    eager = statistics.median(rates["PyTorch"])
    for name, rate in zip(rates, map(statistics.median, rates.values()), strict=True):
        print(f"{name:14}{rate:6.1f} tokens a second, {rate / eager:.2f}x, on {torch.get_num_threads()} threads")


if __name__ == "__main__":
    main()
