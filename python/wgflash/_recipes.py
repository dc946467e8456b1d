"""What the core makes of a call: its desc, and the tensors that it reads and writes. None of this needs a device."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _dtypes, _native

# A kernel skips elements of an output only by what it reads at each run, such as a count of live rows or the starts of
# sequences, and all of that is i32. These are i32 too, but only say where to look a value up.
_LOOKUPS = ("ids", "positions")


class Form(NamedTuple):
    """A tensor, less its values and its place."""

    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None  # in elements. None: dense


class Slot(NamedTuple):
    number: int
    name: str
    form: Form  # as the desc has it
    size: int  # in bytes
    is_output: bool
    keeps_values: bool  # an output that is added to, or that may be left alone in places


class Recipe(NamedTuple):
    desc: bytes
    slots: tuple[Slot, ...]


def _refold(form: Form, shape: Sequence[int]) -> list[int] | None:
    """The strides that give a view another shape, with 0 on each axis of one element. None if it would take a copy."""
    axes = [(size, stride) for size, stride in zip(form.shape, form.strides or (), strict=True) if size > 1]
    if axes[-1][1] != 1:
        return None  # kernels are fast only on rows without gaps
    strides = []
    left, step = 1, 1  # of the run of evenly spaced elements that is being handed out
    for size in reversed(shape):
        while left % size:
            if not axes or (left > 1 and axes[-1][1] != left * step):
                return None
            more, stride = axes.pop()
            left, step = left * more, step if left > 1 else stride
        strides.append(step if size > 1 else 0)
        left, step = left // size, step * size
    return strides[::-1]


def _steps(tensor: Mapping[str, Any]) -> list[int]:
    return [stride if size > 1 else 0 for size, stride in zip(tensor["axes"], tensor["strides"], strict=True)]


def resolve(
    op: str, forms: Mapping[str, Form], options: Mapping[str, str], values: Mapping[str, bytes] | None = None
) -> Recipe:
    """Integer inputs are checked too, if `values` has them all. A view keeps its strides if the desc can hold them."""
    known = values or {}
    given = [(name, _dtypes.NUMBERS[form.element], form.shape, known.get(name)) for name, form in forms.items()]
    settings = list(options.items())
    desc, text = _native.resolve(op, given, settings)
    tensors = json.loads(text)

    followed: dict[str, list[int]] = {}
    for tensor in tensors:
        name = tensor["name"]
        strides = _refold(forms[name], tensor["axes"]) if name in forms and forms[name].strides else None
        if strides is None:
            continue
        setting = (f"{name}_strides", ",".join(map(str, strides)))
        try:
            strided_desc, text = _native.resolve(op, given, [*settings, setting])
        except (ValueError, NotImplementedError):
            continue
        # Some tensors share their strides with others, and an operator may settle some by itself.
        wanted = {each["name"]: _steps(each) for each in tensors} | followed | {name: strides}
        if {each["name"]: _steps(each) for each in json.loads(text)} == wanted:
            desc, followed[name] = strided_desc, strides
            settings.append(setting)

    may_skip = any(each["dtype"] == "i32" and not each["output"] and each["name"] not in _LOOKUPS for each in tensors)
    slots = (
        Slot(
            tensor["slot"],
            tensor["name"],
            forms[tensor["name"]] if tensor["name"] in followed else Form(tensor["dtype"], tuple(tensor["shape"])),
            tensor["bytes"],
            tensor["output"],
            tensor["output"] and (may_skip or tensor["added_to"]),
        )
        for tensor in tensors
    )
    return Recipe(desc, tuple(slots))
