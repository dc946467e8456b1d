"""Random cases for binary, unary, scale, glu and cast."""

from case_files import blank, normal
from random_cases import chance, padded_strides, size

F32, F16, BF16, I32, U8 = 1, 2, 3, 4, 5
BROADCAST = -1
FLOATS = ["float16", "bfloat16", "float32"]


def any_shape(rng):
    return [rng.randint(1, 3), rng.randint(1, 4), size(rng, 20), size(rng, 300)]


def permuted_strides(rng, shape):
    order = rng.sample(range(4), 4) if chance(rng, 0.3) else list(range(4))
    strides = padded_strides(rng, [shape[axis] for axis in order], 4)
    return [strides[order.index(axis)] for axis in range(4)]


def with_strides(rng, inputs, out, attrs):
    for name, tensor in {**inputs, "out": out}.items():
        if chance(rng, 0.3):
            attrs[f"{name}_strides"] = permuted_strides(rng, tensor["shape"])
    return inputs, {"out": out}, attrs


def binary(rng, dtype):
    shape = any_shape(rng)
    attrs = {"kind": rng.choice(["add", "sub", "mul", "div", "max", "floor_div", "mod", "pow", "less", "prelu"])}
    if chance(rng, 0.2):
        operands = {"a": shape}
        attrs["scalar"] = rng.uniform(-3, 3)
    else:
        repeats = [rng.choice(["", "", "a", "b"]) for _ in shape]
        operands = {name: [1 if which == name else n for n, which in zip(shape, repeats, strict=True)] for name in "ab"}
    inputs = {name: normal(*sizes, dtype=dtype) for name, sizes in operands.items()}
    return with_strides(rng, inputs, blank(*shape, dtype=dtype), attrs)


def one_input(rng, dtype, attrs):
    shape = any_shape(rng)
    return with_strides(rng, {"x": normal(*shape, dtype=dtype)}, blank(*shape, dtype=rng.choice(FLOATS)), attrs)


def unary(rng, dtype):
    return one_input(rng, dtype, {"activation": rng.choice(["relu", "gelu", "gelu_tanh", "silu", "relu_squared"])})


def scale(rng, dtype):
    return one_input(rng, dtype, {"scale": rng.uniform(-9, 9), "bias": rng.choice([0, rng.uniform(-9, 9)])})


def glu(rng, dtype):
    shape = any_shape(rng)
    attrs = {"kind": rng.choice(["reglu", "geglu", "swiglu", "swiglu_oai", "geglu_erf", "geglu_quick"])}
    if chance(rng):
        inputs = {"x": normal(*shape, dtype=dtype), "gate": normal(*shape, dtype=dtype)}
    else:
        inputs = {"x": normal(*shape[:3], 2 * shape[3], dtype=dtype)}
        attrs["swapped"] = rng.randint(0, 1)
    return with_strides(rng, inputs, blank(*shape, dtype=dtype), attrs)


def cast(rng, dtype):
    shape, padding = any_shape(rng), rng.choice([1, 4, 8])
    out = blank(*shape[:2], *(n + -n % padding for n in shape[2:]), dtype=rng.choice(FLOATS))
    attrs = {"scale": rng.choice([1, 0.1, 1024]), "padding": padding}
    return with_strides(rng, {"x": normal(*shape, dtype=dtype)}, out, attrs)


GENERATORS = {f.__name__: f for f in (binary, unary, scale, glu, cast)}


def problem(op, rows=16385, columns=4096, dtype=F16, **fields):
    return {"op": op, "desc": {"dtype": dtype, "rows": rows, "columns": columns, **fields}}


PROBLEMS = [
    *(problem("binary", 3, 8, kind=kind, with_scalar=1) for kind in (7, 8, 10)),
    problem("binary"),
    problem("binary", columns=2050, batch=3, b_dtype=F32, b_strides=[BROADCAST, BROADCAST, BROADCAST, 0]),
    problem("unary", 1, 2**27 + 3, BF16, activation=2),
    problem("scale", dtype=F32),
    *(problem("glu", 9, 21, dtype, kind=kind) for kind, dtype in [(2, F16), (3, BF16), (4, F32)]),
    problem("cast", 1000, 50257, F32, out_dtype=F16, padding=32),
    problem("cast", 1, 2**20, padding=128),
    *(problem("copy", 8191, 8193, dtype, x_strides=[1, 8191]) for dtype in (F16, I32, U8)),
]
