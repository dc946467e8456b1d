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

MATMUL_SIDE = 4096
COPY_BYTES = 2**30

TEXT_LENGTHS = {"embed_batch": [16 + 97 * i % 241 for i in range(256)], "embed_one": [16]}
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
