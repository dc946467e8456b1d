"""The backward pass's options in combination, its pieces and its refusals; and dropout's check values."""

import functools
import random

import numpy as np
import pytest
from attention_options import BACKWARD_OPTIONS, backward_case, choices_covering_all_pairs
from case_files import blank, case, normal, refusal, rows, stated, write_cases
from safetensors.numpy import load_file, save_file

FULL = pytest.mark.full
VARIANTS = ["matrix", "tiled", "plain"]
SHARES = 8


@functools.cache
def all_pairs(variant):
    return list(choices_covering_all_pairs(random.Random(variant), variant, BACKWARD_OPTIONS))


@pytest.fixture
def check(request, wgflash, tmp_path):
    def check(variant, cases, *options):
        if variant == "matrix":
            request.getfixturevalue("needs_matrix")
        path = write_cases(tmp_path, "attention_backward", *cases)
        results = rows(wgflash("check", path, "--json", "--variant", variant, *options, check=False, timeout=7200))
        assert [row for row in results if row["status"] != "passed"] == []
        assert len(results) == len(cases) > 0

    return check


@FULL
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_pair_of_options(check, variant, share):
    choices = all_pairs(variant)[share::SHARES]
    check(variant, [backward_case(random.Random(repr(choice)), choice, variant) for choice in choices])


def with_forward_results(inputs, out, lse):
    return inputs | {"out": normal(*out), "lse": {**normal(*lse), "offset": 4}, "d_out": normal(*out)}


@pytest.mark.parametrize("limit", [4100, pytest.param(13000, marks=FULL)])  # cut between heads too, or sequences alone
def test_pieces_add_up_the_sinks_and_keep_their_random_bytes(check, limit):
    inputs = {"q": normal(4, 30, 8), "k": normal(2, 30, 8), "v": normal(2, 30, 8), "bias": normal(3, 4, 20, 20)}
    inputs |= {
        "seq_starts": stated([1, 4, 24, 29], "int32"),
        "sinks": normal(4),
        "random": stated([1, 2, 3, 4], "int32"),
    }
    outputs = {f"d_{name}": blank(*inputs[name]["shape"]) for name in ("q", "k", "v", "bias", "sinks")}
    attrs = {"layout": "heads_first", "dropout": 0.4}
    check(
        "plain",
        [case(with_forward_results(inputs, (4, 30, 8), (4, 30)), outputs, attrs=attrs)],
        "--binding-limit",
        limit,
    )


@FULL
@pytest.mark.parametrize("variant", VARIANTS)
def test_padding_may_hold_nan(check, variant):
    def padded(live, room):
        values = np.random.default_rng(live).normal(size=(1, room, 1, 32)).astype(object)
        values[:, live:] = "NaN"
        return stated(values.tolist(), "float16")

    inputs = dict.fromkeys(["q", "out", "d_out"], padded(2, 3)) | {"k": padded(3, 5), "v": padded(3, 5)}
    inputs |= {"lse": stated([[[3, 3, "NaN"]]]), "q_lengths": stated([2], "int32"), "kv_lengths": stated([3], "int32")}
    check(variant, [case(inputs, {f"d_{name}": blank(*inputs[name]["shape"], dtype="float16") for name in "qkv"})])


QKV = with_forward_results({name: normal(2, 4, 1, 32) for name in "qkv"}, (2, 4, 1, 32), (2, 1, 4))
RANDOM = {"random": stated([1, 0, 0, 0], "int32")}


@pytest.mark.parametrize(
    ("changes", "outputs", "attrs", "sentence"),
    [
        ({"lse": normal(2, 4, 1)}, {}, {}, "lse has shape [2, 4, 1], but must be [2, 1, 4]"),
        ({"d_out": normal(2, 4, 1, 32, dtype="float16")}, {}, {}, "d_out is f16, but must be f32"),
        ({"k": normal(2, 4, 1, 32, dtype="float8e4m3fn")}, {}, {}, "k is e4m3fn, but must be f32, f16 or bf16"),
        ({"k_scales": normal(1)}, {}, {}, "k_scaling is 1, but must be 0 in the backward pass"),
        ({}, {"d_bias": blank(2, 1, 4, 4)}, {}, "with_d_bias is 1, but must be 0 without with_bias"),
        (RANDOM, {}, {"dropout": 1}, "dropout is 1, but must be at least 0 and below 1"),
        ({}, {}, {"dropout": 0.5}, "the input random is missing"),
    ],
)
def test_refusals(wgflash, tmp_path, changes, outputs, attrs, sentence):
    path = write_cases(
        tmp_path, "attention_backward", case(QKV | changes, {"d_q": blank(2, 4, 1, 32), **outputs}, attrs=attrs)
    )
    assert sentence in refusal(wgflash("check", path, check=False))


def test_dropout_has_composable_kernels_bytes_and_keeps_by_them(wgflash, tmp_path):
    """With equal scores and V the identity, the output is the weights after dropout."""
    zeros, keys = np.zeros((1, 46, 1, 8), np.float32), 72
    tensors = {"q": zeros, "k": np.zeros((1, keys, 1, 8), np.float32), "random": np.array([1, 0, 0, 0], np.int32)}
    save_file({**tensors, "v": np.eye(keys, dtype=np.float32).reshape(1, keys, 1, keys)}, tmp_path / "in")
    words = "dropout=0.2", "with_dropout_bytes=1", "--variant", "plain"
    wgflash("run", "attention", *words, "--input", tmp_path / "in", "--output", tmp_path / "out")
    got = load_file(tmp_path / "out")
    drawn = got["dropout_bytes"][0, 0]
    places = [(0, 0), (1, 0), (0, 1), (8, 0), (16, 0), (45, 70)]
    assert [drawn[place] for place in places] == [123, 181, 195, 26, 242, 201]
    np.testing.assert_allclose(got["out"][0, :, 0], (drawn <= 204) / 0.8 / keys, rtol=1e-6)
