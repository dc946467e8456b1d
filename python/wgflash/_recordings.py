"""A device's plans and recorded lists, kept so that a call that was made before is only replayed."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from . import _native
from ._memory import GRAIN, Block
from ._recipes import Recipe

MOST_PLANS = 512
MOST_LISTS = 4096
MOST_SCRATCH_BYTES = 1 << 30  # in all lists but the newest
LARGE_SCRATCH_BYTES = 64 << 10  # a list with more does not outlast a spell of disuse

Place = tuple[Block, int]  # and an offset in bytes


class _Recording(NamedTuple):
    list: int
    scratch_bytes: int
    blocks: frozenset[Block]


class Recordings:
    """All its methods need the device's lock."""

    def __init__(self, queue: "_native.Queue") -> None:
        self._queue = queue
        self._plans: OrderedDict[bytes, int] = OrderedDict()
        self._lists: OrderedDict[Hashable, _Recording] = OrderedDict()  # the last used is last
        self._scratch_bytes = 0
        self._used: set[int] = set()  # since the last sweep
        self._zeros = 0

    def run(self, recipe: Recipe, places: tuple[Place, ...], cleared: tuple[int, ...] = ()) -> None:
        """Each of the recipe's slots has a place. The blocks of those numbered in `cleared` are zeroed first."""
        key = (recipe.desc, places, cleared)
        recording = self._lists.get(key)
        if recording is None:
            recording = self._record(key, recipe, places, cleared)
        self._lists.move_to_end(key)
        self._used.add(recording.list)
        _native.run(self._queue, recording.list)

    def _plan(self, desc: bytes) -> int:
        if desc not in self._plans:
            self._plans[desc] = _native.create_plan(self._queue, desc)
            if len(self._plans) > MOST_PLANS:
                _native.release_plan(self._queue, self._plans.popitem(last=False)[1])
        self._plans.move_to_end(desc)
        return self._plans[desc]

    def _clearing_step(self, block: Block) -> tuple[int, list[tuple[int, int, int]]]:
        self._zeros = self._zeros or _native.create_buffer(self._queue, GRAIN)
        return self._plan(_native.clearing_desc(block.size // GRAIN, GRAIN)), [
            (0, self._zeros, 0),
            (1, block.buffer, 0),
        ]

    def _record(self, key: Hashable, recipe: Recipe, places: tuple[Place, ...], cleared: Iterable[int]) -> _Recording:
        if self._scratch_bytes > MOST_SCRATCH_BYTES:
            _native.wait(self._queue)  # a dropped list's scratch lasts until its runs have ended
        while len(self._lists) >= MOST_LISTS or self._scratch_bytes > MOST_SCRATCH_BYTES:
            self._drop(next(iter(self._lists)))
        views = [(slot.number, block.buffer, at) for slot, (block, at) in zip(recipe.slots, places, strict=True)]
        steps = [*(self._clearing_step(places[i][0]) for i in cleared), (self._plan(recipe.desc), views)]
        recording = _Recording(*_native.record(self._queue, steps), frozenset(block for block, _ in places))
        for block in recording.blocks:
            block.recordings.add(key)
        self._lists[key] = recording
        self._scratch_bytes += recording.scratch_bytes
        return recording

    def _drop(self, key: Hashable) -> None:
        recording = self._lists.pop(key, None)
        if recording is None:  # an interrupt came between two of the steps that keep it
            return
        self._scratch_bytes -= recording.scratch_bytes
        self._used.discard(recording.list)
        for block in recording.blocks:
            block.recordings.discard(key)
        _native.release_list(self._queue, recording.list)

    def forget(self, block: Block) -> None:
        """Drops the lists that would keep this block's memory alive."""
        for key in list(block.recordings):
            self._drop(key)

    def sweep(self) -> None:
        """Drops the lists that hold much memory and have not run since the last sweep."""
        for key, recording in list(self._lists.items()):
            if recording.scratch_bytes > LARGE_SCRATCH_BYTES and recording.list not in self._used:
                self._drop(key)
        self._used.clear()

    def clear(self) -> None:
        for key in list(self._lists):
            self._drop(key)
        while self._plans:
            _native.release_plan(self._queue, self._plans.popitem()[1])
        zeros, self._zeros = self._zeros, 0
        _native.release_buffer(self._queue, zeros)
