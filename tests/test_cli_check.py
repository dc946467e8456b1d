"""`wgflash check` and `wgflash bench`: finding cases, and what is reported of them."""

import json
from pathlib import Path

import pytest
from case_files import blank, case, copy_case, normal, rows, stated, write_cases

PUBLISHED = Path(__file__).resolve().parents[2] / "shared" / "cases" / "hf-kernels"
WRONG = case({"x": stated([[1, 2], [3, 4]])}, {"out": stated([[1, 2], [5, 6]])}, "wrong")
MATMUL = case({"a": normal(16, 32), "b": normal(32, 8)}, name="product")


def names(result):
    return [row["name"] for row in rows(result)]


def test_built_in_cases_are_found_from_any_folder(wgflash, tmp_path):
    lines = wgflash("check", "copy", "--filter", "f32", cwd=tmp_path).stdout.splitlines()
    assert [line.split() for line in lines[1:-1]] == [["passed", "copy", "f32", lines[1].split()[-1]]]
    assert lines[-1] == "1 passed, 0 failed, 0 skipped"


@pytest.mark.parametrize("command", ["check", "bench"])
def test_a_failure_names_the_first_wrong_element_and_the_rest_go_on(wgflash, tmp_path, command):
    result = wgflash(command, write_cases(tmp_path, "copy", WRONG, copy_case()), "--json", check=False)
    wrong, right = rows(result)
    assert (result.returncode, wrong["status"], right["status"]) == (1, "failed", "passed")
    assert wrong["message"] == "out[1, 0] is 3, but must be 5 to within 0 (2 wrong of 4 compared)"
    assert wrong.get("us") is None
    assert "1 of 2 cases failed" in result.stderr


def test_what_cannot_run_is_skipped_with_its_reason(wgflash, tmp_path):
    reasons = {
        "wgflash has no operator ai.onnx.Det": copy_case(wgflash={"op": "ai.onnx.Det"}),
        "x is of type complex64, which wgflash lacks": case({"x": normal(2, dtype="complex64")}),
        "flushes subnormals": copy_case(skipGpu={"reason": "flushes subnormals"}),
        f"it needs a maxBufferSize of {2**47}": copy_case(requires={"limits": {"maxBufferSize": 2**47}}),
        "matrix": {**MATMUL, "wgflash": {"op": "matmul", "variant": "matrix"}},
    }
    result = wgflash("check", write_cases(tmp_path, "copy", *reasons.values()), "--json", "--without", "matrix")
    for row, reason in zip(rows(result), reasons, strict=True):
        assert row["status"] == "skipped"
        assert reason in row["message"]
    assert "nothing was checked: every case was skipped" in result.stderr


def test_the_operator_comes_from_the_option_the_manifest_or_the_folder(wgflash, tmp_path):
    tree = tmp_path / "odd [name]"
    by_folder = write_cases(tree / "copy", None, copy_case("by_folder"))
    write_cases(tree / "package", None, copy_case("by_manifest"))
    (tree / "package" / "manifest.json").write_text('{"domain": "ai.onnx", "name": "Det"}')
    assert [(row["name"], row["op"]) for row in rows(wgflash("check", tree, "--json"))] == [
        ("by_folder", "copy"),
        ("by_manifest", "ai.onnx.Det"),
    ]
    assert rows(wgflash("check", "test.json", "--json", cwd=by_folder.parent))[0]["op"] == "copy"
    assert rows(wgflash("check", by_folder, "--op", "layer_norm", "--json"))[0]["op"] == "layer_norm"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(wgflash, tmp_path, encoding):
    x = {**blank(2), "data": {"kind": "values", "values": {"$ref": "#/fixtureArrays/pair"}}}
    path = write_cases(
        tmp_path, "copy", case({"x": x}, {"out": stated([1, 2])}, "café"), fixtureArrays={"pair": [1, 2]}
    )
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert [(row["name"], row["status"]) for row in rows(wgflash("check", path, "--json"))] == [("café", "passed")]


@pytest.mark.parametrize(
    ("options", "selected"),
    [
        (["--filter", "one"], ["one"]),
        (["--filter", "on"], ["one", "one_more"]),
        (["--filter", "more,tw"], ["one_more", "two"]),
        (["--preset", "smoke"], ["two"]),
        (["--suite", "headline"], ["one_more"]),
    ],
)
def test_selecting_cases(wgflash, tmp_path, options, selected):
    cases = copy_case("one"), copy_case("one_more", wgflash={"suite": "headline"}), copy_case("two", preset="smoke")
    assert names(wgflash("check", write_cases(tmp_path, "copy", *cases), "--json", *options)) == selected


def test_variants_are_all_run_or_forced_where_they_exist(wgflash, tmp_path, device_info):
    path = write_cases(tmp_path, "matmul", MATMUL, copy_case(wgflash={"op": "copy"}))
    operators = device_info["operators"]
    everything = rows(wgflash("check", path, "--all-variants", "--json"))
    assert [row["variant"] for row in everything] == [*operators["matmul"], *operators["copy"]]
    forced = rows(wgflash("check", path, "--variant", "tiled", "--explain", "--json"))
    assert [row["variant"] for row in forced] == ["tiled", *operators["copy"]]
    assert "tiled" in forced[0]["explanation"]
    assert [knob.split("=")[0] for knob in forced[0]["knobs"].split(",")] == list(operators["matmul"]["tiled"])


@pytest.mark.parametrize("options", [[], ["--without", "timestamps"]])
def test_bench_counts_the_work_and_the_files_own_metrics(wgflash, tmp_path, device_info, options):
    metrics = [
        {"type": "bandwidth", "value": "args.k * dtypeBytes(args.dtype) + numel(shapes.a)"},
        {"type": "gflops", "value": 1000},
    ]
    one = {**MATMUL, "vars": {"k": 100, "dtype": "bfloat16"}, "bench": {"metrics": metrics}}
    write_cases(tmp_path, "matmul", one, name="bench.json")
    report = json.loads(wgflash("bench", tmp_path, "--json", *options).stdout)
    (row,) = report["cases"]
    assert report["device"] == device_info["device"]
    assert row["clock"] == ("gpu" if "timestamps" in device_info["features"] and not options else "host")
    amounts = [row[key] * row["us"] * unit for key, unit in (("tflops", 1e6), ("gbps", 1e3))]
    assert amounts == pytest.approx([2 * 16 * 32 * 8, 4 * (16 * 32 + 32 * 8 + 16 * 8)], rel=1e-4)
    assert [row["file_tflops"] * row["us"] * 1e6, row["file_gbps"] * row["us"] * 1e3] == pytest.approx(
        [1000, 712], 1e-4
    )


def test_bench_counts_real_lengths_and_half_of_a_causal_square(wgflash, tmp_path):
    inputs = {"q": normal(20, 3, 2, 64, dtype="float16"), "seq_starts": stated([0, 4, 10], "int32")}
    (row,) = rows(
        wgflash("bench", write_cases(tmp_path, "attention", case(inputs, attrs={"mask": "causal"})), "--json")
    )
    assert row["tflops"] * row["us"] * 1e6 == pytest.approx(4 * (4**2 + 6**2) * 64 * 2 / 2, rel=1e-4)


def test_bench_tries_each_set_of_knobs_and_a_wrong_one_spoils_only_its_row(wgflash, tmp_path):
    path = write_cases(tmp_path, "matmul", MATMUL)
    result = wgflash("bench", path, "--set", "speed=11", "--set", "", check=False)
    heading, wrong, right = result.stdout.splitlines()[1:4]
    assert heading.split() == ["case", "variant", "us", "spread", "TFLOP/s", "GB/s"]
    assert "speed=11  FAILED:" in wrong
    assert float(right.split()[2].rstrip("*")) > 0


def test_bench_checks_outputs_that_are_strided_or_in_place(wgflash, tmp_path):
    extras = {"attrs": {"out_strides": [1, 100]}}, {"wgflash": {"places": {"out": {"at": "x", "shift": 64}}}}
    cases = [case({"x": normal(100, 8)}, {"out": blank(100, 8)}, **extra) for extra in extras]
    result = wgflash("bench", write_cases(tmp_path, "copy", *cases), "--json", "--set=threads=64", "--set=threads=128")
    assert [(row["set"], row["status"]) for row in rows(result)] == 2 * [
        ("threads=64", "passed"),
        ("threads=128", "passed"),
    ]


def test_every_built_in_bench_case_is_well_formed(wgflash, tmp_path):
    # Cases are validated before the device is opened, so getting as far as the missing runtime proves it.
    result = wgflash("bench", "--runtime", tmp_path / "none.so", check=False)
    assert "none.so" in result.stderr


@pytest.mark.heavy
@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="Hugging Face's case files are not beside this checkout")
@pytest.mark.parametrize(
    ("command", "file_name"), [("check", "test.json"), pytest.param("bench", "bench.json", marks=pytest.mark.full)]
)
def test_published_files_are_read_as_they_are(wgflash, command, file_name):
    cases = [one for path in sorted(PUBLISHED.glob(f"*/{file_name}")) for one in json.loads(path.read_text())["cases"]]
    assert names(wgflash(command, PUBLISHED, "--json")) == [one["name"] for one in cases]
