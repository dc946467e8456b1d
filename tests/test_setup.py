"""scripts/setup.sh on imitations of bare machines, where pip is real but the wheels and package managers are not."""

import hashlib
import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
REAL_TOOLS = ["bash", "env", "dirname", "cmp", "ls", "rm", "mkdir", "cp", "mv", "grep", "sed", "awk"]
WHEELS = {
    "wgpu": ("wgpu", ["wgpu/resources/webgpu.h", "wgpu/resources/libwgpu_native-release.so"]),
    "dawn": ("litert_lm_api", ["litert_lm/liblitert-lm.so"]),
}
MICROMAMBA = """
while [[ $1 != -p ]]; do shift; done
mkdir -p "$2/lib" "$2/share/vulkan/icd.d"
for name in libvulkan_lvp.so libLLVM.so libunused.so; do echo >"$2/lib/$name"; done
echo '{"ICD": {"library_path": "'"$2"'/lib/libvulkan_lvp.so"}}' >"$2/share/vulkan/icd.d/lvp_icd.x86_64.json"
"""


class Machine:
    """A Debian without a GPU that has all the system packages, until a test takes something away."""

    def __init__(self, folder, run):
        self.folder, self.run = folder, run
        self.bin, self.wheels, self.checkout = folder / "bin", folder / "wheels", folder / "a checkout"
        self.runtimes = self.checkout / ".deps" / "runtimes"
        self.bin.mkdir()
        self.wheels.mkdir()
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        for name in REAL_TOOLS:
            (self.bin / name).symlink_to(shutil.which(name))
        for name in ("cc", "cmake", "pkg-config", "apt-get", "dpkg", "git", "node", "chromium", "clang-19"):
            self.imitate(name)
        self.imitate("npm", "mkdir -p node_modules/webgpu")
        self.imitate("python3", f'exec "{sys.executable}" "$@"')
        self.imitate("uname", '[[ $1 == -s ]] && echo Linux || echo "Linux x86_64"')
        self.imitate("id", "echo 0")
        self.imitate("sudo", '"$@"')
        self.imitate("ldconfig", "echo libvulkan.so.1")
        self.imitate("ldd", "echo 'libLLVM.so => /prefix/lib/libLLVM.so'; echo 'libc.so.6 => /lib/libc.so.6'")
        self.imitate("micromamba", MICROMAMBA)
        for part in WHEELS:
            self.pin(part, self.publish(part, "1.0"))

    def imitate(self, name, script=""):
        (self.bin / name).write_text(f'#!/usr/bin/env bash\necho "{name} $*" >>"{self.folder}/calls"\n{script}\n')
        (self.bin / name).chmod(0o755)

    def remove(self, name):
        (self.bin / name).unlink()

    def publish(self, part, version, content=None):
        """Writes a wheel whose files all hold `content`, or the version, and returns the line that pins it."""
        name, files = WHEELS[part]
        path = self.wheels / f"{name}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            metadata = f"{name}-{version}.dist-info"
            wheel.writestr(f"{metadata}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{metadata}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            for file in files:
                wheel.writestr(file, content or version)
        return f"{name}=={version} --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}\n"

    def pin(self, part, line):
        (self.checkout / "scripts" / "pins" / f"{part}.txt").write_text(line)

    def set_up(self, level="run", check=True):
        (self.folder / "calls").write_text("")
        env = {
            "PATH": self.bin,
            "CC": None,
            "WGFLASH_DEPS": None,
            "WGFLASH_LAVAPIPE": 1,  # whatever GPU the real machine has
            "XDG_DATA_DIRS": self.folder / "share",
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": self.wheels,
        }
        return self.run(self.checkout / "scripts" / "setup.sh", level, env=env, check=check)

    def calls(self, word):
        """The commands of the latest set-up that contain `word`."""
        return [line for line in (self.folder / "calls").read_text().splitlines() if word in line]

    def installed(self):
        return {str(path.relative_to(self.runtimes)) for path in self.runtimes.rglob("*") if path.is_file()}


@pytest.fixture
def machine(tmp_path, run):
    return Machine(tmp_path, run)


def test_the_first_run_installs_everything_and_the_second_is_silent(machine):
    machine.set_up()
    assert machine.installed() == {
        "libwebgpu_dawn.so",
        "libwgpu_native.so",
        "lavapipe_icd.json",
        "lavapipe/lib/libvulkan_lvp.so",
        "lavapipe/lib/libLLVM.so",
    }
    manifest = json.loads((machine.runtimes / "lavapipe_icd.json").read_text())
    assert manifest["ICD"]["library_path"] == "./lavapipe/lib/libvulkan_lvp.so"
    assert machine.calls("apt-get") == []

    again = machine.set_up()
    assert again.stdout + again.stderr == ""
    assert machine.calls("python3") + machine.calls("micromamba") + machine.calls("apt-get") == []


def test_building_fetches_the_header_but_not_dawn_or_a_driver(machine):
    machine.set_up("build")
    assert (machine.checkout / ".deps" / "include" / "webgpu.h").is_file()
    assert machine.installed() == {"libwgpu_native.so"}


def test_a_changed_pin_or_a_lost_file_is_fetched_again(machine):
    machine.set_up("build")
    machine.pin("wgpu", machine.publish("wgpu", "2.0"))
    machine.set_up("build")
    assert (machine.runtimes / "libwgpu_native.so").read_text() == "2.0"
    (machine.runtimes / "libwgpu_native.so").unlink()
    machine.set_up("build")
    assert machine.installed() == {"libwgpu_native.so"}


def test_a_wheel_with_another_hash_is_refused(machine):
    machine.publish("wgpu", "1.0", content="altered")
    result = machine.set_up("build", check=False)
    assert result.returncode == 1
    assert "could not fetch webgpu.h" in result.stderr
    assert machine.installed() == set()


def test_a_killed_run_is_completed_by_the_next(machine):
    # Killed halfway through the driver, with no chance to tidy up.
    machine.imitate("ldd", f'kill -KILL "$(<"{machine.folder}/pid")"')
    script = machine.checkout / "scripts" / "setup.sh"
    original = script.rename(script.with_name("original.sh"))
    script.write_text(f'#!/usr/bin/env bash\n(echo $BASHPID >"{machine.folder}/pid"; exec "{original}" "$@") || exit 9')
    script.chmod(0o755)
    assert machine.set_up(check=False).returncode == 9
    assert "lavapipe_icd.json" not in machine.installed()

    machine.imitate("ldd")
    machine.set_up()
    assert "lavapipe_icd.json" in machine.installed()
    assert machine.calls("pip download") == []
    assert not (machine.checkout / ".deps" / "staging").exists()


@pytest.mark.parametrize("micromamba", ["absent", "failing"])
def test_debians_driver_stands_in_for_lavapipe(machine, micromamba):
    if micromamba == "absent":
        machine.remove("micromamba")
    else:
        machine.imitate("micromamba", "exit 1")
    machine.set_up()
    assert [call.split()[-1] for call in machine.calls("apt-get install")] == ["mesa-vulkan-drivers"]
    assert machine.installed() == {"libwebgpu_dawn.so", "libwgpu_native.so"}


@pytest.mark.parametrize("micromamba", ["working", "absent", "failing"])
def test_pytorch_comes_only_on_request_and_by_pip_if_need_be(machine, micromamba):
    machine.set_up()
    machine.imitate("c++")
    machine.imitate("python", '[[ $2 != pip ]] || grep -h "^torch" "$5" >>"${0%/.deps/*}/from pip" || true')
    make_python = f'mkdir -p "$prefix/bin" && cp "{machine.bin}/python" "$prefix/bin/"'
    machine.imitate("python3", f"[[ $2 == venv ]] || exit 0; prefix=$4; {make_python}")
    machine.imitate("micromamba", f"prefix=$4; {make_python}" if micromamba == "working" else "exit 1")
    if micromamba == "absent":
        machine.remove("micromamba")
    python = machine.checkout / ".deps" / "oracle" / "bin" / "python"

    machine.set_up("test")
    assert not python.exists()
    machine.set_up("oracle")
    assert python.exists()
    assert (machine.checkout / "from pip").read_text().startswith("torch==") == (micromamba != "working")
    assert machine.set_up("oracle").stderr == ""


def test_npm_packages_come_from_a_lock_file_that_names_no_host(machine):
    machine.set_up()
    machine.imitate("c++")
    machine.imitate("python")
    machine.imitate("python3", f'[[ $2 != venv ]] || {{ mkdir -p "$4/bin" && cp "{machine.bin}/python" "$4/bin/"; }}')
    machine.set_up("test")
    assert len(machine.calls("npm ci --ignore-scripts")) == 1
    machine.set_up("test")
    assert machine.calls("npm ci") == []

    lock = machine.checkout / "scripts" / "pins" / "node" / "package-lock.json"
    packages = [package for name, package in json.loads(lock.read_text())["packages"].items() if name]
    assert all("integrity" in package and "resolved" not in package for package in packages)
    lock.write_text("{}")
    machine.set_up("test")
    assert len(machine.calls("npm ci")) == 1


@pytest.mark.parametrize("user", [0, 1000])
def test_only_missing_packages_are_installed_and_sudo_is_for_ordinary_users(machine, user):
    machine.imitate("id", f"echo {user}")
    machine.remove("cmake")
    machine.imitate("pkg-config", "[[ $2 != jansson ]]")
    machine.set_up("build")
    assert machine.calls("apt-get install")[-1].endswith("=300 cmake libjansson-dev")
    assert bool(machine.calls("sudo")) == (user != 0)


def test_without_sudo_it_gives_the_command_for_root(machine):
    machine.imitate("id", "echo 1000")
    machine.remove("sudo")
    machine.remove("cmake")
    result = machine.set_up(check=False)
    assert result.returncode == 1
    assert "apt-get install cmake" in result.stderr


def test_on_other_systems_it_names_what_to_install(machine):
    for name in ("apt-get", "dpkg", "cmake"):
        machine.remove(name)
    machine.imitate("pkg-config", "[[ $2 != libutf8proc ]]")
    result = machine.set_up(check=False)
    assert result.returncode == 1
    assert "CMake, utf8proc's headers" in result.stderr


@pytest.mark.parametrize("has_micromamba", [True, False])
def test_an_old_node_is_replaced_or_named(machine, has_micromamba):
    machine.set_up()
    machine.imitate("c++")
    machine.imitate("python")
    machine.imitate("python3", f'[[ $2 == venv ]] || exit 0; mkdir -p "$4/bin" && cp "{machine.bin}/python" "$4/bin/"')
    machine.imitate("node", "exit 1")
    machine.imitate("micromamba", f'mkdir -p "$4/bin" && cp "{machine.bin}/python" "$4/bin/node"')
    if has_micromamba:
        machine.set_up("test")
        assert len(machine.calls("nodejs=")) == 1
        assert machine.set_up("test").stderr == ""
    else:
        machine.remove("micromamba")
        assert "need Node.js 20.16 or later" in machine.set_up("test", check=False).stderr
        assert machine.calls("apt-get install")[-1].endswith(" nodejs")


def test_a_linked_environment_is_replaced_and_its_target_kept(machine):
    machine.set_up()
    theirs = machine.folder / "theirs"
    theirs.mkdir()
    (theirs / "kept").touch()
    (machine.checkout / ".deps" / "venv").symlink_to(theirs)
    machine.imitate("c++")
    machine.imitate("python")
    make = f'rm -rf "$4"/* && mkdir -p "$4/bin" && cp "{machine.bin}/python" "$4/bin/"'
    machine.imitate("python3", f"[[ $2 == venv ]] || exit 0; {make}")
    machine.set_up("test")
    assert list(theirs.iterdir()) == [theirs / "kept"]
