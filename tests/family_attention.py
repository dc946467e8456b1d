"""Problems to plan for attention's options."""

F16, E4M3FN, E5M2FNUZ, E2M1 = 2, 13, 16, 17
GENERATORS = {}

PAGES = {"paging": 1, "pages": 512, "page_size": 16, "max_pages": 512, "with_kv_lengths": 1}
EVERY_OPTION = PAGES | {"paging": 2, "max_seqs": 8, "max_tokens": 100, "queries": 64, "keys": 512}
EVERY_OPTION |= {
    f"with_{name}": 1 for name in ["window", "bias", "visible", "slopes", "sinks", "q_lengths", "qkv_bias", "lse"]
}
EVERY_OPTION |= {"with_last_page_lengths": 1, "window_left": 4000, "kept_keys": 4, "soft_cap": 30}
EVERY_OPTION |= {"k_dtype": E4M3FN, "v_dtype": E2M1, "out_dtype": E5M2FNUZ}
EVERY_OPTION |= {"q_scaling": 2, "k_scaling": 3, "v_scaling": 5}


def attention(head_dim=128, **fields):
    return {"op": "attention", "desc": {"dtype": F16, "heads": 32, "kv_heads": 8, "head_dim": head_dim, **fields}}


PROBLEMS = [
    *(attention(size, batch=2, queries=1, **PAGES) for size in (8, 80, 256)),
    attention(batch=2, queries=1, k_dtype=E4M3FN, v_dtype=E4M3FN, cache_layout=2, **PAGES),
    attention(queries=64, k_format=3, v_format=1, mask=1, **PAGES),
    attention(**EVERY_OPTION),
]
