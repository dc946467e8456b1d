"""Measures wgflash and its peers on one GPU: the headline cases, their errors, and attention by length.

The peers need PyTorch with CUDA and transformers; and onnx, onnxruntime and onnxruntime-ep-webgpu.
Each case is saved as it ends. A part that fails is reported, and the others go on. The tables come last.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import machine
import parts
import tables
from results import Results

HERE = Path(__file__).resolve().parent


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def part_names(text: str) -> list[str]:
    for name in (names := text.split(",")):
        if name not in parts.PUBLISHED:
            raise argparse.ArgumentTypeError(f"there is no part named {name!r}")
    return names


def measure(command: parts.Command, setup: dict[str, Any], keep: Callable[[dict[str, Any]], None]) -> bool:
    """Returns whether every case gave figures. `keep` is called only once one has, so a dead part replaces nothing."""
    part: dict[str, Any] = {"setup": dict(setup), "cases": {}}
    succeeded = []
    try:
        for line in parts.objects_from(command):
            if "name" not in line:
                part["setup"] |= line
                continue
            name = line.pop("name")
            part["cases"][name] = {key: value for key, value in line.items() if value not in ("", None)}
            succeeded.append(not line.get("message"))
            say(f"  {name}: {line.get('message') or line.get('us') or line}")
            if any(succeeded):
                keep(part)
    except subprocess.CalledProcessError as error:
        say(f"  it ended with status {error.returncode}")
        return False
    return bool(succeeded) and all(succeeded)


def run(names: list[str], program: Path, output: Path | None) -> int:
    results = Results(output)
    results.save()  # a path that cannot be written should fail now
    setup = machine.describe(program)
    say(f"{setup['device']}, {setup['driver']}, at commit {setup['commit']}")
    incomplete = []
    with tempfile.TemporaryDirectory() as scratch:
        commands = parts.commands(program, Path(scratch))
        for name in names:

            def keep(part: dict[str, Any], name: str = name) -> None:
                results.parts[name] = part
                results.save()

            say(name)
            start = time.monotonic()
            if not measure(commands[name], setup, keep):
                incomplete.append(name)
            say(f"  took {time.monotonic() - start:.0f} s")
    for name in results.parts:
        if table := tables.of_part(results, name):
            print(f"\n{name}\n\n{table}")
    if incomplete:
        say(f"compare.py: these parts are incomplete: {','.join(incomplete)}")
    return 1 if incomplete else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", type=Path, default=HERE.parent / "build" / "wgflash", help="the wgflash to time")
    parser.add_argument(
        "--output", type=Path, help="the JSON file for every figure; it keeps the parts that are not run"
    )
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument(
        "--parts", type=part_names, default=parts.PUBLISHED, help=f"run only some of: {', '.join(parts.PUBLISHED)}"
    )
    chosen.add_argument("--training", action="store_true", help="time only the cases of training, natively")
    arguments = parser.parse_args()
    try:
        names = parts.TRAINING_ONLY if arguments.training else arguments.parts
        return run(names, arguments.program.resolve(), arguments.output)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        say(f"compare.py: {error}")
        return 1


if __name__ == "__main__":
    sys.exit(main())
