"""Transformer kernels on any GPU, through WebGPU.

Every operator is a function. NumPy arrays give NumPy arrays, torch tensors give torch tensors, and a `Tensor` stays on
the GPU.
"""

from . import _native, _operators
from ._device import Device, default_device, set_default_device
from ._native import DeviceLostError
from ._operators import *  # noqa: F403
from ._tensor import Tensor

__version__ = _native.VERSION

__all__ = ["Device", "DeviceLostError", "Tensor", "default_device", "set_default_device"]
__all__ += _operators.__all__
