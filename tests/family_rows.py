"""Random cases and problems to plan for softmax, rms_norm and reduce."""

from case_files import blank, normal
from family_core import maybe_live_rows
from random_cases import chance, padded_strides, size

F32, F16, BF16 = 1, 2, 3


def maybe_strides(rng, rank, **shapes):
    return {f"{name}_strides": padded_strides(rng, shape, rank) for name, shape in shapes.items() if chance(rng, 0.25)}


def matrix_and_axis(rng):
    along = rng.choice(["columns", "columns", "rows"])
    return (
        size(rng, 30 if along == "columns" else 300),
        size(rng, rng.choice([40, 40, 2500]) if along == "columns" else 24),
        along,
    )


def softmax(rng, dtype):
    rows, columns, along = matrix_and_axis(rng)
    batch, heads = rng.choice([1, 2, 4]), rng.choice([1, 3, 4, 6])
    shape = batch, heads, rows, columns
    inputs = {"x": {**normal(*shape, dtype=dtype), "scale": rng.choice([1, 5, 100])}}
    attrs = {"along": along, "scale": rng.choice([1, 0.125, -1.7]), **maybe_strides(rng, 4, x=shape, out=shape)}
    if chance(rng):
        repeated = (rng.choice([n for n in range(1, total + 1) if total % n == 0]) for total in (batch, heads))
        inputs["mask"] = normal(*repeated, rows + rng.choice([0, 3]), columns, dtype=rng.choice(["float16", "float32"]))
        attrs["max_bias"] = rng.choice([0, 8])
    if chance(rng):
        inputs["sinks"] = normal(heads)
    return inputs, {"out": blank(*shape, dtype=dtype)}, attrs


def rms_norm(rng, dtype):
    rows, columns = shape = size(rng, 70), size(rng, rng.choice([100, 100, 3000]))
    inputs = {"x": normal(*shape, dtype=dtype), **maybe_live_rows(rng, rows)}
    outputs = {"out": blank(*shape, dtype=rng.choice([dtype, "float32"]))}
    if chance(rng):
        inputs["gain"] = normal(columns, dtype=rng.choice([dtype, "float32"]))
    if chance(rng):
        inputs["residual"], outputs["sum"] = normal(*shape, dtype=dtype), blank(*shape, dtype=dtype)
    return inputs, outputs, maybe_strides(rng, 2, x=shape, out=shape)


def reduce(rng, dtype):
    rows, columns, along = matrix_and_axis(rng)
    batch, mode = rng.randint(1, 5), rng.choice(["sum", "mean", "max", "argmax"])
    x, out = (batch, rows, columns), (batch, rows if along == "columns" else columns)
    attrs = {"along": along, "mode": mode, **maybe_strides(rng, 3, x=x), **maybe_strides(rng, 2, out=out)}
    return {"x": normal(*x, dtype=dtype)}, {"out": blank(*out, dtype="int32" if mode == "argmax" else dtype)}, attrs


GENERATORS = {f.__name__: f for f in (softmax, rms_norm, reduce)}


def problem(op, dtype, rows, columns, **fields):
    return {"op": op, "desc": {"dtype": dtype, "rows": rows, "columns": columns, **fields}}


PROBLEMS = [
    *(problem("softmax", F32, 64, n, heads=6, with_mask=1, with_sinks=1, max_bias=8) for n in (21, 32768, 262144)),
    *(problem("softmax", F16, rows, 130, heads=256, along=1) for rows in (2047, 2048)),
    problem("softmax", F32, 4096, 50257),
    problem("rms_norm", F32, 131072, 21),
    problem("rms_norm", BF16, 65537, 4096, with_gain=1, with_residual=1, with_sum=1),
    problem("layer_norm", F32, 9, 4001, with_mean=1, with_inv_std_dev=1),
    *(problem("reduce", F16, 3000, 50257 if mode == 3 else 100, mode=mode, along=int(mode == 1)) for mode in range(4)),
]
