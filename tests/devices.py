"""Devices that are only described, and the rules that a plan for one must keep."""

import functools
import itertools
import re
from pathlib import Path

F32, F16, BF16 = 1, 2, 3
HAS_F16, HAS_SUBGROUPS = 1, 2
FEATURES = ["f16", "subgroups", "matrix", "immediates", "timestamps"]
KINDS = ["discrete", "integrated", "unknown", "software"]
DTYPES = {"f32": F32, "f16": F16}
TUNING = Path(__file__).resolve().parent.parent / "tuning"


def read_profile(path, defaults):
    """The capabilities in a file of tuning/, as the driver `plan` takes them."""
    device = {**defaults, "fragments": []}
    for keyword, *words in filter(None, (line.split("#")[0].split() for line in path.read_text().splitlines())):
        if keyword == "kind":
            device["kind"] = KINDS.index(words[0])
        elif keyword == "features":
            device["features"] = sum(1 << FEATURES.index(word) for word in words)
        elif keyword == "fragment":
            sides = dict(zip("mnk", map(int, words[2:]), strict=True))
            device["fragments"].append({"input": DTYPES[words[0]], "result": DTYPES[words[1]], **sides})
        elif keyword not in ("wgflash", "device", "match", "row"):
            device[keyword] = int(words[0])
    return device


MINIMUM = read_profile(TUNING / "minimum.txt", {"features": 0, "min_subgroup_size": 4, "max_subgroup_size": 128})
PROFILES = {path.stem: read_profile(path, MINIMUM) for path in sorted(TUNING.glob("*.txt"))}


@functools.cache
def workgroup_bytes(wgsl):
    """Adds up the shader's own declarations, so that a variant's estimate is not taken on trust."""
    constants = {}

    def evaluate(expression):
        return eval(re.sub(r"(?<=\d)u\b", "", expression).replace("/", "//"), constants)

    def size(name):
        if alias := re.search(rf"alias {re.escape(name)} = (.*);", wgsl):
            return size(alias[1])
        if struct := re.search(rf"struct {re.escape(name)} {{([^}}]*)}}", wgsl):
            return 16 * struct[1].count(":")  # at most, for scalars and vectors
        if array := re.fullmatch(r"array<(.*), ([^,<>]*)>", name):
            return size(array[1]) * evaluate(array[2])
        if matrix := re.fullmatch(r"mat(\d)x4f", name):
            return 16 * int(matrix[1])
        return (
            16
            if name.startswith(("vec3", "vec4"))
            else {"f32": 4, "u32": 4, "atomic<u32>": 4, "vec2f": 8, "vec2u": 8}[name]
        )

    for name, value in re.findall(r"^const (\w+) = ([^;.]*u|[^;.]*[A-Z]\)?);", wgsl, re.MULTILINE):
        constants[name] = evaluate(value)
    return sum(-(-size(name) // 16) * 16 for name in re.findall(r"var<workgroup> \w+: ([^;]*);", wgsl))


def assert_legal(dispatch, device):
    wgsl, bindings = dispatch["wgsl"], dispatch["bindings"]
    assert workgroup_bytes(wgsl) <= device["max_workgroup_bytes"]
    assert int(re.search(r"@workgroup_size\((\d+)\)", wgsl)[1]) <= device["max_workgroup_size"]
    assert min(dispatch["grid"]) >= 1 and max(dispatch["grid"]) <= device["max_workgroups_per_axis"]
    assert len(bindings) <= device["max_storage_buffers"]
    for binding in bindings:
        assert binding["offset"] % device["storage_alignment"] == 0
        assert binding["bytes"] % 4 == 0 and 0 < binding["bytes"] <= device["max_binding_bytes"]
    for a, b in itertools.combinations(bindings, 2):
        if a["buffer"] == b["buffer"]:
            assert a["writable"] == b["writable"]
            apart = a["offset"] + a["bytes"] <= b["offset"] or b["offset"] + b["bytes"] <= a["offset"]
            assert apart or not a["writable"]
    features = device.get("features", 0)
    assert features & HAS_F16 or "enable f16" not in wgsl
    assert features & HAS_SUBGROUPS or not re.search(r"subgroup[A-Z]|builtin\(subgroup", wgsl)
    assert not (device.get("implicit_subgroups") and "enable subgroups" in wgsl)
    for distance in re.findall(r"subgroupShuffleXor\(.*?, (\d+)u\)", wgsl):
        assert int(distance) < device["min_subgroup_size"]
