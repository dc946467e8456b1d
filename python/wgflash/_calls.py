"""Calling an operator. The functions in `_operators`, which the build writes from the catalogue, all end here."""

import collections
import enum
import functools
import math
import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _dtypes, _host, _recipes
from ._device import Device, default_device
from ._recipes import Form, Recipe
from ._routes import Route, resident_forms
from ._tensor import Tensor

MOST_ROUTES = 1024  # for each operator

_PLAIN = (type(None), bool, int, float, str)  # options that can be a key as they are, since they cannot change


@functools.cache
def _result_type(op: str, names: tuple[str, ...]) -> Any:
    """A named tuple of the outputs in use. No module has it by name, so it must tell pickle how to make it."""
    members = {"__slots__": (), "__reduce__": lambda self: (_result, (op, names, tuple(self)))}
    return type(op, (collections.namedtuple(op, names),), members)


def _result(op: str, names: tuple[str, ...], outputs: Sequence[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else _result_type(op, names)._make(outputs)


class Operator:
    """Takes all its inputs and then all its outputs, and all its options, in the catalogue's order or as None."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.name: str = entry["name"]
        self.outputs: list[str] = entry["outputs"]
        self.tensor_names: list[str] = entry["inputs"] + entry["outputs"]
        self.options: dict[str, Mapping[str, Any]] = {option["name"]: option for option in entry["options"]}
        self.absent = dict.fromkeys([*self.tensor_names, *self.options])
        self.main_output = next(name for name in self.outputs if f"with_{name}" not in self.options)
        self._real_options = [at for at, option in enumerate(entry["options"]) if option["type"] == "float"]
        self._routes: dict[tuple[Any, ...], Route] = {}

    def __call__(self, tensors: Sequence[Any], options: tuple[Any, ...]) -> Any:
        device, forms = resident_forms(tensors)
        if device is None:
            return self._call_from_host(tensors, options)
        route = self._route(forms, options)
        return _result(self.name, route.output_names, route.run(device, tensors))

    def prepare(self, forms: Mapping[str, Form | None], options: Mapping[str, Any]) -> Route:
        """A route whose tensors come in the order of `forms`, which names every output in use."""
        recipe = self._resolve([*map(forms.get, self.tensor_names)], [*map(options.get, self.options)])
        return Route.of(recipe, list(forms), list(forms.values()))

    def check(self, **arguments: Any) -> None:
        """Raises what a call would for its shapes, types and options, and runs nothing."""
        given = _given(self.tensor_names, [*map(arguments.get, self.tensor_names)])
        named = {name: self._form_of(name, value) for name, value in given.items()}
        self._route(tuple(map(named.get, self.tensor_names)), tuple(map(arguments.get, self.options)))

    # ---- Routes

    def _form_of(self, name: str, value: Any) -> Form:
        if isinstance(value, Tensor):
            return value._form
        return _host.form_of(self._as_array(name, value), f"{self.name}: {name}")

    def _option_text(self, name: str, value: Any) -> str:
        option = self.options[name]
        if isinstance(value, enum.Enum):
            value = value.value
        if option["type"] != "enum":
            number = value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value
            if isinstance(number, numbers.Real):
                return str(int(number)) if isinstance(number, numbers.Integral) else repr(float(number))
            wanted = "True or False" if option["type"] == "flag" else "a number"
            raise TypeError(f"{self.name}: {name} must be {wanted}, not {type(value).__name__}")
        if isinstance(value, str):
            return _dtypes.SHORT_NAMES.get(value, value)
        if name.endswith("dtype") and not isinstance(value, numbers.Number):
            return _dtypes.element_type(value, f"{self.name}: {name}")
        raise TypeError(f"{self.name}: {name} must be one of {', '.join(option['choices'])}, not {value!r}")

    def _resolve(
        self, forms: Sequence[Form | None], options: Sequence[Any], values: Mapping[str, bytes] | None = None
    ) -> Recipe:
        texts = {name: self._option_text(name, value) for name, value in _given(self.options, options).items()}
        return _recipes.resolve(self.name, _given(self.tensor_names, forms), texts, values)

    def _route(self, forms: tuple[Form | None, ...], options: tuple[Any, ...]) -> Route:
        key: tuple[Any, ...] = forms, options
        try:
            for at in self._real_options:
                if options[at] is not None:
                    key += (math.copysign(1, options[at]),)  # since -0.0 == 0.0
            return self._routes[key]
        except (KeyError, TypeError, ValueError, OverflowError):  # the others for an option that can be no key
            pass
        route = Route.of(self._resolve(forms, options), self.tensor_names, forms)
        if all(isinstance(value, (*_PLAIN, type, np.generic, np.dtype)) or _is_torch_dtype(value) for value in options):
            if len(self._routes) >= MOST_ROUTES:
                self._routes.clear()
            self._routes[key] = route
        return route

    # ---- Tensors in host memory

    def _call_from_host(self, tensors: Sequence[Any], options: tuple[Any, ...]) -> Any:
        given = _given(self.tensor_names, tensors)
        torches = [value for value in given.values() if _host.is_torch(value)]
        if torches and self.name == "matmul":
            from ._autograd import autocast_matmul

            if narrowed := autocast_matmul(given, _given(self.options, options)):
                return self._call_from_host([narrowed.get(name) for name in self.tensor_names], options)
        if any(value.requires_grad for value in torches) and sys.modules["torch"].is_grad_enabled():
            from ._autograd import call_with_gradients

            return call_with_gradients(self.name, given, _given(self.options, options))
        resident = {name: value for name, value in given.items() if isinstance(value, Tensor)}
        devices = {tensor._device for tensor in resident.values()}
        if len(devices) > 1:
            raise ValueError(f"{self.name}: its tensors are on different devices; Tensor(tensor, device) copies one")

        arrays = {name: self._as_array(name, value) for name, value in given.items() if name not in resident}
        named = {name: self._form_of(name, value) for name, value in (resident | arrays).items()}
        forms = tuple(map(named.get, self.tensor_names))
        route = self._route(forms, options)
        device = devices.pop() if devices else default_device()
        data = self._bytes_to_upload(device, route, arrays)
        if integers := {name: raw.tobytes() for name, raw in data.items() if named[name].element == "i32"}:
            self._resolve(forms, options, integers)  # refuses lengths, offsets and page numbers that are wrong
        placed = resident | {name: Tensor._from_bytes(device, named[name], raw) for name, raw in data.items()}
        made = route.run(device, [placed.get(name) for name in self.tensor_names])
        outputs: dict[str, Any] = dict(zip(route.output_names, made, strict=True))

        # An output that was given is written in place. One that was made is of the kind of the arguments.
        if leaving := [name for name in outputs if name in arrays or not resident]:
            with device._engine.lock:
                read = device._engine.read([(outputs[name]._place, outputs[name].nbytes) for name in leaving])
            for name, raw in zip(leaving, read, strict=True):
                outputs[name] = _deliver(raw, outputs[name]._form, given.get(name), torches)
        return _result(self.name, route.output_names, list(outputs.values()))

    def _as_array(self, name: str, value: Any) -> Any:
        if name in self.outputs:
            _host.check_writable(value, f"{self.name}: {name}")
        return _host.as_array(value, f"{self.name}: {name}")

    def _bytes_to_upload(self, device: Device, route: Route, arrays: Mapping[str, Any]) -> dict[str, _host.Bytes]:
        for slot in route.recipe.slots:
            device._engine.pool.room_for(slot.size)  # what cannot fit is refused before anything is copied
        return {
            slot.name: _host.to_bytes(arrays[slot.name], slot.form.element, f"{self.name}: {slot.name}")
            for slot in route.recipe.slots
            if slot.name in arrays and (slot.keeps_values or not slot.is_output)
        }


def _given(names: Any, values: Sequence[Any]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _is_torch_dtype(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "dtype", ()))


def _deliver(data: _host.Bytes, form: Form, target: Any, torches: Sequence[Any]) -> Any:
    if target is not None:
        _host.overwrite(target, data, form.element)
        return target
    if torches:
        return _host.to_torch(data, form.element, form.shape, torches[0].device)
    return _host.to_numpy(data, form.element, form.shape)


OPERATORS = {entry["name"]: Operator(entry) for entry in _dtypes.CATALOG["operators"]}


def call(op: str, tensors: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """An operator by its name. None is the same as leaving an argument out."""
    operator = OPERATORS[op]
    if unknown := (tensors.keys() - operator.tensor_names) or (options.keys() - operator.options.keys()):
        raise TypeError(f"{op}: there is no argument {min(unknown)!r}")
    return operator(tuple(map(tensors.get, operator.tensor_names)), tuple(map(options.get, operator.options)))


def run(op: str, /, **arguments: Any) -> dict[str, Any]:
    """The same, with tensors and options together, and every output by its name."""
    operator = OPERATORS[op]
    values = [*(operator.absent | arguments).values()]
    if len(values) > len(operator.absent):
        raise TypeError(f"{op}: there is no argument {min(arguments.keys() - operator.absent)!r}")
    count = len(operator.tensor_names)
    result = operator(values[:count], tuple(values[count:]))
    return result._asdict() if hasattr(result, "_asdict") else {operator.main_output: result}


def result_of(op: str, outputs: Mapping[str, Any]) -> Any:
    """What `call` would give in place of those outputs."""
    return _result(op, tuple(outputs), list(outputs.values()))
