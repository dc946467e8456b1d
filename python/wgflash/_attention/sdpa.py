"""PyTorch's scaled_dot_product_attention."""

import functools
import math
from typing import Any, TypeVar

import numpy as np

from .. import _dtypes
from .._calls import run
from .._host import is_torch
from .arrays import check_axes, shape_of, take_blocks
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
    shapes = shape_of("query", query), shape_of("key", key), shape_of("value", value)
    scores, kv_heads, result_shape = _sizes(*shapes, bool(enable_gqa))
    batch, heads = scores[:-3], scores[-3]
    arguments: dict[str, Any] = {"q": query, "k": key, "v": value}
    if is_torch(query):
        from .._autograd import autocast

        arguments = autocast(arguments)
    arguments = {name: _fold(x, batch, heads if name == "q" else kv_heads) for name, x in arguments.items()}
    if attn_mask is not None:
        arguments |= _mask(attn_mask, scores)
    if is_causal:
        arguments["mask"] = "causal_top_left"
    if dropout_p != 1:
        arguments |= dropout_options(dropout_p, query)
    out = run("attention", **arguments, **scale_option(scale), layout="heads_first")["out"]
    if dropout_p == 1:
        out = run("scale", x=out, scale=0.0)["out"]
    result: Array = out if len(result_shape) == 4 else out.reshape(result_shape)
    return result


def _heads_of(shape: Shape) -> int:
    return shape[-3] if len(shape) > 2 else 1


@functools.lru_cache(1024)
def _sizes(query: Shape, key: Shape, value: Shape, is_grouped: bool) -> tuple[Shape, int, Shape]:
    """The scores' shape, which has an axis of heads; the number of key heads; and the result's shape."""
    check_axes("query", query, "...", "queries", "channels")
    check_axes("key", key, "...", "keys", query[-1])
    check_axes("value", value, "...", key[-2], "channels")
    shapes = query, key, value
    heads, *others = map(_heads_of, shapes)
    if is_grouped and any(each == 0 or heads % each for each in others):
        raise ValueError(f"key and value have {others[0]} and {others[1]} heads, which must divide query's {heads}")
    try:
        batch = np.broadcast_shapes(*(shape[:-3] for shape in shapes))
        if not is_grouped:
            [heads] = np.broadcast_shapes(heads, *others)
    except ValueError:
        listed = ", ".join(str(list(shape)) for shape in shapes)
        advice = "" if is_grouped else "; grouped heads need enable_gqa"
        raise ValueError(f"query, key and value have shapes {listed}, which do not broadcast{advice}") from None
    rows = (*batch, heads, query[-2])
    return (*rows, key[-2]), math.lcm(*others), (*rows, value[-1])[-max(map(len, shapes)) :]


def _fold(x: Any, batch: Shape, heads: int) -> Any:
    """As [batch, heads, rows, columns]. It is a copy if a broadcast must be written out."""
    if len(batch) == 1 and x.shape[:-2] == (*batch, heads):
        return x
    own_heads = _heads_of(x.shape)
    if (math.prod(x.shape[:-3]), own_heads) != (math.prod(batch), heads):
        numbers = np.arange(math.prod(x.shape[:-2])).reshape(*x.shape[:-3], own_heads)
        x = take_blocks(x, np.broadcast_to(numbers.repeat(heads // own_heads, -1), (*batch, heads)), 2)
    return x.reshape(math.prod(batch), heads, *x.shape[-2:])


def _mask(mask: Any, scores: Shape) -> dict[str, Any]:
    shape = (1,) * len(scores) + shape_of("attn_mask", mask)
    surplus, shape = shape[: -len(scores)], shape[-len(scores) :]
    if math.prod(surplus) != 1 or any(own not in (1, size) for own, size in zip(shape, scores, strict=True)):
        raise ValueError(f"attn_mask has shape {list(mask.shape)}, which does not broadcast to {list(scores)}")
    element = _dtypes.element_type(mask.dtype, "attn_mask")
    if element not in ("u8", "f32", "f16", "bf16"):
        raise TypeError(f"attn_mask is {_dtypes.long_name(mask.dtype)}, but must be bool or a float")
    # The operator repeats an axis of size 1 by itself.
    batch = shape[:-3] if math.prod(shape[:-3]) == 1 else scores[:-3]
    return {"visible" if element == "u8" else "bias": _fold(mask.reshape(shape), batch, shape[-3])}
