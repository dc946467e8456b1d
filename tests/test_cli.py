"""The program's usage, its GPU options and `info`."""

import json
import os
import signal
import subprocess

import pytest
from case_files import refusal


def test_help_and_version(wgflash):
    usage = wgflash("--help").stdout
    for command in ("info", "check", "bench", "run"):
        assert f"\n  {command} " in usage
        text = wgflash(command, "--help").stdout
        assert text.startswith(f"Usage: wgflash {command} ")
        assert "--runtime" in text
    assert wgflash("--version").stdout.startswith("wgflash 0.")
    bare = wgflash(check=False)
    assert (bare.returncode, bare.stderr) == (2, usage)


@pytest.mark.parametrize(
    ("words", "sentence"),
    [
        ("chek", 'there is no command "chek"'),
        ("info --fast", "info has no option --fast"),
        ("info -j", "info has no option -j"),
        ("info extra", 'info takes no operands, but was given "extra"'),
        ("info --json=1", "--json takes no value"),
        ("info --device", "--device needs a value"),
        ("info --without f16,bf16", '--without has "bf16"'),
        ("info --limits small", '--limits is "small", but must be default or best'),
        ("info --checks maybe", '--checks is "maybe", but must be on or off'),
        ("check --variant fastest", '--variant is "fastest", which no operator has'),
        ("check --variant tiled --all-variants", "--variant and --all-variants exclude each other"),
        ("check --set speed=11", '--set is "speed=11", but no operator has such knobs'),
        ("check atention", 'there is no operator, file or folder "atention"; the operators are adamw, '),
        ("check --op atention", '--op is "atention"'),
        ("check missing/test.json", "missing/test.json: "),
        ("check copy --filter nothing", 'cases matches --filter "nothing"'),
        ("bench --suite footnote", 'cases matches --suite "footnote"'),
        ("run copy", "run needs an operator, --input FILE and --output FILE"),
    ],
)
def test_bad_usage(wgflash, words, sentence):
    assert sentence in refusal(wgflash(*words.split(), check=False))


def test_info_says_the_same_as_text_and_as_json(wgflash, device_info):
    result = wgflash("info")
    (adapter,) = (adapter for adapter in device_info["adapters"] if adapter["in_use"])
    assert f"Runtime: {device_info['runtime']} " in result.stdout
    assert f"* {adapter['number']}: {adapter['name']}" in result.stdout
    assert all(feature in result.stdout for feature in device_info["features"])
    assert bool(device_info["fragments"]) == ("matrix" in device_info["features"])
    assert list(device_info["operators"]["attention"]) == ["decode", "matrix", "tiled", "plain"]
    assert result.stderr == ""


def test_gpu_options_reach_the_device(wgflash):
    info = json.loads(wgflash("info", "--json", "--without=all", "--limits", "default", "--checks", "on").stdout)
    assert set(info["features"]) <= {"timestamps"}
    assert info["limits"]["max_storage_buffers"] == 8
    assert info["limits"]["max_workgroup_bytes"] == 16384
    assert info["checks"] is True


def test_a_missing_runtime_or_adapter_is_named(wgflash, tmp_path):
    for option, value in (("--runtime", tmp_path / "none.so"), ("--device", "no such card")):
        result = wgflash("info", option, value, check=False)
        assert result.returncode in (1, 2)
        assert str(value) in result.stderr


def test_a_closed_pipe_ends_quietly(build_dir):
    reader, writer = os.pipe()
    os.close(reader)
    # Python ignores SIGPIPE, and with restore_signals off the program inherits that.
    command = [build_dir / "wgflash", "--help"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, restore_signals=False, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_output_that_cannot_be_written_is_a_failure(build_dir):
    with open(os.devnull) as read_only:
        result = subprocess.run(
            [build_dir / "wgflash", "--help"], stdout=read_only, stderr=subprocess.PIPE, check=False
        )
    assert (result.returncode, result.stderr) == (1, b"wgflash: standard output could not be written\n")
