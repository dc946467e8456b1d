"""A model that generates text: all that its folder says, apart from the weights."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .chat import Chat, Messages
from .files import ModelFiles, settings_of
from .tokenizer import Tokenizer, check_text

Prompt = str | Messages

# Settings that change even a greedy reply in transformers, and the values with which they do not.
NEUTRAL: dict[str, Any] = {"repetition_penalty": 1, "num_beams": 1}
NEUTRAL |= dict.fromkeys(["no_repeat_ngram_size", "min_length", "min_new_tokens"], 0)
NEUTRAL |= {name: [] for name in ["bad_words_ids", "sequence_bias", "suppress_tokens", "begin_suppress_tokens"]}


def is_chat(prompt: object) -> bool:
    return isinstance(prompt, Sequence) and len(prompt) > 0 and all(isinstance(each, Mapping) for each in prompt)


def _ids(config: dict[str, Any], name: str, default: list[int]) -> list[int]:
    value = config.get(name)
    if value is None:
        return default
    ids = value if isinstance(value, list) else [value]
    if not all(isinstance(each, int) and 0 <= each < 2**31 for each in ids):
        raise ValueError(f"{name} is {value!r:.100}, but must be an id, or a list of ids")
    return ids


class LanguageModel:
    """Refuses what wgflash cannot run, without fetching any weights."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._start_ids: list[int] = []
        self.stop_ids: list[int] = []
        with files.reading("config.json") as config:
            self.config, self.positions, _ = _native.configure("decoder", b"", settings_of(config))
            self._read_ids(config)
        with files.reading("generation_config.json", optional=True) as generation:
            self._read_ids(generation)
        self.tokenizer = Tokenizer(files)
        if unapplied := [name for name in NEUTRAL if (generation or config).get(name) not in (None, NEUTRAL[name])]:
            sentence = f"wgflash does not apply the model's {', '.join(unapplied)}, so transformers may reply otherwise"
            warnings.warn(sentence, stacklevel=3)

    def _read_ids(self, config: dict[str, Any]) -> None:
        self._start_ids = _ids(config, "bos_token_id", self._start_ids)
        self.stop_ids = _ids(config, "eos_token_id", self.stop_ids)

    @functools.cached_property
    def _chat(self) -> Chat:
        return Chat(self._files, self.tokenizer)

    def prompt_ids(self, prompt: Any, chat: bool, system: str | None) -> list[int]:
        if is_chat(prompt) or chat:
            messages = list(prompt) if is_chat(prompt) else [{"role": "user", "content": check_text(prompt, "prompt")}]
            opening = [] if system is None else [{"role": "system", "content": check_text(system, "system")}]
            ids = self._chat.encode(opening + messages)
        elif system is not None:
            raise ValueError("system needs chat=True")
        else:
            [ids] = self.tokenizer.encode([check_text(prompt, "prompt")])
        if not ids and not self._start_ids:
            raise ValueError("the prompt is empty, and the model has no bos_token_id to start from")
        return ids or self._start_ids
