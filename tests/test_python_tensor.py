"""wgflash.Tensor: its views, and what calls on it cost in buffers, bind groups and passes."""

import copy
import pickle
import time

import ml_dtypes
import numpy as np
import pytest
import wgflash as wg
from wgflash import _calls, _engine, _memory, _recordings

X = np.arange(2 * 3 * 4 * 8, dtype=np.float32).reshape(2, 3, 4, 8)


@pytest.fixture
def device():
    with wg.Device() as device:
        yield device


def test_a_tensor_among_the_arguments_keeps_the_result_on_the_device():
    result = wg.binary(X, wg.Tensor(X), kind="add")
    assert isinstance(result, wg.Tensor) and result.device is wg.default_device()
    assert (result.shape, result.dtype, result.nbytes, len(result)) == (X.shape, X.dtype, X.nbytes, 2)
    assert (np.asarray(result) == 2 * X).all()
    out = np.empty_like(X)
    assert wg.binary(result, X, kind="add", out=out) is out and (out == 3 * X).all()


def test_a_copy_has_memory_of_its_own():
    tensor = wg.Tensor(X)
    copies = [copy.deepcopy(tensor), pickle.loads(pickle.dumps(tensor)), wg.Tensor(tensor)]
    assert wg.scale(tensor, scale=2, out=tensor) is tensor
    assert all((each.numpy() == X).all() for each in copies)


def test_zeros_are_zeros_after_other_tensors_have_come_and_gone():
    wg.Tensor(X)
    assert not wg.Tensor.zeros(X.shape).numpy().any()


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1],
        lambda x: x[-1, 1:],
        lambda x: x[:, 1],
        lambda x: x[..., 1::3],
        lambda x: x[None, :, ::2, 3, None],
        lambda x: x[:, 3:],
        lambda x: x[1, 2, 3, 4],
        lambda x: x.transpose(0, 2, 1, -1),
        lambda x: x.transpose().reshape(-1, 6),
        lambda x: x.reshape(2, 3, 2, 2, 2, 4).transpose(),
    ],
)
def test_views_are_numpys(view):
    tensor = view(wg.Tensor(X))
    np.testing.assert_array_equal(tensor.numpy(), view(X), strict=True)
    np.testing.assert_array_equal(wg.scale(tensor, scale=2).numpy(), view(X) * 2, strict=True)


@pytest.mark.parametrize("index", [np.s_[1], np.s_[:, 1], np.s_[..., ::2], np.s_[:, 1:, 1:3, 2:5]])
def test_writing_to_a_view_leaves_the_rest_alone(index):
    tensor, wanted = wg.Tensor(X), X.copy()
    view = tensor[index]
    assert wg.scale(view, scale=2, out=view) is view
    wanted[index] *= 2
    assert (tensor.numpy() == wanted).all()
    tensor[index] = wanted[index] = -X[index]
    assert (tensor.numpy() == wanted).all()


def test_an_operator_follows_a_views_strides_without_a_copy(device):
    new = wg.Tensor(X[:1, :2, :1], device)
    cache, lengths = wg.Tensor.zeros((1, 4, 3, 1, 8), device=device), wg.Tensor([3], device)
    wg.append_kv(new, new, kv_lengths=lengths, k=cache[:, :, 0], v=wg.Tensor.zeros((1, 4, 1, 8), device=device))
    assert device.stats["dispatches"] <= 2
    wanted = np.zeros(cache.shape, np.float32)
    wanted[:, 1:3, 0] = X[:1, :2, :1]
    assert (cache.numpy() == wanted).all()


GAPS = [np.s_[..., :8], np.s_[:, :, ::2, 8:], np.s_[::2, :, :, 4:12], np.s_[:, 1:, :, ::2]]


@pytest.mark.parametrize("index", GAPS)
@pytest.mark.parametrize(
    "call",
    [
        lambda x: wg.attention(x, x, x),
        lambda x: wg.matmul(x, x, transpose_b=True),
        lambda x: wg.matmul(x[0, 0], x[0, 1], gate=x[1, 1].contiguous(), transpose_b=True, activation="silu"),
        lambda x: wg.binary(x, x[:, :1], kind="add"),
        lambda x: wg.rms_norm(x),
    ],
)
def test_a_view_gives_what_a_dense_copy_gives(call, index):
    view = wg.Tensor(np.random.default_rng(0).random((4, 3, 4, 16), np.float32))[index]
    np.testing.assert_allclose(call(view).numpy(), call(view.contiguous()).numpy(), rtol=1e-5)


def test_outputs_may_be_interleaved_views_of_one_tensor():
    new, cache = X[:1, :2, :1], wg.Tensor.zeros((1, 2, 2, 1, 8))
    wg.append_kv(new, -new, kv_lengths=[2], k=cache[:, :, 0], v=cache[:, :, 1])
    assert (cache.numpy() == np.stack([new, -new], 2)).all()


def test_a_view_keeps_its_memory_when_its_tensor_is_gone():
    view = wg.Tensor(X)[1]
    others = [wg.Tensor(-X) for _ in range(3)]
    assert (view.numpy() == X[1]).all() and (others[0].numpy() == -X).all()


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda x: x[2], IndexError, "index 2 is outside an axis of size 2"),
        (lambda x: x[0, 0, 0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[::-1], ValueError, "negative step"),
        (lambda x: x[np.array([0, 1])], TypeError, "wgflash.gather takes arrays"),
        (lambda x: x.reshape(5, -1), ValueError, "cannot take the shape"),
        (lambda x: x.transpose(0, 1), ValueError, "must name each"),
        (lambda x: x.__setitem__(0, X), ValueError, r"must be float32 \[3, 4, 8\]"),
        (lambda x: wg.Tensor(np.zeros((2, 3), ml_dtypes.int4))[1], ValueError, "start on a whole byte"),
        (lambda x: wg.Tensor.zeros((-1, 2)), ValueError, "no size may be negative"),
        (lambda x: wg.Tensor.zeros(2**50), MemoryError, "largest buffer"),
        (lambda x: wg.Tensor(X, "cuda"), TypeError, "must be a wgflash.Device"),
    ],
)
def test_misuse_gets_its_sentence(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse(wg.Tensor(X))


# ---- Caches


def test_a_chain_of_calls_makes_nothing_once_it_is_warm_and_shares_submissions(device):
    def chain(x, steps):
        for _ in range(steps):
            x = wg.scale(wg.scale(x, scale=2, bias=2), scale=0.5)
        return x.numpy()

    x = wg.Tensor(X, device)
    chain(x, 4)
    warm = device.stats
    assert (chain(x, 1000) == X + 1000).all()
    made = {name: count - warm[name] for name, count in device.stats.items()}
    assert made["buffers_made"] == made["bind_groups_made"] == made["pipelines_made"] == 0
    assert made["dispatches"] == 2000 > made["passes"]


def test_a_write_to_a_reused_buffer_comes_after_the_calls_that_read_it(device):
    results = [wg.scale(wg.Tensor(X + i, device), scale=2) for i in range(50)]
    assert all((result.numpy() == 2 * (X + i)).all() for i, result in enumerate(results))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_call_is_submitted_with_no_further_call_or_wait(device):
    wg.scale(wg.Tensor(X, device), scale=2)
    wait_until(lambda: wg._native.stats(device._engine.queue)["dispatches"] == 1)  # Device.stats would submit it


def test_caches_level_off_under_changing_shapes(device, monkeypatch):
    for module, name in [(_recordings, "MOST_LISTS"), (_recordings, "MOST_PLANS"), (_calls, "MOST_ROUTES")]:
        monkeypatch.setattr(module, name, 16)
    monkeypatch.setattr(_memory, "MOST_IDLE_BYTES", 64 << 10)
    for rows in range(1, 1000):
        result = wg.scale(wg.Tensor(np.ones((rows, 8), np.float32), device), scale=2)
    stats = device.stats
    assert stats["bind_groups"] <= 16 and stats["buffer_bytes"] < 256 << 10 and stats["pipelines"] <= 3
    assert len(_calls.OPERATORS["scale"]._routes) <= 16 and (result.numpy() == 2).all()


def test_a_dead_tensors_memory_is_freed_with_no_further_call(monkeypatch):
    monkeypatch.setattr(_engine, "SWEEP_SECONDS", 0.01)
    with wg.Device() as device:
        kept = wg.Tensor(X, device)
        wg.scale(kept, scale=2)
        wait_until(lambda: device.stats["buffers"] == 1)
        assert device.stats["bind_groups"] == 0 and (wg.scale(kept, scale=2).numpy() == 2 * X).all()


def test_pythons_numbers_go_in_and_come_out():
    x = wg.Tensor.zeros((2, 2), "float16")
    x[:] = 1.5
    x[1] = [2, 3]
    assert x.numpy().tolist() == [[1.5, 1.5], [2, 3]] and (float(x[0, 0]), int(x[1, 1:])) == (1.5, 3)
