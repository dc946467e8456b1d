"""Running a recipe on resident tensors. This is the path of every repeated call, so it does as little as it can."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ._device import Device
from ._recipes import Form, Recipe, Slot
from ._tensor import Tensor

Forms = tuple[Form | None, ...]


def resident_forms(tensors: Sequence[Any]) -> tuple[Device | None, Forms]:
    """There is no device unless all but the Nones are Tensors on one."""
    device = None
    forms: list[Form | None] = []
    for tensor in tensors:
        if tensor is None:
            forms.append(None)
        elif type(tensor) is Tensor and (device is None or tensor._device is device):
            device = tensor._device
            forms.append(tensor._form)
        else:
            return None, ()
    return device, tuple(forms)


class Route(NamedTuple):
    """All that follows from the forms of a call's tensors, and its options."""

    recipe: Recipe
    sources: tuple[tuple[int, Slot], ...]  # each slot, after its tensor's position among the arguments
    cleared: tuple[int, ...]  # which of those are made, and must start as zeros
    copied: tuple[int, ...]  # the positions of views whose strides the operator cannot follow
    output_names: tuple[str, ...]

    @staticmethod
    def of(recipe: Recipe, names: Sequence[str], forms: Sequence[Form | None]) -> "Route":
        sources = tuple((names.index(slot.name), slot) for slot in recipe.slots)
        return Route(
            recipe,
            sources,
            cleared=tuple(i for i, (at, slot) in enumerate(sources) if slot.keeps_values and forms[at] is None),
            copied=tuple(at for at, slot in sources if (form := forms[at]) and form.strides != slot.form.strides),
            output_names=tuple(slot.name for slot in recipe.slots if slot.is_output),
        )

    def run(self, device: Device, tensors: Sequence[Any]) -> list[Tensor]:
        """Gives the outputs. An output that is None is made."""
        if self.copied:
            return self._run_on_copies(device, tensors)
        engine = device._engine
        pool = engine.pool
        places, outputs = [], []
        with engine.lock:
            for at, slot in self.sources:
                tensor = tensors[at]
                if tensor is None:
                    tensor = Tensor.__new__(Tensor)._attach(device, slot.form, pool.lend(pool.room_for(slot.size)))
                places.append(tensor._place)
                if slot.is_output:
                    outputs.append(tensor)
            engine.run(self.recipe, tuple(places), self.cleared)
        return outputs

    def _run_on_copies(self, device: Device, tensors: Sequence[Any]) -> list[Tensor]:
        dense = [tensor.contiguous() if at in self.copied else tensor for at, tensor in enumerate(tensors)]
        outputs = self._replace(copied=()).run(device, dense)
        for i, at in enumerate(at for at, slot in self.sources if slot.is_output):
            if at in self.copied:
                outputs[i]._copy_to(tensors[at])
                outputs[i] = tensors[at]
        return outputs
