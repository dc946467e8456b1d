"""The trainer of trainer.h, through tests/drivers/train.c, against NumPy and PyTorch."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tiny_trainer import NO_LABEL, dropout_factors, loss_of

F32, F16 = 1, 2
V2, V1, GPT2 = 0, 1, 2
ALL_FEATURES = 31

# Compiling a step's shaders takes far longer than running it, so the tests of `make test` keep to one set.
TINY = {"vocab_size": 101, "context_length": 16, "layers": 2, "heads": 4, "width": 64, "batch": 3}
GPT2_124M = {"architecture": GPT2, "vocab_size": 50257, "context_length": 1024, "layers": 12, "heads": 12, "width": 768}
ODD = {"vocab_size": 7, "context_length": 5, "layers": 1, "heads": 3, "width": 15, "inner_width": 9, "batch": 1}

# In the loss; and in a tensor's gradient, relative to its norm.
TOLERANCES = {F32: (1e-5, 1e-4), F16: (2e-3, 2e-2)}


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def batch_of(seed, sizes=TINY, **more):
    """An evaluation; or with a rate, a step. Labels are left out unevenly, so that chunks differ in their shares."""
    count = sizes["batch"] * sizes["context_length"]
    ids, labels = np.random.default_rng(seed).integers(sizes["vocab_size"], size=(2, count))
    labels[1 : count // 2 : 2] = NO_LABEL
    return {"ids": ids.tolist(), "labels": labels.tolist(), **more}


def steps(first, end):
    return [batch_of(seed, rate=0.01) for seed in range(first, end)]


def weights_in(state):
    return {name: values for name, values in state.items() if name.startswith("transformer.")}


def same_bits(a, b):
    return a.keys() == b.keys() and all(a[name].tobytes() == b[name].tobytes() for name in a)


@pytest.fixture
def train(driver, tmp_path):
    """train(*actions, **config) gives the report. "save" becomes the state then, and a dict of arrays is loaded."""

    def train(*actions, device=None, env=None, **config):
        job = {"config": TINY | config, "device": device or {}, "actions": list(actions)}
        for number, action in enumerate(actions):
            path = str(tmp_path / f"{number}.safetensors")
            if action == "save":
                job["actions"][number] = {"save": path}
            elif isinstance(next(iter(action.values())), np.ndarray):
                save_file(action, path)
                job["actions"][number] = {"load": path}
        report = json.loads(driver("train", input=json.dumps(job), env=env).stdout)
        for number, action in enumerate(job["actions"]):
            if "save" in action:
                assert report["message"] == ""
                report["results"][number] = load_file(action["save"])
        return report

    return train


@pytest.fixture
def first_state(train):
    """Nothing needs to be compiled for it, but the driver waits for that too."""
    return lambda **config: train("save", **config)["results"][0]


# ---- The mathematics


def check_gradients(gradients, weights, loss, tolerance):
    """Each tensor's against a central difference, along a random direction."""
    random = np.random.default_rng(0)
    for name, values in weights.items():
        direction = random.normal(size=values.shape)
        above, below = (loss(weights | {name: values + step * direction}) for step in (1e-6, -1e-6))
        error = np.sum(gradients[name] * direction) - (above - below) / 2e-6
        assert abs(error) < tolerance * np.linalg.norm(gradients[name]), name


@pytest.mark.parametrize(
    ("config", "device", "runtime_name"),
    [
        ({}, {}, None),
        full({"dtype": F32, "dropout": 0.2, "label_smoothing": 0.1, "seed": 5}, {}, None),
        full({"architecture": V1, "weight_decay": -1}, {"without": ALL_FEATURES, "default_limits": 1}, None),
        full({"architecture": V1, "without_rope": 1, "dtype": F32, "clip": 0.5}, {}, None),
        full({"architecture": GPT2, "dropout": 0.1, "weight_decay": 0.5}, {}, None),
        full({"architecture": GPT2, "dtype": F32, "vocab_size": 550}, {"binding_limit": 24576}, None),
        full({"architecture": GPT2, **ODD}, {}, None),
        full({}, {}, "wgpu"),
    ],
)
def test_a_step_follows_the_mathematics(train, config, device, runtime_name):
    config = TINY | config
    options = {"device": device, "env": runtime_name and {"WGFLASH_RUNTIME": runtime_name}, **config}
    random = np.random.default_rng(1)
    weights = {  # far enough from the first ones that gains, biases and attention all matter
        name: values + np.float32(random.normal(0, 0.1, values.shape))
        for name, values in weights_in(train("save", **options)["results"][0]).items()
    }
    later = {"random": np.int32([config.get("seed", 0), 0, 0, 7])}
    batch = batch_of(0, config)
    report = train(weights | later, batch, batch | {"rate": 0.01}, "save", batch, **options)
    _, before, step, state, after = report["results"]
    loss_tolerance, gradient_tolerance = TOLERANCES[config.get("dtype", F16)]
    dropouts = config.get("dropout") and dropout_factors(config, 7)

    def training_loss(weights):
        return loss_of(report["settings"], weights, batch, config.get("label_smoothing", 0), dropouts)

    assert before["loss"] == pytest.approx(loss_of(report["settings"], weights, batch), abs=loss_tolerance)
    assert step["loss"] == pytest.approx(training_loss(weights), abs=loss_tolerance)
    assert after["loss"] == pytest.approx(loss_of(report["settings"], state, batch), abs=loss_tolerance)

    # After the first step, m is a tenth of the clipped gradient, and each weight has moved by about the rate.
    clipped = {name: np.float64(state[f"optimizer.m.{name}"]) * 10 for name in weights}
    unclipping = max(1, step["gradient_norm"] / config.get("clip", np.inf))
    gradients = {name: values * unclipping for name, values in clipped.items()}
    check_gradients(gradients, weights, training_loss, gradient_tolerance)
    assert step["gradient_norm"] == pytest.approx(np.sqrt(sum((g * g).sum() for g in gradients.values())), rel=1e-4)
    for name, g in clipped.items():
        decay = max(config.get("weight_decay", 0.01), 0) * (g.ndim == 2)
        assert (
            np.abs(state[name] - weights[name] + 0.01 * (g / (np.abs(g) + 1e-8) + decay * weights[name])).max() < 1e-6
        )
        np.testing.assert_allclose(state[f"optimizer.v.{name}"], 0.01 * g * g, rtol=1e-4, atol=1e-30)


@pytest.mark.full
@pytest.mark.parametrize("architecture", ["v2", "v1", "v1-no-rope", "gpt2"])
def test_fifty_steps_follow_pytorch(torch_python, build_dir, architecture):
    script = Path(__file__).with_name("train_against_torch.py")
    output = torch_python(script, "--driver", build_dir / "tests" / "train", "--architectures", architecture).stdout
    assert output.count(": close") == 2


def test_a_batch_without_labels_has_no_loss_and_no_gradient(train):
    (step,) = train(batch_of(0, rate=0.01) | {"labels": [NO_LABEL] * 48})["results"]
    assert (step["loss"], step["gradient_norm"], step["skipped"]) == (0, 0, 0)


def test_the_loss_scale_falls_on_an_overflow_and_grows_after_200_good_steps(train):
    nearly_due = {"optimizer.loss_scale": np.float32([64]), "optimizer.good_steps": np.int32([199])}
    actions = ["save", *steps(0, 1), "save", nearly_due, *steps(1, 2)]
    first, overflowed, second, _, good = train(*actions, loss_scale=2**23)["results"]
    assert (overflowed["skipped"], overflowed["loss_scale"], overflowed["gradient_norm"]) == (1, 2**22, None)
    assert same_bits(weights_in(first), weights_in(second)) and second["optimizer.steps"] == 0
    assert (good["skipped"], good["skipped_steps"], good["loss_scale"], good["steps"]) == (0, 1, 128, 2)


# ---- State


def test_the_first_weights_depend_on_the_seed_alone(first_state):
    weights = weights_in(first_state())
    for name, values in weights.items():
        deviation = 0.01 if "mlp.c_proj" in name else 0.02
        assert values.std() == pytest.approx(deviation, rel=0.04) and abs(values.mean()) < 0.05 * deviation
    assert len({values.flat[0] for values in weights.values()}) == len(weights) == 9
    # Any host, and any later version, must give these bits.
    assert hashlib.sha256(weights["transformer.wte.weight"].tobytes()).hexdigest()[:16] == "2fab6cc2d7043065"
    assert not same_bits(weights, weights_in(first_state(seed=1)))


@pytest.mark.parametrize("config", [{}, full({"architecture": GPT2, "dropout": 0.1})])
def test_a_resumed_run_has_the_same_bits(train, config):
    results = train(*steps(0, 3), "save", *steps(3, 6), "save", **config)["results"]
    _, _, *resumed, state = train(results[3], batch_of(9), *steps(3, 6), "save", seed=1, **config)["results"]
    assert same_bits(state, results[-1])
    assert [(step["loss"], step["steps"]) for step in resumed] == [
        (step["loss"], step["steps"]) for step in results[4:7]
    ]


def test_bad_input_is_refused_and_changes_nothing(train):
    words, good = "transformer.wte.weight", batch_of(0, rate=0.01)
    zeros = np.zeros((101, 64), np.float32)
    refusals = [
        (good | {"ids": [101] * 48}, "ids[0] is 101, but vocab_size is 101"),
        (good | {"labels": [0] * 47 + [-1]}, "labels[47] is -1, but vocab_size is 101"),
        (good | {"labels": None}, "labels is NULL"),
        (good | {"rate": -1}, "learning_rate is -1; it must be finite and at least 0"),
        ({words: zeros, "wte": zeros}, "there is no tensor wte"),
        ({words: zeros[1:]}, f"{words} has 25856 bytes in this model, not 25600"),
        ({words: zeros.reshape(64, 101)}, f"{words} has size 101 on axis 0 in this model, not 64"),
        ({words: zeros.ravel()}, f"{words} has 2 axes, not 1"),
        ({words: np.int32(zeros)}, f"{words} is F32, not I32"),
        ({words: zeros + np.inf}, f"{words} holds inf at element 0"),
        ({words: zeros, f"optimizer.v.{words}": zeros - 1}, f"optimizer.v.{words} holds -1 at element 0"),
        ({"optimizer.loss_scale": np.float32([0])}, "optimizer.loss_scale holds 0 at element 0"),
        ({"optimizer.steps": np.int32([-1])}, "optimizer.steps holds -1"),
    ]
    before, *results, after = train("save", *(action for action, _ in refusals), "save")["results"]
    assert [result["message"] for result in results] == [f"trainer: {message}" for _, message in refusals]
    assert same_bits(before, after)


@pytest.mark.parametrize("config", [{}, full({"architecture": V1, "without_rope": 1}), full({"architecture": GPT2})])
def test_the_decoder_gives_the_trainers_loss(train, driver, tmp_path, config):
    texts = np.random.default_rng(0).integers(101, size=(3, 17))
    batch = {"ids": texts[:, :16].ravel().tolist(), "labels": np.where(np.arange(16) < 15, texts[:, 1:], NO_LABEL)}
    batch["labels"] = batch["labels"].ravel().tolist()
    report = train(*[batch | {"rate": 0.003}] * 6, batch, "save", **config)
    first, *_, last, state = report["results"]
    assert last["loss"] < first["loss"] - 1
    save_file(weights_in(state), tmp_path / "model.safetensors")
    requests = [{"prompt": text[:16].tolist(), "score": 1} for text in texts]
    job = {"settings": report["settings"], "config": {"dtype": F32, "batch_tokens": 16}, "requests": requests}
    replies = json.loads(driver("decode", tmp_path, input=json.dumps(job)).stdout)["replies"]
    assert -np.mean([reply["scores"] for reply in replies]) == pytest.approx(last["loss"], abs=2e-3)


@pytest.mark.full
def test_transformers_opens_a_trained_gpt2(train, torch_python, tmp_path):
    batch = batch_of(0)
    report = train(*steps(0, 3), batch, "save", architecture=GPT2)
    save_file(weights_in(report["results"][-1]), tmp_path / "model.safetensors", {"format": "pt"})
    (tmp_path / "config.json").write_text(json.dumps(report["settings"]))
    script = f"""
import torch, transformers
model, found = transformers.AutoModelForCausalLM.from_pretrained({str(tmp_path)!r}, output_loading_info=True)
assert not any(found.values()), found
logits = model(torch.tensor({batch["ids"]}).view(3, 16)).logits.flatten(0, 1)
print(torch.nn.functional.cross_entropy(logits, torch.tensor({batch["labels"]})).item())
"""
    assert float(torch_python("-c", script).stdout) == pytest.approx(report["results"][-2]["loss"], abs=2e-3)


# ---- The queue


def test_steps_queue_up_and_make_nothing(train):
    results = train(*steps(0, 4), *steps(0, 8), batch_of(0))["results"]
    assert [result["queued"] for result in results[:4]] == [1, 2, 3, 4]
    assert max(result["queued"] for result in results) == 4
    assert (
        len({result["made"] for result in results[3:]}) == 1
    )  # each place in the queue has one buffer to read through
    assert {result["message"] for result in results} == {""}


@pytest.mark.parametrize("ending", ["release", "leave"])
@pytest.mark.parametrize("queued", [0, 2])
def test_a_release_cancels_what_is_under_way(train, ending, queued):
    report = train(*steps(0, queued), {ending: 1})
    under_way = report["results"][:queued] or [report]
    assert {outcome["status"] for outcome in under_way} == {"cancelled"}


def test_a_callback_may_release_the_trainer_and_a_cancelled_one_may_still_call_it(train):
    results = train(*(step | {"reenter": 1} for step in steps(0, 2)))["results"]
    assert [(result["status"], result["reading"]) for result in results] == [("ok", "ok"), ("cancelled", "cancelled")]


# ---- Memory and refusals


@pytest.fixture(scope="session")
def estimate(driver):
    def estimate(**config):
        job = {"config": config, "device": {"default_limits": 1}}
        return json.loads(driver("train", input=json.dumps(job)).stdout)["estimate"]

    return estimate


def test_the_estimate_is_what_a_trainer_takes(train):
    report = train({"release": 1})
    assert report["parameters"] == 101 * 64 + 2 * 12 * 64 * 64
    assert report["estimate"] == pytest.approx(report["state_bytes"] + report["activation_bytes"], rel=0.15)


def test_memory_is_linear_in_the_context(estimate):
    short, middle, long = (estimate(context_length=length, batch=1) for length in (1024, 2048, 10240))
    assert long - short == 9 * (middle - short) > 0


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": 3}, "architecture is 3; it must be from 0 to 2"),
        ({"without_rope": 1}, "without_rope is 1; it must be 0, or 1 for the architecture v1"),
        ({"dtype": 3}, "dtype is 3; it must be from 1 to 2"),
        ({"heads": 5}, "width is 64, which heads, 5, does not divide"),
        ({"width": 12}, "width / heads is 3, but a head's channels are rotated in pairs"),
        ({"width": 2048}, "width / heads is 512; the largest head has 256 channels"),
        ({"batch": 65536, "context_length": 512}, "batch * context_length is 33554432; a step has at most"),
        ({"batch": 65536, "layers": 100, "dropout": 0.1}, "layers * batch * heads is 26214400, beyond the random"),
        ({"dropout": 1}, "dropout is 1; it must be at least 0 and below 1"),
        ({"beta2": -0.5}, "beta2 is -0.5; it must be at least 0 and below 1"),
        ({"loss_scale": 0.5}, "loss_scale is 0.5; it must be at least 1"),
        ({"vocab_size": 1 << 21}, "a matrix of weights takes 512.0 MiB, beyond the limit of 256.0 MiB for a buffer"),
        (GPT2_124M | {"batch": 64}, "an activation of batch * context_length tokens takes 384.0 MiB, beyond the limit"),
        (GPT2_124M | {"memory_limit": 1 << 30}, "(2136.5 for its weights, gradients and moments, and"),
    ],
)
def test_a_config_is_refused_before_any_work(train, config, message):
    report = train(device={"default_limits": 1}, **config)
    assert message in report["message"]
    assert report["buffers_made"] == 0


@pytest.mark.full
def test_the_bench_case_is_checked_and_timed(wgflash):
    result = wgflash("bench", "train", "--preset", "smoke", "--explain", "--json", sanitized=False)
    (case,) = json.loads(result.stdout)["cases"]
    assert case["status"] == "passed" and case["us"] > 0
    assert "Memory: weights, gradients and moments 1.3 MiB" in case["explanation"]
