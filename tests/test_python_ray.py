"""examples/ray_embed.py on two local workers."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from test_python_encoder import assert_close
from tiny_bert import TinyBert

READ = "import json, sys, pyarrow.parquet as p; print(json.dumps(p.read_table(sys.argv[1]).to_pydict()))"


@pytest.fixture
def ray_python(run):
    """A Python whose Ray keeps to loopback, and asks and tells nobody anything."""
    python = Path(os.environ.get("WGFLASH_DEPS", ROOT / ".deps")) / "ray/bin/python"
    if not python.exists():
        pytest.skip("Ray is not installed: `make test-all` does that")
    with tempfile.TemporaryDirectory() as home:  # pytest's folders are too deep for the paths of sockets
        # Without this file Ray asks the clouds' metadata services where it runs, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ADDRESS": "local",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # on any system: use loopback alone
            "RAY_USAGE_STATS_ENABLED": 0,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"),  # for Mesa's shaders
        }
        yield lambda *args: run(python, *args, env=environment)


@pytest.mark.full
def test_two_workers_embed_every_line(ray_python, tmp_path):
    model = TinyBert(tmp_path / "model")
    texts = [f"the {first}{second} cat" for first in "abcdefgh" for second in "abcdefgh"]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    arguments = model.folder, tmp_path / "texts.txt", tmp_path / "out", "--workers=2", "--batch-size=8"
    ray_python(ROOT / "examples/ray_embed.py", *arguments)
    columns = json.loads(ray_python("-c", READ, tmp_path / "out").stdout)
    assert sorted(columns["text"]) == texts
    assert_close(np.float32(columns["embedding"]), model.embed(columns["text"]))
