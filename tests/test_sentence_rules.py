"""The command line, Python and JavaScript each read a sentence-transformers folder with code of their own."""

import json

import numpy as np
import pytest
from tiny_bert import TinyBert
from wgflash import Encoder

TEXT = "the cat " * 40
SENTENCE, PROMPTS, POOLING = "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"


def modules(transformer, pooling):
    return lambda model: model.write_modules([("Transformer", transformer), ("Pooling", pooling), ("Normalize", "")])


def lengths(own, tokenizers):
    def change(model):
        model.update(SENTENCE, max_seq_length=own)
        model.write("tokenizer_config.json", {"model_max_length": tokenizers})

    return change


def unpooled(model):
    model.update(POOLING, include_prompt=False)


# A change to the folder; the caller's prompt; and the tokens that then count, or a word of the refusal.
RULES = [
    (modules(".", "./1_Pooling/"), "", 48),
    (modules("./", "1_Pooling//"), "", 48),
    (modules("", "/1_Pooling"), "", "not a plain path"),
    (modules("", "1_Pooling/../1_Pooling"), "", "not a plain path"),
    (lambda model: model.write_modules([]), "", "no Pooling module"),
    (lengths(None, 20), "", 20),
    (lengths(10**30, 20), "", 20),
    (lengths(100.0, 20), "", 64),
    (lambda model: model.write(PROMPTS, {"default_prompt_name": ""}), "", "default_prompt_name"),
    (unpooled, "", 48),
    (unpooled, "ask: ", "include_prompt is false"),
]


@pytest.mark.full
@pytest.mark.heavy
def test_all_three_read_a_folder_alike(wgflash, in_node, tmp_path):
    def on_the_command_line(model, prompt):
        done = wgflash("embed", model.folder, "--json", "--dtype=f32", f"--prompt={prompt}", input=TEXT, check=False)
        return done.stderr if done.returncode else json.loads(done.stdout)["embedding"]

    def in_python(model, prompt):
        try:
            return Encoder(model.folder, dtype="float32").encode(TEXT, prompt=prompt)
        except (ValueError, NotImplementedError) as error:
            return str(error)

    models = [TinyBert(tmp_path / str(index)) for index in range(len(RULES))]
    given = []
    for model, (change, prompt, _) in zip(models, RULES, strict=True):
        change(model)
        given.append((model.folder, {"prompt": prompt}))
    [in_javascript] = in_node("models.mjs", [["embedEach", {"text": TEXT, "models": given}]])
    for model, (_, prompt, expected), third in zip(models, RULES, in_javascript, strict=True):
        for found in (on_the_command_line(model, prompt), in_python(model, prompt), third):
            if isinstance(expected, str):
                assert expected in found, model.folder
            else:
                assert not isinstance(found, str), found
                np.testing.assert_allclose(found, model.embed([TEXT], expected)[0], atol=1e-4)
