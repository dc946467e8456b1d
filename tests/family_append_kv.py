"""Random cases for append_kv, project_kv and merge_attention."""

from case_files import blank, normal, stated
from random_cases import chance, offsets, size

BITS = {"float32": 32, "float16": 16, "bfloat16": 16, "float4e2m1": 4}
BITS |= dict.fromkeys(["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"], 8)
BLOCK_BYTES = {"q8_0": 34, "q4_0": 18}


def page_tables(rng, paging, ends, page_size):
    """Tables that give each sequence pages of its own for `ends` keys, and the number of pages."""
    counts = [-(-end // page_size) for end in ends]
    pages = sum(counts) + 1
    free = rng.sample(range(pages), pages)
    if paging == "block_table":
        table = [[free.pop() if i < count else -1 for i in range(max(*counts, 1))] for count in counts]
        return {"page_table": stated(table, "int32")}, pages
    in_last = stated([(end - 1) % page_size + 1 for end in ends], "int32")
    return {"page_table": stated(free, "int32"), "page_starts": offsets(counts), "last_page_lengths": in_last}, pages


def cache_shape(x, kind, layout, outer, tokens, heads, channels):
    if layout == "vectorized":
        n = 128 // BITS[kind]
        return [outer, heads, *((channels // n, tokens) if x == "k" else (tokens // n, channels)), n]
    row = channels // 32 * BLOCK_BYTES[kind] if kind in BLOCK_BYTES else channels
    return [outer, *((heads, tokens) if layout == "heads_first" else (tokens, heads)), row]


def add_scales(rng, case, x, kind, sequences, outer, tokens, heads, channels):
    inputs, outputs, attrs = case
    shapes = {
        "per_tensor": [1],
        "per_head": [sequences, heads],
        "per_block": [outer, tokens, heads],
        "mx": [outer, tokens, heads, -(-channels // 32)],
        "mx_tokens": [outer, -(-tokens // 32), heads, channels],
    }
    chooses = BITS[kind] <= 8 and chance(rng)
    scaling = attrs[f"{x}_scaling"] = rng.choice(["mx", "per_block"] if chooses else list(shapes))
    if scaling == "per_block":
        attrs["kv_scale_tokens"] = 1
    scales = blank(*shapes[scaling], dtype="float8e8m0" if scaling.startswith("mx") else "float32")
    if chooses:
        outputs[f"{x}_scales_out"] = scales
    else:
        inputs[f"{x}_scales"] = {**scales, "data": {"kind": "cycle", "values": [0.3, 2, 0.004, 1, 0.11]}}


def append_kv(rng, dtype):
    sequences, kv_heads = rng.randint(1, 3), rng.randint(1, 3)
    is_dense = chance(rng)
    counts = [size(rng, 5)] * sequences if is_dense else [rng.choice([0, 1, 1, 6]) for _ in range(sequences)]
    rows = [sequences, counts[0]] if is_dense else [sum(counts) + 1]
    ends = [count + rng.randint(0, 9) for count in counts]
    paging = rng.choice(["none", "block_table", "index_list"])
    layout = "tokens_first" if paging == "none" else rng.choice(["tokens_first", "heads_first", "vectorized"])
    kinds = {x: rng.choice([*BITS, *([] if layout == "vectorized" else BLOCK_BYTES)]) for x in "kv"}

    inputs, outputs, attrs = case = {} if is_dense else {"seq_starts": offsets(counts)}, {}, {"cache_layout": layout}
    if paging != "index_list" or chance(rng):
        before = attrs["lengths_before"] = rng.randint(0, 1)
        inputs["kv_lengths"] = stated([end - before * n for end, n in zip(ends, counts, strict=True)], "int32")
    outer, tokens = sequences, max(ends) + 1
    if paging != "none":
        tokens = 128 // BITS[kinds["v"]] if layout == "vectorized" else rng.choice([1, 3, 8])
        tables, outer = page_tables(rng, paging, ends, tokens)
        inputs |= tables

    for x, kind in kinds.items():
        channels = size(rng, 72)
        if kind in BLOCK_BYTES or (layout == "vectorized" and x == "k"):
            channels = rng.choice([32, 64])
        elif kind == "float4e2m1":
            channels += channels % 2
        inputs[f"new_{x}"] = normal(*rows, kv_heads, channels, dtype=dtype)
        shape = cache_shape(x, kind, layout, outer, tokens, kv_heads, channels)
        outputs[x] = blank(*shape, dtype="uint8" if kind in BLOCK_BYTES else kind)
        if kind in BLOCK_BYTES:
            attrs[f"{x}_format"] = kind
        elif chance(rng, 0.7 if BITS[kind] <= 8 else 0.2):
            add_scales(rng, case, x, kind, sequences, outer, tokens, kv_heads, channels)

    head_dim = inputs["new_k"]["shape"][-1]
    if head_dim > 1 and chance(rng, 0.8):
        table = normal(12, rng.choice([head_dim // 2, size(rng, head_dim // 2)]), dtype=rng.choice([dtype, "float32"]))
        inputs |= {"cos": table, "sin": table}
        attrs["pairing"] = rng.choice(["halves", "interleaved"])
        if chance(rng, 0.7):
            inputs["q"] = normal(*rows, kv_heads * rng.randint(1, 3), head_dim, dtype=dtype)
            outputs["q_out"] = blank(*inputs["q"]["shape"], dtype=dtype)
            attrs["q_at_first"] = rng.randint(0, 1)
    return case


def project_kv(rng, dtype):
    """Blocks and chosen scales are steps, which the least error could tip, so their projection is exact."""
    inputs, outputs, attrs = case = append_kv(rng, dtype)
    *rows, kv_heads, head_dim = inputs.pop("new_k")["shape"]
    value_dim = inputs.pop("new_v")["shape"][-1]
    heads = inputs.pop("q")["shape"][-2] if "q" in inputs else kv_heads
    outputs["q_out"] = blank(*rows, heads, head_dim, dtype=dtype)
    is_exact = {"k_format", "v_format", "k_scales_out", "v_scales_out"} & {*attrs, *outputs}

    def values(*shape, dtype=dtype):
        whole = {**blank(*shape, dtype=dtype), "dist": "randint", "min": -1, "max": 1}
        return whole if is_exact else normal(*shape, dtype=dtype)

    width = rng.choice([1, size(rng, 200)])  # weights are never cut, and the first kind fit the smallest binding
    columns = (heads + kv_heads) * head_dim + kv_heads * value_dim
    inputs |= {"x": values(*rows, width), "weights": values(columns, width)}
    if chance(rng):
        inputs["bias"] = values(columns)
    if not is_exact and chance(rng):
        inputs |= {"x": normal(*rows, width, dtype="float32"), "gain": normal(width, dtype="float32")}
    return case


def merge_attention(rng, dtype):
    batch, tokens, heads, heads_first = rng.randint(1, 3), size(rng, 20), rng.randint(1, 5), rng.randint(0, 1)
    shape = [batch, *((heads, tokens) if heads_first else (tokens, heads)), size(rng, 256)]
    inputs = {"a": normal(*shape, dtype=dtype), "b": normal(*shape, dtype=dtype)}
    for name, period in (("a_lse", 5), ("b_lse", 7)):
        values = ["-Infinity", *(rng.gauss(0, 10) for _ in range(period - 1))]
        inputs[name] = {**blank(batch, heads, tokens), "data": {"kind": "cycle", "values": values}}
    outputs = {"out": blank(*shape, dtype=rng.choice([dtype, "float32"]))}
    if chance(rng):
        outputs["lse"] = blank(batch, heads, tokens)
    return inputs, outputs, {"heads_first": heads_first}


GENERATORS = {"append_kv": append_kv, "project_kv": project_kv, "merge_attention": merge_attention}

SIZES = {"dtype": 2, "kv_heads": 8, "head_dim": 128, "with_kv_lengths": 1}
PAGED = {"paging": 1, "pages": 99, "page_size": 16, "max_pages": 9, "max_seqs": 4, "max_tokens": 50}
ROTARY = {"with_cos": 1, "table_rows": 999, "with_q": 1, "heads": 32}
PROBLEMS = [
    {"op": "append_kv", "desc": {**SIZES, **PAGED, **ROTARY}},
    {"op": "append_kv", "desc": {**SIZES, "batch": 40, "tokens": 9, "keys": 4096, "k_format": 1}},
    {"op": "project_kv", "desc": {**SIZES, **PAGED, "heads": 32, "width": 4096, "with_gain": 1, "weights_format": 1}},
    {
        "op": "project_kv",
        "desc": {**SIZES, "batch": 8, "tokens": 1, "keys": 64, "heads": 8, "width": 576, "k_format": 1},
    },
    {"op": "merge_attention", "desc": {"dtype": 2, "tokens": 20000, "heads": 32, "value_dim": 128, "with_lse": 1}},
]
