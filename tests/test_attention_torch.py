"""Both passes of attention against PyTorch's scaled_dot_product_attention, and flex_attention for what that lacks."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file
from tensor_files import read_tensors, write_tensors

pytestmark = [pytest.mark.full, pytest.mark.heavy]

# An output is rounded to its type. In f16 the softmax weights may be too, which moves it by 2^-11 of the largest V.
TOLERANCES = {
    "float32": {"rtol": 1e-5, "atol": 1e-5},
    "float16": {"rtol": 2**-10, "atol": 4 * 2**-11},
    "bfloat16": {"rtol": float(ml_dtypes.finfo(ml_dtypes.bfloat16).eps), "atol": 1e-5},
}
USUAL = {"dtype": "float16", "queries": 37, "keys": 96, "kv_heads": 2, "head_dim": 32, "value_dim": 32, "page_size": 0}


def sdpa(*tensors, **settings):
    """`tensors` names the optional inputs. A setting that is not one of the usual is an attribute."""
    attrs = {name: value for name, value in settings.items() if name not in USUAL}
    return {**USUAL, **settings, "function": "sdpa", "tensors": tensors, "attrs": attrs}


def flex(*tensors, **settings):
    return {**sdpa(*tensors, with_lse=1, **settings), "function": "flex"}


CASES = {
    "a key head for each head": sdpa(kv_heads=4),
    "one key head": sdpa(kv_heads=1),
    "scale": sdpa(scale=0.05),
    "other value size": sdpa(head_dim=48, value_dim=24),
    "f32": sdpa(dtype="float32", mask="causal"),
    "bf16": sdpa(dtype="bfloat16", mask="causal"),
    "causal bottom right": sdpa(mask="causal"),
    "causal bottom right, with empty rows": sdpa(mask="causal", keys=20),
    "causal top left": sdpa(mask="causal_top_left"),
    "causal top left, with more queries": sdpa(mask="causal_top_left", keys=20),
    "one query": sdpa(mask="causal", queries=1),
    "boolean mask, with empty rows": sdpa("visible"),
    "additive mask, with empty rows": sdpa("bias"),
    "sinks": sdpa("sinks"),
    "causal window": flex(mask="causal", window_left=10),
    "causal window, with kept keys": flex(mask="causal", window_left=10, kept_keys=3),
    "window on both sides": flex(window_left=7, window_right=4),
    "window top left, with empty rows": flex(mask="none_top_left", window_left=7, window_right=4, keys=20),
    "alibi": flex("slopes"),
    "soft cap": flex(soft_cap=2),
    "key lengths": flex("kv_lengths", mask="causal"),
    "pages of 1": flex("kv_lengths", page_size=1),
    "pages of 32": flex("kv_lengths", page_size=32, mask="causal"),
    "all at once": flex("kv_lengths", "slopes", page_size=32, mask="causal", window_left=30, soft_cap=2, scale=0.3),
}


@pytest.fixture(scope="module")
def folder(torch_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    torch_python(Path(__file__).parent / "oracles" / "attention.py", folder, input=json.dumps(CASES))
    return folder


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        (name, variant)
        for variant in ["decode", "matrix", "tiled", "plain"]
        for name, case in CASES.items()
        if variant != "matrix" or case["dtype"] == "float16"
    ],
)
def test_results_are_pytorchs(request, wgflash, folder, tmp_path, name, variant):
    if variant == "matrix":
        request.getfixturevalue("needs_matrix")
    case, output = CASES[name], tmp_path / "out"
    words = ["layout=heads_first", *(f"{key}={value}" for key, value in case["attrs"].items())]
    wgflash("run", "attention", *words, "--variant", variant, "--input", folder / f"{name}.in", "--output", output)
    got, want = load_file(output), load_file(folder / f"{name}.want")
    assert got.keys() == want.keys()
    for key in want:
        np.testing.assert_allclose(got[key].astype(float), want[key], equal_nan=False, **TOLERANCES[case["dtype"]])


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        (name, variant)
        for variant in ["matrix", "tiled", "plain"]
        for name, case in CASES.items()
        if not case["page_size"] and (variant != "matrix" or case["dtype"] == "float16")
    ],
)
def test_gradients_are_pytorchs(request, wgflash, folder, tmp_path, name, variant):
    """OUT, the terms and the result are each rounded to the type, and so each adds a share of the largest gradient."""
    if variant == "matrix":
        request.getfixturevalue("needs_matrix")
    case, want = CASES[name], load_file(folder / f"{name}.gradients")
    words = ["layout=heads_first", *(f"{key}={value}" for key, value in {**case["attrs"], "with_lse": 1}.items())]
    words += ["--variant", variant]
    wgflash("run", "attention", *words, "--input", folder / f"{name}.in", "--output", tmp_path / "out")
    files = folder / f"{name}.in", folder / f"{name}.d_out", tmp_path / "out"
    write_tensors(tmp_path / "in", {key: tensor for file in files for key, tensor in read_tensors(file).items()})
    asked = [f"with_{key}=1" for key in ("d_bias", "d_sinks") if key in want]
    wgflash("run", "attention_backward", *asked, *words, "--input", tmp_path / "in", "--output", tmp_path / "gradients")
    got = load_file(tmp_path / "gradients")
    assert got.keys() == want.keys()
    share = {"float32": 1e-5, "float16": 3 * 2**-11, "bfloat16": 3 * 2**-8}[case["dtype"]]
    for key in want:
        allowed = share * np.abs(want[key]).max()
        np.testing.assert_allclose(
            got[key].astype(float), want[key], rtol=0, atol=allowed, equal_nan=False, err_msg=key
        )
