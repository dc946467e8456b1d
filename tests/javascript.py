"""Fixtures that run JavaScript on the built package, in Node and in Chromium. `make js` builds it."""

import functools
import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SCRIPTS = ROOT / "tests" / "js"
LAVAPIPE = Path(os.environ.get("WGFLASH_DEPS", ROOT / ".deps")).resolve() / "runtimes" / "lavapipe_icd.json"


@pytest.fixture(scope="session")
def node_env():
    """Gives Node's WebGPU the software driver, if `make setup` fetched one."""
    return {"VK_DRIVER_FILES": LAVAPIPE} if LAVAPIPE.exists() and "VK_DRIVER_FILES" not in os.environ else {}


@pytest.fixture(scope="session")
def node(run, node_env):
    """node(SCRIPT, *args, ...) runs a file, with the options of run_program. One in tests can import wgflash."""
    if not (ROOT / "js" / "dist" / "index.js").exists():
        pytest.fail("the JavaScript package is not built: run `make js`", pytrace=False)
    return lambda *args, env=None, **options: run("node", *args, env={**node_env, **(env or {})}, **options)


@pytest.fixture(scope="session")
def in_node(node):
    """in_node(MODULE, argument) calls the default export of tests/js/MODULE, for its result."""

    def in_node(module, argument=None, **options):
        given = json.dumps(argument, default=str)
        return json.loads(node(SCRIPTS / "call-in-node.mjs", module, input=given, **options).stdout)

    return in_node


@pytest.fixture(scope="session")
def chromium():
    """The browser's path. A Node script reads it from WGFLASH_CHROMIUM, through `launch` in tests/js/browser.mjs."""
    names = [os.environ.get("WGFLASH_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.fail("there is no chromium on PATH: install it, or name one in WGFLASH_CHROMIUM", pytrace=False)
    return path


@pytest.fixture(scope="session")
def browser(node, chromium):
    """browser(SCRIPT, *args, ...) runs a Node script that drives Chromium with tests/js/browser.mjs."""
    return lambda *args, env=None, **options: node(*args, env={"WGFLASH_CHROMIUM": chromium, **(env or {})}, **options)


@pytest.fixture(scope="session")
def in_page(browser):
    """in_page(MODULE, argument, files=FOLDER) calls the default export of tests/js/MODULE in a page, for its result.

    The module may import "wgflash". FOLDER is served at /files/.
    """

    def in_page(module, argument=None, files="", place="page", **options):
        given = json.dumps(argument)
        return json.loads(browser(SCRIPTS / "in-page.mjs", place, module, files, input=given, **options).stdout)

    return in_page


@pytest.fixture(scope="session")
def in_worker(in_page):
    """As in_page, in a worker that the page starts."""
    return functools.partial(in_page, place="worker")
