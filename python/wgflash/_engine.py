"""What an open device holds, and its life: it is swept while open, closed at exit, and disowned by a forked child."""

import math
import os
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._host import Bytes
from ._memory import Block, Pool
from ._recipes import Recipe
from ._recordings import Place, Recordings

SWEEP_SECONDS = 2.0  # memory that has lain unused this long is freed by the next sweep

# Work that has not ended holds memory: its commands, the copies of its uploads, and buffers that were freed since. So a
# loop that never waits is made to, once it may be holding this much.
MOST_BACKLOG_BYTES = 256 << 20
RUN_BYTES = 64 << 10  # what a run counts as

FORKED = (
    "wgflash cannot use the GPU in a process that was forked after a device was opened: start processes with "
    "multiprocessing's 'spawn' method, or fork before the first call"
)


class Refusal:
    """Stands in for a lock that nobody may take any more, so that no call needs a check of its own."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __enter__(self) -> NoReturn:
        raise RuntimeError(self._reason)

    def __exit__(self, *_: object) -> None:
        """Never reached."""


class Engine:
    """Hold `lock` to use anything here but `close`."""

    def __init__(self, queue: "_native.Queue", wgpu_device: Any = None) -> None:
        self.queue = queue
        self.wgpu_device = wgpu_device
        self.lock: AbstractContextManager[object] = threading.RLock()
        self.recordings = Recordings(queue)
        self.pool = Pool(queue, _native.info(queue)["max_buffer_bytes"], self._forget)
        self._backlog = 0  # since the last wait
        self._reading: list[Bytes] = []  # the core writes to these even after an interrupted wait
        self.models: weakref.WeakSet[Any] = weakref.WeakSet()  # which are closed first
        self._closed = threading.Event()
        _engines.add(self)
        threading.Thread(target=self._sweep_until_closed, name="wgflash sweeper", daemon=True).start()

    def run(self, recipe: Recipe, places: tuple[Place, ...], cleared: tuple[int, ...] = ()) -> None:
        if self._backlog >= MOST_BACKLOG_BYTES:
            self.wait()
        self._backlog += RUN_BYTES
        if self.wgpu_device is None:
            self.recordings.run(recipe, places, cleared)
            return
        _check_usable(places)
        self.recordings.run(recipe, places, cleared)
        _native.flush(self.queue)  # the device's owner may submit work of its own next

    def write(self, block: Block, data: Bytes) -> None:
        if self._backlog >= MOST_BACKLOG_BYTES:
            self.read([((block, 0), 4)])  # a mere wait submits nothing, and wgpu-native keeps uploads until then
        self._backlog += max(data.size, RUN_BYTES)
        _native.write(self.queue, block.buffer, 0, data)

    def read(self, spans: Sequence[tuple[Place, int]]) -> list[Bytes]:
        """The bytes at each place, once all earlier work has ended."""
        _check_usable([place for place, _ in spans])
        results = [np.empty(size, np.uint8) for _, size in spans]
        self._reading += results
        for ((block, offset), _), data in zip(spans, results, strict=True):
            _native.start_read(self.queue, block.buffer, offset, data)
        self.wait()
        return results

    def wait(self) -> None:
        _native.wait(self.queue)
        self._reading.clear()
        self._backlog = 0

    def _forget(self, block: Block) -> None:
        self.recordings.forget(block)
        if block.owner is None:
            self._backlog += block.size

    def _sweep_until_closed(self) -> None:
        while not self._closed.wait(SWEEP_SECONDS):
            with suppress(RuntimeError), self.lock:  # it may have been closed meanwhile
                self.pool.trim(math.inf, idle_before=time.monotonic() - SWEEP_SECONDS)
                self.recordings.sweep()
                if self.wgpu_device is None:  # an owner's callbacks must not run on this thread
                    _native.flush(self.queue)  # the runtime frees memory as it is polled

    def close(self) -> None:
        with suppress(RuntimeError), self.lock:
            for model in list(self.models):
                model.close()
            self.lock = Refusal("the device is closed")
            self._closed.set()
            self.recordings.clear()
            self.pool.close()
            _native.close(self.queue)


def _check_usable(places: Sequence[Place]) -> None:
    """wgpu-native would abort the process."""
    for block, _ in places:
        if block.owner is not None and block.owner.map_state != "unmapped":
            raise ValueError("a tensor's wgpu buffer is mapped: unmap it first")


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def _disown_engines() -> None:
    for engine in _engines:
        engine.lock = Refusal(FORKED)


os.register_at_fork(after_in_child=_disown_engines)
