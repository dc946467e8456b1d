"""The distribution of sample's tokens, against NumPy."""

import numpy as np
import pytest
from case_files import blank, case, normal, refusal, stated, write_cases
from safetensors.numpy import load_file, save_file

DRAWS, COLUMNS = 1000, 301


def probabilities(logits, temperature, top_k, top_p):
    """As transformers has it: temperature, then top-k, then top-p, which drops the least likely up to 1 - p."""
    weights = np.exp((logits.astype(float) - logits.max()) / temperature)
    order = np.argsort(weights)
    weights[order[: -top_k or 0]] = 0
    weights[order[np.cumsum(weights[order]) <= (1 - top_p) * weights.sum()]] = 0
    return weights / weights.sum()


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1, 0, 1), (0.7, 0, 0.9), (2, 40, 1), (1.5, 30, 0.8)])
def test_evenly_spread_randoms_give_each_token_its_share(wgflash, tmp_path, temperature, top_k, top_p):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, COLUMNS).astype(np.float32)
    logits[::7] = -np.inf
    tensors = {
        "logits": np.tile(logits, (DRAWS, 1)),
        "randoms": ((rng.permutation(DRAWS) + 0.5) / DRAWS).astype(np.float32),
        "temperatures": np.float32([temperature]),
        "top_k": np.int32([top_k]),
        "top_p": np.float32([top_p]),
    }
    save_file(tensors, tmp_path / "in.safetensors")
    wgflash("run", "sample", "--input", tmp_path / "in.safetensors", "--output", tmp_path / "out.safetensors")
    counts = np.bincount(load_file(tmp_path / "out.safetensors")["out"], minlength=COLUMNS)
    expected = DRAWS * probabilities(logits, temperature, top_k, top_p)
    assert not counts[expected == 0].any()
    assert np.abs(counts - expected).max() < 1


@pytest.mark.parametrize(
    ("inputs", "sentence"),
    [
        ({"logits": normal(2, 0)}, "columns is 0"),
        ({"logits": normal(2, 8), "top_k": stated([3], "int32")}, "with_top_k is 1"),
        ({"logits": normal(2, 8), "temperatures": stated([1])}, "randoms"),
    ],
)
def test_refusals(wgflash, tmp_path, inputs, sentence):
    path = write_cases(tmp_path, "sample", case(inputs, {"out": blank(2, dtype="int32")}))
    assert sentence in refusal(wgflash("check", path, check=False))
