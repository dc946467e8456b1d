"""Fixtures that run the built programs.

`make test` builds everything twice: plainly, and with ASan and UBSan. `wgflash` and `driver` run the sanitized
build, which costs little, since most of the time goes to compiling shaders in the driver. A test marked `heavy`, or
a call with `sanitized=False`, runs the plain one.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WGFLASH_BUILD", ROOT / "build")).resolve()
HEAVY = pytest.StashKey[bool]()
pytest_plugins = ["javascript"]

# The tests, and any Python that they start, import the package from the plain build.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")]))

# No program of ours exits with this, so a sanitizer's report cannot pass for an expected failure.
SANITIZER_STATUS = 97
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:allocator_may_return_null=1",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
    "LSAN_OPTIONS": "print_suppressions=0",
}


def run_program(*command, input=None, env=None, check=True, timeout=900, cwd=None, text=None):
    """Runs a command to its end, and returns the CompletedProcess with its output.

    `env` is laid over the environment, and a value of None removes a variable. Output is text unless `input` is bytes
    or `text` is False. A crash or a sanitizer's report always fails the test; with `check`, any status but 0 does.
    """
    command = [str(word) for word in command]
    variables = {**os.environ, **SANITIZER_OPTIONS, **(env or {})}
    if text is None:
        text = not isinstance(input, bytes)
    result = subprocess.run(
        command,
        input=input.encode() if isinstance(input, str) else input or b"",
        env={name: str(value) for name, value in variables.items() if value is not None},
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        check=False,
    )
    stdout, stderr = (stream.decode(errors="replace") for stream in (result.stdout, result.stderr))
    crashed = result.returncode < 0 or result.returncode == SANITIZER_STATUS
    if crashed or (check and result.returncode != 0):
        report = f"{shlex.join(command)} exited with {result.returncode}\n{stdout[-4000:]}\n{stderr[-8000:]}"
        pytest.fail(report, pytrace=False)
    if text:
        result.stdout, result.stderr = stdout, stderr
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Tells the session-wide fixtures whether the test in hand is heavy."""
    item.config.stash[HEAVY] = item.get_closest_marker("heavy") is not None
    return (yield)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the developer's tuned rows and compiled pipelines from the tests, and the tests' from the developer."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WGFLASH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("WGFLASH_TUNING", raising=False)
        yield


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture(scope="session")
def sanitized_build_dir(build_dir):
    """Without the variable, which `make test` sets, a run by hand tests the build just made and not a stale one."""
    return Path(os.environ.get("WGFLASH_SANITIZED_BUILD", build_dir)).resolve()


@pytest.fixture(scope="session")
def run():
    """run(*command, ...) runs any program, with the options of run_program."""
    return run_program


@pytest.fixture(scope="session")
def run_built(pytestconfig, build_dir, sanitized_build_dir):
    def run_built(path, *args, sanitized=True, **options):
        folder = sanitized_build_dir if sanitized and not pytestconfig.stash[HEAVY] else build_dir
        return run_program(folder / path, *args, **options)

    return run_built


@pytest.fixture(scope="session")
def wgflash(run_built):
    """wgflash(*args, ...) runs the program, with the options of run_program."""
    return lambda *args, **options: run_built("wgflash", *args, **options)


@pytest.fixture(scope="session")
def driver(run_built):
    """driver(NAME, *args, ...) runs the program built from tests/drivers/NAME.c, likewise."""
    return lambda name, *args, **options: run_built(f"tests/{name}", *args, **options)


@pytest.fixture(scope="session")
def plan(driver):
    """plan(problems, device, ...) plans for a device that is only described: see tests/drivers/plan.c."""

    def plan(problems, device, **settings):
        requests = [{**problem, "device": device, **settings} for problem in problems]
        return json.loads(driver("plan", input=json.dumps(requests)).stdout)

    return plan


@pytest.fixture(scope="session")
def torch_python():
    """torch_python(SCRIPT, *args, ...) runs a Python that has PyTorch and transformers, likewise. Mark the test `full`.

    The script is a file, or "-c" and its text.
    """
    python = Path(os.environ.get("WGFLASH_DEPS", ROOT / ".deps")) / "oracle" / "bin" / "python"
    if not python.exists():
        pytest.skip("PyTorch is not installed: `make test-all` does that")
    return lambda *args, **options: run_program(python, *args, **options)


@pytest.fixture(scope="session")
def device_info(wgflash):
    """What `wgflash info --json` says of the default device."""
    return json.loads(wgflash("info", "--json").stdout)


@pytest.fixture(scope="session")
def needs_matrix(device_info):
    """Skips on a device without subgroup matrices; but fails in CI, which must not pass with those kernels unrun."""
    if "matrix" not in device_info["features"]:
        if os.environ.get("WGFLASH_REQUIRE_MATRIX") == "1":
            pytest.fail("the device has no subgroup matrices, and WGFLASH_REQUIRE_MATRIX is set", pytrace=False)
        pytest.skip("the device has no subgroup matrices")


@pytest.fixture(scope="session", params=["dawn", "wgpu"])
def runtime(request):
    """Each runtime's name in turn. Dawn, which refuses older drivers, is skipped where the matrix units would be."""
    if request.param == "dawn" and request.getfixturevalue("device_info")["runtime"] != "dawn":
        request.getfixturevalue("needs_matrix")
    return request.param
