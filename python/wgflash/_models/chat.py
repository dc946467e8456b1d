"""From the messages of a chat to token ids, by the model's own template."""

import json
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from .files import ModelFiles, blaming, member
from .tokenizer import Tokenizer, check_text

Messages = Sequence[Mapping[str, str]]

TOKEN_NAMES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


class Chat:
    def __init__(self, files: ModelFiles, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._blame = tokenizer, f"{files.name}: the chat template"
        with files.reading("tokenizer_config.json", optional=True) as config:
            tokens = {name: config[name] for name in TOKEN_NAMES if config.get(name)}
            source = _template_in(config)
        self._tokens = {name: each.get("content") if isinstance(each, dict) else each for name, each in tokens.items()}
        if path := files.find("chat_template.jinja", optional=True):
            with blaming(path):
                source = path.read_text("utf-8-sig")
        if not source:
            raise ValueError(f"{files.name} has no chat template, in chat_template.jinja or tokenizer_config.json")
        self._source, self._environment = source, _environment()
        self._template: Any = None

    def encode(self, messages: Messages) -> list[int]:
        """A message stays text: a special token that it spells cannot end its turn."""
        texts = [
            check_text(message.get(part), f"the {part} of message {number}")
            for number, message in enumerate(messages)
            for part in ("role", "content")
        ]
        special = self._tokenizer.special
        special_ids = {token["id"] for token in special.values()}
        if all(special_ids.isdisjoint(ids) for ids in self._tokenizer.encode(texts, add_special_tokens=False)):
            return self._tokenizer.encode([self._render(messages)], add_special_tokens=False)[0]

        # The messages' own spellings get a mark, so that the rendered text is cut only at the template's tokens.
        mark = secrets.token_hex(16)
        spelling = "|".join(map(re.escape, sorted(special, key=len, reverse=True)))
        marked = [
            {**message, **{part: re.sub(f"(?={spelling})", mark, message[part]) for part in ("role", "content")}}
            for message in messages
        ]
        pieces = re.split(f"(?<!{mark})({spelling})", self._render(marked))
        tokens = [special[spelt] for spelt in pieces[1::2]]
        edge: dict[str, Any] = {}
        ids = []
        for before, text, after in zip([edge, *tokens], pieces[::2], [*tokens, edge], strict=True):
            text = text.lstrip() if before.get("rstrip") else text
            text = text.rstrip() if after.get("lstrip") else text
            ids += self._tokenizer.encode_plain(text.replace(mark, "")) + ([after["id"]] if after else [])
        return ids

    def _render(self, messages: Messages) -> str:
        from jinja2 import TemplateError

        try:
            self._template = self._template or self._environment.from_string(self._source)
            given = {"messages": messages, "add_generation_prompt": True, "tools": None, "documents": None}
            return str(self._template.render(**given, **self._tokens))
        except (TemplateError, ValueError) as error:
            raise ValueError(f"{self._blame}: {error}") from None


def _template_in(config: dict[str, Any]) -> str:
    """It is a string, or a list of named ones."""
    listed = config.get("chat_template")
    if not isinstance(listed, list):
        return member(config, "chat_template", str, "")
    usual = (each for each in listed if isinstance(each, dict) and each.get("name") == "default")
    return member(next(usual, {}), "template", str, "")


def _environment() -> Any:
    """What transformers gives a template. It is a stranger's code, so it runs in a sandbox."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def refuse(why: str) -> NoReturn:
        raise ValueError(why)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals.update(raise_exception=refuse, strftime_now=time.strftime)
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
    return environment
