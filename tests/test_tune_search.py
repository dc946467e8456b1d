"""The tuner without a device: its spaces, for a profile, and its search, on made-up tables of times."""

import json
import math
import statistics

import pytest
from byte_level import ALPHABET, SPECIAL, bpe_json
from case_files import blank, case, normal, refusal, rows, write_cases
from tiny_bert import TinyBert
from tiny_decoder import TinyLlama

HOPPER, BAREST = ["--profile", "nvidia-hopper"], ["--profile", "minimum"]


@pytest.fixture
def spaces(wgflash):
    """The cases of `tune --list`, by name."""

    def spaces(*arguments, profile=HOPPER):
        return {row["name"]: row for row in rows(wgflash("tune", *arguments, "--list", "--json", *profile))}

    return spaces


def knobs_of(candidate):
    return {name: int(value) for name, value in (item.split("=") for item in candidate["knobs"].split(","))}


def dropped(space, words):
    return sum(item["count"] for item in space["dropped"] if words in item["reason"])


def softmax_file(folder, **rest):
    return write_cases(folder, "softmax", case({"x": normal(512, 1024)}, {"out": blank(512, 1024)}), **rest)


# ---- Spaces


def test_every_setting_is_a_candidate_or_has_a_reason(spaces):
    space = spaces("matmul", "--filter", "matmul", "--tuning", "none")["matmul"]
    tiled = [knobs_of(item) for item in space["candidates"] if item["variant"] == "tiled"]
    assert len(tiled) + sum(item["count"] for item in space["dropped"] if item["variant"] == "tiled") == 3 * 3 * 3 * 10
    assert 50 < len(space["candidates"]) < 500
    assert len({json.dumps(item) for item in space["candidates"]}) == len(space["candidates"])
    for reason in [
        "no fragment of that shape",
        "workgroup memory",
        "registers",
        "more workgroups than fill",
        "B again",
    ]:
        assert dropped(space, reason) > 0, reason


def test_a_sum_is_cut_only_where_the_gpu_has_room(spaces):
    found = spaces("attention", "--filter", "attention_d64,attention_decode_long", "--tuning", "none")
    splits = {name: {knobs_of(item)["splits"] for item in space["candidates"]} for name, space in found.items()}
    assert splits["attention_d64"] == {1}
    assert max(splits["attention_decode_long"]) == 128


def test_the_barest_device_has_a_space_within_its_limits(spaces):
    space = spaces("attention", "--filter", "attention_d64", profile=BAREST)["attention_d64"]
    assert {item["variant"] for item in space["candidates"]} == {"tiled"}
    assert dropped(space, "no subgroup matrices") > 0
    assert dropped(space, "workgroup memory") > 0


def test_knobs_that_change_no_dispatch_are_dropped(spaces, tmp_path):
    space = spaces(softmax_file(tmp_path), "--set", "threads=256,team=128,neighbours=8,turns=1")["c"]
    # Each member has one run, which it holds whatever most_held and most_parts are.
    assert len([item for item in space["candidates"] if knobs_of(item).get("neighbours") == 8]) == 1
    assert dropped(space, "same dispatches") == 4 * 7 - 1


@pytest.mark.parametrize("name", ["WORKGROUP_SIZE", "threads"])
def test_a_tunable_space_is_honoured(spaces, tmp_path, name):
    path = softmax_file(tmp_path, tunableSpace={name: [64, 128, 48], "team": [32], "THEIR_OWN": [True, "x"]})
    default, *others = spaces(path, "--variant", "teams", "--tuning", "none")["c"]["candidates"]
    assert knobs_of(default)["threads"] == 256
    assert {(knobs_of(item)["threads"], knobs_of(item)["team"]) for item in others} == {(64, 32), (128, 32)}


def test_the_list_is_readable(wgflash, tmp_path):
    lines = wgflash("tune", softmax_file(tmp_path), "--list", *HOPPER).stdout.splitlines()
    assert lines[0].startswith("c: ")
    assert lines[0].endswith(" candidates")
    assert lines[1].startswith("  teams threads=256,")
    assert lines[1].endswith("(the default)")
    assert any(line.endswith("of teams: its team is larger than its workgroup") for line in lines)


def tiny_llama(folder):
    model = TinyLlama(folder, vocab_size=len(SPECIAL) + len(ALPHABET))
    (folder / "config.json").write_text(json.dumps(model.config))
    (folder / "tokenizer.json").write_text(json.dumps(bpe_json("smollm2")))
    return folder


def test_a_model_gives_its_own_shapes_without_its_weights(spaces, tmp_path):
    folder = tiny_llama(tmp_path / "llama")
    for path in folder.glob("*.safetensors"):
        path.unlink()
    alone, several = (spaces("--model", folder, *rest, profile=BAREST) for rest in ([], ["--sequences", 4]))
    assert {"decode 1: all keys", "decode 1: Q, K and V", "prefill 16: all keys"} <= set(alone)
    assert "decode 4: all keys" in set(several) - set(alone)
    assert all(space["candidates"] for space in alone.values())
    encoder = spaces("--model", TinyBert(tmp_path / "bert").folder, profile=BAREST)
    assert {space["op"] for space in encoder.values()} == {"matmul", "attention", "layer_norm"}


@pytest.mark.parametrize(("profile", "op"), [(HOPPER, "project_kv"), (BAREST, "matmul")])
def test_a_decoders_projection_is_tuned_in_the_form_that_the_device_binds(wgflash, tmp_path, profile, op):
    options = ["--model", tiny_llama(tmp_path / "llama"), "--context", 300, "--sequences", 4, "--set", "team=8"]
    found = rows(wgflash("tune", *options, "--list", "--json", *profile))
    by_name = {space["name"]: space for space in found}
    assert len(by_name) == len(found)
    for tokens in (1, 4):
        (space,) = (space for space in found if space["name"].startswith(f"decode {tokens}: Q, K and V"))
        assert space["op"] == op and space["candidates"]


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["matmul", "--budget", "0"], "--budget"),
        (["matmul", "--variant", "decode"], 'matmul: there is no variant "decode"'),
        (["matmul", "--set", "depth=7"], "takes depth of"),
        (["matmul", "--weights", "q4_0"], "--weights needs --model"),
        (["matmul", "--model", "."], "exclude each other"),
        (["matmul", "--output", "."], "not a file's name"),
        (["matmul", *HOPPER], "--profile describes a device that cannot run anything"),
        (["embed"], "give --model"),
    ],
)
def test_bad_arguments(wgflash, arguments, sentence):
    assert sentence in refusal(wgflash("tune", *arguments, check=False))


def test_knobs_that_suit_none_of_a_models_cases_are_refused(wgflash, tmp_path):
    options = ["--list", "--profile", "minimum", "--set", "threads=7"]
    result = wgflash("tune", "--model", tiny_llama(tmp_path / "model"), *options, check=False)
    assert result.returncode == 2 and 'cannot set "threads=7"' in result.stderr


def test_knobs_apply_only_where_the_named_variant_has_them(wgflash):
    options = ["--list", "--profile", "minimum", "--variant", "tiled", "--set", "threads=64"]
    listed = wgflash("tune", "attention", "matmul", "--filter", "attention_d128,matmul_m16", *options).stdout
    assert "  tiled threads=64," in listed and "  tiled threads_m=" in listed


def test_a_bad_tunable_space(wgflash, tmp_path):
    result = wgflash("tune", softmax_file(tmp_path, tunableSpace={"threads": 64}), check=False)
    assert "tunableSpace.threads is 64, but must be a list of at least one value" in refusal(result)


# ---- The search. Times have 2% of noise, and one in twenty reads two to five times too slow


def search(driver, op, most, *rest):
    return [json.loads(line) for line in driver("tune", "search", op, most, 30, *rest).stdout.splitlines()]


@pytest.mark.parametrize("op", ["matmul", "attention"])
def test_a_part_of_the_space_is_enough(driver, op):
    tables = search(driver, op, 70)
    assert all(table["timed"] <= 70 < table["space"] / 3 for table in tables)
    assert statistics.geometric_mean(table["loss"] for table in tables) < 1.02
    assert sum(table["loss"] > 1.05 for table in tables) <= 2


def test_an_exhaustive_search_times_all_and_is_not_misled(driver):
    tables = search(driver, "attention", 0)
    for table in tables:
        assert table["timed"] == table["space"]
        assert table["timings"] < 2.5 * table["space"]  # only contenders are timed three times
    # In one table of some hundreds, the best candidate's two timings are both outliers, and agree.
    assert sum(table["loss"] > 1.04 for table in tables) <= 1


def test_another_shapes_winner_shortens_the_search(driver):
    alone, told = (sum(math.log(t["loss"]) for t in search(driver, "matmul", 10, *rest)) for rest in ([], ["told"]))
    assert told < alone / 3


STEADY = "100 101 99 100 102 100 99 101 100"


@pytest.mark.parametrize(
    ("finalists", "winner"),
    [
        ([STEADY, "90 91 89 90 92 90 89 91 90"], 1),
        ([STEADY, "90 91 400 90 300 90 350 91 90"], 1),  # outliers do not cost a win
        (["100 500 99 100 450 100 99 101 100", STEADY], 0),  # nor do the default's give one
        ([STEADY, "99 100 98 99 101 99 98 100 99"], 0),  # 1% is too little
        ([STEADY, "80 115 85 120 90 110 95 118 93"], 0),  # a gain within the spread
        (["100 110 120 130 140 150 160 170 180", "95 104 114 123 133 142 152 161 171"], 1),  # the clock drifts
        ([STEADY, "80 80 80 80 80 80 80 80 80 out", "90 90 90 90 90 90 90 90 90"], 2),  # the fastest was wrong
    ],
)
def test_finals(driver, finalists, winner):
    assert int(driver("tune", "finals", input="\n".join(finalists) + "\n").stdout) == winner
