"""Builds small case files for the tests of check and bench."""

import json

import numpy as np

PACKED_MHA = "com.microsoft.PackedMultiHeadAttention"


def blank(*shape, dtype="float32"):
    return {"dtype": dtype, "shape": list(shape)}


def normal(*shape, dtype="float32"):
    return {**blank(*shape, dtype=dtype), "dist": "normal"}


def stated(values, dtype="float32"):
    array = np.array(values, dtype=object)
    return {**blank(*array.shape, dtype=dtype), "data": {"kind": "values", "values": list(array.flat)}}


def case(inputs, outputs=None, name="c", **rest):
    return {"name": name, "inputs": inputs, "outputs": outputs or {}, **rest}


def copy_case(name="c", **rest):
    return case({"x": normal(2, 8)}, {"out": blank(2, 8)}, name, **rest)


def write_cases(folder, op, *cases, name="test.json", **rest):
    """Writes a file that states its operator, unless that is None."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    path.write_text(json.dumps({**({"wgflash": {"op": op}} if op else {}), "cases": cases, **rest}))
    return path


def rows(result):
    return json.loads(result.stdout)["cases"]


def refusal(result):
    """The one sentence of a run that was refused as bad input."""
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    return line.removeprefix("wgflash: ")
