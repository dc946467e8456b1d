"""Attention's options as a table, random choices that cover every pair of them, and a case for any choice."""

import itertools
import math

import numpy as np
from case_files import blank, case, normal, stated
from random_cases import offsets, padded_strides, size

FLOAT8 = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"]
BITS = {"float32": 32, "float16": 16, "bfloat16": 16, "float4e2m1": 4, **dict.fromkeys(FLOAT8, 8)}
BLOCK_BYTES = {"q8_0": 34, "q4_0": 18}
TILED = ["matrix", "tiled"]  # the variants that have the knobs `kernels` and `heads`
SCALINGS = ["none", "per_tensor", "per_head", "per_block", "mx"]
SWITCHES = (
    "soft_cap slopes sinks bias visible q_lengths kv_lengths qkv_bias lse v_by_columns query_offset strides dropout"
)

OPTIONS = {
    "lengths": ["dense", "variable"],
    "paging": ["none", "block_table", "index_list", "contiguous"],
    "page_size": [1, 2, 32, 2048],
    "cache_layout": ["tokens_first", "heads_first", "vectorized"],
    "mask": ["none", "causal", "causal_top_left", "none_top_left"],
    "window": ["none", "left", "both", "right", "kept"],
    "q_type": ["float16", "bfloat16", "float32", "float8e4m3fn", "float8e5m2fnuz", "float4e2m1"],
    "kv_type": ["float16", "bfloat16", "float32", *FLOAT8, "float4e2m1", *BLOCK_BYTES],
    "out_type": ["float16", "bfloat16", "float32", "float8e4m3fn", "float8e5m2fnuz"],
    "q_scaling": SCALINGS,
    "kv_scaling": [*SCALINGS, "mx_tokens"],
    "sizes": [
        (32, 32),
        (48, 48),
        (64, 64),
        (80, 96),
        (96, 128),
        (128, 128),
        (160, 160),
        (192, 128),
        (256, 256),
        (6, 42),
    ],
    "group": [1, 3, 8],
    "splits": [1, 3],
    "kernels": [1, 2],
    "heads": [1, 4],
    **{name: [False, True] for name in SWITCHES.split()},
}

PLAINEST = {name: values[0] for name, values in OPTIONS.items()}
EVERYTHING = PLAINEST | dict.fromkeys(SWITCHES.split(), True) | {"mask": "causal", "window": "kept", "group": 3}
EVERYTHING |= {"lengths": "variable", "paging": "index_list", "page_size": 32, "cache_layout": "heads_first"}
EVERYTHING |= {"splits": 3, "kernels": 2, "q_scaling": "per_head", "kv_scaling": "per_block"}
EVERYTHING |= dict.fromkeys(["q_type", "kv_type", "out_type"], "float8e4m3fn")

WIDE = ["float16", "bfloat16", "float32"]
BACKWARD_OPTIONS = {name: OPTIONS[name] for name in ["lengths", "mask", "window", "sizes", "group", *SWITCHES.split()]}
BACKWARD_OPTIONS |= dict.fromkeys(["q_type", "kv_type", "out_type"], WIDE) | {"lse": [True]}


def is_legal(choice, variant):
    """Whether a choice, which may be partial, is one that the library and the variant take."""
    kv_type, is_vectorized = choice.get("kv_type"), choice.get("cache_layout") == "vectorized"
    head_dim, value_dim = choice.get("sizes", (32, 32))
    if kv_type in BLOCK_BYTES:
        if is_vectorized or choice.get("v_by_columns") or choice.get("kv_scaling", "none") != "none":
            return False
        if head_dim % 32 or value_dim % 32:
            return False
    if is_vectorized:
        vector = 128 // BITS.get(kv_type, 32)
        if choice.get("paging") == "none" or choice.get("v_by_columns") or head_dim % vector:
            return False
        if choice.get("page_size", 32) % vector:
            return False
    if variant == "matrix" and {choice.get("q_type"), kv_type} & {"float32", "bfloat16"}:
        return False
    if choice.get("heads") == 4 and choice.get("group", 8) != 8:
        return False
    return variant in TILED or (choice.get("kernels") != 2 and choice.get("heads") != 4)


def pairs_of(choice):
    return set(itertools.combinations(sorted(choice.items()), 2))


def choices_covering_all_pairs(rng, variant, options=OPTIONS):
    """Greedy: each choice starts from a pair that is still missing, and then takes the values that add the most."""
    values = [(name, value) for name in sorted(options) for value in options[name]]
    missing = {(a, b) for a, b in itertools.combinations(values, 2) if a[0] != b[0] and is_legal(dict([a, b]), variant)}
    while missing:
        choice = dict(rng.choice(sorted(missing, key=repr)))
        for name in rng.sample(sorted(options), len(options)):
            if name in choice:
                continue
            legal = [value for value in options[name] if is_legal({**choice, name: value}, variant)]
            gains = [sum(tuple(sorted([(name, v), item])) in missing for item in choice.items()) for v in legal]
            choice[name] = rng.choice([v for v, gain in zip(legal, gains, strict=True) if gain == max(gains)])
        missing -= pairs_of(choice)
        yield choice


def with_nan(values, dtype):
    return stated(np.where(np.isnan(values), "NaN", values.round(3).astype(object)), dtype)


class Builder:
    """Makes the tensors and attributes of one choice."""

    def __init__(self, rng, choice):
        self.rng, self.choice = rng, choice
        self.numbers = np.random.default_rng(rng.getrandbits(32))
        self.inputs, self.attrs = {}, {"mask": choice["mask"]}
        self.count, self.kv_heads = rng.randint(2, 3), rng.randint(1, 2)
        self.heads = self.kv_heads * choice["group"]
        self.is_dense, self.is_paged = choice["lengths"] == "dense", choice["paging"] != "none"

    def rooms_and_lengths(self, name, most, has_one_room):
        rooms = [self.rng.choice([0, 1, size(self.rng, most), most]) for _ in range(self.count - 1)]
        rooms.insert(self.rng.randrange(self.count), self.rng.randint(most // 2, most))
        if has_one_room:
            rooms = [max(rooms)] * self.count
        if not self.choice[name]:
            return rooms, rooms
        lengths = [self.rng.choice([room, min(room, 1), self.rng.randint(0, room)]) for room in rooms]
        self.inputs[name] = stated(lengths, "int32")
        return rooms, lengths

    def add_scales(self, x, scaling, outer, tokens, heads, channels):
        prefix = "q" if x == "q" else "kv"
        if scaling == "per_block":
            self.attrs.setdefault(f"{prefix}_scale_tokens", self.rng.choice([0, 1, 5, 16]))
        block = self.attrs.get(f"{prefix}_scale_tokens") or max(tokens, 1)
        shape = {
            "per_tensor": [1],
            "per_head": [self.rng.choice([1, self.count]), heads],
            "per_block": [outer, math.ceil(tokens / block), heads],
            "mx": [outer, tokens, heads, math.ceil(channels / 32)],
            "mx_tokens": [outer, math.ceil(tokens / 32), heads, channels],
        }[scaling]
        self.attrs[f"{x}_scaling"] = scaling
        values = [0.25, 1, 2, 0.5, 1, 0.5, 0.125] if "mx" in scaling else [0.7, 1.3, -0.4, 0.05, 0.9, 2.1, 0.33]
        recipe = {"kind": "cycle", "values": self.rng.sample(values, len(values))}
        self.inputs[f"{x}_scales"] = {
            **blank(*shape, dtype="float8e8m0" if "mx" in scaling else "float32"),
            "data": recipe,
        }

    def add_q(self):
        rooms, self.queries = self.rooms_and_lengths("q_lengths", self.rng.choice([3, 40]), self.is_dense)
        if not self.is_dense:
            self.inputs["seq_starts"] = offsets(rooms, 1)
        tokens, head_dim = max(rooms) if self.is_dense else sum(rooms) + 2, self.choice["sizes"][0]
        self.lead = [self.count, tokens] if self.is_dense else [tokens]
        self.inputs["q"] = {**normal(*self.lead, self.heads, head_dim, dtype=self.choice["q_type"]), "scale": 2}
        if self.choice["q_scaling"] != "none":
            self.add_scales(
                "q", self.choice["q_scaling"], self.count if self.is_dense else 1, tokens, self.heads, head_dim
            )

    def place_in_pages(self, rooms):
        paging, page_size = self.choice["paging"], self.choice["page_size"]
        if paging == "contiguous":
            page_size = 32 * (max(rooms) // 32 + 1) + (0 if self.choice["cache_layout"] == "vectorized" else 2)
        counts = [math.ceil(room / page_size) for room in rooms]
        free = self.rng.sample(range(sum(counts) + 1), sum(counts) + 1)
        tables = [[free.pop() for _ in range(count)] for count in counts]
        if paging == "index_list":
            self.inputs["page_table"] = stated([-1, *itertools.chain(*tables)], "int32")
            self.inputs["page_starts"] = offsets(counts, 1)
            self.inputs["last_page_lengths"] = stated([(room - 1) % page_size + 1 for room in rooms], "int32")
        else:
            self.inputs["page_table"] = stated([table + [-7] * (max(counts) - len(table)) for table in tables], "int32")
            self.inputs["kv_lengths"] = stated(self.keys, "int32")
        self.attrs["cache_layout"] = self.choice["cache_layout"]
        return (sum(counts) + 1, page_size), lambda b, j: (tables[b][j // page_size], j % page_size)

    def place_keys(self):
        """Returns which of K's [outer, tokens] hold a key that may be read."""
        rooms, self.keys = self.rooms_and_lengths(
            "kv_lengths", self.rng.choice([20, 150]), self.is_dense and not self.is_paged
        )
        if self.is_paged:
            shape, place = self.place_in_pages(rooms)
        elif self.is_dense:
            shape, place = (self.count, max(rooms)), lambda b, j: (b, j)
        else:
            self.inputs["kv_starts"] = offsets(rooms)
            shape, place = (1, sum(rooms) + 1), lambda b, j: (0, sum(rooms[:b]) + j)
        is_read = np.zeros(shape, bool)
        for b, (queries, keys) in enumerate(zip(self.queries, self.keys, strict=True)):
            diagonal = self.attrs.get("query_offset", 0) + (0 if "top_left" in self.attrs["mask"] else keys - queries)
            oldest = min(diagonal - self.attrs.get("window_left", math.inf), keys - 1)
            for j in range(keys):
                is_read[place(b, j)] = j >= oldest or j < self.attrs.get("kept_keys", 0)
        return is_read

    def stored_values(self, is_read, channels):
        """[outer, tokens, heads, row], with NaN wherever nothing may be read."""
        kind, shape = self.choice["kv_type"], (*is_read.shape, self.kv_heads)
        if kind in BLOCK_BYTES:
            blocks = self.numbers.integers(0, 256, (*shape, channels // 32, BLOCK_BYTES[kind]), np.uint8)
            scales = self.numbers.normal(0, 0.02 if kind == "q8_0" else 0.3, (*blocks.shape[:-1], 1))
            blocks[..., :2] = np.where(is_read[..., None, None, None], scales, np.nan).astype(np.float16).view(np.uint8)
            return blocks.reshape(*shape, -1)
        unused = 6 if kind == "float4e2m1" else np.nan
        return np.where(is_read[..., None, None], self.numbers.normal(size=(*shape, channels)), unused)

    def add_kv(self, x, is_read, channels):
        kind, layout = self.choice["kv_type"], self.attrs.get("cache_layout")
        values = self.stored_values(is_read, channels)
        outer, tokens, heads, row = values.shape
        if layout == "heads_first":
            values = values.transpose(0, 2, 1, 3)
        elif layout == "vectorized" and x == "k":
            values = values.reshape(outer, tokens, heads, -1, 128 // BITS[kind]).transpose(0, 2, 3, 1, 4)
        elif layout == "vectorized":
            values = values.reshape(outer, -1, 128 // BITS[kind], heads, row).transpose(0, 3, 1, 4, 2)
        if x == "v" and self.choice["v_by_columns"]:
            column = tokens + tokens % 2
            self.attrs["v_strides"] = (
                [0, row * column, 1, column] if layout == "heads_first" else [0, 1, row * column, column]
            )
        elif self.choice["strides"] and layout != "vectorized" and BITS.get(kind, 0) >= 8:
            self.attrs[f"{x}_strides"] = padded_strides(self.rng, values.shape, 4)
        values = values if self.is_dense or self.is_paged else values[0]
        if kind in BLOCK_BYTES:
            self.attrs[f"{x}_format"] = kind
            self.inputs[x] = stated(values.tolist(), "uint8")
        else:
            self.inputs[x] = with_nan(values, kind) if values.size < 200_000 else normal(*values.shape, dtype=kind)
        scaling = self.choice["kv_scaling"]
        if scaling != "none":
            self.add_scales(x, "mx" if x == "k" and scaling == "mx_tokens" else scaling, outer, tokens, heads, channels)

    def add_window(self):
        window, rng = self.choice["window"], self.rng
        if window in ("left", "both", "kept"):
            self.attrs["window_left"] = rng.choice([0, 3, 17, 60])
        if window in ("right", "both"):
            self.attrs["window_right"] = rng.choice([0, 2, 40])
        if window == "kept":
            self.attrs["kept_keys"] = rng.choice([1, 4, 37])
        if self.choice["query_offset"]:
            self.attrs["query_offset"] = rng.randint(1, 20)

    def add_score_options(self):
        choice, rng = self.choice, self.rng
        queries = self.lead[1] if self.is_dense else max(2, *self.queries)
        keys = self.inputs["k"]["shape"][1] if self.is_dense and not self.is_paged else max(2, *self.keys)
        wide = rng.choice(["float16", "float32"])
        if choice["soft_cap"]:
            self.attrs["soft_cap"] = rng.choice([1, 30, 1e6])
        if choice["slopes"]:
            self.inputs["slopes"] = {**normal(rng.choice([1, self.count]), self.heads), "scale": 0.2}
        if choice["sinks"]:
            self.inputs["sinks"] = {**blank(self.heads), "data": {"kind": "cycle", "values": [2, "-Infinity", -1, 90]}}
        if choice["bias"]:
            recipe = {"kind": "cycle", "values": [0, 1.5, "-Infinity", -2, 0.25, 3, -1]}
            self.inputs["bias"] = {
                **blank(rng.choice([1, self.count]), self.heads, queries, keys, dtype=wide),
                "data": recipe,
            }
        if choice["visible"]:
            shape = self.count, rng.choice([1, self.heads]), queries, keys
            self.inputs["visible"] = {**blank(*shape, dtype="uint8"), "dist": "randint", "min": 0, "max": 3}
        if choice["dropout"]:
            self.attrs |= {"dropout": rng.choice([0.1, 0.5]), "random_offset": rng.choice([0, 2**32 - 1])}
            self.inputs["random"] = stated([rng.randint(-(2**31), 2**31 - 1) for _ in range(4)], "int32")
        if choice["qkv_bias"]:
            head_dim, value_dim = choice["sizes"]
            channels = (self.heads + self.kv_heads) * head_dim + self.kv_heads * value_dim
            self.inputs["qkv_bias"] = normal(channels, dtype="float16")


def attention_case(rng, choice, variant):
    builder = Builder(rng, choice)
    builder.add_window()
    builder.add_q()
    is_read = builder.place_keys()
    for x, channels in zip("kv", choice["sizes"], strict=True):
        builder.add_kv(x, is_read, channels)
    builder.add_score_options()
    outputs = {"out": blank(*builder.lead, builder.heads, choice["sizes"][1], dtype=choice["out_type"])}
    if choice["out_type"] in FLOAT8:
        builder.attrs["out_scale"] = rng.choice([0.002, 0.3])
    if choice["strides"]:
        builder.attrs["out_strides"] = padded_strides(rng, outputs["out"]["shape"], 4)
    if choice["lse"]:
        outputs["lse"] = blank(*builder.lead[:-1], builder.heads, builder.lead[-1])
    knobs = ",".join(f"{knob}={choice[knob]}" for knob in ["splits", *(["kernels", "heads"] * (variant in TILED))])
    name = " ".join(
        key if value is True else f"{key}={value}" for key, value in choice.items() if value != PLAINEST[key]
    )
    placement = {"buffers": rng.choice(["separate", "separate", "shared"]), "variant": variant, "knobs": knobs}
    return case(builder.inputs, outputs, name or "plainest", attrs=builder.attrs, wgflash=placement)


def backward_case(rng, choice, variant):
    """OUT and LSE are random: the gradients are defined for any."""
    choice = PLAINEST | choice | ({"out_type": "float16"} if variant == "matrix" else {})
    made = attention_case(rng, choice, variant)
    inputs, attrs, (out, lse) = made["inputs"], made["attrs"], made["outputs"].values()
    inputs |= {"out": {**out, "dist": "normal", "scale": 0.3}, "lse": {**lse, "dist": "normal", "offset": 5}}
    inputs["d_out"] = {**out, "dist": "normal", "scale": rng.choice([1e-3, 1, 20])}
    names = [name for name in ("q", "k", "v", "sinks") if name in inputs]
    outputs = {f"d_{name}": blank(*inputs[name]["shape"], dtype=inputs[name]["dtype"]) for name in names}
    if "bias" in inputs and rng.random() < 0.7:
        sequences = inputs["seq_starts"]["shape"][0] - 1 if "seq_starts" in inputs else inputs["q"]["shape"][0]
        outputs["d_bias"] = blank(sequences, *inputs["bias"]["shape"][1:], dtype=inputs["bias"]["dtype"])
    if choice["strides"]:
        attrs |= {f"d_{x}_strides": padded_strides(rng, inputs[x]["shape"], 4) for x in ("q", "k", "v", "out")}
    del made["wgflash"]["knobs"]
    return {**made, "outputs": outputs}
