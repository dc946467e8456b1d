"""Transformer kernels on any GPU, through WebGPU.

Every operator is a function. NumPy arrays give NumPy arrays, torch tensors give torch tensors, and a `Tensor` stays on
the GPU.
"""

from . import _native, _operators
from ._attention.flash import (
    flash_attn_func,
    flash_attn_kvpacked_func,
    flash_attn_qkvpacked_func,
    flash_attn_varlen_func,
    flash_attn_varlen_kvpacked_func,
    flash_attn_varlen_qkvpacked_func,
)
from ._attention.kvcache import flash_attn_with_kvcache
from ._attention.sdpa import scaled_dot_product_attention
from ._device import Device, default_device, set_default_device
from ._models.decoder import Decoder, Reply
from ._models.encoder import Encoder
from ._native import DeviceLostError
from ._operators import *  # noqa: F403
from ._tensor import Tensor

__version__ = _native.VERSION

__all__ = ["Device", "DeviceLostError", "Tensor", "default_device", "set_default_device"]
__all__ += ["Decoder", "Encoder", "Reply", "flash_attn_with_kvcache", "scaled_dot_product_attention"]
__all__ += ["flash_attn_func", "flash_attn_kvpacked_func", "flash_attn_qkvpacked_func"]
__all__ += ["flash_attn_varlen_func", "flash_attn_varlen_kvpacked_func", "flash_attn_varlen_qkvpacked_func"]
__all__ += _operators.__all__
