"""FlashAttention 2's functions in Python, against NumPy. One head size and type keep the shaders few."""

import inspect

import numpy as np
import pytest
import wgflash
from attention_reference import attend, attend_each, rotate

HEADS, KV_HEADS, D = 4, 2, 8
SLOPES = np.float32([0.5, 0.25, 0.1, 0.02])
EVERYTHING = {"softmax_scale": 0.4, "window_size": (3, 1), "softcap": 2.0, "alibi_slopes": SLOPES}
SHARED = "dropout_p softmax_scale causal window_size softcap alibi_slopes deterministic return_attn_probs"
VARLEN = "cu_seqlens_q cu_seqlens_k max_seqlen_q max_seqlen_k"


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def qkv(queries=(2, 7), keys=(2, 9), kv_heads=KV_HEADS):
    return normal(*queries, HEADS, D), *normal(2, *keys, kv_heads, D)


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), atol=2e-5, rtol=2e-5)


@pytest.fixture(params=["numpy", "resident"])
def place(request):
    return np.asarray if request.param == "numpy" else wgflash.Tensor


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("func", f"q k v {SHARED}"),
        ("qkvpacked_func", f"qkv {SHARED}"),
        ("kvpacked_func", f"q kv {SHARED}"),
        ("varlen_func", f"q k v {VARLEN} {SHARED} block_table"),
        ("varlen_qkvpacked_func", f"qkv cu_seqlens max_seqlen {SHARED}"),
        ("varlen_kvpacked_func", f"q kv {VARLEN} {SHARED}"),
        (
            "with_kvcache",
            "q k_cache v_cache k v rotary_cos rotary_sin cache_seqlens cache_batch_idx cache_leftpad block_table "
            "softmax_scale causal window_size softcap rotary_interleaved alibi_slopes num_splits return_softmax_lse",
        ),
    ],
)
def test_the_arguments_are_flash_attentions(name, arguments):
    assert list(inspect.signature(getattr(wgflash, f"flash_attn_{name}")).parameters) == arguments.split()


@pytest.mark.parametrize("options", [{}, {"causal": True}, {"softmax_scale": 0}, EVERYTHING], ids=str)
def test_dense(place, options):
    q, k, v = qkv()
    expected = attend_each(q, k, v, **options)[0]
    out = wgflash.flash_attn_func(place(q), place(k), place(v), **options)
    assert type(out) is type(place(q))
    close(out, expected)
    close(wgflash.flash_attn_kvpacked_func(place(q), place(np.stack([k, v], 2)), **options), expected)


def test_a_row_that_sees_nothing_has_zeros_and_an_infinite_lse(place):
    q, k, v = qkv(keys=(2, 5))
    out, lse, weights = wgflash.flash_attn_func(place(q), place(k), place(v), causal=True, return_attn_probs=True)
    expected = attend_each(q, k, v, causal=True)
    close(out, expected[0])
    close(lse, expected[1])
    assert np.all(np.asarray(lse)[..., :2] == np.inf)
    assert weights.shape == (0,)


def test_three_packed_heads_are_not_mistaken_for_q_k_and_v(place):
    packed = normal(2, 7, 3, 3, D)
    close(wgflash.flash_attn_qkvpacked_func(place(packed)), attend_each(*np.moveaxis(packed, 2, 0))[0])


def test_dropout_follows_numpys_seed_and_shows_in_the_signs_of_the_weights():
    q, k, v = qkv(keys=(2, 300))
    np.random.seed(1)
    out, _, weights = wgflash.flash_attn_func(q, k, v, 0.25, return_attn_probs=True)
    assert 0.7 < (weights >= 0).mean() < 0.8
    close(abs(weights), attend_each(q, k, v)[2])
    close(out[1], attend(q[1], k[1], v[1], factors=(weights[1] >= 0) / 0.75)[0])
    assert not np.array_equal(wgflash.flash_attn_func(q, k, v, 0.25, return_attn_probs=True)[0], out)
    np.random.seed(1)
    assert np.array_equal(wgflash.flash_attn_func(q, k, v, 0.25, return_attn_probs=True)[0], out)


Q_STARTS, K_STARTS = np.int32([0, 3, 3, 12]), np.int32([0, 5, 6, 17])


def attend_ragged(q, k, v, k_starts=K_STARTS, **options):
    pieces = np.split(q, Q_STARTS[1:-1]), *(np.split(x, k_starts[1:-1]) for x in (k, v))
    outs, lses, weights = attend_each(*pieces, **options)
    return np.concatenate(outs), np.concatenate(lses, 1), weights


def test_variable_lengths(place):
    q, k, v = qkv((12,), (17,))
    lengths = place(Q_STARTS), place(K_STARTS), 9, 11
    expected = attend_ragged(q, k, v, causal=True)
    options = {"causal": True, "return_attn_probs": True}
    for out, lse, _ in (
        wgflash.flash_attn_varlen_func(place(q), place(k), place(v), *lengths, **options),
        wgflash.flash_attn_varlen_kvpacked_func(place(q), place(np.stack([k, v], 1)), *lengths, **options),
    ):
        close(out, expected[0])
        close(lse, expected[1])


def test_variable_lengths_packed(place):
    packed = normal(12, 3, HEADS, D)
    out = wgflash.flash_attn_varlen_qkvpacked_func(place(packed), place(Q_STARTS), 9)
    close(out, attend_ragged(*np.moveaxis(packed, 1, 0), Q_STARTS)[0])


@pytest.mark.full
def test_weights_of_variable_lengths(place):
    packed = normal(12, 3, HEADS, D)
    found = wgflash.flash_attn_varlen_qkvpacked_func(place(packed), place(Q_STARTS), 9, 0.5, return_attn_probs=True)[2]
    for own, expected in zip(np.asarray(found), attend_ragged(*np.moveaxis(packed, 1, 0), Q_STARTS)[2], strict=True):
        rest = 9 - expected.shape[1]
        close(abs(own), np.pad(expected, [(0, 0), (0, rest), (0, rest)]))


TABLE = np.int32([[7, 2, 9, 0], [1, 11, 4, 3], [5, 8, 6, 10]])


def test_variable_lengths_from_pages(place):
    q, k, v = qkv((12,), (12, 3))
    out = wgflash.flash_attn_varlen_func(*map(place, (q, k, v, Q_STARTS, K_STARTS)), 9, 11, block_table=place(TABLE))
    keys, values = (
        [x[row].reshape(-1, KV_HEADS, D)[:n] for row, n in zip(TABLE, np.diff(K_STARTS), strict=True)] for x in (k, v)
    )
    close(out, attend_ragged(q, np.concatenate(keys), np.concatenate(values))[0])


# Each gives a cache's first two sizes, and the arguments that find a sequence in it.
CACHES = {
    "rows": ((3, 12), {}),
    "spare rows": ((5, 12), {}),
    "chosen rows": ((5, 12), {"cache_batch_idx": np.int32([4, 0, 2])}),
    "padded rows": ((5, 12), {"cache_batch_idx": np.int32([4, 0, 2]), "cache_leftpad": np.int32([2, 0, 7])}),
    "padded in order": ((3, 12), {"cache_leftpad": np.int32([4, 0, 1])}),
    "pages of 3": ((12, 3), {"block_table": TABLE}),
}


def check_append(place, kind, queries=2, lengths=np.int32([4, 0, 10]), **options):  # noqa: B008
    sizes, finding = CACHES[kind]
    q, *new = qkv((3, queries), (3, 2))
    caches = normal(2, *sizes, KV_HEADS, D)
    cos, sin = normal(2, 12, 2)
    arguments = {name: place(value) for name, value in finding.items()} | options
    if "rotary_interleaved" in options:
        arguments |= {"rotary_cos": place(cos), "rotary_sin": place(sin)}
    given = [place(cache.copy()) for cache in caches]
    stated = lengths if isinstance(lengths, int) else place(lengths)
    out, lse = wgflash.flash_attn_with_kvcache(
        place(q), *given, *map(place, new), cache_seqlens=stated, return_softmax_lse=True, **arguments
    )

    lengths = np.broadcast_to(lengths, 3)[:, None]
    if (interleaved := options.pop("rotary_interleaved", None)) is not None:
        q = rotate(q, cos, sin, lengths + np.arange(queries) * bool(options), interleaved)
        new[0] = rotate(new[0], cos, sin, lengths + np.arange(2), interleaved)
    pages = finding.get("block_table", finding.get("cache_batch_idx", np.arange(3))).reshape(3, -1, 1)
    slots = (pages * sizes[1] + np.arange(sizes[1])).reshape(3, -1)
    flat = caches.reshape(2, -1, KV_HEADS, D)
    flat[:, np.take_along_axis(slots, lengths + np.arange(2), 1)] = new
    firsts = finding.get("cache_leftpad", [0] * 3)
    seen = [own[first : end + 2] for own, first, end in zip(slots, firsts, lengths[:, 0], strict=True)]
    expected = attend_each(q, *([x[own] for own in seen] for x in flat), **options)
    close(out, expected[0])
    close(lse, expected[1])
    close([np.asarray(cache) for cache in given], caches)


@pytest.mark.parametrize("kind", CACHES)
def test_a_cache_is_updated_in_place(place, kind):
    check_append(place, kind, causal=True, rotary_interleaved=True)


@pytest.mark.parametrize("kind", ["rows", "spare rows", "chosen rows", "pages of 3"])
@pytest.mark.parametrize("options", [{}, {"rotary_interleaved": True}], ids=["plain", "rotary"])
def test_a_step_on_resident_tensors_copies_nothing(monkeypatch, kind, options):
    step = wgflash.flash_attn_with_kvcache

    def step_without_transfers(*tensors, **arguments):
        with monkeypatch.context() as patch:
            patch.delattr(wgflash._native, "write")
            patch.delattr(wgflash._native, "start_read")
            return step(*tensors, **arguments)

    monkeypatch.setattr(wgflash, "flash_attn_with_kvcache", step_without_transfers)
    check_append(wgflash.Tensor, kind, **options)


@pytest.mark.parametrize("kind", ["spare rows", "chosen rows"])
@pytest.mark.parametrize("axis", [0, -1], ids=["between rows", "within rows"])
def test_a_step_takes_resident_views_with_gaps(kind, axis):
    def place(x):
        return wgflash.Tensor(x.repeat(2, axis))[(..., slice(1, None, 2)) if axis else slice(1, None, 2)]

    check_append(place, kind, causal=True, rotary_interleaved=True)


def test_resident_lengths_past_the_cache_are_clamped():
    q, k, v = qkv((2, 1))
    tensors = [wgflash.Tensor(x) for x in (q, k, v, *NEW.values(), np.ones((4, 2), "f"), np.zeros((4, 2), "f"))]
    wgflash.Tensor(np.full_like(q, np.nan))  # a dead tensor, whose buffer is lent next
    out = wgflash.flash_attn_with_kvcache(*tensors, cache_seqlens=wgflash.Tensor([9, 2**31 - 1]))
    close(out, attend_each(q, k, v)[0])


def test_without_a_mask_every_query_is_turned_for_the_first_new_position():
    check_append(np.asarray, "rows", queries=3, lengths=5, rotary_interleaved=True)


@pytest.mark.full
def test_a_cache_with_every_option(place):
    check_append(place, "padded rows", rotary_interleaved=False, **EVERYTHING)


def test_a_cache_need_not_be_contiguous():
    def place(x):
        return np.asfortranarray(x) if x.ndim == 4 else x

    check_append(place, "padded rows", causal=True, rotary_interleaved=True)


def test_a_cache_is_read_whole_without_lengths(place):
    q, k, v = qkv((2, 1))
    close(wgflash.flash_attn_with_kvcache(place(q), place(k), place(v), num_splits=2), attend_each(q, k, v)[0])


NEW = {"k": normal(2, 1, KV_HEADS, D), "v": normal(2, 1, KV_HEADS, D)}
TABLES = {"rotary_cos": normal(4, 2), "rotary_sin": normal(4, 2)}


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ({"k": NEW["k"]}, "k and v must be given together"),
        (NEW, "k and v need cache_seqlens"),
        (NEW | {"cache_seqlens": 9}, "positions 9 to 9, but room for 9 keys"),
        ({"cache_seqlens": np.int32([1, 2, 3])}, r"cache_seqlens has shape \[3\], but must be \[2\]"),
        ({"cache_seqlens": -1}, "the length -1"),
        (NEW | {"cache_seqlens": 1, "alibi_slopes": SLOPES[:3]}, r"slopes has shape \[3\]"),
        (TABLES, "rotary_cos and rotary_sin need new k and v"),
        (NEW | TABLES | {"cache_seqlens": 4}, "rotary_cos has 4 rows, but position 4 is needed"),
        (NEW | {"cache_seqlens": 1, "cache_batch_idx": np.int32([0, 2])}, "the page 2"),
        (NEW | {"cache_seqlens": 1, "cache_leftpad": np.int32([0, 2])}, "cache_leftpad must be from 0 to"),
        ({"block_table": TABLE[:2], "cache_leftpad": np.int32([0, 0])}, "block_table does not go with"),
    ],
)
def test_a_refused_call_leaves_the_cache_alone(arguments, sentence):
    q, k, v = qkv((2, 1))
    with pytest.raises(ValueError, match=sentence):
        wgflash.flash_attn_with_kvcache(q, k, v, **arguments)
    assert np.array_equal([k, v], qkv((2, 1))[1:])


@pytest.mark.parametrize(
    ("arguments", "length", "sentence"),
    [
        (NEW, 9, "positions 9 to 9, but room for 9 keys"),
        ({}, -1, "the length -1"),
        (NEW | TABLES, 4, "rotary_cos has 4 rows"),
        (NEW | {"alibi_slopes": SLOPES[:3]}, 1, "slopes has shape"),
    ],
)
def test_a_refused_call_leaves_a_resident_cache_alone(arguments, length, sentence):
    q, k, v = map(wgflash.Tensor, qkv((2, 1)))
    resident = {name: wgflash.Tensor(x) for name, x in arguments.items()}
    with pytest.raises(ValueError, match=sentence):
        wgflash.flash_attn_with_kvcache(q, k, v, cache_seqlens=length, **resident)
    assert np.array_equal([k.numpy(), v.numpy()], qkv((2, 1))[1:])


def test_one_number_serves_as_every_resident_sequences_length():
    for length in (3, 10):
        check_append(wgflash.Tensor, "pages of 3", lengths=length, causal=True, rotary_interleaved=True)


def test_bad_arguments():
    q, k, v = qkv()
    with pytest.raises(TypeError, match="softcap is None, but must be a number"):
        wgflash.flash_attn_func(q, k, v, softcap=None)
    with pytest.raises(ValueError, match="dropout_p is 1, but must be at least 0 and less than 1"):
        wgflash.flash_attn_func(q, k, v, 1)
    with pytest.raises(TypeError, match="window_size is 4, but must be two whole numbers"):
        wgflash.flash_attn_func(q, k, v, window_size=4)
    with pytest.raises(
        ValueError, match=r"kv has shape \[2, 9, 2, 8\], but must be \[batch, tokens, 2, heads, channels\]"
    ):
        wgflash.flash_attn_kvpacked_func(q, k)
    with pytest.raises(ValueError, match=r"qkv has shape .*, but must be \[batch, tokens, 3, heads, channels\]"):
        wgflash.flash_attn_qkvpacked_func(normal(2, 7, 6, D))
    with pytest.raises(TypeError, match="q is list"):
        wgflash.flash_attn_with_kvcache([1], k, v)
