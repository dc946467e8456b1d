"""A wrong case file is refused before a device is opened, by its name, the place and the cause."""

import pytest
from case_files import PACKED_MHA, blank, case, copy_case, normal, refusal, stated, write_cases

I32 = "int32"


@pytest.fixture
def refused(wgflash, tmp_path):
    def refused(op, one):
        path = write_cases(tmp_path, op, one)
        sentence = refusal(wgflash("check", path, check=False))
        assert sentence.startswith(f'{path}: case "c": ')
        return sentence

    return refused


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("", "not valid JSON at line 1"),
        ('{"cases": [\n{"name": }]}', "not valid JSON at line 2, column 10"),
        ("[]", "cases is missing, but must be a list of at least one case"),
        ('{"cases": []}', "cases is [], but must be a list of at least one case"),
        ('{"cases": [7]}', "cases[0] is 7, but must be an object"),
        ('{"cases": [{}]}', "cases[0].name is missing, but must be a string"),
        ('{"cases": [{"name": "c"}]}', 'case "c": inputs is missing'),
        ('{"cases": [{"name": "c", "inputs": {}}]}', "neither the file, a manifest nor its folder names an operator"),
    ],
)
def test_malformed_files(wgflash, tmp_path, text, sentence):
    path = tmp_path / "test.json"
    path.write_text(text)
    assert refusal(wgflash("check", path, check=False)).startswith(f"{path}: {sentence}")


@pytest.mark.parametrize(
    ("x", "sentence"),
    [
        ({"shape": [2]}, "inputs.x.dtype is missing"),
        (normal(2, -3), "inputs.x.shape[1] is -3, but must be a whole number"),
        (normal(2.5), "inputs.x.shape[0] is 2.5"),
        (normal(*[1] * 9), "a list of at most 8 sizes"),
        (blank(2), "inputs.x.data is missing"),
        ({**blank(2), "dist": "poisson"}, 'inputs.x.dist is "poisson", but must be one of'),
        ({**stated([1, 2]), "shape": [3]}, "a flat list of 3 values for the shape [3], not of 2"),
        (stated([1, "two"]), 'inputs.x.data.values[1] is "two", but must be a number'),
        (stated([1, 2**31], I32), "inputs.x.data.values[1] is 2147483648"),
        ({**blank(2), "data": {"kind": "cycle", "values": []}}, "at least one value"),
        ({**blank(2), "data": {"kind": "cycle", "values": {"$ref": "#/fixtureArrays/no"}}}, "values.$ref is"),
        ({**blank(2), "data": {"kind": "linspace", "start": 0}}, "inputs.x.data.end is missing"),
        ({**blank(2), "dist": "randint", "min": 3, "max": 2}, "inputs.x.max is 2, but must be at least min"),
        (normal(2**31), "no size may pass 2147418112"),
        (normal(10**6, 10**6), "but a case may take only 4 GiB"),
        (normal(*[2**30] * 8), "copy: rows is"),
    ],
)
def test_wrong_tensors(refused, x, sentence):
    assert sentence in refused("copy", case({"x": x}))


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({"tolerance": -1}, "tolerance is -1, but must be finite, and not negative"),
        ({"attrs": {"axis": 1}}, 'copy: there is no option "axis"; there are dtype, rows, columns'),
        ({"attrs": {"rows": 3}}, "copy: rows is 3, but the tensors make it 2"),
        ({"attrs": {"dtype": "f16"}}, "copy: dtype is f16, but the tensors make it f32"),
        ({"attrs": {"rows": {}}}, "attrs.rows is {}"),
        ({"attrs": {"x_strides": [8]}}, 'copy: x_strides is "8", but must be a list of 2 whole numbers'),
        ({"attrs": {"x_strides": [4, 1]}}, "the strides of x may give two of its values one address"),
        ({"requires": {"limits": {"maxBufferSize": "big"}}}, 'requires.limits.maxBufferSize is "big"'),
        ({"bench": {"metrics": [{"type": "bandwidth", "value": "args.n * 2"}]}}, "bench.metrics[0].value is"),
        ({"wgflash": {"repeat": 2}}, "wgflash.repeat is 2, but must be left out"),
        ({"wgflash": {"op": "cpy"}}, 'there is no operator "cpy"'),
        ({"wgflash": {"places": {"x": 2}}}, "wgflash.places.x is 2, but must be a multiple of the element's 4 bytes"),
        ({"wgflash": {"places": {"y": 4}}}, "unless it is listed in inputs or outputs"),
        ({"wgflash": {"places": {"x": {"at": "x"}}}}, "an input that has a place of its own"),
    ],
)
def test_wrong_keys(refused, keys, sentence):
    assert sentence in refused("copy", copy_case(**keys))


QKV = {name: normal(1, 4, 2, 8) for name in "qkv"}
AB = {"a": normal(2, 3), "b": normal(3, 4)}


@pytest.mark.parametrize(
    ("op", "one", "sentence"),
    [
        ("copy", case({}), "the input x is missing"),
        ("copy", case({"y": normal(2)}), 'there is no input "y"; there are x'),
        ("copy", case({"x": normal(2), "X": normal(2)}), "x is given twice"),
        ("copy", case({"x": normal(2)}, {"out": blank(1, 2)}), "out has shape [1, 2], but must be [2]"),
        ("matmul", case({"a": normal(2, 3)}), "the input b is missing"),
        ("matmul", case({**AB, "b": normal(5, 4)}), "b has shape [5, 4], but must be [3, 4]"),
        ("matmul", case({"a": normal(2, 2, 3), "b": normal(3, 3, 4)}), "[2, 2, 3] and [3, 3, 4] do not broadcast"),
        ("matmul", case({**AB, "b": normal(3, 4, dtype="float16")}), "b is f16, but must be f32"),
        ("matmul", case({**AB, "bias": normal(3)}), "bias has shape [3], but must be [4]"),
        ("matmul", case(AB, attrs={"with_bias": True}), "the input bias is missing"),
        ("matmul", case(AB, attrs={"activation": "tanh"}), 'activation is "tanh", but must be one of none, relu, gelu'),
        ("attention", case({**QKV, "k": normal(1, 4, 2, 9)}), "k has shape [1, 4, 2, 9], but must be of q's head size"),
        ("attention", case({**QKV, "bias": normal(3, 4, 4)}), "must be [1, 2, 4, 4], or 1 on any of those axes"),
        ("attention", case({**QKV, "seq_starts": stated([0, 4], I32)}), "must be [tokens, heads, channels]"),
        (
            "attention",
            case({"q": normal(4, 3, 1, 8), "seq_starts": stated([0, 1, 4], I32), "bias": normal(3, 2)}),
            "seq_starts gives sequence 1 a length of 3, but bias covers only 2",
        ),
        ("attention", case({"q": normal(1, 4, 3, 3, 8)}), "layout must say packed_qkv or packed_heads"),
        ("attention", case({"q": normal(1, 4, 7, 8)}, attrs={"layout": "packed_qkv"}), "heads + 2 * kv_heads"),
        ("attention", case({name: normal(1, 4, 2, 257) for name in "qkv"}), "head_dim is 257"),
        ("attention", case(QKV, attrs={"scale": "NaN"}), "must be a finite number"),
        ("layer_norm", case({"x": normal(2, 8), "gain": normal(2)}), "gain has shape [2], but must be [8]"),
        ("gather", case({"table": normal(2, 8), "ids": normal(2)}), "ids is f32, but must be i32"),
        ("pool", case({"x": normal(2, 8), "seq_starts": stated([0], I32)}), "with at least one sequence"),
    ],
)
def test_tensors_that_do_not_fit_the_operator(refused, op, one, sentence):
    assert sentence in refused(op, one)


STARTS = "cumulative_sequence_length"
PACKED = {"query": normal(3, 2, 3, 4), "key": None, "value": None}


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({"num_heads": None}, "the option num_heads is missing"),
        ({"num_heads": 0}, 'num_heads is "0"'),
        ({"num_heads": 3}, "query has width 8, which is not a positive multiple of num_heads, 3"),
        ({"query": normal(3, 2, 4)}, "query has shape [3, 2, 4]"),
        ({"key": None}, "the input key is missing"),
        ({"value": None}, "the input value is missing"),
        ({**PACKED, "value": normal(3, 8)}, "value is given, but a query of rank 4 already holds"),
        ({**PACKED, "query": normal(3, 3, 2, 4)}, "query has shape [3, 3, 2, 4], but must be [3, 2, 3, 4]"),
        ({"key": normal(3, 6)}, "key has shape [3, 6], but must be [3, 8]"),
        ({"value": normal(3, 2, 4)}, "value has shape [3, 2, 4]"),
        ({"value": normal(4, 8)}, "value has shape [4, 8], but must be [3, 8]"),
        ({"value": normal(3, 7)}, "value has width 7"),
        ({"bias": normal(3, 8)}, "bias has shape [3, 8], but must be [24]"),
        ({"bias": normal(16)}, "bias has shape [16], but must be [24]"),
        ({"token_offset": None}, "the input token_offset is missing"),
        ({"token_offset": stated([0, 1, 2], I32)}, "token_offset has shape [3]"),
        ({STARTS: None}, f"the input {STARTS} is missing"),
        ({STARTS: stated([0, 3], I32)}, f"{STARTS} has shape [2], but must be [3]"),
        ({STARTS: stated([1, 2, 3], I32)}, f"{STARTS} starts at 1, not 0"),
        ({STARTS: stated([0, 2, 1], I32)}, f"{STARTS} falls from 2 to 1 at index 2"),
        ({STARTS: stated([0, 1, 2], I32)}, f"{STARTS} ends at 2, but there are 3 tokens"),
        ({STARTS: stated([0, 3, 3], I32)}, "gives sequence 0 a length of 3, but token_offset pads to only 2"),
        ({"attention_bias": normal(2, 2, 2)}, "attention_bias has shape [2, 2, 2]"),
        ({"attention_bias": normal(2, 2, 1, 2)}, "attention_bias has shape [2, 2, 1, 2]"),
        ({"attention_bias": normal(3, 1, 2, 2)}, "attention_bias has shape [3, 1, 2, 2]"),
    ],
)
def test_packed_multi_head_attention_rejects(refused, changes, sentence):
    right = {
        **{name: normal(3, 8) for name in ("query", "key", "value")},
        "token_offset": stated([[0, 1], [2, 3]], I32),
        STARTS: stated([0, 2, 3], I32),
        "num_heads": 2,
    }
    inputs = {name: value for name, value in {**right, **changes}.items() if value is not None}
    attrs = {"num_heads": inputs.pop("num_heads")} if "num_heads" in inputs else {}
    assert sentence in refused(PACKED_MHA, case(inputs, attrs=attrs))
