"""The verifier notices each kind of fault, and the references agree with values worked out apart from them.

The `verify` driver plays the kernel, so none of this needs a device.
"""

import json
from pathlib import Path

import pytest
from case_files import blank, case, copy_case, normal, stated, write_cases

SRC = Path(__file__).resolve().parent.parent / "src"
F16 = {"dtype": "float16"}


@pytest.fixture
def verdict(driver, tmp_path):
    return lambda op, one, *fault: driver("verify", write_cases(tmp_path, op, one), *fault).stdout.strip()


@pytest.mark.parametrize("path", sorted(SRC.rglob("test.json")), ids=lambda path: path.parent.name)
def test_references_give_the_stated_values(driver, tmp_path, path):
    file = json.loads(path.read_text())
    cases = [one for one in file.pop("cases") if any("data" in output for output in one["outputs"].values())]
    assert cases
    lines = driver("verify", write_cases(tmp_path, path.parent.name, *cases, **file)).stdout.splitlines()
    assert lines == ["passed"] * len(cases)


@pytest.mark.parametrize(
    ("fault", "sentence"),
    [
        ((), "passed"),
        (("poke", "out", -1), "guard byte 1 before out was overwritten"),
        (("poke", "out", 80), "guard byte 1 after out was overwritten"),
        (("poke", "out", 1000), "guard byte 921 after out was overwritten"),
        (("poke", "x", 5), "byte 5 of x was overwritten, but it is an input"),
        (("poke", "out", 36), "byte 36 of out was overwritten, but it is in a gap between the elements"),
        (("omit", "out", 11), "out[1, 3] was not written"),
        (("poke", "out", 48), "out[1, 0] is "),
    ],
)
@pytest.mark.parametrize("buffers", ["separate", "shared"])
def test_stray_and_missing_writes_are_named(verdict, buffers, fault, sentence):
    one = copy_case(attrs={"out_strides": [12, 0]}, wgflash={"buffers": buffers})
    assert verdict("copy", one, *fault).startswith(sentence)


def test_adjacent_tensors_touch(verdict):
    assert verdict("copy", copy_case(wgflash={"buffers": "adjacent"}), "poke", "out", -1).startswith("byte 63 of x")


def test_a_place_is_a_byte_offset_or_follows_an_input(verdict):
    one = copy_case(wgflash={"places": {"x": 4, "out": {"at": "x", "shift": 8}}})
    assert verdict("copy", one) == "passed"
    assert verdict("copy", one, "poke", "out", -3).startswith("byte 5 of x")


def test_a_row_that_is_not_live_must_be_left_alone(verdict):
    one = case({"x": normal(2, 8), "live_rows": stated([1], "int32")}, {"out": blank(2, 8)})
    assert verdict("layer_norm", one) == "passed"
    assert "out[1, 2] was set to nan, but must be left alone" in verdict("layer_norm", one, "poke", "out", 40)


def test_poison_does_not_pass_for_an_expected_nan(verdict):
    one = case({"x": stated(["NaN", 1])}, {"out": blank(2)})
    assert verdict("copy", one) == "passed"
    assert verdict("copy", one, "omit", "out", 0).startswith("out[0] was not written")


def test_an_unexpected_nan_fails_under_any_tolerance(verdict):
    one = case({"x": stated(["NaN"])}, {"out": stated([1])}, tolerance=1e30)
    assert verdict("copy", one).startswith("out[0] is nan, but must be 1")


@pytest.mark.parametrize(
    ("op", "inputs", "ulps"),
    [
        ("copy", {"x": normal(4, 64, **F16)}, 1),
        ("layer_norm", {"x": normal(4, 384, **F16)}, 2),
        ("layer_norm", {"x": normal(4, 384)}, 64),
        ("matmul", {"a": normal(4, 512, **F16), "b": normal(512, 64, **F16)}, 2),
        ("matmul", {"a": normal(4, 512), "b": normal(512, 64)}, 256),
        ("attention", {name: normal(1, 64, 1, 64, **F16) for name in "qkv"}, 4),
        ("attention", {name: normal(1, 64, 1, 64) for name in "qkv"}, 256),
        ("pool", {"x": normal(64, 64, **F16), "seq_starts": stated([0, 64], "int32")}, 2),
    ],
)
def test_default_tolerances_are_tight(verdict, op, inputs, ulps):
    assert verdict(op, case(inputs)) == "passed"
    assert "to within" in verdict(op, case(inputs), "nudge", "out", ulps)


@pytest.mark.parametrize(
    ("on_case", "on_output", "passes"),
    [
        ({"tolerance": 0.5}, {}, True),
        ({"tolerance": 0.4}, {}, False),
        ({"tolerance": 0.25, "relTolerance": 0.1}, {}, True),
        ({"tolerance": 0.5}, {"tolerance": 0.4}, False),
        ({"tolerance": 0}, {"relTolerance": 0.2}, True),
    ],
)
def test_stated_tolerances(verdict, on_case, on_output, passes):
    one = case({"x": stated([2])}, {"out": {**stated([2.5]), **on_output}}, **on_case)
    assert (verdict("copy", one) == "passed") == passes


@pytest.mark.parametrize(
    ("recipe", "values"),
    [
        ({"data": {"kind": "constant", "value": "-Infinity"}}, ["-Infinity"] * 3),
        ({"data": {"kind": "cycle", "values": [4, 5]}}, [4, 5, 4]),
        ({"data": {"kind": "linspace", "start": 1, "end": 2}}, [1, 1.5, 2]),
        (
            {"data": {"kind": "fillFloat32", "sinStep": 1, "cosStep": 2, "scale": 2, "offset": 1}},
            [2, 2.266795133, 2.164951233],
        ),
        ({"dist": "constant", "value": 7}, [7, 7, 7]),
        ({"dist": "randint", "min": -3, "max": -3}, [-3, -3, -3]),
        ({"dist": "normal", "scale": 0, "offset": 2}, [2, 2, 2]),
        ({"dist": "empty"}, [0, 0, 0]),
    ],
)
def test_kinds_of_data(verdict, recipe, values):
    assert verdict("copy", case({"x": {**blank(3), **recipe}}, {"out": stated(values)})) == "passed"


def test_normal_data_has_mean_0_and_variance_1(verdict):
    x = {**normal(1, 40000), "seed": 5}
    ones = {**blank(1, 40000), "dist": "constant", "value": 1}
    for b, expected in ((ones, 0), (x, 40000)):
        one = case({"a": x, "b": b}, {"out": stated([[expected]])}, attrs={"transpose_b": 1}, tolerance=1000)
        assert verdict("matmul", one) == "passed"
