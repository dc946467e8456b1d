"""Writes docs/performance.md, its plot, and the README's chart and ratios, from the results of compare.py.

The page's prose is in performance.template.md, where $name stands for a table or a figure.
"""

import argparse
import sys
from pathlib import Path
from string import Template

import charts
import tables
from results import LABELS, Results
from shapes import F16_RUNS, GPT2, PREFILL_TOKENS, SWEEP_TOKENS, TRAIN_BATCH, TRAINING
from tables import PEERS, show

HERE = Path(__file__).resolve().parent
BEGIN, END = "<!-- begin: written by bench/publish.py -->", "<!-- end: written by bench/publish.py -->"

TOKENS = {"generate_decode": 1, "generate_prefill": PREFILL_TOKENS, "train_step": TRAIN_BATCH * GPT2["n_positions"]}

CHARTED = {
    "attention_d128": "Attention, head size 128",
    "attention_d64": "Attention, head size 64",
    "attention_causal_gqa": "Causal, grouped heads",
    "matmul": "Matmul",
}

# The README's rows: the words, the part, the case, and what runs it on CUDA.
HEADLINES = [
    ("Attention, 4096 tokens, head size 128", "native", "attention_d128", "FlashAttention-2"),
    ("The same, causal, with grouped heads", "native", "attention_causal_gqa", "FlashAttention-2"),
    ("The first, with only what a browser allows", "browser", "attention_d128", None),
    ("The same, with f16 runs", "browser", "attention_d128" + F16_RUNS, None),
    ("Decoding from a paged cache, 16 x 8192 keys", "native", "attention_decode", "FlashAttention-2"),
    ("The first one's backward pass", "native", "attention_backward_d128", "FlashAttention-2"),
    ("Matmul, 4096 cubed", "native", "matmul", "cuBLAS"),
    ("all-MiniLM-L6-v2, 256 texts", "native", "embed_batch", "PyTorch"),
    ("SmolLM2-135M, a prompt of 2048 tokens", "native", "generate_prefill", "PyTorch"),
    ("SmolLM2-135M, one reply", "native", "generate_decode", None),  # PyTorch's is bound by its host
    ("GPT-2 124M, training", "native", "train_step", "PyTorch"),
]


def tokens_a_second(results: Results, case: str) -> str:
    us = results.figure("native", case)
    return f"{float(f'{TOKENS[case] * 1e6 / us:.3g}'):,.0f} tokens/s" if us else "not measured"


def speed(results: Results, part: str, case: str) -> str:
    if case in TOKENS:
        return tokens_a_second(results, case)
    figures = results.cases(part)[case]
    return f"{figures['us'] / 1000:.1f} ms" if case.startswith("embed") else tables.rate(figures)


def multiple(ratio: float | None, of: str = "") -> str:
    return show(ratio, ".2f" if ratio and ratio < 2 else ".1f", f" x {of}")


def headlines(results: Results) -> str:
    rows = [
        [
            words,
            speed(results, part, case),
            multiple(results.ratio(part, case, "cuda"), on_cuda) if on_cuda else "",
            multiple(results.ratio(part, case, "onnxruntime", case.removesuffix(F16_RUNS))),
        ]
        for words, part, case, on_cuda in HEADLINES
        if results.figure(part, case)
    ]
    return tables.markdown(["Case", "wgflash", "Against CUDA", "Against ONNX Runtime WebGPU"], rows)


def headline_chart(results: Results, device: str) -> str:
    groups = {}
    for case, heading in CHARTED.items():
        if tflops := results.figure("native", case, "tflops"):
            ratios = {key: results.ratio("native", case, key) for key in ("cuda", *LABELS)}
            groups[heading] = {key: tflops / ratio for key, ratio in ratios.items() if ratio}
    return charts.bars(f"TFLOP/s in f16 on an {device}", groups)


def sweep_chart(results: Results, device: str) -> str:
    series = {key: points for key in LABELS if (points := tables.sweep_tflops(results, key))}
    return charts.lines(f"Attention's TFLOP/s by length, on an {device}", list(SWEEP_TOKENS), series)


def losses(results: Results, peer: str) -> str:
    ratios = {
        case: round(ratio, 2) for case in results.cases("native") if (ratio := results.ratio("native", case, peer))
    }
    lost = sorted((ratio, case) for case, ratio in ratios.items() if ratio < 1)
    counted = f"{len(lost)} of the {len(ratios)} cases that both ran"
    return f"{counted}, and most of all in `{lost[0][1]}` ({lost[0][0]:.2f})" if lost else counted


def page(results: Results, device: str) -> str:
    native = sorted(results.cases("native"))
    return Template((HERE / "performance.template.md").read_text("utf-8")).substitute(
        {case: tokens_a_second(results, case) for case in TOKENS},
        device=device,
        native=tables.times(results, "native", (case for case in native if case not in TRAINING), PEERS),
        training=tables.times(results, "native", (case for case in native if case in TRAINING), {"cuda": "CUDA"}),
        cuda_losses=losses(results, "cuda"),
        onnxruntime_losses=losses(results, "onnxruntime"),
        padded_time=show(results.figure("cuda", "train_step_padded"), ",.0f", " us") or "an unmeasured time",
        padded_ratio=show(results.ratio("native", "train_step", "cuda", "train_step_padded"), ".2f") or "unknown",
        browser=tables.browser(results),
        errors=tables.errors(results),
        sweep=tables.sweep(results),
        setups=tables.setups(results),
    )


def between_markers(readme: str, text: str) -> str:
    before, _, rest = readme.partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"README.md needs the lines {BEGIN} and {END} round its figures")
    return f"{before}{BEGIN}\n\n{text}\n\n{END}{after}"


def documents(results: Results, root: Path) -> dict[Path, str]:
    if "native" not in results.parts:
        raise ValueError(f"there are no figures of wgflash's in {results.path}: bench/compare.py measures them")
    device = results.setup("native")["device"]
    figures = f"![TFLOP/s of wgflash, CUDA and ONNX Runtime WebGPU](docs/speed.svg)\n\n{headlines(results)}"
    return {
        root / "README.md": between_markers((root / "README.md").read_text("utf-8"), figures),
        root / "docs" / "performance.md": page(results, device),
        root / "docs" / "speed.svg": headline_chart(results, device),
        root / "docs" / "attention-by-length.svg": sweep_chart(results, device),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--root", type=Path, default=HERE.parent, help="the checkout that has bench/results.json")
    root = parser.parse_args().root
    try:
        for path, text in documents(Results(root / "bench" / "results.json"), root).items():
            path.write_text(text, "utf-8", newline="\n")
    except (OSError, ValueError) as error:
        print(f"publish.py: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
