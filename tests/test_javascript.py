"""The JavaScript package, in Node and in Chromium. The checks themselves are in tests/js."""

import json
import re
import shutil

import pytest
import safetensors.numpy
from javascript import ROOT, SCRIPTS
from tensor_files import read_tensors
from test_python_operators import smallest_case
from tiny_bert import TinyBert

OPERATORS = sorted(path.parent.name for path in ROOT.glob("src/ops/*/shapes.c"))


@pytest.fixture(params=["in_node", "in_page"])
def in_host(request):
    return request.getfixturevalue(request.param)


def assert_all_passed(outcomes):
    failures = [f"{name}: {outcome}" for name, outcome in outcomes.items() if outcome != "passed"]
    assert outcomes
    assert not failures, "\n".join(failures)


def test_operators(in_host):
    result = in_host("operators.mjs", {"operators": OPERATORS})
    assert_all_passed(result["outcomes"])
    assert result["missing"] == []


def test_adoption_disposal_and_loss(in_host):
    assert_all_passed(in_host("devices.mjs")["outcomes"])


def test_node_gets_the_matrix_units_and_no_bounds_checks(node, needs_matrix):
    script = 'import { open } from "wgflash"; console.log(JSON.stringify((await open()).info));'
    info = json.loads(node("--input-type=module", "--eval", script, cwd=ROOT, timeout=120).stdout)
    assert "matrix" in info["features"]
    assert info["fragments"]
    assert not info["checks"]


def test_a_browser_without_webgpu_is_told_so(in_page):
    error = in_page("no-webgpu.mjs", {"hide": True})
    assert (error["name"], error["status"]) == ("WgflashError", "unsupported")
    assert error["message"].startswith("WebGPU is missing: it needs a browser")


def test_node_without_a_driver_is_told_so(in_node, tmp_path):
    error = in_node("no-webgpu.mjs", {}, env={"VK_DRIVER_FILES": tmp_path / "none.json"})
    assert error["status"] == "unsupported"
    assert "install a GPU driver" in error["message"]


def test_an_old_node_is_told_so(in_node):
    error = in_node(
        "no-webgpu.mjs", {}, env={"NODE_OPTIONS": '--import "data:text/javascript,delete process.getBuiltinModule"'}
    )
    assert error["status"] == "unsupported"
    assert re.fullmatch(r"this is Node [\d.]+, but wgflash needs 20 from 20\.16, or 22\.3 and later", error["message"])


def test_sizes_beyond_32_bits_are_refused_and_not_wrapped(in_node, tmp_path):
    sizes = [(3, 4), (2**32 + 3, 1), (2**30 + 3, 4), (2**32 + 3, 8), (2**62 + 3, 4)]
    given = {"folder": tmp_path, "sizes": [(str(count), size) for count, size in sizes]}
    assert in_node("allocate.mjs", given) == [True, False, False, False, False]


@pytest.mark.full
@pytest.mark.heavy
def test_every_operator_gives_what_the_program_gives(in_node, wgflash, tmp_path):
    """But for the two that an output sizes, which operators.mjs calls."""

    def as_json(path):
        tensors = read_tensors(path).items()
        return {key: {"dtype": dtype.lower(), "shape": shape, "data": [*data]} for key, (dtype, shape, data) in tensors}

    calls, wanted = {}, {}
    for name in sorted({*OPERATORS} - {"append_kv", "project_kv", "gather_backward"}):
        inputs, options, _ = smallest_case(name)
        safetensors.numpy.save_file(inputs, tmp_path / "in")
        words = [f"{key}={json.dumps(value)}".replace('"', "") for key, value in options.items()]
        wgflash("run", name, "--input", tmp_path / "in", "--output", tmp_path / "out", *words)
        calls[name], wanted[name] = [as_json(tmp_path / "in"), options], as_json(tmp_path / "out")
    assert in_node("each-operator.mjs", calls) == wanted


@pytest.mark.parametrize("texts", [[], pytest.param(["the cat"], marks=pytest.mark.full)])
def test_a_page_and_its_worker_run_through_vite(browser, tmp_path, texts):
    """The package is a copy in node_modules, not a link, since only then does Vite bundle it ahead as a dependency."""
    shutil.copytree(SCRIPTS / "vite", tmp_path, dirs_exist_ok=True)
    model = TinyBert(tmp_path / "public" / "model")
    (tmp_path / "public" / "texts.json").write_text(json.dumps(texts))
    modules = tmp_path / "node_modules"
    shutil.copytree(ROOT / "js" / "dist", modules / "wgflash" / "js" / "dist")
    shutil.copy(ROOT / "package.json", modules / "wgflash")
    shutil.copytree(ROOT / "node_modules" / "@huggingface", modules / "@huggingface")
    (modules / "webgpu").symlink_to(ROOT / "node_modules" / "webgpu")
    shown = json.loads(browser(SCRIPTS / "through-vite.mjs", tmp_path).stdout)
    near = [pytest.approx(list(row), abs=1e-4) for row in model.embed(texts)]
    expected = {
        "page": {"doubled": [2, 4], "embeddings": near},
        "worker": {"doubled": [6, 8], "embeddings": near},
        "isolated": False,
    }
    assert shown == {"dev": expected, "built": expected, "warnings": []}


def test_the_declarations_accept_and_reject_what_they_should(node):
    assert node(ROOT / "node_modules" / "typescript" / "bin" / "tsc", "--project", SCRIPTS / "types").stdout == ""


def test_the_operators_and_models_fit_in_300_kb(node):
    size = json.loads(node(ROOT / "js" / "scripts" / "size.mjs", "--json").stdout)
    assert (ROOT / "build" / "wasm" / "main.wasm").stat().st_size / 5 < size["total"] <= 300_000


@pytest.mark.full
def test_the_examples_in_the_manual_run(node):
    first, *others = re.findall(r"```js\n(.*?)```", (ROOT / "docs" / "javascript.md").read_text(), re.DOTALL)
    script = first.replace("gpu.dispose();", "".join(others) + "gpu.dispose();")
    lines = node("--input-type=module", "--eval", script, cwd=ROOT).stdout.splitlines()
    assert lines[0].startswith("[ 1, 8, 2, 16 ]")
    assert float(lines[1]) == 1 / 64
    assert "Float32Array(256)" in lines[2]


def test_the_package_has_the_version_of_the_library():
    version = json.loads((ROOT / "package.json").read_text())["version"]
    assert f'#define WGF_VERSION "{version}"' in (ROOT / "include" / "wgflash" / "wgflash.h").read_text()
