"""Operators on torch tensors that require gradients. This is imported only once such a call is made."""

from collections.abc import Mapping
from typing import Any


def call_with_gradients(op: str, tensors: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """Takes the place of `_calls.call`, and has only the arguments that are not None."""
    raise NotImplementedError(f"{op} has no gradient: detach its tensors, or call it under torch.no_grad()")
