"""`wgflash run`, against NumPy."""

import json

import numpy as np
import pytest
from case_files import PACKED_MHA, refusal
from safetensors.numpy import load_file, save_file


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.safetensors"


@pytest.fixture
def run_op(wgflash, tmp_path, output):
    def run_op(op, tensors, *words, **options):
        save_file(tensors, tmp_path / "in.safetensors")
        return wgflash("run", op, "--input", tmp_path / "in.safetensors", "--output", output, *words, **options)

    return run_op


def attend(q, k, v):
    """On [tokens, heads, channels]. Gives the output and the log-sum-exp."""
    weights = np.exp(np.einsum("ihd,jhd->hij", q, k, dtype=float) / np.sqrt(q.shape[-1]))
    sums = weights.sum(-1, keepdims=True)
    return np.einsum("hij,jhd->ihd", weights / sums, v), np.log(sums[..., 0])


def test_matmul_keeps_the_leading_axes(run_op, output):
    a, b = random(2, 3, 5, 7, dtype=np.float16), random(9, 7, dtype=np.float16)
    result = run_op("matmul", {"a": a, "b": b}, "transpose_b=true", "activation=relu", "out_dtype=f32", "--json")
    assert json.loads(result.stdout)["outputs"] == {"out": {"dtype": "F32", "shape": [2, 3, 5, 9]}}
    np.testing.assert_allclose(load_file(output)["out"], np.maximum(a.astype(float) @ b.T, 0), atol=1e-5)


def test_an_option_asks_for_a_second_output(run_op, output):
    q, k, v = random(1, 5, 2, 8), random(1, 6, 2, 8), random(1, 6, 2, 4)
    run_op("attention", {"q": q, "k": k, "v": v}, "with_lse=1")
    for name, expected in zip(("out", "lse"), attend(q[0], k[0], v[0]), strict=True):
        np.testing.assert_allclose(load_file(output)[name], expected[None], atol=1e-5)


def test_packed_multi_head_attention(run_op, output):
    query = random(5, 2, 3, 8)
    tensors = {
        "QUERY": query,
        "tokenOffsetT": np.array([[0, 1, 3], [4, 5, 2]], np.int32),
        "cumulative_sequence_length": np.array([0, 2, 5], np.int32),
    }
    run_op(PACKED_MHA, tensors, "num_heads=2")
    expected = [attend(*part.transpose(2, 0, 1, 3))[0] for part in (query[:2], query[2:])]
    np.testing.assert_allclose(load_file(output)["output"], np.concatenate(expected).reshape(5, 16), atol=1e-5)


@pytest.mark.parametrize("bits", [[], [0x7E01, 0x8000, 0xFD55]], ids=["empty", "nans_and_minus_zero"])
def test_copy_keeps_every_bit(run_op, output, bits):
    run_op("copy", {"x": np.array(bits, np.uint16).view(np.float16)})
    assert load_file(output)["out"].view(np.uint16).tolist() == bits


def test_int64_indices_are_narrowed(run_op, output):
    table = random(5, 8)
    run_op("gather", {"table": table, "ids": np.array([4, 0, 2], np.int64)})
    assert np.array_equal(load_file(output)["out"], table[[4, 0, 2]])


@pytest.mark.parametrize(
    ("op", "tensors", "words", "sentence"),
    [
        ("cpy", {"x": random(2)}, [], 'there is no operator "cpy"'),
        ("copy", {"x": random(2)}, ["fast"], '"fast" is not of the form option=value'),
        ("copy", {"x": random(2)}, ["x_strides=0,2"], "x_strides does not apply"),
        ("copy", {"x": random(2, dtype=np.float64)}, [], "in.safetensors: x is of type F64"),
        ("copy", {"x": np.array([0, 2**31])}, [], "element 1 of x is 2147483648, but must fit in 32 bits"),
        ("copy", {"input": random(2)}, [], 'in.safetensors: copy: there is no input "input"'),
        ("layer_norm", {"x": random(2)}, ["epsilon=small"], 'epsilon is "small"'),
        ("matmul", {"a": random(2, 3), "b": random(3, 4)}, ["--variant=matrix", "--without=matrix"], "matrix"),
    ],
)
def test_a_refusal_leaves_the_output_as_it_was(run_op, output, op, tensors, words, sentence):
    output.write_text("before")
    assert sentence in refusal(run_op(op, tensors, *words, check=False))
    assert output.read_text() == "before"
    assert sorted(path.name for path in output.parent.iterdir()) == ["in.safetensors", "out.safetensors"]


def test_files_that_cannot_be_read_or_written_are_named(wgflash, run_op, tmp_path, output):
    cut = tmp_path / "cut.safetensors"
    save_file({"x": random(8)}, cut)
    cut.write_bytes(cut.read_bytes()[:-4])
    assert refusal(wgflash("run", "copy", "--input", cut, "--output", output, check=False)).startswith(f"{cut}: ")
    nowhere = tmp_path / "no" / "out.safetensors"
    result = run_op("copy", {"x": random(8)}, "--output", nowhere, check=False)
    assert result.returncode != 0
    assert str(nowhere) in result.stderr
    assert not output.exists()
