"""Checks the C references of gradients against central differences of the C forward references, all in float64.

To add a row, list a Gradient in the GRADIENTS of a family_*.py; test_gradients.py runs them all.

    Gradient("layer_norm", {"x": (3, 5), "gain": (5,)}, {"out": (3, 5)}, of=["x", "gain"], attrs={"epsilon": 0.1})

The loss is the sum of out * d_out for a random d_out, and every element of each input in `of` is nudged in turn, so
keep tensors to a few hundred elements. By default the gradients come from the operator `<op>_backward`, which gets the
same attributes, the forward inputs and d_out, and gives d_x and so on. If it takes other tensors, name them:

    Gradient("attention", inputs, {"out": ..., "lse": ...}, of=["q", "k", "v"], given=["q", "k", "v", "out", "lse"])

If they come another way, `backward` computes them. It gets every tensor by name, and a function that runs a reference:

    def backward(tensors, reference):
        inputs = {"a": tensors["d_out"], "b": tensors["b"]}
        return {"d_a": reference("matmul", inputs, {"out": tensors["a"].shape}, {"transpose_b": 1})["out"]}
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from case_files import blank, case, write_cases

# The error of a central difference is about STEP^2 from the curve, and 1e-16 / STEP from rounding.
STEP, TOLERANCE = 1e-5, 1e-7


@dataclass
class Gradient:
    op: str
    inputs: dict  # by name: a shape, for normal values; an array, of floats or integers; or a tensor of a case file
    outputs: dict  # by name: a shape, of floats; or a tensor of a case file
    of: Sequence[str]  # the inputs whose gradients are checked
    attrs: dict = field(default_factory=dict)
    through: Sequence[str] = ("out",)  # the outputs that the loss depends on
    given: Sequence[str] | None = None  # the forward tensors that the backward operator takes. None: the inputs
    backward: Callable | None = None
    name: str = ""  # tells rows of one operator apart


def as_input(values):
    if isinstance(values, dict):
        return values
    listed = [value if np.isfinite(value) else json.dumps(value) for value in values.ravel().tolist()]
    dtype = "float32" if values.dtype.kind == "f" else "int32"
    return {**blank(*values.shape, dtype=dtype), "data": {"kind": "values", "values": listed}}


class References:
    """Runs the C references, without rounding what goes in or comes out."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def each(self, op, sets_of_inputs, outputs, attrs):
        outputs = {name: out if isinstance(out, dict) else blank(*out) for name, out in outputs.items()}
        cases = [
            case({name: as_input(values) for name, values in inputs.items()}, outputs, f"c{i}", attrs=attrs)
            for i, inputs in enumerate(sets_of_inputs)
        ]
        lines = self.driver("reference", write_cases(self.folder, op, *cases)).stdout.splitlines()
        return [
            {name: np.array(found[name], dtype=np.float64).reshape(out["shape"]) for name, out in outputs.items()}
            for found in map(json.loads, lines)
        ]

    def __call__(self, op, inputs, outputs, attrs=None):
        return self.each(op, [inputs], outputs, attrs or {})[0]


def by_reference(row, tensors, reference):
    if row.backward:
        return row.backward(tensors, reference)
    names = [*(row.inputs if row.given is None else row.given), *(f"d_{name}" for name in row.through)]
    outputs = {f"d_{name}": tensors[name].shape for name in row.of}
    return reference(f"{row.op}_backward", {name: tensors[name] for name in names}, outputs, row.attrs)


def by_differences(row, tensors, name, reference):
    inputs, x = {key: tensors[key] for key in row.inputs}, tensors[name]
    nudges = STEP * np.eye(x.size).reshape(x.size, *x.shape)
    nudged = [{**inputs, name: x + sign * nudge} for nudge in nudges for sign in (1, -1)]
    results = reference.each(row.op, nudged, row.outputs, row.attrs)
    losses = np.array([sum(np.sum(found[out] * tensors[f"d_{out}"]) for out in row.through) for found in results])
    return ((losses[0::2] - losses[1::2]) / (2 * STEP)).reshape(x.shape)


def check_gradient(row, reference):
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal(size=x) if isinstance(x, tuple) else x for name, x in row.inputs.items()}
    tensors |= reference(row.op, tensors, row.outputs, row.attrs)
    tensors |= {f"d_{name}": rng.normal(size=tensors[name].shape) for name in row.through}
    gradients = by_reference(row, tensors, reference)
    for name in row.of:
        want = by_differences(row, tensors, name, reference)
        assert np.abs(want).max() > 1000 * TOLERANCE, f"d_{name} is too small to show anything"
        np.testing.assert_allclose(
            gradients[f"d_{name}"], want, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=False, err_msg=f"d_{name}"
        )
