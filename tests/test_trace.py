"""`--trace FILE`, and wgflash/trace.h through the scenarios of drivers/trace.c."""

import itertools
import json
import re
import signal
from collections import Counter

import numpy as np
import pytest
import tiny_run
from case_files import refusal
from safetensors.numpy import save_file
from test_generate import make as tiny_language_model
from tiny_bert import TinyBert

start, train = tiny_run.start, tiny_run.train  # fixtures
FULL = pytest.mark.full


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace.json"


@pytest.fixture
def scale(wgflash, tmp_path):
    source = tmp_path / "in.safetensors"
    save_file({"x": np.arange(16, dtype=np.float32).reshape(2, 8)}, source)

    def scale(*words, **options):
        return wgflash("run", "scale", "scale=3", "--input", source, "--output", tmp_path / "out", *words, **options)

    return scale


def spans(trace, track):
    """Those of one track, which must follow each other: Perfetto drops spans that overlap."""
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event.get("cat") == track]
    edges = [(round(event["ts"] * 1000), round(event["dur"] * 1000)) for event in events]
    assert all(begin >= 0 and length >= 0 for begin, length in edges)
    assert all(begin + length <= following for (begin, length), (following, _) in itertools.pairwise(edges))
    return events


def summary_row(result, name):
    """The count, and the total in microseconds."""
    count, total = re.search(rf"^{name} +(\d+) +([\d.]+) +[\d.]+ +[\d.]+%", result.stderr, re.M).groups()
    return int(count), float(total) * 1000


def operators(trace, result):
    """Counts the dispatches of each, and holds the summary to the file."""
    dispatches = spans(trace, "gpu")
    submits = [span for span in spans(trace, "host") if span["name"] == "submit"]
    for name, events in [("dispatches", dispatches), ("submit", submits)]:
        total = sum(event["dur"] for event in events)
        assert summary_row(result, name) == (len(events), pytest.approx(total, abs=1 + len(events) / 1000))
    return Counter(span["name"] for span in dispatches)


@pytest.mark.parametrize("name", ["every_way_of_running", "on_and_off", "released_meanwhile"])
def test_the_c_api(driver, runtime, name):
    driver("trace", name, env={"WGFLASH_RUNTIME": runtime})


def test_run_gives_the_same_bytes_and_names_its_dispatch(scale, trace, tmp_path):
    expected = scale().stdout, (tmp_path / "out").read_bytes()
    result = scale("--trace", trace)
    assert (result.stdout, (tmp_path / "out").read_bytes()) == expected
    assert operators(trace, result) == {"scale": 1}
    (dispatch,) = spans(trace, "gpu")
    assert dispatch["args"]["shapes"] == "x:f32[1,1,2,8] out:f32[1,1,2,8]"
    assert re.search(r"^scale +\S+ +1 .*%  x:f32\[1,1,2,8\] out", result.stderr, re.M)
    assert {"plan", "record", "compile", "submit", "wait"} <= {span["name"] for span in spans(trace, "host")}
    assert json.loads(trace.read_text())["otherData"] == {"timestamps": True, "spans_left_out": 0}


def test_without_timestamps_the_host_is_still_traced(scale, trace):
    result = scale("--trace", trace, "--without", "timestamps")
    assert "the device has no timestamp queries" in result.stderr
    assert spans(trace, "gpu") == [] and summary_row(result, "submit")[0] == 1
    assert json.loads(trace.read_text())["otherData"]["timestamps"] is False


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("missing/trace.json", "cannot be written: No such file"),
        (".", "cannot be written: Is a directory"),
        ("in.safetensors", "which the command also uses"),
        ("out", "which the command also uses"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(scale, tmp_path, name, words):
    assert words in refusal(scale("--trace", tmp_path / name, check=False))
    assert [path.name for path in tmp_path.iterdir()] == ["in.safetensors"]


def test_a_command_that_is_refused_keeps_the_old_trace(scale, wgflash, trace):
    trace.write_text("old")
    assert "colour" in refusal(scale("colour=red", "--trace", trace, check=False))
    assert "runs nothing" in refusal(wgflash("bench", "--profile", "mali", "--trace", trace, check=False))
    assert trace.read_text() == "old"


def test_a_full_disk_fails_the_command(scale):
    result = scale("--trace", "/dev/full", check=False)
    assert result.returncode == 1 and "/dev/full: cannot be written" in result.stderr


def test_bench_traces_the_runs_that_it_times(wgflash, trace):
    result = wgflash("bench", "scale", "--preset", "smoke", "--json", "--trace", trace)
    assert {(case["status"], case["clock"]) for case in json.loads(result.stdout)["cases"]} == {("passed", "gpu")}
    assert operators(trace, result)["scale"] > 3
    assert "slower than without --trace" in result.stderr


@FULL
def test_embed_gives_the_same_embeddings(wgflash, trace, tmp_path):
    command = ["embed", TinyBert(tmp_path / "model").folder, "--json"]
    result = wgflash(*command, "--trace", trace, input="the cat\na\n")
    assert result.stdout == wgflash(*command, input="the cat\na\n").stdout
    assert {"attention", "matmul", "pool"} <= set(operators(trace, result))


@FULL
def test_generate_gives_the_same_text(wgflash, trace, tmp_path):
    command = ["generate", tiny_language_model(tmp_path).folder, "--prompt", "The cat", "--max-tokens", 5]
    result = wgflash(*command, "--trace", trace)
    assert result.stdout == wgflash(*command).stdout
    assert {"attention", "matmul", "sample"} <= set(operators(trace, result))


@FULL
def test_train_gives_the_same_model(train, trace, tmp_path):
    result = train(tmp_path / "traced", *tiny_run.TINY, "--steps", 3, "--trace", trace)
    train(tmp_path / "plain", *tiny_run.TINY, "--steps", 3)
    traced, plain = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("traced", "plain"))
    assert traced == plain
    assert operators(trace, result)["adamw_decide"] == 3


@FULL
def test_a_run_that_is_stopped_leaves_its_trace(start, trace, tmp_path):
    process = start(tmp_path / "run", *tiny_run.TINY, "--steps", tiny_run.ENDLESS, "--trace", trace)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == -signal.SIGINT and spans(trace, "gpu")


@FULL
@pytest.mark.heavy
def test_a_long_trace_is_cut_and_says_so(train, trace, tmp_path):
    result = train(tmp_path / "run", *tiny_run.SHAPE, "--steps", 4000, "--trace", trace)
    total = int(re.search(r"was cut: .* has the first 200000 of (\d+) spans", result.stderr)[1])
    assert len(spans(trace, "gpu")) + len(spans(trace, "host")) == 200000
    assert json.loads(trace.read_text())["otherData"]["spans_left_out"] == total - 200000
    assert summary_row(result, "dispatches")[0] > len(spans(trace, "gpu"))
