"""Tiny random Llama, Qwen2 and GPT-2 models on disk, and their forward pass in float64."""

import math

import numpy as np
from safetensors.numpy import save_file
from tiny_bert import ACTIVATIONS

WIDTH, INNER, HEADS, LAYERS, VOCAB, POSITIONS = 64, 96, 4, 2, 101, 520
LLAMA = {
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": HEADS,
    "num_key_value_heads": 2,
    "num_hidden_layers": LAYERS,
    "max_position_embeddings": POSITIONS,
}
GPT2 = {"n_embd": WIDTH, "n_inner": INNER, "n_head": HEADS, "n_layer": LAYERS, "n_positions": POSITIONS}


def log_softmax(x):
    x = x - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def attend(q, k, v, window=math.inf):
    """Each is [tokens, heads, channels]."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    age = np.subtract.outer(np.arange(len(q)), np.arange(len(q)))
    scores = np.einsum("qhd,khd->hqk", q, k) / math.sqrt(q.shape[2])
    weights = np.exp(log_softmax(np.where((age >= 0) & (age < window), scores, -np.inf)))
    return np.einsum("hqk,khd->qhd", weights, v).reshape(len(q), -1)


class TinyDecoder:
    """`weights` has the names of the bare model. A subclass gives its modules' shapes, and its `states`."""

    prefix = table = ""

    def __init__(self, folder, config, tables, modules, dtype):
        self.folder, self.config = folder, {"vocab_size": VOCAB, **config}
        random = np.random.default_rng(0)
        tables = {self.table: self.config["vocab_size"], **tables}
        if not self.config.get("tie_word_embeddings", config["model_type"] == "gpt2"):
            tables = {**tables, "lm_head": self.config["vocab_size"]}
        weights = {f"{name}.weight": random.normal(0, 0.3, (rows, WIDTH)) for name, rows in tables.items()}
        for name, (shape, bias) in modules.items():
            weights[f"{name}.weight"] = random.normal(*((1, 0.2) if len(shape) == 1 else (0, 0.2)), shape)
            if bias:
                weights[f"{name}.bias"] = random.normal(0, 0.2, bias)
        self.weights = {name: values.astype(dtype) for name, values in weights.items()}
        self.save()

    def save(self):
        self.folder.mkdir(exist_ok=True)
        named = {("" if "lm_head" in name else self.prefix) + name: values for name, values in self.weights.items()}
        save_file(named, self.folder / "model.safetensors")

    def get(self, name):
        return np.float64(self.weights.get(name, 0))

    def log_probabilities(self, ids):
        """Of every token, after each of `ids`."""
        head = "lm_head.weight" if "lm_head.weight" in self.weights else f"{self.table}.weight"
        return log_softmax(self.states(self.get(f"{self.table}.weight")[ids]) @ self.get(head).T)

    def states(self, x):
        raise NotImplementedError


class TinyLlama(TinyDecoder):
    prefix, table = "model.", "embed_tokens"

    def __init__(self, folder, dtype=np.float32, **changes):
        config = {"model_type": "llama", **LLAMA, **changes}
        self.head_dim = config.get("head_dim", WIDTH // HEADS)
        q, kv = HEADS * self.head_dim, config["num_key_value_heads"] * self.head_dim
        mix_bias, mlp_bias = config.get("attention_bias"), config.get("mlp_bias")
        qkv_bias = mix_bias or config["model_type"] == "qwen2"
        layer = {
            "input_layernorm": ((WIDTH,), 0),
            "self_attn.q_proj": ((q, WIDTH), qkv_bias and q),
            "self_attn.k_proj": ((kv, WIDTH), qkv_bias and kv),
            "self_attn.v_proj": ((kv, WIDTH), qkv_bias and kv),
            "self_attn.o_proj": ((WIDTH, q), mix_bias and WIDTH),
            "post_attention_layernorm": ((WIDTH,), 0),
            "mlp.gate_proj": ((INNER, WIDTH), mlp_bias and INNER),
            "mlp.up_proj": ((INNER, WIDTH), mlp_bias and INNER),
            "mlp.down_proj": ((WIDTH, INNER), mlp_bias and WIDTH),
        }
        modules = {f"layers.{i}.{name}": module for i in range(LAYERS) for name, module in layer.items()}
        super().__init__(folder, config, {}, modules | {"norm": ((WIDTH,), 0)}, dtype)

    def rotate(self, x):
        rope = {"rope_theta": self.config.get("rope_theta", 10000)}
        rope |= self.config.get("rope_scaling") or self.config.get("rope_parameters") or {}
        speeds = rope["rope_theta"] ** -(np.arange(0.0, self.head_dim, 2) / self.head_dim)
        kept = 0
        if rope.get("rope_type") == "llama3":
            turns = rope["original_max_position_embeddings"] * speeds / math.tau
            kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
        speeds *= kept + (1 - kept) / rope.get("factor", 1)
        first, second = np.split(x, 2, -1)
        turned = (first + 1j * second) * np.exp(1j * np.outer(np.arange(len(x)), speeds))[:, None]
        return np.concatenate([turned.real, turned.imag], -1)

    def states(self, x):
        def linear(name, x):
            return x @ self.get(f"{name}.weight").T + self.get(f"{name}.bias")

        def norm(name, x):
            return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * self.get(f"{name}.weight")

        for i in range(LAYERS):
            normed = norm(f"layers.{i}.input_layernorm", x)
            q, k, v = (
                linear(f"layers.{i}.self_attn.{name}_proj", normed).reshape(len(x), -1, self.head_dim) for name in "qkv"
            )
            slides = self.config.get("use_sliding_window") and i >= self.config["max_window_layers"]
            mixed = attend(self.rotate(q), self.rotate(k), v, self.config["sliding_window"] if slides else math.inf)
            x = x + linear(f"layers.{i}.self_attn.o_proj", mixed)
            normed = norm(f"layers.{i}.post_attention_layernorm", x)
            gate, up = (linear(f"layers.{i}.mlp.{name}_proj", normed) for name in ("gate", "up"))
            x = x + linear(f"layers.{i}.mlp.down_proj", gate * (1 + np.tanh(gate / 2)) / 2 * up)
        return norm("norm", x)


class TinyGpt2(TinyDecoder):
    table = "wte"

    def __init__(self, folder, dtype=np.float32, prefix="transformer.", **changes):
        self.prefix = prefix
        layer = {
            "ln_1": (WIDTH,),
            "attn.c_attn": (WIDTH, 3 * WIDTH),
            "attn.c_proj": (WIDTH, WIDTH),
            "ln_2": (WIDTH,),
            "mlp.c_fc": (WIDTH, INNER),
            "mlp.c_proj": (INNER, WIDTH),
        }
        shapes = {f"h.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()} | {"ln_f": (WIDTH,)}
        modules = {name: (shape, shape[-1]) for name, shape in shapes.items()}
        config = {"model_type": "gpt2", **GPT2, **changes}
        super().__init__(folder, config, {"wpe": POSITIONS}, modules, dtype)

    def states(self, x):
        def linear(name, x):
            return x @ self.get(f"{name}.weight") + self.get(f"{name}.bias")

        def norm(name, x):
            x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
            return x * self.get(f"{name}.weight") + self.get(f"{name}.bias")

        x = x + self.get("wpe.weight")[: len(x)]
        for layer in (f"h.{i}" for i in range(LAYERS)):
            qkv = linear(f"{layer}.attn.c_attn", norm(f"{layer}.ln_1", x)).reshape(len(x), 3, HEADS, -1)
            x = x + linear(f"{layer}.attn.c_proj", attend(*qkv.swapaxes(0, 1)))
            inner = ACTIVATIONS["gelu_new"](linear(f"{layer}.mlp.c_fc", norm(f"{layer}.ln_2", x)))
            x = x + linear(f"{layer}.mlp.c_proj", inner)
        return norm("ln_f", x)
