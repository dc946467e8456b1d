"""The npm package, installed outside the checkout, ends in a working Encoder."""

import json
import shutil

import numpy as np
import pytest
from javascript import ROOT
from tiny_bert import TinyBert

TEXTS = ["the cat", "a dog runs"]
SCRIPT = """
import { Encoder } from "wgflash";
const encoder = await Encoder.load(process.argv[2], { dtype: "f32" });
const rows = await encoder.encode(process.argv.slice(3));
gc(); // Dawn crashes if its instance is collected
console.log(JSON.stringify([...rows, await encoder.encode(process.argv[3])].map((row) => [...row])));
"""
INSTALL = ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund"]
BARE = ["node", "npm", "sh", "env"]


@pytest.fixture
def checkout(run, tmp_path):
    """A copy of what git would keep of the working tree."""
    folder = tmp_path / "checkout"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture
def only(run, tmp_path):
    """only(*programs) is an environment that has no others on its PATH, and nothing from `make setup`."""

    def only(*programs):
        folder = tmp_path / "bin"
        folder.mkdir(exist_ok=True)
        # The python3 on PATH may be a version manager's script, which needs more than these programs.
        python = run("python3", "-c", "import sys; print(sys.executable)").stdout.strip()
        for program in programs:
            (folder / program).symlink_to(python if program == "python3" else shutil.which(program))
        return {"PATH": folder, "WGFLASH_DEPS": None, "WGFLASH_WASM_CC": None, "WASI_SDK_PATH": None}

    return only


@pytest.fixture
def install_and_encode(run, node, tmp_path):
    def install_and_encode(source, env):
        application = tmp_path / "application"
        application.mkdir()
        (application / "package.json").write_text("{}")
        (application / "main.mjs").write_text(SCRIPT)
        run(*INSTALL, source, cwd=application, env=env, timeout=1800)
        shutil.rmtree(tmp_path / "checkout")
        model = TinyBert(tmp_path / "model")
        rows = json.loads(node("--expose-gc", "main.mjs", model.folder, *TEXTS, cwd=application, env=env).stdout)
        np.testing.assert_allclose(rows, model.embed([*TEXTS, TEXTS[0]]), atol=1e-4)

    return install_and_encode


def pack(run, checkout, **options):
    run("npm", "pack", "--pack-destination", checkout.parent, cwd=checkout, **options)
    (archive,) = checkout.parent.glob("wgflash-*.tgz")
    return archive


def test_the_packed_package_needs_no_compiler(run, checkout, only, install_and_encode):
    """It packs the build in hand, to save making another."""
    shutil.copytree(ROOT / "js" / "dist", checkout / "js" / "dist")
    (checkout / "js" / "scripts" / "build.mjs").write_text("")
    install_and_encode(pack(run, checkout), only(*BARE))


@pytest.mark.full
def test_packing_a_fresh_checkout_builds_it(run, checkout, only, install_and_encode):
    install_and_encode(pack(run, checkout, env={"WGFLASH_DEPS": None}), only(*BARE))


@pytest.mark.full
def test_a_git_url_builds_with_fetched_tools(run, checkout, only, install_and_encode):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
        run("git", *command, cwd=checkout)
    install_and_encode(f"git+{checkout.as_uri()}", only(*BARE, "git", "python3", "uname", "sed", "basename"))


def test_a_machine_with_no_way_to_build_is_told_what_to_install(run, checkout, only):
    (checkout / "node_modules").symlink_to(ROOT / "node_modules")
    result = run("node", "js/scripts/build.mjs", cwd=checkout, env=only("node", "cmake", "make"), check=False)
    assert result.returncode == 1
    assert "clang-19 lld-19 wasi-libc" in result.stderr
    assert "Python with pip" in result.stderr
