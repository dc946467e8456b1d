"""The results as Markdown tables. A figure that was not measured leaves its cell empty."""

from collections.abc import Iterable

from results import LABELS, Case, Results
from shapes import BROWSER, F16_RUNS, SWEEP, Attention

PEERS = {"cuda": "CUDA", "onnxruntime": "ORT"}
ERROR_LABELS = {
    "rounding": "The exact result, rounded to f16",
    "native": LABELS["native"],
    "browser": LABELS["browser"],
    "f16_runs": "The same, with f16 runs",
    "cuda": LABELS["cuda"],
    "onnxruntime": LABELS["onnxruntime"],
}


def show(value: float | None, form: str, unit: str = "") -> str:
    return "" if value is None else format(value, form) + unit


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def is_arithmetic(case: Case) -> bool:
    """Whether it does much arithmetic for each byte."""
    return bool(1000 * case.get("tflops", 0) > 50 * case.get("gbps", 0))


def rate(case: Case) -> str:
    return (
        show(case.get("tflops"), ".1f", " TFLOP/s") if is_arithmetic(case) else show(case.get("gbps"), ".0f", " GB/s")
    )


def share_of_ceiling(results: Results, part: str, case: Case, units: str) -> str:
    """`units` names the ceiling on arithmetic that applies. That on memory is the rate of `copy`."""
    if is_arithmetic(case):
        reached, ceiling = case.get("tflops"), results.setup(part).get("ceiling_tflops", {}).get(units)
    else:
        reached, ceiling = case.get("gbps"), results.figure(part, "copy", "gbps")
    return f"{reached / ceiling:.0%} of {ceiling:.0f}" if reached and ceiling else ""


def times(results: Results, part: str, names: Iterable[str], peers: dict[str, str]) -> str:
    """`peers` has the label of each part to compare with."""
    header = ["Case", "Variant", "Time, us", "Spread", "Rate", "Ceiling"]
    for label in peers.values():
        header += [f"{label}, us", f"x {label}"]
    rows = []
    for name in names:
        case, plain_name = results.cases(part)[name], name.removesuffix(F16_RUNS)
        units = "f16" if name != plain_name else "f32" if part == "browser" else "matrix"
        variant = case.get("variant", "") if "us" in case else f"{case.get('status')}: {case.get('message')}"
        row = [f"`{name}`", variant, show(case.get("us"), ".1f"), show(case.get("spread"), ".1%"), rate(case)]
        row.append(share_of_ceiling(results, part, case, units))
        for peer in peers:
            ratio = results.ratio(part, name, peer, plain_name)
            row += [show(results.figure(peer, plain_name), ".1f"), show(ratio, ".2f")]
        rows.append(row)
    return markdown(header, rows)


def browser(results: Results) -> str:
    names = [name + suffix for suffix in ("", F16_RUNS) for name in sorted(BROWSER)]
    measured = [name for name in names if name in results.cases("browser")]
    return times(results, "browser", measured, {"native": "native", "onnxruntime": "ORT"})


def errors(results: Results) -> str:
    def cell(case: Case, key: str) -> str:
        return f"{case[key]['rms']:.1e}; {case[key]['worst']:.1e}" if case.get(key) else "not finite" * (key in case)

    cases = results.cases("errors")
    rows = ([label, *(cell(case, key) for case in cases.values())] for key, label in ERROR_LABELS.items())
    return markdown(["Computed by", *(f"`{name}`" for name in cases)], rows)


def sweep_tflops(results: Results, contender: str) -> dict[int, float]:
    """By number of tokens."""

    def operations(shape: Attention) -> int:
        return 4 * shape.batch * shape.heads * shape.tokens**2 * shape.head_dim

    times = ((shape, results.figure(f"sweep_{contender}", name)) for name, shape in SWEEP.items())
    return {shape.tokens: operations(shape) / us / 1e6 for shape, us in times if us}


def sweep(results: Results) -> str:
    rates = [sweep_tflops(results, contender) for contender in LABELS]
    rows = (
        [str(shape.tokens), str(shape.batch), *(show(each.get(shape.tokens), ".1f") for each in rates)]
        for shape in SWEEP.values()
    )
    return markdown(["Tokens", "Batch", *LABELS.values()], rows)


def setups(results: Results) -> str:
    """A row for each set of parts that were measured alike."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for part in results.parts:
        setup = results.setup(part)
        facts = tuple(setup.get(key, "") for key in ("versions", "device", "driver", "processor", "commit", "date"))
        groups.setdefault(facts, []).append(f"`{part}`")
    rows = ([", ".join(parts), *facts] for facts, parts in groups.items())
    return markdown(["Parts", "Versions", "GPU", "Driver", "Processor", "Commit", "Date"], rows)


def of_part(results: Results, part: str) -> str | None:
    """The table that shows a part of wgflash's own, for the end of a run."""
    if part in ("native", "training_native"):
        peers = PEERS if part == "native" else {"training_cuda": "CUDA"}
        return times(results, part, sorted(results.cases(part)), peers)
    table = {"browser": browser, "errors": errors, "sweep_native": sweep}.get(part)
    return table(results) if table else None
