"""The page, as `make web-build` leaves it, in Chromium. The scenarios are in tests/js/page.mjs."""

import json
import os
import re
import subprocess
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from byte_level import bpe_json
from test_generate import VOCAB, make_it_recite
from tiny_bert import TinyBert
from tiny_decoder import TinyLlama

ROOT = Path(__file__).resolve().parent.parent
MARKUP = '<img src=x onerror="throw 1"><b>bold</b>'


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "hub").mkdir()
    return tmp_path / "hub"


@pytest.fixture
def play(browser, hub):
    def play(scenario, site=ROOT / "build/web", **given):
        browser(ROOT / "tests/js/page.mjs", scenario, site, hub, input=json.dumps(given))

    return play


def publish(hub, name, folder):
    """Gives the model's name, and the size that the page should state."""
    (hub / name / "resolve").mkdir(parents=True)
    (hub / name / "resolve/main").symlink_to(folder)
    size = sum((folder / file).stat().st_size for file in ("model.safetensors", "tokenizer.json"))
    return {"model": name, "size": f"{size / 1e6:.3g} MB" if size >= 1e6 else f"{size / 1e3:.3g} kB"}


def test_checks(play):
    cases = json.loads((ROOT / "src/ops/adamw_decide/test.json").read_text())["cases"]
    play("checks", stopped="binary", scope="adamw_decide", count=len(cases))


@pytest.mark.full
def test_one_check_of_every_operator_through_the_development_server(play):
    command = [ROOT / "node_modules/.bin/vite", "web"]
    variables = os.environ | {"NO_COLOR": "1"}
    with subprocess.Popen(
        command, cwd=ROOT, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://localhost:\d+/", line)))
            play("checks", address, stopped="*", scope="", count=len(list(ROOT.glob("src/ops/*/test.json"))))
        finally:
            server.terminate()


@pytest.mark.parametrize("part", ["benchmark", "tuning"])
@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.full)])
def test_timing(play, part, whole):
    play(part, whole=whole)


def test_search(play, hub, tmp_path):
    model = TinyBert(tmp_path / "model")
    passages = [MARKUP, "the cat", "q" * 300]
    *vectors, query = model.embed([*passages, MARKUP])
    scores = np.array(vectors) @ query
    order = np.argsort(-scores)
    ranked = {"best": [passages[i] for i in order], "scores": scores[order].tolist()}
    play("search", text="\n\n".join(passages), query=MARKUP, **ranked, **publish(hub, "some/encoder", model.folder))


@pytest.mark.full
def test_search_with_the_real_model(play, hub):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    files = ["config.json", "tokenizer.json", "modules.json", "sentence_bert_config.json", "1_Pooling/config.json"]
    paths = [huggingface_hub.hf_hub_download(name, file) for file in ["model.safetensors", *files]]
    best = ["Our puppy chewed through another pair of slippers."]
    play("search", best=best, revisit=True, **publish(hub, name, Path(paths[0]).parent))


def test_generation(play, hub, tmp_path):
    model = TinyLlama(tmp_path / "model", vocab_size=VOCAB)
    make_it_recite(model, ":<img src=x>12345")
    (model.folder / "generation_config.json").unlink()  # so that it never stops by itself
    (model.folder / "config.json").write_text(json.dumps(model.config))
    (model.folder / "tokenizer.json").write_text(json.dumps(bpe_json("smollm2")))
    play(
        "generation", prompt=f"{MARKUP}:", reply=f"{MARKUP}:<img src=x>1", **publish(hub, "some/decoder", model.folder)
    )


def test_training_starts_and_stops(play):
    play("training")


@pytest.mark.full
@pytest.mark.parametrize(
    "given", [{"text": MARKUP * 20, "steps": 20, "below": 4}, {"steps": 200, "below": 2.6}], ids=["markup", "story"]
)
def test_training_learns_and_writes(play, given):
    """Knowing only how common each letter is gives the story a loss of 3."""
    play("training", **given)


@pytest.mark.parametrize("trouble", ["lost", "missing"])
def test_it_says_when_there_is_no_gpu(play, trouble):
    play(trouble)
