"""python_torch.py NAME runs one comparison of the Python package with PyTorch or transformers, and prints "agrees"."""

import sys
from contextlib import contextmanager

import torch
import torch.nn.functional as F
import wgflash
from torch.testing import assert_close


def normal(*shape):
    return torch.randn(shape, requires_grad=True)


@contextmanager
def refused(sentence):
    try:
        yield
    except (NotImplementedError, ValueError, RuntimeError) as error:
        assert sentence in str(error), error
    else:
        raise AssertionError(f"not refused: {sentence}")


def compare(ours, theirs, *inputs, tolerance=1e-4):
    """Their results, and the gradients of all inputs."""
    found, expected = ours(*inputs), theirs(*inputs)
    found, expected = (x if isinstance(x, tuple) else (x,) for x in (found, expected))
    assert_close(tuple(found), expected, atol=tolerance, rtol=tolerance)
    d_outputs = [torch.randn_like(x) for x in expected]
    gradients = [torch.autograd.grad(tuple(outputs), inputs, d_outputs) for outputs in (found, expected)]
    assert_close(*gradients, atol=tolerance, rtol=tolerance)


def compare_sdpa(*inputs, **options):
    functions = wgflash.scaled_dot_product_attention, F.scaled_dot_product_attention
    compare(*(lambda *given, f=f: f(*given, **options) for f in functions), *inputs)


def sdpa():
    q, k, v = normal(2, 4, 7, 8), normal(2, 4, 9, 8), normal(2, 4, 9, 8)
    compare_sdpa(q, k, v, is_causal=True)
    compare_sdpa(q, k, v, scale=0.0)
    compare_sdpa(q, normal(2, 2, 9, 8), normal(2, 1, 9, 16), enable_gqa=True)
    compare_sdpa(normal(3, 1, 4, 7, 8), k, normal(9, 8))
    compare_sdpa(q, k, v, normal(2, 1, 1, 9))
    compare_sdpa(normal(7, 8), normal(9, 8), normal(9, 8), normal(7, 9))
    visible = torch.rand(7, 9) > 0.5
    visible[3] = False
    compare_sdpa(q, k, v, attn_mask=visible)


def dropout():
    """With V an identity matrix, the output shows which weights are dropped."""
    q, k, v = normal(2, 4, 7, 8), normal(2, 4, 8, 8), normal(2, 4, 8, 8)

    def ours(q, k, v, seed=5):
        torch.manual_seed(seed)
        return wgflash.scaled_dot_product_attention(q, k, v, dropout_p=0.25)

    kept = ours(q, k, torch.eye(8)) > 0
    assert 0.65 < kept.float().mean() < 0.85
    assert not torch.equal(kept, ours(q, k, torch.eye(8), 6) > 0)
    compare(ours, lambda q, k, v: (torch.softmax(q @ k.mT / 8**0.5, -1) * kept / 0.75) @ v, q, k, v)


def modes():
    q, k, v = normal(2, 4, 7, 8), normal(2, 4, 9, 8), normal(2, 4, 9, 8)
    with torch.no_grad():
        assert not wgflash.scaled_dot_product_attention(q, k, v).requires_grad
    narrow = torch.autocast("cpu", torch.bfloat16)
    functions = wgflash.scaled_dot_product_attention, F.scaled_dot_product_attention
    compare(*map(narrow, functions), q, k, v, tolerance=2**-5)
    compare(*map(narrow, (wgflash.matmul, torch.matmul)), normal(5, 8), normal(8, 3), tolerance=2**-5)
    compare(lambda a, b: wgflash.matmul(a, b).mul_(2), lambda a, b: 2 * a @ b, normal(5, 8), normal(8, 3))
    with refused("second derivatives"):
        torch.autograd.grad(wgflash.unary(q, activation="silu").sum(), q, create_graph=True)
    with refused("modified by an inplace operation"):
        changed = q * 1
        out = wgflash.unary(changed, activation="silu")
        changed += 1
        out.sum().backward()


def causal(q, k, v):
    """In FlashAttention's layout."""
    visible = torch.ones(q.shape[-3], k.shape[-3]).tril(k.shape[-3] - q.shape[-3]).bool()
    return F.scaled_dot_product_attention(
        *(x.transpose(-3, -2) for x in (q, k, v)), visible, enable_gqa=True
    ).transpose(-3, -2)


def flash():
    q, kv = normal(2, 7, 4, 8), normal(2, 9, 2, 2, 8)
    compare(
        lambda q, kv: wgflash.flash_attn_kvpacked_func(q, kv, causal=True),
        lambda q, kv: causal(q, *kv.unbind(2)),
        q,
        kv,
    )
    compare(
        lambda x: wgflash.flash_attn_qkvpacked_func(x, causal=True),
        lambda x: causal(*x.unbind(2)),
        normal(2, 7, 3, 3, 8),
    )
    starts = torch.tensor([0, 3, 12], dtype=torch.int32)
    compare(
        lambda x: wgflash.flash_attn_varlen_qkvpacked_func(x, starts, 9, causal=True),
        lambda x: torch.cat([causal(*part.unbind(1)) for part in x.split([3, 9])]),
        normal(12, 3, 2, 8),
    )
    out, lse, weights = wgflash.flash_attn_kvpacked_func(q, kv, 0.5, return_attn_probs=True)
    assert_close(weights.abs().sum(-1), torch.ones(2, 4, 7))
    with refused("no gradient flows through attention's lse"):
        (out.sum() + lse.sum()).backward()


def cache():
    q, new = torch.randn(2, 1, 4, 8), normal(2, 2, 1, 2, 8)
    caches = torch.randn(2, 2, 2, 9, 8).transpose(2, 3)
    expected = caches.clone()
    expected[:, :, 4:5] = new.detach()
    out = wgflash.flash_attn_with_kvcache(q, *caches, *new, cache_seqlens=torch.tensor([4, 4]))
    assert torch.equal(caches, expected)
    assert_close(out, causal(q, *expected[:, :, :5]))
    with refused("flash_attn_with_kvcache has no gradient"):
        out.sum().backward()


def products():
    for turns_a in (False, True):
        for turns_b in (False, True):
            compare(
                lambda a, b, x=turns_a, y=turns_b: wgflash.matmul(a, b, transpose_a=x, transpose_b=y),
                lambda a, b, x=turns_a, y=turns_b: (a.mT if x else a) @ (b.mT if y else b),
                normal(2, 1, 8, 8),
                normal(3, 8, 8),
            )
    compare(
        lambda a, b, bias, rest: wgflash.matmul(a, b, bias=bias, residual=rest, transpose_b=True, activation="gelu"),
        lambda a, b, bias, rest: F.gelu(F.linear(a, b, bias)) + rest,
        *(normal(*shape) for shape in [(2, 5, 8), (6, 8), (6,), (5, 6)]),
    )


def rows():
    x, other, gain, bias = normal(2, 5, 8), normal(2, 5, 8), normal(8), normal(8)
    compare(wgflash.layer_norm, lambda x, gain, bias: F.layer_norm(x, [8], gain, bias), x, gain, bias)
    compare(
        lambda x, gain, other: wgflash.rms_norm(x, gain, other, epsilon=0.1, with_sum=True),
        lambda x, gain, other: (F.rms_norm(x + other, [8], gain, 0.1), x + other),
        x,
        gain,
        other,
    )
    compare(
        lambda x, other: wgflash.rms_norm(x, residual=other), lambda x, y: F.rms_norm(x + y, [8], eps=1e-5), x, other
    )
    compare(lambda x: wgflash.softmax(x, along="rows", scale=2), lambda x: (2 * x).softmax(-2), x)
    for mode, theirs in {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}.items():
        compare(lambda x, mode=mode: wgflash.reduce(x, mode=mode, along="rows"), lambda x, f=theirs: f(x, -2), x)
    ids = torch.tensor([[1, 4, 1], [0, 1, 3]])
    compare(lambda table: wgflash.gather(table, ids), lambda table: table[ids], normal(6, 8))
    labels = torch.tensor([1, -100, 7, 3, 3])
    compare(
        lambda z: wgflash.cross_entropy(z, labels, smoothing=0.1, with_losses=True),
        lambda z: tuple(
            F.cross_entropy(z, labels, label_smoothing=0.1, reduction=r).reshape(-1) for r in ("mean", "none")
        ),
        normal(5, 8),
    )


def elements():
    x, other = normal(2, 5, 8), normal(2, 5, 8)
    compare(lambda x: wgflash.unary(x, activation="silu"), F.silu, x)
    compare(lambda x, gate: wgflash.glu(x, gate, kind="swiglu"), lambda x, gate: F.silu(x) * gate, x, other)
    compare(lambda x: wgflash.glu(x, swapped=True), lambda x: x[..., 4:].relu() * x[..., :4], x)
    compare(lambda x: wgflash.scale(x, scale=3, bias=1), lambda x: 3 * x + 1, x)
    compare(lambda x: wgflash.cast(x, scale=2, padding=4), lambda x: F.pad(2 * x, (0, 0, 0, 3)), x)
    compare(wgflash.copy, torch.clone, x)
    compare(lambda x: wgflash.binary(x, kind="mul", scalar=3), lambda x: 3 * x, x)
    kinds = {name: getattr(torch, name) for name in ("add", "sub", "mul", "div", "atan2", "pow")}
    kinds |= {"max": torch.maximum, "min": torch.minimum, "mod": torch.remainder}
    kinds |= {"squared_difference": lambda a, b: (a - b) ** 2, "prelu": lambda a, b: torch.where(a > 0, a, a * b)}
    for kind, theirs in kinds.items():
        a, b = (
            (torch.rand(shape) + (-0.5 if kind == "prelu" else 0.5)).requires_grad_() for shape in [(2, 1, 8), (5, 8)]
        )
        compare(lambda a, b, kind=kind: wgflash.binary(a, b, kind=kind), theirs, a, b)
    state = torch.tensor([1, 2, 3, 4])
    factors = wgflash.dropout(torch.ones(2, 5, 8), state, probability=0.5)
    compare(lambda x, y: wgflash.dropout(x, state, y, probability=0.5), lambda x, y: x * factors + y, x, other)
    turns = torch.polar(torch.ones(()), torch.arange(5.0)[:, None, None] * 10000 ** -(torch.arange(4) / 4))
    compare(
        lambda x: wgflash.rope(x, pairing="interleaved"),
        lambda x: torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (4, 2))) * turns).flatten(-2),
        normal(2, 5, 3, 8),
    )


def refusals():
    x = normal(5, 8)
    for sentence, call in {
        "pool has no gradient": lambda: wgflash.pool(x, torch.tensor([0, 5])),
        "softmax has no gradient for mask": lambda: wgflash.softmax(x, normal(5, 8)),
        "binary has no gradient for a": lambda: wgflash.binary(x, x, kind="floor_div"),
        "matmul has no gradient with gate": lambda: wgflash.matmul(x, normal(8, 3), gate=x, activation="silu"),
        "no gradient flows through layer_norm's mean": lambda: wgflash.layer_norm(x, with_mean=True).mean,
    }.items():
        out = call()
        with refused(sentence):
            out.sum().backward()
    with refused("out is written in place"):
        wgflash.copy(x, out=torch.empty(5, 8))


def twins(kind, config):
    """A tiny random model with transformers' own attention, and the same with ours."""
    import wgflash.transformers  # noqa: F401

    sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "initializer_range": 0.3}
    theirs, ours = (kind.from_config(config(**sizes), attn_implementation=name).eval() for name in ("eager", "webgpu"))
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def same_logits(models, real=..., **inputs):
    before = wgflash.default_device().stats["dispatches"]
    expected, found = (model(**inputs).logits[real] for model in models)
    assert wgflash.default_device().stats["dispatches"] > before
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    gradients = (
        torch.autograd.grad(logits.square().mean(), model.get_input_embeddings().weight)
        for logits, model in zip((expected, found), models, strict=True)
    )
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


IDS = torch.arange(2, 20).reshape(2, 9)
PADDED = torch.tensor([[1] * 9, [0] * 3 + [1] * 6])


def gemma():
    """It has a soft cap, and a window."""
    from transformers import AutoModelForCausalLM, Gemma2Config

    more = {"num_key_value_heads": 2, "head_dim": 8, "attn_logit_softcapping": 1.0, "sliding_window": 4}
    same_logits(twins(AutoModelForCausalLM, lambda **sizes: Gemma2Config(**sizes, **more)), input_ids=IDS)


def extras():
    """Sinks, as gpt-oss has, and a position bias, as T5 has."""
    from wgflash.transformers import attention

    visible = torch.ones(1, 1, 7, 9).tril().bool()

    def theirs(q, k, v, bias, sinks):
        scores = (q @ k.mT + bias).masked_fill(~visible, -torch.inf)
        return (torch.cat([scores, sinks[:, None, None].expand(2, 4, 7, 1)], -1).softmax(-1)[..., :-1] @ v).transpose(
            1, 2
        )

    def ours(q, k, v, bias, sinks):
        return attention(None, q, k, v, visible, scaling=1, position_bias=bias, s_aux=sinks)[0]

    compare(ours, theirs, normal(2, 4, 7, 8), normal(2, 4, 9, 8), normal(2, 4, 9, 8), normal(1, 4, 7, 9), normal(4))


def llama():
    from transformers import AutoModelForCausalLM, LlamaConfig

    models = twins(AutoModelForCausalLM, lambda **sizes: LlamaConfig(**sizes, num_key_value_heads=2))
    same_logits(models, input_ids=IDS)
    same_logits(models, PADDED.bool(), input_ids=IDS, attention_mask=PADDED)
    options = {"max_new_tokens": 4, "pad_token_id": 0, "return_dict_in_generate": True, "output_logits": True}
    for mask in (torch.ones_like(IDS), PADDED):
        for kind in ("dynamic", "static"):
            replies = (
                model.generate(IDS, attention_mask=mask, cache_implementation=kind, **options) for model in models
            )
            assert_close(*(reply.logits for reply in replies), atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        caches = (model(IDS[:, :5]).past_key_values for model in models)
        later = (model(IDS[:, 5:], past_key_values=past).logits for model, past in zip(models, caches, strict=True))
        assert_close(*later, atol=1e-4, rtol=1e-4)


def bert():
    from transformers import AutoModelForMaskedLM, BertConfig

    models = twins(AutoModelForMaskedLM, BertConfig)
    same_logits(models, input_ids=IDS)
    same_logits(models, input_ids=IDS, attention_mask=PADDED.flip(1))


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
    print("agrees")
