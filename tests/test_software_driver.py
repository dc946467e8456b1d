"""Set-up's lavapipe crashes without a folder to write in, so the library sees that it has one."""

import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def manifest(build_dir):
    path = build_dir / "wgflash-runtimes" / "lavapipe_icd.json"
    if not path.exists():
        pytest.skip("set-up has not installed lavapipe")
    return path


@pytest.fixture
def newcomer(run, build_dir, manifest):
    """The folder of a user who has never loaded the driver, and a function that runs the program as that user."""
    user = 1_000_000 + os.getpid()
    as_user = ["unshare", f"--map-user={user}"]
    if not shutil.which("unshare") or run(*as_user, "true", check=False).returncode != 0:
        pytest.skip("user namespaces are not available")
    folder, env = Path(f"/tmp/xdg-runtime-mesa-{user}"), {"XDG_RUNTIME_DIR": None, "VK_DRIVER_FILES": manifest}
    yield folder, lambda *words: run(*as_user, build_dir / "wgflash", *words, env=env, check=False)
    (folder.rmdir if folder.is_dir() else folder.unlink)()


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("stale", ["/run/user/nobody", __file__], ids=["absent", "a file"])
def test_a_stale_runtime_folder_does_no_harm(wgflash, manifest, stale, is_named):
    named = {"VK_DRIVER_FILES": manifest} if is_named else {}
    assert "llvmpipe" in wgflash("info", "--device", "llvmpipe", env={"XDG_RUNTIME_DIR": stale, **named}).stdout


def test_the_folder_is_made_before_drivers_could_race_for_it(newcomer):
    folder, wgflash = newcomer
    assert wgflash("info", "--runtime", "/no/such/runtime.so").returncode != 0
    assert folder.is_dir()
    assert wgflash("info").returncode == 0


def test_no_folder_to_be_had_is_an_error(newcomer):
    folder, wgflash = newcomer
    folder.touch()
    result = wgflash("info")
    assert result.returncode != 0
    assert f"cannot use {folder}: set XDG_RUNTIME_DIR" in result.stderr
