"""Importing this lets a transformers model take attn_implementation="webgpu"."""

from typing import Any

from transformers import AttentionInterface, AttentionMaskInterface

from ._attention.options import dropout_options, scale_option
from ._autograd import autocast
from ._calls import run


def attention(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: Any = None,
    position_bias: Any = None,
    **_: Any,
) -> tuple[Any, None]:
    """From [batch, heads, tokens, channels] to [batch, tokens, heads, channels]. The weights are never stored."""
    arguments = autocast({"q": query, "k": key, "v": value}) | scale_option(scaling) | dropout_options(dropout, query)
    bias = position_bias
    if attention_mask is None:
        # transformers leaves a mask out where a causal one from the top left serves, or one query sees every key.
        if query.shape[2] > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
            arguments["mask"] = "causal_top_left"
    elif attention_mask.is_floating_point():
        bias = attention_mask if bias is None else bias + attention_mask
    else:
        arguments["visible"] = attention_mask.bool()
    sinks = None if s_aux is None else s_aux.float()
    out = run("attention", **arguments, bias=bias, sinks=sinks, soft_cap=softcap, layout="heads_first")["out"]
    return out.transpose(1, 2).contiguous(), None


# transformers would take any name with "flash" in it for one of FlashAttention's.
AttentionInterface.register("webgpu", attention)
# Without a function for masks, a model would get none, and attend to its padding.
AttentionMaskInterface.register("webgpu", AttentionMaskInterface()["sdpa"])
