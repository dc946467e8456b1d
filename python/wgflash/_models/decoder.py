"""From prompts to replies."""

import numbers
import os
import secrets
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from .. import _dtypes, _native
from .._device import Device
from .._tensor import _or_default
from .files import ModelFiles, blaming
from .language_model import LanguageModel, Prompt, is_chat
from .model import MOST_TOKENS, Model, choice, dtype_number, whole_number

ENDINGS = ("", "stop", "max_tokens", "context")  # by wgf_ending


class Reply(str):
    """The text of a reply, which leaves out the prompt and all special tokens.

    Attributes:
        prompt_ids, ids: the tokens of the prompt, and those of the reply with its stop token.
        ending: "stop", "max_tokens", or "context" if the prompt and the reply filled that.
    """

    prompt_ids: list[int]
    ids: list[int]
    ending: str


class Options(TypedDict, total=False):
    chat: bool
    system: str | None
    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None


@dataclass
class _Settings:
    """Options, checked and with their defaults."""

    chat: bool = False
    system: str | None = None
    max_tokens: Any = 256
    temperature: Any = None
    top_k: Any = None
    top_p: Any = None
    seed: Any = None

    def __post_init__(self) -> None:
        samples = self.top_k is not None or self.top_p is not None
        self.temperature = _fraction("temperature", self.temperature, 1000, default=samples)
        self.top_p = _fraction("top_p", self.top_p, 1, default=1)
        self.top_k = whole_number("top_k", self.top_k, 0, 2**31 - 1)
        if self.top_p == 0:
            self.top_k = 1  # the least that top_p keeps; to the core, 0 would mean all
        self.max_tokens = whole_number("max_tokens", self.max_tokens, 1, 2**31 - 1) or MOST_TOKENS
        self.seed = secrets.randbits(32) if self.seed is None else whole_number("seed", self.seed, 0, 2**32 - 1)


def _fraction(name: str, value: Any, most: float, default: float) -> float:
    if value is not None and not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}, but must be a number")
    number = float(default if value is None else value)
    if not 0 <= number <= most:
        raise ValueError(f"{name} is {value}, but must be from 0 to {most}")
    return number


class Decoder(Model):
    """A Llama, Qwen2 or GPT-2 model on the GPU, or one from `wgflash train`. Threads that use it share its batch.

    Args:
        model: a folder, or a Hugging Face name.
        revision: a branch, tag or commit on the hub.
        device: the default one, if none is given.
        dtype: of weights and activations: float16 or float32. The default is float16, if the weights fit it.
        weights: quantizes the matrices on loading.
        kv: "fp8" keeps the cache in 8 bits.
        context: the most tokens of a prompt and its reply. The default is the model's, up to 8192.
        cache_tokens: the cache's room for all running prompts together; at least the context.
        sequences: the most prompts that run at once; 16 by default.
        batch_tokens: the most tokens in one step. The default depends on the device.

    Attributes:
        context: the one in use.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        revision: str | None = None,
        device: Device | None = None,
        dtype: Any = None,
        weights: Literal["q8_0", "q4_0"] | None = None,
        kv: Literal["fp8"] | None = None,
        context: int | None = None,
        cache_tokens: int | None = None,
        sequences: int | None = None,
        batch_tokens: int | None = None,
    ) -> None:
        files = ModelFiles(model, revision)
        self._model = read = LanguageModel(files)
        running = (
            dtype_number(dtype),
            choice("weights", weights, {"q8_0": 8, "q4_0": 4}),
            choice("kv", kv, {"fp8": _dtypes.NUMBERS["e4m3fn"]}),
            whole_number("context", context, 2, read.positions),
            whole_number("cache_tokens", cache_tokens, 1, MOST_TOKENS),
            whole_number("sequences", sequences, 1, 1024),
            whole_number("batch_tokens", batch_tokens, 1, MOST_TOKENS),
        )
        device = _or_default(device)
        tensors = files.weights()
        with device._engine.lock, blaming(files.name):
            address, self.context = _native.create_decoder(device._engine.queue, read.config, tensors, *running)
            self._adopt(device, address, _native.release_decoder)

    @overload
    def generate(self, prompt: Prompt, **options: Unpack[Options]) -> Reply: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompt: Iterable[Prompt], **options: Unpack[Options]) -> list[Reply]: ...
    def generate(self, prompt: Any, **options: Unpack[Options]) -> Reply | list[Reply]:
        """The reply to a text, or to a chat's list of {"role", "content"}. Several prompts give a list.

        Args:
            chat: makes a text the user's message in a chat.
            system: a message that goes before a chat.
            max_tokens: the most in a reply; 256 by default. None: until the context is full.
            temperature: 0 is greedy, and the default; with top_k or top_p, the default is 1.
            top_k, top_p: sample from that many of the likeliest tokens, or from those that add up to that much.
            seed: of the sampling; a new one by default. Each of several prompts gets its own random numbers.
        """
        settings = _check(options)
        is_lone = isinstance(prompt, str | bytes) or is_chat(prompt) or not isinstance(prompt, Iterable)
        if isinstance(prompt, dict):
            raise TypeError("prompt is a dict, but a chat is a list of them")
        prompts = []
        for number, each in enumerate([prompt] if is_lone else prompt):
            with nullcontext() if is_lone else blaming(f"prompt {number}"):
                prompts.append(self._tokenize(each, settings))
        with ExitStack() as requests:
            running = [requests.enter_context(self._request(ids, settings, i)) for i, ids in enumerate(prompts)]
            replies = [self._finish(ids, tokens) for ids, tokens in zip(prompts, running, strict=True)]
        return replies[0] if is_lone else replies

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Generator[str, None, None]:
        """The reply to one prompt as it comes, in whole characters. Leaving early cancels the rest."""
        settings = _check(options)
        return self._stream(self._tokenize(prompt, settings), settings)

    def _tokenize(self, prompt: Any, settings: _Settings) -> list[int]:
        ids = self._model.prompt_ids(prompt, settings.chat, settings.system)
        if len(ids) > self.context:
            advice = "; raise it with the argument context" if len(ids) <= self._model.positions else ""
            raise ValueError(f"the prompt has {len(ids)} tokens, but the context holds {self.context}{advice}")
        return ids

    @contextmanager
    def _request(self, ids: list[int], settings: _Settings, number: int) -> Iterator[Iterator[tuple[int, int]]]:
        """Queues a prompt, and gives its reply's tokens, each with the ending so far. Leaving cancels it."""
        prompt, stops = (np.array(each, np.int32) for each in (ids, self._model.stop_ids))
        sampling = settings.temperature, settings.top_p, settings.top_k, number << 32 | settings.seed
        with self._turn() as own:
            reply, ticket = _native.start_reply(
                *own, prompt, stops, min(settings.max_tokens, self.context + 1), *sampling
            )
        try:
            yield self._tokens(reply)
        finally:
            with suppress(RuntimeError), self._turn() as own:  # a decoder that is closed has cancelled it
                _native.cancel_reply(*own, ticket)

    def _tokens(self, reply: object) -> Iterator[tuple[int, int]]:
        known = ending = 0
        while not ending:
            with self._turn() as (queue, _):
                news, ending = _native.await_tokens(queue, reply, known)
            ids = memoryview(news).cast("i")
            known += len(ids)
            yield from ((each, ending) for each in ids)

    def _finish(self, prompt_ids: list[int], tokens: Iterator[tuple[int, int]]) -> Reply:
        ids, endings = zip(*tokens, strict=True)
        reply = Reply(self._model.tokenizer.decode(ids))
        reply.prompt_ids, reply.ids, reply.ending = list(prompt_ids), list(ids), ENDINGS[endings[-1]]
        return reply

    def _stream(self, prompt_ids: list[int], settings: _Settings) -> Generator[str, None, None]:
        tokenizer = self._model.tokenizer
        step, ids, shown = tokenizer.stream(), [], 0
        with self._request(prompt_ids, settings, 0) as tokens:
            for token, _ in tokens:
                ids.append(token)
                if piece := step(token):
                    shown += len(piece)
                    yield piece
        if unfinished := tokenizer.decode(ids)[shown:]:
            yield unfinished


def _check(options: Options) -> _Settings:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(Options.__annotations__)}")
    return _Settings(**options)
