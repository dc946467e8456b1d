"""`wgflash export`: what a package holds, how it is written, and that plain JavaScript can run it."""

import base64
import hashlib
import itertools
import json
import os
import re
import shutil
from pathlib import Path

import jinja2
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
DEPS = Path(os.environ.get("WGFLASH_DEPS", ROOT / ".deps")).resolve()
LAVAPIPE = DEPS / "runtimes" / "lavapipe_icd.json"
VERSION_1 = ROOT / "tests" / "packages" / "version_1"
PACKED = "com.microsoft.PackedMultiHeadAttention"
CASE_FOLDERS = [path.parent for top in ("ops", "lab/standard") for path in (ROOT / "src" / top).glob("*/test.json")]
OPERATORS = sorted(folder.name for folder in CASE_FOLDERS)
SCALE = ["scale", "x=f32:2x3:1,2,3,-4,5,0.25", "scale=3"]


def load(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def render(package, shader):
    """Renders a shader of a manifest or a plan, as docs/packages.md says to."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(package),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        bytecode_cache=jinja2.FileSystemBytecodeCache(package.parent),
    )
    environment.globals.update(shader["values"])
    return environment.get_template(shader["template"]).render()


@pytest.fixture
def export(wgflash, tmp_path):
    """export(*words) gives a new package's folder. No runtime could be loaded for it."""
    numbers = itertools.count()

    def export(*words, **options):
        folder = tmp_path / f"package {next(numbers)}"
        wgflash("export", *words, "--output", folder, env={"WGFLASH_RUNTIME": "/no/runtime"}, **options)
        return folder

    return export


# ---- What a package holds


@pytest.mark.heavy
def test_every_operator_has_a_whole_package_and_no_template_to_spare(wgflash, export):
    exported = set()
    for op in OPERATORS:
        package = export(op)
        wgflash("verify", package)
        variants = load(package / "metadata.json")["webgpu"]["variants"]
        entries = load(package / "manifest.json")["variants"]
        assert variants == {name: entry["templates"] for name, entry in entries.items()}
        for entry in entries.values():
            assert {shader["template"] for shader in entry["example"]["shaders"]} <= set(entry["templates"])
        present = {path.name for path in package.glob("*.wgsl.jinja")}
        needed = list({name for names in variants.values() for name in names})
        for name in needed:
            for start in re.findall(r'"([\w-]+\.wgsl\.jinja|\w+-(?=" ~))', (package / name).read_text()):
                included = {other for other in present if other.startswith(start)}
                assert included, f"{op}: {name} lacks {start}"
                needed += included - set(needed)
        assert set(needed) == present, op
        others = {"LICENSE", "README.md", "bench.json", "manifest.json", "metadata.json", "test.json"}
        assert set(contents(package)) == present | others
        exported |= present
    sources = (ROOT / "src").rglob("*.wgsl.jinja")
    of_no_operator = {"prefetch.wgsl.jinja"}
    assert exported | of_no_operator == {"-".join(path.relative_to(ROOT / "src").parts[1:]) for path in sources}


@pytest.mark.full
@pytest.mark.heavy
@pytest.mark.parametrize("op", OPERATORS)
def test_every_variant_renders_from_its_values(export, op):
    package = export(op)
    for variant in load(package / "manifest.json")["variants"].values():
        for shader in variant["example"]["shaders"]:
            assert "@compute" in render(package, shader)


def test_metadata_is_laid_out_as_hugging_faces(export):
    package = export("ai.onnx.Softmax")
    metadata = load(package / "metadata.json")
    source = metadata.pop("provenance")["kernel"]
    assert re.fullmatch("[0-9a-f]{40,64}|unknown", source["sha"])
    assert isinstance(source["dirty"], bool)
    assert set(metadata.pop("digest")["files"]) == set(contents(package)) - {"metadata.json"}
    assert metadata == {
        "name": "ai.onnx.Softmax",
        "id": f"_ai_onnx_softmax_webgpu_{source['sha'][:7]}",
        "version": 1,
        "license": "Apache-2.0",
        "backend": {"type": "webgpu"},
        "webgpu": {"variants": {"strips": ["softmax-strips.wgsl.jinja"], "teams": ["softmax-teams.wgsl.jinja"]}},
    }
    assert (package / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
    assert (package / "test.json").read_bytes() == (ROOT / "src/lab/standard/ai.onnx.Softmax/test.json").read_bytes()


@pytest.mark.heavy
def test_packed_attention_lists_every_combination_and_each_is_what_its_name_says(export):
    package = export(PACKED)
    variants = load(package / "manifest.json")["variants"]
    combinations = list(
        itertools.product([True, False], [True, False], [True, False], ["decode", "matrix", "tiled", "plain"])
    )
    assert len(variants) == len(combinations) == 32
    for packed, bias, attention_bias, algorithm in combinations:
        entry = variants[
            ("packed_" if packed else "separate_") + "bias_" * bias + "attn_bias_" * attention_bias + algorithm
        ]
        assert entry["inputs"] == {"packed": packed, "bias": bias, "attentionBias": attention_bias}
        example = entry["example"]
        main = example["shaders"][0]
        assert main["template"] == entry["templates"][0] == f"attention-{algorithm}.wgsl.jinja"
        tensors = main["values"]["tensors"]
        assert (tensors["q_bias"] is not None, tensors["bias"] is not None) == (bias, attention_bias)

        planned = export(PACKED, "--case", example["case"], "--profile", example["profile"], "--variant", algorithm)
        plan = load(planned / "plan.json")
        rendered = [render(package, shader) for shader in example["shaders"]]
        assert rendered == [(planned / shader["file"]).read_text() for shader in plan["shaders"]]
        buffers = {plan["dispatches"][0]["bindings"][tensors[name]["binding"]]["buffer"] for name in "qkv"}
        assert (len(buffers) == 1) == packed
        assert main["values"]["scales_early"] or not attention_bias


def test_knobs_reach_the_other_templates_of_a_variant(export):
    package = export(PACKED, "--case", "packed", "--variant", "tiled", "--set", "splits=2,kernels=2")
    launched = {shader["template"] for shader in load(package / "plan.json")["shaders"]}
    assert launched == set(load(package / "metadata.json")["webgpu"]["variants"]["packed_tiled"])


def test_exports_are_the_same_whatever_the_folder_and_surroundings(wgflash, export, tmp_path):
    words = ["matmul", "dtype=f16", "m=33", "n=40", "k=24", "--profile", "nvidia-hopper"]
    surroundings = {"TZ": "Asia/Tokyo", "LC_ALL": "de_DE.UTF-8", "WGFLASH_TUNING": "none", "HOME": tmp_path}
    wgflash("export", *words, "--output", "a/b/", cwd=tmp_path, env=surroundings, sanitized=False)
    assert contents(export(*words)) == contents(tmp_path / "a" / "b")


def test_todays_files_have_every_field_of_version_1(export):
    def fields(value, path=""):
        if isinstance(value, list):
            return {field for item in value for field in fields(item, path + "[]")}
        if not isinstance(value, dict) or path.endswith(("values", "knobs", "digest.files")):
            return {(path, type(value))}
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}

    package = export(*SCALE)
    for name in ("metadata.json", "manifest.json", "plan.json"):
        assert fields(load(VERSION_1 / name)) <= fields(load(package / name))


# ---- Plans


def test_the_sample_holds_the_inputs_and_the_references_answer(export):
    package = export(*SCALE)
    assert np.fromfile(package / "buffer-x.bin", "<f4").tolist() == [1, 2, 3, -4, 5, 0.25]
    assert np.fromfile(package / "expected-out.bin", "<f8").tolist() == [3, 6, 9, -12, 15, 0.75]
    assert np.fromfile(package / "tolerance-out.bin", "<f8").max() < 1e-5


def test_the_sample_expects_rounding_overflow_and_untouched_rows(export):
    def answer(package):
        return [np.fromfile(package / f"{kind}-out.bin", "<f8") for kind in ("expected", "tolerance")]

    expected, tolerance = answer(export("cast", "x=f32:3:1e30,0.5,0.1", "out=f16:3"))
    assert (expected[:2].tolist(), tolerance[:2].tolist()) == ([np.inf, 0.5], [0, 0])
    assert abs(expected[2] - float(np.float16(0.1))) <= tolerance[2] <= 2**-14

    expected, tolerance = answer(export("gather", "table=f32:2x1:5,7", "ids=i32:2:1,0", "live_rows=i32:1:1"))
    assert (expected[0], np.isnan(expected[1]), tolerance.tolist()) == (7, True, [0, 0])


def test_values_that_cannot_be_made_up_leave_a_plan_without_a_sample(wgflash, tmp_path):
    result = wgflash(
        "export", "gather", "dtype=f32", "rows=3", "columns=5", "table_rows=4", "--json", "--output", tmp_path
    )
    summary = {"name": "gather", "variants": 1, "algorithm": "plain", "dispatches": 1, "sample": False}
    assert json.loads(result.stdout) == summary | {"files": len(contents(tmp_path))}
    assert "values for ids cannot be made up" in result.stderr


def test_a_plan_is_standard_webgpu_with_checks_unless_asked(export):
    words = ["matmul", "dtype=f16", "m=4096", "n=4096", "k=4096", "--profile", "nvidia-hopper"]
    plan = load(export(*words) / "plan.json")
    assert (plan["algorithm"], plan["boundsChecks"], "sample" in plan) == ("tiled", True, False)
    assert set(plan["requires"]["features"]) <= {"shader-f16", "subgroups"}
    assert plan["requires"]["limits"]["maxBufferSize"] == 2 * 4096 * 4096

    plan = load(export(*words, "--matrix", "--checks", "off") / "plan.json")
    assert (plan["algorithm"], plan["boundsChecks"]) == ("matrix", False)
    assert "chromium-experimental-subgroup-matrix" in plan["requires"]["features"]
    assert plan["requires"]["subgroupMatrix"]["K"] in (8, 16)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nothing"], 'there is no operator "nothing"'),
        (["matmul", "m"], "option=value"),
        (["matmul", "dtype=f16", "m=-1"], 'matmul: m is "-1"'),
        (["matmul", "a=f16:2x3", "b=f16:4x5"], "matmul: "),
        (["matmul", "a=f17:2x3"], 'a is "f17:2x3"'),
        (["matmul", "a=f16:2x"], 'a is "f16:2x"'),
        (["matmul", "a=f16:1x1x1x1x1x1x1x1x1"], "a type, a shape"),
        (["matmul", "a=f16:99999999999999999999999"], "no size may pass"),
        (["gather", "table=f32:4x4", "ids=i32:2:0,1,2"], "values that fit"),
        (["gather", "table=f32:4x4", "ids=i32:2:1,2.5"], 'ids is "i32:2:1,2.5"'),
        (["matmul", "dtype=f32", "m=100000", "n=100000", "k=1"], "maxBufferSize"),
        (
            ["matmul", "dtype=f16", "m=30000", "n=30000", "k=256", "--profile=nvidia-hopper", "--submission-limit=1"],
            "more than 10000 dispatches",
        ),
        ([PACKED, "num_heads=2"], "give its inputs"),
        (["matmul", "--profile", "minimum"], "--profile needs shapes"),
        (["matmul", "--case", "none"], 'no case "none"'),
        (["matmul", "--from", "cases.json"], "--from needs --case"),
        ([PACKED, "--case", "packed", "scale=1"], '"scale=1" must go'),
        ([PACKED, "--case", "packed", "--variant", "matrix"], "no subgroup matrices"),
        ([*SCALE, "--variant", "tiled"], 'no variant "tiled"'),
        ([*SCALE, "--profile", "abacus"], "minimum"),
        ([*SCALE, "--device", "0"], "opens no GPU"),
    ],
)
@pytest.mark.heavy
def test_a_wrong_request_is_refused_before_anything_is_written(wgflash, tmp_path, words, cause):
    result = wgflash("export", *words, "--output", tmp_path / "new", check=False)
    assert (result.returncode, cause in result.stderr, contents(tmp_path)) == (2, True, {}), result.stderr


# ---- The folder


def test_an_earlier_export_is_replaced_even_in_a_git_checkout(wgflash, export):
    package = export(*SCALE)
    for folder in (".git", ".wgflash-export.incomplete"):
        (package / folder).mkdir()
        (package / folder / "file").touch()
    wgflash("export", "scale", "--output", ".", cwd=package)
    assert contents(package) == contents(export("scale")) | {".git": None}


@pytest.mark.parametrize("holding", ["notes", "an edited export", "an export and notes", "another operator"])
def test_a_folder_that_holds_something_else_needs_force(wgflash, export, tmp_path, holding):
    folder = tmp_path if holding == "notes" else export("cast" if holding == "another operator" else "scale")
    if holding != "another operator":
        (folder / ("README.md" if holding == "an edited export" else "notes.txt")).write_text("mine")
    before = contents(folder)
    result = wgflash("export", "scale", "--output", folder, check=False)
    assert (result.returncode, "--force" in result.stderr, contents(folder)) == (2, True, before)
    wgflash("export", "scale", "--output", folder, "--force")
    assert contents(folder) == before | contents(export("scale"))


@pytest.mark.parametrize("name", ["engine.js", "mine/a.wgsl.jinja"])
def test_a_file_that_someone_added_and_listed_is_kept(wgflash, export, name):
    package = export("scale")
    (package / name).parent.mkdir(exist_ok=True)
    (package / name).write_bytes(b"mine")
    metadata = load(package / "metadata.json")
    metadata["digest"]["files"][name] = base64.b64encode(hashlib.sha256(b"mine").digest()).decode()
    (package / "metadata.json").write_text(json.dumps(metadata))
    wgflash("verify", package)
    result = wgflash("export", "scale", "--output", package, check=False)
    assert (result.returncode, name in result.stderr) == (2, True)
    wgflash("export", "scale", "--output", package, "--force")
    assert (package / name).read_bytes() == b"mine"


def test_force_replaces_a_link_and_not_what_it_leads_to(wgflash, export, tmp_path):
    package = export("scale")
    (package / "README.md").unlink()
    (package / "README.md").symlink_to(tmp_path / "elsewhere")
    wgflash("export", "scale", "--output", package, "--force")
    wgflash("verify", package)
    assert not (tmp_path / "elsewhere").exists()


def test_a_failed_write_leaves_the_earlier_package_or_nothing(run, build_dir, export, tmp_path):
    package = export("scale")
    before = contents(package)
    for folder in (package, tmp_path / "new"):
        limited = ["bash", "-c", 'ulimit -f 64 && exec "$@"', "-", build_dir / "wgflash"]
        result = run(*limited, "export", "scale", "x=f32:200x200", "scale=2", "--output", folder, check=False)
        assert (result.returncode, "cannot be written" in result.stderr) == (1, True)
    assert contents(package) == before
    assert not (tmp_path / "new").exists()


def test_the_commit_and_dirty_flag_follow_the_source(run, tmp_path):
    source, output = tmp_path / "a source", tmp_path / "provenance.c"
    (source / "cmake").mkdir(parents=True)
    shutil.copy(ROOT / ".gitattributes", source)
    script = (ROOT / "cmake" / "provenance.cmake").read_text()  # in an archive, it already has a commit
    (source / "cmake" / "provenance.cmake").write_text(re.sub(r'"[0-9a-f]{40,}"', '"$Format:%H$"', script))

    def git(*words):
        settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_DIR": None}
        return run("git", "-c", "user.name=A", "-c", "user.email=a@b", *words, cwd=source, env=settings).stdout.strip()

    def provenance(root):
        run("cmake", f"-DROOT={root}", f"-DOUTPUT={output}", "-P", root / "cmake" / "provenance.cmake")
        return re.search(r'\{"(\w+)", (\w+)\}', output.read_text()).groups()

    assert provenance(source) == ("unknown", "true")
    git("init")
    for message in ("first", "second"):
        (source / message).touch()
        assert provenance(source)[1] == "true"
        git("add", ".")
        git("commit", "-m", message)
        assert provenance(source) == (git("rev-parse", "HEAD"), "false")
    os.utime(output, (0, 0))
    provenance(source)
    assert output.stat().st_mtime == 0

    archived = git("rev-parse", "HEAD")
    git("archive", "--prefix=unpacked/", "-o", tmp_path / "source.tar", "HEAD")
    run("tar", "xf", tmp_path / "source.tar", cwd=source)
    git("commit", "--allow-empty", "-m", "another project's")
    assert provenance(source / "unpacked") == (archived, "true")


# ---- Running a package from JavaScript


@pytest.fixture(scope="session")
def run_example(run, tmp_path_factory, needs_matrix):
    """run_example(PACKAGE) runs examples/run-package.mjs, as if after `npm install webgpu`."""
    folder = tmp_path_factory.mktemp("node")
    shutil.copy(ROOT / "examples" / "run-package.mjs", folder)
    (folder / "node_modules").symlink_to(DEPS / "node" / "node_modules")
    env = {"VK_DRIVER_FILES": LAVAPIPE} if LAVAPIPE.exists() else {}
    return lambda package, **options: run("node", folder / "run-package.mjs", package, env=env, **options)


@pytest.fixture(scope="session")
def profile(device_info):
    """That of the device that the example gets."""
    return "lavapipe" if LAVAPIPE.exists() else device_info["profile"]


def test_the_example_runs_packed_attention_and_notices_a_wrong_value(export, run_example, profile):
    tensors = ["query=f16:9x2x3x8", "bias=f16:48", "token_offset=i32:2x5", "cumulative_sequence_length=i32:3:0,4,9"]
    package = export(PACKED, *tensors, "num_heads=2", "--profile", profile, "--set", "splits=2")
    assert load(package / "plan.json")["buffers"]["scratch"]["scratch"]
    assert run_example(package).stdout == "output: 0 wrong of 144\n"
    expected = np.fromfile(package / "expected-output.bin", "<f8")
    expected[77] += 0.02
    expected.tofile(package / "expected-output.bin")
    result = run_example(package, check=False)
    assert (result.returncode, result.stdout) == (1, "output: 1 wrong of 144\n")


def test_the_example_refuses_other_subgroups_and_files_outside_the_package(export, run_example, tmp_path):
    package = export(*SCALE)
    plan = load(package / "plan.json")

    def refusal(**changes):
        (package / "plan.json").write_text(json.dumps(plan | changes))
        result = run_example(package, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    assert "subgroups of 256 to 256" in refusal(requires=plan["requires"] | {"subgroupSizes": {"min": 256, "max": 256}})
    (package / "buffer-x.bin").rename(tmp_path / "outside.bin")
    assert "ENOENT" in refusal(sample=plan["sample"] | {"buffers": {"x": "../outside.bin"}})


def test_the_example_runs_the_planners_copies_and_pieces(export, run_example, tmp_path):
    tensor = {"dtype": "float32", "shape": [40, 16]}
    case = {"name": "shifted", "attrs": {"scale": 2}, "inputs": {"x": tensor | {"dist": "normal"}}}
    case |= {"outputs": {"out": tensor}, "wgflash": {"places": {"out": {"at": "x", "shift": 64}}}}
    (tmp_path / "cases.json").write_text(json.dumps({"cases": [case]}))
    package = export("scale", "--from", tmp_path / "cases.json", "--case", "shifted", "--binding-limit", "1024")
    plan = load(package / "plan.json")
    launched = [plan["shaders"][dispatch["shader"]]["template"] for dispatch in plan["dispatches"]]
    assert min(launched.count("copy-plain.wgsl.jinja"), launched.count("scale-plain.wgsl.jinja")) > 1
    assert plan["buffers"]["copies"]["scratch"]
    for shader in plan["shaders"]:
        assert render(package, shader) == (package / shader["file"]).read_text()
    assert run_example(package).stdout == "out: 0 wrong of 640\n"


def test_the_example_runs_a_desc_and_a_package_of_version_1(export, run_example):
    package = export("matmul", "dtype=bf16", "m=3", "n=5", "k=7", "with_bias=1", "out_strides=0,8,0")
    assert run_example(package).stdout == "out: 0 wrong of 15\n"
    assert run_example(VERSION_1).stdout == "out: 0 wrong of 6\n"


@pytest.mark.full
@pytest.mark.parametrize("folder", CASE_FOLDERS, ids=lambda folder: folder.name)
def test_the_example_runs_every_operator(export, run_example, profile, folder):
    case = load(folder / "test.json")["cases"][0]["name"]
    package = export(folder.name, "--case", case, "--profile", profile)
    if folder.name in ("adamw_decide", "adamw_measure"):
        assert "sample" not in load(package / "plan.json")
    else:
        assert " 0 wrong of " in run_example(package).stdout


@pytest.mark.full
@pytest.mark.parametrize("algorithm", ["decode", "matrix", "tiled", "plain"])
@pytest.mark.parametrize("case", ["separate", "packed_both_biases"])
def test_the_example_runs_every_algorithm_of_packed_attention(export, run_example, profile, case, algorithm):
    package = export(PACKED, "--case", case, "--profile", profile, "--variant", algorithm)
    assert run_example(package).stdout == "outputT: 0 wrong of 1728\n"
