"""All that wgflash knows of wgpu-py's insides. Its version is pinned, and only the caller imports it."""

import sys
from typing import Any

from . import _native

_BACKEND = "wgpu.backends.wgpu_native"


def _address(handle: Any) -> int:
    return int(sys.modules[_BACKEND].ffi.cast("uintptr_t", handle))


def _check(value: Any, class_name: str) -> None:
    if not isinstance(value, getattr(sys.modules.get(_BACKEND), class_name, ())):
        raise TypeError(f"from_wgpu needs a {class_name} of wgpu-py, not {type(value).__name__}")


def adopt(device: Any) -> "_native.Queue":
    _check(device, "GPUDevice")
    backend = sys.modules[_BACKEND]
    handles = (backend._helpers.get_wgpu_instance(), device.adapter._internal, device._internal)
    return _native.adopt(str(backend.lib_path), *map(_address, handles))


def buffer_address(buffer: Any, device: Any) -> int:
    _check(buffer, "GPUBuffer")
    if buffer._device is not device:
        raise ValueError("the buffer is not one of this device's: adopt its own with Device.from_wgpu")
    return _address(buffer._internal)
