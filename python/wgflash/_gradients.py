"""How each operator's gradients follow from other operators, for torch tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ._calls import run

Tensors = dict[str, torch.Tensor]


@dataclass
class Step:
    """One forward call, as its backward pass finds it."""

    inputs: Tensors
    outputs: Tensors
    options: dict[str, Any]
    wanted: set[str]  # the inputs that need a gradient

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these inputs and options that the call had."""
        return {name: value for name, value in (self.inputs | self.options).items() if name in names}


@dataclass(frozen=True)
class Rule:
    """`backward` takes the gradients of outputs as d_<name>, and gives those of the inputs that it can.

    A gradient may come in any float type, and in the shape to which its input was broadcast.
    """

    backward: Callable[..., Tensors]
    outputs: tuple[str, ...] = ("out",)  # through which a gradient can flow
    keeps: Callable[[set[str]], str | None] = lambda given: None  # an optional output that these arguments need
    refuses: tuple[str, ...] = ()  # inputs and options with which it does not hold
    reads: tuple[str, ...] = ()  # the outputs that are saved for it


def _named_for_inputs(gradients: Tensors) -> Tensors:
    return {name.removeprefix("d_"): gradient for name, gradient in gradients.items()}


def _attention(step: Step, d_out: torch.Tensor) -> Tensors:
    options = {name: value for name, value in step.options.items() if name not in ("with_lse", "with_dropout_bytes")}
    options |= {f"with_d_{name}": True for name in step.wanted & {"bias", "sinks"}}
    kept = {name: step.outputs[name] for name in ("out", "lse")}
    return _named_for_inputs(run("attention_backward", **step.inputs, **kept, d_out=d_out, **options))


def _matmul(step: Step, d_out: torch.Tensor) -> Tensors:
    a, b = (torch.as_tensor(step.inputs[name]) for name in "ab")
    turns_a, turns_b = (bool(step.options.get(name)) for name in ("transpose_a", "transpose_b"))
    d_sum = d_out
    if "sum" in step.outputs and step.options.get("activation", "none") != "none":
        d_sum = run("unary_backward", x=step.outputs["sum"], d_out=d_out, **step.given("activation"))["d_x"]
    gradients = {"residual": d_out}
    if "bias" in step.wanted:
        gradients["bias"] = run("bias_backward", d_out=d_sum)["d_bias"]

    def product(left: torch.Tensor, turns_left: bool, right: torch.Tensor, turns_right: bool) -> torch.Tensor:
        return run("matmul", a=left, b=right, transpose_a=turns_left, transpose_b=turns_right)["out"]

    d_sum = d_sum.to(a.dtype)
    if "a" in step.wanted:
        gradients["a"] = product(b, turns_b, d_sum, True) if turns_a else product(d_sum, False, b, not turns_b)
    if "b" in step.wanted:
        if b.ndim == 2 and not turns_a:  # a layer's weights: one product sums over the whole batch
            a, d_sum = a.flatten(0, -2), d_sum.flatten(0, -2)
        gradients["b"] = product(d_sum, True, a, turns_a) if turns_b else product(a, not turns_a, d_sum, False)
    return gradients


def _norm(op: str) -> Rule:
    def backward(step: Step, d_out: torch.Tensor | None = None, d_sum: torch.Tensor | None = None) -> Tensors:
        x = step.outputs.get("sum", step.inputs["x"])
        d_out = torch.zeros_like(x) if d_out is None else d_out
        asked = {f"with_d_{name}": True for name in step.wanted & {"gain", "bias"}}
        gradients = run(op, x=x, d_out=d_out, d_sum=d_sum, **step.given("gain", "epsilon", "heads"), **asked)
        return _named_for_inputs(gradients) | {"residual": gradients["d_x"]}

    return Rule(
        backward,
        outputs=("out", "sum"),
        keeps=lambda given: "sum" if "residual" in given else None,
        refuses=("live_rows",),
        reads=("sum",),
    )


def _softmax(step: Step, d_out: torch.Tensor) -> Tensors:
    return _named_for_inputs(
        run("softmax_backward", out=step.outputs["out"], d_out=d_out, **step.given("along", "scale"))
    )


def _from_inputs(op: str, *names: str) -> Rule:
    return Rule(lambda step, d_out: _named_for_inputs(run(op, d_out=d_out, **step.given(*names))))


def _rope(step: Step, d_out: torch.Tensor) -> Tensors:
    turned_back = {"x": d_out, "backward": not step.options.get("backward")}
    return {"x": run("rope", **(step.inputs | step.options | turned_back))["out"]}


def _dropout(step: Step, d_out: torch.Tensor) -> Tensors:
    return {"x": run("dropout", x=d_out, **step.given("random", "probability", "offset"))["out"], "residual": d_out}


def _gather(step: Step, d_out: torch.Tensor) -> Tensors:
    rows = len(step.inputs["table"])
    return _named_for_inputs(run("gather_backward", d_out=d_out, ids=step.inputs["ids"], table_rows=rows))


def _cross_entropy(step: Step, d_loss: torch.Tensor | None = None, d_losses: torch.Tensor | None = None) -> Tensors:
    labels = torch.as_tensor(step.inputs["labels"], device=step.inputs["logits"].device)
    count = ((labels >= 0) & (labels != step.options.get("ignored_label", -1))).sum().clamp(min=1)
    # With the count as its scale, d_logits is each row's own gradient, which 16 bits hold at any size of batch.
    arguments = step.given("logits", "labels", "classes", "smoothing", "ignored_label", "with_ignored_label")
    d_rows = run("cross_entropy", **arguments, loss_scale=count.float().reshape(1), with_d_logits=True)["d_logits"]
    shares = torch.zeros((), device=d_rows.device) if d_loss is None else d_loss / count
    return {"logits": d_rows * (shares if d_losses is None else shares + d_losses).unsqueeze(-1)}


def _scale(step: Step, d_out: torch.Tensor) -> Tensors:
    # Slicing drops a cast's padding.
    x = step.inputs["x"]
    kept = d_out[(..., *map(slice, x.shape[-2:]))].reshape(x.shape) if "padding" in step.options else d_out
    return {"x": kept.float() * step.options.get("scale", 1)}


def _share(wins: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.where(a == b, 0.5, wins.float())


# The slopes of `binary` in a and in b. A tie is shared, as in PyTorch.
SLOPES: dict[str, Callable[[torch.Tensor, torch.Tensor], tuple[Any, Any]]] = {
    "add": lambda a, b: (1, 1),
    "sub": lambda a, b: (1, -1),
    "mul": lambda a, b: (b, a),
    "div": lambda a, b: (1 / b, -a / b / b),
    "squared_difference": lambda a, b: (2 * (a - b), 2 * (b - a)),
    "max": lambda a, b: (_share(a > b, a, b), _share(a < b, a, b)),
    "min": lambda a, b: (_share(a < b, a, b), _share(a > b, a, b)),
    "atan2": lambda a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "mod": lambda a, b: (1, -(a // b)),
    "pow": lambda a, b: (torch.where(b == 0, 0, b * a ** (b - 1)), torch.xlogy(a**b, a)),
    "prelu": lambda a, b: (torch.where(a > 0, 1, b), a.clamp(max=0)),
}


def _binary(step: Step, d_out: torch.Tensor) -> Tensors:
    slopes = SLOPES.get(step.options.get("kind", "add"))
    if not slopes:
        return {}
    operands = step.inputs["a"], step.inputs.get("b", step.options.get("scalar", 0))
    a, b = (torch.as_tensor(x, dtype=torch.float32, device=d_out.device) for x in operands)
    return {name: d_out.float() * slope for name, slope in zip("ab", slopes(a, b), strict=True)}


def _reduce(step: Step, d_out: torch.Tensor) -> Tensors:
    x, mode = step.inputs["x"], step.options.get("mode", "sum")
    axis = -2 if step.options.get("along") == "rows" else -1
    shares = (x == x.amax(axis, keepdim=True) if mode == "max" else torch.ones_like(x)).float()
    if mode != "sum":
        shares /= shares.sum(axis, keepdim=True)
    return {"x": shares * d_out.reshape(shares.sum(axis, keepdim=True).shape)}


RULES = {
    "attention": Rule(_attention, keeps=lambda given: "lse", reads=("out", "lse")),
    "binary": Rule(_binary),
    "cast": Rule(_scale),
    "copy": Rule(_scale),
    "cross_entropy": Rule(_cross_entropy, ("loss", "losses")),
    "dropout": Rule(_dropout),
    "gather": Rule(_gather, refuses=("table_format", "live_rows")),
    "glu": _from_inputs("glu_backward", "x", "gate", "kind", "swapped", "alpha", "limit"),
    "layer_norm": _norm("layer_norm_backward"),
    "matmul": Rule(
        _matmul,
        keeps=lambda given: "sum" if given & {"activation", "gate", "saved_sum"} == {"activation"} else None,
        refuses=("b_format", "gain", "gate", "saved_sum", "live_rows"),
        reads=("sum",),
    ),
    "reduce": Rule(_reduce),
    "rms_norm": _norm("rms_norm_backward"),
    "rope": Rule(_rope),
    "scale": Rule(_scale),
    "softmax": Rule(_softmax, reads=("out",)),
    "unary": _from_inputs("unary_backward", "x", "activation"),
}
