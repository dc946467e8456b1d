"""Describes the machine and the program that a part of the results comes from."""

import json
import os
import platform
import re
import subprocess
from datetime import date
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent

# The TFLOP/s that WGSL reaches in a loop of nothing but arithmetic. These were measured once, not in each run.
ARITHMETIC_CEILINGS = {"NVIDIA H100 80GB HBM3": {"matrix": 646, "f32": 60, "f16": 126}}


def commit() -> str:
    if (packed := HERE / "commit").exists():
        return packed.read_text().strip()
    try:
        command = ["git", "describe", "--always", "--dirty", "--exclude", "*"]
        return subprocess.check_output(command, cwd=HERE, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"


def describe(program: Path) -> dict[str, Any]:
    info = json.loads(subprocess.check_output([program, "info", "--json"]))
    return {
        "device": info["device"],
        "driver": next(adapter["driver"] for adapter in info["adapters"] if adapter["in_use"]),
        "processor": processor(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": f"wgflash {info['version']} on {info['runtime']}",
        "commit": commit(),
        "date": date.today().isoformat(),
        "ceiling_tflops": ARITHMETIC_CEILINGS.get(info["device"], {}),
    }
