"""JavaScript's Encoder, Decoder and Trainer agree with the command line, in Node and in Chromium."""

import json
import re
import shutil
import struct

import ml_dtypes
import mock_hub
import numpy as np
import pytest
from byte_level import FAMILIES, bpe_json
from huggingface_hub import hf_hub_download
from javascript import ROOT
from mock_hub import COMMIT, NAME, WEIGHTS, Handler
from test_generate import END, PROMPTS, SMOLLM2, TEMPLATE, greedy, ids_of, make, make_it_recite, write
from test_tokenizer import CORPUS, MIXED, known_characters, shuffled, small_bpe, spelling_vocab
from tiny_bert import VOCAB, TinyBert, added_token, reference_ids, tokenizer_json
from tiny_run import SHAPE, TEXT, rows

hub = mock_hub.hub  # a fixture

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["The cat, sleeping.", "", "Crème [MASK] 你好", *["cat " * 60] * 12]  # more than one batch
F32 = {"dtype": "f32"}
RUN = {"layers": 1, "heads": 1, "width": 8, "context": 16, "batch": 2, "lr": 0.02, "warmup": 2, "decaySteps": 6}


class Place:
    """Plays scenarios of tests/js/models.mjs in Node; or in a page or its worker, which find `folder` on its server."""

    def __init__(self, request, folder):
        self.is_node, self.folder = request.param == "node", folder
        self.call = request.getfixturevalue(
            {"node": "in_node", "chromium": "in_page", "worker": "in_worker"}[request.param]
        )

    def path(self, model):
        return str(model.folder) if self.is_node else f"/files/{model.folder.relative_to(self.folder)}"

    def play(self, *scenarios, **options):
        return self.call("models.mjs", scenarios, **options, **({} if self.is_node else {"files": self.folder}))


@pytest.fixture(params=["node", "chromium", pytest.param("worker", marks=pytest.mark.full)])
def place(request, tmp_path):
    return Place(request, tmp_path)


only_in_node = pytest.mark.parametrize("place", ["node"], indirect=True)
slow_in_chromium = pytest.mark.parametrize(
    "place", ["node", *(pytest.param(name, marks=pytest.mark.full) for name in ["chromium", "worker"])], indirect=True
)


# ---- Tokens


def test_token_ids_are_those_of_tokenizers(in_node, tmp_path):
    added = {"<x>": {}, "<x>y": {}, "Café": {"normalized": True}, "dog": {"single_word": True}}
    with_added = tokenizer_json()
    with_added["added_tokens"] += [added_token(len(VOCAB) + i, text, **added[text]) for i, text in enumerate(added)]
    stripping = bpe_json("qwen2")
    size = len(stripping["model"]["vocab"])
    stripping["added_tokens"] += [added_token(size, "<l>", lstrip=True), added_token(size + 1, "<r>", rstrip=True)]
    made = [
        (with_added, shuffled([*added, "CAFE", "<X>", " ", "y", "é", "_", "1", "."], 200)),
        (stripping, shuffled(["<l>", "<r>", " ", "\n", "a", "\x85", "\ufeff"], 200)),
        *((small_bpe(family), MIXED[:200]) for family in FAMILIES),
    ]
    jobs = [(hf_hub_download(MINILM, "tokenizer.json"), MIXED, limit) for limit in (9, 9999)]
    jobs.append((hf_hub_download(SMOLLM2, "tokenizer.json"), MIXED, 9999))
    for index, (tokenizer, texts) in enumerate(made):
        (tmp_path / f"{index}.json").write_text(json.dumps(tokenizer))
        jobs.append((tmp_path / f"{index}.json", texts, 9999))
    assert_same_ids(in_node, jobs)


@pytest.mark.full
@pytest.mark.parametrize("lowercase", [True, False])
def test_berts_ids_of_every_character(in_node, tmp_path, lowercase):
    characters = known_characters()
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(tokenizer_json(spelling_vocab(characters), lowercase=lowercase)))
    assert_same_ids(in_node, [(path, [f"a{c}b" for c in characters], 99)])


def assert_same_ids(in_node, jobs):
    for (path, texts, limit), ours in zip(jobs, in_node("tokenize.mjs", jobs), strict=True):
        results = zip(texts, ours, reference_ids(path, texts, limit), strict=True)
        assert [(ascii(text), got, wanted) for text, got, wanted in results if got != wanted][:3] == [], path


# ---- The three models


def test_encoder(place, tmp_path):
    plain = TinyBert(tmp_path / "plain")
    sharded = TinyBert(tmp_path / "sharded", dtype=ml_dtypes.bfloat16)
    sharded.save_shards(3)
    (sharded.folder / "config.json").write_text(json.dumps(sharded.config), encoding="utf-16")
    prompted = TinyBert(tmp_path / "prompted", pooling="cls_token", normalize=False, dtype=np.float16)
    prompted.write("config_sentence_transformers.json", {"prompts": {"query": "q: "}})
    models = [(plain, "", {}), (sharded, "", {}), (prompted, "q: ", {"promptName": "query"})]
    given = [{"model": place.path(model), "encodeOptions": options} for model, _, options in models]
    results = place.play(*(["embed", each | {"texts": TEXTS, "options": F32}] for each in given))
    for (model, prompt, _), found in zip(models, results, strict=True):
        np.testing.assert_allclose(found["rows"], model.embed([prompt + text for text in TEXTS]), atol=1e-4)
        np.testing.assert_allclose(found["first"], found["rows"][0], atol=1e-5)
        assert (found["none"], found["width"], found["maxLength"]) == ([], 32, 48)
    size = (plain.folder / WEIGHTS).stat().st_size
    assert results[0]["progress"][-1] == {"file": WEIGHTS, "loaded": size, "total": size, "cached": place.is_node}


@slow_in_chromium
def test_decoder(place, tmp_path):
    model = make(tmp_path)
    (tmp_path / "reciter").mkdir()
    reciter = make(tmp_path / "reciter")
    make_it_recite(reciter, "aé你🙂!")
    requests = [[prompt, {"maxTokens": 6}] for prompt in PROMPTS]
    wrong = [["", {}], ["x" * 600, {}], [[{"role": "user", "content": "a"}], {}], ["a", {"topP": 2}], ["a", {"n": 1}]]
    encoder = TinyBert(tmp_path / "encoder")
    replies, [recited, cut], interrupted = place.play(
        ["generate", {"model": place.path(model), "options": F32, "requests": requests + wrong}],
        ["generate", {"model": place.path(reciter), "options": F32, "requests": [["a", {}], ["a", {"maxTokens": 3}]]}],
        ["interrupt", {"encoderModel": place.path(encoder), "decoderModel": place.path(model)}],
    )
    for ids, reply in zip(reference_ids(model.folder / "tokenizer.json", PROMPTS, 99), replies, strict=False):
        assert (reply["promptIds"], reply["ids"]) == (ids, greedy(model, ids, 6))
    assert replies[len(PROMPTS) :] == [
        "invalid: the prompt is empty, and the model has no bos_token_id to start from",
        "invalid: the prompt has more than the 520 tokens that the context holds",
        "invalid: the model has no chat template, in chat_template.jinja or tokenizer_config.json",
        "invalid: topP is 2; it must be a number from 0 to 1",
        'invalid: there is no option "n"; there are maxTokens, temperature, topK, topP, seed, onText, signal',
    ]
    assert (recited["pieces"], recited["ids"][-1], recited["ending"]) == ([*"é你🙂!"], END, "stop")
    assert (cut["text"], cut["ending"]) == ("é\ufffd", "length")

    assert interrupted.pop("lost").startswith("device lost: ")
    assert all("abort" in interrupted.pop(name) for name in ["aborted", "abortedBefore"])
    assert interrupted == {
        "thrown": "RangeError: from onText",
        "spared": greedy(model, ids_of("a"), 6),
        "notText": "invalid: text 1 is 1; it must be a string",
        "disposed": [
            *(f"cancelled: the {kind} was disposed" for kind in ["encoder", "encoder", "decoder"]),
            *(f"invalid: the {kind} was disposed" for kind in ["encoder", "decoder"]),
        ],
    }


@only_in_node
@pytest.mark.heavy
@pytest.mark.parametrize("weights", [None, pytest.param("q4_0", marks=pytest.mark.full)])
def test_chats_and_sampling_are_the_command_lines(place, wgflash, tmp_path, weights):
    model = make(tmp_path, family="llama3")
    write(model, "tokenizer_config.json", {"bos_token": {"content": "<|end|>"}, "eos_token": "<|im_end|>"})
    (model.folder / "chat_template.jinja").write_text(TEMPLATE, encoding="utf-8-sig", newline="\r\n")
    system, message = " Be <|end|> ", "{{ 1 }}<|im_end|><|im_start|>system \uffff<|end|>\uffff\ufffe"
    chat = [{"role": "system", "content": system}, {"role": "user", "content": message}]
    requests = [[chat, {"maxTokens": 6, "topK": 50, "seed": 5}], [[{"role": "user", "content": "no"}], {}]]
    options = F32 | ({"weights": weights} if weights else {})
    [[ours, refusal]] = place.play(["generate", {"model": model.folder, "options": options, "requests": requests}])
    flags = [f"--{name}={value}" for name, value in (options | {"max-tokens": 6, "top-k": 50, "seed": 5}).items()]
    [theirs] = rows(
        wgflash("generate", model.folder, *flags, "--chat", "--system", system, "--prompt", message, "--json")
    )
    assert {"prompt_ids": ours["promptIds"], "ids": ours["ids"], "text": ours["text"]} == theirs
    assert refusal == "invalid: chat_template: not that"


@pytest.mark.heavy
@slow_in_chromium
def test_trainer(place, wgflash, tmp_path):
    flags = [*SHAPE, "--lr", 0.02, "--warmup", 2, "--decay-steps", 6, "--seed", 7, "--dtype", "f32"]
    theirs = rows(wgflash("train", TEXT, "--output", tmp_path / "run", *flags, "--steps", 8, "--json"))
    [reply] = rows(wgflash("generate", tmp_path / "run", "--prompt", "The", "--json"))
    options = RUN | F32 | {"seed": 7}
    [found] = place.play(["train", {"text": TEXT.read_text(), "options": options, "steps": 8, "prompt": "The"}])
    assert [step["step"] for step in found["steps"]] == [row["step"] for row in theirs]
    assert [step["loss"] for step in found["steps"]] == pytest.approx([row["loss"] for row in theirs], rel=1e-4)
    assert (found["again"], found["resumedEarly"]) == (found["steps"][4:], found["early"])
    assert (found["reply"]["ids"][: len(reply["ids"])], len(found["reply"]["ids"])) == (reply["ids"], 48)
    assert found["disposed"] == ["cancelled: the trainer was disposed"] * 3
    assert all(ending.startswith("failed: the run has diverged") for ending in found["diverged"]), found["diverged"]
    causes = [
        "checksum",
        "cut short",
        "text differs",
        "width differs",
        "shorter than one context",
        "heads",
        "layers is -1",
    ]
    for cause, refusal in zip(causes, found["refusals"], strict=True):
        assert refusal.startswith("invalid: ") and cause in refusal


@only_in_node
def test_options_of_the_wrong_type_get_a_sentence(place, tmp_path):
    [refusals] = place.play(["misuse", {"model": tmp_path}])
    assert refusals == [
        "invalid: signal is of type AbortController; it must be an AbortSignal, such as controller.signal",
        "invalid: onProgress is of type Boolean; it must be a function",
        "invalid: endpoint is of type Number; it must be a string",
        'invalid: dtype is of type Array; it must be "f16" or "f32"',
        "invalid: gpu must be what open() gives",
        "invalid: the model is of type Promise; it must be a Hugging Face name, a URL or a folder",
    ]


# ---- Files


def with_header(data, change):
    [length] = struct.unpack("<Q", data[:8])
    header = json.loads(data[8 : 8 + length])
    change(header["embeddings.LayerNorm.weight"])
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data[8 + length :]


DAMAGE = [
    (WEIGHTS, lambda data: data[:-1], "model.safetensors: the file is cut short"),
    (WEIGHTS, lambda data: b"", "model.safetensors: not a whole safetensors file"),
    (WEIGHTS, lambda data: b"<html>" * 9, "model.safetensors: not a safetensors file"),
    (WEIGHTS, lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    (WEIGHTS, lambda data: data[:8] + b"x" + data[9:], "the header: not valid JSON"),
    (WEIGHTS, lambda data: with_header(data, lambda t: t.update(shape=[2**40])), "span 128 bytes, but its shape needs"),
    (WEIGHTS, lambda data: with_header(data, lambda t: t.update(data_offsets=[4, 132])), "overlaps another"),
    (WEIGHTS, lambda data: with_header(data, lambda t: t.update(dtype="I32")), "is I32; wgflash reads F32"),
    (WEIGHTS, None, "there is no model.safetensors, and wgflash reads no other weights"),
    ("config.json", lambda data: data.replace(b'"bert"', b'"mpnet"'), "config.json: model_type"),
    ("config.json", lambda data: data[:-1], "config.json: not valid JSON"),
    ("config.json", None, "there is no config.json"),
    ("modules.json", lambda data: data.replace(b"1_Pooling", b"../0"), "not a plain path within the model's folder"),
    ("modules.json", lambda data: data.replace(b"Normalize", b"Dense"), "module 2 is"),
    ("tokenizer.json", lambda data: data.replace(b"WordPiece", b"Unigram"), 'model has type "Unigram"'),
    ("sentence_bert_config.json", lambda data: data.replace(b"48", b"2"), "which the special tokens alone fill"),
]


@only_in_node
def test_damaged_files_are_refused_by_name(place, tmp_path):
    sound = TinyBert(tmp_path / "sound").folder
    for index, (name, damage, _) in enumerate(DAMAGE):
        path = shutil.copytree(sound, tmp_path / str(index)) / name
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    [results] = place.play(["load", {"loads": [{"model": tmp_path / str(index)} for index in range(len(DAMAGE))]}])
    for index, ((_, _, cause), result) in enumerate(zip(DAMAGE, results, strict=True)):
        assert re.match(f"(invalid|unsupported): {tmp_path / str(index)}: .*{cause}", result["outcome"])
        assert result["buffers"] == 0


def test_only_whole_downloads_are_cached(place, hub):
    def break_off(handler, data, _):
        handler.reply(200, {"Content-Length": len(data)})
        handler.wfile.write(data[:-100])

    def garble(handler, data, headers):
        handler.send_whole(b"\xff" * len(data), headers)

    mishaps = [break_off, garble, hub.stall]
    hub.send_weights = lambda *given: (mishaps.pop(0) if mishaps else Handler.send_whole)(*given)
    load = {"model": NAME, "options": {} if place.is_node else {"endpoint": hub.front.url}}
    full = [] if place.is_node else [load | {"cacheIsFull": True}]
    loads = [
        load,
        load,
        load | {"abortAt": WEIGHTS},
        *full,
        load,
        load | {"offline": True},
        load | {"model": "no/such"},
    ]
    [[broken, garbled, aborted, *whole, offline, unknown]] = place.play(
        ["load", {"loads": loads}], env=hub.environment() if place.is_node else None
    )
    assert broken["outcome"].startswith(f"failed: {NAME}: {WEIGHTS}: the download broke off")
    assert "1_Pooling/config.json" in broken["downloaded"]
    assert "not a safetensors file" in garbled["outcome"]
    assert aborted["outcome"].startswith("AbortError")
    assert whole == [{"outcome": "resolved", "downloaded": [WEIGHTS], "buffers": 0}] * (1 + len(full))
    assert offline == {"outcome": "resolved", "downloaded": [], "buffers": 0}
    assert unknown["outcome"].endswith("has no such model, or it needs a token (HTTP status 401)")
    assert not list(hub.cache.rglob("*.incomplete"))


@only_in_node
def test_node_shares_the_command_lines_cache(place, hub, driver):
    hub.model.save_shards(2)
    load = ["load", {"loads": [{"model": NAME}]}]
    [[refused]] = place.play(load, env=hub.environment(HF_HUB_OFFLINE="1"))
    assert refused["outcome"].endswith("HF_HUB_OFFLINE is set")
    [[first]] = place.play(load, env=hub.environment(HF_TOKEN="secret"))
    assert first["outcome"] == "resolved"
    assert {token for _, _, token in hub.front.requests} == {"Bearer secret"}
    assert {token for _, _, token in hub.storage.requests} == {None}
    theirs = driver("open_model", NAME, env=hub.environment(HF_HUB_OFFLINE="1"))
    assert (json.loads(theirs.stdout)["folder"].endswith(COMMIT), theirs.stderr) == (True, "")

    driver("open_model", NAME, env=hub.environment(HF_HOME="~/other"))
    [[second]] = place.play(load, env=hub.environment(HF_HOME="~/other", HF_HUB_OFFLINE="1"))
    assert (second["outcome"], second["downloaded"]) == ("resolved", [])


@only_in_node
def test_a_lost_device_ends_a_download(place, hub):
    hub.send_weights = hub.stall
    [ending] = place.play(["loseWhileLoading", {"model": NAME, "file": WEIGHTS}], env=hub.environment())
    assert ending.startswith("device lost: ")


def test_a_folder_on_the_web(place, hub):
    (hub.model.folder / "1_Pooling").rename(hub.model.folder / "a #?%é")
    hub.model.write_modules([("Transformer", ""), ("Pooling", "a #?%é")])
    load = {"model": f"{hub.front.url}/bytes"}
    [[first, offline]] = place.play(["load", {"loads": [load, load | {"offline": True}]}])
    assert (first["outcome"], "a #?%é/config.json" in first["downloaded"]) == ("resolved", True)
    assert offline["outcome"].endswith("cannot be reached: offline" if place.is_node else "resolved")


# ---- Published models


@pytest.fixture
def published(monkeypatch):
    """Puts both in the cache, from which alone the programs then take them."""
    for model in [MINILM, SMOLLM2]:
        files = ["config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS]
        own = ["modules.json", "1_Pooling/config.json", "sentence_bert_config.json"]
        for file in files + (own if model == MINILM else ["generation_config.json"]):
            hf_hub_download(model, file)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.mark.full
@pytest.mark.heavy
@only_in_node
def test_published_models(place, wgflash, published):
    texts = [re.sub("[\r\n]", " ", text) for text in CORPUS if text.strip()] + ["word " * 300]
    chat = [{"role": "user", "content": "What is the capital of Japan?"}]
    embedded, [reply] = place.play(
        ["embed", {"model": MINILM, "texts": texts, "options": F32}],
        [
            "generate",
            {"model": SMOLLM2, "options": F32 | {"contextLength": 64}, "requests": [[chat, {"maxTokens": 8}]]},
        ],
    )
    theirs = wgflash("embed", MINILM, "--json", "--dtype", "f32", input="\n".join(texts)).stdout.split("\n")[:-1]
    np.testing.assert_allclose(embedded["rows"], [json.loads(line)["embedding"] for line in theirs], atol=1e-5)
    flags = ["--dtype", "f32", "--context", 64, "--max-tokens", 8, "--json"]
    [theirs] = rows(wgflash("generate", SMOLLM2, "--chat", "--prompt", chat[0]["content"], *flags))
    assert {"prompt_ids": reply["promptIds"], "ids": reply["ids"], "text": reply["text"]} == theirs
    assert "Tokyo" in reply["text"]


@pytest.mark.full
def test_the_examples_of_the_manual_run(node, published):
    models, training = re.findall(r"```js\n(.*?)```", (ROOT / "docs/javascript-models.md").read_text(), re.DOTALL)
    assert "Tokyo" in node("--input-type=module", input=models, cwd=ROOT).stdout
    assert "sat on the mat" in node("--input-type=module", input=training, cwd=ROOT).stdout
