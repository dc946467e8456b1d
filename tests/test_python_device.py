"""Devices from Python: choosing, tuning, adopting, threads, signals, forks and exits."""

import gc
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import wgflash as wg

X = np.arange(48, dtype=np.float32).reshape(6, 8)

OPENING = """
import os, signal, sys, threading
import numpy as np
import wgflash as wg
X = np.arange(48, dtype=np.float32).reshape(6, 8)

def works():
    return bool((wg.scale(X, scale=2) == 2 * X).all())
"""


@pytest.fixture
def script(run):
    """Runs lines in a new Python, and gives the lines that it prints."""

    def script(lines, python=lambda *args, **options: run(sys.executable, *args, **options), **env):
        result = python("-c", OPENING + textwrap.dedent(lines), env=env, timeout=300)
        assert "Traceback" not in result.stderr and "artificially reduced" not in result.stderr
        return result.stdout.splitlines()

    return script


def test_importing_loads_no_runtime_and_no_other_framework(script):
    lines = """
        print(threading.active_count(), works(), {"torch", "wgpu", "litert_lm", "ml_dtypes"} & sys.modules.keys())
    """
    assert script(lines) == ["1 True set()"]


def test_a_device_is_opened_with_the_options_given(runtime, monkeypatch):
    monkeypatch.setenv("WGFLASH_RUNTIME", runtime)
    with wg.Device(0, without=["f16", "matrix"], default_limits=True, checks=True, binding_limit=4096) as device:
        info = device.info
    assert (info["runtime"], info["max_buffer_bytes"], info["max_binding_bytes"]) == (runtime, 1 << 28, 4096)
    assert not {"f16", "matrix"} & set(info["features"]) and info["name"] == info["adapters"][0]


def test_a_limit_on_submissions_cuts_a_long_call():
    with wg.Device(submission_limit=1) as device:
        a = wg.Tensor(np.ones((128, 128), np.float32), device)
        assert (wg.matmul(a, a).numpy() == 128).all() and device.stats["passes"] > 1


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"adapter": "no such GPU"}, ValueError, "no adapter matches"),
        ({"without": "f16,f64"}, ValueError, "without has 'f64'"),
        ({"runtime": "/no/such/library.so"}, RuntimeError, r"no WebGPU device \(/no/such/library.so.*wgflash needs"),
        ({"tuning": "/no/such/file"}, FileNotFoundError, "/no/such/file"),
    ],
)
def test_a_wrong_option_gets_its_sentence(options, error, words):
    with pytest.raises(error, match=words):
        wg.Device(**options)


def test_wgpu_native_is_tried_when_dawn_gives_no_device(monkeypatch, tmp_path):
    (tmp_path / "litert_lm").mkdir()
    for name in ("__init__.py", "liblitert-lm.so", "liblitert-lm.dylib"):
        (tmp_path / "litert_lm" / name).write_text("neither a module nor a library")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("WGFLASH_RUNTIME", raising=False)
    with wg.Device() as device:
        assert device.info["runtime"] == "wgpu"


def test_the_default_device_can_be_chosen_and_tensors_do_not_mix():
    first = wg.Tensor(X)
    with wg.Device() as other:
        wg.set_default_device(other)
        try:
            second = wg.Tensor(X)
        finally:
            wg.set_default_device(first.device)
        assert second.device is other and wg.scale(second, scale=2).device is other
        with pytest.raises(ValueError, match="different devices"):
            wg.binary(first, second)
    for use in (second.numpy, lambda: wg.scale(second, scale=2), other.synchronize):
        with pytest.raises(RuntimeError, match="the device is closed"):
            use()
    other.close()


def test_a_device_lives_as_long_as_its_tensors():
    tensor = wg.Tensor(X, wg.Device())
    engine = tensor.device._engine
    gc.collect()
    assert (tensor.numpy() == X).all()
    del tensor
    assert engine._closed.is_set()


def test_the_users_tuning_is_read_and_damage_to_it_is_a_warning(monkeypatch, tmp_path):
    monkeypatch.setenv("WGFLASH_CACHE", str(tmp_path))
    (tmp_path / "tuning.txt").write_text("wgflash tuning 1\ndevice any\nmatch any\nrow nonsense\n")
    with pytest.warns(UserWarning, match=r"tuning\.txt: .*line 4"), wg.Device() as device:
        assert (wg.scale(wg.Tensor(X, device), scale=2).numpy() == 2 * X).all()
        device.load_tuning(Path(__file__).parent / "tuning" / "format_1.txt")
        assert device.stats["bind_groups"] == 0  # what was planned before is planned again
    monkeypatch.setenv("WGFLASH_TUNING", str(tmp_path / "absent"))
    with pytest.warns(UserWarning, match="going on without it"):
        wg.Device().close()


# ---- Threads and processes


def test_threads_share_a_device(runtime):
    def work(start):
        x = wg.Tensor(X + start, device)
        for step in range(1, 101):
            x = wg.scale(x, scale=1, bias=1)
            if step % 20 == 0:
                assert (x.numpy() == X + start + step).all()
        return x.numpy()[0, 0]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with wg.Device(runtime=runtime) as device, ThreadPoolExecutor(6) as pool:
            assert list(pool.map(work, range(12))) == list(range(100, 112))
    finally:
        sys.setswitchinterval(interval)


def test_a_wait_lets_other_threads_run_and_can_be_interrupted(script):
    """Python itself never switches threads here, and only a wait that is cut short leaves work to interrupt again."""
    lines = """
        size = 1 << (20 if wg.default_device().info["kind"] == "software" else 25)
        x = wg.Tensor.zeros((size // 8, 8))
        wg.scale(x, scale=1, bias=1, out=x)[0].numpy()
        sys.setswitchinterval(1000)

        def interrupt(go):
            go.wait()
            os.kill(os.getpid(), signal.SIGINT)

        for _ in range(250):
            wg.scale(x, scale=1, bias=1, out=x)
        for _ in range(2):
            go = threading.Event()
            threading.Thread(target=interrupt, args=[go]).start()
            try:
                go.set()
                x[0].numpy()
            except KeyboardInterrupt:
                print("interrupted")
        print(x[0].numpy()[0])
    """
    assert script(lines) == ["interrupted", "interrupted", "251.0"]


def test_a_loop_of_uploads_holds_bounded_memory(script, runtime):
    lines = """
        import resource
        data = np.ones(1 << 22, np.float32)
        wg.Tensor(data)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for _ in range(64):
            wg.Tensor(data)
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        print(grown * (1 if sys.platform == "darwin" else 1024) < 512 << 20)
    """
    assert script(lines, WGFLASH_RUNTIME=runtime) == ["True"]


def test_a_loop_of_calls_waits_now_and_then(monkeypatch):
    x, waits, wait = wg.Tensor(X), [], wg._native.wait
    x.device.synchronize()
    monkeypatch.setattr(wg._native, "wait", lambda queue: waits.append(wait(queue)))
    for _ in range(9000):
        wg.scale(x, scale=1, bias=1, out=x)
    assert len(waits) == 2 and (x.numpy() == X + 9000).all()


def test_a_forked_child_works_unless_a_device_was_open_and_then_says_why(script, runtime):
    lines = """
        def in_a_child(*uses):
            sys.stdout.flush()
            if os.fork() == 0:
                for use in uses:
                    try:
                        print(use())
                    except RuntimeError as error:
                        print("forked" in str(error) and "spawn" in str(error) and "explained")
                sys.exit()
            assert os.wait()[1] == 0

        in_a_child(works)
        x = wg.scale(wg.Tensor(X), scale=2)
        in_a_child(works, x.numpy, lambda: wg.scale(x, scale=2), wg.Device)
        print(works())
    """
    assert script(lines, WGFLASH_RUNTIME=runtime) == ["True", *["explained"] * 4, "True"]


def test_python_exits_cleanly_with_work_queued_and_a_thread_calling(script, runtime):
    lines = """
        import contextlib
        x = wg.scale(wg.Tensor(X), scale=2)

        def call_for_ever():
            with contextlib.suppress(RuntimeError):
                while True:
                    wg.scale(x, scale=2).numpy()

        threading.Thread(target=call_for_ever, daemon=True).start()
        kept = [wg.scale(x, scale=2) for _ in range(100)]
        print("done")
    """
    assert script(lines, WGFLASH_RUNTIME=runtime) == ["done"]


# ---- Other libraries


def test_a_wgpu_py_device_and_its_buffers_are_adopted(script):
    lines = """
        wg.default_device()  # where there is no GPU, this offers the tests' software driver to wgpu-py too
        import wgpu
        gpu = wgpu.gpu.request_adapter_sync().request_device_sync()
        usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
        buffer = gpu.create_buffer(size=2 * X.nbytes, usage=usage)
        with wg.Device.from_wgpu(gpu) as device:
            x = wg.Tensor.from_wgpu(buffer, X.shape, "float32", device)
            out = wg.Tensor.from_wgpu(buffer, X.shape, np.float32, device, offset=X.nbytes)
            for step in range(50):
                gpu.queue.write_buffer(buffer, 0, X + step)
                wg.scale(wg.scale(x, scale=2), scale=2, out=out)
                assert gpu.queue.read_buffer(buffer, X.nbytes).tobytes() == (4 * (X + step)).tobytes()
            print((out.numpy() == 4 * (X + 49)).all(), device.info["runtime"])

            uniform = gpu.create_buffer(size=16, usage=wgpu.BufferUsage.UNIFORM)
            mapped = gpu.create_buffer(size=16, usage=usage, mapped_at_creation=True)
            for misuse in (
                lambda: wg.Tensor.from_wgpu(buffer, 1000, "float32", device),
                lambda: wg.Tensor.from_wgpu(buffer, 4, "float32"),
                lambda: wg.Tensor.from_wgpu(buffer, 4, "int64", device),
                lambda: wg.scale(wg.Tensor.from_wgpu(uniform, 4, "float32", device), scale=2),
                lambda: wg.scale(wg.Tensor.from_wgpu(mapped, 4, "float32", device), scale=2),
                lambda: wg.Device.from_wgpu(buffer),
            ):
                try:
                    misuse()
                except (ValueError, TypeError) as error:
                    print(error)
        print(gpu.queue.read_buffer(buffer, 0, 4).cast("f")[0])

        x = wg.Tensor(X, wg.Device.from_wgpu(gpu))
        gpu.destroy()
        try:
            x.numpy()
        except wg.DeviceLostError:
            print("lost")
    """
    wanted = [
        "True wgpu",
        "has 384",
        "not one of this device's",
        "int64",
        "Storage",
        "mapped",
        "GPUDevice",
        "49",
        "lost",
    ]
    for line, words in zip(script(lines), wanted, strict=True):
        assert words in line


@pytest.mark.full
def test_torch_tensors_give_torch_tensors(script, torch_python):
    lines = """
        import torch
        x = torch.from_numpy(X)
        for each in (x, x.T, x[:1].expand(3, 8), x[:0], x[1, 1], x.bfloat16().T, x.bfloat16()[1, 1], x.half()):
            torch.testing.assert_close(wg.scale(each, scale=2), each * 2, rtol=0, atol=0)
            torch.testing.assert_close(wg.Tensor(each).torch(), each, rtol=0, atol=0)
        assert torch.equal(wg.gather(x, torch.tensor([5, 0])), x[[5, 0]])
        assert wg.cast(x, out_dtype=torch.bfloat16).dtype == torch.bfloat16
        small = x.to(torch.float8_e4m3fn)
        assert torch.equal(wg.dequantize(small, torch.tensor(2.0)), small.float() * 2)
        out = torch.zeros(8, 6).T
        assert wg.scale(x, scale=torch.tensor(3.0), out=out) is out and torch.equal(out, x * 3)
        with torch.no_grad():
            assert torch.equal(wg.scale(torch.nn.Parameter(x), scale=2), x * 2)
        for misuse in (lambda: wg.scale(x.double()), lambda: wg.quantize(x, x[0, 1], out_dtype="i4")):
            try:
                misuse()
            except TypeError as error:
                print(error)
    """
    wide, narrow = script(lines, torch_python)
    assert "x is float64" in wide and "PyTorch has no tensors of int4" in narrow
