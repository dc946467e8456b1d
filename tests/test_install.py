"""An installed copy works by itself, wherever it is moved, and its binary interface is the public headers' alone."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
HEADERS = sorted(str(path.relative_to(ROOT / "include")) for path in (ROOT / "include").rglob("*.h"))
CC, CXX = (shlex.split(os.environ.get(name, default)) for name, default in (("CC", "cc"), ("CXX", "c++")))
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
NO_HINTS = {"WGFLASH_RUNTIME": None}

elf_only = pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files")


@pytest.fixture(scope="module")
def prefix(run, build_dir, tmp_path_factory):
    """Installs in one folder and moves the result to another."""
    folder = tmp_path_factory.mktemp("install").resolve()
    run("cmake", "--install", build_dir, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved")
    shutil.rmtree(folder)  # the runtimes are large, and pytest would keep them


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("wgflash.pc")).parent.parent


@pytest.fixture(scope="module")
def pkg_config(run, libdir):
    return lambda *args: shlex.split(run("pkg-config", *args, env={"PKG_CONFIG_PATH": libdir / "pkgconfig"}).stdout)


@pytest.fixture(scope="module")
def own_device_env(libdir):
    """A program that opens its own device must also find its own Vulkan driver."""
    software_driver = libdir / "wgflash-runtimes" / "lavapipe_icd.json"
    return {"VK_ADD_DRIVER_FILES": software_driver} if software_driver.exists() else {}


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


def runtime_library(libdir, runtime):
    return next(libdir.glob("wgflash-runtimes/" + {"dawn": "libwebgpu_dawn.*", "wgpu": "libwgpu_native.*"}[runtime]))


def dynamic_entries(run, library, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", library, env={"LC_ALL": "C"}).stdout)


def test_the_program_finds_its_own_runtime_and_the_same_device(run, prefix, build_dir):
    installed, built = (
        json.loads(run(program, "info", "--json", env=NO_HINTS, cwd="/").stdout)
        for program in (prefix / "bin" / "wgflash", build_dir / "wgflash")
    )
    assert Path(installed["runtime_path"]).resolve().is_relative_to(prefix)
    assert (installed["runtime"], installed["features"]) == (built["runtime"], built["features"])


def test_nothing_installed_points_back_at_the_checkout(prefix, build_dir):
    for path in prefix.rglob("*"):
        assert path.resolve().is_relative_to(prefix)
        if path.suffix in (".pc", ".cmake", ".json"):
            for folder in (ROOT, build_dir, prefix.with_name("first")):
                assert str(folder) not in path.read_text(), path


def test_examples_build_with_cmake(run, prefix, libdir, examples, device_info, own_device_env):
    build = examples / "build"
    runtime = runtime_library(libdir, device_info["runtime"])
    run("cmake", "-S", examples, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWEBGPU_LIBRARY={runtime}")
    run("cmake", "--build", build)
    output = run(build / "attention", env=NO_HINTS).stdout
    assert f"through {prefix}" in output
    assert output.endswith(": 0 wrong values\n")
    assert run(build / "adopt", env=own_device_env).stdout.endswith(": 0 wrong values\n")


def test_examples_build_with_pkg_config(run, libdir, examples, pkg_config, own_device_env):
    flags = [*STRICT, *pkg_config("--cflags", "--libs", "wgflash"), "-lm", f"-Wl,-rpath,{libdir}"]
    run(*CC, "attention.c", "-o", "attention", *flags, cwd=examples)
    assert run(examples / "attention", env=NO_HINTS).stdout.endswith(": 0 wrong values\n")

    # The test above adopts a device of the default runtime; this one, of the other.
    (runtimes,) = pkg_config("--variable=runtimedir", "wgflash")
    (headers,) = pkg_config("--variable=webgpu_includedir", "wgflash")
    flags += ["-isystem", headers, f"-L{runtimes}", "-lwgpu_native", f"-Wl,-rpath,{runtimes}"]
    run(*CC, "adopt.c", "-o", "adopt", *flags, cwd=examples)
    assert run(examples / "adopt", env=own_device_env).stdout.endswith(": 0 wrong values\n")


def test_a_cxx_program_links_every_public_function(run, prefix, libdir, pkg_config, tmp_path):
    source = "".join(f"#include <{header}>\n" for header in HEADERS) + "#include <cstdio>\n"
    source += "".join(f"auto address_of_{name} = &{name};\n" for name in declared_functions(prefix, HEADERS))
    (tmp_path / "main.cc").write_text(source + "int main() { std::puts(wgf_version()); }\n")
    flags = pkg_config("--cflags", "--libs", "wgflash-models")
    run(*CXX, "main.cc", "-o", "main", *flags, f"-Wl,-rpath,{libdir}", cwd=tmp_path)
    assert run(tmp_path / "main").stdout.split() == pkg_config("--modversion", "wgflash")


@pytest.mark.parametrize("header", HEADERS)
def test_a_header_compiles_alone(run, prefix, header):
    flags = [*STRICT, "-fsyntax-only", "-I", prefix / "include", "-"]
    for compiler in ([*CC, "-x", "c", "-std=c11"], [*CXX, "-x", "c++", "-std=c++11"]):
        assert run(*compiler, *flags, input=f"#include <{header}>\n").stderr == ""


def test_structs_that_callers_fill_have_no_implicit_padding(run, prefix, tmp_path):
    """A field appended later would land in the padding, on an older program's garbage."""
    (tmp_path / "control.h").write_text("typedef struct {\n    char a;\n    int b;\n} control;\n")
    source = "".join(f"#include <{header}>\n" for header in [*HEADERS, "control.h"])
    flags = ["-x", "c", "-Wpadded", "-fsyntax-only", "-I", prefix / "include", "-I", tmp_path, "-"]
    padded = set()
    for path, line in re.findall(r"^(.+?):(\d+):.*-Wpadded", run(*CC, *flags, input=source).stderr, re.MULTILINE):
        rest = Path(path).read_text().splitlines()[int(line) - 1 :]
        padded.add(next(text.strip("}; ") for text in rest if text.startswith("}")))
    filled_by_the_library = {
        "wgf_adapter",
        "wgf_caps",
        "wgf_device_info",
        "wgf_stats",
        "wgf_trace_span",
        "wgf_trainer_info",
    }
    assert padded - filled_by_the_library == {"control"}


MODEL_HEADERS = ["wgflash/models.h", "wgflash/trainer.h"]


def declared_functions(prefix, headers):
    text = "".join((prefix / "include" / header).read_text() for header in headers)
    return set(re.findall(r"^WGF_API\b[^(;]*\b(wgf_\w+)\(", text, re.MULTILINE))


@elf_only
@pytest.mark.parametrize(
    ("name", "headers", "needs"),
    [
        ("libwgflash", [header for header in HEADERS if header not in MODEL_HEADERS], set()),
        ("libwgflash_models", MODEL_HEADERS, {"libwgflash.so.0"}),
    ],
    ids=["core", "models"],
)
def test_a_library_exports_its_headers_and_needs_only_libc(run, prefix, libdir, name, headers, needs):
    library = libdir / f"{name}.so"
    exported = {line.split()[-1] for line in run("nm", "-D", "--defined-only", library).stdout.splitlines()}
    assert exported == declared_functions(prefix, headers)
    assert dynamic_entries(run, library, "SONAME") == [f"{name}.so.0"]
    needed = dynamic_entries(run, library, "NEEDED")
    assert {entry for entry in needed if not re.match(r"(libc|libm|libdl|ld-linux.*)\.so", entry)} == needs


@elf_only
def test_the_program_does_not_link_libcurl_or_a_runtime(run, prefix):
    needed = dynamic_entries(run, prefix / "bin" / "wgflash", "NEEDED")
    assert [entry for entry in needed if re.search("curl|gpu|vulkan", entry)] == []


def test_the_manuals_program_prints_what_it_says(run, pkg_config, libdir, tmp_path):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs" / "c-api.md").read_text(), re.DOTALL)[1]
    (tmp_path / "manual.c").write_text(source)
    flags = pkg_config("--cflags", "--libs", "wgflash")
    run(*CC, *STRICT, "manual.c", "-o", "manual", *flags, f"-Wl,-rpath,{libdir}", cwd=tmp_path)
    assert f"// {run(tmp_path / 'manual', env=NO_HINTS).stdout}" in source
