"""Random cases and planner problems for quantize and dequantize."""

from case_files import blank, normal
from random_cases import chance, padded_strides, size

INTEGERS = {
    f"{sign}int{bits}": (0, 2**bits - 1) if sign else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    for sign in ("", "u")
    for bits in (2, 4, 8, 16)
}
SMALL_FLOATS = ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float4e2m1"]


def codes(shape, dtype):
    if dtype in SMALL_FLOATS:
        return {**normal(*shape, dtype=dtype), "scale": 3}
    least, most = INTEGERS[dtype]
    return {**blank(*shape, dtype=dtype), "dist": "randint", "min": least, "max": most}


def linear(rng, dtype):
    """What both operators share: x's shape, the quantized type, the scale and zero point, and the attributes."""
    quantized = rng.choice([*INTEGERS, *SMALL_FLOATS])
    shape = [rng.randint(1, 4), *rng.choice([(size(rng, 40), size(rng, 150)), (size(rng, 2500), 1)])]
    block = rng.choice([3, 8, 32])
    attrs, scales = rng.choice(
        [({}, [1]), ({}, [shape[1]]), ({"block_size": block}, [shape[0], -(-shape[1] // block), shape[2]])]
    )
    inputs = {"scale": normal(*scales, dtype=rng.choice([dtype, dtype, "float32"]))}
    if chance(rng, 0.15):
        inputs["scale"] = {**normal(*scales, dtype="float8e8m0"), "scale": 0.1, "offset": 0.75}
    if chance(rng):
        inputs["zero_point"] = codes(scales, quantized)
    scale_shape = scales if "block_size" in attrs else [1, *scales, 1]
    for slot, sizes in {"x": shape, "out": shape, **dict.fromkeys(inputs, scale_shape)}.items():
        if chance(rng, 0.1):
            attrs[f"{slot}_strides"] = padded_strides(rng, sizes, 3)
    return shape, quantized, inputs, attrs


def dequantize(rng, dtype):
    shape, quantized, inputs, attrs = linear(rng, dtype)
    return {"x": codes(shape, quantized), **inputs}, {"out": blank(*shape, dtype=dtype)}, attrs


def quantize(rng, dtype):
    shape, quantized, inputs, attrs = linear(rng, dtype)
    x = {**normal(*shape, dtype=dtype), "scale": rng.choice([2, 100])}
    return {"x": x, **inputs}, {"out": blank(*shape, dtype=quantized)}, {**attrs, "unsaturated": rng.randint(0, 1)}


GENERATORS = {f.__name__: f for f in (dequantize, quantize)}

F32, F16, I4, E4M3FN, E2M1, E8M0 = 1, 2, 10, 13, 17, 18
BLOCKS = {"outer": 3, "channels": 1001, "inner": 3, "scaling": 2, "block_size": 32, "with_zero_point": 1}
PROBLEMS = [
    *(
        {"op": "dequantize", "desc": {"dtype": dtype, "scale_dtype": E8M0, "out_dtype": F16, **BLOCKS}}
        for dtype in range(E4M3FN, E2M1 + 1)
    ),
    {"op": "dequantize", "desc": {"dtype": I4, "channels": 2**26 + 3}},
    {"op": "dequantize", "desc": {"dtype": I4, "channels": 16385, "inner": 8192, "scaling": 2, "block_size": 3}},
    {"op": "quantize", "desc": {"dtype": F32, "scale_dtype": F16, "out_dtype": I4, **BLOCKS}},
    {"op": "quantize", "desc": {"dtype": F16, "out_dtype": I4, "channels": 16385, "inner": 4099, "scaling": 1}},
]
