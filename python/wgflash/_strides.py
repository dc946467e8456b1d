"""The arithmetic of views. Strides and offsets count elements."""

import functools
import itertools
import operator
from collections.abc import Iterator
from typing import Any

from ._recipes import Form, Recipe, resolve

COPY_AXES = 4  # the most that one copy has


def strides_of(form: Form) -> tuple[int, ...]:
    if form.strides is not None:
        return form.strides
    return tuple(itertools.accumulate(reversed(form.shape), operator.mul, initial=1))[-2::-1]


def strided(element: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> Form:
    """A form that is dense has no strides, however it came about."""
    dense = Form(element, shape)
    steps = zip(shape, strides, strides_of(dense), strict=True)
    return dense if 0 in shape or all(size == 1 or a == b for size, a, b in steps) else Form(element, shape, strides)


def select(form: Form, index: tuple[Any, ...]) -> tuple[Form, int]:
    """NumPy's basic indexing, but for negative steps: the view's form and offset."""
    spare = len(form.shape) - sum(item is not None and item is not Ellipsis for item in index)
    if spare < 0 or sum(item is Ellipsis for item in index) > 1:
        raise IndexError(f"too many indices for a tensor of shape {form.shape}")
    axes = zip(form.shape, strides_of(form), strict=True)
    kept: list[tuple[int, int]] = []
    offset = 0
    for item in index:
        if item is None:
            kept.append((1, 1))
        elif item is Ellipsis:
            kept += itertools.islice(axes, spare)
        elif isinstance(item, slice):
            size, stride = next(axes)
            chosen = range(size)[item]
            if chosen.step < 0:
                raise ValueError("a Tensor cannot be sliced with a negative step")
            offset += chosen.start * stride
            kept.append((len(chosen), stride * chosen.step))
        elif isinstance(item, bool) or not hasattr(item, "__index__") or getattr(item, "shape", ()) != ():
            raise TypeError("a Tensor takes integers, slices, None and ... as indices: wgflash.gather takes arrays")
        else:
            size, stride = next(axes)
            if not -size <= item < size:
                raise IndexError(f"index {item} is outside an axis of size {size}")
            offset += operator.index(item) % size * stride
    kept += axes
    shape = tuple(size for size, _ in kept)
    return strided(form.element, shape, tuple(stride for _, stride in kept)), 0 if 0 in shape else offset


@functools.lru_cache(maxsize=512)
def _copy_recipe(element: str, axes: tuple[tuple[int, int, int], ...]) -> Recipe:
    shape, source, target = zip(*((1, 1, 1),) * (COPY_AXES - len(axes)), *axes, strict=True)
    options = {}
    for name, strides in (("x", source), ("out", target)):
        options[f"{name}_outer_strides"] = f"{strides[0]},{strides[1]}"
        options[f"{name}_strides"] = f"{strides[2]},{strides[3]}"
    return resolve("copy", {"x": Form(element, shape)}, options)


def copies(source: Form, target: Form) -> Iterator[tuple[Recipe, int, int]]:
    """The runs of `copy` that move one view to another of its shape, each with its two offsets."""
    if 0 in source.shape:
        return
    axes: list[tuple[int, int, int]] = []
    for size, a, b in zip(source.shape, strides_of(source), strides_of(target), strict=True):
        if axes and axes[-1][1:] == (size * a, size * b):
            axes[-1] = (axes[-1][0] * size, a, b)
        elif size > 1:
            axes.append((size, a, b))
    recipe = _copy_recipe(source.element, tuple(axes[-COPY_AXES:]))
    outer = ([(i * a, i * b) for i in range(size)] for size, a, b in axes[:-COPY_AXES])
    for steps in itertools.product(*outer):
        yield recipe, sum(a for a, _ in steps), sum(b for _, b in steps)
