"""The Python package's results and gradients against PyTorch's, and in transformers' models."""

from pathlib import Path

import pytest

COMPARISONS = "sdpa dropout modes flash cache products rows elements refusals llama bert gemma extras"


@pytest.mark.full
@pytest.mark.parametrize("name", COMPARISONS.split())
def test_agrees(torch_python, name):
    assert torch_python(Path(__file__).parent / "oracles/python_torch.py", name).stdout == "agrees\n"
