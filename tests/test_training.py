"""What the built-in cases of the training operators cannot show: many steps, published values, plans and refusals."""

import numpy as np
import pytest
import test_kernels
from case_files import blank, case, normal, refusal, stated, write_cases
from family_training import ACTIVATIONS, GPT2_PARAMETERS, STATE, state_words
from safetensors.numpy import load_file, save_file
from test_kernels import only_if
from test_planner import DEVICES, F16, F32, MINIMUM, assert_legal, matmul

check = test_kernels.check  # a fixture
LARGE_GPU = DEVICES["nvidia-hopper"]


@pytest.fixture
def run_op(wgflash, tmp_path):
    def run_op(op, tensors, **attrs):
        source, result = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
        save_file(tensors, source)
        wgflash("run", op, "--input", source, "--output", result, *(f"{k}={v}" for k, v in attrs.items()))
        return load_file(result)

    return run_op


def test_dropout_draws_the_bytes_of_composable_kernel(run_op):
    def draw(seed):
        tensors = {"x": np.ones((46, 71), np.float32), "random": np.int32([seed, 0, 0, 0])}
        return run_op("dropout", tensors, probability=0.2, with_bytes=1)

    first_call = draw(0)["bytes"][np.r_[0:8, 16:24], 0]
    assert first_call.view("<u4").tolist() == [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48]
    found = draw(1)
    assert found["bytes"][[0, 1, 0, 8, 16, 45], [0, 0, 1, 0, 0, 70]].tolist() == [123, 181, 195, 26, 242, 201]
    assert (found["bytes"] == 204).any()
    np.testing.assert_array_equal(found["out"], 1.25 * (found["bytes"] <= 204))


@pytest.mark.heavy
def test_steps_of_adamw_follow_numpy_through_an_overflow(run_op):
    """The gradients are measured as two tensors. The third step overflows; the first and last are clipped."""
    rng = np.random.default_rng(0)
    w, m, v, taken = rng.normal(size=64), 0, 0, 0
    held = {"weights": w.astype(np.float32), "m": np.zeros(64, np.float32), "v": np.zeros(64, np.float32)}
    state, scales = state_words(loss_scale=128), []
    for step, deviation in enumerate([1, 0.01, 1, 0.01, 1]):
        g = rng.normal(0, deviation, 64)
        scaled = (g * state.view(STATE)["loss_scale"]).astype(np.float32)
        if step == 2:
            scaled[50] = np.inf
        else:
            taken += 1
            g /= max(np.linalg.norm(g), 1)
            m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
            w = w - 0.1 * (m / (1 - 0.9**taken) / (np.sqrt(v / (1 - 0.99**taken)) + 1e-8) + 0.5 * w * (np.r_[:64] < 40))
        squares = np.stack([run_op("adamw_measure", {"gradients": part})["squares"] for part in np.split(scaled, 2)])
        state = run_op("adamw_decide", {"squares": squares, "state": state}, max_norm=1, growth_interval=2)["new_state"]
        tensors = {**held, "gradients": scaled, "state": state, "learning_rate": np.float32([0.1])}
        found = run_op("adamw", tensors, beta2=0.99, weight_decay=0.5, undecayed=24)
        held = {name: found[f"new_{name}"] for name in held}
        np.testing.assert_allclose(held["weights"], w, atol=2e-6, rtol=0)
        scales.append(state.view(STATE)["loss_scale"][0])
    assert scales == [128, 256, 128, 128, 256]
    assert state.view(STATE)[["steps", "skipped_steps"]].tolist() == [(4, 1)]


@pytest.mark.parametrize(
    ("op", "names", "limit"),
    [
        ("cross_entropy", "smoothing,padded_stride_in_place,ignored_label,loss_only", 4100),
        ("adamw_measure", "f32,f16_infinity", 4100),
        ("adamw", "in_place,ragged", 1100),
        ("dropout", "in_place,padded_strides,ragged", 10000),
        ("bias_backward", "accumulate,f16", 1100),
    ],
)
def test_cases_in_pieces(check, op, names, limit):
    assert check(op, None, "dawn", "--binding-limit", limit, "--filter", names, skips=[]) == len(names.split(","))


@pytest.mark.parametrize("activation", [only_if(name not in ("none", "relu"), name) for name in ACTIVATIONS])
def test_matmul_ends_with_each_slope(check, tmp_path, activation):
    far = [-3e38, -1e20, -200, 200, 1e20, 1e37, 0, "NaN", "Infinity", "-Infinity"]
    inputs = {"a": normal(1, 8), "b": {**normal(8, 512), "scale": 0.1}}
    inputs["saved_sum"] = stated([far + np.linspace(-17, 17, 502).tolist()])
    path = write_cases(tmp_path, "matmul", case(inputs, {"out": blank(1, 512)}, attrs={"activation": activation}))
    assert check(path, None, "dawn", skips=[]) == 1


@pytest.mark.parametrize("variant", [only_if(name == "tiled", name) for name in ("matrix", "tiled")])
def test_matmul_trains_with_k_in_parts(check, variant):
    names = "keeps_its_sum_with_f32_bias,gelu_slope_in_place,weight_gradient_added"
    assert check("matmul", variant, "dawn", "--set", "parts=3", "--filter", names, skips=[]) == 3


@pytest.mark.parametrize(("m", "n"), [(256, 256), (1024, 256), (768, 768), (2304, 768), (768, 3072), (50304, 768)])
@pytest.mark.parametrize("variant", ["matrix", "tiled"])
def test_a_weight_gradient_fills_a_gpu_and_moves_whole_runs(plan, variant, m, n):
    problem = matmul(m, n, 8192, transpose_a=1, out_dtype=F32, with_residual=1)
    device = LARGE_GPU if variant == "matrix" else {**LARGE_GPU, "features": 0}
    (answer,) = plan([problem], device, places={"out": [0, 0], "residual": [0, 0]})
    assert answer["variant"] == variant
    assert len(answer["dispatches"]) <= 2 and answer["dispatches"][0]["workgroups"] >= 192
    for dispatch in answer["dispatches"]:
        assert {tensor["access"] for tensor in dispatch["values"]["tensors"].values() if tensor} == {"runs"}


def test_logits_with_a_padded_stride_move_in_runs_and_are_not_copied(plan):
    strides = {"logits_strides": [50304], "d_logits_strides": [50304]}
    desc = {"dtype": F16, "rows": 8192, "columns": 50257, "with_d_logits": 1, **strides}
    (answer,) = plan([{"op": "cross_entropy", "desc": desc}], LARGE_GPU, places={"logits": [0, 0], "d_logits": [0, 0]})
    _, teams, _, _ = answer["dispatches"]
    assert [teams["values"]["tensors"][name]["access"] for name in ("logits", "d_logits")] == ["runs", "runs"]


def test_gpt2_is_updated_in_place_under_default_limits(plan):
    problem = {"op": "adamw", "desc": {"dtype": F32, "copy_dtype": F16, "count": GPT2_PARAMETERS}}
    places = {prefix + name: [i, 0] for i, name in enumerate(["weights", "m", "v"]) for prefix in ("", "new_")}
    (answer,) = plan([problem], {**MINIMUM, "max_buffer_bytes": 2**30}, places=places)
    assert [dispatch["shader"] for dispatch in answer["dispatches"]] == 4 * ["ops/adamw/plain.wgsl.jinja"]
    for dispatch in answer["dispatches"]:
        assert_legal(dispatch, MINIMUM)


LOSS = {"logits": normal(2, 8), "labels": stated([0, 1], "int32")}
DECIDE = {"squares": normal(4), "state": stated([0] * 8, "int32")}
UPDATE = {name: normal(8) for name in ("gradients", "weights", "m", "v")}
UPDATE |= {"state": DECIDE["state"], "learning_rate": normal(1)}
PRODUCT = {"a": normal(2, 2), "b": normal(2, 2), "saved_sum": normal(2, 2)}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "sentence"),
    [
        ("cross_entropy", LOSS, {"classes": 9}, "classes is 9, but there are only 8 columns"),
        ("cross_entropy", LOSS, {"smoothing": 1.5}, "smoothing is 1.5, but must be from 0 to 1"),
        (
            "cross_entropy",
            {**LOSS, "loss_scale": normal(1)},
            {},
            "with_loss_scale is 1, but must be 0 without d_logits",
        ),
        ("cross_entropy", {**LOSS, "logits": normal(2, 0)}, {}, "columns is 0"),
        ("cross_entropy", {**LOSS, "logits": normal(3, 8)}, {}, "labels has shape [2], but must be [3]"),
        ("adamw_decide", DECIDE, {"max_norm": -1}, "max_norm is -1"),
        ("adamw_decide", DECIDE, {"max_loss_scale": 0.5}, "min_loss_scale is 1, but must be from"),
        ("adamw", UPDATE, {"beta2": 1}, "beta2 is 1, but must lie between 0 and 1"),
        ("adamw", UPDATE, {"epsilon": -1}, "epsilon is -1"),
        ("adamw", UPDATE, {"weight_decay": -1}, "weight_decay is -1"),
        ("adamw", UPDATE, {"undecayed": 9}, "undecayed is 9, but count is only 8"),
        ("dropout", {"x": normal(8), "random": stated([0] * 4, "int32")}, {"probability": 1}, "probability is 1"),
        ("matmul", PRODUCT, {"with_sum": 1}, "with_saved_sum is 1, but must be 0 with a sum"),
        ("matmul", {**PRODUCT, "gate": normal(2, 2)}, {}, "with_gate is 1, but must be 0 with a sum or a saved sum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(wgflash, tmp_path, op, inputs, attrs, sentence):
    assert sentence in refusal(wgflash("check", write_cases(tmp_path, op, case(inputs, attrs=attrs)), check=False))
