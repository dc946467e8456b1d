"""Quantized blocks: against the gguf package and NumPy, and in matmul and gather against the reference."""

import random

import gguf
import numpy as np
import pytest
import test_kernels
from case_files import blank, case, normal, refusal, rows, stated, write_cases
from family_blocks import CODE_BITS, ENCODED, FORMATS, GGML, random_blocks, random_bytes, weights
from random_cases import random_case
from safetensors.numpy import load_file, save_file
from test_kernels import FULL, MATRIX_SETUPS, SETUPS, only_if

check = test_kernels.check  # a fixture
NBITS = "com.microsoft.MatMulNBits"
WEIGHTED_SUMS = {
    "q4_0": -259,
    "q5_0": 56,
    "q8_0": -4040,
    "mxfp4": 638,
    "q4_k": 3786420,
    "q5_k": 8013724,
    "q6_k": 392210,
}
VARIANTS = ["rows", "matrix", "tiled"]


def gguf_type(name):
    return gguf.GGMLQuantizationType[name.upper()]


@pytest.fixture
def compute(wgflash, tmp_path):
    def compute(op, tensors, *words):
        save_file(tensors, tmp_path / "in.safetensors")
        wgflash("run", op, "--input", tmp_path / "in.safetensors", "--output", tmp_path / "out.safetensors", *words)
        (result,) = load_file(tmp_path / "out.safetensors").values()
        return result

    return compute


@pytest.mark.parametrize("name", GGML)
def test_check_values(compute, name):
    _, length, factors = GGML[name]
    block = ((37 * np.arange(length) + 11) % 256).astype(np.uint8)
    for at, factor in zip(factors, [0.5, 0.25], strict=False):
        block[at : at + 2] = np.array([factor], np.float16).view(np.uint8)
    if name == "mxfp4":
        block[0] = 128
    values = compute("decode_blocks", {"blocks": block}, f"format={name}")
    assert values @ np.arange(1, len(values) + 1) == WEIGHTED_SUMS[name]


@pytest.mark.parametrize("name", GGML)
def test_decoding_agrees_with_gguf(compute, name):
    rng = random.Random(name)
    blocks = np.concatenate([random_blocks(rng, name, 5, 768, scale=scale) for scale in (2**-20, 1, 2**15)])
    values = compute("decode_blocks", {"blocks": blocks}, f"format={name}")
    np.testing.assert_array_equal(values, gguf.dequantize(blocks, gguf_type(name)))


def test_the_extreme_scales_of_mxfp4_are_numbers(compute):
    blocks = np.array([[0, *[0x77] * 16], [1, *[0xFF] * 16], [255, *[0x91] * 16]], np.uint8)
    values = compute("decode_blocks", {"blocks": blocks}, "format=mxfp4")
    assert values[:, -1].tolist() == [6 * 2.0**-127, -6 * 2.0**-126, -(2.0**127)]


@pytest.mark.parametrize("name", ENCODED)
def test_encoding_agrees_with_gguf(compute, name):
    rng = np.random.default_rng(0)
    spread = rng.standard_normal((600, 96)) * 10 ** rng.uniform(-8, 4.5, (600, 1))
    # Small whole numbers under a common factor are full of ties, and of peaks that differ only in sign.
    ties = rng.integers(-16, 17, (600, 96)) * rng.choice([0.25, 0.1, 1 / 3, 7], (600, 1))
    x = np.concatenate([spread, ties, np.zeros((1, 96))]).astype(np.float32)
    np.testing.assert_array_equal(
        compute("encode_blocks", {"x": x}, f"format={name}"), gguf.quantize(x, gguf_type(name))
    )


def test_gather_agrees_with_gguf(compute):
    table, ids = random_blocks(random.Random(0), "q6_k", 9, 512), np.array([[8, 0], [3, 3]], np.int32)
    values = compute("gather", {"table": table, "ids": ids}, "table_format=q6_k")
    np.testing.assert_array_equal(values, gguf.dequantize(table, gguf_type("q6_k"))[ids])


@pytest.mark.parametrize("bits", CODE_BITS.values())
def test_gather_of_nbits_agrees_with_numpy(compute, bits):
    rng = np.random.default_rng(bits)
    table, scales = rng.integers(0, 256, (9, 6 * bits), np.uint8), rng.standard_normal((9, 3), np.float32)
    codes = (table[..., None] >> np.arange(0, 8, bits)) % 2**bits
    want = ((codes.reshape(9, 3, 16) - 2 ** (bits - 1)) * scales[..., None]).reshape(9, 48).astype(np.float32)
    ids = np.array([8, 0, 3], np.int32)
    words = f"table_format=uint{bits}", "block_size=16", "columns=43"
    np.testing.assert_array_equal(
        compute("gather", {"table": table, "scales": scales, "ids": ids}, *words), want[ids, :43]
    )


def test_matmul_nbits_agrees_with_numpy(compute):
    rng = np.random.default_rng(0)
    a, scales = rng.standard_normal((2, 77), np.float32), rng.standard_normal((5, 3), np.float32)
    codes, zeros = rng.integers(0, 16, (5, 3, 32), np.uint8), rng.integers(0, 16, (5, 4), np.uint8)
    packed = {name: x[..., ::2] | x[..., 1::2] << 4 for name, x in [("B", codes), ("zero_points", zeros)]}
    y = compute(NBITS, {"A": a, "scales": scales, **packed}, "K=77", "N=5", "block_size=32")
    b = ((codes.astype(float) - zeros[:, :3, None]) * scales[..., None]).reshape(5, 96)
    np.testing.assert_allclose(y, a @ b[:, :77].T, atol=1e-4)


@pytest.mark.parametrize(("block_size", "with_zeros"), [(32, False), (16, True)])
def test_the_matrix_units_get_each_weight_whatever_its_columns_scales(compute, needs_matrix, block_size, with_zeros):
    rng, blocks = np.random.default_rng(0), 128 // block_size
    zeros = rng.integers(0, 16, (8, blocks), np.uint8) if with_zeros else np.full((8, blocks), 8, np.uint8)
    codes, scales = rng.integers(0, 16, (8, blocks, block_size), np.uint8), rng.uniform(-1, 1, (8, blocks))
    scales[1] *= 2.0**-20  # subnormal
    scales[2, :2] = 4000, 2.0**-24  # too unlike to give the unit
    scales[3, :2], codes[3, 0] = (65504, 2.0**-24), zeros[3, 0]  # the largest scale has only zeros under it
    scales[4, :2], codes[4] = (65504, 2.0**-24), zeros[4, :, None]  # and so do all
    scales[5] = 0
    scales[6:, 1] = np.inf, np.nan
    scales = np.float16(scales)
    tensors = {"A": np.eye(128, dtype=np.float16), "B": codes[..., ::2] | codes[..., 1::2] << 4, "scales": scales}
    tensors |= {"zero_points": zeros[:, ::2] | zeros[:, 1::2] << 4} if with_zeros else {}
    y = compute(NBITS, tensors, "K=128", "N=8", f"block_size={block_size}", "--variant", "matrix").T
    weights = ((codes[:6].astype(float) - zeros[:6, :, None]) * scales[:6, :, None]).reshape(6, 128)
    assert (np.abs(y[:6] - np.float16(weights)) <= np.abs(weights).max(1, keepdims=True) * 2.0**-34).all()
    assert not np.isfinite(y[6:]).any()


def layer(name, m, dtype="float16", out_dtype=None, **options):
    """Several tiles, and several steps for a team, with ragged edges."""
    k = 288 if GGML.get(name, [32])[0] == 32 else 512
    inputs, attrs = weights(random.Random(name), name, dtype, 1, 35, k, **options)
    inputs["a"] = normal(1, m, k, dtype=dtype)
    return case(inputs, {"out": blank(1, m, 35, dtype=out_dtype or dtype)}, name, attrs=attrs)


# Each format on one variant, and on all of them in the full run.
@pytest.mark.parametrize(
    ("name", "variant"),
    [
        pytest.param(name, variant, marks=[] if i % 3 == j else FULL)
        for i, name in enumerate(FORMATS)
        for j, variant in enumerate(VARIANTS)
    ],
)
def test_matmul_takes_every_format(check, tmp_path, name, variant):
    path = write_cases(tmp_path, "matmul", layer(name, 1 if variant == "rows" else 67))
    assert check(path, variant, "dawn", skips=[]) == 1


@pytest.mark.parametrize(
    ("name", "scale"), [("mxfp4", 2.0**100), ("mxfp4", 2.0**-100), ("q8_0", 2**15), ("q8_0", 2**-22)]
)
def test_weights_outside_f16_survive_the_matrix_units(check, tmp_path, name, scale):
    path = write_cases(tmp_path, "matmul", layer(name, 20, out_dtype="float32", scale=scale))
    assert check(path, "matrix", "dawn", skips=[]) == 1


@pytest.mark.parametrize("name", ["uint4", "uint8"])
def test_a_large_scale_of_zeros_costs_small_weights_nothing(check, tmp_path, name):
    """Each column has a block of zeros, under a scale that is 1 to 2^39 times that of its other block."""
    bits, rng = CODE_BITS[name], np.random.default_rng(0)
    ratios = [(0, 0), (0, -20), (15, -5), (15, -6), (15, -14), (15, -24), (-4, -24)]
    b = rng.integers(0, 256, (len(ratios), 2, 4 * bits), np.uint8)
    b[:, 0] = 0x88 if bits == 4 else 0x80
    inputs = {
        "a": normal(20, 64, dtype="float16"),
        "b": stated(b.reshape(len(ratios), -1).tolist(), "uint8"),
        "scales": stated((2.0 ** np.array(ratios) * [-1, 1]).tolist(), "float16"),
    }
    scaled = case(inputs, {"out": blank(20, len(ratios), dtype="float32")}, attrs={"b_format": name})
    assert check(write_cases(tmp_path, "matmul", scaled), "matrix", "dawn", skips=[]) == 1


def test_tiny_weights_beside_huge_ones_round_once(compute, needs_matrix):
    tiny = np.float16(1.5 * 2.0 ** -np.arange(10, 20) * (1 + 2.0**-10))
    scales = np.stack([np.full_like(tiny, 32768), tiny], 1)
    tensors = {"B": np.full((10, 2, 16), 0xFF, np.uint8), "scales": scales, "zero_points": np.zeros((10, 1), np.uint8)}
    tensors["A"] = np.eye(64, dtype=np.float16)[32:] * np.float16(1024)
    y = compute(NBITS, tensors, "K=64", "N=10", "block_size=32", "--variant", "matrix")
    unit = 16  # in which the largest weight, 15 * 32768, is under 2^15
    assert np.array_equal(y[0], np.float16(np.float16(15 * np.float64(tiny) / unit) * np.float64(unit * 1024)))


@pytest.mark.parametrize("variant", [only_if(variant == "rows", variant) for variant in VARIANTS])
def test_matmul_nbits(check, variant):
    assert check(NBITS, variant, "dawn", "--filter", "stated,ragged,eight_bits,no_k,padding,g_idx") >= 4


@pytest.mark.parametrize("variant", VARIANTS)
def test_quantized_matmul_gives_the_same_bits_100_times(check, tmp_path, variant):
    repeated = {**layer("q4_0", 1 if variant == "rows" else 67), "wgflash": {"repeats": 100}}
    assert check(write_cases(tmp_path, "matmul", repeated), variant, "dawn", skips=[]) == 1


@pytest.mark.parametrize("variant", [only_if(variant == "tiled", variant) for variant in VARIANTS])
def test_two_batch_axes_and_a_transposed_a_that_is_cut_along_k(check, tmp_path, variant):
    """One row of this A spans more than a binding, and the pieces of k end within blocks."""
    inputs, attrs = weights(random.Random(0), "uint4", "float16", 3, 16, 300, block_size=128, zero_points="packed")
    inputs["a"] = normal(2, 1, 300, 40, dtype="float16")
    cut = case(inputs, {"out": blank(2, 3, 40, 16, dtype="float16")}, attrs={**attrs, "transpose_a": 1})
    assert check(write_cases(tmp_path, "matmul", cut), variant, "dawn", "--binding-limit", 16388, skips=[]) == 1


def test_a_row_of_weights_must_fit_a_binding(wgflash, tmp_path):
    inputs, attrs = weights(random.Random(0), "uint8", "float16", 1, 1, 20000)
    path = write_cases(tmp_path, "matmul", case({"a": normal(1, 20000, dtype="float16"), **inputs}, attrs=attrs))
    (row,) = rows(wgflash("check", path, "--json", "--binding-limit", 16388))
    assert row["status"] == "skipped" and "b spans 20000 bytes, and cannot be split" in row["message"]


@pytest.mark.parametrize(
    ("variant", "knobs"), [("matrix", "tile_m=32,depth=64,parts=4"), ("tiled", "threads_m=4,threads_n=16,parts=4")]
)
def test_workgroups_share_out_k(check, tmp_path, variant, knobs):
    """As a GPU does for a few rows. The parts are uneven or empty, and the binding limit cuts the longer k too."""
    b, attrs = weights(random.Random(0), "uint4", "float16", 2, 19, 300)
    ending = {"bias": normal(19, dtype="float16"), "residual": normal(2, 9, 19, dtype="float16")}
    inputs = {"a": normal(2, 9, 300, dtype="float16"), **b, **ending, "live_rows": stated([7], "int32")}
    quantized = case(inputs, name="quantized", attrs={**attrs, "activation": "silu"})
    long = case(
        {"a": normal(1024, 16, dtype="float16"), "b": normal(1024, 8, dtype="float16")}, attrs={"transpose_a": 1}
    )
    path = write_cases(tmp_path, "matmul", quantized, long)
    assert check(path, variant, "dawn", "--set", knobs, "--binding-limit", 16388, skips=[]) == 2


@pytest.mark.parametrize("name", [only_if(name in ("q4_0", "uint4"), name) for name in FORMATS])
def test_four_invocations_share_a_group(check, tmp_path, name):
    path = write_cases(tmp_path, "matmul", layer(name, 2))
    assert check(path, "rows", "dawn", "--set", "share=8", skips=[]) == 1


def test_quantized_matmul_with_the_knobs_of_a_gpu(check, tmp_path):
    path = write_cases(tmp_path, "matmul", layer("q4_0", 67))
    assert check(path, "matrix", "dawn, checked", "--set", "tile_m=64,subgroups_m=4,depth=64,teams=2", skips=[]) == 1


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=FULL) for seed in range(1, 8))])
@pytest.mark.parametrize(
    ("op", "variant"), [*(only_if(v == "tiled", "matmul", v) for v in VARIANTS), ("gather", "plain")]
)
def test_random_cases(check, tmp_path, op, variant, seed):
    """With a limit on bindings that cuts the larger ones into pieces."""
    rng = random.Random(f"{op} {variant} {seed}")
    dtype, setups = ("float16", MATRIX_SETUPS) if variant == "matrix" else (None, list(SETUPS))
    path = write_cases(tmp_path, op, *(random_case(rng, f"quantized_{op}", f"case {i}", dtype) for i in range(3)))
    assert check(path, variant, rng.choice(setups), "--binding-limit", 16388, skips=["cannot be split"]) >= 2


def indices(count):
    return stated([0] * count, "int32")


def linear(k, row_bytes, **more):
    return {"a": normal(1, k), "b": random_bytes(2, row_bytes), **more}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "sentence"),
    [
        ("matmul", linear(40, 18), {"b_format": "q4_0"}, "k is 40, but a row of q4_0 holds a multiple of 32 values"),
        ("matmul", linear(32, 20), {"b_format": "q4_0"}, "b has shape [2, 20], but must be [1, 1, 2, 18]"),
        ("matmul", linear(32, 18), {"b_format": "q4_0", "block_size": 32}, "block_size is set, but b_format is q4_0"),
        ("matmul", linear(32, 18), {"b_format": "q4_0", "b_strides": [0, 36, 2]}, "b_strides ends in 2"),
        ("matmul", linear(32, 16), {"b_format": "uint4"}, "the input scales is missing"),
        ("matmul", linear(48, 24), {"b_format": "uint4", "block_size": 48}, "block_size is 48, but must be a power"),
        (NBITS, linear(32, 16), {"K": 32, "N": 2, "bits": 3, "block_size": 32}, "bits is 3, but must be 2, 4 or 8"),
        (NBITS, linear(32, 16), {"K": 32, "N": 2, "block_size": 32}, "b has shape [2, 16], but must be [2, 1, 16]"),
        ("matmul", linear(32, 18, block_indices=indices(32)), {"b_format": "q4_0"}, "with_block_indices is set, but"),
        ("matmul", linear(32, 16, block_indices=indices(9)), {"b_format": "uint4"}, "block_indices_length is 9, but"),
        ("gather", {"table": random_bytes(2, 16), "ids": indices(1)}, {"table_format": "uint4"}, "scales is missing"),
        ("gather", {"table": normal(2, 16), "ids": indices(1)}, {"block_size": 16}, "but table_format is none"),
        ("decode_blocks", {"blocks": random_bytes(19)}, {"format": "q4_0"}, "a multiple of 18] for q4_0"),
        ("decode_blocks", {"blocks": random_bytes(18)}, {}, "the option format is missing"),
        ("encode_blocks", {"x": normal(33)}, {"format": "q8_0"}, "columns is 33, but a row of q8_0 holds"),
        ("encode_blocks", {"x": normal(256)}, {"format": "q4_k"}, "must be one of q4_0, q5_0, q8_0, mxfp4"),
    ],
)
def test_bad_input(wgflash, tmp_path, op, inputs, attrs, sentence):
    assert sentence in refusal(wgflash("check", write_cases(tmp_path, op, case(inputs, attrs=attrs)), check=False))
