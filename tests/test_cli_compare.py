"""`wgflash bench --compare`. The earlier times are so far from any real one that no outcome depends on the clock."""

import json

import pytest
from case_files import copy_case, refusal, rows, write_cases

INSTANT, AGES = 1e-9, 1e15


def row(name, us, spread=0, **rest):
    return {"name": name, "op": "copy", "set": "", "us": us, "spread": spread, **rest}


@pytest.fixture
def compare(wgflash, tmp_path):
    """compare(old, names, *options) times a copy under each name. `old` is the file's bytes, or its JSON."""

    def compare(old, names, *options):
        (tmp_path / "old.json").write_bytes(old if isinstance(old, bytes) else json.dumps(old).encode())
        cases = write_cases(tmp_path, "copy", *map(copy_case, names))
        return wgflash("bench", cases, "--compare", "old.json", *options, check=False, cwd=tmp_path)

    return compare


def test_only_what_is_slower_by_more_than_the_noise_is_flagged(compare):
    old = [row("slower", INSTANT), row("faster", AGES), row("noisy", INSTANT, 1e30), row("gone\x1b", 1)]
    old.append(row("was_skipped", None, None))
    result = compare({"cases": old}, ["slower", "faster", "noisy", "was_skipped", "new"], "--json")
    assert [(each["old_us"], each["slower"]) for each in rows(result)] == [
        (INSTANT, True),
        (AGES, False),
        (INSTANT, False),
        (None, False),
        (None, False),
    ]
    assert result.stderr.splitlines() == [
        r"wgflash: timed only in old.json: gone\u001b",
        "wgflash: timed only in this run: was_skipped, new",
        "wgflash: slower than in old.json: slower",
        "wgflash: 1 of 3 cases got slower",
    ]
    assert result.returncode == 1


def test_rows_are_paired_by_their_knobs_whatever_variant_ran(compare):
    old = [row("c", INSTANT, set="threads=64", variant="retired"), row("c", AGES)]
    result = compare({"cases": old}, "c", "--set", "", "--set", "threads=64")
    unforced, forced = result.stdout.splitlines()[2:4]
    assert unforced.endswith("-100.0%")
    assert forced.endswith("% SLOWER  threads=64")
    assert "slower than in old.json: c (threads=64)\n" in result.stderr


def test_its_own_output_serves_however_it_was_saved_and_another_setup_is_warned_of(wgflash, compare, tmp_path):
    old = json.loads(wgflash("bench", write_cases(tmp_path, "copy", copy_case()), "--json").stdout)
    old["cases"][0]["us"] = AGES
    result = compare(json.dumps(old, indent=1).replace("\n", "\r\n").encode("utf-16"), "c")
    assert (result.returncode, result.stderr) == (0, "")

    result = compare(json.dumps(old | {"device": "Abacus", "checks": True}).encode("utf-8-sig"), "c")
    assert result.stderr.splitlines() == [
        f'wgflash: warning: old.json has device "Abacus", and this run has "{old["device"]}"',
        "wgflash: warning: old.json has checks true, and this run has false",
    ]
    assert result.returncode == 0


@pytest.mark.parametrize(
    ("old", "options", "cause"),
    [
        (b"", [], "not valid JSON"),
        (b'{"cases": [\n', [], "not valid JSON"),
        ([1], [], "holds no times"),
        ({"cases": [{"name": "c", "status": "passed"}]}, [], "holds no times"),
        ({"cases": [7]}, [], "cases[0]: name is missing"),
        ({"cases": [row("c", 1), row("d", "fast")]}, [], 'cases[1]: us is "fast"'),
        ({"cases": [row("c", 0)]}, [], "us is 0"),
        ({"cases": [row("c", 1, -1)]}, [], "spread is -1"),
        ({"cases": [row("c", 1)]}, ["--compare", "absent.json"], "absent.json"),
        ({"cases": [row("c", 1)]}, ["--profile", "minimum"], "exclude each other"),
    ],
)
def test_a_bad_file_is_refused_before_timing(compare, old, options, cause):
    assert cause in refusal(compare(old, "c", *options))
