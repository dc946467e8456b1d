"""Random cases for rope, and its gradient."""

import numpy as np
from case_files import blank, normal
from differences import Gradient
from random_cases import chance, size


def rope(rng, dtype):
    batch, tokens, heads, pairs = rng.randint(1, 3), size(rng, 20), rng.randint(1, 9), size(rng, 40)
    head_dim = 2 * pairs + rng.choice([0, 0, size(rng, 30)])
    attrs = {
        "pairing": rng.choice(["halves", "interleaved"]),
        "rotary_dim": 2 * pairs,
        "heads_first": rng.randint(0, 1),
    }
    shape = (batch, heads, tokens, head_dim) if attrs["heads_first"] else (batch, tokens, heads, head_dim)
    inputs = {"x": normal(*shape, dtype=dtype)}
    with_tables = chance(rng, 0.4)
    if chance(rng, 0.7):
        most = 14 if with_tables else 10**6
        inputs["positions"] = {**blank(batch, tokens, dtype="int32"), "dist": "randint", "min": -3, "max": most}
    if with_tables:
        rows = [12] if "positions" in inputs else [rng.choice([1, batch]), tokens]
        inputs |= {name: normal(*rows, pairs, dtype=dtype) for name in ("cos", "sin")}
    else:
        attrs |= {"freq_base": rng.choice([0, 100, 5e5]), "freq_scale": rng.choice([1, 0.25, 9])}
        if chance(rng):
            attrs |= {"ext_factor": rng.choice([0.5, 1]), "original_context": 4096, "attn_factor": 1.5}
        if chance(rng):
            inputs["factors"] = {**blank(pairs), "data": {"kind": "linspace", "start": 0.3, "end": 32}}
    attrs["backward"] = rng.randint(0, 1)
    return inputs, {"out": blank(*shape, dtype=dtype)}, attrs


GENERATORS = {"rope": rope}

SIZES = {"dtype": 2, "tokens": 20000, "heads": 32, "head_dim": 128, "with_positions": 1}
PROBLEMS = [
    {"op": "rope", "desc": {**SIZES, "with_factors": 1, "rotary_dim": 50}},
    {"op": "rope", "desc": {**SIZES, "with_cos": 1, "table_rows": 99, "pairing": 1, "rotary_dim": 64}},
]


def gradient(name, others, **attrs):
    shape = 2, 3, 2, 8

    def backward(tensors, reference):
        inputs = {"x": tensors["d_out"], **{key: tensors[key] for key in others}}
        return {"d_x": reference("rope", inputs, {"out": shape}, {**attrs, "backward": 1})["out"]}

    return Gradient("rope", {"x": shape, **others}, {"out": shape}, ["x"], attrs, backward=backward, name=name)


GRADIENTS = [
    gradient("interleaved", {}, pairing="interleaved"),
    gradient(
        "yarn", {"positions": np.array([[5, 0, 900], [1, 2, 3]])}, ext_factor=1, original_context=64, freq_scale=0.25
    ),
    gradient("tables", {"cos": (1, 3, 3), "sin": (1, 3, 3)}, rotary_dim=6),
]
