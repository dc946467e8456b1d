"""Every variant of every operator against the float64 reference, through `wgflash check`.

Compiling shaders is what takes the time. So `make test` runs each built-in case on one of its operator's variants, and
those that stand for a kind of fault on them all, with a few again on the barest device; `make test-all` runs every case
on every variant and set-up.
"""

import functools
import itertools
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from case_files import PACKED_MHA, rows, write_cases
from random_cases import random_case

ROOT = Path(__file__).resolve().parent.parent
FULL = pytest.mark.full

PROGRAM = Path(os.environ.get("WGFLASH_BUILD", ROOT / "build")) / "wgflash"
OPERATORS = json.loads(subprocess.run([PROGRAM, "info", "--json"], capture_output=True, check=True).stdout)["operators"]
# Variants for a few of their operator's cases, with words in the names of those.
SPECIALISTS = {
    ("softmax", "strips"): "along_",
    ("attention", "decode"): "decode_,stated_pages,one_query_4096_keys,row_with_no_visible_key,scale_before_f16_1",
}
VARIANTS = [(op, variant) for op in OPERATORS for variant in OPERATORS[op] if (op, variant) not in SPECIALISTS]

SETUPS = {
    "dawn": ["--runtime", "dawn"],
    "wgpu": ["--runtime", "wgpu"],
    "dawn, bare": ["--runtime", "dawn", "--without", "all", "--limits", "default", "--checks", "on"],
    "wgpu, bare": ["--runtime", "wgpu", "--without", "all", "--limits", "default", "--checks", "on"],
    "dawn, checked": ["--runtime", "dawn", "--limits", "default", "--checks", "on"],
    "dawn, no f16": ["--runtime", "dawn", "--without", "f16"],
    "dawn, no subgroups": ["--runtime", "dawn", "--without", "subgroups"],
}
MATRIX_SETUPS = ["dawn", "dawn, checked"]
FAULTS = ["ragged", "d40", "every_option", "odd_offsets", "adjacent_odd_sizes", "one_query_4096_keys", "in_place"]
# Words in the names of further cases that no variant is spared.
SHARED_FAULTS = ["d72", "lengths_1_and_4", "sums_in_f32", "before_f16", "no_visible_key", "over_65535", "100_times"]

# The only reasons for which a case may be skipped.
EXPECTED_SKIPS = ["it multiplies in f16", "it takes no gain or gate", "cannot be split", "needs a binding beyond"]


@pytest.fixture
def check(request, wgflash, device_info):
    """Runs `check`, requires that nothing fails, and returns how many cases passed. `skipped` gathers the others."""

    def check(operand, variant, setup, *options, skips=EXPECTED_SKIPS[:2], skipped=None):
        if variant == "matrix" or (setup.startswith("dawn") and device_info["runtime"] != "dawn"):
            request.getfixturevalue("needs_matrix")
        forced = ["--variant", variant] if variant else []
        results = rows(
            wgflash("check", operand, "--json", *forced, *SETUPS[setup], *options, check=False, timeout=3000)
        )
        for row in results:
            is_excused = row["status"] == "skipped" and any(reason in row["message"] for reason in skips)
            assert row["status"] == "passed" or is_excused, row
            assert row["variant"] == variant or not variant
            if is_excused and skipped is not None:
                skipped.append(row["name"])
        return sum(row["status"] == "passed" for row in results)

    return check


@functools.cache
def cases_of(op):
    return json.loads((ROOT / "src" / "ops" / op / "test.json").read_text())["cases"]


def case_names(op):
    return [case["name"] for case in cases_of(op)]


def kind_of(case):
    """Cases of one kind mostly share their shaders, so all but the first cost little."""
    tensors = {**case["inputs"], **case["outputs"]}
    layout = {name: (tensor["dtype"], tensor["shape"][-1:]) for name, tensor in tensors.items()}
    return json.dumps([layout, case.get("attrs"), case.get("wgflash", {}).get("places")], sort_keys=True)


def dealt_names(op, variant):
    """Deals the kinds of cases out to the operator's variants in turn. A kind with a fault in it goes to them all."""
    kinds = {}
    for case in cases_of(op):
        kinds.setdefault(kind_of(case), []).append(case)
    turns = itertools.cycle(name for owner, name in VARIANTS if owner == op)
    names = []
    for cases in kinds.values():
        is_fault = any(c["name"] in FAULTS or any(word in c["name"] for word in SHARED_FAULTS) for c in cases)
        if is_fault or variant == next(turns):
            names += [case["name"] for case in cases]
    return names


def only_if(is_quick, *values):
    """Parameters that `make test` takes only if `is_quick`."""
    return pytest.param(*values, marks=[] if is_quick else FULL)


def on_setups(*setups):
    return [
        (op, variant, setup)
        for op, variant in VARIANTS
        for setup in setups
        if variant != "matrix" or setup in MATRIX_SETUPS
    ]


@pytest.mark.parametrize(("op", "variant"), VARIANTS)
def test_dealt_cases(check, op, variant):
    """What the variant cannot take goes to the planner's choice."""
    names, skipped = dealt_names(op, variant), []
    assert check(op, variant, "dawn", "--filter", ",".join(names), skipped=skipped) >= max(1, len(names) // 2)
    if skipped:
        assert check(op, None, "dawn", "--filter", ",".join(skipped)) == len(skipped)


def check_on_setup(check, op, variant, setup, names):
    """The barest device may lack the memory for a variant's tiles. The planner's choice must then pass."""
    skips, skipped = EXPECTED_SKIPS[:2] + ["do not fit in workgroup memory"] * setup.endswith("bare"), []
    passed = check(op, variant, setup, "--filter", ",".join(names), skips=skips, skipped=skipped)
    if skipped and setup.endswith("bare"):
        assert check(op, None, setup, "--filter", ",".join(skipped)) == len(skipped)
    return passed


@FULL
@pytest.mark.parametrize("quarter", range(4))  # so that several workers can share an operator
@pytest.mark.parametrize(("op", "variant", "setup"), on_setups(*SETUPS))
def test_built_in_cases(check, op, variant, setup, quarter):
    names = case_names(op)
    names = names[quarter * len(names) // 4 : (quarter + 1) * len(names) // 4]
    assert check_on_setup(check, op, variant, setup, names) >= len(names) // 2


@pytest.mark.parametrize(
    ("op", "variant", "setup"),
    [
        *(only_if(row[1] != "tiled", *row) for row in on_setups("wgpu, bare")),
        *(only_if(row[:2] in [("softmax", "teams"), ("matmul", "tiled")], *row) for row in on_setups("wgpu")),
        *(only_if(row[:2] == ("attention", "tiled"), *row) for row in on_setups("dawn, bare")),
        *(only_if(op == "matmul", op, "matrix", "dawn, checked") for op in ("attention", "matmul")),
    ],
)
def test_faults_and_a_share_of_the_cases(check, op, variant, setup):
    share = case_names(op)[list(SETUPS).index(setup) :: 12]
    names = {name for name in case_names(op) if name in FAULTS or name in share}
    assert check_on_setup(check, op, variant, setup, names) >= 3


@pytest.mark.parametrize(
    "setup", ["dawn", "wgpu, bare", *(pytest.param(s, marks=FULL) for s in ("wgpu", "dawn, bare"))]
)
@pytest.mark.parametrize(("op", "variant"), SPECIALISTS)
def test_specialists(check, op, variant, setup):
    assert check(op, variant, setup, "--filter", SPECIALISTS[op, variant], skips=[]) >= 4


@pytest.mark.parametrize("variant", [only_if(name == "tiled", name) for name in ("matrix", "tiled", "plain")])
def test_packed_multi_head_attention(check, variant):
    assert check(PACKED_MHA, variant, "dawn") > 0


def random_file(folder, op, variant, seed, count):
    rng = random.Random(f"{op} {variant} {seed}")
    dtype = "float16" if variant == "matrix" else None
    return write_cases(folder, op, *(random_case(rng, op, f"seed {seed}, case {i}", dtype) for i in range(count)))


@pytest.mark.parametrize("seed", [only_if(seed == 0, seed) for seed in range(8)])
@pytest.mark.parametrize(("op", "variant"), [only_if(row[1] == "matrix" or row[0] == "pool", *row) for row in VARIANTS])
def test_random_cases(check, tmp_path, op, variant, seed):
    setups = MATRIX_SETUPS if variant == "matrix" else list(SETUPS)
    setup = random.Random(f"{op} {variant} {seed}").choice(setups)
    skips = ["do not fit in workgroup memory"] if op.startswith("attention") else []
    assert check(random_file(tmp_path, op, variant, seed, 4), variant, setup, skips=skips) >= 3


@pytest.mark.parametrize("seed", [only_if(seed == 0, seed) for seed in range(4)])
@pytest.mark.parametrize(("op", "variant"), [only_if(row[1] != "matrix", *row) for row in VARIANTS if row[0] != "pool"])
def test_random_cases_in_pieces(check, tmp_path, op, variant, seed):
    """A tiny limit on bindings cuts small problems along every axis."""
    path = random_file(tmp_path, op, variant, f"{seed} in pieces", 5 if op == "attention" else 3)
    limit = 32772 if op.startswith("attention") else 16388 if op == "layer_norm" else 4100
    assert check(path, variant, "dawn", "--binding-limit", limit, skips=EXPECTED_SKIPS) >= 1


@pytest.mark.parametrize(
    ("op", "variant", "knobs", "names"),
    [
        ("attention", "tiled", "splits=2", "maxima_grow,causal_more_queries"),
        ("matmul", "tiled", "parts=2", "several_tiles,ragged_linear"),
        pytest.param("attention", "matrix", "splits=1", "maxima_grow,causal_more_queries", marks=FULL),
        pytest.param("matmul", "matrix", "parts=1", "several_tiles,ragged_linear", marks=FULL),
    ],
)
def test_in_bounded_submissions(check, op, variant, knobs, names):
    assert check(op, variant, "dawn", "--submission-limit", 1, "--set", knobs, "--filter", names, skips=[]) == 2


@pytest.mark.heavy
@pytest.mark.parametrize("setup", ["dawn, bare", pytest.param("wgpu, bare", marks=FULL)])
def test_tensors_larger_than_a_default_binding(check, setup):
    assert check(ROOT / "tests" / "cases" / "larger_than_a_binding.json", None, setup, skips=[]) >= 6


# What GPUs are given and a software adapter is not, as far as its 8 x 8 x 8 fragments and subgroups of 8 allow.
@pytest.mark.parametrize(
    ("op", "variant", "knobs", "names"),
    [
        ("attention", "matrix", "band=16,partners=2,keys=16,bands=2", "maxima_grow,causal_more_queries"),
        pytest.param("attention", "matrix", "band=8,partners=2,keys=32", "maxima_grow,causal_more_queries", marks=FULL),
        ("attention", "tiled", "keys=8,buffers=1,team=8", "maxima_grow,causal_more_queries"),
        ("attention", "tiled", "keys=8,team=16,threads=256", "maxima_grow,causal_more_queries"),
        ("matmul", "matrix", "tile_m=64,subgroups_m=4,depth=32,teams=2", "several_tiles,ragged_linear"),
        ("matmul", "tiled", "threads_m=16,threads_n=16,depth=16", "several_tiles,ragged_linear"),
        ("matmul", "rows", "rows=4,threads=128,team=32", "few_rows_ragged,few_rows_ragged_linear"),
        ("project_kv", "rows", "share=8", "quantized_weights_into_float8,llama_step"),
        ("layer_norm", "teams", "threads=256,team=256", "gain_and_bias,long_rows"),
    ],
)
def test_other_knobs(check, op, variant, knobs, names):
    assert check(op, variant, "dawn", "--set", knobs, "--filter", names, skips=[]) == 2
