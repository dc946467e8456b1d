"""wgflash.Encoder: tiny random models against NumPy, and a real one against the command line."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from test_hub import NAME, hub  # noqa: F401
from tiny_bert import MODULES, TinyBert, tokenizer_json
from wgflash import Device, Encoder

TEXTS = ["The cat is sleeping.", "a", "Crème, 你好!", "", "the cat " * 40]


@pytest.fixture
def model(tmp_path):
    return TinyBert(tmp_path / "model")


def assert_close(found, expected):
    """As the command line's embeddings in f16 are held to."""
    assert (found.shape, found.dtype) == (expected.shape, np.float32)
    assert np.max(np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)) < 5e-3


def test_one_text_or_many(model):
    encoder = Encoder(model.folder)
    assert (encoder.width, encoder.max_length) == (32, 48)
    expected = model.embed(TEXTS)
    assert_close(encoder.encode(TEXTS), expected)
    assert_close(encoder.encode(TEXTS[0]), expected[0])
    assert encoder.encode([]).shape == (0, 32)
    batch = encoder({"text": np.array(TEXTS, object), "id": range(5)})
    assert list(batch) == ["text", "id", "embedding"]
    assert_close(batch["embedding"], expected)


def test_many_runs_from_several_threads(model):
    encoder = Encoder(str(model.folder), batch_tokens=64)
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(encoder.encode, [iter(TEXTS * 8) for _ in range(3)]):
            assert_close(found, np.tile(model.embed(TEXTS), (8, 1)))


def test_shards_of_bf16_with_other_pooling(tmp_path):
    model = TinyBert(tmp_path, "cls_token", normalize=False, dtype=ml_dtypes.bfloat16)
    model.weights["embeddings.position_ids"] = np.arange(64)
    model.save_shards(3)
    assert_close(Encoder(tmp_path).encode(TEXTS), model.embed(TEXTS))


def test_prompts_and_lowercasing(model):
    prompts = {"prompts": {"query": "ask: ", "usual": "Say: "}, "default_prompt_name": "usual"}
    model.write("config_sentence_transformers.json", prompts)
    expected = model.embed(["Say: CAT", "ask: CAT", "CAT"])
    model.write("tokenizer.json", tokenizer_json(lowercase=False))
    (model.folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}', "utf-16")
    encoder = Encoder(model.folder)
    found = [encoder.encode("CAT", **options) for options in ({}, {"prompt_name": "query"}, {"prompt": ""})]
    assert_close(np.array(found), expected)
    with pytest.raises(ValueError, match="no prompt 'passage'; it has query, usual"):
        encoder.encode("a", prompt_name="passage")


def test_a_plain_bert(tmp_path):
    model = TinyBert(tmp_path, normalize=False)
    (tmp_path / "modules.json").unlink()
    model.write("tokenizer_config.json", {"model_max_length": 1e30})
    assert_close(Encoder(tmp_path).encode(TEXTS), model.embed(TEXTS, 64))


@pytest.mark.parametrize(
    ("damage", "error", "sentence"),
    [
        (lambda m: m.update("config.json", model_type="mpnet"), NotImplementedError, r"config\.json: .*mpnet"),
        (lambda m: m.write_modules([*MODULES[:2], ("Dense", "2")]), NotImplementedError, "module 2 is .*Dense"),
        (lambda m: m.write_modules([("Transformer", ".."), MODULES[1]]), ValueError, "not a plain path"),
        (lambda m: m.write("config.json", []), ValueError, r"the whole is \[\], but must be an object"),
        (lambda m: m.write("tokenizer.json", {"model": 1}), ValueError, r"tokenizer\.json: "),
        (lambda m: m.update("sentence_bert_config.json", max_seq_length=0), ValueError, "max_seq_length is 0"),
        (lambda m: m.update("sentence_bert_config.json", max_seq_length=2), ValueError, "special tokens alone fill"),
        (lambda m: (m.folder / "config.json").write_text("{"), ValueError, r"config\.json: Expecting"),
        (lambda m: (m.folder / "tokenizer.json").unlink(), ValueError, r"has no tokenizer\.json"),
        (lambda m: (m.folder / "model.safetensors").unlink(), NotImplementedError, "reads no other weights"),
        (lambda m: os.truncate(m.folder / "model.safetensors", 9000), ValueError, r"model\.safetensors: "),
        (lambda m: m.save(lambda name: name.replace("query", "q")), ValueError, "query"),
    ],
)
def test_a_bad_model(model, damage, error, sentence):
    damage(model)
    with pytest.raises(error, match=sentence):
        Encoder(model.folder)


def test_bad_arguments(model):
    with pytest.raises(ValueError, match="neither a folder nor a Hugging Face name"):
        Encoder("./no/such/folder")
    with pytest.raises(ValueError, match="dtype is 'bf16', but must be one of f16, f32"):
        Encoder(model.folder, dtype="bfloat16")
    encoder = Encoder(model.folder)
    with pytest.raises(TypeError, match="text 1 is NoneType, but must be str"):
        encoder.encode(["a", None])
    for wrong in ({"text": ["a"]}, None):
        with pytest.raises(TypeError, match="but must be a string or a list of them"):
            encoder.encode(wrong)
    with pytest.raises(ValueError, match="text 0 is not valid Unicode"):
        encoder.encode("\ud800")


def test_without_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ImportError, match=r'need tokenizers: pip install "wgflash\[models\]"'):
        Encoder(model.folder)


def test_closing(model):
    device = Device()
    before = device.stats["buffers"]
    with Encoder(model.folder, device=device) as encoder:
        assert device.stats["buffers"] > before
    Encoder(model.folder, device=device)
    assert device.stats["buffers"] == before
    with pytest.raises(RuntimeError, match="the Encoder is closed"):
        encoder.encode("a")
    encoder = Encoder(model.folder, device=device)
    device.close()
    with pytest.raises(RuntimeError, match="the device is closed"):
        encoder.encode("a")


def test_an_interrupt_leaves_it_usable(model, run):
    script = """
import itertools, os, signal, sys, threading, wgflash
encoder = wgflash.Encoder(sys.argv[1])
before = encoder.encode("a cat")
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    encoder.encode(itertools.repeat("the cat"))
except KeyboardInterrupt:
    print((encoder.encode("a cat") == before).all())
"""
    assert run(sys.executable, "-c", script, model.folder, timeout=300).stdout == "True\n"


ENCODE = "import sys, wgflash; print(wgflash.Encoder(sys.argv[1]).encode(sys.argv[2:]).tolist())"


def test_a_name_is_fetched_once(hub, run):  # noqa: F811
    environment = hub.environment(HF_HUB_DISABLE_TELEMETRY=1, MESA_SHADER_CACHE_DIR=Path.home() / ".cache")
    for asks in (True, False):
        hub.front.requests.clear()
        found = json.loads(run(sys.executable, "-c", ENCODE, NAME, *TEXTS, env=environment).stdout)
        assert_close(np.float32(found), hub.model.embed(TEXTS))
        assert bool(hub.front.requests) == asks
    missing = run(sys.executable, "-c", ENCODE, "someone/else", env=environment, check=False)
    assert "ValueError: someone/else is not a folder, and the hub has no such model" in missing.stderr


@pytest.mark.full
def test_with_the_tokenizers_that_transformers_pins(model, torch_python):
    assert_close(np.float32(json.loads(torch_python("-c", ENCODE, model.folder, *TEXTS).stdout)), model.embed(TEXTS))


@pytest.mark.full
@pytest.mark.heavy
def test_minilm_agrees_with_the_command_line(wgflash):
    name, file = "sentence-transformers/all-MiniLM-L6-v2", Path(__file__).parent.parent / "examples/sentences.txt"
    rows = [json.loads(line) for line in wgflash("embed", name, file, "--json").stdout.splitlines()]
    found = Encoder(name).encode([row["text"] for row in rows])
    np.testing.assert_allclose(found, [row["embedding"] for row in rows], atol=1e-6)
