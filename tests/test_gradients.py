"""Gradients: their references against finite differences (differences.py says how to add one), and their refusals,
pieces and teams."""

from dataclasses import replace

import pytest
from case_files import blank, case, normal, refusal, rows, write_cases
from differences import References, check_gradient
from random_cases import families

GRADIENTS = [row for family in families() for row in getattr(family, "GRADIENTS", [])]


@pytest.fixture
def reference(driver, tmp_path):
    return References(driver, tmp_path)


@pytest.mark.parametrize("row", GRADIENTS, ids=lambda row: f"{row.op} {row.name}".strip())
def test_against_differences(reference, row):
    check_gradient(row, reference)


def test_a_gradient_wrong_in_its_sixth_digit_fails(reference):
    row = next(row for row in GRADIENTS if row.op == "rope")

    def slightly_wrong(*args):
        return {name: values * (1 + 1e-6) for name, values in row.backward(*args).items()}

    with pytest.raises(AssertionError, match="d_x"):
        check_gradient(replace(row, backward=slightly_wrong), reference)


@pytest.mark.parametrize(
    ("op", "name", "option", "value"),
    [
        # What GPUs are given, and rows too long to hold in teams that share a workgroup.
        ("layer_norm_backward", "mixed_types_in_a_stream", "--set", "threads=256,team=64"),
        ("rms_norm_backward", "long_rows", "--set", "team=16"),
        ("gather_backward", "few_distinct", "--set", "threads=256"),
        # Each piece adds to the sums of those before it.
        ("layer_norm_backward", "ragged", "--binding-limit", 2052),
        ("rms_norm_backward", "heads_in_a_fused_projection", "--binding-limit", 8196),
        ("gather_backward", "mostly_distinct", "--binding-limit", 8196),
        ("gather_backward", "few_distinct", "--submission-limit", 1),
    ],
)
def test_other_plans(wgflash, op, name, option, value):
    assert {row["status"] for row in rows(wgflash("check", op, "--json", "--filter", name, option, value))} == {
        "passed"
    }


PAIR = {"x": normal(4, 6), "d_out": normal(4, 6)}
LOOK_UP = {"d_out": normal(4, 6), "ids": {**blank(4, dtype="int32"), "dist": "constant", "value": 0}}


@pytest.mark.parametrize(
    ("op", "wrong", "sentence"),
    [
        ("rms_norm", case(PAIR, attrs={"epsilon": -1}), "epsilon is -1, but must not be negative"),
        ("rms_norm", case(PAIR, attrs={"heads": 4}), "x has shape [4, 6], but must be [..., heads * columns]"),
        ("rms_norm", case({"x": normal(4, 6)}), "the input d_out is missing"),
        ("layer_norm", case(PAIR, {"d_gain": blank(6, dtype="float16")}), "d_gain is f16, but must be f32"),
        ("gather", case(LOOK_UP), "table_rows is 0, so there is nothing for 4 ids to name"),
        ("unary", case({**PAIR, "d_out": normal(6, 4)}), "d_out has shape [6, 4], but must be [4, 6]"),
        ("glu", case(PAIR), "d_out has shape [4, 6], but must be [4, 3]"),
        ("glu", case({**PAIR, "gate": normal(4, 6)}, attrs={"limit": 2}), "limit is 2, but must be 0 for reglu"),
    ],
)
def test_refusals(wgflash, tmp_path, op, wrong, sentence):
    assert sentence in refusal(wgflash("check", write_cases(tmp_path, f"{op}_backward", wrong), check=False))
