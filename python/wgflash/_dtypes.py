"""The core's element types, and what NumPy, ml_dtypes and PyTorch call them."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

CATALOG = json.loads(_native.catalog())
NUMBERS: dict[str, int] = {dtype["name"]: dtype["number"] for dtype in CATALOG["dtypes"]}
BITS: dict[str, int] = {dtype["name"]: dtype["bits"] for dtype in CATALOG["dtypes"]}

# The three libraries agree on the names that they share.
LONG_NAMES = {
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "i32": "int32",
    "u8": "uint8",
    "i8": "int8",
    "u16": "uint16",
    "i16": "int16",
    "u4": "uint4",
    "i4": "int4",
    "u2": "uint2",
    "i2": "int2",
    "e4m3fn": "float8_e4m3fn",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e5m2": "float8_e5m2",
    "e5m2fnuz": "float8_e5m2fnuz",
    "e2m1": "float4_e2m1fn",
    "e8m0": "float8_e8m0fnu",
}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}

# Types that a GPU lacks, and those that stand in for them.
NARROWED = {"bool": "u8", "int64": "i32", "uint32": "i32", "uint64": "i32"}


def long_name(dtype: Any) -> str:
    """What a dtype of any of the libraries is called. Raises TypeError if it is none."""
    if isinstance(dtype, str) and (dtype in LONG_NAMES or dtype in SHORT_NAMES):
        return LONG_NAMES.get(dtype, dtype)
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


def element_type(dtype: Any, owner: str) -> str:
    """The core's name for the type that holds `dtype` on a GPU. `owner` opens the sentence of a refusal."""
    name = long_name(dtype)
    found = SHORT_NAMES.get(name) or NARROWED.get(name)
    if found:
        return found
    if name == "float64":
        raise TypeError(f"{owner} is float64, which WebGPU lacks: convert it to float32")
    raise TypeError(f"{owner} is {name}, but must be one of {', '.join([*SHORT_NAMES, *NARROWED])}")


def numpy_dtype(element: str) -> np.dtype[Any]:
    name = LONG_NAMES[element]
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def byte_count(element: str, shape: Sequence[int]) -> int:
    return (math.prod(shape) * BITS[element] + 7) // 8


def pack(codes: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """From one element a byte, as ml_dtypes keeps them, to several, low bits first."""
    in_a_byte = 8 // bits
    packed = np.zeros(-(-codes.size // in_a_byte), np.uint8)
    for place in range(in_a_byte):
        part = codes[place::in_a_byte]
        packed[: part.size] |= (part & (2**bits - 1)) << (place * bits)
    return packed


def unpack(packed: NDArray[np.uint8], bits: int, count: int) -> NDArray[np.uint8]:
    codes = (packed[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & np.uint8(2**bits - 1)
    return codes.reshape(-1)[:count]
