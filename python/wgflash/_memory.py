"""A device's buffers, and the pool that lends them to tensors.

A recorded list names its buffers. So a loop can replay its lists only if it is lent the same buffers each time round,
which is why the pool always lends the oldest that fits.
"""

import heapq
import itertools
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any

from . import _native

GRAIN = 256  # every size is a multiple of this
MOST_IDLE_BYTES = 256 << 20  # kept when the pool has to grow

_serials = itertools.count()


class Block:
    """A buffer. One that belongs to wgpu-py has that object as its `owner`."""

    __slots__ = ("buffer", "idle_since", "owner", "recordings", "serial", "size")

    def __init__(self, buffer: int, size: int, owner: Any = None) -> None:
        self.buffer = buffer
        self.size = size
        self.owner = owner
        self.serial = next(_serials)
        self.idle_since = 0.0
        self.recordings: set[Hashable] = set()  # the keys of the lists that use it


class Loan:
    """A block, for as long as a tensor or a view of it lives."""

    __slots__ = ("__weakref__", "_returns", "block")

    def __init__(self, block: Block, returns: deque[Block]) -> None:
        self.block = block
        self._returns = returns

    def __del__(self) -> None:
        # This runs on any thread and between any two steps of the pool, so it only leaves word.
        self._returns.append(self.block)


class Pool:
    """All its methods need the device's lock. `forget` is told of each block before it goes."""

    def __init__(self, queue: "_native.Queue", largest: int, forget: Callable[[Block], None]) -> None:
        self._queue = queue
        self._largest = largest - largest % GRAIN
        self._forget = forget
        self._blocks: set[Block] = set()
        self._idle: defaultdict[int, list[tuple[int, Block]]] = defaultdict(list)  # a heap for each size
        self._returns: deque[Block] = deque()

    def room_for(self, size: int) -> int:
        """Rounds up by an eighth at most, so that tensors of nearly one size share blocks."""
        if size > self._largest:
            raise MemoryError(f"a tensor of {size} bytes is beyond this device's largest buffer, of {self._largest}")
        step = max(GRAIN, 1 << size.bit_length() >> 4)
        return min(-(-max(size, 1) // step) * step, self._largest)

    def lend(self, room: int) -> Loan:
        """A block of a size from `room_for`, which holds whatever it held."""
        if self._returns:
            self._take_back()
        idle = self._idle[room]
        return Loan(heapq.heappop(idle)[1], self._returns) if idle else self.lend_zeros(room)

    def lend_zeros(self, room: int) -> Loan:
        self.trim(MOST_IDLE_BYTES)
        try:
            buffer = _native.create_buffer(self._queue, room)
        except MemoryError:
            self.trim(0)
            _native.wait(self._queue)  # a released buffer lasts until the work that uses it has ended
            buffer = _native.create_buffer(self._queue, room)
        block = Block(buffer, room)
        self._blocks.add(block)
        return Loan(block, self._returns)

    def borrow(self, buffer: int, size: int, owner: Any) -> Loan:
        return Loan(Block(buffer, size, owner), self._returns)

    def _take_back(self) -> None:
        now = time.monotonic()
        while self._returns:
            block = self._returns.popleft()
            if block.owner is None:
                block.idle_since = now
                heapq.heappush(self._idle[block.size], (block.serial, block))
            else:
                self._forget(block)

    def trim(self, most_bytes: float, idle_before: float = 0.0) -> None:
        """Frees idle blocks, the longest idle first, down to `most_bytes`; and all that were idle before that time."""
        self._take_back()
        total = sum(size * len(heap) for size, heap in self._idle.items())
        if total <= most_bytes and not idle_before:
            return
        idle = sorted((block for heap in self._idle.values() for _, block in heap), key=lambda block: block.idle_since)
        self._idle.clear()
        for block in idle:
            if total > most_bytes or block.idle_since < idle_before:
                total -= block.size
                self._free(block)
            else:
                heapq.heappush(self._idle[block.size], (block.serial, block))

    def _free(self, block: Block) -> None:
        self._forget(block)
        self._blocks.remove(block)
        _native.release_buffer(self._queue, block.buffer)

    def close(self) -> None:
        """Frees every block, lent or not."""
        self._idle.clear()
        for block in list(self._blocks):
            self._free(block)
