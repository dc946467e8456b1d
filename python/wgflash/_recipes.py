"""What the core makes of a call: its desc, and the tensors that it reads and writes. None of this needs a device."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from . import _dtypes, _native


class Form(NamedTuple):
    """A tensor, less its values and its place."""

    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None  # in elements. None: dense


class Slot(NamedTuple):
    number: int
    name: str
    form: Form
    size: int  # in bytes
    is_output: bool
    keeps_values: bool  # an output that is added to, or that may be left alone in places


@dataclass(frozen=True, eq=False, slots=True)
class Recipe:
    desc: bytes
    slots: tuple[Slot, ...]
    is_strided: bool = False


def resolve(
    op: str, forms: Mapping[str, Form], options: Mapping[str, str], values: Mapping[str, bytes] | None = None
) -> Recipe:
    """Takes every tensor to be dense. Integer inputs are checked too, if `values` has them all."""
    known = values or {}
    given = [(name, _dtypes.NUMBERS[form.element], form.shape, known.get(name)) for name, form in forms.items()]
    desc, text = _native.resolve(op, given, list(options.items()))
    tensors = json.loads(text)
    # Only what is read at each run, such as a count of live rows or the starts of sequences, makes a kernel skip
    # elements of an output, and all of that is i32.
    may_skip = any(tensor["dtype"] == "i32" and not tensor["output"] for tensor in tensors)
    slots = (
        Slot(
            tensor["slot"],
            tensor["name"],
            Form(tensor["dtype"], tuple(tensor["shape"])),
            tensor["bytes"],
            tensor["output"],
            tensor["output"] and (may_skip or tensor["added_to"]),
        )
        for tensor in tensors
    )
    return Recipe(desc, tuple(slots))
