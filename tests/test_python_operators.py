"""Each operator's smallest built-in case gives the same bits from Python as from `wgflash run`."""

import inspect
import json
import math
import pickle
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import wgflash as wg
from tensor_files import read_tensors

OPS = Path(__file__).resolve().parent.parent / "src" / "ops"
NAMES = sorted(path.parent.name for path in OPS.glob("*/shapes.c"))
PLAIN_TYPES = {"float32", "float16", "int32", "uint8", "int8"}


def values_of(tensor, fixtures):
    """Random values are not the program's own, but are of the kind that the case asks for."""
    data = tensor.get("data") or {**tensor, "kind": tensor["dist"]}
    count, random = math.prod(tensor["shape"]), np.random.default_rng(0)
    if data["kind"] in ("values", "cycle", "constant"):
        listed = data.get("values", [data.get("value")])
        listed = fixtures[listed["$ref"].rpartition("/")[2]] if isinstance(listed, dict) else listed
        values = np.resize([float(value) for value in listed], count)
    elif data["kind"] == "randint":
        values = random.integers(data["min"], data["max"], count, endpoint=True)
    elif data["kind"] == "shuffle":
        values = random.permutation(count)
    elif data["kind"] == "linspace":
        values = np.linspace(data["start"], data["end"], count)
    else:
        values = random.normal(data.get("offset", 0), abs(data.get("scale", 1)), count)
    return values.astype(tensor["dtype"]).reshape(tensor["shape"])


def smallest_case(name):
    file = json.loads((OPS / name / "test.json").read_text())
    parameters = inspect.signature(getattr(wg, name)).parameters

    def cost(case):
        tensors = [*case["inputs"].values(), *case["outputs"].values()]
        sizes = [math.prod(tensor["shape"]) for tensor in tensors]
        is_plain = all(tensor["dtype"] in PLAIN_TYPES for tensor in tensors) and "wgflash" not in case
        return not is_plain or not case.get("attrs", {}).keys() <= parameters.keys(), min(sizes) == 0, sum(sizes)

    case = min(file["cases"], key=cost)
    inputs = {key: values_of(tensor, file.get("fixtureArrays")) for key, tensor in case["inputs"].items()}
    options, outputs = dict(case.get("attrs", {})), case["outputs"]
    options |= {f"with_{key}": 1 for key in outputs if f"with_{key}" in parameters}
    options |= {
        f"{key}_dtype": tensor["dtype"].replace("float", "f").replace("uint", "u").replace("int", "i")
        for key, tensor in outputs.items()
        if f"{key}_dtype" in parameters
    }
    return inputs, options, outputs


def soil_the_pool(outputs):
    """Whatever buffers the next call is lent have held something else."""
    sizes = [math.prod(tensor["shape"]) * np.dtype(tensor["dtype"]).itemsize for tensor in outputs.values()]
    return len([wg.Tensor(np.full(size, 0x7B, np.uint8)) for size in sizes for _ in range(24)])


@pytest.mark.heavy
@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("append_kv", "project_kv", "gather_backward")])
def test_an_operator_gives_what_the_program_gives(wgflash, tmp_path, name):
    inputs, options, outputs = smallest_case(name)
    safetensors.numpy.save_file(inputs, tmp_path / "in")
    words = [f"{key}={json.dumps(value)}".replace('"', "") for key, value in options.items()]
    wgflash("run", name, "--input", tmp_path / "in", "--output", tmp_path / "out", *words)
    wanted = {key: (tuple(shape), data) for key, (_, shape, data) in read_tensors(tmp_path / "out").items()}

    soil_the_pool(outputs)
    result = getattr(wg, name)(**inputs, **options)
    got = result._asdict() if len(wanted) > 1 else {next(iter(wanted)): result}
    assert {key: (array.shape, array.tobytes()) for key, array in got.items()} == wanted


def test_an_output_that_sizes_the_problem_is_given_and_the_rest_of_it_is_kept():
    new = np.arange(16, dtype=np.float32).reshape(1, 2, 1, 8)
    k, v = np.full((2, 1, 4, 1, 8), 7, np.float32)
    result = wg.append_kv(new, -new, kv_lengths=[3], k=k, v=v)
    assert result.k is k and result.v is v
    assert (k[:, 1:3] == new).all() and (v[:, 1:3] == -new).all() and (k[:, ::3] == 7).all()


def test_a_projection_goes_to_the_cache_that_is_given():
    x, weights = np.float32([[[1, 2]]]), np.arange(16, dtype=np.float32).reshape(8, 2)
    k, v = np.zeros((2, 1, 2, 1, 2), np.float32)
    q = wg.project_kv(x, weights, kv_lengths=[2], k=k, v=v).q_out
    assert q.shape == (1, 1, 2, 2) and not k[:, 0].any()
    assert [*q.flat, *k[:, 1].flat, *v[:, 1].flat] == list(weights @ x[0, 0])


def test_an_output_that_is_added_to_starts_from_what_is_given_or_from_zeros():
    rows, table = np.ones((3, 8), np.float32), np.full((4, 8), 10, np.float32)
    for accumulate in (True, False):
        soil_the_pool({"d_table": {"shape": table.shape, "dtype": "float32"}})
        assert wg.gather_backward(rows, [2, 0, 2], table_rows=4, accumulate=accumulate)[:, 0].tolist() == [1, 0, 2, 0]
    assert wg.gather_backward(rows, [2, 0, 2], d_table=table, accumulate=True)[:, 0].tolist() == [11, 10, 12, 10]


def test_rows_that_are_left_alone_are_zeros_however_the_buffer_was_used():
    table, ids = wg.Tensor(np.ones((2, 8), np.float32)), wg.Tensor([0, 1, 1])
    for live in (3, 1, 2, 0):
        assert wg.gather(table, ids, wg.Tensor([live])).numpy()[:, 0].tolist() == [1] * live + [0] * (3 - live)


def test_several_outputs_are_a_named_tuple_that_can_be_pickled():
    x = np.arange(16, dtype=np.float32).reshape(2, 8)
    result = pickle.loads(pickle.dumps(wg.rms_norm(x, residual=x, with_sum=True)))
    assert result._fields == ("out", "sum") and (result.sum == 2 * x).all()
    np.testing.assert_allclose(result[0], x / np.sqrt((x**2).mean(1, keepdims=True)), rtol=1e-5)


def test_every_operator_has_a_signature_and_a_docstring_from_its_header():
    assert set(NAMES) <= set(wg.__all__)
    assert all(len(getattr(wg, name).__doc__.partition("Args:")[0]) > 20 for name in NAMES)
    parameters = inspect.signature(wg.softmax).parameters
    assert list(parameters)[:4] == ["x", "mask", "sinks", "out"] and "reserved" not in parameters
    assert parameters["scale"].kind is inspect.Parameter.KEYWORD_ONLY
    assert "sinks: f32 [heads]" in wg.softmax.__doc__ and "max_bias: ALiBi" in wg.softmax.__doc__
    assert "activation: one of 'none', 'relu'" in wg.matmul.__doc__


def test_mypy_sees_the_types_of_the_operators(run, build_dir, tmp_path):
    (tmp_path / "user.py").write_text(
        "import wgflash\n"
        "x = wgflash.Tensor([1.0])\n"
        "y: wgflash.Tensor = wgflash.softmax(wgflash.matmul(x, x, activation='gelu'))\n"
        "z: int = wgflash.matmul(x, x)\n"
        "wgflash.unary(x, activation='glue')\n"
    )
    options = ["--strict", "--ignore-missing-imports", "--cache-dir", build_dir / "mypy"]
    report = run(sys.executable, "-m", "mypy", *options, "user.py", cwd=tmp_path, check=False).stdout
    assert [line.split(":")[:2] for line in report.splitlines() if "error:" in line] == [
        ["user.py", "4"],
        ["user.py", "5"],
    ]


# ---- Kinds of arrays

X = np.arange(48, dtype=np.float32).reshape(6, 8)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "x",
    [
        X.T,
        X[::-1, 1::2],
        np.broadcast_to(X[0], (3, 8)),
        read_only(X),
        X[:0],
        X[:, :0],
        X[1, 1],
        X.astype(">f4"),
        [[1.5]],
        2.5,
    ],
)
def test_any_layout_of_an_array_is_taken(x):
    result = wg.scale(x, scale=2)
    assert type(result) is np.ndarray and result.flags.writeable
    np.testing.assert_array_equal(result, np.asarray(x, np.float32) * 2, strict=True)


def test_an_output_is_written_in_place_whatever_its_layout():
    whole = np.zeros((8, 12), np.float32)
    view = whole[:, ::2].T
    assert wg.scale(X, scale=2, out=view) is view
    assert (view == 2 * X).all() and not whole[:, 1::2].any()
    assert (wg.scale(view, scale=2, out=view) == 4 * X).all()


@pytest.mark.parametrize("name", sorted(set(wg._dtypes.LONG_NAMES.values())))
def test_every_type_comes_back_from_the_device_unchanged(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    array = np.array([[1, -2, 0.5], [3, 1, -1], [0, 2, 1]]).astype(np.float32).astype(np.int8).astype(dtype).T
    tensor = wg.Tensor(array)
    assert tensor.dtype == dtype and tensor.numpy().tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float8_e4m3fn])
def test_small_types_are_packed_as_the_kernels_expect(dtype):
    values = np.array([[3, 0, 1], [2, 1, 3], [0, 2, -7 if dtype is ml_dtypes.int4 else 1]], np.float32)
    assert (wg.dequantize(values.astype(dtype), np.float32(0.5)) == values / 2).all()
    if dtype is ml_dtypes.int4:
        assert wg.quantize(values, np.float32(1), out_dtype=dtype).tobytes() == values.astype(dtype).tobytes()


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16), "bfloat16", "bf16"])
def test_a_type_may_be_named_in_any_way(dtype):
    np.testing.assert_array_equal(wg.cast(X, out_dtype=dtype), X.astype(ml_dtypes.bfloat16), strict=True)


def test_wide_integers_and_bools_are_narrowed():
    for dtype in (np.int64, np.uint32, np.uint64):
        assert (wg.gather(X, np.array([5, 0], dtype)) == X[[5, 0]]).all()
    assert wg.Tensor([True, False]).numpy().tolist() == [1, 0]
    assert wg.sample(X, out=np.zeros(6, np.int64)).tolist() == [7] * 6


def test_an_option_that_changes_is_read_at_each_call():
    scale, x = np.array(2.0), wg.Tensor(X)
    assert wg.scale(x, scale=scale).numpy()[0, 1] == 2
    scale += 1
    assert wg.scale(x, scale=scale).numpy()[0, 1] == 3


QKV = np.zeros((4, 1, 8), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wg.softmax(X.astype(np.float64)), TypeError, "softmax: x is float64.*convert it to float32"),
        (lambda: wg.softmax(X.astype(np.complex64)), TypeError, "x is complex64, but must be one of float32"),
        (lambda: wg.softmax([1, 2]), ValueError, "softmax: x is i32, but must be one of f32, f16, bf16"),
        (lambda: wg.softmax(X, X > 0), ValueError, "softmax: mask is u8, but must be one of f32, f16, bf16"),
        (lambda: wg.softmax("text"), TypeError, "x must be an array or a tensor of numbers"),
        (lambda: wg.softmax([[1.0], [1.0, 2.0]]), ValueError, "x is not an array"),
        (lambda: wg.softmax(None), ValueError, "the input x is missing"),
        (lambda: wg.softmax(X, scael=2), TypeError, "scael"),
        (lambda: wg.softmax(X, scale="2"), TypeError, "scale must be a number, not str"),
        (lambda: wg.softmax(X, scale=[2]), TypeError, "scale must be a number, not list"),
        (lambda: wg.softmax(X, scale=math.nan), ValueError, "must be a finite number"),
        (lambda: wg.softmax(X, rows=-1), ValueError, "must be a whole number"),
        (lambda: wg.softmax(X, out=X[:2].copy()), ValueError, r"out has shape \[2, 8\], but must be \[6, 8\]"),
        (lambda: wg.softmax(X, out=read_only(X)), ValueError, "out is an output, but the array is read-only"),
        (lambda: wg.softmax(X, out=X.tolist()), TypeError, "out is an output, so it must be an array"),
        (lambda: wg.softmax(np.zeros((1,) * 9, np.float32)), ValueError, "x has 9 axes"),
        (lambda: wg.softmax(np.broadcast_to(X[0, 0], (2**33,))), ValueError, "no size may pass"),
        (lambda: wg.softmax(np.broadcast_to(X[0, 0], (2**20, 2**20))), MemoryError, "largest buffer"),
        (lambda: wg.unary(X, activation="glue"), ValueError, "must be one of .*gelu"),
        (lambda: wg.unary(X, activation=abs), TypeError, "must be one of .*gelu"),
        (lambda: wg.cast(X, out_dtype=float), TypeError, "out_dtype is float64"),
        (lambda: wg.matmul(X, X), ValueError, r"matmul: b has shape \[6, 8\]"),
        (lambda: wg.gather(X, np.array([2**31])), ValueError, "ids holds 2147483648, which does not fit"),
        (lambda: wg.attention(QKV, QKV, QKV, seq_starts=[0, 9]), ValueError, "seq_starts"),
    ],
)
def test_a_bad_argument_gets_its_sentence(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_repeated_call_tells_the_two_zeros_apart():
    ones = np.ones((2, 8), np.float32)
    assert [wg.binary(ones, kind="div", scalar=zero)[0, 0] for zero in (0.0, -0.0, 0)] == [np.inf, -np.inf, np.inf]
