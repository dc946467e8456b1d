"""Arrays in host memory, NumPy's or PyTorch's, to and from the bytes that a GPU holds."""

import math
import reprlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes
from ._recipes import Form

Bytes = NDArray[np.uint8]


def is_torch(value: object) -> bool:
    """Nothing is a torch tensor unless the caller has imported torch."""
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", None)
    return tensor_type is not None and isinstance(value, tensor_type)


def as_array(value: Any, owner: str) -> Any:
    """A torch tensor as it is; all else as a NumPy array, in which Python's own floats are float32."""
    if is_torch(value):
        return value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{owner} is not an array: {error}") from None
    if array.dtype.kind in "OSU":
        raise TypeError(f"{owner} must be an array or a tensor of numbers, not {reprlib.repr(value)}")
    is_pythons = type(value) in (float, list, tuple)
    return array.astype(np.float32) if is_pythons and array.dtype == np.float64 else array


def form_of(array: Any, owner: str) -> Form:
    return Form(_dtypes.element_type(array.dtype, owner), tuple(array.shape))


def _torch_to_numpy(tensor: Any, element: str) -> NDArray[Any]:
    """Types that NumPy lacks come as integers of their width."""
    torch = sys.modules["torch"]
    if tensor.is_floating_point() and element not in ("f32", "f16"):
        tensor = tensor.detach().resolve_neg().view(torch.int16 if element == "bf16" else torch.uint8)
    array: NDArray[Any] = tensor.numpy(force=True)
    return array


def to_bytes(array: Any, element: str, owner: str) -> Bytes:
    """Dense and packed. It shares the array's memory where it can."""
    if is_torch(array):
        array = _torch_to_numpy(array, element)
    if element == "i32" and array.dtype != np.int32 and array.size > 0:
        for extreme in (int(array.min()), int(array.max())):
            if not -(2**31) <= extreme < 2**31:
                raise ValueError(f"{owner} holds {extreme}, which does not fit the int32 that a GPU takes")
    wanted = np.dtype(np.int32) if element == "i32" else array.dtype
    dense = np.ascontiguousarray(array, wanted if wanted.isnative else wanted.newbyteorder())
    data = dense.reshape(-1).view(np.uint8)
    bits = _dtypes.BITS[element]
    return _dtypes.pack(data, bits) if bits < 8 else data


def to_numpy(data: Bytes, element: str, shape: tuple[int, ...]) -> NDArray[Any]:
    bits = _dtypes.BITS[element]
    if bits < 8:
        data = _dtypes.unpack(data, bits, math.prod(shape))
    return data.view(_dtypes.numpy_dtype(element)).reshape(shape)


def to_torch(data: Bytes, element: str, shape: tuple[int, ...], device: Any) -> Any:
    import torch

    name = _dtypes.LONG_NAMES[element]
    if _dtypes.BITS[element] < 8 or not hasattr(torch, name):
        raise TypeError(f"PyTorch has no tensors of {name}: use NumPy arrays or wgflash.Tensor")
    if data.size == 0:
        return torch.empty(shape, dtype=getattr(torch, name), device=device)
    return torch.from_numpy(data).view(getattr(torch, name)).reshape(shape).to(device)


def check_writable(value: Any, owner: str) -> None:
    if is_torch(value):
        return
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{owner} is an output, so it must be an array or a tensor, not {type(value).__name__}")
    if not value.flags.writeable:
        raise ValueError(f"{owner} is an output, but the array is read-only")


def overwrite(target: Any, data: Bytes, element: str) -> None:
    if is_torch(target):
        target.detach().copy_(to_torch(data, element, tuple(target.shape), "cpu"))
    else:
        target[...] = to_numpy(data, element, target.shape)
