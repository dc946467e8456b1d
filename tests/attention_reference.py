"""Attention in float64, as FlashAttention 2's documentation defines it."""

import numpy as np


def weigh(scores):
    """The softmax and log-sum-exp of the last axis. A row that sees nothing has zeros and +inf."""
    top = scores.max(-1, keepdims=True, initial=-1e300)
    weights = np.exp(scores - top)
    total = weights.sum(-1, keepdims=True)
    safe = np.where(total > 0, total, 1)
    return weights / safe, np.where(total > 0, top + np.log(safe), np.inf)[..., 0]


def attend(q, k, v, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0, alibi_slopes=None, factors=1):
    """Of one sequence, [tokens, heads, channels]: the output, the log-sum-exp and the weights."""
    q, k, v = (np.repeat(np.float64(x), q.shape[1] // x.shape[1], 1) for x in (q, k, v))
    scores = np.einsum("qhd,khd->hqk", q, k) * (q.shape[2] ** -0.5 if softmax_scale is None else softmax_scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    ahead = np.arange(len(k)) - np.arange(len(q))[:, None] - (len(k) - len(q))
    if alibi_slopes is not None:
        scores = scores - alibi_slopes[:, None, None] * abs(ahead)
    left, right = (np.inf if side < 0 else side for side in window_size)
    weights, lse = weigh(np.where((-left <= ahead) & (ahead <= (0 if causal else right)), scores, -np.inf))
    return np.einsum("hqk,khd->qhd", weights * factors, v), lse, weights


def attend_each(qs, ks, vs, **options):
    """Each result of `attend`, as a list over sequences."""
    return tuple(zip(*(attend(*each, **options) for each in zip(qs, ks, vs, strict=True)), strict=True))


def rotate(x, cos, sin, positions, interleaved):
    """x is [batch, tokens, heads, channels], and positions [batch, tokens]."""
    pairs = cos.shape[1]
    first, second = (
        (np.s_[: 2 * pairs : 2], np.s_[1 : 2 * pairs : 2]) if interleaved else (np.s_[:pairs], np.s_[pairs : 2 * pairs])
    )
    turned = (x[..., first] + 1j * x[..., second]) * (cos + 1j * sin)[positions][:, :, None]
    x = x.copy()
    x[..., first], x[..., second] = turned.real, turned.imag
    return x
