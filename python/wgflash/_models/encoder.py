"""From texts to embeddings."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._device import Device
from .._tensor import _or_default
from .files import ModelFiles, blaming
from .model import MOST_TOKENS, Model, dtype_number, whole_number
from .sentence_model import SentenceModel
from .tokenizer import check_text

TEXTS_AT_ONCE = 2048  # for the tokenizer
BATCHES_A_RUN = 4  # a run holds the device from other threads, and goes on after an interrupt


class Encoder(Model):
    """A BERT sentence-transformers model on the GPU. Any thread may use it.

    Args:
        model: a folder, or a Hugging Face name.
        revision: a branch, tag or commit on the hub.
        device: the default one, if none is given.
        dtype: of weights and activations: float16 or float32. The default is float16, if the weights fit it.
        batch_tokens: the most tokens on the GPU at once. The default depends on the device.

    Attributes:
        width: of an embedding.
        max_length: the tokens of a text that count. The rest is cut.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        revision: str | None = None,
        device: Device | None = None,
        dtype: Any = None,
        batch_tokens: int | None = None,
    ) -> None:
        running = dtype_number(dtype), whole_number("batch_tokens", batch_tokens, 1, MOST_TOKENS)
        files = ModelFiles(model, revision)
        self._model = read = SentenceModel(files)
        self.width, self.max_length = read.width, read.max_length
        device = _or_default(device)
        weights = files.weights(read.transformer)
        with device._engine.lock, blaming(files.name):
            address, self._batch_tokens = _native.create_encoder(
                device._engine.queue, read.config, weights, read.normalizes, *running
            )
            self._adopt(device, address, _native.release_encoder)

    def encode(
        self, texts: str | Iterable[str], *, prompt: str | None = None, prompt_name: str | None = None
    ) -> NDArray[np.float32]:
        """A vector for a single string, or else a matrix with a row for each text.

        Args:
            prompt: goes before each text, in place of the model's default prompt.
            prompt_name: chooses one of the model's own prompts instead, such as "query".
        """
        if isinstance(texts, str | bytes):
            return self.encode([texts], prompt=prompt, prompt_name=prompt_name).reshape(-1)
        if isinstance(texts, Mapping) or not isinstance(texts, Iterable):  # a mapping would give its keys
            raise TypeError(f"texts is {type(texts).__name__}, but must be a string or a list of them")
        prompt = self._choose_prompt(prompt, prompt_name)
        prompted = (prompt + check_text(text, f"text {number}") for number, text in enumerate(texts))
        return np.concatenate([np.empty((0, self.width), np.float32), *map(self._embed, self._runs(prompted))])

    def __call__(self, batch: Mapping[str, Any], column: str = "text", output: str = "embedding") -> dict[str, Any]:
        """Adds a column of embeddings to a batch of columns, as `map_batches` of Ray Data expects of an actor."""
        if column not in batch:
            raise ValueError(f"the batch has no column {column!r}; it has {', '.join(map(repr, batch))}")
        return {**batch, output: self.encode(batch[column])}

    def _choose_prompt(self, prompt: str | None, name: str | None) -> str:
        if prompt and not self._model.pools_prompt:
            raise NotImplementedError("there is a prompt, and include_prompt is false; wgflash pools over all tokens")
        if name is None:
            return self._model.default_prompt if prompt is None else check_text(prompt, "prompt")
        if prompt is not None:
            raise ValueError("give prompt or prompt_name, but not both")
        if name not in self._model.prompts:
            raise ValueError(f"the model has no prompt {name!r}; it has {', '.join(self._model.prompts) or 'none'}")
        return self._model.prompts[name]

    def _runs(self, texts: Iterator[str]) -> Iterator[list[list[int]]]:
        """The texts' ids, in groups."""
        run: list[list[int]] = []
        tokens = 0
        while some := list(itertools.islice(texts, TEXTS_AT_ONCE)):
            for ids in self._model.tokenizer.encode(some):
                if tokens + len(ids) > BATCHES_A_RUN * self._batch_tokens:
                    yield run
                    run, tokens = [], 0
                run.append(ids)
                tokens += len(ids)
        if run:
            yield run

    def _embed(self, run: list[list[int]]) -> NDArray[np.float32]:
        ids = np.fromiter(itertools.chain.from_iterable(run), np.int32)
        starts = np.cumsum([0, *map(len, run)], dtype=np.int32)
        with self._turn() as own:
            embeddings = _native.encode(*own, ids, starts, self.width)
        return np.frombuffer(embeddings, np.float32).reshape(-1, self.width)
