"""Each layer includes only the layers below it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# "public" is include/wgflash, less models.h and trainer.h. Operators and the driver know nothing of each other:
# so planning needs no GPU. Nothing above the runtime reaches into it or the driver.
KERNEL = {"public", "base", "template", "kernel"}
LAB = KERNEL | {"ops", "planner", "models.h", "models", "formats", "lab", "jansson.h"}
MAY_INCLUDE = {
    "public": {"public"},
    "models.h": {"public", "models.h"},
    "base": {"public", "base"},
    "template": {"public", "base", "template"},
    "kernel": KERNEL,
    "ops": KERNEL | {"ops"},
    "driver": KERNEL | {"driver", "webgpu.h"},
    "planner": KERNEL | {"ops", "planner"},
    "runtime": KERNEL | {"ops", "driver", "planner", "runtime"},
    "models": {"public", "models.h", "base", "models"},
    "formats": {"public", "models.h", "base", "template", "formats", "jansson.h", "utf8proc.h", "pcre2.h", "curl.h"},
    "lab": LAB,
    "bridge": KERNEL | {"ops", "lab", "bridge"},
    "cli": LAB | {"cli"},
}
THIRD_PARTY = {"webgpu.h", "jansson.h", "utf8proc.h", "pcre2.h", "curl.h"}


def layer_of(path):
    top, folder = path.relative_to(ROOT).parts[:2]
    if top == "include":
        return "models.h" if path.name in ("models.h", "trainer.h") else "public"
    if folder == "ops" and path.name in ("reference.c", "shapes.c"):
        return "lab"
    return folder if top == "src" else top


def included_layer(source, name):
    """The layer that `#include name` reaches from `source`, found as the compiler finds it; None for the C library."""
    for folder in (source.parent, ROOT / "src", ROOT / "include"):
        if (folder / name).is_file():
            return layer_of((folder / name).resolve())
    return Path(name).name if Path(name).name in THIRD_PARTY else None


def violations(source, text):
    layer = layer_of(source)
    return [
        f"{source.relative_to(ROOT)} includes {name}"
        for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', text, re.MULTILINE)
        if included_layer(source, name) not in MAY_INCLUDE[layer] | {None}
    ]


def test_no_file_includes_a_layer_above_or_beside_its_own():
    sources = [path for top in ("include", "src", "cli") for path in (ROOT / top).rglob("*.[ch]")]
    assert {layer_of(source) for source in sources} == set(MAY_INCLUDE)
    assert [line for source in sources for line in violations(source, source.read_text())] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("src/base/new.c", '"kernel/op.h"'),
        ("src/base/new.c", '"../kernel/op.h"'),
        ("src/driver/new.c", '"ops/registry.h"'),
        ("src/runtime/new.c", "<webgpu/webgpu.h>"),
        ("src/models/new.c", "<jansson.h>"),
    ],
)
def test_a_forbidden_include_is_noticed(source, header):
    assert len(violations(ROOT / source, f"#include <stdio.h>\n#include {header}\n")) == 1
