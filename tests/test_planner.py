"""The planner, for devices that are only described: every plan keeps to WebGPU's rules and the device's limits."""

import itertools
import math
import re
from pathlib import Path

import jinja2
import pytest
from devices import BF16, F16, F32, MINIMUM, PROFILES, assert_legal
from random_cases import families

SOURCES = Path(__file__).resolve().parent.parent / "src"
BROADCAST = -1


def with_fragment(m, n, k):
    return {**PROFILES["nvidia"], "fragments": [{"input": F16, "result": F32, "m": m, "n": n, "k": k}]}


# The profiles, and corners that none of them reaches.
DEVICES = {
    **PROFILES,
    "128 invocations": {**MINIMUM, "max_workgroup_size": 128},
    "matrices, default limits": {**PROFILES["nvidia"], "max_workgroup_bytes": 16384, "max_workgroup_size": 256},
    "16x8x16": with_fragment(16, 8, 16),
    "4x4x4": with_fragment(4, 4, 4),
    "naga": {**PROFILES["mali"], "min_subgroup_size": 4, "max_subgroup_size": 128, "implicit_subgroups": 1},
    "subgroups of 128": {**PROFILES["adreno"], "min_subgroup_size": 128},
}

HEAD_SIZES = [(1, 1), (32, 32), (40, 40), (64, 64), (72, 72), (80, 96), (128, 128), (192, 128), (256, 256), (7, 250)]
EVERY_OPTION = {"with_kv_starts": 1, "max_kv_tokens": 90, "with_qkv_bias": 1, "with_bias": 1, "with_lse": 1, "mask": 1}


def attention(head_dim=64, value_dim=0, **fields):
    dense = {} if "max_seqs" in fields else {"batch": 2}
    sizes = {"heads": 4, "kv_heads": 2, "queries": 100, "keys": 4096, "head_dim": head_dim, "value_dim": value_dim}
    return {"op": "attention", "desc": {"dtype": F16, **sizes, **dense, **fields}}


def matmul(m, n, k, **fields):
    return {"op": "matmul", "desc": {"dtype": F16, "m": m, "n": n, "k": k, **fields}}


PROBLEMS = [
    *(attention(*sizes) for sizes in HEAD_SIZES),
    attention(dtype=F32, queries=1),
    attention(max_seqs=3, max_tokens=70, **EVERY_OPTION),
    attention(with_bias=1, bias_strides=[BROADCAST, BROADCAST, 0, 0], keys=33),
    attention(keys=0),
    *(matmul(4096, 4096, 4096, transpose_a=a, transpose_b=b) for a in (0, 1) for b in (0, 1)),
    *(matmul(65, 65, 33, activation=n, with_bias=1, with_residual=1, with_live_rows=1) for n in range(6)),
    *(matmul(m, 1000, 4096, transpose_b=b) for m in (1, 7) for b in (0, 1)),
    *(matmul(3, 1000, 4096, transpose_b=1, **{option: 1}) for option in ("with_gain", "with_gate")),
    matmul(1, 1, 1, batch=65536, dtype=F32),
    matmul(3, 4096, 16385),
    matmul(2048, 32000, 4096),
    attention(max_seqs=32, max_tokens=999, heads=12, queries=512, keys=512, with_bias=1),
    *(
        {"op": "layer_norm", "desc": {"dtype": F16, "rows": 65537, "columns": n, "with_gain": 1, "with_residual": 1}}
        for n in (1, 384, 1001)
    ),
    {"op": "layer_norm", "desc": {"dtype": F32, "rows": 2, "columns": 50000, "with_sum": 1, "with_bias": 1}},
    {"op": "gather", "desc": {"dtype": F16, "out_dtype": F32, "table_rows": 16385, "rows": 9, "columns": 4096}},
    *(
        {"op": "pool", "desc": {"dtype": F16, "max_seqs": 3, "columns": 6, "max_tokens": 9, "mode": n, "normalize": 1}}
        for n in range(6)
    ),
    {"op": "copy", "desc": {"dtype": F16, "rows": 3, "columns": 2**27}},
    attention(dtype=BF16, head_dim=37),
    *(problem for family in families() for problem in getattr(family, "PROBLEMS", [])),
]
PREFETCH = {"prefetch": [{"bytes": 2**40, "offset": 252, "pages": 9, "page_bytes": 1000}, *[{"bytes": 4000}] * 31]}


@pytest.mark.parametrize("name", DEVICES)
def test_every_device_gets_a_legal_plan(plan, name):
    problems = [*PROBLEMS, PREFETCH]
    for problem, answer in zip(problems, plan(problems, DEVICES[name]), strict=True):
        assert answer["status"] == "ok", (problem, answer)
        assert answer["dispatches"]
        for dispatch in answer["dispatches"]:
            assert_legal(dispatch, DEVICES[name])


def test_jinja2_renders_every_shader_to_the_same_text(plan):
    answers = [
        answer for name in ("minimum", "nvidia", "intel-xe2", "naga") for answer in plan(PROBLEMS, DEVICES[name])
    ]
    answers += plan([attention(40, with_lse=1)], MINIMUM, variant="plain", places={"out": [0, 2], "lse": [0, 2**20]})
    answers += plan([attention()], MINIMUM, submission_limit=10**8) + plan([PREFETCH], MINIMUM)
    read = set()

    def load(name):
        read.add(name)
        return (SOURCES / name).read_text()

    # Imported templates keep the globals that they were first run with, so only compiled code is shared.
    class Compiled(jinja2.BytecodeCache):
        def __init__(self):
            self.code = {}

        def load_bytecode(self, bucket):
            bucket.code = self.code.get(bucket.key)

        def dump_bytecode(self, bucket):
            self.code[bucket.key] = bucket.code

    compiled = Compiled()
    for dispatch in {d["wgsl"]: d for answer in answers for d in answer["dispatches"]}.values():
        environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(load),
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
            bytecode_cache=compiled,
        )
        environment.globals.update(dispatch["values"])
        assert environment.get_template(dispatch["shader"]).render() == dispatch["wgsl"]
    assert read == {str(path.relative_to(SOURCES)) for path in SOURCES.rglob("*.jinja")}


@pytest.mark.parametrize("name", ["nvidia", "amd-rdna-3", "16x8x16", "intel-xe2"])
def test_the_matrix_units_take_any_head_size_in_the_shape_listed(plan, name):
    problems = [attention(*sizes, queries=4000, keys=4001) for sizes in HEAD_SIZES] + [matmul(4000, 1001, 333)]
    shape = next(fragment for fragment in DEVICES[name]["fragments"] if fragment["result"] == F32)
    for problem, answer in zip(problems, plan(problems, DEVICES[name]), strict=True):
        assert answer["variant"] == "matrix", (problem, answer["explanation"])
        wgsl = answer["dispatches"][0]["wgsl"]
        assert "subgroup_matrix_left<f16, {k}, {m}>".format(**shape) in wgsl
        assert "subgroup_matrix_right<f16, {n}, {k}>".format(**shape) in wgsl


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        ("minimum", {}, "no subgroup matrices"),
        ("apple", {}, "no f16 fragment with f32 sums"),
        ("4x4x4", {}, "no f16 fragment with f32 sums"),
        ("lavapipe", {}, "software adapter"),
        ("nvidia", {"dtype": F32}, "would round f32 data"),
        ("nvidia", {"dtype": BF16}, "lacks the range of bf16 data"),
    ],
)
def test_a_variant_that_is_passed_over_says_why(plan, name, fields, reason):
    for answer in plan([attention(**fields), matmul(99, 99, 99, **fields)], DEVICES[name]):
        assert answer["variant"] == "tiled"
        assert re.search(f"not matrix: .*{reason}", answer["explanation"])


def test_tensors_anywhere_in_one_buffer_are_bound_legally(plan):
    problem = attention(max_seqs=3, max_tokens=70, keys=50, **EVERY_OPTION)
    sizes = {"q": 35840, "k": 23040, "v": 23040, "out": 35840, "seq_starts": 16, "kv_starts": 16}
    sizes |= {"qkv_bias": 1024, "bias": 120000, "lse": 1120}
    for gap in (0, 4, 16, 260, 2**27):
        offsets = itertools.accumulate((size + gap for size in sizes.values()), initial=gap)
        (answer,) = plan([problem], MINIMUM, places={name: [0, at] for name, at in zip(sizes, offsets, strict=False)})
        assert answer["status"] == "ok", answer["error"]
        for dispatch in answer["dispatches"]:
            assert_legal(dispatch, MINIMUM)


def test_only_unsafe_overlaps_cost_a_copy(plan):
    norm = {"op": "layer_norm", "desc": {"dtype": F16, "rows": 8, "columns": 64}}
    for offset, dispatches in [(0, 1), (128, 2), (1024, 1)]:
        (answer,) = plan([norm], MINIMUM, places={"x": [0, 0], "out": [0, offset]})
        assert len(answer["dispatches"]) == dispatches


@pytest.mark.parametrize(("stride", "offset", "status"), [(16, 32, "ok"), (16, 28, "invalid"), (8, 4, "invalid")])
def test_outputs_may_interleave_but_not_overlap(plan, stride, offset, status):
    sizes = {"dtype": F32, "rows": 4, "columns": 8, "with_sum": 1, "out_strides": [stride], "sum_strides": [16]}
    (answer,) = plan([{"op": "layer_norm", "desc": sizes}], MINIMUM, places={"out": [0, 0], "sum": [0, offset]})
    assert answer["status"] == status


def test_adjacent_outputs_are_split_to_share_a_binding(plan):
    sizes = {"dtype": F32, "rows": 20001, "columns": 1000, "with_sum": 1}
    (answer,) = plan([{"op": "layer_norm", "desc": sizes}], MINIMUM, places={"out": [0, 0], "sum": [0, 80_004_000]})
    assert answer["status"] == "ok"
    for dispatch in answer["dispatches"]:
        assert_legal(dispatch, MINIMUM)


@pytest.mark.parametrize("layout", [0, 2])
def test_interleaved_outputs_may_nearly_fill_a_binding(plan, layout):
    """The gradients of a fused projection, as three views or as one packed tensor: 120 of 128 MiB."""
    desc = {"dtype": F16, "heads": 16, "head_dim": 64, "queries": 20000, "keys": 20000, "layout": layout}
    strides = {} if layout else {f"d_{x}_strides": [0, 3072, 0, 0] for x in "qkv"}
    places = {} if layout else {f"d_{x}": [0, 2048 * i] for i, x in enumerate("qkv")}
    (answer,) = plan([{"op": "attention_backward", "desc": desc | strides}], MINIMUM, places=places)
    assert answer["status"] == "ok", answer["error"]


def test_knobs_that_cannot_stage_q_are_refused(plan):
    (answer,) = plan([attention()], DEVICES["lavapipe"], variant="matrix", knobs="bands=1,partners=1,keys=64")
    assert "cannot stage whole rows of Q" in answer["error"]


@pytest.mark.parametrize("limit", [2**27, 2**27 + 4])
@pytest.mark.parametrize("offset", [0, 2, 4, 260])
def test_a_large_tensor_is_split_only_when_it_must_be(plan, limit, offset):
    device = {**MINIMUM, "max_binding_bytes": limit}
    (answer,) = plan([matmul(3, 16384, 4096, transpose_b=1)], device, places={"b": [0, offset]})
    assert len(answer["dispatches"]) == (1 if offset % 256 + 2**27 <= limit else 2)
    for dispatch in answer["dispatches"]:
        assert_legal(dispatch, device)


def test_a_tensor_that_cannot_be_split_is_refused_with_the_limit(plan):
    for answer in plan([attention(keys=2**20), attention(max_seqs=2, max_tokens=2**20)], MINIMUM):
        assert answer["status"] == "unsupported"
        assert re.fullmatch(
            r"attention: \w spans \d+ bytes, .*maxStorageBufferBindingSize of 134217728", answer["error"]
        )


def test_a_folded_grid_wastes_less_than_a_column(plan):
    for count in (65535, 65536, 131071, 10**6):
        (answer,) = plan([matmul(1, 1, 1, batch=count)], MINIMUM)
        grid = answer["dispatches"][0]["grid"]
        assert count <= math.prod(grid) < count + grid[1]


def test_lengths_and_strides_do_not_change_the_shader(plan):
    problems = [attention(queries=1, keys=keys, mask=keys % 3, k_strides=[0, 128 + 8 * keys]) for keys in range(1, 513)]
    assert len({answer["dispatches"][0]["wgsl"] for answer in plan(problems, DEVICES["nvidia"])}) == 1


@pytest.mark.parametrize("name", ["minimum", "nvidia"])
@pytest.mark.parametrize(
    ("problem", "operations"),
    [
        (attention(256, batch=1, heads=24, kv_heads=4, queries=2048, keys=53248, mask=1), 4 * 2048 * 53248 * 24 * 256),
        (attention(128, batch=1, heads=64, queries=64, keys=2**17), 4 * 64 * 2**17 * 64 * 128),
        (matmul(8192, 8192, 8192), 2 * 8192**3),
    ],
)
def test_a_long_call_is_cut_into_dispatches_within_the_limit(plan, name, problem, operations):
    limit = 5 * 10**10
    (whole,), (cut,) = (plan([problem], DEVICES[name], submission_limit=most) for most in (0, limit))
    assert not any("first_group" in dispatch["wgsl"] for dispatch in whole["dispatches"])
    assert operations <= sum(dispatch["operations"] for dispatch in cut["dispatches"]) <= 1.1 * operations
    slices = iter(cut["dispatches"])
    for launch in whole["dispatches"]:
        done = 0
        while done < launch["workgroups"]:
            dispatch = next(slices)
            assert_legal(dispatch, DEVICES[name])
            assert dispatch["operations"] <= limit
            assert (dispatch["range"][0], dispatch["workgroups"]) == (done, launch["workgroups"])
            done = dispatch["range"][1]
        assert done == launch["workgroups"]
    assert next(slices, None) is None


def test_a_limit_changes_nothing_within_it_and_stops_at_one_workgroup(plan):
    whole, within, least = (plan([matmul(300, 300, 64)], MINIMUM, submission_limit=most)[0] for most in (0, 10**9, 1))
    for key in ("wgsl", "grid"):
        assert [d[key] for d in within["dispatches"]] == [d[key] for d in whole["dispatches"]]
    assert [dispatch["grid"] for dispatch in least["dispatches"]] == [[1, 1]] * whole["dispatches"][0]["workgroups"]
