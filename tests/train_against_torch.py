"""Trains each architecture with the trainer and with PyTorch, from the same weights and batches, and compares losses.

It needs only PyTorch, NumPy and the program built from tests/drivers/train.c. PyTorch works in f32 throughout.
The exit status is 1 if any loss is further from PyTorch's than 1e-3 in f32, or 2% in f16.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from tensor_files import read_tensors
from torch.nn import functional

ARCHITECTURES = {
    "v2": {"architecture": 0},
    "v1": {"architecture": 1},
    "v1-no-rope": {"architecture": 1, "without_rope": 1},
    "gpt2": {"architecture": 2},
}
SIZES = {
    "tiny": {"vocab_size": 101, "context_length": 16, "layers": 2, "heads": 4, "width": 64, "batch": 3},
    "default": {"vocab_size": 2000, "context_length": 128, "layers": 6, "heads": 4, "width": 256, "batch": 16},
    "124m": {"vocab_size": 50257, "context_length": 1024, "layers": 12, "heads": 12, "width": 768, "batch": 8},
}
PEAK_RATES = {"tiny": 3e-3, "default": 3e-4, "124m": 1e-4}
DTYPES = {"f32": 1, "f16": 2}
TRAINING = {"label_smoothing": 0.1, "clip": 1.0, "weight_decay": 0.1}
NO_LABEL = -100


def make_batches(sizes, steps):
    """Walks on which each token has three successors, so that there is something to learn. Some labels are left out."""
    random = np.random.default_rng(0)
    common = random.permutation(sizes["vocab_size"])[:200]
    successors = random.choice(common, (sizes["vocab_size"], 3))
    walks = random.integers(sizes["vocab_size"], size=(steps, sizes["batch"], sizes["context_length"] + 1))
    for position in range(sizes["context_length"]):
        walks[..., position + 1] = successors[walks[..., position], walks[..., position + 1] % 3]
    labels = np.where(random.random(walks[..., 1:].shape) < 0.1, NO_LABEL, walks[..., 1:])
    return list(zip(walks[..., :-1], labels, strict=True))


def rotate(x):
    """x is [batch, heads, tokens, channels]."""
    speeds = 10000 ** -(torch.arange(0, x.shape[3], 2, dtype=torch.float64) / x.shape[3])
    turns = torch.exp(1j * torch.outer(torch.arange(x.shape[2]), speeds)).to(x.device, torch.complex64)
    return torch.view_as_real(torch.complex(x[..., ::2], x[..., 1::2]) * turns).flatten(3)


def logits_of(kind, sizes, weights, ids):
    def linear(name, x):
        return functional.linear(x, weights[f"{name}.weight"].T, weights.get(f"{name}.bias"))

    def norm(name, x):
        if kind == "gpt2":
            return functional.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"])
        return functional.rms_norm(x, x.shape[-1:], None if kind == "v2" else weights[f"{name}.weight"], 1e-8)

    rotary = kind in ("v1", "v2")
    x = weights["wte.weight"][ids] + (0 if rotary else weights["wpe.weight"])
    for layer in (f"h.{i}" for i in range(sizes["layers"])):
        qkv = linear(f"{layer}.attn.c_attn", norm(f"{layer}.ln_1", x))
        q, k, v = qkv.unflatten(2, (3, sizes["heads"], -1)).permute(2, 0, 3, 1, 4)
        if rotary:
            q, k = rotate(q), rotate(k)
        if kind == "v2":
            q, k = norm("q", q), norm("k", k)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(f"{layer}.attn.c_proj", mixed.transpose(1, 2).flatten(2))
        inner = linear(f"{layer}.mlp.c_fc", norm(f"{layer}.ln_2", x))
        inner = functional.relu(inner) ** 2 if kind == "v2" else functional.gelu(inner, approximate="tanh")
        x = x + linear(f"{layer}.mlp.c_proj", inner)
    return norm("ln_f", x) @ weights["wte.weight"].T


def torch_losses(kind, sizes, state_file, batches, rates):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    weights = {
        name.removeprefix("transformer."): torch.tensor(
            np.frombuffer(data, np.float32).reshape(shape), device=device, requires_grad=True
        )
        for name, (_, shape, data) in read_tensors(state_file).items()
        if name.startswith("transformer.")
    }
    groups = [
        {"params": [each for each in weights.values() if each.ndim == rank], "weight_decay": decay}
        for rank, decay in ((2, TRAINING["weight_decay"]), (1, 0))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), eps=1e-8)
    losses = []
    for batch, rate in zip(batches, rates, strict=True):
        ids, labels = (torch.tensor(each, device=device) for each in batch)
        logits = logits_of(kind, sizes, weights, ids).flatten(0, 1)
        loss = functional.cross_entropy(logits, labels.flatten(), label_smoothing=TRAINING["label_smoothing"])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), TRAINING["clip"])
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        losses.append(loss.item())
    return np.array(losses)


def our_losses(arguments, config, first_actions, batches, rates):
    steps = [
        {"ids": ids.ravel().tolist(), "labels": labels.ravel().tolist(), "rate": rate}
        for (ids, labels), rate in zip(batches, rates, strict=True)
    ]
    job = {"config": config | TRAINING, "device": json.loads(arguments.device), "actions": first_actions + steps}
    output = subprocess.run([arguments.driver], input=json.dumps(job).encode(), stdout=subprocess.PIPE, check=True)
    report = json.loads(output.stdout)
    results = report["results"][len(first_actions) :]
    for outcome in (report, *results):
        if outcome["message"]:
            sys.exit(outcome["message"])
    return np.array([result["loss"] for result in results], float), int(results[-1]["skipped_steps"])


def compare(arguments, kind, state_file):
    """Prints a line for each type, and returns whether all are within their bounds."""
    sizes = SIZES[arguments.size]
    batches = make_batches(sizes, arguments.steps)
    rates = [PEAK_RATES[arguments.size] * min(1, (step + 1) / 10) for step in range(arguments.steps)]
    expected, close = None, True
    for dtype in arguments.dtypes:
        config = ARCHITECTURES[kind] | sizes | {"dtype": DTYPES[dtype]}
        first_actions = [{"save": str(state_file)}] if expected is None else []  # the seed gives each type the same
        losses, skipped = our_losses(arguments, config, first_actions, batches, rates)
        if expected is None:
            expected = torch_losses(kind, sizes, state_file, batches, rates)
        gaps = np.abs(losses - expected)
        within = gaps.max() <= 1e-3 if dtype == "f32" else (gaps / expected).max() <= 0.02
        close &= within
        print(
            f"{kind} {dtype}: loss {losses[0]:.4f} to {losses[-1]:.4f}, {skipped} steps skipped, largest gap",
            f"{gaps.max():.1e} ({(gaps / expected).max():.4%}): {'close' if within else 'TOO FAR'}",
            flush=True,
        )
    return close


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--driver", type=Path, default=Path(__file__).resolve().parent.parent / "build/tests/train")
    parser.add_argument("--architectures", nargs="+", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--size", choices=SIZES, default="tiny")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--device", default="{}", help='options for the context, such as {"default_limits": 1}')
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [compare(arguments, kind, Path(folder) / "first.safetensors") for kind in arguments.architectures]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
