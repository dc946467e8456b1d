"""append_kv, project_kv and merge_attention, together with the operators that they serve."""

import json
import math

import numpy as np
import pytest
from case_files import blank, case, normal, refusal, rows, stated, write_cases
from family_append_kv import PAGED, ROTARY, SIZES
from tensor_files import read_tensors, write_tensors
from test_planner import MINIMUM

BITS = {"F32": 32, "F16": 16, "F4": 4}


@pytest.fixture
def run_op(wgflash, tmp_path):
    """Takes arrays, or tensors as it returns them."""

    def stored(x):
        if isinstance(x, tuple):
            return x
        x = np.asarray(x)
        return (
            ("I32", x.shape, x.astype("i4").tobytes())
            if x.dtype.kind == "i"
            else ("F32", x.shape, x.astype("f4").tobytes())
        )

    def run_op(op, *words, **tensors):
        write_tensors(tmp_path / "in", {name: stored(x) for name, x in tensors.items()})
        wgflash("run", op, "--input", tmp_path / "in", "--output", tmp_path / "out", *words)
        return read_tensors(tmp_path / "out")

    return run_op


def floats(tensor):
    return np.frombuffer(tensor[2], np.float32).reshape(tensor[1])


def unwritten(dtype, *shape):
    """All ones, which is NaN in every type that has one."""
    return dtype, shape, b"\xff" * (math.prod(shape) * BITS.get(dtype, 8) // 8)


# Each has the peak with which it holds small whole numbers exactly.
CACHES = {
    "f16, vectorized": (5, [], {"k": unwritten("F16", 4, 2, 4, 8, 8), "v": unwritten("F16", 4, 2, 1, 32, 8)}),
    "fp8, a scale for each token": (
        7,
        ["kv_scale_tokens=1"],
        {x: unwritten("F8_E4M3", 4, 8, 2, 32) for x in "kv"}
        | {f"{x}_scales_out": unwritten("F32", 4, 8, 2) for x in "kv"},
    ),
    "mxfp4": (
        6,
        [],
        {x: unwritten("F4", 4, 8, 2, 32) for x in "kv"}
        | {f"{x}_scales_out": unwritten("F8_E8M0", 4, 8, 2, 1) for x in "kv"},
    ),
    "q8_0": (127 / 16, ["k_format=q8_0", "v_format=q8_0"], {x: unwritten("U8", 4, 8, 2, 34) for x in "kv"}),
    "q4_0": (8, ["k_format=q4_0", "v_format=q4_0"], {x: unwritten("U8", 4, 8, 2, 18) for x in "kv"}),
}


@pytest.mark.parametrize("kind", CACHES)
def test_attention_reads_what_two_steps_appended(run_op, kind):
    peak, options, cache = CACHES[kind]
    rng = np.random.default_rng(0)
    k, v = rng.integers(-4, 5, (2, 1, 11, 2, 32)).astype(float)
    k[..., 3] = v[..., 20] = peak
    q = rng.standard_normal(k.shape) / 2
    turns = 1j ** rng.integers(0, 4, (11, 16))  # quarter turns keep the numbers whole
    pages = {"page_table": [[3, 1]]}
    for first, end in [(0, 10), (10, 11)]:
        new = {"new_k": k[:, first:end], "new_v": v[:, first:end], "q": q[:, first:end], "kv_lengths": [end]}
        cache = run_op("append_kv", *options, **new, **pages, **cache, cos=turns.real, sin=turns.imag)
        last_q = cache.pop("q_out")
    cache = {name.removesuffix("_out"): tensor for name, tensor in cache.items()}
    got = floats(run_op("attention", *options, q=last_q, **cache, **pages, kv_lengths=[11])["out"])

    q, k = ((x[0, ..., :16] + 1j * x[0, ..., 16:]) * turns[:, None] for x in (q, k))
    weights = np.exp(np.einsum("hd,jhd->hj", q[-1], k.conj()).real / math.sqrt(32))
    want = np.einsum("hj,jhd->hd", weights / weights.sum(-1, keepdims=True), v[0])
    np.testing.assert_allclose(got[0, 0], want, atol=2e-5)


def test_blocks_are_those_of_encode_blocks(run_op):
    x = np.random.default_rng(1).standard_normal((1, 40, 2, 64)) * np.logspace(-9, 4, 40)[:, None, None]
    cache = {"k": unwritten("U8", 1, 40, 2, 68), "v": unwritten("U8", 1, 40, 2, 36)}
    cache = run_op("append_kv", "k_format=q8_0", "v_format=q4_0", new_k=x, new_v=x, kv_lengths=[40], **cache)
    assert cache["k"] == run_op("encode_blocks", "format=q8_0", x=x)["out"]
    assert cache["v"] == run_op("encode_blocks", "format=q4_0", x=x)["out"]


def test_projecting_is_a_product_and_then_appending(run_op):
    rng = np.random.default_rng(3)
    x, weights, bias = rng.integers(-9, 10, (2, 3, 40)), rng.integers(-9, 10, (208, 40)), rng.integers(-9, 10, 208)
    cos, sin = rng.standard_normal((2, 8, 16))
    shared = {"cos": cos, "sin": sin, "kv_lengths": [7, 3], "page_table": [[3, 1], [0, -1]]}
    shared |= {"k": unwritten("F32", 4, 4, 2, 32), "v": unwritten("F16", 4, 4, 2, 8)}
    q, k, v = np.split((x @ weights.T + bias).astype(float), [128, 192], axis=-1)
    heads = {"q": q.reshape(2, 3, 4, 32), "new_k": k.reshape(2, 3, 2, 32), "new_v": v.reshape(2, 3, 2, 8)}
    fused = run_op("project_kv", x=x * 1.0, weights=weights * 1.0, bias=bias * 1.0, **shared)
    assert fused == run_op("append_kv", **heads, **shared)


def test_two_halves_merged_are_attention_over_the_whole(run_op):
    """The mask hides the second half from the first queries, and both halves from the very first."""
    q, k, v = np.random.default_rng(2).standard_normal((3, 2, 12, 2, 32))
    visible = np.tri(12, k=-1, dtype=np.uint8)

    def attend(keys):
        flags = ("U8", visible[:, keys].shape, visible[:, keys].tobytes())
        return run_op("attention", "with_lse=1", "--variant", "plain", q=q, k=k[:, keys], v=v[:, keys], visible=flags)

    a, b, whole = attend(slice(5)), attend(slice(5, 12)), attend(slice(12))
    merged = run_op("merge_attention", "with_lse=1", a=a["out"], a_lse=a["lse"], b=b["out"], b_lse=b["lse"])
    assert np.isneginf(floats(merged["lse"])[..., 0]).all()
    for name in ("out", "lse"):
        np.testing.assert_allclose(floats(merged[name]), floats(whole[name]), atol=3e-6, equal_nan=False)


NEW = {"new_k": normal(1, 2, 1, 32), "new_v": normal(1, 2, 1, 32), "kv_lengths": stated([3], "int32")}
CACHE = {"k": blank(1, 4, 1, 32, dtype="float8e5m2"), "v": blank(1, 4, 1, 32)}


@pytest.mark.parametrize(
    ("inputs", "outputs", "attrs", "sentence"),
    [
        ({}, {"k_scales_out": blank(1)}, {}, "k_scaling is per_tensor and kv_scale_tokens 0, but k_scales_out needs"),
        ({}, {"k_scales_out": blank(1, 2, 1)}, {"kv_scale_tokens": 2}, "scales that no two tokens share"),
        ({}, {"v_scales_out": blank(1, 4, 1)}, {"kv_scale_tokens": 1}, "v is f32, but must be a float8 or e2m1"),
        ({}, {"k": blank(1, 4, 1, 22, dtype="uint8")}, {"k_format": "q5_0"}, "a cache may only be q8_0 or q4_0"),
        ({"q": normal(1, 2, 1, 32)}, {}, {}, "with_q is 1, but must be 0 without with_cos"),
        ({"cos": normal(4, 17), "sin": normal(4, 17)}, {}, {}, "rotary_dim is 34"),
        ({}, {}, {"lengths_before": 1}, "sequence 0 has new tokens for positions 3 to 4, but room for 4 keys"),
        ({"kv_lengths": stated([1], "int32")}, {}, {}, "positions -1 to 0"),
        ({"page_table": stated([[0, -1]], "int32")}, {}, {"lengths_before": 1}, "gives sequence 0 the page -1"),
    ],
)
def test_what_cannot_be_appended_is_refused(wgflash, tmp_path, inputs, outputs, attrs, sentence):
    path = write_cases(tmp_path, "append_kv", case(NEW | inputs, CACHE | outputs, attrs=attrs))
    assert sentence in refusal(wgflash("check", path, check=False))


@pytest.mark.parametrize(
    ("inputs", "attrs", "sentence"),
    [
        ({"weights": normal(64, 8)}, {}, "weights has 64 rows, but needs 64 for k and v, and 32 for each head of q"),
        ({"weights": normal(100, 8)}, {}, "weights has 100 rows"),
        ({"weights": normal(96, 9)}, {}, "weights has shape [96, 9], but must be [96, 8]"),
        ({"x": normal(2, 8)}, {}, "x has shape [2, 8], but must be [batch, tokens, width]"),
        ({"bias": normal(32)}, {}, "bias has shape [32], but must be [96]"),
        ({"gain": normal(8, dtype="float32")}, {"epsilon": -1}, "epsilon is -1"),
        ({"x": normal(1, 2, 8, dtype="float16"), "gain": normal(8, dtype="float32")}, {}, "x is f16, but must be f32"),
        (
            {"weights": stated([[0] * 8] * 96, "int32"), "gain": normal(8, dtype="float32")},
            {},
            "weights is i32, but must be one of f32, f16, bf16",
        ),
        ({}, {"weights_format": "q8_0"}, "width is 8"),
    ],
)
def test_what_cannot_be_projected_is_refused(wgflash, tmp_path, inputs, attrs, sentence):
    usual = {"x": normal(1, 2, 8), "weights": normal(96, 8), "kv_lengths": NEW["kv_lengths"]}
    path = write_cases(tmp_path, "project_kv", case(usual | inputs, CACHE, attrs=attrs))
    assert sentence in refusal(wgflash("check", path, check=False))


def test_a_projection_is_appended_to_a_cache_that_is_cut_between_pages(wgflash, tmp_path):
    inputs = {"x": normal(2, 2, 4), "weights": normal(48, 4), "cos": normal(9, 8), "sin": normal(9, 8)}
    inputs |= {"kv_lengths": stated([5, 2], "int32"), "page_table": stated([[15, 0], [7, -1]], "int32")}
    path = write_cases(tmp_path, "project_kv", case(inputs, {x: blank(16, 4, 1, 16) for x in "kv"}))
    (row,) = rows(wgflash("check", path, "--binding-limit", 2052, "--json"))
    assert row["status"] == "passed"


def test_q_is_rotated_once_when_the_cache_is_cut_between_pages(wgflash):
    (row,) = rows(wgflash("check", "append_kv", "--filter", "in_place", "--binding-limit", 2052, "--json"))
    assert row["status"] == "passed"


@pytest.mark.parametrize("q_out", [[0, 0], [4, 0]], ids=["in place", "apart"])
def test_a_fused_projection_is_appended_in_one_dispatch(driver, q_out):
    strides = {f"{x}_strides": [0, 48 * 128] for x in ("q", "q_out", "new_k", "new_v")}
    places = {"q": [0, 0], "new_k": [0, 32 * 256], "new_v": [0, 40 * 256], "q_out": q_out}
    places |= {"cos": [1, 0], "sin": [1, 2**20], "seq_starts": [2, 0], "kv_lengths": [2, 64], "page_table": [2, 128]}
    request = {"op": "append_kv", "desc": {**SIZES, **PAGED, **ROTARY, **strides}, "device": MINIMUM, "places": places}
    (answer,) = json.loads(driver("plan", input=json.dumps([request])).stdout)
    (dispatch,) = answer["dispatches"]
    assert all(f"// ---- {x}: f16, by runs" in dispatch["wgsl"] for x in ("new_k", "new_v", "k", "v", "q", "q_out"))
