"""FlashAttention 2's functions for whole sequences. docs/python-attention.md has their arguments."""

from typing import Any

import numpy as np

from .._calls import run
from .arrays import check_shape, host_integers
from .options import dropout_options, flash_options
from .results import flash_lse, signed_weights

Array = Any  # a NumPy array, a torch tensor or a wgflash.Tensor


def _attend(arguments: dict[str, Any], dropout_p: float, return_attn_probs: bool, longest: dict[str, int]) -> Any:
    arguments |= dropout_options(dropout_p, arguments["q"])
    if not return_attn_probs:
        return run("attention", **arguments)["out"]
    results = run("attention", **arguments, with_lse=True)
    return results["out"], flash_lse(results["lse"]), signed_weights(arguments, longest)


def _separate(q: Array, k: Array, v: Array, *tokens: str) -> dict[str, Any]:
    for name, x in {"q": q, "k": k, "v": v}.items():
        check_shape(name, x, *tokens, "heads", "channels")
    return {"q": q, "k": k, "v": v}


def _unpack(name: str, packed: Array, *tokens: str) -> list[Array]:
    """Views of its parts, which its name spells."""
    check_shape(name, packed, *tokens, len(name), "heads", "channels")
    return [packed[..., part, :, :] for part in range(len(name))]


def _packed(qkv: Array, *tokens: str) -> dict[str, Any]:
    check_shape("qkv", qkv, *tokens, 3, "heads", "channels")
    return {"q": qkv, "layout": "packed_qkv"}


def flash_attn_func(
    q: Array,
    k: Array,
    v: Array,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """Attention over a batch of sequences of one length.

    Args:
        q: [batch, queries, heads, channels], which is the result's shape too.
        k, v: [batch, keys, kv_heads, channels], where kv_heads divides heads.
        dropout_p: the probability of dropping a weight.
        softmax_scale: of q . k. The default is 1 / sqrt(channels).
        causal: hides the keys past a query's diagonal. The last query's diagonal is the last key.
        window_size: how many keys a query sees to the left and to the right of its diagonal. -1: all.
        softcap: if it is positive, a score x becomes softcap * tanh(x / softcap).
        alibi_slopes: float32 [heads] or [batch, heads]. A score loses this times its distance from the diagonal.
        deterministic: has no effect, since gradients always have the same bits.
        return_attn_probs: returns (out, log-sum-exp [batch, heads, queries], weights). With dropout the weights are
            [batch, heads, queries, keys], negative where dropped, and slow; without it they are empty.
    """
    options = flash_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    return _attend(_separate(q, k, v, "batch", "tokens") | options, dropout_p, return_attn_probs, {})


def flash_attn_qkvpacked_func(
    qkv: Array,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """As flash_attn_func, with qkv of [batch, tokens, 3, heads, channels]."""
    options = flash_options(softmax_scale, causal, window_size, softcap, alibi_slopes)
    return _attend(_packed(qkv, "batch", "tokens") | options, dropout_p, return_attn_probs, {})


def flash_attn_kvpacked_func(
    q: Array,
    kv: Array,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """As flash_attn_func, with kv of [batch, keys, 2, kv_heads, channels]."""
    k, v = _unpack("kv", kv, "batch", "tokens")
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    return flash_attn_func(q, k, v, *options)


def flash_attn_varlen_func(
    q: Array,
    k: Array,
    v: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Array | None = None,
) -> Any:
    """As flash_attn_func, for sequences of any lengths that lie end to end. The log-sum-exp is [heads, all queries].

    Args:
        q: [all queries, heads, channels].
        k, v: [all keys, kv_heads, channels]; with a block_table, [pages, page size, kv_heads, channels].
        cu_seqlens_q, cu_seqlens_k: int32 [batch + 1]: where each sequence starts, and the last ends.
        max_seqlen_q, max_seqlen_k: the greatest lengths. They only size the weights of return_attn_probs.
        block_table: int32 [batch, most pages]: each sequence's pages. There is no backward pass with it.
    """
    arguments = flash_options(softmax_scale, causal, window_size, softcap, alibi_slopes) | {"seq_starts": cu_seqlens_q}
    if block_table is None:
        arguments |= _separate(q, k, v, "tokens") | {"kv_starts": cu_seqlens_k}
    else:
        check_shape("q", q, "tokens", "heads", "channels")
        lengths = np.diff(host_integers("cu_seqlens_k", cu_seqlens_k, len(cu_seqlens_q)))
        arguments |= {"q": q, "k": k, "v": v, "page_table": block_table, "kv_lengths": lengths}
    return _attend(arguments, dropout_p, return_attn_probs, {"queries": max_seqlen_q, "keys": max_seqlen_k})


def flash_attn_varlen_qkvpacked_func(
    qkv: Array,
    cu_seqlens: Array,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """As flash_attn_varlen_func, with qkv of [all tokens, 3, heads, channels]."""
    arguments = flash_options(softmax_scale, causal, window_size, softcap, alibi_slopes) | {"seq_starts": cu_seqlens}
    longest = {"queries": max_seqlen, "keys": max_seqlen}
    return _attend(arguments | _packed(qkv, "tokens"), dropout_p, return_attn_probs, longest)


def flash_attn_varlen_kvpacked_func(
    q: Array,
    kv: Array,
    cu_seqlens_q: Array,
    cu_seqlens_k: Array,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Array | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """As flash_attn_varlen_func, with kv of [all keys, 2, kv_heads, channels]."""
    k, v = _unpack("kv", kv, "tokens")
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    return flash_attn_varlen_func(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *options)
