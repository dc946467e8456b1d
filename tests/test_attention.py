"""Attention's options in combination, and its refusals."""

import functools
import itertools
import random

import pytest
from attention_options import EVERYTHING, OPTIONS, attention_case, choices_covering_all_pairs, is_legal, pairs_of
from case_files import blank, case, normal, refusal, rows, stated, write_cases

FULL = pytest.mark.full
VARIANTS = ["decode", "matrix", "tiled", "plain"]
SHARES = 16


@functools.cache
def all_pairs(variant):
    return list(choices_covering_all_pairs(random.Random(variant), variant))


@pytest.fixture
def check(request, wgflash, tmp_path):
    def check(variant, choices, *options):
        if variant == "matrix":
            request.getfixturevalue("needs_matrix")
        cases = [attention_case(random.Random(repr(choice)), choice, variant) for choice in choices]
        path = write_cases(tmp_path, "attention", *cases)
        results = rows(wgflash("check", path, "--json", *options, check=False, timeout=7200))
        assert [row for row in results if row["status"] != "passed"] == []
        assert len(results) == len(choices) > 0

    return check


def test_the_choices_cover_every_legal_pair():
    covered = set().union(*map(pairs_of, all_pairs("tiled")))
    for a, b in itertools.combinations(sorted(OPTIONS), 2):
        for pair in itertools.product(((a, x) for x in OPTIONS[a]), ((b, y) for y in OPTIONS[b])):
            assert (pair in covered) == is_legal(dict(pair), "tiled")


@FULL
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_pair_of_options(check, variant, share):
    check(variant, all_pairs(variant)[share::SHARES])


@pytest.mark.parametrize("variant", [pytest.param(v, marks=FULL if v in ("matrix", "plain") else []) for v in VARIANTS])
def test_a_sample_of_the_pairs(check, variant):
    """Large heads take a software adapter long to compile."""
    check(variant, [choice for choice in all_pairs(variant) if max(choice["sizes"]) <= 48][:3])


@pytest.mark.parametrize("variant", VARIANTS)
def test_all_options_at_once_under_default_limits(check, variant):
    check(variant, [EVERYTHING], "--limits", "default", "--checks", "on")


@pytest.mark.parametrize("variant", ["decode", *(pytest.param(variant, marks=FULL) for variant in ("tiled", "plain"))])
def test_all_options_with_no_optional_feature(check, variant):
    check(variant, [EVERYTHING], "--runtime", "wgpu", "--without", "all", "--limits", "default")


@pytest.mark.parametrize("limit", [2600, 9000])  # cut between queries too, and between sequences alone
def test_pieces_keep_their_lengths_pages_and_scales(wgflash, tmp_path, limit):
    inputs = {"q": normal(3, 20, 4, 16, dtype="float8e4m3fn"), "q_scales": normal(3, 4, 4), "slopes": normal(3, 4)}
    inputs |= {name: normal(9, 4, 2, 16, dtype="float16") for name in "kv"} | {"k_scales": normal(3, 2)}
    inputs |= {"page_table": {**blank(9, dtype="int32"), "dist": "shuffle"}, "sinks": normal(4)}
    inputs |= {"page_starts": stated([0, 2, 8, 9], "int32"), "q_lengths": stated([20, 13, 2], "int32")}
    attrs = {"mask": "causal", "window_left": 6, "q_scale_tokens": 5}
    path = write_cases(tmp_path, "attention", case(inputs, {"out": blank(3, 20, 4, 16)}, attrs=attrs))
    (row,) = rows(wgflash("check", path, "--json", "--variant", "plain", "--binding-limit", limit))
    assert row["status"] == "passed"


@FULL
@pytest.mark.parametrize(("layout", "limit"), [("heads_first", 5500), ("tokens_first", 70000)])
def test_pieces_of_a_mixed_batch_with_two_kernels_and_splits(wgflash, tmp_path, layout, limit):
    """Q forces a cut between heads, or else the bias one between sequences."""
    q = [8, 30, 16] if layout == "heads_first" else [30, 8, 16]
    inputs = {"q": normal(*q, dtype="float16"), **{name: normal(9, 4, 4, 16, dtype="float16") for name in "kv"}}
    inputs |= {"page_table": {**blank(9, dtype="int32"), "dist": "shuffle"}, "k_scales": normal(4, 4)}
    inputs |= {"page_starts": stated([0, 2, 6, 7, 9], "int32"), "seq_starts": stated([0, 1, 20, 21, 29], "int32")}
    inputs |= {"q_lengths": stated([1, 17, 1, 1], "int32"), "sinks": normal(8), "qkv_bias": normal(256)}
    if layout == "tokens_first":
        inputs["bias"] = normal(4, 8, 64, 16)
    outputs = {"out": blank(*q, dtype="float16"), "lse": blank(8, 30)}
    choice = {"variant": "tiled", "knobs": "splits=2,kernels=2"}
    path = write_cases(tmp_path, "attention", case(inputs, outputs, attrs={"layout": layout}, wgflash=choice))
    (row,) = rows(wgflash("check", path, "--json", "--binding-limit", limit))
    assert row["status"] == "passed"


QKV = {name: normal(2, 4, 1, 32) for name in "qkv"}
TABLE = {"page_table": stated([[0, 1], [1, 0]], "int32"), "kv_lengths": stated([8, 3], "int32")}
RAGGED = {name: normal(4, 1, 32) for name in "qkv"} | {"seq_starts": stated([0, 1, 4], "int32")}
LIST = {"page_table": stated([0, 1], "int32"), "page_starts": stated([0, 1, 2], "int32")}


@pytest.mark.parametrize(
    ("changes", "attrs", "sentence"),
    [
        (
            {**TABLE, "page_table": stated([[0, 2], [1, 0]], "int32")},
            {},
            "sequence 0 the page 2, but it must be from 0 to 1",
        ),
        ({**TABLE, "kv_lengths": stated([8, 9], "int32")}, {}, "sequence 1 the length 9, but it must be from 0 to 8"),
        ({"page_table": TABLE["page_table"]}, {}, "the input kv_lengths is missing"),
        ({**LIST, "page_starts": stated([0, 2, 1], "int32")}, {}, "sequence 1 the end 1, but it must be from 2 to 2"),
        ({**LIST, "last_page_lengths": stated([5, 1], "int32")}, {}, "the length 5, but it must be from 0 to 4"),
        ({**RAGGED, "seq_starts": stated([0, 3, 2], "int32")}, {}, "sequence 1 the end 2, but it must be from 3 to 4"),
        ({**RAGGED, "seq_starts": stated([-1, 4], "int32")}, {}, "sequence 0 the start -1, but it must be from 0 to 4"),
        ({**RAGGED, "kv_starts": stated([0, 2, 5], "int32")}, {}, "kv_starts gives sequence 1 the end 5"),
        ({**TABLE, "bias": normal(4, 7)}, {}, "a length of 8, but bias covers only 7"),
        (TABLE, {"cache_layout": "vectorized"}, "must be [pages, heads, channels / x, page_size, x]"),
        ({"q_lengths": stated([4, -1], "int32")}, {}, "sequence 1 the length -1, but it must be from 0 to 4"),
        ({}, {"cache_layout": "heads_first"}, "cache_layout is 1, but must be 0 without paging"),
        ({}, {"kept_keys": 4}, "kept_keys is 4, but must be 0 without with_window"),
        ({}, {"soft_cap": -1}, "soft_cap is -1, but must be from 0 to 1e30"),
        ({"k": normal(2, 4, 1, 32, dtype="int8")}, {}, "k is i8, but must be f32, f16, bf16, a float8 or e2m1"),
        ({"k": normal(2, 4, 1, 22, dtype="uint8")}, {"k_format": "q5_0"}, "a cache may only be q8_0 or q4_0"),
        ({"k": normal(2, 4, 1, 32, dtype="float4e2m1")}, {"k_strides": [0, 33, 0, 0]}, "its others even"),
        ({"k_scales": normal(2, 3, 1)}, {"kv_scale_tokens": 2}, "k_scales has shape [2, 3, 1], but must be [2, 2, 1]"),
        ({}, {"v_scaling": "per_head"}, "the input v_scales is missing"),
    ],
)
def test_refusals(wgflash, tmp_path, changes, attrs, sentence):
    path = write_cases(tmp_path, "attention", case(QKV | changes, attrs=attrs))
    assert sentence in refusal(wgflash("check", path, check=False))
