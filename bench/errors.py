"""Measures the error against float64 of wgflash and its peers, on the same inputs. Prints a JSON object a case."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from peer import Arrays, emit
from safetensors.numpy import load_file, save_file
from shapes import BROWSER_OPTIONS, ERROR_ATTENTION, MATMUL_SIDE

HERE = Path(__file__).resolve().parent
CONFIGURATIONS = {"native": [], "browser": BROWSER_OPTIONS, "f16_runs": [*BROWSER_OPTIONS, "f16_runs=1"]}
PEERS = ("cuda", "onnxruntime")
MOST_SECONDS = 90

Command = list[str | Path]


def random_inputs() -> dict[str, Arrays]:
    shapes: dict[str, dict[str, tuple[int, ...]]] = {
        name: dict.fromkeys("qkv", (shape.batch, shape.tokens, shape.heads, shape.head_dim))
        for name, shape in ERROR_ATTENTION.items()
    }
    shapes["matmul"] = dict.fromkeys("ab", (MATMUL_SIDE, MATMUL_SIDE))
    random = np.random.default_rng(0)
    return {
        case: {name: random.standard_normal(shape, np.float32).astype(np.float16) for name, shape in tensors.items()}
        for case, tensors in shapes.items()
    }


def reference(inputs: Arrays) -> NDArray[Any]:
    wide = {name: array.astype(np.float64) for name, array in inputs.items()}
    if "a" in wide:
        return np.asarray(wide["a"] @ wide["b"].T)
    q, k, v = (np.ascontiguousarray(wide[name].swapaxes(1, 2)) for name in "qkv")
    scores = q / np.sqrt(q.shape[3]) @ k.swapaxes(2, 3)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return np.asarray(weights @ v / weights.sum(3, keepdims=True)).swapaxes(1, 2)


def error(out: NDArray[Any], exact: NDArray[Any]) -> dict[str, float] | None:
    """Both figures are over the root mean square of the exact result. None if `out` is not finite."""
    difference = (out.astype(np.float64) - exact) / np.sqrt(np.mean(exact**2))
    figures = {"rms": np.sqrt(np.mean(difference**2)), "worst": np.abs(difference).max()}
    return {name: float(f"{value:.4g}") for name, value in figures.items()} if np.isfinite(figures["rms"]) else None


def commands(program: Path, inputs: Path, outputs: Path) -> list[Command]:
    """Each leaves its results in a folder of its name in `outputs`."""
    listed: list[Command] = [
        [sys.executable, HERE / f"peer_{peer}.py", "--compute", inputs, outputs / peer] for peer in PEERS
    ]
    for file in sorted(inputs.iterdir()):
        op = ["matmul", "transpose_b=1"] if file.stem == "matmul" else ["attention"]
        listed += [
            [
                program,
                "run",
                *op,
                *options,
                "--tuning",
                "shipped",
                "--input",
                file,
                "--output",
                outputs / name / file.name,
            ]
            for name, options in CONFIGURATIONS.items()
        ]
    return listed


def attempt(command: Command) -> None:
    """One that fails says why, and leaves no file."""
    try:
        subprocess.run(command, stdout=subprocess.DEVNULL, timeout=MOST_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as failure:
        print(failure, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the wgflash to measure")
    program = parser.parse_args().program.resolve()
    cases = random_inputs()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in ("inputs", *CONFIGURATIONS, *PEERS):
            (folder / name).mkdir()
        for case, inputs in cases.items():
            save_file(inputs, folder / "inputs" / f"{case}.safetensors")
        with ThreadPoolExecutor(6) as pool:  # nothing is timed, so they may share the GPU
            pool.map(attempt, commands(program, folder / "inputs", folder))
            references = {case: reference(inputs) for case, inputs in cases.items()}
        for case, exact in references.items():
            files = {name: folder / name / f"{case}.safetensors" for name in (*CONFIGURATIONS, *PEERS)}
            errors = {name: error(load_file(file)["out"], exact) for name, file in files.items() if file.exists()}
            if errors:
                emit(name=case, **errors, rounding=error(exact.astype(np.float16), exact))


if __name__ == "__main__":
    main()
