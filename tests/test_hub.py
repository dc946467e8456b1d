"""Downloads, against a mock of the hub on loopback, and the cache that is shared with huggingface_hub."""

import contextlib
import hashlib
import json
import os
import pty
import select
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
from tiny_bert import TinyBert

NAME = "someone/tiny-bert"
COMMIT = "c0ffee" + "0" * 34
WEIGHTS = "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    """As the real hub does, sends small files on to a path of its own, and weights to another server."""

    def log_message(self, *_):
        pass

    def reply(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub = self.server.hub
        self.server.requests.append((self.command, self.path, self.headers["Authorization"]))
        direct = self.path.startswith("/bytes/")
        if not direct and not self.path.startswith(f"/{NAME}/resolve/"):
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        name = self.path.split("/", 2 if direct else 5)[-1]
        if not (hub.model.folder / name).is_file():
            return self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        data = (hub.model.folder / name).read_bytes()
        about = {"X-Repo-Commit": COMMIT, "X-Linked-ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
        if direct:
            send = hub.send_weights if name == WEIGHTS else Handler.send_whole
            return send(self, data, about)
        if name.endswith(".safetensors"):
            about |= {"X-Linked-Size": len(data), "Location": f"{hub.storage.url}/bytes/{name}"}
        return self.reply(302, {"Location": f"/bytes/{name}", "Content-Length": 0} | about | hub.headers)

    def do_HEAD(self):
        self.do_GET()

    def send_whole(self, data, headers):
        self.reply(200, {"Content-Length": len(data)} | headers)
        if self.command == "GET":
            self.wfile.write(data)


@contextlib.contextmanager
def serve(hub):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hub, server.requests, server.url = hub, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Hub:
    def __init__(self, folder):
        self.model = TinyBert(folder / "served")
        self.home = folder / "home"
        self.cache = self.home / ".cache/huggingface/hub"
        self.headers = {}
        self.send_weights = Handler.send_whole
        self.stalled, self.finished = threading.Event(), threading.Event()

    def environment(self, **variables):
        inherited = [name for name in os.environ if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_", "XDG_CACHE"))]
        return (
            dict.fromkeys(inherited) | {"HOME": self.home, "HF_ENDPOINT": self.front.url, "no_proxy": "*"} | variables
        )

    def stall(self, handler, data, _):
        handler.reply(200, {"Content-Length": len(data)})
        handler.wfile.write(data[:100])
        self.stalled.set()
        self.finished.wait(60)

    def has_only_small_files(self):
        small = {path.read_bytes() for path in self.model.folder.rglob("*.json")} | {b"", COMMIT.encode()}
        files = [path for path in self.cache.rglob("*") if not path.is_dir()]
        return all(path.read_bytes() in small and "incomplete" not in path.name for path in files)


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path)
    with serve(hub) as hub.front, serve(hub) as hub.storage:
        yield hub
        hub.finished.set()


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
