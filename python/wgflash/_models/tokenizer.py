"""One face for the `tokenizers` library, whose interface changed in its version 1.0."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

from .files import ModelFiles


def check_text(text: object, name: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} is {type(text).__name__}, but must be str")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} is not valid Unicode: it has a lone surrogate at {error.start}") from None
    return str(text)


class Tokenizer:
    """The file's own padding and truncation are ignored."""

    def __init__(self, files: ModelFiles, within: str = "", *, lowercase: bool = False, limit: int = 0) -> None:
        with files.reading(within + "tokenizer.json") as stages:
            cut = {"direction": "Right", "max_length": limit, "strategy": "LongestFirst", "stride": 0}
            stages |= {"padding": None, "truncation": cut if limit else None}
            if lowercase:
                steps = [{"type": "Lowercase"}, stages.get("normalizer")]
                stages["normalizer"] = {"type": "Sequence", "normalizers": [step for step in steps if step]}
            self._source = json.dumps(stages)
            self._library = self._load()
        self._is_compiled = hasattr(self._library, "decode_stream")
        self.special = {token["content"]: token for token in stages.get("added_tokens") or [] if token["special"]}

    def _load(self) -> Any:
        import tokenizers

        try:
            loaded: Any = tokenizers.Tokenizer.from_str(self._source)
            return loaded.compile() if hasattr(loaded, "compile") else loaded
        except Exception as error:  # it raises nothing narrower
            raise ValueError(str(error)) from None

    def encode(self, texts: Sequence[str], *, add_special_tokens: bool = True) -> list[list[int]]:
        return [_ids(each) for each in self._library.encode_batch(texts, add_special_tokens=add_special_tokens)]

    def encode_plain(self, text: str) -> list[int]:
        """Adds no special token, and takes any that the text spells as ordinary characters."""
        if self._is_compiled:
            return _ids(self._library.encode(text, add_special_tokens=False, encode_special_tokens=True))
        return _ids(self._plain.encode(text, add_special_tokens=False))

    @functools.cached_property
    def _plain(self) -> Any:
        # Before 1.0 this is a setting of the whole tokenizer, which other threads may be using.
        plain = self._load()
        plain.encode_special_tokens = True
        return plain

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._library.decode(ids, skip_special_tokens=True))

    def stream(self) -> Callable[[int], str | None]:
        """A function from each id in turn to the whole characters that it completes."""
        from tokenizers import decoders

        stream: Any = decoders.DecodeStream
        if self._is_compiled:
            return functools.partial(stream(self._library, skip_special_tokens=True).step)
        return functools.partial(stream(skip_special_tokens=True).step, self._library)


def _ids(encoding: Any) -> list[int]:
    ids = encoding.ids
    return ids if isinstance(ids, list) else list(ids.tolist())
