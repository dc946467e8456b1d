"""Run with PyTorch: attention.py FOLDER, with cases by name as JSON on standard input.

For each case it writes NAME.in, the tensors for `wgflash run attention layout=heads_first`, and NAME.want, what
PyTorch makes of them in float64. Unless it is paged, it also writes NAME.d_out and NAME.gradients.
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.flex_attention import AuxRequest, flex_attention
from torch.nn.functional import pad, scaled_dot_product_attention

BATCH, HEADS = 2, 4


def make_inputs(case):
    dtype, queries, keys = getattr(torch, case["dtype"]), case["queries"], case["keys"]
    inputs = {
        "q": (2 * torch.randn(BATCH, HEADS, queries, case["head_dim"])).to(dtype),
        "k": torch.randn(BATCH, case["kv_heads"], keys, case["head_dim"]).to(dtype),
        "v": torch.randn(BATCH, case["kv_heads"], keys, case["value_dim"]).to(dtype),
    }
    optional = {
        "visible": torch.rand(BATCH, 1, queries, keys) < 0.6,
        "bias": torch.randn(HEADS, queries, keys).masked_fill(torch.rand(keys) < 0.2, -torch.inf).to(dtype),
        "slopes": 2 ** (-8 * torch.arange(1, HEADS + 1) / HEADS),
        "sinks": 3 + torch.randn(HEADS),
        "kv_lengths": torch.tensor([keys, keys // 2], dtype=torch.int32),
    }
    optional["visible"][:, :, ::5] = False  # rows that see nothing
    optional["bias"][:, ::5] = -torch.inf
    return inputs | {name: optional[name] for name in case["tensors"]}


def by_sdpa(q, k, v, inputs, attrs):
    mask = inputs["bias"].double() if "bias" in inputs else inputs.get("visible")
    if attrs.get("mask") == "causal":
        mask = causal_lower_right(q.size(2), k.size(2))
    if "sinks" in inputs:  # one more key, of zeros, whose score comes from the mask
        mask = pad(inputs["sinks"].double().view(1, HEADS, 1, 1), (k.size(2), 0))
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
    is_causal = attrs.get("mask") == "causal_top_left"
    out = scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal, scale=attrs.get("scale"), enable_gqa=True)
    return {"out": out}


def score_modifier(q, k, inputs, attrs):
    lengths = inputs.get("kv_lengths", torch.full([BATCH], k.size(2)))
    mask, cap = attrs.get("mask", "none"), attrs.get("soft_cap")
    left = attrs.get("window_left", k.size(2) + q.size(2))
    right = 0 if mask.startswith("causal") else attrs.get("window_right", k.size(2) + q.size(2))

    def modify(score, b, h, i, j):
        ahead = j - (i if mask.endswith("top_left") else i + lengths[b] - q.size(2))
        if cap:
            score = cap * torch.tanh(score / cap)
        if "slopes" in inputs:
            score = score - inputs["slopes"][h] * ahead.abs()
        is_seen = (j < lengths[b]) & (ahead <= right) & ((ahead >= -left) | (j < attrs.get("kept_keys", 0)))
        return torch.where(is_seen, score, -torch.inf)

    return modify


def by_flex(q, k, v, inputs, attrs):
    modify, request = score_modifier(q, k, inputs, attrs), AuxRequest(lse=True)
    out, aux = flex_attention(q, k, v, modify, scale=attrs.get("scale"), enable_gqa=True, return_aux=request)
    return {"out": out, "lse": aux.lse}


def by_softmax(q, k, v, inputs, attrs):
    """As by_flex, which has no backward pass on a CPU."""
    k, v = (x.repeat_interleave(HEADS // x.size(1), 1) for x in (k, v))
    scores = q @ k.mT * attrs.get("scale", q.size(3) ** -0.5)
    scores = score_modifier(q, k, inputs, attrs)(
        scores, *torch.meshgrid(*map(torch.arange, scores.shape), indexing="ij")
    )
    is_empty = scores.isneginf().all(-1, keepdim=True)
    return {"out": scores.masked_fill(is_empty, 0).softmax(-1).masked_fill(is_empty, 0) @ v}


def into_pages(inputs, page_size):
    """Shuffles K and V into pages, with NaN in every slot past a sequence's length."""
    table = torch.randperm(BATCH * inputs["k"].size(2) // page_size)
    is_unused = torch.arange(inputs["k"].size(2)) >= inputs["kv_lengths"][:, None]
    paged = {"page_table": table.view(BATCH, -1).int()}
    for name in "kv":
        tokens = inputs[name].transpose(1, 2).masked_fill(is_unused[..., None, None], torch.nan)
        paged[name] = tokens.reshape(-1, page_size, *tokens.shape[2:])[table.argsort()]
    return inputs | paged


def gradients_of(case, inputs, d_out):
    leaves = {
        name: inputs[name].double().requires_grad_() for name in ("q", "k", "v", "bias", "sinks") if name in inputs
    }
    if "bias" in leaves:  # its gradient is not summed over the batch
        leaves["bias"] = leaves["bias"].detach().repeat(BATCH, 1, 1, 1).requires_grad_()
    q, k, v = (leaves[name] for name in "qkv")
    attend = by_sdpa if case["function"] == "sdpa" else by_softmax
    attend(q, k, v, inputs | leaves, case["attrs"])["out"].backward(d_out.double())
    return {f"d_{name}": leaf.grad for name, leaf in leaves.items()}


def main(folder):
    for name, case in json.load(sys.stdin).items():
        torch.manual_seed(0)
        inputs = make_inputs(case)
        attend = {"sdpa": by_sdpa, "flex": by_flex}[case["function"]]
        want = attend(*(inputs[name].double() for name in "qkv"), inputs, case["attrs"])
        files = {"want": want}
        if case["page_size"]:
            inputs = into_pages(inputs, case["page_size"])
        else:
            d_out = torch.randn(want["out"].shape).to(inputs["q"].dtype)
            files |= {"d_out": {"d_out": d_out}, "gradients": gradients_of(case, inputs, d_out)}
        for suffix, tensors in {"in": inputs, **files}.items():
            save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, folder / f"{name}.{suffix}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
