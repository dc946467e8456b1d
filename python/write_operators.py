"""write_operators.py EXTENSION HEADERS OUTPUT writes wgflash/_operators.py, as part of the build.

Each operator in the extension's catalogue becomes a typed function. Its docstring is taken from the comments in its
public header, in the folder HEADERS.
"""

import importlib.util
import json
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

OPENING = '''"""Every operator as a function. The build wrote this file from the core's catalogue."""

from typing import Any, Literal, TypeVar, overload

from ._calls import OPERATORS as _OPERATORS

_T = TypeVar("_T")  # a NumPy array, a torch tensor or a wgflash.Tensor
'''
OPTION_TYPES = {"size": "int", "flag": "bool", "float": "float"}
DEFAULTS = 'Sizes that the tensors settle need not be given. After "0:" comes the default of an option.'
RETURNS = "The output, or a named tuple if several are in use. One that is given is written in place."

Entry = dict[str, Any]


def read_catalog(extension: str) -> Any:
    spec = importlib.util.spec_from_file_location("_native", extension)
    assert spec is not None
    return json.loads(importlib.util.module_from_spec(spec).catalog())


# ---- Docstrings


def uncomment(lines: str) -> str:
    return re.sub(r"(?m)^// ?", "", lines).strip()


def remarks(code: str) -> dict[str, str]:
    """For each name that the code declares, the comment on its line, or else the one just above."""
    found = {}
    for above, declared, beside in re.findall(r"(?m)((?:^ +//.*\n)*)^ +(\w[^/\n]*[,;]) *(?:// (.*))?$", code):
        for name in re.findall(r"(\w+)[,;]", declared):
            found[name] = beside or " ".join(above.replace("//", "").split())
    return found


def option_note(option: Entry, remark: str | None) -> str | None:
    """The header names a choice's C enum, where Python takes strings."""
    if option["type"] != "enum" or option["name"].endswith("dtype"):
        return remark
    return re.sub(r"a wgf_\w+", "one of " + ", ".join(map(repr, option["choices"])), remark or "a wgf_choice")


def docstring(op: Entry, headers: list[str]) -> str:
    name = op["name"]
    header = next(text for text in headers if re.search(rf"\bWGF_OP_{name.upper()}\b", text))
    struct = re.search(rf"(?s)typedef struct wgf_{name}_desc {{(.*?)}}", header)
    slots, fields = remarks(header), remarks(struct[1] if struct else header)
    notes = {tensor: slots.get(f"WGF_{name}_{tensor}".upper()) for tensor in op["inputs"] + op["outputs"]}
    notes |= {option["name"]: option_note(option, fields.get(option["name"])) for option in op["options"]}
    lines = [uncomment(header.partition("#ifndef")[0]), "", "Args:"]
    lines += [f"    {argument}: {note}" for argument, note in notes.items() if note]
    lines += ["", DEFAULTS, "", "Returns:", f"    {RETURNS}", ""]
    return textwrap.indent('r"""' + "\n".join(lines) + '"""', "    ")


# ---- Functions


def option_type(option: Entry) -> str:
    if option["type"] != "enum":
        return f"{OPTION_TYPES[option['type']]} | None"
    return "Any" if option["name"].endswith("dtype") else f"Literal{option['choices']} | None"


def signature(op: Entry, result: str, left_out: frozenset[str] = frozenset()) -> str:
    first, *others = op["inputs"]
    keywords = [(name, "Any") for name in op["outputs"]] + [(each["name"], option_type(each)) for each in op["options"]]
    parameters = [f"{first}: {'_T' if result == '_T' else 'Any'}", *(f"{name}: Any = None" for name in others), "*"]
    parameters += [f"{name}: {annotation} = None" for name, annotation in keywords if name not in left_out]
    return f"def {op['name']}(\n" + "".join(f"    {parameter},\n" for parameter in parameters) + f") -> {result}:"


def heading(op: Entry) -> str:
    """Where `out` leads, each other output is in use only if it is given or asked for."""
    first, *others = op["outputs"]
    if not others:
        return signature(op, "_T")
    if first != "out":
        return signature(op, "Any")
    lone = signature(op, "_T", frozenset(others + [f"with_{name}" for name in others]))
    return f"@overload\n{lone} ...\n@overload\n{signature(op, 'Any')} ...\n{signature(op, 'Any')}"


def function(op: Entry, headers: list[str]) -> str:
    tensors = ", ".join(op["inputs"] + op["outputs"])
    options = "".join(f"{option['name']}, " for option in op["options"])
    result = "_T" if len(op["outputs"]) == 1 else "Any"
    body = f"    _result: {result} = _OPERATORS[{op['name']!r}](({tensors}), ({options}))\n    return _result\n"
    return f"{heading(op)}\n{docstring(op, headers)}\n{body}"


def main(extension: str, header_folder: str, output: str) -> None:
    operators = read_catalog(extension)["operators"]
    headers = [path.read_text(encoding="utf-8") for path in sorted(Path(header_folder).glob("*.h"))]
    parts = [OPENING, f"__all__ = {[op['name'] for op in operators]}\n", *(function(op, headers) for op in operators)]
    Path(output).write_text("\n\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
