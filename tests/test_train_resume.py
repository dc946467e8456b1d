"""Nothing is lost: however a run of `wgflash train` ends, --resume gives the bytes of an unbroken one."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import tiny_run
from case_files import refusal
from safetensors.numpy import load_file, save_file
from tiny_run import CHECKPOINT, ENDLESS, KEPT, STEPS, TEXT, TINY, contents, curve, notes, rows, saved_step

folder, start, train, unbroken = tiny_run.folder, tiny_run.start, tiny_run.train, tiny_run.unbroken  # fixtures
FULL = pytest.mark.full

# Every file of a run appears by a rename, so a kill before each gives all the states in which one can leave the folder.
# A limit on file sizes cannot stand in for a full disk, since lavapipe keeps its memory in a file.
FAULTS = """
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int files;
static int is_next(const char *fault) {
    return getenv(fault) && atoi(getenv(fault)) == files + 1;
}
int rename(const char *from, const char *to) {
    if (strstr(from, ".wgflash-") && is_next("KILL_AT")) raise(SIGKILL);
    files += strstr(from, ".wgflash-") != NULL;
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
int fsync(int file) {
    errno = ENOSPC;
    return is_next("FULL_AT") ? -1 : fdatasync(file);
}
"""


@pytest.fixture(scope="session")
def train_with(run, build_dir, tmp_path_factory):
    """Runs with a fault, such as KILL_AT=2, that strikes at the file of that number."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    run("cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-", input=FAULTS)

    def train_with(fault, folder, *options):
        command = ["env", f"LD_PRELOAD={library}", fault, build_dir / "wgflash", "train", TEXT, "--output", folder]
        result = subprocess.run(map(str, [*command, *options]), capture_output=True, text=True, check=False)
        assert result.returncode == (-signal.SIGKILL if "KILL" in fault else 1)
        return result.stderr

    return train_with


@pytest.fixture
def finished(unbroken, folder):
    return shutil.copytree(unbroken[0], folder)


@pytest.fixture
def assert_resumes(train, tmp_path):
    """For a run that ended at a step of its own choosing."""

    def assert_resumes(folder):
        steps = saved_step(folder) + 3
        train(folder, "--resume", "--steps", steps)
        train(tmp_path / "whole", *TINY, "--steps", steps, "--save-every", 0)
        for name in ("loss.csv", "model.safetensors"):
            assert contents(folder)[name] == contents(tmp_path / "whole")[name]

    return assert_resumes


# ---- Ends


# 1 is the checkpoint of step 0; 2 to 8 are the files of step 8, 9 to 14 those of step 16, and 15 to 20 the last.
@pytest.mark.parametrize("rename", [pytest.param(n, marks=[] if n in (1, 2, 20) else FULL) for n in range(1, 21)])
def test_a_kill_before_any_file(train_with, train, unbroken, folder, rename):
    options = [*TINY, "--steps", STEPS]
    train_with(f"KILL_AT={rename}", folder, *options)
    done = saved_step(folder) if rename > 1 else 0
    result = train(folder, "--resume", "--json", *([] if rename > 1 else options))
    assert rows(result) == rows(unbroken[1])[done:]
    assert contents(folder) == contents(unbroken[0])


@FULL
def test_a_kill_after_a_new_total_or_new_weights_were_asked_for(train_with, train, unbroken, folder, tmp_path):
    options = [*TINY, "--init", unbroken[0]]
    train_with("KILL_AT=2", folder, *options, "--steps", 2)
    train_with("KILL_AT=2", folder, "--resume", "--steps", 5)
    train(folder, "--resume")
    train(tmp_path / "whole", *options, "--steps", 5)
    assert contents(folder) == contents(tmp_path / "whole")


def test_a_run_of_10_steps_extended_to_20_is_a_run_of_20(train, unbroken, folder):
    train(folder, *TINY, "--steps", 10)
    assert curve(folder)[-1]["validation_loss"]
    train(folder, "--resume", *TINY, "--steps", STEPS)
    assert contents(folder) == contents(unbroken[0])


@pytest.mark.parametrize(
    "ending",
    [signal.SIGINT, signal.SIGTERM, *(pytest.param(s, marks=FULL) for s in (signal.SIGHUP, signal.SIGPIPE))],
    ids=lambda ending: ending.name,
)
def test_a_signal_saves_first(start, assert_resumes, folder, ending):
    process = start(folder, *TINY, "--steps", ENDLESS, "--save-every", ENDLESS)
    if ending == signal.SIGPIPE:
        process.stdout.close()
    else:
        process.send_signal(ending)
        assert 1 + len(process.stdout.readlines()) == saved_step(folder) == len(curve(folder))
    assert process.wait() == -ending
    assert f"stopped, and saved step {saved_step(folder)};" in process.stderr.read()
    assert_resumes(folder)


def test_a_folder_takes_one_run_at_a_time_and_a_kill_frees_it(start, train, assert_resumes, folder):
    process = start(folder, *TINY, "--steps", ENDLESS, "--save-every", 1)
    process.send_signal(signal.SIGSTOP)
    for option in ("--resume", "--overwrite"):
        assert "another `wgflash train` is running" in refusal(train(folder, option, check=False))
    process.kill()
    process.wait()
    assert_resumes(folder)


@pytest.mark.parametrize(
    ("file", "name", "step"), [(9, CHECKPOINT, 8), pytest.param(14, "model.safetensors", 16, marks=FULL)]
)
def test_a_full_disk_leaves_the_last_checkpoint_whole(train_with, train, unbroken, folder, file, name, step):
    said = train_with(f"FULL_AT={file}", folder, *TINY, "--steps", STEPS)
    assert f"{name}: cannot be written: No space left on device; the checkpoint of step {step} is whole" in said
    assert saved_step(folder) == step and contents(folder).keys() == contents(unbroken[0]).keys()
    train(folder, "--resume")
    assert contents(folder) == contents(unbroken[0])


@pytest.mark.parametrize("steps", [1, 9], ids=["at its last update", "on the way"])
def test_a_run_that_diverges_keeps_its_last_good_state(train, unbroken, finished, steps):
    result = train(finished, "--resume", "--steps", STEPS + steps, "--lr", 1e30, "--json", check=False)
    assert result.returncode == 1 and "--lr is 1e+30, but the run has 0.02" in result.stderr
    assert "diverged" in result.stderr and f"the checkpoint of step {STEPS} is kept" in result.stderr
    assert all(np.isfinite(line["loss"]) for line in rows(result))
    train(finished, "--resume", "--steps", STEPS, "--lr", 0.02)
    assert contents(finished) == contents(unbroken[0])


@FULL
@pytest.mark.parametrize("device", ["--without all --limits default", "--runtime wgpu"])
def test_lesser_devices_train_alike_and_resume_exactly(train, unbroken, folder, tmp_path, device):
    lines = rows(train(tmp_path / "whole", *TINY, "--steps", STEPS, "--json", *device.split()))
    assert [line["loss"] for line in lines] == pytest.approx([line["loss"] for line in rows(unbroken[1])], rel=0.02)
    train(folder, *TINY, "--steps", 5, *device.split())
    train(folder, "--resume", "--steps", STEPS, *device.split())
    assert contents(folder) == contents(tmp_path / "whole")


# ---- What cannot be resumed


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (["--layers", 2, "--width", 16], "--layers is 2, but the run has 1; --width is 16, but the run has 8"),
        (["--arch", "gpt2"], "--arch is gpt2, but the run has v2"),
        (["--seed", 1], "--seed is 1, but the run has 7"),
        (["--validation", 0.2], "--validation is 0.2, but the run has 0.1"),
        (["--steps", 19], "--steps is the total, 19, but the run has done 20"),
    ],
)
def test_other_settings_are_named(train, unbroken, finished, options, sentence):
    assert refusal(train(finished, "--resume", *options, check=False)) == f"cannot resume: {sentence}"
    assert contents(finished) == contents(unbroken[0])


@pytest.mark.parametrize(("word", "sentence"), [("lamps", "has 595 bytes, but the run's had 594"), ("limp", "differs")])
def test_other_data_is_named(train, finished, tmp_path, word, sentence):
    (tmp_path / "other").write_text(TEXT.read_text().replace("lamp", word))
    assert sentence in refusal(train(finished, "--resume", text=tmp_path / "other", check=False))


def test_a_tokenizer_for_a_run_on_bytes_is_refused(train, finished):
    assert "the run is on bytes" in refusal(train(finished, "--resume", "--tokenizer", finished, check=False))


def test_a_run_of_links_never_changes_the_run_they_point_to(train, unbroken, finished, tmp_path):
    fork = shutil.copytree(finished, tmp_path / "fork", copy_function=os.symlink)
    assert "is a link" in refusal(train(fork, "--resume", "--steps", STEPS + 1, check=False))
    (fork / CHECKPOINT).unlink()
    shutil.copy(finished / CHECKPOINT, fork)
    train(fork, "--resume", "--steps", STEPS + 1)
    assert len(curve(fork)) == STEPS + 1 and contents(finished) == contents(unbroken[0])


def flip_a_bit(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: flip_a_bit(data, len(data) // 2), "its checksum does not match"),
        (lambda data: flip_a_bit(data, data.index(b"0.02") + 3), "its checksum does not match"),
        (lambda data: data.replace(b'"format_version":"1"', b'"format_version":"2"'), "has format version 2, but"),
        (lambda data: data.replace(b"wgflash checkpoint", b"somebody's weights"), "not a checkpoint"),
    ],
    ids=["empty", "cut off", "a tensor", "a setting", "newer", "foreign"],
)
def test_a_checkpoint_that_cannot_be_trusted_is_refused_and_left_alone(train, finished, change, sentence):
    (finished / CHECKPOINT).write_bytes(change((finished / CHECKPOINT).read_bytes()))
    before = contents(finished)
    assert sentence in refusal(train(finished, "--resume", check=False))
    assert contents(finished) == before


# ---- Other writers


def test_the_order_within_the_file_does_not_matter(train, unbroken, finished):
    save_file(load_file(unbroken[0] / CHECKPOINT), finished / CHECKPOINT, notes(finished))
    train(finished, "--resume")
    assert contents(finished) == contents(unbroken[0])


def test_the_kept_checkpoint_of_format_1_goes_on_as_it_did(train, folder):
    """Never write this file again: users have others like it. The losses are those of the version that wrote it."""
    folder.mkdir()
    shutil.copy(KEPT / "format_1.safetensors", folder / CHECKPOINT)
    losses = json.loads((KEPT / "format_1_losses.json").read_text())
    lines = rows(train(folder, "--resume", "--steps", len(losses), "--json"))
    assert [line["step"] for line in lines] == list(range(21, len(losses) + 1))
    assert [float(row["loss"]) for row in curve(folder)] == pytest.approx(losses, rel=2e-3)
