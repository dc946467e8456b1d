"""One tiny model for all tests of `wgflash train`, so that they share its pipelines."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from safetensors import safe_open

KEPT = Path(__file__).resolve().parent / "checkpoint"
TEXT = KEPT / "text.txt"
CHECKPOINT = "checkpoint.safetensors"
SHAPE = ["--layers", 1, "--heads", 1, "--width", 8, "--context", 16, "--batch", 2]
TINY = [*SHAPE, "--lr", 0.02, "--warmup", 4, "--dropout", 0.1, "--seed", 7, "--validate-every", 4, "--save-every", 8]
STEPS = 20
ENDLESS = 10**9


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def curve(folder):
    return list(csv.DictReader((folder / "loss.csv").read_text().splitlines()))


def notes(folder):
    with safe_open(folder / CHECKPOINT, "numpy") as file:
        return file.metadata()


def saved_step(folder):
    return int(notes(folder)["step"])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


@pytest.fixture(scope="session")
def train(wgflash):
    def train(folder, *options, text=TEXT, **keywords):
        return wgflash("train", text, "--output", folder, *options, **keywords)

    return train


@pytest.fixture(scope="session")
def unbroken(train, tmp_path_factory):
    """The folder and the result of a whole run, which no test may change."""
    folder = tmp_path_factory.mktemp("unbroken") / "deep" / "run"
    return folder, train(folder, *TINY, "--steps", STEPS, "--json")


@pytest.fixture
def start(build_dir):
    """Starts a run, and returns once it has taken a step."""
    processes = []

    def start(folder, *options):
        command = [build_dir / "wgflash", "train", TEXT, "--output", folder, "--json", *options]
        processes.append(subprocess.Popen(map(str, command), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        assert "loss" in processes[-1].stdout.readline()
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
