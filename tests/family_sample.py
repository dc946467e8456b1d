"""Random cases and problems to plan for sample."""

from case_files import blank, normal, stated
from family_core import maybe_live_rows
from family_rows import BF16, F32, maybe_strides, problem
from random_cases import chance, size


def sample(rng, dtype):
    rows, columns = shape = size(rng, 20), size(rng, rng.choice([40, 1000, 1000]))
    logits = {**normal(*shape, dtype=dtype), "scale": rng.choice([0.01, 3, 100]), "offset": rng.choice([0, -100])}
    inputs = {"logits": logits, **maybe_live_rows(rng, rows)}

    def by_row(*choices):
        return [rng.choice(choices) for _ in range(rows)]

    if chance(rng, 0.8):
        inputs["temperatures"] = stated(by_row(0, 0.1, 0.7, 1, 1, 50))
        inputs["randoms"] = stated([rng.random() for _ in range(rows)])
        if chance(rng, 0.7):
            inputs["top_k"] = stated(by_row(0, 1, 2, 40, columns - 1, columns), "int32")
        if chance(rng, 0.7):
            inputs["top_p"] = stated(by_row(0, 0.3, 0.9, 0.9999, 1))
    return inputs, {"out": blank(rows, dtype="int32")}, maybe_strides(rng, 2, logits=shape)


GENERATORS = {"sample": sample}

PROBLEMS = [
    problem("sample", BF16, 70000, 50257),
    problem("sample", F32, 256, 262144, with_temperatures=1, with_top_k=1, with_top_p=1, with_live_rows=1),
]
