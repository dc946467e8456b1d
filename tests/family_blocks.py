"""Random cases for quantized blocks: decoding and encoding them, and matmul and gather that read them."""

import numpy as np
from case_files import blank, normal, stated
from family_core import maybe_live_rows
from random_cases import chance, size

# Values and bytes in a block, and where its f16 factors lie.
GGML = {
    "q4_0": (32, 18, [0]),
    "q5_0": (32, 22, [0]),
    "q8_0": (32, 34, [0]),
    "mxfp4": (32, 17, []),
    "q4_k": (256, 144, [0, 2]),
    "q5_k": (256, 176, [0, 2]),
    "q6_k": (256, 210, [208]),
}
CODE_BITS = {"uint2": 2, "uint4": 4, "uint8": 8}
FORMATS = [*GGML, *CODE_BITS]
ENCODED = FORMATS[:4]


def random_blocks(rng, name, *shape, scale=2**-8):
    """Bytes for values of this shape: any codes, under finite scales of up to `scale`."""
    values, length, factors = GGML[name]
    random = np.random.default_rng(rng.getrandbits(32))
    blocks = random.integers(0, 256, (*shape[:-1], shape[-1] // values, length), np.uint8)
    for at in factors:
        scales = random.uniform(-scale, scale, (*blocks.shape[:-1], 1))
        blocks[..., at : at + 2] = scales.astype(np.float16).view(np.uint8)
    if name == "mxfp4":
        blocks[..., 0] = 127 + np.log2(scale) - random.integers(0, 4, blocks.shape[:-1])
    return blocks.reshape(*shape[:-1], shape[-1] // values * length)


def stated_blocks(rng, name, *shape, **options):
    return stated(random_blocks(rng, name, *shape, **options).tolist(), "uint8")


def random_bytes(*shape):
    return {**blank(*shape, dtype="uint8"), "dist": "randint", "min": 0, "max": 255}


def whole_blocks(rng, name, most):
    return GGML[name][0] * size(rng, most // GGML[name][0])


def weights(rng, name, dtype, batch, n, k, block_size=32, zero_points=None, scale=2**-8):
    """Matmul's inputs and attributes for a quantized B."""
    if name in GGML:
        return {"b": stated_blocks(rng, name, batch, n, k, scale=scale)}, {"b_format": name}
    bits, blocks = CODE_BITS[name], -(-k // block_size)
    inputs = {
        "b": random_bytes(batch, n, blocks * block_size * bits // 8),
        "scales": {**normal(batch, n, blocks, dtype=dtype), "scale": scale / 5},
    }
    if zero_points == "packed":
        inputs["zero_points"] = random_bytes(batch, n, -(-blocks * bits // 8))
    elif zero_points:
        inputs["zero_points"] = {**normal(batch, n, blocks, dtype=dtype), "offset": 2 ** (bits - 1)}
    return inputs, {"b_format": name, "block_size": block_size}


def quantized_matmul(rng, dtype):
    name, batch, m, n = rng.choice(FORMATS), rng.randint(1, 2), size(rng, rng.choice([9, 70])), size(rng, 70)
    k = whole_blocks(rng, name, 512) if name in GGML else size(rng, 300)
    block_size, zero_points = rng.choice([16, 32, 128]), rng.choice([None, "packed", "float"])
    inputs, attrs = weights(rng, name, dtype, rng.choice([1, batch]), n, k, block_size, zero_points)
    attrs |= {"transpose_a": int(chance(rng, 0.2)), "activation": rng.choice(["none", "silu"])}
    if name in CODE_BITS and chance(rng, 0.3):
        inputs["block_indices"] = {**blank(k, dtype="int32"), "dist": "randint", "min": -1, "max": k // block_size + 1}
    inputs["a"] = normal(batch, *((k, m) if attrs["transpose_a"] else (m, k)), dtype=dtype)
    inputs |= {"bias": normal(n, dtype=dtype)} if chance(rng) else {}
    inputs |= {"residual": normal(batch, m, n, dtype=dtype)} if chance(rng) else {}
    return inputs | maybe_live_rows(rng, m), {"out": blank(batch, m, n, dtype=dtype)}, attrs


def quantized_gather(rng, dtype):
    name, table_rows, rows = rng.choice(FORMATS), size(rng, 40), size(rng, 40)
    columns = whole_blocks(rng, name, 512) if name in GGML else size(rng, 300)
    block_size, zero_points = rng.choice([16, 32, 128]), rng.choice([None, "packed", "float"])
    inputs, attrs = weights(rng, name, dtype, 1, table_rows, columns, block_size, zero_points)
    inputs = {"table" if key == "b" else key: {**x, "shape": x["shape"][1:]} for key, x in inputs.items()}
    inputs["ids"] = {**blank(rows, dtype="int32"), "dist": "randint", "min": -3, "max": table_rows + 3}
    attrs |= {"table_format": attrs.pop("b_format"), "columns": columns}
    return inputs | maybe_live_rows(rng, rows), {"out": blank(rows, columns, dtype=dtype)}, attrs


def decode_blocks(rng, dtype):
    name, rows = rng.choice(list(GGML)), size(rng, 20)
    columns = whole_blocks(rng, name, 768)
    blocks = stated_blocks(rng, name, rows, columns)
    attrs = {"format": name, "blocks_strides": [blocks["shape"][1] + rng.choice([0, 0, 1, 16]), 1]}
    return {"blocks": blocks}, {"out": blank(rows, columns, dtype=dtype)}, attrs


def encode_blocks(rng, dtype):
    name, rows, blocks = rng.choice(ENCODED), size(rng, 20), size(rng, 24)
    x = {**normal(rows, 32 * blocks, dtype=dtype), "scale": rng.choice([1e-3, 1, 1e3])}
    length = blocks * GGML[name][1]
    attrs = {"format": name, "out_strides": [length + rng.choice([0, 0, 1, 16]), 1]}
    return {"x": x}, {"out": blank(rows, length, dtype="uint8")}, attrs


GENERATORS = {f.__name__: f for f in (quantized_matmul, quantized_gather, decode_blocks, encode_blocks)}

F16 = 2
LAYER = {"dtype": F16, "n": 14336, "k": 4096}
TABLE = {"dtype": F16, "table_rows": 50000, "rows": 9, "columns": 4096}
EVERY_OPTION = {"with_bias": 1, "with_residual": 1, "with_live_rows": 1, "with_zero_points": 1}
PROBLEMS = [
    *({"op": "matmul", "desc": {**LAYER, "m": m, "b_format": n}} for m in (1, 16, 1024) for n in (1, 6, 9)),
    {"op": "matmul", "desc": {**LAYER, **EVERY_OPTION, "m": 33, "k": 100, "b_format": 8, "block_size": 16}},
    {"op": "matmul", "desc": {**LAYER, **EVERY_OPTION, "m": 33, "b_format": 10, "with_block_indices": 1}},
    {"op": "matmul", "desc": {**LAYER, "m": 20000, "transpose_a": 1, "b_format": 9, "outer_batch": 2}},
    {"op": "gather", "desc": {**TABLE, "table_format": 7}},
    {"op": "gather", "desc": {**TABLE, "table_format": 10, "with_zero_points": 1}},
    *({"op": "decode_blocks", "desc": {"format": n, "rows": 9, "columns": 512}} for n in range(1, 8)),
    *({"op": "encode_blocks", "desc": {"dtype": F16, "format": n, "rows": 9, "columns": 96}} for n in range(1, 5)),
]
