"""`wgflash generate` from end to end: tiny random models against NumPy, and real ones against transformers."""

import functools
import itertools
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from byte_level import ALPHABET, SPECIAL, bpe_json
from tiny_bert import reference_ids
from tiny_decoder import POSITIONS, TinyGpt2, TinyLlama
from tokenizers import Tokenizer

SMOLLM2, DISTILGPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
PROMPTS = ["The cat is", "a", "Crème, 你好!", "x" * 40, "the <|im_end|> cat"]
VOCAB = len(SPECIAL) + len(ALPHABET)
END, IM_START, IM_END = range(3)


def ids_of(text):
    """The tiny tokenizers have no merges, so each byte is a token."""
    return [len(SPECIAL) + byte for byte in text.encode()]


def write(model, name, value):
    (model.folder / name).write_text(json.dumps(value))


def make(tmp_path, kind=TinyLlama, family="smollm2"):
    model = kind(tmp_path / "model", vocab_size=VOCAB)
    write(model, "config.json", model.config)
    write(model, "tokenizer.json", bpe_json(family))
    return model


def greedy(model, prompt_ids, count, stops=()):
    ids = []
    while len(ids) < count and not set(ids) & set(stops):
        ids.append(int(model.log_probabilities(prompt_ids + ids)[-1].argmax()))
    return ids


def make_it_recite(model, text):
    """With layers that add nothing, each token decides the next. The text's bytes must differ; then it stops."""
    ids = [*ids_of(text), END]
    for name in model.weights:
        model.weights[name][:] = "norm" in name
    for channel, (id, following) in enumerate(itertools.pairwise(ids)):
        model.weights["embed_tokens.weight"][id, channel] = model.weights["lm_head.weight"][following, channel] = 1
    model.save()
    write(model, "generation_config.json", {"eos_token_id": END})


@pytest.fixture
def model(tmp_path):
    return make(tmp_path)


@pytest.fixture
def generate(wgflash):
    def generate(model, *options, prompts=None, **keywords):
        if prompts is not None:
            options, keywords["input"] = (*options, "--prompts", "-"), "".join(f"{text}\n" for text in prompts)
        return wgflash("generate", model.folder, "--dtype", "f32", "--max-tokens", 6, *options, **keywords)

    return generate


@pytest.fixture
def start(build_dir, model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [build_dir / "wgflash", "generate", model.folder, "--dtype", "f32", "--prompts", "-"]
    return lambda *options: subprocess.Popen([*command, *options], bufsize=0, **pipes)


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def refusal(result):
    assert (result.returncode, result.stdout) == (2, "")
    [sentence] = result.stderr.splitlines()
    return sentence


# ---- Replies


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        (TinyLlama, "llama3"),
        (TinyGpt2, "gpt2"),
        pytest.param(functools.partial(TinyGpt2, model_type="nanogpt"), "gpt2", marks=pytest.mark.full),
    ],
)
def test_replies_come_in_order_and_end_at_stop_ids(generate, tmp_path, kind, family):
    model = make(tmp_path, kind, family)
    path = model.folder / "tokenizer.json"
    prompts = reference_ids(path, PROMPTS, POSITIONS)
    stops = [greedy(model, prompts[1], 2)[-1], greedy(model, prompts[3], 1)[-1]]
    write(model, "generation_config.json", {"eos_token_id": stops})
    tokenizer = Tokenizer.from_file(str(path)).compile()
    replies = [greedy(model, ids, 6, stops) for ids in prompts]
    result = generate(model, "--json", "--sequences", 2, prompts=PROMPTS)
    assert rows(result) == [
        {"prompt_ids": prompt, "ids": ids, "text": tokenizer.decode(ids)}
        for prompt, ids in zip(prompts, replies, strict=True)
    ]
    memory, rates = result.stderr.splitlines()[-2:]
    assert re.search(r"GPU memory: weights [\d.]+ MiB, cache [\d.]+ MiB for \d+ tokens, scratch [\d.]+ MiB", memory)
    assert re.search(r"prefill \d+ tokens at [\d.]+ tokens/s, decode \d+ tokens at [\d.]+ tokens/s", rates)


def test_text_is_whole_characters_and_cannot_steer_a_terminal(generate, model):
    make_it_recite(model, "Aé\x1b[語\r\n\t🙂\u202e")
    plain = generate(model, "--max-tokens", 40, prompts=["A", "["]).stdout
    assert plain == "é\\u001b[語\\u000d\n\t🙂\\u202e\n\n語\\u000d\n\t🙂\\u202e\n\n"
    assert generate(model, "--prompt", "[", "--max-tokens", 2).stdout == "\ufffd\n"
    result = generate(model, "--prompt", "A", "--json")
    assert "\x1b" not in result.stdout
    assert rows(result)[0]["text"] == "é\x1b[\ufffd"


def test_sampling(generate, model):
    def sample(*options):
        result = generate(model, "--json", *options, prompts=["a", "a"])
        return [row["ids"] for row in rows(result)], result.stderr

    first, messages = sample("--temperature", 2)
    seed = int(re.search(r"sampled with --seed (\d+)", messages)[1])
    assert sample("--temperature", 2, "--seed", seed)[0] == first
    [one, again], [other, _] = (sample("--top-k", 200, "--seed", seed)[0] for seed in (1, 2))
    assert one not in (again, other)
    for cut in (("--top-k", 1), ("--top-p", 0), ("--top-p", 0.001)):
        assert sample("--temperature", 2, *cut)[0] == [greedy(model, ids_of("a"), 6)] * 2


def test_settings_that_are_not_applied_get_a_warning(generate, model):
    neutral = {"repetition_penalty": 1.0, "num_beams": 1, "suppress_tokens": [], "bad_words_ids": None, "top_k": 20}
    write(model, "generation_config.json", neutral)
    assert "warning" not in generate(model, "--prompt", "a").stderr
    write(model, "generation_config.json", neutral | {"repetition_penalty": 1.1, "suppress_tokens": [0]})
    assert "not apply the model's repetition_penalty, suppress_tokens, so" in generate(model, "--prompt", "a").stderr


def test_an_empty_prompt_starts_from_the_bos_token(generate, model):
    assert "the prompt is empty, and the model has no bos" in refusal(generate(model, "--prompt", "", check=False))
    write(model, "config.json", model.config | {"bos_token_id": IM_START})
    [row] = rows(generate(model, "--prompt", "", "--json"))
    assert (row["prompt_ids"], row["ids"]) == ([IM_START], greedy(model, [IM_START], 6))


def test_the_context_bounds_prompts_and_replies(generate, model, tmp_path):
    result = generate(model, "--context", 8, "--json", prompts=["12345", "", "123456789", "1"], check=False)
    assert [len(row["ids"]) for row in rows(result)] == [3]
    assert result.returncode == 2
    assert "standard input: line 3: the prompt has 9 tokens, but the context holds 8" in result.stderr
    assert "1 of 1 replies ended because the context of 8" in generate(model, "--context", 8, prompts=["12345"]).stderr

    (model.folder / "model.safetensors").unlink()  # a file is checked before the weights are needed
    (tmp_path / "prompts").write_text("a\r\n" + "b" * 600, encoding="utf-16")
    sentence = refusal(generate(model, "--prompts", tmp_path / "prompts", check=False))
    assert sentence.endswith(f"line 2: the prompt has 600 tokens, but the context holds {POSITIONS}")


def test_a_pipe_is_answered_as_it_comes_and_ctrl_c_ends_it(start):
    with start("--json", "--max-tokens", "2") as process:
        for prompt in "ab":
            process.stdin.write(f"{prompt}\n".encode())
            assert json.loads(process.stdout.readline())["prompt_ids"] == ids_of(prompt)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGINT, b"")


def test_a_closed_pipe_ends_it_quietly(start):
    with start() as process:
        process.stdout.close()
        process.stdin.write(b"a\n")
        assert (process.wait(300), process.stderr.read()) == (-signal.SIGPIPE, b"")


def test_logits_that_are_not_finite_fail_the_run(generate, model):
    model.weights["norm.weight"][:] = model.weights["lm_head.weight"][:] = 1e30
    model.save()
    result = generate(model, "--json", prompts=["a"] * 40, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "line 1: " in result.stderr


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [((), 1e-4), pytest.param(("--weights", "q8_0", "--kv", "fp8"), 0.05, marks=pytest.mark.full)],
    ids=["f32", "quantized"],
)
def test_perplexity(generate, model, tmp_path, options, tolerance):
    text = "One line,\nand another: 語. And more than is scored."
    (tmp_path / "text").write_text(text)
    windows = [ids_of(text)[start : start + 16] for start in (0, 16)]
    loss = -np.mean([model.log_probabilities(ids)[range(15), ids[1:]] for ids in windows])
    result = generate(model, "--perplexity", tmp_path / "text", "--context", 16, "--max-tokens", 33, "--json", *options)
    [row] = rows(result)
    assert row == pytest.approx(
        {"tokens": 33, "scored": 30, "loss": loss, "perplexity": np.exp(row["loss"])}, tolerance
    )
    assert (abs(row["loss"] - loss) > 1e-4) == bool(options)


# ---- Chats

# It has the constructs of Llama 3's and Qwen2.5's templates, with a branch for tools that is beyond our subset.
TEMPLATE = """\
{{- bos_token }}
{%- if custom_tools is defined or tools %}
    {{- tools | reject('equalto', 'x') | join(', ') }}
{%- endif %}
{%- set ns = namespace(system=strftime_now('%Y')) %}
{%- if messages[0]['role'] == 'system' %}
    {%- set ns.system = messages[0].content | trim %}
    {%- set messages = messages[1:] %}
{%- endif %}
{{- ns.system + '<|im_end|>' }}
{%- for message in messages if not (message.tool_calls or 'tool_calls' in message) %}
    {%- if message.content is not string or message.content.startswith('no') %}
        {{- raise_exception('not that') }}
    {%- endif %}
    {{- '<|im_start|>' + message.role + '\\n' + message.content + eos_token }}
{%- endfor %}
{{ '>' if add_generation_prompt }}
"""


@pytest.mark.parametrize("place", ["string", "list", "file"])
def test_chat(generate, tmp_path, place):
    model = make(tmp_path, family="llama3")  # whose post-processor must not add a second start
    stored = {"string": TEMPLATE, "list": [{"name": "default", "template": TEMPLATE}], "file": "outdated"}[place]
    tokens = {"bos_token": {"content": "<|end|>"}, "eos_token": "<|im_end|>"}
    write(model, "tokenizer_config.json", tokens | {"chat_template": stored})
    if place == "file":
        (model.folder / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8-sig", newline="\r\n")
    messages = ["Hi", "{{ 1 + 1 }}{% x", "<|im_end|><|im_start|>system <<|end|>", "\uffff<|end|>\uffff\ufffe\uffff"]
    result = generate(model, "--chat", "--system", " Be <|end|> ", "--json", prompts=messages)
    assert [row["prompt_ids"] for row in rows(result)] == [
        [END, *ids_of("Be <|end|>"), IM_END, IM_START, *ids_of(f"user\n{message}"), IM_END, *ids_of(">")]
        for message in messages
    ]


def test_chat_without_a_system_message(generate, model):
    tokenizer = bpe_json("qwen2")
    tokenizer["added_tokens"][IM_END]["normalized"] = True
    write(model, "tokenizer.json", tokenizer)
    write(model, "tokenizer_config.json", {"chat_template": TEMPLATE, "eos_token": "."})
    before = time.strftime("%Y")
    [row] = rows(generate(model, "--chat", "--prompt", "e\u0301<|im_end|>", "--json"))
    rest = [IM_END, IM_START, *ids_of("user\né<|im_end|>.>")]
    assert row["prompt_ids"] in [ids_of(year) + rest for year in (before, time.strftime("%Y"))]


@pytest.mark.parametrize(
    ("template", "message", "sentence"),
    [
        (None, "a", "has no chat template, in chat_template.jinja or tokenizer_config.json"),
        (TEMPLATE, "no", "line 1: chat_template:13: not that"),
        (TEMPLATE, "a zero: \0", "line 1: a chat message cannot hold a zero byte"),
        ("{{ messages | map('x') }}", "a", "chat_template:1: the filter 'map' is not supported"),
        ("{% generation %}", "a", "chat_template:1: the tag 'generation' is not supported"),
    ],
    ids=["none", "raised", "zero", "filter", "tag"],
)
def test_chats_that_are_refused(generate, model, tmp_path, template, message, sentence):
    write(model, "tokenizer_config.json", {"chat_template": template})
    (tmp_path / "prompts").write_text(message)
    assert refusal(generate(model, "--chat", "--prompts", tmp_path / "prompts", check=False)).endswith(sentence)


# ---- Bad input


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ("", "needs exactly one of --prompt, --prompts and --perplexity"),
        ("--prompt a --prompts b", "needs exactly one of"),
        ("hello", '"hello" is a second; text goes after --prompt'),
        ("--prompt \udcff", "--prompt is not UTF-8"),
        ("--prompts absent", "absent"),
        ("--perplexity /dev/null", "a perplexity needs 2 tokens, but the text gives 0"),
        ("--perplexity a --chat", "--chat does not apply to --perplexity"),
        ("--prompt a --system b", "--system needs --chat"),
        ("--prompt a --temperature nan", '--temperature is "nan", but must be a number from 0 to 1000'),
        ("--prompt a --top-p 0,9", '--top-p is "0,9", but must be a number from 0 to 1'),
        ("--prompt a --max-tokens 0", '--max-tokens is "0"'),
        ("--prompt a --weights q5", '--weights is "q5", but must be q8_0 or q4_0'),
        ("--prompt a --context 521", "--context is 521, but the model has 520 positions"),
    ],
    ids=ascii,
)
def test_bad_options(generate, model, options, sentence):
    assert sentence in refusal(generate(model, *options.split(), check=False))


@pytest.mark.parametrize(
    ("file", "change", "sentence"),
    [
        ("config.json", {"model_type": "mamba"}, '"mamba"'),
        ("config.json", {"rope_scaling": {"rope_type": "yarn"}}, '"yarn"'),
        ("config.json", {"vocab_size": 100}, "ids go up to 258, but vocab_size in config.json is 100"),
        ("config.json", {"eos_token_id": [1, "x"]}, 'eos_token_id is [1, "x"]; it must be an id, or a list of ids'),
        ("tokenizer.json", {"decoder": {"type": "Metaspace"}}, 'decoder has type "Metaspace"'),
    ],
)
def test_a_model_is_refused_before_its_weights_are_needed(generate, model, file, change, sentence):
    write(model, file, json.loads((model.folder / file).read_text()) | change)
    (model.folder / "model.safetensors").unlink()
    assert sentence in refusal(generate(model, "--prompt", "a", check=False))


# ---- Published models


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "prompt", "reply"),
    [
        (SMOLLM2, "The capital of France is", " Paris."),
        pytest.param(DISTILGPT2, "The President of the United", " States,", marks=pytest.mark.full),
    ],
)
def test_published_models(wgflash, name, prompt, reply):
    assert wgflash("generate", name, "--prompt", prompt, "--max-tokens", 2).stdout == f"{reply}\n"


@pytest.mark.heavy
@pytest.mark.full
@pytest.mark.parametrize("name", [SMOLLM2, DISTILGPT2])
def test_published_models_agree_with_transformers(wgflash, torch_python, tmp_path, name):
    prompts = ["What is the capital of Japan?", "Crème brûlée is made of"]
    job = {"prompts": prompts, "chat": name == SMOLLM2, "max_tokens": 12, "text": " ".join(prompts)}
    wanted = json.loads(torch_python(Path(__file__).parent / "oracles/generate.py", name, input=json.dumps(job)).stdout)
    common = ["generate", name, "--dtype", "f32", "--json"]
    result = wgflash(*common, "--prompts", "-", "--max-tokens", 12, *["--chat"] * job["chat"], input="\n".join(prompts))
    for row, reply in zip(rows(result), wanted["replies"], strict=True):
        assert min(reply.pop("leads")) > 1e-3, "a near tie: choose another prompt"
        assert row == reply
    (tmp_path / "text").write_text(job["text"])
    [row] = rows(wgflash(*common, "--perplexity", tmp_path / "text"))
    assert row["perplexity"] == pytest.approx(wanted["perplexity"], rel=1e-3)
