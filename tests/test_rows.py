"""Softmax, the norms and reduce: their standard names, their refusals, and the teams that only GPUs are given."""

from pathlib import Path

import pytest
from case_files import blank, case, normal, refusal, rows, write_cases

PUBLISHED = Path(__file__).resolve().parents[2] / "shared/cases/hf-kernels/ai.onnx.Softmax/bench.json"
X = {"x": normal(4, 6, 5, 8)}


def statuses(result):
    return {row["status"] for row in rows(result)}


@pytest.mark.parametrize("name", ["Softmax", "LayerNormalization", "RMSNormalization"])
def test_standard_names(wgflash, name):
    assert statuses(wgflash("check", f"ai.onnx.{name}", "--json")) == {"passed"}


@pytest.mark.skipif(not PUBLISHED.exists(), reason="the published cases are not beside this checkout")
@pytest.mark.full
def test_the_published_softmax_benchmarks_run(wgflash):
    names = "softmax-f32-4096x128-max-negative,online_stream_axis33_f16"
    timed = rows(wgflash("bench", PUBLISHED, "--json", "--filter", names))
    assert [row["file_gbps"] for row in timed] == pytest.approx([row["gbps"] for row in timed], rel=0.01)
    assert len(timed) == 2


@pytest.mark.parametrize(
    ("op", "knobs", "name"),
    [
        ("softmax", "threads=1024,team=1024", "same_bits_100_times"),
        ("softmax", "threads=256,team=32", "along_long_rows"),
        ("softmax", "neighbours=8", "ragged"),
        ("layer_norm", "turns=2", "gain_and_bias"),
        ("reduce", "threads=256,team=256", "first_of_many_maxima"),
    ],
)
def test_other_teams(wgflash, op, knobs, name):
    assert statuses(wgflash("check", op, "--json", "--set", knobs, "--filter", name)) == {"passed"}


@pytest.mark.parametrize("limit", [78200, 160000])  # between columns, and between matrices
def test_strips_in_pieces(wgflash, limit):
    options = "--variant", "strips", "--filter", "along_rows_that_fold", "--binding-limit", limit
    assert statuses(wgflash("check", "softmax", "--json", *options)) == {"passed"}


@pytest.mark.parametrize("mask_shape", [(2, 4), (4, 12)])
def test_pieces_keep_their_masks_slopes_and_sinks(wgflash, tmp_path, mask_shape):
    inputs = {"x": normal(4, 12, 5, 21), "mask": normal(*mask_shape, 5, 21), "sinks": normal(12)}
    path = write_cases(tmp_path, "softmax", case(inputs, {"out": blank(4, 12, 5, 21)}, attrs={"max_bias": 8}))
    assert statuses(wgflash("check", path, "--json", "--binding-limit", 3700)) == {"passed"}


@pytest.mark.parametrize(
    ("op", "wrong", "sentence"),
    [
        ("softmax", case(X, attrs={"max_bias": 8}), "max_bias is 8, but there is no mask"),
        ("softmax", case(X, attrs={"max_bias": -1}), "max_bias is -1, but must be from 0 to 60"),
        ("softmax", case(X, attrs={"max_bias": 124}), "max_bias is 124, but must be from 0 to 60"),
        ("softmax", case(X, attrs={"scale": 1e37}), "scale is 1e+37, but must be from -1e+18 to 1e+18"),
        ("softmax", case({**X, "mask": normal(3, 1, 5, 8)}), "mask_batch is 3, but must divide batch, 4"),
        ("softmax", case({**X, "mask": normal(4, 5, 8)}), "mask_heads is 4, but must divide heads, 6"),
        ("softmax", case({**X, "mask": normal(4, 8)}), "mask_rows is 4, but must be at least rows, 5"),
        ("softmax", case({**X, "mask": normal(5, 9)}), "mask has shape [5, 9]"),
        ("softmax", case({**X, "sinks": normal(4)}), "sinks has shape [4], but must be [6]"),
        ("rms_norm", case(X, attrs={"epsilon": -1}), "epsilon is -1, but must not be negative"),
        ("reduce", case({"x": normal(3, 0)}, attrs={"mode": "max"}), "columns is 0, but there is no max of nothing"),
        (
            "reduce",
            case(X, {"out": blank(4, 6, 5)}, attrs={"mode": "argmax"}),
            "out_dtype is f32, but argmax gives i32",
        ),
        ("ai.onnx.Softmax", case(X, attrs={"axis": -5}), "axis is -5, but must be a whole number from -4 to 3"),
        ("ai.onnx.LayerNormalization", case(X), "the input Scale is missing"),
        ("ai.onnx.RMSNormalization", case({**X, "scale": normal(7)}), "scale has shape [7]"),
    ],
)
def test_refusals(wgflash, tmp_path, op, wrong, sentence):
    assert sentence in refusal(wgflash("check", write_cases(tmp_path, op, wrong), check=False))


def test_a_scale_that_varies_by_row_is_skipped_with_the_reason(wgflash, tmp_path):
    path = write_cases(tmp_path, "ai.onnx.RMSNormalization", case({**X, "scale": normal(5, 8)}))
    (row,) = rows(wgflash("check", path, "--json", check=False))
    assert row["status"] == "skipped" and "only the normalized shape or one value" in row["message"]
