"""The elementwise operators beyond their built-in cases: standard names, refusals, pieces and permutations."""

import itertools
import math

import numpy as np
import pytest
from case_files import blank, case, normal, refusal, rows, stated, write_cases


def statuses(wgflash, *arguments):
    return [(row["status"], row["message"]) for row in rows(wgflash("check", *arguments, "--json", check=False))]


def test_standard_names(wgflash):
    names = [f"ai.onnx.{name}" for name in ("Add", "Sub", "Mul", "Div", "Gelu")]
    assert [status for status, _ in statuses(wgflash, *names)] == ["passed"] * 6


def test_every_permutation_of_four_axes(wgflash, tmp_path):
    whole = np.empty((17, 2, 19, 3), np.float16)
    cases = []
    for order in itertools.permutations(range(4)):
        view = whole.transpose(order)
        strides = [stride // view.itemsize for stride in view.strides]
        x, attrs = normal(*view.shape, dtype="float16"), {"x_outer_strides": strides[:2], "x_strides": strides[2:]}
        cases.append(case({"x": x}, name=str(order), attrs=attrs))
    results = statuses(wgflash, write_cases(tmp_path, "copy", *cases))
    assert [status for status, _ in results] == ["passed"] * math.factorial(4)


@pytest.mark.parametrize(
    ("op", "one"),
    [
        ("cast", case({"x": normal(2, 70, 101)}, {"out": blank(2, 72, 104)}, attrs={"padding": 4})),
        ("cast", case({"x": normal(4, 3001)}, {"out": blank(4, 3004)}, attrs={"padding": 4})),
        ("cast", case({"x": normal(1, 4001)}, {"out": blank(64, 4032)}, attrs={"padding": 64})),
        ("cast", case({"x": normal(2, 30, 5)}, {"out": blank(2, 100, 100)}, attrs={"padding": 100})),
        ("copy", case({"x": normal(3, 9001, dtype="float8e5m2")}, attrs={"out_strides": [9003, 0]})),
        ("copy", case({"x": normal(70, 131)}, attrs={"x_strides": [1, 70]})),
    ],
)
def test_padding_and_transposing_in_pieces(wgflash, tmp_path, op, one):
    ((status, _),) = statuses(wgflash, write_cases(tmp_path, op, one), "--binding-limit", 8196)
    assert status == "passed"


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        ("ai.onnx.Add", {"A": stated([1], "int32"), "B": stated([1], "int32")}, "A is i32"),
        ("ai.onnx.Mul", {"A": normal(2, 1, 2, 1, 2), "B": normal(2, 1, 2, 1)}, "takes more than 4 axes"),
    ],
)
def test_what_we_lack_is_skipped(wgflash, tmp_path, op, inputs, reason):
    ((status, message),) = statuses(wgflash, write_cases(tmp_path, op, case(inputs)))
    assert status == "skipped" and reason in message


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "sentence"),
    [
        ("binary", {"a": normal(2, 3), "b": normal(2)}, {}, "b has shape [2], which does not broadcast with a's"),
        ("binary", {"a": normal(2)}, {}, "the input b is missing"),
        ("binary", {"a": normal(2), "b": normal(2)}, {"scalar": 1}, "b is given, but these options have no use"),
        ("binary", {"a": normal(2), "b": normal(2)}, {"kind": "xor"}, 'kind is "xor", but must be one of add, sub'),
        ("unary", {"x": normal(2)}, {}, "unary: activation is 0, but must be one of 1 (relu)"),
        ("scale", {"x": normal(2)}, {"bias": 1}, "the option scale is missing"),
        ("glu", {"x": normal(2, 3)}, {}, "x has shape [2, 3], but must be [..., 2 * columns]"),
        ("glu", {"x": normal(2), "gate": normal(2)}, {"swapped": 1}, "swapped is 1, but must be 0 with a gate"),
        ("glu", {"x": normal(2)}, {"alpha": 2}, "alpha is 2, but must be 0 for reglu"),
        ("glu", {"x": normal(2)}, {"kind": "swiglu_oai", "limit": -1}, "limit is -1, but must not be negative"),
        ("glu", {"x": normal(2)}, {"kind": "swiglu_oai", "alpha": 0}, "alpha is 0, but a desc takes 0 for the default"),
        ("cast", {"x": normal(3)}, {"scale": 0}, "scale is 0, but a desc takes 0 for the default, 1:"),
        ("softmax", {"x": normal(3)}, {"scale": 1e-60}, "but a desc takes 0 for the default, 1:"),
        ("rms_norm", {"x": normal(3)}, {"epsilon": 0}, "epsilon is 0, but a desc takes 0 for the default, 1e-05:"),
        ("cast", {"x": normal(3)}, {"padding": 4}, "must be [..., rows, columns] to be padded"),
        ("copy", {"x": stated([1, 2], "int4")}, {}, "dtype is i4, but must have 8 bits or more"),
        ("ai.onnx.Add", {"A": normal(2), "B": normal(2, dtype="float16")}, {}, "B is f16, but must be f32"),
        ("ai.onnx.Add", {"A": normal(2), "B": normal(2)}, {"axis": 1}, 'there is no option "axis"'),
        ("ai.onnx.Gelu", {"X": normal(2)}, {"approximate": "erf"}, "must be one of none, tanh"),
    ],
)
def test_refusals(wgflash, tmp_path, op, inputs, attrs, sentence):
    path = write_cases(tmp_path, op, case(inputs, attrs=attrs))
    assert sentence in refusal(wgflash("check", path, check=False))
