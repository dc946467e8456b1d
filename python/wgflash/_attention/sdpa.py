"""PyTorch's scaled_dot_product_attention."""

import math
from typing import Any, TypeVar

import numpy as np

from .. import _dtypes
from .._calls import run
from .._host import is_torch
from .arrays import check_shape, take_blocks
from .options import dropout_options, scale_option

Array = TypeVar("Array")  # a NumPy array, a torch tensor or a wgflash.Tensor
Shape = tuple[int, ...]


def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Array:
    """Attention with heads before tokens. Leading axes broadcast, and a row that sees no key gives zeros.

    Args:
        query: [..., heads, queries, channels].
        key: [..., kv_heads, keys, channels].
        value: [..., kv_heads, keys, value channels]. The result is [..., heads, queries, value channels].
        attn_mask: broadcasts to [..., heads, queries, keys]. False hides a key, and floats are added to the scores.
        dropout_p: the probability of dropping a weight.
        is_causal: query i sees keys 0 to i, of those that attn_mask leaves.
        scale: of query . key. The default is 1 / sqrt(channels).
        enable_gqa: kv_heads may be any divisor of heads.
    """
    given: dict[str, Any] = {"q": query, "k": key, "v": value}
    check_shape("query", query, "...", "queries", "channels")
    check_shape("key", key, "...", "keys", given["q"].shape[-1])
    check_shape("value", value, "...", given["k"].shape[-2], "channels")
    if is_torch(query):
        from .._autograd import autocast

        given = autocast(given)
    rank = max(x.ndim for x in given.values())
    batch, heads, kv_heads = _leading_sizes(given, enable_gqa)
    rows = (*batch, heads, given["q"].shape[-2])

    arguments = {name: _fold(x, batch, heads if name == "q" else kv_heads) for name, x in given.items()}
    if attn_mask is not None:
        arguments |= _mask(attn_mask, (*rows, given["k"].shape[-2]))
    if is_causal:
        arguments["mask"] = "causal_top_left"
    if dropout_p != 1:
        arguments |= dropout_options(dropout_p, query)
    out = run("attention", **arguments, **scale_option(scale), layout="heads_first")["out"]
    if dropout_p == 1:
        out = run("scale", x=out, scale=0.0)["out"]
    result: Array = out.reshape((*rows, out.shape[-1])[-rank:])
    return result


def _heads_of(x: Any) -> int:
    return int(x.shape[-3]) if x.ndim > 2 else 1


def _leading_sizes(given: dict[str, Any], is_grouped: bool) -> tuple[Shape, int, int]:
    """The batch's axes, the heads and the key heads."""
    heads, *others = map(_heads_of, given.values())
    if is_grouped and any(each == 0 or heads % each for each in others):
        raise ValueError(f"key and value have {others[0]} and {others[1]} heads, which must divide query's {heads}")
    try:
        batch = np.broadcast_shapes(*(x.shape[:-3] for x in given.values()))
        if not is_grouped:
            [heads] = np.broadcast_shapes(heads, *others)
    except ValueError:
        shapes = ", ".join(str(list(x.shape)) for x in given.values())
        advice = "" if is_grouped else "; grouped heads need enable_gqa"
        raise ValueError(f"query, key and value have shapes {shapes}, which do not broadcast{advice}") from None
    return batch, heads, math.lcm(*others)


def _fold(x: Any, batch: Shape, heads: int) -> Any:
    """As [batch, heads, rows, columns]. It is a copy if a broadcast must be written out."""
    if x.ndim == 4 and (*batch, heads) == tuple(x.shape[:2]):
        return x
    own_heads = _heads_of(x)
    if (math.prod(x.shape[:-3]), own_heads) != (math.prod(batch), heads):
        numbers = np.arange(math.prod(x.shape[:-2])).reshape(*x.shape[:-3], own_heads)
        x = take_blocks(x, np.broadcast_to(numbers.repeat(heads // own_heads, -1), (*batch, heads)), 2)
    return x.reshape(math.prod(batch), heads, *x.shape[-2:])


def _mask(mask: Any, scores: Shape) -> dict[str, Any]:
    check_shape("attn_mask", mask, "...")
    shape = (1,) * (len(scores) - mask.ndim) + tuple(mask.shape)
    surplus, shape = shape[: -len(scores)], shape[-len(scores) :]
    if math.prod(surplus) != 1 or any(own not in (1, size) for own, size in zip(shape, scores, strict=True)):
        raise ValueError(f"attn_mask has shape {list(mask.shape)}, which does not broadcast to {list(scores)}")
    element = _dtypes.element_type(mask.dtype, "attn_mask")
    if element not in ("u8", "f32", "f16", "bf16"):
        raise TypeError(f"attn_mask is {_dtypes.long_name(mask.dtype)}, but must be bool or a float")
    # The operator repeats an axis of size 1 by itself.
    batch = shape[:-3] if math.prod(shape[:-3]) == 1 else scores[:-3]
    return {"visible" if element == "u8" else "bias": _fold(mask.reshape(shape), batch, shape[-3])}
