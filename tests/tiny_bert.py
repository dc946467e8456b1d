"""Tiny random sentence-transformers models on disk, and their forward pass in float64."""

import json
import math
import string

import numpy as np
import tokenizers
from safetensors.numpy import save_file

CONFIG = {
    "model_type": "bert",
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 64,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
}
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCAB = [
    *SPECIAL,
    *string.ascii_lowercase,
    *(f"##{c}" for c in string.ascii_lowercase),
    *".,:!?",
    "the",
    "cat",
    "##ing",
]
MODULES = [("Transformer", ""), ("Pooling", "1_Pooling"), ("Normalize", "2_Normalize")]

POOLINGS = {
    "mean_tokens": lambda x: x.mean(0),
    "cls_token": lambda x: x[0],
    "lasttoken": lambda x: x[-1],
    "max_tokens": lambda x: x.max(0),
    "mean_sqrt_len_tokens": lambda x: x.sum(0) / math.sqrt(len(x)),
    "weightedmean_tokens": lambda x: np.average(x, 0, np.arange(1, len(x) + 1)),
}
ACTIVATIONS = {
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_new": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "relu": lambda x: np.maximum(x, 0),
}


def added_token(id, content, **options):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"id": id, "content": content, **flags, **options}


def tokenizer_json(vocab=VOCAB, **normalizer):
    return {
        "version": "1.0",
        "added_tokens": [added_token(id, token, special=True) for id, token in enumerate(SPECIAL)],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
            **normalizer,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: id for id, piece in enumerate(vocab)},
        },
    }


def reference_ids(path, texts, limit):
    tokenizer = tokenizers.Tokenizer.from_file(str(path)).compile()
    encodings = tokenizer.encode_batch(texts, padding=None, truncation=tokenizers.Truncation(max_length=limit))
    return [[int(id) for id in encoding.ids] for encoding in encodings]


def random_weights(config):
    random = np.random.default_rng(0)
    width, inner = config["hidden_size"], config["intermediate_size"]
    tables = {"word": config["vocab_size"], "position": config["max_position_embeddings"], "token_type": 2}
    weights = {f"embeddings.{name}_embeddings.weight": random.normal(size=(n, width)) for name, n in tables.items()}
    layer = {f"attention.self.{name}": (width, width) for name in ("query", "key", "value")} | {
        "attention.output.dense": (width, width),
        "attention.output.LayerNorm": (width,),
        "intermediate.dense": (inner, width),
        "output.dense": (width, inner),
        "output.LayerNorm": (width,),
    }
    modules = {
        f"encoder.layer.{i}.{name}": shape for i in range(config["num_hidden_layers"]) for name, shape in layer.items()
    }
    for name, shape in {"embeddings.LayerNorm": (width,), **modules}.items():
        mean, deviation = (1, 0.2) if len(shape) == 1 else (0, shape[1] ** -0.5)
        weights[f"{name}.weight"] = random.normal(mean, deviation, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.2, shape[0])
    return weights


class TinyBert:
    def __init__(self, folder, pooling="mean_tokens", normalize=True, dtype=np.float32, **config):
        self.folder, self.pooling, self.normalize = folder, pooling, normalize
        self.config = {**CONFIG, "vocab_size": len(VOCAB), **config}
        self.weights = {name: values.astype(dtype) for name, values in random_weights(self.config).items()}
        self.write("config.json", self.config)
        self.write("tokenizer.json", tokenizer_json())
        self.write("sentence_bert_config.json", {"max_seq_length": 48, "do_lower_case": False})
        self.write("1_Pooling/config.json", {f"pooling_mode_{mode}": mode == pooling for mode in POOLINGS})
        self.write_modules(MODULES[: 2 + normalize])
        self.save()

    def write(self, name, value):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(json.dumps(value, indent=2))

    def update(self, name, **members):
        path = self.folder / name
        self.write(name, (json.loads(path.read_text()) if path.exists() else {}) | members)

    def write_modules(self, modules):
        self.write(
            "modules.json", [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules]
        )

    def save(self, rename=lambda name: name):
        save_file({rename(name): values for name, values in self.weights.items()}, self.folder / "model.safetensors")

    def save_shards(self, count):
        (self.folder / "model.safetensors").unlink()
        places = {name: f"model-{i % count + 1:05}-of-{count:05}.safetensors" for i, name in enumerate(self.weights)}
        for file in set(places.values()):
            save_file({name: self.weights[name] for name in places if places[name] == file}, self.folder / file)
        self.write("model.safetensors.index.json", {"weight_map": places})

    def forward(self, ids):
        weights = {name: values.astype(np.float64) for name, values in self.weights.items()}

        def linear(name, x):
            return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

        def norm(name, x):
            x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self.config["layer_norm_eps"])
            return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

        words, positions, types = (
            weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        x = norm("embeddings.LayerNorm", words[ids] + positions[: len(ids)] + types[0])
        for layer in (f"encoder.layer.{i}" for i in range(self.config["num_hidden_layers"])):
            shape = (len(ids), self.config["num_attention_heads"], -1)
            q, k, v = (linear(f"{layer}.attention.self.{name}", x).reshape(shape) for name in ("query", "key", "value"))
            scores = np.exp(np.einsum("qhd,khd->hqk", q, k) / math.sqrt(q.shape[2]))
            mixed = np.einsum("hqk,khd->qhd", scores / scores.sum(2, keepdims=True), v).reshape(x.shape)
            x = norm(f"{layer}.attention.output.LayerNorm", x + linear(f"{layer}.attention.output.dense", mixed))
            inner = ACTIVATIONS[self.config["hidden_act"]](linear(f"{layer}.intermediate.dense", x))
            x = norm(f"{layer}.output.LayerNorm", x + linear(f"{layer}.output.dense", inner))
        pooled = POOLINGS[self.pooling](x)
        return pooled / np.linalg.norm(pooled) if self.normalize else pooled

    def embed(self, texts, limit=48):
        return np.array([self.forward(ids) for ids in reference_ids(self.folder / "tokenizer.json", texts, limit)])
