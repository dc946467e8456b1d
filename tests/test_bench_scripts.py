"""bench/compare.py, on a stand-in for the program, and the documents that bench/publish.py writes."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parent.parent
RESULTS = "bench/results.json"
GENERATED = ["README.md", "docs/performance.md", "docs/speed.svg", "docs/attention-by-length.svg"]
README = (
    "Before\n<!-- begin: written by bench/publish.py -->\nstale\n<!-- end: written by bench/publish.py -->\nAfter\n"
)

# It times one case, for $US. As in a browser, it then crashes.
PROGRAM = """#!/bin/sh
[ "$1" = info ] && exec echo '{"device": "Abacus", "version": "1", "runtime": "dawn",
    "adapters": [{"driver": "by hand", "in_use": true}]}'
[ "$US" ] || exit 1
echo '{"device": "Abacus", "cases": ['
echo '  {"name": "matmul", "us": '"$US"', "message": ""}'
case "$*" in *--checks*) kill -9 $$ ;; esac
echo ']}'
"""


def part(**cases):
    return {"setup": {"device": "Abacus", "ceiling_tflops": {"matrix": 400, "f32": 50, "f16": 100}}, "cases": cases}


def timed(us, tflops=0, gbps=1):
    return {"variant": "v", "us": us, "spread": 0.01, "tflops": tflops, "gbps": gbps}


MEASURED = {
    "native": part(
        attention_d128=timed(100, 200),
        copy=timed(10, gbps=1000),
        add=timed(10, gbps=900),
        softmax={"status": "failed", "message": "a | b"},
        train_step=timed(8192, 100),
    ),
    "browser": part(attention_d128=timed(500, 40), attention_d128_f16_runs=timed(250, 80)),
    "cuda": part(attention_d128={"us": 50}, add={"message": "out of memory"}),
    "onnxruntime": part(attention_d128={"us": 1000}),
    "errors": part(matmul={"native": {"rms": 2e-4, "worst": 1e-3}, "onnxruntime": None}),
    "sweep_native": part(attention_4000={"us": 5242.88}),
}


@pytest.fixture
def compare(run, tmp_path):
    program = tmp_path / "wgflash"
    program.write_text(PROGRAM)
    program.chmod(0o755)
    command = [sys.executable, ROOT / "bench/compare.py", "--program", program, "--output", tmp_path / "results.json"]
    return lambda parts, us: run(*command, "--parts", parts, env={"US": us}, check=False)


@pytest.fixture
def publish(run, tmp_path):
    for folder in ("bench", "docs"):
        (tmp_path / folder).mkdir()

    def publish(results, readme=README):
        (tmp_path / RESULTS).write_text(json.dumps(results))
        (tmp_path / "README.md").write_text(readme)
        return run(sys.executable, ROOT / "bench/publish.py", "--root", tmp_path, check=False)

    return publish


def test_a_part_that_fails_loses_nothing_and_a_later_run_replaces_only_its_own(compare, tmp_path):
    def times():
        results = json.loads((tmp_path / "results.json").read_text())
        return {name: each["cases"]["matmul"]["us"] for name, each in results.items()}

    result = compare("browser,native", 1)
    assert (result.returncode, times()) == (1, {"browser": 1, "native": 1})
    assert result.stderr.endswith("incomplete: browser\n")
    assert (compare("native", 2).returncode, times()) == (0, {"browser": 1, "native": 2})
    assert (compare("native", None).returncode, times()) == (1, {"browser": 1, "native": 2})


def test_another_file_is_not_overwritten(compare, tmp_path):
    (tmp_path / "results.json").write_text('{"mine": 1}')
    assert "is not a results file" in compare("native", 1).stderr
    assert (tmp_path / "results.json").read_text() == '{"mine": 1}'


def test_the_documents_show_ratios_ceilings_losses_and_gaps(publish, tmp_path):
    assert publish(MEASURED).stderr == ""
    readme, page, *charts = ((tmp_path / name).read_text() for name in GENERATED)
    for expected in [
        "| `attention_d128` | v | 100.0 | 1.0% | 200.0 TFLOP/s | 50% of 400 | 50.0 | 0.50 | 1000.0 | 10.00 |",
        "| `add` | v | 10.0 | 1.0% | 900 GB/s | 90% of 1000 |  |  |  |  |",
        r"| `softmax` | failed: a \| b |",
        "| `attention_d128_f16_runs` | v | 250.0 | 1.0% | 80.0 TFLOP/s | 80% of 100 | 100.0 | 0.40 | 1000.0 | 4.00 |",
        "1 of the 1 cases that both ran, and most of all in `attention_d128` (0.50)",
        "`train_step` is 1,000,000 tokens/s",
        "| wgflash | 2.0e-04; 1.0e-03 |",
        "| ONNX Runtime WebGPU | not finite |",
        "| 4000 | 8 | 100.0 |  |  |  |",
    ]:
        assert expected in page
    assert "| 200.0 TFLOP/s | 0.50 x FlashAttention-2 | 10.0 x |" in readme
    assert (readme[:7], readme[-6:], "stale" in readme) == ("Before\n", "After\n", False)
    bars, lines = map(ElementTree.fromstring, charts)
    assert {"400 CUDA", "200 wgflash", "20 ONNX Runtime WebGPU"} <= set(bars.itertext())
    assert len(lines.findall("{*}circle")) == 1


@pytest.mark.parametrize(
    ("results", "readme", "cause"),
    [({}, README, "no figures"), ([1], README, "not a results file"), (MEASURED, "Unmarked", "needs the lines")],
)
def test_nothing_is_written_from_bad_input(publish, tmp_path, results, readme, cause):
    result = publish(results, readme)
    assert (result.returncode, cause in result.stderr) == (1, True)
    assert ((tmp_path / "README.md").read_text(), list((tmp_path / "docs").iterdir())) == (readme, [])


def test_the_committed_documents_are_what_the_results_give(publish, tmp_path):
    assert publish(json.loads((ROOT / RESULTS).read_bytes()), (ROOT / "README.md").read_text()).stderr == ""
    for name in GENERATED:
        assert (ROOT / name).read_text() == (tmp_path / name).read_text(), f"run bench/publish.py: {name} is stale"
