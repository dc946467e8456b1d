"""The built-in cases of every standard name, and the calls that ONNX's MatMul and Attention cannot take."""

from pathlib import Path

import pytest
from case_files import blank, case, normal, refusal, rows, stated, write_cases

STANDARD = Path(__file__).resolve().parent.parent / "src" / "lab" / "standard"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in STANDARD.glob("ai.onnx.*/test.json")))
def test_built_in_cases(wgflash, name):
    assert {row["status"] for row in rows(wgflash("check", name, "--json"))} == {"passed"}


@pytest.mark.parametrize(
    ("a", "b", "sentence"),
    [((2, 3), (4, 2), "A has 3 columns, but B has 4 rows"), ((2, 1, 3), (3, 3, 1), "do not broadcast")],
)
def test_matmul_refuses_shapes_that_do_not_match(wgflash, tmp_path, a, b, sentence):
    path = write_cases(tmp_path, "ai.onnx.MatMul", case({"A": normal(*a), "B": normal(*b)}))
    assert sentence in refusal(wgflash("check", path, check=False))


def test_matmul_skips_what_needs_three_batch_axes(wgflash, tmp_path):
    path = write_cases(tmp_path, "ai.onnx.MatMul", case({"A": normal(2, 1, 2, 1, 3), "B": normal(2, 2, 3, 1)}))
    (row,) = rows(wgflash("check", path, "--json"))
    assert row["status"] == "skipped" and "needs 3 batch axes" in row["message"]


def test_matmul_skips_integers(wgflash, tmp_path):
    ones = stated([[1]], "int32")
    (row,) = rows(wgflash("check", write_cases(tmp_path, "ai.onnx.MatMul", case({"A": ones, "B": ones})), "--json"))
    assert row["status"] == "skipped" and "i32" in row["message"]


def test_a_row_too_long_for_the_reference_is_refused_at_once(wgflash, tmp_path):
    factors = {"A": normal(1, 0, dtype="float16"), "B": normal(0, 2**30, dtype="float16")}
    assert "only 4 GiB" in refusal(
        wgflash("check", write_cases(tmp_path, "ai.onnx.MatMul", case(factors)), check=False)
    )


QKV = {name: normal(1, 2, 3, 8) for name in "QKV"}
PAST = {"past_key": normal(1, 2, 4, 8), "past_value": normal(1, 2, 4, 8)}


@pytest.mark.parametrize(
    ("inputs", "attrs", "sentence"),
    [
        ({"Q": normal(1, 3, 16)}, {}, "q_num_heads and kv_num_heads are needed"),
        ({"past_key": PAST["past_key"]}, {}, "the input past_value is missing"),
        ({**PAST, "nonpad_kv_seqlen": stated([2], "int64")}, {}, "exclude each other"),
        ({"attn_mask": normal(3, 2), "nonpad_kv_seqlen": stated([3], "int64")}, {}, "must be from 0 to 2"),
        ({"attn_mask": normal(3, 4)}, {}, "attn_mask has shape [3, 4]"),
        ({"Q": normal(1, 3, 3, 8)}, {}, "kv_heads is 2, which does not divide heads, 3"),
        ({}, {"left_window_size": -2}, "left_window_size is -2"),
    ],
)
def test_attention_refuses_what_onnx_forbids(wgflash, tmp_path, inputs, attrs, sentence):
    path = write_cases(tmp_path, "ai.onnx.Attention", case(QKV | inputs, attrs=attrs))
    assert sentence in refusal(wgflash("check", path, check=False))


def test_attention_skips_the_scores(wgflash, tmp_path):
    path = write_cases(tmp_path, "ai.onnx.Attention", case(QKV, {"qk_matmul_output": blank(1, 2, 3, 3)}))
    (row,) = rows(wgflash("check", path, "--json"))
    assert row["status"] == "skipped" and "never stores its scores" in row["message"]
