"""The parts of the comparison. Each is a command that prints a line of JSON for each case as it ends."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from shapes import BROWSER, BROWSER_OPTIONS, F16_RUNS, SWEEP, TRAINING

HERE = Path(__file__).resolve().parent
MOST_SECONDS = 180  # for a part, so that one that hangs does not cost the later ones

# The most important come first, in case the run is cut short.
PUBLISHED = ["native", "browser", "cuda", "onnxruntime", "errors"]
PUBLISHED += ["sweep_native", "sweep_browser", "sweep_cuda", "sweep_onnxruntime"]
TRAINING_ONLY = ["training_native", "training_cuda"]

Command = list[str | Path]


def write_sweep(path: Path) -> Path:
    cases = []
    for name, shape in SWEEP.items():
        tensor = {"dtype": "float16", "shape": [shape.batch, shape.tokens, shape.heads, shape.head_dim]}
        inputs = dict.fromkeys("qkv", tensor | {"dist": "normal"})
        cases.append({"name": name, "inputs": inputs, "outputs": {"out": tensor}})
    path.write_text(json.dumps({"wgflash": {"op": "attention"}, "cases": cases}))
    return path


def commands(program: Path, scratch: Path) -> dict[str, Command]:
    bench: Command = [program, "bench", "--json", "--tuning", "shipped"]
    cuda: Command = [sys.executable, HERE / "peer_cuda.py", "--suite"]
    onnxruntime: Command = [sys.executable, HERE / "peer_onnxruntime.py", "--suite"]
    browser_cases = ",".join(name + suffix for name in BROWSER for suffix in ("", F16_RUNS))
    sweep = write_sweep(scratch / "sweep.json")
    return {
        "native": [*bench, "--suite", "headline"],
        "browser": [*bench, "attention", "matmul", *BROWSER_OPTIONS, "--filter", browser_cases],
        "cuda": [*cuda, "headline"],
        "onnxruntime": [*onnxruntime, "headline"],
        "errors": [sys.executable, HERE / "errors.py", program],
        "sweep_native": [*bench, sweep],
        "sweep_browser": [*bench, sweep, *BROWSER_OPTIONS],
        "sweep_cuda": [*cuda, "sweep"],
        "sweep_onnxruntime": [*onnxruntime, "sweep"],
        "training_native": [*bench, "--suite", "headline", "--filter", ",".join(TRAINING)],
        "training_cuda": [*cuda, "training"],
    }


def objects_from(command: Command) -> Iterator[dict[str, Any]]:
    """Yields each line that is a JSON object. Raises CalledProcessError after the last if the command failed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as process:
        watchdog = threading.Timer(MOST_SECONDS, process.kill)
        watchdog.start()
        try:
            for line in process.stdout or ():
                with suppress(json.JSONDecodeError):
                    if isinstance(value := json.loads(line.lstrip(", ")), dict):  # wgflash's lines are items of a list
                        yield value
            process.wait()
        finally:
            watchdog.cancel()
            process.kill()
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
