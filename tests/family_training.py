"""Random cases, problems to plan and gradients to check for cross_entropy, AdamW, dropout and matmul's gradients."""

import numpy as np
from case_files import blank, normal, stated
from differences import Gradient
from family_rows import BF16, F16, F32, maybe_strides, problem
from random_cases import chance, size

ACTIVATIONS = ["none", "relu", "gelu", "gelu_tanh", "silu", "relu_squared"]
STATE = np.dtype(
    [
        ("loss_scale", "f4"),
        *((name, "u4") for name in ("steps", "skipped_steps", "good_steps", "was_skipped")),
        ("gradient_norm", "f4"),
        ("factors", "f4", 2),
    ]
)


def state_words(**fields):
    state = np.zeros(1, STATE)
    for name, value in fields.items():
        state[name] = value
    return state.view(np.int32)


def cross_entropy(rng, dtype):
    rows, columns = shape = size(rng, 60), size(rng, rng.choice([40, 300, 900]))
    classes = rng.choice([columns, rng.randint(1, columns)])
    labels = [rng.randrange(classes) if chance(rng, 0.8) else -100 for _ in range(rows)]
    logits = {**normal(*shape, dtype=dtype), "scale": rng.choice([1, 5, 100])}
    inputs, outputs = {"logits": logits, "labels": stated(labels, "int32")}, {"loss": blank(1)}
    attrs = {"classes": classes, "smoothing": rng.choice([0, 0.1]), **maybe_strides(rng, 2, logits=shape)}
    if chance(rng, 0.3):
        attrs["ignored_label"] = max(labels[0], 0)
    if chance(rng):
        outputs["losses"] = blank(rows)
    if chance(rng, 0.8):
        outputs["d_logits"] = blank(*shape, dtype=dtype)
        attrs |= maybe_strides(rng, 2, d_logits=shape)
        if chance(rng, 0.3):
            attrs |= {f"{name}_strides": [columns + 8 - columns % 8, 0] for name in ("logits", "d_logits")}
        if chance(rng):
            inputs["loss_scale"] = stated([1024])
    return inputs, outputs, attrs


def adamw_measure(rng, dtype):
    scale = 1 if dtype == "float16" else rng.choice([1e-15, 1, 1e12, 1e37])
    return {"gradients": {**normal(size(rng, 20000), dtype=dtype), "scale": scale}}, {"squares": blank(4)}, {}


def adamw_decide(rng, _):
    def squares():
        return [*(10 ** rng.uniform(-28, 30) * chance(rng, share) for share in (0.5, 0.8, 0.1)), int(chance(rng, 0.05))]

    state = state_words(loss_scale=rng.choice([1, 100, 2**24]), steps=rng.randrange(99), good_steps=rng.randrange(3))
    inputs = {"squares": stated([squares() for _ in range(size(rng, 5))]), "state": stated(state.tolist(), "int32")}
    attrs = {"max_norm": rng.choice([0, 1]), "growth_interval": rng.randrange(4)}
    return inputs, {"new_state": blank(8, dtype="int32")}, attrs


def adamw(rng, dtype):
    count = size(rng, 5000)
    state = state_words(steps=round(10 ** rng.uniform(0, 6)), was_skipped=chance(rng, 0.1), factors=[1, rng.random()])
    inputs = {
        "gradients": normal(count, dtype=dtype),
        "weights": normal(count),
        "m": normal(count),
        "v": {**blank(count), "data": {"kind": "linspace", "start": 0, "end": 2}},
        "state": stated(state.tolist(), "int32"),
        "learning_rate": stated([rng.random()]),
    }
    outputs = {f"new_{name}": blank(count) for name in ("weights", "m", "v")}
    if chance(rng):
        outputs["copy"] = blank(count, dtype=rng.choice(["float16", "bfloat16"]))
    return (
        inputs,
        outputs,
        {"beta2": rng.choice([0.95, 0.999]), "weight_decay": 0.1, "undecayed": rng.randint(0, count)},
    )


def dropout(rng, dtype):
    shape = rng.randint(1, 3), rng.randint(1, 3), size(rng, 100), size(rng, rng.choice([20, 200]))
    out_dtype = rng.choice([dtype, "float32"])
    random = stated([rng.randrange(-(2**31), 2**31) for _ in range(4)], "int32")
    inputs, outputs = {"x": normal(*shape, dtype=dtype), "random": random}, {"out": blank(*shape, dtype=out_dtype)}
    if chance(rng):
        inputs["residual"] = normal(*shape, dtype=out_dtype)
    if chance(rng):
        outputs["bytes"] = blank(*shape, dtype="uint8")
    attrs = {"probability": rng.choice([0.1, 0.5]), "offset": rng.randrange(2**32)}
    return inputs, outputs, attrs | maybe_strides(rng, 4, x=shape, out=shape)


def bias_backward(rng, dtype):
    shape = size(rng, 400), size(rng, 200)
    attrs = {"accumulate": rng.randint(0, 1), **maybe_strides(rng, 2, d_out=shape)}
    return {"d_out": normal(*shape, dtype=dtype)}, {"d_bias": blank(shape[1])}, attrs


GENERATORS = {f.__name__: f for f in (cross_entropy, adamw_measure, adamw_decide, adamw, dropout, bias_backward)}

GPT2_PARAMETERS = 124_439_808
PROBLEMS = [
    problem("cross_entropy", F16, 8192, 50304, classes=50257, with_d_logits=1, with_loss_scale=1),
    problem("cross_entropy", F16, 8192, 50257, with_d_logits=1, logits_strides=[50304], d_logits_strides=[50304]),
    problem("cross_entropy", F32, 70000, 21, with_losses=1),
    problem("dropout", BF16, 8193, 8200, with_residual=1, with_bytes=1, probability=0.1),
    problem("bias_backward", F32, 70000, 1001, accumulate=1),
    {"op": "adamw_measure", "desc": {"dtype": F32, "count": GPT2_PARAMETERS}},
    {"op": "adamw_decide", "desc": {"tensors": 148}},
    {"op": "adamw", "desc": {"dtype": F32, "count": GPT2_PARAMETERS + 1}},
    *(
        {"op": "matmul", "desc": {"dtype": F16, "m": 256, "n": 256, "k": 8192, "activation": n, option: 1}}
        for n, option in enumerate(["with_sum", *5 * ["with_saved_sum"]])
    ),
]


def cross_entropy_gradient(name, **attrs):
    inputs = {"logits": (5, 8), "labels": np.array([2, -100, 0, 5, 2])}

    def backward(tensors, reference):
        given = {"logits": tensors["logits"], "labels": tensors["labels"], "loss_scale": tensors["d_loss"]}
        return reference("cross_entropy", given, {"loss": (1,), "d_logits": (5, 8)}, attrs)

    return Gradient("cross_entropy", inputs, {"loss": (1,)}, ["logits"], attrs, ["loss"], backward=backward, name=name)


def dropout_gradient():
    shape, random, attrs = (2, 9, 5), np.array([1, 2, 3, 4]), {"probability": 0.25}

    def backward(tensors, reference):
        return {"d_x": reference("dropout", {"x": tensors["d_out"], "random": random}, {"out": shape}, attrs)["out"]}

    inputs = {"x": shape, "random": random, "residual": shape}
    return Gradient("dropout", inputs, {"out": shape}, ["x"], attrs, backward=backward)


# The table of docs/operators/training.md. By (transpose_a, transpose_b): each product's A, B and two flags.
RECIPES = {
    (0, 0): {"a": ("d_sum", "b", 0, 1), "b": ("a", "d_sum", 1, 0)},
    (0, 1): {"a": ("d_sum", "b", 0, 0), "b": ("d_sum", "a", 1, 0)},
    (1, 0): {"a": ("b", "d_sum", 0, 1), "b": ("a", "d_sum", 0, 0)},
    (1, 1): {"a": ("b", "d_sum", 1, 1), "b": ("d_sum", "a", 1, 1)},
}


def matmul_gradient(activation, transpose_a, transpose_b):
    m, n, k = 3, 4, 5
    inputs = {"a": (k, m) if transpose_a else (m, k), "b": (n, k) if transpose_b else (k, n), "bias": (n,)}
    attrs = {"activation": activation, "transpose_a": transpose_a, "transpose_b": transpose_b}

    def backward(tensors, reference):
        ending = {"a": tensors["d_out"], "b": np.eye(n), "saved_sum": tensors["sum"]}
        known = {**tensors, "d_sum": reference("matmul", ending, {"out": (m, n)}, {"activation": activation})["out"]}
        gradients = reference("bias_backward", {"d_out": known["d_sum"]}, {"d_bias": (n,)})
        for name, (a, b, *flags) in RECIPES[transpose_a, transpose_b].items():
            factors, transposes = {"a": known[a], "b": known[b]}, {"transpose_a": flags[0], "transpose_b": flags[1]}
            gradients[f"d_{name}"] = reference("matmul", factors, {"out": inputs[name]}, transposes)["out"]
        return gradients

    name = f"{activation} {transpose_a} {transpose_b}"
    return Gradient("matmul", inputs, {"out": (m, n), "sum": (m, n)}, list(inputs), attrs, backward=backward, name=name)


GRADIENTS = [
    cross_entropy_gradient("plain"),
    cross_entropy_gradient("every option", smoothing=0.25, classes=6, ignored_label=0),
    dropout_gradient(),
    *(matmul_gradient(activation, *transposes) for activation in ACTIVATIONS for transposes in RECIPES),
]
