"""`wgflash verify`, on packages whose digests Python computed."""

import base64
import hashlib
import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PUBLISHED = ROOT.parent / "shared" / "cases" / "hf-kernels"
FILES = {"a.wgsl.jinja": b"fn a() {}\n", "empty": b"", "parts/long.bin": bytes(range(256)) * 1000}


def digest(data):
    return base64.b64encode(hashlib.sha256(data).digest()).decode()


def make_package(folder):
    for name, data in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    metadata = {
        "digest": {"algorithm": "sha256", "files": {name: digest(data) for name, data in FILES.items()}},
        "webgpu": {"variants": {"only": ["a.wgsl.jinja"]}},
    }
    (folder / "metadata.json").write_text(json.dumps(metadata, indent=2))
    return folder


def edit_metadata(folder, change):
    metadata = json.loads((folder / "metadata.json").read_text())
    change(metadata)
    (folder / "metadata.json").write_text(json.dumps(metadata))


@pytest.fixture
def package(tmp_path):
    return make_package(tmp_path / "package")


@pytest.fixture
def faults(wgflash):
    """faults(FOLDER) gives the names that are not intact, by what is wrong with them."""

    def faults(folder):
        result = wgflash("verify", folder, "--json", check=False, timeout=60)
        report = json.loads(result.stdout)
        found = {state: report[state] for state in ("changed", "missing", "unlisted") if report[state]}
        assert (result.returncode, report["ok"]) == (1 if found else 0, not found)
        return found

    return faults


@pytest.fixture
def refusal(wgflash):
    def refusal(*arguments):
        result = wgflash("verify", *arguments, check=False, timeout=60)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        return result.stderr

    return refusal


def test_each_changed_missing_and_unlisted_file_is_named(wgflash, faults, package):
    assert wgflash("verify", package).stdout == "3 intact\n"
    (package / "parts" / "long.bin").write_bytes(FILES["parts/long.bin"][:-1] + b"\0")
    (package / "empty").unlink()
    (package / "parts" / ".hidden").touch()
    (package / "parts" / "metadata.json").touch()
    edit_metadata(package, lambda metadata: metadata["webgpu"]["variants"]["only"].append("b.wgsl.jinja"))
    assert faults(package) == {
        "changed": ["parts/long.bin"],
        "missing": ["b.wgsl.jinja", "empty"],
        "unlisted": ["parts/.hidden", "parts/metadata.json"],
    }
    assert wgflash("verify", package, check=False).stdout.splitlines() == [
        "missing  b.wgsl.jinja (a variant names it)",
        "missing  empty",
        "unlisted parts/.hidden",
        "changed  parts/long.bin",
        "unlisted parts/metadata.json",
        "1 intact, 1 changed, 2 missing, 2 unlisted",
    ]


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="Hugging Face's packages are not beside the checkout")
@pytest.mark.parametrize("name", ["ai.onnx.DequantizeLinear", "com.microsoft.PackedMultiHeadAttention"])
def test_published_packages_lack_only_the_files_that_are_absent(faults, name):
    listed = json.loads((PUBLISHED / name / "metadata.json").read_text())["digest"]["files"]
    assert faults(PUBLISHED / name) == {"missing": sorted(set(listed) - set(os.listdir(PUBLISHED / name)))}


def test_a_package_of_version_1_still_verifies(faults):
    assert faults(ROOT / "tests" / "packages" / "version_1") == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_may_be_saved_as_on_windows(faults, package, encoding):
    path = package / "metadata.json"
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert faults(package) == {}


@pytest.mark.parametrize("listing", ["digests", "variants"])
@pytest.mark.parametrize(
    "name",
    [
        "../outside",
        "parts/../../outside",
        "ABSOLUTE",
        "..\\outside",
        "C:outside",
        "empty\0",
        "./empty",
        "a//b",
        "",
        "a/",
    ],
)
def test_a_name_that_is_no_plain_inner_path_is_refused(refusal, package, name, listing):
    (package.parent / "outside").touch()
    name = name.replace("ABSOLUTE", str(package.parent / "outside"))
    if listing == "digests":
        edit_metadata(package, lambda metadata: metadata["digest"]["files"].update({name: digest(b"")}))
    else:
        edit_metadata(package, lambda metadata: metadata["webgpu"]["variants"]["only"].append(name))
    assert ("not valid JSON" if "\0" in name else "inside the package's folder") in refusal(package)


def test_links_are_not_followed_even_to_the_right_bytes(faults, refusal, package, tmp_path):
    for name in ("a.wgsl.jinja", "parts"):
        (package / name).symlink_to((package / name).rename(tmp_path / name))
    (package / "loop").symlink_to(".")
    assert faults(package) == {
        "changed": ["a.wgsl.jinja"],
        "missing": ["parts/long.bin"],
        "unlisted": ["loop", "parts"],
    }
    (package / "metadata.json").symlink_to((package / "metadata.json").rename(tmp_path / "metadata.json"))
    assert "symbolic link" in refusal(package)


def test_in_a_hugging_face_cache_links_may_lead_to_the_blobs_alone(faults, tmp_path):
    repository = tmp_path / "kernels--someone--thing"
    package = make_package(repository / "snapshots" / "0123abc" / "build" / "webgpu")
    (repository / "blobs").mkdir()
    for number, name in enumerate([*FILES, "metadata.json"]):
        blob = (package / name).rename(repository / "blobs" / str(number))
        (package / name).symlink_to(os.path.relpath(blob, (package / name).parent))
    assert faults(package) == {}
    (repository / "blobs" / "0").symlink_to((repository / "blobs" / "0").rename(repository / "blobs-not"))
    assert faults(package) == {"changed": ["a.wgsl.jinja"]}


def test_the_bookkeeping_of_git_and_of_a_download_is_passed_over(faults, package):
    for name in (".git/objects/1", ".gitattributes", ".cache/huggingface/a.lock", ".cache/other", "parts/.git"):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).touch()
    assert faults(package) == {"unlisted": [".cache/other", "parts/.git"]}


def test_pipes_deep_folders_and_huge_files_do_not_hold_it_up(faults, refusal, package):
    (package / "empty").unlink()
    os.mkfifo(package / "empty")
    os.mkfifo(package / "pipe")
    package.joinpath(*"d" * 100).mkdir(parents=True)
    assert faults(package) == {"changed": ["empty"], "unlisted": ["/".join("d" * 9), "pipe"]}
    os.truncate(package / "a.wgsl.jinja", 1 << 40)
    assert "limit of 4 GiB" in refusal(package)
    (package / "a.wgsl.jinja").unlink()
    (package / "pipe").rename(package / "metadata.json")
    assert "not a regular file" in refusal(package)


@pytest.mark.full
def test_a_folder_of_too_many_files_is_refused(refusal, package):
    for number in range(100_000):
        (package / str(number)).touch()
    assert "more than 100000 files" in refusal(package)


def test_names_cannot_steer_a_terminal(wgflash, faults, refusal, package):
    name = '\x1b[2J\n"\u202e\\'
    (package / name).touch()
    (package / os.fsdecode(b"\xff")).touch()
    assert faults(package) == {"unlisted": [name, "\ufffd"]}
    assert wgflash("verify", package, check=False).stdout.splitlines()[0] == r"unlisted \u001b[2J\u000a\"\u202e\\"
    edit_metadata(package, lambda metadata: metadata["digest"]["files"].update({name: digest(b"")}))
    assert refusal(package).rstrip().isprintable()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda metadata: metadata.pop("digest"), "digest.files is missing"),
        (lambda metadata: metadata["digest"].update(files={}), "digest.files is {}"),
        (lambda metadata: metadata["digest"].update(algorithm="md5"), 'digest.algorithm is "md5"'),
        (lambda metadata: metadata["digest"]["files"].update(empty="00" * 32), "SHA-256 in padded base64"),
        (lambda metadata: metadata["digest"]["files"].update(empty=None), "empty is null"),
        (lambda metadata: metadata["webgpu"].update(variants=[]), "webgpu.variants is []"),
        (lambda metadata: metadata["webgpu"]["variants"].update(only=[1]), "a list of file names"),
    ],
)
def test_wrong_metadata_is_refused_with_its_cause(refusal, package, change, cause):
    edit_metadata(package, change)
    assert cause in refusal(package)


def test_it_needs_one_folder_with_metadata(refusal, package):
    assert "one package's folder" in refusal()
    assert "no such folder" in refusal(package / "empty")
    assert "metadata.json: cannot be read" in refusal(package / "parts")
