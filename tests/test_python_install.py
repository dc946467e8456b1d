"""The Python package, installed by pip in a new environment and used far from the checkout."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_bert import TinyBert

ROOT = Path(__file__).resolve().parent.parent

# Neither the built package nor the program's libraries are to be found.
BARE = {"PYTHONPATH": None, "WGFLASH_DEPS": None, "WGFLASH_RUNTIME": None, "PKG_CONFIG_LIBDIR": "/nowhere"}
UNOPTIMIZED = "--config-settings=cmake.build-type=Debug"  # it builds several times faster

USE = """
import json, pathlib, sys
import wgflash

print(json.dumps({
    "files": [path.name for path in pathlib.Path(wgflash.__file__).parent.iterdir()],
    "paths": [wgflash.__file__, wgflash.default_device().info["runtime_path"]],
    "scaled": wgflash.scale([1.0, 2.0], scale=2).tolist(),
    "embeddings": wgflash.Encoder(sys.argv[1]).encode(sys.argv[2:]).tolist(),
}))
"""


@pytest.fixture
def source(tmp_path):
    """The checkout, less all that was built or fetched."""
    ignored = shutil.ignore_patterns(".*", "build", "build-*", "dist", "node_modules", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)


@pytest.fixture
def pip(run, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    return lambda *args: run(sys.executable, "-m", "pip", "--python", python, *args, env=BARE, cwd=tmp_path)


@pytest.fixture
def check_installation(run, tmp_path, build_dir, source):
    def check_installation():
        shutil.rmtree(source)
        driver = build_dir / "wgflash-runtimes" / "lavapipe_icd.json"
        env = {**BARE, "VK_ADD_DRIVER_FILES": driver} if driver.exists() else BARE
        python, model, texts = tmp_path / "venv" / "bin" / "python", TinyBert(tmp_path / "model"), ["The cat.", "a"]
        report = json.loads(run(python, "-c", USE, model.folder, *texts, env=env, cwd=tmp_path).stdout)
        assert {"py.typed", "_operators.py", "_native.pyi"} <= set(report["files"])
        assert all(Path(path).is_relative_to(tmp_path / "venv") for path in report["paths"])
        assert report["scaled"] == [2, 4]
        np.testing.assert_allclose(report["embeddings"], model.embed(texts), atol=5e-3)

    return check_installation


def test_a_wheel_that_is_built_here_works(run, pip, source, check_installation, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", UNOPTIMIZED, source, env=BARE, cwd=tmp_path)
    [wheel] = tmp_path.glob("wgflash-*-cp311-abi3-*.whl")
    pip("install", "--no-compile", f"{wheel}[models]")
    check_installation()


@pytest.mark.full
def test_a_git_url_works(run, pip, source, check_installation):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *command, cwd=source)
    pip("install", "--no-compile", UNOPTIMIZED, f"git+{source.as_uri()}")
    pip("install", "--no-compile", "wgflash[models]")  # older pips refuse a name before a URL with no host
    check_installation()


@pytest.mark.full
def test_an_sdist_works(run, pip, source, check_installation, tmp_path):
    pip("install", "build")
    run(tmp_path / "venv" / "bin" / "python", "-m", "build", "--sdist", "--outdir", tmp_path, source, env=BARE)
    [sdist] = tmp_path.glob("wgflash-*.tar.gz")
    pip("install", "--no-compile", UNOPTIMIZED, f"{sdist}[models]")
    check_installation()


def test_the_package_depends_on_the_runtimes_that_are_tested():
    project = (ROOT / "pyproject.toml").read_text()
    for pins, count in (("dawn", 1), ("wgpu", 2)):
        lines = (ROOT / "scripts" / "pins" / f"{pins}.txt").read_text().splitlines()
        [pin] = [line.split()[0] for line in lines if "==" in line]
        assert project.count(f'"{pin}') == count
