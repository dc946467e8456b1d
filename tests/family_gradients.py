"""Random cases, problems to plan and finite differences for the gradients of docs/operators/gradients.md."""

import numpy as np
from case_files import blank, normal
from differences import Gradient
from family_rows import BF16, F16, F32, matrix_and_axis, maybe_strides, problem
from random_cases import chance, size

ACTIVATIONS = ["relu", "gelu", "gelu_tanh", "silu", "relu_squared"]
KINDS = ["reglu", "geglu", "swiglu", "swiglu_oai", "geglu_erf", "geglu_quick"]


def norm_backward(rng, dtype):
    heads = rng.choice([1, 1, 3])
    rows, columns = size(rng, 70), size(rng, rng.choice([100, 100, 3000]) // heads)
    shape = rows, heads * columns
    inputs = {"x": normal(*shape, dtype=dtype), "d_out": normal(*shape, dtype=rng.choice([dtype, "float16"]))}
    outputs = {"d_x": blank(*shape, dtype=dtype)}
    if chance(rng):
        inputs["gain"] = normal(columns, dtype=rng.choice([dtype, "float32"]))
    if chance(rng):
        inputs["d_sum"], outputs["d_residual"] = normal(*shape, dtype=dtype), blank(*shape, dtype="float16")
    outputs |= {name: blank(columns) for name in ("d_gain", "d_bias") if chance(rng)}
    strides = maybe_strides(rng, 2, x=shape, d_out=shape, d_x=shape)
    return inputs, outputs, {"heads": heads, "accumulate": rng.randint(0, 1), **strides}


def gather_backward(rng, dtype):
    rows, table_rows, columns = size(rng, 700), size(rng, rng.choice([5, 300])), size(rng, 70)
    ids = {**blank(rows, dtype="int32"), "dist": "randint", "min": -1, "max": table_rows}
    strides = maybe_strides(rng, 2, d_out=(rows, columns), d_table=(table_rows, columns))
    inputs = {"d_out": normal(rows, columns, dtype=dtype), "ids": ids}
    return inputs, {"d_table": blank(table_rows, columns)}, {"accumulate": rng.randint(0, 1), **strides}


def elementwise_shape(rng):
    return rng.randint(1, 3), rng.randint(1, 3), size(rng, 12), size(rng, 200)


def unary_backward(rng, dtype):
    shape = elementwise_shape(rng)
    inputs = {"x": {**normal(*shape, dtype=dtype), "scale": 3}, "d_out": normal(*shape, dtype=dtype)}
    attrs = {"activation": rng.choice(ACTIVATIONS), **maybe_strides(rng, 4, x=shape, d_out=shape, d_x=shape)}
    return inputs, {"d_x": blank(*shape, dtype=dtype)}, attrs


def glu_backward(rng, dtype):
    shape, with_gate = elementwise_shape(rng), chance(rng)
    x = shape if with_gate else (*shape[:3], 2 * shape[3])
    inputs = {"x": {**normal(*x, dtype=dtype), "scale": 4}, "d_out": normal(*shape, dtype=dtype)}
    outputs = {"d_x": blank(*x, dtype=dtype)}
    if with_gate:
        inputs["gate"], outputs["d_gate"] = normal(*shape, dtype=dtype), blank(*shape, dtype=dtype)
    attrs = {"kind": rng.choice(KINDS), "swapped": int(not with_gate and chance(rng))}
    return inputs, outputs, attrs | maybe_strides(rng, 4, x=x, d_out=shape, d_x=x)


def softmax_backward(rng, dtype):
    rows, columns, along = matrix_and_axis(rng)
    shape = rng.randint(1, 2), rng.randint(1, 3), rows, columns
    inputs = {"out": {**normal(*shape, dtype=dtype), "scale": 0.1}, "d_out": normal(*shape, dtype=dtype)}
    attrs = {"along": along, "scale": rng.choice([1, -0.3]), **maybe_strides(rng, 4, out=shape, d_x=shape)}
    return inputs, {"d_x": blank(*shape, dtype=rng.choice([dtype, "float32"]))}, attrs


GENERATORS = {
    "rms_norm_backward": norm_backward,
    "layer_norm_backward": norm_backward,
    **{f.__name__: f for f in (gather_backward, unary_backward, glu_backward, softmax_backward)},
}

EVERY_TENSOR = {f"with_{name}": 1 for name in ("gain", "d_sum", "d_residual", "d_gain", "d_bias")}
PROBLEMS = [
    *(problem("layer_norm_backward", F32, 65537, n, d_out_dtype=F16, **EVERY_TENSOR) for n in (3, 768)),
    problem("rms_norm_backward", BF16, 600, 50000, with_d_gain=1),
    problem("rms_norm_backward", F16, 8192, 64, heads=24),
    problem("gather_backward", F16, 8192, 768, table_rows=50257),
    problem("unary_backward", F16, 8192, 3072, activation=5),
    problem("glu_backward", BF16, 8192, 11008, kind=3),
    problem("softmax_backward", F16, 1024, 1024, heads=96),
]


def norm_gradient(op, name, parameters, **attrs):
    """The norm of x + residual, in a loss that also depends on that sum."""
    shape = 3, 5 * attrs.get("heads", 1)
    inputs = {"x": shape, "residual": shape, **dict.fromkeys(parameters, (5,))}

    def backward(tensors, reference):
        given = {"x": tensors["sum"], **{key: tensors[key] for key in ("d_out", "d_sum", "gain") if key in tensors}}
        return reference(f"{op}_backward", given, {f"d_{key}": inputs[key] for key in inputs}, attrs)

    outputs = {"out": shape, "sum": shape}
    return Gradient(op, inputs, outputs, list(inputs), attrs, list(outputs), backward=backward, name=name)


def glu_gradient(kind, name, inputs, **attrs):
    attrs |= {"limit": 0.8, "alpha": 1.3} if kind == "swiglu_oai" else {}
    return Gradient("glu", inputs, {"out": (3, 6)}, list(inputs), {"kind": kind, **attrs}, name=f"{kind} {name}")


def softmax_gradient(name, others, **attrs):
    shape = 2, 2, 3, 4
    return Gradient("softmax", {"x": shape, **others}, {"out": shape}, ["x"], attrs, given=["out"], name=name)


def cut_and_scale(tensors, reference):
    """A cast of the corner of d_out that x filled, which on the GPU is a view with the padded strides."""
    return {"d_x": reference("cast", {"x": tensors["d_out"][:, :3, :5]}, {"out": (2, 3, 5)}, {"scale": 0.25})["out"]}


IDS = np.array([[2, 0, 2], [-1, 9, 2]])
GRADIENTS = [
    norm_gradient("rms_norm", "plain", []),
    norm_gradient("rms_norm", "heads", ["gain"], heads=2, epsilon=0.1),
    norm_gradient("layer_norm", "plain", []),
    norm_gradient("layer_norm", "gain and bias", ["gain", "bias"], epsilon=0.1),
    Gradient("gather", {"table": (5, 3), "ids": IDS}, {"out": (2, 3, 3)}, ["table"], given=["ids"]),
    *(
        Gradient("unary", {"x": np.linspace(-6, 6, 24)}, {"out": (24,)}, ["x"], {"activation": name}, name=name)
        for name in ACTIVATIONS
    ),
    *(glu_gradient(kind, "with a gate", {"x": (3, 6), "gate": (3, 6)}) for kind in KINDS),
    glu_gradient("swiglu", "in halves", {"x": (3, 12)}),
    glu_gradient("swiglu_oai", "swapped", {"x": (3, 12)}, swapped=1),
    softmax_gradient("along rows", {}, along="rows", scale=-1.7),
    softmax_gradient("mask and sinks", {"mask": (1, 2, 3, 4), "sinks": (2,)}, scale=0.5),
    Gradient(
        "cast", {"x": (2, 3, 5)}, {"out": (2, 4, 8)}, ["x"], {"scale": 0.25, "padding": 4}, backward=cut_and_scale
    ),
]
