"""Check, bench and tune in Chromium. Its software adapter has no f16 and subgroups of 4, so it judges the fallbacks."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CASES = {
    path.parent.name: [case["name"] for case in json.loads(path.read_text())["cases"]]
    for pattern in ("ops/*/test.json", "lab/standard/*/test.json")
    for path in sorted((ROOT / "src").glob(pattern))
}
# SwiftShader's built-in functions treat infinities and NaNs as no other driver does.
NOT_FINITE = [
    "append_kv stated_saturation",
    "append_kv stated_infinity",
    "attention_backward nan_in_one_row_of_d_out",
    "cast scaled_into_range",
    "cross_entropy stated_label_past_the_classes",
    "cross_entropy stated_overflow_flows_on",
    "dropout overflow_flows_on",
    "glu_backward not_finite_swiglu_oai",
    "matmul stated_relu_slope",
    "rms_norm_backward overflow_of_f16",
    "softmax masked_row_without_a_sink",
    "unary_backward overflow_of_f16",
]


def softmax(name, rows=64, **more):
    tensor = {"dtype": "float32", "shape": [rows, 256]}
    return {"name": name, "inputs": {"x": {**tensor, "dist": "normal"}}, "outputs": {"out": tensor}, **more}


def stated(name, x, out):
    def tensor(values):
        return {"dtype": "float32", "shape": [1, 2], "data": {"kind": "values", "values": values}}

    return {"name": name, "inputs": {"x": tensor(x)}, "outputs": {"out": tensor(out)}, "tolerance": 1e-6}


def on(engine, *cases, **options):
    return {"engine": engine, "file": {"cases": cases}, "op": "softmax", **options}


def assert_all_pass(outcome, wanted):
    assert "error" not in outcome
    assert [result for result in outcome["results"] if result["status"] == "failed"] == []
    assert {f"{result['op']} {result['name']}" for result in outcome["results"]} == set(wanted)
    assert outcome["leaked"] == 0


def test_a_case_of_every_operator(in_page):
    names = [f"{op} {listed[0]}" for op, listed in CASES.items() if "." not in op]
    names += NOT_FINITE
    outcome = in_page("lab.mjs", {"few": {"engine": "check", "names": names}})["few"]
    assert_all_pass(outcome, names)
    assert {result["status"] for result in outcome["results"]} == {"passed"}


@pytest.mark.full
@pytest.mark.parametrize("op", [op for op in CASES if "." not in op] + ["."])
def test_every_case(in_page, op):
    names = [f"{one} {name}" for one in CASES if one == op or (op == "." and "." in one) for name in CASES[one]]
    assert_all_pass(in_page("lab.mjs", {op: {"engine": "check", "names": names}})[op], names)


def test_case_files(in_page):
    good, wrong = stated("good", ["-Infinity", 3], [0, 1]), stated('<b>"wrong"\n</b>', [0, 0], [0.5, 0.25])
    text = "\ufeff" + json.dumps({"wgflash": {"op": "softmax"}, "cases": [good, wrong]}, indent=1).replace("\n", "\r\n")
    refused = {
        'there is no option "allvariants"': on("check", good, allvariants=True),
        "filter is of type String": on("bench", good, filter="good"),
        "budget must be a number": on("tune", good, budget="2"),
        "the case file is not JSON": {"engine": "check", "file": "{"},
        "cases is missing, but must be a list": {"engine": "check", "file": "null"},
        "nested more than 64 deep": {"engine": "check", "file": "[" * 1000 + "]" * 1000},
        "a case names no operator": {"engine": "check", "file": {"cases": [good]}},
        'case "bad": inputs.x.shape[0] is -3, but must be a whole number': on("check", good, softmax("bad", -3)),
        'attrs.axis is {"a": [true, null, 1.5]}, but': on(
            "check", softmax("x", attrs={"axis": {"a": [True, None, 1.5]}})
        ),
        "but a case may take only 4 GiB": on("bench", softmax("huge", 1 << 23)),
        'there is no operator "sofmax"': {"engine": "check", "op": "sofmax"},
        "cases is selected": {"engine": "check", "op": "softmax", "names": []},
        "budget is 0, but": on("tune", good, budget=0),
    }
    runs = {"text": {"engine": "check", "file": text}, "variants": on("check", good, allVariants=True)}
    outcomes = in_page("lab.mjs", runs | refused)
    first, second = outcomes["text"]["results"]
    assert (first["status"], second["status"], second["name"]) == ("passed", "failed", wrong["name"])
    assert "is 0.5, but must be 0.25" in second["message"]
    assert len({result["variant"] for result in outcomes["variants"]["results"]}) > 1
    for sentence in refused:
        assert outcomes[sentence]["results"] == []
        assert outcomes[sentence]["error"]["status"] == "invalid"
        assert sentence in outcomes[sentence]["error"]["message"]


def test_runs_end_early_and_free_their_buffers(in_page):
    cases = [softmax(str(number)) for number in range(12)]
    outcomes = in_page(
        "lab.mjs", {"abort": on("check", *cases, abortAfter=2), "loss": on("check", *cases, loseAfter=1)}
    )
    assert outcomes["abort"]["error"]["message"] == "enough"
    assert len(outcomes["abort"]["results"]) == 2
    assert outcomes["loss"]["error"]["status"] == "device lost"
    assert "failed" not in {result["status"] for result in outcomes["loss"]["results"]}
    assert [outcome["leaked"] for outcome in outcomes.values()] == [0, 0]


def test_bench_says_which_clock_it_used_or_why_it_has_no_figure(in_page):
    slow_answers = {"without": ["timestamps"], "answerDelay": 300}
    empty = softmax("empty", 0)
    outcomes = in_page(
        "lab.mjs",
        {
            "gpu": on("bench", softmax("rows")),
            "host": on("bench", softmax("rows"), without=["timestamps"]),
            "brief": on("bench", empty, **slow_answers),
            "tune": on("tune", softmax("rows"), without=["timestamps"], answerDelay=20),
        },
    )
    for clock in ("gpu", "host"):
        timing = outcomes[clock]["results"][0]["timing"]
        assert timing["clock"] == (clock if "timestamps" in outcomes[clock]["features"] else "host")
        assert timing["gbps"] * timing["us"] * 1e3 == pytest.approx(2 * 64 * 256 * 4, rel=1e-4)
    (brief,) = outcomes["brief"]["results"]
    assert (brief["status"], "timing" in brief) == ("passed", False)
    assert "too brief to time" in brief["message"]
    assert outcomes["tune"]["error"]["status"] == "unsupported"


def test_tuned_rows_are_the_programs_text_and_are_followed(in_page):
    few = {"variant": "teams", "knobs": "threads=64,team=8,neighbours=8,most_held=4,most_parts=1,turns=1"}
    cases = [softmax(name, attrs={"along": "rows"}, wgflash=few) for name in ("first", "again")]
    tuned = in_page("lab.mjs", {"run": on("tune", *cases, budget=600)})["run"]
    winner, repeated = tuned["results"]
    assert repeated["message"] == "it shares a row with first"
    assert winner["winner"]["gain"] >= 1
    assert tuned["leaked"] == 0
    assert tuned["tuning"].startswith("wgflash tuning 1\n")
    (key,) = re.findall(r"^(row \S+ softmax \S+ \S+) ", tuned["tuning"], re.MULTILINE)

    case = softmax("case", attrs={"along": "rows"})
    texts = {
        name: re.sub("^row .*", f"{key} {name}", tuned["tuning"], flags=re.MULTILINE) for name in ("strips", "teams")
    }
    outcomes = in_page("lab.mjs", {name: on("check", case, tuning=text) for name, text in texts.items()})
    assert [outcome["results"][0]["variant"] for outcome in outcomes.values()] == list(texts)


@pytest.mark.full
def test_the_example_in_the_docs(node):
    (example,) = re.findall(r"```js\n(.*?)```", (ROOT / "docs" / "web.md").read_text(), re.DOTALL)
    printed = node("--input-type=module", input=example, cwd=ROOT).stdout
    assert printed.count(" passed\n") == len(CASES["adamw_measure"])
    assert re.search(r"^softmax_smoke \d", printed, re.MULTILINE)
