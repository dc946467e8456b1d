"""What FlashAttention 2 returns beside its output."""

import operator
from typing import Any

import numpy as np

from .._calls import run
from .._host import is_torch
from .arrays import like, to_host

KEYS_AT_ONCE = 64


def flash_lse(lse: Any) -> Any:
    """A row that sees no key has +inf there, and -inf here."""
    if is_torch(lse):
        return lse.masked_fill(lse == -np.inf, np.inf)
    if isinstance(lse, np.ndarray):
        return np.where(lse == -np.inf, np.float32(np.inf), lse)
    # The mirror image lies below every value but -inf.
    return run("binary", a=lse, b=run("scale", x=lse, scale=-1.0, bias=-3e38)["out"], kind="max")["out"]


def signed_weights(arguments: dict[str, Any], longest: dict[str, int]) -> Any:
    """The weights before dropout, negative where dropped. `longest` has the queries and keys of variable lengths.

    No kernel stores them. But they are the output where V is an identity matrix, which is given in slices.
    """
    q = arguments["q"]
    if "dropout" not in arguments:
        return like(q, np.empty(0, np.float32))
    if "page_table" in arguments:
        raise NotImplementedError("return_attn_probs does not go with both dropout and a block_table")
    plain = {name: value.detach() if is_torch(value) else value for name, value in arguments.items()}
    if plain.pop("layout", None):
        plain |= {name: plain["q"][..., part, :, :] for part, name in enumerate("qkv")}
    sizes = {name: operator.index(size) for name, size in longest.items()}
    randoms = to_host(run("attention", **plain, **sizes, with_dropout_bytes=True)["dropout_bytes"])
    is_kept = randoms <= np.float32(255) * (np.float32(1) - np.float32(plain.pop("dropout")))
    del plain["random"]

    k = plain["k"]
    positions = np.arange(k.shape[-3])
    if longest:
        starts = to_host(plain.get("kv_starts", plain["seq_starts"]))
        positions -= starts[np.searchsorted(starts, positions, "right") - 1]
    slices = []
    for first in range(0, max(randoms.shape[-1], 1), KEYS_AT_ONCE):
        identity = (positions[:, None, None] == first + np.arange(KEYS_AT_ONCE)).astype(np.float32)
        plain["v"] = np.broadcast_to(identity, (*k.shape[:-1], KEYS_AT_ONCE))
        slices.append(to_host(run("attention", **plain, out_dtype="f32")["out"]))
    rows = np.concatenate(slices, -1)[..., : randoms.shape[-1]].swapaxes(-3, -2)

    weights = np.zeros(randoms.shape, np.float32) if longest else rows
    if longest:
        starts = to_host(plain["seq_starts"])
        for own, start, end in zip(weights, starts, starts[1:], strict=False):
            own[:, : end - start] = rows[:, start:end]
    return like(q, np.where(is_kept | (weights == 0), weights, -weights))
