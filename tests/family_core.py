"""Random cases for attention, matmul, layer_norm, gather, pool and copy."""

from case_files import blank, normal, stated
from random_cases import chance, offsets, size


def attention(rng, dtype):
    kv_heads, count = rng.randint(1, 3), rng.randint(1, 4)
    heads = kv_heads * rng.randint(1, 3)
    head_dim = size(rng, rng.choice([64, 256]))
    value_dim = head_dim if chance(rng) else size(rng, 96)
    inputs = {}
    if chance(rng):
        q_lengths, k_lengths = ([rng.choice([0, size(rng, 70), size(rng, 70)]) for _ in range(count)] for _ in "qk")
        inputs["seq_starts"] = offsets(q_lengths, rng.randint(0, 2))
        if chance(rng):
            inputs["kv_starts"] = offsets(k_lengths)
        else:
            k_lengths = q_lengths
        lead, queries, keys = [], max(1, *q_lengths), max(1, *k_lengths)
        q_tokens, k_tokens = sum(q_lengths) + 2, sum(k_lengths) + 2
    else:
        lead = [count]
        queries, keys = q_tokens, k_tokens = size(rng, 150), size(rng, 150)

    heads_first = chance(rng, 0.25)

    def shape(tokens, heads, channels):
        return [*lead, *((heads, tokens) if heads_first else (tokens, heads)), channels]

    inputs["q"] = {**normal(*shape(q_tokens, heads, head_dim), dtype=dtype), "scale": rng.choice([1, 1, 12])}
    inputs["k"] = normal(*shape(k_tokens, kv_heads, head_dim), dtype=dtype)
    inputs["v"] = normal(*shape(k_tokens, kv_heads, value_dim), dtype=dtype)
    if chance(rng, 0.3):
        inputs["qkv_bias"] = normal((heads + kv_heads) * head_dim + kv_heads * value_dim, dtype=dtype)
    if chance(rng, 0.3):
        inputs["bias"] = normal(rng.choice([1, count]), rng.choice([1, heads]), queries, keys, dtype=dtype)
    outputs = {"out": blank(*shape(q_tokens, heads, value_dim), dtype=dtype)}
    if chance(rng):
        outputs["lse"] = blank(*lead, heads, q_tokens)
    attrs = {"mask": rng.choice(["none", "causal", "causal_top_left"]), "scale": rng.choice([0, 0, 0.05, -0.2, 1])}
    return inputs, outputs, {**attrs, "layout": "heads_first" if heads_first else "tokens_first"}


def maybe_live_rows(rng, rows):
    return {"live_rows": stated([rng.randint(0, rows)], "int32")} if chance(rng, 0.25) else {}


def matmul(rng, dtype):
    batch, m, n, k = rng.randint(1, 3), size(rng, rng.choice([9, 140])), size(rng, 140), size(rng, 200)
    attrs = {"transpose_a": rng.randint(0, 1), "transpose_b": rng.randint(0, 1)}
    attrs["activation"] = rng.choice(["none", "none", "relu", "gelu", "gelu_tanh", "silu", "relu_squared"])
    out_dtype = rng.choice([dtype, dtype, "float32"])
    inputs = {
        "a": normal(batch, *((k, m) if attrs["transpose_a"] else (m, k)), dtype=dtype),
        "b": normal(rng.choice([1, batch]), *((n, k) if attrs["transpose_b"] else (k, n)), dtype=dtype),
        **({"bias": normal(n, dtype=dtype)} if chance(rng) else {}),
        **({"residual": normal(batch, m, n, dtype=out_dtype)} if chance(rng) else {}),
        **maybe_live_rows(rng, m),
    }
    outputs, training = {"out": blank(batch, m, n, dtype=out_dtype)}, rng.choice([None, None, "sum", "saved_sum"])
    if training == "sum":
        outputs["sum"] = outputs["out"]
    elif training:
        inputs["saved_sum"] = normal(batch, m, n, dtype=out_dtype)
    return inputs, outputs, attrs


def layer_norm(rng, dtype):
    rows, columns = size(rng, 70), size(rng, rng.choice([100, 3000]))
    shapes = {"gain": [columns], "bias": [columns], "residual": [rows, columns]}
    inputs = {"x": normal(rows, columns, dtype=dtype), **maybe_live_rows(rng, rows)}
    inputs |= {name: normal(*shape, dtype=dtype) for name, shape in shapes.items() if chance(rng)}
    return inputs, {name: blank(rows, columns, dtype=dtype) for name in ["out", "sum"][: rng.randint(1, 2)]}, {}


def gather(rng, dtype):
    table_rows, rows, columns = size(rng, 90), size(rng, 90), size(rng, 200)
    ids = {**blank(rows, dtype="int32"), "dist": "randint", "min": -3, "max": table_rows + 3}
    inputs = {"table": normal(table_rows, columns, dtype=dtype), "ids": ids, **maybe_live_rows(rng, rows)}
    return inputs, {"out": blank(rows, columns, dtype=rng.choice(["float16", "bfloat16", "float32"]))}, {}


def pool(rng, dtype):
    lengths, columns = [rng.randint(0, 20) for _ in range(rng.randint(1, 9))], size(rng, 1100)
    inputs = {"x": normal(sum(lengths) + 1, columns, dtype=dtype), "seq_starts": offsets(lengths)}
    mode = rng.choice(["mean", "first", "last", "max", "mean_sqrt_length", "weighted_mean"])
    return inputs, {"out": blank(len(lengths), columns, dtype=dtype)}, {"mode": mode, "normalize": rng.randint(0, 1)}


def copy(rng, dtype):
    shape = size(rng, 40), size(rng, 3000)
    return {"x": normal(*shape, dtype=dtype)}, {"out": blank(*shape, dtype=dtype)}, {}


GENERATORS = {f.__name__: f for f in (attention, matmul, layer_norm, gather, pool, copy)}
