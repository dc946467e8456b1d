"""What Encoder and Decoder share: a model's life on a device, and the checks of their arguments."""

import numbers
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, Self

from .. import _dtypes, _native
from .._device import Device
from .._engine import Engine

MOST_TOKENS = 1 << 24


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """None gives 0, which to the core means its default."""
    if value is None:
        return 0
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}, but must be a whole number")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} is {value}, but must be from {least} to {most}")
    return int(value)


def choice(name: str, value: str | None, choices: Mapping[str, int]) -> int:
    """Likewise."""
    if value is not None and value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(choices)}")
    return 0 if value is None else choices[value]


def dtype_number(dtype: Any) -> int:
    element = None if dtype is None else _dtypes.element_type(dtype, "dtype")
    return choice("dtype", element, {name: _dtypes.NUMBERS[name] for name in ("f16", "f32")})


def _free(engine: Engine, release: Callable[["_native.Queue", int], None], address: int) -> None:
    with suppress(RuntimeError), engine.lock:  # a forked child's copy is not its own to free
        release(engine.queue, address)


class Model:
    def _adopt(self, device: Device, address: int, release: Callable[["_native.Queue", int], None]) -> None:
        """Call it with the device's lock held."""
        self._device, self._address = device, address
        self._release = weakref.finalize(self, _free, device._engine, release, address)
        device._engine.models.add(self)
        _native.wait(device._engine.queue)

    @contextmanager
    def _turn(self) -> Iterator[tuple["_native.Queue", int]]:
        """The first two arguments of the model's native functions, while this thread has the device."""
        with self._device._engine.lock:
            if not self._release.alive:
                raise RuntimeError(f"the {type(self).__name__} is closed")
            yield self._device._engine.queue, self._address

    def close(self) -> None:
        """Frees the model's memory on the GPU now, rather than when it is collected."""
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a wgflash.{type(self).__name__} cannot be copied or sent to another process: open one there")
