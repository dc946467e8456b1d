"""Tiny random Llama, Qwen2, GPT-2 and nanogpt models on disk, and their forward pass in float64."""

import math
from collections import defaultdict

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


def attend(q, k, v, window=math.inf, factors=1):
    """Each is [tokens, heads, channels]. `factors` are dropout's, of the weights."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    age = np.subtract.outer(np.arange(len(q)), np.arange(len(q)))
    scores = np.einsum("qhd,khd->hqk", q, k) / math.sqrt(q.shape[2])
    weights = np.exp(log_softmax(np.where((age >= 0) & (age < window), scores, -np.inf)))
    return np.einsum("hqk,khd->qhd", weights * factors, v).reshape(len(q), -1)


class TinyDecoder:
    """`weights` has the names of the bare model. A subclass gives its modules' shapes, and its `states`."""

    prefix = table = ""

    def __init__(self, folder, config, tables, modules, dtype):
        self.folder, self.config = folder, {"vocab_size": VOCAB, **config}
        random = np.random.default_rng(0)
        tables = {self.table: self.config["vocab_size"], **tables}
        if not self.config.get("tie_word_embeddings", config["model_type"] in ("gpt2", "nanogpt")):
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


def gpt_states(config, get, x, dropout=None):
    """Of GPT-2 or nanogpt, as `config` says. `get` gives a weight by its name, or 0 if there is none.

    `dropout` has the factors for "embeddings", and for a layer's "weights" of attention and its two outputs.
    """
    factors = defaultdict(lambda: 1, dropout or {})
    kind = config.get("nanogpt_version", "v2") if config["model_type"] == "nanogpt" else "gpt2"
    rotary = kind != "gpt2" and config.get("use_rope", True)
    heads = config["n_head"] or config["num_attention_heads"]

    def linear(name, x):
        return x @ get(f"{name}.weight") + get(f"{name}.bias")

    def norm(name, x):
        if kind == "gpt2":
            x = x - x.mean(-1, keepdims=True)
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + (1e-5 if kind == "gpt2" else 1e-8))
        return x if kind == "v2" else x * get(f"{name}.weight") + get(f"{name}.bias")

    def rotate(x):
        speeds = 10000 ** -(np.arange(0.0, x.shape[2], 2) / x.shape[2])
        turned = (x[..., ::2] + 1j * x[..., 1::2]) * np.exp(1j * np.outer(np.arange(len(x)), speeds))[:, None]
        return np.stack([turned.real, turned.imag], -1).reshape(x.shape)

    if not rotary:
        x = x + get("wpe.weight")[: len(x)]
    x = x * factors["embeddings"]
    for layer in (f"h.{i}" for i in range(config["n_layer"])):
        q, k, v = linear(f"{layer}.attn.c_attn", norm(f"{layer}.ln_1", x)).reshape(len(x), 3, heads, -1).swapaxes(0, 1)
        if rotary:
            q, k = rotate(q), rotate(k)
        if kind == "v2":
            q, k = norm("", q), norm("", k)
        mixed = attend(q, k, v, factors=factors[f"{layer}.weights"])
        x = x + linear(f"{layer}.attn.c_proj", mixed) * factors[f"{layer}.attn"]
        inner = linear(f"{layer}.mlp.c_fc", norm(f"{layer}.ln_2", x))
        inner = np.maximum(inner, 0) ** 2 if kind == "v2" else ACTIVATIONS["gelu_new"](inner)
        x = x + linear(f"{layer}.mlp.c_proj", inner) * factors[f"{layer}.mlp"]
    return norm("ln_f", x)


class TinyGpt2(TinyDecoder):
    """Also nanogpt, which has some of the same weights."""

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
        config = {"model_type": "gpt2", **GPT2, **changes}
        gpt2 = config["model_type"] == "gpt2"
        gains = gpt2 or config.get("nanogpt_version") == "v1"
        modules = {name: (shape, gpt2 and shape[-1]) for name, shape in shapes.items() if gains or len(shape) == 2}
        super().__init__(folder, config, {} if config.get("use_rope", not gpt2) else {"wpe": POSITIONS}, modules, dtype)

    def states(self, x):
        return gpt_states(self.config, self.get, x)
