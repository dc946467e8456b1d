"""Runs `wgflash bench --suite headline` and its peers on one GPU, and prints the ratios as Markdown tables.

The peers need PyTorch with CUDA and transformers; and onnx, onnxruntime and onnxruntime-ep-webgpu.
A peer that cannot run is reported, and its columns are left empty.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from shapes import ATTENTION, ATTENTION_BACKWARD

HERE = Path(__file__).resolve().parent
BROWSER_OPTIONS = ["--without", "matrix", "--checks", "on"]

Report = dict[str, Any]


def run_for_json(*command: str | Path) -> Report:
    print("running", *command, file=sys.stderr, flush=True)
    report: Report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return report


def run_peer(script: str, *options: str) -> Report:
    try:
        return run_for_json(sys.executable, HERE / script, *options)
    except subprocess.CalledProcessError:
        return {"peer": f"{script} could not run", "us": {}}


def rate(case: Report) -> str:
    """Of arithmetic if there is much of it for each byte, and otherwise of memory."""
    tflops, gbps = case.get("tflops") or 0, case.get("gbps") or 0
    return f"{tflops:.1f} TFLOP/s" if 1000 * tflops > 50 * gbps else f"{gbps:.0f} GB/s"


def print_table(title: str, ours: Report, peers: dict[str, Report]) -> None:
    header = ["Case", "Variant", "Time, us", "Spread", "Rate"]
    for name in peers:
        header += [f"{name}, us", f"x {name}"]
    rows = [header, ["---"] * len(header)]
    for case in sorted(ours["cases"], key=lambda case: case["name"]):
        row = [f"`{case['name']}`", case["variant"], f"{case['us']:.1f}", f"{case['spread']:.1%}", rate(case)]
        for peer in peers.values():
            us = peer["us"].get(case["name"])
            row += [f"{us:.1f}", f"{us / case['us']:.2f}"] if us else ["", ""]
        rows.append(row)
    print(f"\n{title}\n")
    for row in rows:
        print("|", " | ".join(row), "|")


def print_native(ours: Report, peers: dict[str, Report]) -> None:
    print(f"wgflash: {ours['device']}", *(f"{name}: {peer['peer']}" for name, peer in peers.items()), sep="\n")
    print_table("Native. A ratio above 1 means that wgflash is faster.", ours, peers)
    if padded := peers["CUDA"]["us"].get("train_step_padded"):
        print(f"\nWith its vocabulary padded by hand, PyTorch's `train_step` takes {padded:.1f} us.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", type=Path, default=HERE.parent / "build" / "wgflash", help="the wgflash to time")
    parser.add_argument("--output", type=Path, help="also write every figure to this JSON file")
    parser.add_argument("--training", action="store_true", help="time only the cases of training, natively")
    arguments = parser.parse_args()

    bench = [arguments.program.resolve(), "bench", "--suite", "headline", "--json"]
    reports: dict[str, Report] = {}

    def keep(name: str, report: Report) -> Report:
        """Saves after each part, so that a run that is cut short keeps what it measured."""
        reports[name] = report
        if arguments.output:
            arguments.output.write_text(json.dumps(reports, indent=1) + "\n")
        return report

    try:
        if arguments.training:
            native = keep("native", run_for_json(*bench, "--filter", ",".join([*ATTENTION_BACKWARD, "train_step"])))
            print_native(native, {"CUDA": keep("cuda", run_peer("peer_cuda.py", "--training"))})
            return 0
        native = keep("native", run_for_json(*bench))
        browser = keep("browser", run_for_json(*bench, *BROWSER_OPTIONS, "--filter", ",".join([*ATTENTION, "matmul"])))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"compare.py: {error}", file=sys.stderr)
        return 1
    cuda = keep("cuda", run_peer("peer_cuda.py"))
    onnx_runtime = keep("onnxruntime", run_peer("peer_onnxruntime.py"))

    print_native(native, {"CUDA": cuda, "ORT": onnx_runtime})
    print_table(f"As in a browser: `{' '.join(BROWSER_OPTIONS)}`", browser, {"ORT": onnx_runtime})
    return 0


if __name__ == "__main__":
    sys.exit(main())
