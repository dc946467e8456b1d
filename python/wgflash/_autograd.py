"""Operators on torch tensors that require gradients. This is imported only once PyTorch is in use."""

import copy
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ._calls import OPERATORS, result_of, run
from ._gradients import RULES, Step, Tensors
from ._tensor import Tensor


def autocast(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Narrows the operands of a product, where torch.autocast would."""

    def narrow(x: Any) -> Any:
        if isinstance(x, torch.Tensor) and x.dtype in (torch.float32, torch.float16, torch.bfloat16):
            return x.to(torch.get_autocast_dtype(x.device.type)) if torch.is_autocast_enabled(x.device.type) else x
        return x

    return {name: narrow(x) for name, x in tensors.items()}


def autocast_matmul(tensors: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if nothing changes. A call with fused inputs, or that names its result's type, keeps its types."""
    if tensors.keys() - {"a", "b", "bias", "residual"} or options.keys() & {"out_dtype", "b_format"}:
        return None
    narrowed = autocast(tensors)
    return narrowed if any(narrowed[name] is not x for name, x in tensors.items()) else None


def _refusal(sentence: str) -> NotImplementedError:
    return NotImplementedError(f"{sentence}: detach the tensor, or make the call under torch.no_grad()")


class _Call(NamedTuple):
    compute: Callable[[], Tensors]
    # From the inputs, the outputs that it reads, the outputs' gradients and the inputs that want one, to theirs.
    differentiate: Callable[[Tensors, Tensors, Tensors, set[str]], Tensors]
    reads: tuple[str, ...] = ()


class _Node(torch.autograd.Function):  # type: ignore[misc]
    """A call in PyTorch's graph."""

    @staticmethod
    def forward(ctx: Any, call: _Call, names: list[str], *inputs: torch.Tensor) -> Any:
        # A caller could not change in place an output that is a view, or that is saved.
        outputs = {name: x.detach() for name, x in call.compute().items()}
        saved = {name: x for name, x in outputs.items() if name in call.reads}
        ctx.differentiate, ctx.names = call.differentiate, (names, list(saved), list(outputs))
        ctx.save_for_backward(*inputs, *saved.values())
        ctx.set_materialize_grads(False)
        return list(outputs), *outputs.values()

    @staticmethod
    def backward(ctx: Any, _: None, *d_outputs: torch.Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError("wgflash has no second derivatives, so create_graph must be False")
        (names, saved_names, output_names), saved = ctx.names, ctx.saved_tensors
        inputs = dict(zip(names, saved[: len(names)], strict=True))
        outputs = dict(zip(saved_names, saved[len(names) :], strict=True))
        flowing = {name: d for name, d in zip(output_names, d_outputs, strict=True) if d is not None}
        wanted = {name for name, needs in zip(names, ctx.needs_input_grad[2:], strict=True) if needs and flowing}
        with torch.autocast(saved[0].device.type, enabled=False):
            gradients = ctx.differentiate(inputs, outputs, flowing, wanted) if wanted else {}
        return None, None, *(_fit(gradients[name], x) if name in wanted else None for name, x in inputs.items())


def _fit(gradient: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """Sums a gradient over the axes along which its tensor was broadcast."""
    if gradient.numel() != x.numel():
        gradient = gradient.float()[(None,) * (x.ndim - gradient.ndim)].sum_to_size(x.shape)
    return gradient.reshape(x.shape).to(x.device, x.dtype)


def _record(call: _Call, inputs: Tensors) -> Tensors:
    names, *outputs = _Node.apply(call, list(inputs), *inputs.values())
    return dict(zip(names, outputs, strict=True))


def without_gradient(name: str, compute: Callable[[], Tensors], inputs: Sequence[torch.Tensor]) -> Tensors:
    """The results of `compute` depend on the inputs, and raise if a gradient reaches them."""

    def refuse(*_: object) -> Tensors:
        raise _refusal(f"{name} has no gradient")

    return _record(_Call(compute, refuse), {str(number): x for number, x in enumerate(inputs)})


def call_with_gradients(op: str, tensors: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """Takes the place of `_calls.call`, and has only the arguments that are not None."""
    for name, x in tensors.items():
        if name in OPERATORS[op].outputs:
            raise ValueError(f"{op}: {name} is written in place, which autograd cannot follow; use torch.no_grad()")
        if isinstance(x, Tensor):
            raise TypeError(f"{op}: {name} is a wgflash.Tensor, which autograd cannot follow; use torch.no_grad()")
    tracked = {name: x for name, x in tensors.items() if isinstance(x, torch.Tensor)}
    rule = RULES.get(op)
    if rule is None:
        return result_of(op, without_gradient(op, lambda: run(op, **tensors, **options), list(tracked.values())))

    # These are copies, since nothing would tell if the caller changed a NumPy array before the backward pass.
    constants = copy.deepcopy({name: x for name, x in tensors.items() if name not in tracked})
    settings = {name: value.value if isinstance(value, enum.Enum) else value for name, value in options.items()}
    in_use = {*tensors, *(name for name, value in settings.items() if value not in (0, "none"))}
    kept = rule.keeps(in_use)
    unasked = kept if kept and not settings.get(f"with_{kept}") else None
    if kept:
        settings[f"with_{kept}"] = True

    def differentiate(inputs: Tensors, outputs: Tensors, flowing: Tensors, wanted: set[str]) -> Tensors:
        if obstacles := in_use & set(rule.refuses):
            raise _refusal(f"{op} has no gradient with {min(obstacles)}")
        if dead_ends := flowing.keys() - rule.outputs:
            raise _refusal(f"no gradient flows through {op}'s {min(dead_ends)}")
        step = Step(inputs | constants, outputs, settings, wanted)
        gradients = rule.backward(step, **{f"d_{name}": gradient for name, gradient in flowing.items()})
        if missing := wanted - gradients.keys():
            raise _refusal(f"{op} has no gradient for {min(missing)}")
        return gradients

    outputs = _record(_Call(lambda: run(op, **tensors, **settings), differentiate, rule.reads), tracked)
    return result_of(op, {name: x for name, x in outputs.items() if name != unasked})
