"""bench/checks.py, on the program and on a stand-in for it."""

import json
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parent.parent / "bench/checks.py"

# It has nine cases of one operator, and logs the checks that it is asked for. $FAULT strikes the last case.
PROGRAM = """
import json, os, sys

arguments, fault = sys.argv[1:], os.environ.get("FAULT")
if arguments[0] == "info":
    adapters = [{"driver": "by hand", "in_use": True}]
    print(json.dumps({"device": "Abacus", "version": "1", "runtime": "dawn", "adapters": adapters}))
elif "--profile" in arguments:
    print(json.dumps({"cases": [{"name": f"case_{i}", "op": "add"} for i in range(9)]}))
else:
    with open(sys.argv[0] + ".log", "a") as log:
        print(*arguments, file=log)
    names = arguments[arguments.index("--filter") + 1].split(",")
    fault = fault if "case_8" in names else None
    status = "failed" if fault == "wrong" else "passed"
    rows = [{"name": name, "variant": "beads", "status": status, "message": "off by one"} for name in names]
    rows += [{"name": name, "variant": "rods", "status": "skipped", "message": ""} for name in names]
    print(json.dumps({"cases": rows})[: 20 if fault == "crash" else None], flush=True)
    if fault in ("crash", "crash_at_exit"):
        os.kill(os.getpid(), 9)
    sys.exit(fault == "wrong")
"""


@pytest.fixture
def checks(run, tmp_path):
    program = tmp_path / "wgflash"
    program.write_text(f"#!{sys.executable}{PROGRAM}")
    program.chmod(0o755)
    command = [sys.executable, SCRIPT, "--program", program, "--output", tmp_path / "checks.json"]
    return lambda *options, fault=None: run(*command, *options, env={"FAULT": fault}, check=False)


@pytest.mark.parametrize(
    ("fault", "message"), [("wrong", "beads: off by one"), ("crash", "status -9"), ("crash_at_exit", "status -9")]
)
def test_a_fault_is_reported_and_only_its_cases_run_again(checks, tmp_path, fault, message):
    result = checks(fault=fault)
    *failures, counts = result.stdout.splitlines()
    assert (result.returncode, ", 2 failed;" in counts) == (1, True)
    assert [("add case_8" in line, message in line) for line in failures] == [(True, True)] * 2

    (tmp_path / "wgflash.log").unlink()
    result = checks()
    assert (result.returncode, result.stdout) == (0, "18 passed, 0 failed; no variant took 0 cases\n")
    assert sorted((tmp_path / "wgflash.log").read_text().splitlines()) == [
        f"check add --filter case_8 --checks {checks} --all-variants --repeats 100 --json" for checks in ("off", "on")
    ]


def test_the_outcomes_of_another_run_are_neither_counted_nor_lost(checks, tmp_path):
    assert checks("--repeats", 2).returncode == 0
    for content, cause in [
        ((tmp_path / "checks.json").read_text(), "its repeats is 2, not 100"),
        ('{"native": {"setup": {}, "cases": {}}}', "holds other results"),
    ]:
        (tmp_path / "checks.json").write_text(content)
        result = checks()
        assert (result.returncode, cause in result.stderr) == (1, True)
        assert (tmp_path / "checks.json").read_text() == content


def test_it_drives_the_real_program(run, build_dir, tmp_path):
    output = tmp_path / "checks.json"
    result = run(sys.executable, SCRIPT, "ai.onnx.Add", "--program", build_dir / "wgflash", "--output", output)
    assert result.stdout == "2 passed, 0 failed; no variant took 0 cases\n"
    outcome = {"ai.onnx.Add stated_broadcast": {"passed": ["plain"], "failed": []}}
    assert [part["cases"] for part in json.loads(output.read_text()).values()] == [outcome] * 2
