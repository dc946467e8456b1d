"""The C core. Buffers, plans and lists are addresses, and nothing checks them: hold the device's lock, and use none
after its release. Whatever may take long runs without the GIL."""

from typing import Any, NewType

import numpy as np
from numpy.typing import NDArray

Queue = NewType("Queue", object)

VERSION: str

class DeviceLostError(RuntimeError): ...

def skip_exit_handlers() -> None:
    """Once Python has finished, the process ends without C's exit handlers, as multiprocessing's children do."""

def open(
    runtime: str, device: str | None, without: int, default_limits: bool, checks: bool, binding_limit: int, /
) -> Queue: ...
def adopt(runtime: str, instance: int, adapter: int, device: int, /) -> Queue: ...
def close(queue: Queue, /) -> None: ...
def info(queue: Queue, /) -> dict[str, Any]: ...
def stats(queue: Queue, /) -> dict[str, int]: ...
def limit_submissions(queue: Queue, operations: int, /) -> None: ...
def add_tuning(queue: Queue, text: bytes, /) -> None: ...
def ignore_tuning(queue: Queue, /) -> None: ...
def tuning_path() -> str:
    """Where `wgflash tune` saves its rows; "" if the user has no cache folder."""

def flush(queue: Queue, /) -> int:
    """Submits all that waits. Returns the wgf_context, which the queue's thread leaves alone until the next `run`."""

def wait(queue: Queue, /) -> None:
    """Until nothing is pending. Raises the first failure in the background since the last wait."""

def create_buffer(queue: Queue, size: int, /) -> int: ...
def release_buffer(queue: Queue, buffer: int, /) -> None: ...
def write(queue: Queue, buffer: int, offset: int, data: NDArray[np.uint8], /) -> None:
    """Pads the data with zeros to a whole word."""

def start_read(queue: Queue, buffer: int, offset: int, data: NDArray[np.uint8], /) -> None:
    """`data` must be kept until a wait has ended."""

def catalog() -> str:
    """JSON: see src/bridge/catalog.h."""

def resolve(
    op: str, tensors: list[tuple[str, int, tuple[int, ...], bytes | None]], options: list[tuple[str, str]], /
) -> tuple[bytes, str]:
    """From each tensor's name, dtype, shape and values to a desc and JSON: see src/bridge/call.h."""

def clearing_desc(rows: int, row_bytes: int, /) -> bytes:
    """A copy of the one row in slot 0 to each row of slot 1."""

def create_plan(queue: Queue, desc: bytes, /) -> int: ...
def release_plan(queue: Queue, plan: int, /) -> None: ...
def record(queue: Queue, steps: list[tuple[int, list[tuple[int, int, int]]]], /) -> tuple[int, int]:
    """From plans, with each view's slot, buffer and offset, to a compiled list and the bytes of its own buffers."""

def release_list(queue: Queue, recorded: int, /) -> None: ...
def run(queue: Queue, recorded: int, /) -> None:
    """Queues a list, which the queue's thread soon submits."""

Setting = tuple[str, str | None, float]  # as wgf_setting
Weight = tuple[str, str, NDArray[np.uint64], NDArray[np.uint8]]  # name, type, shape and bytes
Ids = NDArray[np.int32]

def configure(part: str, config: bytes, settings: list[Setting], /) -> tuple[bytes, int, int]:
    """Fills in the "encoder", "pooling" or "decoder" part of a config. Gives that, its positions and its width."""

def create_encoder(
    queue: Queue, config: bytes, weights: list[Weight], normalize: bool, dtype: int, batch_tokens: int, /
) -> tuple[int, int]:
    """The encoder, and its batch_tokens."""

def create_decoder(
    queue: Queue,
    config: bytes,
    weights: list[Weight],
    dtype: int,
    weight_bits: int,
    cache_dtype: int,
    context_length: int,
    cache_tokens: int,
    max_sequences: int,
    batch_tokens: int,
    /,
) -> tuple[int, int]:
    """The decoder, and its context_length."""

def release_encoder(queue: Queue, encoder: int, /) -> None: ...
def release_decoder(queue: Queue, decoder: int, /) -> None: ...
def encode(queue: Queue, encoder: int, ids: Ids, starts: Ids, width: int, /) -> bytes: ...
def start_reply(
    queue: Queue,
    decoder: int,
    prompt: Ids,
    stop_ids: Ids,
    max_tokens: int,
    temperature: float,
    top_p: float,
    top_k: int,
    seed: int,
    /,
) -> tuple[object, int]:
    """The reply and its ticket. max_tokens must not be 0."""

def await_tokens(queue: Queue, reply: object, known: int, /) -> tuple[bytes, int]:
    """The int32 ids after the first `known`, and the last one's wgf_ending."""

def cancel_reply(queue: Queue, decoder: int, ticket: int, /) -> None: ...
