"""Runs `wgflash check` on a GPU: every variant, bounds checks off and on, and many repeats, to find races.

Compiling takes most of the time, so a few cases go to each of many processes. The output file keeps every case that
ends, and a later run with the same file does only those that have not passed.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import machine
from results import Case, Results

HERE = Path(__file__).resolve().parent
CASES_A_PROCESS = 8  # enough to repay opening the device


class Shard(NamedTuple):
    source: str  # an operator or a case file
    checks: str
    names: list[str]


def key_of(source: str, name: str) -> str:
    return f"{source} {name}"


def list_cases(program: Path, files: list[str]) -> dict[str, list[str]]:
    """Names by source: of the files, or else of every operator. Planning for a profile needs no GPU."""
    names = defaultdict(list)
    for arguments in [[file] for file in files] or [[]]:
        listing = subprocess.check_output([program, "check", *arguments, "--profile", "minimum", "--json"])
        for case in json.loads(listing)["cases"]:
            names[arguments[0] if arguments else case["op"]].append(case["name"])
    return names


def shards_left(cases: dict[str, list[str]], results: Results) -> list[Shard]:
    shards = []
    for checks in ("off", "on"):
        done = {key for key, case in results.cases(f"checks_{checks}").items() if not case["failed"]}
        for source, names in cases.items():
            left = [name for name in names if key_of(source, name) not in done]
            shards += [
                Shard(source, checks, left[i : i + CASES_A_PROCESS]) for i in range(0, len(left), CASES_A_PROCESS)
            ]
    return shards


def run_shard(program: Path, shard: Shard, repeats: int) -> dict[str, Case]:
    """For each case, the variants that passed, and the messages of those that failed. A crash fails every case."""
    command = [str(program), "check", shard.source, "--filter", ",".join(shard.names), "--checks", shard.checks]
    command += ["--all-variants", "--repeats", str(repeats), "--json"]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    outcomes: dict[str, Case] = {name: {"passed": [], "failed": []} for name in shard.names}
    try:
        rows = json.loads(process.stdout)["cases"]
    except json.JSONDecodeError:
        rows = []
    for row in rows:
        if row["status"] == "passed":
            outcomes[row["name"]]["passed"].append(row["variant"])
        elif row["status"] == "failed":
            outcomes[row["name"]]["failed"].append(f"{row['variant']}: {row['message']}")
    if (process.returncode != 0 or not rows) and not any(outcome["failed"] for outcome in outcomes.values()):
        for outcome in outcomes.values():
            outcome["failed"].append(f"its process ended with status {process.returncode}: {process.stderr.strip()}")
    return {key_of(shard.source, name): outcome for name, outcome in outcomes.items()}


def open_results(path: Path | None, setup: dict[str, object]) -> Results:
    """Refuses a file whose cases passed on something else, since they would count as passed here."""
    results = Results(path)
    if set(results.parts) - {"checks_off", "checks_on"}:
        raise ValueError(f"{path} holds other results than those of checks.py")
    for checks in ("off", "on"):
        earlier = results.parts.setdefault(f"checks_{checks}", {"setup": setup, "cases": {}})["setup"]
        for key in ("device", "driver", "commit", "repeats"):
            if earlier.get(key) != setup[key]:
                raise ValueError(f"{path} is from another run: its {key} is {earlier.get(key)}, not {setup[key]}")
    results.save()  # a path that cannot be written should fail now
    return results


def report(results: Results) -> int:
    counts: Counter[str] = Counter()
    for part in results.parts:
        for key, case in results.cases(part).items():
            counts.update(passed=len(case["passed"]), failed=len(case["failed"]))
            counts["skipped"] += not case["passed"] and not case["failed"]
            for message in case["failed"]:
                print(f"{part}: {key}: {message}")
    print(f"{counts['passed']} passed, {counts['failed']} failed; no variant took {counts['skipped']} cases")
    return 1 if counts["failed"] or not counts["passed"] else 0


def run(arguments: argparse.Namespace) -> int:
    program = arguments.program.resolve()
    results = open_results(arguments.output, machine.describe(program) | {"repeats": arguments.repeats})
    shards = shards_left(list_cases(program, arguments.files), results)
    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        running = {pool.submit(run_shard, program, shard, arguments.repeats): shard for shard in shards}
        for count, future in enumerate(as_completed(running), 1):
            shard = running[future]
            results.parts[f"checks_{shard.checks}"]["cases"] |= future.result()
            results.save()
            print(f"{count} of {len(shards)}: {shard.source}, checks {shard.checks}", file=sys.stderr, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return report(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="case files or operators to check, in place of every operator")
    parser.add_argument("--program", type=Path, default=HERE.parent / "build" / "wgflash", help="the wgflash to check")
    parser.add_argument("--output", type=Path, help="the JSON file for each case's outcome")
    parser.add_argument("--repeats", type=int, default=100, help="runs of each case, which must agree (default: 100)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes at once (default: one a core)")
    try:
        return run(parser.parse_args())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"checks.py: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
