"""`wgflash embed` from end to end: tiny random models against NumPy, and a real one against ONNX Runtime."""

import json
import os
import resource
import signal
import subprocess

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from tiny_bert import POOLINGS, TinyBert, reference_ids, tokenizer_json

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["The cat is sleeping.", "a", "Crème, 你好!", "the cat"]

# Of the distance to the float64 result, over its length. f16 has 11 bits, and each layer rounds several times.
TOLERANCE = {"f32": 1e-5, "f16": 5e-3}


@pytest.fixture
def model(tmp_path):
    return TinyBert(tmp_path / "model")


@pytest.fixture
def embed(wgflash):
    def embed(model, *options, texts=TEXTS, **keywords):
        return wgflash("embed", model.folder, *options, input="".join(f"{text}\n" for text in texts), **keywords)

    return embed


@pytest.fixture
def start(build_dir, model):
    def start(*options, **keywords):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            [build_dir / "wgflash", "embed", model.folder, *options], bufsize=0, **pipes, **keywords
        )

    return start


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_close(result, expected, dtype="f16"):
    got = np.array([row["embedding"] for row in rows(result)])
    assert got.shape == expected.shape
    assert np.max(np.linalg.norm(got - expected, axis=1) / np.linalg.norm(expected, axis=1)) < TOLERANCE[dtype]


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["f16", pytest.param("f32", marks=pytest.mark.full)])
def test_minilm_agrees_with_onnx_runtime(wgflash, dtype):
    texts = [
        "Fusing kernels speeds up deep learning models on a GPU.",
        "Crème brûlée à São Paulo, 你好世界 🙂",
        "a",
        "The river rose, and " * 60,
    ]
    result = wgflash("embed", MINILM, "--json", "--dtype", dtype, input="\n".join(texts))
    assert "1 of 4 texts was cut to the model's 256 tokens, first at line 4" in result.stderr
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for row, ids in zip(
        rows(result), reference_ids(hf_hub_download(MINILM, "tokenizer.json"), texts, 256), strict=True
    ):
        ids = np.array([ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(0)
        assert np.linalg.norm(row["embedding"] - mean / np.linalg.norm(mean)) < 0.01


@pytest.mark.parametrize("pooling", POOLINGS)
def test_pooling_modes(embed, tmp_path, pooling):
    model = TinyBert(tmp_path, pooling, normalize=False)
    assert_close(embed(model, "--json", "--dtype", "f32"), model.embed(TEXTS), "f32")


@pytest.mark.parametrize("stored", [np.float16, ml_dtypes.bfloat16])
def test_weight_types_in_shards(embed, tmp_path, stored):
    model = TinyBert(tmp_path, dtype=stored)
    model.save_shards(3)
    assert_close(embed(model, "--json", "--dtype", "f32"), model.embed(TEXTS), "f32")


def test_old_weight_names(embed, model):
    model.weights["cls.position_ids"] = np.arange(4)
    model.save(lambda name: "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"))
    assert_close(embed(model, "--json"), model.embed(TEXTS))


@pytest.mark.parametrize(
    ("config", "dtype"),
    [
        ({"hidden_size": 21, "num_attention_heads": 3, "intermediate_size": 67, "hidden_act": "relu"}, "f16"),
        ({"hidden_act": "gelu_new", "layer_norm_eps": 0.1}, "f32"),
    ],
)
def test_other_shapes_and_activations(embed, tmp_path, config, dtype):
    model = TinyBert(tmp_path, **config)
    assert_close(embed(model, "--json", "--dtype", dtype), model.embed(TEXTS), dtype)


@pytest.mark.parametrize(
    "options",
    [pytest.param(("--runtime", "wgpu"), marks=pytest.mark.full), ("--without", "all", "--limits", "default")],
    ids=str,
)
def test_other_devices(embed, model, options):
    assert_close(embed(model, "--json", *options), model.embed(TEXTS))


def test_the_smallest_list_ignores_the_rows_that_longer_texts_left(embed, tmp_path):
    model, texts = TinyBert(tmp_path, max_position_embeddings=16), ["the cat " * 7, "a", "cat", "the cat " * 6, "the"]
    assert_close(embed(model, "--json", "--batch-tokens", 16, texts=texts), model.embed(texts))


def test_on_the_matrix_units(embed, model, needs_matrix):
    result = embed(model, "--json", "--variant", "matrix", "--explain")
    assert_close(result, model.embed(TEXTS))
    assert all(words in result.stderr for words in ["attention matrix", "matmul matrix", "For Q, K and V"])


def test_many_batches_keep_their_order_and_line_numbers(embed, model, tmp_path):
    texts = ["" if i % 10 == 3 else "abcdefghijklmnopqrstuvwxyz"[i % 26 :] + " cat" * (i % 30) for i in range(60)]
    kept = [(i + 1, text) for i, text in enumerate(texts) if text]
    result = embed(model, "--json", "--batch-tokens", 64, "--output", tmp_path / "out.npy", texts=texts)
    assert [(row["line"], row["text"]) for row in rows(result)] == kept
    assert_close(result, model.embed([text for _, text in kept]))
    saved = np.load(tmp_path / "out.npy")
    assert saved.dtype == np.float32
    assert np.array_equal(saved, np.float32([row["embedding"] for row in rows(result)]))
    cut = sum(len(ids) > 48 for ids in reference_ids(model.folder / "tokenizer.json", texts, 1000))
    assert result.stderr.count("cut to") == 1
    assert f"{cut} of 54 texts were cut" in result.stderr
    assert "6 skipped" in result.stderr


def test_a_query_ranks_the_lines(embed, model):
    texts = [a + b for a in "abcde" for b in "stuvw"]
    model.write("config_sentence_transformers.json", {"prompts": {"query": "q: ", "passage": "p: "}})
    scores = model.embed([f"p: {text}" for text in texts]) @ model.embed(["q: cat"])[0]
    best = np.argsort(-scores)[:3]
    options = ["--query", "cat", "--top", 3, "--dtype", "f32"]
    ranked = rows(embed(model, *options, "--json", texts=texts))
    assert [row["line"] for row in ranked] == list(best + 1)
    assert [row["score"] for row in ranked] == pytest.approx(scores[best], abs=1e-5)
    shown = embed(model, *options, texts=texts).stdout.splitlines()
    assert [line.split() for line in shown] == [[f"{scores[i]:.3f}", "line", str(i + 1), texts[i]] for i in best]


def test_prompts_and_lowercasing(embed, model):
    expected = {prompt: model.embed([prompt + "the cat"]) for prompt in ["a: ", "b"]}
    model.write("config_sentence_transformers.json", {"prompts": {"x": "a: "}, "default_prompt_name": "x"})
    model.write("tokenizer.json", tokenizer_json(lowercase=False))
    model.update("sentence_bert_config.json", do_lower_case=True)
    assert_close(embed(model, "--json", texts=["The CAT"]), expected["a: "])
    assert_close(embed(model, "--json", "--prompt", "b", texts=["The CAT"]), expected["b"])


def test_text_stays_text(embed, model):
    text = 'a "b" \\ \x1b[2J \x9b \0 \u2028 \u202e %s é'
    assert rows(embed(model, "--json", texts=[text]))[0]["text"] == text
    shown = embed(model, texts=[text]).stdout
    assert shown.endswith('a "b" \\ \\u001b[2J \\u009b \\u0000 \\u2028 \\u202e %s é\n')
    model.update("config.json", model_type="\x1b[2J")
    assert 'model_type is "\\u001b[2J"' in embed(model, check=False).stderr


def test_no_text_gives_an_empty_matrix(embed, model, tmp_path):
    assert "no text" in embed(model, "--output", tmp_path / "out.npy", texts=[""]).stderr
    assert np.load(tmp_path / "out.npy").shape == (0, 32)


def test_weights_beyond_f16(embed, model):
    model.weights["embeddings.word_embeddings.weight"] *= 1e5
    model.save()
    result = embed(model, "--json")
    assert "computing in f32" in result.stderr
    assert_close(result, model.embed(TEXTS), "f32")
    result = embed(model, "--dtype", "f16", check=False)
    assert result.returncode == 2
    assert "word_embeddings.weight holds" in result.stderr


def test_activations_beyond_f16_are_never_printed(embed, model, tmp_path):
    for name in ["intermediate.dense", "output.dense"]:
        model.weights[f"encoder.layer.0.{name}.weight"] *= 1000
    model.save()
    result = embed(model, "--json", "--output", tmp_path / "out.npy", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "not finite" in result.stderr
    assert not (tmp_path / "out.npy").exists()
    assert_close(embed(model, "--json", "--dtype", "f32"), model.embed(TEXTS), "f32")


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        (None, "is missing"),
        (np.zeros(31, np.float32), "has size 31 on axis 0, but the config implies 32"),
        (np.zeros(32, np.int8), "is I8"),
        (np.full(32, np.nan, np.float32), "holds nan"),
    ],
)
def test_a_bad_weight_is_named(embed, model, values, sentence):
    name = "encoder.layer.1.attention.self.key.bias"
    model.weights[name] = values
    if values is None:
        del model.weights[name]
    model.save()
    result = embed(model, check=False)
    assert result.returncode == 2
    assert f"{name} {sentence}" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ([], "needs a MODEL"),
        (["model", "in.txt", "more.txt"], '"more.txt" is a second'),
        (["model", "absent.txt"], "absent.txt: cannot be read"),
        (["model", "model"], "this is a folder"),
        (["in.txt"], "in.txt is a file"),
        (["model", "--dtype", "f64"], '--dtype is "f64"'),
        (["model", "--top", "3"], "--top needs --query"),
        (["model", "--query", " "], "--query is empty"),
        (["model", "--query", os.fsdecode(b"caf\xe9")], "--query is not UTF-8"),
        (["model", "--output", "absent/out.npy"], "absent/out.npy: cannot be written"),
        (["model", "--output", "/dev/stdout"], "cannot be written to a pipe"),
        (["model", "in.txt", "--output", "./in.txt"], "would replace the input"),
    ],
)
def test_bad_usage(wgflash, model, tmp_path, arguments, sentence):
    (tmp_path / "in.txt").write_text("text")
    result = wgflash("embed", *arguments, cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert sentence in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGPIPE], ids=lambda ending: ending.name)
def test_a_line_is_answered_at_once_and_an_early_end_keeps_the_old_file(start, tmp_path, ending):
    output = tmp_path / "out.npy"
    output.write_text("old")
    with start(
        "--json", "--output", output, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdin.write(b"a\n")
        assert json.loads(process.stdout.readline())["text"] == "a"
        if ending == signal.SIGINT:
            process.send_signal(ending)
        else:
            process.stdout.close()
            process.stdin.write(b"b\n")
        assert process.wait(60) == -ending
        assert b"wgflash:" not in process.stderr.read()
    assert output.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "out.npy"]


def test_a_full_disk_leaves_no_file(start, tmp_path):
    with start("--json", "--output", tmp_path / "out.npy") as process:
        # The limit comes once the first line is answered, so that it spares the graphics driver's own files.
        process.stdin.write(b"a\n")
        process.stdout.readline()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (300, 300))
        _, errors = process.communicate(b"b\n")
    assert process.returncode == 1
    assert b"out.npy: cannot be written" in errors
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_c_api(driver, model):
    assert driver("encoder_api", model.folder).stdout == ""


@pytest.mark.heavy
def test_the_bench_case_is_checked_and_timed(wgflash):
    (case,) = json.loads(wgflash("bench", "--suite", "headline", "--filter", "embed_one", "--json").stdout)["cases"]
    assert (case["name"], case["status"], case["clock"]) == ("embed_one", "passed", "host")
    assert case["us"] > 0
