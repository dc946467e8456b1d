"""Downloads, against a mock of the hub on loopback, and the cache that is shared with huggingface_hub."""

import json
import os
import pty
import select
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import mock_hub
import pytest
from mock_hub import COMMIT, NAME, WEIGHTS, Handler
from tiny_bert import TinyBert

hub = mock_hub.hub  # a fixture


@pytest.fixture
def fetch(driver, hub):
    def fetch(name=NAME, status=0, **variables):
        result = driver("open_model", name, env=hub.environment(**variables), check=False)
        assert result.returncode == status, result.stderr
        return result

    return fetch


@pytest.fixture
def start(build_dir, hub):
    variables = {name: str(value) for name, value in (os.environ | hub.environment()).items() if value is not None}
    return lambda **streams: subprocess.Popen([build_dir / "tests/open_model", NAME], env=variables, **streams)


@pytest.mark.parametrize("sharded", [False, True])
def test_a_model_is_downloaded_once(hub, fetch, sharded):
    if sharded:
        hub.model.save_shards(3)
    first = fetch().stdout
    for path in hub.model.folder.rglob("*.*"):
        cached = Path(json.loads(first)["folder"]) / path.relative_to(hub.model.folder)
        assert cached.read_bytes() == path.read_bytes()
    hub.front.requests.clear()
    for again in [fetch(), fetch(HF_HUB_OFFLINE="1")]:
        assert (again.stdout, again.stderr) == (first, "")
    assert hub.front.requests == []


def test_huggingface_hub_reads_our_cache(hub, fetch):
    fetch()
    for name in [WEIGHTS, "1_Pooling/config.json"]:
        path = huggingface_hub.hf_hub_download(NAME, name, cache_dir=hub.cache, local_files_only=True)
        assert Path(path).read_bytes() == (hub.model.folder / name).read_bytes()
    scan = huggingface_hub.scan_cache_dir(hub.cache)
    assert ([repo.repo_id for repo in scan.repos], scan.warnings) == ([NAME], [])


def test_we_read_huggingface_hubs_cache(hub, fetch):
    for path in hub.model.folder.rglob("*.*"):
        name = str(path.relative_to(hub.model.folder))
        huggingface_hub.hf_hub_download(NAME, name, cache_dir=hub.cache, endpoint=hub.front.url, token=False)
    result = fetch(HF_HUB_OFFLINE="true")
    assert json.loads(result.stdout)["tensors"] == len(hub.model.weights)
    assert "assuming that someone/tiny-bert has no config_sentence_transformers.json" in result.stderr


@pytest.mark.parametrize(
    ("variable", "below"), [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")]
)
def test_where_the_cache_is(hub, fetch, variable, below):
    folder = json.loads(fetch(**{variable: "~/else where"}).stdout)["folder"]
    assert Path(folder) == hub.home / "else where" / below / "models--someone--tiny-bert/snapshots" / COMMIT


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_token_goes_to_the_hub_alone(hub, fetch, source):
    hub.cache.mkdir(parents=True)
    (hub.cache.parent / "token").write_text("from-file\n")
    fetch(HF_TOKEN="from-variable" if source == "variable" else None)
    assert {token for _, _, token in hub.front.requests} == {f"Bearer from-{source}"}
    assert {token for _, _, token in hub.storage.requests} == {None}


def test_refusals(hub, fetch):
    assert "HF_HUB_OFFLINE is set" in fetch(status=2, HF_HUB_OFFLINE="1").stderr
    for name in ["a/b/c", "../up", "a/..", "a--b/c", "two words", ""]:
        assert "neither a folder nor a Hugging Face name" in fetch(name, status=2).stderr
    assert hub.front.requests == []
    assert "has no such model, or it needs HF_TOKEN" in fetch("someone/else", status=2).stderr
    assert not hub.cache.exists()


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, fetch):
    hub.model.update("tokenizer.json", model={"type": "Unigram"})
    assert "Unigram" in fetch(status=2).stderr
    assert not any(WEIGHTS in path for _, path, _ in hub.front.requests)


@pytest.mark.parametrize(
    ("headers", "sentence"),
    [
        ({"X-Repo-Commit": "../../../up"}, 'the commit as "../../../up"'),
        ({"X-Linked-ETag": '"../../../up"'}, 'the ETag as "../../../up"'),
        ({"X-Linked-Size": "-1"}, 'the size as "-1"'),
        ({"Location": f"/{NAME}/resolve/main/config.json"}, "redirects more than 10 times"),
    ],
)
def test_a_server_that_misbehaves(hub, fetch, headers, sentence):
    hub.headers = headers
    assert sentence in fetch(status=1).stderr
    assert not list(hub.home.rglob("up"))


def cut_off(handler, data, _):
    handler.reply(200, {"Content-Length": len(data)})
    handler.wfile.write(data[:-1])


@pytest.mark.parametrize(
    "send",
    [
        cut_off,
        lambda handler, data, _: handler.send_whole(data[:-1], {"Content-Length": None}),
        lambda handler, data, _: handler.send_whole(data + b"x", {}),
        lambda handler, *_: handler.reply(503, {}),
    ],
    ids=["cut off", "short", "long", "error"],
)
def test_a_bad_download_leaves_nothing_and_the_next_one_works(hub, fetch, send):
    hub.send_weights = send
    assert f"{WEIGHTS} of {NAME} cannot be downloaded" in fetch(status=1).stderr
    assert hub.has_only_small_files()
    hub.send_weights = Handler.send_whole
    fetch()


def test_a_stalled_download_times_out(hub, fetch):
    hub.send_weights = hub.stall
    assert "too slow" in fetch(status=1, HF_HUB_DOWNLOAD_TIMEOUT="1").stderr


def test_ctrl_c_during_a_download_leaves_nothing(hub, start):
    hub.send_weights = hub.stall
    with start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert hub.stalled.wait(60)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert hub.has_only_small_files()


def test_runs_may_share_a_cache(fetch):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: fetch().stdout, range(6)))) == 1


def test_a_terminal_gets_a_progress_bar(hub, start):
    hub.model = TinyBert(hub.model.folder, vocab_size=10_000)
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        assert start(stderr=terminal, stdout=subprocess.DEVNULL).wait(60) == 0
        shown = b""
        while b"100%" not in shown:
            assert select.select([screen], [], [], 60)[0]
            shown += screen.read(4096)
    assert b"downloading model.safetensors (1.4 MB)" in shown
    assert b"[" + b"#" * 25 + b"] 100%" in shown
