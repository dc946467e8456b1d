"""The references of gradients, against finite differences. differences.py says how to add one."""

from dataclasses import replace

import pytest
from differences import References, check_gradient
from random_cases import families

GRADIENTS = [row for family in families() for row in getattr(family, "GRADIENTS", [])]


@pytest.fixture
def reference(driver, tmp_path):
    return References(driver, tmp_path)


@pytest.mark.parametrize("row", GRADIENTS, ids=lambda row: f"{row.op} {row.name}".strip())
def test_against_differences(reference, row):
    check_gradient(row, reference)


def test_a_gradient_wrong_in_its_sixth_digit_fails(reference):
    row = next(row for row in GRADIENTS if row.op == "rope")

    def slightly_wrong(*args):
        return {name: values * (1 + 1e-6) for name, values in row.backward(*args).items()}

    with pytest.raises(AssertionError, match="d_x"):
        check_gradient(replace(row, backward=slightly_wrong), reference)
