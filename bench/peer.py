"""What the peers' scripts share: their command line, and their output of a JSON object a line."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Arrays = dict[str, NDArray[Any]]
Timers = Mapping[str, Callable[[], float]]  # by case; each returns microseconds


def emit(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def time_cases(timers: Timers) -> None:
    for name, microseconds in timers.items():
        try:
            emit(name=name, us=round(microseconds(), 3))
        except Exception as error:  # the peers' errors have no narrower base, and one case should not cost the others
            emit(name=name, message=str(error))


def compute_files(compute: Callable[[Arrays], NDArray[Any]], inputs: Path, outputs: Path) -> None:
    for file in sorted(inputs.glob("*.safetensors")):
        try:
            save_file({"out": compute(load_file(file))}, outputs / file.name)
        except Exception as error:  # as above
            print(f"{file.stem}: {error}", file=sys.stderr)


def main(
    versions: Callable[[], str], suites: Mapping[str, Callable[[], Timers]], compute: Callable[[Arrays], NDArray[Any]]
) -> None:
    """`compute` is attention of q, k and v as [batch, tokens, heads, channels], or a times the transpose of b."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--suite", choices=suites, default="headline", help="the cases to time")
    parser.add_argument(
        "--compute", nargs=2, type=Path, metavar=("INPUTS", "OUTPUTS"), help="run on a folder of tensors instead"
    )
    arguments = parser.parse_args()
    if arguments.compute:
        compute_files(compute, *arguments.compute)
    else:
        emit(versions=versions())
        time_cases(suites[arguments.suite]())
