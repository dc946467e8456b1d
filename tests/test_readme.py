"""The README's lines of Python, JavaScript and C run, and give causal attention."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SHAPE = (128, 4, 64)

# What the README's lines of C take for granted. One tensor, from standard input, serves as q, k and v.
C_PROGRAM = """
#include <stdio.h>
#include <wgflash/ops/attention.h>
static float values[128 * 4 * 64];
int main(void) {
    wgf_context *context;
    wgf_plan *plan;
    wgf_list *list;
    wgf_view q = {0}, out = {0};
    if (fread(values, sizeof values, 1, stdin) != 1) return 1;
    WGF_TRY(wgf_context_open(NULL, NULL, NULL, &context));
    WGF_TRY(wgf_wait(context));
    WGF_TRY(wgf_buffer_create(context, sizeof values, &q.buffer));
    WGF_TRY(wgf_buffer_create(context, sizeof values, &out.buffer));
    WGF_TRY(wgf_write(context, q, values, sizeof values));
    WGF_TRY(wgf_list_create(context, &list));
    wgf_view k = q, v = q;
    %s
    WGF_TRY(wgf_read(context, out, values, sizeof values, NULL, NULL));
    WGF_TRY(wgf_wait(context));
    return fwrite(values, sizeof values, 1, stdout) != 1;
}
"""


def lines_of(language):
    (lines,) = re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    return lines


def assert_attends(x, out, tolerance):
    x = np.reshape(x, SHAPE).astype(np.float64)
    weights = np.tril(np.exp(np.einsum("qhc,khc->hqk", x, x) / np.sqrt(SHAPE[2])))
    expected = np.einsum("hqk,khc->qhc", weights / weights.sum(axis=2, keepdims=True), x)
    np.testing.assert_allclose(np.reshape(out, SHAPE), expected, atol=tolerance)


def test_python(run):
    printed = run(sys.executable, "-c", lines_of("python") + "print([q.tolist(), out.tolist()])").stdout
    assert_attends(*json.loads(printed), tolerance=1e-3)


def test_javascript(node):
    script = lines_of("js") + "console.log(JSON.stringify([[...q.data], [...out.data]]));"
    assert_attends(*json.loads(node("--input-type=module", "--eval", script, cwd=ROOT).stdout), tolerance=1e-5)


def test_c(run, build_dir, tmp_path):
    (tmp_path / "main.c").write_text(C_PROGRAM % lines_of("c"))
    flags = [f"-I{ROOT / 'include'}", f"-L{build_dir}", "-lwgflash", f"-Wl,-rpath,{build_dir}"]
    run(*shlex.split(os.environ.get("CC", "cc")), "main.c", "-o", "main", *flags, cwd=tmp_path)
    x = np.random.default_rng(0).random(SHAPE, np.float32)
    assert_attends(x, np.frombuffer(run(tmp_path / "main", input=x.tobytes()).stdout, np.float32), tolerance=1e-5)
