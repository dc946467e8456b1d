"""A model's files, in a folder or on the Hugging Face hub."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from .._native import Setting, Weight

Member = TypeVar("Member")

LIBRARIES = ("huggingface_hub", "jinja2", "safetensors", "tokenizers")
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
KINDS = {str: "a string", int: "a whole number", bool: "true or false", dict: "an object", list: "a list"}


def member(parent: dict[str, Any], name: str, kind: type[Member], default: Member) -> Member:
    """A member of a JSON object, where null counts as absent."""
    value = parent.get(name)
    if value is None:
        return default
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, kind):
        raise ValueError(f"{name} is {json.dumps(value)[:100]}, but must be {KINDS[kind]}")
    return value


def settings_of(config: dict[str, Any], prefix: str = "") -> list[Setting]:
    """A config's members, as wgflash/models.h takes them."""
    settings: list[Setting] = []
    for name, value in config.items():
        if isinstance(value, int | float):
            settings.append((prefix + name, None, value))
        elif isinstance(value, str):
            settings.append((prefix + name, value, 0))
        elif value is not None:
            settings.append((prefix + name, json.dumps(value, separators=(",", ":")), 0))
        if isinstance(value, dict) and not prefix:
            settings += settings_of(value, f"{name}.")
    return settings


@contextlib.contextmanager
def blaming(source: object) -> Iterator[None]:
    """Opens the sentence of a refusal with where it arose."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    except NotImplementedError as error:
        raise NotImplementedError(f"{source}: {error}") from None


class ModelFiles:
    def __init__(self, model: str | os.PathLike[str], revision: str | None) -> None:
        if missing := [name for name in LIBRARIES if not importlib.util.find_spec(name)]:
            raise ImportError(f'wgflash\'s models need {", ".join(missing)}: pip install "wgflash[models]"')
        self.name, self._revision = os.fspath(model), revision
        self._is_folder = os.path.isdir(self.name)
        if os.path.isfile(self.name):
            raise ValueError(f"{self.name} is a file; a model is a folder or a Hugging Face name")
        if self._is_folder and revision is not None:
            raise ValueError(f"{self.name} is a folder, which has no revisions")
        if not self._is_folder and not (isinstance(model, str) and _is_hub_name(model)):
            raise ValueError(f'"{self.name}" is neither a folder nor a Hugging Face name of the form OWNER/NAME')

    def find(self, file: str, *, optional: bool = False, fetch: bool = True) -> Path | None:
        """None if the model has no such file. An optional one counts as absent if the hub cannot be asked."""
        inner = PurePosixPath(file)
        if inner.is_absolute() or ".." in inner.parts or "\\" in file:
            raise ValueError(f'{self.name} names the file "{file[:200]}", which is not a plain path within its folder')
        path = Path(self.name, inner) if self._is_folder else self._find_on_hub(inner, optional, fetch)
        return path if path and path.is_file() else None

    def _find_on_hub(self, file: PurePosixPath, optional: bool, fetch: bool) -> Path | None:
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        # What the cache holds is used without asking the hub, as on the command line.
        found = try_to_load_from_cache(self.name, str(file), revision=self._revision)
        try:
            if found is None and fetch:
                found = hf_hub_download(self.name, str(file), revision=self._revision)
        except errors.LocalEntryNotFoundError:
            if not optional:
                raise
            warnings.warn(f"{self.name}: the hub cannot be asked for {file}, so it counts as absent", stacklevel=2)
        except errors.EntryNotFoundError:
            return None
        except errors.GatedRepoError:
            raise
        except errors.RepositoryNotFoundError as error:
            sentence = f"{self.name} is not a folder, and the hub has no such model; a private one needs HF_TOKEN"
            raise ValueError(sentence) from error
        if not isinstance(found, str):
            return None
        # The snapshot's folder is named for its commit, from which all later files must come too.
        self._revision = Path(found).parents[len(file.parts) - 1].name
        return Path(found)

    def require(self, file: str) -> Path:
        if path := self.find(file):
            return path
        raise ValueError(f"{self.name} has no {file}")

    @contextlib.contextmanager
    def reading(self, file: str, kind: type[Any] = dict, *, optional: bool = False) -> Iterator[Any]:
        """Gives a file's JSON, which is empty if an optional one is absent, and blames the file for a refusal."""
        path = self.find(file, optional=True) if optional else self.require(file)
        with blaming(path):
            value = json.loads(path.read_bytes()) if path else kind()
            yield member({"the whole": value}, "the whole", kind, kind())

    def weights(self, within: str = "") -> list[Weight]:
        # Either form in the cache wins over asking the hub for the other.
        for fetch in (False, True):
            if path := self.find(within + WEIGHTS, fetch=fetch):
                return _read_weights(path)
            if self.find(within + INDEX, fetch=fetch):
                with self.reading(within + INDEX) as index:
                    places = member(index, "weight_map", dict, {})
                    shards = sorted({member(places, name, str, "") for name in places})
                return [weight for shard in shards for weight in _read_weights(self.require(within + shard))]
        raise NotImplementedError(
            f"{self.name} has no {WEIGHTS}, and wgflash reads no other weights, such as pytorch_model.bin or ONNX; "
            "save the model again with transformers"
        )


def _is_hub_name(name: str) -> bool:
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return True


def _read_weights(path: Path) -> list[Weight]:
    from safetensors import SafetensorError, safe_open

    def read(file: Any, name: str) -> Weight:
        stored = file.get_slice(name)
        dtype = stored.get_dtype()
        if dtype == "BF16":
            importlib.import_module("ml_dtypes")  # which teaches NumPy the type
        # A model uses no other type: it ignores such a tensor, or refuses it by name.
        values = file.get_tensor(name) if dtype in ("F32", "F16", "BF16") else np.empty(0)
        return name, dtype, np.array(stored.get_shape(), np.uint64), values.reshape(-1).view(np.uint8)

    try:
        with safe_open(path, "numpy") as file:
            return [read(file, name) for name in file.keys()]  # noqa: SIM118  # It is no dict.
    except SafetensorError as error:
        raise ValueError(f"{path}: {error}") from None
