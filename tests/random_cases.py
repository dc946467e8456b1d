"""Seeded random cases: sizes, options, types, strides and places.

Each family_*.py beside this file has GENERATORS: by operator, a function from (rng, dtype) to (inputs, outputs, attrs).
It may also have PROBLEMS, which test_planner.py plans for every device.
"""

import importlib
import itertools
from pathlib import Path

from case_files import case, stated

BYTES = {"uint8": 1, "float16": 2, "bfloat16": 2, "float32": 4, "int32": 4}


def chance(rng, probability=0.5):
    return rng.random() < probability


def size(rng, most):
    """Often whole runs, which take the widest path, and often just off a power of two, where tiles end."""
    near_edge = 2 ** rng.randrange(most.bit_length()) + rng.choice([-1, 0, 1])
    return max(1, min(most, rng.choice([rng.randint(1, most), 8 * rng.randint(1, max(1, most // 8)), near_edge])))


def offsets(lengths, first=0):
    return stated(list(itertools.accumulate(lengths, initial=first)), "int32")


def families():
    return [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("family_*.py"))]


def padded_strides(rng, shape, rank):
    strides, extent = [], rng.choice([1, 1, 1, 2])
    for length in reversed(shape):
        strides.insert(0, extent)
        extent = extent * length + rng.choice([0, 1, 8])
    return [0] * (rank - len(shape)) + strides


def random_case(rng, op, name, dtype=None):
    (generate,) = (family.GENERATORS[op] for family in families() if op in family.GENERATORS)
    inputs, outputs, attrs = generate(rng, dtype or rng.choice(["float16", "float16", "bfloat16", "float32"]))
    placement = {"buffers": rng.choice(["separate", "separate", "shared", "adjacent"])}
    tensors = {**inputs, **outputs}
    if placement["buffers"] != "adjacent":
        moved = [slot for slot in tensors if chance(rng, 0.2)]
        placement["places"] = {slot: BYTES.get(tensors[slot]["dtype"], 4) * rng.randint(1, 140) for slot in moved}
    # Other operators fold their tensors' axes, so their generators choose strides for themselves.
    for slot in ("q", "k", "v", "a", "x", "table", "out") if generate.__module__ == "family_core" else ():
        if slot in tensors and chance(rng, 0.25):
            shape = tensors[slot]["shape"]
            attrs[f"{slot}_strides"] = padded_strides(rng, shape, 4 if op == "attention" else len(shape))
    return case(inputs, outputs, name, attrs=attrs, wgflash=placement)
