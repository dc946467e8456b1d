"""flash_attn_with_kvcache's tensors, and its whole step prepared once for those that are all resident."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._calls import OPERATORS
from .._device import Device
from .._recipes import Form
from .._routes import Forms, Route, resident_forms
from .._strides import select
from .._tensor import Tensor
from .arrays import check_shape


class Arguments(NamedTuple):
    """The tensors, or their forms."""

    q: Any
    k_cache: Any
    v_cache: Any
    k: Any
    v: Any
    cos: Any
    sin: Any
    chosen_rows: Any
    padding: Any
    block_table: Any
    slopes: Any
    lengths: Any

    def check(self) -> None:
        check_shape("q", self.q, "batch", "queries", "heads", "channels")
        batch, _, _, channels = self.q.shape
        check_shape("k_cache", self.k_cache, "rows", "tokens", "kv_heads", channels)
        check_shape("v_cache", self.v_cache, *self.k_cache.shape[:3], "channels")
        if self.block_table is not None:
            if self.chosen_rows is not None or self.padding is not None:
                raise ValueError("block_table does not go with cache_batch_idx or cache_leftpad")
            check_shape("block_table", self.block_table, batch, "pages")
        elif self.chosen_rows is not None:
            check_shape("cache_batch_idx", self.chosen_rows, batch)
        elif self.k_cache.shape[0] < batch:
            raise ValueError(f"k_cache has {self.k_cache.shape[0]} rows, but q has a batch of {batch}")
        self._check_new(batch)

    def _check_new(self, batch: int) -> None:
        if (self.k is None) != (self.v is None):
            raise ValueError("k and v must be given together")
        if (self.cos is None) != (self.sin is None):
            raise ValueError("rotary_cos and rotary_sin must be given together")
        if self.k is None and self.cos is not None:
            raise ValueError("rotary_cos and rotary_sin need new k and v")
        if self.k is not None:
            check_shape("k", self.k, batch, "tokens", "kv_heads", "channels")
            if self.lengths is None:
                raise ValueError("k and v need cache_seqlens, which says where they go")
        if self.cos is not None:
            check_shape("rotary_cos", self.cos, "positions", "pairs")


def queries_advance(options: Mapping[str, Any]) -> bool:
    """Whether each query is turned for a position of its own."""
    return not options.keys().isdisjoint(("mask", "window_left", "window_right"))


class Step(NamedTuple):
    append: Route | None
    attend: Route
    longest: int  # the greatest length at which the new tokens have room, and rows in the rotary tables

    def run(self, device: Device, tensors: Sequence[Any]) -> list[Tensor]:
        """Takes the tensors of `Arguments`, and gives attention's outputs."""
        q, k_cache, v_cache, k, v, cos, sin, chosen_rows, _, block_table, slopes, lengths = tensors
        table = chosen_rows if block_table is None else block_table
        if self.append is not None:
            written = self.append.run(device, (k_cache, v_cache, table, lengths, k, v, cos, sin, q, None))
            if cos is not None:
                q = written[self.append.output_names.index("q_out")]
        return self.attend.run(device, (k_cache, v_cache, table, lengths, q, slopes, None, None))


def _needs_host(given: Arguments) -> bool:
    if given.padding is not None or given.lengths is None or given.lengths.shape != given.q.shape[:1]:
        return True
    # append_kv turns only queries that go with its new keys.
    return given.cos is not None and (given.q.element, given.q.shape[1]) != (given.k.element, given.k.shape[1])


@functools.lru_cache(256)
def _prepare(forms: Forms, pairing: str, *option_items: tuple[str, Any]) -> Step | None:
    """None if the host has sums to do."""
    given, options = Arguments(*forms), dict(option_items)
    given.check()
    if _needs_host(given):
        return None

    # These views start where their tensors do, so a run need not make them.
    cache = {"k": given.k_cache, "v": given.v_cache, "page_table": given.block_table, "kv_lengths": given.lengths}
    if given.chosen_rows is not None:
        cache["page_table"] = select(given.chosen_rows, (..., None))[0]
    elif given.block_table is None:
        cache |= {name: select(cache[name], (slice(given.q.shape[0]),))[0] for name in "kv"}

    append, q = None, given.q
    if given.k is not None:
        new = {"new_k": given.k, "new_v": given.v, "cos": given.cos, "sin": given.sin, "q": None, "q_out": None}
        settings: dict[str, Any] = {"lengths_before": True}
        if given.cos is not None:
            new["q"], q = q, q._replace(strides=None)
            settings |= {"pairing": pairing, "q_at_first": not queries_advance(options)}
        append = OPERATORS["append_kv"].prepare(cache | new, settings)
        options["new_keys"] = given.k.shape[1]
    attend = OPERATORS["attention"].prepare(cache | {"q": q, "slopes": given.slopes, "out": None, "lse": None}, options)
    room = given.k_cache.shape[1] * (1 if given.block_table is None else given.block_table.shape[1])
    longest = (room if given.cos is None else min(room, given.cos.shape[0])) - options.get("new_keys", 0)
    # In a dense batch both write every row that they make.
    return Step(append and append._replace(cleared=()), attend._replace(cleared=()), longest)


def run_resident(tensors: Sequence[Any], pairing: str, options: Mapping[str, Any]) -> list[Tensor] | None:
    """Attention's outputs, if the tensors of `Arguments` are resident, and the lengths too or are one that fits."""
    lengths = tensors[-1]
    is_number = type(lengths) is int
    device, forms = resident_forms(tensors[:-1] if is_number else tensors)
    if device is None or forms[0] is None:
        return None
    if not is_number:
        step = _prepare(forms, pairing, *options.items())
        return None if step is None else step.run(device, tensors)
    form = Form("i32", forms[0].shape[:1])
    step = _prepare((*forms, form), pairing, *options.items())
    if step is None or not 0 <= lengths <= step.longest:
        return None
    uploaded = Tensor._from_bytes(device, form, np.full(form.shape, lengths, np.int32).view(np.uint8))
    return step.run(device, (*tensors[:-1], uploaded))
