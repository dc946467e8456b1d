"""scaled_dot_product_attention on NumPy arrays and resident tensors. test_python_torch.py has PyTorch's own."""

import numpy as np
import pytest
from attention_reference import weigh
from test_python_flash import close, normal, place  # noqa: F401
from wgflash import scaled_dot_product_attention as sdpa


def reference(q, k, v, attn_mask=0, is_causal=False, scale=8**-0.5, enable_gqa=False):
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = np.float64(q) @ k.swapaxes(-1, -2) * scale
    scores = np.where(attn_mask, scores, -np.inf) if np.asarray(attn_mask).dtype == bool else scores + attn_mask
    return weigh(np.where(np.tri(*scores.shape[-2:]), scores, -np.inf) if is_causal else scores)[0] @ v


@pytest.mark.parametrize(
    ("leading", "options"),
    [
        ([(), (), ()], {}),
        ([(3,), (3,), (3,)], {"scale": 0.1}),
        ([(2, 3), (2, 3), (2, 3)], {"is_causal": True}),
        ([(2, 1, 3), (2, 3), (1, 1, 3)], {}),
        ([(2, 1), (3,), ()], {}),
        ([(2, 4), (1, 1), (2, 1)], {}),
        ([(2, 6), (2, 2), (2, 3)], {"enable_gqa": True}),
        ([(2, 4), (2, 2), (2, 2)], {"enable_gqa": True}),
        ([(0, 3), (0, 3), (1, 3)], {}),
    ],
    ids=str,
)
def test_leading_axes(place, leading, options):  # noqa: F811
    q, k, v = (normal(*axes, *last) for axes, last in zip(leading, [(7, 8), (9, 8), (9, 16)], strict=True))
    out, expected = sdpa(place(q), place(k), place(v), **options), reference(q, k, v, **options)
    assert out.shape == expected.shape
    close(out, expected)


@pytest.mark.parametrize("shape", [(7, 9), (2, 1, 1, 7, 9), (2, 3, 7, 9)], ids=str)
@pytest.mark.parametrize("kind", ["bool", "float"])
def test_masks(place, kind, shape):  # noqa: F811
    q, k, v = normal(2, 2, 3, 7, 8), *normal(2, 2, 2, 3, 9, 8)
    visible = normal(*shape) > 0
    visible[..., 2, :] = False
    mask = visible if kind == "bool" else np.where(visible, normal(*shape), -np.inf).astype(np.float32)
    out = np.asarray(sdpa(place(q), place(k), place(v), place(mask)))
    close(out, reference(q, k, v, mask))
    assert not out[..., 2, :].any()


def test_dropping_every_weight_gives_zeros():
    assert not sdpa(normal(7, 8), normal(9, 8), normal(9, 16), dropout_p=1).any()


@pytest.mark.parametrize(
    ("changes", "error", "sentence"),
    [
        ({"query": normal(8)}, ValueError, r"query has shape \[8\], but must be \[..., queries, channels\]"),
        ({"key": normal(4, 9, 6)}, ValueError, r"key has shape \[4, 9, 6\], but must be \[..., keys, 8\]"),
        ({"value": normal(2, 9, 8)}, ValueError, "do not broadcast; grouped heads need enable_gqa"),
        ({"value": normal(3, 9, 8), "enable_gqa": True}, ValueError, "4 and 3 heads, which must divide query's 4"),
        ({"attn_mask": normal(7, 8)}, ValueError, r"\[7, 8\], which does not broadcast to \[4, 7, 9\]"),
        ({"attn_mask": np.ones((7, 9), int)}, TypeError, "attn_mask is int64, but must be bool or a float"),
        ({"value": None}, TypeError, "value is NoneType"),
        ({"query": np.ones((4, 7, 8))}, TypeError, "float64"),
    ],
)
def test_bad_arguments(changes, error, sentence):
    with pytest.raises(error, match=sentence):
        sdpa(**{"query": normal(4, 7, 8), "key": normal(4, 9, 8), "value": normal(4, 9, 8)} | changes)
