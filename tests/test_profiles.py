"""The files in tuning/: every built-in case is planned for each, with no GPU, and the shaders are valid WGSL."""

import json
import re
from pathlib import Path

import pytest
from devices import DTYPES, FEATURES, PROFILES, assert_legal

SOURCES = Path(__file__).resolve().parent.parent / "src"
NO_RUNTIME = {"WGFLASH_RUNTIME": "/nowhere/libwebgpu.so"}
TOO_LARGE = r"this device's max(Buffer|StorageBufferBinding)Size"


@pytest.fixture(scope="module")
def planned(plan):
    """For a profile's name, each file of cases with its answer."""
    paths = sorted([*SOURCES.rglob("test.json"), *SOURCES.rglob("bench.json")])
    requests = [
        {"op": path.parent.name, "cases": json.loads(path.read_text()), "guarded": int(path.stem == "test")}
        for path in paths
    ]
    answers = {}

    def planned(name):
        if name not in answers:
            answers[name] = list(zip(paths, plan(requests, name), strict=True))
        return answers[name]

    return planned


@pytest.mark.heavy
@pytest.mark.parametrize("name", PROFILES)
def test_every_case_is_planned_within_the_limits(planned, name):
    """Only a benchmark may be refused, and only for its size."""
    for path, answer in planned(name):
        assert answer["status"] == "ok", answer["error"]
        for case, reason in answer["refusals"].items():
            assert path.stem == "bench" and re.search(TOO_LARGE, reason), (path, case, reason)
        assert answer["dispatches"] or answer["refusals"]
        for wgsl, dispatches in answer["dispatches"].items():
            for dispatch in dispatches:
                assert_legal({**dispatch, "wgsl": wgsl}, PROFILES[name])


@pytest.mark.heavy
def test_every_distinct_shader_is_valid(planned, driver, needs_matrix):
    modules = sorted({wgsl for name in PROFILES for _, answer in planned(name) for wgsl in answer["dispatches"]})
    rejected = json.loads(driver("validate", input=json.dumps([*modules, "fn broken() -> u32 {}"])).stdout)
    assert rejected == [len(modules)], modules[rejected[0]]


@pytest.mark.parametrize("name", PROFILES)
def test_info_describes_a_profile_with_no_runtime(wgflash, name):
    result = wgflash("info", "--profile", name, "--json", env=NO_RUNTIME)
    info, device = json.loads(result.stdout), PROFILES[name]
    assert result.stderr == ""  # which would tell of a stale row
    assert info["profile"] == name and sorted(info["profiles"]) == sorted(PROFILES)
    assert sum(1 << FEATURES.index(feature) for feature in info["features"]) == device["features"]
    assert info["limits"] == {limit: device[limit] for limit in info["limits"]}
    assert [DTYPES[f["result"]] * f["m"] for f in info["fragments"]] == [
        f["result"] * f["m"] for f in device["fragments"]
    ]


def test_the_device_options_apply_to_a_profile(wgflash):
    options = ["--profile", "nvidia-hopper", "--without", "f16", "--limits", "default", "--checks", "on"]
    info = json.loads(wgflash("info", "--json", *options).stdout)
    assert (info["features"], info["fragments"]) == (["subgroups", "immediates", "timestamps"], [])
    assert info["checks"] and info["limits"] == {limit: PROFILES["minimum"][limit] for limit in info["limits"]}


@pytest.mark.parametrize(("name", "variant"), [("amd-rdna-4", "matrix"), ("apple", "tiled")])
def test_bench_only_plans_for_a_profile(wgflash, name, variant):
    options = ["--filter", "matmul,embed_one", "--profile", name, "--explain", "--json"]
    report = json.loads(wgflash("bench", *options, env=NO_RUNTIME).stdout)
    assert (report["planned"], report["skipped"]) == (1, 1)
    case = report["cases"][0]
    assert (case["status"], case["variant"]) == ("planned", variant) and "not rows" in case["explanation"]


def test_check_plans_every_variant_for_a_profile(wgflash):
    options = ["--filter", "one_tile", "--all-variants", "--profile", "mali"]
    lines = wgflash("check", "matmul", *options, env=NO_RUNTIME).stdout.splitlines()
    assert "no subgroup matrices" in lines[2] and lines[-1] == "2 planned, 0 failed, 1 skipped"


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["info", "--profile", "voodoo"], 'there is no profile "voodoo", only adreno, '),
        (["tune", "matmul", "--profile", "mali"], "--profile"),
    ],
)
def test_a_profile_that_cannot_serve_is_refused(wgflash, arguments, sentence):
    result = wgflash(*arguments, check=False)
    assert result.returncode == 2 and sentence in result.stderr
