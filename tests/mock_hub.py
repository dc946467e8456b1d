"""A mock of the Hugging Face hub on loopback, which serves one tiny model."""

import contextlib
import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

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
        for kind in ["Allow-Origin", "Expose-Headers"]:  # for pages
            self.send_header(f"Access-Control-{kind}", "*")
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
        name = unquote(self.path.split("/", 2 if direct else 5)[-1])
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
