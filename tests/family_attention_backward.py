"""Random cases, problems to plan, and finite differences for attention's backward pass."""

import numpy as np
from attention_options import BACKWARD_OPTIONS, backward_case
from differences import Gradient

F16 = 2


def attention_backward(rng, dtype):
    choice = {name: rng.choice(values) for name, values in BACKWARD_OPTIONS.items()}
    choice |= dict.fromkeys(["q_type", "kv_type", "out_type"], dtype) | {"group": rng.choice([1, 3])}
    made = backward_case(rng, {**choice, "sizes": rng.choice([(8, 8), (6, 14), (24, 16)])}, "plain")
    return made["inputs"], made["outputs"], made["attrs"]


GENERATORS = {"attention_backward": attention_backward}

SIZES = {"dtype": F16, "heads": 32, "kv_heads": 8, "queries": 512, "keys": 512}
EVERY_OPTION = {"max_seqs": 8, "max_tokens": 900, "max_kv_tokens": 999, "window_left": 40, "kept_keys": 4}
EVERY_OPTION |= {"soft_cap": 30, "dropout": 0.1}
FLAGS = "kv_starts window bias visible slopes sinks q_lengths kv_lengths qkv_bias d_bias d_sinks"
EVERY_OPTION |= {f"with_{name}": 1 for name in FLAGS.split()}
PROBLEMS = [
    *({"op": "attention_backward", "desc": {**SIZES, "head_dim": size, "mask": 1}} for size in (8, 64, 80, 128, 256)),
    {"op": "attention_backward", "desc": {**SIZES, **EVERY_OPTION, "head_dim": 128}},
    {"op": "attention", "desc": {**SIZES, "head_dim": 64, "dropout": 0.1, "with_dropout_bytes": 1}},
]


def gradient(name, lead, queries, keys, others=None, of=("q", "k", "v"), **attrs):
    """Four heads on two, of sizes 3 and 2."""
    inputs = {"q": (*lead, queries, 4, 3), "k": (*lead, keys, 2, 3), "v": (*lead, keys, 2, 2), **(others or {})}
    outputs = {"out": (*lead, queries, 4, 2), "lse": (*lead, 4, queries)}
    return Gradient("attention", inputs, outputs, of, attrs, given=[*inputs, *outputs], name=name)


def packed(layout, shape, **attrs):
    outputs = {"out": (1, 4, 2, 3), "lse": (1, 2, 4)}
    attrs["layout"] = layout
    return Gradient("attention", {"q": (1, 4, *shape)}, outputs, ["q"], attrs, given=["q", *outputs], name=layout)


SCORES = {"bias": (2, 4, 4, 5), "sinks": (4,), "slopes": (2, 4), "qkv_bias": (22,), "random": np.array([7, 1, -2, 3])}
STARTS = {"seq_starts": np.array([0, 4, 6]), "kv_starts": np.array([0, 2, 7])}
ALL = ["q", "k", "v", "bias", "sinks"]
GRADIENTS = [
    gradient("grouped", [2], 3, 5),
    gradient("rows that see nothing", [1], 5, 3, mask="causal", scale=-1.3),
    gradient("window", [1], 6, 7, {"kv_lengths": np.array([6])}, window_left=1, window_right=1, kept_keys=1),
    gradient("every option", [2], 4, 5, SCORES, ALL, mask="causal_top_left", soft_cap=1.5, dropout=0.3),
    gradient("variable lengths", [], 6, 7, SCORES | STARTS, ALL, mask="causal", dropout=0.3),
    packed("packed_qkv", (4, 3), heads=2),
    packed("packed_heads", (2, 9)),
]
