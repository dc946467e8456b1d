"""Rope beyond its built-in cases."""

from case_files import blank, case, normal, rows, stated, write_cases


def test_tables_larger_than_a_binding_are_split(wgflash, tmp_path):
    inputs = {
        "x": normal(2, 4, 3, 40),
        "positions": stated([[0, 999, 63, 64], [-5, 500, 4000, 64]], "int32"),
        "cos": normal(1000, 16),
        "sin": normal(1000, 16),
    }
    cases = [
        case(inputs, {"out": blank(2, 4, 3, 40)}, name, attrs={"rotary_dim": 32}, wgflash={"places": places})
        for name, places in {"apart": {}, "in_place": {"out": {"at": "x"}}}.items()
    ]
    results = rows(wgflash("check", write_cases(tmp_path, "rope", *cases), "--binding-limit", 8196, "--json"))
    assert [row["status"] for row in results] == ["passed"] * 2
