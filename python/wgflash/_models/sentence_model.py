"""A sentence-transformers model, or a plain BERT: all that its folder says, apart from the weights."""

from typing import Any

from .. import _native
from .files import ModelFiles, member, settings_of
from .tokenizer import Tokenizer

MODULES = ("Transformer", "Pooling", "Normalize")


def _module_folders(modules: list[Any]) -> list[str]:
    """Each is empty, or ends in a slash."""
    folders = []
    for index, module in enumerate(modules):
        kind = member(module, "type", str, "") if isinstance(module, dict) else ""
        if not kind.startswith("sentence_transformers.") or (kind.rpartition(".")[2],) != MODULES[index : index + 1]:
            raise NotImplementedError(
                f'module {index} is "{kind[:200]}"; '
                "wgflash runs a Transformer, a Pooling and a Normalize, in that order"
            )
        path = member(module, "path", str, "")
        folders.append(f"{path}/" if path else "")
    if len(folders) < 2:
        raise NotImplementedError("there is no Pooling module")
    return folders


def _length_limit(config: dict[str, Any], name: str) -> int | None:
    if config.get(name) is None:
        return None
    limit = member(config, name, int, 0)
    if limit < 1:
        raise ValueError(f"{name} is {limit}, but must be at least 1")
    return limit if limit < 2**31 else None  # transformers writes 10^30 for no limit


class SentenceModel:
    """Refuses what wgflash cannot run, without fetching any weights."""

    def __init__(self, files: ModelFiles) -> None:
        # Without modules a model is mean-pooled and not normalized, as sentence-transformers has it.
        folders = []
        if files.find("modules.json", optional=True):
            with files.reading("modules.json", list) as modules:
                folders = _module_folders(modules)
        self.transformer = folders[0] if folders else ""
        self.normalizes = len(folders) == len(MODULES)
        self.prompts: dict[str, str] = {}
        self.default_prompt = ""
        self.pools_prompt = True
        with files.reading(self.transformer + "config.json") as config:
            self.config, positions, self.width = _native.configure("encoder", b"", settings_of(config))

        limit, lowercase = None, False
        if folders:
            with files.reading(folders[1] + "config.json") as pooling:
                self.config = _native.configure("pooling", self.config, settings_of(pooling))[0]
                self.pools_prompt = member(pooling, "include_prompt", bool, True)
            with files.reading(self.transformer + "sentence_bert_config.json", optional=True) as config:
                limit, lowercase = _length_limit(config, "max_seq_length"), member(config, "do_lower_case", bool, False)
            with files.reading("config_sentence_transformers.json", optional=True) as config:
                self._read_prompts(config)
        if limit is None:
            with files.reading(self.transformer + "tokenizer_config.json", optional=True) as config:
                limit = _length_limit(config, "model_max_length")
        self.max_length = min(limit or positions, positions)
        self.tokenizer = Tokenizer(files, self.transformer, lowercase=lowercase, limit=self.max_length)
        if len(self.tokenizer.encode([""])[0]) >= self.max_length:
            raise ValueError(f"{files.name}: max_seq_length is {self.max_length}, which the special tokens alone fill")

    def _read_prompts(self, config: dict[str, Any]) -> None:
        prompts = member(config, "prompts", dict, {})
        self.prompts = {name: member(prompts, name, str, "") for name in prompts}
        usual = member(config, "default_prompt_name", str, "")
        if config.get("default_prompt_name") is not None and usual not in prompts:
            raise ValueError(f'default_prompt_name is "{usual[:100]}", which is not in prompts')
        if not self.pools_prompt and any(self.prompts.values()):
            raise NotImplementedError("there are prompts, and include_prompt is false; wgflash pools over all tokens")
        self.default_prompt = self.prompts.get(usual, "")
