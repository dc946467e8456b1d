"""The little that must be done alike to NumPy arrays, torch tensors and resident ones."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._host import is_torch
from .._recipes import Form
from .._tensor import Tensor


def shape_of(name: str, x: Any) -> tuple[int, ...]:
    if isinstance(x, (Tensor, np.ndarray, Form)) or is_torch(x):
        return tuple(x.shape)
    raise TypeError(f"{name} is {type(x).__name__}, but must be a NumPy array, a torch tensor or a wgflash.Tensor")


@functools.lru_cache(1024)  # a call on resident tensors has only microseconds to spend
def check_axes(name: str, shape: tuple[int, ...], *axes: str | int) -> None:
    """An axis is its name, or the size that it must have. A first one of "..." stands for any number."""
    fits = len(shape) >= len(axes) - 1 if axes[0] == "..." else len(shape) == len(axes)
    pairs = zip(axes[::-1], shape[::-1], strict=False)
    if not fits or any(axis != size for axis, size in pairs if not isinstance(axis, str)):
        raise ValueError(f"{name} has shape {list(shape)}, but must be [{', '.join(map(str, axes))}]")


def check_shape(name: str, x: Any, *axes: str | int) -> None:
    check_axes(name, shape_of(name, x), *axes)


def to_host(x: Any) -> NDArray[Any]:
    return np.asarray(x.numpy(force=True) if is_torch(x) else x)


def like(model: Any, array: NDArray[Any]) -> Any:
    """The array as one of the model's kind, on its device."""
    if isinstance(model, Tensor):
        return Tensor(array, model.device)
    if not is_torch(model):
        return array
    import torch

    return torch.from_numpy(array).to(model.device)


def host_integers(name: str, x: Any, *axes: str | int) -> NDArray[np.int64]:
    """A resident tensor is read back, which waits for the GPU."""
    array = to_host(x)
    check_shape(name, array, *axes)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} is {array.dtype}, but must be int32")
    return array.astype(np.int64)


def take_blocks(x: Any, numbers: NDArray[Any], block_rank: int) -> Any:
    """Puts a block of x's last axes in place of each number, which counts along the others."""
    block = tuple(x.shape[x.ndim - block_rank :])
    blocks = x.reshape(math.prod(x.shape[: x.ndim - block_rank]), *block)
    if not isinstance(x, Tensor):
        return blocks[like(x, numbers.flatten())].reshape(*numbers.shape, *block)
    taken = Tensor.zeros((*numbers.shape, *block), x.dtype, x.device)
    for place, number in np.ndenumerate(numbers):
        taken[place] = blocks[int(number)]
    return taken
