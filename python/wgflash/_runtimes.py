"""Finding a webgpu.h library among the installed packages, and opening a device on it."""

import importlib.util
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from . import _native

_ENDING = ".dylib" if sys.platform == "darwin" else ".so"

# In order of preference: each runtime's package, and its library there.
_PACKAGED = {
    "dawn": ("litert_lm", "liblitert-lm" + _ENDING),
    "wgpu": ("wgpu", "resources/libwgpu_native-release" + _ENDING),
}


def _locate(runtime: str) -> str:
    """The library's path, found without importing its package. Failing that, the core searches by the name."""
    if runtime in _PACKAGED:
        package, library = _PACKAGED[runtime]
        spec = importlib.util.find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            if Path(folder, library).is_file():
                return str(Path(folder, library))
    return runtime


@contextmanager
def _without_dawns_notes() -> Iterator[None]:
    """Dawn warns of each limit that it lowers, and cannot be told not to. All else that is printed is passed on."""
    with ExitStack() as stack:
        with suppress(OSError):  # a daemon may have no standard error, and a container no folder to write in
            real = stack.enter_context(open(os.dup(2), "wb"))
            held = stack.enter_context(tempfile.TemporaryFile())
            stack.callback(_pass_on, held, real)
            os.dup2(held.fileno(), 2)
        yield


def _pass_on(held: IO[bytes], real: IO[bytes]) -> None:
    os.dup2(real.fileno(), 2)
    held.seek(0)
    real.writelines(line for line in held if b"artificially reduced" not in line)


def open_first(runtime: str | None, open_on: Callable[[str], "_native.Queue"]) -> "_native.Queue":
    """Opens a device on the runtime that is asked for, or else on the first that has an adapter."""
    chosen = runtime or os.environ.get("WGFLASH_RUNTIME")
    reasons = []
    for name in [chosen] if chosen else _PACKAGED:
        try:
            with _without_dawns_notes():
                return open_on(_locate(name))
        except RuntimeError as error:
            # The core's own advice is for those who build it from source.
            cause = re.fullmatch(r"no WebGPU device \((.*)\): install .*", str(error), re.DOTALL)
            reasons.append(cause[1] if cause else str(error))
    raise RuntimeError(
        f"no WebGPU device ({'; '.join(reasons)}): wgflash needs a runtime (dawn, wgpu or a library's path) and a GPU "
        "driver (on Linux, Vulkan's: libvulkan1 and your vendor's or mesa-vulkan-drivers)"
    )
