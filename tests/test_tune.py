"""`wgflash tune` on a device, and the knobs that it may choose. Nothing here depends on who wins."""

import json
import signal
import subprocess

import pytest
from case_files import blank, case, copy_case, normal, rows, stated, write_cases
from test_tune_search import tiny_llama

FULL = pytest.mark.full


def wide_copy(name, columns):
    return case({"x": normal(4, columns)}, {"out": blank(4, columns)}, name)


@pytest.fixture
def tune(wgflash, tmp_path):
    def tune(*arguments, **options):
        return wgflash("tune", *arguments, "--json", env={"WGFLASH_CACHE": tmp_path / "cache"}, **options)

    return tune


@pytest.mark.parametrize("options", [[], ["--without", "timestamps"]])
def test_the_winner_is_saved_merged_and_used(wgflash, tune, tmp_path, options):
    winners = {}
    for name, columns in [("short", 8), ("long", 4096)]:
        path = write_cases(tmp_path / name, "copy", wide_copy(name, columns), wide_copy("twin", columns))
        result = json.loads(tune(path, "--budget", 600, *options).stdout)
        tuned, twin = result["cases"]
        assert twin["message"] == f"it shares a row with {name}"
        assert len(tuned["candidates"]) == tuned["space"] == 3
        assert tuned["gain"] == pytest.approx(tuned["default"]["us"] / tuned["tuned"]["us"], rel=1e-4)
        assert tuned["gain"] >= 1
        assert result["output"] == str(tmp_path / "cache" / "tuning.txt")
        winners[path] = tuned
    text = (tmp_path / "cache" / "tuning.txt").read_text()
    for path, tuned in winners.items():
        is_default = all(tuned["tuned"][part] == tuned["default"][part] for part in ("variant", "knobs"))
        ending = "# the default" if is_default else f"{tuned['tuned']['knobs']} #"
        assert f"row {tuned['key']} {tuned['tuned']['variant']} {ending}" in text
        checked = rows(wgflash("check", path, "--json", "--explain", "--tuning", result["output"]))[0]
        assert checked["knobs"] == tuned["tuned"]["knobs"]
        assert "row" in checked["explanation"]


def test_the_table_and_output(wgflash, tmp_path):
    path, output = write_cases(tmp_path, "copy", copy_case()), tmp_path / "new" / "rows.txt"
    lines = wgflash("tune", path, "--exhaustive", "--output", output).stdout.splitlines()
    assert lines[2].split()[:2] == ["c", "3/3"]
    assert lines[3].startswith("Tuned 1 of 1 cases in ")
    assert lines[4] == f"The rows are in {output}"
    assert " copy " in output.read_text()


def test_a_wrong_result_is_reported_and_never_saved(tune, tmp_path):
    wrong = case({"x": stated([[1, 2]])}, {"out": stated([[1, 3]])})
    result = tune(write_cases(tmp_path, "copy", wrong), "--exhaustive", check=False)
    assert result.returncode == 1
    assert "BUG, please report it: c with --variant " in result.stderr
    assert "is 2, but must be 3" in rows(result)[0]["message"]
    assert not (tmp_path / "cache" / "tuning.txt").exists()


def test_rows_that_cannot_be_saved_fail_the_run(tune, tmp_path):
    path = write_cases(tmp_path, "copy", copy_case())
    result = tune(path, "--exhaustive", "--output", "/dev/full", check=False)
    assert result.returncode != 0
    assert json.loads(result.stdout)["output"] is None


@pytest.mark.parametrize("output", ["{cases}/rows.txt", "{folder}/new/"])
def test_a_file_that_cannot_be_written_is_refused_before_tuning(tune, tmp_path, output):
    path = write_cases(tmp_path, "copy", copy_case())
    result = tune(path, "--output", output.format(cases=path, folder=tmp_path), check=False)
    assert result.returncode != 0 and "cannot be" in result.stderr and result.stdout == ""


def test_what_cannot_be_tuned_is_skipped(tune, tmp_path):
    empty = case({"x": normal(0, 8)}, {"out": blank(0, 8)})
    assert rows(tune(write_cases(tmp_path, "copy", empty)))[0]["message"] == "it has an empty tensor"
    (huge,) = rows(tune("attention", "--filter", "attention_d128", "--budget", 1))
    assert huge["status"] == "skipped"


def test_ctrl_c_keeps_what_was_found(build_dir, tmp_path):
    path = write_cases(tmp_path, "copy", *(wide_copy(f"c{i}", 8) for i in range(2000)))
    command = [build_dir / "wgflash", "tune", path, "--exhaustive", "--json", "--output", tmp_path / "rows.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        opening = process.stdout.readline() + process.stdout.readline()
        process.send_signal(signal.SIGINT)
        cases = json.loads(opening + process.stdout.read())["cases"]
    assert process.returncode == -signal.SIGINT
    assert (cases[0]["status"], cases[-1]["message"]) == ("passed", "time ran out before its turn")
    assert cases[0]["key"] in (tmp_path / "rows.txt").read_text()


def test_several_cases_at_once_as_on_a_gpu(driver):
    assert sorted(driver("tune", "lanes").stdout.splitlines()) == [f"{name} passed 3 " for name in "abcde"]


@FULL
def test_a_tuned_model_follows_its_rows(wgflash, tune, tmp_path):
    options = ["--weights", "q8_0", "--kv", "fp8"]
    folder = tiny_llama(tmp_path / "model")
    result = json.loads(tune("--model", folder, *options, "--budget", 3000, "--set", "threads=64", timeout=3600).stdout)
    assert "failed" not in {row["status"] for row in result["cases"]}
    ran = wgflash("generate", folder, "--prompt", "a", "--explain", *options, "--tuning", result["output"])
    tuned = next(row for row in result["cases"] if row["name"] == "decode 1: all keys")["tuned"]
    assert f"attention: {tuned['variant']} {tuned['knobs']}\n" in ran.stderr


# ---- A row is checked on one shape and serves many, so every setting that a variant accepts must be right

RAGGED = "ragged,odd,edges,d37,d40,every_option,varlen,paged,window,long,live_rows,stride"
KNOBBED = ["attention", "attention_backward", "matmul", "softmax", "softmax_backward", "layer_norm", "rms_norm"]
KNOBBED += ["layer_norm_backward", "rms_norm_backward", "reduce", "cross_entropy", "dequantize", "sample", "pool"]
KNOBBED += ["project_kv"]


def check_random_knobs(wgflash, op, words, *rest):
    options = ["--filter", words, "--random-knobs", 1, "--json", *rest]
    results = rows(wgflash("check", op, *options, check=False, timeout=6000))
    assert [row for row in results if row["status"] == "failed"] == []
    assert any(row["status"] == "passed" and row["set"] == row["knobs"] for row in results)


@pytest.mark.parametrize(
    "arguments",
    [
        ("attention", "d37_dv21", "--variant", "tiled"),
        ("matmul", "ragged"),
        ("softmax", "ragged"),
        ("layer_norm", "ragged"),
    ],
)
def test_random_knobs(wgflash, arguments):
    check_random_knobs(wgflash, *arguments)


@FULL
@pytest.mark.parametrize("op", KNOBBED)
def test_many_random_knobs(wgflash, op):
    check_random_knobs(wgflash, op, RAGGED, "--seed", 1)
