"""QuantizeLinear and DequantizeLinear, bit for bit against NumPy and ml_dtypes, and on the published cases."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from case_files import blank, case, normal, refusal, rows, stated, write_cases
from family_linear import codes
from tensor_files import read_tensors, write_tensors

PUBLISHED = Path(__file__).resolve().parents[2] / "shared" / "cases" / "hf-kernels" / "ai.onnx.DequantizeLinear"
QUANTIZE, DEQUANTIZE = "ai.onnx.QuantizeLinear", "ai.onnx.DequantizeLinear"
WIDE_FLOATS = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
SMALL_FLOATS = {
    "float8e4m3fn": ("F8_E4M3", ml_dtypes.float8_e4m3fn),
    "float8e4m3fnuz": ("F8_E4M3FNUZ", ml_dtypes.float8_e4m3fnuz),
    "float8e5m2": ("F8_E5M2", ml_dtypes.float8_e5m2),
    "float8e5m2fnuz": ("F8_E5M2FNUZ", ml_dtypes.float8_e5m2fnuz),
    "float4e2m1": ("F4", ml_dtypes.float4_e2m1fn),
}
ONE = ("F32", np.ones(1, np.float32))

needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="Hugging Face's case files are not here")


def as_bytes(dtype, array):
    codes = array.view(np.uint8)
    return (codes[0::2] | codes[1::2] << 4 if dtype == "F4" else codes).tobytes()


@pytest.fixture
def run_op(wgflash, tmp_path):
    """Takes each tensor as (dtype, array), and gives y's bytes."""

    def run_op(op, *words, **tensors):
        write_tensors(
            tmp_path / "in", {name: (t, array.shape, as_bytes(t, array)) for name, (t, array) in tensors.items()}
        )
        wgflash("run", op, "--input", tmp_path / "in", "--output", tmp_path / "out", *words)
        ((_, _, data),) = read_tensors(tmp_path / "out").values()
        return data

    return run_op


def assert_same_floats(got, want):
    """-0 is not 0, but any NaN is as good as another."""
    got, want = got.astype(np.float32), want.astype(np.float32)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[~np.isnan(want)]), np.signbit(want[~np.isnan(want)]))


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_every_code_of_a_small_float_is_decoded(run_op, name):
    dtype, numpy_type = SMALL_FLOATS[name]
    x = np.arange(2 ** ml_dtypes.finfo(numpy_type).bits, dtype=np.uint8).view(numpy_type)
    assert_same_floats(np.frombuffer(run_op(DEQUANTIZE, x=(dtype, x), x_scale=ONE), np.float32), x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_every_tie_of_a_small_float_and_its_neighbours_is_encoded(run_op, name, saturate):
    dtype, numpy_type = SMALL_FLOATS[name]
    x = ((np.arange(2**16, dtype=np.uint32) << 16) + np.uint32([[0], [1], [0xFFFF]])).view(np.float32).ravel()
    got = run_op(QUANTIZE, f"output_dtype={name}", f"saturate={saturate}", x=("F32", x), y_scale=ONE)
    most = float(ml_dtypes.finfo(numpy_type).max)
    if dtype == "F4":
        assert got == as_bytes(dtype, np.nan_to_num(x, nan=most).clip(-most, most).astype(numpy_type))
    else:
        assert_same_floats(np.frombuffer(got, numpy_type), (x.clip(-most, most) if saturate else x).astype(numpy_type))


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_quotients_at_and_around_ties_are_exact(run_op, dtype):
    rng, numpy_type, count = np.random.default_rng(0), WIDE_FLOATS[dtype], 2**18
    exponents = rng.uniform(-20, 0, count) if dtype == "F16" else rng.uniform(-130, 110, count)
    scale = (rng.choice([-1, 1], count) * 2**exponents).astype(numpy_type)
    ties = np.floor(2 ** rng.uniform(0, 14, count)) + 0.5
    x = (ties * scale.astype(np.float64) * rng.choice([-1, 1], count)).astype(numpy_type)
    got = run_op(QUANTIZE, "axis=0", "output_dtype=int16", x=(dtype, x), y_scale=(dtype, scale))
    np.testing.assert_array_equal(np.frombuffer(got, np.int16), np.rint((x / scale).astype(np.float32)))


X = {"x": stated([[1, 2, 3], [4, 5, 6]], "int4")}
FLOATS = {"x": normal(2, 3), "y_scale": normal(1)}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "sentence"),
    [
        (DEQUANTIZE, X, {}, "the input x_scale is missing"),
        (DEQUANTIZE, {**X, "x_scale": normal(2)}, {}, "x_scale has shape [2], but must be [3]"),
        (DEQUANTIZE, {**X, "x_scale": normal(3)}, {"axis": -3}, "axis is -3, but x has shape [2, 3]"),
        (DEQUANTIZE, {**X, "x_scale": normal(2, 3)}, {"block_size": 2}, "has shape [2, 3], but must be [2, 2]"),
        (DEQUANTIZE, {**X, "x_scale": normal(3), "x_zero_point": stated([0] * 3, "int8")}, {}, "is i8, but must be i4"),
        (DEQUANTIZE, {**X, "x_scale": normal(1, dtype="float8e8m0")}, {}, "output_dtype is missing"),
        (DEQUANTIZE, {"x": normal(3), "x_scale": normal(1)}, {}, "dtype is f32, but must be an integer"),
        (DEQUANTIZE, {"x": stated([8], "int4"), "x_scale": normal(1)}, {}, "values[0] is 8"),
        (QUANTIZE, {**FLOATS, "y_zero_point": stated([0], "int8")}, {"output_dtype": 2}, "is i8, but must be u8"),
        (QUANTIZE, FLOATS, {"output_dtype": 6}, "out_dtype is i32, but must be an integer of up to 16 bits"),
        ("quantize", {"x": normal(2, 3), "scale": normal(3)}, {"out_strides": [2, 0, 0]}, "overlaps itself"),
    ],
)
def test_a_wrong_call_is_refused(wgflash, tmp_path, op, inputs, attrs, sentence):
    assert sentence in refusal(wgflash("check", write_cases(tmp_path, op, case(inputs, attrs=attrs)), check=False))


@pytest.mark.parametrize("op", [QUANTIZE, DEQUANTIZE])
def test_blocked_scales_larger_than_a_binding_are_split(wgflash, tmp_path, op):
    def blocked(rows, columns, block):
        scales = (-(-rows // block), columns)
        x = normal(rows, columns, dtype="float16") if op == QUANTIZE else codes((rows, columns), "int4")
        side = "y" if op == QUANTIZE else "x"
        inputs = {
            "x": x,
            f"{side}_scale": normal(*scales, dtype="float16"),
            f"{side}_zero_point": codes(scales, "int4"),
        }
        return case(inputs, name=f"{rows}x{columns}", attrs={"axis": 0, "block_size": block})

    path = write_cases(tmp_path, op, blocked(50, 1023, 3), blocked(30001, 1, 5), blocked(7, 5001, 2))
    assert [row["status"] for row in rows(wgflash("check", path, "--binding-limit", 8196, "--json"))] == ["passed"] * 3


def test_one_wrong_nibble_fails(wgflash, tmp_path):
    inputs = {"x": stated([[1, 2, 3], [4, 5, 6]]), "scale": stated([1])}
    wrong = case(inputs, {"out": stated([[1, 2, 3], [5, 5, 6]], "int4")})
    path = write_cases(tmp_path, "quantize", wrong, case(inputs, {"out": blank(2, 3, dtype="int4")}))
    failed, passed = rows(wgflash("check", path, "--json", check=False))
    assert "out[1, 0] is 4, but must be 5" in failed["message"] and passed["status"] == "passed"


@pytest.mark.parametrize("op", [QUANTIZE, DEQUANTIZE])
def test_the_standard_names(wgflash, op):
    assert {row["status"] for row in rows(wgflash("check", op, "--json"))} == {"passed"}


@needs_published
@pytest.mark.heavy
def test_the_published_cases(wgflash):
    cases = json.loads((PUBLISHED / "test.json").read_text())["cases"]
    results = {row["name"]: row for row in rows(wgflash("check", PUBLISHED, "--json"))}
    for published in cases:
        row = results[published["name"]]
        assert row["status"] == ("skipped" if "skipGpu" in published else "passed"), row


@needs_published
@pytest.mark.full
@pytest.mark.heavy
def test_the_published_benchmarks_run(wgflash):
    results = rows(wgflash("bench", PUBLISHED, "--preset", "smoke", "--filter", "plus3", "--json"))
    assert len(results) == 3 and all(row["gbps"] > 0 for row in results)
