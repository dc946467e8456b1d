"""The shapes of `wgflash bench --suite headline`, for timing the peers on the same work."""

from typing import NamedTuple


class Attention(NamedTuple):
    batch: int
    tokens: int
    heads: int
    kv_heads: int
    head_dim: int
    causal: bool = False


ATTENTION = {
    "attention_d64": Attention(4, 4096, 16, 16, 64),
    "attention_d128": Attention(4, 4096, 16, 16, 128),
    "attention_short": Attention(32, 512, 12, 12, 64),
    "attention_causal_gqa": Attention(1, 4096, 32, 8, 128, causal=True),
}

# The peer has these keys in dense tensors, where wgflash has them in pages. Each is a shape, and its number of queries.
PAGED_ATTENTION = {
    "attention_paged_prefill": (ATTENTION["attention_causal_gqa"], 4096),
    "attention_decode": (Attention(16, 8192, 32, 8, 128), 1),
    "attention_decode_long": (Attention(1, 32768, 32, 8, 128), 1),
}

ATTENTION_BACKWARD = {f"attention_backward_{size}": ATTENTION[f"attention_{size}"] for size in ("d64", "d128")}

MATMUL_SIDE = 4096
COPY_BYTES = 2**30

ROWS_SHAPE = (16384, 4096)  # of softmax, rms_norm and add
Q4_ROWS = {"matmul_q4_m1": 1, "matmul_q4_m1024": 1024}
Q4_K, Q4_N, Q4_BLOCK = 4096, 14336, 32

# The input's type and shape, and its scale's shape.
DEQUANTIZE = {"dequantize": ("uint8", (8192, 8192), ()), "dequantize_odd": ("int8", (8, 512, 2050), (512,))}

TEXT_LENGTHS = {"embed_batch": [16 + 97 * i % 241 for i in range(256)], "embed_one": [16]}
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}

PREFILL_TOKENS, DECODE_TOKENS = 2048, 256
SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}

TRAIN_BATCH = 8
GPT2 = {"vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12}
PADDED_VOCAB = 50304

TRAINING = [*ATTENTION_BACKWARD, "train_step"]

# What a browser allows, and the cases that are timed so.
BROWSER_OPTIONS = ["--without", "matrix", "--checks", "on"]
BROWSER = [*ATTENTION, "matmul"]
F16_RUNS = "_f16_runs"  # ends the name of such a case with that option

# Each has as many sequences as fit in the longest, so that the tensors keep their size.
SWEEP_TOKENS = (128, 256, 512, 1024, 2048, 4000, 4096, 8192, 16384, 32768)
SWEEP = {f"attention_{tokens}": Attention(max(SWEEP_TOKENS) // tokens, tokens, 8, 8, 128) for tokens in SWEEP_TOKENS}

# Error depends on the lengths of the sums, which these keep. Fewer heads make the float64 reference quick.
ERROR_ATTENTION = {
    name: ATTENTION[name]._replace(batch=1, heads=4, kv_heads=4) for name in ("attention_d64", "attention_d128")
}
