"""Other libraries' arguments, as options of the operator `attention`."""

import operator
import sys
from typing import Any

import numpy as np

from .._host import is_torch

UNBOUNDED = 0x7FFF0000  # WGF_UNBOUNDED


def scale_option(scale: float | None) -> dict[str, Any]:
    if scale is None:
        return {}
    # To a desc 0 means the default. The least normal number leaves no trace of a product in its score.
    least = float(np.finfo(np.float32).smallest_normal)
    return {"scale": least if abs(scale) < least else float(scale)}


def dropout_options(probability: float, q: Any) -> dict[str, Any]:
    """Draws a seed from the generator that the caller would seed: PyTorch's for its tensors, and else NumPy's."""
    if probability == 0:
        return {}
    if not 0 < probability < 1:
        raise ValueError(f"dropout_p is {probability}, but must be at least 0 and less than 1")
    if is_torch(q):
        seed = sys.modules["torch"].randint(2**31, (2,), device="cpu").tolist()
    else:
        seed = np.random.randint(2**31, size=2).tolist()
    return {"dropout": float(probability), "random": np.array([*seed, 0, 0], np.int32)}


def flash_options(
    softmax_scale: float | None, causal: bool, window_size: tuple[int, int], softcap: float, alibi_slopes: Any
) -> dict[str, Any]:
    """What all of FlashAttention's functions share."""
    options = scale_option(softmax_scale)
    if causal:
        options["mask"] = "causal"
    try:
        left, right = map(operator.index, window_size)
    except (TypeError, ValueError):
        raise TypeError(f"window_size is {window_size!r}, but must be two whole numbers") from None
    if left >= 0:
        options["window_left"] = min(left, UNBOUNDED)
    if right >= 0 and not causal:
        options["window_right"] = min(right, UNBOUNDED)
    try:
        if softcap > 0:
            options["soft_cap"] = float(softcap)
    except TypeError:
        raise TypeError(f"softcap is {softcap!r}, but must be a number: 0 for none") from None
    if alibi_slopes is not None:
        options["slopes"] = alibi_slopes
    return options
