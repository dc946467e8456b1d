"""The decoder of models.h, through tests/drivers/decode.c, against a forward pass in NumPy."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from tiny_decoder import GPT2, HEADS, LAYERS, LLAMA, VOCAB, TinyGpt2, TinyLlama

F32, F16, E4M3FN = 1, 2, 13
Q4_0, Q8_0 = 1, 3
STOP_ID, MAX_TOKENS, CONTEXT = 1, 2, 3

# Every size class of step has shaders of its own, so most tests keep to the same few.
SMALL = {"dtype": F32, "context_length": 64, "cache_tokens": 256, "max_sequences": 4, "batch_tokens": 16}
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 48,
}
WINDOW = {"model_type": "qwen2", "use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1}

# In a log-probability. These models' logits have a deviation of 2.4, and f16 moves them by about 0.01.
TOLERANCES = {F32: 1e-3, F16: 0.05}


def prompt(length, seed=0):
    return np.random.default_rng([length, seed]).integers(VOCAB, size=length).tolist()


@pytest.fixture(scope="session")
def decode(driver):
    def decode(folder, settings, requests=(), job=None, env=None, **config):
        job = {"settings": settings, "config": SMALL | config, "requests": requests, **(job or {})}
        return json.loads(driver("decode", folder, input=json.dumps(job), env=env).stdout)

    return decode


@pytest.fixture(scope="session")
def serve(decode):
    def serve(model, *requests, **config):
        report = decode(model.folder, model.config, requests, **config)
        assert report["message"] == ""
        return report

    return serve


@pytest.fixture
def llama(tmp_path):
    return TinyLlama(tmp_path)


def choices(model, request, reply):
    """The log-probabilities from which each token of a reply was drawn."""
    return model.log_probabilities(request["prompt"] + reply["ids"][:-1])[len(request["prompt"]) - 1 :]


def errors_of(model, request, reply):
    """How far each score is from the reference, or each greedy token from the most likely one."""
    assert reply["message"] == ""
    if request.get("score"):
        ids = request["prompt"]
        return np.abs(model.log_probabilities(ids)[np.arange(len(ids) - 1), ids[1:]] - reply["scores"])
    assert len(reply["ids"]) == request["max_tokens"]
    rows = choices(model, request, reply)
    return rows.max(1) - rows[np.arange(len(rows)), reply["ids"]]


def check(model, requests, report, dtype=F32):
    for request, reply in zip(requests, report["replies"], strict=True):
        assert errors_of(model, request, reply).max() < TOLERANCES[dtype]


def ids_of(report):
    return [reply["ids"] for reply in report["replies"]]


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


# ---- Models


@pytest.mark.parametrize(
    ("kind", "changes", "dtype"),
    [
        (TinyLlama, {"tie_word_embeddings": True, "rope_theta": 500.0, "rope_scaling": LLAMA3}, F32),
        (TinyLlama, {"rope_parameters": {"rope_type": "linear", "factor": 4, "rope_theta": 50}}, F32),
        (TinyLlama, {"rope_parameters": LLAMA3, "rope_scaling": {"type": "linear", "factor": 4}}, F32),
        (TinyLlama, {"dtype": ml_dtypes.bfloat16}, F16),
        (TinyGpt2, {}, F32),
        (TinyGpt2, {"n_head": None, "num_attention_heads": HEADS, "intermediate_size": 1}, F32),
        (TinyGpt2, {"prefix": "", "tie_word_embeddings": False}, F32),
        (TinyGpt2, {"model_type": "nanogpt"}, F32),
        full(TinyGpt2, {"model_type": "nanogpt", "nanogpt_version": "v1"}, F32),
        full(TinyGpt2, {"model_type": "nanogpt", "nanogpt_version": "v1", "use_rope": False}, F32),
        full(TinyLlama, WINDOW, F32),
        full(TinyLlama, WINDOW | {"layer_types": ["full_attention", "sliding_attention"]}, F16),
        full(TinyLlama, {"attention_bias": True, "mlp_bias": True, "head_dim": 22, "num_key_value_heads": 1}, F32),
        full(TinyGpt2, {"dtype": np.float16}, F16),
    ],
)
def test_greedy_tokens_and_scores(serve, tmp_path, kind, changes, dtype):
    model = kind(tmp_path, **changes)
    requests = [{"prompt": prompt(21), "max_tokens": 20}, {"prompt": prompt(40), "score": 1}]
    check(model, requests, serve(model, *requests, dtype=dtype), dtype)


@pytest.mark.parametrize("saved", ["the head alone", "a copy", "another head"])
def test_a_tied_head_is_read_as_transformers_5_reads_it(serve, llama, saved):
    untied_bytes = sum(values.nbytes for values in llama.weights.values())
    llama.config["tie_word_embeddings"] = True
    head = llama.weights["lm_head.weight"]
    if saved == "the head alone":
        del llama.weights["embed_tokens.weight"]
    if saved == "a copy":
        llama.weights["embed_tokens.weight"] = head.copy()
    llama.save()
    llama.weights.setdefault("embed_tokens.weight", head)
    requests = [{"prompt": [1], "max_tokens": 9}]
    report = serve(llama, *requests)
    check(llama, requests, report)
    assert report["weight_bytes"] == untied_bytes - head.nbytes * (saved != "another head")


@pytest.mark.full
@pytest.mark.parametrize(
    ("device", "env"),
    [({"without": 31, "default_limits": 1}, {}), ({"binding_limit": 16384}, {"WGFLASH_RUNTIME": "wgpu"})],
)
def test_lesser_devices(serve, llama, device, env):
    requests = [{"prompt": prompt(n), "max_tokens": n} for n in (21, 3)] + [{"prompt": prompt(20), "score": 1}]
    check(llama, requests, serve(llama, *requests, dtype=F16, job={"device": device}, env=env), F16)


@pytest.mark.parametrize("kind", [TinyLlama, full(TinyGpt2)])
def test_reading_ahead_adds_a_dispatch_a_layer_and_changes_no_token(serve, tmp_path, kind):
    model, request = kind(tmp_path), {"prompt": prompt(5), "max_tokens": 20}
    without, ahead = (serve(model, request, prefetch_bytes=size) for size in (1, 1 << 20))
    check(model, [request], ahead)
    assert ids_of(ahead) == ids_of(without)
    assert ahead["dispatches"] - without["dispatches"] == LAYERS * (request["max_tokens"] - 1)


def in_blocks(matrix, bits):
    """What ggml's Q8_0 or Q4_0 makes of a matrix."""
    blocks = np.float32(matrix).reshape(-1, 32)
    peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1)
    scales = np.abs(peaks) / 127 if bits == 8 else peaks / -8
    codes = np.floor(blocks / scales + 0.5)
    return ((codes if bits == 8 else np.minimum(codes, 7)) * np.float16(scales)).reshape(matrix.shape)


@pytest.mark.parametrize(("format", "bits"), [(Q4_0, 4), full(Q8_0, 8)])
def test_quantized_weights(serve, llama, format, bits):
    requests = [{"prompt": [5], "max_tokens": 30}]
    report = serve(llama, *requests, weight_format=format)
    size = 0
    for name, values in llama.weights.items():
        own_bits = 32 if values.ndim == 1 else bits if name.startswith("layers") else 8
        size += values.size * (own_bits + 0.5 * (values.ndim - 1)) / 8
        if values.ndim == 2:
            llama.weights[name] = in_blocks(values, own_bits)
    check(llama, requests, report)
    assert report["weight_bytes"] == size


@pytest.mark.parametrize(("model_type", "element_bytes"), [("llama", 1 + 1), full("qwen2", 4 + 1)])
def test_fp8_cache(serve, tmp_path, model_type, element_bytes):
    model = TinyLlama(tmp_path, model_type=model_type)
    if model_type == "qwen2":  # as in the real ones: a slowly turning channel of the keys is beyond fp8's range
        model.weights["layers.0.self_attn.k_proj.bias"][7] = 600
        model.save()
    request = {"prompt": prompt(40), "score": 1}
    report = serve(model, request, cache_dtype=E4M3FN)
    assert 1e-3 < errors_of(model, request, report["replies"][0]).mean() < 0.2  # fp8 is 3% off, and logits are 2.4
    assert report["cache_bytes"] == LAYERS * 256 * 32 * element_bytes


@pytest.mark.parametrize("factors", [{"mlp.gate": 1000, "mlp.up": 1000}, {"self_attn.v": 5e4}], ids=["mlp", "values"])
def test_an_overflow_is_an_error_and_f32_avoids_it(serve, llama, factors):
    for name, factor in factors.items():
        llama.weights[f"layers.0.{name}_proj.weight"] *= factor
    llama.save()
    requests = [{"prompt": prompt(5), "max_tokens": 3}, {"prompt": prompt(5), "score": 1}]
    for reply in serve(llama, *requests, dtype=F16)["replies"]:
        assert reply["ids"] == []
        assert "overflowed f16; use dtype f32" in reply["message"]
    check(llama, requests, serve(llama, *requests))


def test_a_weight_beyond_f16_chooses_f32(serve, llama):
    llama.weights["embed_tokens.weight"][0, 0] = 1e5
    llama.save()
    assert serve(llama, dtype=0)["dtype"] == F32


# ---- Batches


def test_requests_join_and_leave_the_batch(serve, llama):
    requests = [{"prompt": prompt(1 + 11 * i % 37), "max_tokens": 1 + 7 * i % 23} for i in range(12)]
    requests[1]["on_token"] = {3: {"add": 12}}
    requests += [{"prompt": prompt(30), "max_tokens": 9, "held": 1}, {"prompt": prompt(64), "score": 1}]
    report = serve(llama, *requests)
    check(llama, requests, report)
    order = report["order"]
    assert order.index(4) < len(order) - order[::-1].index(3)
    assert report["unfinished"] == 0


@pytest.mark.heavy
def test_a_batch_passes_between_the_lists_for_few_keys_and_for_many(serve, llama):
    """The first reply grows past 256 tokens, and ends before the others."""
    requests = [{"prompt": prompt(250), "max_tokens": 12}, *({"prompt": prompt(n), "max_tokens": 25} for n in (1, 9))]
    check(llama, requests, serve(llama, *requests, context_length=300, cache_tokens=512))


def test_a_long_prompt_does_not_hold_up_a_reply(serve, llama):
    requests = [
        {"prompt": [1], "max_tokens": 20, "on_token": {2: {"add": 1}}},
        {"prompt": prompt(60), "max_tokens": 2, "held": 1},
    ]
    report = serve(llama, *requests)
    check(llama, requests, report)
    assert 2 + 4 <= report["order"].index(1) < 20  # a token came with each of the four chunks


def test_a_full_cache_makes_a_request_wait(serve, llama):
    requests = [{"prompt": prompt(20, i), "max_tokens": 20} for i in range(3)]
    report = serve(llama, *requests, cache_tokens=64)
    check(llama, requests, report)
    assert report["order"] == [0] * 20 + [1] * 20 + [2] * 20


def test_endings_and_counts(serve, llama):
    request = {"prompt": prompt(20), "max_tokens": 10}
    report = serve(llama, request)
    assert (report["prefill_tokens"], report["decode_tokens"]) == (20, 9)
    assert report["prefill_seconds"] > 0 and report["decode_seconds"] > 0
    ids = report["replies"][0]["ids"]
    others = [request | {"stop_ids": [VOCAB, ids[4]]}, {"prompt": prompt(60)}, {"prompt": prompt(64), "max_tokens": 5}]
    replies = serve(llama, request, *others, {"prompt": [7], "score": 1})["replies"]
    assert [reply["message"] for reply in replies] == [""] * 5
    assert [reply["ids"] for reply in replies[:2]] == [ids, ids[: ids.index(ids[4]) + 1]]
    assert [len(reply["ids"]) for reply in replies[2:]] == [4, 1, 0]
    assert [reply["ending"] for reply in replies[:4]] == [MAX_TOKENS, STOP_ID, CONTEXT, CONTEXT]


def test_a_token_is_handed_out_before_the_next_list_is_made(serve, llama):
    first, second = serve(llama, {"prompt": prompt(5), "max_tokens": 2})["replies"][0]["made"]
    assert first < second


def test_a_step_that_nobody_waits_for_is_not_counted(serve, llama):
    request = {"prompt": [1], "max_tokens": 9}
    report = serve(llama, request | {"stop_ids": list(range(VOCAB))})
    assert (report["prefill_tokens"], report["decode_tokens"], report["decode_seconds"]) == (1, 0, 0)


def test_cancelling_frees_the_pages_and_spares_the_rest(serve, llama):
    actions = {2: {"cancel": 2}, 3: {"cancel": 0}}
    requests = [{"prompt": prompt(9, i), "max_tokens": 20} for i in range(4)]
    report = serve(llama, requests[0] | {"on_token": actions}, *requests[1:], cache_tokens=64)
    assert [len(ids) for ids in ids_of(report)] == [3, 20, 0, 20]
    assert ["cancelled" in reply["message"] for reply in report["replies"]] == [True, False, True, False]
    check(llama, requests[1::2], {"replies": report["replies"][1::2]})


@pytest.mark.parametrize("seed", range(2))
def test_random_stops_and_cancellations_leave_every_token_right(serve, llama, seed):
    """Each frees pages and rows while a step that uses them is under way."""
    random = np.random.default_rng(seed)
    requests = [
        {"prompt": prompt(length, i), "max_tokens": 1 + i % 19, "stop_ids": prompt(i % 25, seed)}
        for i, length in enumerate(random.choice([1, 2, 15, 16, 17, 32, 33, 63, 64], 30).tolist())
    ]
    for i in range(0, 27, 4):
        requests[i]["on_token"] = {1: {"cancel": i + int(random.integers(3))}}
    replies = serve(llama, *requests)["replies"]
    assert {reply["message"] for reply in replies} == {"", "the request was cancelled"}
    assert {reply.get("ending") for reply in replies} >= {STOP_ID, MAX_TOKENS, CONTEXT}
    for request, reply in zip(requests, replies, strict=True):
        if reply["ids"]:
            cut_short = request | {"max_tokens": len(reply["ids"])}
            assert errors_of(llama, cut_short, reply | {"message": ""}).max() < TOLERANCES[F32]


@pytest.mark.parametrize("token", [1, 3, 5])
def test_a_callback_may_release_the_decoder(serve, llama, token):
    request = {"prompt": [1], "max_tokens": 5}
    report = serve(llama, request | {"on_token": {token: {"release": 1}}}, *[request] * 5)
    assert [reply["message"] for reply in report["replies"]] == ["the decoder was released"] * 6
    assert len(report["replies"][0]["ids"]) == token


@pytest.mark.parametrize(("tokens", "format"), [(0, 0), (0, Q4_0), (2, 0)])
def test_the_context_may_be_released_first(serve, llama, tokens, format):
    report = serve(llama, *[{"prompt": [1]}] * 5, job={"leave_after": tokens}, weight_format=format)
    assert [reply["message"] for reply in report["replies"]] == ["its list or context was released"] * 5


# ---- Sampling


def test_draws_depend_on_the_seed_alone(serve, llama):
    request = {"prompt": prompt(19), "max_tokens": 20, "temperature": 2, "seed": 5}
    (alone,) = ids_of(serve(llama, request))
    _, together, reseeded = ids_of(serve(llama, {"prompt": prompt(7), "max_tokens": 9}, request, request | {"seed": 6}))
    assert alone == together != reseeded


def test_each_request_has_its_own_cuts(serve, llama):
    cuts = [{"top_k": 3}, {"top_p": 0.3}, {}]
    requests = [{"prompt": [3], "max_tokens": 60, "temperature": 1, **cut} for cut in cuts]
    ranks, masses = [], []
    for request, reply in zip(requests, serve(llama, *requests)["replies"], strict=True):
        rows = choices(llama, request, reply)
        likelier = rows > rows[np.arange(len(rows)), reply["ids"]][:, None] + TOLERANCES[F32]
        ranks.append(likelier.sum(1).max())
        masses.append((np.exp(rows) * likelier).sum(1).max())
    assert ranks[0] == 2 < ranks[2]
    assert 0 < masses[1] < 0.3 < masses[2]


# ---- Memory


@pytest.mark.heavy
def test_nothing_is_made_from_1_to_512_keys(serve, llama):
    request = {"prompt": [1], "max_tokens": 512}
    report = serve(llama, request, context_length=520)
    check(llama, [request], report)
    assert len(set(report["replies"][0]["made"])) == 1
    staging = report["device_bytes"] - sum(report[f"{part}_bytes"] for part in ("weight", "cache", "scratch"))
    assert 0 <= staging <= 8192


def test_scratch_grows_at_most_linearly(serve, tmp_path):
    model = TinyLlama(tmp_path, max_position_embeddings=32000)
    request = {"prompt": prompt(20), "max_tokens": 2}
    short, long = (serve(model, request, context_length=length) for length in (3200, 32000))
    assert long["cache_bytes"] == 10 * short["cache_bytes"]
    assert long["scratch_bytes"] < 10 * short["scratch_bytes"]


def test_the_cache_keeps_within_a_binding(decode, llama):
    report = decode(llama.folder, llama.config, job={"device": {"default_limits": 1}}, cache_tokens=2**31)
    assert report["cache_tokens"] == 2**27 / (32 * 4)


# ---- Bad input


def test_bad_requests_are_refused(serve, llama):
    refusals = {
        "the prompt has 65 tokens, but the context holds 64": {"prompt": prompt(65)},
        "the prompt has no tokens": {"prompt": []},
        "prompt[1] is 101, but vocab_size is 101": {"prompt": [1, VOCAB]},
        "prompt[0] is -1, but vocab_size is 101": {"prompt": [-1]},
        "temperature is -1; it must be finite, and at least 0": {"prompt": [1], "temperature": -1},
        "top_p is 1.5; it must be from 0 to 1": {"prompt": [1], "top_p": 1.5},
    }
    replies = serve(llama, *refusals.values())["replies"]
    assert [reply["message"] for reply in replies] == [f"decoder: {words}" for words in refusals]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "mistral"}, 'model_type is "mistral"; wgflash supports only llama, qwen2, gpt2'),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4}}, 'rope_scaling.rope_type is "yarn"'),
        ({"rope_scaling": {"type": "dynamic", "factor": 4}}, 'rope_scaling.type is "dynamic"'),
        ({"rope_scaling": {"factor": 4}}, "rope_scaling.rope_type is missing"),
        ({"rope_parameters": LLAMA3 | {"low_freq_factor": None}}, "rope_parameters.low_freq_factor is missing"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ({"hidden_act": "relu2"}, 'hidden_act is "relu2"'),
        ({"quantization_config": {"bits": 4}}, "quantization_config is set"),
        ({"num_key_value_heads": 3}, "num_attention_heads is 4, which num_key_value_heads, 3, does not divide"),
        ({"head_dim": 15}, "head_dim is 15"),
        (WINDOW | {"sliding_window": None}, "use_sliding_window is true, but sliding_window is missing"),
        (WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}, "layer_types is ["),
        ({"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx is true"),
        ({"model_type": "gpt2", "scale_attn_weights": False}, "scale_attn_weights is false"),
        ({"model_type": "qwen2"}, "weight layers.0.self_attn.q_proj.bias is missing"),
        ({"intermediate_size": 64}, "gate_proj.weight has size 96 on axis 0, but the config implies 64"),
        ({"max_position_embeddings": 32}, "context_length is 64; it must be from 1 to 32"),
    ],
)
def test_bad_configs_are_refused_by_name(decode, llama, changes, words):
    assert words in decode(llama.folder, GPT2 | llama.config | changes)["message"]


def test_quantizing_needs_whole_blocks(decode, llama):
    report = decode(llama.folder, llama.config | {"intermediate_size": 48}, weight_format=Q8_0)
    assert "inner_width is 48, which the length of a quantized block, 32, does not divide" in report["message"]


# ---- transformers


@pytest.mark.full
@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "llama", **LLAMA, "rope_parameters": LLAMA3 | {"rope_theta": 500.0}},
        {**LLAMA, **WINDOW, "tie_word_embeddings": True},
        {"model_type": "gpt2", **GPT2},
    ],
    ids=lambda config: config["model_type"],
)
def test_a_model_saved_by_transformers_gives_its_tokens(decode, torch_python, tmp_path, config):
    ids = prompt(21)
    job = {"config": config | {"vocab_size": VOCAB}, "prompt": ids, "max_tokens": 30}
    script = Path(__file__).with_name("transformers_decoder.py")
    wanted = json.loads(torch_python(script, tmp_path, input=json.dumps(job)).stdout)
    requests = [{"prompt": ids, "max_tokens": 30}, {"prompt": ids + wanted["ids"], "score": 1}]
    reply, scored = decode(tmp_path, json.loads((tmp_path / "config.json").read_text()), requests)["replies"]
    assert reply["ids"] == wanted["ids"]
    assert scored["scores"] == pytest.approx(wanted["scores"], abs=TOLERANCES[F32])


# ---- The bench


@pytest.mark.full
def test_the_bench_case_is_checked_and_timed(wgflash):
    result = wgflash("bench", "generate", "--preset", "smoke", "--explain", "--json", sanitized=False)
    (case,) = json.loads(result.stdout)["cases"]
    assert case["status"] == "passed" and case["us"] > 0
    assert "Memory: weights 60.8 MiB" in case["explanation"]  # 49152 x 576 and a layer's 3.54 million, in f16
