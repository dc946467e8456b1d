"""FlashAttention 2's function for decoding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._calls import OPERATORS, run
from .._tensor import Tensor
from .arrays import host_integers, to_host
from .decoding import Arguments, queries_advance, run_resident
from .flash import Array
from .options import flash_options
from .results import flash_lse

Lengths = NDArray[np.int64]


def flash_attn_with_kvcache(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    k: Array | None = None,
    v: Array | None = None,
    rotary_cos: Array | None = None,
    rotary_sin: Array | None = None,
    cache_seqlens: int | Array | None = None,
    cache_batch_idx: Array | None = None,
    cache_leftpad: Array | None = None,
    block_table: Array | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Array | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """Writes k and v into the caches, in place, and attends to all that those then hold. There is no backward pass.

    Args:
        q: [batch, queries, heads, channels], which is the result's shape too.
        k_cache, v_cache: [rows, room, kv_heads, channels]; with a block_table, [pages, page size, kv_heads, channels].
        k, v: [batch, new keys, kv_heads, channels].
        rotary_cos, rotary_sin: [positions, pairs]. They turn k and q from position cache_seqlens on. With neither
            causal nor a window, every query is turned for that first position.
        cache_seqlens: a number or int32 [batch]: where each sequence ends before the call. None: the caches are full.
        cache_batch_idx: int32 [batch]: each sequence's row of the caches.
        cache_leftpad: int32 [batch]: where in its row each sequence starts.
        block_table: int32 [batch, most pages]: each sequence's pages.
        rotary_interleaved: pairs neighbouring channels, and not the two halves.
        num_splits: has no effect, since the planner chooses.
        return_softmax_lse: returns (out, log-sum-exp [batch, heads, queries]).

    The other arguments are flash_attn_func's.
    """
    options = flash_options(softmax_scale, causal, window_size, softcap, None)
    options["with_lse"] = bool(return_softmax_lse)
    finders = cache_batch_idx, cache_leftpad, block_table
    tensors = (q, k_cache, v_cache, k, v, rotary_cos, rotary_sin, *finders, alibi_slopes, cache_seqlens)
    pairing = "interleaved" if rotary_interleaved else "halves"
    if outputs := run_resident(tensors, pairing, options):
        return (outputs[0], flash_lse(outputs[1])) if return_softmax_lse else outputs[0]
    Arguments(*tensors).check()

    def attend() -> dict[str, Any]:
        table = _page_table(len(q), len(k_cache), cache_batch_idx, block_table)
        lengths: Any = cache_seqlens
        if lengths is None:
            lengths = k_cache.shape[1] * (1 if table is None else table.shape[1])
        if rotary_cos is not None or cache_leftpad is not None or not isinstance(lengths, Tensor):
            lengths = to_host(lengths)
            lengths = host_integers("cache_seqlens", lengths.repeat(len(q)) if lengths.ndim == 0 else lengths, len(q))
        padding = None if cache_leftpad is None else _check_padding(cache_leftpad, lengths)
        cache = {"k": k_cache, "v": v_cache, "page_table": table, "kv_lengths": lengths}
        turned = q
        if k is not None:
            # A call that is refused must not have changed the caches.
            OPERATORS["attention"].check(q=q, **cache, **options, slopes=alibi_slopes)
            rotation = {}
            if rotary_cos is not None:
                rotation = {"cos": rotary_cos, "sin": rotary_sin, "pairing": pairing}
                turned = _turn(q, rotation, lengths, k.shape[1], queries_advance(options))
            run("append_kv", new_k=k, new_v=v, **cache, **rotation, lengths_before=True)
            cache["new_keys"] = k.shape[1]
        if padding is not None:
            cache = _skip_padding(cache, padding)
        return run("attention", q=turned, **cache, **options, slopes=alibi_slopes)

    if tracked := [x for x in (q, k_cache, v_cache, k, v) if getattr(x, "requires_grad", False)]:
        from .._autograd import without_gradient

        results = without_gradient("flash_attn_with_kvcache", attend, tracked)
    else:
        results = attend()
    return (results["out"], flash_lse(results["lse"])) if return_softmax_lse else results["out"]


def _page_table(batch: int, rows: int, chosen_rows: Any, block_table: Any) -> Any:
    """None if the rows are the sequences. Otherwise each row of a cache without pages is a page."""
    if block_table is not None:
        return block_table
    if chosen_rows is not None:
        return chosen_rows.reshape(batch, 1)
    return None if rows == batch else np.arange(batch)[:, None]


def _turn(q: Any, rotation: dict[str, Any], lengths: Lengths, new_keys: int, advances: bool) -> Any:
    positions = lengths[:, None] + np.arange(q.shape[1]) * bool(advances)
    rows, pairs = rotation["cos"].shape
    last = max(positions.max(initial=0), lengths.max(initial=0) + new_keys - 1)
    if last >= rows:
        raise ValueError(f"rotary_cos has {rows} rows, but position {last} is needed")
    return run("rope", x=q, positions=positions, **rotation, rotary_dim=2 * pairs)["out"]


def _check_padding(cache_leftpad: Any, lengths: Lengths) -> Lengths:
    padding = host_integers("cache_leftpad", cache_leftpad, len(lengths))
    if np.any((padding < 0) | (padding > lengths)):
        raise ValueError(f"cache_leftpad must be from 0 to cache_seqlens, but is {padding.tolist()}")
    return padding


def _skip_padding(cache: dict[str, Any], padding: Lengths) -> dict[str, Any]:
    """As pages of one token, a sequence can start anywhere, and its padding is never read."""
    rows, room = cache["k"].shape[:2]
    lengths = cache["kv_lengths"] + cache.get("new_keys", 0)
    if np.any(lengths > room):
        raise ValueError(f"cache_seqlens goes up to {lengths.max()}, but k_cache has room for {room}")
    tokens = {name: cache[name].reshape(rows * room, 1, *cache[name].shape[2:]) for name in "kv"}
    chosen = np.arange(rows) if cache["page_table"] is None else to_host(cache["page_table"])[:, 0]
    firsts = (chosen * room + padding)[:, None]
    return tokens | {"page_table": firsts + np.arange(room), "kv_lengths": lengths - padding}
