"""`wgflash train`: what it reads, shows and leaves, and what it refuses. test_train_resume.py breaks its runs."""

import json
import math
import os
import pty
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import tiny_run
from byte_level import bpe_json, learn_merges
from case_files import refusal
from safetensors.numpy import load_file
from tiny_bert import TinyBert, reference_ids
from tiny_run import CHECKPOINT, SHAPE, STEPS, TEXT, TINY, contents, curve, notes, rows

folder, train, unbroken = tiny_run.folder, tiny_run.train, tiny_run.unbroken  # fixtures
FULL = pytest.mark.full
WORDS = TEXT.read_text()


def write(path, value):
    path.write_bytes(value if isinstance(value, bytes) else json.dumps(value).encode())
    return path


# ---- What a run shows and leaves


def test_a_line_for_each_step_and_the_same_in_the_table(unbroken):
    folder, result = unbroken
    lines = rows(result)
    assert [line["step"] for line in lines] == list(range(1, STEPS + 1))
    assert lines[0]["loss"] == pytest.approx(math.log(256), abs=0.05)
    assert lines[-1]["loss"] < 4 and lines[-1]["validation_loss"] < 4
    assert [line["step"] for line in lines if "validation_loss" in line] == [4, 8, 12, 16, 20]
    assert [{name: float(cell) for name, cell in row.items() if cell} for row in curve(folder)] == lines
    assert re.search(r"^step 20/20  loss [\d.]+  validation [\d.]+  \d+ tokens/s  0:00:00 left$", result.stderr, re.M)


def test_the_folder_holds_a_model_with_the_checkpoints_weights(unbroken):
    folder, _ = unbroken
    model = {"model.safetensors", "config.json", "generation_config.json", "tokenizer.json"}
    assert set(contents(folder)) == {CHECKPOINT, "loss.csv", "loss.svg", *model}
    state, weights = load_file(folder / CHECKPOINT), load_file(folder / "model.safetensors")
    assert weights and all(np.array_equal(values, state[name]) for name, values in weights.items())
    assert notes(folder)["format_version"] == "1"
    text = "Crème\0 你好\r\n"
    assert reference_ids(folder / "tokenizer.json", [text], 100) == [list(text.encode())]


def test_generate_runs_the_folder_and_agrees_on_the_validation_loss(wgflash, unbroken, tmp_path):
    folder, result = unbroken
    held_out = WORDS.encode()[-(len(WORDS.encode()) // 10) :]
    # Each window of the validation has one token more than the decoder can score: the label of its last.
    (scored,) = rows(wgflash("generate", folder, "--perplexity", write(tmp_path / "end", held_out), "--json"))
    assert scored["loss"] == pytest.approx(rows(result)[-1]["validation_loss"], abs=0.1)
    (reply,) = rows(wgflash("generate", folder, "--prompt", "", "--max-tokens", 5, "--json"))
    assert reply["prompt_ids"] == [ord("\n")] and len(reply["ids"]) == 5 and set(reply["text"]) <= set(WORDS)


def test_the_rate_rises_and_falls_along_a_cosine(train, folder):
    lines = rows(train(folder, *TINY, "--steps", 10, "--decay-steps", 8, "--decay-to", 0.5, "--json"))
    shares = [0.25, 0.5, 0.75, 1, 0.92678, 0.75, 0.57322, 0.5, 0.5, 0.5]
    assert [line["learning_rate"] / 0.02 for line in lines] == pytest.approx(shares, abs=1e-5)


OTHER_MODELS = ["--arch v1", "--arch v1 --positions learned", "--arch gpt2", "--dtype f32", "--inner-width 16"]
OTHER_RULES = ["--dropout 0", "--label-smoothing 0.1", "--weight-decay 0", "--beta1 0", "--beta2 0.5", "--clip 0"]


@pytest.mark.parametrize("option", ["--seed 8", *(pytest.param(o, marks=FULL) for o in OTHER_MODELS + OTHER_RULES)])
def test_an_option_changes_the_run_and_is_remembered(train, wgflash, unbroken, folder, tmp_path, option):
    options = option.split()
    train(tmp_path / "whole", *TINY, *options, "--steps", STEPS)
    assert curve(tmp_path / "whole") != curve(unbroken[0])
    train(folder, *TINY, *options, "--steps", 3)
    train(folder, "--resume", "--steps", STEPS)
    assert contents(folder) == contents(tmp_path / "whole")
    if "--arch" in options:
        assert wgflash("generate", folder, "--prompt", "The", "--max-tokens", 3).stdout
        train(tmp_path / "further", *TINY, *options, "--steps", 1, "--init", folder)


def test_a_terminal_gets_one_line_that_is_drawn_over(build_dir, folder):
    ours, theirs = pty.openpty()
    command = [build_dir / "wgflash", "train", TEXT, "--output", folder, *TINY, "--steps", 4]
    result = subprocess.run(map(str, command), stdout=subprocess.PIPE, stderr=theirs, check=True, text=True)
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert b"\r\x1b[Kstep 4/4" in shown and shown.endswith(b"\n")
    assert re.fullmatch(rf"trained 4 steps to a loss of .* the model is in {re.escape(str(folder))}\n", result.stdout)


def test_the_picture_keeps_a_files_name_as_text(train, folder, tmp_path):
    text = shutil.copy(TEXT, tmp_path / os.fsdecode(b"<a>&\x01\xff\xc3\xa9"))
    train(folder, *TINY, "--steps", 9, text=text)
    picture = ElementTree.parse(folder / "loss.svg")
    assert picture.find("{*}text").text == "Loss on <a>&\ufffd\ufffdé"
    assert [len(line.get("points").split()) for line in picture.findall("{*}polyline")] == [9, 3]


# ---- What it reads


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r"), pytest.param("utf-16-be", "\r\n", marks=FULL)]
)
def test_a_text_is_the_same_however_it_was_saved(train, unbroken, folder, tmp_path, encoding, line_end):
    text = write(tmp_path / TEXT.name, WORDS.replace("\n", line_end).encode(encoding))
    train(folder, *TINY, "--steps", STEPS, text=text)
    assert contents(folder) == contents(unbroken[0])


@pytest.mark.parametrize(("length", "held_out"), [(16, 0), pytest.param(19, 0, marks=FULL), (20, 2)])
def test_a_text_of_little_more_than_a_context(train, folder, tmp_path, length, held_out):
    result = train(folder, *TINY, "--steps", 1, "--json", text=write(tmp_path / "short", WORDS[:length].encode()))
    assert f"{length - held_out} tokens to train on and {held_out} to validate on" in result.stderr
    assert ("validation_loss" in rows(result)[0]) == (held_out > 0)


def test_the_held_out_end_is_never_trained_on(train, folder, tmp_path):
    runs = []
    for end in (b"e", b"y"):
        text = write(tmp_path / "text", WORDS[:20].encode() + end * 20)
        runs.append(rows(train(folder, *TINY, "--steps", 8, "--validation", 0.5, "--overwrite", "--json", text=text)))
    assert [line["loss"] for line in runs[0]] == [line["loss"] for line in runs[1]]
    assert runs[0][-1]["validation_loss"] != runs[1][-1]["validation_loss"]


def test_a_tokenizer_is_kept_with_the_run(train, folder, tmp_path):
    tokenizer = bpe_json("gpt2", learn_merges(WORDS, 20))
    size = len(tokenizer["model"]["vocab"]) + 1
    tokenizer["added_tokens"].append(tokenizer["added_tokens"][0] | {"id": size - 1, "content": "harbour"})
    folder.mkdir()
    path = write(folder / "tokenizer.json", tokenizer)  # in the folder itself, where it is in nobody's way
    count = len(reference_ids(path, [WORDS], 1000)[0])
    said = train(folder, *TINY, "--steps", 2, "--tokenizer", path).stderr
    assert f"{count - count // 10} tokens to train on and {count // 10} to validate on" in said
    assert f"a vocabulary of {size}" in said
    other = write(tmp_path / "other.json", bpe_json("gpt2"))
    assert "has another tokenizer" in refusal(train(folder, "--resume", "--tokenizer", other, check=False))
    path.unlink()
    assert f"a vocabulary of {size}" in train(folder, "--resume", "--steps", 3).stderr
    assert json.loads(path.read_text()) == tokenizer


def test_a_piped_tokenizer_that_lacks_bytes_of_the_text_gets_a_warning(train, unbroken, folder):
    tokenizer = json.loads((unbroken[0] / "tokenizer.json").read_text())
    del tokenizer["model"]["vocab"]["e"]
    said = train(folder, *TINY, "--steps", 1, "--tokenizer", "/dev/stdin", input=json.dumps(tokenizer)).stderr
    assert f"warning: {WORDS.count('e')} of the text's 594 bytes are left out" in said


def test_starting_from_a_models_weights_even_in_its_own_folder(train, unbroken, folder):
    shutil.copytree(unbroken[0], folder)
    change_config(folder, n_positions=64)  # rotary positions fit any context
    train(folder, *TINY, "--steps", 1, "--lr", 0, "--init", folder, "--overwrite")
    assert contents(folder)["model.safetensors"] == contents(unbroken[0])["model.safetensors"]


def change_config(model, **changes):
    write(model / "config.json", json.loads((model / "config.json").read_text()) | changes)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({"n_layer": 2, "n_head": 2}, "--layers is 1, but the model has 2; --heads is 1, but the model has 2"),
        ({"nanogpt_version": "v1"}, "--arch is v2, but the model has v1"),
        ({"model_type": "gpt2", "n_positions": 32}, "but the model has learned; --context is 16, but the model has 32"),
        ({"vocab_size": 300}, "a vocabulary of 300, but the run one of 256; --tokenizer must"),
        ({"model_type": "gpt2", "activation_function": "relu"}, "trains only nanogpt, and gpt2 with gelu_new"),
        ({"tie_word_embeddings": False}, "both with tie_word_embeddings"),
    ],
)
def test_another_model_is_no_start_though_its_weights_fit(train, unbroken, folder, tmp_path, changes, sentence):
    model = shutil.copytree(unbroken[0], tmp_path / "model")
    change_config(model, **changes)
    assert sentence in refusal(train(folder, *TINY, "--init", model, check=False))
    assert not folder.exists()


# ---- What is refused before any work


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (["--context", 1000], "has 594 tokens, which is shorter than one context of 1000"),
        (["--heads", 3], "heads"),
        (["--lr", "nan"], '--lr is "nan", but must be a number from 0'),
        (["--steps", 0], '--steps is "0", but must be a whole number from 1'),
        (["--dropout", 1], '--dropout is "1"'),
        (["--arch", "llama"], "must be v2 or v1 or gpt2"),
        (["--positions", "learned"], "needs --arch v1"),
        (["--decay-steps", 50], "must be more than --warmup, 100"),
        (["--resume", "--overwrite"], "exclude each other"),
        (["--tokenizer", "missing/tokenizer.json"], "missing/tokenizer.json: cannot be read"),
        (["second"], '"second" is a second'),
        (["--output", TEXT], "cannot be the output folder: Not a directory"),
        (["--output", ""], "needs --output"),
        (["--memory", 0.00001], "too large for the device"),
        (["--width", 16384, "--heads", 128, "--layers", 200], "too large for the device"),
    ],
)
def test_bad_options(train, folder, options, sentence):
    assert sentence in refusal(train(folder, *SHAPE, *options, check=False))
    assert not folder.exists()


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        (b"", "has 0 tokens"),
        (b"x" * 15, "has 15 tokens"),
        (WORDS.replace("\n", "\r\n").encode("latin-1"), "line 6 is not UTF-8 (byte 11 is 0xE9)"),
        (WORDS.encode("utf-16")[:-1], "line 7 is not valid UTF-16"),
    ],
    ids=["empty", "short", "latin-1", "cut off"],
)
def test_bad_texts(train, folder, tmp_path, text, sentence):
    assert sentence in refusal(train(folder, *SHAPE, text=write(tmp_path / "text", text), check=False))


def test_a_tokenizer_that_could_not_generate_is_refused(train, folder, tmp_path):
    assert "only with BPE" in refusal(train(folder, *SHAPE, "--tokenizer", TinyBert(tmp_path).folder, check=False))


def test_a_run_is_replaced_only_when_asked_and_only_by_a_sound_one(train, unbroken, folder):
    shutil.copytree(unbroken[0], folder)
    assert "already holds a run; --resume" in refusal(train(folder, *TINY, check=False))
    assert "too large" in refusal(train(folder, *TINY, "--overwrite", "--memory", 0.00001, check=False))
    assert contents(folder) == contents(unbroken[0])
    train(folder, *TINY, "--overwrite", "--steps", 2)
    assert curve(folder)[0] == curve(unbroken[0])[0] and len(curve(folder)) == 2


@pytest.mark.parametrize("options", [[], ["--resume"]])
@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_somebodys_model_is_left_alone(train, tmp_path, name, options):
    write(tmp_path / name, {})
    assert f"already holds {name}" in refusal(train(tmp_path, *TINY, *options, check=False))
    assert contents(tmp_path) == {name: b"{}"}


def test_overwriting_spares_other_files_and_what_links_point_to(train, folder, tmp_path):
    folder.mkdir()
    shared = write(tmp_path / "shared", {})
    for name in (CHECKPOINT, "model.safetensors", "tokenizer.json"):
        (folder / name).symlink_to(shared)
    write(folder / "notes.txt", b"mine")
    train(folder, *TINY, "--steps", 1, "--overwrite")
    assert (shared.read_bytes(), contents(folder)["notes.txt"]) == (b"{}", b"mine")


@pytest.mark.parametrize("name", ["loss.csv", CHECKPOINT])
def test_the_text_is_never_overwritten(train, tmp_path, name):
    text = shutil.copy(TEXT, tmp_path / name)
    said = refusal(train(tmp_path, *TINY, "--overwrite", text=text, check=False))
    assert f"must replace its {name}, but that is the text to train on" in said
    assert contents(tmp_path) == {name: TEXT.read_bytes()}


@pytest.mark.parametrize("option", ["--resume", "--overwrite"])
@pytest.mark.parametrize(
    ("make", "obstacle"),
    [
        (os.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
        pytest.param(
            lambda path: path.touch(0o444),
            "read-only",
            marks=pytest.mark.skipif(os.getuid() == 0, reason="root writes"),
        ),
    ],
    ids=["folder", "pipe", "read-only"],
)
def test_what_would_stop_a_save_is_found_before_any_step(train, unbroken, folder, option, make, obstacle):
    folder.mkdir()
    shutil.copy(unbroken[0] / CHECKPOINT, folder)
    make(folder / "loss.svg")
    assert f"must replace its loss.svg, but that is {obstacle}" in refusal(train(folder, *TINY, option, check=False))
