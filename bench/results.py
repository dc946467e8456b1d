"""The results file. By part, it has {"setup": what machine.describe gives, "cases": figures by name}."""

import json
from pathlib import Path
from typing import Any

Case = dict[str, Any]

# What readers see of the four that are measured. The keys are names of parts.
LABELS = {
    "native": "wgflash",
    "browser": "wgflash, as in a browser",
    "cuda": "CUDA",
    "onnxruntime": "ONNX Runtime WebGPU",
}


class Results:
    def __init__(self, path: Path | None) -> None:
        """Starts empty if there is no such file."""
        self.path = path
        self.parts: dict[str, Any] = {}
        if not path or not path.exists() or not path.stat().st_size:
            return
        try:
            self.parts = json.loads(path.read_bytes())
            is_ours = all(isinstance(part[key], dict) for part in self.parts.values() for key in ("setup", "cases"))
        except (ValueError, AttributeError, TypeError, KeyError):
            is_ours = False
        if not is_ours:
            raise ValueError(f"{path} is not a results file")

    def save(self) -> None:
        if self.path:
            draft = self.path.with_name(f"{self.path.name}.part")
            draft.write_text(json.dumps(self.parts, indent=1) + "\n")
            draft.replace(self.path)

    def cases(self, part: str) -> dict[str, Case]:
        return dict(self.parts.get(part, {}).get("cases", {}))

    def setup(self, part: str) -> dict[str, Any]:
        return dict(self.parts.get(part, {}).get("setup", {}))

    def figure(self, part: str, case: str, key: str = "us") -> float | None:
        value: float | None = self.cases(part).get(case, {}).get(key)
        return value if value and value > 0 else None

    def ratio(self, part: str, case: str, peer: str, peer_case: str | None = None) -> float | None:
        """How many times as fast as the peer."""
        ours, theirs = self.figure(part, case), self.figure(peer, peer_case or case)
        return theirs / ours if ours and theirs else None
