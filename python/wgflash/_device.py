"""Devices, and the default one."""

import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self

from . import _native, _runtimes, _wgpu
from ._engine import FORKED, Engine, Refusal

_FEATURES = ("f16", "subgroups", "matrix", "immediates", "timestamps")  # by bit
_KINDS = ("discrete", "integrated", "unknown", "software")

# An integrated GPU usually drives a desktop, whose driver ends a submission that runs for seconds.
_SUBMISSION_LIMITS = {"integrated": 10**11, "unknown": 10**11}

StrPath = str | os.PathLike[str]

_opening: AbstractContextManager[object] = threading.RLock()  # it guards the next two
_has_opened = False
_default: "Device | None" = None


def _feature_bits(names: str | Iterable[str]) -> int:
    bits = 0
    for name in filter(None, names.split(",")) if isinstance(names, str) else names:
        if name not in (*_FEATURES, "all"):
            raise ValueError(f"without has {name!r}, but takes only {', '.join(_FEATURES)} and all")
        bits |= (1 << len(_FEATURES)) - 1 if name == "all" else 1 << _FEATURES.index(name)
    return bits


def _cached_tuning() -> str:
    path = _native.tuning_path()
    return path if os.path.exists(path) else "shipped"


class Device:
    """A GPU, with its tensors' memory and its caches. Any thread may use it. Most programs need only the default one.

    Args:
        adapter: its number, or part of its name. The default is the fastest kind present.
        runtime: "dawn", "wgpu" or a library's path. The default is $WGFLASH_RUNTIME, else Dawn, else wgpu-native.
        without: features to leave off: "f16", "subgroups", "matrix", "immediates", "timestamps" or "all".
        default_limits: keep WebGPU's default limits, as on a phone.
        checks: keep the runtime's bounds checks, as a browser does.
        binding_limit: plan as if a binding held at most this many bytes.
        submission_limit: the most arithmetic operations in one submission, or 0 for any number. The default is 10**11
            on an integrated GPU, and else 0.
        tuning: a file of tuned rows, "shipped" or "none". The default is $WGFLASH_TUNING, else what `wgflash tune`
            has saved.
    """

    def __init__(
        self,
        adapter: int | str | None = None,
        *,
        runtime: StrPath | None = None,
        without: str | Iterable[str] = (),
        default_limits: bool = False,
        checks: bool = False,
        binding_limit: int = 0,
        submission_limit: int | None = None,
        tuning: StrPath | None = None,
    ) -> None:
        global _has_opened
        if min(binding_limit, submission_limit or 0) < 0:
            raise ValueError("neither binding_limit nor submission_limit may be negative")
        name = None if adapter is None else str(adapter)
        options = (name, _feature_bits(without), bool(default_limits), bool(checks), binding_limit)
        with _opening:
            _has_opened = True
            queue = _runtimes.open_first(os.fspath(runtime or ""), lambda library: _native.open(library, *options))
        self._start(Engine(queue), tuning, submission_limit)

    @classmethod
    def from_wgpu(cls, device: Any, *, tuning: StrPath | None = None) -> Self:
        """Adopts a wgpu-py GPUDevice, which stays its owner's. `Tensor.from_wgpu` then takes its buffers."""
        global _has_opened
        with _opening:
            _has_opened = True
            queue = _wgpu.adopt(device)
        adopted = cls.__new__(cls)
        adopted._start(Engine(queue, device), tuning)
        return adopted

    def _start(self, engine: Engine, tuning: StrPath | None, submission_limit: int | None = None) -> None:
        self._engine = engine
        weakref.finalize(self, engine.close)  # or at exit
        if submission_limit is None:
            submission_limit = _SUBMISSION_LIMITS.get(self.info["kind"], 0)
        _native.limit_submissions(engine.queue, submission_limit)
        wanted = tuning or os.environ.get("WGFLASH_TUNING") or _cached_tuning()
        if wanted == "none":
            _native.ignore_tuning(engine.queue)
        elif wanted != "shipped":
            try:
                self.load_tuning(wanted)
            except OSError as error:
                if tuning:
                    raise
                warnings.warn(f"{wanted}: {error.strerror}; going on without it", stacklevel=3)

    @property
    def info(self) -> dict[str, Any]:
        """The adapter's name and kind, the runtime, the features and limits in use, and all adapters' names."""
        with self._engine.lock:
            info = _native.info(self._engine.queue)
        features = [name for bit, name in enumerate(_FEATURES) if info["features"] >> bit & 1]
        return {**info, "kind": _KINDS[info["kind"]], "features": features}

    @property
    def stats(self) -> dict[str, int]:
        """Counts of the buffers, bind groups and pipelines that are alive or were made, and of the work submitted."""
        with self._context():
            return _native.stats(self._engine.queue)

    def load_tuning(self, path: StrPath) -> None:
        """Follows the rows in a file from `wgflash tune`. Damaged or stale rows are skipped with a warning."""
        text = Path(path).read_bytes()
        with self._engine.lock:
            self._engine.recordings.clear()
            try:
                _native.add_tuning(self._engine.queue, text)
            except (ValueError, NotImplementedError) as error:
                warnings.warn(f"{os.fspath(path)}: {error}", stacklevel=2)

    def synchronize(self) -> None:
        """Waits until all calls so far have ended on the GPU."""
        with self._engine.lock:
            self._engine.wait()

    def close(self) -> None:
        """Frees the device and its tensors now, rather than when the last of them is collected."""
        self._engine.close()

    @contextmanager
    def _context(self) -> Iterator[int]:
        """Lends the address of the wgf_context to C code, which has it alone until an operator is called."""
        with self._engine.lock:
            yield _native.flush(self._engine.queue)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a wgflash.Device cannot be copied or sent to another process: open one there")

    def __repr__(self) -> str:
        if isinstance(self._engine.lock, Refusal):
            return "<wgflash.Device, closed>"
        return "<wgflash.Device {name!r} on {runtime}>".format_map(self.info)


def default_device() -> Device:
    """The device of calls that name none through a Tensor. It is opened at its first use."""
    global _default
    with _opening:
        if _default is None:
            _default = Device()
        return _default


def set_default_device(device: Device | None) -> None:
    """Chooses the default device, for all threads. With None, the next use opens one anew."""
    global _default
    if device is not None and not isinstance(device, Device):
        raise TypeError(f"the default device must be a wgflash.Device, not {type(device).__name__}")
    with _opening:
        _default = device


def _after_fork() -> None:
    """A GPU driver's threads and handles do not survive a fork, so even a new device could hang."""
    global _opening
    _opening = Refusal(FORKED) if _has_opened else threading.RLock()
    if _has_opened:
        _native.skip_exit_handlers()


os.register_at_fork(after_in_child=_after_fork)
