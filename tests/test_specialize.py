"""Shaders with their sizes compiled in give the same results."""

import pytest
from case_files import rows

# Among them are sizes of 0, which a shader divides by; offsets; and sums whose order a hidden zero must keep.
SAMPLE = {
    "matmul": "stated_gain,with_gain",
    "project_kv": "stated_projection_and_rotation,no_width",
    "rope": "odd_offsets,products_beyond_f32",
}


@pytest.mark.parametrize("op", SAMPLE)
def test_a_sample_of_cases(wgflash, op):
    results = rows(wgflash("check", op, "--filter", SAMPLE[op], "--specialize", "--repeats", 2, "--json"))
    assert [row["status"] for row in results] == ["passed"] * 2


@pytest.mark.full
@pytest.mark.heavy
@pytest.mark.parametrize("op", ["gather", "layer_norm", "rms_norm", "project_kv", "quantize", "sample", "softmax"])
def test_every_case(wgflash, op):
    statuses = {row["status"] for row in rows(wgflash("check", op, "--specialize", "--json", timeout=7200))}
    assert statuses - {"skipped"} == {"passed"}
