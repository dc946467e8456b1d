"""append_kv and merge_attention, together with the operators that they serve."""

import json

import pytest
from family_append_kv import PAGED, ROTARY, SIZES
from test_planner import MINIMUM


@pytest.mark.parametrize("q_out", [[0, 0], [4, 0]], ids=["in place", "apart"])
def test_a_fused_projection_is_appended_in_one_dispatch(driver, q_out):
    strides = {f"{x}_strides": [0, 48 * 128] for x in ("q", "q_out", "new_k", "new_v")}
    places = {"q": [0, 0], "new_k": [0, 32 * 256], "new_v": [0, 40 * 256], "q_out": q_out}
    places |= {"cos": [1, 0], "sin": [1, 2**20], "seq_starts": [2, 0], "kv_lengths": [2, 64], "page_table": [2, 128]}
    request = {"op": "append_kv", "desc": {**SIZES, **PAGED, **ROTARY, **strides}, "device": MINIMUM, "places": places}
    (answer,) = json.loads(driver("plan", input=json.dumps([request])).stdout)
    (dispatch,) = answer["dispatches"]
    assert all(f"// ---- {x}: f16, by runs" in dispatch["wgsl"] for x in ("new_k", "new_v", "k", "v", "q", "q_out"))
