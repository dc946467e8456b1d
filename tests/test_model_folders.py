"""What a model's folder says, and the sentence for each thing in one that is wrong or that wgflash cannot run."""

import json
import struct

import pytest
from tiny_bert import MODULES, TinyBert


@pytest.fixture
def model(tmp_path):
    return TinyBert(tmp_path / "model")


@pytest.fixture
def describe(driver, model):
    return lambda: json.loads(driver("open_model", model.folder).stdout)


@pytest.fixture
def refusal(driver, model):
    def refusal():
        result = driver("open_model", model.folder, check=False)
        assert result.returncode == 2
        assert result.stderr.count("\n") == 1
        return result.stderr

    return refusal


def test_a_plain_bert_is_mean_pooled_and_takes_its_length_from_the_tokenizer(model, describe):
    model.update("1_Pooling/config.json", pooling_mode="cls")
    assert describe().items() >= {"pooling": 1, "normalize": 1, "max_length": 48}.items()
    (model.folder / "modules.json").unlink()
    for stated, length in [(20, 20), (512, 64), (int(1e30), 64)]:
        model.write("tokenizer_config.json", {"model_max_length": stated})
        assert describe().items() >= {"pooling": 0, "normalize": 0, "max_length": length}.items()


def test_the_transformer_may_have_a_subfolder(model, describe):
    expected = describe()
    (model.folder / "0_BERT").mkdir()
    for name in ["config.json", "tokenizer.json", "sentence_bert_config.json", "model.safetensors"]:
        (model.folder / name).rename(model.folder / "0_BERT" / name)
    model.write_modules([("Transformer", "0_BERT"), *MODULES[1:]])
    assert describe() == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_by_windows(model, describe, encoding):
    expected = describe()
    for path in model.folder.rglob("*.json"):
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert describe() == expected


@pytest.mark.parametrize(
    ("file", "members", "sentence"),
    [
        ("config.json", {"model_type": "mpnet"}, 'model_type is "mpnet"'),
        ("config.json", {"model_type": None}, "model_type is missing"),
        ("config.json", {"position_embedding_type": "relative_key"}, 'position_embedding_type is "relative_key"'),
        ("config.json", {"is_decoder": True}, "is_decoder is true"),
        ("config.json", {"quantization_config": {"bits": 4}}, "quantization_config is set"),
        ("config.json", {"hidden_act": "mish"}, 'hidden_act is "mish"'),
        ("config.json", {"hidden_size": "32"}, 'hidden_size is "32"'),
        ("config.json", {"hidden_size": 33}, "hidden_size is 33, which num_attention_heads, 2, does not divide"),
        ("config.json", {"hidden_size": 1024}, "hidden_size / num_attention_heads is 512"),
        ("config.json", {"num_attention_heads": 0}, "num_attention_heads is 0"),
        ("config.json", {"num_hidden_layers": 2**40}, "num_hidden_layers is 1099511627776"),
        ("config.json", {"layer_norm_eps": -1}, "layer_norm_eps is -1"),
        ("config.json", {"vocab_size": 10}, "vocab_size in config.json is 10"),
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, "pooling_mode_cls_token are both true"),
        ("1_Pooling/config.json", {"pooling_mode_mean_tokens": False}, "no pooling_mode is set"),
        ("1_Pooling/config.json", {"pooling_mode": ["mean", "max"]}, 'pooling_mode is "["mean","max"]"'),
        ("sentence_bert_config.json", {"max_seq_length": -5}, "max_seq_length is -5"),
        ("sentence_bert_config.json", {"do_lower_case": "yes"}, 'do_lower_case is "yes"'),
        ("config_sentence_transformers.json", {"default_prompt_name": "q"}, 'default_prompt_name is "q"'),
        ("tokenizer.json", {"model": {"type": "Unigram"}}, 'model has type "Unigram"; wgflash supports only WordPiece'),
        (
            "tokenizer.json",
            {"model": {"vocab": {}, "merges": []}},
            "supports BPE only with the pre_tokenizer ByteLevel",
        ),
        ("tokenizer.json", {"model": {"type": "WordPiece", "vocab": {"a": 0}}}, 'unk_token is "[UNK]"'),
        ("tokenizer.json", {"model": {"type": "WordPiece", "vocab": {"a": -1}}}, "a is -1"),
        ("tokenizer.json", {"normalizer": {"type": "NFKC"}}, 'normalizer has type "NFKC"'),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, 'pre_tokenizer has type "Metaspace"'),
        ("tokenizer.json", {"post_processor": {"type": "TemplateProcessing"}}, "single is missing"),
        ("tokenizer.json", {"added_tokens": [{"content": "x"}]}, "added_tokens[0]: id is missing"),
    ],
)
def test_a_bad_setting_is_named(model, refusal, file, members, sentence):
    model.update(file, **members)
    message = refusal()
    assert file in message
    assert sentence in message


def test_settings_that_conflict(model, refusal):
    model.write("config_sentence_transformers.json", {"prompts": {"query": "query: "}})
    model.update("1_Pooling/config.json", include_prompt=False)
    assert "include_prompt is false" in refusal()
    model.update("1_Pooling/config.json", include_prompt=True)
    model.update("sentence_bert_config.json", max_seq_length=2)
    assert "max_seq_length is 2" in refusal()


@pytest.mark.parametrize(
    ("modules", "sentence"),
    [
        ([*MODULES[:2], ("Dense", "2_Dense")], 'module 2 is "sentence_transformers.models.Dense"'),
        (MODULES[:1], "no Pooling module"),
        ([MODULES[0], ("Pooling", "../model/1_Pooling")], "not a plain path within its folder"),
    ],
)
def test_modules_that_cannot_run(model, refusal, modules, sentence):
    model.write_modules(modules)
    assert sentence in refusal()


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "1_Pooling/config.json", "model.safetensors"])
def test_a_missing_file_is_named(model, refusal, file):
    (model.folder / file).unlink()
    assert f"has no {file}" in refusal()


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "modules.json"])
def test_broken_json_is_placed(model, refusal, file):
    (model.folder / file).write_text('{\n  "a": 1,\n}')
    assert f"{file}: not valid JSON at line 3" in refusal()


def test_a_shard_index_stays_within_the_folder(model, refusal):
    outside = (model.folder / "model.safetensors").rename(model.folder.parent / "outside.safetensors")
    for name in ["../outside.safetensors", str(outside)]:
        model.write("model.safetensors.index.json", {"weight_map": {"x": name}})
        assert "not a plain path within its folder" in refusal()


def safetensors(**entry):
    header = json.dumps({"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8], **entry}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(8)


@pytest.mark.parametrize(
    ("data", "sentence"),
    [
        (b"", "it has 0 bytes"),
        (b"<!DOCTYPE html><html></html>", "not a whole safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (struct.pack("<Q", 2) + b"{]", "not valid JSON"),
        (safetensors()[:-1], "cut short"),
        (safetensors(dtype="F31"), 'dtype "F31"'),
        (safetensors(shape=[3]), "span 8 bytes, but its shape needs 12"),
        (safetensors(shape=[-2]), "shape[0] is not a size"),
        (safetensors(shape=[2**62, 2**62]), "more elements than can be counted"),
        (safetensors(data_offsets=[8, 0]), "data_offsets must be a start and an end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_safetensors(model, refusal, data, sentence):
    (model.folder / "model.safetensors").write_bytes(data)
    message = refusal()
    assert "model.safetensors" in message
    assert sentence in message
